"""What ordinary clients and hosts do, which must go as it would without the proxy."""

import re
import socket
import struct
import threading

import pytest

from harness.internet import RECORDER, SERVERS
from harness.waiting import wait_for
from network import CLIENTS, TOKEN, curl, python, stream, told
from support import SECRET, in_box

WAYS = pytest.mark.parametrize("scheme, options", [("http", ()), ("https", ()), ("https", TOKEN)],
                               ids=["http", "spliced", "opened"])


@WAYS
def test_a_download_that_is_cut_fails_and_is_named(recorder, networked, scheme, options):
    half_came = threading.Event()

    def half(request):
        request.send(b"HTTP/1.1 200 OK\r\n\r\nhalf\n")
        half_came.wait(60)
        request.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        return False

    recorder.routes["/"] = half
    ana = networked(*options)
    with ana.popen("exec", "box", "curl", "-sN", f"{scheme}://api.test") as download:
        assert download.stdout.readline() == "half\n"
        half_came.set()
        assert download.wait(60) == 56 and "[connection-reset]" in download.stderr.read()


@WAYS
def test_a_silent_host_sees_its_client_give_up(recorder, networked, scheme, options):
    left = threading.Event()

    def silent(request):
        try:
            request.stream.read(1)
        finally:
            left.set()

    recorder.routes["/"] = silent
    assert curl(networked(*options), f"-m 1 {scheme}://api.test").returncode == 28
    assert left.wait(30)  # the proxy's own patience is two minutes


def test_idle_connections_make_way(recorder, networked):
    assert python(networked(), r"""
import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))
kept = []
for _ in range(1200):
    kept.append(server := dial(80))
    server.sendall(b"GET / HTTP/1.1\r\nHost: api.test\r\n\r\n")
    while not (part := server.recv(999)).endswith(b"ok"): assert part
print(len(kept))""").stdout == "1200\n"


def test_framed_messages_arrive_as_they_are_sent(recorder, networked):
    def echo(request):
        request.send(b"HTTP/1.1 200 OK\r\n\r\n")
        for word in (b"\0\5hello", b"\0\4{..}", b"\0\3yes"):
            request.send(word)
            proceed.acquire(timeout=60)
        return False

    proceed, recorder.routes["/"] = threading.Semaphore(0), echo
    with stream(networked(*TOKEN), r"""
server = dial(443); server.sendall(b"GET / HTTP/1.1\r\nHost: api.test\r\n\r\n")
answer = server.makefile("rb")
while answer.readline().strip(): pass
print("open")
for _ in range(3): print(answer.read(answer.read(2)[1]).decode())""") as client:
        for word in ("hello", "{..}", "yes"):
            assert client.stdout.readline() == f"{word}\n"
            proceed.release()


