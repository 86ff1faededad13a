"""A root sandbox with SETUID and SETGID, and what must hold for each of its users."""

import os
import resource

import pytest

from harness import images
from harness.waiting import wait_for
from support import in_box, policy, refused, sleepers, status_of

SWITCHING = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "SETUID", "SETGID"]
ACCOUNTS = {"etc/passwd": b"root:x:0:0::/root:/bin/sh\napp:x:100:101::/srv:/bin/sh\n",
            "etc/group": b"root:x:0:\napp:x:101:\nextra:x:102:other,app\n"}


@pytest.fixture(scope="module")
def image(world, engine):
    engine.import_image(images.busybox(world, ACCOUNTS), "test/accounts")
    return "test/accounts"


@pytest.fixture
def broker(new_broker):
    return new_broker(policy(capabilities=SWITCHING))


@pytest.fixture
def box(ana, project, image):
    ana.ok("start", "--name", "box", "--user", "root", "-v", f"{project}:/p", image)
    return ana


def test_exec_as_another_user(broker, box):
    who = "id -u; id -G; echo $HOME"
    for user, answer in [("app", "100 101 102 /srv"), ("100", "100 101 102 /srv"),
                         ("app:extra", "100 102 /srv"), ("7:8", "7 8 /"), ("root", "0 0 /root")]:
        assert in_box(box, who, "-u", user).stdout.split() == answer.split()
    assert int(status_of(in_box(box, "cat /proc/self/status", "-u", "app").stdout)["CapPrm"]) == 0
    assert in_box(box, "cat /proc/1/environ", "-u", "app").returncode == 1
    assert in_box(box, "cat /proc/1/environ").returncode == 1
    for user, named in [("absent", "no user"), ("app:absent", "no user"), ("70000", "65536")]:
        result = in_box(box, "touch /tmp/ran", "-u", user)
        assert result.returncode == 126 and named in result.stderr
    assert in_box(box, "ls /tmp").stdout == ""
    assert broker.records(event="exec")[0]["as_user"] == "app"


def test_the_defaults_stay_and_the_caller_gets_none(new_broker, ana, image):
    ana.ok("start", "--name", "box", image)
    refused(in_box(ana, "true", "-u", "app"), "user-not-allowed")
    assert int(status_of(in_box(ana, "cat /proc/self/status", "-u", "ana").stdout)["CapBnd"]) == 0
    plain = new_broker().client("ana")
    plain.ok("start", "--name", "box", "--user", "root", image)
    assert "SETUID" in refused(in_box(plain, "true", "-u", "app"), "user-not-allowed")
    assert in_box(plain, "su app -c true").returncode == 1


def test_a_timeout_ends_every_users_descendants(box):
    script = "su app -c 'setsid sleep 600 & sleep 600' & sleep 600"
    with box.popen("exec", "--timeout", "2s", "box", "sh", "-c", script) as process:
        wait_for(lambda: sleepers(box) == 3, "its descendants")
    assert process.returncode == 124 and sleepers(box) == 0
    assert in_box(box, "setsid sleep 600 & sleep 600", "-u", "app", "--timeout",
                  "300ms").returncode == 124
    assert sleepers(box) == 0


def test_each_user_can_open_the_standard_streams(box):
    script = "su app -c 'cat /dev/stdin >/dev/stdout; echo b >/dev/stderr'"
    result = in_box(box, script, "-i", input="a\n")
    assert (result.stdout, result.stderr) == ("a\n", "b\n")
    assert in_box(box, "echo a >/dev/stdout", "-t", "-u", "app").stdout == "a\n"
    in_box(box, "echo a >/dev/stdout", "-d", "-u", "app")
    assert box.ok("logs", "-f", "box") == "a\n"


def test_no_user_can_do_more_to_a_host_file_than_the_caller(world, box, project):
    project.chmod(0o777)
    box.user.own(project / "own", "x")
    # Those are the host's ids for the sandbox's root and for its user `app`.
    for name, uid in [("bens", world.users["ben"].uid), ("same", 100), ("mapped", 700100)]:
        (project / name).write_text("private")
        (project / name).chmod(0o600)
        os.chown(project / name, uid, uid)
    for user in ("root", "app", str(world.users["ben"].uid)):
        attempts = in_box(box, "cd /p; cat bens same mapped; chown 100 own; chmod 666 bens; "
                               f"touch by-{user}", "-u", user)
        assert attempts.stdout == ""
    assert {path.name: path.stat().st_uid for path in project.glob("[ob][wy]*")} == {
        "own": box.user.uid, "by-root": box.user.uid}
    assert (project / "bens").stat().st_mode & 0o777 == 0o600


def test_dockers_user_option(broker, ana, image):
    ana.program = ana.program.parent / "gangway-docker"
    ana.ok("run", "-d", "--name", "box", "--cap-drop", "ALL", "-u", "app", image, "sleep", "600")
    assert [ana.ok("exec", *words, "box", "id", "-u") for words in ([], ["-u", "root"])] == [
        "100\n", "0\n"]
    assert ana.ok("top", "box").splitlines()[1].split()[::5] == ["app", "sleep"]
    assert [r["as_user"] for r in broker.records(event="exec") if "builtin" not in r] == [
        "app", "root"]
    assert broker.records(event="start")[0]["capabilities"] == ["KILL", "SETGID", "SETUID"]
    assert ana.ok("stop", "-t", "600", "box") == "box\n" and ana.ok("wait", "box") == "143\n"


def test_a_guest_that_is_left_short_of_descriptors_hides_no_process(box, engine):
    guest = engine.inspect(engine.containers()[0])["State"]["Pid"]
    script = "setsid sh -c 'echo up; exec sleep 600' & wait"
    with box.popen("exec", "-u", "app", "box", "sh", "-c", script) as process:
        assert process.stdout.readline() == "up\n"
        used = set(map(int, os.listdir(f"/proc/{guest}/fd")))
        first_free = min(set(range(100)) - used)
        resource.prlimit(guest, resource.RLIMIT_NOFILE, (first_free + 1,) * 2)
        process.terminate()
        assert "[sandbox-ended]" in process.stderr.read()
