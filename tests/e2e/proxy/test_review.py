"""The administrator's and the auditor's questions about the proxy."""

import json
import subprocess

import pytest

from network import CLIENTS, TOKEN, curl, network_policy, secret_file
from support import SECRET, rows_of

POLICY = """version: 1
profiles:
  agent:
    images: [busybox]
    network: [proxy, none]
    egress:
      - {include: pypi}
      - "*.Files.Example."
      - {host: git.example, ports: [443, 22], addresses: [10.0.0.0/8]}
      - {host: api.example, methods: [get, HEAD], paths: ["/v1/*"]}
    env:
      held:
        TOKEN: {hosts: [git.example, api.example], prefix: sk-, exclusive: true}
grants: [{groups: [developers], profiles: [agent]}]
"""


def test_show_who_can_and_explain_spell_it_out(new_broker):
    ana = new_broker(POLICY).client("ana")
    assert ana.ok("policy", "check", ana.broker.policy).endswith(" 1 warning(s)\n")
    shown = ana.ok("policy", "show")
    for line in ("files.pythonhosted.org\n", "*.files.example\n",
                 "git.example (ports 22 443; addresses 10.0.0.0/8)\n",
                 "api.example (methods GET HEAD; paths /v1/*)\n",
                 "TOKEN to api.example, git.example (prefix sk-; exclusive)\n"):
        assert line in shown
    profile = ana.json("policy", "show", "--json")["profiles"]["agent"]
    assert profile["egress"][0] == {"host": "pypi.org", "ports": [80, 443], "addresses": [],
                                    "methods": [], "paths": []}
    assert "Private-Token" in profile["env"]["held"]["TOKEN"]["headers"]
    row, = ana.json("policy", "who-can", "--json", "TOKEN")
    assert (row["kind"], row["hosts"]) == ("held", ["api.example", "git.example"])
    assert "proxy, only to api.example, git.example" in ana.ok("policy", "who-can", "TOKEN")
    explained = ana.json("explain", "--json", "run", "-e", "TOKEN", "busybox", "true")
    assert explained["egress"] == profile["egress"] and explained["env"][0]["kind"] == "held"
    assert "--network none" in explained["docker"] and "TOKEN" not in explained["docker"]
    assert "reaches:   pypi.org\n" in ana.ok("explain", "run", "busybox")


def test_diff(ana):
    def diff(old, new, base=POLICY):
        files = [ana.user.own(ana.home / name, text)
                 for name, text in [("a", base), ("b", base.replace(old, new))]]
        answer = ana.json("policy", "diff", "--json", *files)
        return [[line.split(": ")[1] for line in answer[key]] for key in ("allows", "forbids")]

    assert diff("{include: pypi}", "pypi.org") == [
        [], ["reaching files.pythonhosted.org:80", "reaching files.pythonhosted.org:443"]]
    assert diff("[443, 22]", "[5432, 443, 22]") == [
        ["reaching git.example:5432 (addresses 10.0.0.0/8)"], []]
    assert diff("[get, HEAD]", "[head, GET]") == [[], []]
    assert diff("[git.example, api", "[pypi.org, git.example, api") == [
        ["the held credential TOKEN to pypi.org (prefix sk-; exclusive)"], []]
    # Taking a narrow entry out leaves its host to the wide one.
    allows, _ = diff("{host: api.example, methods: [get, HEAD], paths: [\"/v1/*\"]}", "pypi.org",
                     POLICY.replace("{include: pypi}", "'*'\n      - pypi.org"))
    assert allows == ["reaching api.example as a wider pattern allows"]


