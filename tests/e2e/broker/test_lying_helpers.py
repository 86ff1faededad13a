"""A helper that has been taken over can say anything. None of it may give away the host."""

import os
import struct
from contextlib import contextmanager

import pytest

from go_between import honestly, standing_in
from harness.waiting import wait_for
from network import CLIENTS, curl, network_policy, secret_file
from support import Builder, in_box, own_policy, policy, refused, scripted, sh
from wire import items, text, u32

PROBLEM = 1
NAMES, MEMBERSHIP = 2, 3
LOGIN = 3
FIND, CHANGE, LIST_TRASH = 2, 4, 6
FORMAT_REQUEST = 2
COMMIT = 2
LINK_COMMIT, LINK_FILE = 9, 12
DIGITS = "0" * 64
NO_IMAGES = items([]) + bytes(8)


@pytest.fixture
def lying(world, engine, new_broker):
    """A stand-in for a helper. `asked` has the head of each request that reaches the engine."""
    @contextmanager
    def start(helper, text):
        asked = []

        def script(request, ask):
            asked.append(request.partition(b"\r\n\r\n")[0].decode())
            return ask(request)

        with scripted(world, engine, script) as socket:
            broker = new_broker(text, socket, start=False)
            with standing_in(broker, helper) as stand_in:
                stand_in.asked, stand_in.broker = asked, broker
                yield stand_in
            broker.client("ana").ok("stop", "--all")
            wait_for(lambda: not os.listdir(broker.dir / "state/sandboxes"), "the sandboxes' end")
            assert broker.stop() == 0
    return start


def image(id=f"sha256:{DIGITS}", layers=DIGITS, volumes=()):
    return (text(id) + text("") * 5 + items([]) * 3 + items(volumes) + text("{}") + text(layers)
            + items([]))


def test_the_catalogue_cannot_name_anything_but_layers(lying, engine):
    busybox = engine.docker("image", "inspect", "-f", "{{.Id}}", "busybox").strip()
    with lying("images", own_policy()) as images:
        builder = Builder(ana := images.broker.client("ana"))
        builder.save("mine")
        builder.prepare()
        images.asked.clear()
        for lie in (image(busybox, layers=""), image(layers="../../busybox"), image("busybox")):
            images.lie(FIND, lambda _: lie)
            refused(ana("run", "mine", "true"), "state-unavailable")
            images.lie(CHANGE, lambda _: text("") * 4 + items([]) * 6 + bytes(8) + lie
                       + NO_IMAGES)
            refused(ana("save", "box", "other"), "state-unavailable")
        assert not [head for head in images.asked if "/create" in head or "/commit" in head]

        images.lie(LIST_TRASH, lambda _: items(["0/../../../images/busybox?force=1&", DIGITS]))
        ana.ok("rmi", "mine")
        deleted = {head.split()[1].rpartition(":")[2] for head in images.asked
                   if head.startswith("DELETE") and "/images/" in head}
        assert DIGITS in deleted and {len(name) for name in deleted} == {64}


@pytest.mark.parametrize("volume", ["/.gangway", "/proc/sys", "/a/../etc", "/\udcff"])
def test_nor_put_a_tmpfs_where_a_user_could_not(lying, volume):
    with lying("images", own_policy()) as images:
        Builder(ana := images.broker.client("ana")).save("mine")
        images.lie(FIND, lambda _: image(volumes=[volume]))
        refused(ana("run", "mine", "true"), "bad-image")


def test_an_objection_without_a_code_is_still_a_refusal(lying):
    with lying("images", own_policy()) as images:
        images.answers = lambda kind, body, fds: [(PROBLEM, text("") * 3)]
        refused(images.broker.client("ana")("images"), "state-unavailable")


def test_the_look_up_gives_names_and_never_an_id(lying):
    def as_root(names, name="ana"):
        return (u32(0) + u32(0) + text(name) + text("/")
                + items(names, lambda group: u32(0) + text(group)))

    with lying("accounts", policy()) as accounts:
        ana, ben = accounts.broker.client("ana"), accounts.broker.client("ben")
        accounts.lie(NAMES, lambda _: as_root(["root", "developers", "a\ndisk:x:6:ana"],
                                              "a\ntoor:x:0:0"))
        ids, files = sh(ana, "id -u; id -G; echo; cat /etc/passwd /etc/group").split("\n\n")
        assert set(map(int, ids.split())) == {ana.user.uid, *ana.user.groups}
        assert "toor:x:0" not in files and "disk" not in files
        assert accounts.broker.records(event="run")[0]["uid"] == ana.user.uid
        # Ben has one group fewer.
        refused(ben("run", "busybox", "true"), "accounts-unavailable")


