import pytest

from harness import images
from harness.internet import Internet
from harness.minter import Minter
from harness.proxy import Proxy
from harness.recorder import Recorder
from harness.servers import Servers
from harness.waiting import wait_for
from network import CLIENTS, HELD, network_policy


@pytest.fixture(scope="session")
def internet(world):
    internet = Internet(world)
    yield internet
    internet.close()


@pytest.fixture(scope="session")
def servers(internet):
    servers = Servers(internet)
    yield servers
    servers.close()


@pytest.fixture(scope="session")
def clients(engine):
    engine.import_image(images.NETWORK, CLIENTS, "ENV SSL_CERT_FILE=/the/images/own")


@pytest.fixture
def recorder(internet):
    internet.looked_up.clear()
    recorder = Recorder(internet)
    yield recorder
    recorder.close()


@pytest.fixture(autouse=True)
def proxies():
    """Afterwards, checks that each survived, and that its workers went with their sandboxes."""
    made = []
    yield made
    for proxy in (p for p in made if p.process.returncode is None):
        wait_for(lambda: not proxy.workers() + proxy.dialers(), "the workers' end")
        assert proxy.stop() == 0, proxy.stderr()
        assert "Sanitizer" not in proxy.stderr() and "runtime error" not in proxy.stderr()
        assert "died of signal" not in proxy.stderr().replace("died of signal 9\n", "")


@pytest.fixture
def new_proxy(proxies, internet, clients, new_broker):
    """For a broker that may not have started yet."""
    def make(broker, *options):
        proxies.append(Proxy(broker, internet, options).start())
        broker.proxy = proxies[-1]
        return broker
    return make


@pytest.fixture
def networked(new_broker, new_proxy):
    """Ana, with a sandbox named "box" on the proxy, under a policy with these changes."""
    def make(*start_options, proxy_options=(), **changes):
        ana = new_proxy(new_broker(network_policy(**changes)), *proxy_options).client("ana")
        ana.ok("start", "--name", "box", *start_options, CLIENTS)
        return ana
    return make


@pytest.fixture
def minting(new_broker, new_proxy, internet):
    """As `networked`, with `name` minted by this shell text. The minter is `broker.minter`."""
    made = []

    def make(script, *start_options, name="API_TOKEN", entry=HELD["API_TOKEN"], options=(),
             **changes):
        broker = new_broker(start=False)
        made.append(minter := Minter(broker, internet, options))
        broker.policy.write_text(network_policy(
            held={name: {**entry, "command": minter.write_command(script)}}, **changes))
        broker.minter = minter.start()
        ana = new_proxy(broker.start()).client("ana")
        ana.ok("start", "--name", "box", "-e", name, *start_options, CLIENTS)
        return ana

    yield make
    for minter in (m for m in made if m.process.returncode is None):
        assert minter.stop() == 0, minter.stderr()
        assert "Sanitizer" not in minter.stderr() and "runtime error" not in minter.stderr()
