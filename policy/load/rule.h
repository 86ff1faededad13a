/* What the entries of `egress` and the rules of a held credential have in common. */
#pragma once

#include "policy/egress/rule.h"
#include "policy/load/schema.h"

bool rule_name_valid(const char *text);
bool rule_port_valid(const char *text);
bool rule_method_valid(const char *text);
bool rule_path_valid(const char *text);

field_reader rule_read_list; /* strings, and at least one */
field_reader rule_read_one;  /* strings, of exactly one */
field_reader rule_read_map;  /* by `fields`; each key must have a value */

void rule_put_in_order(struct arena *arena, struct egress_rule *rule);

#define RULE_AT(member) offsetof(struct egress_rule, member)
#define RULE_METHODS                                                                               \
	"methods", rule_read_list, RULE_AT(methods),                                               \
		.valid = rule_method_valid,                                                        \
		.expected = "a method such as GET, other than TRACE and CONNECT"
#define RULE_PATHS                                                                                 \
	"paths", rule_read_list, RULE_AT(paths),                                                   \
		.valid = rule_path_valid,                                                          \
		.expected = "a path such as \"/v1/*\" or \"/repos/{name}\", with no query, and "   \
			    "encoded as in a URL"
