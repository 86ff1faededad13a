"""Nothing that a sandbox writes into a mount starts a program on the host."""

import os
import re
import signal
import stat
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

import wire
from checkouts import IMAGE, PRELUDE, Checkout
from harness.mcp import Mcp
from harness.waiting import freeze, wait_for
from harness.world import check
from support import SECRET, docker_of, policy, refused, spares, taken

COMMIT = "git status; git commit --allow-empty -m next"
MONITOR = "'touch ~/ran; false'"
SUBMODULE = """git init -q ../lib; git -C ../lib commit -q --allow-empty -m one
    git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm lib"""
HUSKY = """git config core.hooksPath .husky/_; mkdir -p .husky/_; echo true >.husky/pre-commit
    printf '#!/bin/sh\\nsh .husky/pre-commit\\n' >.husky/_/pre-commit; chmod +x .husky/_/*"""
# What the owner has set up, what the sandbox does, and what the owner does next.
WAYS = {
    "hook": ("", "plant .git/hooks/pre-commit", COMMIT),
    "no-hooks-folder": ("rm -r .git/hooks", "plant .git/hooks/pre-commit", COMMIT),
    "hooks-folder-replaced": ("", "mv .git/hooks .git/old; plant .git/hooks/pre-commit", COMMIT),
    "git-folder-replaced": ("", "mv .git old; cp -r old .git; plant .git/hooks/pre-commit", COMMIT),
    "fsmonitor": ("", f"git config core.fsmonitor {MONITOR}", COMMIT),
    "appended": ("", "printf '[CORE]fsMonitor=touch ~/ran' >>.git/config", COMMIT),
    "linked-config": ("", "ln .git/config c; printf '[core]fsmonitor=touch ~/ran' >>c", COMMIT),
    "hooks-path": ("", "plant x/pre-commit; git config core.hooksPath x", COMMIT),
    "include": ("", f"git config -f x core.fsmonitor {MONITOR}; git config include.path ../x",
                COMMIT),
    "included-file": ("git config include.path ../shared",
                      f"git config -f shared core.fsmonitor {MONITOR}", COMMIT),
    "commondir": ("", f"""cp -r .git x; git config -f x/config core.fsmonitor {MONITOR}
                  echo ../x >.git/commondir""", COMMIT),
    "worktree-config": ("git config extensions.worktreeConfig true",
                        f"git config --worktree core.fsmonitor {MONITOR}", COMMIT),
    "filter": ("", """git config filter.x.clean 'touch ~/ran; cat'; echo two >file
               echo '* filter=x' >.gitattributes""", "git add file"),
    "ssh-command": ("", """git remote add origin ssh://nowhere.invalid/r
                    git config core.sshCommand 'touch ~/ran; false'""", "git fetch"),
    "alias": ("", "git config alias.st '!touch ~/ran'", "git st"),
    "git-file": ("", f"""mv .git x; git config -f x/config core.fsmonitor {MONITOR}
                 echo 'gitdir: x' >.git""", COMMIT),
    "git-symlink": ("", "cp -r .git x; mv .git old; plant x/hooks/pre-commit; ln -s x .git",
                    COMMIT),
    "owners-hooks-path": ("git config core.hooksPath tools/hooks", "plant tools/hooks/pre-commit",
                          COMMIT),
    "global-hooks-path": ("git config --global core.hooksPath .githooks",
                          "plant .githooks/pre-commit", COMMIT),
    "husky": (HUSKY, "plant x; mv -f x .husky/pre-commit || plant .husky/_/pre-commit", COMMIT),
    "symlinked-hook": ("printf '#!/bin/sh\\n' >check; chmod +x check\n"
                       "ln -s ../../check .git/hooks/pre-commit", "plant check", COMMIT),
    "owners-script": ("mkdir bin; printf '#!/bin/sh\\n' >bin/m; chmod +x bin/m\n"
                      "git config core.fsmonitor bin/m", "plant bin/m", COMMIT),
    "submodule-config": (SUBMODULE, f"git -C lib config core.fsmonitor {MONITOR}", COMMIT),
    "submodule-hook": (SUBMODULE, "plant .git/modules/lib/hooks/pre-commit", f"cd lib; {COMMIT}"),
    "nested": ("", f"""git init -q a/b; cd a/b; git commit -q --allow-empty -m one
               cd ../..; git add a/b; git -C a/b config core.fsmonitor {MONITOR}""", COMMIT),
    "nested-hook": ("", "git init -q a/b; plant a/b/.git/hooks/pre-commit", f"cd a/b; {COMMIT}"),
    "moved-in": ("", """git init -q /tmp/x; plant /tmp/x/.git/hooks/pre-commit; mv /tmp/x hidden
                 mv hidden x""", f"cd x; {COMMIT}"),
    "locked": ("", "git init -q /tmp/x; plant /tmp/x/.git/hooks/pre-commit; mv /tmp/x x; chmod 0 x",
               f"chmod 700 x; cd x; {COMMIT}"),
    "bare": ("", "git init -q --bare x; plant x/hooks/pre-receive", "git push x main"),
    "rebase": ("git commit -q --allow-empty -m two",
               "GIT_SEQUENCE_EDITOR='sed -i \"1i break\\\\nexec touch ~/ran\"' git rebase -i HEAD~",
               "git rebase --continue"),
    "strategy": ("echo two >file; git commit -qam two",
                 """GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -if HEAD~; plant git-merge-x/y
                 git commit --allow-empty -m 3; echo x/y >.git/rebase-merge/strategy""",
                 "git rebase --continue"),
    "dispatcher": ("""git config core.hooksPath hooks; mkdir -p hooks/d; cd hooks
                   printf '#!/bin/sh\\nfor h in hooks/d/*; do $h; done' >pre-commit
                   chmod +x pre-commit""",
                   "plant hooks/d/a; plant hooks/d/b.set-aside; plant hooks/d/c.sample", COMMIT),
}


