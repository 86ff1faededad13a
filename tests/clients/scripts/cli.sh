#!/bin/bash
# A day with Docker's command line. All that it prints is the same on the engine and through Gangway.
status() { "$@" 2>/dev/null >&2 && echo "ok" || echo "status $?"; }
await() { until "$@" >/dev/null 2>&1; do sleep 0.05; done; }
has_said() { docker logs "$1" | grep "$2"; }
is() { [ "$(docker inspect -f "$2" "$1")" = "$3" ]; }
set -euo pipefail

echo "== run"
docker run --rm -e A=1 -e DB_PASSWORD=hunter22 -w /srv busybox sh -c 'echo $A $DB_PASSWORD; pwd; id -u'
docker run --rm busybox sh -c 'echo out; echo err >&2; exit 7' 2>err || echo "status $?"
grep -x err err
seq 50000 | docker run --rm -i busybox md5sum
docker run --rm -t busybox sh -c 'test -t 1 && echo terminal' | tr '\r' R
docker run --rm --entrypoint echo --hostname h --user 12:34 busybox words
status docker run --rm busybox no-such-program
status docker run --rm busybox /etc
status docker run --rm --pull never test/missing

echo "== a container's life"
docker create -i --name job -l cli=1 -e DB_PASSWORD=hunter22 busybox sh -c 'cat; cat /in/a; echo $DB_PASSWORD; echo made >/out; exit 3' >/dev/null
docker ps -af label=cli=1 --format '{{.Names}} {{.State}} {{.Label "cli"}}'
mkdir -p in/empty && echo before >in/a && ln -sf a in/link && chmod 640 in/a
docker cp in job:/
echo typed | docker start -ai job || echo "status $?"
echo again | docker start -ai job || echo "status $?"
docker wait job
docker logs --tail 2 job
docker cp job:/out out && cat out
docker cp job:/in - | tar -tv | awk '{ print $1, $3, $6, $8 }'
docker cp -L job:/in/link followed && cat followed
status docker cp job:/nothing .
docker inspect -f '{{.State.Status}} {{.State.ExitCode}} {{.Path}} {{len .Args}} {{.Config.OpenStdin}}' job
status docker create --name job busybox true
status docker exec job true
docker rename job old
status docker inspect job
docker create --name job -l cli=1 busybox echo second >/dev/null
docker start -a job
docker ps -af label=cli=1 --format '{{.Names}} {{.State}}'
docker rm job old

echo "== a server"
docker network create --label cli=1 net >/dev/null
docker volume create --label cli=1 data
docker run -d --init --name web -l cli=1 --network net --network-alias www -v data:/srv -p 127.0.0.1::80 \
	--health-cmd 'wget -qO- 127.0.0.1' --health-interval 200ms busybox \
	sh -c 'echo page >/srv/index.html; trap "echo hup" HUP; httpd -h /srv; echo up; while :; do sleep 1 & wait; done' >/dev/null
await is web '{{.State.Health.Status}}' healthy
busybox wget -qO- "$(docker port web 80 | head -1)"
docker run --rm --network net busybox wget -qO- www
docker run --rm -v data:/data:ro busybox cat /data/index.html
echo in | docker exec -i -e B=2 -u 5 -w /tmp web sh -c 'cat; echo $B; id -u; pwd; exit 4' || echo "status $?"
docker exec -d web touch /detached
await docker exec web test -e /detached
# The server forks for each health check, so it may be listed twice.
docker top web | grep -o 'httpd -h /srv$' | uniq
docker stats --no-stream --format '{{.Name}}' web
docker kill -s HUP web
await has_said web hup
docker logs -t web | grep -c '^20..-..-..T.*Z up$'
docker network inspect -f '{{range .Containers}}{{.Name}}{{end}}' net
status docker rm web
status docker volume rm data
status docker network rm net
docker restart -t 5 web
await is web '{{.State.Health.Status}}' healthy
docker stop web
docker inspect -f '{{.State.ExitCode}}' web
docker container prune -f --filter label=cli=1 | grep -c '^[0-9a-f]\{64\}$'
docker network prune -f --filter label=cli=1
docker volume ls -qf label=cli=1
docker volume rm data

echo "== images"
mkdir -p context && echo copied >context/a && echo left >context/b && echo b >context/.dockerignore
# shellcheck disable=SC2016
printf 'FROM busybox\nARG N\nCOPY . /c\nRUN echo $N >/n\nLABEL cli=1\nCMD cat /n /c/a; ls /c\n' >context/Dockerfile
docker build --no-cache -t cli-made:1 --build-arg N=5 context 2>/dev/null | grep 'Successfully tagged'
docker run --rm cli-made:1
docker tag cli-made:1 cli-made:2
docker images -f label=cli=1 -f reference=cli-made --format '{{.Repository}}:{{.Tag}}' | sort
docker image inspect -f '{{.RepoTags}} {{.Config.Labels}} {{.Os}}' "$(docker images -q cli-made:1)"
docker rmi cli-made:2
docker rmi cli-made:1 | grep Untagged
echo 'FROM busybox
RUN exit 1' | status docker build -
