# mini-swe-agent. SWE-bench images keep the code in a root-owned /testbed, so it runs as root.
version: 1
profiles:
  swe:
    images: ["swebench/sweb.eval.*", "python:3.*", "debian:12"]
    pull: missing
    user: [root, caller]
    network: [proxy, none]
    egress:
      - {include: pypi, methods: [GET, HEAD]}
      - {include: debian, methods: [GET, HEAD]}
    limits: {cpus: 2, memory: 8g, pids: 1024, timeout: 30m, lifetime: 3h}
    env:
      plain: [PAGER, MANPAGER, LESS, PIP_PROGRESS_BAR, TQDM_DISABLE]
grants:
  - {groups: [developers], profiles: [swe], quota: {sandboxes: 16, memory: 64g}}
