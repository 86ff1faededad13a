"""Each field of a create request is honoured, narrowed with a warning, or refused by name."""

import json
import socket
import subprocess

import pytest

from api_support import execute, refusal
from support import SECRET, docker_of, in_box, policy, refused, sh, shipped_apps_policy


def create(api, **fields):
    return api.ask("POST", "/containers/create", {"Image": "busybox", "Cmd": "true", **fields})


def test_what_cannot_be_honoured_is_refused_by_name(broker, api):
    def mount(**fields):
        return {"Mounts": [{"Type": "volume", "Target": "/v", **fields}]}

    for host, name in [
            ({"Privileged": True}, "HostConfig.Privileged"), ({"privileged": True}, "privileged"),
            ({"PidMode": "host"}, "PidMode"), ({"IpcMode": "host"}, "IpcMode"),
            ({"NetworkMode": "host"}, "NetworkMode"), ({"NetworkMode": "container:a"}, "Network"),
            ({"UsernsMode": "host"}, "UsernsMode"), ({"MaskedPaths": []}, "MaskedPaths"),
            ({"SecurityOpt": ["seccomp=unconfined"]}, "SecurityOpt"), ({"Runtime": "a"}, "Runtime"),
            ({"Devices": [{"PathOnHost": "/dev/mem"}]}, "Devices"), ({"Dns": ["1.1.1.1"]}, "Dns"),
            ({"Sysctls": {"a": "0"}}, "Sysctls"), ({"VolumesFrom": ["a"]}, "VolumesFrom"),
            ({"PortBindings": {"53/udp": [{}]}}, "PortBindings"), ({"NewIn2030": 1}, "NewIn2030"),
            ({"LogConfig": {"Type": "syslog"}}, "LogConfig.Type"), (mount(Type="npipe"), "Type"),
            (mount(VolumeOptions={"Subpath": "a"}), "Mounts[0].VolumeOptions.Subpath")]:
        assert name in refusal(create(api, HostConfig=host), 400, "option-refused")
    message = refusal(create(api, MacAddress="a", Novel={"a": 0}), 400, "option-refused")
    assert "MacAddress is not" in message and "Novel is not" in message
    fixed = {"EndpointsConfig": {"n": {"IPAMConfig": {"IPv4Address": "10.0.0.1"}}}}
    assert "IPv4Address" in refusal(create(api, NetworkingConfig=fixed), 400, "option-refused")
    other_way = {"EndpointsConfig": {"bridge": {}}}
    refusal(create(api, HostConfig={"NetworkMode": "none"}, NetworkingConfig=other_way), 400,
            "option-refused")
    assert not broker.records(event="start")
    assert create(api, Novel=None, HostConfig={"New": [], "Privileged": False}).status == 201


def test_the_policy_refuses_on_record_with_its_remedy(broker, api, ben):
    assert 'images: ["alpine"]' in refusal(create(api, Image="alpine"), 403, "image-not-allowed")
    refusal(create(api, HostConfig={"Binds": ["/etc:/host"]}), 403, "mount-not-allowed")
    assert [r["reason"] for r in broker.records(decision="deny")] == [
        "image-not-allowed", "mount-not-allowed"]
    assert "No such image" in refusal(create(api, Image="test/missing"), 404, "image-missing")
    refusal(api.ask("GET", "/images/alpine/json"), 404, "image-missing")
    refusal(api.ask("POST", "/images/create", fromImage="alpine", tag="3"), 403,
            "image-not-allowed")
    ben.ok("start", "--name", "box", "busybox")
    refusal(api.ask("DELETE", "/containers/box", force=1), 404, "no-such-sandbox")


def test_what_goes_beyond_the_profile_is_narrowed_with_a_warning(broker, api):
    made = create(api, Cmd=["sleep", "600"], HostConfig={
        "Memory": 1 << 40, "CapAdd": ["SYS_ADMIN"], "OomScoreAdj": -500, "CpuShares": 9000,
        "PortBindings": {"80/tcp": [{"HostIp": "0.0.0.0"}]}}).json()
    warnings = "\n".join(made["Warnings"])
    assert all(word in warnings for word in ("memory", "SYS_ADMIN", "OomScoreAdj", "cpu-shares",
                                             "127.0.0.1"))
    assert len(broker.records(event="start")[0]["narrowed"]) == 4
    assert create(api).json()["Warnings"] == []


