"""Ports and links. Every server here is one that the test starts in a sandbox."""

import fcntl
import json
import os
import signal
import socket
import struct
import subprocess
import termios
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from harness.waiting import freeze, wait_for
from support import SECRET, in_box, policy, refused, rows_of, scripted

# Run as a test's user: arguments are an address, and how many connections of how many bytes.
CLIENT = """
import os, socket, sys, threading
address, count, size = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
def connect():
    if "/" not in address:
        host, port = address.rsplit(":", 1)
        return socket.create_connection((host, int(port)), 30)
    peer = socket.socket(socket.AF_UNIX)
    peer.connect(address)
    return peer
def talk(peer):
    data = os.urandom(size)
    def send():
        peer.sendall(data)
        peer.shutdown(socket.SHUT_WR)
    threading.Thread(target=send, daemon=True).start()
    echoed.append(peer.makefile("rb").read() == data)
echoed, peers = [], [connect() for _ in range(count)]
for peer in peers if count > 1 else []:
    peer.sendall(b"x")
    assert peer.recv(1) == b"x"
print("open", flush=True)
sys.stdin.read()
threads = [threading.Thread(target=talk, args=(peer,)) for peer in peers]
[thread.start() for thread in threads], [thread.join() for thread in threads]
print(sum(echoed))
"""


def client(user, address, count=1, size=100, **options):
    return subprocess.Popen(["/usr/bin/python3", "-c", CLIENT, address, str(count), str(size)],
                            **user.options(**{"stdin": subprocess.PIPE, **options}))


def echoes(user, address, count=1, size=100):
    with client(user, address, count, size) as process:
        return process.communicate("", 120)[0] == f"open\n{count}\n"


def serve(user, name, port=7000, host="127.0.0.1"):
    result = user.ok("exec", name, "probe", "echo", host, str(port))
    assert result == "listening\n"


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def forwarders(user):
    """Once each has its standby. Until that has started, it looks like a second forwarder."""
    def settled():
        found = {b"--keep-ports": [], b"--await-forwarder": []}
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError, KeyError, IndexError):
                if process.stat().st_uid == user.user.uid:
                    found[(process / "cmdline").read_bytes().split(b"\0")[1]].append(process)
        keeping, standing_by = found.values()
        return len(keeping) == len(standing_by) and [keeping]

    return wait_for(settled, "each forwarder's standby")[0]


@pytest.fixture
def published(ana):
    ana.ok("start", "--name", "box", "-p", "8700:7000", "-p", "./box.sock:7000", "busybox")
    serve(ana, "box")
    return ana


def test_only_the_owner_gets_through(broker, published, ben, engine):
    path = published.home / "box.sock"
    for address in ("127.0.0.1:8700", "::1:8700", "::ffff:127.0.0.1:8700", str(path)):
        assert echoes(published, address), address
    assert path.stat().st_mode & 0o777 == 0o600
    published.home.chmod(0o755)
    path.chmod(0o777)
    for address in ("127.0.0.1:8700", "::1:8700", str(path)):
        assert not echoes(ben, address) and not echoes(broker.client("root"), address), address
    assert published.ok("exec", "box", "cat", "/tmp/accepted-7000") == "." * 4
    listening = subprocess.check_output(["ss", "-Hltn", "sport = 8700"], text=True).splitlines()
    assert sorted(line.split()[3] for line in listening) == ["127.0.0.1:8700", "[::1]:8700"]
    config = engine.inspect(engine.containers()[0])["HostConfig"]
    assert config["NetworkMode"] == "none" and not config["PortBindings"]


def test_a_stranger_who_sends_and_closes_first_gets_no_byte_in(published, ben):
    forwarder, = forwarders(published)
    freeze(int(forwarder.name))
    try:
        assert ben.shell("echo hello >/dev/tcp/127.0.0.1/8700").returncode == 0
    finally:
        os.kill(int(forwarder.name), signal.SIGCONT)
    assert echoes(published, "127.0.0.1:8700")
    assert published.ok("exec", "box", "cat", "/tmp/accepted-7000") == "."


def test_200_connections_take_no_request_and_lose_no_byte(broker, published):
    before = len(broker.records())
    with client(published, "127.0.0.1:8700", 200, 300000) as process:
        assert process.stdout.readline() == "open\n"
        assert published.json("ps", "--json")[0]["running"] == 0
        assert not [r for r in broker.records()[before:] if r["event"] != "checkpoint"]
        assert process.communicate("", 120)[0] == "200\n"
    assert echoes(published, "127.0.0.1:8700", size=100 << 20)


