"""The release that brought the proxy is used, and then upgraded under all that it has stored."""

import json
import re
import signal

import pytest

from harness.waiting import wait_for
from harness.world import install_programs
from network import CLIENTS, TOKEN, curl, network_policy
from support import SECRET, Builder, allocate, in_box, own_policy, policy, refused, spares, taken
from test_ports import echoes, is_listening, serve
from test_upgrade import docker, settled, upgrade

pytestmark = pytest.mark.parametrize("release", ["proxy"], indirect=True)


def test_a_sandbox_on_the_proxy_keeps_its_placeholder(world, recorder, old_broker, new_proxy):
    broker = old_broker(network_policy())
    ana = new_proxy(broker.start()).client("ana")
    project = ana.user.own(ana.home / "projects")
    ana.ok("start", "--name", "box", "-v", f"{project}:/p", *TOKEN, CLIENTS)
    in_box(ana, "echo $API_TOKEN >/p/kept")
    install_programs(world.build, broker.bin)
    # The second start reads the state file as this release writes it.
    for _ in range(2):
        assert broker.stop() == broker.proxy.stop() == 0
        new_proxy(broker.start())
        assert curl(ana, '-H "Api-Key: $(cat /p/kept)" https://api.test', *TOKEN).stdout == "ok"
        assert recorder.requests.pop().field("Api-Key") == SECRET
        in_box(ana, "true", "-e", "NPM_TOKEN=so-that-the-state-is-saved")


def test_a_job_runs_on_and_its_end_is_recorded(old_broker):
    broker = old_broker().start()
    ana = broker.client("ana")
    ana.ok("start", "--name", "box", "--user", "root", "busybox")
    ana.ok("exec", "-d", "--job", "job", "box", "sh", "-c",
           "mkfifo /tmp/go; echo before; cat /tmp/go; exit 5")
    wait_for(lambda: ana.ok("logs", "box", "job") == "before\n", "its output")
    upgrade(broker, signal.SIGKILL)
    ana.ok("exec", "-d", "--job", "second", "box", "sh", "-c", "echo after >/tmp/go")
    assert ana("wait", "box", "job").returncode == 5
    assert ana.ok("logs", "box", "job") == "before\nafter\n"
    assert [job["name"] for job in ana.json("jobs", "--json", "box")] == ["job", "second"]
    end, = wait_for(lambda: broker.records(event="exit", status=5), "its record")
    assert end["request_seq"] == broker.records(event="exec")[0]["seq"]


def test_a_port_and_a_link_stay_open(old_broker):
    broker = old_broker().start()
    ana = broker.client("ana")
    ana.ok("start", "--name", "db", "--network", "none", "-p", "8700:7000", "busybox")
    serve(ana, "db")
    ana.ok("start", "--name", "box", "--network", "none", "--link", "db:7000", "busybox")
    before = settled(ana.json("ps", "--json"))
    upgrade(broker)
    after = settled(ana.json("ps", "--json"))
    assert all(after[name].items() >= before[name].items() for name in ("db", "box"))
    assert echoes(ana, "127.0.0.1:8700")
    assert in_box(ana, "echo hi | nc db 7000").stdout == "hi\n"
    broker.reload(policy(ports=False))
    wait_for(lambda: not is_listening(8700), "the port to close")
    wait_for(lambda: len(broker.records(event="stop", cause="policy")) == 2, "their end")


def test_dockers_settings_and_a_container_that_has_not_started(old_broker):
    broker = old_broker().start()
    ana = docker(broker.client("ana"))
    ana.ok("create", "--name", "box", "--net=none", "-h", "here", "--add-host", "six:::1", "-l",
           "team=blue", "--ulimit", "nofile=100:200", "busybox", "sh", "-c",
           "hostname; ulimit -n; grep -c six /etc/hosts; exit 3")
    before, = json.loads(ana.ok("inspect", "box"))
    upgrade(broker)
    after, = json.loads(ana.ok("inspect", "box"))
    for part, key in [("Config", "Labels"), ("Config", "Hostname"), ("State", "Status")]:
        assert after[part][key] == before[part][key]
    started = ana("start", "-a", "box")
    assert (started.returncode, started.stdout) == (3, "here\n100\n1\n")


