"""All that the engine is told about a container. A change here is a change of the hardening."""

import json
import resource

import pytest

from harness.world import GROUPS
from support import scripted


def expected(broker, user, short_id, image, area, identity):
    own, root = f"{broker.dir}/run/guests/{short_id}", identity == "root"
    broker_id = broker.records(event="broker-start")[0]["broker"]
    ids = "uid=0,gid=0" if root else f"uid={user.uid},gid={user.uid}"
    files = min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], 65536)

    def read_only(source, target):
        return {"Type": "bind", "Source": source, "Target": target, "ReadOnly": True}

    def tmpfs(mib, runs, mode="755"):
        return f"rw,nosuid,nodev,{runs},size={mib << 20},mode={mode},{ids}"

    return {
        "Image": image, "Entrypoint": ["/.gangway/init"], "Cmd": ["7200000", identity],
        "User": "0:0" if root else f"{user.uid}:{user.uid}", "WorkingDir": "/",
        "Hostname": short_id, "StopSignal": "SIGTERM", "Healthcheck": {"Test": ["NONE"]},
        "Env": ["HOME=/root", "LD_PRELOAD", "APT_CONFIG=/.gangway/run/apt.conf"] if root else [
            "HOME=/home/ana", "LD_PRELOAD"],
        "Labels": {"gangway.broker": broker_id, "gangway.sandbox": short_id,
                   "gangway.uid": str(user.uid), "gangway.name": "box"},
        "NetworkDisabled": not root,
        "HostConfig": {
            "NetworkMode": f"gangway-{broker_id}" if root else "none",
            "UsernsMode": "" if root else "host",
            "GroupAdd": [] if root else [str(gid) for gid in (
                user.uid, GROUPS["developers"], GROUPS["project"])],
            "CapDrop": ["ALL"], "CapAdd": ["CHOWN", "DAC_OVERRIDE", "FOWNER"] if root else [],
            "SecurityOpt": ["no-new-privileges"], "IpcMode": "private", "CgroupnsMode": "private",
            "ReadonlyRootfs": False, "Privileged": False, "Init": False, "AutoRemove": False,
            "Runtime": "runc", "Sysctls": {"net.ipv4.ip_unprivileged_port_start": "0"},
            "ReadonlyPaths": ["/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys",
                              "/proc/sysrq-trigger", "/sys/fs/cgroup"],
            "RestartPolicy": {"Name": "no"}, "LogConfig": {"Type": "none"},
            "NanoCpus": 500000000, "Memory": 64 << 20, "MemorySwap": 64 << 20, "PidsLimit": 32,
            "ShmSize": 64 << 20, "CpusetCpus": "",
            "Ulimits": [{"Name": name, "Soft": value, "Hard": value} for name, value in (
                ("core", 0), ("nofile", files), ("memlock", 65536))],
            "Tmpfs": {"/tmp": tmpfs(512, "exec", "1777"), "/var/tmp": tmpfs(256, "noexec", "1777"),
                      "/run": tmpfs(64, "noexec"), "/home": tmpfs(1024, "exec"),
                      "/root": tmpfs(1024, "exec"), "/data": tmpfs(1024, "exec")},
            "Mounts": [
                read_only(f"{broker.bin}/gangway-init", "/.gangway/init"),
                read_only(own, "/.gangway/run"),
                *([] if root else [read_only(f"{own}/{name}", f"/etc/{name}")
                                   for name in ("passwd", "group", "hosts")]),
                {"Type": "bind", "Source": f"{broker.dir}/run/mounts/{area}/0",
                 "Target": "/workspace"}],
        },
    }


@pytest.mark.parametrize("identity, network", [("caller", "none"), ("root", "bridge")])
def test_the_whole_create_request(world, engine, busybox, new_broker, identity, network):
    engine.import_image(busybox, "test/opinions", "USER 5", "WORKDIR /srv", "VOLUME /data",
                        "ENV LD_PRELOAD=/lib/hook.so HOME=/srv", "LABEL gangway.uid=0")
    requests = []

    def script(request, ask):
        if b"/containers/create" in request:
            requests.append(json.loads(request.split(b"\r\n\r\n", 1)[1]))
        return ask(request)

    with scripted(world, engine, script) as path:
        broker = new_broker(socket=path)
        ana = broker.client("ana")
        ana.ok("run", "--name", "box", "--user", identity, "--network", network, "--cpus", "0.5",
               "--memory", "64m", "--pids", "32", "--lifetime", "2h", "-e", "NPM_TOKEN=x1y2",
               "-v", f"{ana.user.own(ana.home / 'projects')}:/workspace:ro",
               "test/opinions", "true")
    survey, request = requests
    if network == "bridge":
        gateway = engine.inspect(request["HostConfig"]["NetworkMode"])["IPAM"]["Config"][0]
        assert request["HostConfig"].pop("ExtraHosts") == [
            f"host.docker.internal:{gateway['Gateway']}"]
    # A survey is as confined as its sandbox, and has no network and nothing of the caller's.
    differs = {key for key, value in survey["HostConfig"].items()
               if value != request["HostConfig"][key]}
    assert differs <= {"Mounts", "Tmpfs", "NetworkMode", "ReadonlyPaths"}
    assert survey["Cmd"][0] == "survey" and survey["HostConfig"]["NetworkMode"] == "none"
    assert "/run/mounts" not in str(survey) and list(survey["HostConfig"]["Tmpfs"]) == ["/data"]
    area = request["HostConfig"]["Mounts"][-1]["Source"].split("/")[-2]
    assert request == expected(broker, ana.user, broker.records(event="run")[0]["sandbox_id"],
                               engine.inspect("test/opinions")["Id"], area, identity)
