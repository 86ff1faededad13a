# All of Gemini CLI runs in its sandbox, and calls the model from there. Run it in a project as
#   SANDBOX_SET_UID_GID=false PATH=/usr/libexec/gangway/docker-bin:$PATH gemini --sandbox
version: 1
profiles:
  gemini:
    images: ["us-docker.pkg.dev/gemini-code-dev/gemini-cli/sandbox:*"]
    pull: missing
    network: [proxy]
    egress:
      - &model {host: generativelanguage.googleapis.com, methods: [POST], paths: ["/v1beta/models/*"]}
      - {include: pypi, methods: [GET, HEAD]}
      - {include: npm, methods: [GET, HEAD]}
    limits: {cpus: 2, memory: 8g, pids: 1024}
    env:
      held:
        GEMINI_API_KEY: {rules: [*model], headers: [X-Goog-Api-Key], exclusive: true}
      plain: [HOME, SANDBOX, TERM, COLORTERM, TERM_PROGRAM, NODE_OPTIONS, VIRTUAL_ENV, GEMINI_MODEL]
    mounts:
      - {path: "{home}/projects", access: rw}
      - {path: "/tmp/gemini-sandbox-*", access: rw}  # its copy of your settings
grants:
  - {groups: [developers], profiles: [gemini], quota: {sandboxes: 4}}
