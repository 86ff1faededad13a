"""Steps that share a sandbox, and stages that run side by side."""

import re

from harness.waiting import wait_for
from support import SECRET, cached

# Each waits until the other has begun. Builds share nothing else than a cache.
MEETING = """\
FROM busybox AS {0}
RUN --mount=type=cache,target=/meet touch /meet/{0}; echo {0} waits; \\
    until [ -e /meet/{1} ]; do sleep 0.1; done; echo {0} >/{0}
"""
VOLUMES = {"count": 5, "size": "64m"}


def test_each_step_is_on_record_and_finds_nothing_running(builder):
    builder.build("FROM busybox\n" + "".join(
        f"RUN echo {number} >>/log; ! pidof sleep && (setsid sleep 600 &)\n"
        for number in range(130)) + "USER 5\nRUN sleep 600 &\nRUN ! pidof sleep")
    assert builder.sh("cat /log").split() == [str(number) for number in range(130)]
    commands = [record["argv"][-1] for record in builder.broker.records(event="exec")]
    assert len([command for command in commands if command.startswith("echo")]) == 130
    assert len(builder.broker.records(event="save")) <= 31


def test_a_step_has_the_same_variables_wherever_the_last_save_was(builder):
    builder.build("FROM busybox\nENV A=base", name="base")
    builder.build("FROM base\nENV A=changed\nRUN sleep 0.6\nENV A=base\nRUN echo $A >/seen")
    assert builder.sh("cat /seen") == "base\n"
    builder.build("FROM base AS a\nFROM scratch\nCOPY --from=a /bin /bin\nRUN echo -$A- >/seen")
    assert builder.sh("cat /seen") == "--\n"


def test_more_saves_than_the_engine_takes_layers(builder, engine):
    steps = 47
    builder.build("FROM busybox\nRUN ln /etc/passwd /linked; rm /bin/vi\n" + "".join(
        f"RUN --mount=type=secret,id=a,env=A echo {number} >>/log\n" for number in range(steps)),
        "--secret", "id=a,env=NPM_TOKEN", env={"NPM_TOKEN": SECRET})
    assert builder.sh("wc -l </log; stat -c %h /linked; ls /bin/vi 2>/dev/null; true").split() == [
        str(steps), "2"]
    assert len(engine.inspect(builder.last_layers(engine))["RootFS"]["Layers"]) < 10
    assert builder.client.json("images", "--json")[0]["credentials"] == ["NPM_TOKEN"]


def test_stages_that_do_not_need_each_other_run_side_by_side(new_builder):
    builder = new_builder(volumes=VOLUMES)
    text = MEETING.format("a", "b") + MEETING.format("b", "a") + "COPY --from=a /a /\n"
    result = builder.build(text, "--timeout", "100")
    assert builder.sh("cat /a /b") == "a\nb\n"
    # A line has its step's number while two run, which holds at least for the first that is read.
    assert sorted(re.findall(r"^.*\b[ab] waits$", result.stderr, re.M)) in (
        ["[1] a waits", "[2] b waits"], ["[1] a waits", "b waits"], ["[2] b waits", "a waits"])
    assert cached(builder.build(text)) == [True] * 3


def test_a_stage_that_fails_ends_the_others(new_builder, engine):
    builder = new_builder(volumes=VOLUMES)
    result = builder(MEETING.format("a", "never") + """\
FROM busybox
RUN --mount=type=cache,target=/meet until [ -e /meet/a ]; do sleep 0.1; done; exit 3
COPY --from=a /a /""")
    assert result.returncode == 1 and "line 5" in result.stderr and "status 3" in result.stderr
    assert not engine.containers()


def test_room_that_other_sandboxes_take_only_slows_it(new_builder):
    builder = new_builder(quota={"sandboxes": 2})
    builder.client.ok("start", "--name", "box", "busybox")
    builder.build("FROM busybox AS a\nRUN touch /a\nFROM busybox\nRUN touch /b\nCOPY --from=a /a /")
    assert builder.sh("ls /a /b") == "/a\n/b\n"


def test_two_stages_that_begin_alike(builder):
    start = "RUN sleep 0.6; touch /same\n"
    builder.build(f"FROM busybox AS a\n{start}RUN touch /a\n"
                  f"FROM busybox AS b\n{start}RUN touch /b\n"
                  f"FROM busybox AS c\n{start}FROM c\nCOPY --from=a /a /\nCOPY --from=b /b /")
    assert builder.sh("ls /a /b /same") == "/a\n/b\n/same\n"


def test_a_build_goes_on_from_a_step_that_another_has_made_again(new_builder):
    builder = new_builder(volumes=VOLUMES)
    first = "FROM busybox AS first\nRUN touch /first\n"
    builder.write({"Waits": first + MEETING.format("a", "b") + "COPY --from=first /first /"})
    with builder.client.popen("build", "-t", "waits", "-f", "Waits", ".",
                              cwd=builder.context) as waiting:
        wait_for(lambda: builder.broker.records(event="save"), "the first stage")
        builder.build(first, "--no-cache")
        builder.build(MEETING.format("b", "a"))
        errors = waiting.communicate()[1]
    assert waiting.returncode == 0, errors
