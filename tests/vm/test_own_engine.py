"""gangway-engine.service, beside a Docker that is in use."""

import json

import pytest

from server import (APP, AS_DOCKER, check_no_shim_outlives_a_crash, check_proxy, check_sandbox,
                    restart_docker, set_policy, with_apps)

# All that is the first Docker's, without the counters and the times.
ITS_RULES = """docker ps -a --no-trunc --format '{{.ID}} {{.State}}'; docker images -q --no-trunc
docker network ls --format '{{.Name}}'; ip -o -4 address show docker0 | cut -d' ' -f2-8
cat /proc/sys/net/ipv4/ip_forward
(iptables-save; ip6tables-save) | sed '/^#/d; s/\\[[0-9]*:[0-9]*\\]//' | sort
"""
ITS_PROCESSES = """systemctl show -p MainPID docker; cat /sys/class/net/docker0/ifindex
docker inspect -f '{{.State.Pid}}' web
"""
ITS_PAGE = "busybox wget -qO- http://127.0.0.1:8080/etc/hostname"


def first_docker(vm):
    vm.until(ITS_PAGE)
    return vm.ok(ITS_RULES), vm.ok(ITS_PROCESSES)


def test_slow_a_sandbox_that_cannot_be_listed_still_prevents_the_change(vm):
    vm.ok("gangway start --name unseen busybox", "ana")
    vm.ok("systemctl stop gangway.socket gangway.service")
    assert "sandboxes are running" in vm.run("gangway-engine enable").stderr
    vm.ok("gangway exec unseen true", "ana")


@pytest.fixture(scope="module")
def before(machine):
    """The first Docker, as it was before the second was turned on."""
    machine.ok("docker run -d --name web --restart always --stop-timeout 0 -p 8080:80 busybox "
               "httpd -f -h /")
    before = first_docker(machine)
    assert "DNAT" in before[0]
    machine.ok("gangway start --name early busybox", "ana")
    assert "sandboxes are running" in machine.run("gangway-engine enable").stderr
    machine.ok("gangway stop early", "ana")
    machine.ok("gangway-engine enable || { journalctl -n 30 -u gangway-engine; false; }")
    machine.ok("gangway-engine copy busybox")
    set_policy(machine, network=["none"])
    yield before
    machine.ok("gangway-engine disable; test ! -e /sys/class/net/gangway0")
    set_policy(machine)
    machine.ok("gangway run --network bridge busybox true", "ana")
    machine.ok(f"{ITS_PAGE}; docker rm -f web")


@pytest.mark.parametrize("identity", ["caller", "root"])
def test_both_identities(before, vm, identity):
    check_sandbox(vm, identity, "none")


def test_root_on_the_proxy(before, vm):
    check_proxy(vm, "root")


def test_the_first_docker_is_untouched(before, vm):
    assert vm.doctor("ana") == {}
    assert "/var/lib/gangway-engine has" in vm.ok("gangway doctor", "ana")
    assert vm.ok("gangway run --user root busybox cat /proc/self/uid_map", "ana").split() == [
        "0", "2013265920", "65536"]
    vm.ok("gangway start --user root busybox", "ana")
    assert first_docker(vm) == before
    assert vm.ok("gangway-engine docker volume ls -q | wc -l") == "1\n"


def test_bridge_is_refused_by_name(before, vm):
    set_policy(vm)
    try:
        refusal = vm.run("gangway run --network bridge busybox true", "ana").stderr
        assert "'bridge'" in refusal and "[network-unavailable]" in refusal
        assert "[network-unavailable]" in vm.doctor("ana")["sandbox"]
        assert "profile 'default'" in vm.doctor("root")["policy"]
    finally:
        set_policy(vm, network=["none"])


