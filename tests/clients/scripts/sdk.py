"""docker-py's helpers. All that this prints is the same on the engine and through Gangway."""

import getpass
import io
import socket
import tarfile
import time

import docker

client = docker.from_env()
LABELS = {"sdk": "1"}


def failure(work):
    try:
        work()
    except docker.errors.APIError as error:
        return type(error).__name__, error.status_code
    except docker.errors.ContainerError as error:
        return error.exit_status, error.stderr


def archive_of(files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode, member.uid = len(text), 0o750, 12
            archive.addfile(member, io.BytesIO(text))
    data.seek(0)
    return data


print(client.ping(), client.version()["Os"], client.info()["OSType"])
print(client.containers.run("busybox", "sh -c 'echo $A'", environment={"A": "é 1"}, remove=True))
print(failure(lambda: client.containers.run("busybox", ["sh", "-c", "echo no >&2; exit 2"],
                                            remove=True)))
print(failure(lambda: client.containers.get("nothing")), failure(lambda: client.images.get("none")))

events = client.events(decode=True, filters={"label": "sdk=1", "type": "container",
                                             "event": ["create", "start", "die", "destroy"]})
network = client.networks.create("sdk-net", labels=LABELS)
volume = client.volumes.create("sdk-data", labels=LABELS)
box = client.containers.create(
    "busybox", "tail -f /dev/null", name="sdk-box", labels=LABELS, init=True, mem_limit="64m",
    nano_cpus=500_000_000, volumes={"sdk-data": {"bind": "/data", "mode": "rw"}},
    ports={"80/tcp": ("127.0.0.1", None)})
print(box.put_archive("/srv", archive_of({"deep/run.sh": b"#!/bin/sh\necho ran\n"})), box.status)
box.start()
network.connect(box, aliases=["friend"])
box.reload()
print(box.status, box.attrs["HostConfig"]["Memory"], box.attrs["HostConfig"]["NanoCpus"],
      box.image.tags, [mount["Name"] for mount in box.attrs["Mounts"]], list(box.ports))
print(failure(lambda: client.containers.create("busybox", "true", name="sdk-box")))
print(box.exec_run("/srv/deep/run.sh"), box.exec_run("stat -c %u:%a /srv/deep/run.sh"))
print(box.exec_run(["sh", "-c", "echo a; echo b >&2; exit 3"], demux=True))
print(box.exec_run(["sh", "-c", "echo a; echo b >&2"], stdout=False))
print(len(box.exec_run("head -c 5000000 /dev/zero").output), box.exec_run("tty", tty=True))
print(b"".join(box.exec_run("seq 3", stream=True).output))
# docker-py drops output that comes with the head of the answer, and only Gangway waits for it.
print({box.exec_run("echo quick").output for _ in range(30 if getpass.getuser() == "ana" else 1)})
print(box.exec_run("httpd -h /etc").exit_code, box.exec_run("wget -qO- friend/group").output)

stream = box.exec_run("tr a-z A-Z", stdin=True, socket=True).output._sock
stream.sendall(b"shout")
stream.shutdown(socket.SHUT_WR)
print(stream.makefile("rb").read())

late = client.api.exec_create(box.id, ["sh", "-c", "until [ -e /go ]; do sleep 0.05; done; exit 9"])
client.api.exec_start(late, detach=True)
print(client.api.exec_inspect(late)["Running"], box.exec_run("touch /go").exit_code)
while client.api.exec_inspect(late)["Running"]:
    time.sleep(0.05)
print(client.api.exec_inspect(late)["ExitCode"])

pieces, about = box.get_archive("/srv/deep")
with tarfile.open(fileobj=io.BytesIO(b"".join(pieces))) as archive:
    print(about["name"], about["mode"] >> 31, [(m.name, m.size) for m in archive])
print(failure(lambda: box.get_archive("/nothing")),
      failure(lambda: box.put_archive("/nothing", archive_of({"a": b""}))))
print(box.stats(stream=False)["memory_stats"]["limit"], "CMD" in box.top()["Titles"])
print([each.name for each in client.containers.list(filters={"label": "sdk=1"})],
      [each.name for each in client.networks.list(filters={"label": "sdk=1"})])
box.kill()
print(box.wait()["StatusCode"], failure(box.kill), failure(lambda: box.exec_run("true")))
box.remove()
print([(event["Action"], event["Actor"]["Attributes"].get("exitCode"))
       for _, event in zip(range(4), events)])
network.remove()
volume.remove()

files = {"Dockerfile": b"FROM busybox\nARG N\nCOPY a /\nRUN echo $N >>/a\nCMD cat /a\n", "a": b"a"}
image, _ = client.images.build(fileobj=archive_of(files), custom_context=True, tag="sdk-made",
                               buildargs={"N": "7"}, labels=LABELS, rm=True)
print(image.tags, image.labels, client.containers.run(image.id, remove=True))
client.images.remove("sdk-made")
