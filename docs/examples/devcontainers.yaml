# For the Dev Containers CLI, with an image or a Dockerfile. Run it as
#   PATH=/usr/libexec/gangway/docker-bin:$PATH devcontainer up --workspace-folder ~/projects/app
version: 1
profiles:
  devcontainer:
    images: ["debian:12", "mcr.microsoft.com/devcontainers/*"]
    user: [caller, image, root]       # the caller, or the containerUser; a build's steps as root
    capabilities: [CHOWN, DAC_OVERRIDE, FOWNER, FSETID, SETUID, SETGID]
    own_images: {count: 10, size: 20g}
    network: [proxy, none]
    egress:
      - {include: debian, methods: [GET, HEAD]}
      - {include: pypi, methods: [GET, HEAD]}
      - {include: npm, methods: [GET, HEAD]}
      - {host: registry.npmjs.org, methods: [POST], paths: ["/-/npm/v1/security/*"]}  # npm audit
      - {include: github, methods: [GET, HEAD]}
      - {host: github.com, methods: [POST], paths: ["/{owner}/{repo}/git-upload-pack"]}  # git clone
    env:
      # The CLI reads the container's own environment, and hands all of it to each command.
      plain: [PATH, HOME, SHELL, TERM, LANG, "LC_*", "VSCODE_*"]
      unlisted: drop
    mounts:
      - {path: "{home}/projects", access: rw}
grants:
  - {groups: [developers], profiles: [devcontainer]}
