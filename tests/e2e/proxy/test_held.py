"""Held credentials: where a value goes, and all the places where it is not."""

import base64
import os
import re
import subprocess
from pathlib import Path

import pytest

from harness.proxy import children_named
from harness.waiting import wait_for
from network import (BEARER, CLIENTS, EGRESS, HELD, TOKEN, curl, denials, memory_holds,
                     network_policy, python, secret_file, stream, told)
from support import (SECRET, allocate, children, docker_of, fill, formatter, has_stalled, in_box,
                     instrumented, policy, refused, status_of)

KEY = "sk-0f-the-administrator"


def placeholder(client, name="API_TOKEN", *options):
    return client.ok("exec", *options, "box", "printenv", name).strip()


def test_a_value_goes_only_into_its_header_for_its_host(recorder, networked):
    ana = networked(*TOKEN, egress=[*EGRESS, "*.wild.test"],
                    held={"API_TOKEN": {"hosts": ["api.test"], "prefix": "sk-"}})
    stand_in = placeholder(ana)
    assert re.fullmatch("sk-gangway_held_[0-9a-f]{32}", stand_in)
    everywhere = f'{BEARER} -H "X_Api_Key: $API_TOKEN" -H "private-token: $API_TOKEN" -d $API_TOKEN'
    for url in ("https://api.test", "http://api.test", "https://other.test"):
        assert curl(ana, f'{everywhere} "{url}/$API_TOKEN?q=$API_TOKEN"').stdout == "ok"
    filled, *others = recorder.requests
    assert (filled.field("Authorization"), filled.field("Private-Token")) == (f"Bearer {SECRET}",
                                                                              SECRET)
    assert (filled.field("X_Api_Key"), filled.body.decode()) == (stand_in, stand_in)
    assert filled.target == f"/{stand_in}?q={stand_in}"
    assert [(r.head + r.body).count(stand_in.encode()) for r in others] == [6, 6]
    use, = ana.broker.records(event="use")
    given, = ana.broker.records(event="start")[0]["env"]
    assert (given["kind"], use["fingerprint"]) == ("held", given["fingerprint"])
    assert [use[key] for key in ("name", "method", "path", "host", "port", "user", "sandbox")] == [
        "API_TOKEN", "POST", f"/{stand_in}", "api.test", 443, "ana", "box"]


def test_basic_in_either_half_and_headers_of_the_policys_choice(recorder, networked):
    ana = networked(*TOKEN, "-e", "OWN=own-value", held={
        **HELD, "OWN": {"hosts": ["api.test", "other.test"], "headers": ["X-Own"]}})
    for login in ("me:$API_TOKEN", "$API_TOKEN:"):
        curl(ana, f"-u {login} https://api.test")
    assert [base64.b64decode(r.field("Authorization")[6:]).decode() for r in recorder.requests] == [
        f"me:{SECRET}", f"{SECRET}:"]
    curl(ana, f'-H "X-Own: $OWN" -H "X-Api-Key: $OWN" {BEARER} https://other.test https://api.test')
    for request in recorder.requests[2:]:
        assert request.field("X-Own") == "own-value" and "gangway_held_" in request.field(
            "X-Api-Key")
    assert [SECRET.encode() in request.head for request in recorder.requests[2:]] == [False, True]


def test_each_request_on_a_connection_is_on_record_before_it_arrives(recorder, networked):
    ana = networked(*TOKEN)
    recorder.routes["/"] = lambda r: r.answer(b"%d" % len(ana.broker.records(event="use")))
    assert curl(ana, f"{BEARER} 'https://api.test/?[1-5]'").stdout == "12345"
    assert len(recorder.connections) == 1


