"""A running gangway-proxy, which looks names up in the tests' own network."""

from pathlib import Path
from typing import Sequence

from .broker import Broker
from .internet import Internet
from .service import Service
from .world import Word

LINK = "gangway-proxy-l"  # the kernel keeps 15 characters of a name
START = """mount --bind "$1" /etc/resolv.conf; mount --bind "$2" /etc/nsswitch.conf
shift 2; exec "$@"
"""


def with_our_resolver(internet: Internet, command: Sequence[Word]) -> list[Word]:
    return ["unshare", "--mount", "--propagation", "slave", "sh", "-ec", START, "sh",
            *internet.resolver_files, *command]


def children_named(pid: int, name: str) -> list[int]:
    found = []
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        try:
            if f"({name}) Z" not in (stat := Path(f"/proc/{child}/stat").read_text()):
                found += [int(child)] if f"({name})" in stat else []
        except OSError:
            pass
    return found


class Proxy(Service):
    def __init__(self, broker: Broker, internet: Internet, options: Sequence[Word] = ()) -> None:
        self.broker = broker
        self.internet = internet
        self.options = options
        self.stderr_file = broker.dir / "proxy.stderr"

    def command(self) -> list[Word]:
        return [self.broker.bin / "gangway-proxy", "--run-dir", self.broker.dir / "run",
                "--ca-file", self.internet.authority, *self.options]

    def start(self) -> "Proxy":
        self.launch("gangway-proxy", with_our_resolver(self.internet, self.command()))
        return self

    def workers(self) -> list[int]:
        return children_named(self.process.pid, "gangway-worker")

    def links(self) -> list[int]:
        helper, = children_named(self.broker.process.pid, LINK)
        return children_named(helper, LINK)

    def dialers(self) -> list[int]:
        return children_named(self.process.pid, "gangway-dialer")
