"""The user's configuration, the gateway's override, status and doctor."""

import json

import pytest

from support import SECRET, policy, refused

HERMES = """\ufeffmodel: {default: x, default: y}\r
toolsets: [web, {a: [1, 2]}]\r
terminal:   # the agent's terminal\r
  backend: "docker"\r
  cwd: ~\r
  timeout: "7"\r
  lifetime_seconds: 60\r
  modal_image: not ours\r
  docker_image: null\r
  docker_forward_env:\r
    - GITHUB_TOKEN\r
    - " GITHUB_TOKEN "\r
    - ""\r
    - OPENAI_API_KEY\r
  env_passthrough: [V_PASS]\r
  docker_env: {V_NUMBER: 5, V_FLAG: true, V_PASS: beaten, V_KEPT: "x"}\r
  docker_volumes: ["~/docs:/docs:ro"]\r
  credential_files: [token.json]\r
  docker_mount_cwd_to_workspace: yes\r
  container_cpu: 0.5\r
  container_memory: "256"\r
  container_disk: 0\r
  container_persistent: False\r
  docker_network: false\r
""" + "".join(f"section{n}:\r\n  list: [a, b]\r\n" for n in range(2000))


def configure(client, text):
    return client.user.own(client.home / ".config/gangway/config.yaml", text)


def test_every_key_of_an_ordinary_file(new_broker):
    broker = new_broker(policy(credential_files=["{home}/.hermes/token.json"]))
    ana = broker.client("ana")
    config = ana.user.own(ana.home / ".hermes/config.yaml", HERMES)
    ana.user.own(config.parent / ".env", "OPENAI_API_KEY=deliberate\nV_PASS=passed\n")
    ana.user.own(config.parent / "token.json", "file\n")
    ana.user.own(ana.home / "docs/readme", "docs\n")
    project = ana.user.own(ana.home / "projects/mark", "").parent
    script = ("echo $GITHUB_TOKEN $OPENAI_API_KEY $V_PASS $V_NUMBER $V_FLAG $V_KEPT $PWD;"
              "cat /docs/readme ~/.hermes/token.json; ls /workspace")
    result = ana("term", "--config", config, script, env={"GITHUB_TOKEN": SECRET}, cwd=project)
    assert result.stdout == f"{SECRET} deliberate passed 5 true x /home/ana\ndocs\nfile\nmark\n"
    assert result.stderr.count("\n") == 1 and "does not act on: 'modal_image';" in result.stderr
    start, = broker.records(event="start")
    assert start["limits"] == {"cpus": 0.5, "memory": 256 << 20, "pids": 256, "disk": 50 << 30,
                               "idle": 60, "lifetime": 86400}
    assert (start["network"], len(start["mounts"])) == ("none", 3)
    assert broker.records(event="exec")[0]["timeout"] == 7


def test_the_defaults_give_way_to_the_profile(new_broker):
    for limits, timeout, idle in [({}, 180, 300), ({"timeout": 9, "idle": 20}, 9, 20)]:
        broker = new_broker(policy(limits=limits))
        assert broker.client("ana").ok("term", "pwd") == "/workspace\n"
        start, = broker.records(event="start")
        assert (start["network"], start["limits"]["idle"]) == ("bridge", idle)
        assert [m["kind"] for m in start["mounts"]] == ["workspace"] * 2
        assert broker.records(event="exec")[0]["timeout"] == timeout


@pytest.mark.parametrize("volumes", ['["~/docs:/a:ro", "~/docs:/b:ro"]',
                                     "~/docs:/a:ro, ~/docs:/b:ro"])
