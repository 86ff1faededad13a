"""The state directory: full, damaged, or without its keys."""

import signal
import subprocess

import pytest

from harness.waiting import wait_for
from support import SECRET, fill, has_stalled, in_box, refused, sh, verify

KEYS = {"fingerprint": "fingerprint.key", "redaction": "redaction.key", "signing": "signing.key",
        "id": "broker.id"}


def replace_key(broker, name):
    return subprocess.run([*broker.command(), "--replace-key", name], capture_output=True,
                          text=True, timeout=30)


def test_a_credential_is_refused_until_it_is_saved(new_broker, mount):
    broker = new_broker(start=False)
    (broker.dir / "state").mkdir()
    mount("-t", "tmpfs", "-o", "size=256k,mode=755", "state", broker.dir / "state")
    ana = broker.start().client("ana")
    ana.ok("start", "--name", "box", "busybox")
    forward = ["-e", f"GITHUB_TOKEN={SECRET}"]
    filler = fill(broker.dir / "state")
    for _ in range(2):
        refused(in_box(ana, "echo $GITHUB_TOKEN >/tmp/got", *forward), "state-unavailable")
    assert in_box(ana, "ls /tmp").stdout == "" and ana.json("ps", "--json")[0]["credentials"] == []
    assert "fingerprint" not in str(broker.records(event="exec"))

    filler.unlink()
    assert in_box(ana, "true", *forward).returncode == 0
    fill(broker.dir / "state")
    assert in_box(ana, "true", *forward).returncode == 0
    broker.stop(signal.SIGKILL)
    broker.start()
    assert ana.json("ps", "--json")[0]["credentials"] == ["GITHUB_TOKEN"]
    assert in_box(ana, f"echo {SECRET}").returncode == 0 and SECRET not in str(broker.records())
    ana.ok("stop", "box")
    broker.stop()


def test_stopping_works_while_every_disk_hangs(world, preloaded, engine):
    switch = world.directory("switch") / "on"
    broker = preloaded(STALL_DISKS_WHILE=switch, STALL_SYNC_WHILE=switch)
    ana = broker.client("ana")
    for name in ("box", "other"):
        ana.ok("start", "--name", name, "busybox")
    switch.touch()
    with ana.popen("exec", "-e", f"NPM_TOKEN={SECRET}", "box", "true") as waiting:
        wait_for(lambda: has_stalled(broker), "a write to hang")
        assert ana.ok("stop", "other") + ana.ok("stop", "box") == "other\nbox\n"
        assert not engine.containers() and ana.json("ps", "--json") == []
        switch.unlink()
        assert waiting.wait(60) == 125
    wait_for(lambda: len(broker.records(event="stop")) == 2, "their records")


@pytest.mark.parametrize("damage", ["deleted", "empty", "cut", "newer", "container"])
def test_a_sandbox_whose_state_is_lost_ends_on_record(broker, box, engine, damage):
    in_box(box, "true", "-e", f"NPM_TOKEN={SECRET}")
    broker.stop(signal.SIGKILL)
    file, = (broker.dir / "state/sandboxes").iterdir()
    whole = file.read_bytes()
    file.unlink()
    if damage != "deleted":
        newer = bytes([whole[0] + 1]) + whole[1:]
        container = engine.inspect(engine.containers()[0])["Id"].encode()
        lying = whole.replace(container, b"../images/busybox?force=1&".ljust(64, b"0"))
        file.write_bytes({"empty": b"", "cut": whole[:-1], "newer": newer, "container": lying}[
            damage])
    broker.start()
    stop, = wait_for(lambda: broker.records(event="stop"), "the record")
    assert [stop[key] for key in ("cause", "user", "sandbox", "sandbox_id", "removed")] == [
        "state-lost", "ana", "box", file.name, True]
    assert engine.containers() == []
    assert len(broker.records(event="state-lost", sandbox_id=file.name)) == (damage != "deleted")
    traced = broker.client("audrey").json("audit", "trace", "--json", "--log-dir", broker.logs,
                                          input=SECRET)
    assert traced["exposures"][0]["until"] == stop["time"]


