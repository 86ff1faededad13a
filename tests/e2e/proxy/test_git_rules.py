"""Git rules, with real git and git-lfs, and with requests that git would never make."""

import gzip
import hashlib
import json

import pytest

from harness.waiting import wait_for
from network import CLIENTS, TOKEN, network_policy, python, told
from support import SECRET, in_box, refused

RULE = {"repos": ["private/app", "private/moved", "acme/*"], "push": ["refs/heads/agent/*"]}
GIT = ("export GIT_AUTHOR_NAME=a GIT_AUTHOR_EMAIL=a@b GIT_COMMITTER_NAME=a GIT_COMMITTER_EMAIL=a@b;"
       "set -e; cd /workspace; ")
NONE, ONE, TWO = "0" * 40, "1" * 40, "2" * 40
PUSH = "/acme/app.git/git-receive-pack"


def held(*rules, host="git.test"):
    return {"API_TOKEN": {"rules": [rule if "host" in rule else {"host": host, "git": rule}
                                    for rule in rules]}}


@pytest.fixture
def forge(servers):
    servers.run(GIT.replace("/workspace", "/srv") + f"""
        grep -q x-access-token passwords || echo 'x-access-token:{{PLAIN}}{SECRET}' >>passwords
        rm -rf git/private; mkdir -p git/private; cd git/private; ln -s app.git App.git
        for name in app other; do
            git init -q --bare -b main $name.git; export GIT_DIR=$name.git
            git config receive.advertisePushOptions true
            git update-ref refs/heads/main $(git commit-tree -m first $(git mktree </dev/null))
            unset GIT_DIR
        done""")
    return lambda: dict(line.split()[::-1] for line in servers.run(
        "git -C /srv/git/private/app.git show-ref").splitlines())


@pytest.fixture
def cloned(forge, networked):
    def make(*rules, options=()):
        ana = networked(*TOKEN, *options, egress=["git.test"], held=held(*rules))
        assert git(ana, "git clone -q https://git.test/private/app.git .; "
                   "git commit -qm second --allow-empty").returncode == 0
        return ana
    return make


def git(ana, script):
    return in_box(ana, GIT + script)


def pushes(ana, decision="allow"):
    return [use["refs"] for use in ana.broker.records(event="use", decision=decision)
            if "refs" in use]


def test_a_push_moves_only_its_refs_and_each_is_on_record(cloned, forge):
    ana = cloned(RULE)
    first, second = git(ana, "git rev-parse HEAD~ HEAD").stdout.split()
    assert git(ana, "git push -q origin HEAD~:refs/heads/agent/a; "
               "git push -q origin HEAD:agent/a HEAD:agent/é").returncode == 0
    moved = {"refs/heads/main": first, "refs/heads/agent/a": second, "refs/heads/agent/é": second}
    assert forge() == moved
    assert pushes(ana) == [[{"ref": "refs/heads/agent/a", "old": NONE, "new": first}],
                           [{"ref": "refs/heads/agent/a", "old": first, "new": second},
                            {"ref": "refs/heads/agent/é", "old": NONE, "new": second}]]
    both = git(ana, "git push origin HEAD:agent/b HEAD:main")
    for line in ("remote: gangway: could not reach git.test:443: the credential may not push",
                 "[remote rejected] HEAD -> main (ref-not-allowed)",
                 "[remote rejected] HEAD -> agent/b (another ref was refused)"):
        assert both.returncode == 1 and line in both.stderr
    assert "agent/a (deletion-not-allowed)" in git(ana, "git push origin :agent/a").stderr
    assert "remote: gangway: " in git(ana, "git push -o merge origin HEAD:agent/c").stderr
    assert forge() == moved and len(pushes(ana)) == 2
    wait_for(lambda: len(pushes(ana, "deny")) >= 3, "the denials")
    assert [len(refs) for refs in pushes(ana, "deny")] == [2, 1, 1]


def test_rules_add_up_and_deletion_is_for_its_own_rules_refs(cloned, forge):
    ana = cloned(RULE, {"repos": ["private/app"], "push": ["refs/tags/*"], "delete": True},
                 {"repos": ["private/other"], "push": ["refs/*"], "delete": True})
    assert git(ana, "git tag v1; git push -q origin v1 HEAD:agent/a; git push -q origin :v1"
               ).returncode == 0
    assert told(git(ana, "git push origin :agent/a")) == [("git.test:443", "deletion-not-allowed")]
    assert told(git(ana, "git push origin main")) == [("git.test:443", "ref-not-allowed")]
    assert set(forge()) == {"refs/heads/main", "refs/heads/agent/a"}


