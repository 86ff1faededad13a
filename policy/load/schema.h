/* Reads YAML maps into structures, as tables of keys describe them. */
#pragma once

#include "model/limits.h"
#include "policy/load/yaml_tree.h"

struct field;
typedef bool field_reader(const struct yaml_source *source, const struct node *node,
			  const struct field *field, void *out);

/* A table ends with an entry that has no key. */
struct field {
	const char *key;
	field_reader *read;
	size_t offset;
	bool required;
	const struct field *fields;  /* for schema_map */
	const char *const *words;    /* the only values accepted */
	bool (*valid)(const char *); /* or a test of them, and */
	const char *expected;	     /* what to say when it fails */
	uint64_t most;		     /* of a count */
	enum limit limit;	     /* for schema_limit */
};

field_reader schema_map;    /* by `fields`; a null value counts as absent */
field_reader schema_text;   /* const char * */
field_reader schema_texts;  /* strings; one value counts as a list of one */
field_reader schema_bool;   /* bool */
field_reader schema_word;   /* uint32_t: its place among the words */
field_reader schema_choice; /* bool: whether it is the second of two words */
field_reader schema_limit;  /* uint64_t above zero */

MUST_USE bool schema_expect(const struct yaml_source *source, const struct node *node,
			    const char *key, enum node_type type);

/* The candidate that is spelled most like `word`, or NULL if there are none. */
const char *text_nearest(const char *word, strings candidates);
/* The same, but NULL unless it is near enough to be what was meant. */
const char *text_slip_of(const char *word, strings candidates);
