"""A container's life through the API: streams, execs, archives, events and the cleaner."""

import http.client
import io
import json
import os
import signal
import socket
import struct
import subprocess
import tarfile
import time
from urllib.parse import urlencode

import pytest

from api_support import archive, begin_exec, execute, frames, refusal, rest_of, take_over
from harness.waiting import wait_for
from support import docker_of

ATTACH = "attach?stream=1&stdout=1&stderr=1&stdin=1"


@pytest.fixture
def box(api):
    return api.run("sleep 600", "box")


@pytest.mark.parametrize("removes", [False, True])
def test_a_short_run_loses_no_output_input_or_status(api, removes):
    data = os.urandom(150_000)
    made = api.create("cat; echo err >&2; exit 3", OpenStdin=True, StdinOnce=True,
                      HostConfig={"AutoRemove": removes})
    for _ in range(1 if removes else 3):
        stream = take_over(api, f"/containers/{made}/{ATTACH}")
        stream.sendall(data)
        stream.shutdown(socket.SHUT_WR)
        with api.open("POST", f"/containers/{made}/wait",
                      condition="removed" if removes else "next-exit") as waiting:
            api.ok("POST", f"/containers/{made}/start")
            assert rest_of(stream) == {1: data, 2: b"err\n"}
            assert json.load(waiting) == {"StatusCode": 3}
    assert api.ok("POST", f"/containers/{made}/wait") == {"StatusCode": 3}


def test_a_wait_outlasts_the_broker_and_a_cut_stream_passes_for_no_end(broker, api):
    api.run("echo up; until [ -e /go ]; do sleep 0.05; done; exit 4", "box")
    waiting = api.open("POST", "/containers/box/wait")
    logs = api.open("GET", "/containers/box/logs", stdout=1, follow=1)
    attached = take_over(api, f"/containers/box/{ATTACH}")
    made, running = begin_exec(api, "box", "echo begun; sleep 600")
    assert frames(logs.read(11)) == {1: b"up\n"} and running.recv(99).endswith(b"begun\n")
    broker.stop(signal.SIGKILL)
    with pytest.raises(http.client.IncompleteRead):
        logs.read()
    assert b"was cut" in rest_of(attached)[3] and b"[broker-lost]" in rest_of(running)[2]
    assert api.ok("GET", f"/exec/{made}/json")["ExitCode"] == 125
    broker.start()
    execute(api, "box", "touch /go")
    assert json.load(waiting) == {"StatusCode": 4}


def test_an_exec_outlives_its_client_runs_once_and_shows_a_refusal(api, box):
    made, connection = begin_exec(api, box,
                                  "echo a; until [ -e /go ]; do sleep 0.05; done; seq 99999")
    connection.recv(99)
    connection.close()
    assert api.ok("GET", f"/exec/{made}/json")["Running"]
    execute(api, box, "touch /go")
    wait_for(lambda: api.ok("GET", f"/exec/{made}/json")["ExitCode"] == 0, "its end")
    refusal(api.ask("POST", f"/exec/{made}/start", {}), 409, "in-use")
    refusal(api.ask("GET", f"/exec/{made[:-1]}x/json"), 404, "no-such-sandbox")
    assert "Privileged" in refusal(api.ask("POST", f"/containers/{box}/exec", {
        "Cmd": ["true"], "Privileged": True}), 400, "option-refused")
    status, output = execute(api, box, "true", Env=["A=" + "a" * 200_000])
    assert status == 125 and "[too-large]" in output
    assert {execute(api, box, "echo quick") for _ in range(100)} == {(0, "quick\n")}


