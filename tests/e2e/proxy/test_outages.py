"""Floods, crashes and restarts: nothing crosses without a record, and nobody else is hurt."""

import os
import random
import signal
import subprocess
import threading

import pytest

from harness.proxy import Proxy
from harness.waiting import freeze, wait_for
from network import CLIENTS, TALK, TOKEN, curl, network_policy, python, secret_file, stream, told
from support import SECRET, has_stalled, in_box, refused

USE = '-H "Api-Key: $API_TOKEN" https://api.test'
ECHO = [{"host": "api.test", "ports": [80, 443, 7000]}]


def test_the_proxy_can_start_before_the_broker_and_only_once(internet, recorder, new_broker,
                                                             new_proxy):
    broker = new_proxy(new_broker(network_policy(), start=False)).start()
    assert broker.client("ana").ok("run", "busybox", "wget", "-qO-", "api.test") == "ok"
    for options, cause in [([], "another gangway-proxy"), (["--user",
                                                            "root"], "not an unprivileged"),
                           (["--user", "gangway"], "an account of its own"),
                           (["--ca-file", broker.policy], "holds no certificate"),
                           (["--upstream", "proxy:3128"], "needs a URL")]:
        result = subprocess.run(
            Proxy(broker, internet, options).command(), capture_output=True, text=True)
        assert result.returncode == 1 and cause in result.stderr


def test_doctor_and_each_command_say_that_the_proxy_is_down(recorder, networked):
    ana = networked(*TOKEN)
    root = ana.broker.client("root")
    for client in (ana, root):
        assert {c["name"]: c["result"]
                for c in client.json("doctor", "--json")["checks"]}["proxy"] == "ok"
    curl(ana, USE)
    assert ana.broker.proxy.stop() == 0
    for client in (ana, root):
        assert client("doctor").returncode == 1 and "start gangway-proxy" in client("doctor").stdout
    result = in_box(ana, "echo saved; curl -s api.test")
    assert result.stdout == "saved\n" and ("", "proxy-unavailable") in told(result)
    refused(in_box(ana, "env", *TOKEN), "proxy-unavailable")
    assert ana.broker.records(event="traffic", host="api.test")
    ana.broker.proxy.start()
    assert curl(ana, USE).stdout == "ok" and recorder.requests[-1].field("Api-Key") == SECRET


@pytest.mark.parametrize("victim", ["worker", "dialer", "link"])
def test_one_sandboxs_crash_hurts_no_other_and_mends_itself(recorder, networked, victim):
    ana = networked(*TOKEN, egress=ECHO)
    broker = ana.broker
    pid, = {"worker": broker.proxy.workers, "dialer": broker.proxy.dialers,
            "link": broker.proxy.links}[victim]()
    ben = broker.client("ben")
    ben.ok("start", "--name", "box", CLIENTS)
    with stream(ben, 'server = dial(7000, to="api.test"); print("open"); input()\n'
                'server.sendall(b"alive"); print(server.recv(9))') as other:
        os.kill(pid, signal.SIGKILL)
        assert other.communicate("\n") == ("b'alive'\n", "")
    wait_for(lambda: len(broker.proxy.links()) == 2 and pid not in broker.proxy.links(),
             "a link")
    assert curl(ana, USE).stdout == "ok" and recorder.requests[-1].field("Api-Key") == SECRET
    assert [
        r["user"] for r in broker.records(event="proxy-lost")] == ["ana"] * (victim != "link")


def test_a_stuck_worker_holds_up_neither_a_stop_nor_its_end(networked):
    ana = networked()
    freeze(ana.broker.proxy.workers()[0])
    assert ana.ok("stop", "box") == "box\n"
    assert [r["event"] for r in ana.broker.records()[-2:]] == ["proxy-lost", "stop"]