def test_every_variable_beats_the_terminal_section(broker, ana, project, volumes):
    configure(ana, "terminal: {backend: local, docker_image: x, cwd: /x, timeout: 1, "
              "lifetime_seconds: 1, docker_forward_env: [X], docker_env: {X: 1}, "
              "docker_volumes: [/x:/x], container_cpu: 9, container_persistent: false}")
    ana.user.own(ana.home / "docs")
    env = {"ENV": "docker", "DOCKER_IMAGE": "busybox", "CWD": ".", "TIMEOUT": "8",
           "LIFETIME_SECONDS": "70", "DOCKER_FORWARD_ENV": '["V_A"]', "DOCKER_ENV": '{"V_B": 2}',
           "DOCKER_VOLUMES": volumes, "DOCKER_MOUNT_CWD_TO_WORKSPACE": "True",
           "CONTAINER_CPU": "0.25", "CONTAINER_MEMORY": "128", "CONTAINER_DISK": "1024",
           "CONTAINER_PERSISTENT": "1", "DOCKER_NETWORK": "none", "SANDBOX_DIR": "~/projects/boxes"}
    env = {f"TERMINAL_{name}": value for name, value in env.items()} | {"V_A": "1"}
    assert ana.ok("term", "echo $V_A$V_B $PWD", env=env, cwd=project) == "12 /workspace\n"
    start, = broker.records(event="start")
    assert [start["limits"][k] for k in ("cpus", "memory", "disk", "idle")] == [
        0.25, 128 << 20, 1 << 30, 70]
    assert {m["target"]: m["source"][len(str(ana.home)):] for m in start["mounts"]} == {
        "/a": "/docs", "/b": "/docs", "/workspace": "/projects/app",
        "/home/ana": "/projects/boxes/default/home"}
    assert (start["network"], broker.records(event="exec")[0]["timeout"]) == ("none", 8)


def test_bad_entries_are_skipped_by_name(ana):
    ana.user.own(ana.home / "outside", "")
    configure(ana, f"""terminal:
      docker_network: false
      docker_forward_env: [7, [nested], bad-name, "V_X={SECRET}", V_GOOD]
      env_passthrough: [OPENAI_API_KEY]
      docker_env: {{V_DEEP: {{a: 1}}, 9lives: x, V_FINE: 1.5}}
      docker_volumes: [/no-colon]
      credential_files: [absent.json, ../../outside]""")
    result = ana("term", "echo $V_GOOD $V_FINE $OPENAI_API_KEY",
                 env={"V_GOOD": "good", "OPENAI_API_KEY": SECRET})
    assert result.stdout == "good 1.5\n" and SECRET not in result.stderr
    named = ["'7'", "entry 2", "bad-name", "V_X", "OPENAI_API_KEY", "V_DEEP", "9lives", "/no-colon",
             "absent.json", "outside"]
    assert len(result.stderr.splitlines()) == len(named)
    assert all(name in line for name, line in zip(named, result.stderr.splitlines()))
    configure(ana, "terminal: {docker_forward_env: V_GOOD, docker_env: [a]}")
    assert [w.split(": ")[1] for w in ana.json("status", "--json")["warnings"]] == [
        "terminal.docker_forward_env", "terminal.docker_env"]


@pytest.mark.parametrize("name, value, example", [
    ("TERMINAL_DOCKER_FORWARD_ENV", "A,B", '["GITHUB_TOKEN"]'),
    ("TERMINAL_DOCKER_ENV", '{"A": ', '{"PAGER": "cat"}'),
    ("TERMINAL_DOCKER_VOLUMES", '["/a:/b"', '["/data:/data:ro"]'),
    ("TERMINAL_TIMEOUT", "soon", "300"), ("TERMINAL_CONTAINER_MEMORY", "-1", "5120"),
])
def test_a_malformed_variable_is_an_error(ana, name, value, example):
    message = refused(ana("term", "true", env={name: value}), "bad-config")
    assert name in message and example in message


