"""What agent harnesses send to `docker`, in their order, beside the real docker CLI."""

import json
import re
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from harness.waiting import wait_for
from harness.world import REPO
from support import SECRET, Pair, refused

EXAMPLES = REPO / "docs" / "examples"


def example(name):
    """To be like Docker, with no proxy: proxy/test_examples.py has them as they are."""
    text = (EXAMPLES / f"{name}.yaml").read_text().replace("[proxy, none]", "[bridge, none]")
    return re.sub(r"held:\n {8}(\w+):.*(\n {10}.*)*", r"credentials: [\1]", text)


def test_mini_swe_agent(new_broker, engine, debian):
    both = Pair(new_broker(example("mini-swe-agent")).client("ana"), engine)
    assert "Server:" in both.client.ok("version")
    both("run", "-d", "--name", "minisweagent-1a2b", "-w", "/testbed", "--rm", "--network", "none",
         "--cpus", "1", "--memory", "1g", "--memory-swap", "1g", "--user", "root", "--cap-drop",
         "ALL", debian, "sleep", "2h")
    assert both.stderr == ""
    settings = [word for pair in ("PAGER=less", "MANPAGER=cat", "LESS=-R", "PIP_PROGRESS_BAR=off",
                                  "TQDM_DISABLE=1", "PAGER=cat") for word in ("-e", pair)]
    assert both("exec", "-w", "/testbed", *settings, "ID", "bash", "-lc",
                "pwd; echo $PAGER $LESS; id -u; grep CapEff /proc/self/status") == (
        "/testbed\ncat -R\n0\nCapEff:\t0000000000000000\n")
    assert both.stderr == "" and both("exec", "ID", "bash", "-lc", "exit 3") == 3
    assert both("stop", "-t", "0", "ID") == "ID\n"
    assert both.client("rm", "-f", both.ids[0]).returncode == 0
    both("run", "-d", "--rm", "--network=none", debian, "sleep", "0.2")
    wait_for(lambda: not engine.containers(), "the containers to end with their command")
    assert both.client.broker.records(event="stop", cause="exited")


@pytest.fixture
def skills(world):
    folder = Path(tempfile.mkdtemp(prefix="hermes-skills-safe-", dir="/tmp"))
    world.users["ana"].own(folder / "skill.md", "skill\n").parent.chmod(0o755)
    yield folder
    shutil.rmtree(folder)


def hermes_options(ana, skills, identity, persistent):
    box = ana.home / ".hermes/sandboxes/docker/default"
    options = ("--label hermes-agent=1 --label hermes-workspace=w1 --label hermes-egress=off "
               "-w /workspace --cap-drop ALL --cap-add DAC_OVERRIDE --cap-add CHOWN --cap-add "
               "FOWNER --security-opt no-new-privileges --pids-limit 256 --shm-size 1g --tmpfs "
               "/tmp:rw,nosuid,size=512m --tmpfs /var/tmp:rw,noexec,nosuid,size=256m --tmpfs "
               "/run:rw,noexec,nosuid,size=64m --cpus 1.0 --memory 5120m --network=none "
               "-e GITHUB_TOKEN -e PAGER=cat").split()
    options += (["--cap-add", "SETUID", "--cap-add", "SETGID"] if identity == "root"
                else ["--user", f"{ana.user.uid}:{ana.user.uid}"])
    if persistent:
        options += ["-v", f"{ana.user.own(box / 'home')}:/root",
                    "-v", f"{ana.user.own(box / 'workspace')}:/workspace"]
    else:
        options += ("--tmpfs /workspace:rw,exec,size=10g --tmpfs /home:rw,exec,size=1g "
                    "--tmpfs /root:rw,exec,size=1g").split()
    for number in range(20):
        source = ana.user.own(ana.home / f".hermes/cache/{number}", "f\n" if number % 2 else None)
        options += ["-v", f"{source}:/root/.hermes/cache/{number}:ro"]
    return options + ["-v", f"{skills}:/root/.hermes/skills:ro"]


def hermes_probes(both, image):
    ours = both.client
    assert "Server:" in ours.ok("version")
    assert ours.ok("info", "--format", "{{.Driver}}").strip() != "overlay2"
    assert re.search("userns|rootless", ours.ok("info", "--format", "{{.SecurityOptions}}"))
    assert "[image-not" in ours("create", "--storage-opt", "size=1m", "hello-world").stderr
    assert both("run", "--rm", "--cpus", "0.5", "--memory", "64m", "--pids-limit", "32", image,
                "sleep", "0") == ""
    assert both("image", "inspect", image, "--format", "{{json .Config.Entrypoint}}") == "null\n"
    assert both("image", "inspect", image, "--format", "{{.Id}}").startswith("sha256:")
    assert both("image", "inspect", "nikolaik/python-nodejs:0", "--format", "{{.Id}}") == 1
    default = ours("image", "inspect", "nousresearch/hermes-sandbox:desktop")
    assert "[image-missing]" in default.stderr
    assert ours.ok("pull", image) == f"docker.io/library/{image}\n"


