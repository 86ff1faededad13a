"""Where a sandbox can go: names, ports, addresses, methods and paths."""

import ipaddress
import re
import subprocess

import pytest

from harness.internet import OWN, PRIVATE, RECORDER
from harness.mcp import Mcp
from harness.waiting import freeze
from harness.world import check
from network import CLIENTS, TOKEN, curl, denials, network_policy, python, stream, told
from support import SECRET, in_box

ASK = r'''
def ask(line, host="api.test", fields="", **where):
    text = f"{line} HTTP/1.1\r\nHost: {host}\r\n{fields}Connection: close\r\n\r\n"
    answer = talk(text.encode("latin-1"), **where).decode()
    print(answer.split()[-1].strip("[]"))
'''


def answers(client, code):
    """For each request, "ok" or the refusal's code."""
    return python(client, ASK + code).stdout.split()


def test_only_listed_hosts_are_reached_and_no_other_name_is_looked_up(internet, recorder,
                                                                      networked):
    ana = networked(egress=["API.Test.", "*.wild.test"])
    assert curl(ana, "https://api.test http://Api.Test. https://a.wild.test "
                "http://a.b.wild.test").stdout == "ok" * 4
    refused = ["other.test", "wild.test", "xwild.test", "api.test.evil.test", "a.api.test"]
    result = curl(ana, " ".join(f"https://{host}" for host in refused))
    assert told(result) == [(host, "host-not-allowed") for host in refused]
    assert "ask the administrator to add it under egress" in result.stderr
    # A client that skips the look-up gets no further.
    result = curl(ana, "--connect-to ::11.77.0.1: https://other.test http://other.test")
    assert sorted(told(result)) == [
        (f"other.test:{port}", "host-not-allowed") for port in (443, 80)]
    assert set(internet.looked_up) == {"api.test", "a.wild.test", "a.b.wild.test"}
    assert len(recorder.connections) == 4 and told(in_box(ana, "true")) == []
    assert denials(ana.broker) == [
        (host, "host-not-allowed") for host in refused + ["other.test"] * 2]
    first = ana.broker.records(event="connect")[0]
    assert [first[key] for key in ("decision", "user", "sandbox", "host", "port", "address")] == [
        "allow", "ana", "box", "api.test", 443, RECORDER]


def test_there_is_no_way_round_the_proxy(recorder, networked):
    ana = networked(egress=["*"])
    assert in_box(ana, "ls /sys/class/net").stdout.split() == ["lo", "proxy"]
    hub, = ana.broker.dir.glob("run/hubs/*")
    assert re.findall(r"^\d+: (\w+)", check("nsenter", f"--net={hub}", "ip", "link", "show", "up"),
                      re.M) == ["lo", "sandbox"]
    assert curl(ana, f"http://{RECORDER}").returncode == 7 and not recorder.connections
    assert answers(ana, f'for host in ("{RECORDER}", "3227018003", "0xc0586303", "a.1", "é.test"):'
                   ' ask("GET /", host)') == ["bad-traffic"] * 5
    assert curl(ana, "http://other.test").stdout == "ok"


def test_an_empty_list_allows_nothing(recorder, networked):
    assert told(curl(networked(egress=[]), "http://api.test")) == [("api.test", "host-not-allowed")]


def test_only_public_addresses_unless_a_rule_opens_others(internet, recorder, networked):
    internet.names.update({"own.test": [OWN], "loop.test": ["127.0.0.1"]})
    ana = networked(egress=["*"])
    hosts = ["inside.test", "own.test", "loop.test"]
    assert told(curl(ana, " ".join(hosts))) == [(f"{h}:80", "address-not-allowed") for h in hosts]
    assert ana.broker.records(decision="deny")[0]["address"] == PRIVATE and not recorder.connections
    ana.broker.reload(network_policy(["*", {"host": "inside.test", "addresses": ["10.77.0.0/24"]},
                                      {"host": "loop.test", "addresses": ["10.0.0.0/8"]}]))
    result = curl(ana, "https://inside.test loop.test")
    assert (result.stdout[:2], told(result)) == ("ok", [("loop.test:80", "address-not-allowed")])


