"""Real clients, with no setting of their own, against real servers."""

import base64
import hashlib
import io
import json
import subprocess
import tarfile
import threading
import zipfile

import pytest

from harness.servers import NAMES, SQUID
from harness.waiting import wait_for
from network import CLIENTS, TOKEN, curl, denials, network_policy, python, stream, told
from support import SECRET, Builder, in_box

EGRESS = [*NAMES, {"host": "git.test", "ports": [22]}]
# With a held credential for them, their TLS is opened. Without, it is spliced.
WAYS = pytest.mark.parametrize("way", [(), TOKEN], ids=["spliced", "opened"])
ALL_HELD = {"API_TOKEN": {"hosts": NAMES}}


def wheel():
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr("demo.py", "print('from pip')")
        for name, text in [("METADATA", "Metadata-Version: 2.1\nName: demo\nVersion: 1"),
                           ("WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true"), ("RECORD", "")]:
            archive.writestr(f"demo-1.dist-info/{name}", text)
    return data.getvalue()


def npm_package():
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for name, text in [("package.json", b'{"name": "@team/demo", "version": "1.0.0"}'),
                           ("index.js", b"console.log('from npm')")]:
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text))
    return data.getvalue()


@pytest.fixture(scope="module")
def site(servers):
    tarball = npm_package()
    versions = {"1.0.0": {"name": "@team/demo", "version": "1.0.0", "dist": {
        "tarball": "https://npm.test/demo.tgz", "shasum": hashlib.sha1(tarball).hexdigest()}}}
    for name, data in {
            "simple/demo/demo-1-py3-none-any.whl": wheel(), "demo.tgz": tarball,
            "simple/demo/index.html": b'<a href="demo-1-py3-none-any.whl">demo</a>',
            "@team/demo": json.dumps({"name": "@team/demo", "versions": versions,
                                      "dist-tags": {"latest": "1.0.0"}}).encode(),
            "private/page": b"for members\n"}.items():
        (servers.www / name).parent.mkdir(parents=True, exist_ok=True)
        (servers.www / name).write_bytes(data)
    servers.run(f"""
        printf '%s:{{PLAIN}}{SECRET}\\n' x-access-token ana >/srv/passwords
        git init -q --bare -b main /srv/git/app.git
        mkdir -p /srv/deb/DEBIAN /srv/deb/opt /srv/www/debian; echo from apt >/srv/deb/opt/demo
        printf '%s: %s\\n' Package demo Version 1 Architecture all Maintainer m Description d \\
            >/srv/deb/DEBIAN/control
        cd /srv/www/debian; dpkg-deb -b /srv/deb demo.deb
        {{ cat /srv/deb/DEBIAN/control; echo Filename: ./demo.deb; stat -c 'Size: %s' demo.deb
           echo SHA256: $(sha256sum <demo.deb | cut -c-64); }} >Packages""")
    return servers


def works(client, script, *options):
    result = in_box(client, f"set -e; cd /workspace; {script}", *options)
    assert (result.returncode, told(result)) == (0, []), result.stderr
    return result.stdout


@WAYS
def test_curl_wget_requests_and_fetch(site, networked, way):
    ana = networked(*way, egress=EGRESS, held=ALL_HELD)
    for scheme in ("http", "https"):
        url = f"{scheme}://web.test/small"
        assert works(
            ana, f"""curl -fsS {url}; wget -qO- {url}
            python3 -c 'import requests; print(requests.get("{url}").text, end="")'
            node -e 'fetch("{url}").then(r => r.text()).then(t => process.stdout.write(t))'
            """) == "small\n" * 4
    # Only a spliced host can speak HTTP/2, and only an opened one has the sandbox's own issuer.
    assert works(ana, "curl -sS https://web.test/protocol") == f"HTTP/{1.1 if way else 2.0}\n"
    assert ("Gangway sandbox" in curl(ana, "-v https://web.test/small").stderr) == bool(way)
    assert ana.ok("run", *way, "busybox", "wget", "-qO-", "http://web.test/small") == "small\n"


@WAYS
def test_pip_npm_and_apt(site, networked, way):
    ana = networked("--user", "root", *way, egress=EGRESS, held=ALL_HELD)
    assert works(ana, """
        pip -q install --disable-pip-version-check -i https://pypi.test/simple -t lib demo
        python3 lib/demo.py
        npm install -s --no-audit --no-update-notifier --registry https://npm.test @team/demo
        node node_modules/@team/demo
        for scheme in http https; do
            echo "deb [trusted=yes] $scheme://apt.test/debian ./" >/etc/apt/sources.list
            (apt-get -q update; apt-get -qy --reinstall install demo) >&2; cat /opt/demo
        done""") == "from pip\nfrom npm\nfrom apt\nfrom apt\n"


