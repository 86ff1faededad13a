/* The held credentials of a profile: where each value comes from, and where it may go. */
#include "policy/load/held.h"

#include "common/path.h"
#include "policy/egress/git.h"
#include "policy/egress/judge.h"
#include "policy/load/rule.h"

#include <strings.h>

#define MOST_HELD 64
#define LONGEST_PREFIX 32

struct held_entry {
	struct egress_rule rule; /* its headers and `exclusive` hold for `rules` too */
	egress_rules rules;
	const char *file, *command, *prefix;
	struct rate rate;
	const char *aws_secret, *aws_session;
};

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

static bool tls_port_valid(const char *text)
{
	return rule_port_valid(text) && !streq(text, "80");
}

/* Whether it is valid with a letter for each star. */
static bool fits_as_pattern(const char *pattern, bool (*valid)(const char *))
{
	OWNED_ARENA struct arena scratch = { 0 };
	char *example = arena_string(&scratch, pattern);

	for (char *star = example; (star = strchr(star, '*'));)
		*star = 'x';
	return valid(example);
}

static bool repo_valid(const char *text)
{
	return fits_as_pattern(text, name_fits_repo) && !text_ends_with(text, ".git");
}

static bool ref_valid(const char *text)
{
	return fits_as_pattern(text, git_ref_valid);
}

static bool read_git(const struct yaml_source *source, const struct node *node,
		     const struct field *field, void *out)
{
	static const struct field fields[] = {
		{ "repos", rule_read_list, RULE_AT(repos), .required = true, .valid = repo_valid,
		  .expected =
			  "OWNER/NAME or a pattern such as \"acme/*\", with no host and no .git" },
		{ "push", rule_read_list, RULE_AT(push), .valid = ref_valid,
		  .expected = "a ref's full name or a pattern, such as \"refs/heads/agent/*\"" },
		{ "delete", schema_bool, .offset = RULE_AT(deletes) },
		{ 0 },
	};
	const struct egress_rule *rule = out;

	if (!rule_read_map(source, node, &(struct field){ field->key, .fields = fields }, out))
		return false;
	return !rule->deletes || rule->push.n ||
	       yaml_fail(source, node, "delete holds for the refs in 'push'; list them");
}

static bool read_rules(const struct yaml_source *source, const struct node *node,
		       const struct field *field, void *out)
{
	static const struct field fields[] = {
		{ "host", rule_read_one, RULE_AT(hosts), .required = true, .valid = rule_name_valid,
		  .expected = "an exact name such as api.example.org, with no *" },
		{ "port", rule_read_one, RULE_AT(ports), .valid = tls_port_valid,
		  .expected = "a port that takes TLS, from 1 to 65535 and not 80" },
		{ RULE_METHODS },
		{ RULE_PATHS },
		{ "git", read_git },
		{ 0 },
	};
	egress_rules *rules = out;

	if (!schema_expect(source, node, field->key, NODE_LIST))
		return false;
	EACH(entry, node->entries) {
		struct egress_rule *rule = PUSH(source->arena, *rules);

		if (!rule_read_map(source, entry->value,
				   &(struct field){ "an entry of rules", .fields = fields }, rule))
			return false;
		if (rule->repos.n && (rule->methods.n || rule->paths.n))
			return yaml_fail(source, entry->value,
					 "git stands in place of methods and paths; give those an "
					 "entry of their own");
		if (held_rule_port(rule) == TLS_PORT)
			rule->ports = (strings){ 0 };
	}
	return rules->n ||
	       yaml_fail(source, node,
			 "rules cannot be empty; list some, or take the credential out");
}

#define AT(member) offsetof(struct held_entry, member)
#define PATH .valid = path_is_canonical, .expected = "an absolute path with no '..'"

static const struct field rate_fields[] = {
	{ "requests", schema_limit, AT(rate.requests), .required = true, .limit = LIMIT_PIDS },
	{ "per", schema_limit, AT(rate.per), .required = true, .limit = LIMIT_LIFETIME },
	{ 0 },
};

static const struct field aws_fields[] = {
	{ "secret", schema_text, AT(aws_secret), .required = true },
	{ "session", schema_text, .offset = AT(aws_session) },
	{ 0 },
};

static const struct field held_fields[] = {
	{ "hosts", rule_read_list, RULE_AT(hosts), .valid = rule_name_valid,
	  .expected = "exact names such as api.example.org, with no *" },
	{ "rules", read_rules, .offset = AT(rules) },
	{ "file", schema_text, AT(file), PATH },
	{ "command", schema_text, AT(command), PATH },
	{ "headers", rule_read_list, RULE_AT(headers), .valid = header_valid,
	  .expected = "a header that carries a credential, such as Authorization" },
	{ RULE_METHODS },
	{ RULE_PATHS },
	{ "prefix", schema_text, AT(prefix), .valid = prefix_valid,
	  .expected = "up to 32 letters, digits, '-', '_' and '.'" },
	{ "exclusive", schema_bool, .offset = RULE_AT(exclusive) },
	{ "rate", rule_read_map, .fields = rate_fields },
	{ "aws", rule_read_map, .fields = aws_fields },
	{ 0 },
};

