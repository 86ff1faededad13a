/*
 * For gangway-config and the launcher. The file may be anything, and libyaml sets no bounds itself.
 */
#include "policy/load/yaml_tree.h"

#include <stdarg.h>
#include <stdio.h>
#include <strings.h>
#include <yaml.h>

#define MAX_DEPTH 32
#define MAX_WEIGHT (16 * MIB)
#define MAX_ANCHORS 1024
#define MAX_KEYS 4096 /* finding duplicates is quadratic */

struct anchor {
	const char *name;
	const struct node *node;
};

struct reader {
	const struct yaml_source *source;
	const char *text;
	yaml_parser_t parser;
	yaml_event_t event;
	LIST(struct anchor) anchors;
	size_t weight; /* of everything so far */
};

void yaml_complain(const struct yaml_source *source, const struct node *at, const char *format, ...)
{
	char message[sizeof source->problem->message];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof message, format, arguments);
	va_end(arguments);
	problem_set(source->problem, source->code, "%s:%zu:%zu: %s", source->name, at->line,
		    at->column, message);
}

static struct node position(yaml_mark_t mark)
{
	return (struct node){ .text = "", .line = mark.line + 1, .column = mark.column + 1 };
}

static bool advance(struct reader *reader)
{
	const yaml_parser_t *parser = &reader->parser;

	yaml_event_delete(&reader->event);
	if (yaml_parser_parse(&reader->parser, &reader->event))
		return true;

	struct node at = position(parser->problem_mark);
	bool encoding = parser->error == YAML_READER_ERROR;

	/* The reader gives an offset only. */
	for (size_t i = 0; encoding && i < parser->problem_offset; i++) {
		at.line += reader->text[i] == '\n';
		at.column = reader->text[i] == '\n' ? 1 : at.column + 1;
	}
	return yaml_fail(reader->source, &at, "%s; %s",
			 parser->problem ? parser->problem : "not YAML",
			 encoding ? "save the file as UTF-8 text"
				  : "use plain spaces (no tabs or non-breaking ones), and quote "
				    "values that start with * or { "
				    "or hold ': '");
}

static struct entry *find(const struct node *map, const char *key)
{
	EACH(entry, map->entries)
		if (streq(entry->key->text, key))
			return entry;
	return NULL;
}

static bool put(struct reader *reader, struct node *map, struct entry entry, bool merged)
{
	struct entry *present = find(map, entry.key->text);

	if (present && merged)
		return true;
	if (present && reader->source->unique_keys)
		return yaml_fail(reader->source, entry.key,
				 "duplicate key '%s' (first on line %zu); remove one",
				 entry.key->text, present->key->line);
	if (map->entries.n == MAX_KEYS)
		return yaml_fail(reader->source, entry.key, "more than %d keys in one map",
				 MAX_KEYS);
	*(present ? present : PUSH(reader->source->arena, map->entries)) = entry;
	return true;
}

static bool merge(struct reader *reader, struct node *map, const struct node *from, bool list_ok)
{
	if (from->type != NODE_MAP && !(list_ok && from->type == NODE_LIST))
		return yaml_fail(reader->source, from, "'<<' takes a map, or a list of maps");
	EACH(entry, from->entries)
		if (entry->key ? !put(reader, map, *entry, true)
			       : !merge(reader, map, entry->value, false))
			return false;
	return true;
}

static const struct node *load_node(struct reader *reader, int depth);

static bool load_entries(struct reader *reader, struct node *node, int depth)
{
	LIST(struct entry) merges = { 0 };

	for (;;) {
		struct entry entry = { 0 };

		if (!advance(reader))
			return false;
		if (reader->event.type == YAML_SEQUENCE_END_EVENT ||
		    reader->event.type == YAML_MAPPING_END_EVENT)
			break;
		if (node->type == NODE_MAP &&
		    !((entry.key = load_node(reader, depth)) && advance(reader)))
			return false;
		if (!(entry.value = load_node(reader, depth)))
			return false;
		if (!entry.key)
			*PUSH(reader->source->arena, node->entries) = entry;
		else if (streq(entry.key->text, "<<") && !entry.key->quoted)
			*PUSH(reader->source->arena, merges) = entry;
		else if (!put(reader, node, entry, false))
			return false;
	}
	/* Last, because a map's own keys beat merged ones. */
	EACH(entry, merges)
		if (!merge(reader, node, entry->value, true))
			return false;
	return true;
}

