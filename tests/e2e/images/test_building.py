"""gangway build: its cache, its refusals, its context, and how it ends."""

import gzip
import json
import os
import re
import signal
from pathlib import Path

import pytest

from dockerfiles import archive
from harness.images import program
from harness.waiting import wait_for
from support import SECRET, cached, refused

STEPS = """\
FROM busybox
ARG SEED=1
RUN cat /proc/sys/kernel/random/uuid >/first; sleep 0.6
COPY src /src
RUN cat /proc/sys/kernel/random/uuid >/second
"""


def test_the_cache_has_each_slow_step_and_each_stages_end(builder):
    builder.write({"src/a": "1", "src/ignored": "1", ".dockerignore": "src/ignored"})
    first = builder.build(STEPS)
    assert cached(first) == [False] * 3
    builder.write({"src/a": "1", "src/ignored": "2"})
    os.utime(builder.context / "src/a", (5, 5))
    starts = len(builder.broker.records(event="start"))
    again = builder.build(STEPS)
    assert (cached(again), again.stdout) == ([True] * 3, first.stdout)
    assert cached(builder.build(STEPS + "CMD ls\n")) == [True] * 3
    assert len(builder.broker.records(event="start")) == starts
    for change in ({"src/a": "2"}, {"src/a": ("2", 0o600)}, {"src/b": Path("a")}):
        builder.write(change)
        assert cached(builder.build(STEPS)) == [True, False, False]
    assert cached(builder.build(STEPS, "--build-arg", "SEED=2")) == [False] * 3
    assert cached(builder.build(STEPS, "--no-cache")) == [False] * 3
    fresh = builder.sh("cat /first")
    assert cached(builder.build(STEPS[:STEPS.index("COPY")])) == [True]
    assert builder.sh("cat /first") == fresh


@pytest.mark.parametrize("quota", [{"sandboxes": 1}, {"cpus": 1}])
def test_room_for_one_sandbox_is_enough(new_builder, quota):
    builder = new_builder(quota=quota)
    builder.build("FROM busybox AS a\nRUN true\nRUN :\nFROM busybox\nCOPY --from=a /etc /copy")
    assert len(builder.broker.records(decision="deny")) <= ("cpus" in quota)


def test_no_user_gets_anothers_cache(builder):
    builder.build("FROM busybox\nRUN true")
    ben = type(builder)(builder.broker.client("ben"))
    assert cached(ben.build("FROM busybox\nRUN true")) == [False]


def test_later_sandboxes_see_what_was_put_in_the_homes(builder):
    builder.build("FROM busybox\nVOLUME /data\nRUN mkdir /workspace /home/app /data; "
                  "for d in /root /home/app /workspace /data; do echo $d >$d/f; done")
    assert builder.sh("cat /root/f /home/app/f /workspace/f /data/f").split() == [
        "/root", "/home/app", "/workspace", "/data"]
    assert builder.sh("touch ~/own /data/own && cat /home/app/f /workspace/f",
                      user="caller").split() == ["/home/app", "/workspace"]
    builder.save("again", "echo more >>/workspace/f", image="mine")
    assert builder.sh("cat /workspace/f", image="again") == "/workspace\nmore\n"


def test_steps_run_in_recorded_root_sandboxes_with_the_asked_limits(new_builder):
    builder = new_builder(network=["none", "bridge"])
    builder.write({"file": ""})
    builder.build("FROM busybox\nRUN ip -o link >/links\nCOPY file /\nRUN --network=none true",
                  "--memory", "200m", umask=0o077)
    starts = builder.broker.records(event="start")
    assert {(r["identity"], r["limits"]["memory"]) for r in starts} == {("root", 200 << 20)}
    assert (starts[0]["network"], starts[-1]["network"]) == ("bridge", "none")
    assert builder.broker.records(event="exec")[0]["argv"][-3:] == [
        "/bin/sh", "-c", "ip -o link >/links"]
    assert "eth0" in builder.sh("cat /links") and builder.sh("stat -c %a /links") == "644\n"
    assert cached(builder.build("FROM busybox\nRUN --network=none ip -o link >/links")) == [False]
    assert "eth0" not in builder.sh("cat /links")