def test_a_reader_who_stalls_holds_up_no_other(published):
    stall = ("import socket; s = socket.create_connection(('127.0.0.1', 8700)); s.settimeout(1)\n"
             "try: s.sendall(bytes(500 << 20))\nexcept TimeoutError: print('full', flush=True)\n"
             "input()")
    with subprocess.Popen(["/usr/bin/python3", "-c", stall],
                          **published.options(stdin=subprocess.PIPE)) as stalled:
        assert stalled.stdout.readline() == "full\n"
        assert echoes(published, "127.0.0.1:8700", 5, 5 << 20)


def test_a_client_that_leaves_before_a_long_answer_leaves_nothing(ana):
    ana.ok("start", "--name", "box", "-p", "8700:7000", "busybox")
    in_box(ana, "nc -l -p 7000 -e sh -c 'cat >/tmp/asked; yes'", "-d")
    forwarder, = forwarders(ana)
    idle = len(os.listdir(forwarder / "fd"))
    wait_for(lambda: ":1B58 " in in_box(ana, "cat /proc/net/tcp*").stdout, "the server")
    ask = ("exec 3<>/dev/tcp/127.0.0.1/8700; echo x >&3; "
           "until $GANGWAY exec box test -s /tmp/asked; do :; done")
    assert ana.shell(ask).returncode == 0
    assert ana("wait", "box").returncode in (1, 141)
    wait_for(lambda: len(os.listdir(forwarder / "fd")) == idle, "the connection's end")


def test_a_port_lasts_as_long_as_its_sandbox_and_leaves_nothing(broker, published):
    assert broker.records(event="start")[0]["ports"] == ["8700:7000",
                                                         f"{published.home}/box.sock:7000"]
    assert published.json("ps", "--json")[0]["ports"][0] == {"port": 7000,
                                                             "local": "127.0.0.1:8700"}
    with client(published, "127.0.0.1:8700", 2) as process:
        assert process.stdout.readline() == "open\n"
        broker.stop(signal.SIGKILL)
        assert echoes(published, "127.0.0.1:8700")
        broker.start()
        assert process.communicate("")[0] == "2\n"
    in_box(published, "kill -9 -1")
    serve(published, "box")
    wait_for(lambda: echoes(published, "127.0.0.1:8700"), "a new tunnel")
    published.ok("stop", "box")
    wait_for(lambda: not forwarders(published), "the forwarder's end")
    assert not is_listening(8700) and not (published.home / "box.sock").exists()
    assert not broker.records(decision="deny")


def test_the_forwarder_has_no_value_and_no_stream_of_its_callers(ana):
    started = ana("run", "-dp0:7000", "-e", "NPM_TOKEN", "--name", "box", "busybox", "sleep", "600",
                  env={"NPM_TOKEN": SECRET})
    forwarder, = forwarders(ana)
    assert SECRET.encode() not in (forwarder / "environ").read_bytes()
    assert {os.readlink(forwarder / "fd" / fd) for fd in "012"} == {"/dev/null"}
    serve(ana, "box", host="::1")
    assert started.stderr.startswith("gangway: port 7000 is at 127.0.0.1:")
    assert echoes(ana, started.stderr.split()[-1])


def test_a_port_that_cannot_be_had_is_a_clear_error(broker, published, ben):
    assert "127.0.0.1:8700" in refused(ben("run", "-p", "8700", "busybox", "true"), "port-taken")
    refused(published("forward", "box", "./box.sock:1"), "port-taken")
    precious = published.user.own(published.home / "notes", "kept")
    refused(published("forward", "box", "./new.sock:1", "./notes:1"), "port-taken")
    assert precious.read_text() == "kept" and not (published.home / "new.sock").exists()
    with socket.create_server(("::1", 8701), family=socket.AF_INET6):
        refused(published("forward", "box", "8701"), "port-taken")
    for text in ("80", "0", "65536", "x:1", "1:", "0.0.0.0:8702:80", "8702/udp"):
        refused(published("start", "-p", text, "busybox"), "bad-usage")
    refused(published("start", "--name", "box", "-p", "./late.sock:1", "busybox"), "name-taken")
    assert not (published.home / "late.sock").exists()
    assert len(broker.records(event="start", decision="allow")) == 1