def test_a_credentials_own_methods_and_paths(recorder, networked):
    ana = networked(*TOKEN, held={"API_TOKEN": {"hosts": ["api.test"], "methods": ["POST"],
                                                "paths": ["/v1/chat/*"]}})
    refusals = [
        ("https://api.test/v1/chat/a", "method-not-allowed"),
        ("-d x https://api.test/v1/keys", "path-not-allowed"),
        ("-d x --path-as-is https://api.test/v1/chat/../keys", "path-not-allowed"),
        ("-d x -H 'X-HTTP-Method: GET' https://api.test/v1/chat/a", "method-not-allowed")]
    for words, code in refusals:
        assert told(curl(ana, f"{BEARER} {words}")) == [("api.test:443", code)]
    assert not recorder.requests
    assert {(r["decision"], r["name"])
            for r in ana.broker.records(event="use")} == {("deny", "API_TOKEN")}
    assert curl(ana, f"https://api.test/v1/keys --next {BEARER} -d x https://api.test/v1/chat/a"
                ).stdout == "okok"


def test_rules_hold_for_their_own_host_and_add_up(recorder, networked):
    ana = networked(*TOKEN, held={"API_TOKEN": {"rules": [
        {"host": "api.test", "methods": ["GET"]},
        {"host": "api.test", "methods": ["POST"], "paths": ["/{name}/open"]},
        {"host": "other.test", "paths": ["/other"]}]}})
    requests = {"https://api.test/a/b": True, "-d x https://api.test/a/open": True,
                "-X PUT https://other.test/other": True, "-d x https://api.test/other": False,
                "-d x https://api.test/a/b/open": False, "-d x https://api.test//open": False,
                "-d x https://api.test/a%2fb/open": False, "https://other.test/a/b": False}
    assert {words: not told(curl(ana, f"{BEARER} {words}")) for words in requests} == requests
    assert [r.field("Authorization") for r in recorder.requests] == [f"Bearer {SECRET}"] * 3
    assert "api.test (methods POST; paths /{name}/open" in ana.ok("policy", "show")


def test_an_exclusive_host_gets_no_other_credential(recorder, networked):
    ana = networked(*TOKEN, held={"API_TOKEN": {"hosts": ["api.test"], "exclusive": True}})
    for words in ["-H 'Authorization: Bearer theirs' https://", "-u them:theirs https://",
                  f"{BEARER} -H 'X_Api_Key: theirs' https://", "-H 'Api-Key: theirs' http://",
                  '-H "Authorization: Bearer theirs, $API_TOKEN" https://',
                  "-u ghp_theirs_which_is_as_long_as_tokens_are:$API_TOKEN https://"]:
        assert [code for _, code in told(curl(ana, words + "api.test"))] == [
            "other-credential"], words
    assert not recorder.requests
    assert curl(ana, f"{BEARER} -b session=theirs https://api.test").stdout == "ok"
    assert recorder.requests[0].field("Cookie") is None
    assert curl(ana, "-u them:theirs https://other.test").stdout == "ok"


@pytest.mark.parametrize("host", ["untrusted.test", "misnamed.test"])
def test_a_host_with_a_bad_certificate_gets_no_byte_of_the_request(recorder, networked, host):
    ana = networked(*TOKEN, egress=[host], held={"API_TOKEN": {"hosts": [host]}})
    assert told(curl(ana, f"-k {BEARER} https://{host}")) == [(f"{host}:443", "bad-certificate")]
    assert recorder.connections == [443] and not recorder.requests
    assert not ana.broker.records(event="use")


def test_each_command_has_the_value_that_it_was_given(recorder, networked):
    ana = networked(*TOKEN)
    for options in (["-e", "API_TOKEN=another-value"], []):
        curl(ana, f"{BEARER} https://api.test", *options)
    assert [r.field("Authorization")[7:] for r in recorder.requests] == ["another-value", SECRET]
    assert ana.json("ps", "--json")[0]["credentials"] == ["API_TOKEN"]


def test_a_placeholder_is_good_in_its_own_sandbox_only(recorder, networked):
    ana = networked(*TOKEN)
    stolen = ["curl", "-sS", "-H", f"X-Api-Key: {placeholder(ana)}", "https://api.test"]
    ben = ana.broker.client("ben")
    assert ben.ok("run", CLIENTS, *stolen) == "ok"
    assert told(ben("run", "-e", "API_TOKEN=bens-own", CLIENTS, *stolen)) == [
        ("api.test:443", "credential-missing")]
    assert [SECRET.encode() in request.head for request in recorder.requests] == [False]


