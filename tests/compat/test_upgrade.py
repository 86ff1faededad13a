"""The first release is used, and then upgraded in place under its live sandboxes."""

import json
import signal
import subprocess

import pytest

from harness.broker import Client
from harness.mcp import Mcp
from harness.waiting import wait_for
from harness.world import install_programs
from support import SECRET, in_box, policy, refused, sh, sleepers

CONFIG = """terminal:
  docker_image: debian:12
  docker_forward_env: [GITHUB_TOKEN]
  docker_env: {PAGER: cat}
  container_memory: 256
  lifetime_seconds: 3600
  docker_volumes: ["~/projects:/projects"]
"""


def upgrade(broker, signum=signal.SIGTERM):
    install_programs(broker.world.build, broker.bin)
    broker.stop(signum)
    broker.start()


def docker(client):
    other = Client(client.broker, client.user)
    other.program = client.broker.bin / "gangway-docker"
    return other


def settled(sandboxes):
    """Without what the passing of time changes."""
    return {s["name"]: {k: v for k, v in s.items() if k not in ("age", "idle", "left")}
            for s in sandboxes}


@pytest.mark.parametrize("user", ["caller", "root"])
def test_an_old_guest_runs_commands_times_out_and_copies(old_broker, user):
    broker = old_broker().start()
    ana = broker.client("ana")
    project = ana.user.own(ana.home / "projects")
    hosts = ana.user.own(ana.home / ".config/gh/hosts.yml", "token")
    ana.ok("start", "--name", "box", "--user", user, "--network", "bridge", "--lifetime", "1h",
           "-v", f"{project}:/p", "--credential-file", hosts, "-e", f"NPM_TOKEN={SECRET}",
           "busybox")
    in_box(ana, "echo kept >/tmp/mark; sleep 600 &")
    before, = ana.json("ps", "--json")
    upgrade(broker)

    after, = ana.json("ps", "--json")
    assert settled([after])["box"].items() >= settled([before])["box"].items()
    assert 3000 < after["left"] < before["left"]
    result = in_box(ana, f"cat /tmp/mark -; test $NPM_TOKEN = {SECRET} && echo $PAGER >&2; exit 7",
                    "-i", "-e", "PAGER=less", input="typed\n")
    assert (result.returncode, result.stdout, result.stderr) == (7, "kept\ntyped\n", "less\n")
    assert SECRET not in str(broker.records())
    assert in_box(ana, "tty", "-t").stdout.startswith("/dev/pts/")
    assert ana("exec", "box", "absent").returncode == 127
    assert in_box(ana, "sleep 600 & sleep 600", "--timeout", "300ms").returncode == 124
    assert sleepers(ana) == 1

    for words in ("exec -d box true", "jobs box", "stats box", "forward box 8700",
                  "stop --grace 1s box"):
        newer = ana(*words.split())
        assert newer.returncode == 125 and "[guest-outdated]" in newer.stderr, words
    assert ana.shell("umask 002; $GANGWAY exec box true").returncode == 0
    docker(ana).ok("exec", "-d", "box", "true")

    tree = ana.user.own(ana.home / "tree" / "deep" / "file", "contents").parents[1]
    (tree / "link").symlink_to("deep/file")
    docker(ana).ok("cp", tree, "box:/tmp")
    docker(ana).ok("cp", "box:/tmp/tree", ana.home / "back")
    assert (ana.home / "back" / "link").read_text() == "contents"

    # What this release stores about an old guest opens again too.
    assert in_box(ana, "touch /p/made", "-e", "GITHUB_TOKEN=other-value").returncode == 0
    broker.stop(signal.SIGKILL)
    broker.start()
    assert ana.json("ps", "--json")[0]["credentials"][:2] == ["NPM_TOKEN", "GITHUB_TOKEN"]
    assert (project / "made").stat().st_uid == ana.user.uid
    assert ana.ok("stop", "box") == "box\n"
    assert [r.get("cause") for r in broker.records(event="stop")] == [None, "stopped"]


