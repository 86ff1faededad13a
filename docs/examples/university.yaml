# A shared server with homes on NFS. NFS cannot be ID-mapped, so everyone runs as `caller`.
# Workspaces go on a local disk: make /scratch/USER for each user, owned by that user.
version: 1
profiles:
  course: &course
    images: ["debian:12", "python:3.*", "registry.example.edu/courses/*"]
    limits: {cpus: 1, memory: 2g, idle: 1h, lifetime: 12h}
    env: {plain: [PAGER, TERM, "LC_*"]}
    mounts:
      - {path: "{home}/coursework", access: rw}
      - {path: /srv/datasets, access: ro}
    workspace_root: "/scratch/{user}/gangway"
  research:
    <<: *course
    network: [proxy, none]
    egress:
      - {include: pypi, methods: [GET, HEAD]}
      - {include: huggingface, methods: [GET, HEAD]}
      - &sizes {host: huggingface.co, methods: [POST], paths: [
          "/api/{type}/{owner}/{repo}/paths-info/*"]}   # asks about files, and changes nothing
    limits: {cpus: 8, memory: 32g, pids: 1024, lifetime: 7d}
    env:
      held:
        HF_TOKEN: {exclusive: true, rules: [{host: huggingface.co, methods: [GET, HEAD]}, *sizes]}
      plain: [PAGER, TERM, "LC_*"]
grants:
  - {groups: [researchers], profiles: [research, course], quota: {sandboxes: 8, memory: 64g}}
  - {groups: [students], profiles: [course], quota: {sandboxes: 2}}
host: {sandboxes: 200, memory: 400g}
auditors: {group: adm}