def test_nor_another_owner_for_a_sandbox(lying):
    with lying("accounts", policy()) as accounts:
        ana, ben = accounts.broker.client("ana"), accounts.broker.client("ben")
        accounts.lie(MEMBERSHIP, lambda body: u32(ben.user.uid) * 2 + body[8:])
        ana.ok("start", "--name", "box", "busybox")
        assert in_box(ana, "id -u").stdout == f"{ana.user.uid}\n" and ben.json("ps", "--json") == []


def test_a_login_cannot_add_a_header_to_a_request(lying):
    with lying("config", policy(pull="missing")) as config:
        secret_file(config.broker, "{}", "registries.json")
        config.lie(LOGIN, lambda _: text("e30=\r\nX-Other: 1"))
        refused(config.broker.client("ana")("run", "test/absent", "true"), "pull-failed")
        assert not [head for head in config.asked if "/images/create" in head]


@pytest.mark.parametrize("record", ["", "{}", '{"event":"exec"', '{"event":"exec"}\n{"event":"x"}'])
def test_nothing_runs_on_the_formatters_word_alone(lying, record):
    with lying("formatter", policy()) as formatter:
        (ana := formatter.broker.client("ana")).ok("start", "--name", "box", "busybox")
        formatter.lie(FORMAT_REQUEST, lambda _: text(record) + text("") + b"\0" + items([]))
        refused(in_box(ana, "touch /tmp/ran"), "audit-unavailable")
        formatter.answers = honestly
        assert in_box(ana, "ls /tmp").stdout == ""


@pytest.mark.parametrize("answer", [b"", b"\0", struct.pack("<qQQ", 7, 0, 1), bytes(24)],
                         ids=["none", "short", "unknown", "no-number"])
def test_nor_on_an_answer_of_the_loggers_that_names_no_record(lying, answer):
    def pretend(kind, body, fds):
        if kind != COMMIT:
            return [(kind, body)]
        os.write(fds[0], answer)
        return []

    with lying("logger", policy()) as logger:
        (ana := logger.broker.client("ana")).ok("start", "--name", "box", "busybox")
        logger.questions = pretend
        refused(in_box(ana, "touch /tmp/ran"), "audit-unavailable")
        logger.questions = honestly
        assert in_box(ana, "ls /tmp").stdout == ""


def forging(link, kind, body):
    """The link's next record is replaced by this."""
    def once(*frame):
        if frame[0] != LINK_COMMIT:
            return honestly(*frame)
        link.answers = honestly
        return [(kind, body)]
    link.answers = once


def test_a_link_writes_only_its_own_sandboxes_records_and_files(lying, new_proxy, recorder):
    with lying("proxy-link", network_policy()) as link:
        broker = new_proxy(link.broker)
        ana, ben = broker.client("ana"), broker.client("ben")
        bens = ben.json("start", "--json", "--name", "other", CLIENTS)["id"][:12]
        ana.ok("start", "--name", "box", CLIENTS)
        forged = f'x.test","user":"ben","sandbox_id":"{bens}"}}\n{{"event":"use'
        forging(link, LINK_COMMIT, u32(1) + u32(0) + text("") + text(forged) + text("") + u32(443)
                + b"\0" + text("") * 4 + bytes(24) + u32(0) + text("") + bytes(13))
        curl(ana, "https://api.test")
        record, = broker.records(event="connect")
        assert (record["user"], record["sandbox"]) == ("ana", "box") and bens in record["host"]

        forging(link, LINK_COMMIT, b'{"event":"use","user":"ben"}')
        assert curl(ana, "https://api.test").returncode and not broker.records(event="use")

        files = {path: path.read_bytes() for path in (
            broker.dir / "run/policy.yaml", *broker.dir.glob("run/guests/*/passwd"))}
        for name in ("../../policy.yaml", f"../{bens}/passwd", "passwd"):
            before = broker.proxy.links()
            forging(link, LINK_FILE, text(name) + u32(6) + b"forged")
            curl(ana, "https://api.test")
            wait_for(lambda: len(set(broker.proxy.links()) - set(before)) == 1, "a new link")
        assert len(files) == 3 and files == {path: path.read_bytes() for path in files}
        ben.ok("stop", "--all")