def test_the_administrators_value_reaches_no_worker_without_a_record(world, preloaded, new_proxy):
    switch = world.directory("switch") / "on"
    broker = new_proxy(preloaded(FAIL_SYNC_WHILE=switch))
    broker.reload(network_policy(held={"KEY": {"hosts": ["api.test"],
                                               "file": str(secret_file(broker, KEY))}}))
    ana = broker.client("ana")
    ana.ok("start", "--name", "box", CLIENTS)
    worker, = broker.proxy.workers()
    switch.touch()
    refused(ana("exec", "-e", "KEY", "box", "true"), "audit-unavailable")
    switch.unlink()
    wait_for(lambda: ana("exec", "box", "true").returncode == 0, "the log's recovery")
    assert not memory_holds(worker, KEY)
    ana.ok("exec", "-e", "KEY", "box", "true")
    assert memory_holds(worker, KEY)


def test_a_jobs_id_is_on_the_records_of_its_traffic(recorder, new_broker, new_proxy):
    ana = new_proxy(new_broker(network_policy())).client("ana")
    allocate(ana.broker, "7").check_returncode()
    ana.ok("run", "--allocation", "7", *TOKEN, CLIENTS, "sh", "-c",
           f"curl {BEARER} https://api.test")
    assert {r["event"] for r in ana.broker.records(allocation="7")} >= {"connect", "use", "traffic"}


def test_the_value_is_nowhere_but_in_its_own_worker(world, engine, recorder, networked):
    ana = networked(*TOKEN)
    broker, proxy = ana.broker, ana.broker.proxy
    worker, = proxy.workers()
    link, = proxy.links()
    container = engine.inspect(engine.containers()[0])
    broker.client("ben").ok("start", "-e", "API_TOKEN=bens-own-value", CLIENTS)
    # Typed by its owner, it is kept out of the record too.
    assert ana.ok("exec", "-i", "box", "sh",
                  input=f"curl {BEARER} https://api.test/bot{SECRET}/send") == "ok"
    assert broker.records(event="use")[0]["path"] == "/bot[redacted]/send"
    ana.ok("exec", *TOKEN, "box", "true")
    with stream(ana, 'print("open"); input()', *TOKEN):
        guest = container["State"]["Pid"]
        inside = [guest, *children_named(guest, "python3")]
        assert len(inside) == 2 and SECRET not in str(container)
        assert not [
            pid for pid in inside if SECRET.encode() in Path(f"/proc/{pid}/environ").read_bytes()]
        if not instrumented(world):
            others = {proxy.process.pid, *proxy.workers(), *proxy.dialers(), broker.process.pid,
                      *children(broker.process).values(), *proxy.links(),
                      formatter(broker), *children_named(formatter(broker), "gangway-format")}
            holders = {pid: Path(f"/proc/{pid}/comm").read_text()
                       for pid in (*inside[1:], *others) if memory_holds(pid, SECRET)}
            assert set(holders) == {worker, link}, holders
        folders = [
            f"/proc/{guest}/root/{name}" for name in (".gangway", "tmp", "home", "etc", "run")]
        found = subprocess.run(["grep", "-rlDskip", "--exclude-dir=hubs", SECRET, broker.dir,
                                *folders], capture_output=True)
        assert (found.returncode, found.stdout) == (1, b"")
    assert "PRIVATE KEY" not in in_box(ana, "cat /.gangway/run/*.pem").stdout


def test_the_guest_never_gets_the_value(engine, recorder, networked):
    ana = networked(*TOKEN)
    guest = engine.inspect(engine.containers()[0])["State"]["Pid"]
    assert memory_holds(guest, placeholder(ana)) and not memory_holds(guest, SECRET)
    assert "gangway_held_" in placeholder(ana, "API_TOKEN", "-e", "API_TOKEN=another-value")


