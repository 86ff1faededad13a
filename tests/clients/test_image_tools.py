"""Podman and skopeo read what `docker save` writes, and `docker load` reads what they write."""

import json
import subprocess

from harness.world import check

APP = 'FROM busybox\nRUN echo built here >/file\nENV A=1\nCMD ["cat", "/file"]'


def test_skopeo(builder, world):
    builder.build(APP, name="r.example/app:1")
    assert builder.docker("save", "-o", "app.tar", "r.example/app:1").returncode == 0
    saved, folder = builder.context / "app.tar", world.directory("skopeo")
    for layout in ("docker-archive", "oci-archive"):
        config = json.loads(check("skopeo", "inspect", "--config", f"{layout}:{saved}"))
        assert config["config"]["Cmd"] == ["cat", "/file"] and "A=1" in config["config"]["Env"]
        check("skopeo", "--insecure-policy", "copy", f"{layout}:{saved}",
              f"{layout}:{folder / layout}:r.example/{layout}:2")
        with open(folder / layout, "rb") as archive:
            assert builder.docker("load", stdin=archive).returncode == 0
        assert builder.client.ok("run", f"r.example/{layout}:2") == "built here\n"


def test_podman(builder, world):
    def podman(*words):
        return subprocess.check_output(
            ["podman", "--root", folder / "root", "--runroot", folder / "run", "--tmpdir",
             folder / "tmp", "--storage-driver", "vfs", "--cgroup-manager", "cgroupfs",
             "--events-backend", "none", *words])

    builder.build(APP, name="r.example/app:1")
    assert builder.docker("save", "-o", "app.tar", "r.example/app:1").returncode == 0
    folder = world.directory("podman")
    assert b"r.example/app:1" in podman("load", "-i", builder.context / "app.tar")
    assert json.loads(podman("inspect", "r.example/app:1"))[0]["Config"]["Cmd"] == ["cat", "/file"]
    builder.client.ok("rmi", "--all")
    archive = podman("save", "r.example/app:1")
    assert builder.docker("load", input=archive, text=False).returncode == 0
    assert builder.client.ok("run", "r.example/app:1") == "built here\n"
