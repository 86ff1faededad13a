"""Users who have left, and being told why a sandbox has gone."""

import re
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest

from go_between import standing_in
from harness.broker import Client
from harness.waiting import wait_for
from support import policy, refused

MEMBERSHIP = 3


def drop(file, pattern, replacement=""):
    before = file.read_text()
    file.write_text(re.sub(pattern, replacement, before, flags=re.M))
    assert file.read_text() != before


def live(broker):
    return sorted(s["name"] for s in broker.client("root").json("ps", "--all-users", "--json"))


def await_stop(broker, name):
    return wait_for(lambda: broker.records(event="stop", sandbox=name), f"the end of {name}")[0]


@pytest.fixture
def call_the_roll(database):
    """A roll call takes the latest sandbox first, so once load0's has gone it has seen the rest."""
    groups = database("group")

    def call(broker, prepare):
        broker.client("load0").ok("start", "--name", "last", "busybox")
        prepare(groups)
        drop(groups, r",load0\b")
        broker.reload(broker.policy.read_text())
        await_stop(broker, "last")
    return call


def test_leaving_the_granting_group_stops_a_sandbox_and_leaving_another_does_not(
        new_broker, call_the_roll):
    broker = new_broker(policy(top={"grants": [
        {"users": ["load1"], "profiles": ["agent"]},
        {"groups": ["developers"], "profiles": ["agent"]}]}))

    def leave(groups):
        for user in ("ana", "ben", "load1"):
            broker.client(user).ok("start", "--name", user, "busybox")
        drop(groups, r"^(project:.*:)ana$", r"\1")
        drop(groups, r",(ben|load1)\b")

    call_the_roll(broker, leave)
    stop = await_stop(broker, "ben")
    assert (stop["cause"], stop["message"]) == (
        "owner-left", "ben is no longer in the group developers, which granted it")
    assert live(broker) == ["ana", "load1"]
    assert "owner-left: ben is no longer" in refused(broker.client("ben")("exec", "ben", "true"),
                                                     "no-such-sandbox")


def test_a_group_that_no_database_gave_is_not_lost(broker, call_the_roll):
    """As pam_group, or a unit's SupplementaryGroups, gives one."""
    guest = Client(broker, replace(broker.world.users["guest"], groups=(61001,)))
    call_the_roll(broker, lambda groups: guest.ok("start", "--name", "kept", "busybox"))
    assert live(broker) == ["kept"]


@pytest.mark.parametrize("new_line", ["", "carl:x:62002:62002::/:/bin/sh\n"])
def test_a_deleted_account_loses_its_sandboxes_and_its_name_still_works(broker, ben, database,
                                                                        new_line):
    root = broker.client("root")
    for name in ("one", "two"):
        ben.ok("start", "--name", name, "busybox")
    drop(database("passwd"), r"^ben:.*\n", new_line)
    assert root.ok("stop", "--owner", "ben", "one") == "one\n"
    broker.reload(policy())
    assert await_stop(broker, "two")["message"] == "the account ben (uid 62002) no longer exists"
    assert root.ok("stop", "--all", "--owner", "ben") == ""
    refused(root("stop", "--all", "--owner", "bem"), "no-account")


def test_the_roll_is_called_at_intervals_and_after_a_restart(new_broker, database):
    broker, groups = new_broker(), database("group")
    for user in ("ana", "ben"):
        broker.client(user).ok("start", "--name", user, "busybox")
    broker.stop()
    drop(groups, r",ben\b")
    broker.options = ["--roll-call", "1s"]
    assert await_stop(broker.start(), "ben")["cause"] == "owner-left" and live(broker) == ["ana"]
    drop(groups, r"^(developers:.*:)ana,", r"\1")
    assert await_stop(broker, "ana")["cause"] == "owner-left"


@pytest.fixture
def calling_the_roll(new_broker):
    """Starts a broker that does so each second, and "box". `await_two` waits for two calls."""
    def start():
        broker, answers = new_broker(start=False), []
        broker.options = ["--roll-call", "1s"]
        accounts = stack.enter_context(standing_in(broker, "accounts"))
        broker.client("ana").ok("start", "--name", "box", "busybox")
        accounts.lie(MEMBERSHIP, lambda body: answers.append(body) or body)
        broker.await_two = lambda: (answers.clear(), wait_for(lambda: answers[1:], "roll calls"))
        return broker

    with ExitStack() as stack:
        yield start


@pytest.mark.parametrize("name", ["passwd", "group"])
def test_a_database_that_cannot_be_read_stops_nobody(calling_the_roll, database, name):
    file, broker = database(name), calling_the_roll()
    whole = file.read_text()
    for spoil in (lambda: file.write_text(""), lambda: (file.write_text(whole), file.chmod(0))):
        spoil()
        broker.await_two()
    file.chmod(0o644)
    assert live(broker) == ["box"]


def test_a_source_that_cannot_be_loaded_stops_nobody(calling_the_roll, database, mount):
    """To the C library, its accounts are simply not there."""
    accounts, sources = database("passwd"), database("nsswitch.conf")
    broker = calling_the_roll()
    mount("--bind", "/dev/null", next(Path("/usr/lib").glob("*/libnss_compat.so.2")))
    drop(sources, "^passwd: files", "passwd: files compat")
    drop(accounts, r"^ana:.*\n")
    broker.await_two()
    assert live(broker) == ["box"]
    drop(sources, " compat")
    assert await_stop(broker, "box")["cause"] == "owner-left"


def test_root_is_told_whose_sandbox_it_is(broker, box, ben):
    message = refused(broker.client("root")("stop", "box"), "no-such-sandbox")
    assert "'box' is ana's: run 'gangway stop --owner ana box'" in message
    assert ben.ok("stop", "box") == "" and live(broker) == ["box"]


def test_whoever_next_asks_is_told_why_and_nobody_else_is(broker, box, ben):
    box.ok("term", "--task", "t", "true")
    broker.client("root").ok("stop", "--all", "--owner", "ana")
    why = r"it ended \d+s ago \(stopped by root\)"
    assert re.search(why, refused(box("exec", "box", "true"), "no-such-sandbox"))
    assert re.search("No such container: box; " + why,
                     box.shell("$GANGWAY-docker exec box true").stderr)
    assert re.search(why, box.json("term", "--task", "t", "--json", "true")["notes"][0])
    assert "ended" not in refused(ben("exec", "box", "true"), "no-such-sandbox")
