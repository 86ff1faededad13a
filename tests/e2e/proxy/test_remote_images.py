"""What builds fetch, and what is pushed: each from a sandbox, under the profile's egress."""

import base64
import gzip
import hashlib
import json
import os
import socket
import subprocess
import time

import jwt
import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from dockerfiles import archive
from harness.internet import SERVERS
from harness.waiting import wait_for
from harness.world import check
from network import denials, memory_holds, network_policy
from support import SECRET, Builder, cached, own_policy

OWN = {key: value for key, value in json.loads(own_policy())["profiles"]["agent"].items()
       if key in ("own_images", "capabilities")}
REGISTRY, PORT = "registry.test:5000", 5000
PASSWORD = "pass:word?-of-ana"


@pytest.fixture
def new_builder(new_broker, new_proxy):
    return lambda egress, held={}: Builder(
        new_proxy(new_broker(network_policy(egress, held, **OWN))).client("ana"))


def test_add_of_a_url(new_builder, recorder):
    builder, page = new_builder(["api.test"]), [b"first"]
    recorder.routes["/a%20file.txt"] = lambda request: request.answer(
        page[0], fields="Last-Modified: Tue, 02 Jan 2001 00:00:00 GMT\r\n")
    recorder.routes["/moved"] = lambda request: request.answer(
        b"", "302 Found", "Location: http://api.test/tool.tgz\r\n")
    recorder.routes["/tool.tgz"] = lambda request: request.answer(gzip.compress(archive(), mtime=0))
    text = """FROM busybox
        ADD https://api.test/a%20file.txt?v=1 Dockerfile https://api.test/ /got/
        ADD --chmod=755 --chown=5 https://api.test/moved /packed
        ADD --unpack https://api.test/tool.tgz /unpacked/"""
    builder.build(text)
    assert builder.sh("ls /got /unpacked; cat /got/a*; stat -c ' %a %Y' /got/a*; "
                      "stat -c '%F %a %u' /packed").split() == (
        "/got: Dockerfile __unnamed__ a file.txt /unpacked: empty tool first 600 978393600 "
        "regular file 755 5").split()
    assert cached(builder.build(text)) == [True] * 3
    page[0] = b"second"
    assert cached(builder.build(text)) == [False] * 3
    assert {record["host"] for record in builder.broker.records(event="connect")} == {"api.test"}


def test_as_buildkit_adds_one(new_builder, recorder, engine):
    builder, packed = new_builder(["api.test"]), gzip.compress(archive())
    recorder.routes["/a.tgz"] = lambda request: request.answer(packed)
    builder.write({"a.tgz": packed})
    builder.build("FROM busybox\nARG AT\nADD $AT/a.tgz /got/\nADD --chown=5:6 $AT/a.tgz /named",
                  "--build-arg", "AT=http://api.test")
    serve = engine.in_network("busybox", "httpd", "-fp", "127.0.0.1:8099", "-h", builder.context)
    with subprocess.Popen(serve) as server:
        try:
            wait_for(lambda: engine.run(
                "build", "-t", "theirs", "--build-arg", "AT=http://127.0.0.1:8099", builder.context,
                env={**os.environ, "DOCKER_BUILDKIT": "1"}).returncode == 0, "BuildKit's build")
        finally:
            server.terminate()
    theirs, ours = engine.files("theirs"), engine.files(builder.last_layers(engine))
    engine.docker("rmi", "theirs")
    assert all(ours[path] == theirs[path] for path in ("got", "got/a.tgz", "named"))


def test_a_checksum_is_checked_and_spares_the_fetch(new_builder, recorder):
    builder = new_builder(["api.test"])
    text = "FROM busybox\nADD --checksum=sha256:{} https://api.test/file /"
    right = hashlib.sha256(b"ok").hexdigest()
    result = builder(text.format("0" * 64))
    assert result.returncode == 1 and right in result.stderr and builder.names() == []
    builder.build(text.format(right))
    assert cached(builder.build(text.format(right))) == [True] and len(recorder.requests) == 2


