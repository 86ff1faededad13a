#include "launcher/policy/warnings.h"

#include "launcher/base/launcher.h"
#include "launcher/output/describe.h"
#include "launcher/policy/diff.h"
#include "launcher/policy/egress_words.h"
#include "launcher/policy/held_warnings.h"
#include "launcher/requests/own_client.h"
#include "policy/egress/judge.h"
#include "policy/image.h"
#include "policy/names.h"
#include "policy/path_pattern.h"

#include <grp.h>
#include <inttypes.h>
#include <stdlib.h>

/* Whether strangers can publish an image that it matches. */
static bool lets_credentials_in(const struct profile *profile)
{
	return profile->credentials.n || profile->credential_files.n ||
	       profile->unlisted == UNLISTED_RECORD;
}

static bool open_to_the_public(const char *text)
{
	static const char *const public[] = {
		"docker.io", "ghcr.io", "quay.io", "gcr.io", "public.ecr.aws", "registry.gitlab.com"
	};
	struct image_ref pattern;

	if (!image_parse(memory, text, true, &pattern))
		return false;
	for (size_t i = 0; i < ARRAY_LEN(public); i++)
		if (pattern_match(pattern.registry, public[i]) && strchr(pattern.path, '*'))
			return true;
	return false;
}

static void warn_of_profile(const struct profile *profile, strings *warnings)
{
	static const struct caller anyone = { .name = "user", .home = "/home/user" };

	EACH(image, profile->images)
		if (open_to_the_public(*image))
			strings_add(
				memory, warnings,
				format("profile '%s': '%s' is a wildcard over a public registry, "
				       "and allowed images are trusted; name the repositories",
				       profile->name, *image));
	if (profile->own_images.count &&
	    (!profile_remapped_identity(profile) || profile->read_only_root))
		strings_add(memory, warnings,
			    format("profile '%s': own images can be run, but not saved or built, "
				   "which takes 'root' among its users and a writable root",
				   profile->name));
	if (profile->stopped.keep && profile->stopped.keep < 10 * MINUTE)
		strings_add(
			memory, warnings,
			format("profile '%s': a stopped container's files are deleted after %s; a "
			       "bare number is seconds, so for days write keep: 7d",
			       profile->name,
			       limit_format(memory, LIMIT_LIFETIME, profile->stopped.keep)));
	if (profile->spares && profile->needs_allocation)
		strings_add(memory, warnings,
			    format("profile '%s': a sandbox in an allocation has no spares; take "
				   "that key out",
				   profile->name));
	if (profile->devices.n && profile->own_images.count)
		strings_add(memory, warnings,
			    format("profile '%s': a device's hooks run as root over the image's "
				   "files, and with own images those are the user's; give the two "
				   "in separate profiles",
				   profile->name));
	EACH(rule, profile->mounts)
		if (path_relation(anyone.home, rule->path, &anyone) >= PATH_EQUAL)
			strings_add(memory, warnings,
				    format("profile '%s': '%s' lets a whole home directory in, "
					   "with its keys and tokens; name a directory below it",
					   profile->name, rule->path));
	if (profile_offers_network(profile, NETWORK_BRIDGE) && lets_credentials_in(profile))
		strings_add(
			memory, warnings,
			format("profile '%s': credentials with a network can be sent anywhere; "
			       "offer 'proxy' in place of 'bridge', and hold them under env.held",
			       profile->name));
}

static void warn_of_rule(const struct profile *profile, egress_rules rules,
			 const struct egress_rule *rule, strings *warnings)
{
	const char *pattern = rule->hosts.v[0];

	if (streq(pattern, "*") && lets_credentials_in(profile))
		WARN("with \"*\" in egress, credentials can be sent anywhere; name the hosts, or "
		     "hold them under env.held");
	if (*pattern == '*' && rule->addresses.n)
		WARN("whoever can make a name that fits '%s' can point it at those addresses; name "
		     "the hosts",
		     pattern);
	EACH(port, rule->ports) {
		if (egress_rule_restricts(rule) &&
		    !egress_needs_requests(rules, pattern, (uint32_t)strtoul(*port, NULL, 10))) {
			WARN("another entry allows all of %s, so these methods and paths have no "
			     "effect; take that one out",
			     pattern);
			break;
		}
	}
}

