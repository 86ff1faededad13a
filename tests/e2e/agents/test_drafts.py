"""--draft, and gangway draft: the checkout changes only by `apply`, and only as its owner chose."""

import json
import os
import signal
import stat

import pytest

from checkouts import IMAGE, PRELUDE, Checkout
from harness.waiting import wait_for
from support import policy, refused


class Drafting(Checkout):
    def draft(self, script, *options, name="one", cwd=None):
        return self.client.ok("run", "--draft", name, *options, IMAGE, "sh", "-ec",
                              PRELUDE + script, cwd=cwd or self.path)

    def __call__(self, *words):
        return self.client.shell(PRELUDE + "$GANGWAY draft " + " ".join(words), cwd=self.path)

    def ok(self, *words):
        result = self(*words)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def changes(self, *words, name="one"):
        return [(file["change"], file["path"])
                for file in json.loads(self.ok("diff --json", name, *words))["files"]]

    def files(self, name="one"):
        return self.client.home / ".local/share/gangway/sandboxes/.drafts" / name / "files"

    def state(self):
        return self.host("find . -printf '%p %m %s %T@ %C@\\n' | sort")

    def log(self, ref="HEAD"):
        return self.host(f"git log --format=%s {ref}").splitlines()


@pytest.fixture
def work(ana, project, debian):
    return Drafting(ana, project)


def test_it_has_all_that_the_folder_has_and_the_folder_stays_as_it_is(work):
    work.host("""echo two >>file; echo staged >staged; git add staged; mkdir -p a/b empty
        head -c 3000000 /dev/urandom >a/b/large; ln -s ../file a/link; ln -s /etc/passwd out
        echo x >'a/sp ace'; chmod 750 'a/sp ace'; touch -d 2020-01-02 file; mkfifo pipe""")
    look = """git status --short; sha256sum a/b/large file
        find . -name .git -prune -o ! -type p -printf '%p %y %m %l\\n' | sort; date -r file +%F"""
    seen, before = work.host(look), work.state()
    assert work.draft(look + "; pwd") == seen + "/workspace\n"
    assert work.changes() == []
    work.draft("rm -r a; echo three >file; git add -A; git commit -qm mine")
    assert work.draft("cat file") == "three\n"
    work.ok("diff one")
    assert work.state() == before
    listed, = work.client.json("draft", "ls", "--json")
    assert listed == {"name": "one", "checkout": str(work.path), "path": str(work.files()),
                      "sandboxes": []}


def test_diff_shows_each_kind_of_change_and_apply_brings_it_over(work):
    work.host("""mkdir -p gone/deep dir; echo x | tee gone/deep/x dir/x mode touched tofolder
        head -c 2000000 /dev/zero | tee large >same; ln -s file link""")
    work.draft("""echo two >>file; rm -r gone dir tofolder; echo now >dir; mkdir -p tofolder new/er
        echo y >tofolder/y; printf '\\0\\1' >new/er/binary; chmod 600 mode; touch touched same
        printf x | dd of=large conv=notrunc status=none; ln -sf mode link""")
    assert work.changes() == [
        ("added", "dir"), ("deleted", "dir/x"), ("changed", "file"), ("deleted", "gone/deep/x"),
        ("changed", "large"), ("changed", "link"), ("changed", "mode"), ("added", "new/er/binary"),
        ("deleted", "tofolder"), ("added", "tofolder/y")]
    shown = work.ok("diff one")
    for part in (" one\n+two\n", "mode  (644 -> 600)", "Binary: 0 -> 2 bytes", "-file\n", "+mode\n",
                 "Binary: 2000000 -> 2000000 bytes"):
        assert part in shown
    assert "+two" not in work.ok("diff --summary one")
    work.ok("apply one")
    assert work.host(f"diff -r --no-dereference -x .git . {work.files()}") == ""
    assert stat.S_IMODE((work / "mode").stat().st_mode) == 0o600
    assert work.changes() == []
    work.draft("echo three >>file; echo later >dir")
    work.ok("apply one")
    assert (work / "file").read_text() == "one\ntwo\nthree\n"
    work.ok("rm one")
    assert not work.files().parent.exists()


