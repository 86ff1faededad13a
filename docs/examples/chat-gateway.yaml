# A chat gateway runs commands for strangers: no network, no credentials, no host files but each
# chat's own workspace, and short limits.
version: 1
profiles:
  gateway:
    images: ["debian:12"]
    read_only_root: true
    limits: {cpus: 1, memory: 1g, pids: 128, timeout: 2m, idle: 10m, lifetime: 2h}
    tmpfs: {/tmp: {size: 128m}}
grants:
  - {users: [chatbot], profiles: [gateway], quota: {sandboxes: 32, cpus: 32, memory: 32g}}
auditors: {group: adm}
