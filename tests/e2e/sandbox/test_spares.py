"""Spares: sandboxes that are made ahead, and all that must not differ when one is taken."""

import os
import re
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import datetime, timezone
from pathlib import Path
from threading import Event

import pytest

import wire
from harness.waiting import wait_for
from harness.world import check
from support import (SECRET, Builder, instrumented, own_policy, policy, refused, scripted, sh,
                     spares, taken, with_spare)

RUN = ("run", "busybox", "true")


@pytest.fixture
def broker(new_broker):
    return new_broker(policy(spares=1))


def is_gone(engine, spare):
    return not any(engine.run("inspect", name).stdout.count(spare["id"][:12])
                   for name in engine.containers())


def ordered(client, **settings):
    """The one spare that a client of the wire has asked for."""
    with wire.connect(client) as order:
        wire.send(order, wire.request(wire.PREPARE, **settings))
    return spares(client, 1)[0]


def test_a_taken_spare_has_the_record_and_the_container_of_any_run(broker, ana, engine, project):
    words = ("run", "--name", "job", "-e", f"GITHUB_TOKEN={SECRET}", "-e", "PAGER=cat", "-w", "/p",
             "-v", f"{project}:/p", "--memory", "200m", "busybox", "sh", "-c",
             "env | grep -v HOSTNAME | sort; pwd; id; cut -d' ' -f2,3 /proc/mounts | sort; "
             "grep -E '^(Cap|Seccomp|NoNew)' /proc/self/status; ulimit -a")
    afresh = ana.ok(*words)
    spare, = spares(ana, 1)
    assert ana.ok(*words) == afresh and f"GITHUB_TOKEN={SECRET}" in afresh
    first, second = broker.records(event="run")
    assert second["sandbox_id"] == spare["id"][:12] != first["sandbox_id"]
    own = ("seq", "time", "prev", "pid", "sandbox_id", "container")
    assert {**first, **dict.fromkeys(own)} == {**second, **dict.fromkeys(own)}
    made, = broker.records(event="spare", sandbox_id=second["sandbox_id"])
    assert made["settings"]["mounts"] == second["mounts"]
    assert made["container"] == second["container"] and made["seq"] < second["seq"]
    assert wait_for(lambda: broker.records(event="stop", sandbox_id=second["sandbox_id"]),
                    "its end")[0]["cause"] == "finished"


def test_as_many_as_the_profile_says_and_none_without_the_key(new_broker):
    ana = new_broker(policy(spares=2)).client("ana")
    ana.ok("run", "--profile", "bare", "busybox", "true")
    assert wire.ask(ana, wire.request(wire.PREPARE, profile="bare")) == "not-permitted"
    for _ in range(2):
        ana.ok(*RUN)
        spares(ana, 2)
    ana.ok("stop", "--all")
    with wire.connect(ana) as first, wire.connect(ana) as second:
        for order in (first, second):
            wire.send(order, wire.request(wire.PREPARE))
        spares(ana, 2)
        assert wire.ask(ana, wire.request(wire.PREPARE)) == "quota-exceeded"
    assert [(r["profile"], r.get("reason")) for r in ana.broker.records(event="spare")] == [
        ("bare", "not-permitted"), *[("agent", None)] * 5]


def test_each_is_used_once_and_only_by_its_owner(ana, ben):
    spare = with_spare(ana)
    ben.ok(*RUN)
    assert not taken(ana, spare) and spares(ana, 1) == [spare]
    refused(ana("exec", spare["id"], "true"), "no-such-sandbox")
    sh(ana, "touch /tmp/mark")
    assert taken(ana, spare)
    fresh, = spares(ana, 1)
    assert sh(ana, "ls /tmp") == "" and taken(ana, fresh) and fresh != spare


def test_runs_that_race_never_share_one(new_broker):
    ana = new_broker(policy(spares=2)).client("ana")
    ana.ok(*RUN)
    ready = spares(ana, 2)
    with ThreadPoolExecutor(6) as pool:
        names = list(pool.map(lambda _: sh(ana, "mkdir /tmp/once && hostname"), range(6)))
    assert len(set(names)) == 6 and all(taken(ana, spare) for spare in ready)


def test_it_holds_no_credential_and_has_run_nothing(ana, engine):
    spare = with_spare(ana, "-e", f"GITHUB_TOKEN={SECRET}")
    made, = ana.broker.records(event="spare")
    guest = engine.inspect(made["container"])["State"]["Pid"]
    assert Path(f"/proc/{guest}/task/{guest}/children").read_text() == ""
    assert sh(ana, "echo ${GITHUB_TOKEN-none}") == "none\n" and taken(ana, spare)