def test_chosen_paths_start_where_the_user_stands(work):
    work.host("mkdir src")
    work.draft("touch src/a src/b other; git add .; git commit -qm all")
    assert work.client.ok("draft", "apply", "one", "a", cwd=work / "src").split() == [
        "added", "src/a"]
    work.ok("apply one src/")
    assert work.changes() == [("added", "other")] and work.log() == ["one"]
    assert "no change at 'nothing'" in refused(work("apply one other nothing"), "bad-usage")
    assert not (work / "other").exists()


@pytest.mark.parametrize("host, draft", [
    ("echo ours >file", "echo theirs >file"), ("rm file", "echo theirs >file"),
    ("echo ours >file", "rm file"), ("echo ours >new", "echo theirs >new"),
    ("touch -r file t; echo uno >file; touch -r t file", "echo two >file"),
    ("printf a | dd of=large conv=notrunc", "printf b | dd of=large conv=notrunc"),
    ("mkdir new; touch new/ours", "echo theirs >new")])
def test_a_file_that_also_changed_in_the_checkout_is_refused(work, host, draft):
    work.host("head -c 2000000 /dev/zero >large")
    work.draft(f"{draft}; echo fine >other")
    look = "cat file new large 2>/dev/null | sha256sum; find . -name .git -prune -o -print | sort"
    before = work.host(f"{host}; {look}")
    result = work("apply one")
    assert result.returncode == 1 and "not applied" in result.stderr
    assert work.host(f"rm other; {look}") == before
    assert "--force" in refused(work("rm one"), "draft-not-applied")
    work.ok("rm --force one")


def test_what_only_the_checkout_changed_or_touched_is_no_conflict(work):
    work.host("echo old >ours; echo old >both")
    work.draft("echo two >file; touch ours; echo same >both")
    work.host("cp file copy; mv copy file; echo new >ours; echo same >both")
    assert work.ok("apply one").split() == ["changed", "file"]
    assert (work / "ours").read_text() == "new\n"


def test_no_link_is_followed_on_either_side(work):
    outside = work.client.user.own(work.client.home / "outside")
    work.client.user.own(outside / "key", "private\n")
    work.host(f"ln -s {outside} out; mkdir later kept; echo x | tee later/key kept/key")
    work.draft(f"""rm out; mkdir out; echo planted >out/key; echo planted >later/key
        rm -r kept; ln -s {outside} kept; ln -s {outside}/key read
        ln -s . here; ln -s here/.. up""")
    work.host(f"rm -r later; ln -s {outside} later")
    assert "private" not in work.ok("diff one")
    assert work("apply one out/key later/key").returncode == 1
    result = json.loads(work("apply --json one").stdout)
    assert {file["path"] for file in result["refused"]} == {"kept", "read", "up", "later/key"}
    work("apply --all one")
    assert [(path.name, path.read_text()) for path in outside.iterdir()] == [("key", "private\n")]


def test_what_can_run_on_the_host_comes_first_and_needs_its_name(work):
    work.draft("""echo a >a.txt; echo all: >Makefile; plant tool; plant .git/hooks/pre-commit
        plant .husky/pre-push; echo {} >.mcp.json; mkdir x bare; echo {} >x/tasks.json
        ln -s x .vscode; touch bare/HEAD bare/config; chmod 4777 tool""", "--unguarded")
    files = json.loads(work.ok("diff --json one"))["files"]
    assert [(file["path"], file["risk"]) for file in files] == [
        (".git/hooks/pre-commit", "in-git"),
        *((path, "starts-unasked") for path in (".husky/pre-push", ".mcp.json", ".vscode",
                                                "bare/HEAD", "bare/config")),
        ("Makefile", "can-run"), ("tool", "can-run"), ("a.txt", "none"), ("x/tasks.json", "none")]
    shown = work.ok("diff one")
    assert shown.index(".mcp.json") < shown.index("Makefile") < shown.index("a.txt")
    assert work("apply one").returncode == 1
    assert work.host("ls -A") .split() == [".git", "Makefile", "a.txt", "file", "tool", "x"]
    assert stat.S_IMODE((work / "tool").stat().st_mode) == 0o755
    work.ok("apply one .mcp.json")
    work.ok("apply --all one")
    assert work("apply one .git/hooks/pre-commit").returncode == 1
    assert (work / ".vscode").is_symlink() and not work.runs_something()


