"""Each remedy that a refusal names is followed, and then the request works."""

import json
import re

import pytest
import yaml

from harness.keyboard import Keyboard
from harness.world import REPO
from support import PROFILE, SECRET, policy, refused


def merged(profile, lines):
    if isinstance(profile, dict):
        return {**profile, **{key: merged(profile[key], more) if key in profile else more
                              for key, more in lines.items()}}
    return profile + lines if isinstance(profile, list) else lines


def advised(stderr):
    return yaml.safe_load("\n".join(re.findall(r"^gangway:   (.*)", stderr, re.M)))


def test_all_that_is_refused_is_named_with_the_lines_that_allow_it(new_broker):
    narrow = {**PROFILE, "images": ["debian:12"], "user": ["caller"], "network": ["bridge"],
              "ports": False}
    broker = new_broker(policy(**narrow))
    ana = broker.client("ana")
    data = ana.user.own(ana.home / "my data, 1")
    request = ["run", "--user", "root", "--network", "none", "--pids", "9999", "-p", "0:80",
               "-e", "ANTHROPIC_MODEL=m", "-e", "MAX_TOKENS=4096", "-e", f"OTHER_API_KEY={SECRET}",
               "-v", f"{data}:/data", "busybox", "sh", "-c",
               "echo $ANTHROPIC_MODEL $MAX_TOKENS $OTHER_API_KEY"]
    said = refused(ana(*request), "ports-not-allowed")
    codes = re.findall(r"\[([a-z-]+)\]$", said.partition("to allow it")[0], re.M)
    assert codes == ["ports-not-allowed", "image-not-allowed", "user-not-allowed",
                     "network-not-allowed", "limit-exceeded", "mount-not-allowed",
                     *3 * ["env-not-allowed"]]
    explained = json.loads(ana("explain", "--json", *request).stdout)
    assert [refusal["code"] for refusal in explained["refusals"]] == codes
    assert yaml.safe_load("\n".join(explained["policy"])) == advised(said)
    assert advised(said)["env"]["plain"] == ["ANTHROPIC_MODEL", "MAX_TOKENS"]
    broker.reload(policy(**merged(narrow, advised(said.replace("ITS-HOST", "api.test")))))
    assert re.fullmatch(r"m 4096 gangway_held_\w+\n", ana.ok(*request))
    record, = broker.records(event="run", decision="allow")
    assert [entry["kind"] for entry in record["env"]] == ["plain", "plain", "held"]


def test_a_list_that_is_advised_keeps_its_default(new_broker):
    profile = {"images": ["busybox"]}
    ana = new_broker(json.dumps({"version": 1, "profiles": {"agent": profile}, "grants": [
        {"groups": ["developers"], "profiles": ["agent"]}]})).client("ana")
    said = refused(ana("run", "--user", "root", "busybox", "true"), "user-not-allowed")
    assert advised(said) == {"user": ["caller", "root"]}


def test_advice_does_not_widen_a_host_that_is_listed_narrowly(new_broker):
    egress = [{"host": "huggingface.co", "methods": ["GET"]}]
    ana = new_broker(policy(network=["none", "proxy"], egress=egress)).client("ana")
    said = refused(ana("run", "-e", f"HF_TOKEN={SECRET}", "busybox", "true"), "env-not-allowed")
    assert advised(said) == {"env": {"held": {"HF_TOKEN": {"hosts": ["huggingface.co"]}}}}


def test_a_key_that_signs_is_advised_to_be_held_with_its_parts(ana):
    said = refused(ana("run", "-e", f"AWS_SECRET_ACCESS_KEY={SECRET}", "busybox", "true"),
                   "env-not-allowed")
    assert advised(said)["env"] == {"held": {"AWS_ACCESS_KEY_ID": {"hosts": ["ITS-HOST"], "aws": {
        "secret": "AWS_SECRET_ACCESS_KEY", "session": "AWS_SESSION_TOKEN"}}}}


def test_a_longer_timeout_is_advised_only_below_the_ceiling(new_broker):
    ana = new_broker(policy(limits={"timeout": "1s"})).client("ana")
    assert "with --timeout" in ana("run", "--timeout", "0.2s", "busybox", "sleep", "9").stderr
    assert "allows no longer" in ana("run", "busybox", "sleep", "9").stderr


def test_no_line_is_advised_for_what_no_policy_allows(ana):
    said = refused(ana("run", "-v", "/proc:/p", "-e", "EDITOR=vi", "busybox"), "mount-forbidden")
    assert advised(said) == {"env": {"plain": ["EDITOR"]}}


@pytest.mark.parametrize("name, advice", [
    ("ANTHROPIC_API_KEY", "hold it under env.held"), ("EDITOR", "list it under env.plain"),
    ("ANTHROPIC_MODEL", "exact name under env.plain"), ("MAX_TOKENS", "name under env.plain")])
def test_a_key_is_to_be_held_and_a_setting_listed(ana, name, advice):
    assert advice in refused(ana("run", "-e", f"{name}=value", "busybox"), "env-not-allowed")


def test_more_processes_are_advised_only_below_the_ceiling(new_broker):
    ana = new_broker(policy(limits={"pids": 20})).client("ana")
    swarm = ("sh", "-c", "for i in $(seq 30); do sleep 60 & done")
    assert "up to --pids 20" in ana("run", "--pids", "10", "busybox", *swarm).stderr
    ana.ok("start", "--name", "box", "busybox")
    assert "raise limits.pids of profile 'agent' above 20" in ana("exec", "box", *swarm).stderr


def test_the_shipped_policy_takes_a_terminals_usual_variables(new_broker):
    shipped = yaml.safe_load((REPO / "debian/policy.yaml").read_text())["profiles"]["default"]
    ana = new_broker(policy(env={"plain": shipped["env"]["plain"]})).client("ana")
    names = [word for name in ("LANG", "CI", "TZ", "COLORTERM") for word in ("-e", f"{name}=x")]
    ana.ok("start", "--name", "box", *names, "busybox")
    for own, inside in (("tmux-256color", "tmux-256color"), ("xterm-kitty", "xterm-256color")):
        for words in (("run", "-it", "busybox"), ("exec", "-it", "box")):
            with Keyboard(ana, *words, "sh", "-c", "echo [$TERM]", env={"TERM": own}) as keyboard:
                keyboard.expect(f"[{inside}]")


@pytest.mark.parametrize("words, advice", [("export x", "'cp'"), ("import x", "FROM scratch"),
                                           ("system df", "'gangway images'")])
def test_dockers_other_commands_name_a_way(ana, words, advice):
    ana.program = ana.program.parent / "gangway-docker"
    assert advice in ana(*words.split()).stderr
