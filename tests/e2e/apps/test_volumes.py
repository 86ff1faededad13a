"""Volumes: places for lasting data, with any of a sandbox's owners."""

import json
import subprocess

import pytest

import wire
from harness import images
from harness.waiting import wait_for
from support import Terminal, app_policy, docker_of, in_box, policy, refused, sh


def volumes(client, *options):
    return {volume["name"]: volume for volume in client.json("volume", "ls", "--json", *options)}


def test_an_entrypoint_chowns_its_data_and_drops_to_another_user(broker, ana):
    ana.ok("run", "-v", "db:/data", "test/service", "id -u >/data/who; chmod 600 /data/who")
    assert sh(ana, "stat -c %u:%g:%a /d/who; cat /d/who", "-v", "db:/d") == "999:999:600\n999\n"
    made, = broker.records(event="volume")
    assert (made["action"], made["name"], made["user"]) == ("made", "db", "ana")


@pytest.mark.parametrize("image", ["test/service", "test/unmarked"])
def test_on_a_directory_of_the_hosts_a_note_names_the_remedy(ana, project, image):
    for client in (ana, docker_of(ana)):
        result = client("run", "-v", f"{project}:/data", image, "true")
        assert result.returncode == 1 and result.stderr.count("as in -v NAME:/data") == 1
    assert ana("run", "-v", f"{project}:/data", "busybox", "false").stderr == ""


def test_a_new_one_is_filled_from_the_image_once(ana):
    look = "stat -c %u:%g /data /data/seed; cat /data/seed"
    assert sh(ana, look, "-v", "v:/data", image="test/seeded") == (
        "999:999\n999:999\nfrom the image\n")
    sh(ana, "echo changed >/data/seed", "-v", "v:/data")
    assert sh(ana, "cat /data/seed", "-v", "v:/data", image="test/seeded") == "changed\n"


def test_the_callers_identity_can_write_a_new_one(ana):
    script = "echo mine >/data/file; stat -c %u /data/file"
    assert sh(ana, script, "--user", "caller", "-v", "v:/data") == f"{ana.user.uid}\n"
    assert sh(ana, "cat /data/file", "--user", "caller", "-v", "v:/data") == "mine\n"


def test_sandboxes_share_one_and_it_cannot_be_removed_under_them(broker, ana):
    ana.ok("start", "--name", "box", "-v", "v:/v:ro", "busybox")
    sh(ana, "echo shared >/v/file", "-v", "v:/v")
    assert in_box(ana, "cat /v/file").stdout == "shared\n"
    assert "Read-only" in in_box(ana, "touch /v/other").stderr
    assert "box" in refused(ana("volume", "rm", "v"), "in-use")
    ana.ok("stop", "box")
    assert ana.ok("volume", "rm", "v") == "v\n" and not volumes(ana)
    assert sh(ana, "ls /v", "-v", "v:/v") == ""
    assert [r["action"] for r in broker.records(event="volume", decision="allow")] == [
        "made", "removed", "made"]


def test_each_user_has_their_own_and_no_account_on_the_host_reaches_them(world, broker, ana, ben):
    sh(ana, "echo private >/v/file; chmod 777 /v /v/file; cp /bin/busybox /v/b; chmod 4755 /v/b",
       "-v", "v:/v")
    assert sh(ben, "ls /v", "-v", "v:/v") == ""
    file, = broker.dir.glob(f"state/storage/{ana.user.uid}/volumes/v/file")
    ana.ok("start", "--name", "box", "-v", "v:/v", "busybox")
    for user in ("ana", "ben", "gangway"):
        found = subprocess.run(
            ["sh", "-c", f"cat {file} {file.parents[2]}/volumes.img {broker.dir}/run/mounts/*/file"
                         f" {broker.dir}/run/mounts/*/*/file"],
            capture_output=True, **world.users[user].popen_options({}))
        assert found.stdout == b""
    assert {"nosuid", "nodev"} <= set(
        in_box(ana, "grep ' /v ' /proc/mounts").stdout.split()[3].split(","))
    refused(ben("volume", "rm", "--owner", "ana", "v"), "not-permitted")
    assert ben("volume", "ls", "--all-users").returncode == 125


