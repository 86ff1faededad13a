"""Secrets in a mount, in a build's context, or typed into a command."""

import base64
import json

import pytest

from checkouts import Checkout
from harness.waiting import wait_for
from network import CLIENTS, TOKEN, network_policy, secret_file
from support import SECRET, Builder, refused, rows_of

PASSWORD = "correct-horse-9"
DOTENV = f"# the app's\nAPI_TOKEN={SECRET}\nDB_PASSWORD={PASSWORD}\nPORT=8080\n"
CALL = '. ./.env; curl -sS -H "Authorization: Bearer $API_TOKEN" https://api.test'
OWN_IMAGES = {"own_images": {"count": 10, "size": "1g"}}


def encoded(text):
    return base64.b64encode(text.encode()).decode()


class Project:
    def __init__(self, client):
        self.client, self.broker = client, client.broker
        self.path = client.user.own(client.home / "projects" / "app")

    def write(self, name, text):
        return self.client.user.own(self.path / name, text)

    def run(self, script, *options, **kwargs):
        result = self.client("run", "--mount-cwd", *options, CLIENTS, "sh", "-c", script,
                             cwd=self.path, **kwargs)
        assert result.returncode == 0, result.stderr
        return result

    def found(self):
        return {(found["path"].removeprefix(f"{self.path}/"), found["name"], found["kind"])
                for record in self.broker.records() for found in record.get("secrets", [])}

    def audit(self, command, *words, **options):
        return self.broker.client("audrey").ok("audit", command, "--log-dir", self.broker.logs,
                                               *words, **options)

    def trace(self, value):
        return json.loads(self.audit("trace", "--json", input=value))

    def log(self):
        return (self.broker.logs / "audit.jsonl").read_text()


@pytest.fixture
def new_app(new_broker, new_proxy):
    return lambda **changes: Project(new_proxy(new_broker(network_policy(**changes))).client("ana"))


@pytest.fixture
def app(new_app):
    return new_app()


@pytest.mark.parametrize("options", [(), TOKEN, ("--user", "root"), ("--unguarded",)])
def test_an_app_that_loads_its_dotenv_works_and_never_has_the_value(app, recorder, options):
    dotenv = app.write(".env", DOTENV)
    before = dotenv.stat()
    seen = app.run(f"cat .env; {CALL}; grep -r {SECRET[:-1]} .; true", *options).stdout
    assert SECRET not in seen and "API_TOKEN=gangway_held_" in seen and seen.endswith("8080\nok")
    assert recorder.requests[0].field("Authorization") == f"Bearer {SECRET}"
    assert dotenv.read_text() == DOTENV and dotenv.stat().st_ctime_ns == before.st_ctime_ns
    assert app.found() == {(".env", "API_TOKEN", "held"), (".env", "DB_PASSWORD", "exposed")}
    held = app.trace(SECRET)
    assert not held["exposures"] and len(held["held"]) == 1
    assert SECRET not in app.log() and PASSWORD not in app.log()


def test_every_view_knows_of_an_exposed_secret(app):
    dotenv = str(app.write(".env", DOTENV))
    app.client.ok("start", "--name", "box", "--mount-cwd", CLIENTS, cwd=app.path)
    exposure, = app.trace(PASSWORD)["exposures"]
    assert (exposure["sandbox"], exposure["files"]) == ("box", [f"DB_PASSWORD in {dotenv}"])
    assert dotenv in app.audit("trace", input=PASSWORD) and PASSWORD not in app.log()
    row, = [row for row in rows_of(app.audit("credentials", "--csv")) if row["kind"] == "in-file"]
    assert (row["credential"], row["paths"]) == ("DB_PASSWORD", dotenv)
    assert "DB_PASSWORD" in app.client.ok("ps")
    page = app.broker.client("audrey").home / "report.html"
    app.audit("report", "-o", page)
    assert "DB_PASSWORD" in page.read_text() and dotenv in page.read_text()


FILES = {
    "crlf": (".env", "\ufeffexport API_TOKEN = '{}' # mine\r\n"),
    "another-name": ("web/.env.local", "GH_PAT={}\n"),
    "comment": ("prod.env", "# API_TOKEN={}\n"),
    "npmrc": (".npmrc", "//api.test/:_authToken={}\n"),
    "netrc": (".netrc", "machine api.test\n  login ana\n  password {}\n"),
    "pypirc": (".pypirc", "[own]\nrepository = https://api.test/\npassword = {}\n"),
    "remote": (".git/config", '[remote "origin"]\n\turl = https://ana:{}@api.test/r.git\n'),
}


