/* The part of the policy that concerns one caller, on its way to that caller's launcher. */
#include "policy/policy.h"

struct policy policy_for_caller(struct arena *arena, const struct policy *policy,
				const struct caller *caller)
{
	struct policy part = { .host = policy->host,
			       .auditors = policy->auditors,
			       .reserved = policy->reserved };
	const struct grant *grant = policy_grant(policy, caller);

	memcpy(part.hash, policy->hash, sizeof part.hash);
	if (!grant)
		return part;

	struct grant *own = PUSH(arena, part.grants);

	*own = (struct grant){ grant->number, grant->line, .profiles = grant->profiles,
			       .quota = grant->quota };
	strings_add(arena, &own->users, arena_format(arena, "%u", caller->uid));
	EACH(profile, policy->profiles)
		if (strings_have(grant->profiles, profile->name))
			*PUSH(arena, part.profiles) = *profile;
	return part;
}

static void wire_mount_rule(struct wire *wire, struct mount_rule *rule)
{
	wire_string(wire, &rule->path);
	wire_bool(wire, &rule->writable);
	wire_strings(wire, &rule->except);
}

static void wire_profile(struct wire *wire, struct profile *profile)
{
	wire_string(wire, &profile->name);
	wire_string(wire, &profile->workspace_root);
	wire_strings(wire, &profile->images);
	wire_strings(wire, &profile->identities);
	wire_strings(wire, &profile->networks);
	wire_bool(wire, &profile->pull);
	wire_bool(wire, &profile->read_only_root);
	wire_bool(wire, &profile->drop_unlisted);
	wire_u64(wire, &profile->capabilities);
	for (size_t i = 0; i < LIMIT_COUNT; i++)
		wire_u64(wire, &profile->limits[i]);
	WIRE_LIST(wire, profile->tmpfs, MAX_MOUNTS, wire_tmpfs);
	wire_strings(wire, &profile->credentials);
	wire_strings(wire, &profile->plain);
	WIRE_LIST(wire, profile->set, WIRE_MANY, wire_pair);
	WIRE_LIST(wire, profile->mounts, WIRE_MANY, wire_mount_rule);
	wire_strings(wire, &profile->credential_files);
	wire_strings(wire, &profile->sockets);
}

static void wire_grant(struct wire *wire, struct grant *grant)
{
	wire_u32(wire, &grant->number);
	wire_u32(wire, &grant->line);
	wire_strings(wire, &grant->users);
	wire_strings(wire, &grant->profiles);
	wire_usage(wire, &grant->quota);
}

void wire_view(struct wire *wire, struct view *view)
{
	struct policy *policy = &view->policy;

	wire_caller(wire, &view->caller);
	wire_chars(wire, policy->hash, sizeof policy->hash);
	WIRE_LIST(wire, policy->profiles, WIRE_MANY, wire_profile);
	WIRE_LIST(wire, policy->grants, 1, wire_grant);
	wire_usage(wire, &policy->host);
	wire_string(wire, &policy->auditors);
	wire_strings(wire, &policy->reserved);
	wire_bool(wire, &view->has_sandbox);
	if (view->has_sandbox)
		wire_sandbox_info(wire, &view->sandbox);
}
