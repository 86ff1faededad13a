"""What each process can open and connect to, tried from inside it as it runs."""

import ctypes
import errno
import mmap
import os
import signal
from pathlib import Path

import pytest

from harness.waiting import wait_for
from support import children, formatter, instrumented, policy


class Attempt(ctypes.Structure):
    """As in tests/probes/preload.c."""
    _fields_ = [("action", ctypes.c_int), ("in_child", ctypes.c_int), ("pid", ctypes.c_int),
                ("outcome", ctypes.c_int), ("path", ctypes.c_char * 108)]


READ, WRITE, CONNECT = 1, 2, 3
UNKNOWN = -1


@pytest.fixture
def confined(world, preloaded):
    if instrumented(world) or b"--coverage" in (world.bin / "gangwayd").read_bytes():
        pytest.skip("an instrumented build may open any file")
    page = world.directory("reach") / "page"
    page.write_bytes(bytes(4096))
    page.chmod(0o666)
    # As on a server, where nothing else of ours lies beside the log.
    logs = world.directory("logs") / "gangway"
    broker = preloaded("--log-dir", logs, ATTEMPTS=page)
    broker.logs = logs
    broker.client("ana").ok("start", "busybox")
    with open(page, "r+b") as file:
        broker.attempt = Attempt.from_buffer(mmap.mmap(file.fileno(), 0))
    return broker


def targets(broker):
    state, gangway = broker.dir / "state", broker.world.users["gangway"]
    return {"read the log": (READ, broker.logs / "audit.jsonl"),
            "write the log": (WRITE, broker.logs / "audit.jsonl"),
            "the signing key": (READ, state / "signing.key"),
            "the fingerprint key": (READ, state / "fingerprint.key"),
            "state files": (WRITE, next(state.glob("sandboxes/*"))),
            "the catalogue": (WRITE, gangway.own(state / "images" / ".probe", "")),
            "run files": (WRITE, broker.dir / "run" / "policy.yaml"),
            "anyone's file": (READ, Path("/etc/passwd")),
            "the engine": (CONNECT, broker.engine_socket),
            "the broker": (CONNECT, broker.socket)}


def reached(broker, provoke, in_child=True, only=None):
    """An attempt that the filter answers with a kill leaves no outcome, so a child makes it."""
    attempt, found = broker.attempt, set()
    for name, (action, path) in targets(broker).items():
        if only and action not in only:
            continue
        attempt.path, attempt.outcome, attempt.pid = bytes(path), UNKNOWN, 0
        attempt.in_child, attempt.action = in_child, action
        provoke()
        wait_for(lambda: attempt.outcome != UNKNOWN
                 or (attempt.pid and not os.path.exists(f"/proc/{attempt.pid}")), name)
        assert attempt.outcome in (0, UNKNOWN, errno.EACCES), name
        found |= {name} if attempt.outcome == 0 else set()
    return found


def poke(pid):
    return lambda: os.kill(pid, signal.SIGRTMIN + 1)


def test_each_process_reaches_only_its_own(confined):
    broker, helpers = confined, children(confined.process)
    assert reached(broker, poke(broker.process.pid), in_child=False) == {
        "state files", "run files", "the engine", "the broker"}
    assert reached(broker, poke(helpers["gangway-images"])) == {"the catalogue"}
    assert reached(broker, poke(helpers["gangway-proxy-l"])) == set()
    assert reached(broker, poke(formatter(broker))) == set()
    # NSS modules read files and call servers, so this one has what any account has.
    assert reached(broker, poke(helpers["gangway-account"])) == {"anyone's file", "the broker"}
    assert reached(broker, poke(helpers["gangway-logger"]), False, (READ, WRITE)) == {
        "read the log", "write the log"}


def test_the_logger_dies_sooner_than_connect(confined):
    broker = confined
    broker.attempt.path, broker.attempt.action = bytes(broker.socket), CONNECT
    os.kill(children(broker.process)["gangway-logger"], signal.SIGRTMIN + 1)
    assert broker.process.wait(30) == 1 and "a helper process has died" in broker.stderr()
    broker.start()


def test_the_policys_parser_reaches_nothing(confined):
    assert reached(confined, lambda: confined.reload(policy()), in_child=False) == set()


@pytest.mark.parametrize("name", ["signing.key", "fingerprint.key"])
def test_no_policy_makes_a_credential_of_our_keys(new_broker, name):
    broker = new_broker()
    key = broker.dir / "state" / name
    original = key.read_bytes()
    # In every other way, a file that may hold a credential.
    key.write_text("a" * len(original))
    os.chown(key, 0, 0)
    os.chown(key.parent, 0, key.parent.stat().st_gid)
    beside = broker.dir / name
    beside.write_text("a" * len(original))
    beside.chmod(0o600)
    for file, is_refused in ((beside, False), (key, True)):
        broker.reload(policy(network=["proxy"], egress=["api.test"], env={
            "held": {"KEY": {"hosts": ["api.test"], "file": str(file)}}}))
        assert (f"cannot use {file}" in broker.stderr()) == is_refused
    key.write_bytes(original)
