"""A held key of AWS's: boto3 and curl, against a server that checks each request with botocore."""

import hashlib
import json
import re
from pathlib import Path

import pytest
from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

import aws
from aws import KEY_ID, KEY_SECRET, NAMES, SESSION
from network import curl, network_policy, python, secret_file, told
from support import in_box, instrumented

ENTRY = aws.entry("api.test")
EMPTY = hashlib.sha256(b"").hexdigest()


class Checker(dict):
    """The recorder's routes: every path is checked. `bodies` has those that were signed well."""

    def __init__(self):
        self.bodies, self.session = [], SESSION

    def get(self, path):
        return super().get(path, self.check)

    def check(self, request):
        if request.field("Expect"):
            request.send(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = request.read_body()
        key_id, _, region, service, names, signature = re.fullmatch(
            r"AWS4-HMAC-SHA256 Credential=(.*)/(.*)/(.*)/(.*)/aws4_request, SignedHeaders=(.*), "
            r"Signature=(.*)", request.field("Authorization")).groups()
        signer = (S3SigV4Auth if service == "s3" else SigV4Auth)(
            Credentials(KEY_ID, KEY_SECRET), service, region)
        signer.headers_to_sign = lambda _: seen.headers
        seen = AWSRequest(request.head.split()[0].decode(), f"https://api.test{request.target}",
                          {name: request.field(name) for name in names.split(";")}, body)
        seen.context["timestamp"] = request.field("X-Amz-Date")
        assert (key_id, request.field("X-Amz-Security-Token")) == (KEY_ID, self.session)
        assert ("x-amz-security-token" in names) == bool(self.session)
        assert signature == signer.signature(
            signer.string_to_sign(seen, signer.canonical_request(seen)), seen)
        if "STREAMING-AWS4" in (request.field("X-Amz-Content-SHA256") or ""):
            body = self.check_chunks(signer, seen, signature, body)
        self.bodies.append(body)
        request.answer(b"{}" if service != "s3" else b"")

    @staticmethod
    def check_chunks(signer, seen, last, rest):
        def expected(what, *hashes):
            return signer.signature("\n".join([
                f"AWS4-HMAC-SHA256-{what}", seen.context["timestamp"],
                signer.credential_scope(seen), last, *hashes]), seen)

        content, size = [], 1
        while size:
            line, rest = rest.split(b"\r\n", 1)
            size = int(line.split(b";")[0], 16)
            last = expected("PAYLOAD", EMPTY, hashlib.sha256(rest[:size]).hexdigest())
            assert line.endswith(last.encode())
            content.append(rest[:size])
            rest = rest[size + 2:] if size else rest
        if rest.strip():
            line, signature = rest.split()
            assert signature.endswith(
                expected("TRAILER", hashlib.sha256(line + b"\n").hexdigest()).encode())
        return b"".join(content)


@pytest.fixture
def checker(recorder):
    recorder.routes = Checker()
    return recorder.routes


@pytest.fixture
def ana(networked, checker):
    return networked(*aws.forwarded(KEY_ID, KEY_SECRET, SESSION), held={NAMES[0]: ENTRY},
                     limits={"cpus": 2, "memory": "1g"})


def boto(ana, code):
    return python(ana, aws.CLIENT + code)


def test_each_kind_of_payload_and_path_is_signed_again(ana, checker):
    boto(ana, """
client("s3", "api.test").put_object(Bucket="b", Key="a b/é+%2F~*//../x", Body=b"unsigned",
                                    Metadata={"note": "two   blanks"})
client("s3", "api.test", payload_signing_enabled=True).put_object(
    Bucket="b", Key="k", Body=b"hashed")
client("s3", "api.test").put_object(Bucket="b", Key="k", Body=b"sum", ChecksumAlgorithm="CRC32")
client("s3", "api.test").head_object(Bucket="b", Key="k", VersionId="a b&=/é", PartNumber=1)
client("lambda", "api.test").invoke(FunctionName="arn:aws:lambda:x:1:function:f", Qualifier="$L",
                                    Payload=b"x" * 5_000_000)
for trailer in (False, True):
    assert put_chunks("api.test", "/b/k", [b"a" * 65536, b"b" * 2 ** 20, b"c"], trailer)[0] == 200
assert put_chunks("api.test", "/b/k", [])[0] == 200
""")
    unsigned, hashed, summed, *rest = checker.bodies
    assert (unsigned, hashed) == (b"unsigned", b"hashed") and b"x-amz-checksum-crc32:" in summed
    assert rest == [b"", b"x" * 5_000_000, *[b"a" * 65536 + b"b" * 2 ** 20 + b"c"] * 2, b""]
    assert curl(ana, """--aws-sigv4 aws:amz:eu-west-1:sqs \\
        -u $AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY \\
        -H "X-Amz-Security-Token: $AWS_SESSION_TOKEN" -H 'Accept-Encoding: gzip' \\
        -H 'Transfer-Encoding: chunked' -d by-curl https://api.test/""").stdout == "{}"
    assert in_box(ana, "env | grep ^AWS_ | grep -c =gangway_held_").stdout == "3\n"
    given = {v["name"]: v["fingerprint"] for v in ana.broker.records(event="start")[0]["env"]}
    for use in (uses := ana.broker.records(event="use")):
        assert {part["name"]: part["fingerprint"] for part in (use, *use["with"])} == given
    held, = ana.broker.client("audrey").json("audit", "trace", "--json", "--log-dir",
                                             ana.broker.logs, input=KEY_SECRET)["held"]
    assert (held["name"], held["sent_to"]) == (NAMES[1], {"api.test": len(uses)})


def test_what_cannot_work_is_refused_by_name_and_nothing_is_sent(ana, recorder):
    result = boto(ana, r"""
import re
def send(change=lambda request: None, body=b"", url="https://api.test/", secret=None, **headers):
    keys = boto3.Session().get_credentials()
    keys.secret_key = secret or keys.secret_key
    request = AWSRequest("POST", url, {k.replace("_", "-"): v for k, v in headers.items()}, body)
    signer = SigV4Auth(keys, "sqs", "eu-west-1")
    if change == "no host":
        signer.headers_to_sign = lambda request: request.headers
    signer.add_auth(request)
    headers = dict(request.headers)
    change == "no host" or change(headers)
    connection = http.client.HTTPSConnection("api.test")
    connection.request("POST", url[16:], body, headers)
    print(re.findall(r"\[(.*)\]", connection.getresponse().read().decode())[-1])
def edit(old, new, name="Authorization"):
    return lambda headers: headers.update({name: headers[name].replace(old, new)})
send(secret="another")
send(edit("eu-west-1", "us-east-1"))
send(edit("1", "2", "X-Extra"), X_Extra="1")
send("no host")
send(edit("x-extra", "x-extra;X-Extra"), X_Extra="1")
send(edit("AWS4-HMAC-SHA256", "AWS4-ECDSA-P256-SHA256"))
send(X_Amz_Content_SHA256="STREAMING-AWS4-HMAC-SHA256-EVENTS")
send(body=bytes(32 * 2 ** 20 + 1))
send(lambda headers: headers.pop("Authorization"),
     url=client("s3", "api.test").generate_presigned_url("get_object", {"Bucket": "b", "Key": "k"}))
""")
    assert result.stdout.split() == [*["aws-bad-signature"] * 5, *["aws-unsupported"] * 2,
                                     "aws-too-large", "aws-presigned"]
    assert not recorder.connections


def test_no_chunk_that_is_wrongly_signed_or_too_large_goes_on(ana, checker, recorder):
    checker["/b/k"] = lambda request: request.read_body() and False
    result = boto(ana, """
for chunks, spoil in [([b"good", b"evil"], lambda piece: piece.replace(b"evil", b"EVIL")),
                      ([b"good"], lambda piece: piece.replace(b"crc32:", b"EVIL:")),
                      ([b"good"], lambda piece: piece + b"EVIL" * (b"trailer" in piece)),
                      ([b"EVIL" * 2 ** 18 + b"x"], lambda piece: piece)]:
    print(put_chunks("api.test", "/b/k", chunks, True, spoil)[1].split()[-1])
""")
    assert result.stdout.split() == ["[aws-bad-signature]"] * 4
    assert not any(b"EVIL" in request.body for request in recorder.requests)


def test_memory_is_bounded(ana, checker, world):
    def swallow(request):
        for left in range(int(request.field("Content-Length")), 0, -2 ** 20):
            request.stream.read(min(left, 2 ** 20))
        request.answer(b"")

    checker["/b/k"] = swallow
    boto(ana, 'assert put_chunks("api.test", "/b/k", [bytes(2 ** 17)] * 800)[0] == 200')
    worker, = ana.broker.proxy.workers()
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{worker}/status").read_text())[1])
    assert peak < 30_000 or instrumented(world)
    assert boto(ana, r"""
request = AWSRequest("POST", "https://api.test/")
SigV4Auth(boto3.Session().get_credentials(), "sqs", "x").add_auth(request)
head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
for server in [dial(443) for _ in range(6)]:
    server.sendall(f"POST / HTTP/1.1\r\nHost: api.test\r\n{head}Expect: 100-continue\r\n"
                   "Content-Length: 30000000\r\n\r\n".encode())
    print(server.recv(999).split()[1].decode())
""").stdout.split() == ["100"] * 4 + ["503"] * 2


def test_s3s_complaint_gives_away_no_part_of_the_key_and_no_signature(ana, checker, recorder):
    checker["/b/k"] = lambda r: r.answer(r.read_body() + r.head + r.head.hex(" ").encode(),
                                         "403 Forbidden")
    answer = boto(ana, 'print(put_chunks("api.test", "/b/k", [])[1])').stdout
    signature = recorder.requests[0].field("Authorization")[-64:]
    assert "Credential=****" in answer and "50 55 54" in answer
    for text in (KEY_ID, SESSION, signature, SESSION.encode().hex(" ")):
        assert text not in answer


def test_its_rules_hold_and_it_signs_for_no_other_host(ana, checker, recorder):
    ana.broker.reload(network_policy(held={NAMES[0]: {**ENTRY, "paths": ["/ours/*"]}}))
    assert told(boto(ana, 'put_chunks("api.test", "/theirs/k", [])')) == [
        ("api.test:443", "path-not-allowed")]
    checker["/ours/k"] = lambda request: request.answer(request.read_body()[:0])
    boto(ana, 'put_chunks("other.test", "/ours/k", [])')
    assert curl(ana, '-H "Authorization: $AWS_SECRET_ACCESS_KEY" -H "Api-Key: $AWS_SESSION_TOKEN" '
                '-H "X-Amz-Security-Token: $AWS_SESSION_TOKEN" https://api.test/ours/k'
                ).returncode == 0
    assert [request.head.count(b"gangway_held_") for request in recorder.requests] == [2, 3]


PUT = 'client("s3", "api.test").put_object(Bucket="b", Key="k", Body=b"x")'


def test_the_administrators_key_from_a_file(ana, checker):
    file = secret_file(ana.broker, f"{KEY_ID}  {KEY_SECRET}\r\n")
    ana.ok("stop", "box")
    ana.broker.reload(network_policy(held={NAMES[0]: {**ENTRY, "file": str(file)}}))
    ana.ok("start", "--name", "box", "-e", NAMES[0], "-e", NAMES[1], "test/clients")
    checker.session = None
    boto(ana, PUT)
    assert checker.bodies == [b"x"]


def test_a_minted_key_with_and_without_a_session(minting, checker):
    value = json.dumps({"value": f"{KEY_ID} {KEY_SECRET} {SESSION}", "expires_in": 900})
    ana = minting(f"echo '{value}'", "-e", NAMES[1], "-e", NAMES[2], name=NAMES[0], entry=ENTRY)
    boto(ana, PUT)
    minted, = ana.broker.records(event="mint")
    assert [part["name"] for part in (minted, *minted["with"])] == NAMES
    checker.session = None
    for value, status in ((f"{KEY_ID} {KEY_SECRET}", 200), (KEY_ID, 503)):
        ana.broker.minter.write_command(f"echo {value}")
        ana.broker.reload(ana.broker.policy.read_text())
        boto(ana, f'assert put_chunks("api.test", "/b/k", [b"y"])[0] == {status}')
    assert checker.bodies == [b"x", b"y"]
