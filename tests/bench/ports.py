"""A forwarded port beside Docker's published one, both on loopback."""

import json
import os
import statistics
import subprocess
from pathlib import Path

from harness import images
from harness.broker import Broker
from harness.engine import Engine
from harness.timing import Command, in_turns, row
from harness.world import World

POLICY = json.dumps({"version": 1, "grants": [{"groups": ["developers"], "profiles": ["bench"]}],
                     "profiles": {"bench": {"images": ["busybox"], "limits": {"cpus": 2}}}})
# A sparse file would be one page over and over, whose reference count both cores then fight for.
SERVERS = ("head -c 268435456 /dev/zero >/tmp/large; httpd -p 7000 -h /tmp; "
           "probe echo 0.0.0.0 7001; sleep 100000")
CONNECTIONS = 2000
ONE_BYTE_EACH = f"""
import socket
for _ in range({CONNECTIONS}):
    with socket.create_connection(("127.0.0.1", 7001)) as peer:
        peer.send(b"x")
        assert peer.recv(1)
"""


def ports(world: World, gangway: Path) -> str:
    engine, ana = Engine(world), world.users["ana"]
    probe = {"bin/probe": (world.build / "probes/probe").read_bytes()}
    engine.import_image(images.busybox(world, probe), "busybox")
    broker = Broker(world, engine.socket, POLICY).start()
    published = ["-p", "127.0.0.1:7000:7000", "-p", "127.0.0.1:7001:7001"]
    broker.client("ana").ok("run", "-d", *published, "busybox", "sh", "-c", SERVERS)
    engine.docker("run", "-d", "--tmpfs", "/tmp", *published, "busybox", "sh", "-c", SERVERS)

    def both(*words: str) -> list[float]:
        as_ana: Command = ["setpriv", f"--reuid={ana.uid}", *words]
        sides = (["nsenter", f"--net=/proc/{os.getpid()}/ns/net", *as_ana],
                 engine.in_network(*as_ana))
        for side in sides:
            subprocess.run(side, check=True, stdout=subprocess.DEVNULL)
        return [statistics.median(times) for times in in_turns(7, *sides)]

    ours, theirs = both("curl", "-fs", "--retry", "5", "--retry-all-errors",
                        *["http://127.0.0.1:7000/large"] * 8)
    row("2 GiB through `-p`", ours, "Docker's `-p`", theirs, faster=False)
    ours, theirs = (time / CONNECTIONS for time in both("/usr/bin/python3", "-c", ONE_BYTE_EACH))
    print(f"| a new connection and one byte | {ours:.3f} ms | Docker's `-p` | {theirs:.3f} ms | "
          f"{abs(ours - theirs):.3f} ms {'more' if ours > theirs else 'less'} |", flush=True)
    broker.client("ana").ok("stop", "--all")
    broker.stop()
    engine.close()
    return ""
