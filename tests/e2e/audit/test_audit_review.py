"""The auditor's questions, and the administrator's about a policy."""

import csv
import datetime
import io
import json
import os
import pty
import re
import subprocess
import termios
import time

import pytest

import wire
from harness import big_log
from harness.waiting import wait_for
from harness.world import REPO
from support import SECRET, in_box, policy, refused, rows_of, sh

HOSTILE = ['x\n{"v":1,"seq":1}', "\x1b]0;owned\x07\u009b2J\u202e", os.fsdecode(b"\xff\xfe"),
           "r\u200bm\ufeff\U000e0041\u00ad",
           "</script><img src=x onerror=document.title='owned'><!--"]


@pytest.fixture
def history(ana, ben, project):
    hosts = ana.user.own(ana.home / ".config/gh/hosts.yml", "")
    ana.ok("start", "--name", "box", "--network", "bridge", "-v", f"{project}:/p",
           "--credential-file", hosts, "busybox")
    ana.ok("exec", "box", "echo", "before")
    with ana.popen("exec", "-i", "box", "cat", stdin=subprocess.PIPE, bufsize=1) as running:
        print("up", file=running.stdin)
        running.stdout.readline()
        for value in (SECRET, SECRET, "second-value"):
            ana.ok("exec", "-e", f"GITHUB_TOKEN={value}", "box", "true")
    ana.ok("exec", "box", "echo", "after")
    ana.ok("stop", "box")
    ben.ok("start", "--name", "other", "-e", f"V_DISGUISED={SECRET}", "busybox")
    ben("run", "-e", "AWS_SECRET=x1y2z3", "debian:12", "true")


def test_list_and_its_filters(history, audit):
    at_noon = {"TZ": f"AAA{time.gmtime().tm_hour - 12:+d}"}  # so that no day ends meanwhile

    def events(*words):
        listed = audit("list", "--json", *words, env=at_noon)
        return [json.loads(line)["event"] for line in listed.splitlines()]

    assert events("--user", "ben") == events("--user", "62002") == ["start", "run"]
    assert events("--env", "GITHUB_TOKEN") == ["exec"] * 3
    assert events("--denied") == events("--image", "debian") == ["run"]
    assert events("--sandbox", "other", "--image", "busy*") == ["start"]
    assert events("--since", "2h") == events("--until", "today") == events() != []
    assert events("--until", "2h ago") == events("--until", "yesterday") == []
    heading, row = audit("list", "--denied").splitlines()
    assert heading.startswith("TIME")
    assert row.split()[2:9] == ["ben", "run", "-", "-", "deny:", "env-not-allowed", "-"]
    assert "does not let AWS_SECRET through" in row and row.endswith(
        "| not given: AWS_SECRET | docker.io/library/debian:12 | true")
    denial, = rows_of(audit("list", "--csv", "--reason", "env-not-allowed"))
    assert (denial["given"], denial["not_given"]) == ("", "AWS_SECRET")


def test_an_exit_is_shown_with_its_command_and_its_network(broker, ana, audit):
    ana.ok("start", "--name", "box", "--network", "bridge", "busybox")
    with ana.popen("exec", "-i", "box", "sh", "-c", "echo; cat; exit 3",
                   stdin=subprocess.PIPE) as slow:
        slow.stdout.readline()
        ana("exec", "box", "false")
    first, second = broker.records(event="exec")
    assert [r["request_seq"] for r in broker.records(event="exit")] == [second["seq"], first["seq"]]
    assert [(r["result"], r["request_command"], r["network"])
            for r in rows_of(audit("list", "--csv", "--event", "exit"))] == [
        ("exited 1", "false", "bridge"), ("exited 3", "sh -c 'echo; cat; exit 3'", "bridge")]
    assert re.search(r"exit +box +bridge +exited 1 +- +false\n", audit("list"))


def test_an_empty_answer_is_never_a_mistyped_question(broker, audit):
    def listed(*words):
        return broker.client("audrey")("audit", "list", "--log-dir", broker.logs, *words)

    events = json.loads((REPO / "docs/audit.schema.json").read_text())["properties"]["event"]
    message = refused(listed("--event", "denied"), "bad-usage")
    assert "--denied" in message and set(events["enum"]) == set(
        re.search(r"choose from: (.*) \[", message)[1].split(", "))
    assert "none of the 2 record(s) that were read fits --user anna" in listed(
        "--user", "anna").stderr


