"""Users with many groups, large ids, or a directory service that has gone."""

import json
import re
from dataclasses import replace

import pytest

from harness.broker import Client
from harness.waiting import wait_for
from support import policy, refused, scripted, sh

TEAMS = {f"team{number}": 50000 + number for number in range(300)}
NARROW_FIRST = [{"groups": ["team0"], "profiles": ["bare"]},
                {"groups": ["developers"], "profiles": ["agent"]}]


@pytest.fixture
def teams(database):
    file = database("group")
    local = file.read_text()
    file.write_text(local + "".join(f"{name}:x:{gid}:\n" for name, gid in TEAMS.items()))
    return lambda: file.write_text(local)


def ana_with(broker, gids):
    ana = broker.world.users["ana"]
    return Client(broker, replace(ana, groups=(*ana.groups, *gids)))


def profiles(client):
    return client.json("status", "--json")["user"]["profiles"]


@pytest.mark.parametrize("count", [1, 300])
def test_a_group_that_has_lost_its_name_gives_no_wider_grant(teams, new_broker, count):
    broker = new_broker(policy(top={"grants": NARROW_FIRST}))
    ana = ana_with(broker, list(TEAMS.values())[:count])
    assert profiles(ana) == ["bare"]
    teams()
    broker.reload(policy(top={"grants": NARROW_FIRST}) + "\n")
    assert "'team0'" in refused(ana("run", "--profile", "agent", "busybox", "true"),
                                "accounts-unavailable")
    # Whose groups all have names is surely not in it.
    assert profiles(broker.client("ben")) == ["agent"]


def test_a_nameless_group_alone_hinders_nobody(teams, new_broker):
    ana = ana_with(new_broker(policy(top={"grants": NARROW_FIRST})), [49999])
    assert "group49999" in sh(ana, "id")


def test_only_the_groups_that_are_needed_are_looked_up(teams, preloaded):
    broker = preloaded(SAY_GROUPS="1")
    ana = ana_with(broker, TEAMS.values())
    assert profiles(ana) == ["agent", "bare"]
    assert set(re.findall(r"group (\d+)", broker.stderr())) == {str(ana.user.uid), "61001"}
    assert "team299" in sh(ana, "id")


def test_a_reload_judges_a_sandbox_by_groups_that_were_not_needed_before(teams, new_broker):
    broker = new_broker()
    ana = ana_with(broker, TEAMS.values())
    ana.ok("start", "--user", "root", "busybox")
    broker.reload(policy(top={"grants": NARROW_FIRST}))
    assert wait_for(lambda: broker.records(event="stop"), "the end")[0]["cause"] == "policy"


def test_a_sandbox_outlives_an_outage_and_is_judged_after_it(teams, new_broker):
    broker = new_broker()
    ana = ana_with(broker, TEAMS.values())
    ana.ok("start", "--name", "box", "--user", "root", "busybox")
    whole = open("/etc/group").read()
    teams()
    broker.reload(policy(top={"grants": NARROW_FIRST}))
    refused(ana("exec", "box", "true"), "accounts-unavailable")
    assert len(ana.json("ps", "--json")) == 1
    with open("/etc/group", "w") as groups:
        groups.write(whole)
    assert "profile" in wait_for(lambda: broker.records(event="stop"), "the end")[0]["message"]


def test_a_grant_that_falls_in_doubt_during_a_pull(world, engine, new_broker):
    def script(request, ask):
        if b"/images/create" not in request:
            return ask(request)
        broker.reload(policy(top={"grants": NARROW_FIRST}))
        return b"HTTP/1.0 200 OK\r\n\r\n"

    with scripted(world, engine, script) as path:
        broker = new_broker(policy(pull="missing"), socket=path)
        refused(ana_with(broker, [49999])("run", "test/absent", "true"), "accounts-unavailable")
    assert not broker.records(event="run")[0].get("profile")


def test_an_owner_whose_account_cannot_be_found_can_still_stop(database, new_broker):
    passwd, broker = database("passwd"), new_broker()
    ana, whole = broker.client("ana"), passwd.read_text()
    for name in ("one", "two", "three"):
        ana.ok("start", "--name", name, "busybox")
    # Without root, the file is not believed to be whole, so she has not left.
    passwd.write_text(re.sub(r"^(ana|root):.*\n", "", whole, flags=re.M))
    broker.reload(policy() + "\n")
    assert "directory service" in refused(ana("exec", "one", "true"), "no-account")
    refused(ana("ps", "--all-users"), "no-account")
    assert len(json.loads(ana.ok("ps", "--json"))) == 3
    assert ana.ok("stop", "one") == "one\n"
    assert ana.shell("$GANGWAY-docker rm -f two").stdout == "two\n"
    assert ana.ok("stop", "--all") == "three\n"
    refused(ana("ps"), "no-account")


def test_a_group_id_that_the_engine_cannot_take_is_left_out(broker):
    result = ana_with(broker, [2**31 - 1, 2**31, 2**32 - 2])("run", "busybox", "id", "-G")
    assert result.stdout.split()[-1] == str(2**31 - 1)
    assert re.findall(r"not in your group (\d+)", result.stderr) == [str(2**31), str(2**32 - 2)]


def test_a_uid_that_the_engine_cannot_take_is_named(world, database, new_broker):
    passwd, uid = database("passwd"), 3000000000
    passwd.write_text(passwd.read_text() + f"cloud:x:{uid}:{uid}::/tmp:/bin/sh\n")
    cloud = Client(new_broker(), replace(world.users["ana"], uid=uid, home=world.root))
    assert "--user root" in refused(cloud("run", "busybox", "true"), "wrong-identity")
    assert sh(cloud, "id -u", "--user", "root") == "0\n"
