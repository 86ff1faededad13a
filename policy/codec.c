/*
 * The broker reads a policy only from gangway-config. A change here needs a new LAUNCHER_VERSION.
 */
#include "policy/codec.h"

#include "policy/profile_table.h"

static void wire_mount_rule(struct wire *wire, struct mount_rule *rule)
{
	wire_string(wire, &rule->path);
	wire_bool(wire, &rule->writable);
	wire_strings(wire, &rule->except);
}

static void wire_held(struct wire *wire, struct held *held)
{
	wire_string(wire, &held->name);
	wire_string(wire, &held->prefix);
	wire_string(wire, &held->source);
	wire_string(wire, &held->scope);
	wire_bool(wire, &held->is_minted);
	wire_below(wire, &held->part, PART_COUNT);
	wire_string(wire, &held->owner);
	wire_u64(wire, &held->rate.requests);
	wire_u64(wire, &held->rate.per);
}

static void wire_tmpfs_list(struct wire *wire, tmpfs_list *list)
{
	WIRE_LIST(wire, *list, MAX_MOUNTS, tmpfs_wire);
}

static void wire_mount_rules(struct wire *wire, mount_rules *list)
{
	WIRE_LIST(wire, *list, WIRE_MANY, wire_mount_rule);
}

void policy_wire_held(struct wire *wire, held_list *list)
{
	WIRE_LIST(wire, *list, WIRE_MANY, wire_held);
}

static void wire_quota(struct wire *wire, struct storage_quota *quota)
{
	wire_u64(wire, &quota->count);
	wire_u64(wire, &quota->size);
}

static void wire_retention(struct wire *wire, struct retention *retention)
{
	wire_u64(wire, &retention->count);
	wire_u64(wire, &retention->keep);
}

static void wire_on_request(struct wire *wire, struct on_request *on_request)
{
	wire_strings(wire, &on_request->hosts);
	wire_strings(wire, &on_request->listed);
	wire_string(wire, &on_request->approvers);
	wire_u64(wire, &on_request->longest);
}

/* A member's type chooses its codec, so one of a new type does not compile. */
/* clang-format off */
#define WIRE_KEY(member, ...) \
	_Generic(profile->member, const char *: wire_string, strings: wire_strings, \
		 bool: wire_bool, uint32_t: wire_u32, uint64_t: wire_u64, tmpfs_list: wire_tmpfs_list, \
		 pairs: wire_pairs, mount_rules: wire_mount_rules, held_list: policy_wire_held, \
		 struct storage_quota: wire_quota, struct retention: wire_retention, \
		 struct on_request: wire_on_request)(wire, &profile->member);
/* clang-format on */

static void wire_profile(struct wire *wire, struct profile *profile)
{
	wire_string(wire, &profile->name);
	PROFILE_KEYS(WIRE_KEY)
}

static void wire_grant(struct wire *wire, struct grant *grant)
{
	wire_u32(wire, &grant->number);
	wire_u32(wire, &grant->line);
	wire_strings(wire, &grant->users);
	wire_strings(wire, &grant->groups);
	wire_strings(wire, &grant->profiles);
	usage_wire(wire, &grant->quota);
	wire_u64(wire, &grant->device_quota);
}

void policy_wire_grants(struct wire *wire, struct policy *policy)
{
	WIRE_LIST(wire, policy->grants, WIRE_MANY, wire_grant);
	wire_string(wire, &policy->auditors);
	wire_strings(wire, &policy->approvers);
}

void policy_wire(struct wire *wire, struct policy *policy)
{
	wire_chars(wire, policy->hash, sizeof policy->hash);
	WIRE_LIST(wire, policy->profiles, WIRE_MANY, wire_profile);
	policy_wire_grants(wire, policy);
	usage_wire(wire, &policy->host);
	wire_strings(wire, &policy->exclusive_devices);
	wire_strings(wire, &policy->reserved);
}
