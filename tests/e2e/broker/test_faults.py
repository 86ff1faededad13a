"""Kills, shortages and load. Afterwards nothing has run unrecorded and nothing has leaked."""

import os
import random
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import wire
from harness.waiting import wait_for
from support import HELPERS, children, in_box, instrumented, policy, refused, sh, status_of

pytestmark = pytest.mark.faults

KEPT = 7  # helpers' children that wait for the next request; the broker has a descriptor for each


def descriptors(broker):
    return len(os.listdir(f"/proc/{broker.process.pid}/fd"))


def processes(*names):
    """Ours alone: the tests have their own process namespace."""
    listing = subprocess.run(["sh", "-c", "cat /proc/[0-9]*/stat"], capture_output=True, text=True)
    rows = [line.split() for line in listing.stdout.splitlines()]
    return [int(row[0]) for row in rows if row[1].strip("()") in names and row[2] != "Z"]


def kill(pids):
    for pid in pids:
        try:
            os.kill(pid, signal.SIGKILL)
        except ProcessLookupError:
            pass


def test_sigkill_to_anything_at_any_moment(new_broker, new_engine):
    engine = new_engine()
    broker = new_broker(socket=engine.socket)
    ana, chance = broker.client("ana"), random.Random(8)
    marks = ana.user.own(ana.home / "projects")
    quiet, options = descriptors(broker), ["-v", f"{marks}:/marks", "-v", f"{marks}:/again"]
    for number in range(200):
        victim = "engine" if number % 70 == 35 else chance.choice(
            ["broker", *HELPERS, "guest", "launcher"])
        touch = ["sh", "-c", f"touch /marks/{number}; sleep 0.01"]
        words, takes = chance.choice([(["run", *options, "busybox", *touch], 0.25),
                                      (["start", "--name", "box", *options, "busybox"], 0.25),
                                      (["exec", "box", *touch], 0.02),
                                      (["exec", "box", *touch], 0.02), (["stop", "box"], 0.05)])
        with ana.popen(*words) as launcher:
            try:
                launcher.wait(chance.uniform(0, takes))
            except subprocess.TimeoutExpired:
                pass
            if victim == "engine":
                engine.stop(signal.SIGKILL)
                engine.start()
            elif victim == "launcher":
                launcher.kill()
            elif victim == "guest":
                kill(processes("init"))
            else:
                kill([broker.process.pid if victim == "broker"
                      else children(broker.process)[victim]])
                broker.process.wait(30)
                launcher.wait(60)
                broker.start()
            launcher.communicate()
        assert launcher.returncode in (0, 125, 137, -9), (number, victim, words)
    ran = {f"touch /marks/{name}; sleep 0.01" for name in os.listdir(marks)}
    assert ran and ran <= {r["argv"][2] for r in broker.records(decision="allow") if "argv" in r}
    assert sh(ana, "echo works") == "works\n"
    wait_for(lambda: ana.ok("stop", "--all") == "" and not engine.containers(), "the sweep", 120)
    wait_for(lambda: not processes("init") and descriptors(broker) <= quiet + KEPT
             and len(processes(*HELPERS, "gangway-format")) - len(HELPERS) - 1 in range(KEPT + 1),
             "leaks to close")
    assert str(broker.dir) not in Path("/proc/self/mountinfo").read_text()


def test_descriptors_running_out(world, broker, box, project):
    def limit(soft):
        own = world.users["gangway"].uid
        subprocess.run(["prlimit", f"--pid={broker.process.pid}", f"--nofile={soft}:"], user=own,
                       group=own, check=True)

    in_box(box, "true")
    quiet, failures = descriptors(broker), 0
    for spare in range(1, 9):
        limit(quiet + spare)
        for words in (["exec", "box"], ["run", "-v", f"{project}:/p", "busybox"]):
            result = box(*words, "echo", "ran")
            assert (result.returncode, result.stdout) in ((0, "ran\n"), (125, "")), result
            failures += result.returncode == 125
        limit(1024)
    assert failures and in_box(box, "echo works").stdout == "works\n"
    wait_for(lambda: descriptors(broker) <= quiet + KEPT, "the descriptors to come back")


def test_unread_descriptors_use_up_only_their_owners_share(broker, box, ben):
    unread = []
    while len(broker.records(event="exit")) < 128:
        unread.append(wire.connect(box))
        unread[-1].sendall(wire.request(wire.EXEC, "box"))
        unread[-1].shutdown(socket.SHUT_WR)
        wait_for(lambda: len(broker.records(event="exit")) == len(unread), "the command")
    refused(in_box(box, "true"), "busy")
    assert ben.json("ps", "--json") == [] and box.ok("stop", "box") == "box\n"
    for connection in unread:
        connection.close()
    wait_for(lambda: box("ps").returncode == 0, "a free connection")


def test_a_failed_group_look_up_is_no_answer(world, preloaded):
    ana = preloaded(FAIL_GROUPS_WHILE=world.root).client("ana")
    refused(ana("run", "busybox", "true"), "accounts-unavailable")
    ana.broker.stop()


def test_a_log_directory_that_others_could_redirect_is_refused(world, new_broker):
    broker, parent, victim = new_broker(start=False), world.directory("var"), world.directory("etc")
    parent.chmod(0o775)
    broker.logs = parent / "gangway"
    broker.logs.symlink_to(victim)
    assert subprocess.run(broker.command(), capture_output=True, timeout=30).returncode == 1
    assert victim.stat().st_uid == 0


def test_a_detached_command_keeps_the_profiles_timeout(new_broker):
    ana = new_broker(policy(limits={"timeout": "1s"})).client("ana")
    ana.ok("start", "--name", "box", "busybox")
    request = wire.request(wire.EXEC, "box", argv=["sleep", "600"], flags=wire.DETACH)
    assert wire.ask(ana, request) == "done"
    wait_for(lambda: "sleep" not in ana.ok("exec", "box", "ps"), "the timeout")


def test_load(world, broker, engine):
    """20 users, 100 sandboxes and 20,000 commands, 64 at a time."""
    sanitized = instrumented(world)
    clients = [broker.client(f"load{number}") for number in range(20)]
    boxes = [(client, f"box{number}") for number in range(5) for client in clients]
    rounds = 10 if sanitized else 100

    def half(box):
        return box[0].shell(f"for i in $(seq {rounds}); do $GANGWAY exec {box[1]} echo ok; done")

    def resident_kib():
        return int(status_of(Path(f"/proc/{broker.process.pid}/status").read_text())["VmRSS"][:-3])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda box: box[0].ok("start", "--name", box[1], "busybox"), boxes))
    quiet, memory = descriptors(broker), []
    for _ in range(2):
        with ThreadPoolExecutor(64) as pool:
            assert {(r.stdout, r.stderr) for r in pool.map(half, boxes)} == {("ok\n" * rounds, "")}
        wait_for(lambda: descriptors(broker) <= quiet + KEPT, "the descriptors to close")
        memory.append(resident_kib())
    assert len(broker.records(event="exec", decision="allow")) == 200 * rounds
    # The sanitizer holds freed memory back on purpose.
    assert sanitized or memory[1] < memory[0] + 1024
