"""What `gangway agent` adds to an agent's own start, and a draft beside `cp -a`."""

import json
import os
import statistics
from pathlib import Path

from harness import images
from harness.broker import Broker
from harness.engine import Engine
from harness.internet import Internet
from harness.proxy import Proxy
from harness.timing import acting_as, in_shell, in_turns, milliseconds, row
from harness.world import GROUPS, World, check

IMAGE, HOST = "gangway-agent-claude", "api.anthropic.com"
POLICY = json.dumps({"version": 1, "grants": [{"groups": ["developers"], "profiles": ["bench"]}],
                     "profiles": {"bench": {
                         "images": [IMAGE], "network": ["none", "proxy"], "egress": [HOST],
                         "env": {"held": {"ANTHROPIC_API_KEY": {"hosts": [HOST]}}},
                         "mounts": [{"path": "{home}/projects", "access": "rw"}]}}})


def enter_checkout(path: Path, files: int) -> None:
    for number in range(files):
        (path / f"{number // 400}/{number // 20}").mkdir(parents=True, exist_ok=True)
        (path / f"{number // 400}/{number // 20}/{number}.c").write_text(f"{number}\n" * 500)
    os.chdir(path)
    check("sh", "-ec", "git init -q; git add .; git -c user.name=A -c user.email=a@example.org "
          "-c gc.auto=0 commit -qm one; git gc -q")


def drafts(gangway: Path, copies: Path) -> None:
    """The making is what a first start takes over a second one."""
    def start(name: str) -> float:
        os.sync()
        took = milliseconds([gangway, "start", "--draft", name, IMAGE])
        milliseconds([gangway, "stop", "--all"])
        return took

    ours, theirs = [], []
    for turn in range(7):
        ours.append(start(f"d{turn}") - start(f"d{turn}"))
        os.sync()
        theirs.append(milliseconds(["cp", "-a", ".", copies / str(turn)]))
    row("making a draft of 50,000 files", statistics.median(ours), "`cp -a`",
        statistics.median(theirs), faster=False)


def agents(world: World, gangway: Path) -> str:
    engine, internet, ana = Engine(world), Internet(world), world.users["ana"]
    engine.import_image(images.busybox(world, {"bin/claude": b"#!/bin/sh\n"}), IMAGE)
    broker = Broker(world, engine.socket, POLICY).start()
    proxy = Proxy(broker, internet).start()
    os.environ["GANGWAY_SOCKET"] = str(broker.socket)
    ana.own(ana.home / ".config/gangway/.env", "ANTHROPIC_API_KEY=a-key-for-the-bench\n")
    with acting_as(ana, GROUPS["engine"]):
        for files, rounds in (1000, 20), (50_000, 7):
            enter_checkout(ana.home / f"projects/of{files}", files)
            ours, bare = (statistics.median(times) for times in in_turns(
                rounds, in_shell('"$@" 2>/dev/null', [gangway, "agent", "claude"]),
                in_shell("sh -c :", [])))
            print(f"| `agent`, with a draft of {files:,} files | {ours:,.2f} ms | the agent "
                  f"alone | {bare:,.2f} ms | {ours - bare:,.0f} ms more |", flush=True)
        drafts(gangway, ana.home / "projects")
    os.chdir("/")
    proxy.stop()
    broker.stop()
    internet.close()
    engine.close()
    return ""
