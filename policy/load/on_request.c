/* The patterns are put in the form in which hosts are compared with them. */
#include "policy/load/on_request.h"

#include "policy/egress/rule.h"
#include "policy/load/egress.h"

#include <stddef.h>

#define USUAL_LONGEST HOUR

static bool is_given(const char *text)
{
	return *text;
}

static bool read_approvers(const struct yaml_source *source, const struct node *node,
			   const struct field *field, void *out)
{
	static const struct field fields[] = {
		{ "group", schema_text, .required = true, .valid = is_given,
		  .expected = "a group's name or number" },
		{ 0 },
	};

	if (node->type == NODE_MAP)
		return schema_map(source, node, &(struct field){ field->key, .fields = fields },
				  out);
	return streq(node->text, "owner") ||
	       yaml_fail(source, node, "approvers cannot be that; write owner, or {group: NAME}");
}

static const char *as_usual(struct arena *arena, const char *pattern)
{
	const char *below = text_after(pattern, "*.");

	return below ? arena_format(arena, "*.%s", egress_host_as_usual(arena, below))
		     : egress_host_as_usual(arena, pattern);
}

bool on_request_read(const struct yaml_source *source, const struct node *node,
		     const struct field *field, void *out)
{
	static const struct field fields[] = {
		{ "hosts", schema_texts, offsetof(struct on_request, hosts), .required = true,
		  .valid = egress_pattern_valid,
		  .expected = "a name in ASCII such as example.org, \"*.example.org\" or \"*\"" },
		{ "approvers", read_approvers, offsetof(struct on_request, approvers),
		  .required = true },
		{ "for", schema_limit, offsetof(struct on_request, longest),
		  .limit = LIMIT_LIFETIME },
		{ 0 },
	};
	struct on_request *on_request = out;

	on_request->longest = USUAL_LONGEST;
	if (!schema_map(source, node, &(struct field){ field->key, .fields = fields }, out))
		return false;
	EACH(pattern, on_request->hosts)
		*pattern = as_usual(source->arena, *pattern);
	return true;
}

void on_request_note_listed(struct arena *arena, struct profile *profile)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const egress_rules rules = profile->on_request.hosts.n
					   ? egress_rules_read(&scratch, profile->egress)
					   : (egress_rules){ 0 };

	EACH(rule, rules)
		strings_add(arena, &profile->on_request.listed,
			    arena_string(arena, rule->hosts.v[0]));
}
