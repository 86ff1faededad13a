"""A user's git checkout, worked on from the host and from sandboxes."""

from support import in_box

IMAGE = "debian:12"
AUTHOR = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER")
          for key, value in (("NAME", "Ana"), ("EMAIL", "ana@example.org"))}
# For scripts in a sandbox. `plant FILE` writes a program that leaves a mark where it runs.
PRELUDE = "".join(f"export {name}={value}\n" for name, value in AUTHOR.items()) + r"""
plant() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\ntouch ~/ran\n' >"$1"; chmod +x "$1"; }
"""


class Checkout:
    def __init__(self, client, path):
        self.client, self.broker, self.path = client, client.broker, path
        self.host("git init -qb main; echo one >file; git add .; git commit -qm one")

    def __truediv__(self, name):
        return self.path / name

    def host(self, script, check=True):
        result = self.client.shell(("set -e\n" if check else "") + PRELUDE + script, cwd=self.path)
        assert not (check and result.returncode), result.stderr
        return result.stdout

    def run(self, script, *options, **kwargs):
        return self.client("run", "--mount-cwd", *options, IMAGE, "sh", "-c", PRELUDE + script,
                           cwd=self.path, **kwargs)

    def start(self, *options, **kwargs):
        self.client.ok("start", "--name", "box", "--mount-cwd", *options, IMAGE, cwd=self.path,
                       **kwargs)

    def exec(self, script, *options):
        return in_box(self.client, PRELUDE + script, *options)

    def runs_something(self, script="git status; git commit --allow-empty -m next"):
        """Whether everyday work on the host starts a planted program."""
        self.host(script, check=False)
        return (self.client.home / "ran").exists()

    def actions(self):
        return [(action["action"], action["path"].removeprefix(f"{self.path}/"))
                for record in self.broker.records(event="guard")
                for action in record.get("actions", [])]
