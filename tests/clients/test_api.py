"""Docker's own clients, unmodified, against the engine and against the API."""

import subprocess

import pytest

from harness import images
from harness.waiting import wait_for

POSTGRES = """FROM test/database
COPY entry /
ENTRYPOINT ["sh", "-e", "/entry"]
ENV PGDATA=/var/lib/postgresql/data
VOLUME /var/lib/postgresql/data
EXPOSE 5432
STOPSIGNAL SIGINT
"""
POSTGRES_ENTRY = """if [ "$(id -u)" = 0 ]; then
    mkdir -p /run/postgresql
    chown postgres: "$PGDATA" /run/postgresql
    exec setpriv --reuid postgres --regid postgres --init-groups sh -e /entry
fi
PATH=$PATH:$(echo /usr/lib/postgresql/*/bin)
printenv POSTGRES_PASSWORD >/tmp/password
initdb -U "$POSTGRES_USER" --pwfile=/tmp/password --auth-host=scram-sha-256 --no-sync
echo 'host all all all scram-sha-256' >>"$PGDATA/pg_hba.conf"
echo "create database $POSTGRES_DB" | postgres --single -F postgres
exec postgres -h '*' -F
"""


@pytest.mark.parametrize("age", ["old", "new"])
def test_the_command_line(request, sides, age):
    folder = "/usr" if age == "old" else request.getfixturevalue("docker_clients") / "new"
    assert "status 127" in sides("bash cli.sh", PATH=f"{folder}/bin:/usr/bin:/bin")


@pytest.mark.parametrize("age", ["old", "new"])
def test_docker_py(request, sides, age):
    folder = "/usr" if age == "old" else request.getfixturevalue("docker_clients") / "new"
    assert "SHOUT" in sides(f"{folder}/bin/python3 sdk.py")


def test_dockerode(sides, docker_clients):
    said = sides(f"{docker_clients}/new/bin/node dockerode.mjs", CLIENTS=str(docker_clients))
    assert "early late" in said


def test_testcontainers_with_postgresql(world, engine, sides, docker_clients):
    engine.import_image(images.DATABASE, "test/database")
    context = world.directory("postgres")
    (context / "Dockerfile").write_text(POSTGRES)
    (context / "entry").write_text(POSTGRES_ENTRY)
    engine.docker("build", "-t", "test/postgres:15", context)
    dockerfile = "FROM busybox\nRUN echo built >/made\nCMD cat /made; exec sleep 600\n"
    said = sides(f"{docker_clients}/new/bin/node testcontainers.mjs",
                 {"built/Dockerfile": dockerfile}, CLIENTS=str(docker_clients))
    assert '[0,"42\\n","copied before the start"]' in said
    log = "".join(path.read_text() for path in sides.api.client.broker.logs.glob("*.jsonl"))
    assert "POSTGRES_PASSWORD" in log and "throwaway-password" not in log


def test_testcontainers_needs_no_setting_and_its_cleaner_gets_no_socket(sides, docker_clients):
    ana = sides.api.client
    ana.ok("api", "enable")
    try:
        process = sides.start(ana, f"""unset DOCKER_HOST DOCKER_BUILDKIT
            {docker_clients}/new/bin/node testcontainers.mjs abandon""", {}, {
            "CLIENTS": str(docker_clients), "TESTCONTAINERS_RYUK_RECONNECTION_TIMEOUT": "100ms"})
        output, errors = process.communicate(timeout=120)
        assert output == '["copied before the start"]\n', errors
        wait_for(lambda: not sides.api.ok("GET", "/containers/json", all=1)
                 and not ana.json("network", "ls", "--json"), "the cleaner", 60)
    finally:
        subprocess.run([ana.program, "api", "disable"], **ana.options())
    start, = ana.broker.records(event="start")
    assert "busybox" in start["image"] and not start["mounts"]
    assert ana.broker.records(event="container", action="removed")


@pytest.mark.parametrize("remote", ["/usr/bin", "docker-bin"])
def test_it_works_through_ssh(world, sides, docker_clients, remote):
    """Whichever `docker` is first on the server's path. ssh starts sshd itself, on a pipe."""
    ana, ssh = sides.api.client, docker_clients / "new"
    key, socket = ana.home / ".ssh/id_ed25519", ana.options()["env"]["GANGWAY_SOCKET"]
    ana.user.own(ana.home / ".ssh/config", f"""StrictHostKeyChecking no
        ProxyCommand {ssh}/bin/sshd -i -f {ana.home}/sshd_config
        """)
    ana.user.own(ana.home / "sshd_config", f"""HostKey {key}
        AuthorizedKeysFile {key}.pub
        StrictModes no
        SshdSessionPath {ssh}/libexec/sshd-session
        SshdAuthPath {ssh}/libexec/sshd-auth
        SetEnv PATH={world.bin / remote} GANGWAY_SOCKET={socket}
        """)
    ana.ok("api", "enable")
    try:
        result = ana.shell(f"""set -e; ssh-keygen -q -t ed25519 -N '' -f {key}
            docker run -d --name box busybox sleep 600 >/dev/null
            seq 200000 | docker exec -i box tail -1; docker rm -f box""", env={
            "DOCKER_HOST": "ssh://ana@server", "PATH": f"{ssh}/bin:/usr/bin",
            "DOCKER_CONFIG": str(ana.home / "laptop")})
    finally:
        ana.ok("api", "disable")
    assert result.stdout == "200000\nbox\n", result.stderr
