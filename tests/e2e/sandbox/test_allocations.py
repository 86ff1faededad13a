"""Allocations, as root makes them. tests/cluster/ has Slurm make them."""

import json
import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import pytest

import wire
from harness.waiting import wait_for
from support import SECRET, Builder, allocate, own_policy, policy, refused, scripted, sh

MIB = 1 << 20
JOB = ("--allocation", "7")
LAST = str(max(os.sched_getaffinity(0)))
PROCESSORS = "sed -n 's/Cpus_allowed_list:.//p' /proc/self/status"


@pytest.fixture
def broker(new_broker):
    broker = new_broker(policy(limits={"cpus": 2}))
    allocate(broker, "7", cpuset=LAST).check_returncode()
    return broker


@pytest.fixture
def root(broker):
    return broker.client("root")


def start(client, name, *options, **kwargs):
    return client.json("start", "--json", "--name", name, *options, "busybox", **kwargs)


def guests(engine):
    return [pid for name in engine.containers() if (pid := engine.inspect(name)["State"]["Pid"])]


def is_alive(pid):
    """It may be reaped at any moment, so one read decides."""
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes() != b""
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_a_sandbox_stays_on_its_processors_and_defaults_shrink(ana, engine):
    made = start(ana, "box", env={"SLURM_JOB_ID": "7"})
    assert (made["allocation"], made["cpuset"]) == ("7", LAST)
    assert (made["limits"]["cpus"], made["limits"]["memory"]) == (1, 256 * MIB)
    assert engine.inspect(engine.containers()[0])["HostConfig"]["Memory"] == 256 * MIB
    assert ana.ok("exec", "box", "taskset", "ffff", "sh", "-c", PROCESSORS) == LAST + "\n"
    assert ana.ok("ps").splitlines()[1].split()[-1] == "7"


def test_together_they_stay_within_its_memory(ana):
    for too_much in (("--memory", "257m"), ("--cpus", "1.5")):
        refused(ana("run", *JOB, *too_much, "busybox", "true"), "allocation-exceeded")
    start(ana, "first", *JOB, "--memory", "100m")
    assert "room for memory 156m" in refused(
        ana("run", *JOB, "--memory", "200m", "busybox", "true"), "allocation-exceeded")
    assert start(ana, "rest", *JOB)["limits"]["memory"] == 156 * MIB
    refused(ana("run", *JOB, "busybox", "true"), "allocation-exceeded")
    listed, = ana.json("allocation", "ls", "--json")
    assert (listed["id"], listed["sandboxes"], listed["memory_used"]) == ("7", 2, 256 * MIB)
    ana.ok("stop", "first")
    ana.ok("run", *JOB, "busybox", "true")


def test_also_when_they_race(ana):
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: ana("start", *JOB, "--memory", "100m", "busybox"),
                                range(8)))
    assert sorted(result.returncode for result in results) == [0] * 2 + [125] * 6


def test_nobody_uses_or_sees_anothers_and_only_root_makes_one(broker, ana, ben):
    foreign, absent = (refused(ben("run", "busybox", "true", env={"SLURM_JOB_ID": name}),
                               "no-allocation") for name in "78")
    assert foreign.replace("7", "8") == absent
    assert ben.json("allocation", "ls", "--json") == []
    assert re.search(r"^7 +ana ", broker.client("audrey").ok("allocation", "ls"), re.M)
    refused(ana("allocation", "end", "--id", "7"), "not-permitted")
    refused(ana("allocation", "begin", "--id", "9", "--owner", "ana", "--cpuset", "0", "--memory",
                "1g"), "not-permitted")
    end = wire.message(wire.ALLOCATE, "end", "", "7", "ana", "0", ana.user.uid, bytes(20))
    assert wire.ask(ana, end) == "not-permitted"
    assert len(broker.records(event="allocation", decision="deny")) == 3
    assert [listed["id"] for listed in ana.json("allocation", "ls", "--json")] == ["7"]


