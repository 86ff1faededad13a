"""`gangway mcp`: the protocol, and each tool."""

import json
import os
import signal
import subprocess
from pathlib import Path

import jsonschema
import pytest

from harness.mcp import META, Mcp
from harness.waiting import wait_for
from support import SECRET, children, policy, refused

VERSION = "io.modelcontextprotocol/protocolVersion"


class Checked(Mcp):
    """Holds each result against the schema that the server gave for it."""
    schemas = None

    def call(self, tool, **arguments):
        if not self.schemas:
            tools = self.ask("tools/list")["result"]["tools"]
            self.schemas = {each["name"]: each["outputSchema"] for each in tools}
        result = super().call(tool, **arguments)
        if "structuredContent" in result or not result["isError"]:
            jsonschema.validate(result["structuredContent"], self.schemas[tool])
        return result

    def ok(self, tool, **arguments):
        result = self.call(tool, **arguments)
        assert not result["isError"], result
        return result["structuredContent"]

    def fails(self, tool, **arguments):
        result = self.call(tool, **arguments)
        assert result["isError"], result
        return result["content"][0]["text"]

    def sh(self, command):
        return self.ok("shell", command=command)["output"]

    def sleepers(self):
        return int(self.sh("ps -o args | grep -c '^sleep 600$' || true"))


@pytest.fixture
def serve(new_broker):
    processes = []

    def start(client, *options, **more):
        processes.append(client.popen("mcp", "--network", "none", *options, text=False,
                                      stdin=subprocess.PIPE, **more))
        return Checked(processes[-1])

    yield start
    for process in processes:
        process.kill()
        process.communicate()


@pytest.fixture
def mcp(serve, ana):
    return serve(ana)


def initialize(mcp, version):
    return mcp.ask("initialize", None, protocolVersion=version, capabilities={},
                   clientInfo={"name": "test", "version": "1"})["result"]


def test_each_request_names_its_revision(mcp):
    found = mcp.ask("server/discover")["result"]
    assert found["supportedVersions"][0] == "2026-07-28" and found["capabilities"] == {"tools": {}}
    for result in (found, mcp.ask("tools/list")["result"]):
        assert (result["resultType"], result["cacheScope"]) == ("complete", "private")
        assert result["_meta"]["io.modelcontextprotocol/serverInfo"]["name"] == "gangway"
    error = mcp.ask("tools/list", {**META, VERSION: "2099-01-01"})["error"]
    assert (error["code"], error["data"]) == (
        -32022, {"supported": found["supportedVersions"], "requested": "2099-01-01"})
    for meta in (None, {VERSION: "2026-07-28"}):
        assert mcp.ask("tools/list", meta)["error"]["code"] == -32602
    assert [mcp.ask(method)["error"]["code"] for method in ("ping", "prompts/list")] == [-32601] * 2


def test_an_earlier_revision_is_agreed_by_a_handshake(mcp):
    for asked, agreed in [("2024-11-05", "2024-11-05"), ("2026-07-28", "2025-11-25"),
                          ("1999-01-01", "2025-11-25"), ("2025-06-18", "2025-06-18")]:
        assert initialize(mcp, asked)["protocolVersion"] == agreed
    mcp.write(b'{"jsonrpc":"2.0","method":"notifications/initialized"}')
    assert mcp.ask("ping", None)["result"] == {}
    result = mcp.ask("tools/call", None, name="shell", arguments={"command": "echo hi"})["result"]
    assert result["content"] == [{"type": "text", "text": "hi\n"}] and "resultType" not in result
    batch = json.dumps([{"jsonrpc": "2.0", "id": "a", "method": "ping"}, 7,
                        {"jsonrpc": "2.0", "method": "notifications/other"},
                        {"jsonrpc": "2.0", "id": "b", "method": "tools/list"}]).encode()
    mcp.write(batch)
    assert mcp.read()["error"]["code"] == -32600
    initialize(mcp, "2025-03-26")
    mcp.write(batch)
    assert [(each["id"], "result" in each) for each in mcp.read()] == [
        ("a", True), (None, False), ("b", True)]


