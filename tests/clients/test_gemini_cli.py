"""Gemini CLI's --sandbox, unmodified, under the example policy. A script answers for Google."""

import json
import shutil
import subprocess
from contextlib import closing
from functools import partial

import pytest

import models
from harness import images
from harness.proxy import Proxy
from harness.recorder import Recorder
from harness.world import REPO, check
from support import SECRET

IMAGE = "us-docker.pkg.dev/gemini-code-dev/gemini-cli/sandbox:0.72.0"
MODEL = "gemini-2.5-flash"
COMMAND = "id -u >made; hostname >>made"


@pytest.fixture
def google(internet):
    with closing(Recorder(internet, ["generativelanguage.googleapis.com"])) as recorder:
        recorder.routes[f"/v1beta/models/{MODEL}:streamGenerateContent"] = partial(
            models.google, script=lambda results: None if results else COMMAND)
        yield recorder


@pytest.fixture
def broker(new_broker, internet):
    broker = new_broker((REPO / "docs/examples/gemini-cli.yaml").read_text())
    proxy = Proxy(broker, internet).start()
    yield broker
    assert proxy.stop() == 0, proxy.stderr()


@pytest.fixture
def image(world, engine, agents):
    """In place of Google's: Debian, with Node and the same Gemini CLI."""
    archive = shutil.copy(images.DEBIAN, world.directory("image"))
    check("tar", "-rf", archive, "-C", agents, "--transform=s,^,opt/,S", "node/bin/node",
          "node/lib", "node_modules/.bin/gemini", "node_modules/@google/gemini-cli")
    engine.docker("import", "-c", "ENV PATH=/opt/node/bin:/opt/node_modules/.bin:/usr/bin", archive,
                  IMAGE)


def test_it_calls_the_model_and_runs_a_command(world, agents, image, google, ana, project):
    ana.user.own(ana.home / ".gemini/settings.json", json.dumps(
        {"security": {"auth": {"selectedType": "gemini-api-key"}},
         "privacy": {"usageStatisticsEnabled": False}}))
    env = {"PATH": f"{world.bin}/docker-bin:{agents}/node/bin:/usr/bin:/bin", "TERM": "xterm",
           "SANDBOX_SET_UID_GID": "false", "GEMINI_API_KEY": SECRET}
    result = subprocess.run(
        [agents / "node_modules/.bin/gemini", "--sandbox", "--skip-trust", "--yolo", "-m", MODEL,
         "-p", "Go."], timeout=120, **ana.options(env=env, cwd=project))
    assert result.returncode == 0 and "Done." in result.stdout, result.stdout + result.stderr
    uid, sandbox = (project / "made").read_text().split()
    assert int(uid) == ana.user.uid and sandbox.startswith("sandbox-0.72.0")
    assert {request.field("X-Goog-Api-Key") for request in google.requests} == {SECRET}
    assert "host-not-allowed" not in result.stderr