@pytest.mark.parametrize("signum", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stuck"])
def test_a_link_that_fails_at_a_stop_is_replaced_for_it(recorder, networked, signum):
    ana = networked()
    curl(ana, "api.test")
    os.kill(pid := ana.broker.proxy.links()[0], signum)
    ana.ok("stop", "box")
    if signum == signal.SIGSTOP:
        os.kill(pid, signal.SIGKILL)
    assert [r["event"] for r in ana.broker.records()[-2:]] == ["traffic", "stop"]


def test_open_streams_outlast_the_broker_and_new_ones_wait_for_it(internet, recorder, networked):
    ana = networked(*TOKEN, egress=ECHO)
    broker, project = ana.broker, ana.user.own(ana.home / "projects")
    ana.ok("stop", "box")
    ana.ok("start", "--name", "box", *TOKEN, "-v", f"{project}:/p", CLIENTS)
    ana.user.own(project / "job.py", TALK + """
import time
from concurrent.futures import ThreadPoolExecutor
def step(name, *results):
    print(*results, file=open("/p/out", "a"), flush=True)
    while not os.path.exists("/p/" + name): time.sleep(0.02)
echo, kept = dial(7000, to="api.test"), dial(443)
echo.sendall(b"a"); echo.recv(1)
step("down", use(kept))
echo.sendall(b"alive")
step("again", echo.recv(9).decode(), *ThreadPoolExecutor().map(use, [kept, dial(80)]))
late = dial(443)
open("/p/waiting", "w")
step("never", use(late))
""")
    in_box(ana, "python3 /p/job.py >/p/errors 2>&1 &")

    def results(count):
        return wait_for(
            lambda:
            (project / "out").exists() and (project / "out").read_text().splitlines()[count - 1:],
            f"step {count}")[0]

    assert results(1) == "ok"
    broker.stop(signal.SIGKILL)
    internet.looked_up.clear()
    (project / "down").touch()
    assert results(2) == "alive [audit-unavailable] [audit-unavailable]"
    assert len(recorder.requests) == 1 and not internet.looked_up
    (project / "again").touch()
    wait_for((project / "waiting").exists, "a connection that waits")
    broker.start()
    assert results(3) == "ok" and recorder.requests[-1].field("Api-Key") == SECRET
    ana.ok("stop", "box")
    assert sum(r["count"] for r in broker.records(event="suppressed", sandbox="box")) == 2


def test_after_both_have_restarted_the_command_is_told_what_to_do(recorder, networked):
    ana = networked(*TOKEN)
    broker = ana.broker
    broker.reload(network_policy(held={"API_TOKEN": {"hosts": ["api.test"]}, "KEY": {
        "hosts": ["api.test"], "file": str(secret_file(broker, "from-the-file"))}}))
    key = ana.ok("exec", "-e", "KEY", "box", "printenv", "KEY").strip()
    broker.stop()
    broker.proxy.stop()
    broker.proxy.start()
    broker.start()
    result = curl(ana, USE)
    assert told(result) == [("api.test:443", "credential-missing")] and "with -e" in result.stderr
    assert curl(ana, f"-H 'Api-Key: {key}' https://api.test").stdout == "ok"
    assert curl(ana, USE, *TOKEN).stdout == "ok" and curl(ana, USE).stdout == "ok"


def test_nothing_leaves_while_the_log_cannot_be_synced(world, recorder, preloaded, new_proxy):
    switch = world.directory("switch") / "on"
    broker = new_proxy(preloaded(FAIL_SYNC_WHILE=switch))
    broker.reload(network_policy())
    ana = broker.client("ana")
    ana.ok("start", "--name", "box", *TOKEN, CLIENTS)
    with stream(ana, 'kept = dial(443); use(kept); print("open"); input()\n'
                'print(use(kept), use(dial(443)), use(dial(80)))') as client:
        switch.touch()
        output, errors = client.communicate("\n")
    switch.unlink()
    assert output.split() == ["[audit-unavailable]"] * 3 and "[audit-unavailable]" in errors
    assert (len(recorder.connections), len(recorder.requests)) == (1, 1)
    wait_for(lambda: curl(ana, USE).stdout == "ok", "the log's recovery")


def test_a_stricter_policy_and_a_stop_do_not_wait_for_the_logs_disk(world, recorder, preloaded,
                                                                    new_proxy):
    folder = world.directory("switch")
    folder.chmod(0o777)
    broker = new_proxy(preloaded(STALL_SYNC_WHILE=folder / "on"))
    broker.reload(network_policy(ECHO))
    ana = broker.client("ana")
    ana.ok("start", "--name", "box", CLIENTS)
    with stream(ana, 'server = dial(7000, to="api.test"); server.sendall(b"a"); server.recv(1)\n'
                'print("open"); input(); late = dial(7000, to="api.test")\n'
                'print(ending(server)); input()') as client:
        (folder / "on").touch()
        print(file=client.stdin, flush=True)
        wait_for(lambda: has_stalled(broker), "the stall")
        broker.reload(network_policy([]))
        assert client.stdout.readline() == "reset\n"
        assert ana.ok("stop", "box") == "box\n"
    (folder / "on").unlink()
    assert recorder.connections == [7000]


def test_a_flood_is_bounded_and_counted(recorder, networked):
    ana = networked(egress=ECHO)
    broker, ben = ana.broker, ana.broker.client("ben")
    ben.ok("start", "--name", "box", CLIENTS)
    ana.ok("start", "--name", "calm", CLIENTS)
    with stream(ana, """
import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (2048, 2048))
held = [dial(7000, to="api.test") for _ in range(1100)]
assert ending(held[-1]) == "reset"
for number in range(3000):
    try: socket.gethostbyname(f"flood{number}.test")
    except OSError: pass
print("open"); input()""") as flood:
        assert curl(ben, "https://api.test").stdout == "ok"
        assert ana("exec", "calm", "curl", "-s", "api.test", "calm.test").stdout == "ok"
        errors = flood.communicate("\n")[1]
    assert len(errors.splitlines()) == 33 and "[more-refused]" in errors
    ana.ok("stop", "box")
    denied = broker.records(decision="deny", sandbox="box")
    counted = sum(r["count"] for r in broker.records(event="suppressed", sandbox="box"))
    assert len(denied) < 500 and len(denied) + counted == 3000 + 1100 - 1024
    assert denied[0]["reason"] == "too-many-connections" and broker.records(host="calm.test")
    assert "NOT COVERED" in broker.client("audrey").ok("audit", "egress", "--log-dir", broker.logs)


def test_a_burst_beyond_the_limit_waits_its_turn(recorder, networked):
    assert python(networked(), r"""
held = [dial(80) for _ in range(300)]
for server in held:
    server.sendall(b"GET / HTTP/1.0\r\nHost: api.test\r\n\r\n")
print(sum(server.makefile("rb").read().endswith(b"ok") and not server.close() for server in held))
""").stdout == "300\n"


def test_many_requests_at_once_each_have_their_record(recorder, networked):
    ana = networked(*TOKEN)
    assert curl(ana,
                f"-Z --parallel-immediate --no-progress-meter {USE}/[1-300]").stdout == "ok" * 300
    assert sorted(r["path"] for r in ana.broker.records(event="use")) == sorted(
        f"/{n}" for n in range(1, 301))


def test_sigkill_to_the_worker_the_proxy_or_the_broker_at_any_moment(recorder, networked):
    ana, chance = networked(*TOKEN), random.Random(14)
    broker, unrecorded, progress = ana.broker, [], threading.Semaphore(0)

    def check(request):
        if not broker.records(event="use", path="/check") or request.field("Api-Key") != SECRET:
            unrecorded.append(request)
        request.answer(b"ok")
        progress.release()

    recorder.routes["/check"] = check
    for _ in range(3):
        in_box(ana, "while :; do curl -s '-HApi-Key: '$API_TOKEN 'https://api.test/check?[1-20]'; "
               "done >/dev/null 2>&1 &")
    for victim in chance.sample(["worker", "dialer", "link", "proxy", "broker"] * 3, 15):
        while progress.acquire(blocking=False):
            pass
        for _ in range(chance.randrange(1, 30)):
            assert progress.acquire(timeout=60)
        if victim in ("proxy", "broker"):
            service = broker if victim == "broker" else broker.proxy
            service.stop(signal.SIGKILL)
            service.start()
        else:
            pid = {"worker": broker.proxy.workers, "dialer": broker.proxy.dialers,
                   "link": broker.proxy.links}[victim]()[0]
            os.kill(pid, signal.SIGKILL)
        for _ in range(50):
            result = curl(ana, USE, *TOKEN)
            if result.stdout == "ok":
                break
            assert {code
                    for _, code in told(result)} & {"proxy-unavailable", "proxy-restarted"}, result
        assert result.stdout == "ok"
    ana.ok("stop", "box")
    assert not unrecorded and all(r.field("Api-Key") == SECRET for r in recorder.requests)
    assert len(broker.records(event="use", decision="allow")) >= len(recorder.requests)
    assert len(broker.records(event="connect", decision="allow")) >= len(recorder.connections)


def test_a_killed_command_or_sandbox_leaves_nothing(recorder, networked, engine):
    ana = networked(egress=ECHO)
    worker, = ana.broker.proxy.workers()
    idle = len(os.listdir(f"/proc/{worker}/fd"))
    python(ana, 'held = [dial(7000, to="api.test") for _ in range(50)] + [dial(443), dial(80)]')
    wait_for(lambda: len(os.listdir(f"/proc/{worker}/fd")) == idle, "the connections' end")
    engine.docker("kill", *engine.containers())
    wait_for(lambda: not ana.broker.proxy.workers() + ana.broker.proxy.links(), "their end")
