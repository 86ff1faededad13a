"""Minted credentials: when a command runs, what it is told, and who gets what it prints."""

import json
import os
import signal
from datetime import datetime
from pathlib import Path

import pytest

from harness.waiting import wait_for
from network import BEARER, CLIENTS, HELD, curl, memory_holds, python, stream, told
from support import in_box

# Its values are minted-for-SANDBOX-1, -2, and so on.
COUNTING = """echo >>$STATE/runs; value=minted-for-$GANGWAY_SANDBOX-$(wc -l <$STATE/runs)\n"""
LASTING = COUNTING + "echo $value"
GATE = "until [ -e $STATE/gate ]; do sleep 0.1; done"
REQUEST = f"{BEARER} https://api.test/"


def lapsing(seconds):
    return COUNTING + f"""printf '{{"value": "%s", "expires_in": {seconds}}}' $value"""


def sent(recorder):
    return [(r.field("Authorization") or r.field("Api-Key")).split()[-1] for r in recorder.requests]


def runs(ana):
    path = ana.broker.minter.state / "runs"
    return len(path.read_text()) if path.exists() else 0


def moment(text):
    return datetime.strptime(text, "%Y-%m-%dT%H:%M:%S.%f%z").timestamp()


def test_it_is_minted_at_first_use_for_one_sandbox_and_on_record_first(minting, recorder):
    ana = minting(f"env >$STATE/told; id -un >>$STATE/told; {lapsing(3600)}", "--repo", "acme/app",
                  "--repo", "https://git.example/acme/lib.git")
    broker = ana.broker
    assert curl(ana, "https://api.test/").stdout == "ok" and runs(ana) == 0
    assert broker.records(event="start")[0]["env"] == [
        {"name": "API_TOKEN", "kind": "held", "source": "policy", "minted": True}]
    recorder.requests.clear()
    recorder.routes["/"] = lambda r: r.answer(b"%d" % len(broker.records(event="mint")))
    assert curl(ana, f"-Z {BEARER} 'https://api.test/?[1-8]'").stdout == "1" * 8
    minted, = broker.records(event="mint")
    assert set((broker.minter.state / "told").read_text().splitlines()) >= {
        "GANGWAY_USER=ana", f"GANGWAY_UID={ana.user.uid}", "GANGWAY_PROFILE=agent",
        "GANGWAY_SANDBOX=box", f"GANGWAY_SANDBOX_ID={minted['sandbox_id']}",
        "GANGWAY_CREDENTIAL=API_TOKEN", "GANGWAY_REPOS=acme/app acme/lib", "gangway-minter"}
    assert (minted["name"], minted["repos"]) == ("API_TOKEN", ["acme/app", "acme/lib"])
    assert moment(minted["expires"]) - moment(minted["time"]) == pytest.approx(3600, abs=60)
    assert {use["fingerprint"] for use in broker.records(event="use")} == {minted["fingerprint"]}

    ana.ok("run", "--name", "other", "-e", "API_TOKEN=mine", CLIENTS, "sh", "-c", f"curl {REQUEST}")
    assert sent(recorder) == ["minted-for-box-1"] * 8 + ["minted-for-other-2"]
    audrey = broker.client("audrey")
    held, = audrey.json("audit", "trace", "--json", "--log-dir", broker.logs,
                        input="minted-for-box-1")["held"]
    assert (held["sandbox"], held["minted"], held["expires"], held["sent_to"]) == (
        "box", True, minted["expires"], {"api.test": 8})


def test_the_key_stays_with_the_minter_and_the_value_out_of_the_broker_and_the_sandbox(
        minting, recorder):
    ana = minting("echo made-with-$(sha256sum <$STATE/key | cut -c-16)")
    broker, key = ana.broker, "the-key-that-mints"
    broker.minter.account.own(broker.minter.state / "key", key).chmod(0o600)
    recorder.routes["/"] = lambda r: r.answer(r.field("Authorization").encode())
    echoed = curl(ana, REQUEST).stdout
    value, = sent(recorder)
    assert value.startswith("made-with-") and echoed == "Bearer " + "*" * len(value)
    worker, = broker.proxy.workers()
    assert memory_holds(worker, value)
    assert not any(memory_holds(pid, key) for pid in (worker, *broker.proxy.links()))
    assert not memory_holds(broker.process.pid, value)
    assert value not in json.dumps(broker.records()) + broker.minter.stderr() + broker.stderr()
    for user in ("ana", "gangway-proxy", "gangway-minter"):
        assert "Permission denied" in broker.client(user).shell(
            f"ls {broker.dir}/run/minter/minter.sock").stderr
    status = Path(f"/proc/{broker.minter.process.pid}/status").read_text()
    assert "CapBnd:\t0000000000000000" in status and "NoNewPrivs:\t1" in status


