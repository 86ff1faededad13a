"""The tests' policy, and checks that several of them share."""

import csv
import io
import json
import os
import re
import socket
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from harness.cdi import gpus
from harness.proxy import children_named
from harness.waiting import wait_for
from harness.world import REPO

SECRET = "s3cr3t-4f9a1c77e2"
HELPERS = ["gangway-mounter", "gangway-account", "gangway-config", "gangway-logger",
           "gangway-proxy-l", "gangway-images", "gangway-network", "gangway-storage"]
PROFILE = {
    "images": ["busybox", "debian:12", "test/*"],
    "user": ["caller", "root"],
    "network": ["none", "bridge"],
    "env": {"credentials": ["GITHUB_TOKEN", "NPM_TOKEN", "OPENAI_API_KEY"],
            "plain": ["PAGER", "LC_*", "V_*"]},
    "mounts": [{"path": "{home}/projects", "access": "rw"},
               {"path": "{home}/.hermes", "access": "rw", "except": [".env", "keys/auth.json"]},
               {"path": "{home}/docs", "access": "ro"}],
    "credential_files": ["{home}/.config/gh/hosts.yml"],
    "sockets": ["{home}/rpc-*/rpc.sock"],
}


def policy(quota=None, top=None, **changes):
    return json.dumps({
        "version": 1,
        "profiles": {"agent": {**PROFILE, **changes}, "bare": {"images": ["busybox"]},
                     "other": {"images": ["busybox"]}},
        "grants": [{"groups": ["developers"], "profiles": ["agent", "bare"], "quota": quota}],
        "auditors": {"group": "auditors"},
        **(top or {}),
    }, indent=1)


def own_policy(**changes):
    return policy(**{"own_images": {"count": 10, "size": "1g"}, "network": ["none"],
                     "capabilities": ["CHOWN", "DAC_OVERRIDE", "FOWNER", "SETUID", "SETGID"],
                     **changes})


def app_policy(**changes):
    """For services: with volumes, networks and containers that stay."""
    return own_policy(**{"user": ["image", "caller", "root"], "networks": 4,
                         "volumes": {"count": 5, "size": "256m"},
                         "stopped": {"count": 5, "keep": "7d"},
                         "capabilities": ["CHOWN", "DAC_OVERRIDE", "FOWNER", "SETUID", "SETGID",
                                          "KILL"], **changes})


def shipped_apps_policy(**changes):
    """The profile that we ship for the API, with the tests' images and no proxy."""
    shipped = yaml.safe_load((REPO / "debian/policy.yaml").read_text())["profiles"]["apps"]
    text = json.loads(policy())
    text["profiles"]["agent"] = {**shipped, "images": PROFILE["images"], "pull": "never",
                                 "network": ["none"], "egress": [], **changes}
    return json.dumps(text)


def shipped_agents_policy(**changes):
    """The profile that we ship for agents. The tests' engine has its images already."""
    text = yaml.safe_load((REPO / "debian/policy.yaml").read_text())
    text["profiles"]["agents"].update({"pull": "never", **changes})
    return json.dumps({**text, "auditors": {"group": "auditors"},
                       "grants": [{"groups": ["developers"], "profiles": ["default", "agents"]}]})


def docker_of(client):
    """The same user, with the other command line."""
    twin = client.broker.client(client.user.name)
    twin.program = client.program.with_name("gangway-docker")
    return twin


def refused(result, code):
    assert result.returncode == 125, result
    assert result.stderr.startswith("gangway: ") and f"[{code}]" in result.stderr, result.stderr
    return result.stderr


def sh(client, script, *options, image="busybox", **kwargs):
    return client.ok("run", *options, image, "sh", "-c", script, **kwargs)


def in_box(client, script, *options, **kwargs):
    return client("exec", *options, "box", "sh", "-c", script, **kwargs)


def spares(client, count):
    """The user's, once just so many are ready."""
    def ready():
        found = client.json("status", "--json")["spares"]
        return found if len(found) == count else None
    return wait_for(ready, f"{count} spare(s)")


def with_spare(client, *options, image="busybox"):
    """Runs something, and returns the one spare that this leaves."""
    client.ok("run", *options, image, "true")
    return spares(client, 1)[0]


def taken(client, spare):
    return any(record["event"] in ("run", "start") for record in
               client.broker.records(sandbox_id=spare["id"][:12], decision="allow"))


def sleepers(client):
    return client.ok("exec", "box", "ps", "-o", "args").splitlines().count("sleep 600")