def test_a_bad_message_gets_an_error_and_the_server_lives(mcp):
    head = b'{"jsonrpc":"2.0","method":"tools/call",'
    for line, code, number in [
            (b"{", -32700, None), (b'{"a":"\xff"}', -32700, None), (b"\0", -32700, None),
            (b"[" * 10000, -32700, None), (b"7", -32600, None), (b"[]", -32600, None),
            (b'{"id":1,"method":"ping"}', -32600, 1), (b'{"jsonrpc":"2.0","id":"x"}', -32600, "x"),
            (head + b'"id":null}', -32600, None), (head + b'"id":NaN}', -32600, None),
            (head + b'"id":2,"params":[]}', -32602, 2),
            (head + b'"id":4,"params":{"a":[' + b"{}," * 100000 + b"1]}}", -32600, 4),
            (head + b'"params":{"id":1,"a":"\\",' + b"}" * (9 << 20) + b'"}, "id": 3}', -32600, 3)]:
        mcp.write(line)
        answer = mcp.read()
        assert (answer["error"]["code"], answer.get("id")) == (code, number), line[:80]
    for params in ({"name": "nonsense"}, {}, {"name": "shell", "arguments": "ls"}):
        assert mcp.ask("tools/call", **params)["error"]["code"] == -32602
    for ignored in (b"", b" \r", b'{"jsonrpc":"2.0","id":9,"result":{}}', head + b'"params":1}'):
        mcp.write(ignored)
    mcp.write(b'\xef\xbb\xbf{"jsonrpc":"2.0","id":"saved","method":"ping"}\r')
    assert mcp.read() == {"jsonrpc": "2.0", "id": "saved", "result": {}}
    assert mcp.sh("echo alive") == "alive\n" and not mcp.others


def test_the_tools_say_what_the_sandbox_can_reach(serve, broker, ana):
    ana.user.own(ana.home / "docs")
    mcp = serve(ana, "-e", "GITHUB_TOKEN", "-v", f"{ana.home}/docs:/docs:ro", "--timeout", "20",
                env={"GITHUB_TOKEN": SECRET})
    tools = {tool["name"]: tool for tool in mcp.ask("tools/list")["result"]["tools"]}
    assert {name for name, tool in tools.items() if tool["annotations"]["readOnlyHint"]} == {
        "read_file", "list_jobs", "read_job"}
    for tool in tools.values():
        for key in ("inputSchema", "outputSchema"):
            jsonschema.Draft202012Validator.check_schema(tool[key])
    for words in ("busybox:latest", "Network: none", "/docs (read-only; the host's /",
                  "GITHUB_TOKEN", "at most 20s"):
        assert words in tools["shell"]["description"]
    assert SECRET not in str(tools) and not broker.records(event="start")


def test_the_shell_is_terms_with_its_state_and_record(serve, broker, ana):
    ana.user.own(ana.home / ".config/gangway/config.yaml", "terminal: {docker_forward_evn: [A]}")
    mcp = serve(ana, "--task", "t", "-e", "GITHUB_TOKEN", "-w", "/tmp", "--max-output", "1k",
                env={"GITHUB_TOKEN": SECRET})
    first = mcp.call("shell", command="mkdir d; cd d; A=1; echo $GITHUB_TOKEN; echo e >&2; exit 3")
    assert first["isError"] and first["content"][0]["text"].startswith(
        f"{SECRET}\ne\n[exit status 3; the shell is in /tmp/d]\n[gangway: warning: ")
    assert "did you mean docker_forward_env" in first["structuredContent"]["notes"][0]
    assert mcp.ok("shell", command="echo $A", timeout=None) == {
        "output": "1\n", "returncode": 0, "cwd": "/tmp/d", "timed_out": False, "truncated": False}
    assert ana.ok("term", "--task", "t", "--as-is", "echo $A") == "1\n"
    assert mcp.ok("shell", command="echo $A $PWD", reset=True)["output"] == "/tmp\n"
    long = mcp.ok("shell", command="seq 100000")
    assert long["truncated"] and len(long["output"]) <= 1024 and long["output"].endswith("100000\n")
    record = broker.records(event="exec")[0]
    assert (record["shell"], record["sandbox"], record["env"][0]["name"]) == (
        True, "term-t", "GITHUB_TOKEN")
    assert "timed out after 0.2s" in mcp.fails("shell", command="sleep 600", timeout=0.2)


