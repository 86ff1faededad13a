"""The release that brought guards, volumes and the Engine API is upgraded under what it made."""

import shutil

import pytest

from harness.waiting import wait_for
from harness.world import install_programs
from network import BEARER, CLIENTS, EGRESS, HELD, TOKEN, curl
from support import SECRET, app_policy, docker_of, in_box
from test_upgrade import upgrade

pytestmark = pytest.mark.parametrize("release", ["api"], indirect=True)


def test_a_guarded_sandbox_stays_guarded_and_can_be_allowed_a_host(old_broker, new_proxy, recorder):
    settings = {"network": ["proxy"], "egress": EGRESS, "env": {"held": HELD}}
    broker = new_proxy(old_broker(app_policy(**settings)).start())
    ana = broker.client("ana")
    project = ana.user.own(ana.home / "projects/app")
    assert ana.shell("git init -q", cwd=project).returncode == 0
    ana.ok("start", "--name", "box", "--user", "caller", "--mount-cwd", *TOKEN, CLIENTS,
           cwd=project)
    earlier = broker.client("ana")
    earlier.program = shutil.copy(ana.program, broker.dir)
    install_programs(broker.world.build, broker.bin)
    assert broker.proxy.stop() == 0
    new_proxy(broker)
    # In between, the new worker has the old link.
    wait_for(lambda: curl(earlier, f"{BEARER} https://api.test/a/b/info/refs").stdout == "ok",
             "a request of git's")
    upgrade(broker)
    in_box(ana, "echo {} >.mcp.json")
    wait_for((project / ".mcp.json.set-aside").exists, "the guard")
    wait_for(lambda: broker.records(event="guard"), "its record")
    broker.reload(app_policy(**settings, on_request={"hosts": ["*"], "approvers": "owner"}))
    ana.ok("allow", "box", "wild.test")
    upgrade(broker)
    assert curl(ana, "https://wild.test/").stdout == "ok"
    assert curl(ana, '-H "Api-Key: $API_TOKEN" https://api.test/').stdout == "ok"
    assert recorder.requests[-1].field("Api-Key") == SECRET


def test_containers_volumes_networks_and_images_are_whole(old_broker):
    broker = old_broker(app_policy()).start()
    docker = docker_of(broker.client("ana"))
    docker.ok("build", "-qt", "mine", "-", input="FROM busybox\nRUN echo built >/file\n")
    docker.ok("network", "create", "back")
    docker.ok("run", "-d", "--name", "web", "--network", "back", "mine", "httpd", "-f", "-h", "/")
    docker.ok("run", "--name", "done", "-v", "data:/data", "mine", "sh", "-c",
              "echo run >>/data/runs; cat /data/runs")
    upgrade(broker)
    assert docker.ok("logs", "done") == "run\n"
    assert docker.ok("start", "-a", "done") == "run\nrun\n"
    assert docker.ok("run", "--rm", "--network", "back", "mine", "wget", "-qO-", "web/file") == (
        "built\n")
    docker.ok("tag", "mine", "again")
    upgrade(broker)
    assert docker.ok("run", "--rm", "again", "cat", "/file") == "built\n"