def test_git_clones_and_pushes_50_mb_with_a_held_token(site, new_broker, new_proxy):
    held = {"GITHUB_TOKEN": {"hosts": ["git.test"]}}
    broker = new_proxy(new_broker(network_policy(EGRESS, held)))
    ana = broker.client("ana")
    project = ana.user.own(ana.home / "projects" / "app")

    def run(*words):
        return ana("run", "--network", "proxy", "-e", "GITHUB_TOKEN", "--mount-cwd", CLIENTS,
                   *words, env={"GITHUB_TOKEN": SECRET}, cwd=project)

    prepared = run("sh", "-ec", """printenv GITHUB_TOKEN; git clone -q https://git.test/app.git .
        git config core.compression 0; head -c 50000000 /dev/urandom >large; git add large
        git -c user.name=a -c user.email=a@b commit -qm large; git rev-parse HEAD""")
    placeholder, commit = prepared.stdout.split()
    assert placeholder.startswith("gangway_held_") and not broker.records(event="use")
    pushed = run("git", "push")
    assert (pushed.returncode, told(pushed)) == (0, []), pushed.stderr
    assert site.run("git -C /srv/git/app.git log --all --format=%H").split()[0] == commit
    assert {(r["name"], r["method"], r["path"]) for r in broker.records(event="use")} == {
        ("GITHUB_TOKEN", "GET", "/app.git/info/refs"),
        ("GITHUB_TOKEN", "POST", "/app.git/git-receive-pack")}
    *_, traffic, stop = broker.records(sandbox_id=broker.records(event="use")[0]["sandbox_id"])
    assert (traffic["host"], stop["event"]) == ("git.test", "stop")
    assert 50_000_000 < traffic["sent"] < 51_000_000
    cloned = run("sh", "-c",
                 "git clone -q https://git.test/app.git /tmp/a && cmp large /tmp/a/large")
    assert cloned.returncode == 0, cloned.stderr


def test_basic_with_a_real_server_and_no_password_for_another_host(site, networked):
    ana = networked(*TOKEN, egress=EGRESS, held={"API_TOKEN": {"hosts": ["web.test"]}})
    assert works(ana,
                 "curl -fsS -u ana:$API_TOKEN https://web.test/private/page") == "for members\n"
    for url in ("https://pypi.test", "http://web.test"):
        assert "401" in curl(ana, f"-u ana:$API_TOKEN {url}/private/page").stdout
    asked = in_box(ana, "echo url=https://git.test | git credential fill")
    assert asked.returncode and "no held credential for that host" in asked.stderr


def test_git_over_ssh(site, networked):
    ana = networked(egress=EGRESS)
    key = works(ana, "ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519; cat ~/.ssh/*.pub")
    site.run(f"mkdir -p /root/.ssh; echo '{key}' >/root/.ssh/authorized_keys; git init -q /srv/s")
    works(ana, "ssh-keyscan git.test >~/.ssh/known_hosts; git clone -q root@git.test:/srv/s")
    assert {(r["host"], r["port"])
            for r in ana.broker.records(event="connect")} == {("git.test", 22)}
    # Its own address has the web's ports too. No other host has that port.
    assert works(ana, "curl -sS https://git.test/small") == "small\n"
    assert "refused" in in_box(ana, "ssh web.test true").stderr


@WAYS
def test_a_websocket(site, networked, way):
    ana = networked(*way, egress=EGRESS, held=ALL_HELD)
    assert python(ana, """
import asyncio, websockets
async def main():
    for scheme in ("ws", "wss"):
        async with websockets.connect(scheme + "://web.test/socket") as server:
            for word in ("one", "x" * 300000):
                await server.send(word)
                print(await server.recv() == word.upper())
asyncio.run(main())""").stdout == "True\n" * 4
    assert denials(ana.broker) == []