def test_a_task_keeps_its_sandbox_its_shell_and_its_workspace(old_broker, debian):
    broker = old_broker().start()
    ana = broker.client("ana")
    ana.user.own(ana.home / "projects")
    ana.user.own(ana.home / ".config/gangway/config.yaml", CONFIG)
    ana.user.own(ana.home / ".config/gangway/.env", f"GITHUB_TOKEN={SECRET}\n")
    tasks = [["--task", "fix login/1"], ["--task", "b", "--user", "root", "--network", "none"],
             ["--task", "c", "--context", "gateway"]]
    for task in tasks:
        ana.ok("term", *task, "mkdir repo; cd repo; echo saved >file; export A=1; f() { echo f; }")
    before, workspaces = ana.json("ps", "--json"), ana.json("workspace", "ls", "--json")
    upgrade(broker, signal.SIGKILL)

    for task in tasks:
        answer = ana.json("term", "--json", *task, "f; echo $A $PAGER ${#GITHUB_TOKEN}; cat file")
        assert answer == {"output": f"f\n1 cat {len(SECRET)}\nsaved\n", "returncode": 0,
                          "cwd": "/workspace/repo", "timed_out": False, "truncated": False}
    reset = ana("term", "--reset", *tasks[0], "touch ran")
    assert reset.returncode == 125 and "[guest-outdated]" in reset.stderr
    with ana.popen("mcp", *tasks[0], stdin=subprocess.PIPE, text=False) as server:
        mcp = Mcp(server)
        assert "[guest-outdated]" in mcp.call("read_file", path="file")["content"][0]["text"]
        assert mcp.call("shell", command="echo $A; ls")["content"][0]["text"] == "1\nfile\n"
    assert {s["id"] for s in ana.json("ps", "--json")} == {s["id"] for s in before}
    assert ({w["id"]: w["path"] for w in ana.json("workspace", "ls", "--json")}
            == {w["id"]: w["path"] for w in workspaces})
    ana.ok("stop", "--all")
    assert sh(ana, "cat repo/file", "--workspace", "fix login/1") == "saved\n"


def test_a_rotated_log_goes_on_under_the_same_keys(old_broker):
    broker = old_broker()
    broker.options = ["--log-max-size", "4k"]
    ana, audrey = broker.start().client("ana"), broker.client("audrey")
    key = ana.user.own(ana.home / "copy.pub", (broker.logs / "audit.pub").read_text())

    def use():
        sh(ana, "true", "-e", f"NPM_TOKEN={SECRET}")
        for _ in range(12):
            refused(ana("run", "alpine"), "image-not-allowed")
        return {path: path.read_bytes() for path in broker.logs.glob("audit-*.jsonl")}

    old_files = use()
    upgrade(broker)
    files = use()
    assert 0 < len(old_files) < len(files) and files.items() >= old_files.items()
    answer = broker.client("root").json("audit", "verify", "--json", "--log-dir", broker.logs,
                                        "--key", key, "--checkpoint", broker.dir / "stderr")
    assert (answer["ok"], answer["first_seq"], answer["notes"]) == (True, 1, [])
    traced = audrey.json("audit", "trace", "--json", "--log-dir", broker.logs, input=SECRET)
    assert len(traced["exposures"]) == 2
    assert len({r["broker"] for r in broker.records(event="broker-start")}) == 1


def test_the_new_policy_reaches_an_old_sandbox(old_broker):
    broker = old_broker().start()
    broker.client("ana").ok("start", "--name", "box", "--network", "bridge", "busybox")
    broker.policy.write_text(policy(network=["none"]))
    upgrade(broker)
    assert wait_for(lambda: broker.records(event="stop"), "the stop")[0]["cause"] == "policy"


def test_an_old_sandbox_is_not_saved_with_its_images_variables(old_broker):
    broker = old_broker().start()
    ana = broker.client("ana")
    ana.ok("start", "--name", "box", "--user", "root", "--network", "none", "busybox")
    broker.policy.write_text(policy(own_images={"count": 1, "size": "1g"}))
    upgrade(broker)
    refused(ana("save", "box", "mine"), "guest-outdated")
    assert in_box(ana, "echo still").stdout == "still\n"


def test_a_launcher_and_a_broker_of_two_releases_say_what_to_do(old_broker, world, release):
    broker = old_broker().start()
    ana = broker.client("ana")
    ana.ok("start", "--name", "box", "busybox")
    install_programs(world.build, broker.bin)
    assert "restart gangwayd" in refused(in_box(ana, "true"), "bad-version")
    upgrade(broker)
    assert in_box(ana, "echo works").stdout == "works\n"
    install_programs(release / "build", broker.dir / "old")
    ana.program = broker.dir / "old" / "gangway"
    assert "use the gangway that came with" in refused(in_box(ana, "true"), "bad-reply")


def test_every_released_policy_means_the_same(release, world, ana):
    install_programs(release / "build", ana.broker.dir / "bin")
    old = Client(ana.broker, ana.user)
    old.program = ana.broker.dir / "bin" / "gangway"
    texts = [path.read_text() for path in (*release.glob("docs/examples/*.yaml"),
                                           release / "debian/policy.yaml")] + [policy()]
    files = [ana.user.own(ana.home / f"{n}.yaml", text) for n, text in enumerate(texts)]
    assert len(files) > 6
    for file, other in zip(files, files[1:] + files[:1]):
        assert (json.loads(ana.ok("policy", "show", "--json", file))
                == json.loads(old.ok("policy", "show", "--json", file)))
        assert ana.ok("policy", "show", file) == old.ok("policy", "show", file)
        changes, were = (c.json("policy", "diff", "--json", file, other) for c in (ana, old))
        # A whole profile now also allows ports, unless it says otherwise.
    assert {k: sorted(line for line in v if not line.endswith(": ports and links"))
            for k, v in changes.items()} == {k: sorted(v) for k, v in were.items()}
