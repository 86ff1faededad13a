"""The policy is the law, whichever client asks."""

import json
import os
import shlex
import signal
import socket
import subprocess

import pytest

import wire
from harness.broker import Client
from harness.waiting import freeze, wait_for
from harness.world import User
from support import SECRET, policy, refused, sh

DENIALS = [
    ("image-not-allowed", ["alpine"], {"image": "alpine"}),
    ("bad-image", ["a/../b"], {"image": "a/../b"}),
    ("env-not-allowed", ["-e", f"X={SECRET}", "busybox"], {"env": [("X", SECRET)]}),
    ("profile-not-allowed", ["--profile", "other", "busybox"], {"profile": "other"}),
    ("user-not-allowed", ["--profile=bare", "--user=root", "busybox"],
     {"profile": "bare", "user": "root"}),
    ("network-not-allowed", ["--network", "host", "busybox"], {"network": "host"}),
    ("limit-exceeded", ["--memory", "6g", "busybox"], {"memory": 6 << 30}),
    ("bad-name", ["--name", "../x", "busybox"], {"name": "../x"}),
    ("mount-not-allowed", ["-v", "/etc:/x", "busybox"], {"mounts": [("/etc", "/x", 0, 0)]}),
]


@pytest.mark.parametrize("code, words, fields", DENIALS, ids=[row[0] for row in DENIALS])
def test_the_launcher_explain_and_a_raw_client_agree(broker, ana, code, words, fields):
    refused(ana("run", *words, "true"), code)
    assert wire.ask(ana, wire.request(**fields)) == code
    explained = ana("explain", "--json", "run", *words, "true")
    assert explained.returncode == 125 and json.loads(explained.stdout)["reason"] == code
    assert [r["reason"] for r in broker.records(event="run", user="ana")] == [code] * 2
    assert SECRET not in str(broker.records())


def test_a_raw_client_gets_no_more_than_the_launcher_can_ask(ana):
    assert wire.ask(ana, wire.request()) == "done"
    for code, fields in [("capability-not-allowed", {"user": "root", "capabilities": 1 << 21}),
                         ("capability-not-allowed", {"capabilities": 1}),
                         ("bad-env-name", {"env": [("V_A=B", "x")]}),
                         ("bad-request", {"env": [("V_A", "x"), ("V_A", "y")]}),
                         ("too-large", {"env": [("V_A", "x" * (128 << 10))]})]:
        assert wire.ask(ana, wire.request(**fields)) == code


def test_who_is_refused(broker, world):
    refused(broker.client("guest")("run", "busybox", "true"), "no-grant")
    refused(broker.client("root")("run", "busybox", "true"), "root-caller")
    ana = world.users["ana"]
    for user, code in [(User("", ana.uid, (), ana.home), "no-grant"),
                       (User("", ana.uid, (0, *ana.groups), ana.home), "root-caller"),
                       (User("", 4242, ana.groups, world.root), "no-account")]:
        refused(Client(broker, user)("run", "busybox", "true"), code)
        assert broker.records(uid=user.uid, reason=code)


@pytest.mark.parametrize("data, code", [
    (b"GET / HTTP/1.0\r\n\r\n", "bad-request"),
    (wire.request()[:-3], "bad-request"),
    (wire.frame(wire.request()[8:] + b"x"), "bad-request"),
    (wire.request(operation=99), "bad-request"),
    (wire.frame(b"", kind=9), "bad-request"),
    (wire.frame(b"", version=1), "bad-version"),
    (wire.frame(b"")[:4] + b"\xff\xff\xff\x7f", "too-large"),
], ids=["http", "truncated", "trailing", "operation", "type", "version", "oversized"])
def test_bad_requests(broker, ana, data, code):
    assert wire.ask(ana, data) == code
    assert broker.records(event="request", reason=code)


def test_a_request_with_descriptors_is_refused(ana):
    with wire.connect(ana) as connection:
        socket.send_fds(connection, [wire.request()], [0])
        assert wire.answer(connection) == "bad-request"


