"""gangway-docker's other commands and options, each beside the real docker CLI."""

import json
import signal
import subprocess

import pytest

from harness.waiting import wait_for
from support import Pair

LOOP = "while :; do sleep 600 & wait; done"


@pytest.fixture
def both(broker, engine):
    pair = Pair(broker.client("ana"), engine)
    yield pair
    for name in filter(None, pair.ids[1:]):
        engine.run("rm", "-fv", name)


def logs_become(both, text):
    for side in (0, 1):
        wait_for(lambda: both.side(side, ["logs", "ID"]).stdout.decode() == text, "its output")


def test_create_start_logs_and_wait(both):
    both("create", "--name", "made", "-l", "t=1", "--net=none", "-e", "GITHUB_TOKEN", "busybox",
         "sh", "-c", "echo ${#GITHUB_TOKEN}; echo two; echo why >&2; exit 7")
    state = ["inspect", "-f", "{{.State.Status}} {{.State.Running}}", "made"]
    assert both(*state) == "created false\n" and both("logs", "ID") == ""
    assert both("ps", "-q", "-f", "label=t") == ""
    assert both("ps", "-a", "-f", "label=t", "--format", "{{.Status}}") == "Created\n"
    assert both("start", "made") == "made\n" and both("wait", "made") == "7\n"
    assert both("logs", "SHORT") == "17\ntwo\n" and both.stderr == "why\n"
    assert both("logs", "--tail", "0", "made") == "" and both("logs", "-f", "ID") == "17\ntwo\n"
    assert both("logs", "absent") == both("wait", "absent") == both("restart", "absent") == 1


def test_a_created_container_is_removed_or_started_attached(both):
    both("create", "--net=none", "busybox", "true")
    assert both("rm", "ID") == "ID\n" and both("start", "ID") == 1
    both("create", "--net=none", "--rm", "busybox", "absent")
    assert both("start", "ID") == 1
    both("create", "--net=none", "-i", "busybox", "sh", "-c", "tr a b")
    assert both("start", "-ai", "ID", data=b"a" * 3000000) == "b" * 3000000


def test_stop_restart_and_kill(both):
    both("run", "-d", "--net=none", "-l", "t=1", "busybox", "sh", "-c",
         f"trap 'echo term; exit 3' TERM; trap 'echo hup' HUP; echo up; {LOOP}")
    logs_become(both, "up\n")
    assert both("kill", "-s", "HUP", "ID") == "ID\n"
    logs_become(both, "up\nhup\n")
    assert both("restart", "-t", "100", "ID") == "ID\n"
    logs_become(both, "up\nhup\nterm\nup\n")
    wait_for(lambda: both.client.ok("top", both.ids[0]).count("sleep 600\n") == 1, "one sleep")
    assert both("stop", "-t", "100", "ID") == "ID\n" and both("wait", "ID") == "3\n"
    assert both("logs", "ID").endswith("up\nterm\n") and both("rm", "ID") == "ID\n"
    both("run", "-d", "--net=none", "busybox", "sh", "-c", f"trap '' TERM; echo up; {LOOP}")
    logs_become(both, "up\n")
    assert both("restart", "-t", "0", "ID") == "ID\n"
    logs_become(both, "up\nup\n")
    assert both("stop", "-t", "1", "ID") == "ID\n" and both("wait", "ID") == "137\n"


