#include "launcher/policy/diff.h"

#include "launcher/base/launcher.h"
#include "launcher/output/describe.h"
#include "launcher/output/table.h"
#include "launcher/policy/egress_words.h"
#include "launcher/policy/show.h"
#include "model/limits.h"
#include "policy/egress/judge.h"
#include "policy/image.h"
#include "policy/names.h"

#include <grp.h>
#include <pwd.h>
#include <stdlib.h>

/* A profile as single facts, each of which either widens or narrows it. */
struct facts {
	strings open, closed;
};

static void add_each(strings *list, const char *what, strings values)
{
	EACH(value, values)
		strings_add(memory, list, format("%s %s", what, *value));
}

static void add_if(strings *list, bool condition, const char *fact)
{
	if (condition)
		strings_add(memory, list, fact);
}

/* Whether it was new. A policy may have thousands of hosts, so no list of them is searched. */
static bool set_add(json *set, const char *text)
{
	return !json_object_object_get_ex(set, text, NULL) &&
	       json_object_object_add(set, text, NULL) == 0;
}

static strings without_repeats(strings all)
{
	OWNED_JSON json *seen = json_object_new_object();
	strings once = { 0 };

	EACH(text, all)
		add_if(&once, set_add(seen, *text), *text);
	return once;
}

static const char *pattern_in_full(const char *pattern)
{
	struct image_ref image;

	return image_parse(memory, pattern, true, &image) ? image_name(memory, &image) : pattern;
}

static void add_facts(struct facts *facts, const struct profile *profile,
		      const struct profile_key *key)
{
	const void *member = profile_member(profile, key);
	const strings values = show_values(profile, key);

	switch (key->type) {
	case KEY_TEXT:
	case KEY_TEXTS:
	case KEY_CAPABILITIES:
	case KEY_PAIRS:
		EACH(value, values)
			add_if(&facts->open, true,
			       format("%s %s", key->allows,
				      key->form == FORM_IMAGE ? pattern_in_full(*value) : *value));
		break;
	case KEY_CHOICE: /* the second word is the wider one */
	case KEY_OFFER:
	case KEY_PERMIT:
		add_if(&facts->open, *(const bool *)member, key->allows);
		break;
	case KEY_WORD:
		add_if(&facts->open, !key->words[*(const uint32_t *)member + 1], key->allows);
		break;
	case KEY_BOOL: /* true is the narrower */
		add_if(&facts->open, !*(const bool *)member, key->allows);
		break;
	case KEY_QUOTA:
	case KEY_RETENTION:
	case KEY_COUNT:
		add_if(&facts->open, values.n > 0 && key->allows, key->allows);
		break;
	case KEY_LIMIT:	 /* a number, and no fact */
	case KEY_DEMAND: /* or every new profile would have one more line */
		break;
	case KEY_TMPFS:
		EACH(tmpfs, *(const tmpfs_list *)member) {
			add_if(&facts->open, true, format("%s %s", key->allows, tmpfs->path));
			add_if(&facts->open, tmpfs->exec,
			       format("running programs from %s", tmpfs->path));
		}
		break;
	case KEY_MOUNTS:
		EACH(rule, *(const mount_rules *)member) {
			add_if(&facts->open, true, format("%s %s", key->allows, rule->path));
			add_if(&facts->open, rule->writable, format("writing %s", rule->path));
			add_each(&facts->closed, "mounting", rule->except);
		}
		break;
	case KEY_EGRESS:
		add_each(&facts->open, key->allows, egress_facts(*(const strings *)member));
		break;
	case KEY_ON_REQUEST:
		add_each(&facts->open,
			 format("if %s allows it, %s", show_approvers(member), key->allows),
			 ((const struct on_request *)member)->hosts);
		break;
	case KEY_HELD:
		add_each(&facts->open, key->allows, egress_held_facts(*(const held_list *)member));
		break;
	}
}

/* Of NULL, none. */
static struct facts facts_of(const struct profile *profile)
{
	struct facts facts = { 0 };

	for (const struct profile_key *key = profile_keys; profile && key->name; key++)
		if (key->allows)
			add_facts(&facts, profile, key);
	return facts;
}

