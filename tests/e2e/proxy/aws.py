"""For the tests of held keys of AWS's: a key, a policy's entry, and a client that signs chunks."""

KEY_ID, KEY_SECRET = "AKIA" + "T" * 12 + "7Q2M", "the/secret+of-the-tests-0123456789abcdef"
SESSION = "a-session/token+" + "0123456789" * 30
NAMES = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"]


def entry(host):
    return {"hosts": [host], "aws": {"secret": NAMES[1], "session": NAMES[2]}}


def forwarded(*values):
    return [word for name, value in zip(NAMES, values) for word in ("-e", f"{name}={value}")]


# For Python in a sandbox. No client of Debian's signs its chunks over TLS, so `put_chunks` does.
CLIENT = r'''
import base64, hashlib, hmac, http.client, os, zlib, boto3, botocore
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.config import Config
def client(service, host, **settings):
    return boto3.client(service, "eu-west-1", endpoint_url=f"https://{host}", config=Config(
        retries={"total_max_attempts": 1}, signature_version="s3v4" if service == "s3" else None,
        s3={"addressing_style": "path", **settings}))
def sha(data):
    return hashlib.sha256(data).hexdigest()
def put_chunks(host, path, chunks, trailer=False, spoil=lambda piece: piece):
    kind = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD" + "-TRAILER" * trailer
    signer = SigV4Auth(boto3.Session().get_credentials(), "s3", "eu-west-1")
    request = AWSRequest("PUT", f"https://{host}{path}", {
        "X-Amz-Content-SHA256": kind, "Content-Encoding": "aws-chunked",
        "X-Amz-Decoded-Content-Length": str(sum(map(len, chunks))),
        **({"X-Amz-Trailer": "x-amz-checksum-crc32"} if trailer else {})})
    signer.add_auth(request)
    last, checksum = request.headers["Authorization"][-64:], 0
    def sign(what, *hashes):
        nonlocal last
        last = signer.signature("\n".join([f"AWS4-HMAC-SHA256-{what}", request.context["timestamp"],
                                signer.credential_scope(request), last, *hashes]), request)
        return last.encode()
    def pieces():
        nonlocal checksum
        for chunk in (*chunks, b""):
            checksum = zlib.crc32(chunk, checksum)
            yield spoil(b"%x;chunk-signature=%s\r\n%s%s" % (
                len(chunk), sign("PAYLOAD", sha(b""), sha(chunk)), chunk,
                b"\r\n" if chunk or not trailer else b""))
        if trailer:
            line = b"x-amz-checksum-crc32:" + base64.b64encode(checksum.to_bytes(4, "big"))
            yield spoil(b"%s\r\nx-amz-trailer-signature:%s\r\n\r\n" % (
                line, sign("TRAILER", sha(line + b"\n"))))
    body = list(pieces())
    connection = http.client.HTTPSConnection(host)
    connection.request("PUT", path, body,
                       {**request.headers, "Content-Length": str(sum(map(len, body)))})
    answer = connection.getresponse()
    return answer.status, answer.read().decode()
'''
