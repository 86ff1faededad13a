"""What a sandbox, the broker and its helpers can and cannot do."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from harness import images
from harness.waiting import wait_for
from harness.world import GROUPS, check
from support import children, formatter, in_box, mount_flags, policy, refused, sh, status_of

NONE = "0" * 16


@pytest.mark.parametrize("user, capabilities", [("caller", NONE), ("root", "000000000000000b")])
def test_capabilities_and_escalation(ana, user, capabilities):
    status = status_of(sh(ana, "cat /proc/self/status", "--user", user))
    assert [status[f"Cap{s}"] for s in ("Prm", "Eff", "Bnd")] == [capabilities] * 3
    assert (status["CapAmb"], status["NoNewPrivs"], status["Seccomp_filters"]) == (NONE, "1", "2")


def test_limits_as_the_kernel_has_them(ana):
    script = """cd /sys/fs/cgroup
        cat pids.max memory.max 2>/dev/null || cat pids/pids.max memory/memory.limit_in_bytes
        cat cpu.max 2>/dev/null || cat cpu/cpu.cfs_quota_us cpu/cpu.cfs_period_us; ulimit -Hc"""
    assert sh(ana, script).split() == ["256", str(5120 << 20), "100000", "100000", "0"]
    narrowed = sh(ana, script, "--pids", "32", "--memory", "64m", "--cpus", "0.5")
    assert narrowed.split() == ["32", str(64 << 20), "50000", "100000", "0"]


def test_each_tmpfs(box):
    flags = mount_flags(in_box(box, "cat /proc/self/mountinfo").stdout)
    for path, mib, runs in [("/tmp", 512, True), ("/var/tmp", 256, False), ("/run", 64, False),
                            ("/workspace", 10240, True), ("/home", 1024, True),
                            ("/root", 1024, True)]:
        assert {"rw", "nosuid", "nodev", f"size={mib * 1024}k"} <= flags[path]
        assert ("noexec" not in flags[path]) == runs
        assert in_box(box, f"cp /bin/busybox {path}/true").returncode == 0
        assert box("exec", "box", f"{path}/true").returncode == (0 if runs else 126)


def test_a_profile_can_change_the_root_and_the_tmpfs(new_broker):
    ana = new_broker(policy(read_only_root=True, tmpfs={"/cache": {"size": "1m"}})).client("ana")
    flags = mount_flags(sh(ana, "cat /proc/self/mountinfo", "--user", "root"))
    assert "ro" in flags["/"] and {"noexec", "size=1024k"} <= flags["/cache"]


def test_the_stacked_filter(box):
    for attempt, answer in [("io_uring", "ENOSYS"), ("tiocsti", "EPERM"), ("alg", "EAFNOSUPPORT"),
                            ("userns", "EPERM"), ("untag", "EPERM"), ("thread", "ok")]:
        assert box.ok("exec", "box", "probe", attempt) == answer + "\n"
    assert box("exec", "box", "probe32").returncode == 32


def test_debuggers_work_but_not_on_the_guest(ana, debian):
    output = sh(ana, "strace -e trace=exit_group true 2>&1; strace -p 1 2>&1; cat /proc/1/mem 2>&1;"
                "ls /proc/1/fd 2>&1; true", image=debian)
    assert "exit_group(0)" in output and "not permitted" in output
    assert output.count("Permission denied") == 2


def test_no_descriptor_of_the_callers_gets_in(box):
    with open(box.user.own(box.home / "input", "text")) as file:
        listing = in_box(box, "ls -l /proc/$$/fd; true", "-i", stdin=file).stdout
    assert [line.split()[-1][:5] for line in listing.splitlines()[1:]] == ["pipe:"] * 3


def test_networks(ana, ben, engine):
    assert sh(ana, "ls /sys/class/net | grep -c eth; hostname -i") == "0\n127.0.0.1\n"
    ana.ok("start", "--name", "box", "--network", "bridge", "busybox")
    address = in_box(ana, "httpd -p 8080 -h /etc; hostname -i").stdout.strip()
    fetch = f"nc -w 1 {address} 8080 </dev/null && echo open || echo closed"
    assert in_box(ana, fetch).stdout == "open\n"
    assert sh(ben, fetch, "--network", "bridge") == "closed\n"


def test_every_field_is_ours(box, engine):
    container = engine.inspect(engine.containers()[0])
    config, host = container["Config"], container["HostConfig"]
    assert config["Image"].startswith("sha256:") and config["Healthcheck"]["Test"] == ["NONE"]
    assert (config["User"], config["WorkingDir"]) == (f"{box.user.uid}:{box.user.uid}", "/")
    assert host["LogConfig"]["Type"] == "none" and host["MemorySwap"] == host["Memory"]


def test_an_image_cannot_choose_a_group(world, ana, engine):
    group = f"root:x:0:\n{GROUPS['project']}:x:6:\n".encode()
    engine.import_image(images.busybox(world, {"etc/group": group}), "test/groups")
    result = ana("run", "test/groups", "id", "-G")
    # Later engines ignore the name; earlier ones take it, and the broker notices.
    assert "6" not in result.stdout.split()
    assert result.returncode == 0 or "[wrong-identity]" in result.stderr


def test_each_process_has_only_what_it_needs(world, broker):
    own, helpers = world.users["gangway"].uid, children(broker.process)
    for pid, uid, groups, capabilities in [
            (broker.process.pid, own, GROUPS["engine"], NONE),
            (helpers["gangway-account"], 65534, 65534, NONE),
            (helpers["gangway-config"], 65534, 65534, NONE),
            (helpers["gangway-logger"], own, own, NONE),
            (helpers["gangway-proxy-l"], 65534, 65534, NONE),
            (formatter(broker), 65534, 65534, NONE),
            (helpers["gangway-images"], own, own, NONE),
            (helpers["gangway-mounter"], 0, 0, "00000000002000c0")]:
        path = Path(f"/proc/{pid}/status")
        wait_for(lambda: status_of(path.read_text())["Seccomp"] == "2", "the filter")
        status = status_of(path.read_text())
        assert (status["Uid"].split(), status["Groups"]) == ([str(uid)] * 4, str(groups))
        assert [status[f"Cap{s}"] for s in ("Prm", "Eff", "Bnd")] == [capabilities] * 3
        assert (status["CapInh"], status["CapAmb"], status["NoNewPrivs"]) == (NONE, NONE, "1")
        # Which keeps other processes of that uid out of its memory.
        assert (path.parent / "mem").stat().st_uid == 0


@pytest.mark.parametrize("trigger", [signal.SIGUSR1, signal.SIGUSR2], ids=["execve", "inet"])
def test_a_call_outside_its_table_kills_the_broker(preloaded, trigger):
    assert preloaded().stop(trigger) == -signal.SIGSYS


def test_a_guest_program_that_a_user_could_swap_is_not_mounted(world, new_broker, engine):
    broker = new_broker(start=False)
    broker.bin = Path(shutil.copytree(world.bin, broker.dir / "build"))
    os.chown(broker.bin, world.users["ben"].uid, 0)
    broker.start().client("ana").ok("start", "busybox")
    sources = [m["Source"] for m in engine.inspect(engine.containers()[0])["Mounts"]]
    assert str(broker.dir / "state" / "gangway-init") in sources


@pytest.fixture
def rogue(world, new_broker):
    broker = new_broker(start=False)
    broker.bin = Path(shutil.copytree(world.bin, broker.dir / "build"))
    check("cp", world.build / "probes" / "rogue-guest", broker.bin / "gangway-init")
    return broker.start()


@pytest.mark.parametrize("words", [
    "file", "directory", "socket", "fifo", "extra", "fewer", "status", "flood", "chatter",
    "-t pipe", "--timeout=0.1 deaf"])
def test_a_guest_that_breaks_the_protocol_loses_its_sandbox(rogue, words):
    ana, (*options, how) = rogue.client("ana"), words.split()
    ana.ok("start", "--name", "box", "busybox")
    ana.ok("exec", "box", "honest")
    assert "guest-fault" in refused(ana("exec", *options, "box", how), "sandbox-ended")
    wait_for(lambda: rogue.records(event="stop", cause="guest-fault"), "the stop")


def test_a_guest_cannot_fill_the_log_with_the_ends_of_jobs(rogue):
    ana = rogue.client("ana")
    ana.ok("start", "--name", "box", "busybox")
    ana("exec", "box", "jobs")
    wait_for(lambda: rogue.records(event="stop", cause="guest-fault"), "the stop")
    assert len(rogue.records(event="exit")) <= 2


def test_an_older_guest_is_not_asked_for_what_it_cannot_do(rogue):
    """This one says that it has no shell."""
    ana = rogue.client("ana")
    assert "runs on" in refused(ana("term", "honest"), "guest-outdated")
    assert not rogue.records(event="exec", decision="allow")
    ana.ok("exec", "term-default", "honest")


def test_a_guest_names_a_helper_word_that_it_lacks(box):
    result = box("exec", "box", "/.gangway/init", "pack-2", "/etc")
    assert (result.returncode, result.stdout) == (125, "") and "[guest-outdated]" in result.stderr