def test_a_client_cannot_choose_its_processors(broker, ana, ben):
    allocate(broker, "8", owner="ben").check_returncode()
    assert wire.ask(ana, wire.request(allocation="8")) == "no-allocation"
    assert wire.ask(ana, wire.request(allocation="7", labels=[
        ("gangway.claim.allocation", "8"), ("gangway.claim.cpuset", "0-99")])) == "done"
    held, = broker.records(event="run", decision="allow")
    assert (held["allocation"], held["cpuset"]) == ("7", LAST)
    broker.reload(policy(needs_allocation=True))
    for name in ("../allocations/7", "7.json", ""):
        assert wire.ask(ana, wire.request(allocation=name)) == "no-allocation"


def test_needs_allocation_leaves_no_sandbox_without_a_job(new_broker):
    broker = new_broker()
    ana = broker.client("ana")
    start(ana, "before")
    broker.reload(policy(needs_allocation=True))
    assert wait_for(lambda: broker.records(event="stop"), "its end")[0]["cause"] == "policy"
    for env in ({}, {"SLURM_JOB_ID": "7"}):
        words = refused(ana("run", "busybox", "true", env=env), "no-allocation")
        assert "srun" in words and ("gangway-prolog" in words) == bool(env)
    assert wire.ask(ana, wire.request()) == "no-allocation"
    assert wire.ask(ana, wire.message(wire.IMAGE, "", "busybox", "")) == "done"
    assert "run this through srun" in ana.ok("doctor")
    allocate(broker, "7").check_returncode()
    assert "ran a command" in ana.ok("doctor", env={"SLURM_JOB_ID": "7"})


def test_a_site_without_the_prolog_works_as_before_and_is_told(new_broker):
    result = new_broker().client("ana")("run", "busybox", "true", env={"SLURM_JOB_ID": "7"})
    assert result.returncode == 0 and "job 7 has no allocation" in result.stderr


def test_its_end_stops_them_all_before_it_returns_and_no_other(broker, ana, root, engine):
    start(ana, "outside")
    outside, = engine.containers()
    start(ana, "idle", *JOB, "--memory", "64m")
    with ana.popen("run", *JOB, "busybox", "sh", "-c", "trap '' TERM; echo up; sleep 600") as run:
        assert run.stdout.readline() == "up\n"
        assert root("allocation", "end", "--id", "7").stderr == ""
        assert engine.containers() == [outside]
        assert [r["cause"] for r in broker.records(event="stop")] == ["allocation-ended"] * 2
        assert run.wait() == 125 and "allocation-ended" in run.stderr.read()
    assert "allocation-ended" in refused(ana("exec", "idle", "true"), "no-such-sandbox")
    refused(ana("run", *JOB, "busybox", "true"), "no-allocation")
    root.ok("allocation", "end", "--id", "7")
    assert [r["action"] for r in broker.records(event="allocation")] == ["begin", "end"]


def test_one_that_is_still_starting_never_runs(new_broker, world, engine):
    creating, may_create = Event(), Event()

    def script(request, ask):
        if b"/containers/create" in request.split(b"\r")[0]:
            creating.set()
            may_create.wait()
        return ask(request)

    with scripted(world, engine, script) as socket:
        broker = new_broker(policy(), socket)
        allocate(broker, "7").check_returncode()
        with broker.client("ana").popen("run", *JOB, "busybox", "echo", "ran") as run:
            try:
                assert creating.wait(30)
                end = broker.client("root").popen("allocation", "end", "--id", "7")
                wait_for(lambda: broker.records(action="end"), "the end's record")
                assert end.poll() is None
            finally:
                may_create.set()
            assert (end.communicate(), end.returncode) == (("", ""), 0) and not engine.containers()
            assert (run.stdout.read(), run.wait()) == ("", 125)
    assert not broker.records(event="run", decision="allow")


def test_it_survives_a_restart_with_what_is_in_use(broker, ana):
    start(ana, "box", *JOB, "--memory", "200m")
    broker.stop(signal.SIGKILL)
    broker.start()
    assert start(ana, "rest", *JOB)["limits"]["memory"] == 56 * MIB
    assert ana.ok("exec", "box", "sh", "-c", PROCESSORS) == LAST + "\n"


