"""A held credential on a port other than 443, and a bound on each user's requests with it."""

import json
import re
import signal

import pytest

from harness.recorder import ECHO_PORT, OTHER_TLS_PORT
from harness.waiting import wait_for
from network import BEARER, CLIENTS, HELD, TOKEN, curl, network_policy, python, secret_file, told
from support import SECRET

PORTS = [{"host": name, "ports": [443, OTHER_TLS_PORT, ECHO_PORT]}
         for name in ("api.test", "other.test")]
OWN_SERVER = {"API_TOKEN": {"rules": [{"host": "api.test", "port": OTHER_TLS_PORT,
                                       "paths": ["/v1/*"]}]}}
URL = f"https://api.test:{OTHER_TLS_PORT}"


def test_a_value_goes_to_its_port_over_tls_and_to_no_other(networked, recorder):
    ana = networked(*TOKEN, egress=PORTS, held=OWN_SERVER)
    recorder.routes["/v1/echo"] = lambda r: r.answer(SECRET.encode())
    assert curl(ana, f"{BEARER} {URL}/v1/echo").stdout == "*" * len(SECRET)
    assert told(curl(ana, f"{BEARER} {URL}/admin")) == [("api.test:8443", "path-not-allowed")]
    for url in ("https://api.test/v1/x", f"https://other.test:{OTHER_TLS_PORT}/v1/x"):
        assert curl(ana, f"{BEARER} {url}").stdout == "ok"
    assert [SECRET.encode() in request.head for request in recorder.requests] == [
        True, False, False]
    assert ana.broker.records(event="use", decision="allow")[0]["port"] == OTHER_TLS_PORT
    assert told(curl(ana, f"{BEARER} http://api.test:{OTHER_TLS_PORT}/v1/x")) == [
        ("api.test:8443", "bad-traffic")]
    assert told(curl(ana, f"{BEARER} --connect-to ::api.test: "
                     f"https://other.test:{OTHER_TLS_PORT}/v1/x"))[0][1] == "host-mismatch"
    python(ana, f"""
echo = dial({ECHO_PORT}, to="api.test"); echo.sendall(b"raw"); assert echo.recv(9) == b"raw"
""")
    assert "password=gangway_held_" in ana.ok("exec", "-i", "box", "git", "credential", "fill",
                                              input=f"url={URL}\n")
    ana.broker.reload(network_policy(PORTS, HELD))
    assert curl(ana, f"{URL}/v1/echo").stdout == "*" * len(SECRET)


def test_its_certificate_is_checked_there_too(networked, recorder):
    ana = networked(*TOKEN, egress=[{"host": "misnamed.test", "ports": [OTHER_TLS_PORT]}], held={
        "API_TOKEN": {"rules": [{"host": "misnamed.test", "port": OTHER_TLS_PORT}]}})
    assert told(curl(ana, f"{BEARER} https://misnamed.test:{OTHER_TLS_PORT}")) == [
        ("misnamed.test:8443", "bad-certificate")]
    assert not recorder.requests


@pytest.fixture
def rationed(new_broker, new_proxy, recorder):
    """Both of the profiles that Ana and Ben have hold the same file."""
    def make(requests, per):
        broker = new_broker(start=False)
        text = json.loads(network_policy(held={"API_TOKEN": {
            **HELD["API_TOKEN"], "file": str(secret_file(broker, SECRET)), "methods": ["GET"],
            "rate": {"requests": requests, "per": per}}}))
        text["profiles"]["bare"] = text["profiles"]["agent"]
        broker.policy.write_text(json.dumps(text))
        return new_proxy(broker.start())
    return make


def statuses(client, count, *options, words=BEARER):
    result = client("run", "-e", "API_TOKEN", *options, CLIENTS, "sh", "-c",
                    f"curl -siZ {words} 'https://api.test/?[1-{count}]'")
    statuses.waits = [int(text) for text in re.findall(r"Retry-After: (\d+)", result.stdout)]
    return sorted(map(int, re.findall(r"HTTP/1.1 (\d+)", result.stdout)))


def test_the_rate_is_each_users_over_all_sandboxes_and_restarts(rationed, recorder):
    broker = rationed(10, "1h")
    ana, ben = broker.client("ana"), broker.client("ben")
    assert statuses(ana, 3, words=f"-X PUT {BEARER}") == [403] * 3
    assert statuses(ana, 4) == [200] * 4
    broker.stop(signal.SIGKILL)
    broker.proxy.stop()
    broker.proxy.start()
    broker.start()
    assert statuses(ana, 20, "--profile", "bare") == [200] * 6 + [429] * 14
    assert len(statuses.waits) == 14 and all(3000 < wait <= 3600 for wait in statuses.waits)
    assert statuses(ana, 2, words="") == [200] * 2 and statuses(ben, 10) == [200] * 10
    assert sum(SECRET.encode() in request.head for request in recorder.requests) == 20
    assert len(broker.await_records(14, event="use", reason="rate-exceeded", user="ana")) == 14
    assert 'gangway_credential_uses_total{user="ben",credential="API_TOKEN"} 10\n' in (
        broker.client("root").ok("metrics"))


def test_it_lets_requests_through_again_and_refuses_when_it_cannot_count(rationed):
    broker = rationed(1, "3s")
    ana = broker.client("ana")
    ana.ok("start", "--name", "box", "-e", "API_TOKEN", CLIENTS)
    twice = curl(ana, f"{BEARER} 'https://api.test/?[1-3]'")
    assert told(twice) == [("api.test:443", "rate-exceeded")]
    wait_for(lambda: curl(ana, f"{BEARER} https://api.test/").stdout == "ok", "the span's end")
    count, = (broker.dir / "state/rates").iterdir()
    count.chmod(0)
    assert told(curl(ana, f"{BEARER} https://api.test/")) == [("api.test:443", "audit-unavailable")]
