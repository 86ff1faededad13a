"""A spare on the proxy: it has its worker, and no held value until it is taken."""

import signal

from harness.waiting import wait_for
from network import CLIENTS, TOKEN, network_policy
from support import SECRET, refused, sh, spares, taken, with_spare

FETCH = 'curl -sS -H "Authorization: Bearer $API_TOKEN" https://api.test'


def test_a_held_credential_reaches_a_spare_only_when_it_is_taken(recorder, new_broker, new_proxy):
    ana = new_proxy(new_broker(network_policy(spares=1))).client("ana")
    spare = with_spare(ana, *TOKEN, image=CLIENTS)
    assert sh(ana, FETCH, image=CLIENTS) == "ok" and taken(ana, spare)
    spare, = spares(ana, 1)
    assert sh(ana, FETCH, "--name", "job", *TOKEN, image=CLIENTS) == "ok" and taken(ana, spare)
    assert [r.field("Authorization").strip() for r in recorder.requests] == ["Bearer",
                                                                             f"Bearer {SECRET}"]
    use, = ana.broker.records(event="use")
    assert (use["sandbox"], use["sandbox_id"]) == ("job", spare["id"][:12])


def test_a_spare_is_no_way_round_a_proxy_that_is_down(new_broker, new_proxy):
    ana = new_proxy(new_broker(network_policy(spares=1))).client("ana")
    with_spare(ana, image=CLIENTS)
    ana.broker.proxy.stop()
    refused(ana("run", CLIENTS, "true"), "proxy-unavailable")


def test_a_spare_outlasts_a_restart_of_the_proxy(recorder, new_broker, new_proxy):
    ana = new_proxy(new_broker(network_policy(spares=1))).client("ana")
    with_spare(ana, image=CLIENTS)
    ana.broker.proxy.stop()
    new_proxy(ana.broker)
    assert sh(ana, FETCH, *TOKEN, image=CLIENTS) == "ok"
    assert recorder.requests[0].field("Authorization") == f"Bearer {SECRET}"


def test_a_spares_worker_ends_with_the_broker(new_broker, new_proxy):
    broker = new_proxy(new_broker(network_policy(spares=1)))
    with_spare(broker.client("ana"), image=CLIENTS)
    wait_for(lambda: len(broker.proxy.workers()) == 1 and broker.records(event="stop"), "just one")
    broker.stop(signal.SIGKILL)
    wait_for(lambda: not broker.proxy.workers() + broker.proxy.dialers(), "the worker's end")
    broker.start()