def test_sloppy_answers_are_read_as_curl_reads_them(recorder, networked):
    answers = [
        b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nContent-Length: 2\r\n\r\nok",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nTransfer-Encoding: chunked\r\n\r\n"
        b"2\r\nok\r\n0\r\n\r\n",
        b"HTTP/1.1 200 OK\nContent-Length: 2\n\nok",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2  \r\nok\r\n0\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nContent-Length: 3\r\n\r\nok!"]
    for number, answer in enumerate(answers):
        recorder.routes[f"/{number}"] = lambda request, answer=answer: request.send(answer)
    ana = networked(*TOKEN)
    assert curl(ana, "https://api.test/[0-3]").stdout == "ok" * 4
    assert told(curl(ana, "https://api.test/4")) == [("api.test:443", "bad-answer")]


def test_a_placeholder_that_is_not_replaced_is_pointed_out(recorder, networked):
    ana = networked(*TOKEN)
    assert told(curl(ana, '-H "x-goog-api-key: $API_TOKEN" https://api.test')) == []
    assert recorder.requests.pop().field("x-goog-api-key") == SECRET
    for words in ('"https://api.test/?key=$API_TOKEN"', '-H "X-Own: $API_TOKEN" https://api.test',
                  '-H "Api-Key: $API_TOKEN" http://api.test'):
        assert "[placeholder-unused]" in curl(ana, words).stderr, words
        assert SECRET.encode() not in recorder.requests.pop().head


def test_what_cannot_work_is_named_by_its_cause(recorder, networked):
    ana = networked(*TOKEN)
    result = python(ana, r"""
context = ssl.create_default_context(); context.set_alpn_protocols(["h2"])
try: context.wrap_socket(dial(443, tls=False), server_hostname="api.test").recv(1)
except OSError: pass
resolver = socket.socket(type=socket.SOCK_DGRAM)
resolver.sendto(b"\0\1\1\0\0\1\0\0\0\0\0\0\2_x\4_tcp\3api\4test\0\0\x21\0\1", ("11.77.0.1", 53))
resolver.recv(512)""")
    assert {code for _, code in told(result)} == {"http-version", "no-srv-records"}
    assert "--socket" in curl(ana, "host.docker.internal").stderr


def test_wait_and_logs_name_what_a_job_was_refused(recorder, networked):
    ana = networked()
    ana.ok("exec", "-d", "--job", "fetch", "box", "curl", "https://unlisted.test")
    ana.ok("run", "-d", "--name", "alone", CLIENTS, "curl", "https://unlisted.test")
    for words in (["box", "fetch"], ["alone"]):
        for command in ("wait", "logs"):
            assert "unlisted.test: " in ana(command, *words).stderr, (command, words)
    assert not ana.broker.records(event="exec", decision="deny")


def test_an_exec_beside_a_run_leaves_its_connections_alone(recorder, networked):
    ana = networked(egress=[{"host": "api.test", "ports": [7000]}], held={})
    ana.ok("stop", "box")
    with ana.popen("run", "-i", "--name", "box", CLIENTS, "bash", "-c",
                   "exec 3<>/dev/tcp/api.test/7000; echo open; cat >&3; head -n 1 <&3",
                   stdin=-1) as run:
        assert run.stdout.readline() == "open\n"
        assert in_box(ana, "true").stderr == ""
        assert run.communicate("alive\n") == ("alive\n", "")


def test_a_dotted_host_name_is_no_search_domain(recorder, networked):
    ana = networked()
    said = ana.shell(f"{ana.program}-docker run --hostname box-0.72.0 {CLIENTS} "
                     "curl -s unlisted.test").stderr
    assert re.findall(r"could not reach (\S+):", said) == ["unlisted.test"]


def test_an_inside_host_can_be_reached_without_the_companys_proxy(recorder, networked):
    ana = networked(egress=["api.test", "a.wild.test", "other.test"], proxy_options=[
        "--upstream", f"http://{SERVERS}:9", "--direct", "api.test,*.wild.test"])
    assert curl(ana, "api.test a.wild.test").stdout == "okok"
    assert [host for host, _ in told(curl(ana, "other.test"))] == ["other.test:80"]


def test_the_second_address_is_tried_while_the_first_is_silent(internet, recorder, networked):
    # A listener with a full backlog drops what comes, as a broken route does.
    with internet.listen(SERVERS, 7000) as deaf:
        deaf.listen(0)
        with socket.create_connection((SERVERS, 7000)):
            internet.names["api.test"] = [f"{SERVERS} {RECORDER}"]
            ana = networked(egress=[{"host": "api.test", "ports": [7000]}], held={})
            # Less patience than the dialer has for one address.
            assert python(ana, """server = dial(7000, to="api.test"); server.settimeout(8)
server.sendall(b"hi"); print(server.recv(2))""").stdout == "b'hi'\n"


def test_bytes_are_not_called_none_before_they_are_counted(recorder, networked):
    ana = networked()
    audrey = ana.broker.client("audrey")
    egress = ["audit", "egress", "--log-dir", ana.broker.logs]
    curl(ana, "api.test unlisted.test; curl http://11.77.0.1 -H 'Host: named.test'")
    assert re.search(r"api.test .* not yet counted", audrey.ok(*egress))
    ana.ok("stop", "box")
    wait_for(lambda: "not yet" not in audrey.ok(*egress), "the count")
    assert audrey.ok(*egress, "--denied", "--as-policy") == (
        'egress:\n  - {host: "named.test", ports: [80]}\n'
        '  - {host: "unlisted.test", ports: [443, 80]}\n')