@pytest.mark.parametrize("options", [(), ("-q",)])
def test_a_failed_step_shows_its_output_and_line(builder, options):
    result = builder("FROM busybox\nRUN echo fi''ne\n\nRUN echo o''ut; \\\n echo e''rr >&2; exit 3",
                     *options)
    assert (result.returncode, result.stdout) == (1, "")
    assert "out\nerr\n" in result.stderr and ("fine" in result.stderr) == (not options)
    assert re.search(r"Dockerfile: line 4: RUN .* status 3.*\[build-failed\]\n$", result.stderr)
    assert builder.names() == [] and builder.client.json("ps", "--json") == []
    assert "time limit" in builder("FROM busybox\nRUN sleep 600", "--timeout", "1").stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_build_leaves_nothing_but_cache(builder, engine, number):
    ana = builder.client
    builder.write({"Dockerfile": "FROM busybox\nRUN sleep 0.6\nRUN echo up; sleep 600"})
    spool = ana.user.own(ana.home / "spool")
    with ana.popen("build", "-t", "mine", builder.context, env={"TMPDIR": str(spool)}) as build:
        assert "up\n" in iter(build.stderr.readline, "")
        build.send_signal(number)
        build.communicate()
    assert build.returncode in (-number, 128 + number)
    wait_for(lambda: not engine.containers(), "its sandbox's end")
    assert builder.broker.records(event="stop")[-1]["cause"] == "stopped"
    assert builder.names() == [] and not os.listdir(spool)
    assert cached(builder.build("FROM busybox\nRUN sleep 0.6")) == [True]
    ana.ok("rmi", "--all")
    assert not engine.layers()


REFUSED = [
    ("FORM busybox", "no instruction"), ("ONBUILD FROM busybox", "cannot follow ONBUILD"),
    ("COPY https://files.example/a /", "write ADD"), ("ADD ${U:-git@git.example:a} /", "https"),
    ("ADD --checksum=md5:0 https://files.example/a /", "sha256"),
    ("ADD --checksum=sha256:0 Dockerfile /", "for a URL"),
    ("ADD a https://a.example/b /c", "with /"),
    ("RUN --mount=type=secret,id=a,required true", "--secret"), ("RUN --mount=ro true", "target"),
    ("RUN --mount=type=ssh,required true", "ssh agent"), ("RUN --mount=type=disk true", "no type"),
    ("RUN --mount=target=/a,uid=1 true", "no option"), ("RUN --mount=src=a,dst=/a true", "no a in"),
    ("RUN --mount=type=cache,target=/a,mode=rw true", "octal"), ("COPY [a /b/", "no pattern"),
    ("RUN --mount=target=/a --mount=type=tmpfs,target=/a/ true", "two mounts"),
    ("RUN --security=insecure true", "--security"), ("RUN --network=host true", "network"),
    ("COPY --parents=maybe a /", "true or false"), ("COPY absent /", "no absent in the context"),
    ("COPY Dockerfile", "destination"), ("COPY --chmod=u+z Dockerfile /", "octal"),
    ("COPY --from=1 a /", "no earlier stage"), ("RUN <<EOF\ntrue", "does not end"),
    ("ENV A", "no value"), ("ENV A='b", "not closed"), ("ENV A=${B", "brace"),
    ("ENV A=${B:?tell-me}", "tell-me"), ("EXPOSE http", "port"), ("VOLUME /proc", "no volume"),
    ("SHELL sh -c", "write SHELL"), ("CMD [1]", "quotes"), ("WORKDIR", "needs something"),
    ("FROM --platform=linux/s390x busybox", "s390x"), ("FROM busybox too many", "write FROM"),
    ("FROM alpine", "image-not-allowed"), ("COPY --from=biuld a /", "earlier stage"),
    ("ENV T=$NPM_TOKEN", "is a credential"),
]


