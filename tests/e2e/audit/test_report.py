"""An auditor's jobs with the report, in Chromium."""

import re
import shutil
import subprocess

import pytest

from harness import big_log
from support import SECRET, in_box, instrumented, policy

NAMES = [f"SERVICE_{number}_ACCESS_TOKEN" for number in range(70)]
PADDED = f"echo hi{' ' * 8200}; touch /tmp/x"
COLOURS = "['backgroundColor', 'color'].map(name => getComputedStyle(document.body)[name])"


def page_of(broker, *words, folder=None):
    root = broker.client("root")
    page = broker.world.directory("page") / "report.html"
    root.ok("audit", "report", "--log-dir", folder or broker.logs, "-o", page, *words)
    return page


@pytest.fixture
def history(new_broker):
    broker = new_broker(policy(env={"credentials": ["GITHUB_TOKEN", *NAMES]}))
    ana, ben = broker.client("ana"), broker.client("ben")
    ana.ok("start", "--name", "box", "--network", "bridge", "-e", f"GITHUB_TOKEN={SECRET}",
           "busybox")
    for script in ("echo benchmark", "exit 1", "exit 127", "exit 12", PADDED):
        in_box(ana, script)
    ana.ok("stop", "box")
    ben.ok("run", "--name", "many", *(f"-e{name}=v" for name in NAMES), "busybox", "true")
    ben("run", "-e", "AWS_SECRET=x1y2z3", "debian:12", "env")
    ana("run", "alpine", "true")
    return broker


def column(browser, table, heading):
    return [row[heading] for row in browser.rows(table)]


def brightness(colour):
    return sum(map(int, re.findall(r"\d+", colour)[:3])) / 3


def test_who_was_given_what_and_what_was_refused(history, browser):
    page = page_of(history)
    assert not re.search(r"https?:|src=", page.read_text()) and page.stat().st_mode & 0o077 == 0
    browser.open(page)
    assert browser.text("#totals").split("\n")[2:12] == [
        "2", "users", "2", "sandboxes", "6", "commands", "71", "credential forwards", "2",
        "denials"]
    first = browser.rows("credentials")[0]
    assert [first[key] for key in ("Credential", "User", "How", "Network")] == [
        "GITHUB_TOKEN", "ana", "exposed", "bridge: anywhere"]
    browser.click("#credentials a")
    sandbox, = browser.rows("sandboxes")
    assert (sandbox["Sandbox"], sandbox["Network"], sandbox["Credentials"]) == (
        "box\nbusybox:latest", "bridge", "GITHUB_TOKEN (exposed)")

    browser.search("ben denied")
    (refusal,), (record,) = browser.rows("refusals"), browser.rows("records")
    assert refusal["Asked for"] == "run\nimage debian:12\nnot given: AWS_SECRET\nenv"
    assert refusal["Why"].startswith("env-not-allowed\nprofile 'agent' does not let AWS_SECRET")
    assert record["Given"] == ""


def test_search_is_by_field_and_exact(history, browser):
    browser.open(page_of(history))
    for words, results in [
            ("exited 1", ["exited 1"]), ("status:12", ["exited 12"]), ("bench*", ["exited 0"]),
            ("bench", []), ('command:"exit 127"', ["exited 127"]), ("is:cut", ["exited 0"]),
            ("network:bridge is:failed -status:1", ["exited 12", "exited 127"]),
            ("image:alpine", ["deny: image-not-allowed"]),
            ("debian:12 -image:alpine", ["deny: env-not-allowed"]),
            ("credential:service_7_access_token", ["exited 0"]), ("until:2020", [])]:
        browser.search(words)
        assert column(browser, "records", "Result") == results, words
    browser.search("is:nonsense")
    assert "is: takes denied" in browser.text("#filtered")
    browser.search("user:ana")
    browser.ask("""const menu = document.querySelector('[name=status]');
        menu.value = '127'; menu.dispatchEvent(new Event('change'))""")
    assert browser.text("#filtered") == "Filtered by: user:ana status:127"
    assert column(browser, "records", "Result") == ["exited 127"]


