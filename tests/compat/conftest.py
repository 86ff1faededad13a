import pytest

from harness.world import API_RELEASE, FIRST_RELEASE, PROXY_RELEASE, install_programs

RELEASES = {"first": FIRST_RELEASE, "proxy": PROXY_RELEASE, "api": API_RELEASE}


@pytest.fixture
def release(request):
    """The source and the build of the first release, or of the one that a test names."""
    folder = RELEASES[getattr(request, "param", "first")]
    if not (folder / "built").exists():
        pytest.skip("this copy has no git history to build a release from")
    return folder


@pytest.fixture
def old_broker(release, new_broker):
    """Not started yet, and installed in a folder of its own, which a test may upgrade."""
    def make(text=None):
        broker = new_broker(text, start=False)
        broker.bin = broker.dir / "bin"
        install_programs(release / "build", broker.bin)
        return broker
    return make
