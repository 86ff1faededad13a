# Codex, for `gangway agent codex`. See gangway-agent(5).
key: OPENAI_API_KEY
hosts: [api.openai.com]
login: .codex/auth.json
command: [codex, --dangerously-bypass-approvals-and-sandbox]
# It takes its key only from its own file, which so holds the placeholder.
setup: |
  mkdir -p ~/.codex
  [ -e ~/.codex/config.toml ] ||
    printf '%s\n' 'check_for_update_on_startup = false' '[analytics]' 'enabled = false' \
      '[projects."/workspace"]' 'trust_level = "trusted"' >~/.codex/config.toml
  [ -z "$OPENAI_API_KEY" ] || grep -qs refresh_token ~/.codex/auth.json ||
    printf '{"OPENAI_API_KEY": "%s"}\n' "$OPENAI_API_KEY" >~/.codex/auth.json
build:
  images: ["node:24", "docker:29-cli"]
  egress: [npm]
  dockerfile: |
    FROM node:24
    COPY --from=docker:29-cli /usr/local/bin/docker /usr/local/bin/
    COPY --from=docker:29-cli /usr/local/libexec/docker/cli-plugins/docker-compose /usr/local/libexec/docker/cli-plugins/
    RUN npm install --global @openai/codex && npm cache clean --force