static void add_missing(strings *out, const char *subject, strings from, strings in)
{
	OWNED_JSON json *known = json_object_new_object();

	EACH(fact, in)
		set_add(known, *fact);
	EACH(fact, from)
		if (set_add(known, *fact))
			strings_add(memory, out, format("%s: %s", subject, *fact));
}

/* 0 is no bound. */
static void compare_bound(struct policy_changes *out, const char *subject, const char *name,
			  enum limit unit, uint64_t before, uint64_t after)
{
	const char *was = limit_format(memory, unit, before),
		   *is = limit_format(memory, unit, after);

	if (before == after)
		return;
	if (!after || (before && after > before))
		strings_add(memory, &out->allows,
			    format("%s: %s %s (the limit was %s)", subject, name,
				   after ? format("up to %s", is) : "without limit", was));
	else
		strings_add(memory, &out->forbids,
			    format("%s: %s above %s (the limit was %s)", subject, name, is, was));
}

static void compare_quota(struct policy_changes *out, const char *subject,
			  const struct usage *before, const struct usage *after)
{
	compare_bound(out, subject, "sandboxes", LIMIT_PIDS, before->sandboxes, after->sandboxes);
	compare_bound(out, subject, "cpus in all", LIMIT_CPUS, before->cpus, after->cpus);
	compare_bound(out, subject, "memory in all", LIMIT_MEMORY, before->memory, after->memory);
}

static void compare_text(struct policy_changes *out, const char *subject, const char *name,
			 const char *before, const char *after)
{
	add_if(&out->changes, !streq(before, after),
	       format("%s: %s is %s (was %s)", subject, name, after, before));
}

static const char *sorted_text(strings values)
{
	strings_sort(values);
	return table_joined(values);
}

/* `after` may be NULL. Rates over different spans are each a bound that has come or gone. */
static void compare_rate(struct policy_changes *out, const char *subject, const struct held *before,
			 const struct held *after)
{
	const uint64_t spans[] = { before->rate.per, after ? after->rate.per : 0 };

	for (size_t i = 0; after && i < 1 + (size_t)(spans[0] != spans[1]); i++)
		compare_bound(out, subject,
			      format("requests with %s in %s", before->name,
				     limit_format(memory, LIMIT_LIFETIME, spans[i])),
			      LIMIT_PIDS, spans[i] == spans[0] ? before->rate.requests : 0,
			      spans[i] == spans[1] ? after->rate.requests : 0);
}

/* What facts cannot say: numbers, defaults, and any key that has no wording of its own. */
static void compare_key(struct policy_changes *out, const char *subject,
			const struct profile_key *key, const struct profile *before,
			const struct profile *after)
{
	const void *old = profile_member(before, key), *new = profile_member(after, key);

	if (key->type == KEY_LIMIT) {
		compare_bound(out, subject, key->name, key->limit, *(const uint64_t *)old,
			      *(const uint64_t *)new);
	} else if (key->type == KEY_DEMAND) {
		add_if(*(const bool *)new ? &out->forbids : &out->allows,
		       *(const bool *)old != *(const bool *)new,
		       format("%s: sandboxes without an allocation", subject));
	} else if (key->type == KEY_QUOTA) {
		const struct storage_quota *was = old, *is = new;

		if (was->count && is->count) {
			compare_bound(out, subject, key->allows, LIMIT_PIDS, was->count, is->count);
			compare_bound(out, subject, format("%s in all", key->allows), LIMIT_DISK,
				      was->size, is->size);
		}
	} else if (key->type == KEY_RETENTION) {
		const struct retention *was = old, *is = new;

		if (was->count && is->count) {
			compare_bound(out, subject, key->allows, LIMIT_PIDS, was->count, is->count);
			compare_bound(out, subject, "keeping a stopped container", LIMIT_LIFETIME,
				      was->keep, is->keep);
		}
	} else if (key->type == KEY_ON_REQUEST) {
		const struct on_request *was = old, *is = new;

		if (was->hosts.n && is->hosts.n)
			compare_bound(out, subject, "a host on request", LIMIT_LIFETIME,
				      was->longest, is->longest);
	} else if (key->type == KEY_COUNT && key->allows) {
		if (*(const uint64_t *)old && *(const uint64_t *)new)
			compare_bound(out, subject, key->allows, LIMIT_PIDS, *(const uint64_t *)old,
				      *(const uint64_t *)new);
	} else if (key->type == KEY_HELD) {
		EACH(was, *(const held_list *)old)
			compare_rate(out, subject, was,
				     held_named(*(const held_list *)new, was->name));
	} else if (key->type == KEY_TMPFS) {
		EACH(was, *(const tmpfs_list *)old)
			EACH(is, *(const tmpfs_list *)new)
				if (streq(was->path, is->path))
					compare_bound(out, subject, is->path, LIMIT_MEMORY,
						      was->size, is->size);
	} else if (key->type == KEY_TEXTS && key->words) {
		compare_text(out, subject, format("the default %s", key->name),
			     ((const strings *)old)->v[0], ((const strings *)new)->v[0]);
	} else if (!key->allows) {
		compare_text(out, subject, show_key_name(key),
			     sorted_text(show_values(before, key)),
			     sorted_text(show_values(after, key)));
	}
}

