"""The Engine API under a user's own systemd."""

from server import set_policy, with_apps

SESSION = "export XDG_RUNTIME_DIR=/run/user/1000 PATH=/usr/bin; "


def test_slow_the_users_systemd_starts_it_and_its_restart_loses_nothing(vm):
    vm.ok("gangway-engine enable; gangway-engine copy busybox; loginctl enable-linger ana")
    vm.until("test -S /run/user/1000/systemd/private")
    try:
        with with_apps(vm, user=["image", "caller"]) as shell:
            def ana(script):
                return shell(SESSION + script)

            assert "your systemd starts it" in ana("gangway api enable")
            assert ana("systemctl --user is-active gangway-api.service || true") == "inactive\n"
            ana("docker run -d --name web -u $(id -u) -e PGPASSWORD -p 18080:80 -v ~/projects:/p "
                "busybox httpd -f -h /etc")
            ana("systemctl --user restart gangway-api.service")
            vm.until("busybox wget -qO- 127.0.0.1:18080/hosts", "ana")
            assert ana("docker restart -t 0 web >&2; docker exec web sh -c 'echo $PGPASSWORD'") == (
                "only-for-this-test\n")
            assert ana("gangway run --user caller busybox stat -c %u /bin") == "0\n"
            assert "ok       api " in ana(". ~/.profile; gangway doctor || true")
            ana("docker rm -f web; gangway api disable")
            assert ana("systemctl --user list-units --plain --no-legend 'gangway-api*'") == ""
    finally:
        vm.ok("loginctl disable-linger ana; gangway-engine disable")
        set_policy(vm)
