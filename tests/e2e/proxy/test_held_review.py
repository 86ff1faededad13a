"""What an administrator and an auditor are shown of mintings, git rules and rates."""

import json
from datetime import datetime

import pytest

from harness.broker import Broker
from network import BEARER, CLIENTS, curl, network_policy, python
from support import rows_of

OLD, NEW, VALUE = "1" * 40, "2" * 40, "a-minted-value"
GIT = {"host": "api.test", "git": {"repos": ["acme/*"], "push": ["refs/heads/*"], "delete": True}}
ENTRY = {"rules": [GIT], "rate": {"requests": 100, "per": "1h"}}
REF = "refs/heads/=1+<b>\u202e"


def push(ana, ref):
    line = f"{OLD} {NEW} {ref}".encode()
    python(ana, f"""
import requests
requests.post("https://api.test/acme/app.git/git-receive-pack", auth=("x", os.environ["API_TOKEN"]),
              data={b"%04x%s0000" % (len(line) + 4, line)!r})
""")


@pytest.fixture
def ana(minting, recorder):
    ana = minting(f"""echo '{{"value": "{VALUE}", "expires_in": 3600}}'""", "--repo", "acme/app",
                  entry=ENTRY, egress=["api.test", "*.wild.test"])
    push(ana, REF)
    push(ana, "refs/tags/refused")
    return ana


@pytest.fixture
def broker(ana):
    return ana.broker


def test_each_view_has_the_minting_the_repository_and_the_refs(ana, broker, audit, browser):
    moved = f"{REF} from {OLD[:12]} to {NEW[:12]}"
    shown = moved.replace("\u202e", "\\u202e")
    minted, = broker.records(event="mint")
    until = minted["expires"][:19].replace("T", " ")
    listed = audit("list")
    assert f"minted for acme/app, until {until}" in listed and shown in listed
    assert audit("list", "--event", "mint", "--json").count("\n") == 1
    row, = json.loads(audit("credentials", "--json"))
    assert [row[key] for key in ("user", "uses", "mintings", "values", "repos", "refs")] == [
        "ana", 1, 1, 1, ["acme/app"], [f"acme/app {REF}"]]
    assert ("minted 1 time(s), and sent only to api.test in 1 request(s); repositories: acme/app"
            in audit("credentials"))
    assert rows_of(audit("credentials", "--csv"))[0]["mintings"] == "1"
    traced = audit("trace", input=VALUE)
    assert f"for this sandbox, until {until} UTC" in traced and f"acme/app {shown}" in traced
    assert "refused" not in traced and "\u202e" not in traced + listed
    change, = json.loads(audit("trace", "--json", input=VALUE))["held"][0]["refs"]
    assert [change[key] for key in ("repo", "ref", "old", "new")] == ["acme/app", REF, OLD, NEW]
    assert rows_of(audit("trace", "--csv", input=VALUE))[0]["expires"] == minted["expires"]
    assert f"from {OLD[:12]} to" in rows_of(audit("report", "--csv"))[0]["pushed"]
    audit("report", "-o", "page.html")
    browser.open(broker.client("audrey").home / "page.html")
    assert browser.rows("credentials")[0]["Network"].splitlines()[:3] == [
        "only to api.test, in 1 request", "minted 1 time", "repositories: acme/app"]
    assert "refs/heads/=1+<b>" in browser.text("#records")
    assert {'gangway_mintings_total{user="ana",credential="API_TOKEN"} 1',
            'gangway_credential_uses_total{user="ana",credential="API_TOKEN"} 1',
            'gangway_pushed_refs_total{user="ana",repo="acme/app"} 1'} <= set(
                broker.client("audrey").ok("metrics").splitlines())


# From OCSF 1.5.0: what each class requires beyond the base, its activities, and the attributes that
# we use. In an attribute's shape, "!" marks what is required, and "?" a group of which one is.
PRODUCT = {"?name": str, "vendor_name": str}
ENDPOINT = {"?name": str, "?uid": str, "?hostname": str, "?ip": str, "port": int}
ACTOR = {"?user": {"?uid": str, "?name": str}}
BASE = {"!activity_id": int, "!category_uid": int, "!class_uid": int, "!type_uid": int,
        "!severity_id": range(7), "!time": int, "activity_name": str, "class_name": str,
        "status_id": range(3), "status_code": str, "message": str, "unmapped": dict,
        "!metadata": {"!version": ["1.5.0"], "!product": PRODUCT, "uid": str, "sequence": int,
                      "event_code": str, "original_time": str, "correlation_uid": str,
                      "profiles": [["host"]]}}
TRAFFIC = {"?dst_endpoint": ENDPOINT, "?src_endpoint": ENDPOINT, "actor": ACTOR,
           "traffic": {"bytes_in": int, "bytes_out": int}}
METHODS = "CONNECT DELETE GET HEAD OPTIONS POST PUT TRACE".split()
CLASSES = {
    0: (0, {}), 4001: (7, TRAFFIC), 4003: (2, {**TRAFFIC, "query": {"!hostname": str}}),
    4002: (8, {**TRAFFIC, "!http_request": {"http_method": METHODS, "url": {"?path": str}}}),
    6002: (4, {"!app": PRODUCT}),
    6003: (4, {"!actor": ACTOR, "!api": {"!operation": str}, "!src_endpoint": ENDPOINT,
               "resources": ({"?name": str, "?uid": str, "type": str},)})}