def test_one_from_before_a_boot_or_not_roots_does_not_count(broker, ana, world):
    file = broker.dir / "run/allocations/7.json"
    os.chown(file, world.users["gangway"].uid, 0)
    refused(ana("run", *JOB, "busybox", "true"), "no-allocation")
    os.chown(file, 0, 0)
    ana.ok("run", *JOB, "busybox", "true")
    file.write_text(json.dumps({**json.loads(file.read_text()), "boot": "another"}))
    refused(ana("run", *JOB, "busybox", "true"), "no-allocation")
    assert allocate(broker, "7", owner="ben").returncode == 0


def test_a_begin_and_an_end_hold_while_the_broker_is_down(broker, ana, root, engine, audit):
    start(ana, "outside")
    outside, = guests(engine)
    start(ana, "box", *JOB)
    inside, = set(guests(engine)) - {outside}
    broker.stop(signal.SIGKILL)
    for result in (root("allocation", "end", "--id", "7"), allocate(broker, "8")):
        assert result.returncode == 0 and "will be recorded later" in result.stderr
    assert is_alive(outside) and not is_alive(inside)
    broker.start()
    stop, = wait_for(lambda: broker.records(event="stop"), "its record")
    assert (stop["sandbox"], stop["cause"]) == ("box", "allocation-ended")
    broker.stop()
    broker.start().client("ana").ok("run", "--allocation", "8", "busybox", "true")
    assert [(r["action"], r["allocation"]) for r in broker.records(late=True)] == [("end", "7"),
                                                                                   ("begin", "8")]
    assert "end of 7 for ana" in audit("list", "--allocation", "7")


def test_a_sandbox_cannot_hide_from_that_end_by_moving_its_mounts(broker, ana, root, engine):
    start(ana, "box", *JOB, "--user", "root")
    ana.ok("exec", "box", "mv", "/.gangway", "/moved")
    guest, = guests(engine)
    broker.stop(signal.SIGKILL)
    root.ok("allocation", "end", "--id", "7")
    assert not is_alive(guest)
    broker.start()


def test_that_end_finds_more_processes_than_it_has_descriptors(broker, ana, root, engine):
    for name in ("first", "second"):
        start(ana, name, *JOB, "--memory", "100m")
        ana.ok("exec", name, "sh", "-c", "for i in $(seq 40); do sleep 600 >&- 2>&- & done")
    inside = guests(engine)
    broker.stop(signal.SIGKILL)
    root.shell("ulimit -n 32; $GANGWAY allocation end --id 7").check_returncode()
    assert len(inside) == 2 and not any(map(is_alive, inside))
    broker.start()


def test_a_begin_that_was_killed_is_on_record(broker, preload_library):
    killed = allocate(broker, "8", env={"LD_PRELOAD": preload_library, "DIE_AFTER_RENAMING": "*"})
    assert killed.returncode == -signal.SIGKILL
    allocate(broker, "8").check_returncode()
    assert broker.records(action="begin", allocation="8")


def test_an_end_that_was_interrupted_is_finished_by_the_next(world, preloaded, engine):
    switch = world.directory("switch") / "on"
    broker = preloaded(STALL_ALLOCATIONS_WHILE=switch)
    root = broker.client("root")
    allocate(broker, "7").check_returncode()
    start(broker.client("ana"), "box", *JOB)
    guest, = guests(engine)
    switch.touch()  # so that no watcher learns of the end
    with root.popen("allocation", "end", "--id", "7") as end:
        wait_for(lambda: broker.records(action="end"), "the end's record")
        end.kill()
    root.ok("allocation", "end", "--id", "7")
    assert not is_alive(guest)
    switch.unlink()
    assert wait_for(lambda: broker.records(event="stop"), "it")[0]["cause"] == "allocation-ended"


