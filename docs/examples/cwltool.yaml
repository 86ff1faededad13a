# cwltool mounts each input and its own temporary folders, so keep both below ~/workflows:
#   TMPDIR=~/workflows/tmp PATH=/usr/libexec/gangway/docker-bin:$PATH cwltool tool.cwl job.yaml
version: 1
profiles:
  cwl:
    images: ["debian:12", "quay.io/biocontainers/samtools:*"]  # what your tools name in dockerPull
    pull: missing
    limits: {cpus: 4, memory: 16g, pids: 1024}
    env:
      plain: [HOME, TMPDIR]           # and the names in your tools' EnvVarRequirement
    mounts:
      - {path: "{home}/workflows", access: rw}
grants:
  - {groups: [developers], profiles: [cwl], quota: {sandboxes: 8}}
