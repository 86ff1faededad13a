"""Each path carries seeded exchanges as a direct connection does. STREAM_SEED chooses others."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from harness.internet import RECORDER
from network import CLIENTS, TOKEN, network_policy

ACTOR = ["python3", "-c", (Path(__file__).parent / "actor.py").read_text()]
SEED = os.environ.get("STREAM_SEED", "24")
KINDS = 4 * ["whole", "half-close", "client resets", "server resets"]
HOST_PORTS = {"spliced": "443", "opened": "443", "http": "80", "other port": "7000"}
PATHS = ["port", "link", *HOST_PORTS]


def exchange(start_server, start_client, kinds):
    """What the client and the server saw, and what the client's launcher said."""
    with start_server(SEED, *kinds) as server:
        try:
            assert server.stdout.readline() == "listening\n", server.stderr.read()
            with start_client(SEED, *kinds) as client:
                seen, said = client.communicate(timeout=200)
            assert client.returncode == 0, said
            served, errors = server.communicate(timeout=200)
            assert server.returncode == 0, errors
        finally:
            server.kill()
    return json.loads(seen or "null"), json.loads(served), said


def outside(*words, before=(), **options):
    return lambda *more: subprocess.Popen(
        [*before, "/usr/bin/python3", *ACTOR[1:], *words, *more],
        **(options or {"stdout": -1, "stderr": -1, "text": True}))


class Paths:
    """Each side that is in a sandbox has one of its own, which ends when that side does."""

    def __init__(self, ana, internet):
        self.ana, self.internet = ana, internet
        self.key = internet.certificate(["api.test"])
        internet.names["api.test"] = [RECORDER]

    def inside(self, options, *words):
        return lambda *more: self.ana.popen("run", *options, CLIENTS, *ACTOR, *words, *more)

    def direct(self, path):
        tls = HOST_PORTS.get(path) == "443"
        return (outside("server", "127.0.0.1", "8701", self.key if tls else ""),
                outside("client", "127.0.0.1", "8701", self.internet.authority if tls else ""))

    def through(self, path):
        server = ("server", "127.0.0.1", "7000", "")
        if path == "port":
            return (self.inside(["-p", "8700:7000"], *server),
                    outside("client", "127.0.0.1", "8700", "", **self.ana.options()))
        if path == "link":
            return (self.inside(["--name", "sink"], *server),
                    self.inside(["--link", "sink:7000"], "client", "sink", "7000", ""))
        port = HOST_PORTS[path]
        return (outside("server", RECORDER, port, self.key if port == "443" else "",
                        before=self.internet.inside()),
                self.inside(TOKEN if path == "opened" else [], "client", "api.test", port,
                            "$SSL_CERT_FILE" if port == "443" else ""))


@pytest.fixture
def paths(internet, new_broker, new_proxy):
    text = network_policy(egress=["api.test", {"host": "api.test", "ports": [7000]}])
    return Paths(new_proxy(new_broker(text)).client("ana"), internet)


@pytest.mark.parametrize("path", PATHS)
def test_each_path_agrees_with_a_direct_connection(paths, path):
    rounds = [KINDS + 3 * ["urgent"] * (path in ("port", "link", "other port")), ["last answer"]]
    # A port cannot tell whose a connection was once that is closed; test_ports.py has that case.
    for kinds in rounds + [["last words"]] * (path != "port"):
        expected = exchange(*paths.direct(path), kinds)
        assert ("reset" in str(expected)) == ("server resets" in kinds)
        *seen, said = exchange(*paths.through(path), kinds)
        assert seen == list(expected[:2]), (SEED, kinds)
        if kinds == ["last words"]:  # the host gives no answer, perhaps before the sandbox ends
            said = re.sub(r".*\[bad-answer\]\n", "", said)
        assert ("gangway: " in said) == ("server resets" in kinds and path in HOST_PORTS), said
