"""--docker: a sandbox's own Engine API, and each bound that the broker holds it to."""

import json
import signal
import socket
from contextlib import suppress

import pytest

import wire
from harness import images
from harness.waiting import wait_for
from network import CLIENTS, EGRESS, secret_file
from support import SECRET, app_policy, docker_of, in_box, refused

PARENT = "test/docker"
ENV = {"credentials": ["NPM_TOKEN"], "plain": ["V_*"]}
HELD = {**ENV, "held": {"API_TOKEN": {"hosts": ["api.test"], "exclusive": True}}}
ON_PROXY = {"network": ["proxy", "none"], "egress": EGRESS, "env": HELD}
PATIENT = "until {}; do sleep 0.05; done"


def docker_policy(**changes):
    return app_policy(**{"docker_socket": True, "env": ENV, "limits": {"timeout": "2m"}, **changes})


@pytest.fixture(scope="module")
def image(world, engine):
    engine.import_image(images.busybox(world, images.program("/usr/bin/docker")), PARENT,
                        "ENV PATH=/usr/bin:/bin")


@pytest.fixture
def broker(new_broker, image):
    return new_broker(docker_policy())


class Parent:
    """Ana's sandbox "box". `ask` is a raw client at the socket that only that sandbox has."""

    def __init__(self, ana, *options, name="box", **more):
        self.ana, self.broker, self.name = ana, ana.broker, name
        self.id = ana.json("start", "--json", "--name", name, "--docker", *options, PARENT,
                           **more)["id"]

    def __call__(self, script, **options):
        return self.ana("exec", "-i", self.name, "sh", "-ec", script, **options)

    def ok(self, script, **options):
        result = self(script, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def connect(self):
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(60)
        connection.connect(str(self.broker.dir / "run/guests" / self.id[:12] / "broker.sock"))
        return connection

    def ask(self, data):
        with self.connect() as connection:
            wire.send(connection, data)
            return wire.answer(connection)

    def hear(self, data):
        with self.connect() as connection:
            wire.send(connection, data)
            return connection.makefile("rb").read()

    def start(self, **fields):
        return self.ask(wire.request(wire.START, argv=(), **fields))


@pytest.fixture
def parent(ana, project):
    return Parent(ana, "--mount-cwd", cwd=project)


def names(client):
    return sorted(sandbox["name"] for sandbox in client.json("ps", "--json"))


def seen_as(path, inside, target, read_only=False):
    return (inside, *wire.mount_of(path, target, read_only)[1:])


@pytest.mark.parametrize("user", ["caller", "root", "1000"])
def test_dockers_own_program_runs_a_service_with_a_port_a_volume_and_a_network(ana, project, user):
    parent = Parent(ana, "--mount-cwd", "--user", user, cwd=project)
    ana.user.own(project / "site/index.html", "hello\n")
    assert parent.ok(f"""docker network create back >&2
        docker run -d --name web --network back -p 8080:80 -v /workspace/site:/srv:ro \
            -v data:/data -e NPM_TOKEN=kept-for-the-restart busybox httpd -f -h /srv >&2
        {PATIENT.format("wget -qO- localhost:8080")}
        docker run --rm --network back busybox wget -qO- web
        docker stop -t 0 web; docker start web
        {PATIENT.format("wget -qO- localhost:8080")}
        docker exec web sh -c 'echo $NPM_TOKEN'
        docker inspect \
            -f '{{{{range .Mounts}}}}{{{{.Name}}}} {{{{end}}}}{{{{.HostConfig.Binds}}}}' \
            web | grep -c /workspace/site
        docker run --rm -v $PWD:/app busybox sh -c 'echo made >/app/made'
        docker volume ls -q; docker ps --format '{{{{.Names}}}}'""").split() == [
        "hello", "hello", "web", "web", "hello", "kept-for-the-restart", "1", "data", "web"]
    assert (project / "made").stat().st_uid == ana.user.uid
    with socket.socket() as probe:
        assert probe.connect_ex(("127.0.0.1", 8080)) != 0
    assert {record.get("parent") for record in ana.broker.records(event="start")} == {
        None, parent.id[:12]}


def test_the_profile_must_allow_it_and_a_reload_takes_it_away(new_broker, image):
    ana = new_broker(docker_policy(docker_socket=False)).client("ana")
    assert "docker_socket: true" in refused(ana("start", "--docker", PARENT), "docker-not-allowed")
    assert ana.ok("run", PARENT, "sh", "-c", "echo $DOCKER_HOST; ls /.gangway/run").count(
        "broker") == 0
    ana.broker.reload(docker_policy())
    Parent(ana).ok("docker run -d busybox sleep 600")
    ana.broker.reload(docker_policy(docker_socket=False))
    wait_for(lambda: not names(ana), "the end of both")


def test_it_sees_and_reaches_only_its_own(ana, parent):
    docker = docker_of(ana)
    docker.ok("network", "create", "mine")
    stopped = docker.ok("run", "-d", "--name", "stopped", "-v", "data:/data", "busybox", "sh", "-c",
                        "echo private | tee /data/file").strip()
    docker.ok("wait", "stopped")
    other = Parent(ana, name="other")
    for each in (parent, other):
        each.ok("docker run -d --name db busybox sleep 600")
    other.ok("docker volume create its; docker run --rm -v /anonymous busybox true")
    assert docker.ok("volume", "ls", "-q") == "data\n"
    assert wait_for(lambda: ana.broker.records(event="volume", action="removed"),
                    "a removal")[0].get("cause") != "parent-ended"
    theirs = other.ok("docker ps -q --no-trunc").strip()
    assert parent.ok("""docker ps -a --format '{{.Names}}'; docker volume ls -q
        docker network ls -qf name=mine
        docker run --rm -v data:/data busybox ls /data""") == "db\n"
    assert docker.ok("ps", "-a", "--format", "{{.Names}}").split() == ["other", "stopped", "box"]
    uid, before = ana.user.uid, names(ana)
    for name in ("other", other.id, "box", parent.id, f"{other.id[:12]}-db", theirs):
        assert parent.ask(wire.request(wire.EXEC, name)) == "no-such-sandbox"
        assert parent.ask(wire.message(wire.SAVE, name, "", ["x"], "", [])) == (
            "no-such-sandbox")
        assert parent.ask(wire.message(wire.JOIN, name, "mine", [])) == "no-such-sandbox"
        assert b"busybox" not in parent.hear(wire.message(wire.VIEW, name)).split(b"test/*")[-1]
        parent.ask(wire.message(wire.STOP, uid, name, False, bytes(8)))
    assert names(ana) == before
    assert parent.ask(wire.message(wire.JOIN, stopped, "mine", [])) == "no-such-sandbox"
    assert parent.start(joins=["mine"]) == "no-such-network"
    assert parent.start(name="x", kept=stopped, kept_use=2) == "stopped-not-allowed"
    for kind, key, code in [(0, "data", "done"), (0, "data", "no-such-volume"),
                            (1, "mine", "no-such-network"), (2, stopped, "no-such-sandbox")]:
        assert parent.ask(wire.message(wire.REMOVE, kind, uid, key)) == code
    for request in (wire.message(wire.OUTPUT, stopped), wire.message(wire.ENDING, "stopped"),
                    wire.message(wire.ENDING, stopped), wire.message(wire.LIST, True, False),
                    *(wire.message(wire.RESOURCES, kind, uid, True, False) for kind in range(3))):
        heard = parent.hear(request)
        assert not [word for word in (b"private", b"mine", b"other", b"ended", stopped.encode())
                    if word in heard], heard
    assert parent.ask(wire.message(wire.STOP, uid, "", True, bytes(8))) == "done"
    assert names(ana) == sorted(["box", "other", f"{other.id[:12]}-db"])
    assert docker.ok("run", "--rm", "-v", "data:/data", "busybox", "cat", "/data/file") == (
        "private\n")


def test_it_hears_only_of_its_own(ana, parent):
    with parent.connect() as watch:
        watch.sendall(wire.message(wire.WATCH))
        parent.ok("docker run -d --name first busybox sleep 600")
        ana.ok("run", "--name", "private", "busybox", "true")
        parent.ok("docker run -d --name last busybox sleep 600")
        heard = b""
        while b"last" not in heard:
            heard += watch.recv(65536)
    assert b"first" in heard and b"private" not in heard and b"box\0" not in heard.replace(
        b"busybox", b"")


def test_it_gets_no_key_and_makes_no_request_of_its_owners(ana, parent):
    assert parent.hear(wire.message(wire.VIEW, ""))[-24:-8] == bytes(16)
    assert str(ana.broker.policy).encode() not in parent.hear(wire.message(wire.STATUS))
    for request in (wire.message(wire.APPROVE, 2**32 - 1, "box", "example.org", bytes(8), False),
                    wire.message(wire.REFUSALS), wire.message(wire.LEASE, "box"),
                    wire.message(wire.GUARD, parent.id, [], [], 0), wire.message(wire.TRACE, "x"),
                    wire.message(wire.ALLOCATIONS), wire.request(wire.PREPARE)):
        assert parent.ask(request) == "not-permitted"
    assert ana.broker.await_records(event="approval")[0]["parent"] == parent.id[:12]


def test_a_child_has_its_parents_profile_network_and_no_more(new_broker, image):
    ana = new_broker(docker_policy(network=["none", "bridge"], devices=["x.org/gpu=*"])).client(
        "ana")
    parent = Parent(ana)
    for fields, code in [
            ({"profile": "bare"}, "profile-not-allowed"),
            ({"image": "alpine"}, "image-not-allowed"),
            ({"network": "bridge"}, "network-not-allowed"), ({"gpus": "1"}, "not-permitted"),
            ({"devices": ["x.org/gpu=0"]}, "not-permitted"),
            ({"docker_socket": True}, "not-permitted"), ({"kept": parent.id}, "not-permitted"),
            ({"name": "free", "parent": "0" * 64}, "done")]:
        assert parent.start(**fields) == code, fields
    assert parent.ask(wire.message(wire.CREATE, 1, "bare", "net", [], False, False)) == (
        "profile-not-allowed")
    child, box = ana.json("ps", "--json")
    assert (child["parent"], child["name"]) == (parent.id, f"{parent.id[:12]}-free")
    assert child["limits"]["lifetime"] < box["limits"]["lifetime"]
    assert wire.ask(ana, wire.request(parent=parent.id)) == "not-permitted"


def test_a_child_has_only_its_parents_mounts_by_its_parents_paths(ana, project):
    docs, other = ana.user.own(ana.home / "docs"), ana.user.own(ana.home / "projects/other")
    hidden = ana.user.own(ana.home / "projects/outer/hidden")
    (project / "out").symlink_to(other)
    parent = Parent(ana, "--mount-cwd", "-v", f"{docs}:/docs:ro", "-v", "cache:/cache",
                    "-v", f"{other}:/kept:ro", "-v", f"{hidden.parent}:/outer",
                    "-v", f"{docs}:/outer/hidden:ro", cwd=project)
    for mount, code in [
            (wire.mount_of(project, "/m"), "mount-not-allowed"),
            (seen_as(other, "/workspace/../other", "/m"), "mount-not-allowed"),
            (seen_as(other, "/workspace/out", "/m"), "mount-unreachable"),
            (seen_as(other, "/", "/m"), "mount-not-allowed"),
            (seen_as(other, "/cache/part", "/m"), "mount-not-allowed"),
            (seen_as(other, "/kept", "/m"), "mount-read-only"),
            (seen_as(hidden.parent, "/outer", "/m"), "mount-has-submounts"),
            (seen_as(other, "/kept", "/m", True), "done")]:
        assert parent.start(mounts=[mount]) == code, mount
    assert "own mounts" in parent("docker run -v /tmp:/m busybox true").stderr
    assert parent.ok("echo shared >/cache/x; docker run --rm -v /cache:/c busybox cat /c/x") == (
        "shared\n")


def test_children_count_in_their_owners_quota(new_broker, image):
    parent = Parent(new_broker(docker_policy(quota={"sandboxes": 2})).client("ana"))
    assert [parent.start(), parent.start()] == ["done", "quota-exceeded"]


def test_a_flood_from_it_leaves_its_owner_room(ana, parent):
    watchers = [each.connect() for each in (parent, Parent(ana, name="other")) for _ in range(70)]
    try:
        for watcher in watchers:
            with suppress(BrokenPipeError):
                watcher.sendall(wire.message(wire.WATCH))
        assert wire.answer(watchers[-1]) == "busy"
        assert in_box(ana, "true").returncode == 0
    finally:
        for watcher in watchers:
            watcher.close()


@pytest.mark.parametrize("end", ["stop", "exit", "while the broker is down"])
def test_all_that_it_made_ends_with_it(ana, engine, end):
    parent = Parent(ana)
    parent.ok("""docker network create net; echo 'FROM busybox
        RUN touch /built' | docker build -t mine -
        docker run --name stopped -v data:/data mine true
        docker run -d --network net mine sleep 600""")
    assert engine.layers() and len(names(ana)) == 2
    if end == "stop":
        ana.ok("stop", "box")
        assert not names(ana)
    else:
        container, = [record["container"] for record in ana.broker.records(event="start",
                                                                           sandbox="box")]
        if end != "exit":
            ana.broker.stop(signal.SIGKILL)
        engine.docker("kill", container)
        if end != "exit":
            ana.broker.start()
    wait_for(lambda: not engine.containers() and not engine.layers()
             and not list(ana.broker.dir.glob("state/resources/*/*")), "the end of all")
    ana.broker.await_records(event="stop", cause="parent-ended")
    kinds = {"volume", "network", "container"}
    removal = {"action": "removed", "cause": "parent-ended"}
    for event in kinds:
        ana.broker.await_records(event=event, **removal)
    assert {record["event"] for record in ana.broker.records(**removal)} == kinds


def test_its_images_and_its_owners_are_apart(ana, parent):
    build = "printf 'FROM busybox\\nRUN echo %s >/who' | {} build -q -t mine -"
    owners = ana.shell(build.format("$GANGWAY-docker") % "$USER.owner").stdout.strip()
    assert parent("docker run --rm mine true").returncode
    assert parent.start(image=f"docker.io/library/untagged:{owners[7:]}",
                        base="docker.io/library/busybox:latest") == "image-missing"
    parent.ok(build.format("docker") % "child")
    assert parent.ok("docker run --rm mine cat /who") == "child\n"
    assert len(ana.json("images", "--json")) == 1
    parent.ok("docker rmi mine; docker builder prune -f")
    assert parent.ask(wire.message(wire.RMI, ana.user.uid, ["docker.io/library/mine:latest"],
                                   False)) == "image-missing"
    assert ana.ok("run", "mine", "cat", "/who") == ".owner\n"


def test_it_goes_on_after_a_restart_of_the_broker_or_a_kill_of_its_server(ana, parent):
    fetch = PATIENT.format("wget -qO- localhost:8080/hostname")
    parent.ok("docker run -d --name web -p 8080:80 -v /workspace:/w busybox httpd -f -h /etc")
    ana.broker.stop(signal.SIGKILL)
    ana.broker.start()
    assert parent.ok(f"""{fetch} >&2; kill -9 $(ps -o pid,args | awk '/[-]-inside/ {{ print $1 }}')
        {PATIENT.format("docker exec web true")}
        docker run --rm -v /workspace:/w busybox echo new""") == "new\n"


def test_a_child_is_guarded_as_its_parent_is(ana, project):
    assert ana.shell("git init -q .; mkdir .git/hooks/more .vscode", cwd=project).returncode == 0
    parent = Parent(ana, "--mount-cwd", cwd=project)
    for source, place in (("/workspace", ".git/hooks"), ("/workspace/.git/hooks/more", ".")):
        assert "Read-only" in parent(
            f"docker run --rm -v {source}:/w busybox touch /w/{place}/pre-commit").stderr
    # While the parent is idle, so that only the child's own evidence can show who wrote.
    parent.ok("docker run -d --name writer -v /workspace:/w busybox sleep 600")
    child = f"{parent.id[:12]}-writer"
    wait_for(lambda: ana.json("ps", "--json")[1]["idle"] > 1, "an idle parent")
    ana.ok("exec", child, "sh", "-c", "echo {} >/w/.mcp.json; echo {} >/w/x; mv /w/x /w/.exrc")
    wait_for(lambda: all((project / f"{name}.set-aside").exists()
                         for name in (".mcp.json", ".exrc")), "the guard")
    assert ana.shell("echo {} >.vscode/tasks.json", cwd=project).returncode == 0
    ana.ok("stop", "box")
    assert (project / ".vscode/tasks.json").exists() and not (project / ".mcp.json").exists()
    assert not [record for record in ana.broker.records(event="start") if "unguarded" in record]


def test_a_child_that_was_started_without_a_cover_plants_no_hook(ana, project):
    assert ana.shell("git init -q .; echo true >x.sh; chmod +x x.sh", cwd=project).returncode == 0
    Parent(ana, "--mount-cwd", cwd=project).ok("""mv .git g
        docker run -d --name child -v /workspace:/w busybox sleep 600; mv g .git
        docker exec child ln /w/x.sh /w/.git/hooks/post-commit""")
    ana.ok("stop", "box")
    assert [path.name for path in project.glob(".git/hooks/post-commit*")] == [
        "post-commit.set-aside"]


def test_a_child_does_not_get_what_has_taken_the_place_of_a_mount(ana):
    docs = ana.user.own(ana.home / "docs/shared")
    parent = Parent(ana, "-v", f"{docs}:/docs:ro")
    docs.rename(docs.with_name("old"))
    inner = ana.user.own(ana.user.own(docs) / "inner")
    for path, inside in ((docs, "/docs"), (inner, "/docs/inner")):
        assert parent.start(mounts=[seen_as(path, inside, "/m", True)]) == "mount-changed"


@pytest.fixture
def on_proxy(new_broker, new_proxy, image, recorder):
    def make(**changes):
        return new_proxy(new_broker(docker_policy(**{**ON_PROXY, **changes}))).client("ana")
    return make


def fetch(*options, host="api.test"):
    return (f"docker run --rm {' '.join(options)} {CLIENTS} sh -c "
            f"""'curl -sS -H "Api-Key: $API_TOKEN" https://{host}/'""")


def test_a_child_gets_only_the_held_values_that_its_parent_has(on_proxy, recorder):
    ana = on_proxy()
    parent = Parent(ana, "-e", f"API_TOKEN={SECRET}")
    assert parent.ok(fetch("-e API_TOKEN -e V_URL=x$API_TOKEN")) == "ok"
    assert [request.field("Api-Key") for request in recorder.requests] == [SECRET]
    assert SECRET not in parent.ok("docker run --rm -e API_TOKEN busybox env")
    placeholder = parent.ok("echo $API_TOKEN").strip()
    assert parent.start(name="child") == "done"
    for sandbox, value in ((parent, "its-own-token"), (Parent(ana, name="other"), placeholder)):
        assert sandbox.start(sandbox_env=[("API_TOKEN", value)]) == "env-not-allowed"
    assert parent.ask(wire.request(wire.EXEC, "child", env=[("API_TOKEN", "its-own-token")])) == (
        "env-not-allowed")
    assert all(SECRET not in json.dumps(record) for record in ana.broker.records())


def test_a_child_is_bound_to_its_parents_repositories(on_proxy, recorder):
    rules = [{"host": "api.test", "git": {"repos": ["acme/*"]}}]
    ana = on_proxy(env={"held": {"API_TOKEN": {"rules": rules}}})
    parent = Parent(ana, "-e", f"API_TOKEN={SECRET}", "--repo", "acme/app")
    assert parent.ok(fetch("-e API_TOKEN", host="api.test/acme/app/info/refs?")) == "ok"
    assert "[repo-not-allowed]" in parent.ok(
        fetch("-e API_TOKEN", host="api.test/acme/other/info/refs?"))


def test_nor_the_administrators(new_broker, new_proxy, image, recorder):
    broker = new_broker(start=False)
    held = {"API_TOKEN": {"hosts": ["api.test"], "file": str(secret_file(broker, SECRET))}}
    broker.policy.write_text(docker_policy(**{**ON_PROXY, "env": {"held": held}}))
    ana = new_proxy(broker.start()).client("ana")
    assert Parent(ana).start(sandbox_env=[("API_TOKEN", "")]) == "env-not-allowed"
    assert Parent(ana, "-e", "API_TOKEN", name="given").ok(fetch("-e API_TOKEN")) == "ok"
    assert [request.field("Api-Key") for request in recorder.requests] == [SECRET]


def test_no_mount_of_a_childs_shows_a_held_value(on_proxy):
    ana = on_proxy()
    project = ana.user.own(ana.home / "projects/app")
    ana.user.own(project / "empty")
    for name in (".env", "api/.env"):
        ana.user.own(project / name, f"API_TOKEN={SECRET}\n")
    parent = Parent(ana, "--mount-cwd", cwd=project)
    shown = parent.ok("""docker run --rm -v $PWD:/w busybox cat /w/.env /w/api/.env
        docker run --rm -v $PWD/.env:/env busybox cat /env""")
    assert shown.count("gangway_held_") == 3 and SECRET not in shown
    assert "all of /workspace" in parent("docker run -v $PWD/empty:/w busybox true").stderr
    parent.ok("mv api moved")
    for over in ("", "-v $PWD/moved/.env:/w/api/.env", "-v data:/w/api"):
        result = parent(f"docker run --rm -v $PWD:/w {over} busybox cat /w/moved/.env")
        assert SECRET not in result.stdout and ("no other mount" in result.stderr) == bool(over)
    moved = seen_as(project / "moved/.env", "/workspace/moved/.env", "/env")
    if parent.start(name="raw", mounts=[moved]) == "done":
        assert SECRET not in ana.ok("exec", f"{parent.id[:12]}-raw", "cat", "/env")


def test_a_placeholder_in_a_mounted_file_works_in_a_child(on_proxy, recorder):
    ana = on_proxy()
    project = ana.user.own(ana.home / "projects/app")
    ana.user.own(project / ".env", f"API_TOKEN={SECRET}\nDB_PASSWORD=another-4f9a1c77e2\n")
    assert Parent(ana, "--mount-cwd", cwd=project).ok(
        fetch("-v $PWD:/w").replace("'curl", "'. /w/.env; curl")) == "ok"
    assert [request.field("Api-Key") for request in recorder.requests] == [SECRET]
    parents, childs = (record["secrets"] for record in ana.broker.records(event="start"))
    assert len(parents) == 2 and childs == parents


def test_a_child_has_its_parents_approvals(on_proxy):
    ana = on_proxy(on_request={"hosts": ["*"], "approvers": "owner"})
    parent = Parent(ana)
    parent.ok(f"docker run -d --name child {CLIENTS} sleep 600")
    use = "docker exec child curl -sS https://wild.test/"
    assert "gangway allow box wild.test" in parent.ok(use)
    assert "sandbox box" in ana.ok("allow", f"{parent.id[:12]}-child", "wild.test")
    assert parent.ok(use) == "ok"
    ana.ok("revoke", "box", "wild.test")
    assert parent.ok(use) != "ok"


def test_trace_follows_a_credential_into_children_whose_records_hide_it(ana, audit):
    parent = Parent(ana, "-e", f"NPM_TOKEN={SECRET}")
    parent.ok("docker run --rm --name child busybox echo $NPM_TOKEN")
    assert all(SECRET not in json.dumps(record) for record in ana.broker.records())
    assert f"{parent.id[:12]}-child" in audit("trace", input=SECRET)


def test_its_records_leave_its_owner_room_in_the_log(new_broker, image, mount):
    broker = new_broker(docker_policy(), start=False)
    broker.logs.mkdir()
    mount("-t", "tmpfs", "-o", "size=20m,mode=700", "log", broker.logs)
    broker.tampered = True  # its disk is unmounted before the last check
    parent = Parent(broker.start().client("ana"))
    assert parent.start(name="child") == "done"
    large = wire.request(wire.EXEC, "child", env=[(f"V_{number}", "1") for number in range(4000)])
    assert "audit-budget" in (parent.ask(large) for _ in range(40))
    parent.ok("true")
    parent.ana.ok("stop", "box")
