"""Volumes, networks and stopped containers under the package's units, and tests/app on them."""

import re
import shutil

import pytest

from harness import images
from harness.world import REPO
from server import set_policy

APP = {"images": ["busybox", "test/database"], "user": ["image"], "network": ["none"],
       "volumes": {"count": 5, "size": "128m"}, "networks": 2, "stopped": {"count": 6},
       "own_images": {"count": 20, "size": "1g"}, "env": {"credentials": ["PGPASSWORD"]},
       "limits": {"idle": "1h", "memory": "400m", "timeout": "30m"},
       "capabilities": ["CHOWN", "DAC_OVERRIDE", "FOWNER", "SETUID", "SETGID", "KILL"]}
AS_DOCKER = "export PATH=/usr/libexec/gangway/docker-bin:$PATH PGPASSWORD=only-for-this-test; "
PAGE = "busybox wget -qO- 127.0.0.1:18080"


@pytest.fixture
def ana(vm):
    set_policy(vm, **APP)
    yield lambda script: vm.ok(AS_DOCKER + script, "ana")
    vm.ok("gangway stop --all --owner ana; for kind in container volume network; do "
          "gangway $kind rm --all --owner ana; done; gangway rmi --all --owner ana")
    set_policy(vm)


def test_a_volume_a_network_and_a_stopped_container(vm, ana):
    ana("docker network create net; docker run -d --name web --network net -v v:/v busybox sh -c "
        "'echo run >>/kept; cp /kept /v/index.html; chown 7 /v/index.html; exec httpd -f -h /v'; "
        "docker stop -t 100 web; docker start web")
    vm.ok("systemctl restart gangway")
    vm.until(AS_DOCKER + "docker run --rm --network net busybox wget -qO- web | grep -c run | "
             "grep -x 2", "ana")
    fill = "docker exec web sh -c 'dd if=/dev/zero of=/v/all bs=1M; du -m /v/all' | cut -f1"
    assert 100 < int(ana(fill)) <= 128
    set_policy(vm, **{**APP, "volumes": {"count": 5, "size": "256m"}})
    ana("docker volume create more")
    assert 200 < int(ana(fill)) <= 256


def user_unit():
    """As the manual shows it."""
    return re.search(r"```ini\n(.*?)```", (REPO / "docs/services.md").read_text(), re.S)[1]


def test_slow_the_app_survives_an_upgrade_and_a_reboot(vm, ana):
    shutil.copy(images.DATABASE, vm.share)
    shutil.copytree(REPO / "tests/app", vm.share / "app", dirs_exist_ok=True)
    vm.ok("gangway-engine enable; cp -r /share/app /srv")
    vm.ok("gangway-engine docker import -c 'ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin' "
          "/share/database.tar test/database")

    def visit():
        vm.until(f"{PAGE} >/tmp/page", "ana")
        return vm.ok("cat /tmp/page").split()

    ana("/srv/app/run build")
    ana("/srv/app/run up 18080")
    assert visit() == ["1", "1"]
    ana("/srv/app/run stop; /srv/app/run rm; /srv/app/run up 18080")
    assert visit() == ["2", "2"]
    vm.ok("dpkg -i /share/gangway.deb")
    assert visit() == ["3", "3"]
    vm.write("/home/ana/.config/systemd/user/shop.service", user_unit())
    vm.ok("chown -R ana ~ana/.config; loginctl enable-linger ana")
    vm.until("test -S /run/user/1000/systemd/private")
    ana("echo PGPASSWORD=$PGPASSWORD >~/.config/shop.env; "
        "XDG_RUNTIME_DIR=/run/user/1000 systemctl --user enable shop")
    vm.reboot()
    vm.until(AS_DOCKER + "[ $(docker ps -qf health=healthy | wc -l) = 2 ]", "ana")
    assert visit() == ["4", "4"]
    assert "recovery" not in ana("docker logs db 2>&1")
    vm.ok("loginctl disable-linger ana; gangway stop --all --owner ana; gangway rmi --all "
          "--owner ana; gangway-engine disable")
