/* The readers behind the tables in parse.c and profile.c. An unknown key is always an error. */
#include "policy/load/schema.h"

#include "model/limits.h"

#include <ctype.h>
#include <strings.h>

#define LONGEST_WORD 64

static size_t edit_distance(const char *a, const char *b)
{
	size_t a_size = strnlen(a, LONGEST_WORD), b_size = strnlen(b, LONGEST_WORD);
	size_t row[LONGEST_WORD + 1];

	for (size_t j = 0; j <= LONGEST_WORD; j++)
		row[j] = j;
	for (size_t i = 0; i < a_size; i++) {
		size_t diagonal = row[0]++;

		for (size_t j = 0; j < b_size; j++) {
			size_t replace =
				diagonal + (tolower((uint8_t)a[i]) != tolower((uint8_t)b[j]));
			size_t insert_or_remove = 1 + (row[j] < row[j + 1] ? row[j] : row[j + 1]);

			diagonal = row[j + 1];
			row[j + 1] = replace < insert_or_remove ? replace : insert_or_remove;
		}
	}
	return row[b_size];
}

const char *text_nearest(const char *word, strings candidates)
{
	const char *nearest = NULL;

	EACH(candidate, candidates)
		if (!nearest || edit_distance(word, *candidate) < edit_distance(word, nearest))
			nearest = *candidate;
	return nearest;
}

const char *text_slip_of(const char *word, strings candidates)
{
	const char *nearest = text_nearest(word, candidates);

	return nearest && edit_distance(word, nearest) <= 1 + strlen(nearest) / 6 ? nearest : NULL;
}

/* The key that is spelled most like one of these is valid too, and means something else. */
static const struct pair misplaced[] = {
	{ "gpus",
	  "GPUs are listed in a profile's 'devices', and counted by a grant's 'quota.devices'" },
	{ "devices", "it belongs in a profile, or in a grant's 'quota'" },
	{ "exclusive_devices", "it belongs under 'host'" },
	{ "spares", "it belongs in a profile" },
	{ "needs_allocation", "it belongs in a profile" },
	{ "idle", "it belongs under a profile's 'limits'" },
	{ "lifetime", "it belongs under a profile's 'limits'" },
	{ "timeout", "it belongs under a profile's 'limits'" },
};

static bool unknown(const struct yaml_source *source, const struct node *node, const char *what,
		    const char *where, strings valid)
{
	for (size_t i = 0; streq(what, "key") && i < ARRAY_LEN(misplaced); i++)
		if (streq(node->text, misplaced[i].name))
			return yaml_fail(source, node, "unknown key '%s' in %s; %s", node->text,
					 where, misplaced[i].value);
	return yaml_fail(source, node, "unknown %s '%.100s' in %s; did you mean '%s'? (valid: %s)",
			 what, node->text, where, text_nearest(node->text, valid),
			 strings_join(source->arena, valid, ", "));
}

bool schema_expect(const struct yaml_source *source, const struct node *node, const char *key,
		   enum node_type type)
{
	static const char *const names[] = { "nothing", "a single value", "a list", "a map" };
	bool unquoted_braces = type == NODE_SCALAR && node->type == NODE_MAP;

	return node->type == type ||
	       yaml_fail(source, node, "%s needs %s here, not %s%s", key, names[type],
			 names[node->type],
			 unquoted_braces ? "; quote a value that starts with { or holds ': '" : "");
}

bool schema_map(const struct yaml_source *source, const struct node *node, const struct field *map,
		void *out)
{
	OWNED_ARENA struct arena scratch = { 0 };
	strings keys = { 0 };

	if (!schema_expect(source, node, map->key, NODE_MAP))
		return false;
	for (const struct field *field = map->fields; field->key; field++)
		strings_add(&scratch, &keys, field->key);
	EACH(entry, node->entries)
		if (!strings_have(keys, entry->key->text))
			return unknown(source, entry->key, "key", map->key, keys);
	for (const struct field *field = map->fields; field->key; field++) {
		const struct node *value = yaml_get(node, field->key);

		if (!value && field->required)
			return yaml_fail(source, node, "%s needs '%s'; add it", map->key,
					 field->key);
		if (value && !field->read(source, value, field, (char *)out + field->offset))
			return false;
	}
	return true;
}

/* Words that mean something to Docker. The nearest of ours could mean the opposite. */
static const char *advice_for(const char *key, const char *word)
{
	static const char *const known[][3] = {
		{ "pull", "always",
		  "write 'missing', and refresh images with 'docker pull' as root, or "
		  "'gangway-engine docker pull' on Gangway's own engine" },
		{ "network", "host",
		  "write 'proxy' or 'bridge'; users bring ports to the host with -p" },
	};

	for (size_t i = 0; i < ARRAY_LEN(known); i++)
		if (streq(key, known[i][0]) && strcasecmp(word, known[i][1]) == 0)
			return known[i][2];
	return NULL;
}

bool schema_text(const struct yaml_source *source, const struct node *node,
		 const struct field *field, void *out)
{
	if (!schema_expect(source, node, field->key, NODE_SCALAR))
		return false;
	if (field->words && advice_for(field->key, node->text))
		return yaml_fail(source, node, "%s: %s is not supported; %s", field->key,
				 node->text, advice_for(field->key, node->text));
	if (field->words && text_index(field->words, node->text) < 0) {
		strings words = { 0 };

		for (const char *const *word = field->words; *word; word++)
			strings_add(source->arena, &words, *word);
		return unknown(source, node, "value", field->key, words);
	}
	if (field->valid && !field->valid(node->text))
		return yaml_fail(source, node, "'%.200s' does not fit %s; write %s", node->text,
				 field->key, field->expected);
	*(const char **)out = node->text;
	return true;
}

bool schema_texts(const struct yaml_source *source, const struct node *node,
		  const struct field *field, void *out)
{
	strings *list = out;

	*list = (strings){ 0 };
	if (node->type == NODE_SCALAR)
		return schema_text(source, node, field, PUSH(source->arena, *list));
	if (!schema_expect(source, node, field->key, NODE_LIST))
		return false;
	EACH(entry, node->entries)
		if (!schema_text(source, entry->value, field, PUSH(source->arena, *list)))
			return false;
	return true;
}

bool schema_bool(const struct yaml_source *source, const struct node *node,
		 const struct field *field, void *out)
{
	return yaml_bool(node->text, out) ||
	       yaml_fail(source, node, "%s needs true or false", field->key);
}

bool schema_word(const struct yaml_source *source, const struct node *node,
		 const struct field *field, void *out)
{
	const char *word;

	if (!schema_text(source, node, field, &word))
		return false;
	*(uint32_t *)out = (uint32_t)text_index(field->words, word);
	return true;
}

bool schema_choice(const struct yaml_source *source, const struct node *node,
		   const struct field *field, void *out)
{
	uint32_t place;

	if (!schema_word(source, node, field, &place))
		return false;
	*(bool *)out = place == 1;
	return true;
}

bool schema_limit(const struct yaml_source *source, const struct node *node,
		  const struct field *field, void *out)
{
	uint64_t *value = out;

	return (limit_parse(field->limit, node->text, value) && *value > 0) ||
	       yaml_fail(source, node, "%s needs %s, above zero%s", field->key,
			 limit_example(field->limit),
			 streq(field->key, "count") ? "; to allow none, take out the key above it"
			 : field->required	    ? ""
						    : "; leave it out for the default");
}