def mount_flags(mountinfo):
    """From a mount point to its flags and its file system's options."""
    rows = [line.split() for line in mountinfo.splitlines()]
    return {row[4]: set(row[5].split(",") + row[-1].split(",")[1:]) for row in rows}


def status_of(text):
    return dict(re.findall(r"^(\w+):\s*(.*?)\s*$", text, re.M))


def verify(broker, folder=None, *words):
    result = broker.client("root")("audit", "verify", "--json", "--log-dir", folder or broker.logs,
                                   *words, env={"GANGWAY_SOCKET": "/nonexistent"})
    answer = json.loads(result.stdout)
    assert result.returncode == (0 if answer["ok"] else 1)
    return answer


def fill(folder):
    """Uses up its file system, with a file that is returned."""
    with pytest.raises(OSError), open(folder / "filler", "ab", 0) as filler:
        while True:
            filler.write(b"x" * 4096)
    return folder / "filler"


def has_stalled(broker):
    """Under the fixture `preloaded`."""
    return "the test's disk has stalled" in broker.stderr()


def instrumented(world):
    """A sanitizer slows the broker, and holds its freed memory back."""
    return re.search(rb"lib[at]san", (world.bin / "gangwayd").read_bytes()) is not None


def children(process):
    pids = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    return {Path(f"/proc/{pid}/comm").read_text().strip(): int(pid) for pid in pids}


def formatter(broker):
    """The logger's child, whose own children format the records."""
    found, = children_named(children(broker.process)["gangway-logger"], "gangway-format")
    return found


@contextmanager
def unix_server(path, handle):
    """Calls `handle` with each connection, in a thread of its own."""
    def answer(connection):
        with connection:
            handle(connection)

    def accept():
        while True:
            try:
                connection, _ = listener.accept()
            except OSError:
                return
            threading.Thread(target=answer, args=(connection,), daemon=True).start()

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen(64)
        thread = threading.Thread(target=accept)
        thread.start()
        try:
            yield
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            thread.join()


def replacing(on, old, new):
    """A script that edits the reply to each request with `on` in its first line."""
    def script(request, ask):
        return ask(request).replace(old, new) if on in request.split(b"\r")[0] else ask(request)
    return script


@contextmanager
def scripted(world, engine, script):
    """The real engine, but `script(request, ask)` has the last word on each reply."""
    def ask(request):
        with socket.socket(socket.AF_UNIX) as upstream:
            upstream.connect(str(engine.socket))
            upstream.sendall(request)
            return upstream.makefile("rb").read()

    def handle(connection):
        try:
            connection.sendall(script(connection.recv(1 << 20), ask))
        except BrokenPipeError:
            pass

    path = world.directory("scripted") / "docker.sock"
    with unix_server(path, handle):
        os.chown(path, 0, engine.socket.stat().st_gid)
        path.chmod(0o660)
        yield path


@contextmanager
def with_cdi(world, engine, count=2):
    """
    The real engine, which is too old for CDI, saying that it has it. `cdi.asked` has the device
    requests of each container, which the engine never gets. tests/vm/ has engines that take them.
    """
    cdi = SimpleNamespace(folder=world.directory("cdi"), asked={}, described=[])
    (cdi.folder / "gpus.json").write_text(gpus(count))

    def script(request, ask):
        head, _, body = request.partition(b"\r\n\r\n")
        if b"/info " in head:
            cdi.described.append(head)
            folders = json.dumps(["/nonexistent", str(cdi.folder)]).encode()
            answer = re.sub(rb'"CDISpecDirs":\[.*?\]', b'"Old":0', ask(request))
            return answer.replace(b'{"ID"', b'{"CDISpecDirs":%s,"ID"' % folders, 1)
        if b"/containers/create" in head:
            made = json.loads(body)
            cdi.asked[made["Labels"]["gangway.name"]] = made["HostConfig"].pop("DeviceRequests", [])
            body = json.dumps(made).encode()
            head = re.sub(rb"Content-Length: \d+", b"Content-Length: %d" % len(body), head)
        return ask(head + b"\r\n\r\n" + body)

    with scripted(world, engine, script) as cdi.socket:
        yield cdi


def allocate(broker, name, *options, owner="ana", cpuset="0", memory="256m", **kwargs):
    return broker.client("root")("allocation", "begin", "--id", name, "--owner", owner, "--cpuset",
                                 cpuset, "--memory", memory, *options, **kwargs)


@contextmanager
def holding_commits(world, engine):
    """The real engine, but each commit waits for `gate.open`. `gate.held` has those that came."""
    gate = SimpleNamespace(open=threading.Event(), held=[])

    def script(request, ask):
        if b"/commit?" in request.split(b"\r")[0]:
            gate.held.append(request)
            gate.open.wait()
        return ask(request)

    with scripted(world, engine, script) as gate.socket:
        try:
            yield gate
        finally:
            gate.open.set()


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


