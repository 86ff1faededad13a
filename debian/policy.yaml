# Gangway's policy; see gangway-policy(5). As installed, it grants nothing.
#
# To give a first group sandboxes:
#   1. Replace the line "grants: []" below with these two, and put in your group's name:
#        grants:
#          - {groups: [developers], profiles: [default, apps, agents]}
#   2. Check the file:  gangway policy check
#   3. Load it:         systemctl reload gangway
# Each user can then try:  gangway doctor
version: 1

profiles:
  default:
    images: ["debian:12"]
    pull: missing
    network: [proxy, none]            # the first is the default
    egress:                           # all that the proxy lets a sandbox reach
      - {include: debian, methods: [GET, HEAD]}
      - {include: github, methods: [GET, HEAD]}
      - {host: github.com, methods: [POST], paths: [
          "/{owner}/{repo}/git-upload-pack", "/{owner}/{repo}/git-receive-pack",
          "/{owner}/{repo}/info/lfs/*"]}
      - &open {host: api.github.com, methods: [POST], paths: [
          "/repos/{owner}/{repo}/pulls", "/repos/{owner}/{repo}/issues"]}
      # Git LFS stores a file at an address that GitHub has signed for it, and then confirms it.
      - {host: github-cloud.s3.amazonaws.com, methods: [PUT], paths: ["/alambic/*"]}
      - {host: lfs.github.com, methods: [POST], paths: ["/{owner}/{repo}/*/verify"]}
    env:
      held:                           # the sandbox gets a placeholder; every use is recorded
        GITHUB_TOKEN:
          exclusive: true             # no other token passes to these hosts
          rules:                      # clone, fetch, push, LFS, read the API, open pull requests and issues
            - {host: github.com, git: {repos: ["*/*"], push: ["refs/*"]}}    # and no deletion
            - {host: api.github.com, methods: [GET, HEAD]}
            - *open
      credentials: []                 # exact names of those that do enter the sandbox
      plain: [PAGER, TERM, COLORTERM, NO_COLOR, LANG, LANGUAGE, "LC_*", TZ, CI]
    mounts:
      - {path: "{home}/projects", access: rw}
    # spares: 1                       # keeps a sandbox ready, so that 'gangway run' takes milliseconds

  # For Compose, Testcontainers and builds, and for images that expect root or their own user.
  # It takes 'gangway-engine enable'. Each user then runs:  gangway api enable --profile apps
  apps:
    images: ["debian:12", "nginx:*", "node:*", "postgres:*", "python:*", "redis:*"]
    pull: missing
    user: [image, caller, root]
    capabilities: [CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL, SETGID, SETUID]
    network: [proxy, none]
    egress:
      - {include: debian, methods: [GET, HEAD]}
      - {include: npm, methods: [GET, HEAD]}
      - {include: pypi, methods: [GET, HEAD]}
    env: {unlisted: record}           # any variable passes; one that looks secret is traced as a credential
    mounts:
      - {path: "{home}/projects", access: rw}
    own_images: {count: 30, size: 20g}
    volumes: {count: 50, size: 50g}
    networks: 20
    stopped: {count: 50, keep: 7d}
    limits: {idle: 24h, lifetime: 30d}

  # For 'gangway agent claude', codex and gemini. It too takes 'gangway-engine enable'.
  agents:
    images: [gangway-agent-claude, gangway-agent-codex, gangway-agent-gemini,   # if you make them
             "node:24", "docker:29-cli",                                        # or users build on these
             "debian:12", "nginx:*", "postgres:*", "python:*", "redis:*"]
    pull: missing
    user: [image, caller, root]       # the agent is the caller; the others build, and run its services
    capabilities: [CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL, SETGID, SETUID]
    network: [proxy, none]
    egress:
      - {include: debian, methods: [GET, HEAD]}
      - {include: npm, methods: [GET, HEAD]}
      - {include: pypi, methods: [GET, HEAD]}
      - &claude {host: api.anthropic.com, methods: [GET, POST], paths: [
          "/v1/messages", "/v1/messages/*", "/v1/models", "/v1/models/*"]}
      - &codex {host: api.openai.com, methods: [GET, POST], paths: [
          "/v1/responses", "/v1/responses/*", "/v1/models", "/v1/models/*"]}
      - &gemini {host: generativelanguage.googleapis.com, methods: [GET, POST], paths: [
          "/v1beta/models", "/v1beta/models/*"]}
    on_request: {hosts: ["*"], approvers: owner, for: 8h}   # 'gangway allow'; never a private address
    env:
      held:
        ANTHROPIC_API_KEY: {exclusive: true, rules: [*claude]}
        OPENAI_API_KEY: {exclusive: true, rules: [*codex]}
        GEMINI_API_KEY: {exclusive: true, rules: [*gemini]}
      unlisted: record
    mounts:
      - {path: "{home}/projects", access: rw}
    docker_socket: true               # allows --docker
    own_images: {count: 30, size: 30g}
    volumes: {count: 50, size: 50g}
    networks: 20
    stopped: {count: 50, keep: 7d}
    limits: {cpus: 2, pids: 1024, lifetime: 7d}

grants: []

auditors: {group: adm}                # who may read /var/log/gangway
