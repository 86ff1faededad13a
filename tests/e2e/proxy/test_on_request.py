"""A host on request: who can allow one, what that opens, and when it ends."""

import json
import signal

import pytest

import wire
from harness.waiting import wait_for
from network import CLIENTS, HELD, TOKEN, curl, network_policy, secret_file, stream, told
from support import SECRET, refused

OWNER = {"hosts": ["*"], "approvers": "owner", "for": "2h"}
GROUP = {**OWNER, "approvers": {"group": "auditors"}}
EGRESS = [{"host": "api.test", "methods": ["GET"]}]
HOLD = """
server = dial(name="other.test")
server.sendall(b"GET / HTTP/1.1\\r\\nHost: other.test\\r\\n\\r\\n")
server.recv(999)
print("open")
print(ending(server))
"""


@pytest.fixture
def asking(networked, recorder):
    return lambda on_request=OWNER, *options: networked(*options, egress=EGRESS,
                                                        on_request=on_request)


def reaches(client, host="other.test"):
    return curl(client, f"https://{host}/").stdout == "ok"


def test_the_sandbox_is_told_what_to_ask_for_and_that_works(asking, recorder, internet):
    ana = asking()
    for scheme in ("https", "http"):
        answer = curl(ana, f"-i {scheme}://other.test/")
        status, *_, line = answer.stdout.splitlines()
        assert status.startswith("HTTP/1.1 403") and "gangway allow box other.test" in status
        assert line.endswith("gangway allow box other.test [host-not-allowed]")
        assert told(answer) == [("other.test", "host-not-allowed")]
    assert not recorder.connections and not internet.looked_up
    assert "gangway allow box other.test" in ana.ok("refusals", "box")
    ana.ok(*line.split("gangway ")[-1].split()[:3])
    assert reaches(ana) and not reaches(ana, "wild.test")
    rows = {row["host"]: row for row in ana.json("refusals", "--json")}
    assert "allowed_until" in rows["other.test"] and "allowed_until" not in rows["wild.test"]
    assert ana.json("ps", "--json")[0]["approvals"][0]["host"] == "other.test"


def test_it_is_for_one_sandbox(asking):
    ana = asking()
    ana.ok("allow", "box", "https://OTHER.test./a/page")
    assert reaches(ana)
    assert "on request" in ana.ok("run", CLIENTS, "curl", "-sS", "https://other.test/")


def test_users_see_only_their_own_refusals_and_those_of_sandboxes_that_have_ended(asking):
    ana = asking()
    ben = ana.broker.client("ben")
    ben.ok("run", CLIENTS, "curl", "-sS", "https://wild.test/")
    curl(ana, "-X POST https://api.test/")
    assert [(row["host"], row["on_request"]) for row in ben.json("refusals", "--json")] == [
        ("wild.test", False)]
    assert [row["reason"] for row in ana.json("refusals", "--json")] == ["method-not-allowed"]
    refused(ben("refusals", "box"), "no-such-sandbox")


@pytest.mark.parametrize("how", ["lapse", "revoke", "hosts", "approvers", "for"])
def test_its_end_cuts_what_is_open(asking, how):
    ana = asking()
    ana.ok("allow", "box", "other.test", "--for", "1h")
    with stream(ana, HOLD) as holder:
        if how == "revoke":
            ana.ok("revoke", "box", "other.test")
        elif how == "lapse":
            ana.ok("allow", "box", "other.test", "--for", "1s")
        else:
            change = {"hosts": ["wild.test"], "approvers": GROUP["approvers"], "for": "1s"}[how]
            ana.broker.reload(network_policy(egress=EGRESS, on_request={**OWNER, how: change}))
        assert holder.stdout.readline() == "reset\n"
    assert not reaches(ana)
    assert "approvals" not in ana.json("ps", "--json")[0]


def test_its_lapse_leaves_the_administrators_key(asking, recorder):
    ana = asking()
    held = {"API_TOKEN": {"hosts": ["api.test"], "file": str(secret_file(ana.broker, SECRET))}}
    ana.broker.reload(network_policy(egress=EGRESS, on_request=OWNER, held=held))
    ana.ok("allow", "box", "other.test", "--for", "1h")
    with stream(ana, HOLD + "print(use(dial(443)))", "-e", "API_TOKEN") as holder:
        ana.ok("allow", "box", "other.test", "--for", "1s")
        assert holder.stdout.read() == "reset\nok\n"
    assert recorder.requests[-1].field("Api-Key") == SECRET


def test_it_survives_a_restart_and_so_does_its_revocation(asking):
    ana = asking()
    for host in ("other.test", "wild.test"):
        ana.ok("allow", "box", host)
    ana.ok("revoke", "box", "wild.test")
    ana.broker.stop(signal.SIGKILL)
    ana.broker.start()
    wait_for(lambda: reaches(ana), "the approved host")
    assert not reaches(ana, "wild.test")
    refused(ana("revoke", "box", "wild.test"), "no-such-approval")


def test_it_opens_no_private_address_lifts_no_rule_and_carries_no_credential(asking, recorder):
    ana = asking(OWNER, *TOKEN)
    ana.ok("allow", "box", "inside.test")
    assert told(curl(ana, "https://inside.test/")) == [("inside.test:443", "address-not-allowed")]
    assert "rules of its own" in refused(ana("allow", "box", "api.test"), "host-not-allowed")
    assert "method-not-allowed" in curl(ana, "-X POST https://api.test/").stdout
    ana.ok("allow", "box", "other.test")
    assert curl(ana, '-H "Api-Key: $API_TOKEN" https://other.test/').stdout == "ok"
    assert [SECRET in request.field("Api-Key") for request in recorder.requests] == [False]
    assert curl(ana, "-m 5 other.test:7000").returncode and 7000 not in recorder.connections


