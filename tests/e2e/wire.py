"""A client that skips the launcher and speaks the wire format."""

import os
import socket
import struct
from contextlib import suppress

(VIEW, RUN, START, EXEC, PREPARE, STOP, LIST, WATCH, ENDING, STATUS, IMAGE, PULL, IMAGES,
 OWN_IMAGES, SAVE, TAG, RMI, TRACE, PRUNE, ALLOCATE, ALLOCATIONS, GUARD, LEASE, RESOURCES,
 CREATE, REMOVE, JOIN, LEAVE, OUTPUT, APPROVE, REFUSALS) = range(31)
PROBLEM, DONE = 2, 3
DETACH, MAIN, SHELL, BUILTIN = 8, 16, 32, 512


def u32(value):
    return struct.pack("<I", value)


def text(value):
    return u32(len(os.fsencode(value))) + os.fsencode(value) + b"\0"


def items(values, encode=text):
    return u32(len(values)) + b"".join(map(encode, values))


def variable(both):
    return text(both[0]) + b"\1" + text(both[1]) + u32(0) + u32(0)


def pair(both):
    return text(both[0]) + text(both[1])


def mount(entry):
    source, target, device, inode, kind, read_only = (*entry, 0, False)[:6]
    return (text(source) + text(target) + struct.pack("<QQII?", device, inode, kind, 0, read_only)
            + items([]))


def mount_of(path, target, read_only=False):
    """An entry for `mounts`, with the truth about the path as it is now."""
    return str(path), target, path.stat().st_dev, path.stat().st_ino, path.is_file(), read_only


def cover(entry):
    target, path, content = entry
    return (text(target) + (b"\1" + text(content) if content else b"\0")
            + struct.pack("<IQq", path.is_file(), path.lstat().st_ino, 0))


def secret(entry):
    path, name, value = entry
    return text(path) + text(name) + b"\1" + text(value) + u32(1)


def frame(body, kind=1, version=3):
    return b"GW" + bytes([version, kind]) + u32(len(body)) + body


def message(operation, *fields):
    """A field is a text, a list of texts, a flag, a 32-bit number, or bytes that go as they are."""
    encoders = {str: text, list: items, bool: lambda flag: bytes([flag]), int: u32, bytes: bytes}
    return frame(u32(operation) + b"".join(encoders[type(field)](field) for field in fields),
                 version=2 if operation in (GUARD, LEASE) else 3)


def options(base="", allocation="", gpus="", devices=(), kept="", kept_use=0, joins=(),
            docker_socket=False, parent=""):
    return (b"".join(map(text, (base, "", "", allocation, gpus, "", ""))) + items(devices)
            + items([]) * 5 + b"\0\0" + items(joins, lambda name: text(name) + items([]))
            + text(kept) + u32(kept_use) + bytes(56) + bytes([docker_socket]) + text(parent)
            + items([]))


def request(operation=RUN, name="", image="busybox", argv=("true",), env=(), profile="", user="",
            network="", memory=0, capabilities=0, mounts=(), labels=(), flags=0, sandbox_env=(),
            covers=(), secrets=(), job=None, **chosen):
    """For work. `chosen` are the sandbox's options."""
    spec = (b"".join(map(text, (profile, image, "")))
            + struct.pack("<9Q?", 0, memory, 0, 0, 0, 0, 0, 0, capabilities, False)
            + items([]) + items(mounts, mount) + items(sandbox_env, variable)
            + items(labels, pair) + items([]) + options(**chosen)
            + text(user) + text(network) + bytes([capabilities != 0]))
    command = (items(argv) + items(env, variable) + text("") + b"\0"
               + struct.pack("<QIIII", 0, flags, 0, 0, 0)
               + (b"\0" if job is None else b"\1" + text(job)) + text("") * 2 + b"\0"
               + items([]))
    protection = text("") + items(covers, cover) + items(secrets, secret) + u32(0) + b"\0"
    return message(operation, name, "", False, b"" if operation == EXEC else spec, command,
                   protection, u32(0))


def connect_many(client, count):
    """The kernel notes who connects, so a child connects our sockets as that user."""
    connections = [socket.socket(socket.AF_UNIX) for _ in range(count)]
    child = os.fork()
    if child == 0:
        try:
            os.setgroups(client.user.groups)
            os.setgid(client.user.uid)
            os.setuid(client.user.uid)
            for connection in connections:
                connection.connect(str(client.broker.socket))
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    for connection in connections:
        connection.settimeout(60)
    return connections


def connect(client):
    return connect_many(client, 1)[0]


def answer(connection):
    """The code of the broker's refusal, or "done"."""
    held = []
    try:
        while True:
            header, fds, _, _ = socket.recv_fds(connection, 8, 4)
            held += fds
            size, body = struct.unpack("<I", header[4:])[0], b""
            while len(body) < size:
                assert (more := connection.recv(size - len(body))), "the frame was cut short"
                body += more
            if header[3] in (PROBLEM, DONE):
                return body[4:].split(b"\0")[0].decode() or "done"
    finally:
        for fd in held:
            os.close(fd)


def send(connection, data):
    """The broker may refuse before it has read it all."""
    with suppress(BrokenPipeError, ConnectionResetError):
        connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)


def ask(client, data):
    with connect(client) as connection:
        send(connection, data)
        return answer(connection)
