"""`gangway term`: the shell's state, and what commands can do to it."""

import os
import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import images
from harness.waiting import wait_for
from support import SECRET, Terminal

NAMES = ["a", "b", "Path_1"]
VALUES = ["1", "''", "'two  words'", r"$'tab\there\nand a \'line\''", '"$a-$b"', r"'\"$x`y`\'",
          "é", "$(echo sub)", "'*'", "'}\n# no comment'", "$((3 + 4))", r"$'\xff\x01'"]
COMMANDS = [
    "{n}={v}", "{n}={v}", "export {n}={v}", "export {n}", "export -n {n}", "unset {n}", "{n}+={v}",
    "{n}={v} true", "read -r {n} <<< {v}", "for {n} in x {v}; do :; done", "printf -v {n} %s {v}",
    "list=({v} {v})", "list+=({v})", "list[7]={v}", "unset 'list[0]'", "mapfile -t list < <(seq 2)",
    "declare -A map; map[{n}]={v}", "declare -A map; map['a b]']={v}", "unset map",
    "declare -i count=3", "((count++))", "count+=2", "declare -u shout=quiet", "declare -n ref={n}",
    "[ -v fixed ] || readonly fixed={v}", "IFS=:", "IFS=$' \\t\\n'", "PATH=/tmp:$PATH",
    "f_{n}() {{ local a={v}; echo \"$a\" \"$1\"; }}", "unset -f f_{n}", "export -f f_{n}",
    "f_{n}() {{ cat <<E\n}}\nf_z () \nE\n}}", "f_{n}() ( cd /; pwd ) >&2", "f_{n} argument",
    "f_{n}() {{ f_inner() {{ b=inner; }}; }}", "f_inner", "alias hi={v}", "alias say='echo said'",
    "say it", "unalias -a", "mkdir -p /tmp/{n}; cd /tmp/{n}", "cd ..", "cd - >/dev/null", "cd",
    "ln -sfn /usr /tmp/link; cd /tmp/link", "pushd /etc >/dev/null", "popd >/dev/null", "umask 027",
    "umask 002", "shopt -s nullglob", "shopt -u nullglob sourcepath", "shopt -s extglob globstar",
    "set -o pipefail", "set +o pipefail", "set -f", "set +f", "set -C", "set -a", "set +a",
    "false | true", "false", "(exit 3)", "echo 'b=sourced' >|/tmp/s; . /tmp/s", "( a=lost; cd / )",
]
PROBE = "; ".join([
    'echo "status $?"', "declare -p a b Path_1 list map count shout ref fixed IFS PATH",
    "declare -f $(compgen -A function f_) f_none", "alias", "pwd", 'echo "$OLDPWD"', "dirs -l",
    "umask", "shopt -p nullglob extglob globstar sourcepath",
    "shopt -po pipefail noglob noclobber allexport",
    "env | grep -aE '^(a|b|Path_1|count|BASH_FUNC_f_[a-z]*..)=' | sort"])


@pytest.mark.parametrize("seed", range(4))
def test_a_sequence_of_calls_is_like_one_interactive_bash(bash, seed):
    chance = random.Random(seed)
    commands = ["cd /tmp; cd /usr; PATH=/usr/bin:/bin"] + [
        re.sub(r"\{\{|\}\}|\{n\}|\{v\}", lambda mark: {"{n}": chance.choice(NAMES), "{{": "{",
               "{v}": chance.choice(VALUES), "}}": "}"}[mark[0]], chance.choice(COMMANDS))
        for _ in range(120)]
    steps = [step for command in commands for step in (command, PROBE + "; echo NEXT")]
    options = {"errors": "backslashreplace"}
    real = bash.client(
        "run", "-i", "debian:12", "bash", "-c", "bash --norc --noediting +H -i 2>/dev/null",
        input="\n".join(steps) + "\n", **options).stdout.split("NEXT\n")
    ours = "".join(bash.client(*bash.words, f"{{ {step}\n}} 2>/dev/null", **options).stdout
                   for step in steps).split("NEXT\n")
    assert len(real) == len(commands) + 1
    for number, command in enumerate(commands):
        assert ours[number] == real[number], commands[:number + 1][-5:]


def test_no_descriptor_of_a_commands_gets_the_state(term):
    def run(text):
        return term.run(text, "-e", "GITHUB_TOKEN", env={"GITHUB_TOKEN": SECRET})

    numbers = [*range(3, 12), 200, 201, 202, 213, 214, 255] if term.is_bash else range(3, 10)
    opened = "".join(f"exec {fd}>lock{fd}; " for fd in (1, 2, *numbers))
    closed = "".join(f"exec {fd}>&-; " for fd in (0, 1, 2, *numbers))
    for step, ending in enumerate(["", "exit", closed]):
        assert "notes" not in run(f"A={step}; {opened}{ending}")
        assert term("echo $A $GITHUB_TOKEN; cat lock*") == f"{step}\n"
    assert term("ls /proc/self/fd") == "0\n1\n2\n3\n"
    assert run("trap 'echo $GITHUB_TOKEN' EXIT")["output"] == SECRET + "\n"


