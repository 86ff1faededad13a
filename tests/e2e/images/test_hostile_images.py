"""All that a user's own image can influence, each tried by the image's owner."""

import errno
import json
import os
import socket
import subprocess

import pytest

import wire
from harness.waiting import wait_for
from support import (Builder, holding_commits, own_policy, refused, status_of, taken, unix_server,
                     with_spare)

IDENTITIES = pytest.mark.parametrize("user", ["caller", "root"])


def save_raw(builder, settings="", name="mine"):
    """With no launcher to tidy the settings."""
    return wire.ask(builder.client, wire.message(
        wire.SAVE, "box", settings, [name] if name else [], "0", []))


def test_a_setuid_file_gives_nothing_inside_or_from_the_host(builder, engine):
    ana = builder.client
    builder.save("mine", "cp /bin/probe /srv/probe; chown 5:0 /srv/probe; chmod 6755 /srv/probe")
    for user in ("caller", "root"):
        assert builder.sh("stat -c %A /srv/probe; /srv/probe same-ids", user=user) == (
            "-rwsr-sr-x\nok\n")
    ana.ok("run", "-d", "mine", "sleep", "600")
    guest = engine.inspect(engine.containers()[0])["State"]["Pid"]
    sleeper, = open(f"/proc/{guest}/task/{guest}/children").read().split()
    assert ana.shell(f"/proc/{sleeper}/root/srv/probe same-ids").stdout == "ok\n"


def test_no_device_can_be_put_in_one(builder):
    builder.prepare()
    assert "not permitted" in builder.client("exec", "box", "mknod", "/disk", "b", "8", "0").stderr


@pytest.mark.parametrize("script, named", [
    ("rm /etc/passwd; mkfifo /etc/passwd", "/etc/passwd"),
    ("rm /etc/group; mkfifo /fifo; ln -s /fifo /etc/group", "/etc/group"),
    ("truncate -s 2M /etc/passwd", "/etc/passwd"),
    ("mv /.gangway /srv/ours; ln -s /srv/ours /.gangway", "/.gangway"),
    ("mv /.gangway /srv/ours; mkdir /.gangway; ln -s /bin /.gangway/run", "/.gangway")])
def test_what_the_engine_reads_as_root_is_checked_first(builder, engine, script, named):
    builder.prepare(script)
    assert named in refused(builder.client("save", "box", "mine"), "bad-image")
    assert save_raw(builder, name="") == "bad-image" and not engine.layers()
    builder.client.ok("exec", "box", "true")


def test_a_mount_cannot_hide_an_account_file_from_that_check(builder):
    plain = builder.client.user.own(builder.context / "passwd", "root:x:0:0::/:/bin/sh\n")
    builder.prepare("true", "-v", f"{plain}:/etc/passwd")
    refused(builder.client("save", "box", "next"), "bad-image")


def test_its_account_files_choose_no_id_of_the_hosts(builder):
    ana = builder.client.user
    builder.save("mine", f"echo {ana.uid}:x:0:0::/:/bin/sh >/etc/passwd")
    assert builder.sh("id -u; id -g; id -un", user="caller").split() == [*[str(ana.uid)] * 2, "ana"]
    builder.prepare()
    for line in ("%s:x:0:", r"a:x:1:\n \302\240%s:x:0:", "%s", r"\0\n%s:x:0:"):
        builder.client.ok("exec", "box", "sh", "-c", f"printf '{line}' {ana.groups[0]} >/etc/group")
        assert "/etc/group" in refused(builder.client("save", "box", "mine"), "bad-image")


def test_nor_does_a_file_that_is_mounted_there(builder):
    ana = builder.client.user
    groups = ana.own(builder.context / "group", f"{ana.groups[0]}:x:0:\n")
    seen = builder.sh("cat /etc/group /proc/1/status", "-v", f"{groups}:/etc/group", user="caller",
                      image="busybox")
    assert seen.startswith(groups.read_text())
    assert set(status_of(seen)["Groups"].split()) == {str(gid) for gid in (ana.uid, *ana.groups)}


