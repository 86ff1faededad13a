"""`gangway term`: a task's sandbox, its shell state and its output."""

import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import images
from harness.waiting import wait_for
from harness.world import REPO
from support import SECRET, Terminal, policy, refused


def test_the_result(term):
    assert term.run("mkdir repo; cd repo && echo out && echo err >&2 && echo $# && false") == {
        "output": "out\nerr\n0\n", "returncode": 1, "cwd": "/workspace/repo", "timed_out": False,
        "truncated": False}
    plain = term.client(*term.words, "-i", "cat; printf %s $PWD >&2", input="in ")
    assert (plain.stdout, plain.stderr) == ("in /workspace/repo", "")


def test_state_survives_every_way_of_ending(term):
    for number, (ending, status) in enumerate([
            ("exit 3", 3), ("set -e; false; export A=no", 1), ("exec >/dev/null 2>&1", 0),
            ("trap 'echo bye' EXIT", 0), ("set -ua; exec 3>/dev/null 9>&3; PATH=$PATH", 0)]):
        answer = term.run(f"mkdir /tmp/{number}; cd /tmp/{number}; export A={number}; {ending}")
        assert (answer["returncode"], answer["output"]) == (status, "bye\n" * ("bye" in ending))
        assert term("echo $A $PWD") == f"{number} /tmp/{number}\n"
    assert term.run("if then")["returncode"] == 2
    assert "gangway" not in term("set -x; true") + term("env")
    term("unset A HOSTNAME")
    term("true")
    assert term("env | grep -c -e ^HOSTNAME= -e ^A=") == "0\n"


def test_values_come_back_exactly_and_are_never_run(term):
    value = "a'b\"c\n$(touch /tmp/ran) `touch /tmp/ran` \\ é\n"
    term('export KEPT="$V_IN"', "-e", f"V_IN={value}")
    term("true")
    assert term('printf %s "$KEPT"; ls /tmp') == value


def test_the_text_is_passed_whole_and_output_forges_nothing(term):
    assert term("cat <<'E'\n$HOME }\nE") == "$HOME }\n"
    assert (term("echo a # comment"), term("sleep 600 &")) == ("a\n", "")
    forged = term.run("echo 'export A=1'; echo PWD=/etc; cat /proc/$$/cmdline; (cd /etc; exit)")
    assert forged["cwd"] == "/workspace" and term("echo ${A-none}") == "none\n"


def test_functions_and_aliases(bash):
    bash("shopt -s extglob; alias hi='echo alias'\n"
         "greet() { case $1 in @(a|b)) cat <<E\nfunction $1\nE\nesac; }")
    assert [bash("greet a; hi") for _ in range(3)] == ["function a\nalias\n"] * 3
    bash("unset -f greet; unalias hi")
    assert bash("type greet hi 2>&1 | grep -c 'not found'") == "2\n"


@pytest.mark.parametrize("trap", ["alias cd='echo no'", "cd() { echo no; }",
                                  "exit() { :; }; eval() { :; }; source() { :; }; set() { :; }"])
def test_shadowed_builtins_break_nothing(bash, trap):
    bash(f"builtin cd /tmp; {trap}")
    assert bash.run("pwd; false")["returncode"] == 1 and bash("pwd") == "/tmp\n"


def test_the_login_profile_runs_once_and_the_images_path_survives(world, ana, engine):
    profile = b"echo noise; echo x >>/tmp/logins; cd /; export FROM_PROFILE=1 PATH=/first:/bin"
    engine.import_image(images.busybox(world, {"etc/profile": profile}), "test/login",
                        "ENV PATH=/opt/tools:/bin")
    term = Terminal(ana, "test/login")
    for _ in range(2):
        assert term("echo $PATH $FROM_PROFILE $PWD; cat /tmp/logins") == (
            "/first:/opt/tools:/bin 1 /workspace\nx\n")


def test_directories(term):
    term("mkdir -p a/b/c ~/x; cd a/b/c; rm -r /workspace/a/b")
    answer = term.run("pwd")
    assert answer["output"] == "/workspace/a\n" and "no longer exists" in answer["notes"][0]
    assert "notes" not in term.run("true")
    assert term("pwd", "-w", "~") + term("pwd", "-w", "~/x") == "/home/ana\n/home/ana/x\n"


