/*
 * Reads a profile by the table of keys, for parse.c. Here are the defaults, and the checks that
 * each key's text must pass before the broker sees it.
 */
#include "policy/load/profile.h"

#include "model/allocation.h"
#include "policy/image.h"
#include "policy/load/egress.h"
#include "policy/load/held.h"
#include "policy/load/on_request.h"
#include "policy/names.h"
#include "policy/path_pattern.h"
#include "policy/profile_keys.h"

#include <stdlib.h>

#define PATH_EXPECTED                                                                              \
	"an absolute path with no '..' or final '/'; it may use {home}, {user}, {uid} and *"

static const struct tmpfs default_tmpfs[] = {
	{ "/tmp", 512 * MIB, true }, { "/var/tmp", 256 * MIB, false },
	{ "/run", 64 * MIB, false }, { "/workspace", 10 * GIB, true },
	{ "/home", GIB, true },	     { "/root", GIB, true },
};

static bool image_pattern_valid(const char *text)
{
	OWNED_ARENA struct arena scratch = { 0 };
	struct image_ref ref;

	return image_parse(&scratch, text, true, &ref);
}

static bool variable_pattern_valid(const char *text)
{
	return text_made_of(text, LETTERS DIGITS "_*") && !strchr(DIGITS, text[0]);
}

static bool capability_valid(const char *text)
{
	return capability_bit(text) != 0;
}

static bool path_pattern_valid(const char *pattern)
{
	const struct caller anyone = { .name = "user", .home = "/home/user" };
	OWNED_ARENA struct arena scratch = { 0 };

	return !strchr(pattern, PATTERN_STAR) && path_expand(&scratch, pattern, &anyone);
}

static bool exception_valid(const char *text)
{
	OWNED_ARENA struct arena scratch = { 0 };

	return *text && path_pattern_valid(arena_format(&scratch, "/%s", text));
}

static bool workspace_root_valid(const char *text)
{
	return path_pattern_valid(text) && !strchr(text, '*') && !streq(text, "/");
}

/* A directory is often written with a final slash. */
static const struct node *without_final_slash(struct arena *arena, const struct node *node)
{
	struct node *copy = (struct node *)arena_copy(arena, node, sizeof *node);
	size_t length = strlen(node->text);

	if (length > 1 && node->text[length - 1] == '/')
		copy->text = arena_copy(arena, node->text, length - 1);
	return copy;
}

static bool read_path(const struct yaml_source *source, const struct node *node,
		      const struct field *field, void *out)
{
	return schema_text(source, without_final_slash(source->arena, node), field, out);
}

static bool read_capabilities(const struct yaml_source *source, const struct node *node,
			      const struct field *field, void *out)
{
	uint64_t *mask = out;
	strings names;

	if (!schema_texts(source, node, field, &names))
		return false;
	*mask = 0;
	EACH(name, names)
		*mask |= capability_bit(*name);
	return true;
}

static bool read_count(const struct yaml_source *source, const struct node *node,
		       const struct field *field, void *out)
{
	uint64_t *count = out;
	char *end;

	if (!schema_expect(source, node, field->key, NODE_SCALAR))
		return false;
	*count = strtoull(node->text, &end, 10);
	/* A spreadsheet or a JSON writer may have made 2 into 2.0. */
	return (end > node->text && strchr(DIGITS, *node->text) && (!*end || streq(end, ".0")) &&
		*count <= field->most) ||
	       yaml_fail(source, node, "%s cannot be '%.64s'; give a number from 0 to %ju",
			 field->key, node->text, (uintmax_t)field->most);
}

static bool read_tmpfs(const struct yaml_source *source, const struct node *node,
		       const struct field *field, void *out)
{
	tmpfs_list *list = out;

	if (!schema_expect(source, node, field->key, NODE_MAP))
		return false;
	EACH(entry, node->entries) {
		const char *path = without_final_slash(source->arena, entry->key)->text;
		struct tmpfs *tmpfs = NULL;

		EACH(known, *list)
			if (streq(known->path, path))
				tmpfs = known;
		if (!path_is_mountable(path) || list->n == MAX_MOUNTS)
			return yaml_fail(
				source, entry->key,
				"no tmpfs can go at '%s'; give at most %d absolute paths, "
				"outside /proc, /sys and /dev, and other than /, /etc and /var",
				path, MAX_MOUNTS);
		if (!tmpfs)
			*(tmpfs = PUSH(source->arena, *list)) =
				(struct tmpfs){ path, 64 * MIB, false };
		if (entry->value->type != NODE_NULL &&
		    !schema_map(source, entry->value, field, tmpfs))
			return false;
	}
	return true;
}

