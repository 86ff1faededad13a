"""Networks: one owner's sandboxes reach each other by name, and nothing else."""

import json
import signal
import subprocess

import pytest

from harness.waiting import wait_for
from support import app_policy, docker_of, in_box, policy, refused, sh, taken, with_spare

SERVER = "hostname >/tmp/index.html; exec httpd -f -p 80 -h /tmp"


def serve(client, name, *options):
    client.ok("run", "-d", "--name", name, *options, "busybox", "sh", "-c",
              SERVER.replace("hostname", f"echo {name}"))
    wait_for(lambda: client("exec", name, "wget", "-qO-", "127.0.0.1").stdout, "the server")


def fetch(client, host):
    return in_box(client, f"timeout 2 wget -qO- {host}").stdout


def address(client, name):
    sandbox, = [each for each in client.json("ps", "--json") if each["name"] == name]
    return sandbox["joins"][0]["address"]


@pytest.fixture
def member(ana):
    """Ana, with "box" in the network "app"."""
    ana.ok("network", "create", "app")
    ana.ok("start", "--name", "box", "--join", "app", "busybox")
    return ana


def test_members_reach_each_other_by_name_and_alias_in_any_order(broker, member):
    serve(member, "web", "--join", "app:www", "--join", "app:site")
    assert {fetch(member, name) for name in ("web", "www", "site", address(member, "web"))} == {
        "web\n"}
    assert address(member, "web") != address(member, "box")
    assert in_box(member, "hostname -i").stdout.strip() == address(member, "box")
    assert sh(member, "wget -qO- web", "--join", "app", "--user", "caller") == "web\n"
    member.ok("stop", "web")
    wait_for(lambda: "web" not in in_box(member, "cat /etc/hosts").stdout, "the name to go")
    serve(member, "other", "--join", "app:www")
    assert fetch(member, "www") == "other\n"
    assert broker.records(event="start", sandbox="other")[0]["joins"] == ["app"]


def test_udp_passes_too(member):
    member.ok("start", "--name", "dns", "--join", "app", "busybox")
    assert "refused" in in_box(member, "nslookup known.test dns 2>&1").stdout
    names, counts = [line.split() for line in member.ok("exec", "dns", "cat", "/proc/net/snmp")
                     .splitlines() if line.startswith("Udp:")]
    assert int(counts[names.index("NoPorts")]) > 0


def test_joining_again_and_again_takes_only_so_much_of_the_brokers_memory(member):
    member.ok("network", "create", "other")
    aliases = [word for number in range(64) for word in ("--alias", f"{'a' * 120}{number}")]
    for _ in range(300):
        result = member("network", "connect", *aliases, "other", "box")
        if result.returncode:
            break
        member.ok("network", "disconnect", "other", "box")
    assert "too often" in refused(result, "too-large")


def test_one_is_joined_and_left_while_running(broker, member):
    serve(member, "web")
    assert fetch(member, "web") == ""
    member.ok("network", "connect", "--alias", "www", "app", "web")
    known = address(member, "web")
    assert fetch(member, "www") == "web\n"
    assert "box, web" in refused(member("network", "rm", "app"), "in-use").replace("web, box",
                                                                                   "box, web")
    refused(member("network", "connect", "app", "web"), "name-taken")
    member.ok("network", "disconnect", "app", "web")
    assert fetch(member, "www") == fetch(member, known) == ""
    assert member.ok("exec", "web", "ls", "/sys/class/net") == "lo\n"
    refused(member("network", "disconnect", "app", "web"), "no-such-network")
    assert [(r["action"], r["name"], r.get("sandbox")) for r in broker.records(event="network")
            if r.get("decision") != "deny"] == [
        ("made", "app", None), ("joined", "app", "box"), ("joined", "app", "web"),
        ("left", "app", "web")]


def test_it_leads_to_no_other_network_user_or_host(member, ben):
    """Each user's first network has the same addresses."""
    member.ok("network", "create", "second")
    serve(member, "apart", "--join", "second")
    serve(member, "both", "--join", "app", "--join", "second")
    ben.ok("network", "create", "app")
    for name in ("b1", "b2", "b3"):
        serve(ben, name, "--join", "app")
    assert fetch(member, address(ben, "b3")) == fetch(member, "b3") == ""
    assert fetch(member, "apart") == fetch(member, address(member, "apart")) == ""
    subnet = member.json("network", "ls", "--json")[0]["subnet"]
    assert [line.split()[0] for line in in_box(member, "ip route").stdout.splitlines()] == [subnet]
    assert fetch(member, subnet.replace("0/24", "1")) == ""
    assert member.ok("exec", "both", "cat", "/proc/sys/net/ipv4/ip_forward") == "0\n"
    assert in_box(member, "ip address add 10.9.9.9/32 dev lo").returncode


def test_a_member_with_a_way_out_routes_for_no_other(new_broker):
    ana = new_broker(app_policy(network=["none", "bridge"])).client("ana")
    ana.ok("network", "create", "app")
    ana.ok("start", "--name", "box", "--network", "bridge", "--join", "app", "busybox")
    assert in_box(ana, "cat /proc/sys/net/ipv4/conf/*/forwarding").stdout.count("1") == 0
    assert "default via" in in_box(ana, "ip route").stdout
    serve(ana, "web", "--join", "app")
    assert fetch(ana, "web") == "web\n"


