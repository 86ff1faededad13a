"""Stands between two of our programs, and can change what either says."""

import os
import shutil
import socket
import struct
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

from support import unix_server

# Takes a helper's place. It hands the test both sides of a socket, and then becomes the helper.
SHIM = """#!/usr/bin/python3
import os, socket, sys
ours, helpers = socket.socketpair()
with socket.socket(socket.AF_UNIX) as test:
    test.connect({path!r})
    socket.send_fds(test, [b"."], [{fd}, ours.fileno()])
os.dup2(helpers.fileno(), {fd})
os.execv({real!r}, sys.argv)
"""
# The program that starts each helper, and the descriptor on which the broker talks to it.
PLACES = {"formatter": ("gangway-logger", 4)}


def receive(peer, size):
    data, fds = b"", []
    while len(data) < size:
        part, more, _, _ = socket.recv_fds(peer, size - len(data), 16)
        if not part:
            raise ConnectionResetError
        data, fds = data + part, fds + more
    return data, fds


def send(peer, version, kind, body, fds=()):
    socket.send_fds(peer, [b"GW" + struct.pack("<BBI", version, kind, len(body))], fds)
    peer.sendall(body)


def carry(source, target, edit):
    """`edit(kind, body, fds)` gives the (kind, body) pairs to send in place of a frame."""
    with suppress(OSError):
        while True:
            header, fds = receive(source, 8)
            body, _ = receive(source, struct.unpack("<I", header[4:])[0])
            try:
                for kind, edited in edit(header[3], body, fds):
                    send(target, header[2], kind, edited, fds)
            finally:
                for fd in fds:
                    os.close(fd)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


def honestly(kind, body, fds):
    return [(kind, body)]


def join(asker, answerer, questions=honestly, answers=honestly):
    """Until both have finished."""
    back = threading.Thread(target=carry, args=(answerer, asker, answers), daemon=True)
    with asker, answerer:
        back.start()
        carry(asker, answerer, questions)
        back.join()


class StandIn:
    """Set `answers` or `questions` to an edit, as `carry` takes one."""
    questions = answers = staticmethod(honestly)

    def join(self, broker, helper):
        join(broker, helper, lambda *frame: self.questions(*frame),
             lambda *frame: self.answers(*frame))

    def join_each_channel(self, broker, helper):
        with broker, helper, suppress(OSError):
            while True:
                byte, (fd,) = receive(broker, 1)
                ours, helpers = socket.socketpair()
                with helpers:
                    socket.send_fds(helper, [byte], [helpers.fileno()])
                threading.Thread(target=self.join, args=(socket.socket(fileno=fd), ours),
                                 daemon=True).start()

    def lie(self, about, lie):
        """From now on, `lie(body)` gives the body of each answer of the kind `about`."""
        self.answers = lambda kind, body, fds: [(kind, lie(body) if kind == about else body)]


@contextmanager
def standing_in(broker, helper):
    """Starts the broker, with the test between it and that helper."""
    program, fd = PLACES.get(helper, (f"gangway-{helper}", 0))
    stand_in, path = StandIn(), broker.dir / "stand-in.sock"
    real, broker.bin = broker.bin, Path(shutil.copytree(broker.bin, broker.dir / "bin", True))
    (broker.bin / program).write_text(SHIM.format(path=str(path), fd=fd, real=str(real / program)))

    def take(connection):
        sides = [socket.socket(fileno=fd) for fd in receive(connection, 1)[1]]
        (stand_in.join if helper == "logger" else stand_in.join_each_channel)(*sides)

    with unix_server(path, take):
        broker.start()
        try:
            yield stand_in
        finally:
            stand_in.questions = stand_in.answers = honestly