def test_the_address_that_was_checked_is_the_one_that_is_used(internet, recorder, networked):
    internet.names["api.test"] = [RECORDER, PRIVATE]
    recorder.routes["/"] = lambda r: r.answer(r.connection.getsockname()[0].encode())
    ana = networked()
    assert curl(ana, "api.test").stdout == RECORDER and internet.looked_up == ["api.test"]
    assert told(curl(ana, "api.test")) == [("api.test:80", "address-not-allowed")]


def test_ports_and_the_most_specific_pattern(recorder, networked):
    ana = networked(egress=["*", {"host": "api.test", "ports": [443, 7000]},
                            {"host": "other.test", "ports": [7001]}])
    assert told(curl(ana, "http://api.test https://other.test other.test:7001 absent.test")) == [
        ("api.test:80", "port-not-allowed"), ("other.test:443", "port-not-allowed"),
        ("other.test:7001", "host-unreachable"), ("absent.test:80", "host-not-found")]
    assert python(ana, """
server = dial(7000, to="api.test"); server.sendall(b"echo"); print(server.recv(9))
for name in ("other.test", "wild.test"):
    print(socket.socket().connect_ex((name, 7000)))""").stdout.split() == ["b'echo'", "111", "111"]


def test_one_name_for_the_hello_and_every_request(recorder, networked):
    ana = networked(*TOKEN)
    assert answers(ana, r'''
ask("GET /", "other.test", port=443)
ask("GET /", "api.test:80", port=443)
ask("GET https://other.test/", port=443)
for port in (80, 443):
    ask("GET /first HTTP/1.1\r\nHost: api.test\r\n\r\nGET /second", "other.test", port=port)
ask("GET /last", "API.test.:443", "X-Forwarded-Host: other.test\r\n", port=443)
''') == ["host-mismatch", "host-mismatch", "bad-traffic", "host-mismatch", "host-mismatch", "ok"]
    assert [request.target for request in recorder.requests] == ["/first", "/first", "/last"]
    assert b"other.test" not in recorder.requests[-1].head


def test_a_redirect_goes_back_to_the_client(recorder, networked):
    recorder.routes["/"] = lambda r: r.answer(b"", "302 Found", "Location: https://wild.test/\r\n")
    ana = networked(*TOKEN)
    assert curl(ana, "-w %{http_code} https://api.test").stdout == "302"
    assert told(curl(ana, "-L https://api.test")) == [("wild.test", "host-not-allowed")]
    assert len(recorder.connections) == 2


def test_tls_is_opened_only_where_a_rule_needs_it(recorder, networked):
    def opened(*options):
        return [
            host for host in ("api.test", "other.test", "wild.test")
            if "Gangway sandbox" in curl(ana, f"-v https://{host}", *options).stderr]

    ana = networked(egress=["api.test", "other.test", {"host": "wild.test", "methods": ["GET"]}])
    assert opened() == ["wild.test"]
    assert opened(*TOKEN) == ["api.test", "wild.test"]


@pytest.mark.parametrize("port", [80, 443])
def test_methods_and_paths_hold_for_each_request(recorder, networked, port):
    ana = networked(
        held={}, egress=[{"host": "api.test", "methods": ["get"], "paths": ["/pub/*"]}, {
            "host": "api.test", "methods": "PUT", "paths": "/in"}, "other.test"])
    climbs = ["/pub/../x", "/pub/%2e%2E/x", "/pub/..%2fx", "/pub/%252e%252e/x", "/pub/..;/x",
              "/pub/..\\x", "/pub/./x", "/pub/a/..", "/pub/%c0%ae%c0%ae/x"]
    assert answers(ana, f'''
for line in ["GET /pub/@a%2Fb?to=../x", "PUT /in", "POST /pub/a", "PUT /pub/a", "GET /x?/pub/",
             "GET /pub/a HTTP/1.1\\r\\nHost: api.test\\r\\n\\r\\nDELETE /pub/a",
             *("GET " + path for path in {climbs})]:
    ask(line, port={port})
ask("GET /pub/a", fields="X-HTTP-Method-Override: DELETE\\r\\n", port={port})
ask("GET /a/../b%2F", "other.test")''') == [
        "ok", "ok", "method-not-allowed", "path-not-allowed", "path-not-allowed",
        "method-not-allowed", *["path-not-allowed"] * len(climbs), "method-not-allowed", "ok"]
    assert [r.target for r in recorder.requests] == [
        "/pub/@a%2Fb?to=../x", "/in", "/pub/a", "/a/../b%2F"]
    denied = ana.broker.records(decision="deny")
    assert [(r["method"], r["path"]) for r in denied[:3]] == [
        ("POST", "/pub/a"), ("PUT", "/pub/a"), ("GET", "/x")]