def test_no_argument_widens_what_the_server_was_started_with(serve, broker, ana):
    mcp = serve(ana, "--timeout", "5", env={"GITHUB_TOKEN": SECRET})
    for key, value in {"network": "bridge", "env": ["GITHUB_TOKEN"], "user": "root"}.items():
        assert f"no argument '{key}'" in mcp.fails("shell", command="true", **{key: value})
    for background in (False, True):
        assert "up to 5 seconds" in mcp.fails("shell", command=":", timeout=6,
                                              background=background)
    for arguments, words in [({}, "needs the argument 'command'"), ({"command": 1}, "a string"),
                             ({"command": "a\0b"}, "NUL"), ({"command": "", "timeout": 0}, "from"),
                             ({"command": "", "background": "yes"}, "true or false")]:
        assert words in mcp.fails("shell", **arguments)
    assert not broker.records(event="exec")
    assert SECRET not in mcp.fails("shell", command="--network=bridge; env; false")
    mcp.ok("read_job", job=mcp.ok("shell", command=":", background=True)["job"], wait=60)
    assert [record["timeout"] for record in broker.records(event="exec")] == [5, 5]
    assert [record["network"] for record in broker.records(event="start")] == ["none"]


def test_a_refusal_and_an_outage_are_told_to_the_model(serve, new_broker):
    broker = new_broker(policy(limits={"timeout": "1m"}))
    ana = broker.client("ana")
    denied = serve(ana, "--image", "alpine")
    assert "image-not-allowed" in denied.ask("tools/list")["result"]["tools"][0]["description"]
    for tool, arguments in [("shell", {"command": ":"}), ("read_file", {"path": "a"}),
                            ("shell", {"command": ":", "background": True})]:
        assert 'images: ["alpine"]\nNothing ran' in denied.fails(tool, **arguments)
    assert denied.ok("list_jobs")["jobs"] == []
    mcp = serve(ana)
    assert "timeout up to 1m" in mcp.fails("shell", command=":", timeout=61)
    mcp.sh("A=kept")
    job = mcp.ok("shell", command="sleep 600", background=True)["job"]
    broker.stop()
    down = mcp.call("shell", command=":")["structuredContent"]
    assert down["error"]["code"] == "broker-unavailable"
    lost = mcp.ok("read_job", job=job, wait=60)
    assert lost["state"] == "lost" and "[broker-lost]" in lost["notes"][0]
    broker.start()
    assert mcp.sh("echo $A") == "kept\n"
    refused(ana("mcp", "-t"), "bad-usage")


def test_calls_overlap_and_report_progress(mcp):
    meta = {**META, "progressToken": "p"}
    waiting = mcp.send("tools/call", meta, name="shell",
                       arguments={"command": "until [ -e go ]; do sleep 0.05; done; echo went"})
    progress = [mcp.read()["params"] for _ in range(2)]
    assert progress[0]["progress"] < progress[1]["progress"] and progress[0]["progressToken"] == "p"
    mcp.write(json.dumps({"jsonrpc": "2.0", "id": waiting, "method": "ping"}).encode())
    assert "still under way" in mcp.answer(waiting)["error"]["message"]
    many = [mcp.begin("shell", command=f"V{n}={n}; echo $V{n}") for n in range(80)]
    assert [mcp.answer(number)["result"]["content"][0]["text"] for number in many] == [
        f"{number}\n" for number in range(80)]
    mcp.sh("touch go")
    assert mcp.answer(waiting)["result"]["content"][0]["text"] == "went\n"
    assert mcp.sh("set | grep -c '^V[0-9]'") == "80\n"


def test_cancelling_kills_every_descendant_and_gets_no_answer(broker, mcp):
    number = mcp.begin("shell", command="trap '' TERM INT; setsid sleep 600 & sleep 600")
    wait_for(lambda: mcp.sleepers() == 2, "the command")
    mcp.cancel(number)
    mcp.cancel(999)
    wait_for(lambda: mcp.sleepers() == 0, "its end")
    wait_for(lambda: broker.records(event="exit", cause="interrupted"), "its record")
    assert not mcp.others


