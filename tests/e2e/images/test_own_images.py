"""save, images and rmi: whose an image is, what it holds, and what it may take."""

import json
import os
import signal

import pytest

import wire
from harness.proxy import children_named
from harness.waiting import freeze, wait_for
from support import SECRET, Builder, children, holding_commits, own_policy, policy, refused, rows_of

BUSYBOX = "docker.io/library/busybox:latest"
MINE = "docker.io/library/mine:latest"


def kill_the_holding_mounter(broker):
    holder, = children_named(children(broker.process)["gangway-mounter"], "gangway-mounter")
    os.kill(holder, signal.SIGKILL)


def megabytes(count):
    return f"head -c {count}m /dev/zero >/srv/large-$RANDOM"


def test_it_has_its_files_its_bases_settings_and_nothing_of_ours(builder, engine, busybox):
    ana = builder.client
    engine.import_image(busybox, "test/tool", 'ENTRYPOINT ["echo"]', 'CMD ["by default"]',
                        "ENV COLOUR=red", "WORKDIR /srv")
    file = ana.user.own(builder.context / "file", "host's")
    builder.prepare("echo kept >/srv/note; echo lost >/workspace/note; echo lost >/root/note",
                    "-v", f"{builder.context}:/mnt/deep/er", "-v", f"{file}:/srv/file", "-w", "/",
                    image="test/tool")
    result = ana("save", "box", "mine")
    assert result.returncode == 0 and "warning" not in result.stderr, result.stderr
    for place in ("/mnt/deep/er", "/srv/file", "/workspace", "/root", "/tmp"):
        assert place in result.stderr.partition("left out")[2]
    assert ana.ok("exec", "box", "sh", "-c", "touch /after; cat /srv/file") == "host's"

    assert ana.ok("run", "mine") == "by default\n"
    assert builder.sh("cat note; id -un; echo $COLOUR $HOME $APT_CONFIG", user="caller") == (
        "kept\nana\nred /home/ana\n")
    base, saved = engine.files("test/tool"), engine.files(builder.last_layers(engine))
    assert {path for path in {*base, *saved} if base.get(path) != saved.get(path)} == {"srv/note"}
    assert builder.settings() == builder.settings("test/tool")
    config = engine.inspect(builder.last_layers(engine))["Config"]
    assert not any([*config["Labels"].values(), *config["Entrypoint"]])
    assert "=" not in "".join(config["Env"])

    record, = builder.broker.records(event="save")
    assert (record["image"], record["image_id"] + "\n", record["base"], record["sandbox"]) == (
        MINE, result.stdout, "docker.io/test/tool:latest", "box")
    run = builder.broker.records(event="run")[-1]
    assert [run[key] for key in ("image", "image_id", "base")] == [
        record[key] for key in ("image", "image_id", "base")]


def test_its_plain_name_works_everywhere_and_hides_the_administrators(builder):
    ana, ben = builder.client, builder.broker.client("ben")
    image = builder.save("busybox", "echo own >/mark")["id"]
    assert builder.docker("tag", "busybox", "mine:1").returncode == 0
    for name in ("busybox", "mine:1", "docker.io/library/mine:1", image, image[7:19]):
        assert ana.ok("run", name, "cat", "/mark") == "own\n"
        assert builder.docker("run", "--rm", name, "cat", "/mark").stdout == "own\n"
    assert ana.ok("term", "--image", "mine:1", "cat /mark") == "own\n"
    assert ana.ok("term", "--image", "mine:1", "--memory", "1g", "cat /mark") == "own\n"
    assert ana.json("explain", "--json", "run", "mine:1")["decision"] == "allow"
    assert builder.docker("pull", "mine:1").returncode == 0
    assert builder.docker("inspect", "-f", "{{.Id}}", "mine:1").stdout == image + "\n"
    listed = builder.docker("images", "--format", "{{.Repository}}:{{.Tag}} {{.ID}}").stdout
    assert [line for line in listed.splitlines() if line.startswith(("mine", "busybox"))] == [
        f"busybox:latest {image[7:19]}", f"mine:1 {image[7:19]}"]
    assert ben("run", "busybox", "cat", "/mark").returncode == 1
    assert ana.ok("rmi", "busybox") == "busybox:latest\n"
    assert ana("run", "busybox", "cat", "/mark").returncode == 1