def test_a_repository_in_any_spelling_and_no_other_even_by_a_redirect(cloned):
    ana = cloned(RULE)
    for name in ("app", "app.git/", "App.git"):
        assert git(ana, f"git ls-remote https://git.test/private/{name}; git push -q "
                   f"https://git.test/private/{name} HEAD:refs/heads/agent/a").returncode == 0
        assert told(git(ana, f"git push https://git.test/private/{name} main")) == [
            ("git.test:443", "ref-not-allowed")]
    for name in ("other.git", "other", "moved.git"):
        result = git(ana, f"git ls-remote https://git.test/private/{name}")
        assert told(result) == [("git.test:443", "repo-not-allowed")] and not result.stdout
        assert "remote: gangway: " in result.stderr
    assert {use["repo"] for use in ana.broker.records(event="use", decision="allow")} == {
        "private/app", "private/App"}


def test_a_large_push_from_a_shallow_clone_with_its_probe(cloned, forge):
    ana = cloned(RULE)
    assert git(ana, """git clone -q --depth 1 https://git.test/private/app.git s; cd s
        git rev-parse HEAD >.git/shallow; git config core.compression 0
        head -c 20000000 /dev/urandom >large; git add large; git commit -qm large
        """).returncode == 0
    assert "main (ref-not-allowed)" in git(ana, "git -C s push origin main").stderr
    assert git(ana, "git -C s push -q origin HEAD:agent/large").returncode == 0
    assert forge()["refs/heads/agent/large"] == pushes(ana)[0][0]["new"]
    assert ["refs" in use for use in ana.broker.records(event="use", method="POST")][-2:] == [
        False, True]


def test_repo_narrows_a_sandbox_and_never_widens_it(cloned):
    ana = cloned({**RULE, "repos": ["private/*"]}, options=("--repo", "Private/APP"))
    assert ana.json("ps", "--json")[0]["repos"] == ["Private/APP"]
    ana.broker.stop()
    ana.broker.start()
    other = "git ls-remote https://git.test/private/other.git"
    assert git(ana, "git fetch").returncode == 0
    assert told(git(ana, other)) == [("git.test:443", "repo-not-allowed")]
    ana.ok("run", *TOKEN, CLIENTS, *other.split())
    task = ("term", "--image", CLIENTS, *TOKEN)
    ana.ok(*task, other)
    assert "--repo was none, now private/app" in (again := ana(
        *task, "--repo", "private/app", other)).stderr and again.returncode
    ana.broker.reload(network_policy(["git.test"], held(RULE)))
    assert told(ana("run", *TOKEN, "--repo", "private/other", CLIENTS, *other.split())) == [
        ("git.test:443", "repo-not-allowed")]
    for name in ("private/*", "../x", "a b/c", "-x/y", ""):
        refused(ana("run", f"--repo={name}", CLIENTS, "true"), "bad-name")
    assert "narrow nothing" in refused(
        ana("run", "--profile", "bare", "--repo", "a/b", "busybox", "true"), "bad-usage")


def packet(line):
    return b"%04x%s" % (len(line) + 4, line)


def command(ref, old=ONE, new=TWO, capabilities=b"\0 report-status"):
    return packet(f"{old} {new} {ref}".encode() + capabilities)


GOOD, BAD, END = command("refs/heads/agent/a"), command("refs/heads/main"), b"0000PACK"
ZIPPED = "Content-Encoding: gzip\r\n"
LFS = "Content-Type: application/vnd.git-lfs+json\r\n"


@pytest.fixture
def arrives(networked, recorder):
    """Sends each (method and target, fields, body), and returns those that reached the host."""
    def send(requests, *rules, options=()):
        ana = send.ana = networked(*TOKEN, *options, held=held(*rules, host="api.test"))
        python(ana, f"""
for number, (line, fields, body) in enumerate({requests!r}):
    server = dial(443)
    server.sendall(f"{{line}} HTTP/1.1\\r\\nHost: api.test\\r\\nX-Number: {{number}}\\r\\n"
                   f"{{fields}}Api-Key: {{os.environ['API_TOKEN']}}\\r\\n"
                   "Transfer-Encoding: chunked\\r\\n\\r\\n".encode())
    for at in range(0, len(body), size := len(body) // 9 + 1):
        server.sendall(b"%x\\r\\n%s\\r\\n" % (len(body[at:at + size]), body[at:at + size]))
    server.sendall(b"0\\r\\n\\r\\n")
    while b" 100 " in server.recv(999):
        pass
""")
        got = {int(request.field("X-Number")): request for request in recorder.requests}
        assert all(request.body == requests[number][2] for number, request in got.items())
        return [requests[number] for number in got]
    return send