@pytest.mark.parametrize("end", ["close", signal.SIGTERM, signal.SIGKILL])
def test_commands_and_jobs_end_with_the_server(serve, ana, end):
    mcp, other = serve(ana), serve(ana)
    mcp.ok("shell", command="sleep 600", background=True)
    mcp.begin("shell", command="sleep 600")
    wait_for(lambda: other.sleepers() == 2, "both")
    mcp.stdin.close() if end == "close" else mcp.process.send_signal(end)
    assert mcp.process.wait(30) == (0 if end == "close" else -end)
    mcp.process.stdin = None
    wait_for(lambda: other.sleepers() == 0, "their end")


def test_a_worker_that_is_killed_costs_at_most_its_call(mcp):
    def kill_workers():
        for pid in children(mcp.process).values():
            os.kill(pid, signal.SIGKILL)
            wait_for(lambda: not Path(f"/proc/{pid}/fd/0").exists(), "its end")

    mcp.sh("A=1")
    kill_workers()
    assert mcp.sh("echo $A") == "1\n"
    number = mcp.begin("shell", command="sleep 600")
    mcp.ask("server/discover")
    kill_workers()
    assert "was killed" in mcp.answer(number)["result"]["content"][0]["text"]
    assert mcp.sh("echo $A") == "1\n"


def test_piped_requests_are_answered_and_only_protocol_is_on_stdout(ana):
    ana.user.own(ana.home / ".config/gangway/config.yaml", "terminal: {other: 1}")
    ana.ok("term", "--network", "none", "true")
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call",
               "params": {"_meta": META, "name": "shell", "arguments": {"command": "echo a; cat"}}}
    result = ana("mcp", "--network", "none", input=json.dumps(request))
    assert json.loads(result.stdout)["result"]["content"][0]["text"] == "a\n"
    assert "'other'" in result.stderr


def test_a_client_that_reads_late_loses_nothing(mcp):
    text = "x" * 90000
    mcp.ok("write_file", path="f", content=text)
    numbers = [mcp.begin("shell", command=f": {text}; cat f") for _ in range(30)]
    assert {mcp.answer(number)["result"]["content"][0]["text"] for number in numbers} == {text}


def test_background_jobs(serve, broker, ana):
    mcp = serve(ana, "--idle", "2s", "--max-output", "1k")
    mcp.sh("cd /tmp; A=1; mkfifo go")
    job = mcp.ok("shell", background=True,
                 command=r"echo $A $PWD; A=2; cd /; printf '\303'; read x </tmp/go; "
                         r"printf '\251'; seq 1000; exit 7 # done")["job"]
    wait_for(lambda: mcp.ok("list_jobs")["jobs"][0]["unread_bytes"], "its first output")
    early = mcp.ok("read_job", job=job, wait=3)
    assert (early["state"], early["output"]) == ("running", "1 /tmp\n")
    mcp.sh("echo >go")
    late = mcp.ok("read_job", job=job, wait=60)
    assert (late["state"], late["returncode"], late["truncated"]) == ("exited", 7, True)
    assert late["output"].startswith("é1\n") and late["output"].endswith("\n1000\n")
    assert mcp.ok("stop_job", job=job)["output"] == "" and mcp.sh("echo $A $PWD") == "1 /tmp\n"
    assert broker.records(event="exit", status=7) and len(broker.records(event="start")) == 1

    stubborn = mcp.ok("shell", command="trap '' TERM; setsid sleep 600 & sleep 600",
                      background=True)
    wait_for(lambda: mcp.sleepers() == 2, "the job")
    assert mcp.ok("stop_job", job=stubborn["job"])["state"] == "stopped" and mcp.sleepers() == 0
    detached = mcp.ok("shell", command="sleep 600 &", background=True)["job"]
    wait_for(lambda: mcp.sleepers() == 1, "the job")
    assert mcp.ok("stop_job", job=detached)["state"] == "stopped" and mcp.sleepers() == 0
    timed = mcp.ok("shell", command="sleep 600", background=True, timeout=0.1)["job"]
    assert mcp.ok("read_job", job=timed, wait=60)["state"] == "timed-out"
    assert "no job 'job9'" in mcp.fails("read_job", job="job9")


