"""What people expect because Docker, or their own shell, does it."""

import signal
import subprocess
import time

import pytest

from harness import images
from harness.waiting import wait_for
from support import in_box, mount_flags, policy, refused, scripted, sh

FILES = {"workspace/app.py": b"app\n", "home/node/.profile": b"node\n", "root/.profile": b"root\n"}


@pytest.fixture(scope="module")
def furnished(world, engine):
    engine.import_image(images.busybox(world, FILES), "test/furnished")
    return "test/furnished"


def test_an_images_files_are_not_hidden(broker, ana, project, furnished):
    show = "cat /workspace/app.py /home/node/.profile ~/.profile; touch ~/new && echo writable"
    assert sh(ana, show, "--user", "root", image=furnished) == "app\nnode\nroot\nwritable\n"
    assert sh(ana, show, image=furnished) == "app\nnode\nwritable\n"
    assert sh(ana, "ls /workspace", "-v", f"{project}:/workspace", image=furnished) == ""
    flags = mount_flags(sh(ana, "cat /proc/self/mountinfo", image=furnished))
    assert "size=1048576k" in flags["/home/ana"] & flags["/root"] and "/workspace" not in flags
    assert ana.ok("term", "--image", furnished, "cat /home/node/.profile") == "node\n"
    ana.program = ana.program.parent / "gangway-docker"
    assert sh(ana, "ls /workspace /home", "-u0", image=furnished).split() == [
        "/home:", "node", "/workspace:", "app.py"]
    assert sh(ana, "ls -A /workspace; ls -A /root; touch ~/x", "-u0", "--read-only", "--tmpfs",
              "/workspace", image=furnished) == ""
    assert [r["image"] for r in broker.records(event="survey")] == [
        "docker.io/test/furnished:latest"] * 2
    assert broker.records(event="survey")[0]["seq"] < broker.records(event="run")[0]["seq"]


def test_no_survey_starts_before_its_record_and_a_crash_leaves_none(world, preloaded, engine,
                                                                    new_broker, furnished):
    switch = world.directory("switch") / "on"
    ana = preloaded(FAIL_SYNC_WHILE=switch).client("ana")
    switch.touch()
    began = str(time.time())
    refused(ana("run", furnished, "true"), "audit-unavailable")
    switch.unlink()
    assert engine.docker("events", "--since", began, "--until", str(time.time()), "-f",
                         "event=start") == ""

    def crash(request, ask):
        if b"/wait" in request and broker.process.returncode is None and not crashed:
            crashed.append(broker.stop(signal.SIGKILL))
        return ask(request)

    crashed = []
    with scripted(world, engine, crash) as path:
        broker = new_broker(socket=path)
        refused(broker.client("ana")("run", furnished, "true"), "broker-lost")
        assert wait_for(lambda: crashed, "the crash") and engine.containers()
        broker.start()
        wait_for(lambda: not engine.containers() and not any(broker.dir.glob("state/sandboxes/*")),
                 "the sweep")
        assert broker.records(event="survey") and not broker.records(event="stop")


def test_without_a_tmpfs_an_images_symlink_still_cannot_lead_into_a_mount(world, engine, ana,
                                                                          project):
    engine.import_image(images.busybox(world, links={"home/b": "/home/a/planted"}), "test/leads")
    other = ana.user.own(ana.home / "projects/other")
    ana("run", "-v", f"{project}:/home/a", "-v", f"{other}:/home/b/c", "test/leads", "true")
    assert not list(project.iterdir())


@pytest.mark.parametrize("words", [
    "exec box touch /p/f", "run -v ~/projects/app:/p busybox touch /p/f",
    "run --user root -v ~/projects/app:/p busybox touch /p/f",
    "term --image busybox -v ~/projects/app:/p 'touch /p/f'"])
