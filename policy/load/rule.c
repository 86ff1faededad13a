/*
 * All that the proxy takes on trust about a rule is checked as it is loaded. Each list is put in
 * order, so that two rules which mean the same are the same line.
 */
#include "policy/load/rule.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

bool rule_name_valid(const char *text)
{
	char host[MAX_HOST_LENGTH + 1];

	return egress_host_normalise(text, strlen(text), host);
}

bool rule_port_valid(const char *text)
{
	return text_made_of(text, DIGITS) && *text != '0' && strtoul(text, NULL, 10) <= UINT16_MAX;
}

bool rule_method_valid(const char *text)
{
	return text_made_of(text, LETTERS "-") && strcasecmp(text, "TRACE") != 0 &&
	       strcasecmp(text, "CONNECT") != 0;
}

bool rule_path_valid(const char *text)
{
	for (const char *brace = text; (brace = strpbrk(brace, "{}")); brace++) {
		size_t length = strspn(brace + 1, LETTERS "_-");

		if (*brace != '{' || !length || *(brace += 1 + length) != '}')
			return false;
	}
	return *text == '/' && text_made_of(text, LETTERS DIGITS "/*-._~%!$&'()+,;=:@{}");
}

/* Left out, most of these lists allow everything, so an empty one must not pass for that. */
bool rule_read_list(const struct yaml_source *source, const struct node *node,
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
bool rule_read_map(const struct yaml_source *source, const struct node *node,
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

bool rule_read_one(const struct yaml_source *source, const struct node *node,
		   const struct field *field, void *out)
{
	return schema_expect(source, node, field->key, NODE_SCALAR) &&
	       schema_texts(source, node, field, out);
}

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

void rule_put_in_order(struct arena *arena, struct egress_rule *rule)
{
	change_case(arena, rule->hosts, tolower);
	change_case(arena, rule->methods, toupper);
	for (const struct egress_list *list = egress_lists; list->key; list++)
		strings_sort(*egress_list_of(rule, list));
	if (rule->ports.n)
		qsort(rule->ports.v, rule->ports.n, sizeof *rule->ports.v, by_number);
}
