"""Names, deadlines, quotas, reloads and restarts."""

import os
import random
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.waiting import wait_for
from support import HELPERS, SECRET, children, in_box, policy, refused, sleepers


def names(client):
    return sorted(sandbox["name"] for sandbox in client.json("ps", "--json"))


def stop_record(broker, name="box"):
    return wait_for(lambda: broker.records(event="stop", sandbox=name), f"the end of {name}")[0]


def test_names_are_per_user(broker, box, ben):
    anas = box.json("ps", "--json")[0]["id"]
    unknown = refused(ben("exec", "nothing", "true"), "no-such-sandbox")
    for name in ("box", anas):
        assert ben("exec", name, "true").stderr == unknown.replace("nothing", name)
        assert ben.ok("stop", name) == ""
    ben.ok("start", "--name", "box", "busybox")
    assert (in_box(box, "id -un").stdout, in_box(ben, "id -un").stdout) == ("ana\n", "ben\n")
    refused(ben("start", "--name", "box", "busybox"), "name-taken")
    refused(ben("ps", "--all-users"), "not-permitted")
    for client in (ben, broker.client("audrey")):
        refused(client("stop", "--all", "--owner", "ana"), "not-permitted")
    assert len(broker.client("audrey").json("ps", "--all-users", "--json")) == 2
    assert broker.client("root").ok("stop", "--all", "--owner", "ana") == "box\n"
    assert (names(box), names(ben)) == ([], ["box"])
    assert broker.records(event="stop", user="ana", cause="stopped", by=0)


def test_stop_gives_no_grace_and_ends_commands(box, engine):
    with box.popen("exec", "box", "sh", "-c", "trap '' TERM; echo up; sleep 600") as process:
        assert process.stdout.readline() == "up\n"
        assert box.json("stop", "--json", "box", "absent") == {"stopped": ["box"]}
        assert engine.containers() == []
        assert process.wait() == 125 and "[sandbox-ended]" in process.stderr.read()


def test_ps(ana):
    name = ana.ok("start", "--lifetime", "2h", "-e", f"NPM_TOKEN={SECRET}", "busybox").strip()
    ana.ok("exec", "-e", f"GITHUB_TOKEN={SECRET}", "-e", "PAGER=x", name, "true")
    heading, row = (line.split() for line in ana.ok("ps").splitlines())
    assert heading == ["NAME", "IMAGE", "PROFILE", "AGE", "IDLE", "LEFT", "CREDENTIALS"]
    assert row[:3] + row[5:] == [name, "busybox", "agent", "1h59m", "NPM_TOKEN,", "GITHUB_TOKEN"]


def test_a_running_command_is_not_idle(broker, ana):
    ana.ok("start", "--name", "box", "--idle", "1s", "busybox")
    assert ana("exec", "box", "sleep", "2").returncode == 0
    assert stop_record(broker)["cause"] == "idle"


def test_the_lifetime_ends_even_a_busy_sandbox(broker, ana):
    ana.ok("start", "--name", "box", "--lifetime", "4s", "busybox")
    assert "lifetime" in refused(ana("exec", "box", "sleep", "600"), "sandbox-ended")
    assert stop_record(broker)["cause"] == "lifetime"


def test_the_lifetime_holds_without_a_broker(broker, ana, engine):
    ana.ok("start", "--name", "box", "--lifetime", "2s", "busybox")
    broker.stop(signal.SIGKILL)
    wait_for(lambda: not engine.docker("ps", "-q"), "the guest's own end")
    assert stop_record(broker.start())["cause"] == "lifetime"


