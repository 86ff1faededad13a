"""Engines, images and runtimes that are not the plain case."""

import json
import os
import platform
import shutil
import signal

import pytest

from harness import images
from harness.waiting import wait_for
from support import in_box, policy, refused, replacing, scripted, sh

FOREIGN = "s390x"
IMAGE_ENV = {"NVIDIA_VISIBLE_DEVICES": "all", "LD_PRELOAD": "/lib/hook.so", "PATH": "/opt:/bin",
             "spring.profile": "a=b c", "PAGER": "more"}


def failures(client):
    checks = json.loads(client("doctor", "--json").stdout)["checks"]
    return {check["name"]: check["message"] for check in checks if check["result"] == "failed"}


def recording_runtime(folder, name):
    """It keeps each configuration that it is given, and has the real runc do the work."""
    path = folder / name
    path.write_text(f"""#!/bin/sh
        for word; do
            [ "$last" != --bundle ] || cp "$word/config.json" {folder}/{name}-$$.json
            last=$word
        done
        exec {shutil.which("runc")} "$@"\n""")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("identity", ["caller", "root"])
def test_nothing_of_an_images_environment_reaches_a_runtime(world, busybox, new_engine, new_broker,
                                                            monkeypatch, identity):
    folder = world.directory("runtimes")
    default, _ = recording_runtime(folder, "nvidia"), recording_runtime(folder, "runc")
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    engine = new_engine(settings={"default-runtime": "nvidia",
                                  "runtimes": {"nvidia": {"path": str(default)}}})
    engine.import_image(busybox, "test/cuda", "ENV HOME=/srv",
                        *(f'ENV {name}="{value}"' for name, value in IMAGE_ENV.items()))
    ana = new_broker(socket=engine.socket).client("ana")
    seen = ana.ok("run", "--user", identity, "-e", "PAGER=less", "test/cuda", "env").splitlines()
    home = "/root" if identity == "root" else "/home/ana"
    wanted = {**IMAGE_ENV, "PAGER": "less", "HOME": home}
    assert {f"{name}={value}" for name, value in wanted.items()} <= set(seen)
    survey, sandbox = folder.glob("*.json")
    for given in (survey, sandbox):
        names = {entry.split("=")[0] for entry in json.loads(given.read_text())["process"]["env"]}
        assert given.name.startswith("runc-") and names <= {"HOME", "HOSTNAME", "APT_CONFIG"}

    engine.docker("run", "--rm", "--network", "none", "test/cuda", "true")
    given, = folder.glob("nvidia-*.json")
    assert "NVIDIA_VISIBLE_DEVICES=all" in given.read_text()


@pytest.mark.parametrize("on, old, new, named", [
    (b"/_ping", b"Api-Version:", b"Libpod-Api-Version: 5.4\r\nApi-Version:", "Podman"),
    (b"/info", b"name=userns", b"name=rootless", "rootless"),
    (b"/info", b"name=userns", b"name=selinux", "SELinux"),
    (b"/info", b'"DockerRootDir":"', b'"DockerRootDir":"/var/snap/docker', "snap"),
])
def test_an_engine_that_cannot_work_is_named(world, engine, new_broker, on, old, new, named):
    with scripted(world, engine, replacing(on, old, new)) as path:
        ana = new_broker(socket=path).client("ana")
        refusal = refused(ana("run", "busybox", "true"), "engine-unsupported")
        assert named in refusal and "gangway-engine enable" in refusal
        found = failures(ana)
    assert list(found) == ["engine"] and named in found["engine"]


def test_an_image_of_another_architecture_is_named(engine, busybox, broker, ana):
    assert platform.machine() != FOREIGN
    engine.docker("load", "-i", images.for_architecture(busybox, FOREIGN, "test/foreign:latest"))
    refusal = refused(ana("run", "test/foreign", "true"), "wrong-architecture")
    assert FOREIGN in refusal and "--platform" in refusal
    broker.reload(policy(images=["test/foreign"]))
    assert FOREIGN in failures(ana)["sandbox"]


def test_an_engine_with_no_firewall_has_no_bridge(new_engine, new_broker):
    engine = new_engine(settings={"iptables": False, "labels": ["gangway.firewall=none"]})
    broker = new_broker(socket=engine.socket)
    ana, root = broker.client("ana"), broker.client("root")
    assert "'bridge'" in refused(ana("run", "--network", "bridge", "busybox", "true"),
                                 "network-unavailable")
    assert list(failures(ana)) == ["sandbox"] and "'agent'" in failures(root)["policy"]
    broker.reload(policy(network=["none"]))
    assert failures(ana) == failures(root) == {}


def test_the_volume_that_marks_the_engines_data_takes_none_and_goes(engine, ana):
    volumes = engine.docker("volume", "ls", "-q")
    assert "Read-only" in sh(ana, "touch /.gangway/data/x 2>&1; true", "--user", "root")
    assert engine.docker("volume", "ls", "-q") == volumes


@pytest.mark.parametrize("killer", ["engine", "host"])
def test_a_memory_kill_that_was_survived_is_not_a_later_ends_cause(engine, broker, ana, killer):
    ana.ok("start", "--name", "box", "--memory", "32m", "busybox")
    container, = engine.containers()
    assert "[memory-limit]" in in_box(ana, "dd if=/dev/zero of=/dev/null bs=99M count=1").stderr
    if killer == "engine":
        engine.docker("kill", container)
    else:
        # One memory kill may be told twice, so within 3 seconds of it the causes look alike.
        wait_for(lambda: ana.json("ps", "--json")[0]["idle"] > 4, "the memory kill to be past")
        os.kill(engine.inspect(container)["State"]["Pid"], signal.SIGKILL)
    assert wait_for(lambda: broker.records(event="stop"), "the end")[0]["cause"] == "vanished"


def test_a_sandbox_that_is_itself_killed_for_memory(engine, broker, ana):
    ana.ok("start", "--name", "box", "--memory", "32m", "busybox")
    guest = engine.inspect(engine.containers()[0])["State"]["Pid"]
    with open(f"/proc/{guest}/oom_score_adj", "w") as score:
        score.write("1000")
    # Files in memory belong to no process, so killing commands frees nothing.
    for _ in range(50):
        if in_box(ana, "cat /dev/zero >>/tmp/fill").returncode == 125:
            break
    assert wait_for(lambda: broker.records(event="stop"), "the end")[0]["cause"] == "out-of-memory"
