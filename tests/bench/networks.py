"""A network of a user's beside one of Docker's, on the same engine."""

import json
import os
import shlex
from pathlib import Path

from harness import images
from harness.broker import Broker
from harness.engine import Engine
from harness.timing import acting_as, compare
from harness.world import GROUPS, World

POLICY = json.dumps({
    "version": 1, "grants": [{"groups": ["developers"], "profiles": ["bench"]}],
    "profiles": {"bench": {"images": ["busybox"], "limits": {"cpus": 2}, "networks": 1}}})
SERVER = "head -c 268435456 /dev/zero >/tmp/large; exec httpd -f -p 7000 -h /tmp"
FETCH = "for i in $(seq 8); do wget -qO /dev/null server:7000/large || exit; done"


def networks(world: World, gangway: Path) -> str:
    engine = Engine(world)
    engine.import_image(images.busybox(world), "busybox")
    broker = Broker(world, engine.socket, POLICY).start()
    ana, os.environ["GANGWAY_SOCKET"] = broker.client("ana"), str(broker.socket)
    same = shlex.split(ana.json("explain", "--json", "run", "busybox")["docker"])[1:]
    same[same.index("--network") + 1] = "app"
    ana.ok("network", "create", "app")
    engine.docker("network", "create", "app")
    for name, script in [("server", SERVER), ("client", "sleep 100000")]:
        ana.ok("run", "-d", "--name", name, "--join", "app", "busybox", "sh", "-c", script)
        engine.docker("run", "-d", "--name", name, *same[1:], "sh", "-c", script)
    waiting = ["exec", "client", "sh", "-c",
               "until wget --spider server:7000/large; do sleep 1; done"]
    ana.ok(*waiting)
    engine.docker(*waiting)
    with acting_as(world.users["ana"], GROUPS["engine"]):
        fetching = ["exec", "client", "sh", "-c", FETCH]
        compare("2 GiB between two sandboxes", [gangway, *fetching], "Docker's bridge",
                engine.command(*fetching), 7, faster=False)
        compare("`run true` in a network", [gangway, "run", "--join", "app", "busybox", "true"],
                "`docker run --rm` in one", engine.command(*same, "true"), 30, faster=False)
    ana.ok("stop", "--all")
    ana.ok("network", "rm", "app")
    broker.stop()
    engine.close()
    return ""