def test_it_joins_only_sandboxes_of_its_profile(new_broker):
    text = json.loads(app_policy())
    text["profiles"]["bare"]["networks"] = 2
    ana = new_broker(json.dumps(text)).client("ana")
    ana.ok("network", "create", "app")
    ana.ok("start", "--name", "box", "--profile", "bare", "busybox")
    refused(ana("network", "connect", "app", "box"), "networks-not-allowed")
    refused(ana("run", "--profile", "bare", "--join", "app", "busybox", "true"),
            "networks-not-allowed")


def test_the_policy_bounds_them(broker, member):
    refused(member("run", "--join", "absent", "busybox", "true"), "no-such-network")
    refused(member("run", "--join", "app:a\tb", "busybox", "true"), "bad-name")
    for name in ("app", "bridge", "host"):
        refused(member("network", "create", name), "name-taken")
    for number in range(3):
        member.ok("network", "create", f"n{number}")
    refused(member("network", "create", "more"), "network-quota-exceeded")
    broker.reload(policy(user=["image"]))
    wait_for(lambda: not member.json("ps", "--json"), "the member's end")
    assert "networks: 10" in refused(member("run", "--join", "app", "busybox", "true"),
                                     "networks-not-allowed")
    member.ok("network", "rm", "--all")
    wait_for(lambda: not list(broker.dir.glob("run/hubs/*")), "no hub")


def test_traffic_goes_on_without_the_broker_and_names_follow_after(broker, member):
    serve(member, "web", "--join", "app")
    member.ok("exec", "-d", "--job", "poll", "box", "sh", "-c",
              "until wget -qO- web | grep -q changed; do usleep 20000; done")
    broker.stop(signal.SIGKILL)
    broker.start()
    member.ok("exec", "web", "sh", "-c", "echo changed >/tmp/index.html")
    assert member.ok("wait", "box", "poll") == "0\n"
    serve(member, "later", "--join", "app")
    assert fetch(member, "later") == "later\n"
    assert len({address(member, name) for name in ("box", "web", "later")}) == 3


def test_a_server_is_not_idle_while_another_member_works(broker, member):
    with member.popen("exec", "-i", "box", "sh", "-c", "echo; cat", stdin=subprocess.PIPE) as work:
        work.stdout.readline()
        member.ok("start", "--name", "db", "--idle", "1s", "--join", "app", "busybox")
        member.ok("start", "--name", "apart", "--idle", "3s", "busybox")
        wait_for(lambda: broker.records(event="stop"), "an idle one's end")
        assert [record["sandbox"] for record in broker.records(event="stop")] == ["apart"]
    wait_for(lambda: broker.records(event="stop", sandbox="db", cause="idle"), "the server's end")


def test_a_run_that_joins_takes_a_spare(new_broker):
    ana = new_broker(app_policy(spares=1)).client("ana")
    ana.ok("network", "create", "app")
    serve(ana, "web", "--join", "app")
    spare = with_spare(ana)
    assert sh(ana, "wget -qO- web", "--join", "app") == "web\n" and taken(ana, spare)


def test_an_internal_network_gives_no_way_out(new_broker):
    docker = docker_of(new_broker(app_policy(network=["none", "bridge"])).client("ana"))
    docker.ok("network", "create", "--internal", "inner")
    docker.ok("network", "create", "outer")
    routes = {name: docker.ok("run", "--rm", "--network", name, "busybox", "ip", "route")
              for name in ("inner", "outer")}
    assert "default" not in routes["inner"] and "default" in routes["outer"]


def test_docker_network_answers_as_the_real_one(both):
    for name in ("front", "back"):
        assert all(len(both.side(side, ["network", "create", "--label", "t=1", name]).stdout) == 65
                   for side in (0, 1))
    assert both("network", "create", "front") == 1
    both("network", "ls", "-f", "label=t=1", "--format", "table {{.Name}}\t{{.Driver}}\t{{.Scope}}")
    both("run", "-d", "--name", "web", "-h", "server", "--network", "front", "--network-alias",
         "www", "busybox", "sh", "-c", SERVER)
    get = ["busybox", "sh", "-c", "for i in 1 2 3; do wget -qO- $0 && exit; sleep 1; done; exit 1"]
    assert both("run", "--rm", "--network", "front", *get, "www") == "server\n"
    both("network", "connect", "--alias", "inner", "back", "web")
    assert both("run", "--rm", "--network", "back", *get, "inner") == "server\n"
    assert both("inspect", "-f", "{{.HostConfig.NetworkMode}} {{range $name, $n := "
                ".NetworkSettings.Networks}}{{$name}} {{end}}", "web") == "front back front \n"
    assert both("network", "inspect", "-f", "{{.Name}} {{.Driver}} {{.Internal}} "
                "{{range .Containers}}{{.Name}}{{end}}", "back") == "back bridge false web\n"
    assert both("ps", "-f", "network=back", "--format", "{{.Names}}") == "web\n"
    assert both("network", "rm", "back") == both("network", "rm", "absent") == 1
    both("network", "disconnect", "front", "web")
    both("stop", "-t", "0", "web")
    both("start", "web")
    assert both("run", "--rm", "--network", "back", *get, "inner") == "server\n"
    assert both("network", "rm", "front") == "front\n"
    assert both("run", "--rm", "--network", "front", "busybox", "true") == 125
    both("rm", "-f", "web")
    assert both("network", "prune", "-f", "--filter", "label=t=1") == "Deleted Networks:\nback\n\n"
