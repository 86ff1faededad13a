"""`make demo`: a private engine, the broker, and an unprivileged user's first two runs."""

import shlex
import subprocess

from harness import images
from harness.broker import Broker, Client
from harness.engine import Engine
from harness.world import World

POLICY = """\
version: 1
profiles:
  demo:
    images: [busybox]
    env: {credentials: [GITHUB_TOKEN]}
grants:
  - {groups: [developers], profiles: [demo]}
auditors: {group: auditors}
"""
TOKEN = "ghp_not_a_real_token"


def show(client: Client, line: str, status: int = 0) -> None:
    print(f"\n{client.user.name}$ {line}", flush=True)
    path = {"PATH": f"{client.program.parent}:/usr/bin:/bin"}
    result = client.shell(line, env=path, stdout=None, stderr=subprocess.STDOUT)
    if result.returncode != status:
        raise SystemExit(f"That gave status {result.returncode}, not {status}.")


def main() -> None:
    world = World()
    print("Starting a private Docker engine and the broker, under this policy:\n\n" + POLICY)
    engine = Engine(world)
    engine.import_image(images.busybox(world), "busybox")
    broker = Broker(world, engine.socket, POLICY).start()
    ana, auditor = broker.client("ana"), broker.client("audrey")
    logs = shlex.quote(str(broker.logs))
    show(ana, f"test -w {engine.socket} || echo 'no access to Docker'")
    show(ana, f"GITHUB_TOKEN={TOKEN} gangway run -e GITHUB_TOKEN busybox "
         "sh -c 'echo ${#GITHUB_TOKEN}; grep CapBnd /proc/self/status'")
    show(ana, "AWS_SECRET_ACCESS_KEY=wJalr gangway run -e AWS_SECRET_ACCESS_KEY busybox true", 125)
    show(auditor, f"gangway audit list --log-dir {logs} --user ana")
    show(auditor, f"echo {TOKEN} | gangway audit trace --log-dir {logs}")
    broker.stop()
    show(auditor, f"gangway audit verify --log-dir {logs}")
    engine.close()


if __name__ == "__main__":
    main()
