/*
 * For gangway-config, the launcher and the proxy. Lines are gangway-config's; host names are
 * anyone's.
 */
#include "policy/egress/rule.h"

#include <stdlib.h>

#define EXCLUSIVE "exclusive"
#define DELETES "delete"
#define MAX_LABEL_LENGTH 63

const struct egress_list egress_lists[] = {
	{ "hosts", offsetof(struct egress_rule, hosts) },
	{ "ports", offsetof(struct egress_rule, ports) },
	{ "addresses", offsetof(struct egress_rule, addresses) },
	{ "methods", offsetof(struct egress_rule, methods) },
	{ "paths", offsetof(struct egress_rule, paths) },
	{ "repos", offsetof(struct egress_rule, repos) },
	{ "push", offsetof(struct egress_rule, push) },
	{ "headers", offsetof(struct egress_rule, headers) },
	{ "aws", offsetof(struct egress_rule, aws) },
	{ 0 },
};

const char *const egress_credential_headers[] = { "Authorization", "X-Api-Key",	     "Api-Key",
						  "Private-Token", "X-Goog-Api-Key", NULL };

const char *egress_rule_line(struct arena *arena, const struct egress_rule *rule)
{
	OWNED_ARENA struct arena scratch = { 0 };
	strings words = { 0 };

	for (const struct egress_list *list = egress_lists; list->key; list++)
		EACH(value, *egress_list_of(rule, list))
			strings_add(&scratch, &words,
				    arena_format(&scratch, "%s=%s", list->key, *value));
	if (rule->deletes)
		strings_add(&scratch, &words, DELETES);
	if (rule->exclusive)
		strings_add(&scratch, &words, EXCLUSIVE);
	return strings_join(arena, words, " ");
}

struct egress_rule egress_rule_read(struct arena *arena, const char *line)
{
	struct egress_rule rule = { 0 };

	for (char *rest = arena_string(arena, line); rest;) {
		char *value = strsep(&rest, " ");
		const char *key = strsep(&value, "=");
		const struct egress_list *list = egress_lists;

		while (list->key && !streq(list->key, key))
			list++;
		if (list->key && value)
			strings_add(arena, egress_list_of(&rule, list), value);
		else if (streq(key, DELETES))
			rule.deletes = true;
		else if (streq(key, EXCLUSIVE))
			rule.exclusive = true;
		else
			return (struct egress_rule){ 0 }; /* it may be a restriction */
	}
	return rule;
}

egress_rules egress_rules_read(struct arena *arena, strings lines)
{
	egress_rules rules = { 0 };

	EACH(line, lines)
		*PUSH(arena, rules) = egress_rule_read(arena, *line);
	return rules;
}

const char *held_scope_text(struct arena *arena, struct held_scope scope)
{
	strings lines = { 0 };

	EACH(rule, scope.rules) {
		rule->headers = scope.headers;
		rule->exclusive = scope.exclusive;
		rule->aws = scope.aws;
		strings_add(arena, &lines, egress_rule_line(arena, rule));
	}
	return strings_join(arena, lines, " | ");
}

struct held_scope held_scope_read(struct arena *arena, const char *text)
{
	struct held_scope scope = { 0 };

	for (char *rest = arena_string(arena, text); rest;) {
		const char *line = rest;

		if ((rest = strstr(rest, " | "))) {
			*rest = 0;
			rest += strlen(" | ");
		}
		*PUSH(arena, scope.rules) = egress_rule_read(arena, line);
		scope.headers = scope.rules.v->headers;
		scope.exclusive = scope.rules.v->exclusive;
		scope.aws = scope.rules.v->aws;
	}
	return scope;
}

bool held_scope_names_host(struct held_scope scope, const char *host)
{
	EACH(rule, scope.rules)
		if (strings_have(rule->hosts, host))
			return true;
	return false;
}

uint32_t held_rule_port(const struct egress_rule *rule)
{
	return rule->ports.n ? (uint32_t)strtoul(rule->ports.v[0], NULL, 10) : TLS_PORT;
}

bool held_rule_applies(const struct egress_rule *rule, const char *host, uint32_t port)
{
	return strings_have(rule->hosts, host) && held_rule_port(rule) == port;
}

bool held_scope_names_port(struct held_scope scope, const char *host, uint32_t port)
{
	EACH(rule, scope.rules)
		if (held_rule_applies(rule, host, port))
			return true;
	return false;
}

strings held_scope_hosts(struct arena *arena, struct held_scope scope)
{
	strings hosts = { 0 };

	EACH(rule, scope.rules)
		EACH(host, rule->hosts)
			strings_add_once(arena, &hosts, *host);
	return hosts;
}

bool egress_host_normalise(const char *text, size_t size, char host[MAX_HOST_LENGTH + 1])
{
	if (size && text[size - 1] == '.')
		size--;
	*host = 0;
	if (size > MAX_HOST_LENGTH || memchr(text, 0, size))
		return false;
	for (size_t i = 0; i < size; i++)
		host[i] = (char)(text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i]);
	host[size] = 0;
	for (const char *label = host;; label++) {
		size_t length = strspn(label, LOWER_CASE DIGITS "-_");

		if (!length || length > MAX_LABEL_LENGTH || *label == '-')
			return false;
		/* A resolver would take a last label such as 1 or 0x7f for part of an address. */
		if (!label[length])
			return !text_made_of(label, DIGITS) && !text_after(label, "0x");
		if (*(label += length) != '.')
			return false;
	}
}

const char *egress_host_as_usual(struct arena *arena, const char *spelled)
{
	char host[MAX_HOST_LENGTH + 1];

	return egress_host_normalise(spelled, strlen(spelled), host) ? arena_string(arena, host)
								     : spelled;
}