@pytest.fixture
def checkout(ana, project, debian):
    return Checkout(ana, project)


def guard_of(client):
    """The process of the one sandbox's guard."""
    variable = f"GANGWAY_SOCKET={client.broker.socket}\0".encode()
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cmdline").read_bytes() == b"gangway\0--guard\0" and (
                    variable in (process / "environ").read_bytes()):
                found.append(process)
    guard, = found
    assert guard.stat().st_uid == client.user.uid
    return int(guard.name)


@pytest.mark.parametrize("way", WAYS)
def test_nothing_runs_on_the_host_unless_unguarded(ana, debian, way):
    before, script, after = WAYS[way]
    for name, options in (("guarded", []), ("open", ["--unguarded"])):
        checkout = Checkout(ana, ana.user.own(ana.home / "projects" / name / "app"))
        checkout.host(before)
        result = checkout.run(script, *options)
        assert checkout.runs_something(after) == bool(options), result.stderr
        assert options or "[set-aside]" in result.stderr or "Read-only" in result.stderr or (
            "resource busy" in result.stderr), result.stderr
    assert [r.get("unguarded") for r in ana.broker.records(event="run")] == [None, True]


@pytest.mark.parametrize("name", [".mcp.json", ".claude/settings.json", ".vscode/tasks.json",
                                  "sub/.cursor/mcp.json", ".claude/hooks/deep/start.sh"])
def test_new_settings_are_set_aside_named_and_on_record(checkout, audit, name):
    result = checkout.run(f"plant {name}")
    assert f"{checkout / name} as" in result.stderr
    assert not (checkout / name).exists()
    assert "touch" in (checkout / f"{name}.set-aside").read_text()
    record, = checkout.broker.records(event="guard")
    assert record["sandbox_id"] == checkout.broker.records(event="run")[0]["sandbox_id"]
    assert record["actions"] == [{"action": "set-aside", "path": str(checkout / name),
                                  "to": f"{checkout / name}.set-aside"}]
    assert name in audit("list", "--event", "guard")
    checkout.host(f"cp {name}.set-aside {name}")
    assert checkout.run("true").stderr == "" and (checkout / name).exists()


