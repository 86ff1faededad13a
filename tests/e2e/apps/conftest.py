import pytest

from harness import images
from support import Pair, app_policy, docker_of

FILES = {"etc/passwd": b"root:x:0:0::/root:/bin/sh\napp:x:999:999::/srv:/bin/sh\n",
         "etc/group": b"root:x:0:\napp:x:999:\n", "data/seed": b"from the image\n",
         "bin/entry": b'#!/bin/sh -e\nchown -R app:app /data\nexec su app -c "$*"\n'}


@pytest.fixture(scope="session")
def app_images(world, engine):
    root = images.busybox(world, FILES, owners={"data": 999, "data/seed": 999})
    engine.import_image(root, "test/seeded")
    engine.import_image(root, "test/service", "VOLUME /data", 'ENTRYPOINT ["/bin/entry"]')
    engine.import_image(root, "test/unmarked", 'ENTRYPOINT ["/bin/entry"]')


@pytest.fixture
def broker(new_broker, app_images):
    return new_broker(app_policy())


@pytest.fixture
def docker(ana):
    return docker_of(ana)


@pytest.fixture
def both(broker, engine):
    """What the real CLI makes is labelled t=1, or is the pair's latest container."""
    pair = Pair(broker.client("ana"), engine)
    yield pair
    for name in [*filter(None, pair.ids[1:]), *engine.docker("ps", "-aqf", "label=t=1").split()]:
        engine.run("rm", "-fv", name)
    for kind in ("volume", "network"):
        for name in engine.docker(kind, "ls", "-qf", "label=t=1").split():
            engine.run(kind, "rm", name)
