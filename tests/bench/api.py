"""The Engine API beside the engine's own, through the same clients."""

import json
import os
import statistics
import subprocess
import threading
from pathlib import Path

from harness import images
from harness.api import Api
from harness.broker import Broker
from harness.engine import Engine
from harness.timing import Command, acting_as, compare, in_shell, pss_kib, row
from harness.world import GROUPS, REPO, World, check

POLICY = json.dumps({
    "version": 1, "grants": [{"groups": ["developers"], "profiles": ["bench"]}],
    "profiles": {"bench": {
        "images": ["busybox"], "user": ["image"], "limits": {"cpus": 2}, "networks": 2,
        "volumes": {"count": 2, "size": "4g"}, "stopped": {"count": 9}}}})
CLIENTS = REPO / "build/cache/docker-clients/new"
PROJECT = """
x-service: &service
  image: busybox
  init: true
  command: httpd -f -h /etc
  healthcheck: {test: wget -qO- 127.0.0.1/group, interval: 100ms}
services:
  db: {<<: *service, volumes: ["data:/data"]}
  app: {<<: *service, depends_on: {db: {condition: service_healthy}}}
  web: {<<: *service, depends_on: [app], ports: ["127.0.0.1::80"]}
volumes: {data: }
"""
EXECS = """
import docker, json, sys, time
boxes = [docker.DockerClient(host, version="1.41").containers.get("box") for host in sys.argv[1:]]
times = [[], []]
for _ in range(200):
    for own, box in zip(times, boxes):
        began = time.perf_counter()
        box.exec_run("echo hi")
        own.append(1000 * (time.perf_counter() - began))
lost = sum(boxes[0].exec_run("echo hi") != (0, b"hi\\n") for _ in range(10000))
print(json.dumps([*times, lost]))
"""
GIB = 1 << 30


def memory_of(program: Path) -> float:
    """In MiB, of all its processes together."""
    total = 0
    for link in Path("/proc").glob("[0-9]*/exe"):
        try:
            total += pss_kib(int(link.parent.name)) if link.readlink() == program else 0
        except (OSError, IndexError):
            pass
    return total / 1024


def peak_during(program: Path, command: Command) -> float:
    running, peak = threading.Thread(target=lambda: check(*command)), 0.0
    running.start()
    while running.is_alive():
        peak = max(peak, memory_of(program))
        running.join(0.05)
    return peak


def api(world: World, gangway: Path) -> str:
    if not CLIENTS.exists():
        return "The API's rows take the clients that `make test-clients` fetches."
    engine, clients = Engine(world), world.directory("clients")
    check("mount", "--bind", "-o", "ro", CLIENTS, clients)
    engine.import_image(images.busybox(world), "busybox")
    broker = Broker(world, engine.socket, POLICY).start()
    ana = broker.client("ana")
    server = Api(ana).start()
    hosts = [server.host, f"unix://{engine.socket}"]
    project = ana.user.own(ana.home / "bench/compose.yaml", PROJECT)

    def on_both(script: str) -> list[Command]:
        return [in_shell(script, ["env", f"DOCKER_HOST={host}", f"PATH={clients}/bin"])
                for host in hosts]

    compose = f'"$@" docker-compose --progress quiet -f {project}'
    bulk = {"1 GiB through attach": f'"$@" docker run --rm --log-driver none --network none '
                                    f"busybox dd if=/dev/zero bs=1M count={GIB >> 20} status=none",
            "1 GiB into an archive": f'"$@" docker cp -q {ana.home}/large box:/data/',
            "1 GiB out of an archive": '"$@" docker cp box:/data/large -'}
    os.truncate(ana.user.own(ana.home / "large", ""), GIB)
    with acting_as(ana.user, GROUPS["engine"]):
        for command in on_both('"$@" docker run -d --name box -v data:/data busybox sleep 1d'):
            check(*command)
        ours, theirs, lost = json.loads(subprocess.check_output(
            [clients / "bin/python3", "-c", EXECS, *hosts]))
        row("docker-py's `exec_run`", statistics.median(ours), "the engine's API",
            statistics.median(theirs))
        first, second = on_both(f"{compose} up --wait; {compose} down")
        compare("`compose up --wait` and `down`", first, "the engine's API", second, 5)
        for work, script in bulk.items():
            first, second = on_both(script)
            compare(work, first, "the engine's API", second, 3, faster=False)
    peaks = []
    for script in bulk.values():
        as_ana = ["setpriv", f"--reuid={ana.user.uid}", "--clear-groups"]
        peaks.append(peak_during(world.bin / "gangway-api",
                                 [*as_ana, *on_both(f"{script} >/dev/null")[0]]))
    server.close()
    broker.stop()
    engine.close()
    return (f"Of 10,000 calls of `exec_run`, {lost} lost their output. All of the API's processes "
            f"together, while 1 GiB passes: at most {max(peaks):.1f} MiB (PSS).")
