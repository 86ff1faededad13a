"""What a record hides or cuts, and that it says so. tests/unit/redaction.c has the forms."""

import hmac
import json
import os
import signal
from pathlib import Path

import pytest

import wire
from harness.waiting import wait_for
from support import SECRET, formatter, in_box, policy, refused, rows_of

GITHUB = "ghp_" + "Zx81Qm2LpVt0Rk7Ns3Wd5Yc9Hb4Jf6Ga1Ue0"


def fingerprint(broker, text):
    key = (broker.dir / "state" / "fingerprint.key").read_bytes()
    return "hmac-sha256:" + hmac.new(key, text.encode(), "sha256").hexdigest()


def logged(broker):
    return (broker.logs / "audit.jsonl").read_text()


def last_command(broker):
    return [record for record in broker.records() if "argv" in record][-1]


def test_a_long_command_keeps_its_head_and_tail_and_every_view_marks_the_cut(broker, box, audit):
    script = f"echo hi{' ' * 9000}; touch /tmp/x"
    in_box(box, script, "-e", f"NPM_TOKEN={SECRET}")
    record = last_command(broker)
    assert record["argv"][2].startswith("echo hi ") and record["argv"][2].endswith("; touch /tmp/x")
    assert record["argv_truncated"] and record["cut"] == [{
        "field": "argv", "index": 2, "offset": 6114, "length": 867, "whole_length": 9027,
        "fingerprint": fingerprint(broker, f"sh\0-c\0{script}")}]
    for view in (audit("list"), audit("list", "--csv"), audit("list", "--suspect"),
                 audit("trace", input=SECRET), audit("trace", "--json", input=SECRET)):
        assert "CUT: 867 of 9027 bytes" in view and "blanks]; touch /tmp/x" in view
    assert "NOT COVERED: 1 record(s) in which a command or a text was cut" in audit(
        "trace", input="other")


def test_a_command_that_passes_for_a_secret_is_suspect(broker, box, audit):
    in_box(box, "touch /tmp/x", "-e", "NPM_TOKEN=touch /tmp/x")
    assert last_command(broker)["hidden"] == [{
        "field": "argv", "index": 2, "offset": 0, "reason": "credential", "name": "NPM_TOKEN",
        "length": 12, "fingerprint": fingerprint(broker, "touch /tmp/x"), "suspect": True}]
    in_box(box, "echo http://x:;touch${IFS}f;echo${IFS}@a.example")
    in_box(box, "echo [redacted] postgres://app:pa/ss@db")
    first, second = rows_of(audit("list", "--csv", "--suspect"))
    assert first["notes"] == "SUSPECT, may hide a command: 12 bytes, the value of NPM_TOKEN"
    assert second["notes"].startswith("SUSPECT") and audit("list").count("{SUSPECT") == 4
    assert [span["offset"] for span in last_command(broker)["hidden"]] == [31]


def test_other_text_is_unchanged(broker, box):
    start = "eyJ" + "0123456789" * 7
    for value in (f"{start}one", f"{start}two", "e"):
        box.ok("exec", "-e", f"NPM_TOKEN={value}", "box", "true")
    broker.stop()
    broker.start()
    script = f"echo delete {start}six 'https://a.example?email=ana@b.example'"
    in_box(box, script)
    assert last_command(broker)["argv"][2] == script and "hidden" not in last_command(broker)
    in_box(box, f"echo {start}one {start}two")
    assert last_command(broker)["argv"][2] == "echo [redacted] [redacted]"


@pytest.mark.parametrize("value, words", [
    ("ghp_x1y2z3w4", ["term", "export GITHUB_TOKEN={}"]),
    ("ghp_x1y2z3w4", ["run", "busybox", "-e", "GITHUB_TOKEN={}"]),
    ("lowercaseonly", ["run", "busybox", "env", "MY_DSN={}", "true"]),
    (GITHUB, ["run", "busybox", "echo", "{}"]),
    (GITHUB, ["run", "busybox", "echo", " " * 9000, "{}", " " * 9000]),
    ("$3cret", ["run", "busybox", "sh", "-c", "PASSWORD='{}' true"]),
    ("a&b-4f9a1c77", ["run", "busybox", "sh", "-c", "env 'TOKEN={}' true"]),
    ("/JalrXUtnFEMI/K7MDENG/bPxRfiCY4f9a1c77e2",
     ["run", "busybox", "sh", "-c", "AWS_SECRET_ACCESS_KEY={} true"]),
    ("letters", ["run", "busybox", "sh", "-c", "echo curl -u admin:{}"]),
    ("key-4f9a1c77e2x1", ["run", "busybox", "sh", "-c", "curl -u {}: h"]),
    ("hunter", ["run", "busybox", "mysql", "-p{}"]),
    ("hunter", ["run", "busybox", "echo", "--password", "{}"]),
    ("hunter", ["run", "busybox", "sh", "-c", "DB_PASS={} true"]),
    ("hunter", ["run", "busybox", "echo", '{{"password":"{}"}}']),
    ("4f9a1c77e2", ["run", "busybox", "echo", "-H", "Cookie: session={}"]),
    ("opaque-value", ["run", "busybox", "echo", "-H", "Authorization: Bearer {}"]),
    (GITHUB, ["run", "-w", "/tmp/{}", "busybox", "true"])])
