"""docker save and load, and a build's -o."""

import gzip
import io
import json
import lzma
import os
import stat
import tarfile

import pytest

from archives import image, symlink, tar
from harness import images
from support import SECRET, policy, rows_of

APP = """\
FROM busybox
RUN mkdir -p /srv/app /run/app && echo text >/srv/app/é && chown 5:6 /srv/app/é && \\
    chmod 4750 /srv/app/é && ln /srv/app/é /srv/again && ln -s app /srv/link && \\
    mkfifo /srv/fifo && rm /bin/vi
ENV GREETING=hi
WORKDIR /srv
EXPOSE 80
LABEL a=b
ONBUILD RUN true
CMD ["sh", "-c", "echo $GREETING $PWD"]
"""


def ok(result):
    assert result.returncode == 0, result.stderr
    return result


def load(builder, data):
    return builder.docker("load", input=data, text=False)


def refusal(builder, data, code):
    result = load(builder, data)
    assert result.returncode == 1 and f"[{code}]".encode() in result.stderr, result
    assert builder.names() == []
    return result.stderr.decode()


def own_files(engine, name):
    return {path: facts for path, facts in engine.files(name).items()
            if path.split("/")[0] != ".gangway"}


def test_docker_reads_what_is_saved_and_we_read_what_it_saves(builder, engine):
    builder.build(APP, "-t", "mine:2")
    built, settings = own_files(engine, builder.last_layers(engine)), builder.settings()
    ok(builder.docker("save", "-o", "mine.tar", "mine"))
    assert stat.S_IMODE((builder.context / "mine.tar").stat().st_mode) == 0o600
    assert engine.docker("load", "-i", builder.context / "mine.tar").split()[2::3] == [
        "mine:latest", "mine:2"]
    try:
        assert engine.files("mine") == built
        assert engine.docker("run", "--rm", "--network", "none", "mine") == "hi /srv\n"
        engine.docker("save", "-o", builder.context / "theirs.tar", "mine")
    finally:
        engine.docker("rmi", "mine", "mine:2")
    (builder.context / "theirs.tar").chmod(0o644)
    for name in ("theirs.tar", "mine.tar"):
        builder.client.ok("rmi", "--all")
        assert sorted(ok(builder.docker("image", "load", "-i", name)).stdout.splitlines()) == [
            "Loaded image: mine:2", "Loaded image: mine:latest"]
        assert own_files(engine, builder.last_layers(engine)) == built
        assert builder.settings() == settings and len(builder.client.json("images", "--json")) == 1
        assert builder.client.ok("run", "mine") == "hi /srv\n"
        assert builder.sh("ls /run") == "app\n"


def test_a_save_is_on_record_and_warns_of_a_credential(builder):
    builder.build("FROM busybox\nRUN true", "-e", f"NPM_TOKEN={SECRET}")
    assert "may hold NPM_TOKEN" in ok(builder.docker("save", "-o", "out.tar", "mine")).stderr

    def trace(*words):
        return builder.broker.client("audrey").ok("audit", "trace", "--log-dir",
                                                  builder.broker.logs, *words, input=SECRET)

    out = str(builder.context / "out.tar")
    assert [left["destination"] for left in json.loads(trace("--json"))["departures"]] == [out]
    assert "in 1 saved image(s), which LEFT in 1 archive(s)" in trace() and f"for {out}" in trace()
    assert [row["names"] for row in rows_of(trace("--csv")) if row["how"] == "departed"] == [out]
    ok(builder.docker("load", "-i", out))
    assert builder.client.json("images", "--json")[0]["credentials"] == ["NPM_TOKEN"]
    builder.client.ok("rmi", "--all")
    ok(builder.docker("load", "-i", out))
    builder.client.ok("run", "--name", "later", "mine", "true")
    assert "later" in [found["sandbox"] for found in json.loads(trace("--json"))["exposures"]]
    ben = type(builder)(builder.broker.client("ben"))
    assert ben.docker("save", "-o", "out.tar", "mine").returncode == 1
    assert not os.listdir(ben.context)


