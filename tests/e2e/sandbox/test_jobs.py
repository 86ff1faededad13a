"""Jobs: commands that nobody waits for, and what is kept of them."""

import json
import re
import select
import signal
import subprocess
from contextlib import ExitStack

import wire
from harness.keyboard import Keyboard
from harness.waiting import freeze, wait_for
from support import SECRET, in_box, policy, refused, sleepers

GATED = "mkfifo /tmp/gate; echo waiting; read x </tmp/gate; "


def job(client, script, *options):
    result = in_box(client, script, "-d", *options)
    assert result.returncode == 0, result
    return result.stdout.strip()


def jobs(client):
    return {entry["name"]: entry for entry in client.json("jobs", "--json", "box")}


def open_gate(client):
    in_box(client, "until [ -p /tmp/gate ]; do :; done; echo >/tmp/gate")


def exit_of(broker, request):
    record, = wait_for(lambda: broker.records(event="exit", request_seq=request["seq"]), "its exit")
    return record


def test_a_failed_job_leaves_its_output_its_status_and_a_record(broker, box):
    name = job(box, GATED + r"printf 'a\0\1\3b'; echo why >&2; exit 7")
    assert jobs(box)[name]["state"] == "running" and jobs(box)[name]["status"] is None
    open_gate(box)
    waited = box("wait", "box", name)
    assert (waited.returncode, waited.stdout) == (7, "7\n")
    logs = box("logs", "box", name)
    assert (logs.returncode, logs.stdout, logs.stderr) == (0, "waiting\na\0\1\3b", "why\n")
    assert box.ok("logs", "box", stderr=subprocess.STDOUT).startswith("waiting\n")
    assert box.ok("jobs", "box").splitlines()[1].split()[:3] == [name, "exited", "7"]
    request, = broker.records(event="exec", detached=True)
    ended = exit_of(broker, request)
    assert (ended["status"], ended["cause"], ended["pid"]) == (7, "exited", request["pid"])
    assert [r["argv"][0] for r in broker.records(builtin=True)][2:4] == ["wait", "logs"]


def test_names(broker, ben, box):
    assert [job(box, "sleep 600"), job(box, "sleep 600", "--job", "web")] == ["job1", "web"]
    refused(in_box(box, "true", "-d", "--job", "web"), "name-taken")
    refused(in_box(box, "true", "-d", "--job", "../x"), "bad-name")
    refused(in_box(box, "true", "--job", "x"), "bad-usage")
    for words in (["logs"], ["wait"], ["attach"], ["kill"]):
        refused(box(*words, "box", "absent"), "no-such-job")
        refused(ben(*words, "box", "web"), "no-such-sandbox")
    assert box("exec", "-d", "box", "absent").returncode == 127
    box.ok("kill", "box", "web")
    assert job(box, "echo again", "--job", "web") == "web"
    assert box.ok("logs", "-f", "box", "web") == "again\n"
    assert list(jobs(box)) == ["job1", "web"] and box.json("ps", "--json")[0]["running"] == 1


def test_the_buffer_is_bounded_and_says_what_it_dropped(box):
    name = job(box, "seq 1000000")
    box.ok("wait", "box", name)
    logs = box("logs", "box", name)
    whole = "".join(f"{n + 1}\n" for n in range(1000000))
    dropped = int(re.fullmatch(r"gangway: (\d+) earlier byte.*dropped\n", logs.stderr)[1])
    assert logs.stdout == whole[dropped:] and 900 << 10 < len(logs.stdout) <= 1 << 20
    tail = box("logs", "--tail", "2", "box", name)
    assert (tail.stdout, tail.stderr) == ("999999\n1000000\n", "")


def test_a_reader_who_takes_nothing_holds_up_no_job_and_no_command(box):
    name = job(box, GATED + "seq 1000000")
    with box.popen("logs", "-f", "box", name) as stuck:
        assert stuck.stdout.readline() == "waiting\n"
        open_gate(box)
        box.ok("wait", "box", name)
        output, complaint = stuck.communicate()
    assert output.endswith("\n1000000\n") and "were dropped" in complaint


