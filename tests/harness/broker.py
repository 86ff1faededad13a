"""A running gangwayd, and the launcher as each user."""

import json
import os
import signal
import subprocess
from pathlib import Path
from typing import Any, Mapping, Optional, Sequence

from .service import Service
from .waiting import wait_for
from .world import User, Word, World

Result = subprocess.CompletedProcess[Any]


def checking_leaks() -> dict[str, str]:
    """In a sanitized build, the broker and the logger then report leaks as they end."""
    options = os.environ.get("ASAN_OPTIONS", "").replace("detect_leaks=0", "detect_leaks=1")
    return {**os.environ, "ASAN_OPTIONS": options}


class Broker(Service):
    def __init__(self, world: World, engine_socket: Path, policy: str) -> None:
        self.world = world
        self.dir = world.directory("broker")
        self.engine_socket = engine_socket
        self.bin = world.bin
        self.policy = self.dir / "policy.yaml"
        self.socket = self.dir / "run" / "broker.sock"
        self.logs = self.dir / "log"
        self.stderr_file = self.dir / "stderr"
        self.options: Sequence[Word] = ()
        self.policy.write_text(policy)

    def command(self) -> list[Word]:
        return [self.bin / "gangwayd", "--policy", self.policy, "--engine",
                self.engine_socket, "--run-dir", self.dir / "run", "--state-dir",
                self.dir / "state", "--log-dir", self.logs, *self.options]

    def start(self, prefix: Sequence[Word] = ()) -> "Broker":
        self.launch("gangwayd", [*prefix, *self.command()], checking_leaks())
        for name, answer in self.world.surveys.items():
            self.world.users["gangway"].own(self.dir / "run" / name, os.fsdecode(answer))
        return self

    def reload(self, policy: str) -> None:
        before = self.stderr().count(" in force")
        self.policy.write_text(policy)
        self.process.send_signal(signal.SIGHUP)
        wait_for(lambda: self.stderr().count(" in force") > before, "the reload")

    def records(self, **wanted: Any) -> list[dict[str, Any]]:
        files = sorted(self.logs.glob("audit*.jsonl"))
        lines = [line for path in files for line in path.read_bytes().split(b"\n")[:-1]]
        return [r for r in map(json.loads, lines) if all(r.get(k) == v for k, v in wanted.items())]

    def await_records(self, count: int = 1, **wanted: Any) -> list[dict[str, Any]]:
        """At least so many. A denial or a notice can reach the log after its command returns."""
        wait_for(lambda: len(self.records(**wanted)) >= count, f"{count} record(s) with {wanted}")
        return self.records(**wanted)

    def client(self, user: str) -> "Client":
        return Client(self, self.world.users[user])


class Client:
    def __init__(self, broker: Broker, user: User) -> None:
        self.broker = broker
        self.user = user
        self.home = user.home
        self.program = broker.bin / "gangway"

    def options(self, env: Optional[Mapping[str, str]] = None, **options: Any) -> dict[str, Any]:
        env = {"GANGWAY_SOCKET": str(self.broker.socket), "GANGWAY": str(self.program),
               **(env or {})}
        stdin = {} if "input" in options else {"stdin": subprocess.DEVNULL}
        return {**self.user.popen_options(env), **stdin, "stdout": subprocess.PIPE,
                "stderr": subprocess.PIPE, "text": True, **options}

    def __call__(self, *words: Word, **options: Any) -> Result:
        return subprocess.run([self.program, *words], timeout=120, **self.options(**options))

    def shell(self, script: str, **options: Any) -> Result:
        """Run a host shell script, in which the launcher is $GANGWAY."""
        return subprocess.run(["bash", "-c", script], timeout=120, **self.options(**options))

    def popen(self, *words: Word, **options: Any) -> "subprocess.Popen[Any]":
        return subprocess.Popen([self.program, *words], **self.options(**options))

    def ok(self, *words: Word, **options: Any) -> Any:
        result = self(*words, **options)
        if result.returncode:
            raise RuntimeError(f"{words!r:.300} gave {result.returncode}: {result.stderr}")
        return result.stdout

    def json(self, *words: Word, **options: Any) -> Any:
        return json.loads(self.ok(*words, **options))
