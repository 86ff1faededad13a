"""The part of `make bench` about spares: beside `docker run --rm`, and beside Bubblewrap."""

import json
import os
import shlex
import statistics
import subprocess
from pathlib import Path

from harness import images
from harness.broker import Broker
from harness.engine import Engine
from harness.internet import Internet
from harness.proxy import Proxy
from harness.timing import Command, acting_as, in_shell, in_turns, milliseconds, row
from harness.waiting import wait_for
from harness.world import GROUPS, World

IMAGE = "debian:12"
PROFILE = {"images": [IMAGE], "network": ["none", "proxy"], "egress": ["api.test"],
           "env": {"held": {"API_TOKEN": {"hosts": ["api.test"]}}},
           "mounts": [{"path": "{home}/app", "access": "rw"}]}
POLICY = json.dumps({
    "version": 1, "grants": [{"groups": ["developers"], "profiles": ["spares", "plain"]}],
    "profiles": {"spares": {**PROFILE, "spares": 1}, "plain": PROFILE}})
BWRAP = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"]
ROUNDS = 40


def with_one_ready(engine: Engine, ours: Command, theirs: Command, kinds: int = 1) -> list[float]:
    """The medians. Each side starts once a spare is ready and the last container has gone."""
    def is_settled() -> bool:
        status = subprocess.run([ours[0], "status", "--json"], capture_output=True)
        return len(json.loads(status.stdout)["spares"]) == kinds == len(engine.containers())

    times: list[list[float]] = [[], []]
    for command in (ours, theirs)[:kinds]:
        milliseconds(command)
    for _ in range(ROUNDS):
        for own, command in zip(times, (ours, theirs)):
            wait_for(is_settled, "one spare")
            own.append(milliseconds(command))
    milliseconds([ours[0], "stop", "--all"])
    return [statistics.median(own) for own in times]


def make_checkout(path: Path) -> None:
    """50,000 files in 2,500 directories, with a hook, a setting and a .env that is masked."""
    for number in range(50000):
        folder = path / f"part{number // 1000}" / f"module{number // 20}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"file{number}.py").write_text(f"{number % 100}\n")
    (path / ".mcp.json").write_text("{}\n")
    (path / ".env").write_text("API_TOKEN=4f9a1c77e2-held\nDB_PASSWORD=4f9a1c77e2\n")
    subprocess.run("git init -q && git add . && cd .git/hooks && cp pre-push.sample pre-push",
                   shell=True, check=True, cwd=path)


def guard(engine: Engine, gangway: Path, checkout: Path) -> None:
    """The other side has no mount, so the difference also holds what a mount itself costs."""
    make_checkout(checkout)
    run: Command = [gangway, "run", "--network", "proxy", "-e", "API_TOKEN=4f9a1c77e2-held"]
    mounted: Command = ["-v", f"{checkout}:/workspace", IMAGE, "true"]
    plain: Command = [*run, "--profile", "plain"]
    for work, times in (
            ("a spare ready", with_one_ready(engine, [*run, *mounted], [*run, IMAGE, "true"], 2)),
            ("no spare", [statistics.median(own) for own in
                          in_turns(15, [*plain, *mounted], [*plain, IMAGE, "true"])])):
        print(f"| `run true` on a guarded checkout, {work} | {times[0]:,.2f} ms | the same with no "
              f"mount | {times[1]:,.2f} ms | {times[0] - times[1]:.2f} ms more |", flush=True)


def spares(world: World, gangway: Path) -> str:
    engine, internet = Engine(world), Internet(world)
    engine.import_image(images.DEBIAN, IMAGE)
    broker = Broker(world, engine.socket, POLICY).start()
    service = Proxy(broker, internet).start()
    os.environ["GANGWAY_SOCKET"] = str(broker.socket)
    explained = broker.client("ana").json("explain", "--json", "run", IMAGE)["docker"]
    docker = engine.command(*shlex.split(explained)[1:], "true")
    with acting_as(world.users["ana"], GROUPS["engine"]):
        for network in ("none", "proxy"):
            ours: Command = [gangway, "run", "--network", network, IMAGE, "true"]
            work = f"`run true` on `{network}`, a spare ready"
            times = with_one_ready(engine, ours, docker)
            row(work, times[0], "`docker run --rm`, same settings", times[1])
            times = with_one_ready(engine, ours, BWRAP)
            row("the same", times[0], "`bwrap --unshare-all true`", times[1], faster=False)
        guard(engine, gangway, world.users["ana"].home / "app")
        repeat = 'for i in {1..50}; do "$@"; done'
        runs: list[Command] = [[gangway, "run", IMAGE, "true"],
                               [gangway, "run", "--profile", "plain", IMAGE, "true"], docker]
        series = in_turns(2, *(in_shell(repeat, command) for command in runs))
    for work, own in zip(("`run true` 50 times, with spares", "the same, without"), series):
        row(work, statistics.median(own), "`docker run --rm`", statistics.median(series[2]))
    broker.client("ana").ok("stop", "--all")
    service.stop()
    broker.stop()
    internet.close()
    engine.close()
    return ""
