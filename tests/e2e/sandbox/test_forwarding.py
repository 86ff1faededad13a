"""What crosses into a sandbox, and what is on record before it does."""

import hashlib
import hmac
import os
import subprocess
from pathlib import Path

import pytest

import wire
from support import SECRET, in_box, policy, refused, sh, unix_server

TOKEN = {"GITHUB_TOKEN": SECRET}


def test_only_what_was_asked_for_crosses(new_broker):
    env = {"credentials": ["GITHUB_TOKEN", "NPM_TOKEN"], "plain": ["CI"], "set": {"CI": "1"}}
    ana = new_broker(policy(env=env)).client("ana")
    result = ana("run", "-e", " GITHUB_TOKEN ", "-e", "GITHUB_TOKEN", "-e", "UNSET", "-e", "CI=0",
                 "busybox", "env", env={**TOKEN, "NPM_TOKEN": "unasked"})
    seen = dict(line.split("=", 1) for line in result.stdout.splitlines())
    assert seen.keys() == {"GITHUB_TOKEN", "CI", "HOME", "HOSTNAME", "PATH"}
    assert (seen["GITHUB_TOKEN"], seen["CI"], seen["HOME"]) == (SECRET, "1", "/home/ana")
    assert "leaving out CI" in result.stderr


def test_the_record_has_the_name_and_a_keyed_fingerprint(broker, ana):
    sh(ana, f"echo {SECRET} https://u:hunter2@h/ less", "-e", "GITHUB_TOKEN", "-e", "PAGER=less",
       env=TOKEN)
    key = (broker.dir / "state" / "fingerprint.key").read_bytes()
    record, = broker.records(event="run", decision="allow", user="ana", profile="agent")
    assert record["env"][0] == {
        "name": "GITHUB_TOKEN", "kind": "credential", "source": "shell",
        "fingerprint": "hmac-sha256:" + hmac.new(key, SECRET.encode(), "sha256").hexdigest()}
    assert (record["env"][1]["kind"], record["env"][1]["source"]) == ("plain", "argument")
    assert record["argv"][2] == "echo [redacted] https://u:[redacted]@h/ less"
    assert record["policy"] == "sha256:" + hashlib.sha256(broker.policy.read_bytes()).hexdigest()
    assert [r["event"] for r in broker.records()][-3:] == ["run", "exit", "stop"]
    lines = (broker.logs / "audit.jsonl").read_bytes().splitlines()
    assert [r["prev"] for r in broker.records()[1:]] == [
        "sha256:" + hashlib.sha256(line).hexdigest() for line in lines[:-1]]


def test_nothing_runs_unless_its_record_was_synced(world, preloaded):
    switch = world.directory("switch") / "on"
    ana = preloaded(FAIL_SYNC_WHILE=switch).client("ana")
    project = ana.user.own(ana.home / "projects")
    ana.ok("start", "--name", "box", "-v", f"{project}:/p", "busybox")
    switch.touch()
    refused(in_box(ana, "touch /p/ran"), "audit-unavailable")
    refused(ana("run", "-v", f"{project}:/p", "busybox", "touch", "/p/ran"), "audit-unavailable")
    switch.unlink()
    assert in_box(ana, "ls /p").stdout == ""