def test_each_usual_file_is_masked_or_on_record(app):
    for number, (name, text) in enumerate(FILES.values()):
        app.write(f"held/{name}", text.format(SECRET))
        app.write(f"other/{name}", text.replace("API_TOKEN", "A_TOKEN").replace("GH_PAT", "GH_KEY")
                  .replace("api.test", "other.test").format(f"{PASSWORD}-{number}-0a1b2c3d"))
    seen = app.run("find . -type f | xargs cat", *TOKEN).stdout
    assert SECRET not in seen and seen.count("gangway_held_") == seen.count(PASSWORD) == len(FILES)
    assert {(path, kind) for path, _, kind in app.found()} == {
        (f"{folder}/{name}", kind) for name, _ in FILES.values()
        for folder, kind in (("held", "held"), ("other", "exposed"))}
    for number in range(len(FILES)):
        assert app.trace(f"{PASSWORD}-{number}-0a1b2c3d")["exposures"]


def test_a_login_in_base64_is_masked_and_still_works(app, recorder):
    app.write(".npmrc", f"//api.test/:_auth={encoded(f'ana:{SECRET}')}\n")
    seen = app.run('curl -sS -H "Authorization: Basic $(cut -d= -f2- .npmrc)" https://api.test\n'
                   "cut -d= -f2- .npmrc | base64 -d").stdout
    assert seen.startswith("okana:gangway_held_")
    assert recorder.requests[0].field("Authorization") == f"Basic {encoded(f'ana:{SECRET}')}"


def test_git_works_with_a_token_in_its_remote(app, recorder):
    checkout = Checkout(app.client, app.path)
    checkout.host(f"git remote add origin https://ana:{SECRET}@api.test/r.git")
    recorder.routes["/r.git/info/refs"] = lambda r: r.answer(b"") if r.field(
        "Authorization") else r.answer(b"", "401 No", "WWW-Authenticate: Basic\r\n")
    seen = app.run("""git ls-remote; git remote -v; git checkout -qb topic
        git -c user.name=a -c user.email=a@b commit -q --allow-empty -m two""").stdout
    assert SECRET not in seen and "gangway_held_" in seen
    assert recorder.requests[-1].field("Authorization") == f"Basic {encoded(f'ana:{SECRET}')}"
    assert SECRET in checkout.host("git remote -v") and "two" in checkout.host("git log")


def test_no_other_way_to_the_file_shows_the_value(app):
    dotenv = app.write("config/real", DOTENV)
    (app.path / ".env").symlink_to("config/real")
    seen = app.run("cat .env config/real /again/config/real /one; ln config/real l\n"
                   "mv config/real m; mv config moved; cat l m moved/real; true",
                   "-v", f"{app.path}:/again:ro", "-v", f"{dotenv}:/one").stdout
    assert SECRET not in seen and seen.count("gangway_held_") == 5


def test_with_no_proxy_it_is_still_masked_and_the_user_is_told(app):
    app.write(".env", DOTENV)
    result = app.run("cat .env", "--network", "none")
    assert SECRET not in result.stdout and "placeholder for API_TOKEN in" in result.stderr


def test_the_administrators_credential_is_masked_too(new_broker, new_proxy):
    broker = new_broker(start=False)
    broker.policy.write_text(network_policy(held={"API_TOKEN": {
        "hosts": ["api.test"], "file": str(secret_file(broker, SECRET))}}))
    app = Project(new_proxy(broker.start()).client("ana"))
    app.write(".env", DOTENV)
    assert SECRET not in app.run("cat .env", "-e", "API_TOKEN").stdout


def test_what_the_owner_adds_later_is_on_record_and_a_held_value_ends_the_sandbox(app):
    app.client.ok("start", "--name", "box", "--mount-cwd", CLIENTS, cwd=app.path)
    app.client.shell(f"echo DB_PASSWORD={PASSWORD} >.env", cwd=app.path)
    wait_for(app.found, "the record")
    assert app.trace(PASSWORD)["exposures"] and not app.broker.records(event="stop")
    app.client.shell(f"echo API_TOKEN={SECRET} >>.env", cwd=app.path)
    assert wait_for(lambda: app.broker.records(event="stop"), "the end")[0]["cause"] == "guard"
    assert app.trace(SECRET)["exposures"]


def test_the_record_says_when_the_search_stopped_short(app):
    app.write(".env", DOTENV)
    app.run("true")
    app.write(".env.large", "A=1\n" * 100000)
    app.run("true")
    assert [r.get("search_stopped_short") for r in app.broker.records(event="run")] == [None, True]
    assert "stopped short" in app.audit("trace", input=PASSWORD)


def test_a_test_suites_dummy_is_left_as_it_is(app):
    text = app.write(".env.test", "API_TOKEN=test\nNODE_ENV=test\n").read_text()
    assert app.run("cat .env.test").stdout == text


