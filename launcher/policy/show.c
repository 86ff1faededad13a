#include "launcher/policy/show.h"

#include "launcher/base/launcher.h"
#include "launcher/output/describe.h"
#include "launcher/output/table.h"
#include "launcher/policy/egress_words.h"
#include "launcher/requests/own_client.h"
#include "policy/names.h"
#include "policy/spec_json.h"

#include <stdio.h>

const char *show_key_name(const struct profile_key *key)
{
	if (key->type == KEY_LIMIT)
		return key->section;
	return *key->section ? format("%s.%s", key->section, key->name) : key->name;
}

static const char *rule_text(const struct mount_rule *rule)
{
	return format("%s %s%s", rule->path, rule->writable ? "rw" : "ro",
		      rule->except.n
			      ? format(" except %s", strings_join(memory, rule->except, " and "))
			      : "");
}

static void add_quota_words(strings *values, const struct storage_quota *quota)
{
	if (quota->count)
		strings_add(memory, values,
			    format("count %s, size %s",
				   limit_format(memory, LIMIT_PIDS, quota->count),
				   limit_format(memory, LIMIT_DISK, quota->size)));
}

static void add_retention_words(strings *values, const struct retention *retention)
{
	if (retention->count)
		strings_add(memory, values,
			    format("count %s, keep %s",
				   limit_format(memory, LIMIT_PIDS, retention->count),
				   retention->keep
					   ? limit_format(memory, LIMIT_LIFETIME, retention->keep)
					   : "until removed"));
}

const char *show_approvers(const struct on_request *on_request)
{
	return *on_request->approvers ? format("the group %s", on_request->approvers) : "the owner";
}

static void add_on_request_words(strings *values, const struct on_request *on_request)
{
	if (on_request->hosts.n)
		strings_add(memory, values,
			    format("%s: allowed by %s, for up to %s",
				   table_joined(on_request->hosts), show_approvers(on_request),
				   limit_format(memory, LIMIT_LIFETIME, on_request->longest)));
}

strings show_values(const struct profile *profile, const struct profile_key *key)
{
	const void *member = profile_member(profile, key);
	strings values = { 0 };

	switch (key->type) {
	case KEY_TEXT:
		strings_add(memory, &values, *(const char *const *)member);
		break;
	case KEY_TEXTS:
		EACH(text, *(const strings *)member)
			strings_add(memory, &values, *text);
		break;
	case KEY_CHOICE:
		strings_add(memory, &values, key->words[*(const bool *)member]);
		break;
	case KEY_WORD:
		strings_add(memory, &values, key->words[*(const uint32_t *)member]);
		break;
	case KEY_BOOL:
		strings_add(memory, &values, *(const bool *)member ? "true" : "false");
		break;
	case KEY_PERMIT: /* only where it forbids, so that an earlier policy shows as it did */
		if (!*(const bool *)member)
			strings_add(memory, &values, "false");
		break;
	case KEY_ON_REQUEST:
		add_on_request_words(&values, member);
		break;
	case KEY_OFFER:
	case KEY_DEMAND:
		if (*(const bool *)member)
			strings_add(memory, &values, "true");
		break;
	case KEY_CAPABILITIES:
		if (profile_remapped_identity(profile))
			values = capability_names(memory, *(const uint64_t *)member);
		break;
	case KEY_LIMIT:
		strings_add(memory, &values,
			    format("%s %s", key->name,
				   limit_format(memory, key->limit, *(const uint64_t *)member)));
		break;
	case KEY_QUOTA:
		add_quota_words(&values, member);
		break;
	case KEY_RETENTION:
		add_retention_words(&values, member);
		break;
	case KEY_COUNT:
		if (*(const uint64_t *)member)
			strings_add(memory, &values,
				    limit_format(memory, LIMIT_PIDS, *(const uint64_t *)member));
		break;
	case KEY_TMPFS:
		EACH(tmpfs, *(const tmpfs_list *)member)
			strings_add(memory, &values,
				    format("%s %s%s", tmpfs->path,
					   limit_format(memory, LIMIT_MEMORY, tmpfs->size),
					   tmpfs->exec ? " exec" : ""));
		break;
	case KEY_PAIRS:
		EACH(pair, *(const pairs *)member)
			strings_add(memory, &values, format("%s=%s", pair->name, pair->value));
		break;
	case KEY_MOUNTS:
		EACH(rule, *(const mount_rules *)member)
			strings_add(memory, &values, rule_text(rule));
		break;
	case KEY_EGRESS:
		EACH(line, *(const strings *)member)
			strings_add(memory, &values, egress_words(*line));
		break;
	case KEY_HELD:
		EACH(held, *(const held_list *)member)
			strings_add(memory, &values, egress_held_words(held));
		break;
	}
	return values;
}