def test_a_terminal_has_its_size_and_logs_have_their_times(api):
    api.run("stty size; until [ \"$(stty size)\" = '5 6' ]; do sleep 0.05; done; echo new; read a",
            "box", Tty=True, OpenStdin=True, HostConfig={"ConsoleSize": [3, 4]})

    def logs(**query):
        return api.ask("GET", "/containers/box/logs", stdout=1, **query).body

    wait_for(lambda: logs() == b"3 4\r\n", "the first size")
    between = time.time() + 0.002
    wait_for(lambda: time.time() > between + 0.002, "a later time")
    api.ok("POST", "/containers/box/resize", h=5, w=6)
    wait_for(lambda: b"new" in logs(), "the second")
    for _ in range(2):
        assert (logs(since=between), logs(until=between)) == (b"new\r\n", b"3 4\r\n")
        assert docker_of(api.client).ok("logs", "--since", str(between), "box") == "new\n"
        api.ask("POST", "/containers/box/stop", t=0)


def test_following_ends_at_a_time_with_all_that_came_before(api):
    api.run("seq 100000; touch /done; sleep 600", "box")
    execute(api, "box", "until [ -e /done ]; do sleep 0.05; done")
    expected = "".join(f"{n}\n" for n in range(1, 100001))
    wait_for(lambda: docker_of(api.client).ok("logs", "box") == expected, "all of it")
    for ahead in (0.002, 0.3):
        answer = api.ask("GET", "/containers/box/logs", stdout=1, follow=1,
                         until=time.time() + ahead)
        assert frames(answer.body) == {1: expected.encode()}
    assert docker_of(api.client).ok("logs", "-f", "--until", str(time.time()), "box") == expected


def test_logs_keep_their_order_and_each_line_has_a_frame(api):
    api.run("for n in 1 2 3; do echo $n; read a; echo e$n >&2; read a; done;"
            "echo 4; echo 5; read a", "box", OpenStdin=True)
    expected = ["1", "e1", "2", "e2", "3", "e3", "4", "5"]
    docker = docker_of(api.client)

    def lines():
        return docker("logs", "box", stderr=subprocess.STDOUT).stdout.split()

    with take_over(api, f"/containers/box/{ATTACH}") as talk:
        for count in range(1, 7):
            wait_for(lambda: len(lines()) >= count, "the next line")
            talk.sendall(b"\n")
        wait_for(lambda: len(lines()) == len(expected), "the last")
    for _ in range(2):
        assert lines() == expected
        assert api.ask("GET", "/containers/box/logs", stdout=1, stderr=1).body == b"".join(
            struct.pack(">B3xI", len(line), len(line) + 1) + f"{line}\n".encode()
            for line in expected)
        api.ask("POST", "/containers/box/stop", t=0)


@pytest.mark.parametrize("removes, count", [(False, 900000), (True, 900000), (True, 1)])
def test_a_client_that_starts_first_and_reads_last_gets_all(api, removes, count):
    """As docker-py's `run` does. A try counts only if the client was as quick as that."""
    def try_once():
        box = api.create(f"seq {count}", HostConfig={"AutoRemove": removes})
        began = time.monotonic()
        api.ok("POST", f"/containers/{box}/start")
        logs = api.open("GET", f"/containers/{box}/logs", stdout=1, follow=1)
        first, status = logs.read(10), api.ask("GET", f"/containers/{box}/json").status
        if time.monotonic() - began > 0.4:
            logs.close()
            api.ask("DELETE", f"/containers/{box}", force=1)
            return None
        assert status == 200 and api.ok("POST", f"/containers/{box}/wait") == {"StatusCode": 0}
        return frames(first + logs.read())

    output = wait_for(try_once, "a quick try", 120)
    assert output == {1: "".join(f"{n + 1}\n" for n in range(count)).encode()}


def test_one_that_removes_itself_does_so_when_it_cannot_start(api):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = api.docker("run", "--rm", "-p", f"{taken.getsockname()[1]}:80", "busybox", "true")
    assert result.returncode == 125 and "[port-taken]" in result.stderr
    assert api.ok("GET", "/containers/json", all=1) == []


