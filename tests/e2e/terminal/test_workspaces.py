"""Workspaces, the current directory, and the two identities at real work."""

import json
import os
import re
import zipfile
from pathlib import Path

import pytest

from harness.world import REMAPPED_ID, check
from support import in_box, policy, refused, sh, status_of


@pytest.mark.parametrize("user", ["caller", "root"])
def test_a_workspace_outlasts_its_sandbox(ana, user):
    ana.ok("start", "--name", "box", "--user", user, "--workspace", "w", "busybox")
    in_box(ana, "echo work >file; echo home >~/file; mkdir -p ro/d; ln -s ~ link; chmod 0 ro")
    refused(ana("workspace", "rm", "w"), "workspace-in-use")
    ana.ok("stop", "box")
    assert sh(ana, "cat /workspace/file ~/file", "--workspace", "w") == "work\nhome\n"
    assert sh(ana, "stat -fc %T /workspace ~", "--user", user) == "tmpfs\ntmpfs\n"
    path = Path(ana.ok("workspace", "path", "w").strip())
    assert (path / "file").read_text() == "work\n" and path.parent.stat().st_mode & 0o777 == 0o700
    kept = ana.user.own(ana.home / "kept" / "file", "")
    (path / "escape").symlink_to(kept.parent)
    ana.ok("workspace", "rm", "w")
    assert not path.parent.exists() and kept.exists()
    refused(ana("workspace", "path", "w"), "no-such-workspace")


def test_old_workspaces_are_listed_with_their_size_and_can_be_pruned(ana):
    for name in ("old", "read", "written", "busy", "closed"):
        sh(ana, "head -c 2097152 /dev/zero >a; ln a b; ln -s /usr out; mkdir d",
           "--workspace", name)
    ana.ok("start", "--workspace", "busy", "busybox")
    root = Path(ana.ok("workspace", "path", "old").strip()).parents[1]
    check("find", root, "-exec", "touch", "-hd", "40 days ago", "{}", "+")
    sh(ana, "cat a >/dev/null", "--workspace", "read")
    (root / "written/workspace/a").touch()
    (root / "closed/workspace/d").chmod(0)
    listed = {w["id"]: w for w in ana.json("workspace", "ls", "--json")}
    assert 2 << 20 <= listed["old"]["size"] < 3 << 20 and listed["closed"]["size_partial"]
    assert listed["old"]["last_used"] < listed["read"]["last_used"]
    assert re.search(r"^old +2\.\dm +(40d|39d)\d+h ago", ana.ok("workspace", "ls"), re.M)

    refused(ana("workspace", "prune"), "bad-usage")
    assert "1 of 5 workspace(s)" in ana.ok("workspace", "prune", "--before", "30d", "--dry-run")
    assert ana.json("workspace", "prune", "--before", "50d", "--json") == []
    result = ana("workspace", "prune", "--before", "30d", "--json")
    assert [w["id"] for w in json.loads(result.stdout)] == ["old"]
    assert "'busy', which is in use" in result.stderr and "'closed', since" in result.stderr
    assert sorted(os.listdir(root)) == ["busy", "closed", "read", "written"]


def test_one_that_was_moved_behind_a_symlink_is_judged_by_its_files(ana):
    sh(ana, "head -c 2097152 /dev/zero >a", "--workspace", "w")
    directory = Path(ana.ok("workspace", "path", "w").strip()).parent
    directory.symlink_to(directory.rename(ana.home / "elsewhere"))
    check("touch", "-hd", "40 days ago", directory)
    assert ana.json("workspace", "prune", "--before", "30d", "--json") == []
    assert ana.json("workspace", "ls", "--json")[0]["size"] >= 2 << 20


def test_every_id_gets_its_own_directory_inside_the_root(ana):
    ids = ["chat:42/7", "chat_42_7", "../x", "..", "x" * 5000, "x" * 5001, "é\n"]
    for workspace in ids:
        assert sh(ana, "ls; touch used", "--workspace", workspace) == ""
    listed = ana.json("workspace", "ls", "--json")
    root = ana.home / ".local/share/gangway/sandboxes"
    assert sorted(w["id"] for w in listed) == sorted(ids)
    assert {Path(w["path"]).parents[1] for w in listed} == {root}
    twin = next(name for name in os.listdir(root) if name.startswith("chat_42_7-"))
    assert sh(ana, "ls", "--workspace", twin) == ""


