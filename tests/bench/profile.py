"""The part of `make bench` that shows where a command's time goes."""

import os
import resource
import statistics
from pathlib import Path

from harness import images
from harness.broker import Broker
from harness.engine import Engine
from harness.timing import Command, acting_as, in_turns
from harness.world import GROUPS, World

IMAGE = "debian:12"
POLICY = f"""
version: 1
profiles: {{bench: {{images: ["{IMAGE}"], limits: {{cpus: 2}}}}}}
grants: [{{groups: [developers], profiles: [bench]}}]
"""
ROUNDS = 3000


def ticks(pid: int) -> tuple[int, int]:
    """Its own processor time, and that of the children that it has waited for."""
    fields = [int(field) for field in
              Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]]
    return fields[0] + fields[1], fields[2] + fields[3]


def family(pid: int) -> list[int]:
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *(member for child in children for member in family(int(child)))]


def used(broker: Broker, guest: int) -> dict[str, float]:
    """In milliseconds so far."""
    tick = 1000 / os.sysconf("SC_CLK_TCK")
    ours = resource.getrusage(resource.RUSAGE_CHILDREN)
    parts = {"launcher": 1000 * (ours.ru_utime + ours.ru_stime), "gangwayd": 0.0,
             "gangway-format": 0.0, "gangway-logger": 0.0, "guest": tick * ticks(guest)[0],
             "command": tick * ticks(guest)[1]}
    for pid in family(broker.process.pid):
        name = Path(f"/proc/{pid}/comm").read_text().strip()
        if name in parts:
            parts[name] += tick * ticks(pid)[0]
    return parts


def profile(world: World, gangway: Path) -> str:
    engine = Engine(world)
    engine.import_image(images.DEBIAN, IMAGE)
    broker = Broker(world, engine.socket, POLICY).start()
    os.environ["GANGWAY_SOCKET"] = str(broker.socket)
    broker.client("ana").ok("term", "true")
    guest = engine.inspect(engine.containers()[0])["State"]["Pid"]
    works: dict[str, Command] = {"`exec true`": [gangway, "exec", "term-default", "true"],
                                 "warm `term true`": [gangway, "term", "true"],
                                 "bare `true`": ["/bin/true"]}
    lines = ["| Work | Time | Launcher | Broker | Formatter | Logger | Guest | Command |",
             "|---|" + "--:|" * 7]
    for work, command in works.items():
        before = used(broker, guest)
        with acting_as(world.users["ana"], GROUPS["engine"]):
            times, = in_turns(ROUNDS, command)
        parts = [(now - before[name]) / ROUNDS for name, now in used(broker, guest).items()]
        lines.append(f"| {work} | " + " | ".join(f"{part:.2f}" for part in (
            statistics.mean(times), *parts)) + " |")
    broker.client("ana").ok("stop", "--all")
    broker.stop()
    engine.close()
    return "\n".join(("", *lines))
