"""`make bench`: Gangway beside the docker CLI and jq, taking turns on one engine."""

import json
import os
import shlex
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from harness import big_log, images
from harness.broker import Broker
from harness.engine import Engine
from harness.mcp import Mcp
from harness.timing import (Command, acting_as, compare, in_shell, in_turns, milliseconds, p99,
                            pss_kib, row)
from harness.waiting import wait_for
from harness.world import GROUPS, World

from .agents import agents
from .api import api
from .build import builds
from .credentials import credentials
from .networks import networks
from .ports import ports
from .profile import profile
from .proxy import proxy
from .spares import spares

IMAGE = "debian:12"
RECORDS = 1_000_000
MANY_RECORDS = 10 * RECORDS

# Holds every connection that it can: some send a byte now and then, the rest are denied.
NUISANCE = """
import os, socket, threading, time
def pester(slowly):
    while True:
        with socket.socket(socket.AF_UNIX) as broker:
            broker.connect(os.environ["GANGWAY_SOCKET"])
            try:
                for byte in b"GW\\3\\1\\xff\\0\\0\\0slow" if slowly else b"":
                    broker.send(bytes([byte]))
                    time.sleep(0.3)
                broker.send(b"nonsense")
                broker.recv(2000)
            except OSError:
                pass
for number in range(132):
    threading.Thread(target=pester, args=(number % 2,)).start()
"""


def policy(other_grants: int = 0) -> str:
    grants = [{"groups": [f"team{n}"], "profiles": ["bench"]} for n in range(other_grants)]
    return json.dumps({
        "version": 1, "grants": [*grants, {"groups": ["developers"], "profiles": ["bench"]}],
        "profiles": {"bench": {"images": [IMAGE], "limits": {"cpus": 2},
                               "env": {"plain": ["PAGER"]}}}})


def beside_docker(gangway: Path, engine: Engine, same_settings: Command) -> None:
    ours: Command = [gangway, "exec", "-i", "box"]
    theirs = engine.command("exec", "-i", "box")
    true: Command = [gangway, "exec", "box", "true"]
    times = in_turns(300, true, engine.command("exec", "box", "true"))
    row("`exec true`, median", statistics.median(times[0]), "`docker exec`",
        statistics.median(times[1]))
    row("`exec true`, p99", p99(times[0]), "`docker exec`", p99(times[1]))
    times = in_turns(2000, true, ["/bin/true"])
    row("`exec true`, median", statistics.median(times[0]), "bare `true`",
        statistics.median(times[1]), faster=False)
    row("`exec true`, p99", p99(times[0]), "bare `true`", p99(times[1]), faster=False)
    zeros = "dd if=/dev/zero bs=1M count=2048 status=none"
    for work, script in [
            ("320 commands, 16 callers",
             'for c in {1..16}; do for i in {1..20}; do "$@" true; done & p+=($!); done;'
             'for c in ${p[@]}; do wait $c; done'),
            ("2 GiB out", f'"$@" {zeros} </dev/null | cat'), ("2 GiB in", f'{zeros} | "$@" dd '
                                                              "of=/dev/null bs=1M status=none")]:
        compare(work, in_shell(script, ours), "`docker exec`", in_shell(script, theirs),
                1 if "callers" in work else 3)
    harness = ["exec", "-w", "/tmp", "-e", "PAGER=cat", "box", "bash", "-lc", "pwd"]
    compare("a harness-style command", [f"{gangway}-docker", *harness], "`docker`",
            engine.command(*harness), 100)
    compare("`run true`", [gangway, "run", IMAGE, "true"], "`docker run --rm`, same settings",
            engine.command(*same_settings, "true"), 10, faster=False)