def test_the_count_holds(broker, ana):
    for number in range(5):
        ana.ok("volume", "create", f"v{number}")
    for words in (["volume", "create", "more"], ["run", "-v", "more:/v", "busybox", "true"],
                  ["run", "test/service", "true"]):
        assert "gangway volume rm" in refused(ana(*words), "volume-quota-exceeded")
    assert ana.ok("volume", "create", "v0") == "v0\n" and len(volumes(ana)) == 5


def test_the_size_holds_and_a_full_quota_deletes_nothing(new_broker):
    broker = new_broker(app_policy(volumes={"count": 5, "size": "64m"}))
    ana = broker.client("ana")
    sh(ana, "echo kept >/v/file; head -c 10000000 /dev/zero >/v/ten", "-v", "first:/v")
    assert 10_000_000 <= volumes(ana)["first"]["size"] < 10_200_000
    assert "9.5m" in ana.ok("volume", "ls")
    full = ana("run", "-v", "second:/v", "busybox", "dd", "if=/dev/zero", "of=/v/all", "bs=64k")
    assert "No space left" in full.stderr
    assert 50 << 20 < sum(volume["size"] for volume in volumes(ana).values()) <= 64 << 20
    refused(ana("volume", "create", "third"), "volume-quota-exceeded")
    broker.reload(app_policy(volumes={"count": 1, "size": "32m"}))
    assert sh(ana, "cat /v/file; rm /w/all", "-v", "first:/v", "-v", "second:/w") == "kept\n"
    ana("run", "-v", "second:/v", "busybox", "dd", "if=/dev/zero", "of=/v/all", "bs=64k")
    assert sum(volume["size"] for volume in volumes(ana).values()) <= 32 << 20


def test_a_disk_that_is_held_open_still_counts(new_broker):
    broker = new_broker(app_policy(volumes={"count": 5, "size": "64m"}))
    ana = broker.client("ana")
    sh(ana, "head -c 40000000 /dev/zero >/v/file", "-v", "first:/v")
    with open(broker.dir / f"state/storage/{ana.user.uid}/volumes/first/file"):
        ana.ok("volume", "rm", "first")
        ana("run", "-v", "second:/v", "busybox", "dd", "if=/dev/zero", "of=/v/all", "bs=64k")
        assert 0 < volumes(ana)["second"]["size"] < (64 << 20) - 40_000_000


def test_a_caller_gets_nothing_of_the_image_that_they_could_not_read(world, engine, ana):
    engine.import_image(images.busybox(world, {"root/app/key": b"private"}), "test/closed")
    for user, found in [("caller", ""), ("root", "key\n")]:
        ana.ok("run", "--user", user, "-v", f"{user}:/root/app", "test/closed", "true")
        assert sh(ana, "ls /v", "-v", f"{user}:/v") == found


def test_an_images_volume_gets_one_that_goes_with_the_sandbox(ana):
    ana.ok("start", "--name", "box", "test/service")
    name, = volumes(ana)
    assert len(name) == 64 and in_box(ana, "cat /data/seed").stdout == "from the image\n"
    ana.ok("stop", "box")
    wait_for(lambda: not volumes(ana), "its removal")


def test_a_task_keeps_its_sandbox_though_each_would_get_another_volume(ana):
    term = Terminal(ana, "test/service")
    assert term("echo one >/data/file; cat /data/file") == term("cat /data/file") == "one\n"


def test_a_profile_without_volumes_refuses_them_and_keeps_relative_paths(broker, ana, project):
    ana.user.own(project / "data/file", "host\n")
    result = ana("run", "-v", "data:/d", "busybox", "ls", "/d", cwd=project)
    assert result.stdout == "" and "write ./data" in result.stderr
    broker.reload(policy())
    assert sh(ana, "cat /d/file", "-v", "data:/d", cwd=project) == "host\n"
    assert "volumes: {count" in refused(ana("run", "-v", "v:/d", "busybox", "true"),
                                        "volumes-not-allowed")
    refused(ana("volume", "create", "v"), "volumes-not-allowed")
    assert ana.ok("volume", "rm", "data") == "data\n"


@pytest.mark.parametrize("name", ["../x", ".new-v", "a/b", "a b", "", "x" * 129])
def test_no_name_is_a_path(ana, name):
    refused(ana("volume", "create", "--", name), "bad-name")
    refused(ana("volume", "rm", "--", name), "no-such-volume")