def test_an_order_with_values_or_a_command_gives_the_spare_neither(ana):
    spare = ordered(ana, name="mine", argv=["touch", "/tmp/ran"], env=[("GITHUB_TOKEN", SECRET)],
                    sandbox_env=[("NPM_TOKEN", SECRET)])
    assert wire.ask(ana, wire.request(wire.START, name="box", argv=[])) == "done"
    assert SECRET not in ana.ok("exec", "box", "sh", "-c", "env; test ! -e /tmp/ran")
    assert taken(ana, spare) and ana.json("ps", "--json")[0]["credentials"] == []


@pytest.mark.parametrize("mounted", [".config/gh/hosts.yml", ".config/gh"])
def test_a_sandbox_with_a_credential_file_has_none(new_broker, mounted):
    ana = new_broker(policy(spares=1, mounts=[{"path": "{home}/.config"}],
                            credential_files=["{home}/.config/gh/hosts.yml"])).client("ana")
    ana.user.own(ana.user.own(ana.home / ".config/gh") / "hosts.yml", SECRET)
    entry = wire.mount_of(ana.home / mounted, "/c", read_only=True)
    assert wire.ask(ana, wire.request(wire.PREPARE, mounts=[entry])) == "not-permitted"
    ana.ok("run", "-v", f"{ana.home / mounted}:/c:ro", "busybox", "true")
    ana.ok(*RUN)
    spares(ana, 1)
    assert [r.get("decision") for r in ana.broker.records(event="spare")] == ["deny", None]


@pytest.mark.parametrize("other", [
    ("--memory", "100m"), ("--user", "root"), ("--network", "bridge"), ("--cpus", "0.5"),
    ("--pids", "50"), ("--profile", "bare"), ("--workspace", "w")])
def test_other_settings_pass_it_over(ana, other):
    spare = with_spare(ana)
    ana.ok("run", *other, "busybox", "true")
    assert not taken(ana, spare)
    ana.ok(*RUN)
    assert taken(ana, spare)


def test_start_term_and_docker_take_one_and_docker_leaves_one(ana):
    docker = ana.broker.client("ana")
    docker.program = ana.program.with_name("gangway-docker")
    run = ("run", "--rm", "--network", "none")
    config = ana.user.own(ana.home / "config.yaml", "terminal: {container_persistent: false}")
    for client, words in [(ana, ("start", "--name", "box", "--idle", "10m", "busybox")),
                          (ana, ("term", "--config", config, "--image", "busybox", *run[2:],
                                 "true")),
                          (docker, (*run, "--label", "a=b", "busybox", "true"))]:
        docker.ok(*run, "busybox", "true")
        spare, = spares(ana, 1)
        client.ok(*words)
        assert taken(ana, spare), words
    assert ana.ok("exec", "box", "echo", "alive") == "alive\n"


def test_taking_one_is_judged_and_refused_like_any_request(new_broker):
    ana = new_broker(policy(quota={"sandboxes": 1}, spares=1)).client("ana")
    spare = with_spare(ana)
    assert wire.ask(ana, wire.request(env=[("AWS_SECRET", "x")])) == "env-not-allowed"
    ana.ok("start", "--name", "box", "--memory", "100m", "busybox")
    assert spares(ana, 1) == [spare]
    refused(ana(*RUN), "quota-exceeded")
    assert not taken(ana, spare)


def test_a_moved_tag_passes_it_over(ana, engine, busybox):
    engine.import_image(busybox, "test/moving", "ENV AGE=old")
    try:
        spare = with_spare(ana, image="test/moving")
        engine.import_image(busybox, "test/moving", "ENV AGE=new")
        assert sh(ana, "echo $AGE", image="test/moving") == "new\n" and not taken(ana, spare)
    finally:
        engine.docker("rmi", "-f", "test/moving")


def test_another_inode_at_a_mounted_path_passes_it_over(ana, project):
    spare = with_spare(ana, "-v", f"{project}:/p")
    project.rename(project.with_name("old"))
    ana.user.own(ana.user.own(project) / "new", "")
    assert sh(ana, "ls /p", "-v", f"{project}:/p") == "new\n" and not taken(ana, spare)


@pytest.mark.parametrize("change, code", [("moved", "mount-changed"),
                                          ("closed", "mount-unreachable")])
def test_the_clients_word_for_a_mount_is_not_enough(ana, project, change, code):
    mounts = [wire.mount_of(project, "/p")]
    claim, first = wire.request(mounts=mounts), ordered(ana, mounts=mounts)
    assert wire.ask(ana, claim) == "done" and taken(ana, first)
    spare = ordered(ana, mounts=mounts)
    if change == "moved":
        project.rename(project.with_name("old"))
        ana.user.own(project)
    else:
        os.chown(project.parent, 0, 0)
        project.parent.chmod(0o700)
    assert wire.ask(ana, claim) == code and not taken(ana, spare)


