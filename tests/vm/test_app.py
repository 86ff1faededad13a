"""tests/app under the package's units, on the own engine."""

import re
import shutil

import pytest

from harness import images
from harness.world import REPO, check
from server import AS_DOCKER, set_policy, with_apps

PAGE = "busybox wget -qO- 127.0.0.1:18080"


@pytest.fixture
def ana(vm):
    vm.ok("gangway-engine enable")
    with with_apps(vm) as shell:
        yield shell
    vm.ok("gangway-engine disable")
    set_policy(vm)


def user_unit():
    """As the manual shows it."""
    return re.search(r"```ini\n(.*?)```", (REPO / "docs/services.md").read_text(), re.S)[1]


def test_slow_the_app_survives_an_upgrade_and_a_reboot(vm, ana):
    check("make", "-s", "-C", REPO, images.DATABASE.relative_to(REPO))
    shutil.copy(images.DATABASE, vm.share)
    shutil.copytree(REPO / "tests/app", vm.share / "app", dirs_exist_ok=True)
    vm.ok("cp -r /share/app /srv")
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
    vm.ok("loginctl disable-linger ana; loginctl terminate-user ana; rm -r ~ana/.config/systemd")
