"""A small web server that keeps every byte that it gets, and answers as a test tells it to."""

import socket
import ssl
import threading
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO, Callable, Optional, Sequence

from .internet import PRIVATE, RECORDER, Internet

NAMES = ["api.test", "other.test", "inside.test", "*.wild.test", "wild.test"]
ECHO_PORT, OTHER_TLS_PORT = 7000, 8443


@dataclass
class Request:
    head: bytes
    connection: socket.socket
    stream: BinaryIO
    body: bytes = b""

    @property
    def target(self) -> str:
        return self.head.split(b" ")[1].decode("latin-1")

    def field(self, name: str) -> Optional[str]:
        lines = (line.partition(": ") for line in self.head.decode("latin-1").split("\r\n"))
        return next((value for key, _, value in lines if key.lower() == name.lower()), None)

    def read_body(self) -> bytes:
        self.body = self.stream.read(int(self.field("Content-Length") or 0))
        while self.field("Transfer-Encoding"):
            size = int(self.stream.readline(), 16)
            self.body += self.stream.read(size + 2)[:-2]
            if not size:
                break
        return self.body

    def send(self, data: bytes) -> None:
        self.connection.sendall(data)

    def answer(self, body: bytes, status: str = "200 OK", fields: str = "") -> None:
        self.send(f"HTTP/1.1 {status}\r\n{fields}Content-Length: {len(body)}\r\n\r\n".encode()
                  + (b"" if self.head.startswith(b"HEAD") else body))


class Recorder:
    """A route that returns False closes its connection. Any other path is answered with "ok"."""

    def __init__(self, internet: Internet, more_names: Sequence[str] = ()) -> None:
        self.requests: list[Request] = []
        self.connections: list[int] = []
        self.routes: dict[str, Callable[[Request], Optional[bool]]] = {}
        self._tls = self._context(internet, [*NAMES, *more_names], True)
        untrusted = self._context(internet, ["untrusted.test"], False)

        def choose(connection: ssl.SSLObject, name: Optional[str], _: ssl.SSLContext) -> None:
            if name == "untrusted.test":
                connection.context = untrusted

        setattr(self._tls, "sni_callback", choose)
        self._listeners = [internet.listen(address, port) for address in (RECORDER, PRIVATE)
                           for port in (80, 443, ECHO_PORT, OTHER_TLS_PORT)]
        for listener in self._listeners:
            threading.Thread(target=self._accept, args=(listener,), daemon=True).start()
        for name in (*NAMES, *more_names, "untrusted.test", "misnamed.test"):
            internet.names[name] = [PRIVATE if name == "inside.test" else RECORDER]

    @staticmethod
    def _context(internet: Internet, names: list[str], trusted: bool) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(internet.certificate(names, trusted))
        return context

    def _accept(self, listener: socket.socket) -> None:
        with suppress(OSError):
            while True:
                connection, _ = listener.accept()
                self.connections.append(port := listener.getsockname()[1])
                threading.Thread(target=self._serve, args=(connection, port), daemon=True).start()

    def _serve(self, connection: socket.socket, port: int) -> None:
        with suppress(OSError, ValueError), connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while port == ECHO_PORT and (data := connection.recv(65536)):
                connection.sendall(data)
            if port in (443, OTHER_TLS_PORT):
                with self._tls.wrap_socket(connection, server_side=True) as secured:
                    self._converse(secured)
            elif port == 80:
                self._converse(connection)

    def _converse(self, connection: socket.socket) -> None:
        with connection.makefile("rb") as stream:
            while head := stream.readline():
                while not head.endswith(b"\r\n\r\n") and (line := stream.readline()):
                    head += line
                self.requests.append(request := Request(head, connection, stream))
                route = self.routes.get(request.target.split("?")[0])
                if not route:
                    request.read_body()
                    request.answer(b"ok")
                elif route(request) is False:
                    return

    def close(self) -> None:
        for listener in self._listeners:
            listener.shutdown(socket.SHUT_RDWR)
            listener.close()
