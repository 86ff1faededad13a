import json
import os
import re
import shutil
import signal
from contextlib import suppress
from pathlib import Path

import jsonschema
import pytest

from harness import images
from harness.api import Api
from harness.broker import Broker
from harness.browser import Browser
from harness.engine import Engine
from harness.waiting import wait_for
from harness.world import REPO, World, check
from support import Builder, Terminal, own_policy, policy, with_cdi

# The launcher leaves its memory to its exit. harness/broker.py has gangwayd's checked.
os.environ["ASAN_OPTIONS"] = "detect_leaks=0:verify_asan_link_order=0"
# Under nohup, or in a script's background, these are ignored, and our children would inherit that.
signal.signal(signal.SIGHUP, signal.SIG_DFL)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)
signal.signal(signal.SIGINT, signal.default_int_handler)
SCHEMA = jsonschema.Draft202012Validator(json.loads((REPO / "docs/audit.schema.json").read_text()))
MOST_RECORDS_CHECKED = 100
pytest_plugins = ["proxy_fixtures"]


def pytest_unconfigure(config):
    if hasattr(config, "workerinput"):
        return
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    failed = len(stats.get("failed", [])) + len(stats.get("error", []))
    skipped = f", {len(stats['skipped'])} skipped" if "skipped" in stats else ""
    print(f"{len(stats.get('passed', []))} passed, {failed} failed{skipped}")


@pytest.fixture(scope="session")
def world():
    return World()


@pytest.fixture(scope="session")
def busybox(world):
    return images.busybox(world, {f"bin/{name}": (world.build / "probes" / name).read_bytes()
                                  for name in ("probe", "probe32")})


@pytest.fixture(scope="session")
def engine(world, busybox):
    engine = Engine(world)
    engine.import_image(busybox, "busybox")
    # As on a machine that has been up a while, so that not every test begins with a survey.
    first = Broker(world, engine.socket, policy()).start()
    for identity in ("caller", "root"):
        first.client("ana").ok("run", "--user", identity, "busybox", "true")
    world.surveys = {path.name: path.read_bytes() for path in first.dir.glob("run/.survey-*")}
    first.stop()
    yield engine
    engine.close()


@pytest.fixture(scope="session")
def debian(engine):
    engine.import_image(images.DEBIAN, "debian:12")
    return "debian:12"


@pytest.fixture
def new_engine(world, busybox):
    """An engine of the test's own, to configure or to break."""
    made = []

    def make(**options):
        made.append(Engine(world, **options))
        made[-1].import_image(busybox, "busybox")
        return made[-1]

    yield make
    for engine in made:
        engine.close()


@pytest.fixture
def cdi(world, engine):
    with with_cdi(world, engine) as cdi:
        yield cdi


def is_empty(broker, folder):
    """Meanwhile it ends spares, the last of which may still be on their way."""
    if not os.listdir(broker.dir / folder):
        return True
    metrics = broker.client("root")("metrics").stdout
    for user in set(re.findall(r'gangway_spares{user="(\w+)', metrics)):
        broker.client(user).ok("stop", "--all")
    return False