def test_a_sandboxs_story_is_in_order_with_each_status(history, browser):
    browser.open(page_of(history))
    browser.click("#sandboxes a", "box")
    rows = browser.rows("story-records")
    assert [(row["Event"], row["Result"]) for row in rows] == [
        ("start", "allow"), *(("exec", f"exited {n}") for n in (0, 1, 127, 12, 0)),
        ("stop", "stopped")]
    assert rows[2]["Detail"] == "sh -c 'exit 1'" and "bridge" in browser.text("#story-facts")
    assert re.fullmatch(r"CUT: 67 of 8227 bytes.*\nsh -c 'echo hi\[\d+ blanks\]\[cut: 67 bytes\]"
                        r"\[\d+ blanks\]; touch /tmp/x'", rows[5]["Detail"])
    browser.click("#back")
    assert len(browser.rows("sandboxes")) == 2 and browser.ask("byId('story').hidden")


def test_it_says_what_is_unsigned_and_what_was_touched(world, history, browser):
    def banner(folder=None):
        browser.open(page_of(history, folder=folder))
        return (browser.ask("document.querySelector('#verification div').className"),
                browser.text("#verification p"))

    history.stop()
    assert banner()[0] == "whole" and "all are signed" in banner()[1]
    history.start().client("ana").ok("run", "busybox", "true")
    kind, words = banner()
    assert kind == "unsigned" and "the last 5 are NOT YET SIGNED" in words
    browser.click("#verification a")
    assert column(browser, "records", "Event") == ["stop", "run", "policy", "broker-start"]
    assert all("unsigned" in cell for cell in column(browser, "records", "Record"))

    copy = shutil.copytree(history.logs, world.directory("copy") / "log")
    log = copy / "audit.jsonl"
    log.write_text(log.read_text().replace("exit 127", "exit 128"))
    kind, words = banner(copy)
    assert kind == "broken" and re.match(r"NOT WHOLE: record \d+ was changed", words)
    browser.search("command:128")
    assert "not whole" in browser.rows("records")[0]["Record"]


def test_the_summaries_follow_the_search_and_the_place_is_kept(history, browser):
    browser.open(page_of(history), 800)
    assert "The head also counts 6 exits" in browser.text("#records")
    for words, names in [("sandbox:box", ["GITHUB_TOKEN"]), ("github", ["GITHUB_TOKEN"]),
                         ("status:127", ["GITHUB_TOKEN"]), ("sandbox:nobody", []),
                         ("sandbox:many credential:service_7_*", ["SERVICE_7_ACCESS_TOKEN"])]:
        browser.search(words)
        assert column(browser, "credentials", "Credential") == names, words
    browser.search("token")
    browser.click("#credentials button")
    browser.click("#sandboxes a", "box")
    browser.click("#back")
    assert browser.ask("document.activeElement.innerText") == "box"
    assert 0 <= browser.ask("document.activeElement.getBoundingClientRect().top") < browser.ask(
        "innerHeight") < browser.ask("scrollY")
    assert len(browser.rows("credentials")) == 71


def test_a_credential_is_followed_into_an_image_and_its_sandboxes(builder, browser):
    broker = builder.broker
    builder.save("mine", "true", "-e", f"NPM_TOKEN={SECRET}")
    builder.client.ok("run", "--name", "heir", "mine", "true")
    builder.client.ok("run", "--name", "apart", "busybox", "true")
    for options, words in [(["--env", "NPM_TOKEN"], ""), ([], "credential:NPM_TOKEN")]:
        browser.open(page_of(broker, *options))
        if words:
            browser.search(words)
        assert column(browser, "credentials", "How") == [
            "exposed", "may be in an image", "may be in the sandbox's image"]
        assert "save" in column(browser, "records", "Event")
        assert column(browser, "sandboxes", "Credentials") == [
            "NPM_TOKEN (may be in its image)", "NPM_TOKEN (exposed)"]
    table = broker.client("audrey").ok("audit", "credentials", "--log-dir", broker.logs)
    assert re.search(r"NPM_TOKEN +image .*mine:latest", table) and "from-image" in table