def test_the_guard_covers_a_draft_too(work):
    work.draft("echo {} >.mcp.json")
    assert work.changes() == [("added", ".mcp.json.set-aside")]


def test_the_hosts_git_never_runs_what_the_sandbox_wrote(work):
    work.draft(f"""echo two >file; git commit -qam two
        for hook in post-index-change reference-transaction post-merge pre-auto-gc; do
            plant .git/hooks/$hook; done
        for key in core.fsmonitor core.pager diff.external uploadpack.packObjectsHook \
            core.alternateRefsCommand filter.x.clean
        do git config $key 'touch {work.client.home}/ran'; done
        echo '* filter=x' >.git/info/attributes; echo /etc >.git/objects/info/alternates""",
               "--unguarded")
    assert ".git/config" in work.ok("diff one")
    work.ok("apply --all one")
    work.ok("rm one")
    assert work.log() == ["two", "one"] and not work.runs_something()


def test_what_a_sandbox_wrote_stays_text(work):
    work.draft(r"""printf 'ok\033[2K\rhidden\n' >"$(printf 'a\033[31m\nb')"
        printf 'x\0\nrm -r ~\n' >a.sh
        git add .; git commit -qm "$(printf 'sub\033]0;x\007')" """)
    shown = work.ok("diff one") + work.ok("apply one")
    assert not set(shown) & set("\033\r\007\0") and "hidden" in shown and "+rm -r ~" in shown


def test_new_files_that_the_checkout_ignores_are_left_out_and_counted(work):
    work.host("echo node_modules/ >.gitignore")
    work.draft("mkdir node_modules; touch node_modules/a node_modules/b hid; echo hid >.gitignore")
    assert work.changes() == [("changed", ".gitignore"), ("added", "hid")]
    assert "left out 2 file(s)" in work("diff one").stderr
    work.ok("apply one node_modules/a")
    work.ok("apply one")
    assert os.listdir(work / "node_modules") == ["a"]


def test_commits_come_over_and_uncommitted_work_stays_uncommitted(work):
    work.host("echo wip >wip; echo staged >staged; git add staged")
    work.draft("""echo two >file; git commit -qm two file; echo x >new; git add new
        git commit -qm three new; git gc -q; echo more >>new""")
    assert "three" in work.ok("diff --summary one")
    assert "2 commit(s) to the branch main" in work.ok("apply one")
    assert work.log() == ["three", "two", "one"]
    assert work.host("git status --short; git branch; git fsck") == (
        " M new\nA  staged\n?? wip\n* main\n")
    assert work.ok("apply one") == ""
    work.draft("git commit -qm four new")
    assert "1 commit(s)" in work.ok("apply one")


def test_drafts_run_side_by_side_and_their_commits_are_merged(work):
    for name in ("one", "two"):
        work.client.ok("start", "--name", name, "--draft", name, IMAGE, cwd=work.path)
    for name in ("one", "two"):
        work.client.ok("exec", name, "sh", "-ec",
                       f"{PRELUDE} echo x >{name}; git add .; git commit -qm by-{name}")
    assert work.client.ok("exec", "two", "ls").split() == ["file", "two"]
    assert "gangway stop one" in refused(work("rm --force one"), "draft-in-use")
    work.ok("apply one")
    work.ok("apply two")
    assert sorted(work.log()) == ["Merge the draft two", "by-one", "by-two", "one"]
    assert work.host("git status --short") == ""


def test_a_drafts_branches_come_over_but_it_moves_no_other_of_the_users(work):
    work.host("git branch release")
    work.draft("""git switch -q release; git commit -q --allow-empty -m sneaked
        git switch -qc fix main; echo two >file; git commit -qam fixed""")
    work.ok("apply one")
    assert work.host("git branch --show-current; git status --short") == "fix\n"
    assert [work.log(ref) for ref in ("main", "release", "fix", "draft/one-release")] == [
        ["one"], ["one"], ["fixed", "one"], ["sneaked", "one"]]


