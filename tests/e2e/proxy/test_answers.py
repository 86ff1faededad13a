"""A held value that its host sends back, in whatever form, does not reach the sandbox."""

import base64
import gzip
import hashlib
import json
import re
from urllib.parse import quote, unquote

import pytest

from network import TOKEN, curl, network_policy, python, secret_file, told
from support import SECRET, in_box

BEARER = '-H "Authorization: Bearer $API_TOKEN"'
ODD = "sk/odd+key=4f9a&1c77"
HIDDEN = "*" * len(SECRET)


def chunks(*parts):
    """For one write. Each is still scrubbed by itself, and no stall passes for a pause."""
    return b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in (*parts, b""))


def test_a_value_that_comes_back_is_overwritten(recorder, networked):
    def bytewise(request):
        sent = request.field("Authorization")
        request.send(
            f"HTTP/1.1 401 No\r\nX-Got: {sent}\r\nTransfer-Encoding: chunked\r\n\r\n".encode())
        request.send(chunks(*(letter.encode() for letter in f"bad key {sent}.")))

    recorder.routes.update({"/": bytewise, "/later": lambda r: r.answer(SECRET.encode() * 9000)})
    ana = networked(*TOKEN)
    answer = curl(ana, f"-i {BEARER} https://api.test").stdout
    assert f"X-Got: Bearer {HIDDEN}\n" in answer and answer.endswith(f"bad key Bearer {HIDDEN}.")
    answer = curl(ana, "-u a:$API_TOKEN https://api.test").stdout
    login = re.fullmatch(r"bad key Basic (\S+)\.", answer)
    assert base64.b64decode(login[1]).decode()[3:] == HIDDEN[1:]  # a letter holds bits of two bytes
    assert curl(ana, "https://api.test/later").stdout == HIDDEN * 9000


def test_in_any_usual_encoding(recorder, networked):
    texts = ["x" * shift + ODD + "y" * tail for shift in range(3) for tail in range(3)]
    forms = [encode(text.encode()).decode()
             for text in texts for encode in (base64.b64encode, base64.urlsafe_b64encode)]
    plain = [quote(ODD, safe=""), quote(ODD), re.sub("%..", lambda m: m[0].lower(), quote(ODD)),
             ODD.replace("/", "\\/").replace("&", "\\u0026")]
    recorder.routes["/"] = lambda r: r.answer("\n".join(forms + plain).encode())
    lines = curl(networked("-e", f"API_TOKEN={ODD}"), "https://api.test").stdout.split("\n")
    assert [base64.urlsafe_b64decode(line).decode() for line in lines[:len(forms)]] == [
        text.replace(ODD, "*" * len(ODD)) for text in texts for _ in range(2)]
    assert [set(json.loads(f'"{unquote(line)}"')) for line in lines[len(forms):]] == [{"*"}] * 4


def test_never_compressed(recorder, networked):
    def compress(request, always=False):
        if always or "gzip" in request.field("Accept-Encoding"):
            request.answer(gzip.compress(SECRET.encode()), fields="Content-Encoding: gzip\r\n")
        else:
            request.answer(SECRET.encode())

    recorder.routes.update({"/": compress, "/always": lambda r: compress(r, True)})
    ana = networked(*TOKEN)
    assert curl(ana, "--compressed https://api.test").stdout == HIDDEN
    result = curl(ana, "--compressed https://api.test/always")
    assert SECRET not in result.stdout and told(result) == [("api.test:443", "compressed-answer")]
    assert curl(ana, "--compressed https://other.test/always").stdout == SECRET


def accept_websocket(request, fields=""):
    key = request.field("Sec-WebSocket-Key") + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
    request.send(("HTTP/1.1 101 Yes\r\nConnection: upgrade\r\nUpgrade: websocket\r\n"
                  f"{fields}Sec-WebSocket-Accept: ").encode()
                 + base64.b64encode(hashlib.sha1(key.encode()).digest()) + b"\r\n\r\n")


RECEIVE = """
import asyncio, websockets
async def receive(path):
    try:
        async with websockets.connect("wss://api.test" + path, close_timeout=0) as server:
            print(await server.recv())
    except websockets.InvalidStatusCode as error:
        print(error.status_code)
asyncio.run(receive("/")); asyncio.run(receive("/deflate"))
"""


def test_nor_over_a_websocket_in_pieces_or_compressed(recorder, networked):
    def in_pieces(request):
        accept_websocket(request)
        request.send(b"\x01\x02a " + b"".join(b"\x00\x01%c\x89\x00" % c for c in SECRET.encode())
                     + b"\x80\x02 b")
        request.stream.read()

    recorder.routes.update({"/": in_pieces, "/deflate": lambda request: accept_websocket(
        request, "Sec-WebSocket-Extensions: permessage-deflate\r\n")})
    result = python(networked(*TOKEN), RECEIVE)
    assert result.stdout == f"a {HIDDEN} b\n502\n"
    assert not any(request.field("Sec-WebSocket-Extensions") for request in recorder.requests)


