"""The shipped policies, with our own servers standing in for the hosts that they name."""

import pytest

from harness.internet import RECORDER
from harness.recorder import Recorder
from harness.world import REPO
from network import CLIENTS, secret_file, told
from support import SECRET, in_box, refused

REPOSITORY = "github.com/acme/app.git"
API = "api.github.com/repos/acme/app"
WORK = [f"GET {REPOSITORY}/info/refs?service=git-upload-pack", f"POST {REPOSITORY}/git-upload-pack",
        f"POST {REPOSITORY}/git-receive-pack", f"POST {REPOSITORY}/info/lfs/objects/batch",
        f"POST {REPOSITORY}/info/lfs/locks/verify", "GET api.github.com/user", f"GET {API}/pulls/1",
        f"POST {API}/pulls", f"POST {API}/issues"]
HARM = ["POST api.github.com/user/keys", "DELETE api.github.com/repos/other/repo", f"PATCH {API}",
        "POST api.github.com/graphql", "POST api.github.com/gists", f"POST {API}/hooks",
        f"POST {API}/keys", f"POST {API}/transfer", f"PUT {API}/pulls/1/merge",
        f"POST {API}/actions/workflows/issues", f"POST {API}%2Fforks%3F/issues",
        f"POST {API}/pulls/../keys", "POST github.com/settings/ssh", "GET github.com/settings/keys"]
WITH_NO_TOKEN = {"GET codeload.github.com/acme/app/zip/main": True,
                 "PUT github-cloud.s3.amazonaws.com/alambic/media/1/2": True,
                 "POST lfs.github.com/acme/app/objects/1f/verify": True,
                 "POST codeload.github.com/x": False, "PUT raw.githubusercontent.com/x": False,
                 "POST github-cloud.s3.amazonaws.com/": False, "POST github.com/session": False}


def example(name):
    return (REPO / "docs" / "examples" / f"{name}.yaml").read_text()


@pytest.mark.parametrize("name", ["hermes-caller", "hermes-root", "mini-swe-agent"])
def test_a_harness_gets_the_proxy_with_no_change(internet, recorder, new_broker, new_proxy, debian,
                                                 name):
    internet.names["pypi.org"] = [RECORDER]
    ana = new_proxy(new_broker(example(name))).client("ana")
    ana.program = ana.broker.bin / "docker-bin" / "docker"
    token = ["-e", "GITHUB_TOKEN"] if "hermes" in name else []
    container = ana.ok("run", "-d", *token, debian, "sleep", "infinity", env={
        "GITHUB_TOKEN": SECRET})
    result = ana(
        "exec", container.strip(), "bash", "-lc", """echo $GITHUB_TOKEN; getent hosts other.test
        python3 -c 'import urllib.request as r; print(r.urlopen("http://pypi.org").read())'""")
    assert result.stdout.endswith("\nb'ok'\n") and ("gangway_held_" in result.stdout) == bool(token)
    assert told(result) == [("other.test", "host-not-allowed")]


@pytest.fixture
def github(internet):
    recorder = Recorder(internet, ["github.com", "*.github.com", "raw.githubusercontent.com",
                                   "github-cloud.s3.amazonaws.com"])
    yield recorder
    recorder.close()


@pytest.mark.parametrize("path", ["debian/policy.yaml", "docs/examples/hermes-caller.yaml",
                                  "docs/examples/hermes-root.yaml"])
def test_the_github_token_does_a_developers_work_and_no_more(github, new_broker, new_proxy, path):
    text = (REPO / path).read_text().replace('"debian:12"', CLIENTS).replace(
        "\ngrants: []", "\ngrants: [{groups: [developers], profiles: [default]}]").replace(
            "{group: adm}", "{group: auditors}")
    ana = new_proxy(new_broker(text)).client("ana")
    ana.ok("start", "--name", "box", "-e", f"GITHUB_TOKEN={SECRET}", CLIENTS)

    def arrives(line, token):
        method, url = line.split()
        count, header = len(github.requests), f'-H "Authorization: token {token}"' if token else ""
        body = "-d 0000" if url.endswith("-pack") else ""
        result = in_box(ana, f"curl -sS --path-as-is -X {method} {header} {body} 'https://{url}'")
        assert bool(told(result)) == (len(github.requests) == count), line
        return not told(result)

    assert [line for line in WORK + HARM if arrives(line, "$GITHUB_TOKEN")] == WORK
    assert {request.field("Authorization") for request in github.requests} == {f"token {SECRET}"}
    assert not [line for line in WORK if arrives(line, "a-strangers")]
    assert {line: arrives(line, "") for line in WITH_NO_TOKEN} == WITH_NO_TOKEN


def test_every_shipped_policy_is_narrow(ana):
    for path in (REPO / "debian/policy.yaml", *REPO.glob("docs/examples/*.yaml")):
        copy = ana.user.own(ana.home / path.name, path.read_text())
        assert "has no rule" not in ana("policy", "check", copy).stderr
        for profile in ana.json("policy", "show", "--json", copy)["profiles"].values():
            assert all(held["exclusive"] for held in profile["env"].get("held", {}).values())
            for rule in profile.get("egress", []):
                assert rule["methods"] == ["GET", "HEAD"] or rule["paths"], (path, rule)


def test_the_shared_key_example(new_broker, new_proxy, debian):
    broker = new_broker(start=False)
    broker.policy.write_text(
        example("shared-key").replace("students",
                                      "developers").replace("python:3.*", debian).replace(
                                          "/etc/gangway/secrets/openai",
                                          str(secret_file(broker, SECRET))))
    ana = new_proxy(broker.start()).client("ana")
    assert ana.ok("run", "-e", "OPENAI_API_KEY", debian, "printenv", "OPENAI_API_KEY").startswith(
        "sk-gangway_held_")


def test_the_university_example(new_broker, new_proxy, debian):
    text = example("university").replace("students", "developers").replace("researchers", "project")
    broker = new_proxy(new_broker(text))
    ana, ben = broker.client("ana"), broker.client("ben")
    work = ben.user.own(ben.home / "coursework")
    ben.ok("run", "--mount-cwd", debian, "touch", "done", cwd=work)
    assert (work / "done").exists()
    refused(ben("run", "-e", "HF_TOKEN=x1y2", debian, "true"), "env-not-allowed")
    assert ana.ok("run", "-e", "HF_TOKEN=x1y2", debian, "printenv", "HF_TOKEN").startswith(
        "gangway_held_")