def test_a_link_in_the_image_fills_it_with_nothing_of_the_hosts(world, engine, ana):
    engine.import_image(images.busybox(world, {"srv/own": b"x"},
                                       links={"data": "/../../srv", "srv/out": "/etc/shadow"}),
                        "test/linked")
    result = ana("run", "-v", "v:/data", "test/linked", "true")
    assert result.returncode or sh(ana, "ls /v; readlink /v/out", "-v", "v:/v").split() == [
        "out", "own", "/etc/shadow"]


def test_they_outlast_the_broker_and_their_disk_being_unmounted(broker, ana):
    sh(ana, "echo lasting >/v/file", "-v", "v:/v")
    assert broker.stop() == 0
    subprocess.run(["umount", broker.dir / f"state/storage/{ana.user.uid}/volumes"], check=True)
    broker.start()
    assert sh(ana, "cat /v/file", "-v", "v:/v") == "lasting\n"


def test_only_root_lists_and_removes_a_leavers(broker, ana, ben, docker):
    root = broker.client("root")
    ana.ok("network", "create", "app")
    docker.ok("run", "--name", "old", "--network", "app", "-v", "v:/v", "busybox", "true")
    assert volumes(root, "--all-users")["v"]["user"] == "ana"
    refused(ben("volume", "ls", "--all-users"), "not-permitted")
    refused(ben("container", "rm", "--owner", "ana", "old"), "not-permitted")
    assert wire.ask(ben, wire.message(wire.REMOVE, 2, ana.user.uid, "old")) == "not-permitted"
    for kind, name in [("container", "old"), ("volume", "v"), ("network", "app")]:
        assert root.ok(kind, "rm", "--owner", "ana", "--all") == f"{name}\n"
        assert broker.records(event=kind, action="removed")[0]["owner"] == ana.user.uid
    wait_for(lambda: not list(broker.dir.glob("state/storage/*/*.img")), "no disk")


def test_docker_volume_answers_as_the_real_one(both):
    assert both("volume", "create", "--label", "t=1", "--label", "a=b", "first") == "first\n"
    assert both("volume", "create", "--label", "t=1", "--name", "second") == "second\n"
    assert both("volume", "ls", "-f", "label=t=1").split() == [
        "DRIVER", "VOLUME", "NAME", "local", "first", "local", "second"]
    both("volume", "ls", "-f", "label=a=b", "--format", '{{.Name}} {{.Label "a"}} {{.Scope}}')
    both("volume", "inspect", "-f", "{{.Name}} {{.Driver}} {{json .Labels}}", "first")
    both("inspect", "-f", "{{.Name}}", "first")
    both("run", "--net=none", "-l", "t=1", "--name", "user", "-v", "first:/a", "--mount",
         "type=volume,src=second,dst=/b,readonly", "busybox", "sh", "-c",
         "echo x >/a/x; ! touch /b/x")
    both("inspect", "-f", '{{range .Mounts}}{{if eq .Name "second"}}{{.Type}} {{.Destination}} '
         "{{.RW}}{{end}}{{end}}", "user")
    assert both("ps", "-a", "-f", "volume=first", "--format", "{{.Names}}") == "user\n"
    assert both("volume", "ls", "-qf", "dangling=true", "-f", "label=t=1") == ""
    assert both("volume", "rm", "first") == both("volume", "rm", "absent") == 1
    assert both("volume", "inspect", "absent") == 1 and "no such volume" in both.stderr
    both("rm", "-v", "user")
    assert both("run", "--rm", "--net=none", "-v", "first:/a", "busybox", "cat", "/a/x") == "x\n"
    assert both("volume", "rm", "first", "second") == "first\nsecond\n"
    both("volume", "rm", "-f", "absent")


def test_anonymous_volumes_go_with_rm_v_or_prune(ana, docker):
    for name in ("one", "two"):
        docker.ok("run", "--name", name, "-v", "/more", "-v", "named:/n", "test/service", "true")
    mounts = json.loads(docker.ok("inspect", "one"))[0]["Mounts"]
    assert sorted(mount["Destination"] for mount in mounts) == ["/data", "/more", "/n"]
    docker.ok("rm", "-v", "one")
    docker.ok("rm", "two")
    assert len(volumes(ana)) == 3
    assert "[y/N]" in docker.ok("volume", "prune", input="\n") and len(volumes(ana)) == 3
    docker.ok("volume", "prune", input="y\n")
    assert list(volumes(ana)) == ["named"]
    assert docker.ok("volume", "prune", "-af") == "Deleted Volumes:\nnamed\n\n"