def test_all_commands_are_judged_before_the_credential_leaves(arrives):
    many = b"".join(command(f"refs/heads/agent/{n}", capabilities=b"") for n in range(999))
    plain = [GOOD + END, b"0000", packet(b"shallow " + ONE.encode() + b"\n") + GOOD + END,
             GOOD + many + END, command("refs/heads/agent/a", "1" * 64, "2" * 64) + END,
             command("refs/heads/agent/a", capabilities=b"\n") + END + bytes(2_000_000)]
    doubtful = [GOOD + BAD + END, GOOD + many + GOOD + END, many + BAD + END, b"0000" + BAD + END,
                GOOD, b"", GOOD + b"0001" + BAD + END, GOOD + b"0004" + BAD + END,
                command("refs/heads/agent/../main") + END, command("refs/heads/AGENT/a") + END,
                command("refs/heads/agent/a\nrefs/heads/main") + END, command("HEAD") + END,
                command("refs/heads/agent/a", new=NONE) + END, b" " + GOOD[1:] + END,
                command("refs/heads/agent/a", "1" * 64, "0" * 64) + END,
                command("refs/heads/agent/a", capabilities=b"\0\0 push-options") + END,
                GOOD + command("refs/heads/agent/b", capabilities=b"\0push-options") + END,
                packet(b"push-cert\0 report-status") + packet(b"\n") + BAD + END,
                packet(b"shallow " + ONE.encode()) * 12000 + BAD + END]
    allowed = [*((f"POST {PUSH}", "", body) for body in plain),
               *((f"POST {PUSH}", ZIPPED, gzip.compress(body)) for body in plain),
               (f"POST {PUSH}", "Expect: 100-continue\r\n", GOOD + END)]
    assert arrives([
        *allowed, *((f"POST {PUSH}", "", body) for body in doubtful),
        *((f"POST {PUSH}", ZIPPED, gzip.compress(body)) for body in doubtful),
        (f"POST {PUSH}", ZIPPED, gzip.compress(GOOD) + gzip.compress(BAD + END)),
        (f"POST {PUSH}", ZIPPED, gzip.compress(b"0000") + gzip.compress(BAD + END)),
        (f"POST {PUSH}", ZIPPED * 2, gzip.compress(GOOD + END)),
        (f"POST {PUSH}", "Content-Encoding: br\r\n", GOOD + END),
        (f"POST {PUSH}", "X-Original-URL: /other/app.git/git-receive-pack\r\n", GOOD + END),
    ], RULE) == allowed


def test_a_push_whose_record_could_not_mark_all_that_it_hides_does_not_leave(arrives):
    refs = b"".join(command(f"refs/heads/agent/{n}" + f"-AKIA{n:016}" * 9, capabilities=b"")
                    for n in range(999))
    assert arrives([(f"POST {PUSH}", "", GOOD + refs + END)], RULE) == []


def test_no_other_path_passes_for_gits(arrives):
    allowed = [(f"GET {path}/info/refs?service=git-upload-pack", "", b"")
               for path in ("/acme/app", "/ACME/App.GIT", "/deep/group/app.git", "/team/docs")]
    assert arrives([*allowed, *((line, "", BAD + END) for line in [
        "GET /acme/../other/app/info/refs", "GET /acme/%2e%2e/other/info/refs",
        "GET /acme//info/refs", "GET /acme/.git/info/refs", "GET /acme/x;/y/info/refs",
        "GET /acme/app.git/info/lfs/objects/..", "GET /team/secret/raw/docs/info/refs",
        "GET /teams/app/info/refs", "GET /team/docs/raw/main/info/refs",
        "POST /api/v1/repos/acme/app/contents/git-upload-pack",
        "POST /deep/app/-/create/main/git-upload-pack",
        "GET /acme/app.git/HEAD", "POST /acme/app/settings",
        "POST /acme/app.git/git-receive%2dpack", "POST /acme/app.git/GIT-RECEIVE-PACK",
        f"POST {PUSH}/", f"POST {PUSH}?/git-upload-pack", f"PUT {PUSH}",
        "POST /acme/app.git/git-upload-pack?service=git-receive-pack"])],
        {**RULE, "repos": ["acme/*", "*/docs", "team/*s", "deep/**", "ap**"]}) == allowed


