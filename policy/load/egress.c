/*
 * All that the proxy takes on trust about a rule is checked here. Each list is put in order, so
 * that two rules which mean the same are the same line.
 */
#include "policy/load/egress.h"

#include "common/path.h"
#include "policy/egress/judge.h"
#include "policy/load/host_lists.h"
#include "policy/names.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

/* Each is a socket in every sandbox of the profile. */
#define MOST_OTHER_PORTS 64
#define MOST_HELD 64
#define LONGEST_PREFIX 32

struct held_entry {
	struct egress_rule rule; /* its headers and `exclusive` hold for `rules` too */
	egress_rules rules;
	const char *file, *prefix;
};

static bool name_valid(const char *text)
{
	char host[MAX_HOST_LENGTH + 1];

	return egress_host_normalise(text, strlen(text), host);
}

bool egress_pattern_valid(const char *text)
{
	return streq(text, "*") || name_valid(text_after(text, "*.") ? text + 2 : text);
}

static bool port_valid(const char *text)
{
	return text_made_of(text, DIGITS) && *text != '0' && strtoul(text, NULL, 10) <= UINT16_MAX;
}

static bool range_valid(const char *text)
{
	OWNED_ARENA struct arena scratch = { 0 };
	struct address base;

	/* A range that starts in link-local could open nothing. */
	return address_range_valid(text) &&
	       address_parse(arena_copy(&scratch, text, strcspn(text, "/")), &base) &&
	       address_is_opened(&base, (strings){ &text, 1 });
}

static bool method_valid(const char *text)
{
	return text_made_of(text, LETTERS "-") && strcasecmp(text, "TRACE") != 0 &&
	       strcasecmp(text, "CONNECT") != 0;
}

static bool path_valid(const char *text)
{
	for (const char *brace = text; (brace = strpbrk(brace, "{}")); brace++) {
		size_t length = strspn(brace + 1, LETTERS "_-");

		if (*brace != '{' || !length || *(brace += 1 + length) != '}')
			return false;
	}
	return *text == '/' && text_made_of(text, LETTERS DIGITS "/*-._~%!$&'()+,;=:@{}");
}

/* The proxy writes these itself, or does not pass them on. */
static bool header_valid(const char *text)
{
	static const char *const closed[] = {
		"Host",	      "Content-Length", "Transfer-Encoding",
		"Connection", "Upgrade",	"Proxy-Authorization"
	};

	for (size_t i = 0; i < ARRAY_LEN(closed); i++)
		if (strcasecmp(text, closed[i]) == 0)
			return false;
	return text_made_of(text, LETTERS DIGITS "-_");
}

static bool prefix_valid(const char *text)
{
	return !*text ||
	       (text_made_of(text, LETTERS DIGITS "-_.") && strlen(text) <= LONGEST_PREFIX);
}

/* Left out, most of these lists allow everything, so an empty one must not pass for that. */
static bool read_list(const struct yaml_source *source, const struct node *node,
		      const struct field *field, void *out)
{
	return schema_texts(source, node, field, out) &&
	       (((strings *)out)->n ||
		yaml_fail(source, node, "%s cannot be empty; list some%s", field->key,
			  streq(field->key, "methods") || streq(field->key, "paths")
				  ? ", or leave it out to allow all"
			  : streq(field->key, "hosts") ? ""
						       : ", or leave it out"));
}

/* Elsewhere a key with no value counts as absent. Here that would lift a restriction unseen. */
static bool read_scope(const struct yaml_source *source, const struct node *node,
		       const struct field *map, void *out)
{
	if (!schema_map(source, node, map, out))
		return false;
	EACH(entry, node->entries)
		if (entry->value->type == NODE_NULL)
			return yaml_fail(source, entry->key,
					 "%s has no value; give it one, or leave it out",
					 entry->key->text);
	return true;
}

static bool read_one(const struct yaml_source *source, const struct node *node,
		     const struct field *field, void *out)
{
	return schema_expect(source, node, field->key, NODE_SCALAR) &&
	       schema_texts(source, node, field, out);
}

#define AT(member) offsetof(struct egress_rule, member)
#define METHODS                                                                                    \
	"methods", read_list, AT(methods),                                                         \
		.valid = method_valid,                                                             \
		.expected = "a method such as GET, other than TRACE and CONNECT"
#define PATHS                                                                                      \
	"paths", read_list, AT(paths),                                                             \
		.valid = path_valid,                                                               \
		.expected = "a path such as \"/v1/*\" or \"/repos/{name}\", with no query, and "   \
			    "encoded as in a URL"

