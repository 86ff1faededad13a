"""`gangway doctor`, and the manual's agreement with the source."""

import json
import os
import pty
import re

from harness.world import REPO
from support import policy


def findings(client, **options):
    result = client("doctor", "--json", **options)
    answer = json.loads(result.stdout)
    assert result.returncode == (0 if answer["ok"] else 1)
    return {check["name"]: check["result"] for check in answer["checks"]}


def amiss(client):
    return {name: result for name, result in findings(client).items()
            if result != "ok" and name != "disk"}


def test_a_healthy_host(broker, ana):
    assert list(findings(ana)) == [
        "backend", "broker", "engine", "limits", "disk", "policy", "audit", "state-disk",
        "engine-disk", "docker-group",
        "root-remap", "root-data", "root-landlock", "grant", "workspace", "sandbox"]
    assert amiss(ana) == {} and len(broker.records(event="exit", status=0)) == 4
    assert ana.json("workspace", "ls", "--json") == []
    assert amiss(broker.client("guest")) == {"grant": "failed"}


def test_faults_come_with_a_remedy(new_broker, new_engine, mount):
    broker = new_broker(policy(user=["root"]), socket=new_engine(remap=False, hide=None).socket)
    ana = broker.client("ana")
    ana.user.own(ana.home / ".config/gangway/.env", "").chmod(0o644)
    broker.policy.chmod(0o666)
    groups = broker.dir / "group"
    groups.write_text(open("/etc/group").read().replace("engine:x:61004:", "engine:x:61004:ben"))
    mount("--bind", groups, "/etc/group")
    assert amiss(ana) == {"dotenv": "warning", "policy": "failed", "docker-group": "warning",
                          "root-remap": "failed", "root-data": "failed", "workspace": "warning",
                          "sandbox": "failed"}
    for remedy in ("chmod 600", "make that root's", "ben can bypass", "drop-in"):
        assert remedy in ana("doctor").stdout


def test_a_policy_on_disk_that_is_not_the_one_in_force(broker):
    root = broker.client("root")
    for text, result, words in [(policy(images=["x"]), "warning", "differs from the one in force"),
                                ("version: [", "failed", "could not start again")]:
        broker.policy.write_text(text)
        assert findings(root)["policy"] == result and words in root("doctor").stdout


def test_a_workspace_root_that_cannot_be_id_mapped(ana, mount):
    folder = ana.user.own(ana.home / ".local")
    mount("-t", "ramfs", "ramfs", folder)
    ana.user.own(folder)
    assert amiss(ana) == {"workspace": "warning"}


def test_colour_only_on_a_terminal_and_not_under_no_color(broker):
    root = broker.client("root")
    assert "\x1b" not in root("doctor").stdout
    for env, coloured in [({}, True), ({"NO_COLOR": "1"}, False)]:
        master, slave = pty.openpty()
        root("doctor", stdout=slave, env=env)
        assert (b"\x1b[32m" in os.read(master, 9999)) == coloured
        os.close(master)
        os.close(slave)


def test_the_manual_lists_every_error_code_and_names_real_tests():
    codes = set(re.findall(r'"([a-z-]+)"', "".join(
        (REPO / folder / "errors.h").read_text() for folder in ("model", "launcher/client"))))
    manual = set(re.findall(r"[a-z-]+", (REPO / "docs/man/gangway.1").read_text()))
    assert len(codes) > 40 and codes <= manual
    refusals = set(re.findall(r'_\w+, "([a-z-]+)"', (REPO / "model/refusal.h").read_text()))
    manual = set(re.findall(r"[a-z-]+", (REPO / "docs/man/gangway-proxy.8").read_text()))
    assert len(refusals) > 20 and refusals <= manual
    tests = "".join(path.read_text() for path in (REPO / "tests").rglob("test_*.py"))
    for name in re.findall(r"`(test_\w+)`", (REPO / "SECURITY.md").read_text()):
        assert f"def {name}(" in tests
