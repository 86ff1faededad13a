"""The API's server: who gets through, bad requests, restarts, and `enable`."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import suppress

import pytest

from api_support import begin_exec, execute, refusal, rest_of
from harness import images
from harness.api import connect_as
from harness.waiting import wait_for
from harness.world import install_programs
from support import docker_of, refused, shipped_apps_policy

PING = b"GET /_ping HTTP/1.0\r\n\r\n"


def said_to(connection, data=b""):
    with connection, connection.makefile("rb") as stream:
        with suppress(BrokenPipeError):
            connection.sendall(data)
        return stream.read()


def test_it_says_what_it_is_and_speaks_four_versions(api):
    version = api.ok("GET", "/version")
    assert version["Version"].startswith("25.0.0+gangway") and version["ApiVersion"] == "1.44"
    assert "Gangway" in version["Platform"]["Name"] + api.ok("GET", "/info")["OperatingSystem"]
    assert api.ask("HEAD", "/_ping").headers["Api-Version"] == "1.44"
    assert [api.ask("GET", f"/v1.{minor}/containers/json").status for minor in range(40, 46)] == [
        400, 200, 200, 200, 200, 400]
    assert "kill -STOP" in refusal(api.ask("POST", "/containers/a/pause"), 501, "option-refused")
    assert "DOCKER_BUILDKIT=0" in refusal(api.ask("POST", "/grpc"), 501, "option-refused")
    refusal(api.ask("GET", "/swarm"), 404, "option-refused")


def test_only_its_owner_gets_through(world, api):
    assert api.socket.stat().st_mode & 0o777 == 0o600
    api.socket.chmod(0o666)
    for name in ("ben", "root"):
        assert b"403 Forbidden" in said_to(api.connect(world.users[name]), PING)
    assert said_to(api.connect(), PING).endswith(b"OK")


def test_no_policy_mounts_its_socket_and_no_sandbox_gets_through(world, engine, new_broker,
                                                                 new_api):
    engine.import_image(images.busybox(world, images.program("/usr/bin/curl")), "test/curl")
    ana = new_broker(shipped_apps_policy(
        sockets=[f"{world.root}/api*/api.sock"],
        mounts=[{"path": f"{world.root}/api*", "access": "rw"}, {"path": "{home}"}])).client("ana")
    api = new_api(ana)
    refused(ana("run", "--socket", api.socket, "busybox", "true"), "mount-forbidden")
    refusal(api.ask("POST", "/containers/create", {"Image": "busybox", "HostConfig": {
        "Binds": [f"{api.socket}:/var/run/docker.sock"]}}), 403, "mount-forbidden")
    # No launcher knows that this directory holds it, and the sandbox has its owner's uid.
    answer = ana.ok("run", "--user", "caller", "-v", f"{api.dir}:/a", "test/curl", "/usr/bin/curl",
                    "-s", "--unix-socket", "/a/api.sock", "http://a/containers/json")
    assert "[not-permitted]" in answer
    ana.ok("api", "enable")
    try:
        refused(ana("run", "-v", f"{ana.home}/.local:/l:ro", "busybox", "true"), "mount-forbidden")
    finally:
        ana.ok("api", "disable")


def test_a_bad_request_gets_an_error_and_the_server_lives(api):
    for body, status, code in [
            (b"{", 400, "bad-request"), (b"[]", 400, "bad-request"),
            (b"[" * 9999, 400, "bad-request"),
            (b'{"Cmd": ["rm", "a\\u0000b"]}', 400, "bad-request"),
            (b'{"Image": 1}', 400, "bad-request"), (b" " * (5 << 20), 413, "too-large")]:
        refusal(api.ask("POST", "/containers/create", body), status, code)
    for query in ({"filters": "{"}, {"filters": '{"label": "a"}'}, {"limit": "x"},
                  {"filters": '{"nonsense": ["a"]}'}):
        assert api.ask("GET", "/containers/json", **query).status == 400
    assert b" 414 " in said_to(api.connect(), b"GET /" + b"a" * 300000)[:20]
    assert b" 400 " in said_to(api.connect(), b"POST / HTTP/1.1\r\nContent-Length: x\r\n\r\n")[:20]
    endless = b"POST /volumes/create HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n"
    assert b"[too-large]" in said_to(api.connect(), endless + b" " * (6 << 20))
    said_to(api.connect(), os.urandom(5000) + b"\r\n\r\n")
    assert "\x1b" not in refusal(api.ask("GET", "/containers/%1b[2J/json"), 404, "no-such-sandbox")
    assert api.ok("GET", "/containers/json") == [] and not api.client.broker.records(event="start")


def test_a_stalled_request_ends_and_holds_up_no_other(api):
    idle, *stalled = [api.connect() for _ in range(20)]
    idle.sendall(b"HEAD /_ping HTTP/1.1\r\nHost: a\r\n\r\n")
    assert idle.recv(4096).startswith(b"HTTP/1.1 200")
    for connection in stalled[1:]:
        connection.sendall(b"GET /_ping HTTP/1.1\r\nHo")
    assert api.ask("GET", "/_ping").body == b"OK"
    assert all(b"[request-timeout]" in said_to(connection) for connection in stalled)
    assert said_to(idle, PING).endswith(b"OK")


def test_a_restart_of_the_server_loses_nothing(api, project):
    secret = {"Env": ["DB_PASSWORD=hunter22"]}
    api.run("sleep 600", "web", HostConfig={"Binds": [f"{project}:/p"]})
    api.create("echo $DB_PASSWORD", "held", **secret)
    api.await_state(api.run("echo $DB_PASSWORD", "ended", **secret), "exited")
    _, talk = begin_exec(api, "web", "head -1", AttachStdin=True)
    api.stop()
    api.start()
    talk.sendall(b"still here\n")
    assert rest_of(talk) == {1: b"still here\n"} and execute(api, "web", "touch /p/a") == (0, "")
    for name in ("held", "ended"):
        assert api.docker("start", "-a", name).stdout == "hunter22\n"
    refused(api.client("api", "--socket", api.socket), "in-use")


def test_it_goes_on_as_the_program_that_an_upgrade_installs(world, broker, new_api):
    ana, folder = broker.client("ana"), world.directory("bin")
    install_programs(world.build, folder)
    ana.program = folder / "gangway"
    api = new_api(ana)
    install_programs(world.build, folder)
    assert api.ask("GET", "/_ping").body == b"OK"
    assert os.readlink(f"/proc/{api.process.pid}/exe") == str(folder / "gangway-api")


def test_with_no_broker_it_says_so(broker, api):
    broker.stop()
    refusal(api.ask("GET", "/containers/json"), 503, "broker-unavailable")
    broker.start()
    assert api.ok("GET", "/containers/json") == []


@pytest.fixture
def enabled(ana):
    """With no systemd, and settings that were there before."""
    config = {"auths": {"r.example": {"auth": "YTpi"}}, "currentContext": "earlier"}
    ana.user.own(ana.home / ".docker/config.json", json.dumps(config))
    ana.user.own(ana.home / "dotfiles/profile", "A=1")
    (ana.home / ".profile").symlink_to("dotfiles/profile")
    ana.ok("api", "enable")
    yield ana
    ana.ok("api", "disable")
    assert json.loads((ana.home / ".docker/config.json").read_text()) == config
    assert (ana.home / ".profile").is_symlink() and (ana.home / ".profile").read_text() == "A=1\n"
    assert not [path for path in ana.home.rglob("*") if path.name.endswith((".sock", "meta.json"))]


def doctor_says(client, script=""):
    checks = json.loads(client.shell(f"{script}\n$GANGWAY doctor --json").stdout)["checks"]
    return [check["result"] for check in checks if check["name"].startswith("api")]


def test_enable_points_docker_at_it_and_a_login_starts_it_again(enabled):
    run = "/usr/bin/docker run --rm busybox echo hi"
    assert enabled.shell(run).stdout == "hi\n"
    enabled.ok("api", "enable")
    assert (enabled.home / ".profile").read_text().count("\n") == 2
    assert doctor_says(enabled) == ["ok", "warning"]
    assert doctor_says(enabled, ". ~/.profile") == ["ok"]
    assert said_to(connect_as(enabled.user, enabled.home / ".docker/run/docker.sock"), PING)
    lock = (enabled.home / ".local/state/gangway/api.sock.api-lock").stat().st_ino
    with open("/proc/locks") as locks:
        os.kill(next(int(line.split()[4]) for line in locks if f":{lock} " in line), signal.SIGKILL)
    wait_for(lambda: doctor_says(enabled) == ["failed"], "the server's end")
    assert enabled.shell(f". ~/.profile; echo $DOCKER_BUILDKIT; {run}").stdout == "0\nhi\n"


def test_enable_changes_nothing_if_dockers_settings_cannot_be_read(ana):
    ana.user.own(ana.home / ".docker/config.json", '{"auths": ')
    refused(ana("api", "enable"), "bad-config")
    refused(ana("api", "enable", "--profile", "nonsense"), "no-grant")
    assert [path.name for path in ana.home.rglob("*")] == [".docker", "config.json"]


def test_compose_gets_a_server_of_its_own_that_goes_with_it(ana):
    docker = docker_of(ana)
    if not shutil.which("docker-compose"):
        assert "[not-found]" in docker("compose", "ps").stderr
    ana.user.own(ana.home / ".docker/cli-plugins/docker-compose",
                 '#!/bin/sh\necho $DOCKER_BUILDKIT; exec /usr/bin/docker "$@"\n').chmod(0o755)
    result = docker("compose", "run", "--rm", "busybox", "sh", "-c", "exit 3",
                    stderr=subprocess.STDOUT)
    assert (result.returncode, result.stdout) == (3, "0\n")
    wait_for(lambda: not list(ana.home.rglob("api.sock*")), "its end")