def test_the_owners_version_is_never_lost(checkout):
    checkout.host("""mkdir -p .claude sub/.claude
        echo mine | tee .claude/settings.local.json sub/.claude/settings.json
        git config alias.mine '!true'""")
    config = (checkout / ".git/config").read_text()
    result = checkout.run(f"""echo theirs >.claude/settings.local.json
        git config core.pager {MONITOR}
        echo theirs >sub/.claude/settings.json""")
    assert "Read-only" in result.stderr and "put the earlier one back" in result.stderr
    assert checkout.host("cat {.,sub}/.claude/*.json") == "mine\nmine\n"
    assert (checkout / "sub/.claude/settings.json.set-aside").read_text() == "theirs\n"
    assert (checkout / ".git/config").read_text() == config
    checkout.run("echo again >sub/.claude/settings.json")
    assert checkout.host("cat sub/.claude/*.set-aside | sort") == "again\ntheirs\n"


def test_what_the_owner_has_deleted_is_not_put_back(checkout):
    checkout.broker.reload(policy(spares=1))
    checkout.host("echo old >.mcp.json")
    checkout.run("true")
    checkout.host("rm .mcp.json")
    assert "[set-aside]" in checkout.run("echo new >.mcp.json").stderr
    assert not (checkout / ".mcp.json").exists()


def test_a_symlink_that_is_set_aside_leads_nowhere(checkout):
    checkout.run("mkdir -p .claude/skills own; ln -s ../../own .claude/skills/x")
    assert (checkout / ".claude/skills/x.set-aside").read_text() == "../../own"


def test_files_that_come_into_force_stay_only_if_they_are_the_owners(checkout):
    checkout.host("""rm -rf .git; mkdir -p a/.vscode; echo mine >a/.vscode/tasks.json
        git init -q b; echo mine >b/.pre-commit-config.yaml""")
    checkout.run("plant c/.mcp.json; plant b/.git/hooks/pre-commit; git init -q")
    assert checkout.host("cat a/.vscode/* b/.pre*") == "mine\nmine\n"
    assert {path for _, path in checkout.actions()} == {"b/.git/hooks/pre-commit", "c/.mcp.json"}


def test_tracked_settings_stop_no_merge_and_may_be_checked_out_again(checkout):
    checkout.host("""echo 1 >.mcp.json; git add .; git commit -qm one; git checkout -qb other
        echo 2 >.mcp.json; git commit -qam two; git checkout -q main""")
    result = checkout.run("git clone -q . copy && git worktree add -q tree && plant vendor/a/.exrc")
    assert (result.returncode, result.stderr) == (0, "")
    assert checkout.run("git merge -q other").returncode == 0
    assert checkout.host("cat .mcp.json .mcp.json.set-aside") == "1\n2\n"


def test_an_unfinished_rebase_can_go_on(checkout):
    checkout.host("for n in 2 3; do echo $n >file; git commit -qam $n; done")
    checkout.run("git rebase -f -x false HEAD~2")
    assert checkout.host("git rebase --continue >&2; git log --format=%s") == "3\n2\none\n"


def test_the_sandboxs_git_prunes_no_worktree_of_the_owners(checkout):
    checkout.host("for tree in ../outside inside; do git worktree add -q $tree; done")
    main = checkout.path
    for checkout.path in (main, main.with_name("outside")):
        assert checkout.run("git worktree prune && git gc -q").returncode == 0
    checkout.host(f"git status; git -C {main}/inside status")


@pytest.mark.parametrize("identity", ["caller", "root"])
def test_no_setuid_bit_is_left(checkout, identity):
    checkout.host("cp /bin/true mine; chmod 4755 mine")
    result = checkout.run("""cp /bin/true a; chmod 4755 a; mkdir -p d/e; cp a d/e/b
        chmod 2755 d/e/b; chmod g+s d""", "--user", identity)
    assert [stat.S_IMODE((checkout / name).stat().st_mode) for name in ("a", "d/e/b", "mine")] == [
        0o755, 0o755, 0o4755]
    assert (checkout / "d").stat().st_mode & stat.S_ISGID and "setuid" in result.stderr
    assert set(checkout.actions()) == {("setuid-removed", "a"), ("setuid-removed", "d/e/b")}


