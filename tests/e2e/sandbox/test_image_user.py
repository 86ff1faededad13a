"""--user image, NAME or UID: a user of the image's, who owns the caller's files in mounts."""

import json
import os
import subprocess

import pytest

from harness import images
from harness.waiting import wait_for
from support import Builder, Terminal, in_box, policy, refused, sh, status_of, taken, with_spare

FILES = {"etc/passwd": b"root:x:0:0::/root:/bin/sh\napp:x:1000:1001::/home/app:/bin/sh\n"
                       b"other:x:7:7::/srv:/bin/sh\n",
         "etc/group": b"root:x:0:\napp:x:1001:\nextra:x:102:app\n", "opt/app/own": b"mine\n",
         "etc/ssh/ssh_config.d/a.conf": b""}
IMAGE = "test/app-user"
WHO = "id -u; id -G; echo $HOME"


@pytest.fixture(scope="module", autouse=True)
def image(world, engine):
    root = images.busybox(world, FILES, owners={"opt/app": 1000, "opt/app/own": 1000})
    engine.import_image(root, IMAGE, "USER app")
    engine.import_image(root, "test/app-home", "USER 1234", "ENV HOME=/opt/app")


@pytest.fixture
def broker(new_broker):
    return new_broker(policy(user=["image", "caller"]))


def docker(client, *words):
    return subprocess.run([client.program.with_name("gangway-docker"), *words], timeout=120,
                          **client.options())


def test_it_runs_as_the_images_user_or_the_one_that_is_named(broker, ana):
    for options, answer in [((), "1000 1001 102 /home/app"), (("--user", "other"), "7 7 /srv"),
                            (("--user", "image"), "1000 1001 102 /home/app"),
                            (("--user", "55:66"), "55 66 /")]:
        assert sh(ana, WHO, *options, image=IMAGE).split() == answer.split()
    assert sh(ana, WHO).split() == ["0", "0", "/root"]
    assert sh(ana, WHO, image="test/app-home").split() == ["1234", "0", "/opt/app"]
    first = broker.records(event="run")[0]
    assert (first["identity"], first["as_user"]) == ("image", "app")


def test_that_user_has_no_capability_and_owns_what_is_theirs(ana):
    assert status_of(sh(ana, "cat /proc/self/status", image=IMAGE))["CapPrm"] == "0" * 16
    script = "echo more >>/opt/app/own; touch ~/a /workspace/a /made/a; ! touch /etc/a 2>/dev/null"
    ana.ok("run", "-w", "/made", IMAGE, "sh", "-ec", script)


def test_an_agent_edits_the_checkout_while_root_installs(ana, project):
    ana.user.own(project / "old", "old\n").chmod(0o600)
    ana.ok("start", "--name", "box", "-v", f"{project}:/p", "-w", "/p/sub", IMAGE)
    result = in_box(ana, "stat -c %u:%g ../old; echo new >>../old; echo made >new")
    assert (result.stdout, result.stderr) == ("1000:1001\n", "")
    assert (project / "old").read_text() == "old\nnew\n"
    for path in (project / "sub", project / "sub/new"):
        assert (path.stat().st_uid, path.stat().st_gid) == (ana.user.uid, ana.user.uid)
    assert in_box(ana, "touch /bin/installed; echo $HOME", "-u", "root").stdout == "/root\n"


@pytest.mark.parametrize("user", ["app", "root", "other"])
def test_no_user_of_it_can_do_more_to_a_host_file_than_the_caller(ana, ben, project, user):
    ben.user.own(project / "bens", "private").chmod(0o600)
    (project / "roots").write_text("private")
    (project / "roots").chmod(0o600)
    ana.ok("start", "--name", "box", "-v", f"{project}:/p", IMAGE)
    for script in ("cat /p/bens", "cat /p/roots", "chmod 777 /p/bens",
                   "touch /p/a && chown 5 /p/a"):
        assert in_box(ana, script, "-u", user).returncode
    assert {path.stat().st_uid for path in project.glob("a")} <= {ana.user.uid}


def test_the_guard_holds_for_that_user(ana, project):
    ana.shell("git init -q", cwd=project)
    ana("run", "--mount-cwd", IMAGE, "sh", "-c",
        "echo x >.git/hooks/pre-commit; echo {} >.mcp.json; touch s; chmod 4755 s", cwd=project)
    assert not (project / ".git/hooks/pre-commit").exists() and not (project / ".mcp.json").exists()
    assert (project / ".mcp.json.set-aside").exists()
    assert (project / "s").stat().st_mode & 0o7777 == 0o755