def test_a_fetch_is_under_the_egress_and_reads_no_file(new_builder, recorder):
    builder = new_builder(["api.test", "untrusted.test"])
    recorder.routes["/absent"] = lambda request: request.answer(b"", "404 Not Found")
    for name, place in {"away": "https://other.test/", "file": "file:///etc/passwd"}.items():
        recorder.routes[f"/{name}"] = lambda request, place=place: request.answer(
            b"", "302 Found", f"Location: {place}\r\n")
    for url, named in [("other.test/", "host-not-allowed"), ("api.test/away", "host-not-allowed"),
                       ("api.test/file", "file"), ("api.test/absent", "404"),
                       ("untrusted.test/", "certificate"),
                       ("other.test/a.git", "host-not-allowed")]:
        result = builder(f"FROM busybox\nADD https://{url} /got")
        assert result.returncode == 1 and named in result.stderr and "line 2" in result.stderr
    assert "takes a network" in builder("FROM busybox\nADD https://api.test/ /", "--network",
                                        "none").stderr
    assert ("other.test", "host-not-allowed") in denials(builder.broker)


def test_add_of_a_repository(new_builder, servers):
    first = servers.run(f"""
        printf 'x-access-token:{{PLAIN}}{SECRET}\\n' >/srv/passwords
        rm -rf /tmp/add /srv/git/private/add.git /srv/git/part.git; mkdir -p /tmp/add; cd /tmp/add
        commit() {{ git add -A; git -c user.name=a -c user.email=a@a commit -qm a; }}
        git init -q -b main part; cd part; echo part >file; commit; cd ..
        git clone -q --bare part /srv/git/part.git
        git init -q -b main app; cd app; mkdir docs; echo 1 >docs/page; commit; git tag v1
        git rev-parse HEAD; echo 2 >docs/page
        git -c protocol.file.allow=always submodule -q add /tmp/add/part part
        git config -f .gitmodules submodule.part.url https://git.test/part.git; commit
        git clone -q --bare . /srv/git/private/add.git""").strip()
    builder = new_builder(["git.test"], {"API_TOKEN": {"hosts": ["git.test"]}})
    url, token = "https://git.test/private/add.git", ("-e", f"API_TOKEN={SECRET}")
    text = f"""FROM busybox
        ADD {url} /latest
        ADD --checksum={first[:9]} {url}#v1:docs /docs
        ADD --keep-git-dir {url}#{first} /whole
        COPY --from=named /docs/page /named"""
    assert builder(text, "--build-context", f"named={url}").returncode == 1
    builder.build(text, *token, "--build-context", f"named={url}#main")
    assert builder.sh("cat /latest/docs/page /latest/part/file /docs/page /named; "
                      "find /latest /docs /whole -name .git").split() == [
        "2", "part", "1", "2", "/whole/.git"]
    assert first in builder(f"FROM busybox\nADD --checksum=abcdef0 {url}#v1 /", *token).stderr


def test_a_login_in_a_url_is_in_no_output_record_or_image(new_builder, servers, recorder):
    servers.run(f"""
        printf 'ana:{{PLAIN}}{SECRET}\\n' >/srv/passwords
        rm -rf /tmp/add /srv/git/private/add.git /srv/git/private/part.git
        mkdir /tmp/add; cd /tmp/add
        commit() {{ git add -A; git -c user.name=a -c user.email=a@a commit -qm a; }}
        git init -q -b main part; cd part; echo part >file; commit; cd ..
        git init -q -b main app; cd app
        git -c protocol.file.allow=always submodule -q add /tmp/add/part part
        git config -f .gitmodules submodule.part.url ../part.git; commit
        git clone -q --bare ../part /srv/git/private/part.git
        git clone -q --bare . /srv/git/private/add.git""")
    builder, start = new_builder(["git.test", "api.test"]), f"https://ana:{SECRET}@"
    said = builder.build(f"""FROM busybox
        ADD --keep-git-dir {start}git.test/private/add.git /whole
        COPY --from=named . /named""", "--build-context", f"named={start}api.test/file").stderr
    assert "ana:[redacted]@git.test/private/add.git /whole" in said
    for line in (f"{start}api.test/{'long' * 99}", f"{start}other.test/file",
                 f"{start}git.test/absent.git", f"--checksum=sha256:{'0' * 64} {start}api.test/"):
        said += builder(f"FROM busybox\nADD {line} /got", name="other").stderr
    log = "".join(path.read_text() for path in builder.broker.logs.glob("*.jsonl"))
    assert said.count("line 2") == 3 and SECRET not in said + log
    assert builder.sh(f"cat /whole/part/file; grep -rl {SECRET} /whole /named; "
                      "sed -n 's/.*url = //p' /whole/.git/config").split() == [
        "part", "https://git.test/private/add.git", "https://git.test/private/part.git"]