@pytest.mark.parametrize(
    "old, new, words", [
        ("{include: pypi}", "{include: pipy}", "did you mean 'pypi'"),
        ("{include: pypi}", "{include: pypi, paths: [/a]}", "unknown key 'paths'"),
        ("{include: pypi}", "{include: pypi, methods: []}", "cannot be empty"),
        ("prefix: sk-", "rules: [{host: git.example}]", "rules stands in place of hosts"),
        ("hosts: [git.example, api.example]", "rules: []", "cannot be empty"),
        ("hosts: [git.example, api.example], ", "", "needs 'hosts' or 'rules'"),
        ("hosts: [git.example, api.example]", "rules: [{host: a.example}]", "does not allow"),
        ("hosts: [git.example, api.example]", "rules: [{methods: [GET]}]", "'host'"),
        ('"/v1/*"', '"/v1/{a"', "does not fit paths"),
        *(("{include: pypi}", f'"{host}"', "does not fit host")
          for host in ("https://pypi.org", "pypi.org:443", "10.0.0.1", "a.*.example",
                       "*example.org", "bücher.example")),
        ("{include: pypi}", "{host: '*', ports: [22]}", "a wildcard has ports 80 and 443 only"),
        ("[443, 22]", "[443, 65536]", "from 1 to 65535"),
        ("[443, 22]", "[443, 22], methods: [GET]", "on ports 80 and 443 only"),
        ("[443, 22]", "[22]", "held for git.example, which egress does not allow"),
        ("10.0.0.0/8", "169.254.0.0/16", "nothing opens link-local"),
        ("10.0.0.0/8", "10.0.0.1/8", "from its first address"),
        ("[get, HEAD]", "[]", "cannot be empty"),
        ("[get, HEAD]", "~", "methods has no value"),
        ("exclusive: true", "exclusive: ", "exclusive has no value"),
        ('"/v1/*"', '"v1/*"', "does not fit paths"),
        ("[git.example, api", "['*.files.example', api", "exact names"),
        ("prefix: sk-", "headers: [Host]", "does not fit headers"),
        ("prefix: sk-", "file: key.txt", "an absolute path"),
        ("prefix: sk-", "command: mint --now", "an absolute path"),
        ("prefix: sk-", "command: /a, file: /b", "command stands in place of file"),
        ("prefix: sk-", "rate: {requests: 0, per: 1h}", "above zero ["),
        ("prefix: sk-", "rate: {requests: 9}", "needs 'per'"),
        ("prefix: sk-", "rate: ", "rate has no value"),
        ("prefix: sk-", "aws: {session: B}", "needs 'secret'"),
        ("prefix: sk-", "aws: {secret: TOKEN}", "held twice"),
        ("prefix: sk-", "aws: {secret: 'A B'}", "does not fit"),
        ("prefix: sk-", "aws: {secret: B}, headers: [A]", "take out headers"),
        *(("hosts: [git.example, api.example]", f"rules: [{{host: git.example, {rule}}}]", words)
          for rule, words in [
              ("port: 8443", "does not allow on port 8443"), ("port: 80", "takes TLS"),
              ("git: ", "git has no value"), ("git: {}", "needs 'repos'"),
              ("git: {repos: []}", "cannot be empty"), ("git: {repos: [a/b.git]}", "no .git"),
              ("git: {repos: ['https://h/a/b']}", "no host"),
              ("git: {repos: [a/b], push: [main]}", "a ref's full name"),
              ("git: {repos: [a/b], push: }", "push has no value"),
              ("git: {repos: [a/b], delete: true}", "list them"),
              ("git: {repos: [a/b]}, methods: [GET]", "git stands in place of methods")]),
        ("      held:", "      credentials: [TOKEN]\n      held:", "cannot also be in"),
        ("      held:", "      plain: [TOKEN]\n      held:", "cannot also be in")])
def test_check_names_the_line_and_the_remedy(world, old, new, words):
    path = world.directory("policy") / "p.yaml"
    path.write_text(POLICY.replace(old, new))
    result = subprocess.run([world.bin / "gangway", "policy", "check", path], capture_output=True,
                            text=True)
    assert result.returncode == 1 and words in result.stderr and f"{path}:" in result.stderr


def test_check_warns_of_what_undoes_a_rule(ana):
    cases = [
        (network_policy([]), "reaches nothing"),
        (network_policy(network=["none"]), "need the network 'proxy'"),
        (network_policy(network=["proxy", "bridge"]), "does not bind a sandbox on 'bridge'"),
        (network_policy(["*"]), "can be sent anywhere"),
        (network_policy(), "API_TOKEN has no rule on methods or paths for api.test"),
        (network_policy(["api.test", {"host": "*.a.test", "addresses":
                                      "10.0.0.0/8"}]), "point it at"),
        (network_policy(["api.test", {"host": "api.test", "methods": "GET"}]), "have no effect")]
    for text, words in cases:
        assert words in ana("policy", "check", ana.user.own(ana.home / "p.yaml", text)).stderr