MALFORMED = [
    b"GET / HTTP/1.1\nHost: api.test\n\n",
    b"GET / HTTP/1.1\r\nHost: api.test\r\nA: b\r\n c\r\n\r\n",
    b"GET / HTTP/1.1\r\nHost : api.test\r\n\r\n",
    b"GET / HTTP/1.1\r\nHost: api.test\r\nA: \0\r\n\r\n", b"GET / HTTP/1.1\r\n\r\n",
    b"GET / HTTP/1.1\r\nHost: api.test\r\nHost: api.test\r\n\r\n",
    *(b"POST / HTTP/1.1\r\nHost: api.test\r\n%s\r\n\r\n0\r\n\r\n" % fields for fields in [
        b"Content-Length: 5\r\nContent-Length: 5",
        b"Content-Length: 5\r\nTransfer-Encoding: chunked", b"Transfer-Encoding: gzip",
        b"Content-Length: 5\r\nConnection: Content-Length", b"A: " + b"a" * 33000]),
    b"TRACE / HTTP/1.1\r\nHost: api.test\r\n\r\n", b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"]


@pytest.mark.parametrize("port", [80, 443])
def test_a_doubtful_request_is_refused_before_any_connection(recorder, networked, port):
    ana = networked(*TOKEN)
    result = python(ana, f"for text in {MALFORMED}: print(talk(text, {port}).split()[1].decode())")
    assert result.stdout.split() == ["400"] * len(MALFORMED) and not recorder.connections
    assert {code for _, code in told(result)} == {"bad-traffic", "http-version"}


def test_a_request_is_written_afresh(recorder, networked):
    python(
        networked(),
        r'''talk(b"POST /a HTTP/1.1\r\nhost:API.test \r\ntransfer-encoding: Chunked\r\n"
        b"Connection: close, X-Hop, upgrade\r\nX-Hop: 1\r\nUpgrade: h2c\r\nKept:\tyes \r\n\r\n"
        b"002;ext=1\r\nhi\r\n0\r\nTrailer-Field: x\r\n\r\n")''')
    request, = recorder.requests
    assert (request.head, request.body) == (
        b"POST /a HTTP/1.1\r\nHost: api.test\r\nKept: yes\r\nTransfer-Encoding: chunked\r\n"
        b"Connection: close\r\n\r\n", b"hi")


def test_a_doubtful_answer_is_not_passed_on(recorder, networked):
    for number, text in enumerate([
            b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab",
            b"nonsense\r\n\r\n",
            b"HTTP/1.1 101 Unasked\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n", b"",
            b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\ncut"]):
        recorder.routes[f"/{number}"] = lambda request, text=text: bool(request.send(text))
    recorder.routes["/old"] = lambda request: bool(request.send(b"HTTP/1.0 200 OK\r\n\r\nwhole"))
    ana = networked(*TOKEN)
    assert curl(ana,
                "-o /dev/null -w '%{http_code} ' 'https://api.test/[0-3]'").stdout == "502 " * 4
    assert curl(ana, "https://api.test/4").returncode in (18, 56)
    assert curl(ana, "https://api.test/old -I https://api.test").returncode == 0
    assert curl(ana, "https://api.test/old").stdout == "whole"


def test_what_ordinary_hosts_do_is_no_fault(recorder, networked):
    def close_if_reused(request):
        return recorder.requests[0].connection is not request.connection and request.answer(b"new")

    recorder.routes.update({"/idle": close_if_reused, "/odd": lambda request: request.send(
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nConnection: keep-alive\r\n"
        b"Connection: Transfer-Encoding\r\n\r\n3\r\nodd\r\n0\r\n\r\n")})
    result = curl(networked(), "api.test/odd api.test/idle")
    assert (result.stdout, result.stderr) == ("oddnew", "")


def test_urgent_data_does_not_stall_a_relay(recorder, networked):
    assert python(networked(egress=[{"host": "api.test", "ports": [443, 7000]}]), """
import threading
server = dial(7000, to="api.test")
def send():
    server.sendall(bytes(20 << 20)); server.send(b"!", socket.MSG_OOB); server.sendall(b"end")
threading.Thread(target=send).start()
print(server.makefile("rb").read((20 << 20) + 3)[-3:])""").stdout == "b'end'\n"


def test_a_name_that_a_wildcard_allows_is_on_record_before_it_is_looked_up(
        internet, recorder, networked):
    class Watched(list):
        def append(self, name):
            super().append((name, len(ana.broker.records(event="lookup", host=name))))

    ana, internet.looked_up = networked(egress=["*", "api.test"]), Watched()
    curl(ana, "a-message.absent.test a-message.absent.test api.test")
    seen, internet.looked_up = internet.looked_up, []
    assert set(seen) == {("a-message.absent.test", 1), ("api.test", 0)}


def test_what_is_no_hello_or_stalls_is_refused(recorder, networked):
    result = python(
        networked(*TOKEN), r'''
for text in (b"GET / HTTP/1.1\r\n\r\n", b"\x16\3\1\xff\xff"):
    print(talk(text, 443, tls=False)[0])
nameless = ssl.create_default_context(); nameless.check_hostname = False
for context, name in [(nameless, None), (ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), "api.test")]:
    try:
        context.wrap_socket(dial(443, tls=False), server_hostname=name)
    except ssl.SSLError:
        print("no")
stalled = [dial(80), dial(443), dial(443, tls=False), dial(80)]
for connection, text in zip(stalled, [b"GET / HT", b"GET / HT", b"\x16\3", b""]):
    connection.sendall(text)
print(*(connection.recv(99)[9:12] for connection in stalled))''')
    assert result.stdout.split() == ["21", "21", "no", "no", "b'408'", "b'408'", "b''", "b''"]
    assert {code
            for _, code in told(result)} == {"bad-traffic", "proxy-not-trusted", "traffic-stalled"}
    assert not recorder.connections


@pytest.mark.parametrize("before, opening, after", [
    ("api.test", "dial(443)", "other.test"),
    ("api.test", "dial(80)", {"host": "api.test", "ports": [443]}),
    ("api.test", "dial(443)", {"host": "api.test", "methods": ["GET"]}),
    ({"host": "api.test", "paths": ["/*"]}, "dial(443)", {"host": "api.test", "paths": ["/a"]}),
    ({"host": "inside.test", "addresses": [PRIVATE]}, "dial(443, 'inside.test')", "inside.test")],
    ids=["host", "port", "spliced", "path", "address"])
def test_a_reload_cuts_what_it_no_longer_allows(recorder, networked, before, opening, after):
    def endless(request):
        request.send(b"HTTP/1.1 200 OK\r\n\r\nbegun")
        return bool(request.stream.read())

    recorder.routes["/endless"] = endless
    ana = networked(egress=[before, "wild.test"], held={})
    with stream(ana, rf"""
kept, server = dial(443, "wild.test"), {opening}
server.sendall(b"GET /endless HTTP/1.1\r\nHost: api.test\r\n\r\n")
while not server.recv(999).endswith(b"begun"): pass
print("open")
print(ending(server))
kept.sendall(b"GET / HTTP/1.1\r\nHost: wild.test\r\n\r\n"); print(kept.recv(99).split()[1])
""") as client:
        ana.broker.reload(network_policy([after, "wild.test"], {}))
        assert client.stdout.read().split() == ["reset", "b'200'"]
    assert len(denials(ana.broker)) == 1


def test_a_worker_that_does_not_take_a_reload_loses_its_connections(recorder, networked):
    ana = networked(egress=[{"host": "api.test", "ports": [7000]}], held={})
    with stream(ana, """
server = dial(7000, to="api.test"); server.sendall(b"a"); server.recv(1); server.settimeout(60)
print("open")
print(ending(server))
""") as client:
        worker, = ana.broker.proxy.workers()
        freeze(worker)
        ana.broker.reload(network_policy(["wild.test"], {}))
        assert client.stdout.read() == "reset\n"
    assert curl(ana, "https://wild.test").stdout == "ok"


def test_a_reload_opens_hosts_and_ports_at_once(recorder, networked):
    ana = networked(egress=[])
    ana.broker.reload(network_policy([{"host": "api.test", "ports": [443, 7000]}]))
    assert curl(ana, "https://api.test").stdout == "ok"
    python(ana, 'server = dial(7000, to="api.test"); server.sendall(b"a"); assert server.recv(1)')


def test_the_proxy_takes_no_port(recorder, networked):
    ana = networked(egress=[{"host": "api.test", "ports": [443, 8000]}])
    with stream(ana, 'own = [socket.create_server(("", port)) for port in (80, 443, 7000, 8000)]\n'
                'resolver = socket.socket(type=socket.SOCK_DGRAM); resolver.bind(("", 53))\n'
                'print("open"); input()'):
        ana.broker.reload(network_policy([{"host": "api.test", "ports": [443, 7000]}]))
        result = curl(ana, "https://api.test")
        assert (result.stdout, told(result)) == ("ok", [])
        python(ana, 'server = dial(7000, to="api.test"); server.sendall(b"a"); '
                    'assert server.recv(1)')


def test_its_hosts_look_like_any_on_the_internet(recorder, networked):
    ana = networked(egress=["other.test", {"host": "api.test", "ports": [443, 7000]}])
    for host in ("other.test", "api.test"):
        address = in_box(ana, f"getent ahostsv4 {host}").stdout.split()[0]
        assert ipaddress.ip_address(address).is_global


def test_a_model_is_told_its_hosts_and_what_was_refused(recorder, new_broker, new_proxy):
    ana = new_proxy(new_broker(network_policy(images=[CLIENTS]))).client("ana")
    with ana.popen("mcp", *TOKEN, stdin=subprocess.PIPE, text=False) as server:
        mcp = Mcp(server)
        description = mcp.ask("tools/list")["result"]["tools"][0]["description"]
        assert "api.test" in description and "API_TOKEN (a placeholder" in description
        for _ in range(2):
            result = mcp.call("shell", command='curl -s wild.test; '
                              'curl -sH "Api-Key: $API_TOKEN" https://api.test')
            output, note = result["content"][0]["text"].splitlines()
            assert output == "ok" and "wild.test" in note and "[host-not-allowed]" in note
    assert [request.field("Api-Key") for request in recorder.requests] == [SECRET] * 2


def test_term_and_the_docker_command_use_it_in_place_of_bridge(recorder, new_broker, new_proxy):
    ana = new_proxy(new_broker(network_policy(network=["none", "proxy"],
                                              images=[CLIENTS]))).client("ana")
    answer = ana.json("term", "--json", "curl -s api.test wild.test; echo $GANGWAY_NETWORK")
    assert answer["output"] == "okproxy\n" and len(answer["notes"]) == 1
    assert "wild.test" in answer["notes"][0] and answer["notes"][0].endswith("[host-not-allowed]")
    for setting, network in [("true", "proxy"), ("bridge", "proxy"), ("false", "")]:
        assert ana.ok("term", "--task", setting, "echo $GANGWAY_NETWORK",
                      env={"TERMINAL_DOCKER_NETWORK": setting}) == network + "\n"
    ana.program = ana.broker.bin / "gangway-docker"
    for options in ([], ["--network", "bridge"], ["--network", "proxy"]):
        result = ana("run", "--rm", *options, CLIENTS, "curl", "-s", "wild.test", "api.test")
        assert (result.returncode, result.stdout) == (0, "ok")
        assert told(result) == [("wild.test", "host-not-allowed")]
        assert ("--network bridge to proxy" in result.stderr) == ("bridge" in options)