def test_a_client_that_takes_no_errors_still_learns_of_a_loss(api):
    api.run("seq 500000; touch /done; until [ -e /go ]; do sleep 0.05; done;"
            "head -c 99000000 /dev/zero; touch /flooded; sleep 600", "box")
    execute(api, "box", "until [ -e /done ]; do sleep 0.05; done")
    assert b"were dropped" in api.ask("GET", "/containers/box/logs", stdout=1).body[:99]
    with api.open("GET", "/containers/box/logs", stdout=1, follow=1) as unread:
        unread.read(1)
        execute(api, "box", "touch /go; until [ -e /flooded ]; do sleep 0.05; done")
        with pytest.raises(http.client.IncompleteRead):
            unread.read()
    _, connection = begin_exec(api, "box", "true", Env=["A=" + "a" * 200_000], AttachStderr=False)
    assert b"[output-failed]" in rest_of(connection)[3]


def test_a_renamed_container_has_one_name_in_both_command_lines(broker, api, box):
    docker = docker_of(api.client)
    api.ok("POST", "/containers/box/rename", name="other")
    assert "No such container" in docker("exec", "box", "true").stderr
    second = docker.ok("run", "-d", "--name", "box", "busybox", "sleep", "600").strip()
    assert [api.inspect(name)["Id"] for name in ("other", "box")] == [box, second]
    assert docker.ok("exec", "box", "hostname") == second[:12] + "\n"
    assert "already in use" in refusal(api.ask("POST", "/containers/box/rename", name="other"), 409,
                                       "name-taken")
    assert "[name-taken]" in docker("create", "--name", "other", "busybox").stderr
    assert "[bad-name]" in docker("rename", "box", "../a").stderr
    api.ok("POST", "/containers/other/restart", t=0)
    assert broker.records(event="start")[-1]["sandbox"] == "other"


def put(api, data, path="/srv", **query):
    return api.ask("PUT", "/containers/box/archive", data, path=path, **query)


def test_an_archive_keeps_its_names_and_stays_in_the_sandbox(api, box, project):
    files = {"é/" + "n" * 200: b"long", "a\udcffb": b"bytes", "link": str(project), "../up": b"up"}
    assert put(api, archive(files, "w:gz", uid=100_000, mode=0o4750)).status == 200
    assert put(api, archive({"link/escaped": b""})).status == 500 and not list(project.iterdir())
    with tarfile.open(fileobj=io.BytesIO(api.ask("GET", "/containers/box/archive",
                                                 path="/srv/.").body)) as got:
        assert {m.name: got.extractfile(m).read() for m in got if m.isfile()} == {
            "./é/" + "n" * 200: b"long", "./a\udcffb": b"bytes", "./up": b"up"}
        assert (got.getmember("./up").uid, got.getmember("./up").mode) == (0, 0o750)
    refusal(put(api, archive({"a": b""}), "/etc/group"), 400, "output-failed")
    refusal(put(api, b"no archive" * 99), 400, "bad-value")


def test_an_archive_that_breaks_off_costs_no_file(api, box):
    put(api, archive({"a": b"precious"}))
    cut = archive({"a": bytes(900_000)})[:400_000]
    refusal(put(api, cut), 400, "bad-value")
    with api.connect() as connection:
        connection.sendall(b"PUT /containers/box/archive?path=/srv HTTP/1.1\r\n"
                           b"Content-Length: 999999\r\n\r\n" + cut)
    wait_for(lambda: execute(api, box, "ls -A /srv; cat /srv/a") == (0, "a\nprecious"), "its end")
    execute(api, box, "mkdir /srv/d; head -c 9000000 /dev/zero >/srv/d/a; touch /srv/d/b")
    with api.open("GET", "/containers/box/archive", path="/srv/d") as getting:
        execute(api, box, "rm /srv/d/b")
        with pytest.raises(http.client.IncompleteRead):
            getting.read()


