"""Containers that stay when they stop."""

import json
import signal
import socket
import subprocess

import pytest

import wire
from harness.waiting import wait_for
from support import SECRET, app_policy, docker_of, policy, refused, scripted

STATE = "{{.State.Status}} {{.State.Running}} {{.State.ExitCode}}"
COUNTER = "echo x >>/count; wc -l </count; echo err >&2; exit 3"


def state(docker, name):
    return docker.ok("inspect", "-f", STATE, name).strip()


def stored_bytes(broker):
    """But for the disks, which have only what the sandboxes wrote."""
    return b"".join(path.read_bytes() for path in (broker.dir / "state").rglob("*")
                    if path.is_file() and "storage" not in path.parts)


def test_it_stays_with_its_status_logs_and_files_as_in_docker(both):
    assert both("run", "--net=none", "-l", "t=1", "--name", "job", "busybox", "sh", "-c",
                COUNTER) == 3
    assert both.stderr == "err\n" and both("inspect", "-f", STATE, "job") == "exited false 3\n"
    assert both("ps", "-qf", "label=t=1") == ""
    assert both("ps", "-af", "label=t=1", "--format", "{{.Names}} {{.State}}") == "job exited\n"
    assert both("ps", "-af", "exited=3", "--format", "{{.Names}}") == "job\n"
    assert both("logs", "job") == "1\n" and both("wait", "job") == "3\n"
    assert both("exec", "job", "true") == 1 and "is not running" in both.stderr
    assert both("kill", "job") == both("top", "job") == both("attach", "job") == 1
    assert both("stop", "job") == "job\n"
    assert both("run", "--net=none", "--name", "job", "busybox", "true") == 125
    assert both("start", "-a", "job") == 3
    assert both("start", "job") == "job\n" and both("wait", "job") == "3\n"
    assert both("restart", "job") == "job\n" and both("wait", "job") == "3\n"
    assert both("logs", "job") == "1\n2\n3\n4\n" and both("logs", "-n", "0", "job") == ""
    assert both("rm", "job") == "job\n" and both("rm", "job") == both("start", "job") == 1


def test_its_id_and_its_hostname_last_through_its_runs(both):
    both("run", "-d", "--net=none", "busybox", "sh", "-c", "hostname; exec sleep 600")
    wait_for(lambda: all(both.side(side, ["logs", "ID"]).stdout for side in (0, 1)), "its output")
    assert both("kill", "SHORT") == "SHORT\n" and both("wait", "ID") == "137\n"
    assert both("start", "ID") == "ID\n" and both("exec", "ID", "hostname") == "SHORT\n"
    wait_for(lambda: both.side(0, ["logs", "ID"]).stdout.count(b"\n") == 2, "both runs' output")
    assert both("inspect", "-f", "{{.Id}} {{.HostConfig.AutoRemove}}", "SHORT") == "ID false\n"
    assert both("rm", "ID") == 1 and both("rm", "-f", "ID") == "ID\n"


def test_input_a_missing_program_and_rm_are_as_in_docker(both):
    words = ["run", "--net=none", "-l", "t=1"]
    assert both(*words, "-i", "busybox", "tr", "a", "b", data=b"a" * 3000000) == "b" * 3000000
    assert both(*words, "busybox", "absent") == 127
    both(*words, "--rm", "--name", "gone", "busybox", "true")
    assert both("inspect", "gone") == 1


@pytest.mark.parametrize("user", ["root", "app", "ana"])
def test_files_are_copied_out_of_and_into_a_stopped_one(ana, docker, project, user):
    docker.ok("run", "--name", "b", "-u", user, "-v", "v:/v", "test/seeded", "sh", "-c",
              "cat /tmp/in 2>/dev/null; mkdir -p /tmp/out; echo made >/tmp/out/file; "
              "echo stored >/v/file")
    docker.ok("cp", "b:/tmp/out", project)
    docker.ok("cp", "b:/v/file", project / "stored")
    assert (project / "out/file").read_text() + (project / "stored").read_text() == "made\nstored\n"
    docker.ok("cp", project / "out/file", "b:/tmp/in")
    assert docker("cp", "b:/absent", project).returncode == 1
    assert state(docker, "b") == "exited false 0" and not ana.json("ps", "--json")
    assert docker.ok("start", "-a", "b") == "made\n"


