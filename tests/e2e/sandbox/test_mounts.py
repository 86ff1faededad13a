"""Host files in a sandbox, and what must stay out."""

import os
import signal
import socket
import stat
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import wire
from harness import images
from harness.waiting import wait_for
from harness.world import GROUPS, check
from support import in_box, mount_flags, policy, refused, scripted, sh, unix_server

BOTH = pytest.mark.parametrize("user", ["caller", "root"])


def test_sources_as_people_type_them(ana, project):
    odd = ana.user.own(project / "a b,c:é" / "f", "odd ")
    ana.user.own(project / "file", "single ")
    (ana.home / "link").symlink_to(odd.parent)
    output = sh(ana, "cat '/x y,é/f' /file /linked/f /again/f; echo new >/file",
                "-v", "~/projects/app/a b,c:é:/x y,é", "-v", "./file:/file",
                "-v", "../../link:/linked/:ro", "-v", f"{odd.parent}/../a b,c:é/:/again:rw",
                cwd=project)
    assert output == "odd single odd odd " and (project / "file").read_text() == "new\n"


def test_mistakes(ana, project):
    refused(ana("run", "-v", f"{project}/new:/x", "busybox", "true"), "mount-missing")
    assert os.listdir(project) == []
    for volumes in (["."], [".:x"], [".:/x:y"], [".:/x", ".:/x/"], [".:/"], [".:/etc"], [".:/var"],
                    [".:/etc/hostname"],
                    [".:/proc/x"], [".:/dev"], [".:/.gangway/init"], [".:/a/../proc"]):
        options = [word for volume in volumes for word in ("-v", volume)]
        refused(ana("run", *options, "busybox", "true", cwd=project), "bad-mount")


@pytest.mark.parametrize("volume, code", [
    ("elsewhere:/x", "mount-not-allowed"), ("projects/../elsewhere:/x", "mount-not-allowed"),
    ("projects-private:/x", "mount-not-allowed"), ("projects/link:/x", "mount-not-allowed"),
    (".hermes/.env:/x", "mount-not-allowed"), (".hermes/keys:/x", "mount-not-allowed"),
    (".hermes:/x:ro", "mount-not-allowed"), ("docs:/x", "mount-read-only"),
    ("projects/locked/inner:/x", "mount-unreachable"),
])
def test_refusals_are_recorded(broker, ana, volume, code):
    for name in ("elsewhere", "projects/locked/inner", "projects-private", ".hermes/keys", "docs",
                 ".hermes/.env", ".hermes/skills"):
        ana.user.own(ana.home / name)
    os.chown(ana.home / "projects/locked", 0, 0)
    (ana.home / "projects/locked").chmod(0o700)
    (ana.home / "projects/link").symlink_to("../elsewhere")
    refused(ana("run", "-v", volume, "busybox", "true"), code)
    assert broker.records(event="run", decision="deny", reason=code)


def pinned(path, seen=None):
    info = os.stat(seen or path)
    return [(str(path), "/x", info.st_dev, info.st_ino)]


def test_the_mounter_trusts_nothing_that_a_client_says(ana, ben, project):
    (project / "link").symlink_to(ana.user.own(ana.home / "elsewhere"))
    locked = ben.user.own(project / "locked" / "inner")
    locked.parent.chmod(0o700)
    for mounts, code in [(pinned(project), "done"),
                         (pinned(f"{project}/../../elsewhere"), "bad-mount"),
                         (pinned(project / "link"), "mount-unreachable"),
                         (pinned(locked), "mount-unreachable"),
                         (pinned(project, seen=ana.home), "mount-changed")]:
        assert wire.ask(ana, wire.request(mounts=mounts)) == code


def test_some_paths_no_policy_can_allow(world, new_broker, engine, mount):
    broker = new_broker(policy(mounts=[{"path": "/", "access": "rw"}]))
    ana = broker.client("ana")
    alias, busy = ana.user.own(ana.home / "proc"), ana.user.own(ana.home / "busy" / "inner")
    mount("-t", "proc", "proc", alias)
    mount("-t", "tmpfs", "cover", busy)
    for path in ("/", "/proc/self", "/sys", "/dev/shm", "/dev/null", "/run", broker.socket,
                 broker.logs, broker.dir, engine.socket, engine.dir, engine.data, alias):
        refused(ana("run", "-v", f"{path}:/x:ro", "busybox", "true"), "mount-forbidden")
    refused(ana("run", "-v", f"{busy.parent}:/x", "busybox", "true"), "mount-has-submounts")


