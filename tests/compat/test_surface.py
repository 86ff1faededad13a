"""What programs were written against: options, exit statuses, error codes and JSON."""

import json
import re
import shutil

import jsonschema
import pytest

from harness.world import REPO, install_programs
from support import policy

pytestmark = pytest.mark.parametrize("release", ["first", "proxy"], indirect=True)

# Each line is "USER: COMMAND", and runs on both releases. $D is gangway-docker.
SESSION = """
ana: $G start --json --name box -v ~/projects:/p --credential-file $FILE -e NPM_TOKEN=a1b2 busybox
ana: $G ps --json
ana: $G exec -e GITHUB_TOKEN=c3d4 -w /tmp box sh -c 'exit 3'
ana: $G exec box sh -c 'kill -TERM $$'
ana: $G exec --timeout 100ms box sleep 600
ana: $G exec box absent
ana: $G exec box /etc
ana: $G exec -w /absent box true
ana: $G exec nothing true
ana: $G run --memory 16m busybox sh -c 'tail /dev/zero'
ana: $G run --user root --network bridge --workspace w busybox true
ana: $G start --json --name box busybox
ana: $G start --json alpine
ana: $G start --json test/absent
ana: $G start --json Busybox
ana: $G start --json --name ../x busybox
ana: $G start --json --profile other busybox
ana: $G start --json --user nobody busybox
ana: $G start --json --network host busybox
ana: $G start --json --profile bare --user root busybox
ana: $G start --json --profile bare --network bridge busybox
ana: $G start --json --memory 1t busybox
ana: $G start --json --pids 1 busybox
ana: $G start --json -e X=1 busybox
ana: $G start --json -e 1X=1 busybox
ana: $G start --json -v /etc:/x busybox
ana: $G start --json -v /proc:/x busybox
ana: $G start --json -v ~/docs:/x busybox
ana: $G start --json -v ~/absent:/x busybox
ana: $G start --json -v ~/projects:/etc busybox
ana: $G start --json --colour busybox
ana: $G run busybox
ana: GANGWAY_SOCKET=/absent $G ps --json
ana: GANGWAY_PROFILE=bare $G explain --json run busybox true
ana: $G explain --json run -v ~/projects:/p -e PAGER=x --timeout 5s busybox true
ana: $G explain --json run alpine
ana: $G ps --json --all-users
ana: $G term --json 'echo hello'
ana: $G term --json --timeout 100ms 'sleep 600'
ana: $G term --json --memory 64m false
ana: $G start --json busybox; $G start --json busybox
ana: TERMINAL_ENV=local $G term --json true
ana: TERMINAL_ENV=other $G term --json true
ana: TERMINAL_TIMEOUT=soon $G term --json true
ana: TERMINAL_DOCKER_FORWARD_ENV='["PAGER"]' $G status --json
ana: $G workspace ls --json
ana: $G workspace path --json w
ana: $G workspace rm --json default
ana: $G workspace rm --json w
ana: $G workspace rm --json w
ana: $G policy show --json
ana: $G policy who-can --json NPM_TOKEN
ana: $G policy check --json $POLICY
ana: $G policy check --json $FILE
ana: $G policy diff --json $POLICY <(sed s/bridge/none/ $POLICY)
ana: $D version --format json
ana: $D info --format json
ana: $D ps --format json
ana: $D inspect box
ana: $D image inspect busybox
ana: $D inspect --format '{{.Absent}}' box
ana: $D inspect nothing
ana: $D exec nothing true
ana: $D rm box
ana: $D run --privileged busybox true
ana: $D run --env-file /absent busybox true
ana: $G stop --json box nothing
ana: $G stop --json --all
ana: $D run --label a=b --memory 1t --cap-add SYS_ADMIN busybox true
ana: $G doctor --json
ana: $G audit list --json --log-dir $LOGS
guest: $G start --json busybox
guest: $G doctor --json
root: $G start --json busybox
root: $G stop --json --all --owner absent
audrey: $G audit credentials --json --log-dir $LOGS
audrey: echo a1b2 | $G audit trace --json --log-dir $LOGS
audrey: $G audit report --json --log-dir $LOGS
audrey: $G audit verify --json --log-dir $LOGS
audrey: $G audit verify --json --log-dir $LOGS --key $POLICY
audrey: $G audit verify --json --log-dir $LOGS --checkpoint x
audrey: $G audit list --json --log-dir $LOGS --event run
audrey: $G audit list --json --log-dir $LOGS --event start
audrey: $G audit list --json --log-dir $LOGS --event exec
audrey: $G audit list --json --log-dir $LOGS --event exit
audrey: $G audit list --json --log-dir $LOGS --event stop
audrey: $G audit list --json --log-dir $LOGS --event policy
audrey: $G audit list --json --log-dir $LOGS --event broker-start
""".strip().splitlines()
WORDS = {"code", "reason", "cause", "decision", "kind", "identity", "network", "access", "limit"}


