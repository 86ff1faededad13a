"""RUN --mount, beyond what test_dockerfiles.py compares with BuildKit."""

import subprocess

import pytest

from support import SECRET, cached, refused

VOLUMES = {"count": 2, "size": "32m"}
COUNTS = """\
FROM busybox
RUN --mount=type=cache,target=/cache{} echo x >>/cache/runs; wc -l </cache/runs >/n"""


def runs(builder, options=""):
    builder.build(COUNTS.format(options), "--no-cache")
    return builder.sh("cat /n; ls /cache 2>/dev/null; true").strip()


def test_a_cache_is_kept_for_its_user_and_is_in_no_image(new_builder):
    builder = new_builder(volumes=VOLUMES)
    assert [runs(builder), runs(builder), runs(builder, ",id=other")] == ["1", "2", "1"]
    assert runs(type(builder)(builder.broker.client("ben"))) == "1"
    builder.client.ok("rmi", "--cache")
    assert builder.client.json("volume", "ls", "--json") == [] and runs(builder) == "1"


def test_a_cache_is_within_the_quota_of_volumes(new_builder):
    builder = new_builder(volumes=VOLUMES)
    result = builder("FROM busybox\nRUN --mount=type=cache,target=/c "
                     "dd if=/dev/urandom of=/c/large bs=1M count=40")
    assert result.returncode == 1 and "No space left" in result.stderr
    builder.client.ok("rmi", "--cache")
    for name in ("one", "two"):
        builder.client.ok("volume", "create", name)
    assert "is not kept" in builder.build(COUNTS.format("")).stderr and runs(builder) == "1"
    builder.client.ok("rmi", "--cache")
    assert len(builder.client.json("volume", "ls", "--json")) == 2


def test_with_no_volumes_a_cache_is_only_left_out(builder):
    assert "is not kept" in builder.build(COUNTS.format("")).stderr and runs(builder) == "1"
    assert not builder.broker.records(decision="deny")


@pytest.mark.parametrize("volumes", [{"volumes": VOLUMES}, {}], ids=["kept", "not-kept"])
def test_a_cache_with_a_start_inside_a_bind_in_a_users_directory(new_builder, volumes):
    builder = new_builder(**volumes)
    builder.write({"main.rs": "", "target/stale": ""})
    builder.build("""FROM busybox AS seed
        RUN mkdir /seed && touch /seed/first
        FROM busybox
        USER 5
        WORKDIR /app
        RUN --mount=target=. --mount=type=cache,target=target,from=seed,source=/seed,uid=5 \\
            touch target/built && ls main.rs target >/tmp/seen""")
    assert builder.sh("cat /tmp/seen; stat -c %u /app; ls -A /app").split() == [
        "main.rs", "target:", "built", "first", "5"]


def test_a_secret_inside_a_cache_even_after_a_failure(new_builder):
    builder = new_builder(volumes=VOLUMES)
    text = ("FROM busybox\nRUN --mount=type=cache,target=/m2 "
            "--mount=type=secret,id=NPM_TOKEN,target=/m2/settings wc -c </m2/settings >/n; {}")
    given = {"env": {"NPM_TOKEN": SECRET}}
    assert builder(text.format("false"), "--secret", "id=NPM_TOKEN", **given).returncode == 1
    builder.build(text.format("true"), "--secret", "id=NPM_TOKEN", **given)
    assert builder.sh("cat /n") == f"{len(SECRET)}\n"
    volume, = builder.client.json("volume", "ls", "--json")
    assert builder.sh("ls -A /v", "-v", f"{volume['name']}:/v") == ""


def test_a_cache_that_was_left_half_made_gets_its_owner(new_builder):
    builder = new_builder(volumes=VOLUMES)
    text = "FROM busybox\nUSER 5\nRUN --mount=type=cache,target=/c,uid=5 touch /c/file"
    builder.build(text)
    volume, = builder.client.json("volume", "ls", "--json")
    builder.client.ok("volume", "rm", volume["name"])
    builder.client.ok("volume", "create", volume["name"])
    builder.build(text, "--no-cache")


def test_a_locked_cache_has_one_step_at_a_time(new_builder):
    step = ("RUN --mount=type=cache,target=/c,sharing=locked "
            "mkdir /c/held && sleep 3 && rmdir /c/held && touch /{}\n")
    new_builder(volumes=VOLUMES).build(
        f"FROM busybox AS a\n{step.format('a')}FROM busybox\n{step.format('b')}COPY --from=a /a /")