def test_root_copies_into_a_container_of_another_user(docker, project, ana):
    docker.ok("create", "--name", "b", "-u", "app", "-v", f"{project}:/p", "test/seeded", "cat",
              "/etc/app.conf", "/p/copy")
    ana.user.own(project / "conf", "set\n")
    docker.ok("cp", project / "conf", "b:/etc/app.conf")
    docker.ok("cp", project / "conf", "b:/p/copy")
    assert docker.ok("start", "-a", "b") == "set\nset\n"


def test_a_stopped_one_is_committed(broker, docker):
    docker.ok("run", "--name", "b", "-e", "GITHUB_TOKEN", "test/seeded", "sh", "-ec",
              "echo new >/srv/new; chown 7:8 /srv/new; rm /bin/vi; rm -r /data; mkdir /data; "
              "ln -s new /srv/link", env={"GITHUB_TOKEN": SECRET})
    result = docker("commit", "b", "mine")
    assert result.returncode == 0 and "may hold GITHUB_TOKEN" in result.stderr, result.stderr
    look = "cat /srv/link; stat -c %u:%g /srv/new; ls /data; [ ! -e /bin/vi ]"
    assert docker.ok("run", "--rm", "mine", "sh", "-c", look) == "new\n7:8\n"
    assert state(docker, "b") == "exited false 0"


def test_it_holds_no_process_credential_or_share_of_the_quota(new_broker, engine, app_images):
    broker = new_broker(app_policy(quota={"sandboxes": 1}))
    ana, docker = broker.client("ana"), docker_of(broker.client("ana"))
    docker.ok("run", "--name", "b", "-e", "GITHUB_TOKEN", "-e", f"V_URL=x://u:{SECRET}@h", "-e",
              "V_PLAIN=kept", "--health-cmd", f"true {SECRET}", "busybox", "sh", "-c",
              '[ "$V_URL $V_PLAIN" = "x://u:$GITHUB_TOKEN@h kept" -a $0 = $GITHUB_TOKEN ]', SECRET,
              env={"GITHUB_TOKEN": SECRET})
    assert not engine.containers() and SECRET.encode() not in stored_bytes(broker)
    ana.ok("run", "busybox", "true")
    missing = docker("start", "b")
    assert missing.returncode == 1 and "GITHUB_TOKEN=... gangway-docker start b" in missing.stderr
    docker.ok("start", "-a", "b", env={"GITHUB_TOKEN": "another-value-77"})
    first, second = broker.records(event="start", sandbox="b", decision="allow")
    assert first["kept"] == second["kept"] and first["sandbox_id"] != second["sandbox_id"]
    assert first["env"][0]["fingerprint"] != second["env"][0]["fingerprint"]


def empty_keyring(client):
    """As a reboot does. This is keyctl(KEYCTL_CLEAR, KEY_SPEC_USER_KEYRING)."""
    call = "import ctypes; assert not ctypes.CDLL('libkeyutils.so.1').keyctl_clear(-4)"
    subprocess.run(["/usr/bin/python3", "-c", call], check=True, **client.options())


def test_a_typed_token_and_a_value_from_the_shell_are_not_stored_either(broker, docker):
    token = "ghp_" + "a1B2" * 9
    docker.ok("run", "--name", "b", "busybox", "true", token)
    docker.ok("run", "--name", "c", "busybox", "true", SECRET, env={"NPM_TOKEN": SECRET})
    assert not any(value.encode() in stored_bytes(broker) for value in (token, SECRET))
    docker.ok("start", "-a", "b")
    empty_keyring(docker)
    assert "make it anew" in docker("start", "b").stderr
    assert "NPM_TOKEN=... gangway-docker start c" in docker("start", "c").stderr