def facts(value, path=""):
    """Each key with its type, and the values of those that hold a fixed word."""
    kind = "number" if type(value) in (int, float) else type(value).__name__
    found = {(path, kind)}
    if isinstance(value, dict):
        for key, member in value.items():
            found |= facts(member, f"{path}.{'HOUR' if path == '.hours' else key}")
    elif isinstance(value, list):
        found = found.union(*(facts(item, f"{path}[]") for item in value))
    elif path.split(".")[-1] in WORDS:
        found.add((path, value))
    return found


def play(broker):
    ana = broker.world.users["ana"]
    shutil.rmtree(ana.home / ".local", ignore_errors=True)
    for folder in ("projects", "docs"):
        ana.own(ana.home / folder)
    env = {"G": broker.bin / "gangway", "D": broker.bin / "gangway-docker", "LOGS": broker.logs,
           "POLICY": broker.policy, "FILE": ana.own(ana.home / ".config/gh/hosts.yml", "token")}
    for line in SESSION:
        user, command = line.split(": ", 1)
        result = broker.client(user).shell(command, env=env)
        printed = [json.loads(row) for row in result.stdout.splitlines() if row[:1] in ("{", "[")]
        yield (result.returncode, re.findall(r"\[([a-z-]+)\]$", result.stderr, re.M),
               set().union(*map(facts, printed)))


def test_statuses_codes_and_json_keys_are_all_still_there(old_broker, new_broker):
    text = policy(quota={"sandboxes": 3})
    before, after = list(play(old_broker(text).start())), list(play(new_broker(text)))
    assert {status for status, _, _ in before} == {0, 1, 3, 124, 125, 126, 127, 137, 143}
    assert len({code for _, codes, _ in before for code in codes}) > 35
    for line, old, new in zip(SESSION, before, after):
        assert new[:2] == old[:2] and not old[2] - new[2], line


def test_the_old_schema_takes_what_its_events_say_now(release, broker):
    schema = json.loads((release / "docs/audit.schema.json").read_text().replace(
        '"additionalProperties": false', '"additionalProperties": true'))
    list(play(broker))
    known = [r for r in broker.records() if r["event"] in schema["properties"]["event"]["enum"]]
    assert len(known) > 50
    for record in known:
        jsonschema.validate(record, schema)


def test_every_released_code_is_still_in_the_programs(release, world):
    """For those that only a fault brings out."""
    def listed(tree):
        section = (tree / "docs/man/gangway.1").read_text().split(".Sh DIAGNOSTICS")[1]
        lines = section.split(".El")[0].splitlines()[2:]
        return set(re.findall(r"[a-z-]+", " ".join(n for n in lines if not n.startswith("."))))

    programs = b"".join((world.build / name).read_bytes() for name in ("gangway", "gangwayd"))
    assert len(listed(release)) > 70 and listed(release) <= listed(REPO)
    assert [code for code in listed(release) if code.encode() + b"\0" not in programs] == []


def test_every_released_option_is_still_offered(release, broker, ana):
    install_programs(release / "build", broker.dir / "bin")
    commands = ["gangwayd", "gangway-docker", "gangway", *(f"gangway {word}" for word in (
        "run start exec stop ps term status doctor explain workspace policy audit".split()))]
    for command in commands:
        old, new = (set(re.findall(r"(?<!\S)\[?(--?[a-z-]+)|^  ([a-z-]+) ",
                                   ana.shell(f"{folder}/{command} --help").stdout, re.M))
                    for folder in (broker.dir / "bin", broker.bin))
        assert old and old <= new, command
