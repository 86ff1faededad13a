"""gangway ssh-config, with OpenSSH and rsync on both sides."""

import os
import shlex

import pytest

from network import CLIENTS, TOKEN
from support import SECRET, in_box

AS_ROOT = {"capabilities": ["CHOWN", "DAC_OVERRIDE", "FOWNER", "SETUID", "SETGID"]}


def host(ana, script, **options):
    result = ana.shell(f"set -e; {script}", **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("user", ["caller", "root"])
def test_a_session_has_what_a_command_has(networked, recorder, user):
    ana = networked("--user", user, "-w", "/tmp/here", *TOKEN, **AS_ROOT)
    ana.ok("ssh-config")
    ask = """id -u; pwd; echo $PATH $HOME $API_TOKEN
        curl -sS -H "Api-Key: $API_TOKEN" https://api.test/"""
    assert host(ana, f"ssh box.gangway {shlex.quote(ask)}") == in_box(ana, ask).stdout
    assert [request.field("Api-Key") for request in recorder.requests] == [SECRET] * 2
    assert ana.shell("ssh box.gangway 'exit 7'").returncode == 7
    assert "/dev/pts/" in host(ana, "echo 'tty; exit' | ssh -tt box.gangway")
    assert "not permitted" in ana.shell("ssh box.gangway /usr/sbin/chroot / true").stderr

    data = os.urandom(3 << 20)
    ana.user.own(ana.home / "tree/file", "").write_bytes(data)
    host(ana, "rsync -a tree box.gangway:; scp -q box.gangway:tree/file back; cmp back tree/file")
    ana.ok("exec", "-d", "box", "python3", "-m", "http.server", "8000")
    assert "tree/" in host(ana, r"""until printf 'GET / HTTP/1.0\r\n\r\n' |
        ssh -W localhost:8000 box.gangway | grep tree/; do :; done""")


def test_the_sandbox_gets_no_agent_and_nobody_else_gets_in(networked):
    ana = networked()
    ana.user.own(ana.home / ".ssh/config", "Host *\n  ForwardAgent yes\n  ForwardX11 yes\n")
    ana.ok("ssh-config")
    settings = host(ana, "ssh -G box.gangway")
    assert "forwardagent no" in settings and "forwardx11 no" in settings
    assert "forwardagent yes" in host(ana, "ssh -G elsewhere")
    ben = ana.broker.client("ben")
    ben.ok("ssh-config")
    assert "no-such-sandbox" in ben.shell("ssh box.gangway true").stderr


def test_it_adds_one_line_and_takes_that_back(ana):
    before = "# mine\r\nHost work\r\n  User someone"
    config = ana.user.own(ana.home / ".ssh/config", before)
    assert "ProxyCommand" in ana.ok("ssh-config", "--print")
    assert config.read_bytes() == before.encode()
    for _ in range(2):
        ana.ok("ssh-config")
    assert config.read_bytes().split(b"\n", 1)[1] == before.encode()
    ana.ok("ssh-config", "--remove")
    assert config.read_bytes() == before.encode()
    ana.ok("ssh-config")
    config.write_bytes(before := b"#" + config.read_bytes())
    ana.ok("ssh-config")
    assert config.read_bytes().split(b"\n", 1)[1] == before


def test_what_cannot_work_says_why(networked):
    ana = networked()
    ana.ok("ssh-config")
    ana.ok("start", "--name", "bare", "busybox")
    ana.ok("start", "--name", "root", "--user", "root", CLIENTS)
    for where, words in [("bare", "openssh-server"), ("root", "SETUID"), ("nobody@box", "uid")]:
        result = ana.shell(f"ssh {where}.gangway true")
        assert result.returncode == 255 and words in result.stderr
