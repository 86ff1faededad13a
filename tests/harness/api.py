"""A user's Engine API, and plain HTTP to it."""

import http.client
import json
import os
import socket
import subprocess
from typing import Any, Optional
from urllib.parse import urlencode

from .broker import Client
from .waiting import wait_for
from .world import User, Word


def connect_as(user: User, path: Word) -> socket.socket:
    """The kernel notes the effective uid of whoever connects."""
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(120)
    os.seteuid(user.uid)
    try:
        connection.connect(os.fsdecode(path))
    except OSError:
        connection.close()
        raise
    finally:
        os.seteuid(0)
    return connection


class Answer:
    def __init__(self, response: http.client.HTTPResponse) -> None:
        self.status, self.headers, self.body = response.status, response.headers, response.read()

    def json(self) -> Any:
        return json.loads(self.body) if self.body else None


class Api:
    def __init__(self, client: Client, *options: Word, **more: Any) -> None:
        self.client, self.options, self.more = client, options, more
        self.dir = client.user.own(client.broker.world.directory("api"))
        self.socket = self.dir / "api.sock"
        self.host = f"unix://{self.socket}"

    def start(self) -> "Api":
        self.process = self.client.popen("api", "--socket", self.socket, *self.options, **self.more)
        assert self.process.stderr and "listening" in self.process.stderr.readline()
        return self

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        for stream in (self.process.stdout, self.process.stderr):
            if stream:
                stream.close()

    def close(self) -> None:
        """Removes the containers, since their values lie in a keyring that outlasts the test."""
        if self.process.poll() is None and self.client.broker.process.poll() is None:
            for container in self.ok("GET", "/containers/json", all=1):
                self.ask("DELETE", f"/containers/{container['Id']}", force=1)
        self.stop()

    def connect(self, user: Optional[User] = None) -> socket.socket:
        return connect_as(user or self.client.user, self.socket)

    def open(self, method: str, where: str, body: Any = None, /,
             **query: Any) -> http.client.HTTPResponse:
        """Returns once the head has come."""
        connection = http.client.HTTPConnection("docker")
        connection.sock = self.connect()
        connection.request(method, f"{where}?{urlencode(query, doseq=True)}",
                           json.dumps(body) if isinstance(body, dict) else body)
        response = connection.getresponse()
        if connection.sock:
            connection.sock.close()
        return response

    def ask(self, method: str, where: str, body: Any = None, /, **query: Any) -> Answer:
        with self.open(method, where, body, **query) as response:
            return Answer(response)

    def ok(self, method: str, where: str, body: Any = None, /, **query: Any) -> Any:
        answer = self.ask(method, where, body, **query)
        if answer.status >= 300:
            raise RuntimeError(f"{method} {where} gave {answer.status}: {answer.body!r}")
        return answer.json()

    def create(self, script: str, name: str = "", **fields: Any) -> str:
        body = {"Image": "busybox", "Cmd": ["sh", "-c", script], **fields}
        return str(self.ok("POST", "/containers/create", body, name=name)["Id"])

    def run(self, script: str, name: str = "", **fields: Any) -> str:
        container = self.create(script, name, **fields)
        self.ok("POST", f"/containers/{container}/start")
        return container

    def inspect(self, name: str) -> Any:
        return self.ok("GET", f"/containers/{name}/json")

    def await_state(self, name: str, state: str) -> None:
        wait_for(lambda: str(self.inspect(name)["State"]["Status"]) == state, f"the state {state}")

    def docker(self, *words: Word, **options: Any) -> "subprocess.CompletedProcess[Any]":
        """Docker's own program, as the user."""
        return subprocess.run(["/usr/bin/docker", "-H", self.host, *words], timeout=120,
                              **self.client.options(**options))
