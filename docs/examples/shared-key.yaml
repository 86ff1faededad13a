# Everyone in a group can use one API key, for chat only, and none of them ever has it.
# Put the key in the file, as root with mode 0600; see network.md.
version: 1
profiles:
  assistant:
    images: ["python:3.*"]
    pull: missing
    network: [proxy]
    egress:
      - {include: pypi, methods: [GET, HEAD]}
      - {host: api.openai.com, methods: [POST], paths: ["/v1/chat/*"]}
    env:
      held:
        OPENAI_API_KEY:
          hosts: [api.openai.com]
          file: /etc/gangway/secrets/openai
          methods: [POST]
          paths: ["/v1/chat/*"]
          prefix: sk-
          exclusive: true
grants:
  - {groups: [students], profiles: [assistant], quota: {sandboxes: 2}}
auditors: {group: adm}