def test_a_bind_is_in_the_key_and_leads_nowhere_outside(builder):
    outside = builder.client.user.own(builder.client.home / "outside/key", SECRET)
    builder.write({"file": "1", "other": "1", "link": outside, "[a]": "plain"})
    text = "FROM busybox\nRUN --mount=src=file,dst=/f --mount=src=[a],dst=/a cat /f /a >/seen"
    builder.build(text)
    builder.write({"other": "2"})
    assert cached(builder.build(text)) == [True]
    builder.write({"file": "2"})
    assert cached(builder.build(text)) == [False] and builder.sh("cat /seen") == "2plain"
    refused(builder("FROM busybox\nRUN --mount=src=link,dst=/f true"), "bad-dockerfile")
    for target in ("/etc/hosts", "/.gangway/x"):
        result = builder(f"FROM busybox\nRUN --mount=src=file,dst={target} true")
        assert result.returncode and "choose another target" in result.stderr


SECRETS = """\
FROM busybox
RUN --mount=type=secret,id=token,uid=5,mode=0440 \\
    wc -c </run/secrets/token >/seen; stat -Lc '%u %a' /run/secrets/token >>/seen; \\
    stat -Lfc %T /run/secrets/token >>/seen; echo -$NPM_TOKEN- >>/seen
RUN --mount=type=secret,id=token,env=RENAMED echo ${#RENAMED} -$NPM_TOKEN- >>/seen; \\
    ! ls /run/secrets
RUN echo -$RENAMED$NPM_TOKEN- >>/seen; ! ls /run/secrets /dev/gangway
"""


def test_a_secret_is_there_for_its_step_alone_and_on_record(builder, engine):
    result = builder.build(SECRETS, "--secret", "id=token,env=NPM_TOKEN", env={"NPM_TOKEN": SECRET})
    size = str(len(SECRET))
    assert builder.sh("cat /seen").split() == [size, "5", "440", "tmpfs", "--", size, "--", "--"]
    assert "may hold NPM_TOKEN" in result.stderr
    given = [record["argv"][-1] for record in builder.broker.records(event="exec")
             if record.get("env") and record["argv"][1] == "step"]
    assert [command.split()[0] for command in given] == ["wc", "echo"] and "RENAMED}" in given[1]
    traced = builder.broker.client("audrey").json("audit", "trace", "--json", "--log-dir",
                                                  builder.broker.logs, input=SECRET)
    assert len(traced["exposures"]) >= 2
    layers = [path.parent for path in engine.real_data.glob("*/overlay2/*/diff/seen")]
    assert layers and subprocess.run(["grep", "-rqF", SECRET, *layers, builder.broker.dir / "state",
                                      builder.broker.logs]).returncode == 1
    assert cached(builder.build(SECRETS, "--secret", "id=token,env=NPM_TOKEN",
                                env={"NPM_TOKEN": "rotated"})) == [True] * 3


def test_a_secret_from_a_file_goes_by_its_id(builder):
    path = builder.client.user.own(builder.client.home / "npmrc", f"a=b\r\ntoken={SECRET}\n")
    text = "FROM busybox\nRUN --mount=type=secret,id={},target=/root/.npmrc cp /root/.npmrc /seen"
    builder.build(text.format("npm-token"), "--secret", f"id=npm-token,src={path}")
    assert builder.sh("base64 /seen | base64 -d | wc -c; ls -A /root") == f"{path.stat().st_size}\n"
    assert "no RUN mounts the secret 'NPM_TOKEN'" in builder.build(
        "FROM busybox", "--secret", f"id=NPM_TOKEN,src={path}").stderr
    assert "NPMRC" in refused(builder(text.format("npmrc"), "--secret", f"id=npmrc,src={path}"),
                              "env-not-allowed")
    builder.broker.await_records(decision="deny", reason="env-not-allowed")


@pytest.mark.parametrize("unlisted", ["deny", "drop"])
def test_a_secret_passes_only_as_a_credential(new_builder, unlisted):
    builder = new_builder(env={"plain": ["PAGER"], "credentials": ["NPM_TOKEN"],
                               "unlisted": unlisted})
    binary = builder.client.user.own(builder.client.home / "binary", "a\0b")
    for option, code in [
            ("id=a,env=OTHER", "env-not-allowed"), ("id=a,env=PAGER", "env-not-allowed"),
            ("id=NPM_TOKEN", "credential-missing"), (f"id=a,src={binary}", "bad-value"),
            ("id=a,value=b", "bad-usage"), (f"id=a,env={SECRET}", "bad-env-name")]:
        assert SECRET not in refused(builder(SECRETS, "--secret", option,
                                             env={"OTHER": SECRET, "PAGER": SECRET}), code)
    assert not builder.broker.records(event="start", decision="allow")
