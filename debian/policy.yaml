# Gangway's policy; see gangway-policy(5). As installed, it grants nothing.
#
# To give a first group sandboxes:
#   1. Replace the line "grants: []" below with these two, and put in your group's name:
#        grants:
#          - {groups: [developers], profiles: [default]}
#   2. Check the file:  gangway policy check
#   3. Load it:         systemctl reload gangway
# Each user can then try:  gangway doctor
version: 1

profiles:
  default:
    images: ["debian:12"]
    pull: missing
    network: [none]                   # or [none, bridge]; the first is the default
    env:
      credentials: [GITHUB_TOKEN]     # exact names; every use is recorded
      plain: [PAGER, TERM, "LC_*"]
    mounts:
      - {path: "{home}/projects", access: rw}

grants: []

auditors: {group: adm}                # who may read /var/log/gangway
