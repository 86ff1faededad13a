"""The proxy's unit, with this Debian's own OpenSSL, against a server on the machine's loopback."""

import pytest

from server import check_proxy


def test_a_held_credential_through_the_unit_and_an_upgrade(vm):
    assert vm.ok("systemctl is-enabled gangway-proxy") == "enabled\n"
    check_proxy(vm, "caller", """
        pids() { systemctl show -p MainPID gangway gangway-proxy | grep .; }
        before=$(pids); dpkg -i /share/gangway.deb && ! pids | grep -xF "$before" """)


@pytest.mark.parametrize("service", ["gangway-proxy", "gangway"])
def test_slow_a_held_credential_outlasts_a_restart(vm, service):
    check_proxy(vm, "caller", f"systemctl restart {service}")