/*
 * The most specific pattern alone decides, so one that comes or goes changes what a wider one
 * gives.
 */
static void add_uncovered(strings *out, const char *subject, const struct profile *with,
			  const struct profile *without)
{
	const egress_rules rules = egress_rules_read(memory, with->egress),
			   others = egress_rules_read(memory, without->egress);
	OWNED_JSON json *kept = json_object_new_object();
	const egress_rules wildcards = egress_wildcards(others);

	EACH(other, others)
		set_add(kept, other->hosts.v[0]);
	EACH(rule, rules)
		if (set_add(kept, rule->hosts.v[0]) &&
		    !egress_judge_host(wildcards, rule->hosts.v[0], 0))
			strings_add(memory, out,
				    format("%s: reaching %s as a wider pattern allows", subject,
					   rule->hosts.v[0]));
}

/* Either may be NULL. */
static void compare_profiles(struct policy_changes *out, const struct profile *before,
			     const struct profile *after)
{
	const char *subject = format("profile %s", (before ? before : after)->name);
	const struct facts old = facts_of(before), new = facts_of(after);

	add_missing(&out->allows, subject, new.open, old.open);
	add_missing(&out->forbids, subject, old.open, new.open);
	if (!before || !after)
		return;
	add_uncovered(&out->allows, subject, before, after);
	add_uncovered(&out->forbids, subject, after, before);
	if (after->mounts.n)
		add_missing(&out->allows, subject, old.closed, new.closed);
	add_missing(&out->forbids, subject, new.closed, old.closed);
	for (const struct profile_key *key = profile_keys; key->name; key++)
		compare_key(out, subject, key, before, after);
}

static void compare_grants(struct policy_changes *out, const char *subject,
			   const struct grant *before, const struct grant *after)
{
	strings old = { 0 }, new = { 0 };

	add_each(&old, "profile", before ? before->profiles : old);
	add_each(&new, "profile", after ? after->profiles : new);
	add_missing(&out->allows, subject, new, old);
	add_missing(&out->forbids, subject, old, new);
	if (!before || !after || !old.n || !new.n)
		return;
	compare_quota(out, subject, &before->quota, &after->quota);
	compare_bound(out, subject, "devices", LIMIT_PIDS, before->device_quota,
		      after->device_quota);
	compare_text(out, subject, "the default profile", before->profiles.v[0],
		     after->profiles.v[0]);
}

static const struct group *group_named(const char *name)
{
	return text_made_of(name, DIGITS) ? getgrgid((gid_t)strtoul(name, NULL, 10))
					  : getgrnam(name);
}

strings group_members(const char *name)
{
	const struct group *group = group_named(name);
	strings members = { 0 };

	if (!group)
		return members;
	for (char **member = group->gr_mem; *member; member++)
		strings_add(memory, &members, arena_string(memory, *member));

	gid_t gid = group->gr_gid;

	setpwent();
	for (const struct passwd *account; (account = getpwent());)
		if (account->pw_gid == gid)
			strings_add_once(memory, &members, arena_string(memory, account->pw_name));
	endpwent();
	return members;
}