def test_old_jobs_are_forgotten_and_running_ones_are_not(box):
    job(box, "sleep 600", "--job", "first")
    assert box.shell("for i in $(seq 80); do $GANGWAY exec -d box true; done").returncode == 0
    box.ok("wait", "box")
    assert "first" in jobs(box) and "job1" not in jobs(box) and 60 < len(jobs(box)) < 70


def test_kill_ends_every_descendant_and_a_signal_is_only_sent(broker, box):
    name = job(box, "trap 'echo hup' HUP; trap '' TERM; setsid sleep 600 & echo up; "
                    "while :; do wait; done")
    wait_for(lambda: box.ok("logs", "box") == "up\n" and sleepers(box) == 1, "its start")
    box.ok("kill", "-s", "HUP", "box", name)
    wait_for(lambda: box.ok("logs", "box") == "up\nhup\n", "the signal")
    box.ok("kill", "box", name)
    assert sleepers(box) == 0 and jobs(box)[name]["state"] == "killed"
    assert exit_of(broker, broker.records(detached=True)[0])["cause"] == "interrupted"
    for words in ([], ["-s", "TERM"]):
        box.ok("wait", "box", left := job(box, "sleep 600 &"))
        wait_for(lambda: sleepers(box), "what it left")
        box.ok("kill", *words, "box", left)
        wait_for(lambda: not sleepers(box), "its end")


def test_a_job_has_the_profiles_time_limit_and_waiting_for_one_has_none(new_broker):
    broker = new_broker(policy(limits={"timeout": "500ms"}))
    ana = broker.client("ana")
    ana.ok("start", "--name", "box", "busybox")
    assert ana("wait", "box", job(ana, "sleep 600")).returncode == 124
    assert exit_of(broker, broker.records(detached=True)[0])["cause"] == "timeout"
    name = ana.ok("run", "-d", "busybox", "sleep", "1.5").strip()
    assert ana.ok("wait", name) == "0\n"


def test_a_builtin_has_no_time_limit_and_so_runs_no_program(box):
    for operation, flags in [(wire.EXEC, wire.SHELL), (wire.EXEC, wire.DETACH), (wire.RUN, 0)]:
        request = wire.request(operation, "box", flags=wire.BUILTIN | flags)
        assert wire.ask(box, request) == "bad-request"
    request = wire.request(wire.EXEC, "box", argv=["touch", "/tmp/ran"], flags=wire.BUILTIN)
    assert wire.ask(box, request) == "done" and box.ok("exec", "box", "ls", "/tmp") == ""


def test_a_job_is_activity_and_looking_is_not(broker, ana):
    ana.ok("start", "--name", "box", "--idle", "1s", "busybox")
    job(ana, "sleep 2.5")
    wait_for(lambda: ana("jobs", "box").returncode, "the sandbox's end")
    ended = exit_of(broker, broker.records(detached=True)[0])
    assert (ended["status"], broker.records(event="stop")[0]["cause"]) == (0, "idle")


def test_waiting_for_a_main_job_is_no_activity(broker, ana):
    ana.ok("run", "-d", "--name", "box", "--idle", "1s", "busybox", "sleep", "600")
    assert ana("wait", "box").returncode == 137
    assert wait_for(lambda: broker.records(event="stop"), "its end")[0]["cause"] == "idle"


def test_a_job_that_its_guest_does_not_end_in_time_costs_the_sandbox(broker, box, engine):
    job(box, "sleep 600", "--timeout", "2s")
    freeze(engine.inspect(engine.containers()[0])["State"]["Pid"])
    stop, = wait_for(lambda: broker.records(event="stop"), "its end", 60)
    assert stop["cause"] == "guest-fault"


def test_a_record_has_only_the_settings_that_applied(broker, box):
    assert wire.ask(box, wire.request(wire.EXEC, "box", job="x")) == "done"
    assert "job" not in broker.records(event="exec")[0]