/* The most specific pattern alone decides, so an entry for another port closes the usual two. */
static void warn_of_hidden_wildcard(const struct profile *profile, egress_rules rules,
				    strings *warnings)
{
	const egress_rules wildcards = egress_wildcards(rules);

	EACH(rule, rules) {
		const char *host = rule->hosts.v[0];

		if (*host != '*' && !egress_rule_has_port(rule, TLS_PORT) &&
		    !egress_judge_host(wildcards, host, TLS_PORT) &&
		    egress_judge_host(rules, host, TLS_PORT))
			WARN("no wildcard counts for %s, which has an entry of its own, so its "
			     "port "
			     "443 is closed; if it should be open, add an entry with the name "
			     "alone",
			     host);
	}
}

static void warn_of_egress(const struct profile *profile, strings *warnings)
{
	const egress_rules rules = egress_rules_read(memory, profile->egress);
	bool proxy = profile_offers_network(profile, NETWORK_PROXY);

	if (proxy && !rules.n)
		WARN("it offers the network 'proxy' with no egress, which reaches nothing; list "
		     "the hosts");
	if (!proxy && rules.n)
		WARN("egress and env.held need the network 'proxy'; add it to 'network'");
	if (rules.n && profile_offers_network(profile, NETWORK_BRIDGE))
		WARN("egress does not bind a sandbox on 'bridge'; take that network out");
	EACH(rule, rules)
		warn_of_rule(profile, rules, rule, warnings);
	warn_of_hidden_wildcard(profile, rules, warnings);
	EACH(held, profile->held)
		held_warn(profile, rules, held, warnings);
}

/* A bare number is bytes, and people mean megabytes. */
static void warn_of_tiny_size(const char *subject, enum limit limit, uint64_t size,
			      strings *warnings)
{
	if (size && size < LEAST_MEMORY)
		strings_add(
			memory, warnings,
			format("%s: %s is %" PRIu64
			       " bytes, in which no sandbox can work; give a unit, as in %" PRIu64
			       "m",
			       subject, limit_names[limit], size,
			       size < 64 * KIB && size * MIB >= LEAST_MEMORY ? size : 512));
}

static void warn_of_misfit(const struct profile *profile, const struct usage *quota,
			   const char *whose, strings *warnings)
{
	const struct {
		enum limit limit;
		uint64_t most;
	} rows[] = { { LIMIT_CPUS, quota->cpus }, { LIMIT_MEMORY, quota->memory } };

	for (size_t i = 0; i < ARRAY_LEN(rows); i++)
		if (rows[i].most && profile->limits[rows[i].limit] > rows[i].most)
			WARN("its %s of %s is more than the %s of %s, so only a sandbox that asks "
			     "for less can start; lower the one or raise the other",
			     limit_names[rows[i].limit],
			     limit_format(memory, rows[i].limit, profile->limits[rows[i].limit]),
			     limit_format(memory, rows[i].limit, rows[i].most), whose);
}

/* The earlier grant that takes this one subject, or NULL. */
static const struct grant *taker_of(const struct policy *policy, const struct grant *grant,
				    const char *subject, bool is_group)
{
	struct caller account;
	bool exists = !is_group && account_look_up(subject, &account);

	for (const struct grant *earlier = policy->grants.v; earlier < grant; earlier++)
		if (strings_have(is_group ? earlier->groups : earlier->users, subject) ||
		    (exists && grant_matches(earlier, &account)))
			return earlier;
	return NULL;
}

/* A group that only overlaps an earlier one is the usual way to make an exception. */
static void warn_of_shadow(const struct policy *policy, const struct grant *grant,
			   const char *subject, bool is_group, strings *warnings)
{
	const struct grant *taker = taker_of(policy, grant, subject, is_group);
	const strings members = is_group && !taker ? group_members(subject) : (strings){ 0 };

	EACH(member, members)
		if (!(taker = taker_of(policy, grant, *member, false)))
			break;
	if (taker)
		strings_add(memory, warnings,
			    format("line %u: this grant is shadowed for %s '%s' by the one on line "
				   "%u, since only the first that matches counts; move it up, or "
				   "join the two",
				   grant->line,
				   !is_group   ? "the user"
				   : members.n ? "every present member of"
					       : "the group",
				   subject, taker->line));
}