def test_what_is_not_supported_is_refused_with_its_line_before_a_step_runs(builder):
    for instruction, named in REFUSED:
        result = builder(f"FROM busybox\nRUN true\n{instruction}\n", "-e", f"NPM_TOKEN={SECRET}")
        assert result.returncode == 125 and "Dockerfile: line 3: " in result.stderr, result
        assert named in result.stderr
    for text in ("", "RUN true", "# syntax=some/other\nFROM busybox", "FROM a".encode("utf-16")):
        refused(builder(text), "bad-dockerfile")
    refused(builder("FROM busybox", "--target", "none"), "bad-dockerfile")
    refused(builder("FROM busybox\nRUN true", name="Upper"), "bad-image")
    assert not builder.broker.records(event="start")


def test_a_small_dockerfile_cannot_use_up_the_hosts_memory(builder):
    for keyword in ("ENV", "ARG"):
        text = (f"FROM busybox\n{keyword} a=1234\n" + f"{keyword} a=$a$a\n" * 15
                + "".join(f"{keyword} v{number}=$a\n" for number in range(200)) + "RUN :\n" * 99)
        assert "too large" in refused(builder(text), "bad-dockerfile")


def test_another_user_needs_the_capabilities(new_builder):
    builder = new_builder(capabilities=["CHOWN"])
    error = refused(builder("FROM busybox\nUSER 5\nRUN true"), "bad-dockerfile")
    assert "line 3" in error and "SETUID" in error
    builder.build("FROM busybox\nUSER root\nRUN true\nUSER 5")


def test_symlinks_in_the_context_never_lead_outside_it(builder):
    outside = builder.client.user.own(builder.client.home / "outside/key", SECRET)
    builder.write({"absolute": outside, "up": Path("../../outside/key"), "folder": outside.parent,
                   "hidden/key": SECRET, "to-hidden": Path("hidden/key"), "loop": Path("loop"),
                   ".dockerignore": "hidden", "inside/key": "fine", "rooted": Path("/inside")})
    for source in ("absolute", "up", "folder", "folder/key", "../../outside/key", str(outside),
                   "to-hidden", "hidden/key", "loop"):
        for keyword in ("COPY", "ADD"):
            refused(builder(f"FROM busybox\n{keyword} {source} /got"), "bad-dockerfile")
    builder.build("FROM busybox\nCOPY . /all\nCOPY fold*/* ab* in*/key /some/\n"
                  "COPY rooted /rooted")
    assert builder.sh(f"grep -rs {SECRET} /all /some; cat /rooted/key; readlink /all/up") == (
        "fine../../outside/key\n")


@pytest.mark.parametrize("name, options", [
    ("Dockerfile", ()), (".dockerignore", ()), ("Dockerfile.dockerignore", ()),
    ("docker/other", ("-f", "docker/other"))])
def test_nor_do_the_files_that_say_what_to_build(builder, name, options):
    def build(*words):
        return builder.client("build", "-t", "mine", *words, ".", cwd=builder.context)

    outside = builder.client.user.own(builder.client.home / "outside/key", SECRET)
    builder.write({"kept/real": "FROM busybox", "Dockerfile": Path("kept/real"), name: outside})
    complaint = refused(build(*options), "bad-dockerfile")
    assert "by a symlink" in complaint and SECRET not in complaint
    (builder.context / name).unlink()
    outside.write_text("FROM busybox")
    builder.write({"linked": Path("kept/real")})
    assert build("-f", outside).returncode == build("-f", "linked").returncode == 0


def test_a_damaged_archive_is_refused(builder):
    packed = gzip.compress(archive())
    builder.write({"cut.tar": archive()[:2300], "altered.tgz": packed[:-8] + bytes(8)})
    for name in ("cut.tar", "altered.tgz"):
        assert name in refused(builder(f"FROM busybox\nADD {name} /", "-q"), "bad-dockerfile")


