"""Stop signals, health checks and restarts, beside the real docker CLI."""

import json
import subprocess
from contextlib import contextmanager

import pytest

from harness.waiting import wait_for
from support import SECRET, Builder, refused

LOOP = "while :; do sleep 600 & wait; done"
TRAPS = f"trap 'echo int; exit 4' INT; trap 'echo term; exit 5' TERM; echo up; {LOOP}"
HEALTH = "{{.State.Health.Status}}"


def becomes(both, words, text):
    for side in (0, 1):
        wait_for(lambda: both.side(side, words).stdout.decode() == text, f"{text!r} on {side}")


@contextmanager
def events(both, seen):
    """Afterwards `seen` has each side's, up to the first `destroy`."""
    words = ["events", "-f", "label=t=1", "-f", "type=container", "--format", "{{.Action}}"]
    watchers = [both.client.popen(*words),
                subprocess.Popen(both.engine.command(*words, "--since", "0s"), text=True,
                                 stdout=subprocess.PIPE)]
    try:
        yield
        for watcher in watchers:
            lines = [*iter(lambda: watcher.stdout.readline().strip(), "destroy"), "destroy"]
            seen.append([line for line in lines if not line.startswith(("exec_", "kill"))])
    finally:
        for watcher in watchers:
            watcher.kill()
            watcher.communicate()


def test_stop_and_restart_send_the_stop_signal(both):
    both("run", "-d", "--net=none", "--stop-signal", "SIGINT", "--stop-timeout", "77", "busybox",
         "sh", "-c", TRAPS)
    assert both("inspect", "-f", "{{.Config.StopSignal}} {{json .Config.StopTimeout}}",
                "ID") == "SIGINT 77\n"
    becomes(both, ["logs", "ID"], "up\n")
    both("restart", "ID")
    becomes(both, ["logs", "ID"], "up\nint\nup\n")
    both("stop", "ID")
    assert both("wait", "ID") == "4\n"
    assert both("run", "--stop-signal", "SIGNONE", "busybox", "true") == 125


def test_a_built_image_has_its_stop_signal_and_its_check(ana, docker):
    builder = Builder(ana)
    assert "warning" not in builder.build(
        "FROM busybox\nARG S=SIGINT\nSTOPSIGNAL $S\n"
        "HEALTHCHECK --interval=0.1s --timeout=1m30s --retries=2 CMD test -e /tmp/ready\n").stderr
    assert builder.settings()["Healthcheck"] == {
        "Test": ["CMD-SHELL", "test -e /tmp/ready"], "Interval": 10 ** 8, "Timeout": 90 * 10 ** 9,
        "Retries": 2}
    ana.ok("run", "-d", "--name", "box", "mine", "sh", "-c", TRAPS)
    wait_for(lambda: ana.json("ps", "--json")[0]["health"] == "unhealthy", "two failures")
    ana.ok("exec", "box", "touch", "/tmp/ready")
    wait_for(lambda: " healthy" in ana.ok("ps"), "its health")
    ana.ok("stop", "--grace", "1m", "box")
    assert ana.ok("logs", "box") == "up\nint\n"
    foreground = docker.popen("run", "--rm", "--no-healthcheck", "--name", "f", "mine", "sh", "-c",
                              TRAPS)
    assert foreground.stdout.readline() == "up\n"
    docker.ok("stop", "f")
    assert foreground.communicate()[0] == "int\n" and foreground.returncode == 4
    builder.build('FROM mine\nHEALTHCHECK NONE\n', name="quiet")
    docker.ok("run", "-d", "--name", "q", "quiet", "sleep", "600")
    assert docker.ok("inspect", "-f", "{{json .State.Health}}", "q") == "null\n"


@pytest.mark.parametrize("line", ["STOPSIGNAL NOSUCH", "HEALTHCHECK true", "HEALTHCHECK CMD []",
                                  "HEALTHCHECK --interval=5 CMD true",
                                  "HEALTHCHECK --retries=x CMD true"])
def test_a_dockerfile_with_a_bad_one_names_the_line(ana, line):
    assert "line 2" in Builder(ana)(f"FROM busybox\n{line}\n").stderr


def test_health_has_dockers_states_and_events_and_no_records(broker, both):
    seen = []
    with events(both, seen):
        both("run", "-d", "--net=none", "-l", "t=1", "-e", "V_A=b", "--health-interval", "100ms",
             "--health-retries", "2", "--health-cmd",
             'until [ -e /tmp/go ]; do usleep 9999; done; echo why $V_A; [ ! -e /tmp/ill ]',
             "busybox", "sleep", "600")
        assert both("inspect", "-f", HEALTH, "ID") == "starting\n"
        assert b"(health: starting)" in both.side(0, ["ps"]).stdout
        both("exec", "ID", "touch", "/tmp/go")
        becomes(both, ["inspect", "-f", HEALTH, "ID"], "healthy\n")
        assert both("ps", "-qf", "health=healthy", "-f", "label=t=1") == "SHORT\n"
        both("exec", "ID", "touch", "/tmp/ill")
        becomes(both, ["inspect", "-f", HEALTH, "ID"], "unhealthy\n")
        assert {record["event"] for record in broker.records() if "sandbox" in record} == {
            "start", "exec", "exit"}
        assert len(broker.records(event="exec")) == len(broker.records(event="exit")) == 2
        assert broker.client("ana").ok("logs", both.ids[0], "_health") == "why b\n"
        both("rm", "-f", "ID")
    assert seen[0][:4] == seen[1][:4] == ["create", "start", "health_status: healthy",
                                          "health_status: unhealthy"]