static void warn_of_grant(const struct policy *policy, const struct grant *grant, strings *warnings)
{
	warn_of_tiny_size(format("line %u", grant->line), LIMIT_MEMORY, grant->quota.memory,
			  warnings);
	EACH(name, grant->profiles)
		warn_of_misfit(policy_profile(policy, *name), &grant->quota,
			       format("the quota on line %u", grant->line), warnings);
	EACH(user, grant->users)
		warn_of_shadow(policy, grant, *user, false, warnings);
	EACH(group, grant->groups)
		warn_of_shadow(policy, grant, *group, true, warnings);
}

/* A slip here would leave the devices shared, and nothing else would show it. */
static void warn_of_exclusive(const struct policy *policy, const char *pattern, strings *warnings)
{
	const char *kind = arena_copy(memory, pattern, strcspn(pattern, "=") + 1);

	EACH(profile, policy->profiles)
		EACH(device, profile->devices)
			if (text_after(*device, kind))
				return;
	strings_add(memory, warnings,
		    format("host: '%s' is exclusive, but no profile has a device of that kind; "
			   "check the spelling",
			   pattern));
}

strings policy_warnings(const struct policy *policy)
{
	strings warnings = { 0 };
	struct caller account;

	EACH(profile, policy->profiles) {
		warn_of_profile(profile, &warnings);
		warn_of_egress(profile, &warnings);
		if (profile->on_request.hosts.n &&
		    !strings_have(profile->networks, network_names[NETWORK_PROXY]))
			strings_add(memory, &warnings,
				    format("profile '%s': on_request holds only on the network "
					   "'proxy'; add that under network",
					   profile->name));
		warn_of_tiny_size(format("profile '%s'", profile->name), LIMIT_MEMORY,
				  profile->limits[LIMIT_MEMORY], &warnings);
		warn_of_tiny_size(format("profile '%s'", profile->name), LIMIT_DISK,
				  profile->limits[LIMIT_DISK], &warnings);
		warn_of_tiny_size(format("profile '%s', own_images", profile->name), LIMIT_DISK,
				  profile->own_images.size, &warnings);
		warn_of_tiny_size(format("profile '%s', volumes", profile->name), LIMIT_DISK,
				  profile->volumes.size, &warnings);
		warn_of_misfit(profile, &policy->host, "the host's quota", &warnings);
	}
	warn_of_tiny_size("host", LIMIT_MEMORY, policy->host.memory, &warnings);
	EACH(pattern, policy->exclusive_devices)
		warn_of_exclusive(policy, *pattern, &warnings);
	EACH(grant, policy->grants) {
		warn_of_grant(policy, grant, &warnings);
		EACH(user, grant->users)
			if (!account_look_up(*user, &account))
				strings_add(memory, &warnings,
					    format("line %u: there is no user '%s' on this "
						   "machine; check the spelling",
						   grant->line, *user));
		EACH(group, grant->groups)
			if (!text_made_of(*group, DIGITS) && !getgrnam(*group))
				strings_add(memory, &warnings,
					    format("line %u: there is no group '%s' on this "
						   "machine; check the spelling",
						   grant->line, *group));
	}
	EACH(group, policy->approvers)
		if (!text_made_of(*group, DIGITS) && !getgrnam(*group))
			strings_add(memory, &warnings,
				    format("on_request: there is no group '%s' on this machine; "
					   "check the spelling",
					   *group));
	if (*policy->auditors && !text_made_of(policy->auditors, DIGITS) &&
	    !getgrnam(policy->auditors))
		strings_add(memory, &warnings,
			    format("auditors: there is no group '%s' on this machine; check the "
				   "spelling",
				   policy->auditors));
	return warnings;
}