def test_a_background_jobs_write_is_set_aside_while_it_runs(checkout):
    checkout.start()
    checkout.exec(f"""until test -e go; do sleep 0.01; done
        git config core.fsmonitor {MONITOR}; sleep 600""", "-d")
    checkout.host("touch go")
    wait_for(lambda: checkout.actions() == [("set-aside", ".git/config")], "the record")
    assert not checkout.runs_something()
    assert "[set-aside]" in checkout.exec("true").stderr
    assert checkout.exec("true").stderr == ""


def test_a_write_through_a_mapping_is_found(checkout):
    checkout.host("git config core.xsmonitor 'touch ~/ran'")
    checkout.start()
    checkout.exec("""python3 -c 'import mmap, time
f = open(".git/config", "r+b"); m = mmap.mmap(f.fileno(), 0)
m[m.find(b"xsmonitor")] = ord("f"); time.sleep(600)'""", "-d")
    wait_for(checkout.actions, "the record")
    assert not checkout.runs_something()


def test_a_note_that_nobody_came_for_waits_for_the_next_sandbox(checkout):
    checkout.start()
    checkout.exec("until test -e go; do sleep 0.01; done; plant .mcp.json", "-d")
    checkout.host("touch go")
    wait_for(checkout.actions, "the record")
    checkout.broker.client("root").ok("stop", "--all", "--owner", "ana")
    wait_for((checkout.client.home / ".local/state/gangway/guard-notes").exists, "the notes")
    assert "from an earlier sandbox: set aside" in checkout.run("true").stderr


@pytest.mark.parametrize("is_busy", [False, True])
@pytest.mark.parametrize("identity", ["caller", "root"])
def test_the_owners_own_edits_are_left_alone(checkout, identity, is_busy):
    checkout.host("mkdir .vscode; echo 1 >.vscode/settings.json")
    checkout.start("--user", identity)
    if is_busy:
        checkout.exec("while :; do date >log; git log >/dev/null; done", "-d")
        wait_for((checkout / "log").exists, "the job")
    checkout.host("""plant .git/hooks/pre-commit; git config alias.st '!git status'
        echo 2 >.mcp.json; echo 3 >>.mcp.json; sed -i s/1/4/ .vscode/settings.json; git init -q sub
        plant sub/.git/hooks/post-commit; git -C sub config core.editor vi""")
    assert checkout.exec("true").stderr == ""
    assert checkout.client("stop", "box").stderr == "" and checkout.actions() == []
    assert checkout.host("cat .mcp.json .vscode/*; git config alias.st") == "2\n3\n4\n!git status\n"
    assert checkout.runs_something()


def test_everyday_git_works_with_no_word(checkout):
    checkout.host("git init -q --bare remote.git; echo remote.git >.git/info/exclude")
    result = checkout.run("""set -e; git config user.name Ana; git config pull.rebase true
        echo two >file; git commit -qam two; git checkout -qb topic; echo new >new; git add new
        git commit -qm three; git remote add origin "$PWD/remote.git"; git push -qu origin topic
        git fetch -q; git checkout -q main; git merge -q topic; git rebase -q topic; git tag v1
        git branch -m trunk; git stash -q; git gc -q; git clone -q remote.git -b topic clone
        git worktree add -q tree -b side; git -C tree commit -q --allow-empty -m four
        git -c protocol.file.allow=always submodule -q add -b topic "$PWD/remote.git" a.github.io
        git init -q --bare --shared shared.git
        git worktree remove tree; rm -rf clone""")
    assert (result.returncode, result.stderr) == (0, "") and checkout.actions() == []
    assert checkout.host("git log --format=%s; git config branch.topic.remote") == (
        "three\ntwo\none\norigin\n")


