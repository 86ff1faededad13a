import pytest

from harness.world import REPO

AGENTS = REPO / "build/cache/agents"


@pytest.fixture
def agents(world, mount):
    """What tests/node/agents lists, and a Node for it, where the tests' accounts can read them."""
    if not (AGENTS / "node_modules").exists():
        pytest.skip("it takes micromamba to fetch a Node that is new enough")
    folder = world.directory("agents")
    mount("--bind", "-o", "ro", AGENTS, folder)
    return folder
