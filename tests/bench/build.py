"""A build of ten steps beside `docker build`, with no network on either side."""

import json
import os

from harness import images
from harness.broker import Broker
from harness.engine import Engine
from harness.timing import Command, acting_as, compare
from harness.world import GROUPS, Word, World

POLICY = json.dumps({"version": 1, "grants": [{"groups": ["developers"], "profiles": ["bench"]}],
                     "profiles": {"bench": {"images": ["debian:12"], "user": ["root"],
                                            "limits": {"cpus": 2},
                                            "own_images": {"count": 1, "size": "1g"}}}})
DOCKERFILE = """\
FROM debian:12
ENV LANG=C.UTF-8
RUN mkdir -p /opt/tools && cp /usr/bin/git /opt/tools/
WORKDIR /app
COPY requirements.txt .
RUN sort requirements.txt > installed
COPY src src
RUN cat src/* | sha256sum > digest
RUN chmod -R go-w /app
EXPOSE 8000
CMD ["cat", "digest"]
"""


def builds(world: World, gangway: Word) -> str:
    engine, ana = Engine(world), world.users["ana"]
    engine.import_image(images.DEBIAN, "debian:12")
    broker = Broker(world, engine.socket, POLICY).start()
    os.environ["GANGWAY_SOCKET"] = str(broker.socket)
    ana.own(engine.dir / "client")
    context = ana.own(ana.home / "context")
    ana.own(context / "Dockerfile", DOCKERFILE)
    ana.own(context / "requirements.txt", "flask\n")
    for number in range(200):
        ana.own(context / "src" / f"{number}.py", f"{number}\n" * 1000)
    ours: Command = [gangway, "build", "-q", "-t", "app", context]
    changing: Command = ["sh", "-c", 'echo $$ >>"$0"; exec "$@"', context / "src" / "0.py"]
    with acting_as(ana, GROUPS["engine"]):
        for builder, buildkit in ("`docker build`", "0"), ("the same with BuildKit", "1"):
            theirs: Command = ["env", f"DOCKER_BUILDKIT={buildkit}", *engine.command(
                "build", "-q", "--network", "none", "-t", "app", context)]
            compare("a cold build of ten steps", [*ours, "--no-cache"], builder,
                    [*theirs, "--no-cache"], 7, faster=False)
            compare("the same, after one file changed", [*changing, *ours], builder,
                    [*changing, *theirs], 7, faster=False)
            compare("the same, unchanged", ours, builder, theirs, 15, faster=False)
    broker.stop()
    engine.close()
    return ""