@pytest.mark.parametrize("script, code", [
    ("mkdir /srv/d; cd /srv/d; seq 3000 | xargs touch", "image-quota-exceeded"),
    ("truncate -s 11M /bin/hidden; touch -d 2001-01-01 /bin/hidden /bin", "image-quota-exceeded"),
    ("mkdir -m 0 /shut; truncate -s 11M /shut/f; chown 5 /shut", "image-quota-exceeded"),
    ("for i in $(seq 300); do mkdir d; cd d; done", "bad-image")])
def test_no_kind_of_file_gets_round_the_quota(new_builder, script, code):
    builder = new_builder(own_images={"count": 1, "size": "10m"})
    builder.prepare("truncate -s 6M /srv/a /tmp/b; ln /srv/a /srv/b; ln /srv/a /srv/c")
    assert 6 << 20 <= builder.client.json("save", "--json", "box", "mine")["size"] < 7 << 20
    builder.client.ok("rmi", "mine")
    builder.client.ok("exec", "box", "sh", "-ec", f"rm /srv/?; {script}")
    refused(builder.client("save", "box", "mine"), code)


def test_nor_does_a_directory_that_a_spare_had_before_it_was_taken(new_builder):
    builder = new_builder(own_images={"count": 1, "size": "10m"}, spares=1)
    ana, deep = builder.client, ("-v", f"{builder.context}:/a/b/c")
    spare = with_spare(ana, "--user", "root", *deep)
    builder.prepare("truncate -s 11M /a/b/large", *deep)
    assert taken(ana, spare)
    refused(ana("save", "box", "mine"), "image-quota-exceeded")


@IDENTITIES
@pytest.mark.parametrize("link, source", [("/.gangway", "."), ("/.gangway/init", "init")])
def test_no_symlink_puts_another_program_in_place_of_our_guest(builder, user, link, source):
    ana = builder.client
    builder.write({"init": ("#!/bin/sh\n: >/.gangway/ran; : >/ran; exec sleep 600\n", 0o755)})
    builder.context.chmod(0o777)
    builder.save("mine", f"mkdir -p /srv/a/b; ln -s {link} /srv/a/b/c")
    result = ana("run", "--user", user, "-v", f"{builder.context / source}:/srv/a/b/c", "mine",
                 "true")
    refused(result, "engine-error")
    assert not (builder.context / "ran").exists()


@IDENTITIES
@pytest.mark.parametrize("target", ["/dev", "/proc/sys", "/sys/fs/cgroup", "/etc", "/", "/tmp"])
def test_a_symlink_at_a_mount_point_leaves_the_sandbox_confined(builder, user, target):
    builder.write({"only": "this"})
    builder.build(f"FROM busybox\nRUN ln -s {target} /workspace && ln -s {target} /srv/in")
    for options in ((), ("-v", f"{builder.context}:/srv/in")):
        result = builder.client(
            "run", "--user", user, *options, "mine", "sh", "-c",
            "cat /proc/self/status; echo Sysctl: $( (echo x >/proc/sys/kernel/hostname) 2>&1)")
        if result.returncode == 0:
            status = status_of(result.stdout)
            assert status["Seccomp_filters"] == "2" and "Read-only" in status["Sysctl"]
        else:
            assert result.returncode >= 125 and not result.stdout, result
    assert sorted(os.listdir(builder.context)) == ["Dockerfile", "only"]


