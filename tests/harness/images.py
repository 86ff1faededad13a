"""Root file systems for `docker import`, made from this machine's packages."""

import hashlib
import io
import json
import re
import tarfile
from pathlib import Path
from typing import Mapping, Optional

from .world import REPO, World, check

DEBIAN = REPO / "build" / "cache" / "debian.tar"
NETWORK = REPO / "build" / "cache" / "network.tar"
DATABASE = REPO / "build" / "cache" / "database.tar"
BUSYBOX = "/bin/busybox"
ACCOUNTS = {"etc/passwd": b"root:x:0:0::/root:/bin/sh\n", "etc/group": b"root:x:0:\n"}


def _add(archive: tarfile.TarFile, name: str, kind: bytes, mode: int, data: bytes = b"",
         link: str = "", owner: int = 0) -> None:
    member = tarfile.TarInfo(name)
    member.type, member.mode, member.size, member.linkname = kind, mode, len(data), link
    member.uid = member.gid = owner
    archive.addfile(member, io.BytesIO(data))


def busybox(world: World, files: Optional[Mapping[str, bytes]] = None,
            links: Optional[Mapping[str, str]] = None,
            owners: Optional[Mapping[str, int]] = None) -> Path:
    """`owners` gives the uid and gid of some files. Any other name in it is a directory."""
    owners = owners or {}
    path = world.directory("image") / "root.tar"
    with tarfile.open(path, "w") as archive:
        for name in ("bin", "etc", "home", "srv", "var"):
            _add(archive, name, tarfile.DIRTYPE, 0o755)
        _add(archive, "root", tarfile.DIRTYPE, 0o700)
        for name in ("tmp", "var/tmp"):
            _add(archive, name, tarfile.DIRTYPE, 0o1777)
        _add(archive, "bin/busybox", tarfile.REGTYPE, 0o755, Path(BUSYBOX).read_bytes())
        for applet in set(check(BUSYBOX, "--list").split()) - {"busybox"}:
            _add(archive, f"bin/{applet}", tarfile.SYMTYPE, 0o777, link="busybox")
        for name in sorted(owners.keys() - (files or {}).keys()):
            _add(archive, name, tarfile.DIRTYPE, 0o755, owner=owners[name])
        for name, data in {**ACCOUNTS, **(files or {})}.items():
            _add(archive, name, tarfile.REGTYPE, 0o755, data, owner=owners.get(name, 0))
        for name, target in (links or {}).items():
            _add(archive, name, tarfile.SYMTYPE, 0o777, link=target)
    return path


def program(path: str) -> dict[str, bytes]:
    """One of this machine's, with its libraries, as `files` for an image."""
    names = [path, *re.findall(r"(/\S+) \(0x", check("ldd", path))]
    return {name[1:]: Path(name).read_bytes() for name in names}


def for_architecture(root: Path, architecture: str, name: str) -> Path:
    """For `docker load`, since an old engine's `import` knows only its own architecture."""
    layer, path = root.read_bytes(), root.with_name(f"{architecture}.tar")
    config = {"architecture": architecture, "os": "linux", "config": {}, "rootfs": {
        "type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}}
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    with tarfile.open(path, "w") as archive:
        for member, data in [("layer.tar", layer), ("config.json", json.dumps(config).encode()),
                             ("manifest.json", json.dumps(manifest).encode())]:
            _add(archive, member, tarfile.REGTYPE, 0o644, data)
    return path