@pytest.mark.parametrize("text, code", [
    (policy(quota={"sandboxes": 2}), "quota-exceeded"),
    (policy(quota={"cpus": 2.5}), "quota-exceeded"),
    (policy(quota={"memory": "12g"}), "quota-exceeded"),
    (policy(top={"host": {"sandboxes": 2}}), "host-quota-exceeded"),
], ids=["sandboxes", "cpus", "memory", "host"])
def test_quotas_hold_when_requests_race(new_broker, engine, text, code):
    broker = new_broker(text)
    users = ["ana", "ben"] * 4 if "host" in code else ["ana"] * 8
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda user: broker.client(user)("start", "busybox"), users))
    assert sum(f"[{code}]" in r.stderr for r in results) == 6 and len(engine.containers()) == 2
    broker.client("ana").ok("stop", "--all")
    broker.client("ben").ok("stop", "--all")
    broker.client("ana").ok("start", "busybox")


@pytest.mark.parametrize("change", [
    {"images": ["debian:12"]}, {"network": ["none"]}, {"limits": {"memory": "1g"}}, {"mounts": []},
    {"env": {"unlisted": "drop"}}, {"read_only_root": True}, {"capabilities": ["CHOWN"]},
], ids=lambda change: next(iter(change)))
def test_a_reload_stops_what_it_would_deny(broker, ana, project, change):
    ana.ok("start", "--name", "box", "--network", "bridge", "--user", "root", "-e", "NPM_TOKEN=1",
           "-v", f"{project}:/p", "busybox")
    ana.ok("start", "--name", "kept", "--profile", "bare", "busybox")
    broker.reload(policy(**change))
    assert stop_record(broker)["cause"] == "policy"
    assert names(ana) == ["kept"]


def test_a_reload_stops_a_run_whose_credential_it_takes_away(broker, ana):
    with ana.popen("run", "-e", "NPM_TOKEN=x1y2", "busybox", "sh", "-c",
                   "echo up; sleep 600") as process:
        process.stdout.readline()
        broker.reload(policy(env={}))
        assert process.wait() == 125 and "NPM_TOKEN" in process.stderr.read()


def test_a_reload_governs_the_next_command_and_the_deadlines(broker, box):
    assert in_box(box, "true", "-e", "NPM_TOKEN=1").returncode == 0
    broker.reload(policy(env={"set": {"CI": "1"}}, limits={"timeout": "1500ms"}))
    refused(in_box(box, "true", "-e", "NPM_TOKEN=1"), "env-not-allowed")
    result = in_box(box, "echo $CI; sleep 600")
    assert (result.returncode, result.stdout) == (124, "1\n")
    broker.reload(policy(limits={"lifetime": "1s"}))
    assert stop_record(broker)["cause"] == "lifetime"


@pytest.mark.parametrize("signum", [signal.SIGTERM, signal.SIGKILL])
def test_a_restart_adopts_sandboxes_and_ends_commands(broker, ana, signum):
    ana.ok("start", "--name", "box", "--lifetime", "1h", "-e", f"NPM_TOKEN={SECRET}", "busybox")
    in_box(ana, "sleep 600 &")
    before, = ana.json("ps", "--json")
    with ana.popen("exec", "box", "sleep", "600") as process:
        wait_for(lambda: sleepers(ana) == 2, "the command")
        broker.stop(signum)
        assert process.wait() == 125 and "[broker-lost]" in process.stderr.read()
    broker.start()
    assert in_box(ana, f"test $NPM_TOKEN = {SECRET}").returncode == 0
    assert sleepers(ana) == 1 and SECRET not in str(broker.records())
    after, = ana.json("ps", "--json")
    assert after["left"] < before["left"] and after["credentials"] == ["NPM_TOKEN"]
    assert broker.records(event="adopt", sandbox="box")


def test_idle_time_is_kept_across_a_restart(broker, ana):
    ana.ok("start", "--name", "box", "--idle", "1h", "busybox")
    wait_for(lambda: ana.json("ps", "--json")[0]["idle"] > 1.5, "some idle time")
    broker.stop(signal.SIGKILL)
    broker.start()
    assert wait_for(lambda: ana.json("ps", "--json"), "the adoption")[0]["idle"] > 1.5


