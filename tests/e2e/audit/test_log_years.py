"""A log over years: pruned, compressed, collected and measured."""

import hashlib
import json
import re
import shutil
import subprocess
import time

import pytest

import wire
from harness.waiting import wait_for
from harness.world import REPO, check
from support import SECRET, in_box, policy, refused, sh, verify


@pytest.fixture
def broker(new_broker):
    """With several files, all from sandboxes that have gone."""
    broker = new_broker(start=False)
    broker.options = ["--log-max-size", "4k", "--machine", "alpha"]
    ana = broker.start().client("ana")
    ana.ok("start", "--name", "box", "-e", f"NPM_TOKEN={SECRET}", "busybox")
    for number in range(25):
        in_box(ana, f": {number}")
    ana.ok("stop", "box")
    return broker


def older(broker):
    return sorted(broker.logs.glob("audit-*"))


def first_record(file):
    return json.loads(file.read_text().splitlines()[0])


def seqs(text):
    return [json.loads(line)["seq"] for line in text.splitlines()]


def prune(broker, *words):
    return broker.client("root")("audit", "prune", "--json", *words)


def test_each_file_names_its_machine(broker):
    assert {first_record(file)["machine"] for file in broker.logs.glob("audit*.jsonl")} == {"alpha"}


def test_a_prune_is_on_record_and_verify_tells_it_from_a_gap(world, broker, ana, audit):
    files = older(broker)
    assert json.loads(prune(broker, "--before", "yesterday").stdout)["files"] == []
    planned = json.loads(prune(broker, "--before", "2099-01-01", "--dry-run").stdout)
    assert planned["files"] == [file.name for file in files] and older(broker) == files
    refused(broker.client("audrey")("audit", "prune", "--before", "2099-01-01"), "not-permitted")
    assert prune(broker, "--before", "2099-01-01").returncode == 0
    record, = broker.records(event="prune", decision="allow", user="root")
    assert (record["first_seq"], record["last_seq"], record["head"]) == (
        1, planned["last_seq"], broker.records()[0]["prev"])
    answer = verify(broker)
    assert answer["ok"] and answer["pruned_seq"] == planned["last_seq"]
    assert f"NOT COVERED: records 1 to {planned['last_seq']}," in audit("trace", input=SECRET)

    for _ in range(6):
        sh(ana, "true")
    copy = shutil.copytree(broker.logs, world.directory("copy") / "log")
    sorted(copy.glob("audit-*"))[0].unlink()
    assert verify(broker, copy)["fault"]["kind"] == "missing-file"


def test_only_root_can_have_a_prune_recorded_and_only_a_signed_one_counts(world, broker, ana):
    assert wire.ask(ana, wire.message(wire.PRUNE, bytes(24), "", "", "", "")) == "not-permitted"
    copy = shutil.copytree(broker.logs, world.directory("copy") / "log")
    sorted(copy.glob("audit-*"))[0].unlink()
    last = (copy / "audit.jsonl").read_bytes().splitlines()[-1]
    forged = {"v": 1, "seq": json.loads(last)["seq"] + 1, "event": "prune", "decision": "allow",
              "last_seq": 99, "prev": "sha256:" + hashlib.sha256(last).hexdigest()}
    with open(copy / "audit.jsonl", "a") as log:
        print(json.dumps(forged, separators=(",", ":")), file=log)
    assert verify(broker, copy)["fault"]["kind"] == "missing-file"


def test_a_prune_keeps_a_live_sandboxs_start_and_stops_at_its_date(broker, ana):
    last = broker.records()[-1]["time"][:19]
    wait_for(lambda: time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime()) > last, "the next second")
    ana.ok("start", "--name", "box", "busybox")
    for number in range(12):
        in_box(ana, f": {number}")
    start = broker.records(event="start")[-1]
    dated = prune(broker, "--before", start["time"], "--dry-run")
    result = prune(broker, "--before", "2099-01-01")
    assert "'box' of ana started, which still runs" in result.stderr
    assert 0 < json.loads(result.stdout)["last_seq"] < start["seq"] and start in broker.records()
    assert json.loads(dated.stdout)["files"] == json.loads(result.stdout)["files"]
    # The record excuses those files, and not the next.
    copy = shutil.copytree(broker.logs, broker.world.directory("copy") / "log")
    sorted(copy.glob("audit-*"))[0].unlink()
    assert verify(broker)["ok"] and verify(broker, copy)["fault"]["kind"] == "missing-file"


def test_a_prune_does_not_wipe_out_tampering_in_silence(broker):
    file = older(broker)[1]
    file.write_text(file.read_text().replace('"sh"', '"hs"', 1))
    assert "was changed" in refused(prune(broker, "--before", "2099-01-01"), "log-not-whole")
    assert file.exists() and prune(broker, "--before", "2099-01-01", "--force").returncode == 0
    assert "were NOT WHOLE: record" in verify(broker)["notes"][0]


