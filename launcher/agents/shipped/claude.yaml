# Claude Code, for `gangway agent claude`. See gangway-agent(5).
key: ANTHROPIC_API_KEY
hosts: [api.anthropic.com]
login: .claude/.credentials.json
command: [claude, --dangerously-skip-permissions]
env:
  IS_SANDBOX: "1"
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1"
# The answers to its first questions. It knows a key by its last 20 characters.
setup: |
  mkdir -p ~/.claude
  [ -e ~/.claude/settings.json ] ||
    echo '{"skipDangerousModePermissionPrompt": true}' >~/.claude/settings.json
  [ -e ~/.claude.json ] || [ -z "$ANTHROPIC_API_KEY" ] ||
    printf '{"hasCompletedOnboarding": true, "customApiKeyResponses": {"approved": ["%s"]},
      "projects": {"/workspace": {"hasTrustDialogAccepted": true}}}\n' \
      "$(printf %s "$ANTHROPIC_API_KEY" | tail -c 20)" >~/.claude.json
build:
  images: ["node:24", "docker:29-cli"]
  egress: [npm]
  dockerfile: |
    FROM node:24
    COPY --from=docker:29-cli /usr/local/bin/docker /usr/local/bin/
    COPY --from=docker:29-cli /usr/local/libexec/docker/cli-plugins/docker-compose /usr/local/libexec/docker/cli-plugins/
    RUN npm install --global @anthropic-ai/claude-code && npm cache clean --force