def check_shape(value, shape):
    if isinstance(shape, dict):
        inner = {key.lstrip("!?"): part for key, part in shape.items()}
        assert {key[1:] for key in shape if key[0] == "!"} <= set(value) <= set(inner)
        assert (group := {key[1:] for key in shape if key[0] == "?"}) & set(value) or not group
        for key in value:
            check_shape(value[key], inner[key])
    elif isinstance(shape, tuple):
        for item in value:
            check_shape(item, *shape)
    else:
        assert isinstance(value, shape) if isinstance(shape, type) else value in shape


def test_ocsf_has_every_record_whole_in_its_class(ana, broker, audit):
    curl(ana, f"-X PROPFIND {BEARER} https://api.test/ https://a.wild.test/ http://no_such/")
    ana("run", "not/listed")
    ana.ok("run", CLIENTS, "true")
    ana.ok("stop", "box")
    broker.stop()
    events = [json.loads(line) for line in audit("list", "--ocsf").splitlines()]
    assert [event["unmapped"] for event in events] == broker.records()
    for event in events:
        last_activity, own = CLASSES[event["class_uid"]]
        check_shape(event, {**BASE, **own})
        assert event["activity_id"] == 99 or 1 <= event["activity_id"] <= last_activity
        assert event["type_uid"] == event["class_uid"] * 100 + event["activity_id"]
        assert event["category_uid"] == event["class_uid"] // 1000
        assert event["time"] == pytest.approx(1000 * datetime.strptime(
            event["unmapped"]["time"], "%Y-%m-%dT%H:%M:%S.%f%z").timestamp(), abs=1, rel=0)
    assert {(e["unmapped"]["event"], e["type_uid"], e.get("status_id")) for e in events} >= {
        ("broker-start", 600203, None), ("policy", 99, None), ("start", 600301, 1),
        ("run", 600301, 2), ("mint", 600301, 1), ("use", 400206, 1), ("use", 400206, 2),
        ("use", 400299, 2), ("connect", 400101, 1), ("connect", 400105, 2), ("lookup", 400301, 1),
        ("traffic", 400106, None), ("stop", 600304, None), ("exit", 600399, None)}
    denied, = map(json.loads, audit("list", "--ocsf", "--reason", "ref-not-allowed").splitlines())
    assert (denied["actor"]["user"]["name"], denied["dst_endpoint"]["hostname"]) == (
        "ana", "api.test")


def test_the_policy_is_shown_and_compared_with_its_new_keys(ana, broker):
    assert (f"API_TOKEN to api.test (repos acme/*; push refs/heads/*; delete; command {broker.dir}"
            "/command; rate 100 per 1h)\n") in ana.ok("policy", "show")
    shown = ana.json("policy", "show", "--json")["profiles"]["agent"]["env"]["held"]["API_TOKEN"]
    assert (shown["rules"][0]["git"], shown["rate"], shown["command"], shown["file"]) == (
        GIT["git"], {"requests": 100, "per": 3600}, f"{broker.dir}/command", "")
    for old, new, counts in (('"refs/heads/*"', '"refs/heads/*", "refs/tags/*"', [2, 0]),
                             ('"delete": true', '"delete": false', [0, 1]),
                             ('"requests": 100', '"requests": 200', [1, 0]),
                             ('"requests": 100', '"requests": 50', [0, 1]),
                             ('"1h"', '"1m"', [1, 1])):
        files = [ana.user.own(ana.home / "a", text := broker.policy.read_text()),
                 ana.user.own(ana.home / "b", text.replace(old, new))]
        changes = ana.json("policy", "diff", "--json", *files)
        assert [len(changes["allows"]), len(changes["forbids"])] == counts, changes
    explained = ana("explain", "run", "--repo", "other/app", CLIENTS)
    assert "repos:     other/app\n" in explained.stdout
    assert "no git rule is for other/app" in ana("run", "--repo", "other/app", CLIENTS,
                                                 "true").stderr


@pytest.mark.parametrize("entry, words", [
    ({"rules": [{**GIT, "git": {"repos": ["api.test/acme/app"]}}]}, "leave the host out"),
    ({"rules": [{**GIT, "git": {"repos": ["a/b"], "push": ["refs/head/x"]}}]}, "refs/heads/"),
    ({**ENTRY, "command": "/bin/true --app 1"}, "takes no arguments"),
    ({**ENTRY, "command": "/etc/passwd"}, "give it mode 0755"),
    ({"hosts": ["sts.test"], "aws": {"secret": "SECRET"}}, "for new keys")])
def test_check_warns_of_a_likely_slip(world, entry, words):
    checker = Broker(world, None, network_policy(["api.test", "sts.test"], {"API_TOKEN": entry}))
    assert words in checker.client("root")("policy", "check", checker.policy).stderr


@pytest.mark.parametrize("other, way", [
    ({"methods": ["GET", "HEAD"]}, None),
    ({"methods": ["POST"], "paths": ["/repos/{owner}/{repo}/pulls"]}, None),
    ({}, "git-receive-pack"),
    ({"paths": ["/graphql"]}, "POST other.test/graphql"),
    ({"methods": ["PATCH"], "paths": ["/repos/*"]}, "PATCH other.test/repos/acme/x/git/refs/"),
    ({"methods": ["PUT"], "paths": ["/api/v3/repos/acme/app/pulls/*"]}, "/pulls/1/merge"),
    ({"methods": ["POST"], "paths": ["/api/v4/*"]}, "/repository/commits")])
def test_check_warns_of_another_way_to_move_refs(world, other, way):
    checker = Broker(world, None, network_policy(held={
        "API_TOKEN": {"rules": [GIT, {"host": "other.test", **other}]}}))
    said = checker.client("root")("policy", "check", checker.policy).stderr
    assert "can move refs" in said and way in said if way else "refs" not in said