def test_a_linked_worktree_works_and_its_repository_is_guarded(checkout):
    checkout.host("git worktree add -q ../tree -b side")
    main, checkout.path = checkout.path, checkout.path.with_name("tree")
    result = checkout.run("""set -e; echo two >file; git commit -qam two; git checkout -qb other
        git init -q --bare /tmp/remote; git remote add origin /tmp/remote
        git push -qu origin other; git fetch -q""")
    assert (result.returncode, result.stderr) == (0, "")
    assert checkout.host("git log -1 --format=%s @{upstream}") == "two\n"
    assert checkout.host("git log -1 --format=%s side; git branch --show-current") == "two\nother\n"
    assert checkout.run(f"test -e {main}/file").returncode == 1
    checkout.run(f"""plant $(git rev-parse --git-common-dir)/hooks/pre-commit
        git config core.fsmonitor {MONITOR}; git init -q /tmp/x; echo 'gitdir: /tmp/x' >.git""")
    assert not checkout.runs_something(f"{COMMIT}; cd {main}; {COMMIT}")
    assert checkout.host("git log -1 --format=%s") == "next\n"


def test_a_git_file_cannot_bring_another_repository_in(checkout):
    checkout.host("mkdir ../other; echo \"gitdir: $PWD/.git\" >../other/.git")
    main, checkout.path = checkout.path, checkout.path.with_name("other")
    assert checkout.run(f"test -e {main}/.git").returncode == 1


def test_a_mount_above_or_inside_a_checkout(checkout):
    checkout.host("git config core.hooksPath tools/hooks; mkdir tools")
    for source, script in (("..", "app/.git/hooks/pre-commit"), ("tools", "hooks/pre-commit")):
        result = checkout.client("run", "-v", f"{checkout / source}:/w", IMAGE, "sh", "-c",
                                 f"{PRELUDE} plant /w/{script}")
        assert "[set-aside]" in result.stderr
    checkout.host("git config --unset core.hooksPath")
    assert not checkout.runs_something(f"{COMMIT}; git -c core.hooksPath=tools/hooks commit")


@pytest.mark.parametrize("line", ["docker", "term", "mcp"])
def test_every_command_line_is_guarded(checkout, line):
    ana, script = checkout.client, f"git config core.fsmonitor {MONITOR}"
    if line == "docker":
        ana.program = ana.program.with_name("gangway-docker")
        told = ana("run", "--rm", "-v", f"{checkout.path}:/w", "-w", "/w", IMAGE, "sh", "-c",
                   script)
    elif line == "term":
        told = ana("term", "--image", IMAGE, "--mount-cwd", script, cwd=checkout.path)
    else:
        server = ana.popen("mcp", "--image", IMAGE, "--mount-cwd", cwd=checkout.path,
                           stdin=subprocess.PIPE, text=False)
        told = Mcp(server).call("shell", command=script)
        server.communicate()
    assert "[set-aside]" in str(told) and not checkout.runs_something()


def test_a_sandbox_that_keeps_trying_is_ended(checkout):
    result = checkout.run("while :; do echo x >.mcp.json; sleep 0.01; done")
    assert "it kept writing" in refused(result, "sandbox-ended")
    assert not (checkout / ".mcp.json").exists()
    assert wait_for(lambda: checkout.broker.records(event="stop"), "it")[0]["cause"] == "guard"


def test_no_sandbox_outlives_its_guard(checkout):
    checkout.start()
    os.kill(guard_of(checkout.client), signal.SIGKILL)
    assert wait_for(lambda: checkout.broker.records(event="stop"), "it")[0]["cause"] == "guard"


def test_nor_one_that_never_stops_talking(ana, project):
    docker_of(ana).ok("run", "-d", "-v", f"{project}:/p", "--health-cmd", "false",
                      "--health-interval", "1ms", "busybox", "sleep", "600")
    wait_for(lambda: "unhealthy" in docker_of(ana).ok("ps"), "its news")
    os.kill(guard_of(ana), signal.SIGKILL)
    assert wait_for(lambda: ana.broker.records(event="stop"), "it")[0]["cause"] == "guard"


def test_a_mount_that_is_moved_ends_its_sandbox(checkout):
    checkout.start()
    checkout.host("mv ../app ../moved")
    assert wait_for(lambda: checkout.broker.records(event="stop"), "it")[0]["cause"] == "guard"


