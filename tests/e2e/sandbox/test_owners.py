"""As the caller on a remapped engine, an image's files have the owners that the image gave them."""

import os
import re
import subprocess

import pytest

from harness import images
from harness.waiting import wait_for
from support import app_policy, docker_of, mount_flags, own_policy, refused, scripted, sh

ANA = 62001
OWNERS = {"opt": 0, "etc/ssh": 0, "etc/ssh/ssh_config.d": 0, "opt/own": ANA, "opt/own/notes": ANA,
          "opt/other": 999, "opt/other/data": 999}
FILES = {"etc/ssh/ssh_config.d/a.conf": b"", "opt/own/notes": b"old\n", "opt/other/data": b""}
IMAGE = "test/owners"
SCRIPT = """stat -c %u:%g / /etc/ssh/ssh_config.d/a.conf /opt/own/notes /opt/other /opt/other/data
    echo new >>/opt/own/notes; mkdir /opt/own/made; cat /opt/own/notes; stat -c %u /opt/own/made
    for path in /etc/a /opt/other/a /opt/other/data; do touch $path 2>/dev/null && echo $path; done
    true"""
SEEN = ["0:0", "0:0", f"{ANA}:{ANA}", "999:999", "999:999", "old", "new", str(ANA)]


@pytest.fixture(scope="module")
def root(world, engine):
    archive = images.busybox(world, FILES, owners=OWNERS)
    engine.import_image(archive, IMAGE)
    return archive


def test_the_owners_are_the_images_and_the_caller_writes_only_their_own(ana, root, project):
    assert sh(ana, SCRIPT, image=IMAGE).split() == SEEN
    assert sh(ana, SCRIPT, "-v", f"{project}:/opt/other/a/b", image=IMAGE).split() == SEEN


def test_a_kept_container_has_them_in_each_run(new_broker, root):
    docker = docker_of(new_broker(app_policy(user=["caller"])).client("ana"))
    assert docker.ok("run", "--name", "c", IMAGE, "sh", "-c", SCRIPT).split() == SEEN
    assert docker.ok("start", "-a", "c").split() == [*SEEN[:-1], "new", str(ANA)]


def test_so_has_one_on_storage_that_is_no_overlay(new_broker, new_engine, root):
    engine = new_engine(settings={"storage-driver": "vfs"})
    engine.import_image(root, IMAGE)
    assert sh(new_broker(socket=engine.socket).client("ana"), SCRIPT, image=IMAGE).split() == SEEN


def test_the_layers_keep_their_order_and_give_the_host_no_setuid_program(new_builder):
    builder = new_builder()
    builder.build(f"""FROM busybox
        RUN mkdir -p /opt/a /opt/b; touch /opt/a/old /opt/b/gone; echo 1 >/opt/n
        RUN rm -r /opt/a /opt/b/gone; mkdir /opt/a; touch /opt/a/new; echo 2 >/opt/n
        RUN chown {ANA} /opt/a; cp /bin/busybox /opt/suid; chmod 4755 /opt/suid""")
    seen = builder.sh("find /opt/a /opt/b; cat /opt/n; stat -c %u /opt/a /opt/suid", user="caller")
    assert seen.split() == ["/opt/a", "/opt/a/new", "/opt/b", "2", str(ANA), "0"]
    flags = mount_flags(builder.sh("cat /proc/self/mountinfo", user="caller"))["/"]
    assert {"nosuid", "nodev", "rw"} <= flags


def test_a_read_only_root_stays_so(new_broker, root):
    ana = new_broker(own_policy(read_only_root=True)).client("ana")
    result = ana("run", IMAGE, "sh", "-c", "stat -c %u /opt/own; touch /opt/own/a")
    assert result.stdout == f"{ANA}\n" and "Read-only" in result.stderr


def test_what_it_wrote_goes_with_the_container(ana, engine, root):
    ana.ok("start", "--name", "box", IMAGE)
    ana.ok("exec", "box", "touch", "/opt/own/marker")
    assert list(engine.real_data.glob("*/overlay2/*/*/opt/own/marker"))
    ana.ok("stop", "box")
    wait_for(lambda: not list(engine.real_data.glob("*/overlay2/*/*/opt/own/marker")), "removal")


@pytest.mark.parametrize("impostor", ["another-sandbox", "a-users-namespace"])
def test_no_other_process_gets_the_new_root(world, engine, new_broker, impostor):
    """As when a guest has died, and its PID has gone to a process that a user controls."""
    state = {}

    def imitate(short_id):
        """Mounts as a sandbox has them, in a namespace of Ana's."""
        script = (f"mkdir -p {short_id} r; mount -t tmpfs r r; mkdir -p r/.gangway/run r/sys r/o;"
                  f"cp /bin/busybox r; mount --bind {short_id} r/.gangway/run; cd r;"
                  "/bin/busybox pivot_root . o; /busybox umount -l /o; echo; /busybox cat")
        state["process"] = subprocess.Popen(["unshare", "-Urm", "sh", "-ec", script],
                                            **ana.options(stdin=subprocess.PIPE))
        assert state["process"].stdout.readline() == "\n"
        return state["process"].pid

    def script(request, ask):
        answer = ask(request)
        if "lies" in state and re.match(rb"GET \S*/containers/\w+/json", request):
            state["pid"] = state.get("pid") or imitate(
                re.search(rb'"gangway.sandbox":"(\w+)', answer)[1].decode())
            state.setdefault("root", os.stat(f"/proc/{state['pid']}/root").st_dev)
            return re.sub(rb'"Pid":\d+', b'"Pid":%d' % state["pid"], answer)
        return answer

    with scripted(world, engine, script) as path:
        broker = new_broker(socket=path)
        ana = broker.client("ana")
        if impostor == "another-sandbox":
            ana.ok("start", "--name", "box", "busybox")
            state["pid"] = engine.inspect(engine.containers()[0])["State"]["Pid"]
        state["lies"] = True
        try:
            assert "cannot enter" in refused(ana("run", "busybox", "true"), "storage-unavailable")
            assert os.stat(f"/proc/{state['pid']}/root").st_dev == state["root"]
        finally:
            del state["lies"]
            if "process" in state:
                state["process"].communicate()
            ana.ok("stop", "--all")
            wait_for(lambda: not engine.containers(), "their removal")
            assert broker.stop() == 0