def test_a_swapped_component_never_attaches_the_wrong_directory(new_broker):
    ana = new_broker(policy(quota={"sandboxes": 16})).client("ana")
    right = ana.user.own(ana.home / "projects/swap/dir/right", "").parent
    wrong = ana.user.own(ana.home / "secret/dir/wrong", "").parent
    swap, away, link = right.parent, ana.home / "projects/away", ana.home / "projects/link"
    link.symlink_to(wrong.parent)
    done = threading.Event()
    # The second claims the inode behind the symlink, so only refusing the symlink stops it.
    requests = [wire.request(argv=["touch", "/x/seen"], mounts=pinned(right, seen))
                for seen in [right] + [wrong] * 9]

    def keep_swapping():
        while not done.is_set():
            for source, target in ((swap, away), (link, swap), (swap, link), (away, swap)):
                source.rename(target)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(keep_swapping)
        try:
            answers = [wire.ask(ana, request) for request in requests * 40]
        finally:
            done.set()
    assert set(answers) == {"done", "mount-unreachable", "mount-changed"}
    assert (right / "seen").exists() and os.listdir(wrong) == ["wrong"]


@BOTH
def test_nested_mounts_in_any_order_leave_only_the_callers_files(broker, ana, project, user):
    inner = ana.user.own(ana.home / "projects/inner/file", "inner\n")
    ana.ok("start", "--name", "box", "--user", user, "-v", f"{inner}:/p/a/b/deep/file:ro",
           "-v", f"{inner.parent}:/p/a/b", "-v", f"{project}:/p", "busybox")
    script = "cat /p/a/b/file /p/a/b/deep/file; mkdir /p/new; cp /bin/probe /p/new; touch /p/a/x"
    result = in_box(ana, script)
    assert (result.stdout, result.stderr) == ("inner\ninner\n", "")
    # "/" is shared here, yet the user's real directories show nothing.
    assert os.listdir(project / "a/b") == []
    table = Path("/proc/self/mountinfo").read_text()
    assert str(ana.home) not in table and str(broker.dir) not in table
    ana.ok("stop", "box")
    assert {(p.stat().st_uid, p.stat().st_gid) for p in project.parent.rglob("*")} == {
        (ana.user.uid, ana.user.uid)}
    assert ana.shell("rm -r projects").returncode == 0


def test_a_mount_point_is_made_through_no_symlink_and_in_no_read_only_mount(ana, project):
    docs = ana.user.own(ana.home / "docs")
    (project / "link").symlink_to(docs)
    for outer, target in ((f"{project}:/p", "/p/link/x"), (f"{docs}:/p:ro", "/p/x")):
        refused(ana("run", "-v", outer, "-v", f"{project}:{target}", "busybox", "true"),
                "bad-mount")
    assert os.listdir(docs) == []


def test_an_images_symlink_cannot_lead_the_engine_into_a_mount(world, ana, engine, project):
    engine.import_image(images.busybox(world, links={"alias": "srv"}), "test/alias")
    ana("run", "-v", f"{project}:/srv/a", "-v", f"{project}:/alias/a/by-root/b", "test/alias",
        "true")
    assert os.listdir(project) == []


@BOTH
def test_another_owners_private_file_stays_private(ana, ben, project, user):
    files = [ben.user.own(project / "bens", "private"), project / "roots"]
    files[1].write_text("private")
    for file in files:
        file.chmod(0o600)
    before = [file.stat() for file in files]
    script = """cd /p; for f in bens roots; do
        cat $f; echo x >>$f; chmod 666 $f; chown 0 $f; touch $f; done
        touch own; chown 1:1 own; chmod 4755 own; mknod dev c 1 1; true"""
    assert sh(ana, script, "--user", user, "-v", f"{project}:/p") == ""
    assert [file.stat() for file in files] == before
    assert (project / "own").stat().st_uid == ana.user.uid and not (project / "dev").exists()


@BOTH
def test_flags_show_in_mountinfo(ana, project, mount, user):
    strict = ana.user.own(ana.home / "projects/strict")
    mount("--bind", "-o", "noexec", strict, strict)
    output = sh(ana, "cat /proc/self/mountinfo; ! touch /ro/x /rw/in/x && touch /rw/x", "--user",
                user, "-v", f"{project}:/ro:ro", "-v", f"{project}:/rw", "-v", f"{strict}:/strict",
                "-v", f"{strict}:/rw/in:ro")
    flags = mount_flags(output)
    for path, wanted in [("/ro", {"ro"}), ("/rw", {"rw"}), ("/strict", {"rw", "noexec"}),
                         ("/rw/in", {"ro", "noexec"})]:
        assert flags[path] & {"ro", "rw", "noexec", "nosuid", "nodev"} == {
            "nosuid", "nodev", *wanted}
    assert (project / "x").exists() and not (strict / "x").exists()


