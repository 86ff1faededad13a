"""Where a credential may have gone through volumes, kept containers and networks."""

import json

from support import SECRET, rows_of

GIVEN = ["-e", f"NPM_TOKEN={SECRET}"]


def trace(audit):
    return json.loads(audit("trace", "--json", input=SECRET))


def test_it_is_followed_through_volumes_into_later_and_live_sandboxes(ana, ben, audit):
    def run(name, *options, client=ana):
        client.ok("run", "--name", name, *options, "busybox", "true")

    run("before", "-v", "first:/v")
    ana.ok("start", "--name", "beside", "-v", "first:/v", "-v", "second:/w", "busybox")
    run("source", *GIVEN, "-v", "first:/v", "-v", "read:/r:ro")
    run("later", "-v", "second:/v:ro")
    run("apart", "-v", "read:/v")
    run("bens", "-v", "first:/v", client=ben)
    ana.ok("stop", "beside")
    ana.ok("volume", "rm", "first")
    run("fresh", "-v", "first:/v")
    answer = trace(audit)
    assert [(each["sandbox"], each.get("in_stores")) for each in answer["exposures"]] == [
        ("source", None), ("beside", ["volume first"]), ("later", ["volume second"])]
    assert [(each["volume"], each["until"] is None) for each in answer["stores"]] == [
        ("first", False), ("second", True)]
    assert "volume second of ana" in audit("trace", input=SECRET)
    assert [row["names"] for row in rows_of(audit("trace", "--csv", input=SECRET))
            if row["how"] == "stored"] == ["volume first", "volume second"]
    rows = json.loads(audit("credentials", "--json", "--env", "NPM_TOKEN"))
    assert [(row["kind"], row["count"]) for row in rows] == [("variable", 1), ("from-volume", 2)]
    assert "removed first" in audit("list", "--event", "volume")


def test_it_is_followed_through_a_kept_containers_files_into_its_image(docker, audit):
    docker.ok("run", "-d", "--name", "job", "busybox", "sleep", "600")
    docker.ok("exec", *GIVEN, "job", "true")
    docker.ok("stop", "job")
    docker.ok("commit", "job", "mine")
    docker.ok("start", "job")
    answer = trace(audit)
    assert [each.get("in_stores") for each in answer["exposures"]] == [
        None, ["container job"], ["container job"]]
    assert len(answer["images"]) == 1 and answer["stores"][0]["until"] is None
    docker.ok("rm", "-f", "job")
    assert trace(audit)["stores"][0]["until"]


def test_a_network_counts_as_links_do(ana, ben, audit):
    for client in (ana, ben):
        client.ok("network", "create", "app")
    ben.ok("start", "--name", "bens", "--join", "app", "busybox")
    for name in ("left", "early"):
        ana.ok("start", "--name", name, "--join", "app", "busybox")
        ana.ok("network", "disconnect", "app", name)
    ana.ok("start", "--name", "db", *GIVEN, "--join", "app", "busybox")
    ana.ok("network", "connect", "app", "early")
    ana.ok("run", "--name", "client", "--join", "app", "busybox", "true")
    exposure, = trace(audit)["exposures"]
    assert [other["sandbox"] for other in exposure["linked"]] == ["early", "client"]
    assert "{in network app}" in audit("list")
    rows = json.loads(audit("credentials", "--json"))
    assert [(row["kind"], row["count"]) for row in rows] == [("variable", 1), ("by-link", 2)]