@pytest.mark.parametrize("options", [["--network", "bridge"], ["--user", "root"]])
def test_forward(broker, ana, ben, options):
    ana.ok("start", "--name", "box", *options, "busybox")
    refused(ben("forward", "box", "8700"), "no-such-sandbox")
    for ending, status in (("signal", 130), ("stop", 125)):
        with ana.popen("forward", "box", "8700:7000", "./s:7001") as forward:
            assert forward.stdout.readline() == "127.0.0.1:8700 -> box:7000\n"
            if ending == "signal":
                assert not echoes(ana, "127.0.0.1:8700")
                serve(ana, "box", host="0.0.0.0")
            assert echoes(ana, "127.0.0.1:8700") and not echoes(ana, "./s")
            forward.send_signal(signal.SIGINT) if ending == "signal" else ana.ok("stop", "box")
        assert forward.returncode == status
        assert not is_listening(8700) and not (ana.home / "s").exists()
    assert broker.records(builtin=True)[0]["argv"] == ["forward", "7000", "7001"]


def test_run_and_term_take_ports(ana):
    with ana.popen("run", "-i", "-p", "8700:7000", "busybox", "sh", "-c",
                   "probe echo 127.0.0.1 7000; cat", stdin=subprocess.PIPE) as run:
        assert run.stdout.readline() == "listening\n" and echoes(ana, "127.0.0.1:8700")
    words = ["term", "--image", "busybox", "-p", "8700:7000"]
    assert ana.ok(*words, "probe echo 127.0.0.1 7000") == "listening\n"
    assert ana(*words, "true").stderr == "" and echoes(ana, "127.0.0.1:8700")
    assert "ports" in ana("term", "--image", "busybox", "true").stderr
    wait_for(lambda: not forwarders(ana), "the forwarders' end")


def test_traffic_is_activity_and_an_unused_port_is_not(broker, ana):
    ana.ok("start", "--name", "box", "--idle", "1500ms", "-p", "8700:7000", "busybox")
    serve(ana, "box")
    with client(ana, "127.0.0.1:8700", 2) as process:
        wait_for(lambda: ana.json("ps", "--json")[0]["age"] > 3.5, "twice the idle time")
        assert process.communicate("")[0] == "open\n2\n"
    assert wait_for(lambda: broker.records(event="stop"), "its end")[0]["cause"] == "idle"


def test_a_profile_can_forbid_ports(broker, published):
    published.ok("start", "--name", "plain", "--idle", "3s", "busybox")
    serve(published, "plain")
    with published.popen("forward", "plain", "8701:7000") as forward:
        forward.stdout.readline()
        broker.reload(policy(ports=False))
        wait_for(lambda: not echoes(published, "127.0.0.1:8701"), "the forward's end")
        assert "[ports-not-allowed]" in forward.stderr.read()
    assert wait_for(lambda: broker.records(event="stop"), "the stop")[0]["cause"] == "policy"
    published.ok("start", "--name", "other", "busybox")
    for words in (["forward", "other", "8701"], ["run", "-p", "8701", "busybox", "true"],
                  ["run", "--link", "other:1", "busybox", "true"]):
        refused(published(*words), "ports-not-allowed")
    assert {r["rule"] for r in broker.records(decision="deny")} == {"profiles.agent.ports"}
    assert published.json("policy", "show", "--json")["profiles"]["agent"]["ports"] is False


def ask(user, host, port, *options):
    return user("run", *options, "busybox", "sh", "-c", f"echo hello | nc {host} {port}").stdout


@pytest.mark.parametrize("network", ["none", "bridge"])
def test_a_link_leads_to_one_port(ana, network):
    for name in ("db", "cache"):
        ana.ok("start", "--name", name, "--network", network, "busybox")
        serve(ana, name, 700, "0.0.0.0")
    serve(ana, "db", 701, "0.0.0.0")
    assert ask(ana, "db", 700, "--link", "db:700", "--network", network) == "hello\n"
    ana.ok("start", "--name", "box", "--network", network, "--link", "db:700", "--link",
           "cache:700", "busybox")
    script = "echo a | nc db 700; echo b | nc cache 700; echo c | nc db 701; seq 999999 | nc db 700"
    assert in_box(ana, script).stdout.split() == ["a", "b", *map(str, range(1, 1000000))]
    accepted = "cat /tmp/accepted-*"
    assert [ana.ok("exec", name, "sh", "-c", accepted) for name in ("db", "cache")] == ["...", "."]


