"""Runs each fuzzer for some seconds, from seeds that show it the shape of its input."""

import gzip
import json
import os
import ssl
import struct
import subprocess
import sys
import tarfile
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(TESTS), str(TESTS / "e2e"), str(TESTS / "e2e" / "images")]
import dockerfiles  # noqa: E402
import wire  # noqa: E402


def client_hello():
    with suppress(ssl.SSLWantReadError):
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_bio(
            ssl.MemoryBIO(), sent := ssl.MemoryBIO(), server_hostname="a.example").do_handshake()
    return sent.read()


REQUEST = wire.request(argv=["a", "http://u:p@h"], env=[("A", "p"), ("B1", "")], user="root",
                       mounts=[("/home/ana/p", "/p", 1, 1), ("/s/a", "/p/q", 1, 1)],
                       labels=[("k", "v")])
RECORD = ('{"v":1,"seq":%d,"time":"2026-01-05T09:30:00Z","event":"%s","decision":"allow","uid":1,'
          '"argv":["a\\n"],"network":"bridge","env":[{"name":"A","kind":"credential"}],"mounts":'
          '[{"kind":"socket","holds":["/a"]}],"sandbox_id":"a","links":["a:1"],'
          '"fingerprint_key":"k","hidden":'
          '[{"reason":"token","fingerprint":"f"}],"cut":[{"field":"argv"}],'
          '"status":1.5e3,"prev":"sha256:' + "0" * 64 + '"}\n')
CREATE = {
    "Image": "a", "Cmd": "b", "Entrypoint": ["c", "d"], "Env": ["A=1", "B"], "Labels": {"a": "b"},
    "Volumes": {"/v": {}}, "StopTimeout": 1, "Healthcheck": {"Test": ["CMD", "a"], "Interval": 1},
    "NetworkingConfig": {"EndpointsConfig": {"n": {"Aliases": ["a"], "IPAMConfig": {}}}},
    "HostConfig": {
        "Binds": ["/a:/b:ro"], "Tmpfs": {"/t": "size=1m"}, "NanoCpus": 1, "ConsoleSize": [1, 2],
        "PortBindings": {"1/tcp": [{"HostIp": "::1", "HostPort": "2"}]}, "ExtraHosts": ["a:::1"],
        "Mounts": [{"Type": "volume", "Target": "/m", "VolumeOptions": {"DriverConfig": {}}}],
        "Ulimits": [{"Name": "nofile", "Soft": 1, "Hard": 2}], "RestartPolicy": {"Name": "no"},
        "DeviceRequests": [{"Count": -1}], "LogConfig": {"Type": "local"}}}
PUSH = b"POST /a/b.git/git-receive-pack HTTP/1.1\r\nHost: a\r\n"
COMMANDS = b"".join(b"%04x%s" % (len(line) + 4, line) for line in [
    b"shallow " + b"1" * 40, b"%s %s refs/heads/a\0 report-status" % (b"0" * 40, b"1" * 40),
    b"%s %s refs/tags/b\n" % (b"1" * 64, b"0" * 64)]) + b"0000PACK" + bytes(range(128))
