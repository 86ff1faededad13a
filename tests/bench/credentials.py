"""A minted value beside a file's, a push with and without git rules, and uploads signed or not."""

import json
import os
import statistics
from pathlib import Path

from harness import images
from harness.broker import Broker
from harness.engine import Engine
from harness.internet import Internet
from harness.minter import Minter
from harness.proxy import Proxy
from harness.servers import Servers
from harness.timing import Command, acting_as, in_turns, row
from harness.world import GROUPS, World

IMAGE = "test/clients"
VALUE = "a-token-for-the-bench"
GIT = {"repos": ["bench"], "push": ["refs/heads/*"]}
PREPARE = """cd /workspace; git init -q; git config core.compression 0
    git config user.name a; git config user.email a@example.org
    head -c 200000000 /dev/urandom >large; git add large; git commit -qm large; git repack -qad
    """
# Writes the body, and each head for curl. The client's own signing is not what is measured.
SIGN = r"""
import hashlib, sys, boto3
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
for name, kind in ("whole", "UNSIGNED-PAYLOAD"), ("chunks", "STREAMING-AWS4-HMAC-SHA256-PAYLOAD"):
    signer = SigV4Auth(boto3.Session().get_credentials(), "s3", "x")
    request = AWSRequest("PUT", "https://web.test/upload", {"X-Amz-Content-SHA256": kind})
    signer.add_auth(request)
    open(name, "w").write("".join(f"{k}: {v}\n" for k, v in request.headers.items()))
last = request.headers["Authorization"][-64:]
with open("body", "wb") as body:
    for chunk in [bytes(1 << 17)] * 2048 + [b""]:
        last = signer.signature("\n".join([
            "AWS4-HMAC-SHA256-PAYLOAD", request.context["timestamp"],
            signer.credential_scope(request), last, hashlib.sha256().hexdigest(),
            hashlib.sha256(chunk).hexdigest()]), request)
        body.write(b"%x;chunk-signature=%s\r\n%s\r\n" % (len(chunk), last.encode(), chunk))
"""


def policy(file: Path, command: str) -> str:
    return json.dumps({
        "version": 1, "grants": [{"groups": ["developers"], "profiles": ["bench"]}],
        "profiles": {"bench": {
            "images": [IMAGE], "limits": {"cpus": 2, "memory": "4g"}, "network": ["proxy"],
            "mounts": [{"path": "{home}/projects", "access": "rw"}],
            "egress": ["web.test", "git.test"], "env": {"held": {
                "FROM_FILE": {"hosts": ["web.test"], "file": str(file)},
                "MINTED": {"hosts": ["web.test"], "command": command},
                "ANY_PUSH": {"hosts": ["git.test"]},
                "GIT_RULES": {"rules": [{"host": "git.test", "git": GIT}]},
                "AWS_ACCESS_KEY_ID": {"hosts": ["web.test"],
                                      "aws": {"secret": "AWS_SECRET_ACCESS_KEY"}}}}}}})


def measure(gangway: Path) -> None:
    def inside(sandbox: str, script: str) -> Command:
        return [gangway, "exec", "-w", "/workspace", sandbox, "sh", "-ec", script]

    def medians(rounds: int, *commands: Command) -> list[float]:
        return [statistics.median(times) for times in in_turns(rounds, *commands)]

    curl = "curl -fs --http1.1 -o /dev/null"
    small = "'https://web.test/small?[1-1000]' >/dev/null"
    minted, from_file = medians(9, *(inside(name, f'curl -fs -H "Api-Key: ${name}" {small}')
                                     for name in ("MINTED", "FROM_FILE")))
    row("small request, with a minted value", minted / 1000, "a file's", from_file / 1000, False)
    push = "git push -q https://git.test/bench.git HEAD:refs/heads/$(date +%s%N)"
    ruled, free = medians(7, inside("GIT_RULES", push), inside("ANY_PUSH", push))
    row("push of 200 MB, under git rules", ruled, "without", free, False)
    upload = f"{curl} -T body https://web.test/upload -H"
    whole, chunks, unsigned = medians(
        9, *(inside("AWS", f"{upload} @{head}") for head in ("whole", "chunks")),
        inside("FROM_FILE", f'{upload} "Api-Key: $FROM_FILE"'))
    row("upload of 256 MiB, signed for AWS", whole, "with a held token", unsigned, False)
    row("the same, with each chunk signed", chunks, "with a held token", unsigned, False)


def credentials(world: World, gangway: Path) -> str:
    engine, internet = Engine(world), Internet(world)
    engine.import_image(images.NETWORK, IMAGE)
    servers = Servers(internet)
    # The server forgets each push, so that the next has all of it to send.
    servers.run(f"""echo 'x-access-token:{{PLAIN}}{VALUE}' >/srv/passwords
        git init -q --bare /srv/git/bench.git; cd /srv/git/bench.git
        printf '#!/bin/sh\\nrm -rf refs/heads/* objects/??\\n' >hooks/post-receive
        chmod +x hooks/post-receive; git config core.compression 0; git config gc.auto 0""")
    broker = Broker(world, engine.socket, "")
    minter, file = Minter(broker, internet), broker.dir / "key"
    file.touch(0o600)
    file.write_text(VALUE)
    broker.policy.write_text(policy(file, minter.write_command(
        f"""echo '{{"value": "{VALUE}", "expires_in": 3600}}'""")))
    services = [minter.start(), Proxy(broker, internet).start(), broker.start()]
    os.environ["GANGWAY_SOCKET"] = str(broker.socket)
    ana = broker.client("ana")
    start = ["start", "-v", f"{ana.user.own(ana.home / 'projects/held')}:/workspace", "--name"]
    for name in ("MINTED", "FROM_FILE", "ANY_PUSH", "GIT_RULES"):
        ana.ok(*start, name, "-e", name, IMAGE, env={name: VALUE})
    ana.ok(*start, "AWS", "-e", f"AWS_ACCESS_KEY_ID={VALUE}", "-e",
           "AWS_SECRET_ACCESS_KEY=a-secret", IMAGE)
    ana.ok("exec", "-i", "AWS", "sh", "-ec", PREPARE + "python3 -", input=SIGN)
    os.sync()
    with acting_as(world.users["ana"], GROUPS["engine"]):
        measure(gangway)
    ana.ok("stop", "--all")
    for service in services:
        service.stop()
    servers.close()
    internet.close()
    engine.close()
    return ""