def test_layers_are_laid_over_each_other(builder, busybox):
    first = tar({"gone": None, "gone/file": b"", "emptied": None, "emptied/old": b"",
                 "was-directory": None, "was-directory/file": b"", "was-link": symlink("srv"),
                 "was-file": b"", "kept": b"1"})
    second = tar({"emptied": None, "emptied/new": b"", "emptied/.wh..wh..opq": b"", ".wh.gone": b"",
                  "was-directory": b"2", "was-link": None, "was-link/file": b"", "was-file": None,
                  "hard": {"type": tarfile.LNKTYPE, "linkname": "kept"}, "bin/.wh.vi": b"",
                  "windows": {"uid": 197609, "mode": 0o4755}, "dev/null": b"x", "etc/hosts": b"x",
                  "srv/device": {"type": tarfile.CHRTYPE}})
    result = ok(load(builder, gzip.compress(image(
        [busybox.read_bytes(), first, tar({}), second], name=None, pack=lzma.compress))))
    assert b"/windows goes to root" in result.stderr and b"device srv/device" in result.stderr
    name = result.stdout.decode().removeprefix("Loaded image ID: ").strip()
    assert builder.sh("ls emptied was-link srv; cat was-directory hard; echo; stat -c %a windows; "
                      "test -d was-file -a ! -e gone -a ! -e bin/vi -a -c /dev/null",
                      image=name).split() == [
        "emptied:", "new", "srv:", "was-link:", "file", "21", "755"]


def test_a_hostile_archive_reaches_nothing_outside_its_sandbox(builder, busybox):
    outside = builder.client.user.own(builder.client.home / "outside")
    builder.client.user.own(outside / "key", SECRET)
    layer = tar({"out": symlink(str(outside)), f"../../..{outside}/planted": b"",
                 "out/through": b"", f"{outside}/.wh.key": b"", ".gangway/init": b"hostile",
                 ".wh..": b""})
    ok(load(builder, image([busybox.read_bytes(), layer], changes={f"..{outside}/member": b""})))
    assert os.listdir(outside) == ["key"] and builder.sh("echo runs", image="loaded:1") == "runs\n"
    builder.client.ok("rmi", "--all")
    link = symlink(f"../../../../../../..{outside}/key")
    linked = image([tar({})], changes={"config.json": link})
    assert SECRET not in refusal(builder, linked, "bad-image")
    for accounts in (symlink("/dev/zero"), {"type": tarfile.FIFOTYPE}):
        refusal(builder, image([tar({"etc/passwd": accounts})]), "bad-image")


def test_a_damaged_archive_is_refused(builder, busybox):
    layer = tar({"file": b"x" * 5000})
    refusal(builder, image([layer])[:3000], "bad-value")
    refusal(builder, b"no archive" * 100, "bad-value")
    refusal(builder, layer, "bad-image")
    refusal(builder, image([layer], changes={"0/layer.tar": layer.replace(b"xxx", b"xyx")}),
            "bad-image")
    refusal(builder, image([layer], changes={"config.json": b"{"}), "bad-image")
    refusal(builder, image([layer], name="Upper"), "bad-image")
    refusal(builder, images.for_architecture(busybox, "s390x", "a").read_bytes(),
            "wrong-architecture")


def test_size_and_count_are_bounded_before_the_disk_is_used(new_builder):
    builder = new_builder(own_images={"count": 1, "size": "20m"})
    half = tar({"file": bytes(11 << 20)})
    for layers in ([half, half], [tar({str(number): b"" for number in range(6000)})],
                   [tar({}) + bytes(60 << 20)]):
        refusal(builder, image(layers, pack=gzip.compress), "too-large")
    refusal(builder, gzip.compress(image([half, half])), "too-large")
    assert "layers" in refusal(builder, image([tar({})] * 128, pack=gzip.compress), "bad-image")
    assert "files" in refusal(builder, tar({str(number): b"" for number in range(2100)}),
                              "bad-image")
    nested = {"manifests": [{"digest": "sha256:large"}] * 9}
    assert "8 MiB" in refusal(builder, tar({
        "index.json": json.dumps(nested).encode(),
        "blobs/sha256/large": json.dumps({"a": "x" * 1_000_000}).encode()}), "bad-image")
    assert not builder.broker.records(event="start")