SEEDS = {
    "git": [PUSH + b"\r\n" + COMMANDS, PUSH + b"\r\n0000",
            PUSH + b"Content-Encoding: gzip\r\n\r\n" + gzip.compress(COMMANDS, mtime=0),
            "POST /a/info/lfs/objects/batch HTTP/1.1\r\nHost: a\r\nContent-Type: application/"
            'vnd.git-lfs+json\r\n\r\n{"operation": "download", "a": "\\u0026"}'],
    "aws": ["PUT /a%20b?b=%2f&a HTTP/1.1\r\nHost: a:1\r\nX-Amz-Date: 1\r\nX-Amz-Content-Sha256: "
            "STREAMING-AWS4-HMAC-SHA256-PAYLOAD-TRAILER\r\nContent-Length: 9\r\nAuthorization: "
            "AWS4-HMAC-SHA256 Credential=k/1/r/s3/aws4_request, SignedHeaders=content-length;host;"
            "x-amz-date, Signature=0\r\n\r\n3;chunk-signature=S\r\nabc\r\n0;chunk-signature=S\r\n"
            "a:b\r\nx-amz-trailer-signature:S\r\n\r\n".replace("=S\r", f"={'0' * 64}\r")
            .replace(":S\r", f":{'0' * 64}\r")],
    "wire-broker": [REQUEST[8:]],
    "wire-others": [REQUEST, wire.items(["a"]) + bytes(40), bytes(200), b"/a/b"],
    "policy": [path.read_bytes() for path in (TESTS.parent / "docs/examples").glob("*.yaml")],
    "config": ["terminal: {cwd: ~, timeout: 5, docker_forward_env: [A, 1], docker_env: {A: [1]},"
               " docker_volumes: ['/a:/b'], credential_files: [a], container_memory: 1.5}\n"
               "gateway: &g {sandbox_lifetime: 9}\nx: {<<: *g}", '{"A": 1, "B": []}   '],
    "dotenv": ["\ufeffexport A = 'a' # c\r\nB=\"b\\n\nc\"\nC=d#e", b"\xff\xfeA\0=\0"],
    "image": ["r.example:5000/a_b/c-d:1.0@sha256:" + "0" * 64, "[::1]:5/a", "python:3.*"],
    "engine": ['HTTP/1.0 200 OK\r\nApi-Version: 1.41\r\n\r\n{"Id":"sha256:' + "0" * 64 + '",'
               '"Config":{"Cmd":["a"],"Volumes":{"/a":{}}},"Driver":"overlay2","DriverStatus":'
               '[["Backing Filesystem","xfs"]],"SecurityOptions":["name=userns"],'
               '"DockerRootDir":"/d/1.1"}\n'],
    "audit": [RECORD % (1, "run") + RECORD % (2, "checkpoint") + "{\n" + RECORD % (3, "log-torn"),
              "5 Jan 2026 09:30 pm +01:00", "2h ago"],
    "docker-options": ["\n".join(
        '-dit -eA=1 --memory=9g --cpus 1 --cap-add CHOWN --cap-drop ALL -u 7:7 -l a=b -v /tmp:/t:ro'
        ' --tmpfs /tmp:exec,size=1g --mount type=bind,"src=/tmp",dst=/m,ro --memory-swap -1'
        ' -p 127.0.0.1:1:2/tcp --link a:1 -h a --add-host a=[::1] --ulimit nofile=1:2 -a stdin a b'
        .split()) + "x" * n for n in range(4)],
    "template": ['{{json (index .A.B 2 "k")}} {{ .Label `k` }}{{.}}{{.ID}}',
                 '{{range $k, $v := .A}}{{if eq $k "B" -}} {{$v | len}}{{else}}{{$.A}}{{end}}'
                 '{{end}}{{with .A}}{{printf "%-3.1s" (join (split "a b" " ") "\\n")}}{{end}}'],
    "http": ["POST /a/%2e?b HTTP/1.1\r\nHost: A.b:80\r\nTransfer-Encoding: chunked\r\nConnection: "
             "upgrade, c\r\nUpgrade: websocket\r\nC: d\r\n\r\n1;a\r\nb\r\n0\r\nT: v\r\n\r\n",
             "HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nab"],
    "redaction": ["\2value\1sh\1-c\1A='x y' curl -u a:b1234567 "
                  "-H 'Authorization: Bearer abcd' a\2value",
                  "https://u:p/q@h --token\1abcdefg1 ghp_" + "a" * 20 + " eyJ" + "a." * 20,
                  "-----BEGIN PRIVATE KEY-----\nAA\n-----END PRIVATE KEY----- \"api_key\": \"a1\""],
    "mcp": ['{"jsonrpc":"2.0","id":"a","method":"tools/call","params":{"name":"shell","arguments":'
            '{"command":"a","timeout":1.5,"reset":true}}}\r\n\n',
            '{"params":{"a":["\\"' + "x" * 200 + '"]}, "id" :7}\n'],
    "capture": [b"a\0\xff" * 60 + "é€😀".encode() * 30],
    "shell-state": ["+\0/a\n\0000\n\0/b\0noglob\0extglob:a\0\0/a\n/b\n\0"
                    "declare -x A=$'\\''\nB='1'\n"
                    "\0export B\n\0declare -f f\n\0f () \n{ \n}\n\0alias a='b'\n\0" + "x" * n
                    for n in range(2)],
    "tunnel": [b"".join(struct.pack("<HHI", *frame) for frame in [
        (1, 0, 4), (2, 0, 8), (9, 9, 9), (3, 0, 9), (1, 1, 1), (4, 0, 0), (5, 0, 0), (5, 1, 0)])],
    "dockerfile": [case.text for case in dockerfiles.CASES.values()] + [
        "FROM a\nENV A=a.b B=${A##*.}${A%b}${A//./_}${A:?no}", "a/b\n**/b\n!a/*\n[a-c]?"],
    "archive": [dockerfiles.archive(form)[:4096] for form in (tarfile.GNU_FORMAT,
                                                              tarfile.PAX_FORMAT)],
    "own-settings": ['{"Env":["A=1",2],"Cmd":["a"],"Volumes":{"/a":{}},"Labels":{"a":"b"}}',
                     wire.u32(1) + wire.u32(1) + wire.text("0" * 64) * 5 + bytes(40)],
    "websocket": [b"\1\3a s\x89\1p\x80\x7e\0\5ecret\x88\2\3\xe8"],
    "git-config": ['[core]\n\ta = "b;\\"" \\\n c # d\n[remote "o\\"x"] url\n[a.B]\nc=\\t'],
    "secret-files": ["A_TOKEN='b1234567'\n//h/:_auth=YTpi\nmachine h login a password b\n[pypi]\n"
                     "password = x\n[remote \"o\"]\nurl = https://a:b%40c@h/r\n" + "#" * n
                     for n in range(6)],
    "api-request": ["/v1.41/containers/a/start", "label=a%3Db&label=c+d", "2026-01-02T03:04:05.6Z",
                    '{"label": {"a=b": true}, "id": ["a"]} ', json.dumps(CREATE) + " " * 2,
                    json.dumps(CREATE) + " "],
    "api-tar": [dockerfiles.archive(tarfile.PAX_FORMAT)[:4096], wire.u32(44) + struct.pack(
        "<4IqQ", 3, 0o100644, 0, 0, 0, 2) + wire.text("a") + wire.text("b") + b"ab"],
    "hello": [client_hello()],
    "dns": [b"\1\2\1\0\0\1\0\0\0\0\0\0\1a\7example\0\0\1\0\1"],
}


def fuzz(name, program, seconds):
    folder = program.parent / name
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[name]):
        (folder / "corpus" / f"seed{number}").write_bytes(os.fsencode(seed))
    # A worker of the API's leaves its request to its exit.
    env = {**os.environ, "ASAN_OPTIONS": "detect_leaks=0"} if name == "api-request" else None
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        result = subprocess.run(
            [name, folder / "corpus", f"-max_total_time={seconds}", "-seed=1", "-max_len=8192",
             "-timeout=20", "-close_fd_mask=3", f"-artifact_prefix={folder}/"],
            executable=program, cwd=scratch, env=env,
            capture_output=True, errors="replace")
    report = result.stderr.splitlines()[-40 if result.returncode else -1:]
    print(f"{name}:", "\n".join(report), flush=True)
    return result.returncode == 0


def main(program, seconds, jobs, *names):
    with ThreadPoolExecutor(int(jobs)) as pool:
        passed = list(pool.map(lambda name: fuzz(name, Path(program).resolve(), seconds),
                               names or SEEDS))
    print(f"fuzz: {sum(passed)} passed, {len(passed) - sum(passed)} failed")
    return not all(passed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
