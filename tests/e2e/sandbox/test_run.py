"""`gangway run`: streams, statuses, signals, terminals and images."""

import fcntl
import os
import pty
import signal
import struct
import termios

import pytest

from support import in_box, policy, refused, sh


def test_streams_are_apart_and_binary_clean(ana):
    data = bytes(range(256)) * 20000
    result = ana("run", "-i", "busybox", "sh", "-c", r"cat; printf '\377\0e' >&2; exit 7",
                 input=data, text=False)
    assert (result.returncode, result.stdout, result.stderr) == (7, data, b"\xff\0e")


@pytest.mark.parametrize("words, status, message", [
    (["busybox", "nowhere"], 127, "[not-found]"),
    (["busybox", "/etc"], 126, "[cannot-run]"),
    (["busybox", "sh", "-c", "kill -SEGV $$"], 139, ""),
    (["--timeout", "0.2", "busybox", "sleep", "600"], 124, "[timeout]"),
    (["--memroy", "1g", "busybox"], 125, "the nearest is --memory"),
    (["--memory", "lots", "busybox"], 125, "such as 512m"),
    (["busybox"], 125, "[no-command]"),
    (["test/absent", "true"], 125, "[image-missing]"),
    ([], 125, "give an image"),
])
def test_exit_statuses(ana, words, status, message):
    result = ana("run", *words)
    assert result.returncode == status and message in result.stderr


def test_help_and_version(ana):
    assert "Examples:" in ana.ok("--help") and "Examples:" in ana.ok("run", "--help")
    assert ana.ok("--version").startswith("gangway 0.")
    assert "the nearest is 'start'" in refused(ana("strat"), "bad-usage")


def test_the_image_configuration_is_honoured(ana, engine, busybox):
    engine.import_image(busybox, "test/configured", 'ENTRYPOINT ["sh", "-c"]', "ENV GREETING=hi",
                        'CMD ["echo $GREETING $PWD"]', "WORKDIR /srv", "USER 0", "VOLUME /data/")
    volumes = engine.docker("volume", "ls", "-q")
    assert ana.ok("run", "test/configured") == "hi /srv\n"
    assert ana.ok("run", "-w", "/tmp/new", "test/configured", "pwd; id -un") == "/tmp/new\nana\n"
    assert ana.ok("run", "--entrypoint", "echo", "test/configured") == "\n"
    assert ana.ok("run", "test/configured", "stat -fc %T /data") == "tmpfs\n"
    assert engine.docker("volume", "ls", "-q") == volumes


@pytest.mark.parametrize("name", ["USR1", "TERM", "HUP", "INT"])
def test_signals_are_passed_on(ana, name):
    script = f"trap 'echo caught; exit 9' {name}; echo ready; while :; do sleep 600 & wait; done"
    with ana.popen("run", "busybox", "sh", "-c", script) as process:
        assert process.stdout.readline() == "ready\n"
        process.send_signal(getattr(signal, f"SIG{name}"))
        assert (process.stdout.read(), process.wait()) == ("caught\n", 9)


def read_until(terminal, wanted):
    seen = b""
    while wanted not in seen:
        seen += os.read(terminal, 1000)


@pytest.mark.parametrize("ending", ["exit", "signal", "crash", "broker"])
def test_a_terminal_is_raw_sized_and_restored(broker, ana, ending):
    master, slave = pty.openpty()
    fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("4H", 30, 100, 0, 0))
    before = termios.tcgetattr(slave)
    script = "trap 'stty size' WINCH; stty size; until read x && [ $x = quit ]; do echo =$x=; done"
    process = ana.popen("run", "-it", "busybox", "sh", "-c", script, stdin=slave, stdout=slave)
    read_until(master, b"30 100")
    assert not termios.tcgetattr(slave)[3] & termios.ICANON
    os.write(master, b"typed\r")
    read_until(master, b"=typed=")
    fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
    process.send_signal(signal.SIGWINCH)
    read_until(master, b"40 120")
    if ending == "exit":
        os.write(master, b"quit\r")
    elif ending == "broker":
        broker.stop(signal.SIGKILL)
        broker.start()
    else:
        process.send_signal(signal.SIGTERM if ending == "signal" else signal.SIGALRM)
    process.communicate()
    assert process.returncode == {"exit": 0, "signal": 143, "crash": -14, "broker": 125}[ending]
    assert termios.tcgetattr(slave) == before
    os.close(master)
    os.close(slave)


def test_a_terminal_gives_all_its_output(box):
    assert in_box(box, "seq 50000", "-t").stdout.split() == [str(n + 1) for n in range(50000)]
    assert "=piped=" in in_box(box, "echo =$(cat)=", "-it", input="piped").stdout


def test_the_stated_limits_are_admitted(broker, ana):
    env = {f"V_{n}": str(n) for n in range(999)} | {"GITHUB_TOKEN": "x" * 100 * 1024}
    options = [word for name in env for word in ("-e", name)]
    script = 'echo ${#GITHUB_TOKEN} $(env | grep -c ^V_) $(printf %s "$@" | wc -c)'
    output = ana.ok("run", *options, "busybox", "sh", "-c", script, "sh", *["a" * 1024] * 1024,
                    env=env)
    assert output == f"{100 * 1024} 999 {1024 * 1024}\n"
    record, = broker.records(event="run")
    assert record["argv_truncated"] and len("".join(record["argv"])) <= 8192
    assert len(record["env"]) == 1000


def test_output_that_cannot_be_written_is_a_failure(box):
    with open("/dev/full", "w") as full:
        refused(in_box(box, "echo lost", stdout=full), "output-failed")


def test_callers_are_served_side_by_side(ana, ben):
    with ana.popen("run", "-i", "busybox", "sh", "-c", "echo up; cat", stdin=-1) as slow:
        assert slow.stdout.readline() == "up\n"
        assert sh(ben, "id -un") == "ben\n"


def test_no_pattern_reaches_into_another_registry(new_broker, engine):
    engine.docker("tag", "busybox", "r.example/team/private:1")
    ana = new_broker(policy(images=["docker.io/*"])).client("ana")
    for hub in ("docker.io", "index.docker.io"):
        refused(ana("run", f"{hub}/r.example/team/private:1", "true"), "bad-image")
    engine.docker("rmi", "r.example/team/private:1")
