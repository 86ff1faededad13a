import difflib
import os
import shutil
import subprocess
import textwrap

import pytest

from harness.world import GROUPS, REPO, check
from support import shipped_apps_policy

AGENTS = REPO / "build/cache/agents"
DOCKER_CLIENTS = REPO / "build/cache/docker-clients"


@pytest.fixture
def agents(world, mount):
    """What tests/node/agents lists, and a Node for it, where the tests' accounts can read them."""
    if not (AGENTS / "node_modules").exists():
        pytest.skip("it takes micromamba to fetch a Node that is new enough")
    folder = world.directory("agents")
    mount("--bind", "-o", "ro", AGENTS, folder)
    return folder


class Sides:
    """Runs a script against the engine as Ben, and against Ana's API, in a folder for each."""

    def __init__(self, api, engine, places):
        self.api, self.engine, self.places = api, engine, places
        self.ben = api.client.broker.client("ben")

    def start(self, client, script, files, env):
        folder = client.user.own(self.places / client.user.name / "work")
        shutil.copytree(REPO / "tests/clients/scripts", folder, dirs_exist_ok=True)
        os.chown(folder, client.user.uid, client.user.uid)
        for name, text in files.items():
            client.user.own(folder / name, textwrap.dedent(text).lstrip("\n"))
        words = ["bash", "-euo", "pipefail", "-c", textwrap.dedent(script)]
        options = client.options({"DOCKER_BUILDKIT": "0", "DOCKER_HOST": self.api.host, **env},
                                 cwd=folder)
        if client is not self.ben:
            return subprocess.Popen(words, **options)
        # The engine's ports are in its own network, and it has no image of Ryuk.
        options["env"].update(DOCKER_HOST=f"unix://{self.engine.socket}",
                              TESTCONTAINERS_RYUK_DISABLED="true")
        uid = options.pop("user")
        del options["group"], options["extra_groups"]
        return subprocess.Popen(self.engine.in_network(
            "setpriv", f"--reuid={uid}", f"--regid={uid}", f"--groups={GROUPS['engine']}", *words),
            **options)

    def __call__(self, script, files=None, **env):
        """Both must succeed, and print the same."""
        both = [self.start(client, script, files or {}, env)
                for client in (self.api.client, self.ben)]
        try:
            (ours, self.stderr), (theirs, errors) = (each.communicate(timeout=240) for each in both)
        finally:
            for each in both:
                each.kill()
        assert both[1].returncode == 0, f"on the engine: {errors[-1500:]}{theirs[-300:]}"
        changes = "".join(difflib.unified_diff(theirs.splitlines(True), ours.splitlines(True), n=1))
        assert both[0].returncode == 0 and not changes, self.stderr[-1500:] + changes
        return ours


@pytest.fixture(scope="session")
def docker_clients(world):
    """The newer clients, where the tests' accounts can read them."""
    if not (DOCKER_CLIENTS / "node_modules").exists():
        pytest.skip("it takes micromamba to fetch them")
    folder = world.directory("clients")
    check("mount", "--bind", "-o", "ro", DOCKER_CLIENTS, folder)
    return folder


@pytest.fixture
def sides(world, engine, new_broker, new_api):
    """The folders are open to all, since the engine mounts them as its remapped root."""
    places = world.directory("places")
    mounts = [{"path": f"{places}/{{user}}", "access": "rw"}]
    broker = new_broker(shipped_apps_policy(mounts=mounts))
    yield Sides(new_api(broker.client("ana")), engine, places)
    ours = engine.docker("ps", "-aq", "--no-trunc", "-f", "label=gangway.sandbox").split()
    engine.run("rm", "-fv", *set(engine.containers()) - set(ours))
    engine.run("volume", "prune", "-f")
