"""`make bench`: Gangway beside the docker CLI and jq, taking turns on one engine."""

import os
import shlex
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Callable, Sequence

from harness import big_log, images
from harness.broker import Broker
from harness.engine import Engine
from harness.world import Word, World

POLICY = """\
version: 1
profiles: {bench: {images: ["debian:12"], limits: {cpus: 2}, env: {plain: [PAGER]}}}
grants: [{groups: [developers], profiles: [bench]}]
"""
IMAGE = "debian:12"
RECORDS = 1_000_000


def seconds(command: Sequence[Word], piped: bool = False) -> float:
    """The time from the start of a command to its end. `piped` output goes through `cat`."""
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE if piped else subprocess.DEVNULL) as run:
        if piped:
            subprocess.run(["cat"], stdin=run.stdout, stdout=subprocess.DEVNULL, check=True)
    if run.returncode:
        raise SystemExit(f"{command} gave status {run.returncode}")
    return time.perf_counter() - began


def compare(work: str, ours: Sequence[Word], beside: str, theirs: Sequence[Word], rounds: int,
            piped: bool = False) -> None:
    times = [(seconds(ours, piped), seconds(theirs, piped)) for _ in range(rounds + 1)][1:]
    our_time, their_time = (1000 * statistics.median(column) for column in zip(*times))
    print(f"| {work} | {our_time:,.1f} ms | {beside} | {their_time:,.1f} ms "
          f"| {their_time / our_time:.1f} |", flush=True)


def peak_mib(command: Sequence[Word]) -> float:
    """Through GNU time: a child of ours would start with this interpreter's own peak."""
    result = subprocess.run(["time", "-f", "%M", *command], stdout=subprocess.DEVNULL,
                            stderr=subprocess.PIPE, check=True)
    return int(result.stderr.split()[-1]) / 1024


def as_ana(broker: Broker) -> Callable[[], None]:
    """Become an ordinary user who may also use the engine, so both sides start alike."""
    ana = broker.world.users["ana"]
    os.environ.update(GANGWAY_SOCKET=str(broker.socket), HOME=str(ana.home))
    os.setgroups([*ana.groups, broker.engine_socket.stat().st_gid])
    os.setresgid(ana.uid, ana.uid, 0)
    os.setresuid(ana.uid, ana.uid, 0)
    return lambda: os.setresuid(0, 0, 0)


def sandboxes(world: World, gangway: Path) -> None:
    engine = Engine(world)
    engine.import_image(images.DEBIAN, IMAGE)
    broker = Broker(world, engine.socket, POLICY).start()
    explained = broker.client("ana").json("explain", "--json", "run", IMAGE)["docker"]
    same_settings = shlex.split(explained)[1:]
    engine.docker(same_settings[0], "-d", "--name", "box", *same_settings[1:], "sleep", "1d")
    back_to_root = as_ana(broker)
    seconds([gangway, "start", "--name", "box", IMAGE])
    write = ["dd", "if=/dev/zero", "bs=1M", "count=2048", "status=none"]
    compare("`exec true`", [gangway, "exec", "box", "true"],
            "`docker exec`", engine.command("exec", "box", "true"), 100)
    compare("2 GiB of stdout", [gangway, "exec", "box", *write],
            "`docker exec`", engine.command("exec", "box", *write), 3, piped=True)
    compare("warm `term true`", [gangway, "term", "true"],
            "`docker exec ... bash -c true`", engine.command("exec", "box", "bash", "-c", "true"),
            100)
    harness = ["exec", "-w", "/tmp", "-e", "PAGER=cat", "box", "bash", "-lc", "ls -la / | wc -l"]
    repeat: list[Word] = ["sh", "-ec", 'for i in $(seq 200); do "$@"; done', "sh"]
    compare("200 harness-style commands", [*repeat, f"{gangway}-docker", *harness],
            "`docker`", [*repeat, *engine.command(*harness)], 1)
    compare("`run true`", [gangway, "run", IMAGE, "true"],
            "`docker run --rm`, same settings", engine.command(*same_settings, "true"), 15)
    seconds([gangway, "stop", "--all"])
    back_to_root()
    broker.stop()
    engine.close()


def audit(world: World, gangway: Path) -> None:
    folder = world.directory("log")
    big_log.write(folder, RECORDS)
    listing: list[Word] = [gangway, "audit", "list", "--log-dir", folder]
    wanted = 'select(.user == "user3" and any(.env[]?; .name == "NPM_TOKEN"))'
    compare(f"filtered `audit list`, {RECORDS:,} records",
            [*listing, "--json", "--user", "user3", "--env", "NPM_TOKEN"],
            "`jq`", ["jq", "-c", wanted, folder / "audit.jsonl"], 2)
    print(f"\nPeak memory on {RECORDS:,} records: `audit list` {peak_mib(listing):.1f} MiB, "
          f"`audit verify` {peak_mib([gangway, 'audit', 'verify', '--log-dir', folder]):.1f} MiB.")


def main() -> None:
    world = World()
    print("| Work | Gangway | Beside | Its time | Times faster |\n|---|--:|---|--:|--:|")
    for part in (sandboxes, audit):
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part(world, world.bin / "gangway")


if __name__ == "__main__":
    main()