def test_each_start_is_judged_by_the_policy_of_the_day(broker, docker, project):
    docker.ok("run", "--name", "b", "-m", "200m", "-v", f"{project}:/p", "busybox", "true")
    broker.reload(app_policy(limits={"memory": "100m"}))
    assert "memory to 100m" in docker("start", "-a", "b").stderr
    for change, code in [({"mounts": []}, "mount-not-allowed"), ({"stopped": None},
                         "stopped-not-allowed"), ({"images": ["debian:12"]}, "image-not-allowed")]:
        broker.reload(app_policy(**change))
        assert f"[{code}]" in docker("start", "b").stderr
        assert broker.records(event="start")[-1]["decision"] == "deny"
    assert docker.ok("rm", "b") == "b\n"


def test_no_other_user_sees_or_starts_it(broker, docker, ben):
    identifier = docker.ok("run", "-d", "busybox", "echo", "private").strip()
    docker.ok("wait", identifier)
    other = docker_of(ben)
    assert other.ok("ps", "-aq") == ""
    for command in ("start", "logs", "rm", "inspect"):
        assert other(command, identifier).returncode == 1
    refused(ben("container", "rm", identifier), "no-such-sandbox")


def test_the_count_refuses_with_the_remedy_and_keep_removes(new_broker):
    broker = new_broker(app_policy(stopped={"count": 2, "keep": "1h"}))
    docker = docker_of(broker.client("ana"))
    for name in ("a", "b"):
        docker.ok("run", "--name", name, "busybox", "true")
    assert "docker rm" in refused(docker("run", "busybox", "true"), "stopped-quota-exceeded")
    docker.ok("run", "--rm", "busybox", "true")
    heading, row, _ = docker.ok("ps", "-a").splitlines()
    assert "REMOVED IN" in heading and row.split()[-2].startswith(("59m", "1h"))
    assert json.loads(docker.ok("inspect", "a"))[0]["State"]["KeptUntil"]
    broker.reload(app_policy(stopped={"count": 2, "keep": "1s"}))
    assert "a bare number is seconds" in broker.client("root")("policy", "check", broker.policy,
                                                               "--json").stdout
    wait_for(lambda: not docker.ok("ps", "-aq"), "their removal")
    wait_for(lambda: not list(broker.dir.glob("state/storage/*/*.img")), "no disk")
    assert len(broker.records(event="container", action="removed")) == 2


def test_without_the_key_a_container_goes_when_it_ends(new_broker):
    docker = docker_of(new_broker(policy()).client("ana"))
    docker.ok("run", "--name", "b", "busybox", "true")
    assert docker.ok("ps", "-aq") == "" and docker.ok("rm", "b") == "b\n"


def test_its_files_are_bounded_by_the_disk_limit(new_broker):
    docker = docker_of(new_broker(app_policy(limits={"disk": "64m"})).client("ana"))
    result = docker("run", "busybox", "dd", "if=/dev/zero", "of=/srv/all", "bs=1M", "count=80")
    assert "No space left" in result.stderr


def test_it_outlasts_the_broker_and_an_end_that_nobody_saw(broker, engine, docker):
    docker.ok("run", "--name", "early", "busybox", "echo", "said")
    for name in ("live", "lost"):
        docker.ok("run", "-d", "--name", name, "-l", f"is={name}", "busybox", "sh", "-c",
                  "echo x >>/count; exec sleep 600")
        wait_for(lambda: docker("exec", name, "cat", "/count").stdout, "its file")
    broker.stop(signal.SIGKILL)
    engine.docker("rm", "-fv", broker.records(event="start", sandbox="lost")[0]["container"])
    broker.start()
    wait_for(lambda: state(docker, "lost") == "exited false 255", "its end")
    assert state(docker, "live") == "running true 0" and docker.ok("logs", "early") == "said\n"
    docker.ok("stop", "live")
    assert state(docker, "live") == "exited false 143"
    for name in ("live", "lost"):
        docker.ok("start", name)
        wait_for(lambda: docker.ok("exec", name, "cat", "/count") == "x\nx\n", "both runs' lines")