def test_a_rule_with_no_push_uploads_nothing_to_lfs(arrives):
    batch = "POST /acme/app.git/info/lfs/objects/batch"
    allowed = [(batch, LFS, b'{"operation":"download","ref":{"name":"refs/heads/upload-it"}}'),
               ("GET /acme/app.git/info/lfs/objects/1f", "", b"")]
    assert arrives([
        *allowed, (batch, LFS, b'{"operation":"upload"}'),
        (batch, LFS, b'{"operation":"download","Operation":"UPLOAD"}'),
        (batch, LFS, b'{"operation":"\\u0075pload","x":"download"}'),
        (batch, "", b'operation=upload&x="download"'),
        (batch + "?operation=upload", LFS, b'{"operation":"download"}'),
        (batch, LFS, b'{"operation":"download",' + b" " * 600_000 + b'"operation":"upload"}'),
        ("PUT /acme/app.git/info/lfs/objects/1f/2", "", b"xx"),
        ("POST /acme/app.git/info/lfs/locks", LFS, b"{}"), (f"POST {PUSH}", "", GOOD + END),
    ], {"repos": ["acme/*"]}) == allowed


def test_other_rules_record_refs_too_and_repo_binds_their_paths(arrives):
    allowed = [(f"POST {PUSH}", "", BAD + END), (f"POST {PUSH}", "", packet(b"push-cert") + END),
               ("POST /repos/Acme/App/pulls", "", b"{}"), ("POST /user", "", b"")]
    assert arrives([*allowed, ("POST /acme/other.git/git-receive-pack", "", GOOD + END),
                    ("POST /repos/acme/other/pulls", "", b"{}")],
                   {"host": "api.test", "paths": ["/{owner}/{repo}/git-receive-pack", "/user",
                                                  "/repos/{owner}/{repo}/pulls"]},
                   options=("--repo", "acme/app")) == allowed
    plain, signed, *_ = arrives.ana.broker.records(event="use", decision="allow")
    assert plain["refs"] == [{"ref": "refs/heads/main", "old": ONE, "new": TWO}]
    assert signed["refs_incomplete"] and "refs_incomplete" not in plain


@pytest.mark.parametrize("options", [(), ("--repo", "acme/app")])
def test_what_a_server_might_take_for_a_push_is_marked_or_refused(arrives, options):
    ours = [("GET /acme/app/info/refs", "", b"")]
    others = [(line, "", BAD + END) for line in (
        "GET /acme/other/info/refs", "GET /acme/other/info/%72efs", f"POST {PUSH}?x",
        "POST /acme/other/git-receive%2dpack")]
    assert arrives(ours + others, {"host": "api.test", "methods": ["GET", "POST"]}, RULE,
                   options=options) == (ours if options else ours + others)
    uses = arrives.ana.broker.await_records(5, event="use")
    assert [use.get("refs_incomplete") for use in uses] == [None, None, None, True, True]


def test_git_lfs_uploads_and_downloads(networked, recorder):
    ana = networked(*TOKEN, held=held(RULE, host="api.test"))
    content, store = b"large\n", {}
    oid, base = hashlib.sha256(content).hexdigest(), "/acme/app.git/info/lfs"

    def guarded(serve):
        def route(request):
            request.read_body()
            if not request.field("Authorization"):
                return request.answer(b"", "401 No", 'LFS-Authenticate: Basic realm="x"\r\n')
            request.answer(serve(request), fields=LFS)
        return route

    def batch(request):
        action = {"href": f"https://api.test{base}/objects/{oid}",
                  "header": {"Authorization": request.field("Authorization")}}
        return json.dumps({"objects": [{"oid": oid, "size": len(content), "actions": {
            json.loads(request.body)["operation"]: action}}]}).encode()

    recorder.routes[f"{base}/objects/batch"] = guarded(batch)
    recorder.routes[f"{base}/locks/verify"] = guarded(lambda _: b"{}")
    recorder.routes[f"{base}/objects/{oid}"] = guarded(lambda r: store.setdefault(oid, r.body))
    result = git(ana, f"""git init -q; git remote add origin https://api.test/acme/app.git
        git lfs install --local >&2; git lfs track file >&2; echo large >file; git add .
        git commit -qm file; git lfs push --object-id origin {oid} >&2
        rm -r .git/lfs/objects; git show HEAD:file | git lfs smudge""")
    assert (result.stdout, told(result), store) == ("large\n", [], {oid: content}), result.stderr
    assert {use["method"] for use in ana.broker.records(event="use", repo="acme/app")} == {
        "POST", "PUT", "GET"}
