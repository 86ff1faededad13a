"""gangway-docker: each option is honoured, narrowed or refused."""

import json
import os
import signal
import subprocess
import time
from datetime import datetime

import pytest

from harness.waiting import freeze, wait_for
from support import SECRET, policy, refused


def as_docker(client):
    client.program = client.program.parent / "gangway-docker"
    return client


@pytest.fixture
def docker(broker):
    return as_docker(broker.client("ana"))


@pytest.fixture
def running(docker):
    docker.ok("run", "-dit", "--net=none", "--name", "box", "-l", "a=b", "busybox", "sh")
    return docker


def test_dangerous_and_unknown_options_are_refused_by_name(broker, docker):
    for words in ["--privileged", "--pid=host", "--ipc host", "--uts=host", "--userns=host",
                  "--network host", "--device /dev/kvm", "--gpus driver=x", "--volumes-from x",
                  "--security-opt seccomp=unconfined", "--security-opt apparmor=unconfined",
                  "--user 62002", "--user 62001:0", "--restart=always --rm", "-p 53/udp",
                  "-v a/b:/x", "--mount type=image,target=/x", "--tmpfs /x",
                  "--label gangway.shape=1"]:
        result = docker("run", *words.split(), "busybox", "true")
        assert result.returncode == 125 and words.split()[0].split("=")[0] in result.stderr, words
    assert not broker.records(decision="allow")


def test_what_is_above_the_profile_is_narrowed_on_one_line_and_on_record(broker, docker):
    result = docker("run", "--memory=64g", "--cpus", "8", "--pids-limit", "-1", "--memory-swap=-1",
                    "-uroot", "--cap-drop=all", "--cap-add=chown", "--cap-add", "SYS_ADMIN",
                    "--tmpfs", "/run:exec,size=1g", "busybox", "grep", "CapEff", "/proc/1/status")
    assert result.stdout.split() == ["CapEff:", "0000000000000001"]
    record, = broker.records(event="run", network="bridge")
    cuts = "; ".join(record["narrowed"])
    assert result.stderr == f"gangway: narrowed to profile 'agent': {cuts}\n"
    assert record["narrowed"][:2] == ["--cpus 8 to 1", "--memory 64g to 5g"]
    assert len(record["narrowed"]) == 7


def test_dockers_spellings(docker, project):
    docker.user.own(project / "a,b" / "file", "mounted\n")
    output = docker.ok("run", "--rm", "-iw/m", "-eV_A=1", "--env=V_B=2", "--read-only", "--mount",
                       f'type=bind,"src={project}/a,b",dst=/m,readonly', "--entrypoint=sh",
                       "busybox", "-c", "cat - file; echo $V_A$V_B; ! touch x /x", input="in\n")
    assert output == "in\nmounted\n12\n"
    assert docker.ok("run", "-t", "busybox", "tty") == "/dev/pts/0\n"
    assert [docker("run", *words).returncode for words in (
        ["busybox", "absent"], ["-d", "busybox", "absent"], ["busybox", "/etc"], ["alpine"])] == [
        127, 127, 126, 125]


def test_env_files_follow_dockers_rules(docker, engine):
    file = docker.user.own(docker.home / "env", '\ufeff# c\r\n V_A="q" # kept \r\nV_B\r\nV_C=1\r\n'
                           "V_UNSET\r\n")
    words = ["run", "--rm", "-e", "V_C=2", "--env-file", file, "busybox", "sh", "-c",
             "env | grep ^V_ | sort"]
    assert docker.ok(*words, env={"V_B": "shell"}) == engine.docker(
        *words, env={"V_B": "shell"}) == 'V_A="q" # kept \nV_B=shell\nV_C=2\n'
    file.write_text(f"export V_A={SECRET}")
    message = refused(docker(*words), "bad-env-file")
    assert "line 1" in message and SECRET not in message
    file.write_text("V_KEY=MIIEvQIBADANBgkq\nhkiG9w0BAQEFAASC==\n")
    message = refused(docker(*words), "bad-env-file")
    assert "line 2" in message and "hkiG9w0" not in message + str(docker.broker.records())