def test_a_typed_token_is_hidden_and_traced(new_broker, value, words):
    broker = new_broker(policy(env={"credentials": ["GITHUB_TOKEN", "MY_DSN"]}))
    broker.client("ana")(*(word.format(value) for word in words))
    assert value not in logged(broker)
    trace = ["audit", "trace", "--log-dir", broker.logs]
    traced = broker.client("audrey").json(*trace, "--json", input=value + "\n")
    (exposure,), (typed,) = traced["exposures"], traced["typed"]
    assert (exposure["user"], exposure["typed"], typed["on_record"]) == ("ana", 1, "hidden")
    assert "entered 1 sandbox(es) in this log, and was typed in 1" in broker.client("audrey").ok(
        *trace, input=value)


def test_trace_finds_a_token_in_a_denial_and_one_that_was_not_recognised(broker, ana, audit):
    ana("run", "alpine", "echo", GITHUB)
    traced = json.loads(audit("trace", "--json", input=GITHUB))
    assert (traced["exposures"], traced["typed"][0]["decision"]) == ([], "deny")
    ana.ok("run", "busybox", "echo", 'no "known" form')
    assert "the value is IN CLEAR there" in audit("trace", input='no "known" form')
    assert "NOT COVERED: stdin, output, and files other" in audit("trace", input="never-typed")


def test_trace_finds_a_value_in_clear_wherever_it_was_typed(broker, ana, audit):
    def typed(value):
        return [(found["event"], found["on_record"])
                for found in json.loads(audit("trace", "--json", input=value))["typed"]]

    quoted, slashed = '"one" of a kind', "back\\slashed"
    assert wire.ask(ana, wire.request(labels=[("a", quoted), (slashed, "b")])) == "done"
    ana.shell("mkdir -p docs")
    ana.ok("run", "-v", f"{ana.home}/docs:/my-own-target:ro", "busybox", "echo", "Tr0ub4dor=3x")
    ana("run", "-e", "MY_OWN_NAME=1", "busybox", "true")
    values = [quoted, slashed, "my-own-target", "Tr0ub4dor=3x", " Tr0ub4dor=3x \n", "MY_OWN_NAME"]
    assert {value: typed(value) for value in values} == {
        value: [("run", "in-clear")] for value in values}
    # The log's own words were typed by nobody.
    assert typed("sandbox_id") == typed("argument") == typed(broker.records()[-1]["policy"]) == []


def test_trace_reads_each_field_that_holds_a_callers_text(world, broker):
    value, log = 'caf\u00e9 "\\\t" pass', world.directory("made-up")
    mounts = [[{"source": value}], [{"target": value}]]
    members = [{key: value} for key in ("hostname", "job", "as_user", "image", "profile")]
    members += [{key: ["x", value]} for key in ("hosts", "names", "dropped", "devices", "links")]
    members += [{"env": [{"name": value}]}, *({"mounts": each} for each in mounts)]
    records = [{"event": "run", "decision": "deny", **each} for each in members]
    records.append({"event": "spare", "settings": {"mounts": mounts[1]}})
    (log / "audit.jsonl").write_text("".join(
        json.dumps({**broker.records()[0], "seq": seq, "user": "ana", **record}) + "\n"
        for seq, record in enumerate(records, 1)))
    traced = broker.client("root").json("audit", "trace", "--json", "--log-dir", log, input=value)
    assert [(found["seq"], found["decision"]) for found in traced["typed"]] == [
        (seq, record.get("decision", "allow")) for seq, record in enumerate(records, 1)]


def test_trace_takes_a_value_as_people_paste_it(ana, audit):
    for value in (SECRET, f" {SECRET}="):
        ana.ok("run", "-e", f"NPM_TOKEN={value}", "busybox", "true")
    for form in ("{} ", "\t{}", '"{}"', "export NPM_TOKEN='{}'\r\n", "\ufeff{}\n\n", " {}="):
        traced = json.loads(audit("trace", "--json", input=form.format(SECRET)))
        assert len(traced["exposures"]) == 1, form


def test_a_value_is_known_without_its_newline_and_inside_another(broker, box, audit):
    in_box(box, f"echo {SECRET}", "-e", f"NPM_TOKEN={SECRET}\n")
    assert SECRET not in logged(broker)
    assert json.loads(audit("trace", "--json", input=SECRET))["exposures"][0]["names"] == [
        "NPM_TOKEN"]
    refused(box("run", "-e", "A_SECRET=inner-part", "-e", "B_SECRET=left-inner-part-right", "-e",
                "C_SECRET=e", "busybox", "echo", "left-inner-part-right", "delete"),
            "env-not-allowed")
    record = last_command(broker)
    assert record["argv"] == ["echo", "[redacted]", "delete"]
    assert record["hidden"] == [{"field": "argv", "index": 1, "offset": 0, "reason": "withheld"}]


