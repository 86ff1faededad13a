"""What a user or a sandbox might try, or suffer, that would leave the broker stuck or dead."""

import os
import signal
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

import wire
from harness.waiting import freeze, wait_for
from support import in_box, instrumented, policy, refused, sh, status_of


@contextmanager
def trap():
    """A socket whose last close waits for ten minutes."""
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        lingering = socket.create_connection(deaf.getsockname())
        lingering.setblocking(False)
        with pytest.raises(BlockingIOError):
            while True:
                lingering.send(b"x" * 65536)
        lingering.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 600))
        yield lingering


def send_trap(broker, connection, lingering, before=b""):
    """With the broker stopped, so that the last reference is the one on its way there."""
    freeze(broker.process.pid)
    wait_for(lambda: all("\nState:\tT" in (task / "status").read_text() for task in
                         Path(f"/proc/{broker.process.pid}/task").iterdir()), "the broker to stop")
    connection = connection()
    connection.sendall(before)
    socket.send_fds(connection, [b"x"], [lingering.fileno()])
    lingering.close()
    broker.process.send_signal(signal.SIGCONT)
    return connection


def test_lingering_sockets_cannot_freeze_the_accept_loop(broker, ana, ben):
    ana.ok("ps")
    held = wire.connect_many(ana, 132)
    for _ in range(8):
        with trap() as lingering, send_trap(broker, lambda: wire.connect(ana), lingering):
            assert ben.json("ps", "--json") == []
    for connection in held:
        connection.close()


@pytest.mark.parametrize("before", [b"", wire.request(image="alpine")], ids=["read", "unread"])
def test_a_lingering_socket_holds_no_connection(broker, ana, before):
    """It is dropped as the broker reads the byte that it came with, or as it closes without."""
    ana.ok("ps")
    held = wire.connect_many(ana, 127)
    with trap() as bait, send_trap(broker, lambda: wire.connect(ana), bait, before) as last:
        assert wire.answer(last) == ("image-not-allowed" if before else "bad-request")
        wait_for(lambda: ana("ps").returncode == 0, "that connection")
        # The others have not timed out yet, so it was that one which came free.
        held[0].setblocking(False)
        with pytest.raises(BlockingIOError):
            held[0].recv(1)
    for connection in held:
        connection.close()


@pytest.mark.parametrize("place", ["accepted", "backlog"])
def test_a_lingering_socket_at_the_guests_listener(broker, box, engine, place):
    """With the guest frozen, the trap gets there first. Otherwise it waits behind the guest."""
    guest = engine.inspect(engine.containers()[0])["State"]["Pid"]
    path = next((broker.dir / "run/guests").iterdir()) / "guest.sock"
    broker.stop(signal.SIGKILL)
    freeze(guest)
    path.unlink()
    broker.start()
    wait_for(path.exists, "the new listener")

    def dial():
        if place == "backlog":
            os.kill(guest, signal.SIGCONT)
            wait_for(lambda: str(path.relative_to(broker.dir / "run")).encode() in Path(
                f"/proc/{guest}/net/unix").read_bytes(), "the guest's connection")
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(str(path))
        return connection

    with trap() as lingering, send_trap(broker, dial, lingering):
        os.kill(guest, signal.SIGCONT)
        wait_for(lambda: broker.records(event="adopt"), "the adoption")
        assert in_box(box, "echo adopted").stdout == "adopted\n"
        assert box.ok("stop", "box") == "box\n"


def test_the_guest_keeps_the_time_while_the_broker_is_stopped(broker, box, engine, project):
    box.ok("start", "--name", "timed", "-v", f"{project}:/p", "busybox")
    script = "touch /p/$0; until [ -e /p/go ]; do sleep 0.01; done; sleep $0"
    with box.popen("exec", "--timeout", "3s", "timed", "sh", "-c", script, "600") as slow, \
            box.popen("exec", "--timeout", "3s", "timed", "sh", "-c", script, "0") as quick:
        wait_for(lambda: len(os.listdir(project)) == 2, "both commands")
        freeze(broker.process.pid)
        try:
            (project / "go").touch()
            wait_for(lambda: not any("/p/go" in engine.docker("top", name) or "sleep" in
                                     engine.docker("top", name) for name in engine.containers()),
                     "the guest's own kill")
        finally:
            broker.process.send_signal(signal.SIGCONT)
        assert (slow.wait(), quick.wait()) == (124, 0)
    assert sorted(r["cause"] for r in broker.records(event="exit")) == ["exited", "timeout"]


LARGE = {"words": {"argv": ["true"] + [""] * 830000},
         "variables": {"env": [(f"V_{n}", "x" * 990) for n in range(4096)]}}


@pytest.mark.parametrize("shape", LARGE)
def test_large_requests_are_charged_in_full_under_a_bound_for_all(world, preloaded, shape):
    stall = world.directory("switch") / "on"
    broker, sent = preloaded(STALL_SYNC_WHILE=stall), []
    clients = [broker.client(f"load{number}") for number in range(12)]
    for client in clients:
        client.ok("start", "--name", "box", "--memory", "512m", "busybox")
    request = wire.request(wire.EXEC, "box", **LARGE[shape])
    assert len(request) > 3.9 * 2**20 and wire.ask(clients[0], request) == "done"
    connections = [one for client in clients for one in wire.connect_many(client, 20)]

    def send(connection):
        with connection:
            sent.append(wire.send(connection, request))
            return wire.answer(connection)

    # With no record synced, every request that was let in keeps what it holds.
    stall.touch()
    with ThreadPoolExecutor(len(connections)) as pool:
        answers = pool.map(send, connections)
        try:
            wait_for(lambda: len(sent) == len(connections), "all to be read or refused")
        finally:
            stall.unlink()
        assert "busy" in set(answers)
    peak = int(status_of(Path(f"/proc/{broker.process.pid}/status").read_text())["VmHWM"][:-3])
    assert instrumented(world) or 200 * 1024 < peak < 560 * 1024
    assert wait_for(lambda: wire.ask(clients[0], request) == "done", "the budget to come back")


def test_a_policy_that_kills_its_parser_costs_only_that_reload(world, preloaded):
    switch = world.directory("switch") / "on"
    broker = preloaded(CRASH_PARSER_WHILE=switch)
    switch.touch()
    broker.reload(policy(images=["other"]))
    assert "config gave no usable" in broker.records(event="policy-refused")[0]["message"]
    assert sh(broker.client("ana"), "echo still") == "still\n"
    switch.unlink()
    broker.reload(policy(images=["other"]))
    refused(broker.client("ana")("run", "busybox", "true"), "image-not-allowed")