@pytest.mark.parametrize("line", [1, -1])
def test_a_forged_seq_neither_passes_a_prune_nor_widens_it(broker, line):
    file = older(broker)[-1]
    lines = file.read_text().splitlines()
    lines[line] = "junk\n" + re.sub(r'"seq":\d+', '"seq":999999', lines[line])
    file.write_text("\n".join(lines) + "\n")
    refused(prune(broker, "--before", "2099-01-01"), "log-not-whole")
    stays = first_record(broker.logs / "audit.jsonl")["seq"]
    forced = prune(broker, "--before", "2099-01-01", "--force")
    assert json.loads(forced.stdout)["last_seq"] == stays - 1 and verify(broker)["ok"]


def test_an_archive_is_read_with_its_machines_log(world, broker, audit, mount):
    disk = world.directory("archive")
    mount("-t", "tmpfs", "-o", "size=8k", "archive", disk)
    files, archive = older(broker), disk / "alpha"
    assert "nothing was removed" in refused(
        prune(broker, "--before", "2099-01-01", "--archive", archive), "output-failed")
    assert older(broker) == files and not broker.records(event="prune")
    check("mount", "-o", "remount,size=1m", disk)
    assert prune(broker, "--before", "2099-01-01", "--archive", archive).returncode == 0
    assert not files[0].exists() and list((archive / "policies").iterdir())
    both = json.loads(audit("verify", "--json", "--log-dir", archive))
    assert (both["ok"], both["first_seq"], both["pruned_seq"]) == (True, 1, 0)
    traced = json.loads(audit("trace", "--json", "--log-dir", archive, input=SECRET))
    exposure, = traced["exposures"]
    assert exposure["command_count"] == 25 and exposure["until"]


@pytest.mark.parametrize("second", ["first", "second", None])
def test_a_prune_excuses_no_gap_in_an_archive_that_is_read(world, broker, ana, second):
    disk = world.directory("archives")
    early = [file.name for file in older(broker)]
    assert prune(broker, "--before", "2099-01-01", "--archive", disk / "first").returncode == 0
    while len(older(broker)) < 2:
        sh(ana, "true")
    late = [file.name for file in older(broker)]
    assert prune(broker, "--before", "2099-01-01",
                 *(["--archive", disk / second] if second else [])).returncode == 0

    def without(*names):
        copy = shutil.copytree(disk, world.directory("copy") / "archives")
        for name in names:
            next(copy.glob(f"*/{name}")).unlink()
        return verify(broker, None, *(f"--log-dir={folder}" for folder in copy.iterdir()))

    assert verify(broker)["ok"] and without()["ok"]
    for archive in disk.iterdir():
        assert verify(broker, None, "--log-dir", archive)["ok"]
    gaps = [[late[0]], [late[-1]], [early[0]]] if second else []
    if second == "first":
        gaps += [[early[1]], [early[-1]], early]
    for names in gaps:
        answer = without(*names)
        assert not answer["ok"], names
        assert (answer["fault"]["kind"], answer["fault"]["seq"]) == (
            "missing-file", first_record(next(disk.glob(f"*/{names[0]}")))["seq"])
    if second == "first":
        for name in late:
            (disk / "first" / name).unlink()
        assert not verify(broker, None, "--log-dir", disk / "first")["ok"]


def test_an_archives_first_file_is_missed_but_not_one_that_a_prune_had_just_removed(world, broker):
    archive, first = world.directory("archive") / "alpha", older(broker)[0]
    assert prune(broker, "--before", "2099-01-01", "--archive", archive).returncode == 0
    (archive / first.name).unlink()
    assert verify(broker, None, "--log-dir", archive)["fault"]["kind"] == "missing-file"
    assert verify(broker, None, "--log-dir", archive, "--partial")["ok"]
    for file in archive.glob("audit-*"):
        shutil.copy(file, broker.logs)
    assert verify(broker)["ok"]


def test_a_prune_excuses_no_archived_file_that_was_cut_after_a_checkpoint(world, broker, ana):
    archive = world.directory("archive") / "alpha"

    def cuts():
        return [(file.name, number) for file in older(broker)
                for number, line in enumerate(file.read_text().splitlines()[:-1], 1)
                if json.loads(line)["event"] == "checkpoint"]

    while not cuts():
        broker.stop()
        sh(broker.start().client("ana"), "true")
    name, kept = cuts()[0]
    assert prune(broker, "--before", "2099-01-01", "--archive", archive).returncode == 0
    lines = (archive / name).read_text().splitlines(True)
    (archive / name).write_text("".join(lines[:kept]))
    answer = verify(broker, None, "--log-dir", archive)
    assert not answer["ok"] and (answer["fault"]["kind"], answer["fault"]["seq"]) == (
        "missing-file", json.loads(lines[kept])["seq"])