static const struct field rule_fields[] = {
	{ "host", read_one, AT(hosts), .required = true, .valid = egress_pattern_valid,
	  .expected = "a name in ASCII such as example.org, \"*.example.org\" or \"*\", and no "
		      "address, scheme, port or path" },
	{ "ports", read_list, AT(ports), .valid = port_valid,
	  .expected = "a number from 1 to 65535" },
	{ "addresses", schema_texts, AT(addresses), .valid = range_valid,
	  .expected = "an address, or a range from its first address such as 10.0.0.0/8; nothing "
		      "opens link-local" },
	{ METHODS },
	{ PATHS },
	{ 0 },
};

static bool read_held_rules(const struct yaml_source *source, const struct node *node,
			    const struct field *field, void *out)
{
	static const struct field fields[] = {
		{ "host", read_one, AT(hosts), .required = true, .valid = name_valid,
		  .expected = "an exact name such as api.example.org, with no *" },
		{ METHODS },
		{ PATHS },
		{ 0 },
	};
	egress_rules *rules = out;

	if (!schema_expect(source, node, field->key, NODE_LIST))
		return false;
	EACH(entry, node->entries)
		if (!read_scope(source, entry->value,
				&(struct field){ "an entry of rules", .fields = fields },
				PUSH(source->arena, *rules)))
			return false;
	return rules->n ||
	       yaml_fail(source, node,
			 "rules cannot be empty; list some, or take the credential out");
}

static const struct field held_fields[] = {
	{ "hosts", read_list, AT(hosts), .valid = name_valid,
	  .expected = "exact names such as api.example.org, with no *" },
	{ "rules", read_held_rules, .offset = offsetof(struct held_entry, rules) },
	{ "file", schema_text, offsetof(struct held_entry, file), .valid = path_is_canonical,
	  .expected = "an absolute path with no '..'" },
	{ "headers", read_list, AT(headers), .valid = header_valid,
	  .expected = "a header that carries a credential, such as Authorization" },
	{ METHODS },
	{ PATHS },
	{ "prefix", schema_text, offsetof(struct held_entry, prefix), .valid = prefix_valid,
	  .expected = "up to 32 letters, digits, '-', '_' and '.'" },
	{ "exclusive", schema_bool, .offset = AT(exclusive) },
	{ 0 },
};

static void change_case(struct arena *arena, strings list, int (*change)(int))
{
	EACH(item, list) {
		char *copy = arena_string(arena, *item);

		for (char *at = copy; *at; at++)
			*at = (char)change(*at);
		if (text_ends_with(copy, "."))
			copy[strlen(copy) - 1] = 0;
		*item = copy;
	}
}

static int by_number(const void *a, const void *b)
{
	return (int)(strtol(*(const char *const *)a, NULL, 10) -
		     strtol(*(const char *const *)b, NULL, 10));
}

static void put_in_order(struct arena *arena, struct egress_rule *rule)
{
	change_case(arena, rule->hosts, tolower);
	change_case(arena, rule->methods, toupper);
	for (const struct egress_list *list = egress_lists; list->key; list++)
		strings_sort(*egress_list_of(rule, list));
	if (rule->ports.n)
		qsort(rule->ports.v, rule->ports.n, sizeof *rule->ports.v, by_number);
}

static size_t other_ports(const struct egress_rule *rule)
{
	size_t count = 0;

	EACH(port, rule->ports)
		count += !streq(*port, "80") && !streq(*port, "443");
	return count;
}

static bool add_rule(const struct yaml_source *source, const struct node *node,
		     struct egress_rule rule, strings *lines)
{
	if (!rule.ports.n) {
		strings_add(source->arena, &rule.ports, "80");
		strings_add(source->arena, &rule.ports, "443");
	}
	/*
	 * On another port nothing says where a connection is going but the address that it came to.
	 */
	if (other_ports(&rule) && *rule.hosts.v[0] == '*')
		return yaml_fail(source, node,
				 "a wildcard has ports 80 and 443 only; name each host that needs "
				 "another, with all of its ports");
	if (other_ports(&rule) && egress_rule_restricts(&rule))
		return yaml_fail(source, node,
				 "methods and paths hold on ports 80 and 443 only; give the other "
				 "ports an entry of their own");
	put_in_order(source->arena, &rule);
	strings_add(source->arena, lines, egress_rule_line(source->arena, &rule));
	return true;
}

static bool add_included(const struct yaml_source *source, const struct node *node, strings *lines)
{
	struct inclusion {
		struct egress_rule rule;
		const char *name;
	} read = { .name = "" };
	const struct field fields[] = {
		{ "include", schema_text, offsetof(struct inclusion, name),
		  .words = host_list_names },
		{ METHODS },
		{ 0 },
	};

	if (!read_scope(source, node,
			&(struct field){ "an entry with 'include'", .fields = fields }, &read))
		return false;
	for (const char *const *host = host_list(read.name); *host; host++) {
		struct egress_rule rule = { .methods = read.rule.methods };

		strings_add(source->arena, &rule.hosts, *host);
		add_rule(source, node, rule, lines);
	}
	return true;
}