def test_the_callers_umask(ana, project, words):
    ana.ok("start", "--name", "box", "-v", f"{project}:/p", "busybox")
    assert ana.shell(f"umask 002; $GANGWAY {words}").returncode == 0
    assert (project / "f").stat().st_mode & 0o777 == 0o664
    assert in_box(ana, "umask").stdout == "0022\n"


def test_dockers_mount_options(ana, project):
    for mode, writable in [("z", True), ("ro,Z", False), ("cached", True), ("delegated,ro", False)]:
        result = ana("run", "-v", f"{project}:/p:{mode}", "busybox", "touch", "/p/f")
        assert (result.returncode == 0) == writable and "gangway" not in result.stderr
    for mode in ("ro,rw", "shared", "ro,", "r0"):
        refused(ana("run", "-v", f"{project}:/p:{mode}", "busybox", "true"), "bad-mount")


def test_a_full_quota_shows_what_uses_it(new_broker):
    ana = new_broker(policy(quota={"memory": "200m"})).client("ana")
    for task in ("a", "b"):
        ana.ok("term", "--image", "busybox", "--memory", "100m", "--task", task, "true")
    message = refused(ana("run", "--memory", "64m", "busybox", "true"), "quota-exceeded")
    assert all(f"term-{task} (cpus 1, memory 100m, idle for " in message for task in "ab")


def test_a_sandbox_on_bridge_can_name_the_host(ana, engine):
    serve = ("import socket; s = socket.create_server(('', 8799)); print(flush=True); "
             "s.accept()[0].sendall(b'host')")
    with subprocess.Popen(engine.in_network("/usr/bin/python3", "-c", serve),
                          stdout=subprocess.PIPE) as server:
        server.stdout.readline()
        try:
            assert sh(ana, "nc host.docker.internal 8799", "--network", "bridge") == "host"
        finally:
            server.kill()
    assert "host.docker" not in sh(ana, "cat /etc/hosts")


def test_cp(broker, box, ben):
    box.user.own(box.home / "tree/file", "text")
    assert box.ok("cp", "tree", "box:/tmp") == box.ok("cp", "box:/tmp/tree/file", "back") == ""
    assert (box.home / "back").read_text() == "text" and len(broker.records(event="exec")) == 2
    missing = box("cp", "box:/absent", ".")
    assert missing.returncode == 1 and "/absent" in missing.stderr
    refused(box("cp", "tree", "other"), "bad-usage")
    refused(ben("cp", "box:/tmp/tree", "."), "no-such-sandbox")
    box.user.own(box.home / "tree/closed", "x").chmod(0)
    partial = box("cp", "tree", "box:/tmp/second")
    assert partial.returncode == 1 and in_box(box, "ls /tmp/second").stdout == "file\n"
    assert partial.stderr == "gangway: cannot copy tree/closed: Permission denied\n"
    assert box("cp", "back", "box:/etc/").stderr.startswith("gangway: cannot write back: Perm")
    box.ok("cp", "box:/proc/meminfo", ".")
    assert (box.home / "meminfo").read_text().startswith("MemTotal")
    assert "is a stream" in box.shell("$GANGWAY cp <(echo a) box:/tmp/x").stderr


def test_stats(box, ben):
    in_box(box, "head -c 20971520 /dev/zero >/tmp/file")
    box.ok("start", "--name", "quiet", "busybox")
    in_box(box, "sleep 600 & while :; do :; done", "-d")
    used = {entry["name"]: entry for entry in box.json("stats", "--json")}
    assert used["box"]["cpus"] > 0.05 > used["quiet"]["cpus"] and used["box"]["pids"] == 3
    assert used["box"]["peak_memory"] >= used["box"]["memory"] > 20 << 20 > used["quiet"]["memory"]
    assert {"path": "/tmp", "used": 20 << 20, "size": 512 << 20} in used["box"]["tmpfs"]
    assert "/tmp 20" in box.ok("stats", "box") and ben.json("stats", "--json") == []
    refused(ben("stats", "box"), "no-such-sandbox")