def test_a_variable_that_cannot_be_unset_is_named(api):
    api.ok("POST", "/commit", container=api.run("sleep 600"), repo="mine", changes="ENV A=1")
    warning, = create(api, Image="mine", Env=["A", "B"]).json()["Warnings"]
    assert "A keeps the image's value" in warning


def test_no_field_gives_back_what_another_took_away(broker, api):
    broker.reload(shipped_apps_policy(network=["proxy", "none"]))
    box = api.run("sleep 600", NetworkingConfig={"EndpointsConfig": {"default": {}}}, HostConfig={
        "NetworkMode": "none", "CapAdd": ["ALL"], "CapDrop": ["CHOWN"]})
    assert broker.records(event="start")[0]["network"] == "none"
    held = int(execute(api, box, "grep CapEff /proc/self/status")[1].split()[1], 16)
    assert held and not held & 1


def test_the_rest_is_honoured(api, project):
    box = api.run("sleep 600", Hostname="h", User="12:34", WorkingDir="/srv", Env=["A=1", "HOME"],
                  Volumes={"/anonymous": {}, "/new": {}}, HostConfig={
                      "Binds": [f"{project}/new/deep:/new"], "ExtraHosts": ["far:10.0.0.9"],
                      "Ulimits": [{"Name": "nofile", "Soft": 99, "Hard": 100}], "PidsLimit": 50,
                      "CpuQuota": 25000, "ShmSize": 1 << 20, "ReadonlyRootfs": True})
    assert execute(api, box, "hostname; id -u; pwd; echo $A $HOME; ulimit -n;"
                             "grep -o far /etc/hosts; touch /new/a /anonymous/a;"
                             "touch /a 2>&-")[1].split() == [
        "h", "12", "/srv", "1", "/", "99", "far"]
    assert (project / "new/deep/a").stat().st_uid == api.client.user.uid
    host = api.inspect(box)["HostConfig"]
    assert (host["NanoCpus"], host["PidsLimit"], host["ShmSize"]) == (250_000_000, 50, 1 << 20)


def test_a_port_is_taken_at_the_start_and_only_for_its_owner(api):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        api.create("exec httpd -f -h /etc", "web", ExposedPorts={"81/tcp": {}, "9/udp": {}},
                   HostConfig={"PortBindings": {"80/tcp": [{"HostPort": str(port)}]},
                               "PublishAllPorts": True})
        refusal(api.ask("POST", "/containers/web/start"), 500, "port-taken")
    api.ok("POST", "/containers/web/start")
    assert sorted(api.inspect("web")["NetworkSettings"]["Ports"]) == ["80/tcp", "81/tcp"]
    fetch = f"until busybox wget -qO- 127.0.0.1:{port}/group; do sleep 0.05; done"
    assert api.client.shell(fetch).stdout == "root:x:0:\n"
    assert subprocess.run(["busybox", "wget", "-qO-", f"127.0.0.1:{port}/group"]).returncode


def test_where_containers_do_not_stay_it_says_so(new_broker, new_api):
    api = new_api(new_broker(policy()).client("ana"))
    assert "'stopped'" in create(api).json()["Warnings"][0]
    assert api.docker("run", "-t", "busybox", "sh", "-c", "tty; exit 3").returncode == 3
    refusal(create(api, Env=["POSTGRES_PASSWORD=a"]), 403, "env-not-allowed")


@pytest.mark.parametrize("name, value, kind", [
    ("POSTGRES_PASSWORD", SECRET, "credential"), ("DB_PASS", SECRET, "credential"),
    ("DATABASE_URL", f"postgres://app:{SECRET}@db/app", "credential"),
    ("ANYTHING", "ghp_" + "a1" * 18, "credential"), ("MAX_TOKENS", "1234567890", "plain")])
