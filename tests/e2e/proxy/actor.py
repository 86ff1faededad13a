"""
One side of seeded exchanges: client|server HOST PORT ROOTS_OR_KEY SEED KIND... It runs in a sandbox
or outside one, and prints what it saw of each. Every exchange is HTTP, so that it fits every path.
"""

import fcntl
import json
import os
import random
import socket
import ssl
import struct
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

SIOCATMARK = 0x8905
GO_ON = b"HTTP/1.1 100 Continue\r\n\r\n"
side, host, port, tls, seed, *kinds = sys.argv[1:]


class Plan:
    """Both sides draw the same one."""

    def __init__(self, number):
        draw = random.Random(f"{seed} {number}")
        self.number, self.kind = number, kinds[number]
        self.up, self.down = (draw.randbytes(int(2 ** draw.uniform(1, 22))) for _ in range(2))
        if self.kind == "last words":
            self.up = draw.randbytes(draw.choice([2, 5_000_000]))
        if self.kind == "last answer":
            self.down = draw.randbytes(20_000_000)
        self.pace = random.Random(f"{seed} {number} {side}")

    def pause(self):
        if self.pace.random() < 0.1:
            time.sleep(self.pace.random() / 50)

    def send(self, peer, data):
        size = self.pace.randint(len(data) // 20 + 1, len(data) + 1)
        for at in range(0, len(data), size):
            peer.sendall(data[at:at + size])
            self.pause()

    def receive(self, peer, wanted, until_end=True):
        got, ending, marks = bytearray(), "end", []
        try:
            while until_end or len(got) < len(wanted):
                if self.kind == "urgent" and peer.recv(1, socket.MSG_PEEK) and struct.unpack(
                        "i", fcntl.ioctl(peer, SIOCATMARK, bytes(4)))[0]:
                    marks.append(len(got))
                if not (data := peer.recv(1 << 18)):
                    break
                got += data
                self.pause()
        except (ConnectionError, ssl.SSLError):
            ending = "reset"
        # How much comes before a reset is a matter of timing, even with nothing between.
        return {"ending": ending, "marks": marks,
                "bytes": "wrong" if not wanted.startswith(got) else
                "some" if ending == "reset" else len(got)}


def read_head(peer):
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := peer.recv(1)):
        head += byte
    return head


def reset(peer):
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    peer.close()


def client(number):
    plan, peer = Plan(number), socket.create_connection((host, int(port)), 100)
    if tls:
        context = ssl.create_default_context(cafile=os.path.expandvars(tls))
        context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
        peer = context.wrap_socket(peer, server_hostname="api.test", suppress_ragged_eofs=False)
    peer.sendall(b"POST /%d HTTP/1.1\r\nHost: api.test\r\nContent-Length: %d\r\n\r\n"
                 % (number, len(plan.up)))
    if plan.kind == "last words":
        peer.sendall(plan.up)
        os._exit(0)
    assert read_head(peer) == GO_ON
    half = len(plan.up) // 2
    plan.send(peer, plan.up[:half])
    if plan.kind == "client resets":
        return reset(peer)
    peer.sendall(plan.up[half:half + 1], socket.MSG_OOB if plan.kind == "urgent" else 0)
    plan.send(peer, plan.up[half + 1:])
    if plan.kind == "half-close":
        socket.socket.shutdown(peer, socket.SHUT_WR)
    with peer:
        try:
            assert read_head(peer).startswith(b"HTTP/1.1 200")
        except (ConnectionError, ssl.SSLError):
            return {"ending": "reset", "marks": [], "bytes": "some"}
        return plan.receive(peer, plan.down)


def serve(peer):
    if tls:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(tls)
        context.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
        context.num_tickets = 0  # a client that left them unread would reset as it closed
        peer = context.wrap_socket(peer, server_side=True, suppress_ragged_eofs=False)
    plan = Plan(int(read_head(peer).split()[1][1:]))
    if plan.kind != "last words":
        peer.sendall(GO_ON)
    seen = plan.receive(peer, plan.up, not tls and plan.kind in ("half-close", "last words"))
    if plan.kind not in ("client resets", "last words"):
        peer.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
        plan.send(peer, plan.down[:len(plan.down) // 2 if plan.kind == "server resets" else None])
    if plan.kind == "server resets":
        reset(peer)
    elif tls:
        with suppress(OSError):
            peer.unwrap()
    peer.close()
    return plan.number, seen


with ThreadPoolExecutor(len(kinds)) as threads:
    if side == "client":
        print(json.dumps(list(threads.map(client, range(len(kinds))))))
    else:
        listener = socket.create_server((host, int(port)))
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_OOBINLINE, 1)
        listener.settimeout(100)
        print("listening", flush=True)
        served = [threads.submit(serve, listener.accept()[0]) for _ in kinds]
        print(json.dumps([seen for _, seen in sorted(one.result() for one in served)]))