def test_every_review_command_has_csv(history, audit):
    assert [(r["credential"], r["times"], r["networks"])
            for r in rows_of(audit("credentials", "--csv"))][1] == ("GITHUB_TOKEN", "3", "bridge")
    assert [(r["how"], r["user"], r["names"], r["network"], r["commands"])
            for r in rows_of(audit("trace", "--csv", input=SECRET))] == [
        ("exposed", "ana", "GITHUB_TOKEN", "bridge", "5"),
        ("exposed", "ben", "V_DISGUISED", "none", "0")]
    assert [(r["sandbox"], r["network"], r["commands"], r["cause"])
            for r in rows_of(audit("report", "--csv"))] == [
        ("box", "bridge", "6", "stopped"), ("other", "none", "0", "")]
    assert rows_of(audit("verify", "--csv"))[0]["ok"] == "true"
    assert audit("egress", "--csv").startswith("host,user,") and not rows_of(
        audit("egress", "--csv"))


def test_dates_as_people_type_them(world, broker):
    folder = world.directory("log")
    big_log.write(folder, 30 * 24)

    def listed(*words):
        return broker.client("ana")("audit", "list", "--log-dir", folder, "--json", *words,
                                    env={"TZ": "EST5"})

    for text in ["2026-01-10", "2026/1/10", "10 Jan 2026", "January 10, 2026", "2026-01-10 00:00",
                 "Jan 10 2026 12:00 am", "2026-01-10T05:00:00.000000Z", "2026-01-10 06:00 +01:00"]:
        first = json.loads(listed("--since", text).stdout.splitlines()[0])
        assert first["time"].startswith("2026-01-10T05:00:00"), text
    assert len(listed("--since", "2026-01-10", "--until", "2026-01-10").stdout.splitlines()) == 24
    for text in ["01/02/2026", "01/02/03", "2026-02-30", "2026", "soon", ""]:
        assert "2026-01-05" in refused(listed("--since", text), "bad-usage")


def test_only_auditors_can_read_or_trace(broker, ana):
    refused(ana("audit", "list", "--log-dir", broker.logs), "log-unreadable")
    refused(ana("audit", "trace", "--log-dir", broker.logs, input="guess"), "not-permitted")
    assert broker.records(event="trace", decision="deny", user="ana")
    assert broker.client("audrey").shell(f"cat {broker.dir}/state/*.key").stdout == ""


def test_credentials(history, ana, audit):
    file, token = json.loads(audit("credentials", "--json"))
    assert (file["name"], file["kind"]) == (f"{ana.home}/.config/gh/hosts.yml", "file")
    assert [token[key] for key in ("name", "user", "count", "values", "with_network")] == [
        "GITHUB_TOKEN", "ana", 3, 2, 3]
    assert token["first"] < token["last"] and "busybox" in token["images"][0]
    assert re.search(r"GITHUB_TOKEN +variable +ana +3 +3 +2 ", audit("credentials"))


def test_trace(history, broker, project, audit):
    broker.stop()
    broker.start()
    ended, live = json.loads(audit("trace", "--json", input=SECRET + "\n"))["exposures"]
    assert [c["command"] for c in ended["commands"]] == ["cat", *["true"] * 3, "echo after"]
    assert (ended["network"], ended["writable_mounts"]) == ("bridge", [str(project)])
    assert ended["until"] == broker.records(event="stop")[0]["time"]
    assert (live["user"], live["names"], live["until"]) == ("ben", ["V_DISGUISED"], None)
    assert "0 sandbox" in audit("trace", input=SECRET + "\nx")
    assert len(broker.records(event="trace", decision="allow", user="audrey")) == 2
    master, slave = pty.openpty()
    process = broker.client("audrey").popen("audit", "trace", "--log-dir", broker.logs, stdin=slave)
    wait_for(lambda: not termios.tcgetattr(slave)[3] & termios.ECHO, "the hidden prompt")
    os.write(master, SECRET.encode() + b"\n")
    assert "STILL" in process.communicate()[0] and termios.tcgetattr(slave)[3] & termios.ECHO
    os.close(master)
    os.close(slave)


def test_a_long_trace_opens_with_a_summary_and_can_give_everything(world, broker):
    audrey, folder = broker.client("audrey"), world.directory("log")
    known = audrey.json("audit", "trace", "--json", "--log-dir", broker.logs, input=SECRET)
    big_log.write(folder, 150000, known["fingerprint"])
    (folder / "audit.jsonl").chmod(0o644)

    def trace(*words, **options):
        return audrey("audit", "trace", "--log-dir", folder, *words, input=SECRET, **options)

    whole, lines = json.loads(trace("--json").stdout), trace().stdout.splitlines()
    exposures = whole["exposures"]
    assert len(exposures) == sum(row["exposed"] for row in whole["summary"]) > 1000
    assert [e["from"] for e in exposures] == sorted(e["from"] for e in exposures)
    assert all(len(e["commands"]) == e["command_count"] > 0 for e in exposures)
    assert f"entered {len(exposures)} sandbox(es)" in lines[0] and lines[2].startswith("USER")
    assert f"and {len(exposures) - 10} more sandbox(es)" in lines[-1] and len(lines) < 200
    assert trace("--all").stdout.count("\nforwarded as") == len(exposures)
    assert "TMPDIR" in refused(trace("--all", env={"TMPDIR": "/nonexistent"}), "output-failed")