def test_the_next_comes_before_the_lapse_and_no_request_fails(minting, recorder):
    ana = minting(lapsing(8))
    recorder.routes["/"] = lambda r: r.answer(
        b" done" if r.field("Api-Key").endswith("-3") else b" ok")
    python(ana, """
server = dial(443)
while (answer := use(server)) != "done":
    assert answer == "ok", answer
""")
    mintings = ana.broker.records(event="mint")
    assert list(dict.fromkeys(sent(recorder))) == [f"minted-for-box-{n}" for n in (1, 2, 3)]
    for number, minted in enumerate(mintings[:3], 1):
        # A use whose record is slow is judged again, and then goes with the next value.
        uses = ana.broker.records(event="use", fingerprint=minted["fingerprint"])
        last_sent = uses[sent(recorder).count(f"minted-for-box-{number}") - 1]
        assert last_sent["time"] < minted["expires"]
    assert len(recorder.connections) == 1 and not ana.broker.records(decision="deny")


def test_a_request_waits_for_no_renewal_and_outlasts_a_lapse(minting, recorder):
    ana = minting(f"[ ! -e $STATE/runs ] || {{ touch $STATE/asked; {GATE}; }}; "
                  f"{lapsing(30)}", options=("--timeout", "25s"))
    with stream(ana, """
server = dial(443)
print("open"); use(server); input()
key = os.environb[b"API_TOKEN"]
server.sendall(b"PUT / HTTP/1.1\\r\\nHost: api.test\\r\\nApi-Key: %s\\r\\n" % key
               + b"Content-Length: 2\\r\\n\\r\\nA")
input()
server.sendall(b"B")
print(server.recv(999).split()[-1].decode())
""") as slow:
        wait_for((ana.broker.minter.state / "asked").exists, "the renewal", 60)
        print(file=slow.stdin, flush=True)
        wait_for(lambda: len(recorder.requests) == 2, "the slow request")
        expires = moment(ana.broker.records(event="mint")[0]["expires"])
        wait_for(lambda: datetime.now().timestamp() > expires, "the lapse")
        assert slow.communicate("\n")[0] == "ok\n"
    (ana.broker.minter.state / "gate").touch()
    assert curl(ana, REQUEST).stdout == "ok"
    assert sent(recorder) == ["minted-for-box-1", "minted-for-box-1", "minted-for-box-2"]


def test_one_that_has_lapsed_is_never_sent_and_is_still_scrubbed(minting, recorder):
    ana = minting(f"[ ! -e $STATE/down ] || exit 1; touch $STATE/down; {lapsing(8)}")
    assert curl(ana, REQUEST).stdout == "ok"
    expires = moment(ana.broker.records(event="mint")[0]["expires"])
    wait_for(lambda: datetime.now().timestamp() > expires, "the lapse")
    assert told(curl(ana, REQUEST)) == [("api.test:443", "mint-failed")]
    (ana.broker.minter.state / "down").unlink()
    recorder.routes["/"] = lambda r: r.answer(b"minted-for-box-1")
    wait_for(lambda: curl(ana, REQUEST).stdout == "*" * 16, "a new value")
    assert sent(recorder)[:2] == ["minted-for-box-1", "minted-for-box-2"]


FAILURES = {
    "echo a-value-0123; exit 3": "exited with 3",
    "echo a-value-0123; kill -9 $$": "died of signal 9",
    "true": "printed no value",
    "echo null": "printed no value",
    "echo a-value-0123; echo two": "not as one line",
    r"printf 'a-value\0-0123'": "not as one line",
    "yes a-value-0123": "more than 32 KiB",
    """echo '{"errors": ["a-value-0123"]}'""": 'has no "value"',
    """echo '{"value": "a-value-0123"'""": "malformed",
    """echo '{"value": "a-value-0123"}'""": 'no "expires_in"',
    """echo '{"value": "a-value-0123", "expires_in": 0}'""": "not a number of seconds",
    """echo '{"value": "a-value-0123", "expires_in": null}'""": "not a number of seconds",
    r"""printf %s '{"value": "a-value\r\nX: 0123", "expires_in": 9}'""": "not one line",
    "sleep 600 & echo $! >$STATE/left; wait": "took too long",
}
AS_PEOPLE_PRINT = [r"printf '\357\273\277 a-value-0123\r\n\n'", "sleep 600 & echo a-value-0123",
                   r"""printf '\n{\r\n "expires_in": "60", "x": 1, "value": "a-value-0123"}\n'"""]


