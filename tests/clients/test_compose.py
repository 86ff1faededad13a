"""Compose 2 and 5, with projects in the styles that people write, on the engine and on the API."""

import pytest

PRELUDE = """
await() { until "$@" >/dev/null 2>&1; do sleep 0.1; done; }
status() { "$@" >&2 && echo ok || echo "status $?"; }
states() { docker compose ps -a --format '{{.Service}} {{.State}} {{.ExitCode}}' | sort; }
has_exited() { states | grep "^$1 exited"; }
page() { busybox wget -qO- "$(docker compose port "$@" | sed 's/0.0.0.0/127.0.0.1/')"; }
trap 'docker compose down -v --rmi local --remove-orphans -t 1 >&2' EXIT
"""
BASE = "x-base: &base {image: busybox, init: true}\n"
# Each has its compose.yaml, its script, a line that it must print, and its other files.
PROJECTS = {
    "build": ("""
        services:
          web:
            build: {context: web, target: site, args: {GREETING: built}}
            init: true
            ports: ["8080:80"]
            restart: unless-stopped
        """, """
        docker compose up --wait >&2; await page web 80; page web 80
        echo second >web/page
        docker compose up --wait --build >&2; await page web 80; page web 80
        docker compose ps --format '{{.Name}} {{.Image}}'
        """, "second", {"web/page": "first\n", "web/Dockerfile": """
        FROM busybox AS maker
        ARG GREETING
        RUN echo $GREETING >/made
        FROM busybox AS site
        COPY --from=maker /made /srv/
        COPY page /srv/
        RUN cat /srv/made /srv/page >/srv/index.html
        USER 1000
        CMD ["httpd", "-f", "-h", "/srv"]
        """}),
    "health": ("""
        services:
          db:
            <<: *base
            command: sh -c 'sleep 0.5; echo rows >/srv/index.html; exec httpd -f -p 5432 -h /srv'
            healthcheck: {test: [CMD, wget, -qO-, "127.0.0.1:5432"], interval: 200ms, retries: 99}
          app:
            <<: *base
            command: sh -c 'wget -qO /got db:5432 && exec sleep 600'
            healthcheck: {test: test -s /got, interval: 200ms, retries: 99}
            depends_on: {db: {condition: service_healthy}}
          sick:
            <<: *base
            profiles: [sick]
            command: sleep 600
            healthcheck: {test: "false", interval: 100ms, retries: 2}
        """, """
        docker compose up --wait; docker compose exec -T app cat /got
        docker compose ps --format '{{.Service}} {{.Health}}'
        status docker compose up --wait sick
        docker compose rm -sf sick >&2
        """, "status 1", {}),
    "one-shot": ("""
        services:
          migrate: {<<: *base, command: sh -c 'echo migrated >>/data/log', volumes: ["data:/data"]}
          app:
            <<: *base
            command: sh -c 'cat /data/log; exit 4'
            volumes: ["data:/data:ro"]
            depends_on: {migrate: {condition: service_completed_successfully}}
        volumes: {data: }
        """, """
        docker compose up -d; status docker compose wait app >/dev/null
        await has_exited migrate; await has_exited app; states
        docker compose up --attach app --no-log-prefix --no-color 2>/dev/null | grep migrated
        """, "migrated", {}),
    "volumes": ("""
        services:
          db:
            <<: *base
            command: sh -c 'echo start >>/data/log; echo start >>/scratch/log; exec sleep 600'
            healthcheck: {test: test -s /scratch/log, interval: 200ms, retries: 99}
            volumes:
              - data:/data
              - /scratch
              - ./settings:/etc/app:ro
              - {type: tmpfs, target: /tmp, tmpfs: {size: 1m}}
        volumes: {data: {labels: {kind: precious}}}
        """, """
        count() { docker compose up --wait "$@"; docker compose exec -T db sh -c \\
            'until [ -s /scratch/log ]; do sleep 0.1; done; wc -l </data/log; cat /etc/app/a'; }
        count; docker compose down; count
        docker volume ls -qf label=kind=precious
        docker compose down -v; docker volume ls -qf label=kind=precious; count
        """, "work_data", {"settings/a": "from the host\n"}),
    "networks": ("""
        x-server: &server {<<: *base, command: httpd -f -h /etc}
        services:
          proxy: {<<: *server, networks: [front]}
          app: {<<: *server, networks: {front: {aliases: [api]}, back: }}
          db: {<<: *server, networks: [back]}
        networks: {front: , back: {internal: true}}
        """, """
        docker compose up --wait
        reach() { docker compose exec -T $1 timeout 2 wget -qO /dev/null $2/group 2>/dev/null; }
        await reach proxy api; await reach app db; await reach db app; await reach app proxy
        reach proxy db || echo apart
        docker network ls -f label=com.docker.compose.project=work \\
            --format '{{.Name}} {{.Internal}}'
        """, "apart", {}),
    "secrets": ("""
        services:
          app:
            <<: *base
            command: sleep 600
            secrets: [from_file, {source: from_shell, target: key, uid: "12", mode: 0400}]
            configs: [{source: site, target: /etc/site.conf}]
        secrets: {from_file: {file: ./password.txt}, from_shell: {environment: SHELL_KEY}}
        configs: {site: {content: "inline\\n"}}
        """, """
        export SHELL_KEY=from-the-shell
        docker compose up --wait
        docker compose exec -T app sh -c 'cd /run/secrets; cat from_file /etc/site.conf key; echo'
        docker compose exec -T app stat -c '%u %a' /run/secrets/key
        """, "from-the-shell", {"password.txt": "from a file\n"}),
    "env_file": ("""
        services:
          app:
            <<: *base
            command: sh -c 'env | grep -E "^(MODE|LEVEL|D.*=)"; exec sleep 600'
            env_file: app.env
            environment: {MODE: "${MODE}", UNSET: }
        """, """
        said() { [ "$(docker compose logs --no-log-prefix | wc -l)" = $1 ]; }
        docker compose up --wait; await said 4
        docker compose stop; states; docker compose start; await said 8
        docker compose restart; await said 12
        docker compose logs --no-log-prefix | sort | uniq -c
        """, "      3 DB_PASSWORD=hunter22", {".env": "MODE=test\n", "app.env": """
        LEVEL="two words"
        DB_PASSWORD=hunter22
        DATABASE_URL=postgres://app:another-one@db/app
        """}),
    "scaling": ("""
        services:
          worker:
            <<: *base
            command: sh -c 'hostname >/srv/index.html; exec httpd -f -h /srv'
            ports: ["127.0.0.1::80"]
            deploy: {replicas: 2, resources: {limits: {cpus: "0.5", memory: 32m}}}
        """, """
        docker compose up --wait; docker compose ps --format '{{.Name}}'
        docker compose up --wait --scale worker=3
        for n in 1 2 3; do
            await page --index $n worker 80; page --index $n worker 80
        done | sort -u | wc -l
        docker compose up --wait --scale worker=1; docker compose ps -a --format '{{.Name}}'
        """, "3", {}),
    "logs": ("""
        services:
          talker:
            <<: *base
            command: sh -c 'echo one; until rm /go; do sleep 0.1; done 2>&-; echo two; exit 3'
          waiter: {<<: *base, command: sleep 600}
        """, """
        docker compose up -d
        docker compose logs -f --no-color talker >followed & follower=$!
        await grep one followed; docker compose exec -T talker touch /go || true
        await grep two followed; await has_exited talker
        kill $follower 2>/dev/null || true; grep '|' followed
        docker compose up --no-color --abort-on-container-exit --exit-code-from talker >attached &
        up=$!
        await grep one attached; docker compose exec -T talker touch /go || true
        wait $up || echo "status $?"; grep '^talker.*|' attached
        """, "status 3", {}),
    "run-and-cp": ("""
        services:
          tool: {<<: *base, command: sleep 600, working_dir: /srv, depends_on: [side]}
          side: {<<: *base, command: httpd -f -h /etc, container_name: named}
        """, """
        echo typed | docker compose run --rm -T -e A=1 tool sh -c 'cat; pwd; echo $A; exit 6' ||
            echo "status $?"
        docker compose run --rm -T tool wget -qO- named/group </dev/null
        docker compose up --wait; docker compose cp in.txt tool:/srv/
        docker compose exec -T tool sh -c 'tr a-z A-Z <in.txt >out.txt'
        docker compose kill tool; docker compose cp tool:/srv/out.txt .; cat out.txt; states
        """, "COPIED", {"in.txt": "copied\n"}),
}