def test_an_unlisted_variable_is_on_record_and_a_secret_is_traced(broker, ana, audit, name, value,
                                                                  kind):
    ana.ok("start", "--name", "box", "-e", f"{name}={value}", "busybox")
    assert in_box(ana, f'test "${name}" = {value}').returncode == 0
    assert broker.records(event="start")[0]["env"][0]["kind"] == kind
    assert (value in json.dumps(broker.records())) == (kind == "plain")
    assert "box" in audit("trace", input=value)
    assert (name in audit("credentials")) == (kind != "plain")


def test_a_held_name_keeps_its_placeholder_and_a_stricter_policy_ends_the_rest(broker, ana):
    broker.reload(shipped_apps_policy(egress=["api.test"], network=["none", "proxy"], env={
        "unlisted": "record", "held": {"API_TOKEN": {"hosts": ["api.test"]}}}))
    assert sh(ana, "echo $API_TOKEN", "-e", f"API_TOKEN={SECRET}").startswith("gangway_held_")
    refused(ana("run", "-e", f"API_TOKEN={SECRET}", "-e", f"COPY={SECRET}", "busybox", "true"),
            "held-value-typed")
    ana.ok("start", "--name", "box", "-e", "ANY=1", "busybox")
    stricter = ana.user.own(ana.home / "strict.yaml", shipped_apps_policy(env={}))
    assert "any variable" in ana("policy", "diff", stricter, broker.policy).stdout
    broker.reload(stricter.read_text())
    assert in_box(ana, "true").returncode == 125


def test_a_credential_is_in_no_file_and_goes_with_its_container(broker, api, ana):
    token = "ghp_" + "b2" * 18
    box = api.run(f"echo $DB_PASSWORD $URL {token} | md5sum", "db",
                  Env=[f"DB_PASSWORD={SECRET}", f"URL=redis://:{SECRET}x@cache"],
                  Labels={"com.docker.compose.service": "db"})
    api.await_state(box, "exited")
    first, second = (api.docker(*words, "db").stdout for words in (["logs"], ["start", "-a"]))
    assert first == second != ""
    api.create("true", HostConfig={"AutoRemove": True}, Env=[f"DB_PASSWORD={SECRET}"])
    files = subprocess.run(["grep", "-rlsD", "skip", "-e", SECRET, "-e", token, ana.home,
                            broker.dir], capture_output=True, text=True)
    assert files.stdout == "" and SECRET not in json.dumps(api.inspect("db"))

    def keys():
        return ana.shell(f"grep gangway:{box[:32]} /proc/keys | grep -v ' ......i '").stdout.split()

    assert keys()
    api.ok("DELETE", "/containers/db")
    assert not keys()
    docker_of(ana).ok("run", "--name", "typed", "-e", f"DB_PASSWORD={SECRET}", "-l",
                      "com.docker.compose.service=db", "busybox", "true")
    assert "--force-recreate db" in refusal(api.ask("POST", "/containers/typed/start"), 400,
                                            "credential-missing")


@pytest.mark.parametrize("typed", [
    [f"postgres://app:{SECRET}@db/app"], [f"--password={SECRET}"], ["--password", SECRET],
    [f"Authorization: Bearer {SECRET}"], [f"A=1 DB_PASSWORD={SECRET} B=2"]])
def test_a_secret_in_a_command_is_in_no_file_and_is_there_at_the_next_start(broker, api, typed):
    docker, words = docker_of(api.client), ["sh", "-c", 'echo "$0$*" | md5sum', *typed]
    first = docker.ok("run", "--name", "typed", "busybox", *words)
    for host in ({}, {"AutoRemove": True}):
        made = create(api, Cmd=words, HostConfig=host).json()["Id"]
        assert SECRET not in json.dumps(api.inspect(made))
    files = subprocess.run(["grep", "-rlsD", "skip", SECRET, api.client.home, broker.dir],
                           capture_output=True, text=True)
    assert files.stdout == "" and docker.ok("start", "-a", "typed") == first