def test_a_value_is_in_no_command_line_engine_request_or_file(broker, ana, engine):
    held, passed = SECRET + "-held", SECRET + "-passed"
    ana.ok("start", "--name", "box", "-e", f"NPM_TOKEN={held}", "busybox")
    in_box(ana, f": {held}")
    with ana.popen("exec", "-i", f"-eGITHUB_TOKEN={passed}", "box", "sh", "-c",
                   "echo $NPM_TOKEN $GITHUB_TOKEN; cat", stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == f"{held} {passed}\n"
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            assert SECRET.encode() not in subprocess.run(["cat", path], capture_output=True).stdout
        assert SECRET not in engine.docker("inspect", *engine.containers())
        found = subprocess.run(["grep", "-rlF", "-D", "skip", "--exclude-dir=usr", SECRET,
                                engine.dir, broker.dir], capture_output=True)
        assert found.stdout == b""


@pytest.mark.parametrize("option", ["AWS_SECRET", f"AWS_SECRET={SECRET}", f"LC_TOKEN={SECRET}"])
def test_a_value_that_may_not_cross_never_leaves_the_launcher(broker, ana, option):
    sent, tap = [], broker.dir / "tap.sock"

    def forward(connection):
        with wire.connect(ana) as upstream:
            sent.append(connection.recv(1 << 20))
            upstream.sendall(sent[-1])
            connection.sendall(upstream.makefile("rb").read())

    with unix_server(tap, forward):
        tap.chmod(0o666)
        result = ana("run", "-e", "GITHUB_TOKEN", "-e", option, "busybox", "echo", SECRET,
                     env={"AWS_SECRET": SECRET, "GANGWAY_SOCKET": str(tap), **TOKEN})
    name = option.split("=")[0]
    assert "profiles.agent.env" in refused(result, "env-not-allowed")
    assert name.encode() in sent[-1] and SECRET.encode() not in b"".join(sent)
    record, = broker.records(decision="deny", reason="env-not-allowed")
    assert record["env"][1]["name"] == name and record["argv"] == ["echo", "[redacted]"]


def test_unlisted_names_can_be_dropped(new_broker):
    broker = new_broker(policy(env={"unlisted": "drop"}))
    result = broker.client("ana")("run", "-e", "OTHER=1", "busybox", "sh", "-c", "echo =$OTHER=")
    assert result.stdout == "==\n" and "leaving out OTHER" in result.stderr
    assert broker.records(event="run", env=[], dropped=["OTHER"])


def test_a_bad_name_is_refused_without_being_repeated(ana):
    assert SECRET not in refused(ana("run", "-e", SECRET, "busybox", "true"), "bad-env-name")


def test_the_shell_comes_before_dotenv(broker, box):
    box.user.own(box.home / ".config/gangway/.env",
                 f"\ufeffexport V_A = 'file'\r\nV_B=\"two\\nlines\" # c\r\n{SECRET}\r\nV_C=x\r\n")
    result = in_box(box, 'echo "$V_A|$V_B|$V_C|"', "-e", "V_A", "-e", "V_B", "-e", "V_C",
                    env={"V_A": "shell", "V_C": ""})
    assert result.stdout == "shell|two\nlines||\n"
    assert "line 3" in result.stderr and SECRET not in result.stderr
    assert "V_C is empty in your shell" in result.stderr
    sources = [v["source"] for v in broker.records(event="exec")[0]["env"]]
    assert sources == ["shell", "dotenv", "shell"]


def test_a_missing_dotenv_stops_nothing(box):
    assert in_box(box, "true", "-e", "V_A").stderr == ""
    os.mkfifo(box.home / "fifo")
    assert in_box(box, "true", "-e", "V_A", "--dotenv", "fifo").returncode == 0
    for path in ("absent", broker_only(box)):
        result = in_box(box, "echo ran", "-e", "V_A", "--dotenv", path)
        assert result.stdout == "ran\n" and f"cannot read {path}" in result.stderr


def broker_only(client):
    return client.broker.dir / "state" / "signing.key"


def test_a_value_lasts_for_its_command_or_for_its_sandbox(ana):
    ana.ok("start", "--name", "box", "-e", "V_A=held", "busybox")
    assert in_box(ana, "echo $V_A $V_B", "-eV_B=1", "-eV_B=2", "-eV_A=own").stdout == "own 2\n"
    assert in_box(ana, "echo $V_A $V_B").stdout == "held\n"


def test_a_held_value_stays_out_of_the_log_after_its_sandbox_has_gone(broker, ana):
    ana.ok("start", "--name", "box", "-e", f"NPM_TOKEN={SECRET}", "busybox")
    ana.ok("stop", "box")
    refused(in_box(ana, f": {SECRET}"), "no-such-sandbox")
    assert SECRET not in str(broker.records())
