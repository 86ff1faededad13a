"""Dockerfiles in the styles that people write, each with its context and options."""

import bz2
import gzip
import io
import lzma
import tarfile
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Case:
    text: str
    files: dict = field(default_factory=dict)
    options: tuple = ()
    # The same in older syntax, where the engine's builder is from before here-documents.
    spelled_out: str = ""
    # On a remapped engine, Docker 20.10's BuildKit loses what ADD unpacks.
    buildkit: bool = True


def archive(form=tarfile.PAX_FORMAT, owner=None):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w", format=form) as tar:
        for name, kind, mode, uid, content, link in [
                ("./", tarfile.DIRTYPE, 0o700, 1000, b"", ""),
                ("tool", tarfile.DIRTYPE, 0o750, 1000, b"", ""),
                ("tool/run", tarfile.REGTYPE, 0o4755, 1000, b"#!/bin/sh\n" * 100, ""),
                ("tool/again", tarfile.LNKTYPE, 0o4755, 1000, b"", "tool/run"),
                ("tool/" + "long-é" * 30, tarfile.REGTYPE, 0o600, 0, b"x", ""),
                ("tool/link", tarfile.SYMTYPE, 0o777, 0, b"", "to/" * 50),
                ("tool/de\u0301compose\u0301", tarfile.REGTYPE, 0o600, 0, b"x", ""),
                ("./empty", tarfile.REGTYPE, 0o644, 0, b"", "")]:
            member = tarfile.TarInfo(name)
            member.type, member.mode, member.uid, member.gid = kind, mode, owner or uid, uid
            member.size, member.linkname = len(content), link
            tar.addfile(member, io.BytesIO(content))
    return data.getvalue()


APP = {"app/main.py": "print(1)\n", "app/lib/util.py": "", "app/data": None,
       "requirements.txt": "flask\n", "entrypoint.sh": ("#!/bin/sh\nexec \"$@\"\n", 0o755),
       "package.json": "{}", "package-lock.json": "{ }", ".env": ("A=1\n", 0o600)}
USERS = """\
RUN echo app:x:1200:1200::/home/app:/bin/sh >> /etc/passwd && echo staff:x:1500:app >> /etc/group \\
 && echo app:x:1200: >> /etc/group && mkdir /home/app && chown app:app /home/app
"""