void show_profile(const struct profile *profile)
{
	struct table table = { 0 };
	strings row = { 0 };

	printf("\nprofile %s\n", profile->name);
	for (const struct profile_key *key = profile_keys; key->name; key++) {
		const strings values = show_values(profile, key);

		/* Each of these is a sentence, and gets a line. */
		EACH(value, values)
			if (key->type == KEY_EGRESS || key->type == KEY_HELD)
				TABLE_ROW(&table, "", value == values.v ? show_key_name(key) : "",
					  *value);
			else
				strings_add(memory, &row, *value);
		if (row.n && (!key[1].name || !streq(show_key_name(key), show_key_name(key + 1)))) {
			TABLE_ROW(&table, "", show_key_name(key), table_joined(row));
			row = (strings){ 0 };
		}
	}
	table_print(&table);
}

static void add_pairs(json *object, pairs list)
{
	EACH(pair, list)
		json_add_text(object, pair->name, pair->value);
}

static void add_rules(json *array, mount_rules rules)
{
	EACH(rule, rules) {
		json *entry = json_add_object(array, NULL);

		json_add_text(entry, "path", rule->path);
		json_add_text(entry, "access", rule->writable ? "rw" : "ro");
		json_add_texts(entry, "except", rule->except);
	}
}

static void add_held(json *object, held_list list)
{
	EACH(held, list)
		egress_add_held_json(json_add_object(object, held->name), held);
}

static void add_quota(json *object, const char *name, const struct storage_quota *quota)
{
	if (!quota->count)
		return;

	json *added = json_add_object(object, name);

	json_add_number(added, "count", quota->count);
	json_add_number(added, "size", quota->size);
}

static void add_retention(json *object, const char *name, const struct retention *retention)
{
	if (!retention->count)
		return;

	json *added = json_add_object(object, name);

	json_add_number(added, "count", retention->count);
	if (retention->keep)
		json_add_thousandths(added, "keep", retention->keep);
}

static void add_on_request(json *object, const char *name, const struct on_request *on_request)
{
	if (!on_request->hosts.n)
		return;

	json *added = json_add_object(object, name);

	json_add_texts(added, "hosts", on_request->hosts);
	if (*on_request->approvers)
		json_add_text(json_add_object(added, "approvers"), "group", on_request->approvers);
	else
		json_add_text(added, "approvers", "owner");
	json_add_thousandths(added, "for", on_request->longest);
}

static void add_key(json *object, const struct profile_key *key, const void *member)
{
	switch (key->type) {
	case KEY_TEXT:
		json_add_text(object, key->name, *(const char *const *)member);
		break;
	case KEY_TEXTS:
		if (key->form != FORM_DEVICE || ((const strings *)member)->n)
			json_add_texts(object, key->name, *(const strings *)member);
		break;
	case KEY_CHOICE:
		json_add_text(object, key->name, key->words[*(const bool *)member]);
		break;
	case KEY_WORD:
		json_add_text(object, key->name, key->words[*(const uint32_t *)member]);
		break;
	case KEY_BOOL:
		json_add_bool(object, key->name, *(const bool *)member);
		break;
	case KEY_PERMIT:
		if (!*(const bool *)member)
			json_add_bool(object, key->name, false);
		break;
	case KEY_ON_REQUEST:
		add_on_request(object, key->name, member);
		break;
	case KEY_OFFER:
	case KEY_DEMAND:
		if (*(const bool *)member)
			json_add_bool(object, key->name, true);
		break;
	case KEY_CAPABILITIES:
		json_add_texts(object, key->name,
			       capability_names(memory, *(const uint64_t *)member));
		break;
	case KEY_LIMIT:
		json_add_limit(object, key->limit, *(const uint64_t *)member);
		break;
	case KEY_QUOTA:
		add_quota(object, key->name, member);
		break;
	case KEY_RETENTION:
		add_retention(object, key->name, member);
		break;
	case KEY_COUNT:
		if (*(const uint64_t *)member)
			json_add_number(object, key->name, *(const uint64_t *)member);
		break;
	case KEY_TMPFS:
		json_add_tmpfs(object, *(const tmpfs_list *)member);
		break;
	case KEY_PAIRS:
		add_pairs(json_add_object(object, key->name), *(const pairs *)member);
		break;
	case KEY_MOUNTS:
		add_rules(json_add_array(object, key->name), *(const mount_rules *)member);
		break;
	case KEY_EGRESS:
		if (((const strings *)member)->n)
			egress_add_json(object, key->name, *(const strings *)member);
		break;
	case KEY_HELD:
		if (((const held_list *)member)->n)
			add_held(json_add_object(object, key->name), *(const held_list *)member);
		break;
	}
}

void show_profile_json(json *object, const struct profile *profile)
{
	for (const struct profile_key *key = profile_keys; key->name; key++) {
		json *section =
			*key->section ? json_object_object_get(object, key->section) : object;

		add_key(section ? section : json_add_object(object, key->section), key,
			profile_member(profile, key));
	}
}

const char *grant_subjects(const struct grant *grant)
{
	strings subjects = { 0 };

	EACH(user, grant->users)
		strings_add(memory, &subjects, format("user %s", *user));
	EACH(group, grant->groups)
		strings_add(memory, &subjects, format("group %s", *group));
	return table_joined(subjects);
}