def test_a_credential_reaches_each_run_and_no_key_setting_or_record(builder):
    text = "FROM busybox\nARG NPM_TOKEN\nARG PLAIN\nRUN echo ${#NPM_TOKEN} $PLAIN >/length"
    result = builder.build(text, "--build-arg", f"NPM_TOKEN={SECRET}", "--build-arg", "PLAIN",
                           env={"PLAIN": "from the shell"})
    assert "may hold NPM_TOKEN" in result.stderr
    assert builder.sh("cat /length; echo $NPM_TOKEN") == f"{len(SECRET)} from the shell\n\n"
    assert cached(builder.build(text, "-e", "NPM_TOKEN=rotated", "--build-arg",
                                "PLAIN=from the shell")) == [True]
    assert not [path for path in builder.broker.dir.rglob("*")
                if path.is_file() and SECRET.encode() in path.read_bytes()]
    refused(builder(text, "-e", "UNLISTED=1", "-q"), "env-not-allowed")


def test_blanks_after_a_here_documents_last_word(builder):
    builder.build("FROM busybox\nCOPY <<A /a\nA \nA\nRUN cat <<B >/b  \nb\nB  \n")
    assert builder.sh("cat /a /b") == "A \nb\n"


def test_modes_in_letters_and_a_setgid_bit(new_builder):
    builder = new_builder()
    builder.write({"tree/sub/file": ("", 0o640)})
    modes = ["+x", "u=rwX,go=rX", "go=u-w", "a-r+t,u+s"]
    builder.build("FROM busybox\n" + "".join(f"COPY --chmod={mode} tree /{number}\n"
                                             for number, mode in enumerate(modes)))
    assert builder.sh("stat -c %a /?/sub/file /[12]/sub").split() == [
        "751", "644", "644", "5200", "755", "755"]
    text = "FROM busybox\nCOPY --chown=5:5 --chmod=2755 tree/sub/file /"
    assert "FSETID" in builder.build(text).stderr
    builder = new_builder(capabilities=["CHOWN", "FOWNER", "FSETID"])
    assert "FSETID" not in builder.build(text).stderr and builder.sh("stat -c %a /file") == "2755\n"


def test_patterns_in_variables(builder):
    builder.build("FROM busybox\nARG V=1.22.3\n"
                  "LABEL a=${V%.*} b=${V%%.*} c=${V#*.} d=${V##*.} e=${V/./_} f=${V//./_}")
    assert list(builder.settings()["Labels"].values()) == [
        "1.22", "1", "22.3", "3", "1_22.3", "1_22_3"]
    builder.build("FROM busybox\nARG V=xx** W=é[a]é\n"
                  r"LABEL a=${V%%\**} b=${V/\*/-} c=${W#?} d=${W%?} e=${W/[a]/-} f=${V%\?}")
    assert list(builder.settings()["Labels"].values()) == [
        "xx", "xx-*", "[a]é", "é[a]", "é-é", "xx**"]


def test_the_later_of_an_env_and_an_arg_holds(builder):
    builder.build("FROM busybox\nENV V=a W=a\nARG V W\nRUN echo $V $W >/first\nLABEL v=$V\n"
                  "ENV V=c\nRUN echo $V >/second", "--build-arg", "V=b")
    assert builder.sh("cat /first /second") == "b a\nc\n"
    assert builder.settings()["Labels"] == {"v": "b"}
    builder.build("FROM mine\nARG W=d\nRUN echo $W >/first")
    assert builder.sh("cat /first; echo $W") == "d\na\n"


@pytest.mark.parametrize("pattern", ["[a", "a\\", "[]", "[z-a]", "!"])
def test_a_malformed_rule_of_dockerignore_is_refused(builder, pattern):
    builder.write({".dockerignore": f"fine\n{pattern}\n"})
    assert ".dockerignore: line 2" in refused(builder("FROM busybox\nCOPY . /"), "bad-dockerfile")


def test_what_no_image_can_have_fails_with_its_cause_and_a_way(builder):
    builder.write({"windows.tar": archive(owner=197609)})
    assert "--chown=0:0" in builder("FROM busybox\nADD windows.tar /").stderr
    builder.build("FROM busybox\nADD --chown=0:0 windows.tar /")
    builder.write({f"host/{name}": (data, 0o755) for name, data in program("/sbin/setcap").items()})
    text = "FROM busybox\nCOPY host /\nRUN /sbin/setcap cap_net_raw+p /bin/busybox"
    assert "no sandbox can give a file capabilities" in builder(text).stderr
    assert "no sandbox can" not in builder("FROM busybox\nRUN false").stderr