@WAYS
def test_events_arrive_as_they_are_sent(recorder, networked, way):
    seen = threading.Semaphore(0)

    def events(request):
        request.send(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        for number in range(3):
            request.send(b"9\r\ndata: %d\n\n\r\n" % number)
            assert seen.acquire(timeout=60)
        request.send(b"0\r\n\r\n")

    recorder.routes["/events"] = events
    ana = networked(*way)
    with ana.popen("exec", "box", "sh", "-c", 'curl -sSN -H "Authorization: Bearer $API_TOKEN" '
                   "https://api.test/events") as client:
        for number in range(3):
            assert client.stdout.readline() + client.stdout.readline() == f"data: {number}\n\n"
            seen.release()
    assert client.returncode == 0


def test_continue_and_an_early_refusal_during_an_upload(recorder, networked):
    def invite(request):
        request.send(b"HTTP/1.1 100 Continue\r\n\r\n")
        request.answer(b"%d" % len(request.read_body()))

    def refuse(request):
        request.answer(b"no", "413 Large")
        request.stream.read()

    recorder.routes.update({"/invite": invite, "/refuse": refuse})
    ana = networked(*TOKEN)
    assert python(
        ana, r"""
head = b"PUT %s HTTP/1.1\r\nHost: api.test\r\nContent-Length: %d\r\nExpect: 100-continue\r\n\r\n"
with dial(443) as server:
    server.sendall(head % (b"/invite", 5))
    print(server.recv(99).split()[1])
    server.sendall(b"hello")
    print(server.recv(99).split()[-1])
    server.sendall(head % (b"/refuse", 1 << 30) + bytes(1000))
    print(server.makefile("rb").read().split()[1])""").stdout.split() == [
            "b'100'", "b'5'", "b'413'"]


def test_through_a_companys_proxy(site, recorder, networked):
    ana = networked(*TOKEN, proxy_options=["--upstream", SQUID], egress=[
        "web.test", "api.test", "inside.test", "only-squid-knows.test",
        {"host": "other.test", "ports": [7000]}])
    assert works(ana, """curl -sS http://web.test/small https://web.test/small
        curl -sS -H "X-Api-Key: $API_TOKEN" https://api.test/""") == "small\nsmall\nok"
    assert recorder.requests[0].field("X-Api-Key") == SECRET
    assert told(curl(ana, "http://inside.test http://only-squid-knows.test other.test:7000")) == [
        ("inside.test:80", "address-not-allowed"), ("only-squid-knows.test:80", "host-not-found"),
        ("other.test:7000", "upstream-refused")]
    ana.broker.proxy.stop()
    ana.broker.proxy.options = ["--upstream", SQUID, "--upstream-resolves"]
    ana.broker.proxy.start()
    result = curl(ana, "http://only-squid-knows.test/small -o - http://inside.test -o /dev/null")
    assert result.stdout == "small\n" and ("inside.test:80", "address-not-allowed") in told(result)
    log = site.root / "var/log/squid/access.log"
    wait_for(lambda: "CONNECT only-squid-knows.test:80" in log.read_text(), "Squid's log")
    assert "CONNECT 192.88.99.2:443" in log.read_text()


def test_a_login_for_the_companys_proxy_is_sent_and_hidden(recorder, networked, monkeypatch):
    options = ["--upstream", "http://ana:p%40ss@192.88.99.3"]
    monkeypatch.setenv("OPTIONS", " ".join(options))  # as the unit has it
    ana = networked(proxy_options=options)
    recorder.routes["192.88.99.3:443"] = lambda request: request.answer(b"", "407 Who")
    assert told(curl(ana, "https://api.test")) == [("api.test:443", "upstream-refused")]
    assert base64.b64decode(recorder.requests[0].field("Proxy-Authorization")[6:]) == b"ana:p@ss"
    assert b"p%40ss" not in open(f"/proc/{ana.broker.proxy.process.pid}/cmdline", "rb").read()
    inherited = open(f"/proc/{ana.broker.proxy.workers()[0]}/environ", "rb").read()
    assert b"OPTIONS=--upstream" in inherited and b"p%40ss" not in inherited


def test_bytes_pass_whole_in_both_directions_at_once(recorder, networked):
    ana = networked(egress=[{"host": "api.test", "ports": [443, 7000]}])
    with stream(ana, """
import hashlib, os, threading
server, data = dial(7000, to="api.test"), os.urandom(30 << 20)
print("open")
threading.Thread(target=lambda: (server.sendall(data), server.shutdown(socket.SHUT_WR))).start()
print(server.makefile("rb").read() == data)""") as client:
        assert client.communicate()[0] == "True\n"
    ana.ok("stop", "box")
    assert [(r["sent"], r["received"]) for r in ana.broker.records(event="traffic")] == [
        (30 << 20, 30 << 20)]


def test_a_build_uses_a_private_index_and_no_layer_has_the_token(site, new_broker, new_proxy,
                                                                 engine):
    site.run("cp -r /srv/www/simple /srv/www/private/")
    broker = new_proxy(new_broker(network_policy(EGRESS, ALL_HELD,
                                                 own_images={"count": 1, "size": "1g"})))
    builder = Builder(broker.client("ana"))
    dockerfile = f"""FROM {CLIENTS}
        ARG API_TOKEN
        RUN echo "index-url = https://ana:$API_TOKEN@pypi.test/private/simple" | \\
            sed '1i [global]' >/etc/pip.conf && pip -q install --no-input -t /opt/lib demo
        CMD ["python3", "/opt/lib/demo.py"]"""
    assert builder(dockerfile).returncode == 1
    assert "may hold" not in builder.build(dockerfile, "--build-arg", f"API_TOKEN={SECRET}").stderr
    assert builder.client.ok("run", "mine") == "from pip\n"
    assert "ana:gangway_held_" in builder.sh("cat /etc/pip.conf")
    saved, = broker.records(event="save")
    assert (saved["credentials"], saved["held"]) == ([], ["API_TOKEN"])
    assert {r["host"] for r in broker.records(event="use")} == {"pypi.test"}
    layers = [path.parents[1] for path in engine.real_data.glob("*/overlay2/*/diff/etc/pip.conf")]
    assert layers and subprocess.run(["grep", "-rqF", SECRET, *layers, broker.dir / "state",
                                      broker.logs]).returncode == 1

    elsewhere = builder(f"FROM {CLIENTS}\nRUN curl -fsS https://elsewhere.test/")
    assert elsewhere.returncode == 1 and "host-not-allowed" in elsewhere.stderr