def test_a_container_that_outlasts_its_stop_record_gets_no_second(new_broker, new_engine):
    engine = new_engine()
    broker = new_broker(socket=engine.socket)
    broker.client("ana").ok("start", "--name", "box", "busybox")
    engine.stop()
    wait_for(lambda: broker.records(event="stop", removed=False), "the record")
    wait_for(lambda: [path.suffix for path in (broker.dir / "state/sandboxes").iterdir()]
             == [".ended"], "the marker")
    broker.stop(signal.SIGKILL)
    engine.start()
    broker.start()
    wait_for(lambda: not list((broker.dir / "state/sandboxes").iterdir()), "the sweep")
    assert engine.containers() == [] and len(broker.records(event="stop")) == 1


@pytest.mark.parametrize("name", KEYS)
def test_a_lost_key_stops_the_start_until_root_replaces_it_on_record(broker, ana, name):
    sh(ana, "true", "-e", f"NPM_TOKEN={SECRET}")
    broker.stop()
    file = broker.dir / "state" / KEYS[name]
    for spoil, word in [(lambda: file.write_bytes(b"x"), "damaged"), (file.unlink, "missing")]:
        spoil()
        with pytest.raises(RuntimeError, match=f"{KEYS[name]} is {word}.*--replace-key {name}"):
            broker.start()
    assert not file.exists() and replace_key(broker, name).returncode == 0
    sh(broker.start().client("ana"), "true", "-e", f"NPM_TOKEN={SECRET}")
    key = file.read_bytes()
    broker.stop()
    broker.start()

    assert file.read_bytes() == key
    record, = broker.records(event="key-replaced")
    assert (record["key"], record["public_key"]) == (
        name, (broker.logs / "audit.pub").read_text().strip())
    answer = verify(broker)
    assert answer["ok"] and f"replaced the broker's {name} key" in answer["notes"][0]
    trace = ["audit", "trace", "--log-dir", broker.logs]
    traced = broker.client("audrey").json(*trace, "--json", input=SECRET)
    blind = name == "fingerprint"
    assert len(traced["exposures"]) == 2 - blind
    assert traced.get("not_covered_before") == (record["time"] if blind else None)
    assert ("lacks that" in broker.client("audrey").ok(*trace, input=SECRET)) == blind


def test_a_key_that_a_failed_start_made_is_not_named_as_the_previous_one(broker):
    broker.stop()
    (broker.dir / "state" / KEYS["fingerprint"]).unlink()
    replace_key(broker, "fingerprint")
    good = broker.policy.read_text()
    broker.policy.write_text("nonsense")
    with pytest.raises(RuntimeError, match="bad-policy"):
        broker.start()
    broker.policy.write_text(good)
    record, = broker.start().records(event="key-replaced")
    assert "previous_key" not in record


def test_a_lost_state_directory_is_no_first_start(broker):
    broker.stop()
    (broker.dir / "state").rename(broker.dir / "gone")
    with pytest.raises(RuntimeError, match="is missing"):
        broker.start()


def test_only_root_can_ask_for_a_new_key(world, broker):
    assert "takes fingerprint" in replace_key(broker, "../other").stderr
    broker.stop()
    world.users["gangway"].own(broker.dir / "state/replace/signing", "")
    assert not broker.start().records(event="key-replaced")


def test_a_new_signing_key_does_not_excuse_a_rewritten_log(world, broker):
    old_key = world.directory("copy") / "audit.pub"
    old_key.write_text((broker.logs / "audit.pub").read_text())
    replace_key(broker, "signing")
    for _ in range(2):
        broker.stop()
        broker.start()
    assert len(list((broker.dir / "state").glob("signing.key.until-*"))) == 1
    assert verify(broker)["ok"]
    # An auditor with the old key is told, since that key has vouched for nothing after it.
    assert verify(broker, None, "--key", old_key)["fault"]["kind"] == "signature"
    broker.stop()
    log = broker.logs / "audit.jsonl"
    log.write_bytes(log.read_bytes().replace(b'"cause":"signal"', b'"cause":"signa1"', 1))
    assert not verify(broker)["ok"]


def test_a_new_redaction_key_ends_the_sandboxes_that_it_could_not_protect(broker, ana):
    ana.ok("start", "--name", "box", "-e", f"NPM_TOKEN={SECRET}", "busybox")
    replace_key(broker, "redaction")
    broker.stop()
    broker.start()
    refused(in_box(ana, f"echo {SECRET}"), "no-such-sandbox")
    wait_for(lambda: broker.records(event="stop", sandbox="box"), "the record")
    assert SECRET not in str(broker.records())