def test_news_that_the_log_refused_goes_with_the_next(world, preloaded):
    switch = world.directory("switch") / "on"
    broker = preloaded(FAIL_SYNC_WHILE=switch)
    switch.touch()
    assert "recorded later" in allocate(broker, "7").stderr
    switch.unlink()
    wait_for(lambda: not broker.client("ana")("run", *JOB, "busybox", "true").returncode, "the log")
    before = len(broker.records(event="allocation"))
    news, = broker.dir.glob("run/allocations/*.news")
    news.rename(news.with_name("1.news"))  # its name is its time
    allocate(broker, "8").check_returncode()
    assert [r["allocation"] for r in broker.records(event="allocation")[before:]] == ["7", "8"]
    assert not list(broker.dir.glob("run/allocations/*.news"))


def test_a_begin_before_the_brokers_first_start(new_broker):
    broker = new_broker(start=False)
    assert broker.client("root")("allocation", "end", "--id", "6").returncode == 0
    assert allocate(broker, "7").returncode == 0
    broker.start().client("ana").ok("run", *JOB, "busybox", "true")
    assert broker.records(event="allocation")[0]["late"]


def test_the_jobs_id_is_on_each_record_and_is_a_filter(broker, ana, audit):
    sh(ana, "true", "-e", f"NPM_TOKEN={SECRET}")
    before = broker.records()[-1]["seq"]
    start(ana, "box", *JOB, "-e", f"GITHUB_TOKEN={SECRET}")
    ana.ok("exec", "box", "true")
    refused(ana("exec", "-e", "OTHER=1", "box", "true"), "env-not-allowed")
    broker.stop()
    broker.start()
    ana.ok("stop", "box")
    events = ["start", "exec", "exit", "exec", "adopt", "stop"]
    assert [(r["event"], r.get("allocation")) for r in broker.records(user="ana")
            if r["seq"] > before] == [(event, "7") for event in events]
    assert [json.loads(line)["event"] for line in audit("list", "--json", *JOB).splitlines()] == [
        "allocation", *events]
    assert "GITHUB_TOKEN" in audit("credentials", *JOB)
    assert "NPM_TOKEN" not in audit("credentials", *JOB)


def test_a_task_belongs_to_the_job_that_calls_it(broker, ana):
    allocate(broker, "8").check_returncode()
    term = ("term", "--image", "busybox", "--network", "none", "true")
    assert [ana(*term, env={"SLURM_JOB_ID": "7"}).stderr for _ in range(2)] == [""] * 2
    assert "allocation was 7, now 8" in ana(*term, env={"SLURM_JOB_ID": "8"}).stderr
    assert [sandbox["allocation"] for sandbox in ana.json("ps", "--json")] == ["8"]
    filled = ana(*term[:-1], "cat /dev/zero >/tmp/all; rm /tmp/all", env={"SLURM_JOB_ID": "8"})
    assert filled.returncode == 0 and "No space left" in filled.stdout


def test_a_builds_steps_stay_in_it(new_broker):
    builder = Builder(new_broker(own_policy(needs_allocation=True)).client("ana"))
    allocate(builder.broker, "7").check_returncode()
    builder.build("FROM busybox AS one\nRUN touch /a\nFROM busybox\nRUN touch /b\n"
                  "COPY --from=one /a /a", env={"SLURM_JOB_ID": "7"})
    steps = builder.broker.records(event="start") + builder.broker.records(event="save")
    assert {(r["decision"], r["allocation"]) for r in steps} == {("allow", "7")}


def test_bad_input_changes_nothing(broker, root):
    for changes, code in [({"cpuset": "0-"}, "bad-usage"), ({"cpuset": "3-1"}, "bad-usage"),
                          ({"memory": "512"}, "bad-usage"), ({"owner": "nemo"}, "no-account"),
                          ({"memory": "1g"}, "name-taken")]:
        refused(allocate(broker, "7", **changes), code)
    refused(allocate(broker, "../7"), "bad-name")
    refused(allocate(broker, "8", "--device", "/dev/nvidia0"), "option-refused")
    assert allocate(broker, "7", cpuset=LAST).returncode == 0
    assert len(root.json("allocation", "ls", "--json")) == 1
    assert len(broker.records(event="allocation")) == 1