def test_a_key_that_a_reload_withdrew_is_still_overwritten(recorder, networked):
    ana = networked()
    for key in (SECRET, "the-second-key"):
        ana.broker.reload(network_policy(held={"API_TOKEN": {
            "hosts": ["api.test"], "file": str(secret_file(ana.broker, key))}}))
        curl(ana, f"{BEARER} https://api.test", "-e", "API_TOKEN")
    assert recorder.requests[1].field("Authorization") == "Bearer the-second-key"
    recorder.routes["/"] = lambda request: request.answer(SECRET.encode())
    assert curl(ana, "https://api.test").stdout == HIDDEN
    ana.broker.reload(network_policy(held={}))
    assert curl(ana, "https://api.test").stdout == HIDDEN


@pytest.mark.parametrize("login", [BEARER, "-u ana:$API_TOKEN"])
def test_a_header_that_the_host_hands_back_works_again(recorder, networked, login):
    """As Gitea's answer to git-lfs, which the client repeats in its next request."""
    recorder.routes["/batch"] = lambda r: r.answer(json.dumps(r.field("Authorization")).encode())
    ana = networked(*TOKEN, held={"API_TOKEN": {"hosts": ["api.test"], "exclusive": True}})
    again = f"""curl -s {login} https://api.test/batch | tr -d '"' >/tmp/header
        curl -sH "Authorization: $(cat /tmp/header)" https://api.test https://other.test"""
    assert in_box(ana, again).stdout == "okok"
    first, second, elsewhere = [request.field("Authorization") for request in recorder.requests]
    assert first == second != elsewhere and len(ana.broker.records(event="use")) == 2


def test_what_is_kept_back_confirms_no_guess_either(recorder, networked):
    ana = networked()
    ana.broker.reload(network_policy(held={"OWN": {"hosts": ["api.test"]}, "API_TOKEN": {
        "hosts": ["api.test"], "file": str(secret_file(ana.broker, SECRET))}}))
    text = f"key={SECRET}!".encode()
    recorder.routes["/"] = lambda r: r.send(
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n"
        % (len(text), text))
    right, wrong = (curl(ana, "--raw https://api.test", "-e", "API_TOKEN", "-e",
                         f"OWN={guess}zzzzzz").stdout for guess in (SECRET[9:11], "##"))
    assert right == wrong and HIDDEN in right


@pytest.mark.parametrize("before", range(52, 57))
def test_base64_that_is_wrapped_as_the_value_begins_and_comes_in_parts(recorder, networked, before):
    text = json.dumps(base64.encodebytes(b"x" * before + SECRET.encode()).decode()).encode()

    def in_parts(request):
        request.send(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        request.send(chunks(text[:-12], text[-12:]))

    recorder.routes["/"] = in_parts
    answer = json.loads(curl(networked(*TOKEN), "https://api.test").stdout)
    assert base64.b64decode(answer).decode() == "x" * before + HIDDEN


@pytest.mark.parametrize("end, cut", [(b"\n", -6), (b"\r\n", -7), (b"\r\n", 77)])
def test_nor_with_a_real_end_of_line_before_the_last_part(recorder, networked, end, cut):
    before = 50 if cut < 0 else 56
    text = base64.encodebytes(b"x" * before + SECRET.encode()).replace(b"\n", end)

    def in_parts(request):
        request.send(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        request.send(chunks(text[:cut], text[cut:]))

    recorder.routes["/"] = in_parts
    answer = curl(networked(*TOKEN), "https://api.test").stdout
    assert base64.b64decode(answer).decode() == "x" * before + HIDDEN


def test_nor_in_ranges(recorder, networked):
    def in_part(request):
        first, last = map(int, (request.field("Range") or "=0-99").partition("=")[2].split("-"))
        request.answer(SECRET.encode()[first:last + 1])

    recorder.routes["/"] = in_part
    ana = networked(*TOKEN)
    assert curl(ana, "-r 0-8 https://api.test").stdout == HIDDEN
    assert curl(ana, "-r 0-8 https://other.test").stdout == SECRET[:9]


def test_nor_with_its_letters_spelled_by_their_numbers(recorder, networked):
    value = "pässword-\U0001f511-1234"
    spelled = json.dumps(value)
    recorder.routes["/"] = lambda r: r.answer(
        (spelled + re.sub("(?<=u)[0-9a-f]{4}", lambda m: m[0].upper(), spelled)).encode())
    assert set(curl(networked("-e", f"API_TOKEN={value}"), "https://api.test").stdout) == {'"', "*"}


def test_wrapped_base64(recorder, networked):
    wrapped = base64.encodebytes(b"x" * 50 + SECRET.encode())
    recorder.routes["/"] = lambda r: r.answer(json.dumps(wrapped.decode()).encode() + wrapped)
    _, escaped, plain = curl(networked(*TOKEN), "https://api.test").stdout.split('"')
    for text in (escaped.replace("\\n", "\n"), plain):
        assert base64.b64decode(text).decode() == "x" * 50 + HIDDEN


def test_nothing_confirms_a_guess_at_the_administrators_value(recorder, networked):
    ana = networked()
    ana.broker.reload(network_policy(held={"OWN": {"hosts": ["api.test"]}, "API_TOKEN": {
        "hosts": ["api.test"], "file": str(secret_file(ana.broker, SECRET))}}))
    recorder.routes["/"] = lambda request: request.answer(f"you sent {SECRET}".encode())
    assert curl(ana, "https://api.test", "-e", "API_TOKEN", "-e",
                f"OWN=you sent {SECRET[0]}").stdout == f"you sent {HIDDEN}"
    assert in_box(ana, f"true {SECRET}").returncode == 0
