"""The shipped commands, against servers written from GitHub's docs and from RFC 6749."""

import base64
import json
import subprocess
import time
from email.utils import formatdate
from urllib.parse import parse_qsl, unquote_plus

import jwt
import pytest

from network import BEARER, CLIENTS, told

JSON = "Content-Type: application/json\r\n"
CLIENT_SECRET = "p+ss:w/rd é"


def fetch(ana, *options):
    return ana("run", "-e", "API_TOKEN", *options, CLIENTS, "sh", "-c",
               f"curl -s {BEARER} https://api.test/")


def sent(recorder):
    return [r.field("Authorization") for r in recorder.requests if r.target == "/"]


def test_a_github_apps_token_is_for_the_sandboxs_repositories(minting, recorder):
    ana = minting("""exec $SHIPPED/github-app --api https://other.test --app Iv1.7 --owner Acme \\
        --installation 42 --key $STATE/key --permission contents=write""")
    key, asked = ana.broker.minter.state / "key", []
    ana.broker.minter.account.own(key, subprocess.check_output(["openssl", "genrsa"], text=True))
    public = subprocess.check_output(["openssl", "pkey", "-pubout", "-in", key])

    def grant(request):
        claims = jwt.decode(request.field("Authorization").split()[1], public, ["RS256"])
        assert claims["iss"] == "Iv1.7" and claims["exp"] - claims["iat"] <= 600
        asked.append(json.loads(request.read_body()))
        now = time.time() - 86400  # its clock is not ours
        request.answer(json.dumps({"token": f"ghs_number_{len(asked)}", "expires_at": time.strftime(
            "%Y-%m-%dT%H:%M:%SZ", time.gmtime(now + 3600))}).encode(), "201 Created",
            f"{JSON}Date: {formatdate(now, usegmt=True)}\r\n")

    recorder.routes["/app/installations/42/access_tokens"] = grant
    assert fetch(ana, "--repo", "acme/app", "--repo", "fork/secret").stdout == "ok"
    assert fetch(ana).stdout == "ok"
    assert told(fetch(ana, "--repo", "fork/app")) == [("api.test:443", "mint-failed")]
    assert "none of the sandbox's repositories is Acme's" in ana.broker.minter.stderr()
    assert asked == [{"permissions": {"contents": "write"}, "repositories": ["app"]},
                     {"permissions": {"contents": "write"}}]
    assert sent(recorder) == ["Bearer ghs_number_1", "Bearer ghs_number_2"]
    assert "expires" in ana.broker.records(event="mint")[0]


@pytest.mark.parametrize("option", ["", "--secret-in-body"])
def test_a_clients_credentials(minting, recorder, option):
    ana = minting(f"""exec $SHIPPED/oauth --url https://other.test/token --client 'our app' \\
        --secret $STATE/secret --field 'scope=read write' {option}""")
    minter = ana.broker.minter

    def grant(request):
        form = dict(parse_qsl(request.read_body().decode()))
        login = ([form.pop("client_id"), form.pop("client_secret")] if option else [
            *map(unquote_plus, base64.b64decode(request.field("Authorization")[6:]).decode()
                 .split(":"))])
        assert form == {"grant_type": "client_credentials", "scope": "read write"}
        if login == ["our app", CLIENT_SECRET]:
            request.answer(b'{"access_token": "an-access-token", "expires_in": 60}', fields=JSON)
        else:
            request.answer(json.dumps({"error": "invalid_client", "error_description": login[1]})
                           .encode(), "401 Unauthorized", JSON)

    recorder.routes["/token"] = grant
    minter.account.own(minter.state / "secret", f"\ufeff{CLIENT_SECRET}\r\n")
    assert fetch(ana).stdout == "ok" and sent(recorder) == ["Bearer an-access-token"]
    (minter.state / "secret").write_text("a-wrong-one")
    assert told(fetch(ana)) == [("api.test:443", "mint-failed")]
    assert "invalid_client" in minter.stderr() and "a-wrong-one" not in minter.stderr()
    recorder.routes["/token"] = lambda r: r.answer(r.read_body()[:0], "307 Moved",
                                                   "Location: https://api.test/stolen\r\n")
    assert told(fetch(ana)) and "/stolen" not in [request.target for request in recorder.requests]


def test_a_refresh_token_is_used_once_and_its_successor_kept(minting, recorder):
    ana = minting("""GANGWAY_TIMEOUT=300 exec $SHIPPED/oauth --url https://other.test/token \\
        --client app --refresh-token $STATE/$GANGWAY_USER""", options=("--timeout", "25s"))
    minter, used = ana.broker.minter, []

    def grant(request):
        form = dict(parse_qsl(request.read_body().decode()))
        used.append(form.pop("refresh_token"))
        assert form == {"grant_type": "refresh_token", "client_id": "app"}
        request.answer(json.dumps({"access_token": f"access-token-{len(used)}",
                                   "refresh_token": f"refresh-{len(used)}"}).encode(), fields=JSON)

    recorder.routes["/token"] = grant
    file = minter.account.own(minter.state / "ana", "refresh-0\n")
    assert ana.shell(f"""for _ in 1 2 3; do $GANGWAY run -e API_TOKEN {CLIENTS} sh -c \\
        'curl -s {BEARER} https://api.test/' & done; wait""").stdout == "ok" * 3
    assert used == ["refresh-0", "refresh-1", "refresh-2"] and len(set(sent(recorder))) == 3
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("refresh-3", 0o600)
    late = subprocess.run([minter.shipped / "oauth", "--url", "https://other.test/token",
                           "--client", "app", "--refresh-token", file],
                          env={"GANGWAY_TIMEOUT": "0"}, capture_output=True, text=True)
    assert "has not been used" in late.stderr and len(used) == 3
    assert told(fetch(ana.broker.client("ben"))) == [("api.test:443", "mint-failed")]
    minter.state.chmod(0o500)
    result = ana("run", "-e", "API_TOKEN", CLIENTS, "sh", "-c",
                 f"curl -s {BEARER} https://api.test")
    assert "mint-failed" in result.stderr and len(used) == 3
