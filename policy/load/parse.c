/*
 * The policy's top level, its grants and their checks, for gangway-config and the launcher. The
 * launcher gives it any user's file.
 */
#include "policy/load/parse.h"

#include "common/hash.h"
#include "model/allocation.h"
#include "policy/load/profile.h"

#define ACCOUNTS .valid = account_valid, .expected = "one name or number for each entry"
#define DEFAULT_SANDBOX_QUOTA 16

static bool account_valid(const char *text)
{
	return *text && !strpbrk(text, ",:*");
}

static bool read_profiles(const struct yaml_source *source, const struct node *node,
			  const struct field *field, void *out)
{
	struct policy *policy = out;

	if (!schema_expect(source, node, field->key, NODE_MAP))
		return false;
	EACH(entry, node->entries)
		if (!profile_read(source, entry, PUSH(source->arena, policy->profiles)))
			return false;
	return true;
}

/* The keys that both quotas have, for a `struct usage` at this offset. */
/* clang-format off */
#define QUOTA_FIELDS(at) \
	{ "sandboxes", schema_limit, (at) + offsetof(struct usage, sandboxes), .limit = LIMIT_PIDS }, \
	{ "cpus", schema_limit, (at) + offsetof(struct usage, cpus), .limit = LIMIT_CPUS }, \
	{ "memory", schema_limit, (at) + offsetof(struct usage, memory), .limit = LIMIT_MEMORY }
/* clang-format on */

static const struct field quota_fields[] = {
	QUOTA_FIELDS(offsetof(struct grant, quota)),
	{ "devices", schema_limit, offsetof(struct grant, device_quota), .limit = LIMIT_PIDS },
	{ 0 },
};

static const struct field host_fields[] = {
	QUOTA_FIELDS(offsetof(struct policy, host)),
	{ "exclusive_devices", schema_texts, offsetof(struct policy, exclusive_devices),
	  .valid = device_pattern_valid, .expected = DEVICE_PATTERN_EXPECTED },
	{ 0 },
};

static const struct field grant_fields[] = {
	{ "users", schema_texts, offsetof(struct grant, users), ACCOUNTS },
	{ "groups", schema_texts, offsetof(struct grant, groups), ACCOUNTS },
	{ "profiles", schema_texts, offsetof(struct grant, profiles), .required = true },
	{ "quota", schema_map, .fields = quota_fields },
	{ 0 },
};

static bool unknown_profile(const struct yaml_source *source, const struct node *at,
			    const struct policy *policy, const char *name)
{
	strings names = { 0 };

	EACH(profile, policy->profiles)
		strings_add(source->arena, &names, profile->name);
	if (!names.n)
		return yaml_fail(source, at, "there is no profile '%s'; define it under 'profiles'",
				 name);
	return yaml_fail(source, at, "there is no profile '%s'; did you mean '%s'?", name,
			 text_nearest(name, names));
}

static bool read_grants(const struct yaml_source *source, const struct node *node,
			const struct field *field, void *out)
{
	static const struct field map = { "a grant", .fields = grant_fields };
	struct policy *policy = out;

	if (!schema_expect(source, node, field->key, NODE_LIST))
		return false;
	EACH(entry, node->entries) {
		struct grant *grant = PUSH(source->arena, policy->grants);

		*grant = (struct grant){ (uint32_t)policy->grants.n, (uint32_t)entry->value->line,
					 .quota.sandboxes = DEFAULT_SANDBOX_QUOTA };
		if (!schema_map(source, entry->value, &map, grant))
			return false;
		if (!yaml_get(entry->value, "users") && !yaml_get(entry->value, "groups"))
			return yaml_fail(source, entry->value,
					 "a grant needs 'users' or 'groups'; add one");
		EACH(name, grant->profiles)
			if (!policy_profile(policy, *name))
				return unknown_profile(source, yaml_get(entry->value, "profiles"),
						       policy, *name);
	}
	return true;
}

static bool read_version(const struct yaml_source *source, const struct node *node,
			 const struct field *field, void *out)
{
	(void)out;
	return streq(node->text, "1") || streq(node->text, "1.0") ||
	       yaml_fail(source, node, "this release reads %s 1 only; write that, or upgrade",
			 field->key);
}

static const struct field auditor_fields[] = {
	{ "group", schema_text, offsetof(struct policy, auditors), .required = true, ACCOUNTS },
	{ 0 },
};

/* Read in this order, so that grants find their profiles. */
static const struct field policy_fields[] = {
	{ "version", read_version, .required = true },
	{ "profiles", read_profiles, .required = false },
	{ "grants", read_grants, .required = true },
	{ "host", schema_map, .fields = host_fields },
	{ "auditors", schema_map, .fields = auditor_fields },
	{ 0 },
};

/* Kernel interfaces, users' session sockets, and the ways to the engine. */
static const char *const always_reserved[] = {
	"/proc",
	"/sys",
	"/dev",
	"/run/user",
	"/run/docker",
	"/run/docker.sock",
	"/run/containerd",
	"/var/lib/docker",
	"/run/docker-gangway-containerd",
	"/run/gangway-engine",
	"/run/gangway-engine.sock",
	"/var/lib/gangway-engine",
	"/var/lib/containerd",
	NULL,
};

bool policy_parse(struct arena *arena, const char *name, const char *text, size_t size,
		  struct policy *policy, struct problem *problem)
{
	static const struct field map = { "the policy", .fields = policy_fields };
	const struct yaml_source source = { name, ERROR_BAD_POLICY, true, arena, problem };
	const struct node *root = yaml_load(&source, text, size);

	*policy = (struct policy){ .auditors = "" };
	for (const char *const *path = always_reserved; *path; path++)
		strings_add(arena, &policy->reserved, *path);
	hash_text(text, size, policy->hash);
	if (root && root->type == NODE_NULL)
		return yaml_fail(&source, root,
				 "the policy is empty; start with 'version: 1' and 'grants: []'");
	if (!root || !schema_map(&source, root, &map, policy))
		return false;
	EACH(profile, policy->profiles)
		if (*profile->on_request.approvers)
			strings_add_once(arena, &policy->approvers, profile->on_request.approvers);
	return true;
}