def test_options_of_run(both, project):
    def run(*words):
        return both("run", "--rm", *words)

    assert run("-h", "myhost", "--net=none", "busybox", "hostname") == "myhost\n"
    for network in ("none", "bridge"):
        assert run("--add-host", "db:192.0.2.7", "--add-host=six:2001:db8::1", "--net", network,
                   "busybox", "grep", "-E", "\t(db|six)$", "/etc/hosts") == (
            "192.0.2.7\tdb\n2001:db8::1\tsix\n")
    assert run("--net=none", "--ulimit", "nofile=100:200", "--ulimit=fsize=1024000", "--pull=never",
               "--platform", "linux", "busybox", "sh", "-c", "ulimit -Sn; ulimit -Hn; ulimit -f"
               ) == "100\n200\n2000\n"
    assert run("--pull=never", "test/absent", "true") == run("--add-host=x", "busybox") == 125
    script = ["--net=none", "busybox", "sh", "-c", "echo out; echo err >&2"]
    assert run("-a", "STDOUT", *script) == "out\n" and both.stderr == ""
    assert run("-a", "stderr", *script) == "" and both.stderr == "err\n"
    assert run("--sig-proxy=false", "-a", "STDOUT", "-a", "STDERR", "--net=none", "busybox", "sh",
               "-c", "seq 500000").count("\n") == 500000
    assert run("--sig-proxy=false", "--net=none", "busybox", "sh", "-c", "exit 9") == 9
    ours, file = both.client, project / "id"
    made = ours.ok("run", "-d", "--cidfile", file, "busybox", "sleep", "600")
    assert made == file.read_text() + "\n" and run("--cidfile", file, "busybox", "true") == 125
    assert ours("run", "--cidfile", project / "no", "alpine").returncode == 125
    assert not (project / "no").exists()
    gateway = ours.ok("run", "--add-host", "h:host-gateway", "busybox", "cat", "/etc/hosts").split()
    assert gateway[gateway.index("h") - 1] == gateway[gateway.index("host.docker.internal") - 1]
    for words in (["-h", "a b"], ["--add-host", "a\nb:192.0.2.1"], ["-h", "x" * 64]):
        assert "[bad-name]" in ours("run", *words, "busybox", "true").stderr


def test_a_client_that_passes_no_signals_leaves_its_container(both):
    with both.client.popen("run", "--sig-proxy=false", "--name", "box", "busybox", "sh", "-c",
                           f"echo up; {LOOP}") as process:
        assert process.stdout.readline() == "up\n"
        process.send_signal(signal.SIGTERM)
    assert both.client.ok("inspect", "-f", "{{.State.Status}}", "box") == "running\n"


def test_ports_and_formats(both, engine):
    both("run", "-d", "--name", "web", "-l", "t=1", "-l", "my-role=a b", "-m", "64m", "-p",
         "127.0.0.1:8710:80", "-h", "www", "busybox", "sleep", "600")
    assert both.stderr == "" and both("port", "web") == "80/tcp -> 127.0.0.1:8710\n"
    assert both("port", "web", "80/tcp") == "127.0.0.1:8710\n" and both("port", "web", "81") == 1
    for template in [
            '{{(index (index .NetworkSettings.Ports "80/tcp") 0).HostPort}}',
            "{{range $p, $c := .NetworkSettings.Ports}}{{$p}} -> {{(index $c 0).HostIp}} {{end}}",
            '{{range $k,$v := .NetworkSettings.Networks}}{{$k}}{{"\\n"}}{{end}}',
            "{{range .Config.Labels}} {{- . | upper -}} , {{end}}",
            "{{range .Mounts}}x{{else}}y{{end}}",
            '{{if eq .State.Status "exited"}}a{{else if .State.Running}}b{{else}}c{{end}}',
            '{{with .Config}}{{printf "%-5s|%.2s%%" .Hostname $.Name}}{{end}} {{len .Mounts}}',
            '{{join (split .Config.Hostname "w") "-"}} {{not .State.Running}} {{or "" "x"}}',
            "{{if .Config.Labels.absent}}a{{end}}{{if .State.Health}}b{{end}}{{.Config.Labels.t}}",
            "{{range .Config.Labels}}{{range $.Mounts}}{{.Nope}}{{end}}{{println .}}{{end}}"]:
        assert both("inspect", "-f", template, "web") != 1, template
    for template in ("{{range .Mounts}}", "{{end}}", "{{.Name | nope}}", "{{$x}}"):
        assert both.client("inspect", "-f", template, "web").returncode == 1
    assert both("ps", "-f", "label=t", "--format",
                r'table {{.Names}}\t{{.Ports}}\t{{.Label "my-role"}}\t{{.Image}}').split("\n") == [
        "NAMES     PORTS                    my role   IMAGE",
        "web       127.0.0.1:8710->80/tcp   a b       busybox", ""]
    assert both("stats", "--no-stream", "--format", r'table {{.Name}}\t{{.Container}}', "web") == (
        "NAME      CONTAINER\nweb       web\n")
    ours, theirs = (both.side(side, ["stats", "--no-stream", "--format", "{{json .}}", "web"])
                    for side in (0, 1))
    assert json.loads(ours.stdout).keys() == json.loads(theirs.stdout).keys()
    assert json.loads(ours.stdout)["MemUsage"].endswith("iB / 64MiB")
    tops = [both.side(side, ["top", "web"]).stdout.decode().splitlines() for side in (0, 1)]
    assert all(len(top) == 2 and top[0].split()[:3] == ["UID", "PID", "PPID"] and
               top[1].endswith(" sleep 600") for top in tops), tops
    chosen = both.client("run", "-d", "--name", "any", "-p", "80", "busybox", "sleep", "600")
    assert "your own connections" in chosen.stderr
    assert both.client.ok("port", "any", "80").startswith("127.0.0.1:")