def test_a_source_that_has_become_read_only_passes_it_over(ana, project, mount):
    mount("--bind", project, project)
    spare = with_spare(ana, "-v", f"{project}:/p")
    check("mount", "-o", "remount,bind,ro", project)
    assert "Read-only" in ana("run", "-v", f"{project}:/p", "busybox", "touch", "/p/x").stderr
    assert not taken(ana, spare)


def test_a_nested_mount_that_has_fallen_off_passes_it_over(ana, project):
    inner = ana.user.own(project.with_name("inner"))
    ana.user.own(inner / "file", "")
    options = ("-v", f"{project}:/p", "-v", f"{inner}:/p/in")
    spare = with_spare(ana, *options)
    shutil.rmtree(project / "in")
    assert sh(ana, "ls /p/in", *options) == "file\n" and not taken(ana, spare)


def test_one_that_has_died_is_passed_over(ana, engine):
    spare = with_spare(ana)
    engine.docker("kill", ana.broker.records(event="spare")[0]["container"])
    assert sh(ana, "echo ok") == "ok\n" and not taken(ana, spare)


def test_the_lifetime_counts_from_the_taking(new_broker):
    ana = new_broker(policy(spares=1, limits={"lifetime": "3s"})).client("ana")
    spare = with_spare(ana)
    # One that is started later outlives its whole lifetime, and the spare is still there.
    ana.ok("start", "--name", "clock", "--memory", "100m", "busybox")
    wait_for(lambda: ana.broker.records(event="stop", sandbox="clock"), "a lifetime")
    began = datetime.now(timezone.utc)
    ana.ok("start", "--name", "box", "busybox")
    assert taken(ana, spare)
    assert wait_for(lambda: ana.broker.records(event="stop", sandbox="box"),
                    "its own")[0]["cause"] == "lifetime"
    ended = datetime.fromisoformat(ana.broker.records(event="stop", sandbox="box")[0]["time"])
    assert (ended - began).total_seconds() > 2.9


def test_an_idle_one_ends(new_broker, engine):
    ana = new_broker(policy(spares=1, limits={"idle": "3s"})).client("ana")
    with_spare(ana)
    wait_for(lambda: not engine.containers(), "the spare's end")
    assert not ana.json("status", "--json")["spares"]


def test_status_and_metrics_show_it_and_ps_does_not(broker, ana, ben):
    spare = with_spare(ana)
    assert spare["profile"] == "agent" and spare["image"] == "docker.io/library/busybox:latest"
    assert re.search(r"spares:? +busybox.*profile agent", ana.ok("status"))
    assert ben.json("status", "--json")["spares"] == []
    assert wire.ask(ben, wire.message(wire.LIST, True, True)) == "not-permitted"
    assert ana.json("ps", "--json") == broker.client("root").json("ps", "--all-users",
                                                                  "--json") == []
    metrics = broker.client("root").ok("metrics")
    assert 'gangway_spares{user="ana",profile="agent",network="none"} 1\n' in metrics
    assert "gangway_sandboxes{" not in metrics


def test_they_count_toward_the_hosts_quota_and_give_way(new_broker, engine):
    broker = new_broker(policy(top={"host": {"sandboxes": 2}}, spares=2))
    ana, ben = broker.client("ana"), broker.client("ben")
    ben.ok("start", "--name", "first", "busybox")
    spare = with_spare(ana)
    assert wire.ask(ana, wire.request(wire.PREPARE)) == "quota-exceeded"
    ben.ok("start", "--name", "second", "busybox")
    wait_for(lambda: is_gone(engine, spare), "the spare's end")
    assert wire.ask(ana, wire.request(wire.PREPARE)) == "quota-exceeded"


def test_a_user_keeps_spares_for_four_settings(ana, engine):
    made = []
    for pids in range(50, 55):
        ana.ok("run", "--pids", str(pids), "busybox", "true")
        made += wait_for(lambda: [s for s in ana.json("status", "--json")["spares"]
                                  if s not in made], "a new spare")
    assert spares(ana, 4) == made[:0:-1]