/* The real account, or else someone who has only that name or number. */
static struct caller user_named(const char *name)
{
	struct caller caller;

	if (!account_look_up(name, &caller))
		caller = (struct caller){ text_made_of(name, DIGITS)
						  ? (uint32_t)strtoul(name, NULL, 10)
						  : UINT32_MAX,
					  .name = name };
	return caller;
}

static struct caller member_of_only(const char *name)
{
	const struct group *group = group_named(name);
	struct caller caller = { UINT32_MAX, .name = "" };

	*PUSH(memory, caller.groups) =
		group ? (struct group_name){ group->gr_gid, arena_string(memory, group->gr_name) }
		      : (struct group_name){ text_made_of(name, DIGITS)
						     ? (uint32_t)strtoul(name, NULL, 10)
						     : UINT32_MAX,
					     name };
	return caller;
}

strings grant_accounts(const struct policy *policy, const struct grant *grant)
{
	strings named = { 0 }, reached = { 0 };

	EACH(user, grant->users)
		strings_add_once(memory, &named, *user);
	EACH(group, grant->groups) {
		strings members = group_members(*group);

		EACH(member, members)
			strings_add_once(memory, &named, *member);
	}
	EACH(name, named) {
		struct caller caller;

		if (account_look_up(*name, &caller) && caller.uid != 0 &&
		    policy_grant(policy, &caller) == grant)
			strings_add_once(memory, &reached, caller.name);
	}
	return reached;
}

static void compare_subjects(struct policy_changes *out, const struct policy *before,
			     const struct policy *after)
{
	strings users = { 0 }, groups = { 0 }, in_a_group = { 0 };

	for (const struct policy *policy = before; policy;
	     policy = policy == before ? after : NULL) {
		EACH(grant, policy->grants) {
			EACH(user, grant->users)
				strings_add_once(memory, &users, *user);
			EACH(group, grant->groups)
				strings_add_once(memory, &groups, *group);
		}
	}
	EACH(group, groups) {
		const struct caller anyone = member_of_only(*group);
		const strings members = group_members(*group);

		compare_grants(out, format("group %s", *group), policy_grant(before, &anyone),
			       policy_grant(after, &anyone));
		/* For someone in two of the groups, the order of the grants matters as well. */
		EACH(member, members)
			strings_add_once(memory,
					 strings_have(in_a_group, *member) ? &users : &in_a_group,
					 *member);
	}
	EACH(user, users) {
		const struct caller caller = user_named(*user);

		compare_grants(out, format("user %s", *user), policy_grant(before, &caller),
			       policy_grant(after, &caller));
	}
}

static void compare_exclusive(struct policy_changes *out, const struct policy *before,
			      const struct policy *after)
{
	strings old = { 0 }, new = { 0 };

	add_each(&old, "sharing the device", before->exclusive_devices);
	add_each(&new, "sharing the device", after->exclusive_devices);
	add_missing(&out->allows, "the host", old, new);
	add_missing(&out->forbids, "the host", new, old);
}

struct policy_changes policy_diff(const struct policy *before, const struct policy *after)
{
	struct policy_changes out = { 0 };

	compare_subjects(&out, before, after);
	EACH(profile, after->profiles)
		compare_profiles(&out, policy_profile(before, profile->name), profile);
	EACH(profile, before->profiles)
		if (!policy_profile(after, profile->name))
			compare_profiles(&out, profile, NULL);
	compare_quota(&out, "the host", &before->host, &after->host);
	compare_exclusive(&out, before, after);
	if (!streq(before->auditors, after->auditors)) {
		add_if(&out.allows, *after->auditors,
		       format("group %s: reading the audit log", after->auditors));
		add_if(&out.forbids, *before->auditors,
		       format("group %s: reading the audit log", before->auditors));
	}
	out.allows = without_repeats(out.allows);
	out.forbids = without_repeats(out.forbids);
	out.changes = without_repeats(out.changes);
	return out;
}