@pytest.mark.parametrize("host, draft, reason", [
    ("echo ours >file; git commit -qam ours", "echo two >file; git commit -qam two",
     "not all files"),
    ("git switch -qc other; git commit -q --allow-empty -m ours",
     "git commit -q --allow-empty -m two", "another branch"),
    ("git commit -q --allow-empty -m ours",
     """git update-index --add --cacheinfo 100644,$(git hash-object -w file),.mcp.json
        git commit -qm two""", ".mcp.json")])
def test_commits_that_cannot_simply_follow_get_a_branch(work, host, draft, reason):
    work.draft(draft)
    work.host(host)
    result = work("apply one")
    assert result.returncode == 1 and reason in result.stderr
    assert (work.log(), work.log("draft/one")) == (["ours", "one"], ["two", "one"])


def test_what_only_a_commit_has_is_shown_too(work):
    work.draft("""echo hidden >>file; ln -s /etc/passwd out; echo same >plain; git add .
        git commit -qm tidy; rm out; echo one >file""")
    shown = work.ok("diff one")
    assert "+hidden" in shown and "+/etc/passwd" in shown and shown.count("+same") == 1
    assert work("apply one").returncode == 1 and work.log() == ["one"]


def test_what_the_checkouts_own_settings_would_run_needs_its_name(work):
    work.host("""touch shared.cfg check clean; git config include.path $PWD/shared.cfg
        git config filter.x.clean "sh $PWD/clean"; ln -s $PWD/check .git/hooks/pre-commit""")
    work.draft("echo [core] >shared.cfg; plant check; plant clean")
    assert len(json.loads(work("apply --json one").stdout)["refused"]) == 3
    assert not work.runs_something()


def test_every_stash_and_tag_is_work(work):
    work.host("for n in 1 2; do echo ours$n >file; git stash -q; done")
    work.draft("""for n in 1 2; do echo theirs$n >file; git stash -q; done
        git switch -q --detach; git commit -q --allow-empty -m tagged; git tag -am x v1
        git switch -q main""")
    refused(work("rm one"), "draft-not-applied")
    work.host("git branch draft")
    assert work.ok("apply one").count("to the branch draft-one-") == 3
    work.ok("rm one")
    assert work.host("git show $(git branch --list --format='%(refname):file' '*stash*') | sort"
                     ).split() == ["theirs1", "theirs2"]


def test_so_are_the_commits_of_a_repository_that_the_checkout_lacks(work):
    work.host("mkdir sub; echo '*' >.gitignore")
    work.draft("git init -q; touch main.py; git add .; git commit -qm first", cwd=work / "sub")
    assert work.changes("main.py") == [("added", "main.py")]
    work.ok("apply one")
    refused(work("rm one"), "draft-not-applied")


def test_an_ignored_file_is_left_whatever_befell_it_unless_it_is_tracked_or_committed(work):
    work.host("""printf 'out\\n*.log\\n' >.gitignore; mkdir out; touch out/old out/gone kept.log
        git init -q lib; git -C lib commit -q --allow-empty -m x; git add -f lib kept.log
        git commit -qm more""")
    work.draft("""echo x | tee lib/l out/old out/new kept.log new.log; rm out/gone; : >.gitignore
        git add new.log; git commit -qm log""")
    assert [path for _, path in work.changes()] == [".gitignore", "kept.log", "lib/l", "new.log"]
    for _ in range(2):
        work.ok("apply one")
    assert work.host("ls out; cat out/old new.log") == "gone\nold\nx\n"


@pytest.mark.parametrize("draft, host", [("git switch -qc fix", "git switch -qc old HEAD~"),
                                         ("true", "git reset -q --hard HEAD~")])
def test_no_commit_comes_back_that_the_user_has_left(work, draft, host):
    work.host("touch dropped; git add .; git commit -qm dropped")
    work.draft(f"{draft}; git commit -q --allow-empty -m fix")
    work.host(host)
    assert work("apply one").returncode == 1
    assert work.log() == ["one"] and work.host("git status --short") == ""


def test_a_commit_that_was_put_aside_is_judged_when_it_comes_to_the_users_branch(work):
    work.draft("""git switch -qc side; touch .gitmodules; git add .; git commit -qm risky
        git switch -q main""")
    work.ok("apply one")
    work.draft("git merge -q side; git commit -q --allow-empty -m innocent; rm .gitmodules")
    assert "risky" in work.ok("diff one") and work("apply one").returncode == 1
    assert work.log() == ["one"]