def test_what_is_at_workspace(ana, project):
    explicit = ana.user.own(ana.home / "projects/explicit/mark", "explicit").parent
    ana.user.own(project / "mark", "cwd")
    sh(ana, "printf kept >mark; printf ' home' >~/mark", "--workspace", "w")
    for options, expected in [(["--mount-cwd", "-v", f"{explicit}:/workspace"], "explicit home"),
                              (["--mount-cwd"], "cwd home"),
                              (["-v", f"{explicit}:/workspace/sub"], "kept home")]:
        assert sh(ana, "cat mark ~/mark", "--workspace", "w", *options, cwd=project) == expected


@pytest.fixture
def packages(ana, project):
    with zipfile.ZipFile(project / "greet-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("greet.py", "print('from the wheel')")
        wheel.writestr("greet-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: greet\n"
                       "Version: 1\n")
        wheel.writestr("greet-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("greet-1.dist-info/RECORD", "")
    control = "Package: greet\nVersion: 1\nArchitecture: all\nMaintainer: t\nDescription: t\n"
    ana.user.own(project / "deb/DEBIAN/control", control)
    ana.user.own(project / "deb/usr/bin/greet", "#!/bin/sh\necho from the deb\n").chmod(0o755)
    check("dpkg-deb", "-Zgzip", "--root-owner-group", "-b", project / "deb", project / "greet.deb")
    (project / "Packages").write_text(
        f"{control}Filename: greet.deb\nSize: {(project / 'greet.deb').stat().st_size}\n"
        f"SHA256: {check('sha256sum', project / 'greet.deb')[:64]}\n")
    return project


PIP = "pip install -q --no-index --break-system-packages *.whl"


def test_root_installs_packages(ana, debian, packages):
    script = f"""set -e; echo 'deb [trusted=yes] file:/workspace ./' >/etc/apt/sources.list
        rm -f /etc/apt/sources.list.d/*; (apt-get update && apt-get install -y greet) >&2
        {PIP}; cd /; greet; python3 -m greet; whoami"""
    output = sh(ana, script, "--user", "root", "--mount-cwd", image=debian, cwd=packages)
    assert output == "from the deb\nfrom the wheel\nroot\n"


def test_the_caller_has_a_name_and_a_home(ana, debian, packages):
    script = f"""set -e; whoami; git config --global user.email a@example.org; git init -q ~/r
        git -C ~/r commit -q --allow-empty -m x; git -C ~/r log --format=%an
        {PIP} --user; cd /; python3 -m greet"""
    assert sh(ana, script, "--mount-cwd", image=debian, cwd=packages) == (
        "ana\nana\nfrom the wheel\n")


def test_root_is_never_the_hosts(ana, engine):
    ana.ok("start", "--user", "root", "busybox")
    pid = engine.inspect(engine.containers()[0])["State"]["Pid"]
    assert status_of(Path(f"/proc/{pid}/status").read_text())["Uid"].split() == [
        str(REMAPPED_ID)] * 4


@pytest.mark.parametrize("options, advice", [
    ({"remap": False, "hide": None}, "userns-remap"), ({"hide": None}, "data root hidden"),
    ({"hide": 0o755}, "hidden/data"),
], ids=["plain", "open-data", "open-parent"])
def test_root_is_refused_with_advice_where_caller_works(new_broker, new_engine, options, advice):
    ana = new_broker(socket=new_engine(**options).socket).client("ana")
    project = ana.user.own(ana.home / "projects")
    volumes = ["-v", f"{project}:/a", "-v", f"{project}:/b:ro"]
    message = refused(ana("run", "--user", "root", *volumes, "busybox", "touch", "/a/root"),
                      "root-unavailable")
    assert advice in message and "--user caller" in message
    assert sh(ana, "touch /a/caller; ls /b", *volumes) == "caller\n"


def test_root_is_refused_where_a_mount_cannot_be_id_mapped(new_broker, mount):
    ana = new_broker(policy()).client("ana")
    project = ana.user.own(ana.home / "projects")
    mount("-t", "ramfs", "ramfs", project)
    words = ["-v", f"{project}:/p", "busybox", "true"]
    assert "ID-mapped" in refused(ana("run", "--user", "root", *words), "root-unavailable")
    assert ana("run", *words).returncode == 0