@pytest.mark.parametrize("address", ["127.0.0.1", "[::1]"])
def test_a_link_does_not_arrive_from_the_loopback(ana, address):
    ana.ok("run", "-d", "--name", "db", "busybox", "sh", "-ec", f"""
        mkdir /tmp/cgi-bin; printf '#!/bin/sh\\necho; echo $REMOTE_ADDR' >/tmp/cgi-bin/who
        chmod +x /tmp/cgi-bin/who; exec httpd -f -h /tmp -p {address}:8000""")
    fetch = ("run", "--link", "db:8000", "busybox", "wget", "-qO-", "http://db:8000/cgi-bin/who")
    source = wait_for(lambda: ana(*fetch).stdout, "the server")
    assert source.strip() == {"127.0.0.1": "10.213.255.1", "[::1]": "[fd77:6777::1]"}[address]


def test_a_port_reaches_a_server_that_is_bound_to_its_hosts_name(ana):
    ana.ok("start", "--name", "box", "--network", "bridge", "-p", "0:3000", "busybox")
    own = in_box(ana, "hostname -i").stdout.strip()
    assert not own.startswith("127.")
    serve(ana, "box", 3000, own)
    assert echoes(ana, ana.json("ps", "--json")[0]["ports"][0]["local"])


def test_a_link_joins_one_owners_sandboxes_of_one_profile(broker, ana, ben):
    ben.ok("start", "--name", "db", "busybox")
    refused(ana("run", "--link", "db:7000", "busybox", "true"), "link-not-allowed")
    ana.ok("start", "--name", "db", "busybox")
    refused(ana("run", "--profile", "bare", "--link", "db:7000", "busybox", "true"),
            "link-not-allowed")
    refused(ana("run", "--link", "db", "busybox", "true"), "bad-usage")
    ana.ok("start", "--name", "box", "--link", "db:7000", "busybox")
    for profile, answer in (("bare", ""), ("agent", "hello\n")):
        ana.ok("stop", "db")
        ana.ok("start", "--name", "db", "--profile", profile, "busybox")
        serve(ana, "db")
        wait_for(lambda: in_box(ana, "echo hello | nc db 7000").stdout == answer and
                 broker.records(event="exec", reason="link-not-allowed"), f"the link to {profile}")
        assert ana.ok("exec", "db", "cat", "/tmp/accepted-7000") == "." * len(answer[:1])


def test_a_linked_sandbox_that_goes_during_the_launch_closes_no_port(world, engine, new_broker):
    def stop_db_first(request, ask):
        if b"/containers/create" in request.split(b"\r")[0] and b'"box"' in request:
            ana.ok("stop", "db")
        return ask(request)

    with scripted(world, engine, stop_db_first) as path, ExitStack() as stack:
        ana = new_broker(socket=path).client("ana")
        stack.callback(ana, "stop", "--all")
        ana.ok("start", "--name", "db", "busybox")
        ana.ok("run", "-d", "--name", "box", "-p", "8700:7001", "--link", "db:7000", "busybox",
               "sleep", "600")
        assert [sandbox["name"] for sandbox in ana.json("ps", "--json")] == ["box"]
        serve(ana, "box", 7001)
        assert echoes(ana, "127.0.0.1:8700")
        ana.ok("start", "--name", "db", "busybox")
        serve(ana, "db")
        wait_for(lambda: in_box(ana, "echo hello | nc db 7000").stdout == "hello\n", "the link")


def bytes_in_pipes(process):
    count = 0
    for path in (process / "fd").iterdir():
        if path.is_fifo():
            with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
                count += struct.unpack("i", fcntl.ioctl(pipe, termios.FIONREAD, bytes(4)))[0]
    return count


def end_with_bytes_under_way(user, script):
    """The script has "box" send 1000 bytes at once. Its forwarder is stopped until its end."""
    forwarder, = wait_for(lambda: len(found := forwarders(user)) == 1 and found, "a forwarder")
    freeze(int(forwarder.name))
    try:
        wait_for(lambda: "T (stopped)" in (forwarder / "status").read_text(), "it to stop")
        assert in_box(user, script, "-d").returncode == 0
        wait_for(lambda: bytes_in_pipes(forwarder) >= 1000, "the bytes to leave the sandbox")
        user.ok("stop", "box")
    finally:
        os.kill(int(forwarder.name), signal.SIGCONT)
    wait_for(lambda: not forwarders(user), "the forwarder's end")