def test_the_proxys_processes_have_only_what_they_need(world, networked):
    ana = networked()
    ana.ok("start", CLIENTS)
    proxy, own = ana.broker.proxy, str(world.users["gangway-proxy"].uid)

    def filters_of(pid):
        return int(status_of(Path(f"/proc/{pid}/status").read_text())["Seccomp_filters"])

    # A start waits only for the worker.
    inherited = filters_of("self")
    wait_for(lambda: sum(filters_of(pid) > inherited + 1 for pid in proxy.dialers()) == 2,
             "the dialer's own filter")
    pids = (proxy.process.pid, proxy.dialers()[1], proxy.workers()[1])
    for pid in pids:
        status = status_of(Path(f"/proc/{pid}/status").read_text())
        assert (status["Uid"].split(), status["Groups"], status["NoNewPrivs"]) == ([own] * 4, own,
                                                                                   "1")
        assert {int(status[f"Cap{s}"], 16) for s in ("Prm", "Eff", "Bnd", "Inh", "Amb")} == {0}
        assert Path(f"/proc/{pid}/mem").stat().st_uid == 0
    assert [filters_of(pid) for pid in pids] == [inherited + 1, inherited + 2, inherited + 2]
    # The standard three, its link, its control, its dialer and three listeners: none of another's.
    assert len(os.listdir(f"/proc/{proxy.workers()[1]}/fd")) == 9
    assert ana.shell(f"ls {ana.broker.dir}/run/proxy").returncode


def test_a_held_value_never_falls_back_into_an_environment(new_broker, new_proxy):
    broker = new_broker(network_policy(network=["proxy", "none", "bridge"]))
    ana = broker.client("ana")
    assert "--network proxy" in refused(
        ana("run", "--network", "bridge", *TOKEN, "busybox", "env"), "env-not-allowed")
    refused(ana("run", *TOKEN, "busybox", "env"), "proxy-unavailable")
    assert not broker.records(decision="allow")
    offline = ana.ok("run", "--network", "none", *TOKEN, "busybox", "env")
    assert "API_TOKEN=gangway_held_" in offline and SECRET not in offline
    new_proxy(broker)
    for value in ("two\r\nHost: lines", "x" * 9000):
        refused(ana("run", "-e", f"API_TOKEN={value}", "busybox", "env"), "bad-value")
    assert ana.ok("run", "-e", "API_TOKEN", "busybox", "sh", "-c",
                  "echo ${API_TOKEN-unset}") == "unset\n"


def administered(broker, path, **terms):
    broker.reload(
        network_policy(held={"API_TOKEN": {"hosts": ["api.test"], "file": str(path), **terms}}))


def test_many_use_a_key_that_none_of_them_has(recorder, new_broker, new_proxy):
    broker = new_proxy(new_broker(network_policy()))
    administered(broker, secret_file(broker, KEY + "\n"), prefix="sk-")
    script = f"printenv API_TOKEN; curl -sS {BEARER} https://api.test"
    for user, env in [("ana", {}), ("ben", {"API_TOKEN": "his-own-value"})]:
        result = broker.client(user)("run", "-e", "API_TOKEN", CLIENTS, "sh", "-c", script, env=env)
        assert re.fullmatch(r"sk-gangway_held_\w+\nok", result.stdout)
        assert ("leaving out your value" in result.stderr) == bool(env)
    ana = broker.client("ana")
    assert ana.ok("term", "--image", CLIENTS, script,
                  env={"TERMINAL_DOCKER_FORWARD_ENV": '["API_TOKEN"]'}).endswith("ok")
    assert [
        request.field("Authorization") for request in recorder.requests] == [f"Bearer {KEY}"] * 3
    assert {r["env"][0]["source"] for r in broker.records(event="run")} == {"policy"}
    # Nobody has it without asking, and no answer to a user holds it.
    assert "API_TOKEN" not in ana.ok("run", "busybox", "env")
    assert KEY not in ana.ok("explain", "run", "-e", "API_TOKEN", "busybox") + ana.ok(
        "policy", "show")