def test_it_keeps_its_image_when_the_name_moves_on(docker):
    docker.ok("run", "--name", "b", "busybox", "ls", "/srv")
    docker.ok("run", "--name", "other", "busybox", "touch", "/srv/new")
    docker.ok("commit", "other", "busybox")
    assert docker.ok("run", "--rm", "busybox", "ls", "/srv") == "new\n"
    assert docker.ok("start", "-a", "b") == ""


def test_its_port_comes_back(docker):
    docker.ok("run", "-d", "--name", "b", "-p", "80", "busybox", "sh", "-c",
              "echo up >/srv/index.html; exec httpd -f -h /srv")
    docker.ok("stop", "b")
    assert docker.ok("port", "b") == ""
    docker.ok("start", "b")
    url = docker.ok("port", "b", "80").strip()
    wait_for(lambda: subprocess.run(["busybox", "wget", "-qO-", url], **docker.options()).stdout,
             "the server")


def test_container_prune_removes_only_the_stopped(docker):
    stopped = docker.ok("run", "-d", "busybox", "true").strip()
    live = docker.ok("run", "-d", "busybox", "sleep", "600").strip()
    docker.ok("wait", stopped)
    assert docker.ok("container", "prune", "-f") == f"Deleted Containers:\n{stopped}\n\n"
    assert docker.ok("ps", "-aq", "--no-trunc") == f"{live}\n"


LOOK = ("grep -E '^(Cap|NoNewPrivs|Seccomp:)' /proc/self/status; wc -c </proc/keys; "
        "awk '{ top[$2] = $4 } END { for (at in top) print at, top[at] }' /proc/mounts | "
        "grep -E '^/(proc|sys|dev|.gangway|p|etc/hosts)' | cut -d, -f1-3 | sort")


@pytest.mark.parametrize("damage", [
    "true", "rm /etc/passwd /etc/group; mkfifo /etc/group; ln -s /etc/shadow /etc/passwd"])
def test_a_later_run_is_confined_whatever_the_last_one_left(ana, docker, project, damage):
    options = ["-v", f"{project}:/p:ro", "-v", "v:/mnt/run", "--net=none", "busybox", "sh", "-c"]
    plain = docker.ok("run", "--rm", *options, LOOK)
    docker("run", "--name", "b", *options, f"if [ -e /ran ]; then {LOOK}; else touch /ran; "
                                           f"{damage}; fi")
    assert docker.ok("start", "-a", "b") == plain
    assert not list(project.iterdir()) and docker.ok("rm", "b")


@pytest.mark.parametrize("target", ["/srv", "srv", "/.gangway", "/proc/1/root"])
def test_no_mount_follows_a_symlink_that_an_earlier_run_left(ana, docker, project, target):
    kept = docker.ok("run", "-d", "busybox", "ln", "-s", target, "/mnt").strip()
    assert docker.ok("wait", kept) == "0\n"
    visit = wire.request(wire.START, argv=(), kept=kept, kept_use=2,
                         mounts=[wire.mount_of(project, "/mnt/run", True)])
    assert wire.ask(ana, visit) == "bad-mount"


def test_no_client_moves_it_to_another_profile_image_or_identity(new_broker, app_images):
    text = json.loads(app_policy())
    text["profiles"]["bare"].update(stopped={"count": 5}, user=["image"])
    ana = new_broker(json.dumps(text)).client("ana")
    kept = docker_of(ana).ok("run", "-d", "busybox", "true").strip()
    docker_of(ana).ok("wait", kept)

    def visit(**changes):
        return wire.ask(ana, wire.request(wire.START, argv=(), kept=kept, kept_use=2, **changes))

    for change in ({"profile": "bare"}, {"image": "test/seeded"}, {"user": "caller"}):
        assert visit(**change) == "stopped-not-allowed"
    assert visit(sandbox_env=[("NPM_TOKEN", SECRET)]) == "env-not-allowed"
    assert visit() == "done" and visit() == "in-use"


