"""Devices: who gets which. tests/vm/test_devices.py shows that they arrive."""

import json
import os
import re
import signal

import pytest

import wire
from harness.cdi import KIND
from harness.waiting import freeze, wait_for
from support import allocate, children, own_policy, policy, refused, replacing, scripted

ALL = [f"{KIND}=*"]
FIRST, SECOND = f"{KIND}=0", f"{KIND}=1"


def device_policy(exclusive=ALL, devices=ALL, **changes):
    return policy(top={"host": {"exclusive_devices": exclusive}}, devices=devices, **changes)


@pytest.fixture
def broker(cdi, new_broker):
    return new_broker(device_policy(), cdi.socket)


def start(client, name, *options):
    """The devices that it got."""
    return client.json("start", "--json", "--name", name, *options, "busybox")["devices"]


def test_a_device_reaches_the_engine_by_name_and_is_on_record_and_in_ps(broker, ana, cdi, audit):
    assert start(ana, "box", "--device", SECOND, "--device", FIRST) == [SECOND, FIRST]
    assert cdi.asked["box"] == [{"Driver": "cdi", "DeviceIDs": [SECOND, FIRST]}]
    record, = broker.records(event="start")
    assert record["devices"] == [SECOND, FIRST] and record["labels"] == {}
    assert re.search(f"DEVICES\\nbox .*{SECOND}, {FIRST}\\n", ana.ok("ps"))
    assert f"device {SECOND}" in audit("list", "--device", SECOND)
    assert "box" not in audit("list", "--device", f"{KIND}=2")
    ana.ok("run", "--name", "plain", "busybox", "true")
    assert cdi.asked["plain"] == []


@pytest.mark.parametrize("options, given", [
    (("--gpus", "all"), [FIRST, SECOND]), (("--gpus=1",), [FIRST]),
    (("--gpus", "count=2"), [FIRST, SECOND]), (("--gpus", '"device=1,0"'), [SECOND, FIRST]),
    (("--gpus", "device=GPU-1a1b"), [f"{KIND}=GPU-1a1b"]), (("--device", SECOND), [SECOND]),
    (("--device", FIRST, "--gpus", "1"), [FIRST, SECOND])])
def test_dockers_forms(ana, options, given):
    ana.program = ana.program.with_name("gangway-docker")
    ana.ok("run", "-d", "--name", "box", *options, "busybox", "sleep", "600")
    assert ana.json("inspect", "box")[0]["HostConfig"]["DeviceRequests"][0]["DeviceIDs"] == given


def test_never_a_path_or_an_option(ana, cdi):
    for options in (("--device", "/dev/kvm"), ("--device", f"{FIRST}:/dev/x:rwm"), ("--gpus", "0"),
                    ("--gpus", "all,capabilities=utility"), ("--gpus", "driver=nvidia")):
        refused(ana("run", *options, "busybox", "true"), "option-refused")
    for chosen, code in [({"devices": ["/dev/kvm"]}, "device-not-allowed"),
                         ({"devices": [f"{KIND}=../../dev/kvm"]}, "device-unavailable"),
                         ({"gpus": "1,capabilities=utility"}, "bad-request"),
                         ({"gpus": "device=/dev/kvm"}, "device-unavailable")]:
        assert wire.ask(ana, wire.request(**chosen)) == code
    assert cdi.asked == {}


def test_only_what_the_profile_lists(cdi, new_broker):
    ana = new_broker(device_policy(devices=[SECOND]), cdi.socket).client("ana")
    for options in (("--device", FIRST), ("--device", f"{KIND}=all"),
                    ("--profile", "bare", "--gpus", "1")):
        refused(ana("run", *options, "busybox", "true"), "device-not-allowed")
        assert ana("explain", "run", *options, "busybox").returncode == 125
    assert ana.broker.records(decision="deny")[0]["devices"] == [FIRST]
    assert wire.ask(ana, wire.request(devices=[FIRST])) == "device-not-allowed"
    refused(ana("run", "--gpus", "device=0", "busybox", "true"), "device-unavailable")
    refused(ana("run", "--gpus", "2", "busybox", "true"), "device-unavailable")
    assert start(ana, "box", "--gpus", "all") == [SECOND]
    ana.broker.reload(device_policy(devices=[f"{KIND}=all"]))
    ana.ok("stop", "box")
    assert start(ana, "box", "--gpus", "all") == [f"{KIND}=all"]


