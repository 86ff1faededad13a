"""gangway agent, with a stand-in for each agent. tests/clients has the real ones."""

import json
import re

import pytest
import yaml

from checkouts import Checkout
from harness import images
from harness.keyboard import Keyboard
from support import SECRET, policy, refused, shipped_agents_policy

KEYS = {"claude": "ANTHROPIC_API_KEY", "codex": "OPENAI_API_KEY", "gemini": "GEMINI_API_KEY"}
KEY = {"ANTHROPIC_API_KEY": SECRET}
# What it installs runs its last argument as shell text, or is a shell.
NPM = b"""#!/bin/sh
[ "$1" = install ] || exit 0
echo installing $3
name=${3#*/}; name=/bin/${name%-c*}
printf '#!/bin/sh\\nexport ARGS="$*"; for last; do :; done
case $last in -*) exec sh;; *) exec sh -c "$last";; esac\\n' >$name; chmod +x $name
"""
DOCKER = ("usr/local/bin/docker", "usr/local/libexec/docker/cli-plugins/docker-compose")


@pytest.fixture(scope="module")
def bases(world, engine):
    engine.import_image(images.busybox(world, {"bin/npm": NPM}), "node:24")
    engine.import_image(images.busybox(world, dict.fromkeys(DOCKER, b"")), "docker:29-cli")


@pytest.fixture
def broker(new_broker, new_proxy, bases):
    return new_proxy(new_broker(shipped_agents_policy()))


@pytest.fixture
def agent(ana, project):
    def run(*words, env=KEY, cwd=project, **options):
        return ana("agent", *words, env=env, cwd=cwd, **options)
    return run


@pytest.mark.parametrize("name", KEYS)
def test_one_command_builds_once_holds_the_key_and_works_in_a_draft(ana, project, agent, name):
    ana.user.own(ana.home / ".gitconfig", "[user]\nname = Ana Núñez\nemail = ana@example.org\n")
    env = {KEYS[name]: SECRET}
    first = agent(name, f"""ls /{DOCKER[1]} >&2; echo $GIT_AUTHOR_NAME $GIT_COMMITTER_EMAIL $(id -u)
        cat; echo ${KEYS[name]} >made; touch ~/kept; exit 3""", env=env, input="piped\n")
    assert (first.returncode, first.stdout) == (
        3, f"Ana Núñez ana@example.org {ana.user.uid}\npiped\n"), first.stderr
    assert "installing @" in first.stderr and f"gangway draft diff app-{name}" in first.stderr
    assert not list(project.iterdir())
    second = agent(name, "cat made ~/kept; echo $ARGS", env=env)
    assert second.stdout.startswith("gangway_held_") and "installing" not in second.stderr
    assert re.search(r"--(dangerously|yolo)", second.stdout)
    assert "going on in the draft" in second.stderr
    assert ana.shell(f"grep -r {SECRET} .").returncode == 1
    assert "installing" in agent("--rebuild", name, "true", env=env).stderr


def test_a_draft_with_nothing_to_apply_starts_from_the_checkout_as_it_is_now(ana, project, agent):
    checkout = Checkout(ana, project)
    checkout.host("echo out/ >.gitignore; mkdir gone; touch gone/x")
    agent("claude", "echo mine | tee file new; mkdir out; echo built >out/x")
    ana.ok("draft", "apply", "app-claude", umask=0o077)
    head = checkout.host("""echo two | tee file >new; rm -r gone; mkdir -m 0 shut; ln -s file link
        git commit -qam two; git rev-parse HEAD""")
    assert agent("claude", "cat link new out/x .git/refs/heads/main; ls", umask=0o077).stdout == (
        f"two\ntwo\nbuilt\n{head}file\nlink\nnew\nout\n")
    listed = ana.json("draft", "diff", "--json", "app-claude")
    assert not listed["files"] + listed["branches"]
    checkout.host(f"git -C {listed['path']} fsck")
    agent("claude", "echo three >file")
    assert ana.ok("draft", "apply", "app-claude").split() == ["changed", "file"]
    namesake = ana.user.own(ana.home / "projects/other/app")
    assert agent("claude", "ls", cwd=namesake).stdout == ""
    agent("--mount-cwd", "claude", "touch direct")
    assert (project / "direct").exists() and len(ana.json("draft", "ls", "--json")) == 2


def test_its_terminal_outlasts_the_connection(ana, project, agent):
    agent("claude", "true")

    def terminal():
        return Keyboard(ana, "agent", "claude", env={**KEY, "TERM": "xterm"}, cwd=project)

    first = terminal()
    first.type("kept=7; stty size; echo $TERM-$((kept * 6))\n")
    first.expect("xterm-42")
    first.hang_up()
    first.process.wait(30)
    assert "gangway attach app-claude" in refused(agent("claude", "true"), "still-running")
    second = terminal()
    second.type("echo $((kept * 7))\n")
    second.expect("49")
    second.type("\x10\x11")
    second.expect("it runs on")
    assert second.process.wait(30) == 0
    third = terminal()
    third.type("echo $((kept * 8))\n")
    third.expect("56")
    third.type("exit 5\n")
    third.expect("gangway draft diff app-claude")
    assert third.process.wait(30) == 5 and not ana.json("ps", "--json")