def hermes_queries(both, image):
    mine = ["--filter", "label=hermes-agent=1", "--filter", "label=hermes-workspace"]
    for template, answer in [("{{.ID}}", "SHORT"), ("{{.ID}}\t{{.State}}", "SHORT\trunning"),
                             ('{{.Names}}\t{{.Image}}\t{{.Label "hermes-egress"}}',
                              f"hermes-1a2b\t{image}\toff")]:
        assert both("ps", "-a", *mine, "--format", template) == answer + "\n"
    assert both("ps", "-q", *mine) == "SHORT\n"
    assert both("ps", "-a", *mine, "--filter", "status=exited", "--format", "{{.ID}}") == ""
    assert both("ps", "-q", *mine, "--filter", "label=hermes-egress=on") == ""
    for template, answer in [("{{.State.FinishedAt}}", "0001-01-01T00:00:00Z"),
                             ("{{.State.Running}}", "true"), ("{{.Config.Image}}", image),
                             ("{{.HostConfig.NetworkMode}}", "none"),
                             ('{{index .Config.Labels "hermes-workspace"}}', "w1"),
                             ('{{index .Config.Labels "absent"}}', "")]:
        assert both("inspect", "--format", template, "SHORT") == answer + "\n"
    assert json.loads(both.client.ok("inspect", "hermes-1a2b"))[0]["Id"] == both.ids[0]


@pytest.mark.parametrize("identity", ["root", "caller"])
@pytest.mark.parametrize("persistent", [True, False], ids=["persistent", "ephemeral"])
def test_hermes(new_broker, new_engine, debian, skills, identity, persistent):
    # Real Docker, as Hermes's users have it, is not remapped.
    plain = new_engine(remap=False, hide=None)
    plain.import_image(REPO / "build/cache/debian.tar", debian)
    broker = new_broker(example(f"hermes-{identity}"))
    both = Pair(broker.client("ana"), plain)
    ana = both.client
    options = hermes_options(ana, skills, identity, persistent)
    both("run", "-d", "--init", "--name", "hermes-1a2b", *options, debian, "sleep", "infinity")
    assert len(both.stderr.splitlines()) == 1 and "--cap-add" in both.stderr
    assert broker.records(event="start")[0]["narrowed"]
    hermes_queries(both, debian)
    user = "root" if identity == "root" else str(ana.user.uid)
    assert both("exec", "-w", "/tmp", "-u", user, "-e", "GITHUB_TOKEN", "hermes-1a2b", "bash", "-l",
                "-c", "pwd; echo $GITHUB_TOKEN $PAGER") == f"/tmp\n{SECRET} cat\n"
    assert both.stderr == ""
    data = bytes(range(256)) * 8000
    both("exec", "-i", "ID", "bash", "-c", "tee /tmp/file", data=data)
    assert ana.ok("exec", both.ids[0][:5], "bash", "-c",
                  "cat /root/.hermes/{cache/1,skills/skill.md}; touch ~/x; echo $HOME") == (
        f"f\nskill\n{'/root' if persistent or identity == 'root' else '/home/ana'}\n")
    with ana.popen("exec", "hermes-1a2b", "bash", "-c", "echo up; sleep 600") as timed_out:
        timed_out.stdout.readline()
        timed_out.send_signal(signal.SIGKILL)
    wait_for(lambda: broker.records(event="exit", cause="interrupted"), "the command's end")
    assert both("start", "ID") == "ID\n" and both("rm", "ID") == 1
    assert both("stop", "-t", "10", "ID") == "ID\n" and both("rm", "hermes-1a2b") == "hermes-1a2b\n"
    assert both("exec", "ID", "true") == 1 and "No such container" in both.stderr
    assert both("start", "ID") == both("inspect", "--format", "{{.State.Running}}", "ID") == 1


@pytest.mark.parametrize("identity", ["root", "caller"])
def test_hermes_probes(new_broker, engine, debian, identity):
    hermes_probes(Pair(new_broker(example(f"hermes-{identity}")).client("ana"), engine), debian)


def test_the_gateway_example(new_broker, debian):
    chatbot = new_broker(example("chat-gateway")).client("chatbot")
    answer = chatbot("term", "--context", "gateway", "--task", "chat:1", "touch /etc/x; pwd")
    assert "Read-only" in answer.stdout and answer.stdout.endswith("/workspace\n")
    refused(chatbot("run", "--network", "bridge", debian, "true"), "network-not-allowed")
