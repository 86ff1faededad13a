"""Pulling from a real registry, and engines that are stopped, newer, or wrong."""

import base64
import json
import os
import re
import pty
import subprocess
import threading

import pytest

from harness import images
from harness.waiting import wait_for
from harness.world import check
from support import fill, policy, refused, replacing, scripted, sh

pytestmark = pytest.mark.faults

REGISTRY = "127.0.0.1:5000"
LOGIN = {"auths": {REGISTRY: {"auth": base64.b64encode(b"ci:pass:word?").decode()}}}


@pytest.fixture(scope="module")
def registry(world, engine):
    folder = world.directory("registry")
    (folder / "htpasswd").write_text(check("htpasswd", "-Bbn", "ci", "pass:word?"))
    (folder / "config.yml").write_text(json.dumps({
        "version": "0.1", "http": {"addr": REGISTRY},
        "storage": {"filesystem": {"rootdirectory": str(folder)}},
        "auth": {"htpasswd": {"realm": "test", "path": str(folder / "htpasswd")}}}))
    serve = engine.in_network("docker-registry", "serve", folder / "config.yml")
    with subprocess.Popen(serve, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_for(lambda: engine.run("login", "-u", "ci", "-p", "pass:word?",
                                        REGISTRY).returncode == 0, "the registry")
            for name in ("broken", "app"):
                archive = images.busybox(world, {"name": name.encode()})
                engine.import_image(archive, f"{REGISTRY}/{name}:1")
                engine.docker("push", f"{REGISTRY}/{name}:1")
                engine.docker("rmi", f"{REGISTRY}/{name}:1")
                if name == "broken":
                    max(folder.rglob("data"), key=os.path.getsize).write_bytes(b"damaged")
            yield
        finally:
            server.terminate()


def test_pulling(registry, new_broker):
    broker = new_broker(policy(images=[f"{REGISTRY}/*"]))
    ana, logins = broker.client("ana"), broker.dir / "registries.json"
    refused(ana("run", f"{REGISTRY}/app:1", "true"), "image-missing")
    broker.reload(policy(images=[f"{REGISTRY}/*"], pull="missing"))
    assert "auth" in refused(ana("run", f"{REGISTRY}/app:1", "true"), "pull-failed")
    logins.write_text(json.dumps(LOGIN))
    assert "0600" in refused(ana("run", f"{REGISTRY}/app:1", "true"), "pull-failed")
    logins.chmod(0o600)
    refused(ana("run", f"{REGISTRY}/absent:1", "true"), "pull-failed")
    # This one fails after the engine has answered 200.
    assert "verification" in refused(ana("run", f"{REGISTRY}/broken:1", "true"), "pull-failed")
    master, slave = pty.openpty()
    assert sh(ana, "cat /name", image=f"{REGISTRY}/app:1", stderr=slave) == "app"
    assert b"gangway: pulling: " in os.read(master, 10000)
    assert broker.records(event="pull", image=f"{REGISTRY}/app:1")
    os.close(master)
    os.close(slave)


@pytest.mark.parametrize("newest, spoken", [("1.41", "1.41"), ("1.43", "1.43"), ("1.52", "1.44")])
def test_the_api_version_is_negotiated(world, engine, new_broker, newest, spoken):
    seen = set()

    def script(request, ask):
        if b"/_ping" in request:
            return f"HTTP/1.0 200 OK\r\nAPI-Version: {newest}\r\n\r\nOK".encode()
        version = request.split(b"/")[1]
        seen.add(version.decode())
        return re.sub(rb"(?i)api-version: [\d.]+", b"Api-Version: " + newest.encode(),
                      ask(request.replace(b"/" + version, b"", 1)), 1)

    with scripted(world, engine, script) as path:
        assert sh(new_broker(socket=path).client("ana"), "echo ran") == "ran\n"
    assert seen == {f"v{spoken}"}


@pytest.mark.parametrize("on, old, new, code", [
    (b"/_ping", b"Api-Version: 1.", b"Api-Version: 0.", "engine-unsupported"),
    (b"/info", b"name=userns", b"name=rootless", "engine-unsupported"),
    (b"/info", b'"PidsLimit":true', b'"PidsLimit":false', "limit-unsupported"),
    (b"/info", b"HTTP/1.0", b"nonsense", "engine-error"),
    (b"/images/", b'"Id":', b'"Id":7,"x":', "engine-error"),
    (b"/create", b'"Warnings":[', b'"Warnings":["No swap limit support"],"x":[',
     "limit-unsupported"),
    (b"/create", b'{"Id"', b"<html>", "engine-error"),
    (b"/start", b"204", b"500", "engine-error"),
    (b"/json", b'"Running":true', b'"Running":false', "guest-failed"),
])
def test_an_engine_that_falls_short_leaves_nothing(world, engine, new_broker, on, old, new, code):
    with scripted(world, engine, replacing(on, old, new)) as path:
        refused(new_broker(socket=path).client("ana")("run", "busybox", "true"), code)
        wait_for(lambda: not engine.containers(), "the sweep")


def test_a_slow_engine_call_delays_nobody_else(world, engine, new_broker):
    held, release = threading.Event(), threading.Event()

    def script(request, ask):
        if b'"gangway.name":"slow"' in request:
            held.set()
            release.wait(60)
        return ask(request)

    with scripted(world, engine, script) as path:
        broker = new_broker(socket=path)
        with broker.client("ana").popen("run", "--name", "slow", "busybox", "true") as slow:
            assert held.wait(30)
            assert sh(broker.client("ben"), "echo served") == "served\n"
            assert slow.poll() is None
            release.set()
    assert slow.returncode == 0


def test_a_reload_reaches_a_launch_that_is_under_way(world, engine, new_broker):
    def script(request, ask):
        if b"/start" in request.split(b"\r")[0]:
            broker.reload(policy(env={}))
        return ask(request)

    with scripted(world, engine, script) as path:
        broker = new_broker(socket=path)
        refused(broker.client("ana")("run", "-e", "NPM_TOKEN=x1y2", "busybox", "true"),
                "env-not-allowed")


def test_a_nested_mount_never_shows_in_the_real_directory(world, engine, new_broker):
    tables = []

    def script(request, ask):
        if b"/containers/create" in request:
            tables.append(open("/proc/self/mountinfo").read())
        return ask(request)

    with scripted(world, engine, script) as path:
        ana = new_broker(socket=path).client("ana")
        outer = ana.user.own(ana.home / "projects")
        ana.ok("run", "-v", f"{outer}:/p", "-v", f"{outer}:/p/inner", "busybox", "true")
    points = [line.split()[4] for line in tables[0].splitlines()]
    assert [p for p in points if p.endswith("/0/inner")] and f"{outer}/inner" not in points


def test_an_engine_that_is_gone_or_hangs(world, engine, new_broker):
    release = threading.Event()
    with scripted(world, engine, lambda *_: release.wait(60) and b"") as path:
        ana = new_broker(socket=path).client("ana")
        assert "timed out" in refused(ana("run", "busybox", "true"), "engine-unavailable")
        release.set()
    assert "start it" in refused(ana("run", "busybox", "true"), "engine-unavailable")


def test_without_quotas_the_sandbox_runs_and_everyone_is_told(world, engine, new_broker):
    def script(request, ask):
        return ask(request).replace(b'"Backing Filesystem","', b'"Backing Filesystem","xfs"],["","')

    with scripted(world, engine, script) as path:
        broker = new_broker(socket=path)
        result = broker.client("ana")("run", "--disk", "1g", "busybox", "true")
        assert result.returncode == 0 and "disk limit is not enforced" in result.stderr
        assert broker.client("ana")("run", "busybox", "true").stderr == ""
    assert [r["disk_enforced"] for r in broker.records(event="run")] == [False, False]
    assert "disk limits are not enforced" in broker.stderr()


def test_a_run_waits_for_an_engine_that_answers_pings_and_says_why(world, engine, new_broker):
    busy, pings = threading.Event(), threading.Semaphore(0)

    def script(request, ask):
        line = request.split(b"\r")[0]
        if b"/_ping" in line:
            pings.release()
        elif b"/images/" in line and not busy.is_set():
            busy.set()
            for _ in range(5):  # one for each three seconds, so longer than its usual patience
                pings.acquire(timeout=30)
        return ask(request)

    with scripted(world, engine, script) as path:
        busy.set()
        ana = new_broker(socket=path).client("ana")
        ana.ok("run", "busybox", "true")
        while pings.acquire(False):
            continue
        busy.clear()
        result = ana("run", "busybox", "echo", "served")
    assert (result.stdout, result.stderr) == (
        "served\n", "gangway: waiting, since the engine is busy\n")


def test_a_full_disk_of_the_engines_or_ours_shows_everywhere(world, engine, new_broker, mount):
    disk = world.directory("data")
    mount("-t", "tmpfs", "-o", "size=64k", "data", disk)

    def script(request, ask):
        if b"/containers/create" in request and b"first" in request:
            return b'HTTP/1.0 500 X\r\n\r\n{"message":"mkdir /x: no space left on device"}'
        return ask(request).replace(b'RootDir":"%s' % bytes(engine.data),
                                    b'RootDir":"%s","Was":"' % bytes(disk))

    with scripted(world, engine, script) as path:
        broker = new_broker(socket=path, start=False)
        (broker.dir / "state").mkdir(0o700)
        mount("-t", "tmpfs", "-o", "size=512m,mode=700", "state", broker.dir / "state")
        ana, root = broker.start().client("ana"), broker.client("root")

        def verdicts():
            checks = json.loads(root("doctor", "--json").stdout)["checks"]
            return [check["result"] for check in checks if check["name"].endswith("-disk")]

        fill(disk)
        assert "disk is full" in refused(ana("run", "--name", "first", "busybox", "true"),
                                         "engine-unavailable")
        assert verdicts() == ["ok", "failed"]
        check("mount", "-o", "remount,size=16m", broker.dir / "state")
        fill(broker.dir / "state")
        assert "No space left" in refused(ana("run", "busybox", "true"), "state-unavailable")
        assert verdicts() == ["failed", "failed"]
        assert {"gangway_state_free_bytes 0", "gangway_engine_free_bytes 0"} <= set(
            root.ok("metrics").splitlines())
        assert broker.stop() == 0
