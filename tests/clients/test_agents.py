"""Claude Code, Codex and Gemini CLI from npm, through `gangway agent` under the shipped profile."""

import re
from contextlib import closing
from functools import partial

import pytest

import models
from checkouts import Checkout
from harness import images
from harness.keyboard import Keyboard
from harness.proxy import Proxy
from harness.recorder import Recorder
from support import SECRET, shipped_agents_policy

GEMINI = "gemini-2.5-flash"
# Its key, its words for one prompt, its model's path and script, and the field that has the key.
AGENTS = {
    "claude": ("ANTHROPIC_API_KEY", ["-p"], "/v1/messages", models.anthropic, "X-Api-Key"),
    "codex": ("OPENAI_API_KEY", ["exec"], "/v1/responses", models.openai, "Authorization"),
    "gemini": ("GEMINI_API_KEY", ["-m", GEMINI, "-p"],
               f"/v1beta/models/{GEMINI}:streamGenerateContent", models.google, "X-Goog-Api-Key")}
HOSTS = ["api.anthropic.com", "api.openai.com", "generativelanguage.googleapis.com"]
FETCH = "python3 -c 'import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).read())' "
COMPOSE = """
services:
  web:
    image: busybox
    command: httpd -f -h /site
    ports: ["8080:80"]
    volumes: [".:/site:ro"]
    stop_signal: SIGKILL
    healthcheck: {test: wget -q -O- localhost/file, interval: 1s}
"""


@pytest.fixture
def model(internet):
    with closing(Recorder(internet, HOSTS)) as recorder:
        recorder.routes["/page"] = lambda request: request.answer(b"the manual")
        yield recorder


@pytest.fixture(scope="module")
def agent_images(engine):
    """The administrator's. The programs are in mounts, which spares importing a gigabyte."""
    path = "/opt/agents/node/bin:/opt/agents/node_modules/.bin:/opt/docker/new/bin:/usr/bin"
    engine.import_image(images.DEBIAN, "gangway-agent-claude", f"ENV PATH={path}")
    for name in ("codex", "gemini"):
        engine.docker("tag", "gangway-agent-claude", f"gangway-agent-{name}")


@pytest.fixture
def broker(new_broker, internet, agents, docker_clients, agent_images):
    broker = new_broker(shipped_agents_policy(
        images=[*(f"gangway-agent-{name}" for name in AGENTS), "busybox"],
        mounts=[{"path": "{home}/projects", "access": "rw"},
                *({"path": str(path), "access": "ro"} for path in (agents, docker_clients))]))
    proxy = Proxy(broker, internet).start()
    broker.options = ["-v", f"{agents}:/opt/agents:ro", "-v", f"{docker_clients}:/opt/docker:ro"]
    yield broker
    assert proxy.stop() == 0, proxy.stderr()


@pytest.mark.parametrize("name", AGENTS)
def test_it_answers_edits_a_draft_and_is_allowed_a_host(ana, project, model, name):
    key, words, path, answer, field = AGENTS[name]
    checkout, heard = Checkout(ana, project), []
    checkout.host("git config user.name Ana; git config user.email ana@example.org")
    ana.user.own(project / "compose.yaml", COMPOSE)
    steps = [f"echo two >>file; git commit -qm two file; {FETCH} https://other.test/page",
             f"{FETCH} https://other.test/page"]
    if name == "claude":
        steps.append(f"docker-compose up --wait && {FETCH} http://localhost:8080/file")

    def script(results):
        heard[:] = results
        if len(results) == 1 and (advice := re.search(r"gangway (allow [\w.-]+ [\w.]+\w)",
                                                      results[0])):
            ana.ok(*advice[1].split())
        return steps[len(results)] if len(results) < len(steps) else None

    model.routes[path] = partial(answer, script=script)
    result = ana("agent", "--docker", *ana.broker.options, name, *words, "Go.", env={key: SECRET},
                 cwd=project)
    assert result.returncode == 0 and "Done." in result.stdout, result.stdout + result.stderr
    assert "the manual" not in heard[0] and "the manual" in heard[1], heard
    assert name != "claude" or re.search(r"one\\+ntwo", heard[2]), heard
    calls = [request for request in model.requests if request.target.startswith(path)]
    assert {request.field(field).split()[-1] for request in calls} == {SECRET}
    assert not [request for request in calls if SECRET.encode() in request.body]
    assert ana.shell(f"grep -r {SECRET} .").returncode == 1

    assert (project / "file").read_text() == "one\n"
    assert "+two" in ana.ok("draft", "diff", f"app-{name}")
    ana.ok("draft", "apply", f"app-{name}")
    assert checkout.host("cat file; git log -1 --format='%an %s'") == "one\ntwo\nAna two\n"
    assert not ana.json("ps", "--json")


@pytest.mark.parametrize("name", AGENTS)
def test_on_a_terminal_it_asks_nothing_first(ana, project, model, name):
    key, words, path, answer, _ = AGENTS[name]
    Checkout(ana, project)
    model.routes[path] = partial(answer, script=lambda results: None)
    with Keyboard(ana, "agent", *ana.broker.options, name,
                  *([*words[:-1], "-i"] if name == "gemini" else []), "Go.",
                  env={key: SECRET, "TERM": "xterm-256color"}, cwd=project) as terminal:
        try:
            terminal.expect("Done.")
        finally:
            print(re.sub(rb"\x1b\[[0-9;?>]*[a-zA-Z]", b" ", terminal.seen)[-1500:])
            ana.ok("stop", f"app-{name}")
