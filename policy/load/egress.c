/* A profile's `egress`: checks each entry, and writes it as a line for the proxy. */
#include "policy/load/egress.h"

#include "policy/egress/judge.h"
#include "policy/load/held.h"
#include "policy/load/host_lists.h"
#include "policy/load/rule.h"

/* Each is a socket in every sandbox of the profile. */
#define MOST_OTHER_PORTS 64

bool egress_pattern_valid(const char *text)
{
	return streq(text, "*") || rule_name_valid(text_after(text, "*.") ? text + 2 : text);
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

static const struct field rule_fields[] = {
	{ "host", rule_read_one, RULE_AT(hosts), .required = true, .valid = egress_pattern_valid,
	  .expected = "a name in ASCII such as example.org, \"*.example.org\" or \"*\", and no "
		      "address, scheme, port or path" },
	{ "ports", rule_read_list, RULE_AT(ports), .valid = rule_port_valid,
	  .expected = "a number from 1 to 65535" },
	{ "addresses", schema_texts, RULE_AT(addresses), .valid = range_valid,
	  .expected = "an address, or a range from its first address such as 10.0.0.0/8; nothing "
		      "opens link-local" },
	{ RULE_METHODS },
	{ RULE_PATHS },
	{ 0 },
};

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
	rule_put_in_order(source->arena, &rule);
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
		{ RULE_METHODS },
		{ 0 },
	};

	if (!rule_read_map(source, node,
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
	return (node->type == NODE_SCALAR ? rule_read_one(source, node, rule_fields, &rule.hosts)
					  : rule_read_map(source, node, &map, &rule)) &&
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

bool egress_check(const struct yaml_source *source, const struct node *node,
		  const struct profile *profile)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const egress_rules rules = egress_rules_read(&scratch, profile->egress);
	size_t ports = 0;

	EACH(rule, rules)
		ports += other_ports(rule);
	if (ports > MOST_OTHER_PORTS)
		return yaml_fail(source, yaml_get(node, "egress"),
				 "a profile can have %d ports other than 80 and 443; split it",
				 MOST_OTHER_PORTS);
	return held_check(source, yaml_get(yaml_get(node, "env"), "held"), profile, rules);
}
