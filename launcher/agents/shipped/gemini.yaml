# Gemini CLI, for `gangway agent gemini`. See gangway-agent(5).
key: GEMINI_API_KEY
hosts: [generativelanguage.googleapis.com]
login: .gemini/oauth_creds.json
command: [gemini, --yolo, --skip-trust]
setup: |
  mkdir -p ~/.gemini
  [ -e ~/.gemini/settings.json ] || [ -z "$GEMINI_API_KEY" ] ||
    echo '{"security": {"auth": {"selectedType": "gemini-api-key"}},
      "general": {"enableAutoUpdate": false}, "privacy": {"usageStatisticsEnabled": false}}' \
      >~/.gemini/settings.json
build:
  images: ["node:24", "docker:29-cli"]
  egress: [npm]
  dockerfile: |
    FROM node:24
    COPY --from=docker:29-cli /usr/local/bin/docker /usr/local/bin/
    COPY --from=docker:29-cli /usr/local/libexec/docker/cli-plugins/docker-compose /usr/local/libexec/docker/cli-plugins/
    RUN npm install --global @google/gemini-cli && npm cache clean --force