def test_jobs_survive_the_broker(broker, box, project):
    box.ok("stop", "box")
    box.ok("start", "--name", "box", "-v", f"{project}:/p", "busybox")
    job(box, "until [ -e /p/go ]; do sleep 0.02; done; echo alone; touch /p/done; exit 3", "--job",
        "early")
    job(box, GATED + "echo late; exit 4", "--job", "late")
    with box.popen("wait", "box", "late") as waiting:
        wait_for(lambda: broker.records(builtin=True), "the wait")
        broker.stop(signal.SIGKILL)
        (project / "go").touch()
        wait_for((project / "done").exists, "the first job's end")
        broker.start()
        assert exit_of(broker, broker.records(job="early")[0])["status"] == 3
        wait_for(lambda: len(broker.records(builtin=True)) == 2, "the wait again")
        assert box.json("ps", "--json")[0]["running"] == 1
        open_gate(box)
        assert waiting.communicate() == ("4\n", "")
    assert box.ok("logs", "box", "early") == "alone\n"
    assert exit_of(broker, broker.records(job="late")[0])["status"] == 4


def test_a_job_with_a_terminal_survives_its_loss(box):
    name = box.ok("exec", "-dt", "box", "sh").strip()
    with Keyboard(box, "attach", "box", name) as first:
        first.expect("$ ")
        first.type("kept=$((6 * 7)); stty size\n")
        first.expect("30 100")
    assert jobs(box)[name]["state"] == "running" and jobs(box)[name]["tty"]
    with Keyboard(box, "attach", "box", name, rows=40) as second:
        second.expect("30 100")
        second.resize(50, 90)
        second.type("echo kept $kept; until [ \"$(stty size)\" = '50 90' ]; do :; done; "
                    "echo $((1 + 1))sized; sleep 600\n")
        second.expect("kept 42")
        second.expect("2sized")
        wait_for(lambda: sleepers(box), "the sleep")
        second.type("\x03")
        wait_for(lambda: not sleepers(box), "Ctrl-C to reach it")
        second.type("\x10\x11")
        assert second.process.wait(30) == 0
    with Keyboard(box, "attach", "box") as third:
        third.expect("kept 42")
        third.type("exit 5\n")
        assert third.process.wait(30) == 5


def test_attaching_without_a_terminal_loses_nothing_and_leaves_the_job(box):
    name = job(box, "read a; echo got $a; read b; seq 1000000; exit 2", "-i")
    with box.popen("attach", "box", name, stdin=subprocess.PIPE) as first:
        first.stdin.write("one\n")
        first.stdin.close()
        assert first.stdout.readline() == "got one\n"
        first.send_signal(signal.SIGINT)
    assert first.returncode == 130 and jobs(box)[name]["state"] == "running"
    second = box("attach", "box", name, input="two\n")
    assert (second.returncode, second.stderr) == (2, "")
    assert second.stdout == "got one\n" + "".join(f"{n + 1}\n" for n in range(1000000))


def test_a_slow_attachment_loses_nothing_when_another_comes_and_goes(box):
    name = job(box, GATED + "seq 1000000")
    with ExitStack() as stack:
        def attach():
            process = stack.enter_context(box.popen("attach", "box", name))
            stack.callback(process.kill)
            wait_for(lambda: select.select([process.stdout], [], [], 0)[0], "the attachment")
            assert process.stdout.readline() == "waiting\n"
            return process

        slow, other = attach(), attach()
        other.send_signal(signal.SIGINT)
        assert other.wait(30) == 130
        open_gate(box)
        wait_for(lambda: jobs(box)[name]["state"] == "exited" or
                 len({box.ok("logs", "--tail", "1", "box", name) for _ in range(3)}) == 1,
                 "the job to end or be held up")
        output, errors = slow.communicate(timeout=120)
    assert (slow.returncode, errors) == (0, "")
    assert output.split() == [str(n + 1) for n in range(1000000)]