def test_held_is_told_from_exposed_and_a_list_grows_from_the_log(world, recorder, networked,
                                                                 browser):
    recorder.routes["/large"] = lambda request: request.answer(bytes(50000))
    ana = networked(*TOKEN, egress=["*"], network=["proxy", "bridge"])
    broker, ben = ana.broker, ana.broker.client("ben")
    curl(
        ana,
        '-H "Api-Key: $API_TOKEN" https://api.test/a https://api.test/b http://other.test/large '
        "http://inside.test")
    ben.ok("run", "-e", f"NPM_TOKEN={SECRET}", CLIENTS, "curl", "-s", "https://a.wild.test")
    ben.ok("run", "--network", "bridge", "busybox", "true")
    ana.ok("stop", "box")

    def audit(*words, **options):
        return broker.client("audrey").ok("audit", words[0], "--log-dir", broker.logs, *words[1:],
                                          **options)

    egress = json.loads(audit("egress", "--json"))
    assert [[row[key] for key in ("host", "user", "ports", "connections", "uses", "reasons")]
            for row in egress["hosts"]] == [["a.wild.test", "ben", [443], 1, 0, []],
                                            ["api.test", "ana", [443], 1, 2, []],
                                            [
                                                "inside.test", "ana", [], 0, 0,
                                                ["address-not-allowed"]],
                                            ["other.test", "ana", [80], 1, 0, []]]
    assert 50000 < egress["hosts"][3]["received"] < 50100 and 0 < egress["hosts"][3]["sent"] < 300
    assert egress["not_covered"] == {"bridge_sandboxes": 1, "suppressed": 0, "proxy_lost": 0}
    assert "1: address-not-allowed" in audit("egress", "--denied")
    assert "NOT COVERED: 1 sandbox(es) on 'bridge'" in audit("egress", "--host", "absent.test")
    assert "GET api.test:443/b" in audit("list", "--env", "API_TOKEN", "--event", "use")
    assert "API_TOKEN (held)" in audit("list", "--csv")

    traced = json.loads(audit("trace", "--json", input=SECRET))
    (held,), (exposed,) = traced["held"], traced["exposures"]
    assert (held["user"], held["sent_to"]) == ("ana", {"api.test": 2})
    assert (exposed["user"], list(exposed["reached"])) == ("ben", ["a.wild.test"])
    assert "sent only to     api.test, in 2 request(s)" in audit("trace", input=SECRET)
    rows = audit("credentials").splitlines()[1:]
    assert rows[0].endswith("held, and sent only to api.test in 2 request(s)")
    assert rows[1].endswith("exposed to the sandbox; network: proxy")
    audit("report", "-o", "page.html")
    browser.open(broker.client("audrey").home / "page.html")
    assert [[row[key] for key in ("Credential", "How", "Network")]
            for row in browser.rows("credentials")] == [
        ["API_TOKEN", "held", "only to api.test, in 2 requests"],
        ["NPM_TOKEN", "exposed", "proxy: the hosts reached"]]
    assert browser.rows("hosts")[2]["Refused"] == "1: address-not-allowed"
    assert browser.rows("sandboxes")[-1]["Hosts"].splitlines() == [
        "api.test", "other.test", "inside.test (refused)"]
    assert rows_of(audit("egress", "--csv"))[1]["credentials"] == "API_TOKEN"
    metrics = broker.client("audrey").ok("metrics").splitlines()
    assert 'gangway_refused_hosts_total{user="ana",host="inside.test"} 1' in metrics

    grown = "".join(
        f"    {line}\n" for line in audit("egress", "--user", "ana", "--as-policy").splitlines())
    broker.reload(POLICY[:POLICY.index("    egress:")] + grown + POLICY[POLICY.index("grants:"):])
    result = ana("run", "busybox", "sh", "-c", "wget -qO- other.test; wget -qO- a.wild.test")
    assert result.stdout == "ok" and "[host-not-allowed]" in result.stderr


