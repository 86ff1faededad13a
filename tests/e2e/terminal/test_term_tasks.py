"""`gangway term`: a task's sandbox, when it is replaced, and the settings that it is told of."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.waiting import wait_for
from support import refused


def test_filling_every_tmpfs_leaves_the_memory_to_empty_them(bash):
    options = {"env": {"TERMINAL_CONTAINER_PERSISTENT": "false",
                       "TERMINAL_CONTAINER_MEMORY": "128"}}
    places = "/tmp /var/tmp /run /dev/shm /workspace /root ~"
    filled = bash.run(f"for d in {places}; do cat /dev/zero >$d/f; done", **options)
    assert filled["output"].count("No space left") == 7 and "notes" not in filled
    assert bash.run(f"for d in {places}; do rm $d/f || exit; done", **options)["returncode"] == 0


def test_a_sandbox_with_memory_enough_keeps_the_profiles_sizes(ash):
    assert "size=524288k" in ash("grep ' /tmp ' /proc/mounts")


def test_the_note_names_what_changed_and_as_is_changes_nothing(broker, ana, ash):
    sub = ana.user.own(ana.home / "projects/app/sub")
    ash("A=1", "--user", "root", "--mount-cwd", cwd=sub.parent)
    assert ash.run("echo $A $(id -u)", "--as-is", "--memory", "1g")["output"] == "1 0\n"
    assert len(broker.records(event="start")) == 1
    note, = ash.run("true", "--mount-cwd", "--memory", "1g", cwd=sub)["notes"]
    for words in ("user was root, now caller", "memory was 5g, now 1g", "--as-is",
                  f"/workspace was {sub.parent}, now {sub}"):
        assert words in note
    # A guard would end the sandbox by itself.
    note, = ash.run("true", "--mount-cwd", "--unguarded", cwd=sub)["notes"]
    assert "guard" in note
    sub.rename(sub.parent / "old")
    ana.user.own(sub)
    note, = ash.run("true", "--mount-cwd", "--unguarded", cwd=sub)["notes"]
    assert f"({sub} was replaced on the host)" in note


def test_the_same_settings_in_other_words_keep_the_sandbox(broker, ash):
    ash("A=1")
    assert ash("echo $A", "--memory", "5g", "--image", "busybox:latest") == "1\n"
    for value, words in [("1", "docker_env was empty, now V_A"), ("2", "a value in docker_env")]:
        answer = ash.run("echo $V_A", env={"TERMINAL_DOCKER_ENV": f'{{"V_A": "{value}"}}'})
        assert answer["output"] == value + "\n" and words in answer["notes"][0]


def test_first_calls_with_two_settings_each_run_under_their_own(broker, ash):
    def call(number):
        return ash.run(f"echo {number}", "--memory", f"{200 + number % 2}m")

    with ThreadPoolExecutor(20) as pool:
        assert [answer["output"] for answer in pool.map(call, range(20))] == [
            f"{number}\n" for number in range(20)]
    memory = {r["sandbox_id"]: r["limits"]["memory"] >> 20
              for r in broker.records(event="start", decision="allow")}
    assert {(int(r["argv"][0][5:]) % 2, memory[r["sandbox_id"]])
            for r in broker.records(event="exec", decision="allow")} == {(0, 200), (1, 201)}


def test_other_settings_never_end_a_running_command(ash):
    with ash.client.popen(*ash.words, "echo up; until [ -e go ]; do sleep 0.1; done") as running:
        assert running.stdout.readline() == "up\n"
        error = ash.run("true", "--memory", "1g")["error"]
        assert error["code"] == "still-running" and "memory was 5g, now 1g" in error["message"]
        ash("touch go", "--as-is")
        assert running.wait() == 0


def test_an_idle_end_names_what_was_running(broker, term):
    term("sleep 600 & until read -r name </proc/$!/comm && [ $name = sleep ]; do :; done",
         "--idle", "1s")
    wait_for(lambda: broker.records(event="stop", cause="idle"), "the idle end")
    note, = term.run("true")["notes"]
    assert "(idle" in note and "in the background: sleep;" in note and "--idle" in note
    term.client.ok("stop", "--all")
    assert "background" not in term.run("true")["notes"][0]


def test_stop_names_a_tasks_sandbox(ana, ash):
    ash("true", "--task", "t")
    assert "run 'gangway stop term-t'" in refused(ana("stop", "t"), "no-such-sandbox")
    ana.ok("start", "--name", "t", "busybox")
    assert ana.ok("stop", "t") + ana.ok("stop", "term-t") + ana.ok("stop", "t") == "t\nterm-t\n"


@pytest.mark.parametrize("options, most", [((), 100 << 10), (("--max-output", "2k"), 2048),
                                           (("--max-output", "256"), 256)])
def test_the_cap_holds_for_the_text_that_is_given(ash, options, most):
    for size in (most // 4 + 1, most, 3 * most):
        answer = ash.run(f"echo first; head -c {size} /dev/zero; echo last", *options)
        assert answer["truncated"] and most - 64 < len(answer["output"]) <= most
        assert answer["output"].startswith("first\n\\x00") and answer["output"].endswith("0last\n")
    exact = ash.run(f"yes | head -c {most}", *options)
    assert not exact["truncated"] and len(exact["output"]) == most
    plain = ash.client.ok(*ash.words, *options, "seq 100000")
    assert ("left out" in plain) == bool(options)


def test_every_key_that_is_not_acted_on_is_named(ana, ash):
    ana.user.own(ana.home / "docs")
    ana.user.own(ana.home / ".config/gangway/config.yaml", f"""model: other
terminal:
  docker_forward_evn: [GITHUB_TOKEN]
  modal_image: x
  sandbox_dir: /tmp
  docker_volumes: '["{ana.home}/docs:/d:ro"]'
  docker_env: '{{"V_A": 1}}'
  docker_forward_env: '["NPM_TOKEN"]'
""")
    ana.user.own(ana.home / ".config/gangway/.env", "OTHER=`a`\nNPM_TOKEN=`b`\n")
    result = ana(*ash.words, "ls -d /d; echo $V_A $NPM_TOKEN",
                 env={"TERMINAL_DOCKER_EXTRA_ARGS": "x", "TERMINAL_EMULATOR": "y"})
    slip, others, variable, backticks = result.stderr.splitlines()
    assert result.stdout == "/d\n1 `b`\n"
    assert ":3: ignoring terminal.docker_forward_evn; did you mean docker_forward_env?" in slip
    assert "'modal_image', 'sandbox_dir';" in others and "TERMINAL_DOCKER_EXTRA_ARGS" in variable
    assert "line 2: the backticks" in backticks and "`b`" not in backticks
    assert len(ash.run("true", "--task", "new")["notes"]) == 2


def test_a_variable_that_has_no_value_is_named(ash):
    note, = ash.run("true", "-e", "GITHUB_TOKEN", "-e", "NPM_TOKEN=x")["notes"]
    assert "for want of a value: GITHUB_TOKEN;" in note


def test_a_request_of_absurd_size_is_refused(broker, ana, ash):
    names = ", ".join(f"V_{number}" for number in range(50000))
    config = ana.user.own(ana.home / "many.yaml", f"terminal: {{docker_forward_env: [{names}]}}")
    assert "docker_forward_env has more than 4096" in refused(
        ana("term", "--config", config, "true"), "too-large")
    variables = [f"-eN{number}=value-{number}" for number in range(4000)]
    refused(ana("run", *variables, "busybox", *map(str, range(60000))), "env-not-allowed")
    assert broker.records(decision="deny")[0]["env_left_out"] == 4000 - 32