def test_the_guard_works_through_a_restart_of_the_broker(checkout):
    checkout.start()
    checkout.exec("until test -e go; do sleep 0.01; done; plant .mcp.json", "-d")
    assert checkout.broker.stop() == 0
    checkout.host("touch go")
    wait_for((checkout / ".mcp.json.set-aside").exists, "the guard")
    checkout.broker.start()
    wait_for(lambda: checkout.actions() == [("set-aside", ".mcp.json")], "the record")
    assert "[set-aside]" in checkout.exec("true").stderr
    os.kill(guard_of(checkout.client), signal.SIGKILL)
    assert wait_for(lambda: checkout.broker.records(event="stop"), "it")[0]["cause"] == "guard"


def test_a_sandbox_outlives_a_broker_that_is_slow_to_answer_its_guard(checkout):
    checkout.start()
    checkout.exec("until test -e go; do sleep 0.01; done; plant .mcp.json", "-d")
    broker, guard = checkout.broker, guard_of(checkout.client)
    freeze(guard)
    assert broker.stop() == 0
    freeze(broker.start().process.pid)
    try:
        os.kill(guard, signal.SIGCONT)
        wait_for(lambda: re.search(rf"LISTEN +[1-9].*pid={broker.process.pid},",
                                   check("ss", "-Hxlp")), "its request to wait")
        checkout.host("touch go")
        wait_for((checkout / ".mcp.json.set-aside").exists, "the guard")
    finally:
        broker.process.send_signal(signal.SIGCONT)
    wait_for(lambda: checkout.actions() == [("set-aside", ".mcp.json")], "the record")
    assert checkout.exec("true").returncode == 0 and not broker.records(event="stop")


def test_a_spare_is_guarded_and_sees_what_the_owner_did_since(checkout):
    checkout.broker.reload(policy(spares=1))
    checkout.run("true")
    spare, = spares(checkout.client, 1)
    checkout.host("git config alias.mine '!true'; mkdir new")
    result = checkout.run(f"git config core.fsmonitor {MONITOR}; plant new/.mcp.json")
    assert taken(checkout.client, spare) and result.stderr.count("[set-aside]") == 2
    assert not checkout.runs_something() and checkout.host("git config alias.mine") == "!true\n"


def test_a_path_stays_text_and_shows_no_credential(checkout, audit):
    result = checkout.run("plant \"$(printf 'a\\033[2J\\nb')/$NPM_TOKEN/.mcp.json\"", "-e",
                          f"NPM_TOKEN={SECRET}")
    assert "/[redacted]/.mcp.json" in checkout.actions()[0][1]
    assert "[set-aside]" in result.stderr and "\033" not in result.stderr + audit("list")


def test_covers_stay_inside_the_mounts_and_apart(ana, ben, project):
    inner = ana.user.own(project / "a" / "b")
    secret = ben.user.own(ben.home / "secret", "")
    (project / "link").symlink_to(ben.home)

    def ask(*covers):
        return wire.ask(ana, wire.request(mounts=[wire.mount_of(project, "/p")], covers=covers))

    assert ask(("/p/a/b", inner, None)) == "done"
    for covers in ([("/p/a/b", inner, None), ("/p/a", inner.parent, None)],
                   [("/p", project, None)] * 2, [("/etc/passwd", secret, "text")],
                   [("/p/../etc", inner, None)], [("/p/a", inner.parent, "text")]):
        assert ask(*covers) == "bad-request"
    for cover in (("/p/link/secret", secret, None), ("/p/a", inner, None)):
        assert ask(cover) == "mount-changed"


def test_a_guards_record_is_only_its_callers_word(checkout, ben):
    checkout.start()
    theirs = checkout.client.json("ps", "--json")[0]["id"]

    def report(client, name):
        return wire.ask(client, wire.message(wire.GUARD, name, 1, "/a", "/b", [], 0))

    assert report(checkout.broker.client("guest"), "0" * 64) == "no-grant"
    assert report(ben, theirs) == "done"
    record = checkout.broker.records(event="guard")[-1]
    assert (record["user"], record["sandbox_gone"], record.get("sandbox_id")) == ("ben", True, None)
    for client in (ben, checkout.client):
        assert wire.ask(client, wire.message(wire.LEASE, theirs)) == "no-such-sandbox"