def test_a_task_keeps_its_sandbox(old_broker):
    broker = old_broker().start()
    words = ("term", "--image", "busybox", "--network", "none")
    broker.client("ana").ok(*words, "export A=kept")
    upgrade(broker)
    result = broker.client("ana")(*words, "echo $A")
    assert (result.stdout, result.stderr) == ("kept\n", "")


def test_a_spare_goes_without_a_trace_and_a_new_one_comes(old_broker, engine):
    broker = old_broker(policy(spares=1, network=["none"])).start()
    ana = broker.client("ana")
    ana.ok("run", "busybox", "true")
    old, = spares(ana, 1)
    upgrade(broker, signal.SIGKILL)
    wait_for(lambda: not engine.containers(), "the sweep")
    ana.ok("run", "busybox", "true")
    new, = spares(ana, 1)
    assert ana.ok("run", "busybox", "echo", "warm") == "warm\n"
    assert taken(ana, new) and not taken(ana, old)
    assert {r["cause"] for r in broker.records(event="stop")} == {"finished"}


def test_an_own_image_and_its_cache(old_broker):
    builder = Builder(old_broker(own_policy()).start().client("ana"))
    ana, broker = builder.client, builder.broker
    steps = "FROM busybox\nENV A=set\nRUN cat /proc/sys/kernel/random/uuid >/mark\n"
    builder.build(steps + "RUN touch /second\n")
    ana.ok("start", "--name", "box", "--user", "root", "mine")
    mark, images = builder.sh("cat /mark"), ana.json("images", "--json")
    upgrade(broker)
    assert [{**image, "age": 0} for image in ana.json("images", "--json")] == [
        {**image, "age": 0} for image in images]
    assert builder.sh("echo $A; cat /mark") == "set\n" + mark
    builder.build("FROM mine\nRUN touch /other\n", name="longer")
    assert builder.sh("cat /mark", image="longer") == mark
    # That release's steps have other keys, so no build takes them. The image outlasts them.
    builder.build(steps, name="rebuilt")
    assert builder.sh("cat /mark", image="rebuilt") != mark
    ana.ok("rmi", "--cache")
    assert builder.sh("cat /mark") == mark
    # The live sandbox is still known to come from an own image, of that base.
    assert ana.json("save", "--json", "box", "saved") and builder.sh("cat /mark", image="saved")
    broker.reload(own_policy(images=["mine"]))
    assert wait_for(lambda: broker.records(event="stop", sandbox="box"), "its end")


def test_an_allocation_still_bounds_and_ends_its_sandboxes(old_broker, engine):
    broker = old_broker().start()
    ana, job = broker.client("ana"), ("--allocation", "7")
    allocate(broker, "7").check_returncode()
    ana.ok("start", "--name", "box", *job, "--memory", "200m", "busybox")
    before = ana.json("allocation", "ls", "--json")
    upgrade(broker)
    assert ana.json("allocation", "ls", "--json") == before
    assert [(s["allocation"], s["cpuset"]) for s in ana.json("ps", "--json")] == [("7", "0")]
    refused(ana("run", *job, "--memory", "100m", "busybox", "true"), "allocation-exceeded")
    broker.client("root").ok("allocation", "end", "--id", "7")
    stop, = wait_for(lambda: broker.records(event="stop"), "its end")
    assert (stop["cause"], stop["allocation"]) == ("allocation-ended", "7")


def test_its_log_verifies_and_is_traced_with_the_new_records(recorder, old_broker, new_proxy):
    broker = old_broker(network_policy())
    broker.options = ["--log-max-size", "4k"]
    ana, audrey = broker.start().client("ana"), broker.client("audrey")

    def use():
        new_proxy(broker)
        ana.ok("run", *TOKEN, CLIENTS, "sh", "-c",
               'curl -sH "Api-Key: $API_TOKEN" https://api.test')
        assert broker.proxy.stop() == 0
        return audrey.ok("audit", "trace", "--log-dir", broker.logs, input=SECRET)

    use()
    records = broker.records()
    upgrade(broker)
    assert len(re.findall("api.test", use())) >= 1 and broker.records()[:len(records)] == records
    uses = broker.records(event="use")
    assert len(uses) == 2 and uses[0]["fingerprint"] == uses[1]["fingerprint"]
    answer = broker.client("root").json("audit", "verify", "--json", "--log-dir", broker.logs)
    assert (answer["ok"], answer["first_seq"]) == (True, 1)