def test_a_check_that_hangs_is_ended_and_the_start_period_forgives(docker):
    docker.ok("run", "-d", "--name", "slow", "--health-cmd", "sleep 601", "--health-timeout",
              "100ms", "--health-interval", "10ms", "busybox", "sleep", "600")
    docker.ok("run", "-d", "--name", "young", "--health-cmd", "echo >>/tmp/tries; false",
              "--health-start-period", "1h", "--health-start-interval", "10ms", "busybox", "sleep",
              "600")
    wait_for(lambda: docker.ok("inspect", "-f", HEALTH, "slow") == "unhealthy\n", "three timeouts")
    assert docker.ok("top", "slow").count("sleep 601") <= 2
    wait_for(lambda: docker("exec", "young", "cat", "/tmp/tries").stdout.count("\n") > 5, "tries")
    assert docker.ok("inspect", "-f", HEALTH, "young") == "starting\n"


def test_a_checks_command_is_on_record_without_a_credential(broker, docker):
    docker.ok("run", "-d", "--name", "b", "-e", "GITHUB_TOKEN", "--health-cmd", f"true {SECRET}",
              "--health-interval", "10ms", "--restart", "always", "busybox", "sleep", "600",
              env={"GITHUB_TOKEN": SECRET})
    start, = broker.records(event="start")
    assert start["health_check"] == ["/bin/sh", "-c", "true [redacted]"] and start["restarts"]
    wait_for(lambda: "(healthy)" in docker.ok("ps"), "its health")
    assert broker.stop() == 0
    broker.start()
    wait_for(lambda: "(healthy)" in docker.ok("ps"), "its health, from the next broker")


def test_on_failure_restarts_so_often_with_dockers_events(both):
    seen = []
    with events(both, seen):
        both("run", "-d", "--net=none", "-l", "t=1", "--restart", "on-failure:2", "busybox", "sh",
             "-c", "echo x >>/count; wc -l </count; exit 9")
        becomes(both, ["inspect", "-f", "{{.State.Status}} {{.RestartCount}} {{.State.ExitCode}} "
                       "{{json .HostConfig.RestartPolicy}}", "ID"],
                'exited 2 9 {"Name":"on-failure","MaximumRetryCount":2}\n')
        assert both("logs", "ID") == "1\n2\n3\n"
        both("rm", "ID")
    assert seen[0] == seen[1] == ["create", *["start", "die"] * 3, "destroy"]


@pytest.mark.parametrize("rule", ["always", "unless-stopped"])
def test_always_restarts_until_it_is_stopped(broker, both, rule):
    both("run", "-d", "--net=none", "--restart", rule, "busybox", "true")
    for side in (0, 1):
        wait_for(lambda: both.side(side, ["inspect", "-f", "{{.State.Status}} {{.RestartCount}}",
                                          "ID"]).stdout in (b"restarting 4\n", b"restarting 5\n",
                                                            b"restarting 6\n"), "longer pauses")
    assert b"Restarting (0)" in wait_for(lambda: both.side(0, ["ps", "-f", "status=restarting",
                                                               "--format", "{{.Status}}"]).stdout,
                                         "a pause")
    both("stop", "ID")
    assert both("inspect", "-f", "{{.State.Status}} {{.State.ExitCode}}", "ID") == "exited 0\n"
    assert len(broker.records(event="start")) == 1


def test_what_cannot_be_read_is_refused(ana, both):
    both("run", "-d", "--net=none", "--restart", "on-failure", "busybox", "true")
    assert both("wait", "ID") == "0\n"
    for option in ("--restart=sometimes", "--restart=always:3", "--health-interval=5",
                   "--health-retries=many"):
        assert both("run", option, "busybox", "true") == 125
    assert both("run", "--rm", "--restart=always", "busybox", "true") in (1, 125)
    assert "need -d" in refused(ana("run", "--restart", "always", "busybox", "true"), "bad-usage")


def test_a_service_with_data_gets_its_stop_signal_when_the_engine_stops_it(broker, engine, docker):
    docker.ok("run", "-d", "--name", "b", "--stop-signal", "INT", "--restart", "always", "busybox",
              "sh", "-c", TRAPS)
    wait_for(lambda: docker.ok("logs", "b"), "its start")
    engine.docker("stop", broker.records(event="start")[0]["container"])
    assert docker.ok("wait", "b") == "4\n" and docker.ok("logs", "b") == "up\nint\n"
    assert json.loads(docker.ok("inspect", "b"))[0]["RestartCount"] == 0