def test_a_bases_onbuild_instructions_run_once(builder):
    builder.write({"file": "text"})
    builder.build("FROM busybox\nONBUILD COPY file /\nONBUILD RUN <<EOF\ncat /file >>/log\nEOF",
                  name="base")
    assert builder.sh("ls /file /log 2>/dev/null; true", image="base") == ""
    assert "ONBUILD COPY file /" in builder.build("FROM base AS a\nFROM a\nRUN true").stderr
    assert builder.sh("cat /log") == "text" and not builder.settings().get("OnBuild")


def test_named_contexts(builder):
    other = builder.client.user.own(builder.client.home / "other")
    for name, text in {"file": "other's", "hidden": "", ".dockerignore": "hidden"}.items():
        builder.client.user.own(other / name, text)
    builder.build("FROM alpine AS a\nCOPY --from=more . /copied\nFROM more AS b\nFROM a\n"
                  "COPY --from=b /file /from\nRUN --mount=from=more,target=/m cp /m/file /mounted",
                  "--build-context", f"more={other}",
                  "--build-context", "alpine:latest=docker-image://busybox")
    assert builder.sh("ls /copied; cat /from /mounted") == "file\nother'sother's"


@pytest.mark.parametrize("user", ["caller", "root"])
def test_a_tmpfs_hides_nothing_that_a_build_put_there(builder, user):
    builder.build("FROM busybox\nRUN mkdir -p /run/app; chown 5 /run/app; echo a >/run/app/file; "
                  "ln -s app /run/link; echo b >/tmp/file; echo c >/var/tmp/file")
    assert builder.sh("cat /run/link/file /tmp/file /var/tmp/file; stat -fc %T /run; "
                      "touch /run/new /run/app/new; stat -c %u /run/app", user=user).split() == [
        "a", "b", "c", "tmpfs", "5" if user == "root" else str(builder.client.user.uid)]


def test_no_mount_is_filled_in_that_way(builder, mount):
    assert "only 4 MiB" in builder.build(
        "FROM busybox\nRUN touch /tmp/file; head -c 5000000 /dev/zero >/tmp/large").stderr
    shared = builder.client.user.own(builder.context / "shared")
    mount("-t", "tmpfs", "-o", f"uid={builder.client.user.uid}", "none", shared)
    assert builder.sh("ls /tmp") == "file\n"
    assert builder.sh("ls /tmp", "-v", f"{shared}:/tmp", user="caller") == ""


def test_dockers_command_line(builder):
    builder.write({"docker/App": "FROM busybox AS a\nCOPY * /app/\nFROM a\nRUN false", "kept": "",
                   "docker/App.dockerignore": "docker\n.dockerignore", ".dockerignore": "kept"})
    built = builder.docker("build", "-t", "one", "-t", "two:2", "-f", "docker/App", "--target", "a",
                           "--rm", "--iidfile", "id", ".")
    image = (builder.context / "id").read_text()
    assert built.stdout == (f"Successfully built {image[7:19]}\nSuccessfully tagged one:latest\n"
                            "Successfully tagged two:2\n"), built.stderr
    assert builder.sh("ls -A /app", image="two:2") == "kept\n"
    assert builder.docker("build", "-f", "docker/App", ".").returncode == 1

    quiet = builder.docker("build", "-q", "--build-arg", "BASE=one", "-",
                           input="ARG BASE\nFROM $BASE\nRUN echo said >/said; cat /said")
    assert re.fullmatch(r"sha256:[0-9a-f]{64}\n", quiet.stdout) and not quiet.stderr
    assert builder.docker("run", "--rm", quiet.stdout.strip(), "cat", "/said").stdout == "said\n"
    assert "no context" in builder.docker("build", "-", input="FROM one\nCOPY id /").stderr
    assert builder.docker("image", "build", "-f-", ".", input="FROM one\nCOPY id /").returncode == 0
    assert json.loads(builder.docker("inspect", "one").stdout)[0]["Id"] == image