def test_the_gateway_is_sandboxed_though_the_terminal_is_local(broker, ana):
    configure(ana, "terminal: {backend: local}\n")
    gateway = ["--context", "gateway"]
    refused(ana("term", *gateway, "true"), "backend-refused")
    assert "gateway's backend is 'local'" in ana("status").stderr
    assert (ana("doctor", *gateway).returncode, ana("doctor").returncode) == (1, 0)
    configure(ana, "terminal: {backend: local, docker_image: absent}\n"
              "gateway: {terminal_backend: docker, sandbox_image: busybox, sandbox_lifetime: 44}")
    env = {"TERMINAL_ENV": "ssh", "TERMINAL_LIFETIME_SECONDS": "55"}
    assert ana.ok("term", *gateway, "echo in; touch strangers", env=env) == "in\n"
    ana.ok("term", *gateway, "--idle", "33", "true", env=env)
    assert [r["limits"]["idle"] for r in broker.records(event="start", context="gateway")] == [
        44, 33]
    assert len(broker.records(event="exec", context="gateway")) == 2
    assert ana("doctor", *gateway).returncode == 0
    refused(ana("term", "true"), "backend-refused")
    assert "local, ssh" in refused(ana("term", "true", env={"TERMINAL_ENV": "dokcer"}),
                                   "unknown-backend")
    configure(ana, "")
    assert ana.ok("term", "ls") + ana.ok("term", "--task", "gateway:default", "ls") == ""


def test_status(broker, box):
    configure(box, "terminal: {docker_forward_env: [GITHUB_TOKEN, NPM_TOKEN, V_A], "
              f"docker_env: {{V_B: {SECRET}}}}}\ngateway: {{sandbox_image: debian:12}}")
    box.user.own(box.home / ".config/gangway/.env", f"NPM_TOKEN={SECRET}")
    env = {"GITHUB_TOKEN": SECRET, "TERMINAL_LIFETIME_SECONDS": "120"}
    status = box.json("status", "--json", env=env)
    assert status["terminal"]["image"] == {"value": "busybox", "from": "the profile"}
    assert status["gateway"]["image"] == {"value": "debian:12", "from": "gateway.sandbox_image"}
    assert status["gateway"]["lifetime"] == {"value": "2m", "from": "TERMINAL_LIFETIME_SECONDS"}
    assert [(v["set"], v["source"]) for v in status["gateway"]["forward"]] == [
        (True, "shell"), (True, "dotenv"), (False, "")]
    assert status["engine"]["ok"] and status["user"]["profiles"] == ["agent", "bare"]
    assert (status["user"]["in_use"]["sandboxes"], status["user"]["quota"]["sandboxes"]) == (1, 16)
    text = box.ok("status", env=env)
    assert "NPM_TOKEN: set in" in text and SECRET not in text + json.dumps(status)
    for command in ("status", "doctor"):
        assert status["engine"]["disk_quota"] or "read_only_root" in box.ok(command)
    elsewhere = {"GANGWAY_SOCKET": "/nonexistent"}
    assert not box.json("status", "--json", env=elsewhere)["broker"]["ok"]
    assert box("doctor", env=elsewhere).returncode == 1


def test_hermess_keys_for_shared_memory_the_user_and_one_container(new_broker):
    ana = new_broker(policy(user=["root", "caller"], limits={"memory": "512m"})).client("ana")
    configure(ana, "terminal: {docker_shm_size: 128m, docker_run_as_host_user: true,\n"
                   "  docker_shared_container_key: ours, docker_network: false}")
    script = "id -u; df -k /dev/shm | awk 'END { print $2 }'"
    result = ana("term", script)
    assert (result.stdout.split(), result.stderr) == ([str(ana.user.uid), "131072"], "")
    assert [sandbox["name"] for sandbox in ana.json("ps", "--json")] == ["term-ours"]
    answer = ana.json("term", "--json", script, env={"TERMINAL_DOCKER_SHM_SIZE": "1g"})
    assert 131072 < int(answer["output"].split()[1]) < 524288
    assert "/dev/shm was 128m" in answer["notes"][0]
