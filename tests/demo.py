"""`make demo`: a private engine, the broker, the proxy, and an unprivileged user's first runs."""

import shlex
import subprocess

from harness import images
from harness.broker import Broker, Client
from harness.engine import Engine
from harness.internet import Internet
from harness.proxy import Proxy
from harness.recorder import Recorder, Request
from harness.world import World

POLICY = """\
version: 1
profiles:
  demo:
    images: [busybox]
    network: [proxy]
    egress: [api.test]
    env:
      held:
        API_TOKEN: {hosts: [api.test]}
  apps:
    images: [busybox]
    user: [image]
    env: {unlisted: record}
    networks: 1
    stopped: {count: 5}
grants:
  - {groups: [developers], profiles: [demo, apps]}
auditors: {group: auditors}
"""
TOKEN = "not-a-real-token"
FETCH = """sh -c 'curl -sS -H "Api-Key: $API_TOKEN" https://%s/me'"""


def show(client: Client, line: str, status: int = 0) -> None:
    print(f"\n{client.user.name}$ {line}", flush=True)
    env = {"PATH": f"{client.program.parent}:/usr/bin:/bin", "API_TOKEN": TOKEN}
    result = client.shell(line, env=env, stdout=None, stderr=subprocess.STDOUT)
    if result.returncode != status:
        raise SystemExit(f"That gave status {result.returncode}, not {status}.")


def greet(request: Request) -> None:
    if request.field("Api-Key") == TOKEN:
        request.answer(b"api.test got the real token\n")
    else:
        request.answer(b"", "401 Unauthorized")


def main() -> None:
    world = World()
    print(
        "Starting a private Docker engine, the broker, the proxy and a small internet, under this "
        f"policy:\n\n{POLICY}\nIn ana's shell, API_TOKEN is {TOKEN}.")
    engine, internet = Engine(world), Internet(world)
    engine.import_image(images.busybox(world, images.program("/usr/bin/curl")), "busybox")
    Recorder(internet).routes["/me"] = greet
    broker = Broker(world, engine.socket, POLICY).start()
    proxy = Proxy(broker, internet).start()
    ana, auditor = broker.client("ana"), broker.client("audrey")
    logs = shlex.quote(str(broker.logs))
    show(ana, f"test -w {engine.socket} || echo 'no access to Docker'")
    show(ana, "gangway run -e API_TOKEN busybox sh -c 'echo $API_TOKEN'")
    show(ana, "gangway run -e API_TOKEN busybox " + FETCH % "api.test")
    show(ana, "gangway run -e API_TOKEN busybox " + FETCH % "other.test", 6)
    show(ana, "AWS_SECRET_ACCESS_KEY=wJalr gangway run -e AWS_SECRET_ACCESS_KEY busybox true", 125)
    show(ana, "gangway api enable --profile apps")
    show(ana, "docker network create shop >/dev/null && docker run -d --name db --network shop "
              "-e DB_PASSWORD=throwaway busybox httpd -f -h /etc >/dev/null")
    show(ana, "docker run --rm --network shop busybox wget -qO- db/hostname")
    show(ana, "docker run --privileged busybox true", 125)
    show(ana, "docker rm -f db && gangway api disable")
    show(auditor, f"gangway audit credentials --log-dir {logs}")
    show(auditor, f"gangway audit egress --log-dir {logs}")
    show(auditor, f"echo {TOKEN} | gangway audit trace --log-dir {logs}")
    broker.stop()
    show(auditor, f"gangway audit verify --log-dir {logs}")
    proxy.stop()
    internet.close()
    engine.close()


if __name__ == "__main__":
    main()