/* `hosts`, `methods` and `paths` are one rule, written short. */
static bool complete(const struct yaml_source *source, const struct node *node,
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
	if (*read->file && *read->command)
		return yaml_fail(source, node, "command stands in place of file; keep one");
	if (read->aws_secret && own->headers.n)
		return yaml_fail(source, node,
				 "a key with 'aws' signs in Authorization; take out headers");
	if (read->aws_secret)
		strings_add(source->arena, &own->headers, "Authorization");
	if (!own->headers.n)
		for (const char *const *header = egress_credential_headers; *header; header++)
			strings_add(source->arena, &own->headers, *header);
	strings_sort(own->headers);
	if (!read->rules.n)
		*PUSH(source->arena, read->rules) = *own;
	EACH(rule, read->rules)
		rule_put_in_order(source->arena, rule);
	return true;
}

/* A key's secret and its session token are credentials too, with no header that they could go into.
 */
static void add_credentials(struct arena *arena, held_list *list, const char *name,
			    const struct held_entry *read)
{
	struct held_scope scope = { read->rules, read->rule.headers, read->rule.exclusive };
	struct held held = { name,
			     read->prefix,
			     *read->command ? read->command : read->file,
			     .is_minted = *read->command != 0,
			     .owner = name,
			     .rate = read->rate };

	if (read->aws_secret) {
		held.part = PART_KEY_ID;
		strings_add(arena, &scope.aws, read->aws_secret);
	}
	if (read->aws_session)
		strings_add(arena, &scope.aws, read->aws_session);
	held.scope = held_scope_text(arena, scope);
	*PUSH(arena, *list) = held;
	held.scope = held_scope_text(arena, (struct held_scope){ read->rules });
	held.prefix = "";
	held.rate = (struct rate){ 0 };
	EACH(part, scope.aws) {
		held.name = *part;
		held.part++;
		*PUSH(arena, *list) = held;
	}
}

bool held_read(const struct yaml_source *source, const struct node *node, const struct field *field,
	       void *out)
{
	held_list *list = out;

	if (!schema_expect(source, node, field->key, NODE_MAP))
		return false;
	EACH(entry, node->entries) {
		struct held_entry read = { .file = "", .command = "", .prefix = "" };
		const char *name;

		if (!schema_text(source, entry->key, field, &name) ||
		    !rule_read_map(source, entry->value,
				   &(struct field){ name, .fields = held_fields }, &read) ||
		    !complete(source, entry->value, &read))
			return false;
		/* These are names of held credentials like any other. */
		if (read.aws_secret)
			EACH(part, yaml_get(entry->value, "aws")->entries)
				if (!schema_text(source, part->value, field,
						 &(const char *){ NULL }))
					return false;
		add_credentials(source->arena, list, name, &read);
		if (list->n > MOST_HELD)
			return yaml_fail(source, node,
					 "a profile can hold %d credentials; split it", MOST_HELD);
	}
	return true;
}

static bool check_one(const struct yaml_source *source, const struct node *node,
		      const struct profile *profile, const struct held *held, egress_rules egress)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const struct held_scope scope = held_scope_read(&scratch, held->scope);
	bool elsewhere = strings_have(profile->credentials, held->name) ||
			 strings_have(profile->plain, held->name);

	EACH(pair, profile->set)
		elsewhere |= streq(pair->name, held->name);
	if (elsewhere)
		return yaml_fail(source, node,
				 "%s is held, so it cannot also be in env.credentials, env.plain "
				 "or env.set; keep one",
				 held->name);
	if (held_named(profile->held, held->name) != held)
		return yaml_fail(source, node,
				 "%s is held twice; a name in 'aws' needs no entry of its own",
				 held->name);
	EACH(rule, scope.rules)
		EACH(host, rule->hosts)
			if (egress_judge_host(egress, *host, held_rule_port(rule)))
				return yaml_fail(
					source, node,
					"%s is held for %s, which egress does not allow on "
					"port %u; add it there",
					held->name, *host, held_rule_port(rule));
	return true;
}

bool held_check(const struct yaml_source *source, const struct node *node,
		const struct profile *profile, egress_rules egress)
{
	EACH(held, profile->held)
		if (!check_one(source, yaml_get(node, held->owner), profile, held, egress))
			return false;
	return true;
}