def test_a_rule_that_comes_later_is_not_lifted_either(asking):
    ana = asking()
    ana.ok("allow", "box", "other.test")
    ana.broker.reload(network_policy(
        egress=[*EGRESS, {"host": "other.test", "methods": ["GET"]}], on_request=OWNER))
    assert "method-not-allowed" in curl(ana, "-X POST https://other.test/").stdout


def test_a_refused_hello_carries_no_request_for_an_allowed_host(asking, recorder):
    answer = curl(asking(), "-H 'Host: api.test' https://other.test/")
    assert "on request" in answer.stdout and not recorder.connections


def approve(client, host, duration=0):
    return wire.ask(client, wire.message(wire.APPROVE, 2**32 - 1, "box", host,
                                         duration.to_bytes(8, "little"), False))


def test_the_broker_holds_each_bound(asking):
    ana = asking({**OWNER, "hosts": ["*.wild.test"]})
    for host, duration, code in [
            ("other.test", 0, "host-not-allowed"), ("*.wild.test", 0, "bad-name"),
            ("a.wild.test ports=22 hosts=b.wild.test", 0, "bad-name"),
            ("a.wild.test", 7200001, "limit-exceeded"), ("a.wild.test", 2**63, "limit-exceeded"),
            ("a.wild.test", 7200000, "done")]:
        assert approve(ana, host, duration) == code, host
    assert approve(ana.broker.client("ben"), "b.wild.test") == "no-such-sandbox"
    assert len(ana.broker.await_records(6, event="approval", decision="deny")) == 6
    assert curl(ana, "https://other.test/").returncode == 6  # as without on_request


def test_without_the_key_nothing_can_be_allowed(networked):
    assert "on_request" in refused(networked()("allow", "box", "wild.test"), "host-not-allowed")


def test_a_group_approves_and_all_of_it_is_on_record(asking):
    ana = asking(GROUP)
    audrey, ben = (ana.broker.client(name) for name in ("audrey", "ben"))
    advice = curl(ana, "https://other.test/").stdout
    assert "group auditors" in advice
    refused(ana("allow", "box", "other.test"), "not-permitted")
    refused(ben("allow", "--owner", "ana", "box", "other.test"), "no-such-sandbox")
    audrey.ok(*advice.split("gangway ")[-1].split()[:3], "--for", "30m")
    assert reaches(ana)
    ben.ok("start", "--name", "box", CLIENTS)
    assert "--owner" in refused(audrey("allow", "box", "wild.test"), "bad-name")
    audrey.ok("allow", "--owner", "ben", "box", "wild.test")
    assert reaches(ben, "wild.test") and not reaches(ana, "wild.test")
    ana.ok("revoke", "box", "other.test")

    def egress(*words):
        return audrey.ok("audit", "egress", "--log-dir", ana.broker.logs, "--user", "ana", *words)

    assert [(a["user"], a["action"], a["host"], bool(a["until"]))
            for a in json.loads(egress("--json"))["approvals"]] == [
        ("audrey", "allowed", "other.test", True), ("ana", "revoked", "other.test", False)]
    assert "audrey allowed other.test for ana's sandbox box" in egress()
    assert "allowed wild.test for ben's sandbox" in audrey.ok("audit", "list", "--log-dir",
                                                              ana.broker.logs)


def test_nothing_is_allowed_unless_its_record_is_on_disk(world, preloaded, new_proxy, recorder):
    flag = world.directory("flag") / "fail"
    broker = new_proxy(preloaded(FAIL_SYNC_WHILE=flag))
    broker.reload(network_policy(egress=EGRESS, held=HELD, on_request=OWNER))
    ana = broker.client("ana")
    ana.ok("start", "--name", "box", CLIENTS)
    flag.touch()
    refused(ana("allow", "box", "other.test"), "audit-unavailable")
    flag.unlink()
    wait_for(lambda: ana("exec", "box", "true").returncode == 0, "the log")
    assert not reaches(ana)


@pytest.mark.parametrize("value, words", [
    ({"hosts": ["*"]}, "approvers"), ({"approvers": "owner"}, "hosts"),
    ({"hosts": ["*"], "approvers": "auditors"}, "{group: NAME}"),
    ({"hosts": ["*"], "approvers": {"group": ""}}, "group"),
    ({"hosts": ["10.0.0.1"], "approvers": "owner"}, "example.org"),
    ({**OWNER, "for": 0}, "for")])
def test_a_doubtful_key_is_refused(ana, value, words):
    path = ana.user.own(ana.home / "policy.yaml", network_policy(on_request=value))
    result = ana("policy", "check", path)
    assert result.returncode and words in result.stderr, result.stderr


def test_show_and_diff_have_it(ana):
    old, new = (ana.user.own(ana.home / name, network_policy(**changes)) for name, changes in
                (("old", {}), ("new", {"on_request": GROUP, "docker_socket": True})))
    changes = ana("policy", "diff", old, new).stdout
    assert "if the group auditors allows it, reaching *" in changes and "--docker" in changes
    ana.broker.reload(new.read_text())
    assert "*: allowed by the group auditors, for up to 2h" in ana.ok("policy", "show")