def test_jobs_are_bounded(mcp):
    running = [mcp.ok("shell", command="sleep 600", background=True)["job"] for _ in range(16)]
    assert "stop_job" in mcp.fails("shell", command=":", background=True)
    mcp.ok("stop_job", job=running[0])
    for _ in range(40):
        last = mcp.ok("shell", command=":", background=True)["job"]
        mcp.ok("read_job", job=last, wait=60)
    listed = [job["job"] for job in mcp.ok("list_jobs")["jobs"]]
    assert len(listed) == 48 and listed[:15] == running[1:] and listed[-1] == last


def test_reading_and_writing_files(serve, broker, ana):
    mcp = serve(ana, "--max-output", "1k")
    text = "a 'b' \"c\" $(d) \\n é\r\nlast"
    mcp.sh("cd /tmp")
    assert mcp.ok("write_file", path="new/-f $x", content=text) == {
        "path": "/tmp/new/-f $x", "bytes": len(text) + 1, "created": True}
    assert mcp.sh("cat '/tmp/new/-f $x'") == text
    assert mcp.ok("read_file", path="new/-f $x")["content"] == text
    mcp.sh("echo old text >a; chmod 751 a; ln a hard; ln -s a soft; seq 1000 >~/n; mkfifo fifo; "
           r"printf 'caf\351' >latin; printf a >wide; yes é | head -999 | tr -d '\n' >>wide")
    assert not mcp.ok("write_file", path="soft", content="new")["created"]
    assert mcp.sh("cat hard; stat -c %a a") == "new751\n"
    part = mcp.ok("read_file", path="~/n", offset=10, limit=2)
    assert (part["content"], part["next_offset"]) == ("10\n11\n", 12)
    whole, part = "", {"next_offset": 1}
    while "next_offset" in part:
        part = mcp.ok("read_file", path="~/n", offset=part["next_offset"])
        whole += part["content"]
    assert whole.split() == [str(number) for number in range(1, 1001)]
    wide = mcp.ok("read_file", path="wide")
    assert wide["content"] == "a" + "é" * 511 and "was cut" in wide["notes"][0]
    assert mcp.ok("read_file", path="latin")["content"] == "caf\\xe9"
    for path, words in [("gone", "/tmp/gone: No such file"), ("new", "a directory"),
                        ("fifo", "not a regular file"), ("/bin/sh", "not text"), ("a\0b", "NUL")]:
        assert words in mcp.fails("read_file", path=path)
    assert "only 1000 line(s)" in mcp.fails("read_file", path="~/n", offset=1001)
    assert "Permission denied" in mcp.fails("write_file", path="/etc/x", content="")
    assert mcp.ok("write_file", path="large", content="\0" * 1000 + "x" * (5 << 20))["created"]
    assert mcp.sh("wc -c <large") == f"{1000 + (5 << 20)}\n"
    assert ["/.gangway/init", "write-file", "soft", "3"] in [
        record["argv"] for record in broker.records(event="exec")]


def test_a_relative_path_never_leads_into_another_directory(mcp):
    mcp.sh("echo outer >f; mkdir sub; cd sub; rmdir ../sub")
    assert "/workspace/sub, no longer exists" in mcp.fails("write_file", path="f", content="")
    assert mcp.ok("read_file", path="/workspace/f")["content"] == "outer\n"


def test_a_jobs_end_undoes_nothing_and_its_lock_holds_up_no_tool(serve, ana, debian):
    mcp = serve(ana, "--image", debian)
    filled = "declare -A m; for n in {1..300}; do m[key$n]=1; done; mkdir d; cd d; rmdir $PWD"
    for before in ("", filled):
        if before:
            mcp.sh(before)
        job = mcp.ok("shell", command="flock /tmp/f sh -c 'echo x >/tmp/f; sleep 600'; true",
                     background=True)["job"]
        wait_for(lambda: mcp.call("read_file", path="/tmp/f")["content"][0]["text"] == "x\n", "it")
        mcp.sh("rm /tmp/f; cd /usr; PATH=/new:$PATH; m[new]=7; "
               "kill $(grep -l ^sleep /proc/*/comm | tr -dc 0-9)")
        assert mcp.ok("read_job", job=job, wait=60)["returncode"] == 0
        assert mcp.sh("echo $PWD ${PATH%%:*} ${m[new]}; unset m; cd /tmp") == "/usr /new 7\n"