def test_images(both, engine):
    engine.docker("tag", "busybox", "private/thing:1")
    assert both("images", "-q", "busybox") != "" and both("images", "-q", "test/absent") == ""
    assert both("image", "ls", "--no-trunc", "--format",
                r"table {{.Repository}}\t{{.Tag}}\t{{.ID}}\t{{.Size}}", "busybox:latest") != 1
    listed = both.client.ok("images")
    assert listed.split()[:4] == engine.docker("images").split()[:4]
    assert "busybox" in listed and "private" not in listed
    assert both.client.ok("images", "-q", "private/thing:1") == ""
    engine.docker("rmi", "private/thing:1")


def test_events(both, engine):
    words = ["events", "--filter", "label=t=1", "--filter", "event=start", "--filter", "event=die",
             "--format", "{{.Type}} {{.Action}} {{.Actor.Attributes.name}} "
                         '{{index .Actor.Attributes "exitCode"}}']
    with both.client.popen(*words) as ours, subprocess.Popen(
            engine.command(*words, "--since", "0"), stdout=subprocess.PIPE, text=True) as theirs:
        try:
            both.client.ok("run", "-d", "busybox", "sleep", "600")
            both("run", "-d", "--rm", "--name", "seen", "-l", "t=1", "--net=none", "busybox", "sh",
                 "-c", "trap 'exit 4' TERM; echo up; " + LOOP)
            assert ours.stdout.readline() == "container start seen \n"
            logs_become(both, "up\n")
            both("stop", "seen")
            assert ours.stdout.readline() == "container die seen 4\n"
            lines = (line for line in theirs.stdout if " seen " in line)
            assert [next(lines), next(lines)] == ["container start seen \n",
                                                  "container die seen 4\n"]
        finally:
            ours.kill()
            theirs.kill()


def test_what_is_not_supported_says_so_and_what_to_do(broker, both):
    for words, advice in [
            ("import a", "FROM scratch"), ("buildx version", "use 'build'"),
            ("export a", "'cp'"), ("build --ssh default .", "--secret"),
            ("run --runtime nvidia busybox", "--gpus"), ("run -P busybox", "-p"),
            ("run --pull always busybox", "missing"), ("run --dns 192.0.2.1 busybox", "--add-host"),
            ("run --platform linux/s390x busybox", "runs linux/"), ("run -p 53/udp busybox", "TCP"),
            ("run --link db busybox", "NAME:PORT"),
            ("ps -f status=runing", "running"),
            ("events --until 1", "audit log"), ("exec --privileged a true", "leave it out")]:
        result = both.client(*words.split())
        assert result.returncode in (1, 125) and result.stdout == "", words
        assert "not supported" in result.stderr and advice in result.stderr, result.stderr
        assert "nearest" not in result.stderr
    assert not broker.records(decision="allow")
