#!/bin/sh
# Mints a token of Vault's for one sandbox. For OpenBao, write bao and BAO_ in place of vault and VAULT_.
# The role "sandbox" has the token's policies, and a token_explicit_max_ttl of an hour.
set -eu
VAULT_TOKEN=$(cat /etc/gangway/mint/vault.token)
export VAULT_TOKEN VAULT_ADDR=https://vault.corp.example:8200
token=$(vault token create -field=token -role=sandbox \
	-metadata="user=$GANGWAY_USER" -metadata="sandbox=$GANGWAY_SANDBOX_ID")
printf '{"value": "%s", "expires_in": 3600}\n' "$token"