def test_progress_shows_on_a_terminal(world, ana):
    folder = world.directory("log")
    big_log.write(folder, 80000)
    master, slave = pty.openpty()
    assert ana.ok("audit", "verify", "--log-dir", folder, stderr=slave).startswith("ok")
    os.write(slave, b"end")
    assert re.search(rb"reading the log: \d+%", os.read(master, 4000))
    os.close(master)
    os.close(slave)


def test_users_text_stays_text(broker, box, audit, browser):
    for text in HOSTILE:
        box("exec", "box", "true", text)
        box("run", "--name", text, text)
    box("exec", "box", "=cmd")
    box("exec", "@SUM(1)", "true")
    assert wire.ask(box, wire.request(labels=[(text, text) for text in HOSTILE])) == "done"
    assert [r["seq"] for r in broker.records()] == list(range(1, len(broker.records()) + 1))
    outputs = [audit("list", *words) for words in ([], ["--json"], ["--csv"])]
    for output in (*outputs, (broker.logs / "audit.jsonl").read_text()):
        assert output.replace("\n", "").isprintable()
    assert len(outputs[0].splitlines()) == len(broker.records()) + 1
    cells = [cell for row in csv.reader(io.StringIO(outputs[2])) for cell in row]
    assert {"'=cmd", "'@SUM(1)"} <= set(cells) and not [c for c in cells if c[:1] in set("=+-@")]
    assert broker.records(event="exec", argv=["true", HOSTILE[3]])
    assert all("r\\u200bm\\ufeff\\U000e0041\\u00ad" in output for output in outputs[::2])
    audit("report", "-o", "page.html")
    browser.open(broker.client("audrey").home / "page.html")
    assert browser.ask("[document.title, document.images.length]") == ["Gangway audit report", 0]
    assert "</script><img" in browser.text("#records") and "\\u200b" in browser.text("#records")


def test_a_damaged_line_is_reported_and_the_rest_is_read(world, ana):
    folder = world.directory("log")
    big_log.write(folder, 6)
    lines = (folder / "audit.jsonl").read_bytes().splitlines()
    lines[1], lines[3] = lines[1][:50] + b"\0\x1b", b"x" * (9 << 20)
    (folder / "audit.jsonl").write_bytes(b"\r\n".join(lines))
    result = ana("audit", "list", "--log-dir", folder, "--json")
    assert [json.loads(line)["seq"] for line in result.stdout.splitlines()] == [1, 3, 5, 6]
    assert re.findall(r"line (\d+) is damaged", result.stderr) == ["2", "4"]


def test_follow_reads_across_rotation(new_broker):
    broker = new_broker(start=False)
    broker.options = ["--log-max-size", "4k"]
    ana = broker.start().client("ana")
    ana.ok("start", "--name", "box", "busybox")
    with broker.client("audrey").popen("audit", "list", "--log-dir", broker.logs, "--follow",
                                       "--json", "--event", "exec") as follower:
        for batch in (range(1), range(1, 30), range(30, 32)):
            for number in batch:
                in_box(ana, f": {number}")
            assert [json.loads(follower.stdout.readline())["argv"][2] for _ in batch] == [
                f": {number}" for number in batch]
        follower.terminate()


def test_the_time_is_utc(broker, ana):
    sh(ana, "true")
    logged = datetime.datetime.strptime(broker.records()[-1]["time"], "%Y-%m-%dT%H:%M:%S.%f%z")
    assert abs(datetime.datetime.now(datetime.timezone.utc) - logged).total_seconds() < 600


def test_who_can(broker, ana):
    broker.reload(policy(top={"grants": [{"users": ["ben"], "profiles": ["bare"]},
                                         {"groups": ["developers"], "profiles": ["agent"]}]}))
    row, = ana.json("policy", "who-can", "GITHUB_TOKEN", "--json")
    assert (row["groups"], row["kind"]) == (["developers"], "credential")
    assert "ana" in row["accounts"] and "ben" not in row["accounts"]
    assert "plain" in ana.ok("policy", "who-can", "LC_ALL")
    assert ana.ok("policy", "who-can", "LC_TOKEN") == "nobody can forward LC_TOKEN\n"