def test_stalled_connections_end_and_hold_up_only_their_owner(ana, ben):
    stalled = wire.connect_many(ana, 128)
    stalled[0].sendall(wire.request()[:20])
    refused(ana("ps"), "busy")
    assert sh(ben, "echo served") == "served\n"
    for connection in stalled:
        with connection:
            assert wire.answer(connection) == "request-timeout"
    wait_for(lambda: ana("ps").returncode == 0, "a free connection")


def test_a_stopped_broker(broker, ana):
    freeze(broker.process.pid)
    refused(ana("run", "busybox", "true"), "broker-unavailable")
    broker.process.send_signal(signal.SIGCONT)
    assert broker.stop() == 0
    assert "start gangwayd" in refused(ana("run", "busybox", "true"), "broker-unavailable")
    assert broker.records(event="broker-stop", cause="signal")


@pytest.mark.parametrize("spoil", [
    lambda b: b.policy.chmod(0o666), lambda b: b.policy.chmod(0o664),
    lambda b: os.chown(b.policy, 62001, 0), lambda b: b.policy.parent.chmod(0o777),
    lambda b: os.chown(b.policy.parent, 62001, 0),
], ids=["others", "group", "owner", "directory", "directory-owner"])
@pytest.mark.parametrize("linked", [False, True])
def test_a_policy_that_others_could_change_is_refused(world, new_broker, spoil, linked):
    broker = new_broker(start=False)
    broker.policy = broker.policy.rename(world.directory("etc") / "policy.yaml")
    spoil(broker)
    if linked:
        (broker.dir / "link").symlink_to(broker.policy)
        broker.policy = broker.dir / "link"
    with pytest.raises(RuntimeError, match="someone other than root can change"):
        broker.start()


def test_a_bad_reload_leaves_the_old_policy(broker, ana):
    broker.policy.chmod(0o600)
    broker.reload("version: 1\ngrnats: []\n")
    assert "policy.yaml:2:1: unknown key 'grnats'" in broker.stderr()
    assert sh(ana, "echo still") == "still\n"
    broker.reload("version: 1\ngrants: []\n")
    refused(ana("run", "busybox", "true"), "no-grant")
    assert ana.json("policy", "show", "--json")["grants"] == []


def test_a_second_broker_cannot_take_the_directories(broker, ana):
    second = subprocess.run(broker.command(), capture_output=True, text=True)
    assert second.returncode == 1 and "another gangwayd" in second.stderr
    assert ana.json("ps", "--json") == []


def test_policy_check_and_show(ana):
    good = ana.user.own(ana.home / "good.yaml", policy(network=["none"], images=["busybox"]))
    bad = ana.user.own(ana.home / "bad.yaml", "version: 1\ngrants: {}\n")
    assert ana.json("policy", "check", good, "--json")["warnings"] == []
    result = ana("policy", "check", bad)
    assert result.returncode == 1 and f"{bad}:2:9: grants needs a list" in result.stderr
    assert "GITHUB_TOKEN, NPM_TOKEN" in ana.ok("policy", "show")
    assert ana.json("policy", "show", "--json")["profiles"]["bare"]["limits"]["pids"] == 256


def test_explain_gives_a_docker_line_that_makes_the_same_sandbox(broker, ana, engine):
    script = "id -u; id -G; grep -E 'Cap|NoNew' /proc/self/status; df /tmp /run; echo $HOME"
    answer = broker.client("root").json("explain", "--json", "--as", "ana", "run", "busybox", "sh",
                                        "-c", script)
    assert answer["decision"] == "allow" and "profile 'agent'" in answer["rule"]
    assert not broker.records(event="run")
    assert engine.docker(*shlex.split(answer["docker"])[1:]) == sh(ana, script)
    assert SECRET not in ana.ok("explain", "start", "-e", f"NPM_TOKEN={SECRET}", "busybox")