static bool read_set(const struct yaml_source *source, const struct node *node,
		     const struct field *field, void *out)
{
	pairs *set = out;

	if (!schema_expect(source, node, field->key, NODE_MAP))
		return false;
	EACH(entry, node->entries) {
		struct pair *pair = PUSH(source->arena, *set);

		if (!schema_text(source, entry->key, field, &pair->name) ||
		    !schema_expect(source, entry->value, pair->name, NODE_SCALAR))
			return false;
		pair->value = entry->value->text;
	}
	return true;
}

static bool read_mounts(const struct yaml_source *source, const struct node *node,
			const struct field *field, void *out)
{
	mount_rules *rules = out;

	if (!schema_expect(source, node, field->key, NODE_LIST))
		return false;
	EACH(entry, node->entries) {
		struct mount_rule *rule = PUSH(source->arena, *rules);

		if (!schema_map(source, entry->value, field, rule))
			return false;
		EACH(except, rule->except)
			*except = arena_format(source->arena, "%s/%s",
					       streq(rule->path, "/") ? "" : rule->path, *except);
	}
	return true;
}

static const char *const access_words[] = { "ro", "rw", NULL };

static const struct field tmpfs_fields[] = {
	{ "size", schema_limit, offsetof(struct tmpfs, size), .limit = LIMIT_MEMORY },
	{ "exec", schema_bool, .offset = offsetof(struct tmpfs, exec) },
	{ 0 },
};

static const struct field quota_fields[] = {
	{ "count", schema_limit, offsetof(struct storage_quota, count), true, .limit = LIMIT_PIDS },
	{ "size", schema_limit, offsetof(struct storage_quota, size), true, .limit = LIMIT_DISK },
	{ 0 },
};

static const struct field retention_fields[] = {
	{ "count", schema_limit, offsetof(struct retention, count), true, .limit = LIMIT_PIDS },
	{ "keep", schema_limit, offsetof(struct retention, keep), .limit = LIMIT_LIFETIME },
	{ 0 },
};

static const struct field mount_fields[] = {
	{ "path", read_path, offsetof(struct mount_rule, path), .required = true,
	  .valid = path_pattern_valid, .expected = PATH_EXPECTED },
	{ "access", schema_choice, offsetof(struct mount_rule, writable), .words = access_words },
	{ "except", schema_texts, offsetof(struct mount_rule, except), .valid = exception_valid,
	  .expected = "a path relative to the rule's, with no '..' or final '/'" },
	{ 0 },
};

static const struct {
	bool (*valid)(const char *text);
	const char *expected;
} forms[] = {
	[FORM_IMAGE] = { image_pattern_valid,
			 "a name such as debian:12, or a pattern such as \"python:3.*\"" },
	[FORM_CAPABILITY] = { capability_valid, "one of CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL, "
						"NET_BIND_SERVICE, SETGID and SETUID" },
	[FORM_VARIABLE] = { name_fits_variable, "a variable name" },
	[FORM_VARIABLE_OR_PATTERN] = { variable_pattern_valid,
				       "a variable name, or a pattern such as \"LC_*\"" },
	[FORM_CREDENTIAL] = { name_fits_variable,
			      "an exact variable name; only 'plain' takes patterns" },
	[FORM_PATH] = { path_pattern_valid, PATH_EXPECTED },
	[FORM_DIRECTORY] = { workspace_root_valid,
			     "an absolute path with no *; it may use {home}, {user} and {uid}" },
	[FORM_DEVICE] = { device_pattern_valid, DEVICE_PATTERN_EXPECTED },
};