def test_diff(ana):
    old = ana.user.own(ana.home / "old", policy())
    new = ana.user.own(ana.home / "new", policy(
        images=["docker.io/library/busybox:latest", "debian:12", "test/*", "alpine"],
        limits={"memory": "8g", "timeout": "1h"}, network=["bridge", "none"],
        mounts=[{"path": "{home}/projects"}, {"path": "{home}/docs"},
                {"path": "{home}/.hermes", "access": "rw", "except": [".env"]}],
        top={"grants": [{"groups": ["project"], "profiles": ["other"]},
                        {"groups": ["developers"], "profiles": ["agent", "bare"]}]}))
    assert ana.json("policy", "diff", old, new, "--json") == {
        "allows": ["group project: profile other", "user ana: profile other",
                   "profile agent: the image docker.io/library/alpine:latest",
                   "profile agent: mounting {home}/.hermes/keys/auth.json",
                   "profile agent: memory up to 8g (the limit was 5g)"],
        "forbids": ["user ana: profile agent", "user ana: profile bare",
                    "profile agent: writing {home}/projects",
                    "profile agent: timeout above 1h (the limit was none)"],
        "changes": ["user ana: the default profile is other (was agent)",
                    "profile agent: the default network is bridge (was none)"]}
    assert ana.ok("policy", "diff", old, old) == "the two allow the same\n"


def test_diff_names_the_live_sandboxes_that_would_stop(broker, box, ben):
    ben.ok("start", "--name", "his", "busybox")
    ben.ok("start", "--name", "spared", "--profile", "bare", "busybox")
    renamed = policy().replace('"agent"', '"coder"')
    new = broker.dir / "new.yaml"
    new.write_text(renamed)
    stops = broker.client("root").json("policy", "diff", broker.policy, new, "--json")["stops"]
    assert sorted((s["user"], s["sandbox"]) for s in stops) == [("ana", "box"), ("ben", "his")]
    own = box.ok("policy", "diff", new)
    assert "! box of ana" in own and "only yours" in own and "his" not in own
    broker.reload(renamed)
    wait_for(lambda: len(broker.records(event="stop")) == 2, "the two stops")
    assert "no grant of profile 'agent'" in refused(box("exec", "box", "true"), "no-such-sandbox")
    assert [s["name"] for s in ben.json("ps", "--json")] == ["spared"]


@pytest.mark.parametrize("changes, words", [
    ({"limits": {"memory": 2048}}, "memory is 2048 bytes"),
    ({"limits": {"memory": "8g"}, "quota": {"memory": "6g"}}, "is more than the 6g of the quota"),
    ({"limits": {"cpus": 4}, "top": {"host": {"cpus": 2}}}, "4 is more than the 2 of the host's"),
    *(({"top": {"grants": [{"groups": ["developers"], "profiles": ["bare"]},
                           {kind: [name], "profiles": ["agent"]}]}}, f"shadowed for {who} '{name}'")
      for kind, name, who in [("users", "ana", "the user"), ("groups", "developers", "the group"),
                              ("groups", "project", "every present member of")])])
def test_check_warns_of_what_cannot_work(ana, changes, words):
    def warnings(**changes):
        file = ana.user.own(ana.home / "policy", policy(**changes))
        return ana.json("policy", "check", file, "--json")["warnings"]

    assert words not in "".join(warnings()) and words in "".join(warnings(**changes))


def test_a_refusal_says_which_grant_matched_first(new_broker):
    broker = new_broker(policy(top={"grants": [{"groups": ["project"], "profiles": ["bare"]},
                                               {"groups": ["developers"], "profiles": ["agent"]}]}))
    assert "first grant that matches counts, and that is number 1, on line" in refused(
        broker.client("ana")("run", "--profile", "agent", "busybox", "true"), "profile-not-allowed")


def test_check_warns_of_risky_grants(ana):
    risky = ana.user.own(ana.home / "risky", policy(
        images=["python:3.*", "r.example/*", "ghcr.io/*"], mounts=[{"path": "{home}"}],
        top={"grants": [{"users": ["anna"], "groups": ["devs"], "profiles": ["agent"]}]}))
    result = ana("policy", "check", risky)
    expected = ["'ghcr.io/*' is a wildcard", "whole home", "with a network", "'anna'", "'devs'"]
    assert result.returncode == 0 and len(result.stderr.splitlines()) == len(expected)
    assert all(words in line for words, line in zip(expected, result.stderr.splitlines()))
