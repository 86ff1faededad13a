"""A log disk that hangs, is swapped, or loses its writer in the middle of a rotation."""

import hashlib
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.waiting import freeze, wait_for
from harness.world import GROUPS
from support import children, has_stalled, in_box, policy, refused, verify


@pytest.fixture
def hung(world, preloaded):
    """Ana's boxes "box" and "online", and a way to hang the disk in a checkpoint's sync."""
    folder = world.directory("switch")
    folder.chmod(0o777)
    broker = preloaded("--log-max-size", "4k", STALL_SYNC_WHILE=folder / "on")
    ana = broker.client("ana")
    ana.ok("start", "--name", "box", "busybox")
    ana.ok("start", "--name", "online", "--network", "bridge", "busybox")

    def hang():
        # A full file, all of it synced: the next record begins with a checkpoint.
        in_box(ana, "true #" + "x" * 4096, "--timeout", "5s")
        assert in_box(ana, "sleep 600 #" + "x" * 4096, "-d").returncode == 0
        (folder / "on").touch()
        ana("run", "alpine")
        wait_for(lambda: has_stalled(broker), "the stall")
        assert broker.records()[-1]["event"] == "checkpoint"

    ana.hang, ana.recover = hang, lambda: (folder / "on").unlink(missing_ok=True)
    yield ana
    ana.recover()


def test_stopping_diagnosis_and_a_stricter_policy_never_wait_for_the_disk(hung, engine):
    broker, ana = hung.broker, hung
    ana.hang()
    retries = [ana.popen("exec", "box", "touch", "/tmp/ran") for _ in range(150)]
    wait_for(lambda: sum(retry.poll() is None for retry in retries) <= 32, "the crowd to leave")

    assert "does not answer" in ana.json("status", "--json")["audit"]["error"]["message"]
    doctor = ana("doctor")
    assert doctor.returncode == 1 and "[audit-unavailable]" in doctor.stdout
    broker.reload(policy(network=["none"]))
    wait_for(lambda: len(engine.containers()) == 1, "the stricter policy's stop")
    # Some are still waiting, so none of the above waited as long as they do.
    assert any(retry.poll() is None for retry in retries)
    assert ana.ok("stop", "box") == "box\n" and engine.containers() == []
    assert {retry.communicate() and retry.returncode for retry in retries} == {125}

    ana.recover()
    wait_for(lambda: len(broker.records(event="stop")) == 2, "the records")
    assert len(broker.records(event="policy")) == 2
    assert not broker.records(event="exec", decision="allow", argv=["touch", "/tmp/ran"])


def test_a_start_that_waits_for_the_disk_can_be_stopped(hung, engine):
    hung.hang()
    with hung.popen("start", "--name", "late", "busybox") as late:
        wait_for(lambda: len(os.listdir(hung.broker.dir / "state/sandboxes")) == 3, "the launch")
        with hung.popen("exec", "box", "true") as clock:
            assert hung.ok("stop", "late") == "late\n" and len(engine.containers()) == 2
            assert clock.poll() is None
            hung.recover()
        assert late.wait() == 125


@pytest.mark.parametrize("unlisted", ["deny", "drop"])
def test_a_command_that_waited_for_the_disk_meets_the_newer_policy(hung, unlisted):
    hung.hang()
    with hung.popen("exec", "-e", "NPM_TOKEN=x1y2", "box", "touch", "/tmp/ran") as waiting:
        wait_for(lambda: any(s["credentials"] for s in hung.json("ps", "--json")), "the wait")
        hung.broker.reload(policy(env={"unlisted": unlisted}))
        hung.recover()
        assert waiting.wait() == 125 and "[env-not-allowed]" in waiting.stderr.read()
    assert in_box(hung, "ls /tmp").stdout == ""
    assert hung.broker.records(event="exit", cause="env-not-allowed")


def test_so_does_a_plain_variable_that_the_newer_policy_drops(hung):
    hung.hang()
    with hung.popen("exec", "-e", "NPM_TOKEN=x1y2", "-e", "PAGER=less", "box", "env") as waiting:
        wait_for(lambda: any(s["credentials"] for s in hung.json("ps", "--json")), "the wait")
        hung.broker.reload(policy(env={"credentials": ["NPM_TOKEN"], "unlisted": "drop"}))
        hung.recover()
        output, errors = waiting.communicate()
    assert output == "" and "PAGER" in errors and waiting.returncode == 125


def test_a_stop_that_a_crash_kept_out_of_the_log_is_recorded_later(hung):
    broker = hung.broker
    hung.hang()
    hung.ok("stop", "box")
    os.kill(children(broker.process)["gangway-logger"], signal.SIGKILL)
    assert broker.process.wait(30) == 1
    hung.recover()
    broker.start()
    wait_for(lambda: broker.records(event="stop", sandbox="box"), "the record")


