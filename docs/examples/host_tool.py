"""Runs a script in a one-shot sandbox with no network, and lets it call one tool on the host.

Usage: python3 host_tool.py python:3.12
"""

import socketserver
import subprocess
import sys
import tempfile
import threading

SCRIPT = """
import socket, sys, time
with socket.socket(socket.AF_UNIX) as host:
    host.connect(sys.argv[1])
    host.sendall(b"count these words\\n")
    print("the host says:", host.makefile().readline().strip(), flush=True)
time.sleep(600)  # a script that overstays
"""


class CountWords(socketserver.StreamRequestHandler):
    """The tool. What it reads comes from the sandbox, so it bounds it and trusts none of it."""

    def handle(self) -> None:
        self.wfile.write(b"%d words\n" % len(self.rfile.readline(4096).split()))


def main(image: str) -> None:
    with tempfile.TemporaryDirectory(prefix="agent-rpc-", dir="/tmp") as folder:
        path = f"{folder}/rpc.sock"
        with socketserver.UnixStreamServer(path, CountWords) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            result = subprocess.run(
                ["gangway", "run", "--network", "none", "--socket", path, "--timeout", "3s", "-i",
                 image, "python3", "-", path], input=SCRIPT, text=True)
    print("exit status", result.returncode)


if __name__ == "__main__":
    main(sys.argv[1])