def test_broken_logs_of_several_machines_fit_a_phone(world, history, new_broker, browser):
    other = new_broker(start=False)
    other.options = ("--machine", "a-long-name-" * 5 + "end")
    other.start().client("ben").ok("run", "-e", f"NPM_TOKEN={SECRET}", "busybox", "true")
    copy = shutil.copytree(history.logs, world.directory("copy") / "log")
    log = copy / "audit.jsonl"
    log.write_text(log.read_text().replace("exit 127", "exit 128\n") + '{"seq":')
    browser.open(page_of(history, "--log-dir", other.logs, folder=copy), 320)
    assert "NOT WHOLE" in browser.text("#verification")
    for words in ("npm", "sandbox:box", "is:unsigned"):
        browser.search(words)
        assert browser.rows("credentials")
        assert browser.ask("document.documentElement.scrollWidth") <= 320
    browser.click("#sandboxes a")
    assert browser.ask("document.documentElement.scrollWidth") <= 320


def test_a_phone_and_a_dark_theme(history, browser):
    page = page_of(history)
    for width in (320, 800, 1100):
        browser.open(page, width)
        browser.click("#credentials button")
        assert len(browser.rows("credentials")) == 71
        for _ in ("the report", "a story"):
            assert browser.ask("document.documentElement.scrollWidth") <= width
            browser.ask("document.querySelector('#sandboxes a').click()")
    browser.open(page)
    # No name is broken over lines.
    assert browser.ask("""[...document.querySelectorAll('#credentials td:first-child span')].every(
        name => name.offsetHeight < 30)""")
    light = [brightness(colour) for colour in browser.ask(COLOURS)]
    browser.open(page, scheme="dark")
    dark = [brightness(colour) for colour in browser.ask(COLOURS)]
    assert light[0] > 200 > 60 > light[1] and dark[1] > 200 > 60 > dark[0]
    browser.click("#theme")
    assert [brightness(colour) for colour in browser.ask(COLOURS)] == light


def test_the_timeline_fits_and_the_printed_form_holds_what_was_filtered(world, broker, browser):
    folder = world.directory("log")
    big_log.write(folder, 4000)
    browser.open(page_of(broker, folder=folder))
    assert "Each bar is 12 hours" in browser.text("#scale") and "UNSIGNED" in browser.text("body")
    browser.search("status:1")
    count = (folder / "audit.jsonl").read_text().count('"status":1')
    assert count > 100 and f"25 of {count} records" in browser.text("#records")
    printed = browser.printed()
    assert printed.count("exited 1") == count and "exited 0" not in printed
    assert "Filtered by: status:1" in printed and len(browser.rows("records")) == 25

    # The same records, in seven minutes.
    log = folder / "audit.jsonl"
    seconds = iter(range(4000))
    log.write_text(re.sub(r"2026-\d\d-\d\dT[\d:]+", lambda _: "2026-01-05T09:%02d:%02d" % divmod(
        next(seconds) * 420 // 4000, 60), log.read_text()))
    browser.open(page_of(broker, folder=folder))
    assert browser.text("#axis").split() == [
        "2026-01-05", "09:00:00", "UTC", "2026-01-05", "09:07:00", "UTC"]
    assert browser.ask("byId('timeline').children.length") == 42
    browser.click("#timeline > div:nth-child(7)")
    assert {time[:-1] for time in column(browser, "records", "Time (UTC)")} == {
        "2026-01-05 09:01:0"}


def test_a_million_records(world, broker, browser):
    folder = world.directory("log")
    big_log.write(folder, 1000000)
    result = subprocess.run(["time", "-f", "%M", world.bin / "gangway", "audit", "report",
                             "--log-dir", folder, "-o", folder / "page.html"],
                            stderr=subprocess.PIPE, check=True)
    assert int(result.stderr) < 64 << 10 or instrumented(world)
    assert (folder / "page.html").stat().st_size < 16 << 20
    last = re.findall(r"step-\d+-\d+", subprocess.check_output(
        ["tail", "-n", "200", folder / "audit.jsonl"], text=True))[0]
    (folder / "audit.jsonl").unlink()
    browser.open(folder / "page.html")
    assert browser.text("#totals").startswith("1,000,000\nrecords")
    for table in ("records", "refusals", "sandboxes"):
        assert re.search(r"This page holds (only )?the latest", browser.text(f"#{table}"))
    browser.search("user:* status:1")
    assert browser.rows("sandboxes")
    browser.search(last)
    assert column(browser, "records", "Detail") == [f"make {last}"]
    browser.click("#records a")
    assert f"make {last}" in column(browser, "story-records", "Detail")