def test_a_workspace_and_a_credential_file_are_in_that_users_home(ana):
    hosts = ana.user.own(ana.home / ".config/gh/hosts.yml", "token\n")
    hosts.chmod(0o600)
    assert sh(ana, "cat ~/.config/gh/hosts.yml && touch ~/.config/x", "--credential-file", hosts,
              image=IMAGE) == "token\n"
    sh(ana, "echo kept >~/note", "--workspace", "w", image=IMAGE)
    assert sh(ana, "cat ~/note", "--workspace", "w", image=IMAGE) == "kept\n"


def test_the_terminal_is_that_users_and_keeps_its_state(ana):
    term = Terminal(ana, IMAGE)
    term("export KEPT=1; cd /opt/app")
    for _ in range(2):
        assert term("id -u; echo $KEPT $PWD").split() == ["1000", "1", "/opt/app"]
    assert term("id -u", "--user", "other").split()[-1] == "7"


def test_an_unknown_user_runs_nothing(ana, project):
    for user in ("absent", "app:absent", "70000"):
        refused(ana("run", "--user", user, "-v", f"{project}:/p", IMAGE, "touch", "/p/ran"),
                "wrong-identity")
        assert ana("run", "--user", user, IMAGE, "true").returncode == 126
    assert not os.listdir(project)


def test_only_where_the_profile_allows_and_otherwise_it_is_said(new_broker):
    ana = new_broker().client("ana")
    for user in ("image", "app"):
        assert "user: [caller, root, image]" in refused(ana("run", "--user", user, IMAGE, "true"),
                                                        "user-not-allowed")
    for result in (ana("run", IMAGE, "id", "-u"), docker(ana, "run", IMAGE, "id", "-u")):
        assert result.stdout == f"{ana.user.uid}\n" and "USER is 'app'" in result.stderr
    assert ana("run", "--user", "caller", IMAGE, "true").stderr == ""


def test_a_reload_that_takes_it_away_stops_the_sandbox(broker, ana):
    ana.ok("start", "--name", "box", IMAGE)
    broker.reload(policy())
    assert wait_for(lambda: broker.records(event="stop"), "the stop")[0]["cause"] == "policy"


def test_docker_honours_it_wherever_the_profile_lists_it(new_broker):
    ana = new_broker(policy(user=["caller", "image"])).client("ana")
    for options, uid in [((), 1000), (("-u", "root"), 0), (("-u", "other"), 7)]:
        assert docker(ana, "run", *options, IMAGE, "id", "-u").stdout == f"{uid}\n"
    assert docker(ana, "run", "busybox", "id", "-u").stdout == f"{ana.user.uid}\n"


def test_the_callers_own_number_sees_owners_as_the_image_has_them(world, engine, ana, project):
    uid = ana.user.uid
    engine.import_image(images.busybox(world, FILES, owners={"opt/app": uid}), "test/useradd")
    result = docker(ana, "run", "-u", f"{uid}:{uid}", "-v", f"{project}:/p", "test/useradd", "sh",
                    "-ec", "stat -c %u /etc/ssh/ssh_config.d/a.conf; touch /opt/app/a /p/a; id -u")
    assert result.stdout.split() == ["0", str(uid)] and (project / "a").stat().st_uid == uid


def test_a_spare_is_for_one_user(new_broker):
    ana = new_broker(policy(user=["image"], spares=1)).client("ana")
    mount = ("-v", f"{ana.user.own(ana.home / 'projects/app')}:/p")
    spare = with_spare(ana, *mount, image=IMAGE)
    assert sh(ana, "stat -c %u /p", "--user", "other", *mount, image=IMAGE) == "7\n"
    assert not taken(ana, spare)
    assert sh(ana, "stat -c %u /p", *mount, image=IMAGE) == "1000\n" and taken(ana, spare)


def test_a_built_images_user(new_broker):
    builder = Builder(new_broker(policy(user=["image"], network=["none"], own_images={
        "count": 5, "size": "1g"})).client("ana"))
    builder.build(f"FROM {IMAGE}\nUSER other\n")
    assert builder.client.ok("run", "mine", "id", "-u") == "7\n"
    builder.client.ok("start", "--name", "box", "mine")
    assert json.loads(builder.docker("inspect", "box").stdout)[0]["Config"]["User"] == "other"