def test_no_staging_mount_outlives_a_failure_or_the_broker(world, new_broker, engine):
    created, go_on = threading.Event(), threading.Event()

    def script(request, ask):
        answer = ask(request)
        if b"/containers/create" in request and b'"/last"' in request:
            created.set()
            go_on.wait(60)
        return answer

    def staged():
        return [pid for pid in ("self", engine.process.pid)
                if f"{broker.dir}/run/mounts" in Path(f"/proc/{pid}/mountinfo").read_text()]

    with scripted(world, engine, script) as slow:
        broker = new_broker(socket=slow)
        ana = broker.client("ana")
        project = ana.user.own(ana.home / "projects" / "app")
        refused(ana("run", "-v", f"{project}:/a:ro", "-v", f"{project}:/a/b", "busybox", "true"),
                "bad-mount")
        assert not staged()
        with ana.popen("start", "-v", f"{project}:/a", "-v", f"{project}:/last",
                       "busybox") as process:
            assert created.wait(30) and staged()
            broker.stop(signal.SIGKILL)
            go_on.set()
            process.communicate()
        wait_for(lambda: not staged(), "their removal")
        broker.start()
        wait_for(lambda: not engine.containers(), "the sweep")


@BOTH
def test_credential_files(broker, ana, user):
    hosts = ana.user.own(ana.home / ".config/gh/hosts.yml", "token\n")
    other = ana.user.own(ana.home / "projects/other", "")
    script = "cat ~/.config/gh/hosts.yml; ! echo >~/.config/gh/hosts.yml && mkdir ~/.config/new ~/x"
    assert sh(ana, script, "--user", user, "--credential-file", hosts) == "token\n"
    assert sh(ana, "cat /c; ! echo >/c", "--user", user, "-v", f"{hosts}:/c") == "token\n"
    refused(ana("run", "--credential-file", other, "busybox", "true"), "mount-not-allowed")
    mounts = [r["mounts"][0] for r in broker.records(event="run", decision="allow")]
    assert [(m["kind"], m["credential"], m["access"]) for m in mounts] == [
        ("credential-file", True, "ro")] * 2


def test_a_directory_that_holds_a_credential_file_says_so(new_broker):
    ana = new_broker(policy(mounts=[{"path": "{home}/.config"}])).client("ana")
    hosts = ana.user.own(ana.home / ".config/gh/hosts.yml", "token\n")
    started = ana.json("start", "--json", "-v", "~/.config:/c:ro", "busybox")
    assert started["credentials"] == [str(hosts)]


def test_what_lies_in_a_credential_directory_is_a_credential(new_broker):
    ana = new_broker(policy(credential_files=["{home}/projects/.aws"])).client("ana")
    key = ana.user.own(ana.home / "projects/.aws/credentials", "")
    mounted, = ana.json("start", "--json", "-v", f"{key}:/c", "busybox")["mounts"]
    assert (mounted["kind"], mounted["access"]) == ("credential-file", "ro")


@BOTH
def test_the_callers_own_socket(broker, ana, ben, user):
    path = ana.user.own(ana.home / "rpc-1") / "rpc.sock"
    with unix_server(path, lambda connection: None):
        os.chown(path, ben.user.uid, ben.user.uid)
        refused(ana("run", "--socket", path, "busybox", "true"), "mount-not-allowed")
        os.chown(path, ana.user.uid, ana.user.uid)
        assert sh(ana, f"probe dial {path}", "--user", user, "--socket", path) == "ok\n"
    mounted, = broker.records(decision="allow")[0]["mounts"]
    assert (mounted["kind"], mounted["credential"]) == ("socket", True)


def test_a_passed_directory_gives_root_nothing(world, ana, ben, engine):
    scratch = world.directory("host")
    (scratch / "public").write_text("anyone may read this")
    (scratch / "private").write_text("root's")
    (scratch / "private").chmod(0o600)
    ben.ok("start", "--name", "box", "--user", "root", "busybox")
    in_box(ben, "echo bens >/note")
    note = next(engine.real_data.rglob("diff/note"))
    pid = engine.inspect(engine.containers()[0])["State"]["Pid"]
    path, host = ana.user.own(ana.home / "rpc-1") / "rpc.sock", os.open("/", os.O_PATH)
    with unix_server(path, lambda connection: socket.send_fds(connection, [b"x"], [host])):
        os.chown(path, ana.user.uid, ana.user.uid)
        ana.ok("start", "--name", "box", "--user", "root", "--socket", path, "busybox")
        targets = [scratch / "public", scratch / "private", note, f"/proc/{pid}/root/note",
                   engine.data / note.relative_to(engine.real_data)]
        answers = [ana.ok("exec", "box", "probe", "open-through", path, str(target)[1:])
                   for target in targets]
        assert answers == ["EACCES\n"] * 4 + ["ENOENT\n"]
        assert sh(ana, f"probe open-through {path} .{targets[0]}", "--socket", path) == "ok\n"
    os.close(host)


def test_a_supplementary_group_opens_a_shared_directory(world, new_broker):
    shared = world.directory("shared")
    os.chown(shared, 0, GROUPS["project"])
    shared.chmod(stat.S_ISGID | 0o770)
    broker = new_broker(policy(mounts=[{"path": str(shared), "access": "rw"}]))
    words = ["run", "-v", f"{shared}:/s", "busybox", "touch", "/s/x"]
    assert [broker.client(user)(*words).returncode for user in ("ben", "ana")] == [1, 0]
    assert check("stat", "-c", "%U:%G", shared / "x") == "ana:project\n"
