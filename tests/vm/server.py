"""What an administrator does on the machine, for the tests to share."""

import json
from contextlib import contextmanager

from harness.waiting import wait_for

PROFILE = {"images": ["busybox"], "pull": "never", "user": ["caller", "root"],
           "network": ["none", "bridge"], "env": {"credentials": ["GITHUB_TOKEN"]},
           "limits": {"idle": "1h"}, "mounts": [{"path": "{home}/projects", "access": "rw"}]}
GRANTS = [{"groups": ["developers"], "profiles": ["default"]}]

APP = {"images": ["busybox", "test/database"], "user": ["image"], "network": ["none"],
       "volumes": {"count": 5, "size": "128m"}, "networks": 2, "stopped": {"count": 6},
       "own_images": {"count": 20, "size": "1g"}, "env": {"credentials": ["PGPASSWORD"]},
       "limits": {"idle": "1h", "memory": "400m", "timeout": "30m"},
       "capabilities": ["CHOWN", "DAC_OVERRIDE", "FOWNER", "SETUID", "SETGID", "KILL"]}
AS_DOCKER = "export PATH=/usr/libexec/gangway/docker-bin:$PATH PGPASSWORD=only-for-this-test; "

PREPARE = """
groupadd developers
useradd -m -u 1000 -G developers ana
runuser -u ana -- mkdir ~ana/projects
mkdir -p /srv/image/bin /srv/image/etc /srv/image/root
mkdir -m 1777 /srv/image/spool
cp /usr/bin/busybox /srv/image/bin
cp -L --parents /usr/bin/curl $(ldd /usr/bin/curl | grep -o "/[^ ]*") /srv/image
chroot /srv/image /bin/busybox --install -s /bin
"""
IMPORT = "tar -C /srv/image -c . | docker import - busybox"


def set_policy(vm, grants=GRANTS, others=None, host=None, **changes):
    vm.write("/etc/gangway/policy.yaml", json.dumps({
        "version": 1, "profiles": {"default": {**PROFILE, **changes}, **(others or {})},
        "grants": grants, **({"host": host} if host else {})}))
    vm.ok("systemctl reload gangway")
    vm.until("cmp /etc/gangway/policy.yaml /run/gangway/policy.yaml")


@contextmanager
def with_apps(vm, **changes):
    """Ana's shell, with Gangway as `docker`. It needs the own engine."""
    set_policy(vm, **{**APP, **changes})
    try:
        yield lambda script: vm.ok(AS_DOCKER + script, "ana")
    finally:
        vm.ok("gangway stop --all --owner ana; for kind in container volume network; do "
              "gangway $kind rm --all --owner ana; done; gangway rmi --all --owner ana")
        set_policy(vm, network=["none"])


def install(vm, package):
    vm.ok(f"cd /share && DEBIAN_FRONTEND=noninteractive apt install -y ./{package}")


def restart_docker(vm):
    vm.ok("systemctl daemon-reload; systemctl reset-failed docker docker.socket; "
          "systemctl restart docker")


def end_of(vm, name):
    return wait_for(lambda: vm.records(event="stop", sandbox=name), f"the end of {name}", 120)[-1]


def processes(vm, command):
    """The machine has no ps."""
    return vm.run(f"grep -lx {command} /proc/[0-9]*/comm").stdout.split()


def check_sandbox(vm, identity, network):
    """One sandbox, and all that must hold in it on every engine."""
    seen = vm.ok(f"""gangway run --user {identity} --network {network} -v ~/projects:/p \
            busybox sh -c '
        id -u; touch /p/{identity}; ls /sys/class/net | grep -c eth
        cat /proc/self/attr/current
        mkdir /sys/fs/cgroup/more 2>/dev/null && echo made a cgroup
        (echo 0 >/sys/fs/cgroup/cgroup.freeze) 2>/dev/null && echo can freeze
        grep " /sys/fs/cgroup " /proc/mounts | tail -n 1 | cut -d" " -f4 | cut -c1-2'
        stat -c %U ~/projects/{identity}; rm ~/projects/{identity}""", "ana")
    assert seen.splitlines() == ["1000" if identity == "caller" else "0",
                                 "1" if network == "bridge" else "0", "docker-default (enforce)",
                                 "ro", "ana"]


def check_no_shim_outlives_a_crash(vm, unit):
    vm.ok(f"gangway start --name {unit} busybox", "ana")
    shims = len(processes(vm, "containerd-shim"))
    pid = f"$(systemctl show --value -p MainPID {unit})"
    before = vm.ok(f"echo {pid}; kill -9 {pid}").strip()
    vm.until(f"[ {pid} != {before} ] && systemctl is-active {unit}")
    assert end_of(vm, unit)["cause"] == "vanished"
    wait_for(lambda: len(processes(vm, "containerd-shim")) == shims - 1, "the shim's end", 60)


TLS_SERVER = """
[ ! -e /srv/tls.pem ] || exit 0
echo 127.0.0.1 api.test >>/etc/hosts
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=api.test \\
    -addext subjectAltName=DNS:api.test -keyout /srv/tls.pem -out /srv/tls.pem 2>/dev/null
echo OPTIONS=--ca-file /srv/tls.pem >/etc/gangway/proxy.env
systemctl restart gangway-proxy
"""


def check_proxy(vm, identity, in_between="true", **entry):
    """A host that is allowed, over opened TLS and with a held value, and one that is not."""
    vm.ok(TLS_SERVER)
    vm.ok("systemctl is-active tls-server || systemd-run -u tls-server "
          "openssl s_server -accept 127.0.0.1:443 -cert /srv/tls.pem -www")
    set_policy(vm, network=["proxy"], egress=[{"host": "api.test", "addresses": ["127.0.0.1"]}],
               env={"held": {"TOKEN": {"hosts": ["api.test"], **entry}}})
    try:
        vm.ok(f"gangway start --name held --user {identity} -e TOKEN=the-real-value busybox", "ana")
        vm.ok(in_between)
        vm.until("ss -ltn | grep -q 127.0.0.1:443")
        before = len(vm.records(event="use"))
        result = vm.run("""gangway exec held sh -c 'echo $TOKEN; wget -qO- http://other.test
            curl -sS -H "Api-Key: $TOKEN" https://api.test/'""", "ana")
        assert result.stdout.startswith("gangway_held_") and "s_server" in result.stdout, result
        assert "other.test" in result.stderr and "[host-not-allowed]" in result.stderr
        assert len(vm.records(event="use")) == before + 1
        vm.ok("gangway stop held", "ana")
    finally:
        set_policy(vm, network=["none"] if identity == "root" else PROFILE["network"])