def test_a_value_is_wiped_from_the_command_line_and_passes_the_allowlist(broker, running):
    refused(running("exec", "-e", "OTHER=1", "box", "true"), "env-not-allowed")
    with running.popen("exec", "-i", "-e", f"NPM_TOKEN={SECRET}", "box", "sh", "-c",
                       "echo $NPM_TOKEN; cat", stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == SECRET + "\n"
        assert SECRET not in open(f"/proc/{process.pid}/cmdline").read()
    broker.reload(policy(env={"unlisted": "drop"}))
    assert running("exec", "-e", "OTHER=1", "box", "true").stderr == ""
    refused(running("exec", "-u", "root", "box", "true"), "option-refused")


def test_only_a_command_that_never_ran_invites_a_retry(running):
    with running.popen("exec", "box", "sh", "-c", "echo up; sleep 600") as process:
        process.stdout.readline()
        assert running.ok("kill", "box") == "box\n"
        message = process.stderr.read()
    assert process.returncode == 125
    assert "No such container" not in message and "is not running" not in message
    assert running.ok("ps", "-aq") == "" and running.ok("rm", "box") == "box\n"


def test_labels_are_their_owners_and_never_reach_the_engine(broker, running, engine):
    assert "a" not in engine.inspect(engine.containers()[0])["Config"]["Labels"]
    assert as_docker(broker.client("ben")).ok("ps", "-q", "-f", "label=a") == ""
    broker.stop(signal.SIGKILL)
    broker.start()
    wait_for(lambda: running.ok("ps", "-f", "label=a=b", "--format", r"{{.Names}}\t{{.Labels}}")
             == "box\ta=b\n", "the adoption")


def test_formats(running):
    assert json.loads(running.ok("inspect", "box", "-f", "{{json .Config.Labels}}")) == {"a": "b"}
    assert running.ok("inspect", "-f", '{{ json (index .Config.Labels "a") }} {{.Config.Labels}}',
                      "box") == '"b" map[a:b]\n'
    for template, named in [("{{define `a`}}x{{end}}", "define"), ("{{.Nope}}", ".Nope"),
                            ("{{.Name | title}}", "| title"), ("{{.Name", "close")]:
        result = running("inspect", "--format", template, "box")
        assert (result.returncode, result.stdout) == (1, "") and named in result.stderr


def test_version_tells_its_failures_apart(broker, docker, engine):
    def failure(client, **options):
        result = client("version", **options)
        assert result.returncode == 1
        return result.stderr.split()[-1]

    assert docker.ok("version", "-f", "{{.Server.Version}}") == engine.docker(
        "version", "-f", "{{.Server.Version}}")
    assert failure(docker, env={"GANGWAY_SOCKET": "/nonexistent"}) == "[broker-unavailable]"
    assert failure(as_docker(broker.client("guest"))) == "[no-grant]"
    for process, code in [(engine.process, "[engine-unavailable]"),
                          (broker.process, "[broker-unavailable]")]:
        freeze(process.pid)
        try:
            assert failure(docker) == code
        finally:
            process.send_signal(signal.SIGCONT)


def test_cp(running):
    own, home = running.user.own, running.home
    own(home / "tree/sub/tool", "x" * 300000).chmod(0o4750)
    (home / "tree/link").symlink_to("/etc/passwd")
    for source, target in [("tree", "box:/tmp"), ("tree/.", "box:tmp/contents"),
                           ("tree/sub/tool", "box:/tmp/renamed"), ("box:/tmp", "back")]:
        assert running.ok("cp", source, target) == ""
    assert sorted(str(p.relative_to(home / "back")) for p in (home / "back").rglob("*")) == [
        "contents", "contents/link", "contents/sub", "contents/sub/tool", "renamed", "tree",
        "tree/link", "tree/sub", "tree/sub/tool"]
    assert (home / "back/renamed").read_text() == "x" * 300000
    assert (home / "back/renamed").stat().st_mode & 0o7777 == 0o750
    assert os.readlink(home / "back/tree/link") == "/etc/passwd"
    for words in (["absent", "box:/tmp"], ["box:/absent", "x"], ["tree", "gone:/tmp"],
                  ["tree/sub/tool", "box:/tmp/absent/"]):
        result = running("cp", *words)
        assert result.returncode == 1 and result.stderr


def test_cp_follows_no_symlink_that_an_earlier_copy_left(running):
    outside = running.user.own(running.home / "outside")
    running.ok("exec", "box", "sh", "-c", f"mkdir /tmp/d; ln -s {outside} /tmp/d/x")
    running.ok("cp", "box:/tmp/d", ".")
    running.ok("exec", "box", "sh", "-c", "rm /tmp/d/x; mkdir /tmp/d/x; touch /tmp/d/x/planted")
    assert running("cp", "box:/tmp/d", ".").returncode == 1 and os.listdir(outside) == []


def fields_of(value, path=""):
    """Without the maps whose keys are data."""
    if not isinstance(value, dict) or path.endswith((".Labels", ".Data", ".Tmpfs", ".Sysctls")):
        return {path}
    return {path}.union(*(fields_of(inner, f"{path}.{key}") for key, inner in value.items()))


def test_inspect_has_every_field_of_dockers(docker, engine, project):
    options = ["--net=none", "--tmpfs", "/tmp:size=1m", "-v", f"{project}:/p:ro", "busybox"]
    docker.ok("run", "-d", "--name", "box", *options, "sleep", "600")
    real = engine.docker("create", *options, "true").strip()
    try:
        for ours, theirs in (("box", real), ("busybox", "busybox")):
            wanted = fields_of(json.loads(engine.docker("inspect", theirs))[0])
            missing = wanted - fields_of(docker.json("inspect", ours)[0])
            assert not {name for name in missing if not name.startswith(".ContainerConfig.")}
    finally:
        engine.docker("rm", real)
    assert docker.json("inspect", "-f", "{{json .HostConfig.Tmpfs}}", "box") == {
        "/tmp": "rw,nosuid,nodev,noexec,size=1048576"}
    assert docker.json("inspect", "-f", "{{json .HostConfig.Binds}}", "box") == [f"{project}:/p:ro"]


def test_cpu_shares_are_the_same_for_all(docker):
    assert docker("run", "--cpu-shares", "1024", "busybox", "true").stderr == ""
    result = docker("run", "-c", "4096", "busybox", "echo", "ran")
    assert result.stdout == "ran\n" and "--cpu-shares 4096 to 1024" in result.stderr


@pytest.mark.parametrize("name", ["a:b", "a:/b:ro", "a,b", 'a"b'])
def test_a_mounts_paths_may_hold_any_sign(docker, project, name):
    source = docker.user.own(project / name.replace("/", ""), "inside")
    fields = [f"source={source}", f"target=/in/{name}"]
    mount = ",".join('"%s"' % field.replace('"', '""') for field in fields)
    assert docker.ok("run", "--mount", f"type=bind,{mount},readonly", "busybox", "cat",
                     f"/in/{name}") == "inside"


def test_cp_follows_a_link_when_asked(running, project):
    running.ok("exec", "box", "sh", "-c", "cd /tmp; echo out >file; ln -s file link")
    running.ok("cp", "-L", "box:/tmp/link", project)
    assert not (project / "link").is_symlink() and (project / "link").read_text() == "out\n"
    (project / "other").symlink_to("link")
    running.ok("cp", "-L", project / "other", "box:/tmp")
    assert running.ok("exec", "box", "sh", "-c", "cd /tmp; rm file; cat other") == "out\n"


def test_ps_shows_the_latest(running):
    running.ok("create", "--name", "later", "busybox", "true")
    names = ("--format", "{{.Names}}")
    assert running.ok("ps", "-l", *names) == "later\n"
    assert running.ok("ps", "-n", "5", *names) == "later\nbox\n"


def test_logs_give_each_line_the_time_at_which_it_began(docker):
    def times():
        result = docker("logs", "-t", "box")
        lines = [line.split(" ", 1) for line in (result.stdout + result.stderr).splitlines()]
        return {text: datetime.fromisoformat(time).timestamp() for time, text in lines}

    script = "printf 'one\\ntw'; read x; echo o; echo three; echo four >&2; read x"
    before = time.time() - 0.001
    docker.ok("run", "-di", "--name", "box", "busybox", "sh", "-c", script)
    wait_for(lambda: "tw" in times(), "its first lines")
    between = time.time()
    with docker.popen("attach", "box", stdin=-1) as attached:
        print(file=attached.stdin, flush=True)
        live = wait_for(lambda: "four" in (seen := times()) and seen, "its last lines")
        print(file=attached.stdin, flush=True)
    assert list(live) == ["one", "two", "three", "four"]
    assert before <= live["one"] == live["two"] < between < live["three"] <= time.time()
    wait_for(lambda: not docker.ok("ps", "-q"), "its end")
    assert times() == live