def test_a_changed_file_takes_effect_at_the_reload_on_open_connections(recorder, networked):
    ana = networked()
    broker, path = ana.broker, secret_file(ana.broker, KEY)
    administered(broker, path)
    script = 'server = dial(443); print("open")\nfor line in sys.stdin: print(use(server))'
    with stream(ana, script, "-e", "API_TOKEN") as client:
        def ask():
            print(file=client.stdin, flush=True)
            return client.stdout.readline().strip()

        assert ask() == "ok"
        path.write_bytes(b"\xef\xbb\xbfthe-second-key\r\n")
        assert ask() == "ok"
        administered(broker, path, prefix="new-")
        assert ask() == "ok"
        path.unlink()
        administered(broker, path)
        assert ask() == "[credential-missing]"
    assert [r.field("Api-Key") for r in recorder.requests] == [KEY, KEY, "the-second-key"]
    assert len(recorder.connections) == 1 and f"cannot use {path}" in broker.stderr()


def test_a_file_that_is_not_roots_alone_is_not_used(world, networked):
    ana = networked()
    broker, root, group = ana.broker, ana.broker.client("root"), world.users["gangway"].uid
    for text, mode, owners, usable in [(KEY, 0o640, (0, group), True), (KEY, 0o644, (0, 0), False),
                                       (KEY, 0o660, (0, group), False),
                                       (KEY, 0o640, (0, ana.user.uid), False),
                                       (KEY, 0o600, (ana.user.uid, 0), False),
                                       ("", 0o600, (0, 0), False),
                                       ("two\nlines\n", 0o600, (0, 0), False)]:
        path = secret_file(broker, text)
        os.chown(path, *owners)
        path.chmod(mode)
        administered(broker, path)
        result = in_box(ana, "true", "-e", "API_TOKEN")
        assert result.returncode == 0 if usable else refused(result, "secret-unavailable")
        assert (f"{path} cannot be used" in root("doctor").stdout) != usable
        assert ("cannot be used" in root("policy", "check", broker.policy).stderr) != usable
    assert "[secret-unavailable]" in ana("doctor").stdout


@pytest.mark.parametrize("text", ["{} \n", " {}\t\r\n\r\n", "{}\n\n", '"{}"\n'])
def test_blanks_around_a_files_value_are_no_part_of_it(recorder, networked, text):
    recorder.routes["/"] = lambda r: r.answer(r.field("Authorization").strip().encode())
    ana, value = networked(), text.format(KEY).strip()
    administered(ana.broker, secret_file(ana.broker, text.format(KEY)))
    assert curl(ana, f"{BEARER} https://api.test", "-e", "API_TOKEN").stdout == (
        "Bearer " + "*" * len(value))
    assert recorder.requests[0].field("Authorization") == f"Bearer {value}"
    root = ana.broker.client("root")
    for said in (root("doctor").stdout, root("policy", "check", ana.broker.policy).stderr):
        assert ("quote" in said) == (value != KEY) and KEY not in said


def test_a_reload_takes_a_value_away_at_once(recorder, networked):
    recorder.routes["/endless"] = lambda r: r.send(b"HTTP/1.1 200 OK\r\n\r\n") or bool(r.stream.
                                                                                       read())
    ana = networked()
    stand_in = placeholder(ana, "API_TOKEN", *TOKEN)
    with stream(ana, rf"""
server = dial(443)
server.sendall(b"GET /endless HTTP/1.1\r\nHost: api.test\r\nApi-Key: {stand_in}\r\n\r\n")
server.recv(999); print("open"); print(server.recv(1))""") as client:
        ana.broker.reload(network_policy(held={"API_TOKEN": {"hosts": ["other.test"]}}))
        assert client.stdout.read() == "b''\n"
    curl(ana, f"-H 'Api-Key: {stand_in}' https://api.test https://other.test")
    ana.broker.reload(network_policy(held={}))
    curl(ana, f"-H 'Api-Key: {stand_in}' https://other.test")
    assert [r.field("Api-Key") for r in recorder.requests] == [SECRET, stand_in, SECRET, stand_in]
    assert denials(ana.broker) == [("api.test", "rules-changed")]