def test_only_root_and_the_broker_reach_it(before, vm):
    assert vm.ok("stat -c '%U:%G %a' /run/gangway-engine.sock") == "root:gangway-engine 660\n"
    assert "permission denied" in vm.run("docker -H unix:///run/gangway-engine.sock ps",
                                         "ana").stderr
    vm.ok("useradd -G docker ben")
    assert "ben can bypass" in vm.doctor("root")["docker-group"]
    vm.ok("userdel ben")
    assert "only root" in vm.run("/usr/sbin/gangway-engine docker ps", "ana").stderr
    as_sandbox = "setpriv --reuid 2013265920 --regid 2013265920 --clear-groups"
    assert vm.ok(f"{as_sandbox} find /var/lib/gangway-engine /run/gangway-engine -name busybox "
                 "2>/dev/null || true") == ""
    assert vm.ok("find /var/lib/gangway-engine -name busybox")


def test_images_from_a_file(before, vm):
    vm.ok("docker tag busybox saved; docker save -o /tmp/saved.tar saved; docker rmi saved; "
          "gangway-engine docker load -i /tmp/saved.tar; gangway-engine docker rmi saved")
    assert "pull what is missing" in vm.run("gangway-engine copy absent").stderr


def test_slow_restarts_of_both(before, vm):
    vm.ok("systemctl restart gangway-engine")
    assert first_docker(vm) == before
    assert vm.ok("gangway run --user root busybox stat -c %u /bin/busybox", "ana") == "0\n"
    vm.ok("gangway start --name kept --user root busybox", "ana")
    restart_docker(vm)
    assert first_docker(vm)[0] == before[0]
    vm.ok("dpkg -i /share/gangway.deb")
    vm.ok("gangway exec kept true", "ana")


def test_slow_a_killed_engine_leaves_no_shim(before, vm):
    check_no_shim_outlives_a_crash(vm, "gangway-engine")
    assert first_docker(vm)[0] == before[0]


def test_slow_a_reboot(before, vm):
    vm.ok("gangway term --task kept 'echo kept >file'", "ana")
    stops = len(vm.records(event="stop"))
    vm.reboot()
    assert json.loads(vm.ok("gangway ps --json", "ana")) == []
    assert vm.ok("gangway term --task kept 'cat file'", "ana") == "kept\n"
    check_sandbox(vm, "root", "none")
    assert len(vm.records(event="stop")) == stops + 2
    assert first_docker(vm)[0] == before[0]


def test_an_own_image(vm, before):
    set_policy(vm, network=["none"], own_images={"count": 2, "size": "100m"})
    vm.ok("gangway start --name prep --user root -v ~/projects:/mnt/in busybox; "
          "gangway exec prep cp /bin/busybox /cat; gangway save prep saved; "
          "gangway exec prep touch /writable; gangway stop prep", "ana")
    vm.ok("mkdir context; printf 'FROM saved\\nCOPY Dockerfile /' >context/Dockerfile; "
          "gangway build -t built context", "ana")
    assert vm.ok("gangway run built /cat /Dockerfile", "ana").startswith("FROM saved")
    vm.ok("gangway rmi --all --owner ana")
    assert "invalid" not in vm.ok("gangway-engine docker images")
    set_policy(vm, network=["none"])


@pytest.fixture
def ana(before, vm):
    with with_apps(vm) as shell:
        yield shell
    assert first_docker(vm)[0] == before[0]


def test_a_volume_a_network_and_a_stopped_container(vm, ana):
    ana("docker network create net; docker run -d --name web --network net -v v:/v busybox sh -c "
        "'echo run >>/kept; cp /kept /v/index.html; chown 7 /v/index.html; exec httpd -f -h /v'; "
        "docker stop -t 100 web; docker start web")
    vm.ok("systemctl restart gangway")
    vm.until(AS_DOCKER + "docker run --rm --network net busybox wget -qO- web | grep -c run | "
             "grep -x 2", "ana")
    fill = "docker exec web sh -c 'dd if=/dev/zero of=/v/all bs=1M; du -m /v/all' | cut -f1"
    assert 100 < int(ana(fill)) <= 128
    set_policy(vm, **{**APP, "volumes": {"count": 5, "size": "256m"}})
    ana("docker volume create more")
    assert 200 < int(ana(fill)) <= 256