@pytest.mark.parametrize("first", ["", "readonly GITHUB_TOKEN; "])
def test_forwarded_values_are_gone_before_the_shell_writes(bash, first):
    """Traced from within, by a process that lasts until the shell has gone."""
    bash(first + "A=plain; strace -qq -s 99999 -e write -o trace -p $$ & "
         "until grep -q 'TracerPid:.[1-9]' /proc/$$/status; do sleep 0.01; done",
         "-e", "GITHUB_TOKEN", env={"GITHUB_TOKEN": SECRET})
    written = wait_for(lambda: "A=\\\"plain" in (text := bash("cat trace")) and text, "the trace")
    assert SECRET not in written and bash("echo $A") == "plain\n"


@pytest.mark.parametrize("limit", ["-f 0", "-n 4", "-v 20000", "-u 1"])
def test_no_limit_of_a_commands_loses_the_state(term, limit):
    # sh ends at a redirection that fails, and keeps a copy of each descriptor above 10.
    limit = limit if term.is_bash else limit.replace("-n 4", "-n 16")
    for value, ending in [(1, "f() { return 3; }; f"), (2, "exit 3")]:
        answer = term.run(f"cd /tmp; A={value}; rm -rf /dev/shm/.g*; ulimit {limit}; {ending}")
        assert (answer["returncode"], answer["cwd"], answer.get("notes")) == (3, "/tmp", None)
        assert term("echo $A") == f"{value}\n"


def test_the_state_is_kept_when_no_pty_is_left(bash, engine):
    """Only this sandbox has none: to use up the machine's would fail the tests beside this one."""
    bash("true")
    guest = engine.inspect(engine.containers()[0])["State"]["Pid"]
    os.chmod(f"/proc/{guest}/root/dev/pts/ptmx", 0)
    bash("true")  # the shell that was started ahead has its pty
    assert bash("A=1; ls -A /dev/shm").startswith(".gangway-")
    assert bash("echo $A") == "1\n"


def test_what_is_too_large_is_named_and_the_rest_is_kept(term):
    def note_of(text):
        note, = term.run(text)["notes"]
        return note

    assert ": B;" in note_of("cd /tmp; export A=1 B=$(printf %0140000d 0); C=$B")
    assert term("echo $A ${#B} ${#C} $PWD; /bin/true") == "1 0 140000 /tmp\n"
    assert ": HUGE;" in note_of("A=2; HUGE=$(printf %03000000d 0)")
    assert "E29" in note_of("for n in $(seq 10 29); do export E$n=$(printf %0120000d 0); done")
    assert term("echo $A ${#E10}; env | grep -c ^E") == "2 120000\n13\n"
    assert "and more" in note_of("eval \"$(seq 21000 | sed 's/.*/A&=1/')\"")
    assert term("echo $A; ls -d /") == "2\n/\n"


def test_an_exported_function_that_is_too_large_is_named(bash):
    note, = bash.run('eval "f() { : $(printf %0140000d 0); }"; export -f f')["notes"]
    assert ": f;" in note and bash.run("/bin/true")["returncode"] == 0


def test_a_state_that_was_not_kept_gets_a_note(term):
    for ending in ("exec true", "kill -9 $$", "trap : EXIT; exit"):
        assert "was not kept" in term.run(f"A=1; {ending}")["notes"][0]
    assert term("echo $A") == "\n"


def test_a_venv_and_a_process_id_carry_over(bash):
    bash("python3 -m venv --without-pip v; . v/bin/activate; sleep 600 & P=$!")
    assert bash("command -v python3") == "/workspace/v/bin/python3\n"
    assert bash.run("deactivate; kill $P")["returncode"] == 0
    assert bash("command -v python3 deactivate") == "/usr/bin/python3\n"


def test_overlapping_calls_keep_each_others_definitions(bash):
    bash("gone() { :; }; alias stale=:")
    texts = ["f() { echo f; }; alias x='echo x'; unset -f gone", "g() { echo g; }; list=(1 2)",
             "alias y='echo y'; unalias stale; shopt -s nullglob"]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda n: bash(f"{texts[n]}; touch m{n}; until [ -e m0 -a -e m1 -a -e m2 ]; "
                                     "do sleep 0.02; done"), range(3)))
    assert bash("f; g; x; y; echo ${list[1]} none*; type -t gone stale") == "f\ng\nx\ny\n2\n"


