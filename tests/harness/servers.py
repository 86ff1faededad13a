"""Real servers from Debian, run from an image's files in the tests' own network."""

import os
import signal
import socket
import subprocess
from pathlib import Path

from . import images
from .internet import SERVERS, Internet
from .waiting import wait_for
from .world import check

NAMES = ["web.test", "git.test", "pypi.test", "npm.test", "apt.test"]
SQUID = f"http://{SERVERS}:3128"

# Below /private, and in a push, the server wants the password in /srv/passwords.
NGINX = """daemon off; user root; events {}
http {
  access_log off; sendfile on; client_max_body_size 0; keepalive_requests 1000000;
  map $request_uri $realm { ~receive-pack|^/private private; default off; }
  server {
    listen SERVERS:80; listen SERVERS:443 ssl http2;
    ssl_certificate /srv/tls.pem; ssl_certificate_key /srv/tls.pem;
    root /srv/www; autoindex on;
    auth_basic $realm; auth_basic_user_file /srv/passwords;
    location /small { return 200 "small\\n"; }
    location /upload { proxy_pass http://SERVERS/small; client_body_temp_path /dev/shm; }
    location /protocol { return 200 "$server_protocol\\n"; }
    location /socket {
      proxy_pass http://127.0.0.1:8765; proxy_http_version 1.1;
      proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection upgrade;
    }
    location ~ ^/private/moved.git/(.*) { return 301 /private/other.git/$1$is_args$args; }
    location ~ (\\.git/|/info/refs$|/git-[a-z]+-pack$) {
      include /etc/nginx/fastcgi_params; fastcgi_pass unix:/srv/git.sock;
      fastcgi_param SCRIPT_FILENAME /usr/lib/git-core/git-http-backend;
      fastcgi_param GIT_HTTP_EXPORT_ALL ""; fastcgi_param GIT_PROJECT_ROOT /srv/git;
      fastcgi_param PATH_INFO $uri; fastcgi_param REMOTE_USER $remote_user;
    }
  }
}
""".replace("SERVERS", SERVERS)

SQUID_SETTINGS = f"""http_port {SERVERS}:3128
acl closed port 7000
http_access deny closed
http_access allow all
cache deny all
access_log stdio:/var/log/squid/access.log
pid_filename none
visible_hostname squid
pinger_enable off
dns_nameservers 127.0.0.1
"""

WEBSOCKET = """import asyncio, websockets
async def shout(client):
    async for message in client:
        await client.send(message.upper())
async def main():
    async with websockets.serve(shout, "127.0.0.1", 8765):
        await asyncio.Future()
asyncio.run(main())
"""

START = f"""mount --rbind /dev "$1/dev"; mount -t proc proc "$1/proc"
exec chroot "$1" sh -c '
mkdir -p /run/sshd; ssh-keygen -A
fcgiwrap -s unix:/srv/git.sock &
/usr/sbin/sshd -D -o ListenAddress={SERVERS} -o UsePAM=no -o PermitRootLogin=yes &
python3 /srv/websocket.py &
squid -N -f /srv/squid.conf &
nginx -c /srv/nginx.conf'"""


class Servers:
    """All of them end with the namespace of processes that they share."""

    def __init__(self, internet: Internet) -> None:
        self.root = internet.dir / "root"
        self.www = self.root / "srv" / "www"
        self.root.mkdir()
        check("tar", "-C", self.root, "--exclude=./dev/*", "-xf", images.NETWORK)
        os.sync()  # or a log's sync could wait behind it, longer than the broker does
        self.www.mkdir()
        for name, text in [("nginx.conf", NGINX), ("squid.conf", SQUID_SETTINGS),
                           ("websocket.py", WEBSOCKET), ("passwords", ""),
                           ("tls.pem", internet.certificate(NAMES).read_text())]:
            (self.root / "srv" / name).write_text(text)
        (self.root / "etc/hosts").write_text(f"{SERVERS} web.test only-squid-knows.test\n")
        self.run("usermod -p '*' root")
        with open(internet.dir / "servers.log", "wb") as log:
            self.process = subprocess.Popen(
                internet.inside("unshare", "--mount", "--pid", "--kill-child", "sh", "-ec", START,
                                "sh", self.root), stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        for port in (22, 443, 3128):
            wait_for(lambda: self._answers(port), f"port {port}")
        wait_for(lambda: ":223D " in Path(f"/proc/{self.process.pid}/net/tcp").read_text(), "8765")
        internet.names.update({name: [SERVERS] for name in NAMES})

    @staticmethod
    def _answers(port: int) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((SERVERS, port)) == 0

    def run(self, script: str) -> str:
        return check("unshare", "--mount", "sh", "-ec", 'mount --rbind /dev "$1/dev"; chroot "$@"',
                     "sh", self.root, "env", "-i", "PATH=/usr/sbin:/usr/bin", "HOME=/root", "sh",
                     "-ec", script)

    def close(self) -> None:
        os.kill(self.process.pid, signal.SIGKILL)
        self.process.wait()