def serve_once(user, name, script):
    user.ok("exec", "-d", name, "nc", "-l", "-p", "7000", "-e", "sh", "-c", script)
    wait_for(lambda: ":1B58 " in user("exec", name, "sh", "-c", "cat /proc/net/tcp*").stdout,
             "the server")


def test_an_answer_that_has_left_the_sandbox_outlasts_it(ana):
    ana.ok("start", "--name", "box", "-p", "8700:7000", "busybox")
    serve_once(ana, "box", "mkfifo /tmp/gate; touch /tmp/asked; read x </tmp/gate; printf %01000d")
    with ana.popen("-c", "exec timeout 100 cat </dev/tcp/127.0.0.1/8700",
                   executable="/bin/bash") as reader:
        wait_for(lambda: in_box(ana, "test -e /tmp/asked").returncode == 0, "the connection")
        end_with_bytes_under_way(ana, "echo >/tmp/gate")
        assert reader.communicate(timeout=120)[0] == "0" * 1000


def test_bytes_that_have_left_by_a_link_outlast_their_sandbox(ana):
    ana.ok("start", "--name", "sink", "busybox")
    serve_once(ana, "sink", "cat >/tmp/part; mv /tmp/part /tmp/got")
    ana.ok("start", "--name", "box", "--link", "sink:7000", "busybox")
    end_with_bytes_under_way(ana, "printf %01000d | nc sink 7000")
    assert wait_for(lambda: ana("exec", "sink", "cat", "/tmp/got").stdout, "them") == "0" * 1000


def test_trace_follows_links(broker, ana, audit):
    ana.ok("start", "--name", "db", "-e", f"NPM_TOKEN={SECRET}", "busybox")
    ana.ok("start", "--name", "app", "--link", "db:7000", "busybox")
    ana.ok("start", "--name", "web", "--network", "bridge", "--link", "app:7000", "busybox")
    ana.ok("start", "--name", "apart", "--network", "bridge", "busybox")
    assert broker.records(event="start", sandbox="app")[0]["links"] == ["db:7000"]
    answer = json.loads(audit("trace", "--json", input=SECRET))
    exposure, = answer["exposures"]
    assert [(other["sandbox"], other["network"]) for other in exposure["linked"]] == [
        ("app", "none"), ("web", "bridge")]
    assert "bridge by a link" in audit("trace", input=SECRET)
    assert "network bridge" in rows_of(audit("trace", "--csv", input=SECRET))[0]["linked"]
    assert "{link to db:7000}" in audit("list")
    rows = json.loads(audit("credentials", "--json", "--env", "NPM_TOKEN"))
    assert [(row["kind"], row["count"], row["with_network"]) for row in rows] == [
        ("variable", 1, 0), ("by-link", 2, 1)]


def test_each_short_message_through_a_link_arrives(ana, debian):
    ana.ok("start", "--name", "sink", "busybox")
    ana.ok("exec", "-d", "sink", "nc", "-ll", "-p", "9000", "-e", "sh", "-c", "cat >>/tmp/got")
    wait_for(lambda: ":9000" in ana.ok("exec", "sink", "netstat", "-ltn"), "the server")
    for _ in range(10):
        ana.ok("run", "--link", "sink:9000", debian, "bash", "-c", "echo hi >/dev/tcp/sink/9000")
    wait_for(lambda: ana.ok("exec", "sink", "cat", "/tmp/got") == "hi\n" * 10, "all ten")


def test_what_the_owner_sends_and_closes_arrives_or_is_counted(published):
    published.shell("for i in $(seq 50); do echo hi >/dev/tcp/127.0.0.1/8700; done")

    def accounted_for():
        arrived = published("exec", "box", "cat", "/tmp/accepted-7000").stdout
        return len(arrived) + published.json("ps", "--json")[0]["lost_connections"]["turned_away"]

    wait_for(lambda: accounted_for() == 50, "all fifty")


def test_a_port_comes_back_when_its_forwarder_is_killed(published):
    for _ in range(2):
        forwarder, = wait_for(lambda: forwarders(published), "a forwarder")
        os.kill(int(forwarder.name), signal.SIGKILL)
        wait_for(lambda: forwarders(published) not in ([], [forwarder]), "its successor")
        wait_for(lambda: echoes(published, "127.0.0.1:8700"), "the port")
        assert echoes(published, str(published.home / "box.sock"))
    assert not published.json("ps", "--json")[0]["ports_down"]
