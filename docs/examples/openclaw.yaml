# OpenClaw's sandbox for tools. OpenClaw itself stays on the host, with the model's key. Run it as
#   OPENCLAW_PATH_BOOTSTRAPPED=1 PATH=/usr/libexec/gangway/docker-bin:$PATH openclaw
version: 1
profiles:
  openclaw:
    # An administrator builds it. OpenClaw's file tools do not work in a user's own image.
    images: ["openclaw-sandbox:bookworm-slim"]
    limits: {cpus: 2, memory: 4g, pids: 1024}
    env:
      plain: [HOME, LANG, "OPENCLAW_*"]
    mounts:
      # Not all of ~/.openclaw, which has its settings and keys.
      - {path: "{home}/.openclaw/sandboxes", access: rw}
      - {path: "{home}/.openclaw/workspace", access: rw}
      - {path: "{home}/.openclaw/sandbox/skills-workspaces", access: ro}
grants:
  - {groups: [developers], profiles: [openclaw], quota: {sandboxes: 8}}