def test_a_held_secret_is_a_placeholder_that_works_in_its_step_alone(new_builder, recorder):
    builder = new_builder(["api.test"], {"API_TOKEN": {"hosts": ["api.test"]}})
    file = builder.client.user.own(builder.client.home / "settings", f"Api-Key: {SECRET}\n")
    result = builder.build("""FROM test/clients
        RUN --mount=type=secret,id=API_TOKEN cp /run/secrets/API_TOKEN /seen && \\
            curl -fsS -H "Api-Key: $(cat /seen)" https://api.test/first
        RUN --mount=type=secret,id=npm-token,target=/header cat /header >>/seen && \\
            curl -fsS -H @/header https://api.test/second
        RUN curl -sS -H "$(grep -o Api-Key.* /seen)" https://api.test/third""",
                           "--secret", "id=API_TOKEN", "--secret", f"id=npm-token,src={file}",
                           env={"API_TOKEN": SECRET})
    assert [request.target for request in recorder.requests
            if request.field("Api-Key") == SECRET] == ["/first", "/second"]
    assert builder.sh("cat /seen").count("gangway_held_") == 2 and "API_TOKEN" not in "".join(
        line for line in result.stderr.splitlines() if "may hold" in line)


@pytest.fixture
def registry(request, world, internet, recorder):
    """Debian's own, which takes a password itself, or a token that api.test gives for it."""
    folder, pem = world.directory("registry"), internet.certificate(["registry.test"])
    certificate = x509.load_pem_x509_certificate(pem.read_bytes())
    (folder / "htpasswd").write_text(check("htpasswd", "-Bbn", "ana", PASSWORD))
    (folder / "signer.pem").write_bytes(certificate.public_bytes(Encoding.PEM))
    signer = base64.b64encode(certificate.public_bytes(Encoding.DER)).decode()

    def grant(request):
        if request.field("Authorization") != "Basic " + base64.b64encode(
                f"ana:{PASSWORD}".encode()).decode():
            return request.answer(b'{"errors": [{"message": "bad login"}]}', "401 Unauthorized")
        scope = request.target.partition("scope=repository:")[2].split(":")[0]
        request.answer(json.dumps({"token": jwt.encode(
            {"iss": "tests", "aud": "the registry", "sub": "ana", "exp": int(time.time()) + 600,
             "access": [{"type": "repository", "name": scope, "actions": ["pull", "push"]}]},
            pem.read_text().partition("-----BEGIN CERT")[0], "ES256",
            {"x5c": [signer]})}).encode())

    recorder.routes["/token"] = grant
    (folder / "config.yml").write_text(json.dumps({
        "version": "0.1", "storage": {"filesystem": {"rootdirectory": str(folder)}},
        "http": {"addr": f"{SERVERS}:{PORT}", "tls": {"certificate": str(pem), "key": str(pem)}},
        "auth": {"htpasswd": {"realm": "test", "path": str(folder / "htpasswd")}}
        if getattr(request, "param", "basic") == "basic" else {"token": {
            "realm": "https://api.test/token", "service": "the registry", "issuer": "tests",
            "rootcertbundle": str(folder / "signer.pem")}}}))
    internet.names["registry.test"] = [SERVERS]

    def answers():
        with socket.socket() as probe:
            return probe.connect_ex((SERVERS, PORT)) == 0

    with subprocess.Popen(internet.inside("docker-registry", "serve", folder / "config.yml"),
                          stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            wait_for(answers, "the registry")
            yield folder / "docker/registry/v2"
        finally:
            server.terminate()


def pushed(registry, name, tag):
    """The digest of what the registry has stored, which must be APP."""
    def blob(digest):
        return (registry / "blobs/sha256" / digest[7:9] / digest[7:] / "data").read_bytes()

    link = registry / "repositories" / name / "_manifests/tags" / tag / "current/link"
    manifest = json.loads(blob(link.read_text()))
    config = json.loads(blob(manifest["config"]["digest"]))
    layer = gzip.decompress(blob(manifest["layers"][0]["digest"]))
    assert config["rootfs"]["diff_ids"] == [f"sha256:{hashlib.sha256(layer).hexdigest()}"]
    assert b"built here" in layer and config["config"]["Cmd"] == ["true"]
    return link.read_text()


APP = 'FROM busybox\nRUN echo built here >/file\nCMD ["true"]'
EGRESS = [{"host": "registry.test", "ports": [PORT]}, "api.test"]
BOTH = pytest.mark.parametrize("registry", ["basic", "token"], indirect=True)


@BOTH
def test_a_push_with_the_users_own_login(new_builder, registry):
    builder, name = new_builder(EGRESS), f"{REGISTRY}/team/app:1"
    builder.build(APP, name=name)
    assert "docker login" in builder.docker("push", name).stderr
    login = ("login", "-u", "ana", "--password-stdin", REGISTRY)
    assert "[login-failed]" in builder.docker(*login, input="wrong\n").stderr
    result = builder.docker(*login, input=f"{PASSWORD}\r\n")
    assert result.stdout == "Login Succeeded\n" and "a pull uses" in result.stderr
    result = builder.docker("push", name)
    assert f"1: digest: {pushed(registry, 'team/app', '1')} size: " in result.stdout, result
    builder.build(APP, "--push", name=f"{REGISTRY}/team/app:2")
    pushed(registry, "team/app", "2")
    assert "Layer already exists" in builder.docker("push", name).stdout
    assert PASSWORD not in json.dumps(builder.broker.records())
    assert "REGISTRY_LOGIN" in builder.broker.client("audrey").ok(
        "audit", "trace", "--log-dir", builder.broker.logs, input=PASSWORD)
    assert builder.docker("logout", REGISTRY).returncode == 0
    assert builder.docker("push", name).returncode == 1


@BOTH
def test_a_push_with_a_held_login(new_builder, registry, engine, recorder):
    rules = [{"host": "registry.test", "port": PORT}, {"host": "api.test"}]
    builder, name = new_builder(EGRESS, {"API_TOKEN": {"rules": rules}}), f"{REGISTRY}/app"
    builder.build(APP, name=name)
    seen, grant = [], recorder.routes["/token"]

    def look(request):
        guest = engine.inspect(engine.containers()[0])["State"]["Pid"]
        seen.append(open(f"/proc/{guest}/root/dev/gangway/authorization").read().split()[-1])
        assert not memory_holds(guest, PASSWORD)
        grant(request)

    recorder.routes["/token"] = look
    result = builder.docker("push", name, env={"API_TOKEN": PASSWORD})
    assert result.returncode == 0 and pushed(registry, "app", "latest"), result
    assert all(b"ana:gangway_held_" in base64.b64decode(login) for login in seen)
    assert builder.broker.records(event="use")
    assert "REGISTRY_LOGIN" not in json.dumps(builder.broker.records())


@pytest.mark.parametrize("registry", ["token"], indirect=True)
def test_no_registry_gets_a_token_for_another_hosts_credential(new_builder, registry, recorder):
    builder, name = new_builder(EGRESS, {"API_TOKEN": {"hosts": ["api.test"]}}), f"{REGISTRY}/app"
    builder.build(APP, name=name)
    assert builder.docker("push", name, env={"API_TOKEN": PASSWORD}).returncode == 1
    assert [request.field("Authorization") for request in recorder.requests] == [None]


def test_a_held_value_is_no_login_for_another_host(new_builder, registry):
    builder = new_builder(EGRESS, {"API_TOKEN": {"hosts": ["api.test"]}})
    result = builder.docker("login", "-u", "ana", "--password-stdin", REGISTRY, input=PASSWORD,
                            env={"API_TOKEN": PASSWORD})
    assert "[held-value-typed]" in result.stderr


def test_no_push_goes_where_the_egress_does_not(new_builder, registry):
    builder = new_builder(["api.test"])
    result = builder(APP, "--push", name=f"{REGISTRY}/app")
    assert result.returncode == 1 and "host-not-allowed" in result.stderr
    assert result.stderr.endswith("[push-failed]\n")
    assert "does not exist" in builder.docker("push", f"{REGISTRY}/other").stderr


def test_a_push_through_the_engine_api(new_builder, registry, new_api):
    builder, name = new_builder(EGRESS), f"{REGISTRY}/app:1"
    builder.build(APP, "-e", f"NPM_TOKEN={SECRET}", name=name)
    api = new_api(builder.client)
    assert "[push-failed]" in api.docker("push", name).stderr
    login = ("login", "-u", "ana", "--password-stdin", REGISTRY)
    assert api.docker(*login, input="wrong").returncode == 1
    assert "Login Succeeded" in api.docker(*login, input=PASSWORD).stdout
    result = api.docker("push", name)
    assert pushed(registry, "app", "1") in result.stdout and "may hold NPM_TOKEN" in result.stdout
