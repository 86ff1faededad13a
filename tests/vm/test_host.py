"""The package on a real host: systemd, cgroup v2 and AppArmor, with Docker as it comes."""

import json

import pytest

from harness.waiting import wait_for
from server import check_sandbox, end_of, restart_docker, set_policy

EAT_MEMORY = "dd if=/dev/zero of=/dev/null bs=200M count=1"


def test_the_units_and_socket_activation(vm):
    assert vm.ok("systemctl is-enabled gangway.socket gangway.service").split() == ["enabled"] * 2
    assert vm.run("systemctl is-active gangway-engine.{service,socket}").stdout == "inactive\n" * 2
    vm.ok("test ! -e /bin/kill; systemctl reload gangway")
    vm.ok("systemctl stop gangway.service")
    assert vm.ok("gangway run busybox whoami", "ana") == "ana\n"
    assert "permission denied" in vm.run("docker ps", "ana").stderr.lower()
    assert "with cgroup v2" in vm.ok("gangway doctor", "ana")


@pytest.mark.parametrize("network", ["none", "bridge"])
def test_caller_on_each_network(vm, network):
    check_sandbox(vm, "caller", network)


def test_root_is_refused_with_the_remedy(vm):
    refusal = vm.run("gangway run --user root busybox true", "ana").stderr
    assert "gangway-engine enable" in refusal and "[root-unavailable]" in refusal


def test_limits_and_their_messages(vm):
    vm.ok("gangway start --name limited --memory 64m --pids 16 --cpus 0.5 busybox", "ana")
    assert vm.ok("gangway exec limited sh -c 'cd /sys/fs/cgroup; cat memory.max memory.swap.max "
                 "pids.max cpu.max'", "ana").splitlines() == ["67108864", "0", "16", "50000 100000"]
    eaten = vm.run(f"gangway exec limited {EAT_MEMORY}", "ana")
    assert eaten.returncode == 137 and "[memory-limit]" in eaten.stderr
    forked = vm.run("gangway exec limited sh -c 'while sleep 600 >&- 2>&- & do :; done'", "ana")
    assert "[pids-limit]" in forked.stderr
    # The engine still says OOMKilled, of the command that it survived.
    vm.ok("docker kill $(docker ps -q -f label=gangway.name=limited)")
    assert end_of(vm, "limited")["cause"] == "vanished"


def test_a_job_its_port_and_what_it_uses(vm):
    vm.ok("gangway run -d --name web -p 8700:8000 busybox httpd -f -p 8000 -h /etc", "ana")
    fetch = "printf 'GET /hosts HTTP/1.0\\r\\n\\r\\n' | busybox nc 127.0.0.1 8700"
    wait_for(lambda: "200 OK" in vm.run(fetch, "ana").stdout, "the server", 120)
    assert "200 OK" not in vm.run(fetch).stdout
    used, = json.loads(vm.ok("gangway stats --json web", "ana"))
    assert used["cpu_time"] > 0 and used["peak_memory"] >= used["memory"] > 0 and used["pids"] > 2
    vm.ok("gangway stop --grace 1m web", "ana")
    assert vm.run("gangway wait web", "ana").returncode == 143
    assert end_of(vm, "web")["peak_memory"] > 0


def test_a_spare_is_taken(vm):
    set_policy(vm, spares=1)
    vm.ok("gangway run busybox true", "ana")
    spare, = wait_for(lambda: json.loads(vm.ok("gangway status --json", "ana"))["spares"],
                      "a spare", 120)
    assert vm.ok("gangway run busybox hostname", "ana").strip() == spare["id"][:12]
    set_policy(vm)
    vm.until('[ -z "$(docker ps -aq -f label=gangway.sandbox=%s)" ]' % spare["id"][:12])


def test_the_guard_tells_the_owners_writes_from_the_sandboxs(vm):
    """For a busy sandbox, that takes fanotify, which the broker's unit must allow."""
    vm.ok("""mkdir -p ~/projects/guarded; cd ~/projects/guarded
        gangway start --name guarded --mount-cwd busybox
        gangway exec -d guarded sh -c 'while :; do date >log; usleep 10000; done'
        until [ -e log ]; do sleep 0.1; done; echo mine >.mcp.json""", "ana")
    told = vm.run("gangway exec guarded sh -c 'echo theirs >.exrc'; gangway stop guarded", "ana")
    assert told.stderr.count("[set-aside]") == 1
    assert vm.ok("cd ~/projects/guarded; cat .mcp.json .exrc.*", "ana") == "mine\ntheirs\n"


def test_a_sandbox_that_is_killed_for_memory(vm):
    vm.ok("gangway start --name starved busybox", "ana")
    # containerd misses the kill if systemd removes the empty control group before it has looked.
    # So the group gets a lodger that the kernel will not kill.
    vm.ok("""id=$(docker ps -q --no-trunc -f label=gangway.name=starved)
        group=/sys/fs/cgroup/system.slice/docker-$id.scope
        sleep 60 >/dev/null 2>&1 &
        until grep -q "^$! (sleep) S" /proc/$!/stat; do :; done
        echo -1000 >/proc/$!/oom_score_adj
        echo $! >$group/cgroup.procs
        echo 0 >$group/memory.max || true""")
    assert end_of(vm, "starved")["cause"] == "out-of-memory"


def test_a_restart_of_each_service(vm):
    vm.ok("gangway start --name kept busybox; gangway exec kept touch /tmp/mark", "ana")
    for restart in ("gangway.service", "gangway.socket", "containerd"):
        vm.ok(f"systemctl restart {restart}")
        vm.ok("gangway exec kept test -e /tmp/mark", "ana")
    restart_docker(vm)
    assert end_of(vm, "kept")["cause"] == "vanished"
    vm.ok("gangway run busybox true", "ana")