static bool read_entry(const struct yaml_source *source, const struct node *node, strings *lines)
{
	static const struct field map = { "an entry of egress", .fields = rule_fields };
	struct egress_rule rule = { 0 };

	if (yaml_get(node, "include"))
		return add_included(source, node, lines);
	return (node->type == NODE_SCALAR ? read_one(source, node, rule_fields, &rule.hosts)
					  : read_scope(source, node, &map, &rule)) &&
	       add_rule(source, node, rule, lines);
}

bool egress_read(const struct yaml_source *source, const struct node *node,
		 const struct field *field, void *out)
{
	if (node->type == NODE_SCALAR)
		return read_entry(source, node, out);
	if (!schema_expect(source, node, field->key, NODE_LIST))
		return false;
	EACH(entry, node->entries)
		if (!read_entry(source, entry->value, out))
			return false;
	return true;
}

/* `hosts`, `methods` and `paths` are one rule, written short. */
static bool complete_rules(const struct yaml_source *source, const struct node *node,
			   struct held_entry *read)
{
	struct egress_rule *own = &read->rule;

	if (read->rules.n && (own->hosts.n || egress_rule_restricts(own)))
		return yaml_fail(
			source, node,
			"rules stands in place of hosts, methods and paths; move those into it");
	if (!read->rules.n && !own->hosts.n)
		return yaml_fail(source, node,
				 "a held credential needs 'hosts' or 'rules'; add one");
	if (!own->headers.n)
		for (const char *const *header = egress_credential_headers; *header; header++)
			strings_add(source->arena, &own->headers, *header);
	strings_sort(own->headers);
	if (!read->rules.n)
		*PUSH(source->arena, read->rules) = *own;
	EACH(rule, read->rules)
		put_in_order(source->arena, rule);
	return true;
}

bool egress_read_held(const struct yaml_source *source, const struct node *node,
		      const struct field *field, void *out)
{
	held_list *list = out;

	if (!schema_expect(source, node, field->key, NODE_MAP))
		return false;
	if (node->entries.n > MOST_HELD)
		return yaml_fail(source, node, "a profile can hold %d credentials; split it",
				 MOST_HELD);
	EACH(entry, node->entries) {
		struct held_entry read = { .file = "", .prefix = "" };
		const char *name;

		if (!schema_text(source, entry->key, field, &name) ||
		    !read_scope(source, entry->value,
				&(struct field){ name, .fields = held_fields }, &read) ||
		    !complete_rules(source, entry->value, &read))
			return false;

		const struct held_scope scope = { read.rules, read.rule.headers,
						  read.rule.exclusive };

		*PUSH(source->arena, *list) =
			(struct held){ name, read.prefix, read.file,
				       held_scope_text(source->arena, scope) };
	}
	return true;
}

static bool check_held(const struct yaml_source *source, const struct node *node,
		       const struct profile *profile, const struct held *held, egress_rules rules)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const strings hosts = held_scope_hosts(&scratch, held_scope_read(&scratch, held->scope));
	bool elsewhere = strings_have(profile->credentials, held->name) ||
			 strings_have(profile->plain, held->name);

	EACH(pair, profile->set)
		elsewhere |= streq(pair->name, held->name);
	if (elsewhere)
		return yaml_fail(source, node,
				 "%s is held, so it cannot also be in env.credentials, env.plain "
				 "or env.set; keep one",
				 held->name);
	EACH(host, hosts)
		if (egress_judge_host(rules, *host, TLS_PORT))
			return yaml_fail(source, node,
					 "%s is held for %s, which egress does not allow on port "
					 "443; add it there",
					 held->name, *host);
	return true;
}

bool egress_check(const struct yaml_source *source, const struct node *node,
		  const struct profile *profile)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const egress_rules rules = egress_rules_read(&scratch, profile->egress);
	const struct node *all_held = yaml_get(yaml_get(node, "env"), "held");
	size_t ports = 0;

	EACH(rule, rules)
		ports += other_ports(rule);
	if (ports > MOST_OTHER_PORTS)
		return yaml_fail(source, yaml_get(node, "egress"),
				 "a profile can have %d ports other than 80 and 443; split it",
				 MOST_OTHER_PORTS);
	EACH(held, profile->held)
		if (!check_held(source, yaml_get(all_held, held->name), profile, held, rules))
			return false;
	return true;
}