def test_a_sandbox_that_has_a_value_stops_when_that_becomes_held(new_broker, new_proxy):
    broker = new_proxy(new_broker(policy(network=["proxy"], env={"credentials": ["API_TOKEN"]})))
    broker.client("ana").ok("start", *TOKEN, "busybox")
    broker.reload(network_policy())
    assert "now holds API_TOKEN" in wait_for(lambda: broker.records(event="stop"),
                                             "it")[0]["message"]


def test_a_spliced_connection_is_cut_when_an_exclusive_credential_comes(recorder, networked):
    ana = networked(held={"API_TOKEN": {"hosts": ["api.test"], "exclusive": True}})
    with stream(ana, 'server = dial(443); print("open"); print(server.recv(1))') as client:
        python(ana, "", *TOKEN)
        assert client.stdout.read() == "b''\n"


def test_a_request_can_have_only_a_few_values_put_in(recorder, networked):
    ana = networked(*TOKEN)
    assert curl(ana, f"{BEARER} " * 4 + "https://api.test").stdout == "ok"
    assert told(curl(ana,
                     f"{BEARER} " * 5 + "https://api.test")) == [("api.test:443", "bad-traffic")]


def test_a_waiting_command_does_not_get_a_value_that_has_become_held(world, preloaded, new_proxy):
    folder = world.directory("switch")
    folder.chmod(0o777)
    broker = new_proxy(preloaded(STALL_SYNC_WHILE=folder / "on"))
    broker.reload(policy(network=["proxy"], env={"credentials": ["API_TOKEN"]}))
    ana = broker.client("ana")
    ana.ok("start", "--name", "box", "busybox")
    (folder / "on").touch()
    with ana.popen("exec", *TOKEN, "box", "env") as command:
        wait_for(lambda: broker.records(event="exec") and has_stalled(broker),
                 "the stall")
        broker.reload(network_policy())
        (folder / "on").unlink()
        output, errors = command.communicate()
    assert output == "" and "now holds API_TOKEN" in errors


def test_each_run_of_a_kept_container_uses_the_value_that_it_was_given(networked, recorder):
    docker = docker_of(networked(stopped={"count": 1}))
    docker.ok("run", "--name", "job", *TOKEN, CLIENTS, "sh", "-c",
              f"curl -fsS {BEARER} https://api.test")
    assert "API_TOKEN=... gangway-docker start job" in docker("start", "job").stderr
    docker.ok("start", "-a", "job", env={"API_TOKEN": KEY})
    first, second = docker.broker.records(event="use", sandbox="job")
    assert first["fingerprint"] != second["fingerprint"]


def test_a_command_that_has_no_record_leaves_its_sandbox_no_key(new_broker, new_proxy, mount,
                                                                recorder):
    broker = new_broker(start=False)
    broker.logs.mkdir()
    mount("-t", "tmpfs", "-o", "size=1m,mode=755", "log", broker.logs)
    broker.policy.write_text(network_policy(held={"API_TOKEN": {
        "hosts": ["api.test"], "file": str(secret_file(broker, KEY))}}))
    ana = new_proxy(broker.start()).client("ana")
    mark = ana.ok("run", "-e", "API_TOKEN", CLIENTS, "printenv", "API_TOKEN").strip()
    ana.ok("start", "--name", "box", CLIENTS)
    filler = fill(broker.logs)
    refused(in_box(ana, "true #" + "x" * 5000, "-e", "API_TOKEN"), "audit-unavailable")
    filler.unlink()
    broker.stop()
    broker.start()
    wait_for(lambda: curl(ana, "https://api.test").stdout == "ok", "the proxy")
    curl(ana, f"-H 'Api-Key: {mark}' https://api.test")
    assert KEY not in [request.field("Api-Key") for request in recorder.requests]
    broker.tampered = True  # the file system goes before the broker does