def test_a_masked_file_is_not_roots_and_many_names_are_bounded(app):
    app.write(".env", DOTENV + "".join(f"N{n}_PASSWORD=secret{n}\n" for n in range(100)))
    app.client.ok("start", "--name", "box", "--mount-cwd", CLIENTS, cwd=app.path)
    assert app.client.ok("exec", "box", "stat", "-c%u", ".env") == f"{app.client.user.uid}\n"
    names = app.client.json("ps", "--json")[0]["credentials"]
    assert len(names) < 40 and "file:(others)" in names and len(app.found()) == 102


def test_settings_and_examples_are_no_secrets(app):
    app.write(".env", "MAX_TOKENS=4096\nKEY_PATH=/etc/key.pem\nDB_PASSWORD=${OTHER}\nAPI_TOKEN=\n")
    app.write(".env.example", "API_TOKEN=your-token-here\nDB_PASSWORD=changeme\n")
    assert "gangway_held" not in app.run("cat .env*; echo A=1 >>.env").stdout
    assert app.found() == set()


@pytest.mark.parametrize("text", ["github.com:\n    oauth_token: {}\n    user: ana\n", "{}\n"])
def test_a_credential_files_secrets_are_traced(app, text):
    path = app.client.user.own(app.client.home / ".config/gh/hosts.yml", text.format(PASSWORD))
    app.client.ok("run", "--credential-file", path, CLIENTS, "true")
    assert app.trace(PASSWORD)["exposures"][0]["files"][0].endswith(f" in {path}")


def test_a_build_copies_a_placeholder_that_works_later(new_app, recorder):
    app = new_app(**OWN_IMAGES)
    builder = Builder(app.client)
    builder.write({".env": DOTENV})
    result = builder.build(f"FROM {CLIENTS}\nWORKDIR /app\nCOPY . /app\nRUN cat .env\n")
    seen = builder.sh(f"cat .env; {CALL}", *TOKEN)
    assert SECRET not in seen + result.stdout + result.stderr and "gangway_held_" in seen
    assert recorder.requests[0].field("Authorization") == f"Bearer {SECRET}"
    assert not app.trace(SECRET)["images"] and app.trace(PASSWORD)["images"]
    assert (builder.context / ".env").read_text() == DOTENV and "DB_PASSWORD" in result.stderr
    (builder.context / "settings").symlink_to(".env")
    builder.build(f"FROM {CLIENTS}\nCOPY settings /a\nRUN --mount=src=settings,dst=/m cp /m /b")
    assert SECRET not in builder.sh("cat /a /b")


@pytest.mark.parametrize("argument, code", [
    ("AWS_SECRET_ACCESS_KEY", "env-not-allowed"), (f"DB_PASS={SECRET}", "env-not-allowed"),
    (f"VERSION={SECRET}", "held-value-typed")])
def test_a_build_argument_is_judged_as_a_variable_is(new_app, argument, code):
    app = new_app(**OWN_IMAGES)
    result = Builder(app.client)(f"FROM busybox\nARG {argument.split('=')[0]}\nRUN env\n",
                                 "--build-arg", argument,
                                 env={"AWS_SECRET_ACCESS_KEY": SECRET, "API_TOKEN": SECRET})
    assert SECRET not in refused(result, code) + result.stdout + app.log()
    assert [r["reason"] for r in app.broker.records(decision="deny")] == [code]
    assert not app.broker.records(decision="allow")


@pytest.mark.parametrize("line", [
    'run -e API_TOKEN busybox sh -c "echo $API_TOKEN"', 'run busybox echo "a=$API_TOKEN"',
    "run -e NPM_TOKEN=$API_TOKEN busybox true", 'exec box echo "$API_TOKEN"',
    'term --image busybox "echo $API_TOKEN"'])
def test_a_held_value_that_the_shell_expanded_is_refused(app, line):
    app.client.ok("start", "--name", "box", *TOKEN, "busybox")
    result = app.client.shell(f"$GANGWAY {line}", env={"API_TOKEN": SECRET})
    assert "single quotes" in refused(result, "held-value-typed") and not result.stdout
    assert SECRET not in result.stderr + app.log()
    assert not app.trace(SECRET)["exposures"]


def test_so_is_one_that_only_the_sandboxs_proxy_has(app):
    app.client.ok("start", "--name", "box", *TOKEN, "busybox")
    for words in (["box", "echo", SECRET], ["-w", f"/{SECRET}", "box", "true"],
                  ["-d", "--job", SECRET, "box", "true"]):
        refused(app.client("exec", *words), "held-value-typed")
    for words in (["--name", SECRET], ["-v", f"{app.client.home}/projects:/{SECRET}"]):
        refused(app.client("run", *TOKEN, *words, "busybox", "true"), "held-value-typed")
    assert SECRET not in app.log()