@pytest.fixture
def new_broker(request, world, engine, new_engine):
    """Afterwards, checks that the broker survived, left nothing, and kept a valid log."""
    made = []
    if "cdi" in request.fixturenames:
        request.getfixturevalue("cdi")  # so that it outlasts the brokers that use it

    def make(text=None, socket=None, start=True):
        made.append(Broker(world, socket or engine.socket, text or policy()))
        return made[-1].start() if start else made[-1]

    yield make
    live = [b for b in made if hasattr(b, "process") and b.process.returncode is None]
    for broker in live:
        root = broker.client("root")
        for uid in {sandbox["uid"] for sandbox in root.json("ps", "--all-users", "--json")}:
            root.ok("stop", "--all", "--owner", str(uid))
        if broker.policy.is_file() and b'"spares"' in broker.policy.read_bytes():
            broker.reload(policy())  # or one that was just ordered could come after the look
        for folder in ("run/guests", "run/mounts", "state/sandboxes"):
            wait_for(lambda: is_empty(broker, folder), f"an empty {folder}")
        wait_for(lambda: all("-" in hub.name for hub in broker.dir.glob("run/hubs/*")),
                 "no hub but those of networks")
    left = engine.containers()
    if left and live and request.node.get_closest_marker("faults"):
        # After a fault, a container whose ID the broker never learned waits for the next sweep.
        with suppress(TimeoutError):
            wait_for(lambda: not engine.containers(), "the sweep")
        left = engine.containers()
    for broker in live:
        assert broker.stop() == 0, broker.stderr()
        assert "Sanitizer" not in broker.stderr() and "runtime error" not in broker.stderr()
        if not hasattr(broker, "tampered"):
            broker.client("root").ok("audit", "verify", "--log-dir", broker.logs)
            for record in broker.records()[-MOST_RECORDS_CHECKED:]:
                SCHEMA.validate(record)
    for broker in made:
        for disk in filter(os.path.ismount, broker.dir.glob("state/storage/*/volumes")):
            check("umount", "--lazy", disk)
        shutil.rmtree(broker.dir / "state/storage", ignore_errors=True)
    for user in world.users.values():
        if user.uid and os.listdir(user.home):
            shutil.rmtree(user.home)
            user.own(user.home).chmod(0o700)
    if left:
        engine.docker("rm", "-f", "--volumes", *left)
    if any(os.listdir(broker.dir / "state/images") for broker in made
           if (broker.dir / "state/images").exists()):
        engine.run("rmi", "-f", *engine.layers())
    # Each broker makes a network, and the engine has addresses for only 31.
    engine.docker("network", "prune", "-f")
    assert not left


@pytest.fixture
def broker(new_broker):
    return new_broker()


@pytest.fixture
def ana(broker):
    return broker.client("ana")


@pytest.fixture
def ben(broker):
    return broker.client("ben")


@pytest.fixture
def new_api(new_broker):
    made = []

    def make(client, *options, **more):
        made.append(Api(client, *options, **more).start())
        return made[-1]

    yield make
    for api in made:
        api.close()


@pytest.fixture
def box(ana):
    """Ana, with a running sandbox named "box"."""
    assert ana.ok("start", "--name", "box", "busybox") == "box\n"
    return ana


@pytest.fixture
def audit(broker):
    def run(command, *words, **options):
        return broker.client("audrey").ok("audit", command, "--log-dir", broker.logs, *words,
                                          **options)
    return run


@pytest.fixture(scope="module")
def chromium(world):
    browser = Browser(world.directory("chromium"))
    yield browser
    browser.close()


@pytest.fixture
def browser(chromium):
    """Afterwards, checks that no page threw an error or asked for anything but itself."""
    yield chromium
    assert not chromium.take_complaints()


@pytest.fixture
def project(ana):
    return ana.user.own(ana.home / "projects" / "app")


@pytest.fixture
def mount(new_broker):
    """Mounts on the host for the length of a test."""
    points = []

    def add(*words):
        check("mount", *words)
        points.append(Path(words[-1]))

    yield add
    for point in reversed(points):
        check("umount", "--lazy", point)


@pytest.fixture
def database(world, mount):
    """The machine's /etc/group or /etc/passwd, as a file that the test can rewrite."""
    def open_for_change(name):
        copy = world.directory("etc") / name
        copy.write_text(open(f"/etc/{name}").read())
        mount("--bind", copy, f"/etc/{name}")
        return copy
    return open_for_change


@pytest.fixture
def preload_library(world):
    return shutil.copy(world.build / "probes" / "preload.so", world.directory("lib"))


@pytest.fixture
def preloaded(preload_library, new_broker):
    def make(*options, **variables):
        settings = [f"{name}={value}" for name, value in variables.items()]
        broker = new_broker(start=False)
        broker.options = options
        return broker.start(["env", f"LD_PRELOAD={preload_library}", *settings])
    return make


@pytest.fixture(params=["bash", "sh"])
def term(request, ana, debian):
    return Terminal(ana, debian if request.param == "bash" else "busybox")


@pytest.fixture
def bash(ana, debian):
    return Terminal(ana, debian)


@pytest.fixture
def ash(ana):
    return Terminal(ana, "busybox")


@pytest.fixture
def new_builder(new_broker):
    """Ana, who may have images of her own under a policy with these changes."""
    return lambda **changes: Builder(new_broker(own_policy(**changes)).client("ana"))


@pytest.fixture
def builder(new_builder):
    return new_builder()