@IDENTITIES
def test_its_settings_never_reach_the_engine(builder, engine, busybox, user):
    engine.import_image(busybox, "test/volume", "VOLUME /data")
    builder.prepare(image="test/volume")
    assert save_raw(builder, json.dumps({
        "Env": ["LD_PRELOAD=/hostile", "NVIDIA_VISIBLE_DEVICES=hostile", "HOME=/hostile", 7],
        "Labels": {"gangway.uid": "hostile", "gangway.broker": "hostile"}, "User": "hostile",
        "Volumes": {"/hostile": {}}, "WorkingDir": "/tmp/hostile", "StopSignal": "hostile",
        "Entrypoint": ["env"], "Healthcheck": {"Test": ["CMD", "hostile"]},
        "OnBuild": ["hostile"], "Id": "hostile"})) == "done"
    builder.client.ok("stop", "box")
    builder.client.ok("start", "--name", "box", "--user", user, "mine")
    seen = builder.client.ok("exec", "box", "sh", "-c", "env; cat /proc/mounts")
    assert "NVIDIA_VISIBLE_DEVICES=hostile" in seen and "HOME=/hostile" not in seen
    container = engine.inspect(engine.containers()[0])
    container["HostConfig"]["Tmpfs"].pop("/hostile", None)
    assert "hostile" not in json.dumps([container, engine.inspect(builder.last_layers(engine))])
    # The settings have left the base's volume out, and it is covered all the same.
    assert "tmpfs /data " in seen and ("tmpfs /hostile " in seen) == (user == "caller")
    assert "/data" not in [mount["Destination"] for mount in container["Mounts"]]


def test_settings_that_are_nonsense_cost_only_that_save(builder, engine):
    builder.prepare()
    for settings, code in [("[]", "bad-image"), ("{", "bad-image"), ("[" * 9999, "bad-image"),
                           (json.dumps({"Env": ["x" * 300000]}), "too-large")]:
        assert save_raw(builder, settings) == code
    assert builder.names() == [] and not engine.layers()
    assert not list(builder.broker.dir.glob("state/images/trash/*"))
    assert "xxxx" not in json.dumps(builder.broker.records(event="save"))
    assert save_raw(builder, '{"Volumes": {"/proc/sys": {}}}') == "done"
    refused(builder.client("run", "mine", "true"), "bad-image")


def test_a_directory_that_was_passed_out_cannot_be_changed_during_a_save(world, engine, new_broker):
    with holding_commits(world, engine) as gate:
        builder = Builder(new_broker(own_policy(), gate.socket).client("ana"))
        ana, passed = builder.client, []
        path = ana.user.own(ana.home / "rpc-1") / "rpc.sock"
        with unix_server(path, lambda peer: passed.extend(socket.recv_fds(peer, 1, 1)[1])):
            os.chown(path, ana.user.uid, ana.user.uid)
            builder.prepare(f"chmod 777 /srv; probe pass-out {path} /srv", "--socket", path)
            wait_for(lambda: passed, "the directory")

        def swap_in(name):
            return subprocess.run(
                ["/usr/bin/python3", "-c", "import os\ntry: os.symlink('/etc/shadow', "
                 f"'{name}', dir_fd={passed[0]})\nexcept OSError as e: exit(e.errno)"],
                **ana.options(pass_fds=passed)).returncode

        try:
            assert swap_in("before") == 0
            with ana.popen("save", "box", "mine") as save:
                wait_for(lambda: gate.held, "the commit")
                during = swap_in("during")
                gate.open.set()
                assert (during, save.wait()) == (errno.EROFS, 0)
            assert swap_in("after") == 0
        finally:
            os.close(passed[0])
        ana.ok("exec", "-d", "box", "sh", "-c", "exec sleep 600 >/srv/log")
        wait_for(lambda: ana("exec", "box", "ls", "/srv/log").returncode == 0, "the writer")
        assert "open for writing" in refused(ana("save", "box", "mine"), "bad-image")
        ana.ok("stop", "box")


def test_a_read_only_root_stays_so_after_a_save(builder):
    assert builder.docker("run", "-d", "--name", "box", "--read-only", "-u", "0", "-v",
                          f"{builder.context}:/mnt", "busybox", "sleep", "600").returncode == 0
    builder.client.ok("save", "box", "mine")
    assert "Read-only" in builder.client("exec", "box", "touch", "/file").stderr