def test_a_reload_that_takes_a_device_away_stops_its_sandbox(broker, ana):
    start(ana, "box", "--gpus", "1")
    broker.reload(device_policy(devices=[SECOND]))
    assert wait_for(lambda: broker.records(event="stop"), "its end")[0]["cause"] == "policy"


def test_an_exclusive_one_is_given_once_under_any_of_its_names(broker, ana, ben):
    start(ana, "box", "--device", f"{KIND}=GPU-0a0b")
    broker.stop()
    broker.start()
    for client in (ana, ben):
        for options in (("--device", FIRST), ("--device", f"{KIND}=all"), ("--gpus", "all"),
                        ("--gpus", "2"), ("--gpus", "device=GPU-0a0b")):
            words = refused(client("run", *options, "busybox", "true"), "device-unavailable")
            assert "ana" not in words
    assert start(ben, "box", "--gpus", "1") == [SECOND]
    ana.ok("stop", "box")
    assert start(ben, "other", "--gpus", "1") == [FIRST]


def test_requests_that_race_get_one_each(broker, cdi):
    config, starts = children(broker.process)["gangway-config"], []
    freeze(config)  # so that all come to their claim before one is granted
    try:
        for number in range(8):
            before = len(cdi.described)
            starts.append(broker.client(f"load{number}").popen("start", "--json", "--gpus", "1",
                                                               "busybox"))
            wait_for(lambda: len(cdi.described) > before, "its last question to the engine")
    finally:
        os.kill(config, signal.SIGCONT)
    answers = [json.loads(process.communicate()[0]) for process in starts]
    assert sorted(name for a in answers for name in a.get("devices", [])) == [FIRST, SECOND]
    assert [a["error"]["code"] for a in answers if "error" in a] == ["device-unavailable"] * 6


def test_shared_ones_are_spread_and_a_quota_counts_each_once(cdi, new_broker):
    broker = new_broker(device_policy(exclusive=[], quota={"devices": 1}), cdi.socket)
    ana, ben = broker.client("ana"), broker.client("ben")
    assert start(ana, "one", "--gpus", "1") == [FIRST]
    assert start(ben, "one", "--gpus", "1") == [SECOND]
    assert start(ben, "two", "--gpus", "1") == [SECOND]
    for options in (("--device", SECOND), ("--device", f"{KIND}=all"), ("--gpus", "2")):
        assert "grants.quota.devices" in refused(ana("run", *options, "busybox", "true"),
                                                 "quota-exceeded")
    assert ana.json("status", "--json")["user"]["quota"]["devices"] == 1


def test_an_allocation_gives_only_its_own_and_keeps_them_from_others(cdi, new_broker):
    broker = new_broker(device_policy(exclusive=[]), cdi.socket)
    ana, ben = broker.client("ana"), broker.client("ben")
    allocate(broker, "7", "--device", SECOND).check_returncode()
    job = ("--allocation", "7", "--memory", "64m")
    assert start(ana, "box", *job, "--gpus", "all") == [SECOND]
    assert start(ana, "same", *job, "--device", f"{KIND}=GPU-1a1b")
    for options in (("--device", FIRST), ("--device", f"{KIND}=all"), ("--gpus", "2")):
        refused(ana("run", *job, *options, "busybox", "true"), "allocation-exceeded")
    refused(ben("run", "--device", SECOND, "busybox", "true"), "device-unavailable")
    assert [start(ben, name, "--gpus", "1") for name in "ab"] == [[FIRST]] * 2


def test_a_task_keeps_its_gpu_and_a_spare_never_has_one(cdi, new_broker):
    ana = new_broker(device_policy(spares=1), cdi.socket).client("ana")
    term = ("term", "--image", "busybox", "--network", "none")
    ana.ok(*term, "--gpus", "1", "touch /tmp/mark")
    ana.ok(*term, "--gpus", "1", "test -e /tmp/mark")
    assert "devices was --gpus 1, now --gpus 2" in ana(*term, "--gpus", "2", "true").stderr
    assert wire.ask(ana, wire.request(wire.PREPARE, gpus="1")) == "not-permitted"


def test_an_unknown_name_and_a_file_that_cannot_be_read(broker, ana, cdi):
    unknown = ("run", "--device", f"{KIND}=9", "busybox", "true")
    assert f"choose from: {KIND}=GPU-0a0b, {FIRST}" in refused(ana(*unknown), "device-unavailable")
    (cdi.folder / "gpus.json").chmod(0o600)
    assert "gpus.json: Permission denied" in refused(ana(*unknown), "device-unavailable")
    assert re.search("failed +device +cannot read", ana("doctor").stdout)