def test_trace_finds_a_changed_files_value_by_its_uses(recorder, networked):
    ana = networked()
    broker = ana.broker
    text = network_policy(
        held={"KEY": {"hosts": ["api.test"], "file": str(secret_file(broker, "first-key"))}})
    broker.reload(text)
    key = ana.ok("exec", "-e", "KEY", "box", "printenv", "KEY").strip()
    secret_file(broker, "second-key")
    broker.reload(text)
    curl(ana, f"-H 'Api-Key: {key}' https://api.test")
    assert [
        broker.client("audrey").json("audit", "trace", "--json", "--log-dir", broker.logs,
                                     input=value)["held"][0]["sent_to"]
        for value in ("first-key", "second-key")] == [{}, {"api.test": 1}]


def test_a_token_that_is_taken_for_a_host_is_hidden(networked):
    token = "npm_Zx81Qm2LpVt0Rk7Ns3Wd5Yc9Hb4Jf6Ga1Ue0"
    for value in (token, "Own-Value-4F9a1c77"):
        ana = networked()
        curl(ana, "-H Authorization: Bearer $NPM_TOKEN", "-e", f"NPM_TOKEN={value}")
        shown = str(ana.broker.records()) + ana.broker.client("root").ok("metrics")
        assert "[redacted]" in shown and value.lower() not in shown.lower()
        ana.ok("stop", "box")


def test_the_report_sums_up_hosts_for_a_search(recorder, networked, browser):
    ana = networked(*TOKEN)
    curl(ana, '-H "Api-Key: $API_TOKEN" https://api.test')
    ana.ok("run", "--name", "ci", CLIENTS, "curl", "other.test")
    page = ana.broker.world.directory("page") / "report.html"
    ana.broker.client("root").ok("audit", "report", "--log-dir", ana.broker.logs, "-o", page)
    browser.open(page)
    for words in ("host:api.test:443", "sandbox:box"):
        browser.search(words)
        row, = browser.rows("hosts")
        assert (row["Host"], row["Connections"], row["Bytes sent"], row["Held values"]) == (
            "api.test", "1", "not yet counted", "API_TOKEN")
    assert "only to api.test, in 1 request" in browser.rows("credentials")[0]["Network"]
    assert [row["Given"] for row in browser.rows("records") if row["Event"] == "use"] == [
        "API_TOKEN (held)"]
    browser.search("sandbox:ci")
    row, = browser.rows("hosts")
    assert row["Host"] == "other.test" and int(row["Received"]) > 0


@pytest.mark.parametrize("name, host", [
    ("github", "lfs.github.com"), ("github", "uploads.github.com"), ("npm", "registry.yarnpkg.com"),
    ("huggingface", "router.huggingface.co"), ("ubuntu", "archive.ubuntu.com"),
    ("alpine", "dl-cdn.alpinelinux.org"), ("go", "proxy.golang.org"), ("crates", "index.crates.io"),
    ("maven", "repo.maven.apache.org"), ("conda", "repo.anaconda.com"),
    ("anthropic", "api.anthropic.com"), ("openai", "api.openai.com"),
    ("gemini", "generativelanguage.googleapis.com")])
def test_a_list_has_its_hosts(world, name, host):
    file = world.directory("policy") / "policy.yaml"
    file.write_text(POLICY.replace("pypi", name))
    assert host in subprocess.check_output([world.bin / "gangway", "policy", "show", file],
                                           text=True)


def test_an_entry_that_hides_a_wildcard_is_pointed_out(ana):
    file = ana.user.own(ana.home / "policy.yaml", network_policy(
        ["*.lab.test", {"host": "git.lab.test", "ports": [22]}], {}))
    result = ana("policy", "check", file)
    assert "no wildcard counts for git.lab.test" in result.stdout + result.stderr
    file.write_text(file.read_text().replace('"*.lab.test"', '"*.lab.test", "git.lab.test"'))
    result = ana("policy", "check", file)
    assert "no wildcard" not in result.stdout + result.stderr
