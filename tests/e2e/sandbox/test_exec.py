"""Commands in a lasting sandbox: each of these goes wrong with plain Docker."""

import fcntl
import os
import signal
import socket
import subprocess

import pytest

from harness.waiting import wait_for
from support import in_box, sleepers

SLIPPERY = """trap '' TERM INT
    setsid sleep 600 &
    ( (exec sleep 600) & ) &
    env -i sh -c 'ulimit -x 1 2>/dev/null; exec sleep 600' &
    echo begun; sleep 600; :"""


@pytest.mark.parametrize("ending, status", [("timeout", 124), ("SIGINT", 130), ("SIGKILL", -9)])
def test_a_command_ends_with_every_descendant(box, ending, status):
    options = ["--timeout", "1"] if ending == "timeout" else []
    with box.popen("exec", "-i", "box", "cat", stdin=subprocess.PIPE) as bystander:
        process = box.popen("exec", *options, "box", "sh", "-c", SLIPPERY)
        if ending != "timeout":
            wait_for(lambda: sleepers(box) == 4, "the descendants")
            process.send_signal(getattr(signal, ending))
        assert (process.communicate()[0], process.returncode) == ("begun\n", status)
        if ending == "SIGKILL":
            wait_for(lambda: sleepers(box) == 0, "their end")
        assert sleepers(box) == 0
        assert bystander.communicate("alive")[0] == "alive"


def test_an_interrupt_also_ends_what_an_obedient_command_left(box):
    with box.popen("exec", "box", "sh", "-c", "setsid sleep 600 & exec sleep 600") as process:
        wait_for(lambda: sleepers(box) == 2, "the descendants")
        process.send_signal(signal.SIGINT)
    assert (process.returncode, sleepers(box)) == (130, 0)


def test_a_command_cannot_get_rid_of_its_minder(box):
    script = "kill -STOP $PPID; kill -TERM 1; kill -KILL -1; sleep 600; :"
    assert in_box(box, script, "--timeout", "0.3").returncode == 124
    assert sleepers(box) == 0


def test_background_jobs_live_on_and_may_write(box):
    assert in_box(box, "sleep 600 & echo ok").stdout == "ok\n"
    in_box(box, "mkfifo /tmp/go; (read x </tmp/go; seq 300000 && seq 9 >&2 && touch /tmp/done) &")
    in_box(box, "echo >/tmp/go")
    wait_for(lambda: in_box(box, "test -e /tmp/done").returncode == 0, "the late writer")
    assert sleepers(box) == 1


def test_a_slow_reader_loses_nothing(broker, box):
    ours, theirs = os.pipe()
    fcntl.fcntl(ours, fcntl.F_SETPIPE_SZ, 4096)
    with box.popen("exec", "box", "sh", "-c", "sleep 600 & seq 12000", stdout=theirs), \
            open(ours) as output:
        os.close(theirs)
        wait_for(lambda: broker.records(event="exit"), "the command's end")
        assert output.read().split() == [str(n + 1) for n in range(12000)]


def test_orphans_are_reaped(box):
    assert in_box(box, "for i in $(seq 300); do (true &); done").returncode == 0
    wait_for(lambda: "Z" not in box.ok("exec", "box", "ps", "-o", "stat"), "no zombie")


@pytest.mark.parametrize("bomb", ["b() { b | b & }; b; sleep 2", "while :; do sleep 600 & done"])
def test_after_a_fork_bomb_the_next_command_works(box, bomb):
    assert "[pids-limit]" in in_box(box, f"exec 2>&-; {bomb}", "--timeout", "5").stderr
    assert in_box(box, "seq 3 | cat | wc -l").stdout == "3\n"


def test_a_swarm_is_ended_however_small_it_is_when_its_command_ends(box):
    """A fork bomb is nearly empty each time that its orphans have just been reaped."""
    script = """sleep 600 & mkfifo /tmp/gate; exec 3<>/tmp/gate 4</tmp/gate 2>&-
        (exec 3>&-; while :; do cat <&4 & done); exec 3>&-
        until set -- /proc/[0-9]*; [ $# -lt 9 ]; do :; done"""
    assert "were ended" in in_box(box, script).stderr
    assert sleepers(box) == 0


def test_after_running_out_of_memory_the_next_command_works(broker, ana):
    ana.ok("start", "--name", "box", "--memory", "32m", "busybox")
    result = ana("exec", "box", "dd", "if=/dev/zero", "of=/dev/null", "bs=100M", "count=1")
    assert result.returncode == 137 and "[memory-limit]" in result.stderr
    after = in_box(ana, "echo fine")
    assert (after.stdout, after.stderr) == ("fine\n", "")
    assert broker.records(event="exit", limit="memory")


@pytest.mark.parametrize("script, output", [
    ("$X sh -c 'echo x >/dev/stderr; echo y >/dev/stdout' 2>&1", "x\ny\n"),
    ("yes | $I head -1", "y\n"),
    ("$X yes | head -1; echo ${PIPESTATUS[0]}", "y\n141\n"),
    ("echo kept | { $X cat; echo -; cat; }", "-\nkept\n"),
    ("seq 99999 >in; $I cat <in >out; cmp in out && echo same", "same\n"),
    ("echo a >log; $X echo b >>log; cat log", "a\nb\n"),
    ("$I sh -c 'cat; echo closed' <&-", "closed\n"),
    ("$X echo x >&- 2>&-; echo $?", "0\n"),
    ("$X sh -c 'for i in 1 2 3; do echo o$i; echo e$i >&2; done' 2>&1 | xargs",
     "o1 e1 o2 e2 o3 e3\n"),
    ("head -c 200M /dev/zero | $I cat | wc -c", f"{200 << 20}\n"),
])
def test_streams_of_every_kind(box, script, output):
    result = box.shell(f'X="$GANGWAY exec box" I="$GANGWAY exec -i box"; {script}')
    assert (result.stdout, result.stderr) == (output, "")


def test_a_socket_as_stdin_and_stdout(box):
    ours, theirs = socket.socketpair()
    with ours, box.popen("exec", "-i", "box", "tac", stdin=theirs, stdout=theirs):
        theirs.close()
        ours.sendall(b"line\n" * 200000)
        ours.shutdown(socket.SHUT_WR)
        assert ours.makefile("rb").read() == b"line\n" * 200000


def test_the_working_directory(box):
    assert in_box(box, "pwd", "-w", "~").stdout == "/home/ana\n"
    result = in_box(box, "pwd", "-w", "/absent")
    assert result.returncode == 126 and "[bad-workdir]" in result.stderr