def test_file_tools_never_reach_the_host(ana, mcp):
    private = ana.user.own(ana.home / "private", SECRET)
    mcp.sh(f"ln -s {private} link")
    for path in (str(private), "link", f"../..{private}"):
        assert "No such file" in mcp.fails("read_file", path=path)
        mcp.call("write_file", path=path, content="changed")
        mcp.call("edit_file", path=path, old_text=SECRET, new_text="changed")
        mcp.sh(f"rm -f {private}")
    assert private.read_text() == SECRET


def test_editing_a_file(mcp):
    def edit(old, new, how=mcp.ok, **more):
        return how("edit_file", path="f", old_text=old, new_text=new, **more)

    mcp.ok("write_file", path="f", content="one\r\ntwo\r\none\r\n")
    assert "more than once (lines 1, 3)" in edit("one", "x", mcp.fails)
    assert "is not in /workspace/f" in edit("three", "x", mcp.fails)
    assert "not empty" in edit("", "x", mcp.fails) and "the same" in edit("two", "two", mcp.fails)
    mcp.ok("write_file", path="g", content="}\n}\n}\n")
    assert "(lines 1, 2)" in mcp.fails("edit_file", path="g", old_text="}\n}", new_text="")
    edit("one\ntwo", "1\n2\n$&")
    assert edit("\n", "", replace_all=True)["replacements"] == 4 and mcp.sh("cat f") == "12$&one"
    mcp.ok("write_file", path="f", content="".join(f"<{n}>" + " " * 50000 for n in range(30)))
    for number in [mcp.begin("edit_file", path="f", old_text=f"<{n}>", new_text=f"[{n}]")
                   for n in range(30)]:
        assert not mcp.answer(number)["result"]["isError"]
    assert mcp.sh("tr -d ' ' <f") == "".join(f"[{n}]" for n in range(30))


def test_an_edit_follows_the_line_ends_at_its_match(mcp):
    def edit(old, new, how=mcp.ok, **more):
        return how("edit_file", path="f", old_text=old, new_text=new, **more)

    mcp.ok("write_file", path="f", content="a=1\r\nb=2\r\nc=3\nd=4")
    edit("a=1\nb=2", "a=5\nx\nb=6")
    edit("6\nc=3\nd", "7\nc=8\nd")
    edit("=4", "=4\ne")
    assert "changes no byte" in edit("x\r\n", "x\n", mcp.fails, replace_all=True)
    assert mcp.sh("tr '\\r\\n' RN <f") == "a=5RNxRNb=7RNc=8Nd=4Ne"


def test_a_full_disk_costs_no_file_its_content(mcp):
    mcp.sh("cd /run; echo precious >f; cat /dev/zero >filler; true")
    for path in ("f", "new"):
        assert "No space left" in mcp.fails("write_file", path=path, content="x" * 100000)
    assert "No space left" in mcp.fails("edit_file", path="f", old_text="p", new_text="x" * 100000)
    assert mcp.sh("cat f; ls") == "precious\nf\nfiller\n"


def test_each_mounted_directory_has_a_task_of_its_own(serve, broker, ana):
    servers = [serve(ana, "--mount-cwd", cwd=ana.user.own(ana.home / "projects" / name))
               for name in "ab"]
    for mcp in servers * 2:
        mcp.sh("echo >>ran")
    assert [record["sandbox"][:11] for record in broker.records(event="start")] == [
        "term-mcp-a-", "term-mcp-b-"]
    assert servers[0].fails("write_file", path=f"{ana.home}/projects/a/d/f", content="").endswith(
        "in the sandbox it is /workspace/d/f")
    assert (ana.home / "projects/b/ran").read_text() == "\n\n"