def test_only_the_init_process_can_dial(broker, box):
    in_box(box, "while :; do probe dial /.gangway/run/guest.sock; done >/tmp/dials &")
    for _ in range(3):
        broker.stop(signal.SIGKILL)
        broker.start()
        assert in_box(box, "echo genuine").stdout == "genuine\n"
    wait_for(lambda: "ok" in in_box(box, "cat /tmp/dials").stdout, "an impostor's connection")


def test_a_kill_at_any_moment_leaves_nothing_half_made(broker, ana, project, engine):
    chance = random.Random(3)
    for attempt in range(12):
        words = ["start", "busybox"] if attempt % 2 else ["run", "busybox", "sleep", "600"]
        with ana.popen(words[0], "-v", f"{project}:/p", *words[1:]) as process:
            try:
                process.wait(chance.uniform(0, 0.25))
            except subprocess.TimeoutExpired:
                pass
            broker.stop(signal.SIGKILL)
            process.communicate()
        assert process.returncode in (0, 125)
        broker.start()
    ana.ok("run", "busybox", "true")  # by now, the engine has done what the last broker asked
    wait_for(lambda: len(engine.containers()) == len(names(ana))
             == len(os.listdir(broker.dir / "run/guests")), "the sweep")
    assert all(ana("exec", name, "true").returncode == 0 for name in names(ana))
    assert str(broker.dir) not in open("/proc/self/mountinfo").read()


def test_other_containers_are_left_alone(broker, box, new_broker, engine):
    engine.docker("commit", engine.containers()[0], "test/copied")
    foreign = engine.docker("create", "--entrypoint", "true", "test/copied").strip()
    second = new_broker().client("ana")
    second.ok("start", "--name", "box", "busybox")
    broker.stop(signal.SIGKILL)
    next((broker.dir / "state/sandboxes").iterdir()).write_text("damaged")
    broker.start()
    wait_for(lambda: len(engine.containers()) == 2, "the sweep of the stray")
    assert foreign in engine.containers() and in_box(second, "true").returncode == 0
    engine.docker("rm", foreign)


def test_a_container_removed_behind_our_back(broker, box, engine):
    with box.popen("exec", "box", "sleep", "600") as process:
        wait_for(lambda: sleepers(box), "the command")
        engine.docker("rm", "-fv", *engine.containers())
        assert process.wait() == 125 and "[sandbox-ended]" in process.stderr.read()
    assert stop_record(broker)["cause"] == "vanished"
    box.ok("start", "--name", "box", "busybox")


def test_an_engine_restart(new_broker, new_engine):
    engine = new_engine()
    broker = new_broker(socket=engine.socket)
    ana = broker.client("ana")
    ana.ok("start", "--name", "box", "busybox")
    with ana.popen("exec", "box", "sleep", "600") as process:
        wait_for(lambda: sleepers(ana), "the command")
        engine.stop()
        assert process.wait() == 125 and "[sandbox-ended]" in process.stderr.read()
    refused(ana("start", "busybox"), "engine-unavailable")
    engine.start()
    wait_for(lambda: not engine.containers(), "the sweep")
    ana.ok("start", "--name", "box", "busybox")


@pytest.mark.parametrize("helper", HELPERS)
def test_the_broker_does_not_go_on_without_a_helper(broker, box, helper):
    os.kill(children(broker.process)[helper], signal.SIGKILL)
    assert broker.process.wait(30) == 1 and "a helper process has died" in broker.stderr()
    assert bool(broker.records(cause="helper-died")) == (helper != "gangway-logger")
    broker.start()
    assert in_box(box, "true").returncode == 0


def test_stopping_works_while_the_account_look_up_hangs(world, preloaded):
    switch = world.directory("switch") / "on"
    broker = preloaded(HANG_ACCOUNTS_WHILE=switch)
    broker.client("ana").ok("start", "--name", "box", "busybox")
    switch.touch()
    refused(broker.client("ben")("ps"), "accounts-unavailable")
    assert broker.client("root").ok("stop", "box", "--owner", "62001") == "box\n"
    switch.unlink()
    assert broker.client("ben").json("ps", "--json") == []