def terminal(world: World, gangway: Path) -> str:
    engine = Engine(world)
    engine.import_image(images.DEBIAN, IMAGE)
    broker = Broker(world, engine.socket, policy()).start()
    os.environ["GANGWAY_SOCKET"] = str(broker.socket)
    with acting_as(world.users["ana"], GROUPS["engine"]), subprocess.Popen(
            [gangway, "mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        mcp = Mcp(server)

        def call() -> float:
            began = time.perf_counter()
            if mcp.call("shell", command="true")["isError"]:
                raise SystemExit("a shell call failed")
            return 1000 * (time.perf_counter() - began)

        call()
        theirs = engine.command("exec", engine.containers()[0], "bash", "-c", "true")
        terms = in_turns(200, [gangway, "term", "true"], theirs)
        pairs = [(call(), milliseconds(theirs)) for _ in range(200)]
        calls = [list(side) for side in zip(*pairs)]
        milliseconds([gangway, "stop", "--all"])
    for work, times in [("warm `term true`", terms), ("warm `shell` call over MCP", calls)]:
        row(work, statistics.median(times[0]), "`docker exec ... bash -c true`",
            statistics.median(times[1]))
    broker.stop()
    engine.close()
    return ""


def under_strain(broker: Broker, gangway: Path) -> None:
    def sample() -> list[float]:
        with acting_as(broker.world.users["ana"], GROUPS["engine"]):
            return in_turns(2000, [gangway, "exec", "-e", "PAGER=cat", "box", "true"])[0]

    quiet = sample()
    with subprocess.Popen([sys.executable, "-c", NUISANCE],
                          **broker.client("ben").options()) as nuisance:
        wait_for(lambda: broker.records(event="suppressed"), "the flood")
        row("`exec -e`, p99, beside a flood", p99(sample()), "the same, quiet", p99(quiet), False)
        nuisance.kill()
    broker.reload(policy(5000))
    row("`exec -e`, median, 5,000 grants", statistics.median(sample()), "the same, 1 grant",
        statistics.median(quiet), False)
    broker.reload(policy())


def idle_kib(broker: Broker, engine: Engine, count: int = 15) -> float:
    before, known = pss_kib(broker.process.pid), set(engine.containers())
    for _ in range(count):
        broker.client("load0").ok("start", IMAGE)
    guests = [engine.inspect(name)["State"]["Pid"] for name in set(engine.containers()) - known]
    return (pss_kib(broker.process.pid) - before + sum(map(pss_kib, guests))) / count


def sandboxes(world: World, gangway: Path) -> str:
    engine = Engine(world)
    engine.import_image(images.DEBIAN, IMAGE)
    broker = Broker(world, engine.socket, policy()).start()
    os.environ["GANGWAY_SOCKET"] = str(broker.socket)
    explained = broker.client("ana").json("explain", "--json", "run", IMAGE)["docker"]
    same_settings = shlex.split(explained)[1:]
    engine.docker(same_settings[0], "-d", "--name", "box", *same_settings[1:], "sleep", "1d")
    broker.client("ana").ok("start", "--name", "box", IMAGE)
    memory = idle_kib(broker, engine)
    broker.client("load0").ok("stop", "--all")
    with acting_as(world.users["ana"], engine.socket.stat().st_gid):
        beside_docker(gangway, engine, same_settings)
    under_strain(broker, gangway)
    broker.stop()
    engine.close()
    return f"Each idle sandbox, broker and guest together: {memory:.0f} KiB (PSS)."


def seconds_and_mib(command: Command, **options: Any) -> tuple[float, float]:
    """Through GNU time: a child of ours would start with this interpreter's own peak."""
    result = subprocess.run(["time", "-f", "%e %M", *command], stdout=subprocess.DEVNULL,
                            stderr=subprocess.PIPE, text=True, check=True, **options)
    seconds, kib = result.stderr.split()[-2:]
    return float(seconds), int(kib) / 1024


def audit(world: World, gangway: Path) -> str:
    engine = Engine(world)
    broker = Broker(world, engine.socket, policy()).start()
    os.environ["GANGWAY_SOCKET"] = str(broker.socket)
    fingerprint = broker.client("root").json("audit", "trace", "--json", "--log-dir", broker.logs,
                                             input="leaked")["fingerprint"]
    short, long = world.directory("log"), world.directory("log")
    big_log.write(short, RECORDS, fingerprint)
    big_log.write(long, MANY_RECORDS, fingerprint)
    wanted = 'select(.user == "user3" and any(.env[]?; .name == "NPM_TOKEN"))'
    compare(f"filtered `audit list`, {RECORDS:,} records",
            [gangway, "audit", "list", "--log-dir", short, "--json", "--user", "user3", "--env",
             "NPM_TOKEN"], "`jq`", ["jq", "-c", wanted, short / "audit.jsonl"], 1)
    peaks = []
    for name, *words in (["list"], ["trace"], ["trace", "--json"], ["report", "-o", "/dev/null"]):
        (few, _), (many, peak) = (
            seconds_and_mib([gangway, "audit", name, *words, "--log-dir", folder], input="leaked")
            for folder in (short, long))
        work = f"`audit {name}{' --json' if '--json' in words else ''}`"
        row(f"{work}, {MANY_RECORDS:,} records", 1000 * many, "a tenth of them", 1000 * few, False)
        peaks.append(f"{work} {peak:.1f} MiB")
    broker.stop()
    engine.close()
    return f"Peak memory on {MANY_RECORDS:,} records: {', '.join(peaks)}."


def main() -> None:
    world = World()
    print("| Work | Gangway | Beside | Its time | Ratio |\n|---|--:|---|--:|--:|")
    parts = [sandboxes, spares, terminal, ports, networks, api, builds, agents, proxy,
             credentials, audit, profile]
    notes = [part(world, world.bin / "gangway") for part in parts
             if part.__name__ in sys.argv[1:] or len(sys.argv) == 1]
    print("", *filter(None, notes), sep="\n")


if __name__ == "__main__":
    main()
