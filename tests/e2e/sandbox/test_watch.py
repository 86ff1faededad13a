"""The request by which a launcher is told of changes to its user's sandboxes."""

import struct

import wire
from go_between import receive
from support import sh

CHANGE = 7
EXISTS, READY, GONE = 0, 1, 4


def next_change(connection):
    """Its kind, and the sandbox's name."""
    header, _ = receive(connection, 8)
    body, _ = receive(connection, struct.unpack("<I", header[4:])[0])
    assert header[3] == CHANGE
    return body[0], body[4 + len(wire.text("0" * 64)) + 4:].split(b"\0")[0].decode()


def test_it_tells_each_change_of_ones_own_and_none_of_anothers(box, ben):
    ben.ok("start", "--name", "bens", "busybox")
    with wire.connect(box) as watch:
        watch.sendall(wire.message(wire.WATCH))
        assert next_change(watch) == (EXISTS, "box")
        ben.ok("stop", "bens")
        sh(ben, "true")
        sh(box, "true", "--name", "brief")
        box.ok("stop", "box")
        assert [next_change(watch) for _ in range(3)] == [
            (READY, "brief"), (GONE, "brief"), (GONE, "box")]


def test_one_that_is_not_read_holds_up_nobody_and_is_ended(ana):
    labels = [(f"k{number}", "x" * 1000) for number in range(15)]
    with wire.connect(ana) as watch:
        watch.sendall(wire.message(wire.WATCH))
        for _ in range(20):
            assert wire.ask(ana, wire.request(labels=labels)) == "done"
        # Whether the queue or the socket was full first, the broker has ended the watch.
        assert 0 < watch.makefile("rb").read().count(wire.frame(b"", CHANGE)[:4]) < 40
