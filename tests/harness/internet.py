"""The hosts that sandboxes reach: a network namespace of our own, a resolver and an authority."""

import ctypes
import os
import socket
import struct
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Sequence

from .waiting import wait_for
from .world import Word, World, check

# A range that was given back, so it is public and nobody's. Nothing leads out of these namespaces.
OWN, SERVERS, RECORDER = "192.88.99.1", "192.88.99.2", "192.88.99.3"
PRIVATE = "10.77.0.2"
CLONE_NEWNET = 0x40000000


class Internet:
    def __init__(self, world: World) -> None:
        self.dir = world.directory("internet")
        self.names: dict[str, list[str]] = {}  # each look-up takes the next; the last one stays
        self.looked_up: list[str] = []
        self._make_network()
        self._start_resolver()
        self.authority = self.dir / "authority.pem"
        self._openssl("authority", "-subj", "/O=Tests", "-addext", "keyUsage=keyCertSign")

    def _make_network(self) -> None:
        self._holder = subprocess.Popen(["unshare", "--net", "sleep", "infinity"])
        self.namespace = f"/proc/{self._holder.pid}/ns/net"
        wait_for(lambda: os.readlink(self.namespace) != os.readlink("/proc/self/ns/net"), "unshare")
        check("sh", "-ec", f"""ip link add out type veth peer name in netns {self._holder.pid}
            ip addr add {OWN}/24 dev out; ip addr add 10.77.0.1/24 dev out; ip link set out up""")
        check(*self.inside("sh", "-ec", "ip link set lo up; ip link set in up"))
        for address in (SERVERS, RECORDER, PRIVATE):
            check(*self.inside("ip", "addr", "add", f"{address}/24", "dev", "in"))

    def join(self, pid: int) -> None:
        """Gives an engine's namespace, and so its bridge, a way here."""
        check("sh", "-ec", f"""ip link add engine netns {self._holder.pid} type veth \\
            peer name out netns {pid}
            nsenter -t {self._holder.pid} -n sh -ec 'ip addr add 10.78.0.2/24 dev engine
                ip link set engine up'
            nsenter -t {pid} -n sh -ec 'ip addr add 10.78.0.1/24 dev out; ip link set out up
                ip route add {SERVERS} via 10.78.0.2'""")

    def inside(self, *words: Word) -> list[Word]:
        return ["nsenter", f"--net={self.namespace}", *words]

    def listen(self, address: str, port: int) -> socket.socket:
        def make() -> socket.socket:
            with open(self.namespace) as namespace:
                if ctypes.CDLL(None).setns(namespace.fileno(), CLONE_NEWNET):
                    raise OSError("setns")
            return socket.create_server((address, port), backlog=1024)

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(make).result()

    def _start_resolver(self) -> None:
        self._resolver = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._resolver.bind(("127.0.0.53", 53))
        self.resolver_files = [self.dir / "resolv.conf", self.dir / "nsswitch.conf"]
        self.resolver_files[0].write_text("nameserver 127.0.0.53\nsearch .\n")
        self.resolver_files[1].write_text("passwd: files\ngroup: files\nhosts: dns\n")
        Path("/etc/resolv.conf").touch()
        threading.Thread(target=self._resolve, daemon=True).start()

    def _resolve(self) -> None:
        while True:
            query, client = self._resolver.recvfrom(512)
            if not query:
                return
            end, labels = 12, []
            while query[end]:
                labels.append(query[end + 1:end + 1 + query[end]].decode())
                end += 1 + query[end]
            name, records = ".".join(labels), []
            answers = self.names.get(name) or self.names.get("*." + ".".join(labels[-2:]))
            if query[end + 2] == 1:
                self.looked_up.append(name)
                if answers:
                    addresses = answers.pop(0) if len(answers) > 1 else answers[0]
                    records = [b"\xc0\x0c\0\1\0\1\0\0\0\0\0\4" + socket.inet_aton(address)
                               for address in addresses.split()]
            header = struct.pack(">5H", 0x8580 if answers else 0x8583, 1, len(records), 0, 0)
            self._resolver.sendto(b"".join([query[:2], header, query[12:end + 5], *records]),
                                  client)

    def _openssl(self, name: str, *options: Word) -> Path:
        """One file, with the key before the certificate."""
        path = self.dir / f"{name}.pem"
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                        "ec_paramgen_curve:P-256", "-nodes", "-days", "2", "-keyout", path, "-out",
                        path, *options], check=True, capture_output=True)
        return path

    def certificate(self, names: Sequence[str], trusted: bool = True) -> Path:
        signer: list[Word] = ["-CA", self.authority, "-CAkey", self.authority] if trusted else []
        return self._openssl(names[0], "-subj", f"/CN={names[0]}", *signer, "-addext",
                             "basicConstraints=CA:FALSE", "-addext",
                             "subjectAltName=" + ",".join(f"DNS:{name}" for name in names))

    def close(self) -> None:
        self._resolver.sendto(b"", ("127.0.0.53", 53))
        check("ip", "link", "del", "out")
        self._holder.kill()
        self._holder.wait()