def test_nor_does_a_first_run_get_the_image_of_one_that_is_being_removed(world, engine, new_broker,
                                                                         app_images):
    meanwhile = []

    def script(request, ask):
        if b"/info " in request.split(b"\r")[0] and meanwhile:
            meanwhile.pop()()
        return ask(request)

    with scripted(world, engine, script) as path:
        ana = new_broker(app_policy(), path).client("ana")
        docker = docker_of(ana)
        kept = docker.ok("run", "-d", "test/seeded", "true").strip()
        docker.ok("wait", kept)
        wait_for(lambda: not engine.containers(), "its end")
        meanwhile.append(lambda: docker.ok("rm", kept))
        assert wire.ask(ana, wire.request(wire.START, "box", argv=("sleep", "600"), kept=kept,
                                          flags=wire.DETACH | wire.MAIN)) == "done"
        assert not meanwhile and ana("exec", "box", "test", "-e", "/data/seed").returncode == 1
        ana.ok("stop", "box")
        ana.broker.stop()


def test_a_file_whose_other_names_are_hidden_counts_in_full(ana, docker, project):
    ana.broker.reload(policy(**{key: value for key, value in json.loads(app_policy())[
        "profiles"]["agent"].items() if key != "volumes"}))
    kept = docker.ok("run", "-d", "--entrypoint", "sh", "test/service", "-c", "head -c 9000000 "
                     "/dev/zero >/large; for n in $(seq 99); do ln /large /data/$n; done").strip()
    assert docker.ok("wait", kept) == "0\n"
    wait_for(lambda: wire.ask(ana, wire.request(
        wire.START, "box", "test/service", (), kept=kept, kept_use=2,
        mounts=[wire.mount_of(project, "/data")])) == "done", "a visit")
    assert ana("save", "box", "hidden").returncode and not ana.json("images", "--json")


def test_files_beneath_a_mount_do_not_get_round_the_quota_of_images(ana, docker, project):
    mounted = ana.user.own(project / "mounted")
    docker.ok("run", "--name", "b", "-v", f"{mounted}:/data", "busybox", "true")
    mounted.rmdir()
    docker.ok("cp", ana.user.own(project / "large", "x" * 9_000_000), "b:/data")
    ana.user.own(mounted)
    assert docker("commit", "b", "hidden").returncode == 1 and not ana.json("images", "--json")
    mounted.rmdir()
    docker.ok("commit", "b", "counted")
    assert ana.json("images", "--json")[0]["size"] > 9_000_000


def test_each_run_of_it_is_guarded(ana, docker, project):
    ana.shell("git init -q", cwd=project)
    docker.ok("run", "--name", "b", "-v", f"{project}:/p", "busybox", "sh", "-c",
              "echo x >/p/.git/hooks/pre-commit; echo {} >/p/.mcp.json; echo run >>/p/runs")
    assert "Read-only" in docker("start", "-a", "b").stderr
    assert (project / "runs").read_text() == "run\nrun\n"
    assert not (project / ".git/hooks/pre-commit").exists() and not (project / ".mcp.json").exists()


def test_callers_that_read_nothing_are_charged_for_all_that_they_hold(ana, docker):
    ana.broker.reload(app_policy(stopped={"count": 50}))
    words = ["x" * 100_000] * 4
    for number in range(12):
        kept = docker.ok("run", "-d", "busybox", "sh", "-c", "yes | head -c 900000", *words).strip()
    docker.ok("wait", kept)
    wait_for(lambda: not ana.json("ps", "--json"), "their ends")
    connections = wire.connect_many(ana, 60)
    for connection in connections:
        wire.send(connection, wire.message(wire.OUTPUT, kept))
    wait_for(lambda: any(b"busy" in each.recv(64, socket.MSG_PEEK) for each in connections),
             "a refusal")
    for connection in connections:
        connection.close()
