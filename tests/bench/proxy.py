"""The network `proxy` beside Docker's bridge, Squid and mitmproxy, with curl against nginx."""

import json
import os
import socket
import statistics
import subprocess
from pathlib import Path

from harness import images
from harness.broker import Broker
from harness.engine import Engine
from harness.internet import SERVERS, Internet
from harness.proxy import Proxy
from harness.servers import SQUID, Servers
from harness.timing import Command, acting_as, compare, in_turns, pss_kib, row
from harness.waiting import wait_for
from harness.world import GROUPS, World

IMAGE = "test/clients"
MITMPROXY_PORT = 8080
POLICY = json.dumps({
    "version": 1, "grants": [{"groups": ["developers"], "profiles": ["bench"]}],
    "profiles": {"bench": {
        "images": [IMAGE], "limits": {"cpus": 2}, "network": ["proxy", "bridge"],
        "egress": ["web.test"], "env": {"held": {"TOKEN": {"hosts": ["web.test"]}}}}}})


def start_mitmproxy(world: World, internet: Internet) -> "subprocess.Popen[bytes]":
    def answers() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((SERVERS, MITMPROXY_PORT)) == 0

    with open("/etc/hosts", "a") as hosts:
        hosts.write(f"{SERVERS} web.test\n")
    process = subprocess.Popen(internet.inside(
        "mitmdump", "-q", "--listen-host", SERVERS, "-p", str(MITMPROXY_PORT), "--ssl-insecure",
        "--no-http2", "--set", f"confdir={world.directory('mitmproxy')}",
        "--modify-headers", "/~q/Authorization/Bearer a-token-for-the-bench"))
    wait_for(answers, "mitmproxy", 60)
    return process


def traffic(gangway: Path) -> None:
    def curl(sandbox: str, words: str) -> Command:
        direct = f"--resolve web.test:443:{SERVERS}" if sandbox == "bridge" else ""
        return [gangway, "exec", sandbox, "sh", "-c",
                f"curl -fsk --no-progress-meter --http1.1 {direct} {words} >/dev/null"]

    def each(requests: int, *commands: Command) -> list[float]:
        return [statistics.median(times) / requests for times in in_turns(5, *commands)]

    large = "https://web.test/large"
    ours, bridge, squid = each(1, curl("spliced", large), curl("bridge", large),
                               curl("bridge", f"-x {SQUID} {large}"))
    row("1 GiB download, spliced", ours, "`bridge`", bridge, faster=False)
    row("1 GiB download, spliced", ours, "Squid", squid)
    small = "'https://web.test/small?[1-%d]'"
    ours, bridge = each(10000, curl("spliced", small % 10000), curl("bridge", small % 10000))
    print(f"| small request, kept alive, spliced | {ours:.3f} ms | `bridge` | {bridge:.3f} ms | "
          f"{ours - bridge:.3f} ms more |", flush=True)
    for work, options in [("small request, held and on record", ""),
                          ("the same, 16 at a time", "-Z --parallel-max 16")]:
        words = f"{options} {small % 2000}"
        ours, theirs = each(2000, curl("held", f'-H "Authorization: Bearer $TOKEN" {words}'),
                            curl("bridge", f"-x {SERVERS}:{MITMPROXY_PORT} {words}"))
        row(work, ours, "mitmproxy adding a header", theirs)


def proxy(world: World, gangway: Path) -> str:
    engine, internet = Engine(world), Internet(world)
    engine.import_image(images.NETWORK, IMAGE)
    internet.join(engine.process.pid)
    servers = Servers(internet)
    with open(servers.www / "large", "wb") as large:
        for _ in range(1024):
            large.write(bytes(1 << 20))
    os.sync()
    broker = Broker(world, engine.socket, POLICY).start()
    service, mitmproxy = Proxy(broker, internet).start(), start_mitmproxy(world, internet)
    os.environ["GANGWAY_SOCKET"] = str(broker.socket)
    ana = broker.client("ana")
    ana.ok("start", "--name", "held", "-e", "TOKEN=a-token-for-the-bench", IMAGE)
    alone = pss_kib(service.workers()[0])
    ana.ok("start", "--name", "spliced", IMAGE)
    ana.ok("start", "--name", "bridge", "--network", "bridge", IMAGE)
    with acting_as(world.users["ana"], GROUPS["engine"]):
        traffic(gangway)
        compare("`run true` on `proxy`", [gangway, "run", IMAGE, "true"],
                "`docker run --rm` on its bridge", engine.command("run", "--rm", IMAGE, "true"), 30,
                faster=False)
    for _ in range(8):
        ana.ok("start", IMAGE)
    note = (
        f"An idle worker: {alone / 1024:.2f} MiB (PSS) alone, and "
        f"{pss_kib(service.workers()[-1]) / 1024:.2f} MiB as one of ten. Its dialer and its "
        f"proxy link: {(pss_kib(service.dialers()[-1]) + pss_kib(service.links()[-1])) / 1024:.2f}"
        " MiB together.")
    ana.ok("stop", "--all")
    mitmproxy.kill()
    service.stop()
    broker.stop()
    servers.close()
    internet.close()
    engine.close()
    return note
