"""A database, a development server and an editor's containers, all unmodified."""

import json
import re
import shutil
import subprocess

import pytest

from harness import images
from harness.waiting import wait_for
from harness.world import REPO, check
from support import policy

NODE = REPO / "build/cache/node/node_modules"
SWITCHING = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "SETUID", "SETGID"]
# Run as the owner: gets the page, and prints each message of Vite's WebSocket.
BROWSER = """
import socket, urllib.request
print(urllib.request.urlopen("http://localhost:8720/").read().count(b"/@vite/client"), flush=True)
peer = socket.create_connection(("localhost", 8720))
peer.sendall(b"GET / HTTP/1.1\\r\\nHost: localhost:8720\\r\\nUpgrade: websocket\\r\\n"
             b"Connection: Upgrade\\r\\nSec-WebSocket-Version: 13\\r\\nSec-WebSocket-Protocol: "
             b"vite-hmr\\r\\nSec-WebSocket-Key: MDEyMzQ1Njc4OWFiY2RlZg==\\r\\n\\r\\n")
answer = peer.makefile("rb")
while answer.readline().strip():
    pass
while head := answer.read(2):
    print(answer.read(head[1]).decode(), flush=True)
"""


def test_postgresql_in_one_sandbox_is_used_from_another(new_broker, engine):
    engine.import_image(images.DATABASE, "test/database")
    broker = new_broker(policy(capabilities=SWITCHING))
    ana = broker.client("ana")
    ana.ok("start", "--name", "db", "--user", "root", "test/database")
    ana.ok("exec", "db", "sh", "-c", "echo host all all 10.213.255.1/32 scram-sha-256 "
           ">>/etc/postgresql/15/main/pg_hba.conf")
    ana.ok("exec", "db", "service", "postgresql", "start")
    ana.ok("exec", "db", "su", "-", "postgres", "-c", "createuser app")
    ana.ok("exec", "-u", "postgres", "db", "psql", "-c", "alter user app password 'pw'")
    query = ["run", "--link", "db:5432", "test/database", "psql", "-At",
             "postgresql://app:pw@db/postgres", "-c"]
    assert ana.ok(*query, "select current_user, 6 * 7") == "app|42\n"
    assert ana.ok(*query, "select generate_series(1, 500000)").count("\n") == 500000
    assert ana("run", *query[3:], "select 1").returncode == 2
    assert "password authentication failed" in ana(
        *(word.replace(":pw@", ":wrong@") for word in query), "select 1").stderr
    ana.ok("exec", "db", "service", "postgresql", "restart")
    assert ana.ok(*query, "select 1") == "1\n"
    log = "/var/log/postgresql/postgresql-15-main.log"
    ana.ok("exec", "-d", "db", "sh", "-c",
           f"trap '' TERM; tail -n0 -f {log} | grep -m1 'shut down'")
    with ana.popen("logs", "-f", "db") as logs:
        wait_for(lambda: "grep" in ana.ok("exec", "db", "sh", "-c", "cat /proc/[0-9]*/comm") and
                 broker.records(builtin=True)[-1]["argv"][0] == "logs", "the readers")
        with ana.popen("stop", "--grace", "10m", "db"):
            assert "database system is shut down" in logs.stdout.readline()
            ana.ok("stop", "db")


def test_vite_with_its_websocket(ana, engine, project):
    engine.import_image(images.NETWORK, "test/node")
    for package in ("vite", "esbuild", "@esbuild", "rollup", "@rollup", "postcss", "nanoid",
                    "picocolors", "source-map-js"):
        shutil.copytree(NODE / package, project / "node_modules" / package)
    (project / "index.html").write_text("<h1>one</h1>")
    check("chown", "-R", "ana:ana", project)
    ana.ok("run", "-d", "--name", "web", "-p", "8720:5173", "--mount-cwd", "test/node", "node",
           "node_modules/vite/bin/vite.js", cwd=project)
    wait_for(lambda: "ready in" in ana.ok("logs", "web"), "Vite")
    with subprocess.Popen(["/usr/bin/python3", "-c", BROWSER], **ana.options()) as browser:
        try:
            assert browser.stdout.readline() == "1\n"
            assert json.loads(browser.stdout.readline()) == {"type": "connected"}
            (project / "index.html").write_text("<h1>two</h1>")
            assert json.loads(browser.stdout.readline())["type"] == "full-reload"
        finally:
            ana.ok("stop", "web")
    assert browser.returncode == 0


@pytest.mark.parametrize("kind", ["image", "dockerfile", "user"])
def test_the_dev_containers_cli(world, new_broker, debian, kind):
    has_dockerfile = kind != "image"
    example = (REPO / "docs/examples/devcontainers.yaml").read_text()
    ana = new_broker(re.sub(r"network: .*\s+egress:(\n {6}.*)*", "", example)).client("ana")
    project = ana.user.own(ana.home / "projects/app")
    folder = shutil.copytree(NODE / "@devcontainers/cli", world.directory("cli") / "cli")
    node = shutil.copy(shutil.which("node"), folder)
    source = {"image": debian}
    if has_dockerfile:
        source = {"build": {"dockerfile": "Dockerfile", "args": {"WORD": "built"}}}
        ana.user.own(project / "Dockerfile", f"FROM {debian}\nARG WORD\nRUN echo $WORD >/opt/word")
    if kind == "user":
        source["containerUser"] = "vscode"
        with open(project / "Dockerfile", "a") as dockerfile:
            dockerfile.write('\nRUN useradd -m vscode\n'
                             'LABEL devcontainer.metadata=\'[{"remoteUser": "vscode"}]\'')
    ana.user.own(project / ".devcontainer.json", json.dumps(
        {**source, "postCreateCommand": "cat /opt/word >created || echo made >created"}))
    path = {"PATH": f"{world.bin}/docker-bin:/usr/bin:/bin"}

    def devcontainer(command, *words):
        result = subprocess.run(
            [node, folder / "devcontainer.js", command, "--workspace-folder", project, *words],
            timeout=120, **ana.options(env=path))
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    up = json.loads(devcontainer("up"))
    assert up["containerId"] == ana.json("ps", "--json")[0]["id"]
    assert devcontainer("exec", "sh", "-c", "pwd; cat created").split() == [
        "/workspaces/app", "built" if has_dockerfile else "made"]
    assert devcontainer("exec", "id", "-un") == ("vscode\n" if kind == "user" else "ana\n")
    assert json.loads(devcontainer("up"))["containerId"] == up["containerId"]
    assert (project / "created").stat().st_uid == ana.user.uid