def test_nobody_else_can_run_list_or_learn_of_one(new_builder, engine):
    builder = new_builder(images=["busybox", "*", "*.invalid/*", "*/*", "docker.io/*"])
    ben, image = Builder(builder.broker.client("ben")), builder.save("mine")["id"]
    stored = builder.last_layers(engine)
    engines = engine.inspect(stored)["Id"]
    for name in ("mine", image, image[7:19], f"untagged:{image[7:]}", stored, stored.upper(),
                 engines, engines[7:19], f"busybox@{engines}", f"docker.io/{stored}",
                 f"index.docker.io/{stored}"):
        absent = name.replace("mine", "none").replace(image[7:12], "00000").replace(
            engines[7:12], "00000")
        answers = [(ben.client("run", asked, "true").stderr.rpartition("[")[2],
                    ben.docker("image", "inspect", asked).returncode,
                    ben.client("rmi", asked).returncode,
                    wire.ask(ben.client, wire.request(image=asked, base=BUSYBOX)))
                   for asked in (name, absent)]
        assert answers[0] == answers[1] and answers[0][1:3] == (1, 125), name
        assert answers[0][3] in ("image-missing", "bad-image")
    assert ben.names() == [] and "invalid" not in ben.docker("images").stdout
    assert not builder.broker.records(user="ben", event="run", decision="allow")
    for words in (["images", "--all-users"], ["images", "--owner", "ana"],
                  ["rmi", "--owner", "ana", "mine"]):
        refused(ben.client(*words), "not-permitted")
    assert wire.ask(ben.client, wire.message(wire.RMI, builder.client.user.uid, [MINE], False)) == (
        "not-permitted")
    ben.save("mine", "echo bens >/mark")
    assert ben.sh("cat /mark") == "bens\n" and builder.sh("ls /mark || echo none") == "none\n"


def test_only_under_a_profile_that_allows_own_images_and_the_base(builder, debian):
    ana, broker = builder.client, builder.broker
    builder.save("mine")
    refused(ana("run", "--profile", "bare", "mine", "true"), "own-images-not-allowed")
    ana.ok("start", "--name", "plain", "busybox")
    assert "--user root" in refused(ana("save", "plain", "other"), "user-not-allowed")
    ana.ok("start", "--name", "own", "mine")

    broker.reload(own_policy(images=[debian, "mine"]))
    assert BUSYBOX in refused(ana("run", "mine", "true"), "image-not-allowed")
    lie = "docker.io/library/debian:12"
    assert wire.ask(ana, wire.request(image="mine", base=lie)) == "image-missing"
    assert wire.ask(ana, wire.request(image="busybox", base=lie)) == "image-missing"
    assert wire.ask(ana, wire.message(wire.TAG, "", "mine", lie, "", ["other"])) == "image-missing"
    wait_for(lambda: broker.records(event="stop", sandbox="own", cause="policy"), "its end")

    broker.reload(policy())
    builder.prepare()
    refused(ana("save", "box", "other"), "own-images-not-allowed")
    refused(builder("FROM busybox\nRUN true"), "own-images-not-allowed")
    assert broker.records(event="save", reason="own-images-not-allowed")
    assert ana.ok("rmi", "mine") == "mine:latest\n"


@pytest.mark.parametrize("name", ["Mine", "a b", "mine@sha256:" + "0" * 64, "untagged:1",
                                  "gangway.invalid/a:b", "0" * 64])
def test_a_bad_name_is_refused_and_the_sandbox_runs_on(builder, name):
    builder.prepare()
    refused(builder.client("save", "box", name), "bad-image")
    builder.client.ok("exec", "box", "true")


def test_count_and_size(new_builder, engine):
    builder = new_builder(own_images={"count": 2, "size": "10m"})
    ana = builder.client
    builder.save("a", megabytes(4))
    builder.save("b")
    builder.prepare()
    assert "profiles.agent.own_images" in refused(ana("save", "box", "c"), "image-quota-exceeded")
    assert "image-quota-exceeded" in builder.docker("tag", "a", "c").stderr
    ana.ok("save", "box", "b")
    assert len(engine.layers()) == 2
    # A sparse file takes no room in the sandbox, and all of its size once it is saved.
    ana.ok("exec", "box", "truncate", "-s", "7M", "/srv/sparse")
    refused(ana("save", "box", "b"), "image-quota-exceeded")
    ana.ok("rmi", "a")
    ana.ok("save", "box", "c")
    assert builder.names() == ["b:latest", "c:latest"] and len(engine.layers()) == 2