static field_reader *reader_for(const struct profile_key *key)
{
	switch (key->type) {
	case KEY_TEXT:
		return key->form == FORM_DIRECTORY ? read_path : schema_text;
	case KEY_TEXTS:
		return schema_texts;
	case KEY_CHOICE:
		return schema_choice;
	case KEY_WORD:
		return schema_word;
	case KEY_BOOL:
	case KEY_PERMIT:
	case KEY_OFFER:
	case KEY_DEMAND:
		return schema_bool;
	case KEY_CAPABILITIES:
		return read_capabilities;
	case KEY_LIMIT:
		return schema_limit;
	case KEY_QUOTA:
	case KEY_RETENTION:
		return schema_map;
	case KEY_COUNT:
		return read_count;
	case KEY_TMPFS:
		return read_tmpfs;
	case KEY_PAIRS:
		return read_set;
	case KEY_MOUNTS:
		return read_mounts;
	case KEY_EGRESS:
		return egress_read;
	case KEY_HELD:
		return held_read;
	case KEY_ON_REQUEST:
		return on_request_read;
	}
	return NULL;
}

static struct field field_for(const struct profile_key *key)
{
	return (struct field){
		.key = key->name,
		.read = reader_for(key),
		.offset = key->offset,
		.required = key->required,
		.fields = key->type == KEY_TMPFS       ? tmpfs_fields
			  : key->type == KEY_QUOTA     ? quota_fields
			  : key->type == KEY_RETENTION ? retention_fields
						       : mount_fields,
		.words = key->words,
		.valid = forms[key->form].valid,
		.expected = forms[key->form].expected,
		.limit = key->limit,
		.most = key->most,
	};
}

/* The keys of one section. For "", each other section is a key too, where its first row stands. */
static const struct field *fields_of(struct arena *arena, const char *section)
{
	LIST(struct field) fields = { 0 };
	strings sections = { 0 };

	for (const struct profile_key *key = profile_keys; key->name; key++) {
		if (streq(key->section, section)) {
			*PUSH(arena, fields) = field_for(key);
		} else if (!*section && !strings_have(sections, key->section)) {
			strings_add(arena, &sections, key->section);
			*PUSH(arena, fields) =
				(struct field){ key->section, schema_map,
						.fields = fields_of(arena, key->section) };
		}
	}
	*PUSH(arena, fields) = (struct field){ 0 };
	return fields.v;
}

static struct profile default_profile(struct arena *arena, const char *name)
{
	struct profile profile = {
		.name = name,
		.ports = true,
		.on_request.approvers = "",
		.workspace_root = "{home}/.local/share/gangway/sandboxes",
		.capabilities = capability_bit("DAC_OVERRIDE") | capability_bit("CHOWN") |
				capability_bit("FOWNER"),
		.limits = { [LIMIT_CPUS] = 1000,
			    [LIMIT_MEMORY] = 5120 * MIB,
			    [LIMIT_PIDS] = 256,
			    [LIMIT_DISK] = 51200 * MIB,
			    [LIMIT_LIFETIME] = DAY },
	};

	strings_add(arena, &profile.identities, identity_names[IDENTITY_CALLER]);
	strings_add(arena, &profile.networks, network_names[NETWORK_NONE]);
	for (size_t i = 0; i < ARRAY_LEN(default_tmpfs); i++)
		*PUSH(arena, profile.tmpfs) = default_tmpfs[i];
	return profile;
}

bool profile_read(const struct yaml_source *source, const struct entry *entry,
		  struct profile *profile)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const char *name = entry->key->text;
	const struct field map = { arena_format(&scratch, "profile '%s'", name),
				   .fields = fields_of(&scratch, "") };

	*profile = default_profile(source->arena, name);
	if (!name_fits_sandbox(name))
		return yaml_fail(source, entry->key,
				 "name a profile with letters, digits, '_', '.' and '-'");
	if (!schema_map(source, entry->value, &map, profile) ||
	    !egress_check(source, entry->value, profile))
		return false;
	on_request_note_listed(source->arena, profile);
	return (profile->identities.n && profile->networks.n) ||
	       yaml_fail(source, entry->value,
			 "'user' and 'network' cannot be empty; leave them out for the defaults");
}
