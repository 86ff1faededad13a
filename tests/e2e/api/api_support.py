"""Docker's frames and archives, and the API's refusals."""

import io
import json
import struct
import tarfile


def refusal(answer, status, code):
    message = answer.json()["message"]
    assert answer.status == status and f"[{code}]" in message, (answer.status, message)
    return message


def frames(data):
    """From each stream's number to its bytes."""
    streams, source = {}, io.BytesIO(data)
    while head := source.read(8):
        number, size = struct.unpack(">B3xI", head)
        streams.setdefault(number, bytearray()).extend(source.read(size))
    return {number: bytes(all) for number, all in streams.items()}


def take_over(api, path, body=None):
    """The connection, once it is no longer HTTP."""
    connection, text = api.connect(), json.dumps(body) if body else ""
    connection.sendall(f"POST {path} HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n"
                       f"Content-Length: {len(text)}\r\n\r\n{text}".encode())
    head = connection.recv(65536)
    assert head.startswith(b"HTTP/1.1 101") and head.endswith(b"\r\n\r\n"), head
    return connection


def rest_of(connection):
    with connection, connection.makefile("rb") as stream:
        return frames(stream.read())


def begin_exec(api, container, script, **fields):
    made = api.ok("POST", f"/containers/{container}/exec", {
        "Cmd": ["sh", "-c", script], "AttachStdout": True, "AttachStderr": True, **fields})["Id"]
    return made, take_over(api, f"/exec/{made}/start", {"Detach": False})


def execute(api, container, script, **fields):
    """Its status, and all that it wrote."""
    made, connection = begin_exec(api, container, script, **fields)
    output = b"".join(rest_of(connection).values()).decode()
    return api.ok("GET", f"/exec/{made}/json")["ExitCode"], output


def archive(files, form="w", **attributes):
    """A value is a file's bytes, or a symlink's text."""
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode=form) as writer:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            for each in attributes.items():
                setattr(member, *each)
            if isinstance(content, str):
                member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
            member.size = len(content)
            writer.addfile(member, io.BytesIO(content))
    return data.getvalue()
