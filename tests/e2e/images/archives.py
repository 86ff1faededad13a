"""Archives of images, made by hand, so that they can be anything."""

import hashlib
import io
import json
import platform
import tarfile

ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]


def tar(members):
    """A value is a file's bytes, None for a directory, or a dict of a TarInfo's attributes."""
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            if content is None:
                member.type, member.mode = tarfile.DIRTYPE, 0o755
            for key, value in content.items() if isinstance(content, dict) else ():
                setattr(member, key, value)
            content = content if isinstance(content, bytes) else b""
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return data.getvalue()


def symlink(target):
    return {"type": tarfile.SYMTYPE, "linkname": target}


def digest(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def image(layers, name="loaded:1", settings=None, pack=lambda layer: layer, changes=None):
    """In Docker's older layout. `changes` are members in place of the right ones."""
    config = {"architecture": ARCHITECTURE, "os": "linux", "config": settings or {},
              "rootfs": {"type": "layers", "diff_ids": [digest(layer) for layer in layers]}}
    files = {f"{number}/layer.tar": pack(layer) for number, layer in enumerate(layers)}
    manifest = [{"Config": "config.json", "RepoTags": name and [name], "Layers": list(files)}]
    return tar({**files, "config.json": json.dumps(config).encode(),
                "manifest.json": json.dumps(manifest).encode(), **(changes or {})})
