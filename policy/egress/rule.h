/*
 * An entry of `egress`, or of a held credential's `rules`. gangway-config checks one and writes it
 * as a line of KEY=VALUE words, which the broker carries without reading. The proxy reads it back.
 */
#pragma once

#include "common/arena.h"

#define HTTP_PORT 80
#define TLS_PORT 443
#define MAX_HOST_LENGTH 253

/* An empty list of methods or paths allows all. */
struct egress_rule {
	strings hosts; /* an entry's one pattern, or a credential's exact names */
	strings ports; /* a credential's has none for 443 */
	strings addresses, methods, paths;

	/* The rest are a credential's only. With `repos` it is a git rule, and has no methods or
	 * paths. */
	strings repos, push;
	bool deletes;
	strings headers, aws;
	bool exclusive;
};
typedef LIST(struct egress_rule) egress_rules;

/* The lists of a rule, by their key in the policy. Ended by a row with no key. */
extern const struct egress_list {
	const char *key;
	size_t offset;
} egress_lists[];

static inline strings *egress_list_of(const struct egress_rule *rule,
				      const struct egress_list *list)
{
	return (strings *)((char *)rule + list->offset);
}

/* Where a credential goes if its `headers` do not say. Ended by NULL. */
extern const char *const egress_credential_headers[];

const char *egress_rule_line(struct arena *arena, const struct egress_rule *rule);
/* A line with a key that we do not know reads as a rule for no host. */
struct egress_rule egress_rule_read(struct arena *arena, const char *line);
egress_rules egress_rules_read(struct arena *arena, strings lines);

/* Where a held credential may go. The rules for a host add up. */
struct held_scope {
	egress_rules rules;
	strings headers;
	bool exclusive;
	strings aws; /* of a key's ID: the name of its secret, and of its session token if it has
			one */
};

/* A line for each rule, joined by " | ". Each has the credential's headers. */
const char *held_scope_text(struct arena *arena, struct held_scope scope);
struct held_scope held_scope_read(struct arena *arena, const char *text);
bool held_scope_names_host(struct held_scope scope, const char *host);
/* The one port of a credential's rule. */
uint32_t held_rule_port(const struct egress_rule *rule);
bool held_rule_applies(const struct egress_rule *rule, const char *host, uint32_t port);
bool held_scope_names_port(struct held_scope scope, const char *host, uint32_t port);
/* Each once. */
strings held_scope_hosts(struct arena *arena, struct held_scope scope);

/* Writes it in lower case without a final dot. False unless it is a name of ASCII labels. */
MUST_USE bool egress_host_normalise(const char *text, size_t size, char host[MAX_HOST_LENGTH + 1]);

/* A name that a sandbox has looked up, in its usual form if it has one. */
const char *egress_host_as_usual(struct arena *arena, const char *spelled);
