"""OpenClaw from npm, unmodified, under the example policy. A script stands in for the model."""

import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from harness.world import REPO

IMAGE = "openclaw-sandbox:bookworm-slim"
CALLS = [("write", {"path": "question", "content": "6 * 7"}),
         ("exec", {"command": "echo $(($(cat question))) >answer; id -u; pwd; ls /sys/class/net"}),
         ("read", {"path": "answer"})]
# OpenClaw takes /.dockerenv to mean that the engine is outside, and asks it for its own container.
# Ours shares its files, so it gets the same root without that one, in its own mount namespace.
AS_ON_A_HOST = """cd "$0"
for path in /*/; do mkdir ".$path"; mount --rbind "$path" ".$path"; done
exec /usr/sbin/chroot --userspec ana:ana . env --chdir "$HOME" "$@"
"""


class Model(BaseHTTPRequestHandler):
    """Speaks OpenAI's chat protocol: makes the calls one by one, and keeps their results."""

    def do_POST(self):
        messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
        results = self.server.results = [m["content"] for m in messages if m["role"] == "tool"]
        choice = {"delta": {"content": "Done."}, "finish_reason": "stop"}
        if len(results) < len(CALLS):
            name, arguments = CALLS[len(results)]
            choice = {"finish_reason": "tool_calls", "delta": {"tool_calls": [
                {"index": 0, "id": f"call{len(results)}", "type": "function",
                 "function": {"name": name, "arguments": json.dumps(arguments)}}]}}
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n".encode())


@pytest.fixture
def model():
    with HTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("access, folder", [("none", "sandboxes/*"), ("rw", "workspace")])
def test_its_tools_run_in_a_sandbox(world, new_broker, engine, debian, agents, model, access,
                                    folder):
    engine.docker("tag", debian, IMAGE)
    ana = new_broker((REPO / "docs/examples/openclaw.yaml").read_text()).client("ana")
    ana.user.own(ana.home / ".openclaw/openclaw.json", json.dumps({
        "agents": {"defaults": {"model": "script/one",
                                "sandbox": {"mode": "all", "workspaceAccess": access}}},
        "models": {"providers": {"script": {
            "baseUrl": f"http://127.0.0.1:{model.server_port}/v1", "api": "openai-completions",
            "apiKey": "unused", "models": [{"id": "one", "name": "one"}]}}}}))
    env = {"PATH": f"{world.bin}/docker-bin:{agents}/node/bin:/usr/bin:/bin",
           "OPENCLAW_PATH_BOOTSTRAPPED": "1"}
    result = subprocess.run(
        ["unshare", "--mount", "sh", "-ec", AS_ON_A_HOST, world.directory("root"),
         agents / "node_modules/.bin/openclaw", "agent", "--local", "--agent", "main", "-m", "Go."],
        timeout=180, **ana.options(env=env, user=0))
    assert result.returncode == 0 and "Done." in result.stdout, result.stdout + result.stderr
    _, ran, read = model.results
    assert ran.split() == [str(ana.user.uid), "/workspace", "lo"], model.results
    assert read == "42\n"
    answer, = ana.home.glob(f".openclaw/{folder}/answer")
    assert answer.stat().st_uid == ana.user.uid
    assert ana.ok("exec", ana.json("ps", "--json")[0]["name"], "cat", "answer") == "42\n"
