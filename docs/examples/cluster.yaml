# One file for every node of a Slurm cluster. A login node has no allocations, so it starts nothing.
version: 1
profiles:
  job:
    images: ["debian:12", "python:3.*", "nvcr.io/nvidia/pytorch"]
    pull: missing
    needs_allocation: true
    devices: ["nvidia.com/gpu=*"]
    # As much as the largest node has. Each sandbox's defaults shrink to its job's share.
    limits: {cpus: 128, memory: 1t, pids: 4096, lifetime: 7d}
    network: [proxy, none]
    egress:
      - {include: pypi, methods: [GET, HEAD]}
      - {include: huggingface, methods: [GET, HEAD]}
      - &sizes {host: huggingface.co, methods: [POST], paths: [
          "/api/{type}/{owner}/{repo}/paths-info/*"]}   # asks about files, and changes nothing
    env:
      held:
        HF_TOKEN: {exclusive: true, rules: [{host: huggingface.co, methods: [GET, HEAD]}, *sizes]}
      credentials: [WANDB_API_KEY]
      plain: [TERM, "LC_*", "SLURM_*"]
    mounts:
      - {path: "/shared/projects", access: rw}
      - {path: /shared/datasets, access: ro}
    workspace_root: "/shared/workspaces/{user}"
grants:
  - {groups: [researchers], profiles: [job], quota: {sandboxes: 256}}
auditors: {group: adm}
