"""Proof that the log is whole, and a log that survives its disk."""

import hashlib
import json
import os
import shutil
import signal
import subprocess

import pytest

import wire
from harness.waiting import wait_for
from support import fill, in_box, policy, refused, verify


def fault(broker, *words):
    found = verify(broker, *words)["fault"]
    return found["kind"], found["seq"]


def deny(broker, times):
    for _ in range(times):
        refused(broker.client("guest")("run", "busybox", "true"), "no-grant")


def rechain(lines):
    for index in range(1, len(lines)):
        lines[index] = lines[index][:-66] + hashlib.sha256(
            lines[index - 1]).hexdigest().encode() + b'"}'
    return lines


def edited(line):
    return line.replace(b"guest", b"ghost")


TAMPERING = {
    "edit": (lambda n: n[:4] + [edited(n[4])] + n[5:], "changed", 5),
    "edit-prev": (lambda n: n[:4] + [n[4][:-10] + b'00000000"}'] + n[5:], "changed", 5),
    "edit-seq": (lambda n: n[:4] + [n[4].replace(b'"seq":5', b'"seq":50')] + n[5:], "changed", 5),
    "tear": (lambda n: n[:4] + [n[4][:40]] + n[5:], "changed", 5),
    "remove": (lambda n: n[:4] + n[5:], "removed", 5),
    "remove-first": (lambda n: n[1:], "removed", 1),
    "repeat": (lambda n: n[:5] + [n[4]] + n[5:], "inserted", 5),
    "forge": (lambda n: n[:4] + [edited(n[4])] + n[4:], "inserted", 5),
    "noise": (lambda n: n[:4] + [b"noise"] + n[4:], "inserted", 5),
    "swap": (lambda n: n[:4] + [n[5], n[4]] + n[6:], "moved", 5),
    "rewrite": (lambda n: rechain(n[:4] + [edited(n[4])] + n[5:]), "signature", 1),
}


@pytest.mark.parametrize("name", TAMPERING)
def test_verify_names_the_first_record_that_was_touched(world, broker, name):
    deny(broker, 6)
    assert verify(broker)["unsigned"] == 8
    broker.stop()
    copy = shutil.copytree(broker.logs, world.directory("elsewhere") / "log")
    assert verify(broker, copy)["unsigned"] == 0
    change, kind, seq = TAMPERING[name]
    lines = change((copy / "audit.jsonl").read_bytes().splitlines())
    (copy / "audit.jsonl").write_bytes(b"\n".join(lines) + b"\n")
    assert fault(broker, copy) == (kind, seq)


def test_nothing_can_be_added_to_the_last_checkpoint(world, broker):
    broker.stop()
    copy = shutil.copytree(broker.logs, world.directory("elsewhere") / "log")
    *lines, last = (copy / "audit.jsonl").read_text().splitlines(True)
    seq = json.loads(last)["seq"]
    for old, new in [
            (',"prev"', ',"decision":"allow","user":"ben","sandbox_id":"0123456789ab","prev"'),
            ('"event"', '"event":"run","event"'), ('","prev"', ' and more","prev"'),
            ('Z"', '\\u005a"'), ('"v":1', '"v":2'), (',"time"', '.5,"time"'),
            (',"prev"', ',"machine":"other","fingerprint_key":"0123456789abcdef","prev"')]:
        (copy / "audit.jsonl").write_text("".join(lines) + last.replace(old, new))
        answer = verify(broker, copy)
        assert not answer["ok"] and answer["unsigned"] == seq, new
        assert (answer["fault"]["kind"], answer["fault"]["seq"]) == ("changed", seq), new


def test_a_checkpoint_from_the_journal_shows_a_cut_tail(broker, new_broker):
    deny(broker, 3)
    broker.stop()
    journal, log = broker.dir / "stderr", broker.logs / "audit.jsonl"
    line = next(line for line in broker.stderr().splitlines() if "checkpoint" in line)
    assert verify(broker, None, "--checkpoint", line)["ok"]
    assert fault(broker, None, "--key", new_broker().logs / "audit.pub")[0] == "signature"
    log.write_bytes(b"".join(log.read_bytes().splitlines(True)[:3]))
    assert verify(broker)["ok"]
    assert fault(broker, None, "--checkpoint", journal) == ("cut", 4)
    refused(broker.client("root")("audit", "verify", "--log-dir", broker.logs, "--checkpoint",
                                  line.replace("seq=", "seq=1")), "bad-checkpoint")
    broker.start().tampered = True
    assert fault(broker) == ("removed", 4)


def test_checkpoints_come_at_intervals(broker):
    wait_for(lambda: "checkpoint seq=2 " in broker.stderr(), "a checkpoint", 120)
    assert verify(broker)["unsigned"] == 0


def test_rotation_keeps_the_chain_and_each_policy_is_kept(world, new_broker):
    broker = new_broker(start=False)
    broker.options = ["--log-max-size", "4k"]
    deny(broker.start(), 20)
    broker.reload(policy(pull="missing"))
    broker.stop(signal.SIGKILL)
    deny(broker.start(), 20)
    files = sorted(broker.logs.glob("audit-*.jsonl"))
    assert len(files) > 3 and all(b"checkpoint" in f.read_bytes().splitlines()[-1] for f in files)
    listed = broker.client("audrey").ok("audit", "list", "--log-dir", broker.logs, "--json")
    assert [json.loads(line)["seq"] for line in listed.splitlines()] == list(
        range(1, verify(broker)["records"] + 1))
    for record in broker.records(event="policy"):
        digits = record["policy"].split(":")[1]
        assert hashlib.sha256(
            (broker.logs / "policies" / f"{digits}.yaml").read_bytes()).hexdigest() == digits
    for gone in (files[1], files[0], broker.logs / "audit.jsonl"):
        copy = shutil.copytree(broker.logs, world.directory("copy") / "log")
        (copy / gone.name).unlink()
        assert fault(broker, copy)[0] == "missing-file"
        assert verify(broker, copy, "--partial")["ok"] == (gone == files[0])


