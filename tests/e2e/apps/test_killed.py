"""The broker is killed at random while volumes, networks and kept containers come and go."""

import os
import random
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest

from harness.waiting import wait_for
from support import app_policy, docker_of

KILLS = int(os.environ.get("GANGWAY_KILLS", "12"))


def churn(docker, name, written, going):
    """Notes each line that a command has written to the lasting volume and answered for."""
    for turn in iter(lambda: going.is_set() and random.getrandbits(48), False):
        for words in (["network", "create", name], ["volume", "create", name],
                      ["run", "-d", "--name", name, "--network", name, "-v", f"{name}:/t", "-v",
                       "lasting:/v", "test/service", "sleep 600"],
                      ["exec", name, "sh", "-c", f"echo {turn} >>/v/{name}"],
                      ["network", "disconnect", name, name], ["network", "connect", name, name],
                      ["kill", name], ["start", name], ["rm", "-fv", name],
                      ["volume", "rm", name], ["network", "rm", name]):
            if docker(*words).returncode == 0 and words[0] == "exec":
                written.append(str(turn))


def loop_files(broker):
    names = [path.read_text() for path in Path("/sys/block").glob("loop*/loop/backing_file")]
    return [name for name in names if str(broker.dir) in name]


def what_is_left(broker):
    return [*broker.dir.glob("state/storage/*/*"), *broker.dir.glob("run/hubs/*"),
            *broker.dir.glob("state/resources/*/*"), *loop_files(broker)]


@pytest.mark.faults
def test_no_data_is_lost_and_nothing_is_left(new_broker, app_images):
    broker = new_broker(app_policy(volumes={"count": 200, "size": "256m"}))
    ana, going, written = broker.client("ana"), threading.Event(), []
    docker = docker_of(ana)
    docker.ok("run", "--name", "kept", "-v", "lasting:/v", "busybox", "sh", "-c",
              "cat /file 2>/dev/null; echo mine >/file")
    going.set()
    workers = [threading.Thread(target=churn, args=(docker, name, written, going))
               for name in ("one", "two")]
    for worker in workers:
        worker.start()
    try:
        for _ in range(KILLS):
            target = len(broker.records()) + random.randrange(1, 12)
            wait_for(lambda: len(broker.records()) >= target, "some work", 120)
            time.sleep(random.random() / 10)  # so that the kill is not always just after a record
            broker.stop(signal.SIGKILL)
            broker.start()
        wait_for(lambda: written, "a write", 120)
    finally:
        going.clear()
        for worker in workers:
            worker.join()
    stored = docker.ok("run", "--rm", "-v", "lasting:/v", "busybox", "sh", "-c", "cat /v/*")
    assert set(written) <= set(stored.split()) and docker.ok("start", "-a", "kept") == "mine\n"
    ana.ok("stop", "--all")
    for kind in ("container", "volume", "network"):
        wait_for(lambda: ana(kind, "rm", "--all").returncode == 0, f"the removal of each {kind}")
    with suppress(TimeoutError):
        wait_for(lambda: not what_is_left(broker), "no disk, hub or file", 60)
    assert what_is_left(broker) == [], broker.stderr()


def test_a_file_that_a_kill_left_half_written_goes(new_broker):
    ana = new_broker(app_policy()).client("ana")
    ana.ok("network", "create", "mine")
    unfinished = ana.broker.dir / f"state/resources/{ana.user.uid}/other.volume.new"
    unfinished.touch()
    assert ana.json("volume", "ls", "--json") == []
    wait_for(lambda: not unfinished.exists(), "its removal")