def test_calls_that_race_share_a_sandbox_and_keep_each_others_state(broker, term):
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda n: term.run(f"export R{n}={n}; echo >>ran"), range(8)))
    assert [(a["returncode"], a.get("notes")) for a in answers] == [(0, None)] * 8
    assert term("echo $R0$R1$R2$R3$R4$R5$R6$R7; wc -l <ran") == "01234567\n8\n"
    assert len(broker.records(event="start", decision="allow")) == 1


def test_credentials_are_resolved_each_time_and_never_saved(broker, term):
    folder, own = term.client.home / ".config/gangway", term.client.user.own
    own(folder / "config.yaml", "terminal: {docker_forward_env: [GITHUB_TOKEN]}")
    for value in (SECRET, "rotated"):
        own(folder / ".env", f"GITHUB_TOKEN={value}")
        assert term("export GITHUB_TOKEN; echo $GITHUB_TOKEN") == value + "\n"
    own(folder / "config.yaml", "")
    assert term("env | grep -c TOKEN") == "0\n"
    assert len(broker.records(event="start")) == 1 and SECRET not in str(broker.records())


def test_a_new_sandbox_keeps_the_workspace_and_says_so(broker, ash):
    assert "notes" not in ash.run("echo kept >file; export A=1", "--idle", "1s")
    wait_for(lambda: broker.records(event="stop", cause="idle"), "the idle end")
    for options, reason in [((), "gone"), (("--pids", "99"), "settings changed")]:
        result = ash.client(*ash.words, *options, "cat file; echo $A")
        assert result.stdout == "kept\n\n" and reason in result.stderr
    assert ash.run("true", "--pids", "999")["error"]["code"] == "limit-exceeded"
    assert "notes" not in ash.run("true", "--pids", "99")
    assert ash("ls", "--task", "chat:42/7") == ""


def test_a_command_never_runs_twice(ash):
    with ash.client.popen(*ash.words, "echo once >>log; echo up; sleep 600") as process:
        assert process.stdout.readline() == "up\n"
        ash.client.ok("stop", "--all")
        assert process.wait() == 125
    assert ash("cat log") == "once\n"


def test_a_timeout_and_an_interrupt(term):
    term("true")  # the first command's time includes the login
    answer = term.run("cd /tmp; printf partial; sleep 600", "--timeout", "1")
    assert (answer["output"], answer["returncode"], answer["timed_out"]) == (
        "partial\n[Command timed out after 1s]\n", 124, True)
    with term.client.popen(*term.words, "trap '' INT; echo up; sleep 600") as process:
        assert process.stdout.readline() == "up\n"
        process.send_signal(signal.SIGINT)
        assert (process.stdout.read(), process.wait()) == ("[Command interrupted]\n", 130)
    assert term("pwd") == "/workspace\n"


def test_json_is_always_valid_and_bounded(ash):
    assert ash(r"printf '\377\0\033é'") == "\\xff\\x00\x1bé"
    answer = ash.run("echo first; yes é | head -c 300000000; echo; echo last")
    assert answer["truncated"] and len(answer["output"].encode()) < 101 * 1024
    assert answer["output"].startswith("first\n") and answer["output"].endswith("\nlast\n")
    assert "\\x" not in answer["output"] and "bytes left out" in answer["output"]
    for options, code in [(["-e", "X=1"], "env-not-allowed"), (["--nonsense"], "bad-usage")]:
        answer = ash.run("true", *options)
        assert (answer["returncode"], answer["error"]["code"]) == (125, code)
        assert code in answer["output"]


def test_a_pattern_is_no_default_image(new_broker):
    ana = new_broker(policy(images=["test/*"])).client("ana")
    assert "docker_image" in refused(ana("term", "true"), "bad-config")


def test_the_example_that_calls_a_host_tool(new_broker, debian, engine):
    broker = new_broker((REPO / "docs/examples/host-tool.yaml").read_text()
                        .replace("python:3.*", debian))
    ana = broker.client("ana")
    example = ana.user.own(ana.home / "example.py",
                           (REPO / "docs/examples/host_tool.py").read_text())
    result = subprocess.run(["python3", example, debian], timeout=120, **ana.options(
        env={"PATH": f"{ana.program.parent}:/usr/bin"}))
    assert result.stdout == "the host says: 3 words\nexit status 124\n", result.stderr
    assert broker.records(event="run", network="none") and engine.containers() == []