class Terminal:
    def __init__(self, client, image):
        self.client, self.words = client, ["term", "--image", image, "--network", "none"]
        self.is_bash = image.startswith("debian")

    def run(self, text, *options, **kwargs):
        result = self.client(*self.words, "--json", *options, text, **kwargs)
        answer = json.loads(result.stdout)
        assert answer["returncode"] == result.returncode
        return answer

    def __call__(self, text, *options, **kwargs):
        return self.run(text, *options, **kwargs)["output"]


def cached(result):
    """For each step that a build has shown, whether it came from the cache."""
    return [line.endswith("(cached)") for line in result.stderr.splitlines()
            if re.match(r"\[\d+/\d+\] ", line)]


class Builder:
    """A user who saves and builds images."""

    def __init__(self, client):
        self.client, self.broker = client, client.broker
        self.context = client.user.own(client.home / "projects" / "context")

    def prepare(self, script="true", *options, image="busybox", name="box", **kwargs):
        self.client.ok("start", "--name", name, "--user", "root", *options, image, **kwargs)
        self.client.ok("exec", name, "sh", "-ec", script)

    def save(self, name, script="true", *options, **kwargs):
        self.prepare(script, *options, **kwargs)
        saved = self.client.json("save", "--json", "box", name)
        self.client.ok("stop", "box")
        return saved

    def write(self, files):
        """A value is a file's text or bytes, (that, its mode), a symlink's Path, or None."""
        for name, content in files.items():
            path = self.context / name
            self.client.user.own(path if content is None else path.parent)
            content, mode = content if isinstance(content, tuple) else (content, 0o644)
            if isinstance(content, Path):
                path.symlink_to(content)
            elif content is not None:
                self.client.user.own(path, os.fsdecode(content)).chmod(mode)

    def __call__(self, dockerfile, *options, name="mine", **kwargs):
        self.write({"Dockerfile": dockerfile})
        return self.client("build", "-t", name, *options, ".", cwd=self.context, **kwargs)

    def build(self, *words, **kwargs):
        result = self(*words, **kwargs)
        assert result.returncode == 0, result.stderr
        return result

    def sh(self, script, *options, image="mine", user="root"):
        return self.client.ok("run", "--user", user, "--entrypoint", "", *options, image, "sh",
                              "-c", script)

    def docker(self, *words, **kwargs):
        return subprocess.run([self.client.program.with_name("gangway-docker"), *words],
                              timeout=120, **self.client.options(cwd=self.context, **kwargs))

    def settings(self, name="mine"):
        return json.loads(self.docker("image", "inspect", name).stdout)[0]["Config"]

    def names(self):
        return sorted(name.split("/")[-1] for image in self.client.json("images", "--json")
                      for name in image["names"])

    def last_layers(self, engine):
        saved = self.broker.records(event="save", decision="allow")[-1]["image_id"][7:]
        return next(name for name in engine.layers() if name.endswith(saved))


class Pair:
    """Runs each line through both. "ID" and "SHORT" stand for each side's own container."""

    def __init__(self, client, engine):
        self.client, self.engine, self.ids = client, engine, ["", ""]
        client.program = client.program.parent / "docker-bin" / "docker"

    def side(self, index, words, data=b""):
        words = [{"ID": self.ids[index], "SHORT": self.ids[index][:12]}.get(w, w) for w in words]
        if index == 0:
            return self.client(*words, input=data, text=False, env={"GITHUB_TOKEN": SECRET})
        return subprocess.run(self.engine.command(*words), input=data, capture_output=True,
                              env={"GITHUB_TOKEN": SECRET}, timeout=120)

    def __call__(self, *words, data=b""):
        results = [self.side(index, words, data) for index in (0, 1)]
        if words[:2] == ("run", "-d") or words[0] == "create":
            assert all(re.fullmatch(rb"[0-9a-f]{64}\n", r.stdout) for r in results), results
            self.ids = [r.stdout.decode().strip() for r in results]
        seen = [(r.returncode, r.stdout.replace(own.encode() or b"ID", b"ID")
                 .replace(own[:12].encode() or b"SHORT", b"SHORT"))
                for r, own in zip(results, self.ids)]
        assert seen[0] == seen[1], (words, results)
        self.stderr = results[0].stderr.decode()
        return seen[0][1].decode(errors="replace") if seen[0][0] == 0 else seen[0][0]