@pytest.mark.parametrize("age", ["old", "new"])
@pytest.mark.parametrize("name", PROJECTS)
def test_a_project(sides, docker_clients, name, age):
    project, script, line, files = PROJECTS[name]
    plugin = f"""mkdir -p ~/.docker/cli-plugins
        ln -s {docker_clients}/{age}/bin/docker-compose ~/.docker/cli-plugins/"""
    said = sides(plugin + PRELUDE + script, {"compose.yaml": "        " + BASE + project, **files},
                 PATH=f"{docker_clients}/new/bin:/usr/bin:/bin")
    assert line in said.splitlines()
    assert not sides.api.ok("GET", "/containers/json", all=1)


def test_after_enable_it_works_with_dockers_own_programs_or_with_ours(sides, docker_clients):
    project, _, _, files = PROJECTS["build"]
    ana = sides.api.client
    process = sides.start(ana, PRELUDE + f"""unset DOCKER_HOST DOCKER_BUILDKIT
        mkdir -p ~/.docker/cli-plugins
        ln -s {docker_clients}/new/bin/docker-compose ~/.docker/cli-plugins/
        $GANGWAY-docker compose up --wait
        $GANGWAY api enable >&2
        await page web 80; page web 80
        echo second >web/page; docker compose up --wait --build; await page web 80; page web 80
        trap - EXIT; $GANGWAY api disable >&2; $GANGWAY-docker compose down
        """, {"compose.yaml": project, **files}, {})
    output, errors = process.communicate(timeout=120)
    assert process.returncode == 0, errors
    assert [line for line in output.split() if line in ("first", "second")] == ["first", "second"]
    assert not ana.json("ps", "--json")