@pytest.mark.parametrize("count, size", [(2, "1g"), (9, "10m")])
def test_they_hold_when_saves_race(world, engine, new_broker, count, size):
    with holding_commits(world, engine) as gate:
        broker = new_broker(own_policy(own_images={"count": count, "size": size}), gate.socket)
        builder = Builder(broker.client("ana"))
        for name in "abcd":
            builder.prepare(megabytes(4), name=name)
        saves = [builder.client.popen("save", name, name) for name in "abcd"]
        wait_for(lambda: len(gate.held) + sum(save.poll() is not None for save in saves) == 4,
                 "each save's verdict")
        gate.open.set()
        errors = [save.communicate()[1] for save in saves]
        assert sum("[image-quota-exceeded]" in error for error in errors) == 2, errors
        assert len(builder.names()) == len(engine.layers()) == 2
        builder.client.ok("stop", "--all")


def test_the_cache_counts_and_gives_way(new_builder, engine):
    builder = new_builder(own_images={"count": 5, "size": "10m"})
    assert builder(f"FROM busybox\nRUN {megabytes(6)}; sleep 0.6\nRUN false").returncode == 1
    cached, = engine.layers()
    assert "6" in builder.client.ok("images").splitlines()[-1]
    refused(builder(f"FROM busybox\nRUN {megabytes(6)}; sleep 0.6\nRUN {megabytes(5)}", "-q"),
            "image-quota-exceeded")
    builder.save("mine", megabytes(6))
    assert cached not in engine.layers()
    assert builder.broker.records(event="save")[-1]["deleted"] == [f"sha256:{cached[-64:]}"]


def test_settings_that_an_image_inherits_count_again(builder):
    builder.build("FROM busybox\nENV LONG=" + "x" * 100_000)
    builder.save("copy", image="mine")
    assert builder.broker.records(event="save")[-1]["size"] > 100_000


def test_rmi_and_roots_view(builder, engine):
    ana, root = builder.client, builder.broker.client("root")
    before = set(engine.docker("images", "-aq").split())  # those of one second are in any order
    builder.save("first", "echo 1 >/one")
    builder.save("second", "echo 2 >/two", image="first")
    ana.ok("rmi", "first")
    assert builder.sh("cat /one /two", image="second") == "1\n2\n"
    ana.ok("start", "--name", "box", "second")
    refused(ana("rmi", "second"), "still-running")
    refused(ana("rmi", "busybox"), "image-missing")

    image, = root.json("images", "--all-users", "--json")
    assert (image["user"], image["base"]) == ("ana", BUSYBOX)
    assert root.json("images", "--json") == []
    assert root.ok("images", "--all-users").splitlines()[1].split()[:2] == ["ana", "second:latest"]
    root.ok("stop", "--all", "--owner", "ana")
    root.ok("rmi", "--owner", "ana", image["id"])
    record = builder.broker.records(event="rmi")[-1]
    assert (record["uid"], record["owner"], len(record["deleted"])) == (0, ana.user.uid, 2)
    assert builder.names() == [] and set(engine.docker("images", "-aq").split()) == before
    assert [path.name for path in (builder.broker.dir / "state/images").glob("*/*")] == ["index"]
    wait_for(lambda: {path.name for path in builder.broker.dir.glob("run/.survey-*")}
             == set(builder.broker.world.surveys), "its surveys to go")


def test_a_credential_is_on_record_and_traced_into_images_and_their_sandboxes(builder):
    ana, broker, audrey = builder.client, builder.broker, builder.broker.client("audrey")
    hosts = ana.user.own(ana.home / ".config/gh/hosts.yml", "token")
    builder.save("clean")
    builder.prepare("true", "--credential-file", hosts)
    ana.ok("save", "box", "earlier")
    ana.ok("exec", "-e", f"NPM_TOKEN={SECRET}", "box", "true")
    warning = ana("save", "box", "exposed").stderr
    assert f"warning: the image may hold NPM_TOKEN, {hosts}" in warning
    assert broker.records(event="save")[-1]["credentials"] == ["NPM_TOKEN", str(hosts)]
    ana.ok("stop", "box")
    copied = builder.build("FROM clean\nCOPY --from=exposed /srv /copy\nENV A=1", name="copied")
    assert "may hold NPM_TOKEN" in copied.stderr
    for name in ("clean", "earlier", "exposed", "copied"):
        ana.ok("run", "--name", f"of-{name}", name, "true")

    def trace(*words):
        return audrey.ok("audit", "trace", "--log-dir", broker.logs, *words, input=SECRET)

    found = json.loads(trace("--json"))
    assert [name.split("/")[-1] for image in found["images"] for name in image["names"]] == [
        "exposed:latest", "copied:latest"]
    ids = {image["names"][0].split("/")[-1]: image["id"] for image in ana.json("images", "--json")}
    assert {e["sandbox"]: e.get("in_image") for e in found["exposures"]
            if not e["sandbox"].startswith("build-")} == {
        "box": None, "of-exposed": ids["exposed:latest"], "of-copied": ids["copied:latest"]}
    assert "may be in 3 saved image(s)" in trace() and "in its image" in trace()
    assert [row["how"] for row in rows_of(trace("--csv"))].count("saved") == 3
    assert "it may hold NPM_TOKEN" in audrey.ok("audit", "list", "--log-dir", broker.logs,
                                                "--event", "save")