def test_an_engine_without_cdi(new_broker, world, engine):
    with scripted(world, engine, replacing(b"/info", b'"CDISpecDirs"', b'"Old"')) as socket:
        ana = new_broker(device_policy(), socket).client("ana")
        for options in (("--gpus", "1"), ("--device", FIRST)):
            assert "no CDI" in refused(ana("run", *options, "busybox", "true"),
                                       "device-unavailable")
        assert re.search("failed +device +the engine has no CDI", ana("doctor").stdout)


def test_explain_doctor_and_the_policys_commands(broker, ana):
    explained = ana.ok("explain", "run", "--device", FIRST, "--gpus", "1", "busybox")
    assert f"{FIRST} (exclusive" in explained and f"--device {FIRST} --gpus 1" in explained
    for user in ("ana", "root"):
        assert f"{KIND}=all, which is {FIRST}, {SECOND}; exclusive" in broker.client(user)(
            "doctor").stdout
    assert f"exclusive devices: {KIND}=*" in ana.ok("policy", "show")
    new = ana.user.own(ana.home / "new.yaml", device_policy(
        exclusive=[], devices=["amd.com/gpu=0"], quota={"devices": 2}, needs_allocation=True))
    diff = ana.json("policy", "diff", "--json", new)
    assert diff["allows"] == ["profile agent: the device amd.com/gpu=0",
                              f"the host: sharing the device {KIND}=*"]
    assert {"group developers: devices above 2 (the limit was none)",
            f"profile agent: the device {KIND}=*",
            "profile agent: sandboxes without an allocation"} <= set(diff["forbids"])
    for text, warned in [(own_policy(devices=ALL), True), (own_policy(), False)]:
        said = ana("policy", "check", ana.user.own(new, text)).stderr
        assert ("hooks run as root" in said) == warned
    for bad in ("/dev/nvidia0", "*", "nvidia.com/gpu", "nvidia.com/*=0"):
        assert "CDI name" in ana("policy", "check", ana.user.own(new, policy(devices=[bad]))).stderr


def test_slips_that_would_leave_a_device_shared_or_missing_are_named(cdi, new_broker):
    broker = new_broker(device_policy(exclusive=[f"{KIND}s=*"]), cdi.socket)
    ana = broker.client("ana")
    assert "no profile has a device of that kind" in ana("policy", "check", broker.policy).stderr
    assert re.search(f"failed +device +no CDI file .* has {KIND}s=", ana("doctor").stdout)
    for changes, advice in [({"exclusive_devices": ALL}, "belongs under 'host'"),
                            ({"quota": {"gpus": 1}}, "quota.devices")]:
        file = ana.user.own(ana.home / "new.yaml", policy(**changes))
        assert advice in ana("policy", "check", file).stderr
    allocate(broker, "7", "--device", "amd.com/gpu=0").check_returncode()
    assert "has amd.com/gpu=0, which" in refused(
        ana("run", "--allocation", "7", "--gpus", "all", "busybox", "true"), "device-unavailable")


def test_a_file_that_adds_groups_is_named_with_the_cure(world, cdi, new_broker):
    file = cdi.folder / "gpus.json"
    file.write_text(file.read_text().replace('"env"', '"additionalGids": [4444], "env"'))

    def as_docker_29_5(request, ask):
        head, _, body = request.partition(b"\r\n\r\n")
        if b"/containers/create" in head:
            made = json.loads(body)
            made["HostConfig"].setdefault("GroupAdd", []).append("4444")
            body = json.dumps(made).encode()
            head = re.sub(rb"Content-Length: \d+", b"Content-Length: %d" % len(body), head)
        return re.sub(rb'"ServerVersion":"[^"]*', b'"ServerVersion":"29.5.0',
                      ask(head + b"\r\n\r\n" + body))

    with scripted(world, cdi, as_docker_29_5) as path:
        broker = new_broker(device_policy(), path)
        said = refused(broker.client("ana")("run", "--gpus", "1", "busybox", "true"),
                       "wrong-identity")
        doctor = broker.client("root")("doctor")
        assert doctor.returncode == 1 and broker.stop() == 0
    for text in (said, doctor.stdout):
        assert f"{file} has additionalGids" in text and "--feature-flag=no-additional" in text
