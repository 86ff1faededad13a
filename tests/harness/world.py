"""A scratch directory and accounts that exist only in our own mount namespace."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping, Optional, Sequence, Union

REPO = Path(__file__).resolve().parents[2]
FIRST_RELEASE = REPO / "build" / "cache" / "release-783b445"
PROXY_RELEASE = REPO / "build" / "cache" / "release-f1f96f3"
API_RELEASE = REPO / "build" / "cache" / "release-f624f21"
PROGRAMS = ["gangway", "gangwayd", "gangway-init", "gangway-mounter", "gangway-accounts",
            "gangway-config", "gangway-logger", "gangway-setup", "gangway-proxy-link",
            "gangway-images", "gangway-proxy", "gangway-networks", "gangway-storage",
            "gangway-api", "gangway-archive", "gangway-minter"]
GROUPS = {"developers": 61001, "auditors": 61002, "project": 61003, "engine": 61004}
REMAPPED_ID = 700000
Word = Union[str, bytes, Path]


@dataclass(frozen=True)
class User:
    name: str
    uid: int
    groups: tuple[int, ...]
    home: Path

    def popen_options(self, env: Mapping[str, str]) -> dict[str, Any]:
        base = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": str(self.home), "LANG": "C.UTF-8"}
        base.update({k: v for k, v in os.environ.items() if k.endswith("SAN_OPTIONS")})
        return {"user": self.uid, "group": self.uid, "extra_groups": list(self.groups),
                "env": {**base, **env}, "cwd": self.home}

    def own(self, path: Path, text: Optional[str] = None) -> Path:
        """Make a directory, or a file holding `text`, and its parents, as this user's."""
        if not path.parent.exists():
            self.own(path.parent)
        if text is None:
            path.mkdir(exist_ok=True)
        else:
            path.write_bytes(os.fsencode(text))
        os.chown(path, self.uid, self.uid)
        return path


def check(*words: Word) -> str:
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def install_programs(build: Path, folder: Path) -> None:
    """Copy them to where the test accounts can read. As in an upgrade, each is a new file."""
    (folder / "docker-bin").mkdir(parents=True, exist_ok=True)
    programs = [path for path in build.glob("gangway*") if not path.suffix]
    for path in (*programs, build / "docker-bin" / "docker"):
        (folder / path.relative_to(build)).unlink(missing_ok=True)
        shutil.copy(path, folder / path.relative_to(build), follow_symlinks=False)


def with_the_machines_own(database: str, ours: Sequence[str]) -> list[str]:
    names = {line.split(":")[0] for line in ours}
    theirs = Path("/etc", database).read_text().splitlines()
    return [*ours, *(line for line in theirs if line.split(":")[0] not in names)]


class World:
    """Use under tests/isolate, which makes the namespaces and removes the directory."""

    def __init__(self) -> None:
        if "GANGWAY_SCRATCH" not in os.environ:
            raise SystemExit("run this through make, or under tests/isolate")
        self.root = Path(os.environ["GANGWAY_SCRATCH"])
        self.build = Path(os.environ.get("GANGWAY_BUILD", REPO / "build")).resolve()
        self.users: dict[str, User] = {}
        self.surveys: dict[str, bytes] = {}
        self._directories = 0
        self._make_accounts()
        self.bin = self.root / "bin"
        install_programs(self.build, self.bin)

    def directory(self, prefix: str) -> Path:
        self._directories += 1
        path = self.root / f"{prefix}{self._directories}"
        path.mkdir()
        return path

    def _add_user(self, name: str, groups: Sequence[str]) -> None:
        user = User(name, 62000 + len(self.users), tuple(GROUPS[g] for g in groups),
                    self.root / "home" / name)
        user.own(user.home).chmod(0o700)
        self.users[name] = user

    def _make_accounts(self) -> None:
        (self.root / "home").mkdir()
        self._add_user("gangway", [])
        self._add_user("ana", ["developers", "project"])
        self._add_user("ben", ["developers"])
        self._add_user("audrey", ["auditors"])
        self._add_user("guest", [])
        self._add_user("chatbot", [])
        self._add_user("remap", [])
        for number in range(20):
            self._add_user(f"load{number}", ["developers"])
        self._add_user("gangway-proxy", [])
        self._add_user("gangway-minter", [])
        users = list(self.users.values())
        passwd = [f"{u.name}:x:{u.uid}:{u.uid}::{u.home}:/bin/sh" for u in users]
        group = [f"{u.name}:x:{u.uid}:" for u in users]
        for name, gid in GROUPS.items():
            group.append(f"{name}:x:{gid}:" + ",".join(u.name for u in users if gid in u.groups))
        subordinate = [f"remap:{REMAPPED_ID}:65536"]
        self._overlay_etc({
            "passwd": with_the_machines_own("passwd", passwd),
            "group": with_the_machines_own("group", group),
            "subuid": subordinate,
            "subgid": subordinate,
            "nsswitch.conf": ["passwd: files", "group: files", "hosts: files"],
        })
        self.users["root"] = User("root", 0, (), self.root)

    def _overlay_etc(self, files: Mapping[str, Sequence[str]]) -> None:
        changes = self.root / "etc"
        changes.mkdir()
        check("mount", "-t", "tmpfs", "etc", changes)
        (changes / "upper").mkdir()
        (changes / "work").mkdir()
        for name, lines in files.items():
            (changes / "upper" / name).write_text("".join(line + "\n" for line in lines))
        check("mount", "-t", "overlay", "etc", "/etc", "-o",
              f"lowerdir=/etc,upperdir={changes}/upper,workdir={changes}/work")