@pytest.mark.parametrize("action", ["move", "delete", "truncate"])
def test_the_broker_notices_a_log_taken_from_under_it(broker, action):
    log = broker.logs / "audit.jsonl"
    broker.tampered = True
    {"move": lambda: log.rename(f"{log}.1"), "delete": log.unlink,
     "truncate": lambda: os.truncate(log, 0)}[action]()
    deny(broker, 1)
    assert [(r["seq"], r["event"]) for r in broker.records()] == [(3, "log-replaced"), (4, "run")]
    assert "deleted, moved or changed" in broker.stderr()
    assert verify(broker)["ok"] == (action == "move")


@pytest.mark.parametrize("torn", [b'{"v":1,"seq":3,"ti', b"\0" * 99, b'{"v":1\n{"v":1,"se', None])
def test_a_line_torn_by_a_crash_is_kept_and_accounted_for(broker, torn):
    log = broker.logs / "audit.jsonl"
    broker.stop(signal.SIGKILL)
    before = log.read_bytes() + torn if torn else log.read_bytes()[:-1]
    log.write_bytes(before)
    broker.start().tampered = True
    deny(broker, 1)
    answer = verify(broker)
    assert log.read_bytes().startswith(before) and answer["ok"]
    assert ["torn by a crash" in note for note in answer["notes"]] == [True] * bool(torn)
    log.write_bytes(log.read_bytes().replace(b'"event":"policy"', b'"event":"polic?"', 1))
    assert not verify(broker)["ok"]


def test_a_full_disk_refuses_work_lets_stop_work_and_recovers(new_broker, mount, engine):
    broker = new_broker(start=False)
    broker.logs.mkdir()
    mount("-t", "tmpfs", "-o", "size=256k,mode=755", "log", broker.logs)
    ana = broker.start().client("ana")
    ana.ok("start", "--name", "box", "busybox")
    ana.ok("start", "--name", "other", "busybox")
    filler = fill(broker.logs)
    assert "No space left" in refused(in_box(ana, "touch /tmp/ran #" + "x" * 5000),
                                      "audit-unavailable")
    refused(ana("run", "busybox", "true"), "audit-unavailable")
    assert ana.ok("stop", "other") == "other\n" and len(engine.containers()) == 1
    assert ana("doctor").returncode == 1
    filler.unlink()
    assert in_box(ana, "ls /tmp").stdout == ""
    assert broker.records(event="stop", sandbox="other") and verify(broker)["ok"]
    broker.tampered = True  # the file system goes before the broker does


@pytest.mark.parametrize("signum", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("room_comes", ["before", "after"])
def test_a_restart_on_a_full_disk_leaves_a_mark_and_one_stop(new_broker, mount, signum, room_comes):
    broker = new_broker(start=False)
    broker.logs.mkdir()
    mount("-t", "tmpfs", "-o", "size=256k,mode=755", "log", broker.logs)
    ana = broker.start().client("ana")
    ana.ok("start", "--name", "box", "busybox")
    filler = fill(broker.logs)
    refused(ana("run", "alpine", "x" * 5000), "image-not-allowed")
    ana.ok("stop", "box")
    state, = (broker.dir / "state/sandboxes").iterdir()
    kept = {path: (path.read_bytes(), path.stat())
            for path in (state, broker.dir / f"run/.end-{state.name}")}
    if room_comes == "before":
        filler.unlink()
        wait_for(lambda: broker.records(event="stop") and not state.exists(), "the stop")
    broker.stop(signum)
    wait_for(lambda: subprocess.run(["flock", "-n", broker.logs, "true"]).returncode == 0,
             "the logger's end")
    filler.unlink(missing_ok=True)
    for path, (text, stat) in kept.items():  # as if the restart had beaten the sweep
        path.write_bytes(text)
        os.chown(path, stat.st_uid, stat.st_gid)
    broker.start()
    wait_for(lambda: not state.exists(), "the sandbox's recovery")
    assert [(r["cause"], r["by"]) for r in broker.records(event="stop")] == [
        ("stopped", ana.user.uid)]
    assert bool(broker.records(event="log-lost")) == (room_comes == "after")
    assert bool(broker.records(decision="deny")) == (room_comes == "before")
    broker.stop()
    broker.start()
    assert len(broker.records(event="log-lost")) <= 1 and verify(broker)["ok"]
    broker.tampered = True  # the file system goes before the broker does


@pytest.mark.parametrize("signum", [signal.SIGTERM, signal.SIGKILL])
def test_a_flood_of_denials_is_bounded_and_counted(broker, box, ben, signum):
    request, sent = wire.request(image="alpine", argv=["x" * 8000]), 0
    while not broker.records(event="suppressed"):
        connections = wire.connect_many(ben, 60)
        for connection in connections:
            connection.sendall(request)
        assert in_box(box, "echo served").stdout == "served\n"
        assert {wire.answer(connection) for connection in connections} == {"image-not-allowed"}
        sent += len([connection.close() for connection in connections])
        assert sent < 2000
    refused(box("run", "alpine"), "image-not-allowed")
    assert wire.ask(ben, request) == "image-not-allowed"
    broker.stop(signum)
    wait_for(lambda: sum(r["count"] for r in broker.records(event="suppressed", uid=ben.user.uid))
             + len(broker.records(user="ben")) == sent + 1, "the last count")
    assert broker.records(user="ana", decision="deny")
    assert (broker.logs / "audit.jsonl").stat().st_size < 1.2 * 2**20
    broker.start()
