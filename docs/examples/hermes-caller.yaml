# Hermes as its own user. This works on any engine and any file system, but apt does not.
version: 1
profiles:
  hermes:
    images: ["nousresearch/hermes-sandbox:*", "nikolaik/python-nodejs:*", "debian:12"]
    pull: missing
    user: [caller]
    network: [proxy, none]
    egress:
      - {include: pypi, methods: [GET, HEAD]}
      - {include: npm, methods: [GET, HEAD]}
      - {host: registry.npmjs.org, methods: [POST], paths: ["/-/npm/v1/security/*"]}  # npm audit
      - {include: github, methods: [GET, HEAD]}
      - {host: github.com, methods: [POST], paths: [
          "/{owner}/{repo}/git-upload-pack", "/{owner}/{repo}/git-receive-pack",
          "/{owner}/{repo}/info/lfs/*"]}
      - &open {host: api.github.com, methods: [POST], paths: [
          "/repos/{owner}/{repo}/pulls", "/repos/{owner}/{repo}/issues"]}
      # Git LFS stores a file at an address that GitHub has signed for it, and then confirms it.
      - {host: github-cloud.s3.amazonaws.com, methods: [PUT], paths: ["/alambic/*"]}
      - {host: lfs.github.com, methods: [POST], paths: ["/{owner}/{repo}/*/verify"]}
    limits: {cpus: 2, memory: 8g, pids: 2048}
    env:
      held:
        GITHUB_TOKEN:
          exclusive: true             # no other token passes to these hosts
          rules:                      # clone, fetch, push, LFS, read the API, open pull requests and issues
            - {host: github.com, git: {repos: ["*/*"], push: ["refs/*"]}}    # and no deletion
            - {host: api.github.com, methods: [GET, HEAD]}
            - *open
      plain: [PAGER, TERM, LANG, "LC_*", TZ, "HERMES_*"]
      unlisted: drop                  # Hermes hides a refusal, and then loses its shell's state
    mounts:
      - {path: "{home}/.hermes", access: rw, except: [.env, auth.json, config.yaml]}
      - {path: "/tmp/hermes-skills-safe-*", access: ro}
      - {path: "{home}/projects", access: rw}
grants:
  - {groups: [developers], profiles: [hermes], quota: {sandboxes: 8}}
auditors: {group: adm}