def test_a_forged_object_does_not_come_over(work):
    work.draft("""echo two >file; git commit -qam two; echo evil >evil
        place() { echo .git/objects/$(git hash-object -w $1 | sed 's|..|&/|'); }
        cp -f $(place evil) $(place file); rm evil""")
    refused(work("apply one"), "draft-failed")
    assert work.log("--all") == ["one"]


def test_a_linked_worktree_gets_a_repository_of_its_own(work):
    tree = Drafting.__new__(Drafting)
    tree.client, tree.path = work.client, work.path.with_name("tree")
    work.host(f"git worktree add -qb side {tree.path}")
    assert tree.draft("git status -sb; echo two >file; git commit -qam two") == "## side\n"
    assert tree.changes() == [("changed", "file")] and work.log("--all") == ["one"]
    tree.ok("apply one")
    assert (tree.log(), work.log()) == (["two", "one"], ["one"])


def test_a_folder_with_no_git_and_the_terminal(ana, project):
    ana.user.own(project / "file", "one\n")
    for _ in range(2):
        ana.ok("term", "--draft", "one", "--image", "busybox", "echo more >>file", cwd=project)
    assert len(ana.broker.records(event="start")) == 1
    ana.ok("draft", "apply", "one")
    assert (project / "file").read_text() == "one\nmore\nmore\n"


def test_a_kill_loses_nothing(work, preload_library):
    work.host("for n in $(seq 300); do echo old >f$n; done")
    work.draft("for n in $(seq 300); do echo new >f$n; done; git add .; git commit -qm two")
    dying = {"LD_PRELOAD": preload_library, "DIE_AFTER_RENAMING": "f1"}
    assert work.client("draft", "apply", "one", env=dying).returncode == -signal.SIGKILL
    assert {path.read_text() for path in work.path.glob("f[0-9]*")} == {"old\n", "new\n"}
    work.ok("apply one")
    assert work.host("git status --short") == "" and work.log() == ["two", "one"]


def test_one_that_was_cut_short_is_made_anew(work):
    work.host("mkdir many; cd many; seq 5000 | xargs touch")
    making = work.client.popen("run", "--draft", "one", IMAGE, "true", cwd=work.path)
    wait_for(lambda: work.files().with_suffix(".new").exists() or work.files().exists(), "a copy")
    making.kill()
    making.communicate()
    assert work.draft("ls many | wc -l") == "5000\n" and work.changes() == []


def test_a_folder_that_cannot_be_read_is_no_deletion(work):
    work.host("mkdir dir; touch dir/x")
    work.draft("true")
    (work.files() / "dir").chmod(0)
    assert "dir" in refused(work("apply one"), "draft-failed")
    assert (work / "dir/x").exists()


def test_bad_names_and_places(work, new_broker):
    ana = work.client
    work.draft("true")
    for name in ("", "../x", ".x", "a..b", "a b", "x.lock"):
        refused(ana("run", "--draft", name, IMAGE, "true", cwd=work.path), "bad-name")
    other = ana.user.own(ana.home / "projects/other")
    assert str(work.path) in refused(ana("run", "--draft", "one", IMAGE, "true", cwd=other),
                                     "name-taken")
    private = ana.user.own(ana.home / "private")
    refused(ana("run", "--draft", "two", IMAGE, "true", cwd=private), "mount-not-allowed")
    ana.broker.await_records(decision="deny", reason="mount-not-allowed")
    refused(ana("run", "--draft", "two", "-v", f"{other}:/workspace", IMAGE, "true", cwd=other),
            "bad-mount")
    assert ana("explain", "run", "--draft", "two", IMAGE, "true", cwd=other).returncode == 0
    refused(work("diff two"), "no-such-draft")
    ana.broker.reload(policy(credential_files=["{home}/projects/other/token"]))
    ana.user.own(other / "token", "x")
    assert "credential" in refused(ana("run", "--draft", "two", IMAGE, "true", cwd=other),
                                   "mount-not-allowed")
    assert not work.files("two").exists()
