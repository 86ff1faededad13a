"""A long-running Node process and a Python one keep their held key through our restarts."""

import os
import signal
import subprocess

import pytest

from harness.waiting import wait_for
from network import TOKEN, curl
from support import SECRET, children

# Each reads its roots and its key once, keeps its connection, and tries again after an error.
AGENTS = {"node": ["node", "-e", """
const https = require("https"), agent = new https.Agent({keepAlive: true});
const headers = {"Api-Key": process.env.API_TOKEN}, again = () => setTimeout(ask, 50);
const ask = () => https.get("https://api.test/node", {agent, headers}, answer =>
    answer.on("error", () => {}).on("close", again).resume()).on("error", again);
ask();"""], "python": ["python3", "-c", """
import http.client, os, ssl, time
server = http.client.HTTPSConnection("api.test", context=ssl.create_default_context(), timeout=20)
while not time.sleep(0.05):
    try:
        server.request("GET", "/python", headers={"Api-Key": os.environ["API_TOKEN"]})
        server.getresponse().read()
    except (OSError, http.client.HTTPException):
        server.close()"""]}


def kill_a_helper(broker, name):
    """The broker ends with some of its helpers, and then systemd would start it again."""
    os.kill(children(broker.process)[name], signal.SIGKILL)
    assert broker.process.wait(30) == 1
    broker.start()


def restart(service, signum):
    service.stop(signum)
    service.start()


MISHAPS = {
    "worker": lambda broker: os.kill(broker.proxy.workers()[0], signal.SIGKILL),
    "dialer": lambda broker: os.kill(broker.proxy.dialers()[0], signal.SIGKILL),
    "link": lambda broker: os.kill(broker.proxy.links()[0], signal.SIGKILL),
    "proxy": lambda broker: restart(broker.proxy, signal.SIGKILL),
    "broker": lambda broker: restart(broker, signal.SIGKILL),
    "proxy, after the broker": lambda broker: restart(broker.proxy, signal.SIGKILL),
    "logger": lambda broker: kill_a_helper(broker, "gangway-logger"),
    # As the package does it, with no pause between.
    "upgrade": lambda broker: [restart(part, signal.SIGTERM) for part in (broker.proxy, broker)],
    "second upgrade": lambda broker: MISHAPS["upgrade"](broker),
}


def test_they_go_on_through_each_kill_and_an_upgrade(recorder, networked):
    ana = networked(*TOKEN)
    for name, words in AGENTS.items():
        ana.ok("exec", "-d", "--job", name, "box", *words)

    def both_get_through(after):
        recorder.requests.clear()
        wait_for(lambda: all(sum(r.target == f"/{name}" for r in list(recorder.requests)) >= 3
                             for name in AGENTS), f"both agents after the {after}", 60)
        assert {request.field("Api-Key") for request in list(recorder.requests)} == {SECRET}

    both_get_through("start")
    for name, mishap in MISHAPS.items():
        mishap(ana.broker)
        both_get_through(name)
    assert ana.json("ps", "--json")[0]["lost_credentials"] == []
    assert subprocess.run(["grep", "-rlF", "-D", "skip", "--exclude-dir=hubs", SECRET,
                           ana.broker.dir]).returncode == 1


@pytest.mark.parametrize("signum", [signal.SIGTERM, signal.SIGKILL])
def test_ps_says_which_value_was_lost_with_both_services(recorder, networked, signum):
    ana = networked(*TOKEN)
    ana.broker.stop(signum)
    restart(ana.broker.proxy, signum)
    ana.broker.start()
    wait_for(lambda: ana.json("ps", "--json")[0]["lost_credentials"] == ["API_TOKEN"], "the news")
    assert "lost the value of API_TOKEN for 'box'" in ana("ps").stderr
    ana.ok("exec", *TOKEN, "box", "true")
    assert curl(ana, '-H "Api-Key: $API_TOKEN" https://api.test').stdout == "ok"
    wait_for(lambda: not ana("ps").stderr, "the end of the warning")
