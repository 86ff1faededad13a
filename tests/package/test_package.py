"""A fresh clone, installed from its package and by `make install`, with the checkout gone."""

import os
import pty
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import images
from harness.engine import Engine
from harness.waiting import wait_for
from harness.world import REPO, World, check

POLICY = Path("/etc/gangway/policy.yaml")
PAGES = [REPO / "README.md", *sorted((REPO / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def check_files(files):
    assert len(files) > 20
    for path in (p for p in files if p.is_file()):
        assert path.stat().st_mode & 0o6022 == 0 and not os.listxattr(path), path


@pytest.fixture(scope="module")
def world():
    """What is installed lands in overlays that only this namespace sees."""
    world = World()
    for folder in ("/usr", "/var/lib", "/var/log", "/var/cache"):
        changes = world.directory("overlay")
        check("mount", "-t", "tmpfs", "changes", changes)
        (changes / "upper").mkdir()
        (changes / "work").mkdir()
        check("mount", "-t", "overlay", "changes", folder, "-o",
              f"lowerdir={folder},upperdir={changes}/upper,workdir={changes}/work")
    return world


@pytest.fixture(scope="module")
def built(world):
    clone, out = world.root / "clone", world.directory("built")
    check("git", "-c", "safe.directory=*", "clone", "-q", REPO, clone)
    make = ["env", "-u", "MAKEFLAGS", "make", "-s", f"-j{os.cpu_count()}", "-C", clone]
    check(*make, "deb")
    shutil.copy(next((clone / "build").glob("*.deb")), out / "gangway.deb")
    for name in ("staged", "removed"):
        check(*make, "install", "PREFIX=/usr/local/gw", f"DESTDIR={out / name}", "CFLAGS=-O1",
              "LDFLAGS=-Wl,--build-id=0xfeedc0de")
    check(*make, "uninstall", "PREFIX=/usr/local/gw", f"DESTDIR={out / 'removed'}")
    shutil.rmtree(clone)
    return out


@pytest.fixture(scope="module")
def engine(world):
    engine = Engine(world)
    engine.import_image(images.DEBIAN, "debian:12")
    Path("/run/docker.sock").symlink_to(engine.socket)
    yield engine
    engine.close()


@pytest.fixture(scope="module")
def installed(built, engine):
    """The package, with the first group granted as the policy's own comments say."""
    check("dpkg", "-i", built / "gangway.deb")
    assert '"grants":[]' in check("gangway", "policy", "show", POLICY, "--json")
    advice = "\n".join(re.findall(r"^# {8}(.*)", POLICY.read_text(), re.M))
    POLICY.write_text(re.sub(r"^grants: \[\]", advice, POLICY.read_text(), flags=re.M)
                      .replace("group: adm", "group: auditors"))


@contextmanager
def activated(program, bin_dir="/usr/bin"):
    """As systemd starts it: with the socket made first, and an address to tell when it is ready."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
        notices.bind("\0notices")
        notices.settimeout(30)
        path = Path("/run/gangway/broker.sock")
        path.unlink(missing_ok=True)
        told = {**os.environ, "NOTIFY_SOCKET": "@notices"}
        with (subprocess.Popen([Path(program).with_name("gangway-proxy")], env=told) as proxy,
              subprocess.Popen(["systemd-socket-activate", "-l", path, "-E",
                                "NOTIFY_SOCKET=@notices", program]) as broker):
            try:
                assert notices.recv(100) == b"READY=1"
                wait_for(lambda: subprocess.run([f"{bin_dir}/gangway", "ps"]).returncode == 0,
                         "the socket")
                path.chmod(0o666)
                assert notices.recv(100) == b"READY=1"
                yield broker
            finally:
                broker.terminate()
                proxy.terminate()
        assert broker.returncode == proxy.returncode == 0 and path.exists()


def shell(world, user, script, **options):
    return subprocess.run(["bash", "-c", script], stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          text=True, timeout=120, **world.users[user].popen_options({}), **options)


def test_make_install_and_uninstall(world, built, installed):
    check_files(list((built / "staged").rglob("*")))
    assert {p.name for p in (built / "removed").rglob("*") if not p.is_dir()} == {
        "policy.yaml", "engine.json"}
    shutil.copytree(built / "staged/usr/local/gw", "/usr/local/gw", symlinks=True)
    assert "feedc0de" in check("readelf", "-n", "/usr/local/gw/bin/gangway")
    with activated("/usr/local/gw/sbin/gangwayd", "/usr/local/gw/bin"):
        assert shell(world, "ana", "/usr/local/gw/libexec/gangway/docker-bin/docker run debian:12 "
                     "whoami").stdout == "ana\n"


def test_the_package_is_clean(built, installed):
    check("lintian", "--allow-root", "--fail-on", "error", built / "gangway.deb")
    check_files([Path(line) for line in check("dpkg", "-L", "gangway").splitlines()[1:]])
    units = subprocess.run(["systemd-analyze", "verify", "--man=no", "gangway.service",
                            "gangway.socket", "gangway-engine.service", "gangway-engine.socket",
                            "gangway-proxy.service", "gangway-minter.service"],
                           capture_output=True, text=True)
    assert (units.returncode, units.stderr) == (0, "")


def test_an_upgrade_keeps_sandboxes_running(world, built, installed):
    with activated("/usr/sbin/gangwayd"):
        shell(world, "ben", "gangway term 'export KEPT=yes'", check=True)
    edited = POLICY.read_text()
    check("dpkg", "-i", built / "gangway.deb")
    # dpkg asks about an edited conffile as soon as a release changes it.
    assert POLICY.read_text() == edited
    assert check("dpkg-query", "-W", "-f", "${Conffiles}", "gangway").strip() == ""
    with activated("/usr/sbin/gangwayd"):
        assert shell(world, "ben", "gangway term 'echo $KEPT'; gangway stop --all").stdout == (
            "yes\nterm-default\n")


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "console")], ids=lambda p: p.name)
def test_the_manuals_transcripts(world, installed, page):
    lines = "".join(blocks(page, "console")).splitlines(True)
    with activated("/usr/sbin/gangwayd"):
        result = shell(world, "ana", "".join(line[2:] for line in lines if line.startswith("$ ")))
        shell(world, "ana", "gangway stop --all", check=True)
    assert result.stdout == "".join(line for line in lines if not line.startswith("$ "))


def test_the_manuals_files_and_questions(world, installed):
    for example in Path("/usr/share/doc/gangway/examples").glob("*.yaml"):
        assert check("gangway", "policy", "check", example).startswith("ok")
    config = world.users["ben"].own(world.users["ben"].home / "config.yaml",
                                    "".join(blocks(REPO / "docs/agents.md", "yaml")))
    questions = re.findall(r"\| `(gangway .*)` \|", (REPO / "docs/auditing.md").read_text())
    with activated("/usr/sbin/gangwayd"):
        shell(world, "ben", f"gangway doctor --context gateway --config {config}", check=True)
        assert [shell(world, "audrey", q, input="x").returncode for q in questions] == [0] * 11


def test_completion(world, installed):
    def bash(line):
        return shell(world, "ana", f""". /usr/share/bash-completion/completions/gangway
            COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _gangway
            echo ${{COMPREPLY[*]}}""").stdout.strip()

    def zsh(line, wanted):
        master, slave = pty.openpty()
        with subprocess.Popen(["zsh", "-fi"], stdin=slave, stdout=slave, stderr=slave,
                              start_new_session=True,
                              **world.users["ana"].popen_options({"TERM": "dumb"})) as process:
            os.write(master, b"autoload compinit; compinit -uD; PS1=re''ady\n")
            os.set_blocking(master, False)
            seen = bytearray()

            def shows(text):
                try:
                    seen.extend(os.read(master, 9999))
                except BlockingIOError:
                    pass
                return text in seen

            try:
                wait_for(lambda: shows(b"ready"), "the prompt")
                os.write(master, line.encode() + b"\t")
                return wait_for(lambda: shows(wanted.encode()), wanted)
            finally:
                process.kill()
                os.close(master)
                os.close(slave)

    with activated("/usr/sbin/gangwayd"):
        shell(world, "ana", "gangway start --name builder debian:12", check=True)
        for line, wanted in [("gangway exec bu", "builder"), ("gangway run --profile d", "default"),
                             ("gangway run --life", "--lifetime"), ("gangway audit tr", "trace")]:
            assert bash(line) == wanted and zsh(line, wanted)
        shell(world, "ana", "gangway stop --all", check=True)