@pytest.mark.parametrize("harm", [
    "export BASH_ENV=/tmp/exits ENV=/tmp/exits", "export PATH=/nowhere", "export SHELLOPTS; set -e",
    "export POSIXLY_CORRECT=1", "a-b() { :; }; set -o posix", "export LC_ALL=none",
    "IFS=abcdefilnrtu", "IFS=012", "n=08; declare -i n",
    "unset $(compgen -v) 2>&-; A=1", "readonly GITHUB_TOKEN=old", "alias builtin=: exit=: printf=:",
    "declare() { :; }; printf() { :; }; local() { :; }; unset() { :; }; alias() { :; }",
    "builtin() { :; }", "FUNCNEST=1", "set -n", "enable -n declare", "trap 'echo x' DEBUG"])
def test_no_command_breaks_the_next(bash, harm):
    bash("echo exit 9 >/tmp/exits; A=1")
    bash(harm)
    for _ in range(2):
        answer = bash.run("echo \"$A $GITHUB_TOKEN\"", "-e", "GITHUB_TOKEN=given")
        assert (answer["output"], answer["returncode"]) == ("1 given\n", 0)
        assert "notes" not in answer


def test_a_library_path_that_breaks_programs_can_be_unset(bash):
    bash("mkdir bad; echo >bad/libc.so.6; export LD_LIBRARY_PATH=$PWD/bad")
    answer = bash.run("ls")
    assert answer["returncode"] == 127 and "run 'unset LD_LIBRARY_PATH'" in answer["notes"][0]
    assert bash("unset LD_LIBRARY_PATH") + bash("ls") == "bad\n"
    assert "notes" not in bash.run("nonsense")


def test_a_shell_that_cannot_start_says_what_to_run(world, ana, engine):
    engine.import_image(images.busybox(world, {"bin/bash": b"#!/bin/sh\nexit 4"}),
                        "test/broken")
    notes = Terminal(ana, "test/broken").run("true")["notes"]
    assert "login profile did not finish" in notes[0] and "'gangway stop term-default'" in notes[1]


def test_the_shell_that_waits_is_never_noticed(term):
    def outside(script):
        return term.client.ok("exec", "term-default", "sh", "-c", script)

    term("mkdir d; cd d; A=1")
    waiting = outside("cd /proc; for p in [0-9]*; do grep -qs gangway_[r]eady $p/cmdline && "
                      "echo $p; done; true")
    assert term("echo $$") == waiting
    for harm in ("kill -9 -1", "kill -STOP -1", "rm -r d; mkdir d"):
        outside(harm)
        assert term.run("echo $A >f; cat /workspace/d/f", "--timeout", "20") == term.run("echo 1")
    for name, value in [("V_A", "it's"), ("V_A", "new"), ("V_B", "other"), ("V_B", "x" * 100000)]:
        assert term("sh -c 'echo $V_A$V_B'", "-e", f"{name}={value}") == value + "\n"
    assert term("echo $V_A$V_B; ls /proc/self/fd") == "\n0\n1\n2\n3\n"


def test_a_reset_forgets_the_state_and_keeps_the_sandbox(broker, term):
    term("cd /tmp; touch kept; A=1; alias hi=:; sleep 600 & echo 'FROM_PROFILE=1' >~/.profile")
    assert term.client.json(*term.words, "--json", "--reset")["cwd"] == "/workspace"
    assert term("echo $A $PWD $FROM_PROFILE; alias; ls /tmp; "
                "cat /proc/*/comm | grep -c sleep; B=1") == "/workspace 1\nkept\n1\n"
    assert term("echo ${B-none}", "--reset") == "none\n" and len(broker.records(event="start")) == 1


def test_a_command_after_a_reset_outwaits_the_login_from_before_it(broker, ash):
    ash("echo 'until [ -e /tmp/go ]; do sleep 0.05; done' >~/.profile")
    ash.client.ok(*ash.words, "--reset")
    assert ash.run("true", "--timeout", "1")["returncode"] == 124
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(ash.run, "echo after", "--reset", "--timeout", "60")
        wait_for(lambda: "echo after" in str(broker.records(event="exec")), "the command")
        # It stays, since the end of any command would wake the guest.
        with ash.client.popen("exec", "term-default", "sh", "-c",
                              "touch /tmp/go; sleep 600") as opener:
            try:
                answer = waiting.result()
            finally:
                opener.kill()
    assert (answer["returncode"], answer["output"]) == (0, "after\n")


def test_a_text_of_any_length_can_come_from_stdin(broker, term):
    lines = "it's $(not run) é\n" * 20000
    assert term("-", input=f"\ufeffcat >f <<'E'\n{lines}E\nwc -l <f; cat") == "20000\n"
    assert broker.records(event="exec")[0]["argv_truncated"] and term("tail -1 f") == lines[-18:]
    for text, output in [("echo a\r\necho b\r\n", "a\nb\n"), ("echo a\recho b", "a\nb\n"),
                         ("echo a\r\necho b\n", "a\r\nb\n")]:
        assert term("-", input=text) == output
    for text, options, code in [("a\0b", (), "bad-usage"), (":", ("-i",), "bad-usage"),
                                (" " * (4 << 20), (), "too-large")]:
        assert term.run("-", *options, input=text)["error"]["code"] == code