def test_the_administrators_image_needs_no_build(world, engine, ana, agent):
    engine.import_image(images.busybox(world, {"bin/codex": b"#!/bin/sh\necho ours\n"}),
                        "gangway-agent-codex")
    try:
        assert agent("codex", env={"OPENAI_API_KEY": SECRET}).stdout == "ours\n"
        assert not ana.json("images", "--json")
    finally:
        engine.docker("rmi", "gangway-agent-codex")


def merged(old, new):
    if isinstance(old, dict):
        return {**old, **{key: merged(old.get(key), value) for key, value in new.items()}}
    return list(old) + [item for item in new if item not in old] if isinstance(old, list) else new


def test_one_refusal_has_all_the_lines_that_the_policy_lacks(ana, agent):
    bare = {"images": ["busybox"]}
    text = {**json.loads(policy()), "profiles": {"bare": bare},
            "grants": [{"groups": ["developers"], "profiles": ["bare"]}]}
    ana.broker.reload(json.dumps(text))
    words = ("--docker", "claude", "echo $ANTHROPIC_API_KEY")
    said = refused(agent(*words), "agent-not-allowed")
    lines = yaml.safe_load("\n".join(re.findall(r"^(?:gangway: )?  +(\w+: .*)$", said, re.M)))
    text["profiles"]["bare"] = merged(bare, lines)
    ana.broker.reload(json.dumps(text))
    result = agent(*words)
    assert result.stdout.startswith("gangway_held_"), said + result.stderr


def test_a_key_that_would_enter_the_sandbox_is_refused(ana, agent):
    ana.broker.reload(shipped_agents_policy(env={"credentials": ["ANTHROPIC_API_KEY"]}))
    assert "out of env.credentials" in refused(agent("claude", "true"), "agent-not-allowed")


def test_a_subscription_needs_asking_for_and_is_said_to_be_exposed(agent):
    assert "--login" in refused(agent("claude", "true", env={}), "no-key")
    result = agent("--login", "claude", "echo token >~/.claude/.credentials.json", env={})
    assert result.returncode == 0 and "cannot be held" in result.stderr
    assert ".credentials.json" in agent("claude", "true").stderr


SITE = "image: node:24\ncommand: [sh, -c]\nenv:\n  WHO: {}\nsetup: |\n  echo set up\n"


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_a_site_and_a_user_can_describe_one(ana, agent, saved):
    site = ana.broker.policy.parent / "agents"
    site.mkdir()
    (site / "ours.yaml").write_text(saved(SITE.format("site")))
    assert agent("ours", "echo $WHO").stdout == "set up\nsite\n"
    own = ana.user.own(ana.home / ".config/gangway/agents/ours.yaml", saved(SITE.format("ana")))
    assert agent("ours", "echo $WHO").stdout == "set up\nana\n"
    assert "claude, codex, gemini, ours" in refused(agent("../ours"), "no-such-agent")
    for text, words in [("comand: x", "command"), ("command: []", "empty"), ("", "map"),
                        ("command: x\nkey: K", "hosts"), ("command: x\nenv: {A B: 1}", "name")]:
        own.write_text(text)
        assert words in refused(agent("ours"), "bad-config")


def test_it_is_bound_to_the_checkouts_remotes(ana, project, agent):
    def repos_of(*options):
        assert agent(*options, "claude", "true").returncode == 0
        return ana.broker.records(event="run")[-1].get("repos")

    assert ana.shell("""git init -q; git remote add origin git@github.com:acme/app.git
        git remote add fork https://ana@github.com:443/ana/app/; git remote add near ../other
        git remote add deep ssh://git@git.example/a/b/c; git remote add disk file:///srv/x/y
        """, cwd=project).returncode == 0
    assert repos_of() is None
    text = json.loads(shipped_agents_policy())
    text["profiles"]["agents"]["env"]["held"]["GIT_TOKEN"] = {
        "rules": [{"host": "pypi.org", "git": {"repos": ["*"]}}]}
    ana.broker.reload(json.dumps(text))
    assert repos_of() == ["a/b/c", "ana/app", "acme/app"]
    assert repos_of("--repo", "acme/lib") == ["acme/lib"]
    # As a sandbox could.
    ana.shell("for name in $(git remote); do git remote remove $name; done; "
              "git remote add x git@github.com:acme/secret", cwd=project)
    assert repos_of() == ["a/b/c", "ana/app", "acme/app"]
    assert "leaving out acme/secret" in agent("claude", "true").stderr
    assert repos_of("--repo", "acme/secret") == ["acme/secret"] and "acme/secret" in repos_of()