def test_compressed_files_are_read_by_every_command(broker, audit):
    def views():
        return [audit(*words) for words in (["list"], ["credentials"], ["egress"], ["verify"],
                                            ["report", "--csv"])]

    broker.stop()
    plain, files = views(), older(broker)
    check("gzip", files[0])
    check("zstd", "-q", "--rm", files[1])
    check("gzip", "--keep", files[2])
    assert views() == plain and "NPM_TOKEN" in plain[1]
    broker.start()
    assert "entered 1 sandbox" in audit("trace", input=SECRET)
    assert "cannot run gzip" in refused(broker.client("audrey")(
        "audit", "list", "--log-dir", broker.logs, env={"PATH": "/none"}), "log-unreadable")

    packed = older(broker)[0]
    whole = packed.read_bytes()
    packed.write_bytes(whole[:-4])
    assert not verify(broker)["ok"]
    packed.write_bytes(whole)
    assert prune(broker, "--before", "2099-01-01").returncode == 0
    assert not [file for file in older(broker) if file.name.startswith(files[2].name)]


def test_a_collector_resumes_after_a_seq(broker, audit):
    count = len(broker.records())
    for place in (0, 1, first_record(older(broker)[2])["seq"] - 1, count - 1, count):
        assert seqs(audit("list", "--json", "--after-seq", str(place))) == list(
            range(place + 1, count + 1))
    audrey, words = broker.client("audrey"), ["audit", "list", "--json", "--log-dir", broker.logs]
    with audrey.popen(*words, "--follow", "--after-seq", str(count)) as follower:
        sh(broker.client("ana"), "true")
        assert json.loads(follower.stdout.readline())["seq"] == count + 1
        follower.terminate()
    for text in ("x", "-1", "", "beta=1"):
        refused(audrey(*words, "--after-seq", text), "bad-usage")
    prune(broker, "--before", "2099-01-01")
    assert re.search(r"records 4 to \d+ of alpha are not here",
                     audrey(*words, "--after-seq", "3").stderr)
    assert "ends at record" in audrey(*words, "--after-seq", "9999").stderr


def test_one_users_records_cannot_use_up_the_disk(new_broker, mount):
    broker = new_broker(start=False)
    broker.logs.mkdir()
    mount("-t", "tmpfs", "-o", "size=20m,mode=700", "log", broker.logs)
    broker.tampered = True  # its disk is unmounted before the last check
    ana, ben = broker.start().client("ana"), broker.client("ben")
    ana.ok("start", "--name", "box", "busybox")
    variables = [f"-eV_{number}=1" for number in range(4000)]
    results = [ana("exec", *variables, "box", "true") for _ in range(40)]
    refused(results[-1], "audit-budget")
    assert results[0].returncode == 0 and shutil.disk_usage(broker.logs).free > 15 << 20
    assert sh(ben, "echo fine") == "fine\n" and ana.ok("stop", "box") == "box\n"


def test_metrics(world, new_broker):
    broker = new_broker(policy(quota={"sandboxes": 3, "memory": "20g"}))
    ana, audrey = broker.client("ana"), broker.client("audrey")
    ana.ok("start", "--name", "box", "--memory", "256m", "--cpus", "0.5", "busybox")
    in_box(ana, "head -c 50000000 /dev/zero >/tmp/f; sleep 600 & sleep 600 &")
    broker.client("ben")("run", "alpine", "true")
    assert "root and auditors" in refused(ana("metrics"), "not-permitted")
    assert ana.shell(f"cat {broker.dir}/run/counts/*").stdout == ""
    audrey.ok("metrics", "-o", "gangway.prom")
    file = audrey.home / "gangway.prom"
    subprocess.run([REPO / "build/cache/promtool", "check", "metrics"], input=file.read_bytes(),
                   check=True)
    figures = {name.removeprefix("gangway_"): float(value) for name, value in re.findall(
        r"^(gangway_\S+) (\S+)$", re.sub(r',sandbox_id="\w+"', "", file.read_text()), re.M)}
    exact = {'sandboxes{user="ana",profile="agent",network="none"}': 1, "up": 1, "audit_up": 1,
             'quota_used_memory_bytes{user="ana"}': 256 << 20, 'quota_used_cpus{user="ana"}': 0.5,
             'quota_limit_sandboxes{user="ana"}': 3, 'processes{user="ana"}': 3,
             'requests_total{user="ana",event="exec"}': 1, "sandboxes_unmeasured": 0,
             'denials_total{user="ben",reason="image-not-allowed"}': 1}
    assert {name: figures[name] for name in exact} == exact
    assert 50e6 < figures['memory_bytes{user="ana"}'] < 80e6
    assert 0 < figures['cpu_seconds_total{user="ana"}'] < 30
    assert figures["audit_sync_seconds_count"] >= 2 and figures["audit_sync_seconds_sum"] > 0
    assert 0 < figures["audit_size_bytes"] < figures["audit_free_bytes"]
    assert file.stat().st_mode & 0o777 == 0o644

    ana.ok("stop", "box")
    broker.stop()
    refused(audrey("metrics", "-o", file), "broker-unavailable")
    assert file.read_text().endswith("\ngangway_up 0\n")