def test_a_credential_that_is_held_only_later_is_still_the_images(builder):
    builder.prepare()
    builder.client.ok("exec", "-e", f"NPM_TOKEN={SECRET}", "box", "true")
    builder.broker.reload(own_policy(network=["none", "proxy"], egress=["api.test"],
                                     env={"held": {"NPM_TOKEN": {"hosts": ["api.test"]}}}))
    builder.broker.stop()
    builder.broker.start()
    builder.client.ok("save", "box", "mine")
    saved, = builder.broker.records(event="save")
    assert saved["credentials"] == ["NPM_TOKEN"] and "held" not in saved


def test_a_sandbox_is_frozen_while_it_is_saved_and_then_goes_on(world, engine, new_broker):
    with holding_commits(world, engine) as gate:
        builder = Builder(new_broker(own_policy(), gate.socket).client("ana"))
        ana = builder.client
        builder.prepare()
        with ana.popen("save", "box", "mine") as save:
            wait_for(lambda: gate.held, "the commit")
            assert builder.broker.records(event="save", decision="allow")
            assert engine.inspect(engine.containers()[0])["State"]["Paused"]
            refused(ana("save", "box", "other"), "busy")
            assert builder.names() == []
            with ana.popen("exec", "box", "echo", "later") as command:
                wait_for(lambda: ana.json("ps", "--json")[0]["running"] == 2, "its wait")
                ana.ok("run", "busybox", "true")  # a later request, whose record overtakes it
                # Nothing of it has begun, so neither has its time, and a reload still counts.
                begun = len(builder.broker.records(event="exec")) - 1
                gate.open.set()
                assert not begun
                assert command.communicate()[0] == "later\n"
            assert save.wait() == 0
        ana.ok("stop", "box")


def test_a_command_that_a_save_has_overtaken_does_not_cost_the_sandbox(world, engine, new_broker):
    with holding_commits(world, engine) as gate:
        broker = new_broker(own_policy(), gate.socket)
        ana, commands = broker.client("ana"), {}
        # The second guest is never saved, and so shows when the broker's patience is over.
        for name in ("box", "clock"):
            known = set(engine.containers())
            ana.ok("start", "--name", name, "--user", "root", "busybox")
            guest = engine.inspect(*set(engine.containers()) - known)["State"]["Pid"]
            freeze(guest)
            commands[name] = guest, ana.popen("exec", name, "echo", "later")
            wait_for(lambda: broker.records(event="exec", sandbox=name), "its record")
        guest, command = commands["box"]
        with ana.popen("save", "box", "mine") as save:
            complaint, was_saving = commands["clock"][1].communicate()[1], bool(gate.held)
            os.kill(guest, signal.SIGCONT)
            gate.open.set()
            assert "(guest-fault" in complaint and was_saving and save.wait() == 0
        wait_for(lambda: broker.records(event="stop", sandbox="clock"), "the other's end")
        assert command.communicate() == ("later\n", "")
        ana.ok("stop", "box")


def test_a_save_ends_the_hold_of_a_mounter_that_was_killed(world, engine, new_broker):
    with holding_commits(world, engine) as gate:
        builder = Builder(new_broker(own_policy(), gate.socket).client("ana"))
        ana = builder.client
        builder.prepare("true", "-v", f"{builder.context}:/mnt")
        with ana.popen("save", "box", "mine"):
            try:
                wait_for(lambda: gate.held, "the commit")
                kill_the_holding_mounter(builder.broker)
            finally:
                gate.open.set()
        ana.ok("exec", "box", "touch", "/file")
        ana.ok("stop", "box")