@pytest.mark.parametrize("owner", ["root", "gangway"])
def test_a_log_directory_that_is_deleted_and_made_again(world, broker, box, owner):
    logger, last = children(broker.process)["gangway-logger"], broker.records()[-1]["seq"]
    freeze(logger)  # or it may make a new file while the directory is emptied
    shutil.rmtree(broker.logs)
    os.kill(logger, signal.SIGCONT)
    assert "make again the directory" in refused(in_box(box, "touch /tmp/ran"), "audit-unavailable")
    broker.logs.mkdir(0o755)
    os.chown(broker.logs, world.users[owner].uid, 0)

    assert in_box(box, "ls /tmp").stdout == ""
    assert [(r["seq"] - last, r["event"], r.get("decision")) for r in broker.records()][:3] == [
        (1, "log-replaced", None), (2, "exec", "deny"), (3, "exec", "allow")]
    listing = ["audit", "list", "--log-dir", broker.logs]
    assert "log-replaced" in broker.client("audrey").ok(*listing)
    refused(box(*listing), "log-unreadable")
    assert {path.stat().st_gid for path in broker.logs.rglob("*")} == {GROUPS["auditors"]}
    assert (broker.logs / "policies" / (hashlib.sha256(broker.policy.read_bytes()).hexdigest()
                                        + ".yaml")).exists()
    assert verify(broker)["fault"]["kind"] == "missing-file"
    assert verify(broker, None, "--partial")["ok"]
    broker.stop()
    assert in_box(broker.start().client("ana"), "true").returncode == 0
    broker.tampered = True


@pytest.mark.parametrize("kind", ["user's", "shared", "symlink"])
def test_a_directory_that_others_control_is_not_taken_for_the_log(world, broker, box, kind):
    broker.logs.rename(broker.dir / "moved")
    other = world.directory("other") if kind == "symlink" else broker.logs
    other.mkdir(exist_ok=True)
    {"user's": lambda: os.chown(other, box.user.uid, 0), "shared": lambda: other.chmod(0o1777),
     "symlink": lambda: broker.logs.symlink_to(other)}[kind]()
    before = other.stat()
    in_box(box, "true")
    assert os.listdir(other) == [] and other.stat()[:6] == before[:6]
    (broker.logs.unlink if kind == "symlink" else broker.logs.rmdir)()
    (broker.dir / "moved").rename(broker.logs)


@pytest.mark.parametrize("step", range(1, 7))
def test_no_step_of_a_rotation_raises_a_false_alarm(world, preloaded, step):
    folder = world.directory("switch")
    folder.chmod(0o777)
    broker = preloaded("--log-max-size", "4k", STALL_AT_ROTATION_STEP=step)
    guest = broker.client("guest")

    def deny(times):
        with ThreadPoolExecutor(times) as pool:
            list(pool.map(lambda _: guest("run", "busybox", "x" * 1000), range(times)))

    deny(6)
    wait_for(lambda: has_stalled(broker), "that step")
    assert verify(broker)["ok"] and verify(broker)["notes"] == []
    os.kill(children(broker.process)["gangway-logger"], signal.SIGKILL)
    broker.stop(signal.SIGKILL)
    broker.start()
    deny(12)
    answer = verify(broker)  # the denials that waited for the stalled logger did die with it
    assert answer["ok"] and len(answer["notes"]) == len(broker.records(event="log-lost")) <= 1
    assert [r["seq"] for r in broker.records()] == list(range(1, len(broker.records()) + 1))
    assert len(broker.records(event="log-rotated")) >= 3


def test_a_sync_that_fails_only_once_still_refuses_its_work(world, preloaded):
    """The second record has the file rotated, and that sync is the one which hears of the error."""
    switch = world.directory("switch") / "on"
    broker = preloaded("--log-max-size", "8k", FAIL_ONE_SYNC_WHEN=switch)
    ana = broker.client("ana")
    project = ana.user.own(ana.home / "projects")
    ana.ok("start", "--name", "box", "-v", f"{project}:/p", "busybox")
    logger, commands = children(broker.process)["gangway-logger"], []
    freeze(logger)
    try:
        switch.touch()
        for name in ("first", "second"):
            commands.append(ana.popen("exec", "box", "sh", "-c", f"touch /p/{name}",
                                      *["x" * 1000] * 9))
            wait_for(lambda: f"scm_fds: {len(commands)}" in open(f"/proc/{logger}/fdinfo/0").read(),
                     "the record")
    finally:
        os.kill(logger, signal.SIGCONT)
    for command in commands:
        assert "[audit-unavailable]" in command.communicate()[1]
    assert os.listdir(project) == []
    ana.ok("exec", "box", "true")
