"""A long-running launcher goes on as the newer program once the broker refuses its version."""

import os
import shutil
import socket
import struct
import subprocess
from pathlib import Path

import pytest

import wire
from go_between import join, receive, send
from harness.mcp import Mcp
from harness.waiting import wait_for
from harness.world import install_programs
from support import unix_server
from test_ports import echoes, forwarders, serve


def is_replaced(pid):
    return os.readlink(f"/proc/{pid}/exe").endswith(" (deleted)")


@pytest.fixture
def ana(broker, world):
    """Her broker takes a launcher whose file has been replaced for one of an older release."""
    direct, ana = broker.client("ana"), broker.client("ana")
    folder = Path(shutil.copytree(world.bin, broker.dir / "bin", symlinks=True))
    ana.program, ana.upgrade = folder / "gangway", lambda: install_programs(world.build, folder)
    path, usual = broker.dir / "newer.sock", ana.options
    ana.options = lambda env=None, **more: usual({**(env or {}), "GANGWAY_SOCKET": str(path)},
                                                 **more)

    def take(launcher):
        pid, = struct.unpack("i", launcher.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 4))
        if not is_replaced(pid):
            upstream = wire.connect(direct)
            upstream.settimeout(None)
            return join(launcher, upstream)
        receive(launcher, struct.unpack("<I", receive(launcher, 8)[0][4:])[0])
        send(launcher, 4, wire.PROBLEM, b"".join(map(wire.text, ("bad-version", "", "too old"))))

    with unix_server(path, take):
        path.chmod(0o666)
        yield ana
        ana.ok("stop", "--all")


def test_an_mcp_server_keeps_its_client_and_its_shell(ana):
    with ana.popen("mcp", "--image", "busybox", "--network", "none", stdin=subprocess.PIPE,
                   text=False) as server:
        mcp = Mcp(server)
        mcp.ask("initialize", None, protocolVersion="2025-06-18", capabilities={},
                clientInfo={"name": "test", "version": "1"})
        assert not mcp.call("shell", command="export A=kept")["isError"]
        ana.upgrade()
        assert is_replaced(server.pid)
        answer = mcp.ask("tools/call", None, name="shell", arguments={"command": "echo $A"})
        assert answer["result"]["content"][0]["text"] == "kept\n" and not is_replaced(server.pid)


def test_a_port_stays_open_and_its_traffic_counts_again(ana):
    ana.ok("start", "--name", "box", "--idle", "6s", "-p", "8700:7000", "busybox")
    serve(ana, "box")
    old, = forwarders(ana)
    ana.upgrade()
    before = len(ana.broker.records(event="exec"))

    def has_gone_on():
        echoes(ana, "127.0.0.1:8700")
        return forwarders(ana) not in ([], [old])

    wait_for(has_gone_on, "the newer forwarder")
    new, = forwarders(ana)
    assert echoes(ana, "127.0.0.1:8700") and not is_replaced(new.name)
    assert len(ana.broker.records(event="exec")) > before
