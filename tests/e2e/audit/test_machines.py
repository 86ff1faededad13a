"""One review over several machines' logs."""

import json
import re
import shutil
import subprocess

import pytest

from support import SECRET, refused, rows_of, sh


def gangwayd(broker, *words, **options):
    return subprocess.run([*broker.command(), *words], capture_output=True, text=True, **options)


def leak(broker, user):
    sh(broker.client(user), "true", "-e", f"NPM_TOKEN={SECRET}")


@pytest.fixture
def site(new_broker):
    brokers = [new_broker(start=False) for _ in range(2)]
    for broker, name in zip(brokers, ("alpha", "beta")):
        broker.options = ["--machine", name]
        broker.start()
    for broker, user in zip(brokers * 2, ("ana", "ben", "ben", "ana")):
        leak(broker, user)
    return brokers


def collect(site):
    """As rsync would leave them, under names that are not the machines' own."""
    folder = site[0].world.directory("collector")
    for number, broker in enumerate(site):
        shutil.copytree(broker.logs, folder / f"node{number}" / "var/log/gangway")
    return folder


def review(site, *words, **options):
    return site[0].client("root")("audit", *words, **options)


def test_logs_are_merged_by_time_and_each_record_names_its_machine(site, browser):
    folder = collect(site)
    for places in (["--log-dir", folder], [f"--log-dir={broker.logs}" for broker in site * 2]):
        records = [json.loads(line) for line in review(site, "list", "--json", *places)
                   .stdout.splitlines()]
        assert [r["time"] for r in records] == sorted(r["time"] for r in records)
        assert [r["machine"] for r in records if r["event"] == "run"] == ["alpha", "beta"] * 2
    assert re.search(r"^beta +\S+ \S+ +ben +run", review(site, "list", "--log-dir", folder).stdout,
                     re.M)
    assert [(r["machine"], r["seq"]) for r in rows_of(review(
        site, "list", "--csv", "--log-dir", folder, "--event", "run", "--after-seq", "alpha=5",
        "--after-seq", "beta=99").stdout)] == [("alpha", "6")]
    refused(review(site, "list", "--log-dir", folder, "--after-seq", "5"), "bad-usage")
    assert [(r["user"], r["machines"]) for r in rows_of(review(
        site, "credentials", "--csv", "--log-dir", folder, "--machine", "beta").stdout)] == [
        ("ana", "beta"), ("ben", "beta")]
    (folder / "node9").mkdir()
    assert "node9 holds no audit log" in review(site, "report", "--log-dir", folder, "-o",
                                                folder / "page.html").stderr
    browser.open(folder / "page.html")
    browser.search("machine:beta")
    assert [row["User"] for row in browser.rows("sandboxes")] == ["ana", "ben"]
    browser.click("#sandboxes a")
    assert [row["Result"] for row in browser.rows("story-records")] == ["exited 0", "finished"]


def test_each_chain_is_verified_under_its_own_key(world, site):
    for broker in site:
        broker.stop()
    folder, keys = collect(site), world.directory("keys")
    journal = "".join(broker.stderr() for broker in site)

    def faults(*words):
        result = review(site, "verify", "--json", "--log-dir", folder, *words, input=journal)
        answer = json.loads(result.stdout)
        assert result.returncode == (0 if answer["ok"] else 1)
        return {log["machine"]: log.get("fault", {}).get("kind") for log in answer["machines"]}

    assert faults("--checkpoint", "-") == {"alpha": None, "beta": None}
    shutil.copy(site[0].logs / "audit.pub", keys / "alpha.pub")
    assert faults("--key", keys) == {"alpha": None, "beta": "no-key"}
    shutil.copy(site[0].logs / "audit.pub", keys / "beta.pub")
    assert faults("--key", keys) == {"alpha": None, "beta": "signature"}
    refused(review(site, "verify", "--log-dir", folder, "--key", keys / "alpha.pub"), "bad-key")
    log = folder / "node1/var/log/gangway/audit.jsonl"
    log.write_text(log.read_text().replace('"machine":"beta"', '"machine":"alpha"'))
    assert faults() == {"node0": None, "node1": "changed"}


def test_a_shared_key_lets_one_trace_cover_all_machines_and_their_past(world, site):
    def trace():
        return json.loads(review(site, "trace", "--json", "--log-dir", collect(site),
                                 input=SECRET).stdout)

    before = trace()
    assert [e["machine"] for e in before["exposures"]] == ["alpha"] * 2
    assert re.match(r"on beta, all from .* this broker lacks that", before["not_covered"][0])

    keys = world.directory("keys") / "site.keys"
    assert gangwayd(site[0], "--export-keys", keys).returncode == 0
    assert keys.stat().st_mode & 0o077 == 0
    joined = keys.read_text() + "\ufeff" + gangwayd(site[1], "--export-keys", "-").stdout
    keys.write_bytes(joined.replace("\n", "\r\n").encode())
    for broker in site:
        assert gangwayd(broker, "--share-keys", keys).stderr == ""
        broker.stop()
        leak(broker.start(), "ana")
    (first,), (second,) = (broker.records(event="key-shared", count=2) for broker in site)
    assert first["previous_key"] == first["fingerprint_key"] == second["fingerprint_key"]
    assert second["previous_key"] != second["fingerprint_key"]
    assert len({broker.records(event="run")[-1]["env"][0]["fingerprint"] for broker in site}) == 1
    after = trace()
    assert [e["machine"] for e in after["exposures"]] == ["alpha", "beta"] * 3
    assert len(after["not_covered"]) == 1 and "not_covered_before" not in after
    assert [(r["user"], r["exposed"], r["machines"]) for r in after["summary"]] == [
        ("ana", 4, ["alpha", "beta"]), ("ben", 2, ["alpha", "beta"])]


def test_a_bad_file_of_keys_changes_nothing(broker):
    for text, words in [("", "holds no key"), ("# a\n" + "ab" * 31, "line 2"),
                        ("ab" * 33, "line 1"), ("a\0b", "not plain text")]:
        result = gangwayd(broker, "--share-keys", "-", input=text)
        assert result.returncode == 1 and words in result.stderr and "abab" not in result.stderr
    assert not list((broker.dir / "state" / "replace").iterdir())


def test_a_replaced_key_that_was_kept_still_traces(broker, audit):
    leak(broker, "ana")
    gangwayd(broker, "--replace-key", "fingerprint")
    broker.stop()
    leak(broker.start(), "ben")
    traced = json.loads(audit("trace", "--json", input=SECRET))
    assert len(traced["exposures"]) == 2 and "not_covered_before" not in traced
