"""Held credentials with real servers: Vault mints, and SeaweedFS checks our signatures."""

import hashlib
import json
import subprocess
from contextlib import contextmanager

import pytest
import requests

import aws
from harness.waiting import wait_for
from harness.world import REPO, check
from network import curl, python

SERVICES = REPO / "build/cache/services"
# An address of its own in the tests' network, since the other servers have port 443 on theirs.
ADDRESS = "192.88.99.4"


@pytest.fixture
def serving(world, internet, mount):
    if not (SERVICES / "bin").exists():
        pytest.skip("it takes micromamba to fetch them")
    mount("--bind", "-o", "ro", SERVICES, programs := world.directory("services"))
    check(*internet.inside("ip", "addr", "replace", f"{ADDRESS}/24", "dev", "in"))
    internet.names["service.test"] = [ADDRESS]

    @contextmanager
    def serve(port, program, *words):
        def answers():
            assert process.poll() is None, (serve.folder / "log").read_text()[-2000:]
            return subprocess.run(["bash", "-c", f": </dev/tcp/{ADDRESS}/{port}"],
                                  capture_output=True).returncode == 0

        with open(serve.folder / "log", "w") as log, subprocess.Popen(
                internet.inside(programs / "bin" / program, *words), cwd=serve.folder, stdout=log,
                stderr=log, env={"HOME": str(serve.folder), "PATH": "/usr/bin"}) as process:
            try:
                wait_for(answers, program, 120)
                yield
            finally:
                process.kill()

    serve.programs, serve.folder = programs, world.directory("service")
    serve.certificate = internet.certificate(["service.test"])
    return serve


def test_vault_mints_a_token_for_each_sandbox(serving, minting):
    (serving.folder / "vault.json").write_text(json.dumps({"listener": {"tcp": {
        "address": f"{ADDRESS}:8200", "tls_cert_file": str(serving.certificate),
        "tls_key_file": str(serving.certificate)}}}))
    with serving(8200, "vault", "server", "-dev", "-dev-root-token-id=the-root-token",
                 f"-dev-listen-address={ADDRESS}:8300", "-config=vault.json"):
        def ask(path, **body):
            return requests.post(f"http://{ADDRESS}:8300/v1/{path}", json=body,
                                 headers={"X-Vault-Token": "the-root-token"})

        wait_for(lambda: ask("auth/token/roles/sandbox", allowed_policies=["default"],
                             token_explicit_max_ttl="1h").ok, "Vault's unsealing")
        script = (REPO / "docs/examples/mint-vault.sh").read_text().replace(
            "vault.corp.example", "service.test").replace("/etc/gangway/mint", "$STATE")
        ana = minting(
            f"PATH={serving.programs}/bin:$PATH; export VAULT_CACERT=$REQUESTS_CA_BUNDLE\n{script}",
            name="VAULT_TOKEN", egress=[{"host": "service.test", "ports": [8200]}],
            entry={"headers": ["X-Vault-Token"], "rules": [{"host": "service.test", "port": 8200}]})
        minter = ana.broker.minter
        minter.account.own(minter.state / "vault.token", "the-root-token\n")
        answer = curl(ana, '-H "X-Vault-Token: $VAULT_TOKEN" '
                      "https://service.test:8200/v1/auth/token/lookup-self")
    token = json.loads(answer.stdout)["data"]
    assert token["meta"] == {"user": "ana", "sandbox": ana.json("ps", "--json")[0]["id"][:12]}
    assert set(token["id"]) == {"*"}
    assert (token["policies"], token["creation_ttl"]) == (["default"], 3600)
    assert "expires" in ana.broker.records(event="mint")[0]


def test_boto3_against_seaweedfs(serving, networked):
    (serving.folder / "s3.json").write_text(json.dumps({"identities": [{
        "name": "ana", "actions": ["Admin", "Read", "Write", "List"],
        "credentials": [{"accessKey": aws.KEY_ID, "secretKey": aws.KEY_SECRET}]}]}))
    with serving(443, "weed", "server", "-dir=.", f"-ip={ADDRESS}", "-master.telemetry=false",
                 "-master.volumeSizeLimitMB=64", "-volume.max=32", "-s3", "-s3.config=s3.json",
                 "-s3.port=8333", "-s3.port.https=443", f"-s3.cert.file={serving.certificate}",
                 f"-s3.key.file={serving.certificate}"):
        wait_for(lambda: "fid" in requests.get(f"http://{ADDRESS}:9333/dir/assign").json(),
                 "a volume", 120)
        ana = networked(*aws.forwarded(aws.KEY_ID, aws.KEY_SECRET), egress=["service.test"],
                        held={aws.NAMES[0]: aws.entry("service.test")})
        result = python(ana, aws.CLIENT + """
import io
s3 = client("s3", "service.test")
hashing = client("s3", "service.test", payload_signing_enabled=True)
large = bytes(range(256)) * 80_000
s3.create_bucket(Bucket="ours")
s3.put_object(Bucket="ours", Key="a b/é+%2F=~", Body=large)
hashing.put_object(Bucket="ours", Key="hashed", Body=large)
s3.put_object(Bucket="ours", Key="summed", Body=large, ChecksumAlgorithm="CRC32")
s3.upload_fileobj(io.BytesIO(large), "ours", "in-parts")
chunks = [large[at:at + 65536] for at in range(0, len(large), 65536)]
for trailer in (False, True):
    assert put_chunks("service.test", f"/ours/{trailer}", chunks, trailer) == (200, "")
for entry in s3.list_objects_v2(Bucket="ours", StartAfter=" &")["Contents"]:
    print(entry["Key"], sha(s3.get_object(Bucket="ours", Key=entry["Key"])["Body"].read()))
""")
        wrong = python(ana, aws.CLIENT + 'print(put_chunks("service.test", "/ours/x", [])[0])',
                       *aws.forwarded(aws.KEY_ID, "another-secret"))
    digest = hashlib.sha256(bytes(range(256)) * 80_000).hexdigest()
    assert sorted(result.stdout.splitlines()) == [f"{key} {digest}" for key in (
        "False", "True", "a b/é+%2F=~", "hashed", "in-parts", "summed")]
    assert wrong.stdout == "403\n"