static bool load_scalar(struct reader *reader, struct node *node)
{
	static const char *const nulls[] = { "", "~", "null", "Null", "NULL", NULL };
	const yaml_event_t *event = &reader->event;
	size_t length = event->data.scalar.length;

	node->text = arena_copy(reader->source->arena, event->data.scalar.value, length);
	node->quoted = event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
	node->type = node->quoted || text_index(nulls, node->text) < 0 ? NODE_SCALAR : NODE_NULL;
	reader->weight += length;
	return strlen(node->text) == length ||
	       yaml_fail(reader->source, node, "remove the NUL character");
}

/* An anchor is known only once its node is complete, so there are no cycles. */
static const struct node *load_alias(struct reader *reader, const struct node *at)
{
	const char *name = (const char *)reader->event.data.alias.anchor;
	const struct node *found = NULL;

	EACH(anchor, reader->anchors)
		if (streq(anchor->name, name))
			found = anchor->node;
	if (!found)
		yaml_complain(reader->source, at,
			      "no anchor &%s comes before this; quote the value if it is a pattern",
			      name);
	else if ((reader->weight += found->weight) <= MAX_WEIGHT)
		return found;
	else
		yaml_complain(reader->source, at, "aliases expand to too much; use fewer");
	return NULL;
}

static const struct node *load_node(struct reader *reader, int depth)
{
	struct arena *arena = reader->source->arena;
	const yaml_event_t *event = &reader->event;
	struct node *node = arena_alloc(arena, sizeof *node);
	bool scalar = event->type == YAML_SCALAR_EVENT,
	     list = event->type == YAML_SEQUENCE_START_EVENT;
	size_t weight_before = reader->weight;

	*node = position(event->start_mark);
	if (event->type == YAML_ALIAS_EVENT)
		return load_alias(reader, node);
	if (depth > MAX_DEPTH || reader->anchors.n > MAX_ANCHORS) {
		yaml_complain(reader->source, node,
			      "more than %d levels or %d anchors; simplify the file", MAX_DEPTH,
			      MAX_ANCHORS);
		return NULL;
	}

	const yaml_char_t *anchor = scalar ? event->data.scalar.anchor
				    : list ? event->data.sequence_start.anchor
					   : event->data.mapping_start.anchor;
	const char *name = anchor ? arena_string(arena, (const char *)anchor) : NULL;

	node->type = list ? NODE_LIST : NODE_MAP;
	reader->weight += 16;
	if (scalar ? !load_scalar(reader, node) : !load_entries(reader, node, depth + 1))
		return NULL;
	node->weight = reader->weight - weight_before;
	if (name)
		*PUSH(arena, reader->anchors) = (struct anchor){ name, node };
	return node;
}

static const struct node *load_document(struct reader *reader)
{
	static const struct node empty = { .text = "", .line = 1, .column = 1 };
	const struct node *root = &empty, *node;

	while (advance(reader)) {
		if (reader->event.type == YAML_STREAM_END_EVENT)
			return root;
		if (reader->event.type != YAML_DOCUMENT_START_EVENT)
			continue;
		if (!advance(reader) || !(node = load_node(reader, 0)))
			break;
		if (node->type != NODE_NULL && root != &empty) {
			yaml_complain(reader->source, node,
				      "a second document; remove the '---' above");
			break;
		}
		if (node->type != NODE_NULL)
			root = node;
	}
	return NULL;
}

const struct node *yaml_load(const struct yaml_source *source, const char *text, size_t size)
{
	struct reader reader = { .source = source, .text = text };

	if (!yaml_parser_initialize(&reader.parser)) {
		problem_set(source->problem, source->code, "out of memory");
		return NULL;
	}
	yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text, size);

	const struct node *root = load_document(&reader);

	yaml_event_delete(&reader.event);
	yaml_parser_delete(&reader.parser);
	return root;
}

const struct node *yaml_get(const struct node *map, const char *key)
{
	const struct entry *entry = map && map->type == NODE_MAP ? find(map, key) : NULL;

	return entry && entry->value->type != NODE_NULL ? entry->value : NULL;
}

bool yaml_bool(const char *text, bool *value)
{
	static const char *const words[] = { "false", "true", "no", "yes", "off", "on" };

	for (size_t i = 0; i < ARRAY_LEN(words); i++) {
		if (strcasecmp(text, words[i]) == 0) {
			*value = i % 2;
			return true;
		}
	}
	return false;
}