def test_each_failure_is_a_clear_refusal_and_the_journal_has_its_cause(minting, recorder):
    ana = minting("", options=("--timeout", "6s"))
    minter = ana.broker.minter

    def attempt(script):
        minter.write_command(script)
        return ana("run", "-e", "API_TOKEN", CLIENTS, "sh", "-c", f"curl -si {REQUEST}")

    for script, cause in FAILURES.items():
        result = attempt(script)
        assert result.stdout.startswith("HTTP/1.1 503") and "[mint-failed]" in result.stdout, script
        assert cause in minter.stderr().splitlines()[-1], script
    left = Path(f"/proc/{(minter.state / 'left').read_text().strip()}/cmdline")
    wait_for(lambda: not left.exists() or not left.read_text(), "the end of what it started")
    assert not recorder.requests and "a-value" not in minter.stderr()
    denials = ana.broker.await_records(len(FAILURES), event="mint", reason="mint-failed")
    assert len(denials) == len(FAILURES)
    for script in AS_PEOPLE_PRINT:
        attempt(script)
    assert sent(recorder) == ["a-value-0123"] * len(AS_PEOPLE_PRINT)


def test_one_that_hangs_holds_up_nobody_else(minting, recorder):
    ana = minting(f"[ $GANGWAY_USER = ben ] || {{ touch $STATE/hangs; {GATE}; }}; {LASTING}",
                  options=("--timeout", "25s"))
    ben = ana.broker.client("ben")
    ben.ok("start", "--name", "box", "-e", "API_TOKEN", CLIENTS)
    with ana.popen("exec", "box", "sh", "-c", f"curl -s {REQUEST}") as waiting:
        wait_for((ana.broker.minter.state / "hangs").exists, "the command")
        assert curl(ana, "https://other.test/").stdout == "ok"
        assert curl(ben, REQUEST).stdout == "ok"
        (ana.broker.minter.state / "gate").touch()
        assert waiting.stdout.read() == "ok"


def test_a_sandbox_cannot_run_a_failing_command_at_will(minting, recorder):
    ana = minting(COUNTING + "exit 1")
    assert curl(ana, f"{BEARER} 'https://api.test/?[1-20]'").stdout.count("[mint-failed]") == 20
    assert 1 <= runs(ana) < 10


def test_each_user_has_a_bound_on_mintings(minting, recorder):
    ana = minting(LASTING)
    assert curl(ana, REQUEST).stdout == "ok"
    with open(ana.broker.dir / f"state/rates/{ana.user.uid}-mintings", "r+b") as count:
        count.seek(20)  # past the version, and the first slot's two times
        count.write(bytes([120]))
    once = ("run", "-e", "API_TOKEN", CLIENTS, "sh", "-c", f"curl -s {REQUEST}")
    assert told(ana(*once)) == [("api.test:443", "minter-unavailable")] and runs(ana) == 1
    assert ana.broker.client("ben").ok(*once) == "ok"


def test_nothing_is_minted_for_a_request_that_the_rules_refuse(minting, recorder):
    ana = minting(LASTING, entry={**HELD["API_TOKEN"], "methods": ["GET"]})
    assert told(curl(ana, f"-X DELETE {REQUEST}")) == [("api.test:443", "method-not-allowed")]
    placeholder = in_box(ana, "echo $API_TOKEN").stdout.strip()
    ana.ok("run", CLIENTS, "curl", "-H", f"Authorization: {placeholder}", "https://api.test/")
    assert runs(ana) == 0 and sent(recorder) == [placeholder]


def test_a_command_that_others_could_change_is_not_run(minting, recorder):
    ana = minting(LASTING)
    broker = ana.broker
    os.chown(broker.dir / "command", ana.user.uid, 0)
    assert told(curl(ana, REQUEST)) == [("api.test:443", "mint-failed")] and runs(ana) == 0
    root = broker.client("root")
    for said in (broker.minter.stderr(), root("policy", "check", broker.policy).stderr,
                 root("doctor").stdout):
        assert f"other than root can change {broker.dir}/command" in said


def test_it_goes_on_through_restarts_and_a_reload_mints_anew(minting, recorder):
    ana = minting(LASTING)
    broker = ana.broker

    def next_value():
        wait_for(lambda: curl(ana, REQUEST).stdout == "ok", "a request")
        return int(sent(recorder)[-1].split("-")[-1])

    assert next_value() == 1
    broker.minter.stop(signal.SIGKILL)
    broker.proxy.stop()
    broker.proxy.start()
    assert next_value() == 1
    broker.reload(broker.policy.read_text())
    assert told(curl(ana, REQUEST)) == [("api.test:443", "minter-unavailable")]
    assert "start gangway-minter" in broker.client("root")("doctor").stdout
    broker.minter.start()
    assert next_value() == 2
    broker.stop(signal.SIGKILL)
    broker.start()
    assert next_value() == 3
    assert len(broker.records(event="mint", decision="allow")) == 3