def test_a_builds_context_stays_inside_its_folder_and_goes(new_api, ana):
    folder = ana.user.own(ana.home / "tmp")
    api = new_api(ana, env={"TMPDIR": str(folder)})
    for files in ({"../escaped": b""}, {f"{ana.home}/escaped": b""},
                  {"link": str(ana.home), "link/escaped": b""}):
        refusal(api.ask("POST", "/build", archive(files)), 400, "bad-value")
    ana.user.own(ana.home / "outside", "FROM busybox\n")
    for files in ({"Dockerfile": str(ana.home / "outside")},
                  {"Dockerfile": b"FROM busybox\nRUN echo \xff; exit 3\n"}):
        answer = api.ask("POST", "/build", archive(files), t="mine")
        assert "error" in json.loads(answer.body.splitlines()[-1])
    assert not list(folder.iterdir()) and not list(ana.home.glob("escaped"))
    assert not api.ok("GET", "/images/json", filters='{"reference": ["mine"]}')


def test_a_context_that_was_cut_between_two_files_is_not_built(broker, new_api, ana):
    folder = ana.user.own(ana.home / "tmp")
    api = new_api(ana, env={"TMPDIR": str(folder)})
    whole = archive({"Dockerfile": b"FROM busybox\nCOPY . /\n", "second": b"a"})
    with api.connect() as connection:
        connection.sendall(b"POST /build?t=mine HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n"
                           % len(whole) + whole[:1024])
        wait_for(lambda: list(folder.iterdir()), "the context")
    wait_for(lambda: not list(folder.iterdir()), "its removal")
    assert not broker.records(event="start")


def test_prunes_take_only_what_is_unused_and_chosen(api, box):
    for name in ("a", "b"):
        api.ok("POST", "/volumes/create", {"Name": name, "Labels": {"k": name}})
        api.ok("POST", "/networks/create", {"Name": name, "Labels": {"k": name}})
    api.ok("POST", "/networks/a/connect", {"Container": box})
    chosen = {"filters": json.dumps({"label!": ["k=b"], "until": ["0s"]})}
    assert api.ok("POST", "/volumes/prune", **chosen)["VolumesDeleted"] == []
    assert api.ok("POST", "/v1.41/volumes/prune", **chosen)["VolumesDeleted"] == ["a"]
    assert api.ok("POST", "/networks/prune")["NetworksDeleted"] == ["b"]
    assert [each["Name"] for each in api.ok("GET", "/networks")] == ["bridge", "none", "a"]
    unnamed = api.ok("POST", "/commit", container=box)["Id"]
    api.ok("POST", "/commit", container=box, repo="named")
    assert api.ok("POST", "/images/prune")["ImagesDeleted"] == [{"Deleted": unnamed}]
    assert api.ok("POST", "/containers/prune")["ContainersDeleted"] == []


def test_the_cleaner_hears_only_its_owner_and_removes_only_what_was_named(api, box):
    api.run("sleep 600", "doomed", Labels={"session": "a b"})
    ryuk = {"Image": "testcontainers/ryuk:0.14.0", "Env": ["RYUK_RECONNECTION_TIMEOUT=10ms"],
            "HostConfig": {"Privileged": True, "Binds": ["/var/run/docker.sock:/docker.sock"]}}
    api.ok("POST", "/containers/create", ryuk, name="ryuk")
    refusal(api.ask("POST", "/containers/create", ryuk, name="ryuk"), 409, "name-taken")
    assert b"Started" in api.ask("GET", "/containers/ryuk/logs", stdout=1).body
    port = api.inspect("ryuk")["NetworkSettings"]["Ports"]["8080/tcp"][0]["HostPort"]

    def tell(client, lines):
        return client.shell(f"exec 3<>/dev/tcp/127.0.0.1/{port}; printf %s '{lines}' >&3;"
                            f"head -{lines.count(chr(10))} <&3").stdout

    assert tell(api.client.broker.client("ben"), "label=other\n") == ""
    wanted = urlencode({"label": "session=a b"})
    assert tell(api.client, f"\nlabel=\n{wanted}\r\n") == "NAK\nNAK\nACK\n"
    wait_for(lambda: [each["Names"] for each in api.ok("GET", "/containers/json", all=1)]
             == [["/box"]], "the cleaner")
    assert len(api.client.broker.records(event="start")) == 2