def test_a_flood_of_orders_makes_only_a_few_containers(new_broker, world, engine):
    creates, may_create = [], Event()

    def script(request, ask):
        if b"/containers/create" in request.split(b"\r")[0]:
            creates.append(request)
            may_create.wait()
        return ask(request)

    with scripted(world, engine, script) as socket, ExitStack() as orders:
        broker = new_broker(policy(spares=1), socket)
        ana = broker.client("ana")
        orders.callback(may_create.set)
        for number in range(8):
            wire.send(orders.enter_context(wire.connect(ana)),
                      wire.request(wire.PREPARE, memory=(100 + number) << 20))
            wait_for(lambda: len(creates) > number, "its container")
        assert wire.ask(ana, wire.request(wire.PREPARE)) == "quota-exceeded"
        may_create.set()
        spares(ana, 4)
        wait_for(lambda: len(engine.containers()) == 4, "the others' removal")
        assert len(broker.records(event="spare")) == 4
        ana.ok("stop", "--all")
        wait_for(lambda: not engine.containers(), "their removal")
        broker.stop()


def test_they_give_up_their_connections(ana):
    with_spare(ana)
    with ExitStack() as stalled:
        for connection in wire.connect_many(ana, 128):
            stalled.enter_context(connection)
        wait_for(lambda: "gangway_spares{" not in ana.broker.client("root").ok("metrics"),
                 "the spare's end")


def test_a_reload_and_stop_all_end_them(broker, ana, engine):
    for end in (lambda: broker.reload(policy(spares=1)), lambda: ana.ok("stop", "--all")):
        with_spare(ana)
        end()
        wait_for(lambda: not engine.containers(), "the spare's end")


@pytest.mark.parametrize("signum", [signal.SIGKILL, signal.SIGTERM])
def test_a_restart_clears_them_and_keeps_one_that_was_taken(broker, ana, engine, signum):
    first = with_spare(ana)
    ana.ok("start", "--name", "box", "busybox")
    spare = with_spare(ana)
    broker.stop(signum)
    broker.start()
    wait_for(lambda: len(engine.containers()) == 1, "the spare's end")
    assert ana.ok("exec", "box", "hostname") == first["id"][:12] + "\n"
    assert not broker.records(event="stop", sandbox_id=spare["id"][:12])
    assert not broker.records(event="state-lost")


def test_run_returns_once_all_is_dead_and_does_not_wait_for_the_engine(new_broker, world, engine):
    removing, may_remove = Event(), Event()

    def script(request, ask):
        if request.startswith(b"DELETE") and not may_remove.is_set():
            removing.set()
            may_remove.wait()
        return ask(request)

    with scripted(world, engine, script) as socket:
        broker = new_broker(policy(quota={"sandboxes": 1}, spares=1), socket)
        ana = broker.client("ana")
        try:
            for _ in range(2):  # the second needs the name and the quota of the first
                sh(ana, "setsid sleep 60601 >&- 2>&- & until pidof sleep; do :; done",
                   "--name", "job")
                # cat goes on past a process that has ended meanwhile.
                running = subprocess.run(["cat", *Path("/proc").glob("[0-9]*/cmdline")],
                                         capture_output=True).stdout
                assert b"gangwayd" in running and b"sleep\x0060601\x00" not in running
            assert removing.wait(30) and not broker.records(event="stop")
            assert len(broker.records(event="exit")) == 2
        finally:
            may_remove.set()
        spares(ana, 1)
        ana.ok("stop", "--all")
        wait_for(lambda: len(broker.records(event="stop")) == 2 and not engine.containers(),
                 "the removals")
        broker.stop()


def test_an_own_image_has_spares_and_can_still_be_removed(new_broker, engine):
    builder = Builder(new_broker(own_policy(spares=1)).client("ana"))
    builder.save("mine", "echo one >/file")
    spare = with_spare(builder.client, image="mine")
    assert sh(builder.client, "cat /file", image="mine") == "one\n" and taken(builder.client, spare)
    spares(builder.client, 1)
    builder.save("mine", "echo two >/file")
    assert sh(builder.client, "cat /file", image="mine") == "two\n"
    spares(builder.client, 1)
    builder.client.ok("rmi", "mine")
    assert builder.client.json("status", "--json")["spares"] == []


@pytest.mark.parametrize("value", [-1, 9, 1.5, "many", True, [1]])
def test_a_bad_number_is_refused(ana, value):
    file = ana.user.own(ana.home / "policy.yaml", policy(spares=value))
    result = ana("policy", "check", file)
    assert result.returncode and "spares" in result.stdout + result.stderr


def test_policy_show_and_diff_name_them(ana):
    assert re.search(r"spares:? +1\n", ana.ok("policy", "show"))
    old, new = (ana.user.own(ana.home / f"{n}.yaml", policy(spares=n)) for n in (0, 2))
    assert re.search("profile agent: .*spares", ana("policy", "diff", old, new).stdout)


def test_the_launcher_loads_only_the_c_library(world):
    needed = re.findall(r"NEEDED.*\[(lib\w+)", subprocess.check_output(
        ["readelf", "-d", world.bin / "gangway"], text=True))
    assert needed == ["libc"] or instrumented(world)
