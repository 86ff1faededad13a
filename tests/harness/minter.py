"""A running gangway-minter, whose commands reach the tests' own network."""

import os
import shutil
from pathlib import Path
from typing import Sequence

from .broker import Broker
from .internet import Internet
from .proxy import with_our_resolver
from .service import Service
from .world import REPO, Word


class Minter(Service):
    def __init__(self, broker: Broker, internet: Internet, options: Sequence[Word] = ()) -> None:
        self.broker = broker
        self.internet = internet
        self.options = options
        self.stderr_file = broker.dir / "minter.stderr"
        self.account = broker.world.users["gangway-minter"]
        self.state = self.account.own(broker.dir / "minter-state")
        self.shipped = Path(shutil.copytree(REPO / "mint", broker.dir / "mint"))

    def start(self) -> "Minter":
        roots = shutil.copyfile(self.internet.authority, self.broker.dir / "roots.pem")
        self.launch("gangway-minter", with_our_resolver(self.internet, [
            self.broker.bin / "gangway-minter", "--run-dir", self.broker.dir / "run",
            *self.options]), {"PATH": "/usr/bin:/bin", "STATE": str(self.state),
                              "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", ""),
                              "SHIPPED": str(self.shipped), "REQUESTS_CA_BUNDLE": str(roots)})
        return self

    def write_command(self, script: str, name: str = "command") -> str:
        """Shell text, which finds the account's own folder in $STATE, and mint/ in $SHIPPED."""
        path = self.broker.dir / name
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return str(path)
