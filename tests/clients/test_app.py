"""PostgreSQL, Redis and nginx, with an app that uses them. tests/vm/ runs it through a reboot."""

import shutil
import signal
import subprocess

from harness import images
from harness.waiting import wait_for
from harness.world import REPO
from support import SECRET, app_policy, docker_of

PORT = 18080


def test_the_data_survive_stop_rm_and_a_killed_broker(engine, new_broker):
    engine.import_image(images.DATABASE, "test/database")
    broker = new_broker(app_policy(env={"credentials": ["PGPASSWORD"]},
                                   own_images={"count": 20, "size": "1g"}))
    ana = broker.client("ana")
    docker, folder = docker_of(ana), shutil.copytree(REPO / "tests/app", ana.home / "app")

    def run(*words):
        result = ana.shell(f'PATH={broker.bin}/docker-bin:$PATH {folder}/run {" ".join(words)}',
                           env={"PGPASSWORD": SECRET})
        assert result.returncode == 0, result.stderr

    def visit():
        return wait_for(lambda: subprocess.run(["busybox", "wget", "-qO-", f"127.0.0.1:{PORT}"],
                                               **ana.options()).stdout, "the page").split()

    run("build")
    run("up", str(PORT))
    assert visit() == ["1", "1"]
    users = {row.split()[0] for name in ("db", "cache", "app", "web")
             for row in docker.ok("top", name).splitlines()[1:]}
    assert users == {"root", "postgres", "redis", "nobody", "www-data"}
    wrong = docker("run", "--rm", "--network", "shop", "-e", "PGPASSWORD=wrong-one",
                   "test/database", "psql", "-h", "db", "-U", "postgres", "-c", "select")
    assert "password authentication failed" in wrong.stderr
    run("stop")
    assert "received fast shutdown request" in docker("logs", "db").stderr
    assert docker.ok("wait", "db", "cache", "web") == "0\n0\n0\n"
    run("start")
    assert visit() == ["2", "2"]
    broker.stop(signal.SIGKILL)
    broker.start()
    assert visit() == ["3", "3"]
    run("stop")
    run("rm")
    run("up", str(PORT))
    assert visit() == ["4", "4"] and "recovery" not in docker("logs", "db").stderr
    assert sorted(docker.ok("volume", "ls", "-q").split()) == ["cache", "db"]