def test_only_where_the_profile_has_own_images(builder):
    builder.broker.reload(policy())
    refusal(builder, image([tar({})]), "own-images-not-allowed")


def test_through_the_engine_api(builder, new_api):
    builder.build(APP, "-e", f"NPM_TOKEN={SECRET}")
    api = new_api(builder.client)
    assert "may hold NPM_TOKEN" in api.ask("GET", "/images/mine/get").headers["Warning"]
    assert api.ask("GET", "/images/get", names=["mine", "test/absent"]).status == 404
    ok(api.docker("save", "-o", builder.context / "mine.tar", "mine"))
    builder.client.ok("rmi", "--all")
    assert ok(api.docker("load", "-i", builder.context / "mine.tar")).stdout == (
        "Loaded image: mine:latest\n")
    assert builder.client.ok("run", "mine") == "hi /srv\n"
    assert "[bad-image]" in api.docker("load", input=tar({"a": b""}), text=False).stderr.decode()


OUTPUT = """\
FROM busybox AS a
RUN mkdir -p /out/sub && echo text >/out/sub/file && chmod 6755 /out/sub/file && \\
    ln /out/sub/file /out/again && ln -s /etc /out/link
FROM scratch
COPY --from=a /out /
"""


def test_a_builds_files_go_to_a_folder(builder):
    builder.write({"Dockerfile": OUTPUT, "dist/own": "", "dist/again": "old"})
    assert ok(builder.docker("build", "-o", "dist", ".")).stdout == "" and builder.names() == []
    dist = builder.context / "dist"
    assert sorted(os.listdir(dist)) == ["again", "link", "own", "sub"]
    assert (dist / "again").read_text() == "text\n" and os.readlink(dist / "link") == "/etc"
    assert stat.S_IMODE((dist / "sub/file").stat().st_mode) == 0o755
    packed = ok(builder.docker("build", "-o", "-", ".", text=False)).stdout
    assert tarfile.open(fileobj=io.BytesIO(packed)).getnames() == [
        "again", "link", "sub", "sub/file"]
    builder.build(OUTPUT, "--output", "type=docker,dest=image.tar", "-o", "type=local,dest=new/one")
    assert (builder.context / "new/one/sub/file").exists()
    with tarfile.open(builder.context / "image.tar") as archive:
        assert json.load(archive.extractfile("manifest.json"))[0]["RepoTags"] == ["mine:latest"]


def test_and_leave_nothing_there_to_run(builder):
    builder.write({".git/hooks/pre-commit": "the owner's"})
    result = builder.build("FROM scratch\nCOPY <<A /.git/hooks/pre-commit\nA\n"
                           "COPY <<B /sub/.mcp.json\nB\nCOPY <<C /not.git\nC", "-o", ".")
    assert (builder.context / ".git/hooks/pre-commit").read_text() == "the owner's"
    assert os.listdir(builder.context / "sub") == [".mcp.json.set-aside"]
    assert result.stderr.count("[set-aside]") == 2 and (builder.context / "not.git").exists()


@pytest.mark.parametrize("name", ["link", "sub"])
def test_and_through_no_symlink_there(builder, name):
    outside = builder.client.user.own(builder.client.home / "outside")
    builder.write({"dist/sub": outside} if name == "sub" else {})
    for script in (f"ln -s {outside} /out/link", f"mkdir /out/{name}; touch /out/{name}/planted"):
        builder(f"FROM busybox AS a\nRUN mkdir /out; {script}\nFROM scratch\nCOPY --from=a /out /",
                "-o", "dist")
    assert not os.listdir(outside) and (builder.context / "dist" / name / "planted").exists()