@pytest.mark.parametrize("whole_service", [False, True])
def test_a_crash_in_a_save_loses_no_sandbox_or_image_and_leaves_none(world, engine, new_broker,
                                                                     whole_service):
    with holding_commits(world, engine) as gate:
        broker = new_broker(own_policy(own_images={"count": 2, "size": "1g"}), gate.socket)
        builder = Builder(broker.client("ana"))
        gate.open.set()
        builder.save("mine", "echo first >/mark")
        gate.open.clear()
        gate.held.clear()
        builder.prepare("echo second >/mark", "-v", f"{builder.context}:/mnt")
        with builder.client.popen("save", "box", "other") as save:
            wait_for(lambda: gate.held, "the commit")
            if whole_service:
                kill_the_holding_mounter(broker)
            broker.stop(signal.SIGKILL)
            assert "broker-lost" in save.communicate()[1]
        gate.open.set()
        wait_for(lambda: len(engine.layers()) == 2, "the engine's late commit")
        broker.start()
        builder.client.ok("exec", "box", "touch", "/writable")
        assert builder.names() == ["mine:latest"] and builder.sh("cat /mark") == "first\n"
        builder.client.ok("save", "box", "third")
        assert len(engine.layers()) == 2
        builder.client.ok("stop", "box")


def test_an_image_that_is_made_anew_as_it_is_dropped_still_runs(builder):
    text = "FROM busybox\nRUN true\nCMD echo "
    builder.build(text + "first")
    builder.client.ok("start", "--name", "box", "mine")
    builder.build(text + "second")
    builder.client.ok("stop", "box")
    builder.build(text + "first")
    assert builder.client.ok("run", "mine") == "first\n"


def test_a_sandbox_that_starts_while_its_image_is_replaced_can_be_saved(world, engine, new_broker):
    with holding_commits(world, engine) as gate:
        builder = Builder(new_broker(own_policy(), gate.socket).client("ana"))
        ana = builder.client
        gate.open.set()
        builder.save("mine")
        gate.open.clear()
        gate.held.clear()
        builder.prepare()
        with ana.popen("save", "box", "mine") as save:
            wait_for(lambda: gate.held, "the commit")
            builder.prepare(image="mine", name="late")
            gate.open.set()
            assert save.wait() == 0
        ana.ok("save", "late", "other")
        ana.ok("stop", "--all")


def test_a_damaged_catalogue_or_a_lost_layer_is_named(builder, engine):
    ana = builder.client
    builder.save("mine")
    index = builder.broker.dir / f"state/images/{ana.user.uid}/index"
    whole = index.read_bytes()
    index.write_bytes(whole[:-3])
    assert str(index) in refused(ana("images"), "state-unavailable")
    refused(ana("rmi", "--all"), "state-unavailable")
    index.write_bytes(whole)
    engine.docker("rmi", builder.last_layers(engine))
    assert "gangway rmi" in refused(ana("run", "mine", "true"), "image-missing")
    ana.ok("rmi", "mine")


def test_commit_tag_and_rmi_as_docker_has_them(builder):
    builder.prepare("echo kept >/mark")
    image = builder.docker("commit", "-c", 'CMD ["cat", "/mark"]', "-c", "ENV A=1", "box").stdout
    assert builder.docker("run", "--rm", image.strip()).stdout == "kept\n"
    assert builder.docker("images").stdout.splitlines()[1].split()[:2] == ["<none>", "<none>"]
    assert "no setting" in builder.docker("commit", "-c", "RUN true", "box").stderr
    assert "No such container" in builder.docker("commit", "none", "mine").stderr
    assert builder.docker("tag", image.strip(), "team/mine:2").returncode == 0
    assert builder.names() == ["mine:2"]
    assert builder.docker("tag", "busybox", "alias").returncode == 0
    assert builder.sh("echo $A", image="team/mine:2") == "1\n" and builder.sh("ls", image="alias")
    removed = builder.docker("image", "rm", "team/mine:2", "absent", "alias")
    assert (removed.returncode, removed.stdout) == (
        1, "Untagged: team/mine:2\nUntagged: alias:latest\n")
    assert "No such image: absent" in removed.stderr
    image = builder.docker("commit", "box").stdout
    assert builder.docker("rmi", image.strip()).stdout == f"Deleted: {image}"


def test_the_policys_key(builder):
    ana = builder.client

    def file(name, text):
        return ana.user.own(ana.home / name, text)

    assert "count 10, size 1g" in ana.ok("policy", "show")
    none, some = file("none", policy()), file("some", policy(own_images={"count": 1, "size": "1g"}))
    more = file("more", policy(own_images={"count": 2, "size": "1g"}))
    assert "own images" in ana("policy", "diff", none, some).stdout
    assert "own images up to 2" in ana("policy", "diff", some, more).stdout
    for wrong in ({"count": 1}, {"count": 0, "size": "1g"}, {"count": 1, "size": "big"}, 3):
        bad = file("bad", policy(own_images=wrong))
        assert "[bad-policy]" in ana("policy", "check", bad).stderr
    checked = ana("policy", "check", file("odd", own_policy(user=["caller"])))
    assert "not saved or built" in checked.stdout + checked.stderr