CASES = {
    "python-service": Case("""\
FROM busybox
ENV PYTHONDONTWRITEBYTECODE=1 \\
    PYTHONUNBUFFERED=1
WORKDIR /usr/src/app
COPY requirements.txt ./
RUN cat requirements.txt > installed && echo $PYTHONUNBUFFERED >> installed
COPY . .
EXPOSE 8000
CMD ["python", "app/main.py"]
""", APP),
    "node-as-its-user": Case("FROM busybox\n" + USERS + """\
USER app
WORKDIR /home/app/site
COPY --chown=app:staff package*.json yarn.lock* ./
RUN mkdir node_modules && echo $(id -u; id -G) $HOME > node_modules/who
COPY --chown=1200 app/ src/
CMD npm start
""", APP),
    "go-in-two-stages": Case("""\
FROM busybox AS build
WORKDIR /src
COPY app .
RUN mkdir /out && cat main.py > /out/server && chmod 750 /out/server && chown 7:8 /out/server

FROM busybox
COPY --from=build /out/server /usr/local/bin/
ENTRYPOINT ["/usr/local/bin/server"]
""", APP),
    "from-scratch": Case("""\
FROM busybox as builder
RUN mkdir /rootfs && cp /bin/busybox /rootfs/app && ln /rootfs/app /rootfs/twin
FROM scratch
COPY --from=0 /rootfs /
COPY --from=builder /etc/passwd /etc/passwd
USER 65534:65534
ENTRYPOINT ["/app"]
"""),
    "stages-on-stages": Case("""\
FROM busybox AS base
ENV STAGE=base
WORKDIR /app
FROM base AS test
RUN false
FROM base AS development
RUN echo $STAGE > which
CMD ["dev"]
FROM development AS production
RUN false
""", options=("--target", "development")),
    "arguments": Case("""\
ARG BASE=busybox
ARG VERSION=latest
FROM ${BASE}:${VERSION}
ARG VERSION
ARG COLOUR=red
ARG SIZE=small
ARG UNSET
RUN echo "$VERSION $COLOUR $SIZE [${UNSET-none}] [$BASE]" > /args
ENV COLOUR_AT_BUILD=$COLOUR
LABEL version="$VERSION"
""", options=("--build-arg", "COLOUR=deep blue")),
    "substitution": Case("""\
FROM busybox
ENV A=one EMPTY=""
ENV B=${A}two C=${NONE:-three} D=${A:+four} E=${NONE:+five} F=\\$A G='$A' H="$A \\"q\\" \\x"
ENV A=changed I=$A J=${EMPTY:-six} K=a\\ b L=${NONE:-${A}x} M=5$
RUN env | grep -v '^HOSTNAME\\|^APT_CONFIG' | sort > /env
"""),
    "older-env-form": Case("""\
from busybox
maintainer Someone <someone@example.org>
env APP_HOME /opt/my app
env PATH $APP_HOME/bin:$PATH
label description "the older form"
workdir $APP_HOME
run echo $PATH > path
"""),
    "comments-in-a-long-run": Case("""\
# syntax is not set here
FROM busybox

RUN set -eux; \\
# a comment in the middle
\tmkdir -p /opt/a; \\

    # and an indented one
    echo 'one # two' > /opt/a/text; \\  \n\
    echo "a\\
b" >> /opt/a/text
"""),
    "saved-on-windows": Case("\ufeff# escape=`\r\nFROM busybox\r\nENV DIR=c:\\tools\r\n"
                             "RUN echo \"$DIR\" `\r\n  > /dir\r\nCMD [\"sh\"]\r\n"),
    "labels-ports-volumes": Case("""\
FROM busybox
ARG PORT=9000
LABEL org.opencontainers.image.title="My App" "with space"=yes \\
      org.opencontainers.image.description="two \\
lines"
EXPOSE 80 443/tcp 53/UDP 7000-7002 $PORT
VOLUME ["/data", "/var/log/app"]
VOLUME /cache /spool
""", options=("--label", "from=outside")),
    "entrypoint-script": Case("""\
FROM busybox
COPY entrypoint.sh /usr/local/bin/
RUN ["ln", "-s", "usr/local/bin/entrypoint.sh", "/entrypoint.sh"]
CMD ["serve", "--port", "80"]
ENTRYPOINT ["entrypoint.sh"]
HEALTHCHECK --interval=5m CMD true
""", APP),
    "entrypoint-drops-the-bases-command": Case("""\
FROM busybox AS base
CMD ["from-base"]
FROM base
ENTRYPOINT exec top -b
"""),
    "another-shell": Case("""\
FROM busybox
SHELL ["/bin/ash", "-o", "pipefail", "-c"]
RUN (false | true) || echo caught > /pipefail
RUN [ -e /pipefail ] && echo not json > /brackets
CMD echo hello
"""),
    "relative-workdirs": Case("""\
FROM busybox
WORKDIR /a
WORKDIR b/../c
COPY requirements.txt ../up.txt
COPY requirements.txt renamed
WORKDIR "with space"
WORKDIR /last/one/
""", APP),
    "copy-forms": Case("""\
FROM busybox
COPY ["with space.txt", "/json form/"]
COPY app requirements.txt /several/
COPY app/lib /new/deep/dir
COPY requirements.txt /srv
COPY /app/main.py ./package.jso? /absolute/
COPY app/*/*.py /matched/
COPY . /everything
""", {**APP, "with space.txt": "s", "é": "accent"}),
    "modes": Case("""\
FROM busybox
COPY --chmod=755 app/main.py /bin/main
COPY --chmod=0640 --chown=3:4 app /locked
COPY private /private
""", {**APP, "private/key": ("k", 0o400), "private/tool": ("t", 0o4711)}),
    "symlinks-in-the-context": Case("""\
FROM busybox
COPY tree /tree
COPY current /followed
COPY tree/relative /file
""", {"tree/real": "r", "tree/relative": Path("real"), "tree/absolute": Path("/etc/passwd"),
      "tree/dangling": Path("nowhere"), "current": Path("tree")}),
    "dockerignore": Case("FROM busybox\nCOPY . /app\n", {
        **APP, ".git/config": "", "README.md": "", "NOTES.md": "", "docs/deep.md": "",
        "app/lib/util.pyc": "", "node_modules/a/index.js": "", "node_modules/kept/index.js": "",
        "tempa": "", "logs/today": "", ".dockerignore":
        "# secrets\n.env\n.git\n*.md\n!README.md\n**/*.pyc\n/node_modules/\n!node_modules/kept\n"
        "  temp?  \nlogs/**\nDockerfile\n.dockerignore\n"}),
    "dockerignore-as-an-allowlist": Case("FROM busybox\nCOPY . /app/\nCOPY p* /p/\n", {
        **APP, ".dockerignore": "*\n!app\napp/lib\n!package.json\n"}),
    "archives": Case("""\
FROM busybox
ADD a.tar /srv
ADD b.tar.gz /gzip/
ADD c.tbz2 /opt/bzip2/
ADD d.txz /
ADD text.gz requirements.txt /as-they-are/
COPY b.tar.gz /copied/
""", {**APP, "a.tar": archive(tarfile.GNU_FORMAT), "b.tar.gz": gzip.compress(archive()),
      "c.tbz2": bz2.compress(archive()), "d.txz": lzma.compress(archive()),
      "text.gz": gzip.compress(b"no archive")}, buildkit=False),
    "homes-and-tmp": Case("FROM busybox\n" + USERS + """\
RUN echo 'alias l=ls' > ~/.profile && mkdir -p /workspace && echo w > /workspace/w
COPY requirements.txt /tmp/
RUN cp /tmp/requirements.txt /home/app/ && mkdir -p /run/app /var/tmp/kept
""", APP),
    "removing-and-replacing": Case("""\
FROM busybox
RUN mkdir -p /d/sub && echo 1 > /d/sub/f && rm /bin/vi && mkfifo /d/pipe
RUN rm -r /d/sub && mkdir /d/sub && rmdir /srv && mv /var /moved
COPY app/ /d/
COPY requirements.txt /d/main.py
""", APP),
    "from-another-image": Case("""\
FROM --platform=$BUILDPLATFORM busybox
ARG TARGETOS
COPY --from=busybox:latest /bin/busybox /opt/$TARGETOS/
COPY --from=busybox /bin/sh /opt/sh
"""),
    "cache-mount": Case("""\
FROM busybox
RUN mkdir -p /root/.cache/pip
RUN --mount=type=cache,target=/root/.cache/pip,uid=7 ls -ldn /root/.cache/pip | cut -c-30 > /done
"""),
    "here-documents": Case("""\
# syntax=docker/dockerfile:1
FROM busybox
ARG NAME=world
RUN <<EOF
set -e
# kept
echo "hello $NAME" > /one
EOF
RUN cat <<-'A' > /two && cat <<B >> /two
\t$NAME
\tA
$NAME
B
RUN <<SCRIPT
#!/bin/awk -f
BEGIN { print "awk" > "/three" }
SCRIPT
COPY <<first <<"second" /etc/app/
"$NAME" \\$NAME
first
$NAME
second
""", {"first": '"world" $NAME\n', "second": "$NAME\n"}, spelled_out="""\
FROM busybox
RUN echo hello world > /one && printf '$NAME\\nworld\\n' > /two && echo awk > /three
COPY first second /etc/app/
"""),
    "bind-mounts": Case("FROM busybox AS wheels\n" + USERS + """\
RUN mkdir -p /out/sub && echo w >/out/sub/w && chown -R app /out && chmod 750 /out
FROM busybox
WORKDIR /src
RUN mkdir -p /wheels old/deep && echo kept >old/deep/file && chown 7:8 old && echo a >package.json
RUN --mount=target=. ls -A . app >/listed && cat package.json >>/listed
RUN --mount=type=bind,source=requirements.txt,target=/tmp/r.txt \\
    --mount=type=bind,source=package.json,target=package.json cat /tmp/r.txt package.json >/both
RUN --mount=type=bind,from=wheels,source=/out,target=/wheels \\
    stat -c '%n %u %a' /wheels /wheels/*/* >/w
RUN --mount=from=wheels,src=/bin/busybox,dst=/bin/lent-tool,ro test -x /bin/lent-tool
RUN --mount=type=bind,target=/etc,source=app,rw \\
    ls /etc/lib >/lib-list && touch /etc/new /etc/main.py
""", {**APP, ".dockerignore": "Dockerfile\n.*"}),
    "tmpfs-and-cache-mounts": Case("FROM busybox\n" + USERS + """\
RUN mkdir /scratch /srv/cache && echo hidden >/scratch/old
RUN --mount=type=tmpfs,target=/scratch ls /scratch >/seen && touch /scratch/new
RUN --mount=type=cache,target=/srv/cache,uid=1200,gid=1500,mode=0750 \\
    stat -c '%u %g %a' /srv/cache >/cache-owner && touch /srv/cache/file
RUN --mount=type=cache,target=/scratch,sharing=locked test ! -e /scratch/old
RUN --mount=type=secret,id=absent --mount=type=ssh test ! -e /run/secrets/absent
"""),
    "secret-mounts": Case("""\
FROM busybox
RUN mkdir -p /run/secrets
RUN --mount=type=secret,id=NPM_TOKEN cp /run/secrets/NPM_TOKEN /copy
RUN --mount=type=secret,id=NPM_TOKEN,dst=/etc/group,uid=5,gid=6,mode=0440 \\
    stat -Lc '%u %g %a %s' /etc/group >/facts
""", options=("--secret", "id=NPM_TOKEN,src=/etc/os-release")),
    "over-a-symlink": Case("FROM busybox\nCOPY vi /bin/\nRUN cat /bin/vi >/seen", {"vi": "text"}),
    "onbuild": Case("""\
FROM busybox
ONBUILD ENV FROM_TRIGGER=1
ONBUILD COPY requirements.txt /app/
onbuild RUN cat /app/requirements.txt >/installed
"""),
    "exclude-and-parents": Case("""\
FROM busybox AS first
COPY --exclude=lib --exclude=**/*.txt app /app
COPY --parents app/*/util.py ./package.json /kept/
COPY --parents app/./lib/util.py /pivot/
FROM busybox
COPY --from=first --parents /kept/**/*.py /app/main.py /all/
COPY --from=first --exclude=app /kept /pivot /some/
""", {**APP, "app/notes.txt": ""}, spelled_out="""\
FROM busybox
COPY app/lib/util.py /all/kept/app/lib/
COPY app/main.py /all/app/
COPY package.json /some/
COPY app/lib/util.py /some/lib/
"""),
    "patterns-by-character": Case("FROM busybox\nCOPY . /app\nCOPY caf? [^a-z]* /some/\n", {
        "résumé.pdf": "", "café": "", "ab/c/x.txt": "", "ab.txt": "", "b.txt": "", "!x": "",
        "ax": "", "bx": "", "deep/er/z.log": "",
        ".dockerignore": "r?sum?.pdf\na**/*.txt\n[!a]x\nDockerfile\n.dockerignore"}),
    "only-settings": Case("FROM busybox\nENV A=1\nUSER 1000\nCMD []\n"),
}
