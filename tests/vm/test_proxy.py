"""The proxy's unit, with this Debian's own OpenSSL, against a server on the machine's loopback."""

import pytest

from harness.world import REPO
from server import check_proxy


def test_a_held_credential_through_the_unit_and_an_upgrade(vm):
    assert vm.ok("systemctl is-enabled gangway-proxy") == "enabled\n"
    check_proxy(vm, "caller", """
        pids() { systemctl show -p MainPID gangway gangway-proxy | grep .; }
        before=$(pids); dpkg -i /share/gangway.deb && ! pids | grep -xF "$before" """)


def test_slow_the_minters_unit_runs_a_command_with_its_key_and_its_state(vm):
    manual = (REPO / "docs/man/gangway-minter.8").read_text()
    settings = manual[manual.index("LoadCredentialEncrypted="):manual.index(".Ed")]
    vm.ok(f"""set -e; install -d /etc/gangway/mint /etc/credstore.encrypted; cd /etc/gangway/mint
        echo a-minted-value | systemd-creds encrypt --with-key=host - /etc/credstore.encrypted/NAME
        printf '#!/bin/sh\\nid -un >$HOME/ran && cat $RUNTIME_DIRECTORY/NAME\\n' >run; chmod 755 run
        mkdir -p /run/systemd/system/gangway-minter.service.d; cd /run/systemd/system
        echo '[Service]\n{settings}' >gangway-minter.service.d/key.conf
        systemctl is-active gangway-minter; systemctl daemon-reload
        systemctl restart gangway-minter""")
    check_proxy(vm, "caller", command="/etc/gangway/mint/run")
    assert vm.ok("cat /var/lib/gangway-minter/ran") == "gangway-minter\n"


@pytest.mark.parametrize("service", ["gangway-proxy", "gangway"])
def test_slow_a_held_credential_outlasts_a_restart(vm, service):
    check_proxy(vm, "caller", f"systemctl restart {service}")
