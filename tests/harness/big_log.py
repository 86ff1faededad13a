"""A long, made-up audit log with a valid chain, for the benchmark and the report's test."""

import hashlib
import json
import random
import time
from pathlib import Path

NAMES = ["GITHUB_TOKEN", "NPM_TOKEN", "OPENAI_API_KEY"]
START = 1767600000


def write(directory: Path, count: int) -> None:
    chance, head = random.Random(1), "0" * 64
    (directory / "audit.pub").write_text("0" * 64)
    with open(directory / "audit.jsonl", "w") as log:
        for seq in range(1, count + 1):
            user, name = chance.randrange(12), chance.choice(NAMES)
            moment = time.gmtime(START + seq * 30 * 86400 // count)
            record: dict[str, object] = {
                "v": 1, "seq": seq, "time": time.strftime("%Y-%m-%dT%H:%M:%S.000000Z", moment),
                "event": "exec", "decision": "allow", "uid": 1000 + user, "user": f"user{user}",
                "pid": seq % 32768, "policy": "sha256:" + "a" * 64, "profile": "agent",
                "sandbox": "build", "sandbox_id": f"{user:012x}",
                "image": "docker.io/library/python:3.12", "image_id": "sha256:" + "b" * 64,
                "argv": ["make", f"step-{seq}"], "env": []}
            if seq <= 12:
                record.update(event="run", network="bridge" if user % 3 else "none")
            elif chance.random() < 0.02:
                record.update(decision="deny", reason="env-not-allowed")
            elif chance.random() < 0.3:
                record["env"] = [{"name": name, "kind": "credential", "source": "shell",
                                  "fingerprint": f"hmac-sha256:{user:064x}"}]
            line = json.dumps({**record, "prev": f"sha256:{head}"}, separators=(",", ":"))
            head = hashlib.sha256(line.encode()).hexdigest()
            log.write(line + "\n")