def test_no_value_is_forgotten_however_many_come(new_broker):
    names = [f"T{number}" for number in range(3000)]
    broker = new_broker(policy(env={"credentials": names}))
    ana = broker.client("ana")
    ana.ok("start", "--name", "box", "-e", f"T0={SECRET}", "busybox")

    def forward(batch):
        return ana("exec", *(f"-e{name}={batch}-{name}" for name in names), "box", "true")

    assert [forward(batch).returncode for batch in ("first", "second")] == [0, 0]
    assert "start a new one" in refused(forward("third"), "too-large")
    in_box(ana, f"echo {SECRET} first-T7")
    assert last_command(broker)["argv"][2] == "echo [redacted] [redacted]"


def test_many_hidden_spans_keep_no_request_off_the_record(broker, box):
    script = ": " + "PASSWORD=abcd " * 500
    assert in_box(box, script).returncode == 0
    refused(in_box(box, script, "-e", "UNLISTED=1"), "env-not-allowed")
    assert [len(record["hidden"]) for record in broker.records(event="exec")] == [500, 500]


def test_a_refused_variables_name_is_not_repeated(broker, ana):
    for name in (GITHUB, "N" * 50000):
        assert wire.ask(ana, wire.request(env=[(name, "abcd")], argv=["abcd " * 1600])) != "done"
    log = (broker.logs / "audit.jsonl").read_text()
    assert len(broker.records(decision="deny")) == 2 and GITHUB not in log and len(log) < 1 << 20


def test_two_labels_that_read_the_same_are_both_kept(broker, ana):
    labels = [(GITHUB, "one"), (GITHUB + "2", "two")]
    assert wire.ask(ana, wire.request(labels=labels)) == "done"
    assert broker.records(event="run")[0]["labels"] == {
        "[redacted]": "one", "[redacted] (1)": "two"}


def test_a_formatters_child_that_dies_is_replaced(broker, box):
    parent = formatter(broker)
    listing = Path(f"/proc/{parent}/task/{parent}/children")
    child, = listing.read_text().split()
    os.kill(int(child), signal.SIGKILL)
    wait_for(lambda: not listing.read_text(), "its end")
    assert in_box(box, "echo fine").stdout == "fine\n" and last_command(broker)["argv"][2]


def test_a_request_whose_record_would_be_huge_is_refused_and_costs_nothing(broker, box):
    crowded, env = ("/" + "a" * 16) * 60, [("NPM_TOKEN", "a" * 8)]
    secrets = [(f"/{number}{crowded}", "KEY", f"value-{number}") for number in range(256)]
    assert wire.ask(box, wire.request(env=env, secrets=secrets[:2])) == "done"
    assert wire.ask(box, wire.request(env=env, secrets=secrets)) == "too-large"
    assert broker.records(reason="too-large")
    # A denial that cannot be written is counted, like those of a flood.
    assert wire.ask(broker.client("guest"), wire.request(env=env, devices=[crowded] * 64)) != "done"
    wait_for(lambda: broker.records(event="suppressed"), "its count")
    assert in_box(box, "echo fine").stdout == "fine\n" and not broker.records(event="log-lost")


def test_a_value_that_slipped_into_another_place_of_a_refused_request(broker, ana):
    for words in ([SECRET, "busybox"], ["--profile", SECRET, "busybox"],
                  ["--network", SECRET, "busybox"]):
        assert ana("run", "-e", f"NPM_TOKEN={SECRET}", *words, "true").returncode == 125
    refused(ana("run", "-e", "IMAGE=busybox", "busybox", "true"), "env-not-allowed")
    assert len(broker.records(decision="deny")) == 4 and SECRET not in str(broker.records())
    assert broker.records(reason="env-not-allowed")[0]["image"].endswith("busybox:latest")


@pytest.mark.parametrize("word", ["Cookie:", "key="])
def test_no_word_ties_the_formatter_up(ana, word):
    assert ana.ok("run", "busybox", "true", *[word * (126_000 // len(word))] * 14) == ""
    assert ana.broker.records(event="run")[0]["cut"]


def test_a_health_check_is_read_as_a_command(ana, new_api):
    new_api(ana).run("sleep 600", HostConfig={"AutoRemove": True}, Healthcheck={
        "Test": ["CMD", "redis-cli", "-a", "hunter2pass", "ping"]})
    record, = ana.broker.records(event="start")
    assert "hunter2pass" not in json.dumps(record)
    assert [(span["field"], span["index"]) for span in record["hidden"]] == [("health_check", 2)]


def test_the_names_that_a_sandbox_keeps_are_bounded(new_broker):
    ana = new_broker(policy(env={"unlisted": "record"})).client("ana")
    ana.ok("start", "--name", "box", "busybox")
    for round in range(3):
        names = [f"N{round}_{number}_TOKEN" for number in range(200)]
        ana.ok("exec", *(f"--env={name}=x" for name in names), "box", "true")
        assert [entry["name"] for entry in ana.broker.records(event="exec")[-1]["env"]] == names
    kept = ana.json("ps", "--json")[0]["credentials"]
    assert len(kept) == 257 and "(others)" in kept
