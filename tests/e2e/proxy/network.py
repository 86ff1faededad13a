"""The policy of the proxy's tests, and ways to talk from inside a sandbox."""

import os
import re
from pathlib import Path

from support import SECRET, in_box, policy

CLIENTS = "test/clients"
TOKEN = ("-e", f"API_TOKEN={SECRET}")
BEARER = '-H "Authorization: Bearer $API_TOKEN"'
EGRESS = ["api.test", "other.test"]
HELD = {"API_TOKEN": {"hosts": ["api.test"]}}

# For Python in a sandbox. `use` gives the answer's last word, and `talk` all of it.
TALK = r"""
import os, socket, ssl, sys
def dial(port=80, name="api.test", tls=None, to="11.77.0.1"):
    connection = socket.create_connection((to, port), 60)
    if tls or (tls is None and port == 443):
        context = ssl.create_default_context()
        context.verify_flags |= ssl.VERIFY_X509_STRICT  # as Python 3.13 does
        return context.wrap_socket(connection, server_hostname=name)
    return connection
def use(server):
    key = os.environb[b"API_TOKEN"]
    server.sendall(b"GET / HTTP/1.1\r\nHost: api.test\r\nApi-Key: %s\r\n\r\n" % key)
    return server.recv(999).split()[-1].decode()
def ending(server):
    try:
        return socket.socket.recv(server, 1) or "closed"  # Python's TLS hides a reset
    except ConnectionResetError:
        return "reset"
def talk(message, *where, **options):
    with dial(*where, **options) as connection:
        connection.sendall(message)
        return connection.makefile("rb").read()
"""


def network_policy(egress=EGRESS, held=HELD, **changes):
    if not any(host == "*" or "api.test" in str(host) for host in egress) and held is HELD:
        held = {}
    return policy(**{"network": ["proxy", "none"], "egress": egress, "limits": {"cpus": 2},
                     "env": {"held": held, "credentials": ["NPM_TOKEN"]}, **changes})


def curl(client, words, *options):
    return in_box(client, f"curl -sS {words}", *options)


def python(client, code, *options):
    result = client("exec", "-i", *options, "box", "python3", "-", input=TALK + code)
    assert result.returncode == 0, result.stderr
    return result


def told(result):
    """The refusals that the launcher named, as (host or host:port, code)."""
    return re.findall(r"^gangway: (?:could not reach (\S+): )?.* \[([a-z-]+)\]$", result.stderr,
                      re.M)


def denials(broker):
    return [(r["host"], r["reason"]) for r in broker.records(decision="deny") if "host" in r]


def memory_holds(pid, text):
    with open(f"/proc/{pid}/mem", "rb", 0) as memory:
        for start, end in re.findall(r"^(\w+)-(\w+) rw",
                                     Path(f"/proc/{pid}/maps").read_text(), re.M):
            # Far larger than these programs' own: a sanitizer's shadow.
            if int(end, 16) - int(start, 16) < 1 << 27:
                if text.encode() in os.pread(memory.fileno(),
                                             int(end, 16) - int(start, 16), int(start, 16)):
                    return True
    return False


def secret_file(broker, text, name="key"):
    path = broker.dir / name
    path.write_bytes(text.encode())
    path.chmod(0o600)
    return path


def stream(client, script, *options):
    """A command that has printed "open", and goes on when it gets a line."""
    process = client.popen("exec", "-i", "--timeout=2m", *options, "box", "python3", "-uc",
                           TALK + script, stdin=-1)
    assert process.stdout.readline() == "open\n", process.stderr.read()
    return process
