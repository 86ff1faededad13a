/* YAML as a tree, with bounds on size, depth and what aliases expand to. */
#pragma once

#include "common/arena.h"
#include "model/problem.h"

#define YAML_MAX_SIZE (4 * MIB)

enum node_type { NODE_NULL, NODE_SCALAR, NODE_LIST, NODE_MAP };

struct entry {
	const struct node *key; /* NULL in a list */
	const struct node *value;
};

struct node {
	enum node_type type;
	const char *text; /* "" unless a scalar */
	bool quoted;
	size_t line, column;
	size_t weight;		    /* nodes and bytes, with aliases expanded */
	LIST(struct entry) entries; /* a map's include what "<<" merged in */
};

struct yaml_source {
	const char *name; /* for messages */
	enum error code;  /* of the problems reported */
	bool unique_keys; /* otherwise the last duplicate wins */
	struct arena *arena;
	struct problem *problem;
};

/* NULL on failure. An empty document is a null node. */
const struct node *yaml_load(const struct yaml_source *source, const char *text, size_t size);
void yaml_complain(const struct yaml_source *source, const struct node *at, const char *format, ...)
	PRINTF_LIKE(3, 4);
#define yaml_fail(...) (yaml_complain(__VA_ARGS__), false)

/* NULL if `map` is NULL or no map, or the key is absent or null. */
const struct node *yaml_get(const struct node *map, const char *key);
/* Reads true, false, yes, no, on and off, in any case. */
MUST_USE bool yaml_bool(const char *text, bool *value);
