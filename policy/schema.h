/* Reads YAML maps into structures, as tables of keys describe them. */
#pragma once

#include "policy/yaml_tree.h"

struct field;
typedef bool field_reader(const struct yaml_source *source, const struct node *node,
			  const struct field *field, void *out);

/* A table ends with an entry that has no key. */
struct field {
	const char *key;
	field_reader *read;
	size_t offset;
	bool required;
	const struct field *fields;  /* for read_map */
	const char *const *words;    /* the only values accepted */
	bool (*valid)(const char *); /* or a test of them, and */
	const char *expected;	     /* what to say when it fails */
	int limit;		     /* for read_limit */
};

field_reader read_map;	  /* by `fields`; a null value counts as absent */
field_reader read_text;	  /* const char * */
field_reader read_texts;  /* strings; one value counts as a list of one */
field_reader read_bool;	  /* bool */
field_reader read_choice; /* bool: whether it is the second of two words */
field_reader read_limit;  /* uint64_t above zero */

MUST_USE bool expect_type(const struct yaml_source *source, const struct node *node,
			  const char *key, enum node_type type);

/* The candidate that is spelled most like `word`, or NULL if there are none. */
const char *nearest_spelling(const char *word, strings candidates);