def test_what_a_detached_run_leaves_is_its_owners_and_not_in_the_log(broker, ana, ben, engine):
    script = r"printf 'a\0\1\2\3\nb\n'; echo $NPM_TOKEN | rev >&2; exit 7"
    name = ana.ok("run", "-d", "-e", f"NPM_TOKEN={SECRET}", "busybox", "sh", "-c", script).strip()
    assert ana("wait", name).returncode == 7
    denied = broker.records(decision="deny")  # that one, if it came just as the sandbox ended
    wait_for(lambda: broker.records(event="stop", cause="exited"), "the sandbox's end")
    logs, waited = ana("logs", name), ana("wait", "--json", name)
    assert (logs.returncode, logs.stdout, logs.stderr) == (0, "a\0\1\2\3\nb\n", SECRET[::-1] + "\n")
    assert (waited.returncode, json.loads(waited.stdout)) == (7, {"status": 7})
    main, = ana.json("jobs", "--json", name)
    assert (main["status"], main["command"]) == (7, f"sh -c {script}") and not engine.containers()
    assert broker.records(decision="deny") == denied
    refused(ben("logs", name), "no-such-sandbox")
    assert exit_of(broker, broker.records(event="start")[0])["status"] == 7
    assert not any(SECRET[::-1].encode() in path.read_bytes()
                   for path in broker.dir.rglob("*") if path.is_file())


def test_of_a_long_output_the_end_remains(broker, ana):
    ana.ok("run", "-d", "--name", "long", "busybox", "seq", "100000")
    wait_for(lambda: broker.records(event="stop"), "the sandbox's end")
    logs, whole = ana("logs", "long"), "".join(f"{n + 1}\n" for n in range(100000))
    assert logs.stdout == whole[int(logs.stderr.split()[1]):] and len(logs.stdout) > 50 << 10
    assert ana.ok("logs", "-n", "2", "long") == "99999\n100000\n"


def test_a_detached_run_that_ends_with_no_broker_is_not_lost(broker, ana, project):
    ana.ok("run", "-d", "--name", "box", "-v", f"{project}:/p", "busybox", "sh", "-c",
           "until [ -e /p/go ]; do sleep 0.02; done; echo alone; touch /p/done; exit 3")
    broker.stop()
    (project / "go").touch()
    wait_for((project / "done").exists, "its end")
    broker.start()
    assert ana("wait", "box").returncode == 3 and ana.ok("logs", "box") == "alone\n"


def test_a_stop_ends_jobs_on_record_and_counts_what_was_used(broker, box):
    work = "head -c 30000000 /dev/zero | tail -c 30000000 | md5sum"
    in_box(box, work)
    command, = broker.records(event="exit")
    assert command["cpu_time"] > 0.02 and 25 << 20 < command["peak_memory"] < 200 << 20
    job(box, "sleep 600")
    box.ok("stop", "box")
    ended, stop = exit_of(broker, broker.records(detached=True)[0]), broker.records(event="stop")[0]
    assert (ended["status"], ended["cause"]) == (137, "interrupted") and ended["seq"] < stop["seq"]
    assert stop["cpu_time"] >= command["cpu_time"] * 0.9 and stop["peak_memory"] > 25 << 20


def test_grace(broker, ana, project):
    def start(script):
        ana.ok("start", "--name", "box", "-v", f"{project}:/p", "busybox")
        job(ana, f"trap '{script}' TERM; echo up; while :; do sleep 600 & wait; done")
        wait_for(lambda: ana.ok("logs", "box"), "its trap")

    start("sleep 0.3; touch /p/saved; exit")
    assert ana.ok("stop", "--grace", "10m", "box") == "box\n" and (project / "saved").exists()
    start("")
    assert ana.ok("stop", "--grace", "300ms", "box") == "box\n"
    start("touch /p/asked")
    with ana.popen("stop", "--grace", "1h", "box") as patient:
        wait_for((project / "asked").exists, "the signal")
        broker.client("root").ok("stop", "--owner", "ana", "box")
        assert patient.stdout.read() == "box\n"
    assert [(r["cause"], r["by"]) for r in broker.records(event="stop")] == [
        ("stopped", ana.user.uid), ("stopped", ana.user.uid), ("stopped", 0)]
