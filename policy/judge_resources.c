/* The names here become those of files, and the aliases go into /etc/hosts. */
#include "common/hash.h"
#include "policy/judge.h"
#include "policy/resources.h"

#define MAX_LABELS_SIZE (16 * KIB)

static const struct {
	const char *key, *plural, *remedy;
	enum error not_allowed, too_many;
} kinds[RESOURCE_KINDS] = {
	[RESOURCE_VOLUME] = { "volumes", "volumes", "'gangway volume ls' and 'gangway volume rm'",
			      ERROR_VOLUMES_NOT_ALLOWED, ERROR_VOLUME_QUOTA_EXCEEDED },
	[RESOURCE_NETWORK] = { "networks", "networks of your own",
			       "'gangway network ls' and 'gangway network rm'",
			       ERROR_NETWORKS_NOT_ALLOWED, ERROR_NETWORK_QUOTA_EXCEEDED },
	[RESOURCE_CONTAINER] = { "stopped", "containers that stay when they stop",
				 "'docker ps -a' and 'docker rm', or run this one with --rm",
				 ERROR_STOPPED_NOT_ALLOWED, ERROR_STOPPED_QUOTA_EXCEEDED },
};

static uint64_t most_of(const struct profile *profile, enum resource_kind kind)
{
	return kind == RESOURCE_VOLUME	  ? profile->volumes.count
	       : kind == RESOURCE_NETWORK ? profile->own_networks
					  : profile->stopped.count;
}

static bool judge_kind(const struct judge *judge, enum resource_kind kind)
{
	return most_of(judge->profile, kind) ||
	       judge_deny(judge, kinds[kind].key, kinds[kind].not_allowed,
			  "profile '%s' allows no %s; choose another profile, or ask the "
			  "administrator",
			  judge->profile->name, kinds[kind].plural);
}

static bool judge_name(const struct judge *judge, const char *what, const char *name)
{
	return name_fits_sandbox(name) ||
	       problem_fail(judge->problem, ERROR_BAD_NAME,
			    "'%.200s' cannot name a %s; use up to %d letters, digits, '_', '.' and "
			    "'-', with a letter or digit first",
			    name, what, MAX_NAME_LENGTH);
}

bool judge_volume(const struct judge *judge, struct mount *mount)
{
	mount->type = TYPE_DIRECTORY;
	return judge_kind(judge, RESOURCE_VOLUME) && judge_name(judge, "volume", mount->source);
}

bool judge_joins(const struct judge *judge, join_list joins)
{
	EACH(join, joins) {
		if (!judge_kind(judge, RESOURCE_NETWORK) ||
		    !judge_name(judge, "network", join->network))
			return false;
		if (joins_find(joins, join->network) != join || joins.n > MAX_LIST_ITEMS)
			return problem_fail(judge->problem, ERROR_NAME_TAKEN,
					    "it is in the network '%s' already, or in %d others; "
					    "leave one first",
					    join->network, MAX_LIST_ITEMS);
		EACH(alias, join->aliases)
			if (!judge_name(judge, "host", *alias))
				return false;
	}
	return true;
}

bool judge_kept(const struct judge *judge, const struct request *request)
{
	const struct spec_options *options = &request->spec.options;
	const bool runs = request->command.flags & COMMAND_MAIN;

	if (!options->kept)
		return true;
	if (!judge_kind(judge, RESOURCE_CONTAINER))
		return false;
	/* What a visit was given would not be noted among what may be in the container's files. */
	if (options->kept_use == KEPT_VISIT && (request->spec.env.n || request->command.env.n))
		return problem_fail(
			judge->problem, ERROR_ENV_NOT_ALLOWED,
			"a visit to a stopped container's files takes no variable; start it");
	if (request->description.size > MAX_DESCRIPTION_SIZE)
		return problem_fail(
			judge->problem, ERROR_TOO_LARGE,
			"a container that stays takes 512 KiB of arguments and variables; "
			"run it with --rm");
	return judge->running ||
	       (request->operation == OP_START && hash_digits_valid(options->kept) &&
		runs == (options->kept_use != KEPT_VISIT) && (!runs || *request->name)) ||
	       problem_fail(
		       judge->problem, ERROR_BAD_REQUEST,
		       "no such sandbox can be kept; use the gangway that came with this broker");
}

bool judge_create(const struct judge *judge, const struct create_request *request)
{
	/* `--network` takes these and a network's name alike. */
	static const char *const dockers[] = { "default", "host", NULL };
	size_t size = 0;

	EACH(label, request->labels)
		size += strlen(label->name) + strlen(label->value);
	if (!judge_kind(judge, request->kind) ||
	    !judge_name(judge, resource_kind_names[request->kind], request->name))
		return false;
	if (request->kind == RESOURCE_NETWORK && (text_index(network_names, request->name) >= 0 ||
						  text_index(dockers, request->name) >= 0))
		return problem_fail(judge->problem, ERROR_NAME_TAKEN,
				    "'%s' is a network that is built in; choose another name",
				    request->name);
	return size <= MAX_LABELS_SIZE || problem_fail(judge->problem, ERROR_TOO_LARGE,
						       "the labels are over 16 KiB; use fewer");
}

bool policy_has_room_for(const struct profile *profile, enum resource_kind kind, resources all,
			 struct problem *problem)
{
	uint64_t count = 0;

	EACH(resource, all)
		count += resource->kind == kind;
	return count < most_of(profile, kind) ||
	       judge_deny((&(struct judge){ .profile = profile, .problem = problem }),
			  kinds[kind].key, kinds[kind].too_many,
			  "you have %ju %s, and profile '%s' allows %ju; make room with %s",
			  (uintmax_t)count, kinds[kind].plural, profile->name,
			  (uintmax_t)most_of(profile, kind), kinds[kind].remedy);
}

uint64_t policy_volumes_size(const struct policy *policy, const struct grant *grant)
{
	uint64_t largest = 0;

	EACH(profile, policy->profiles)
		if (strings_have(grant->profiles, profile->name) && profile->volumes.size > largest)
			largest = profile->volumes.size;
	return largest;
}

bool policy_allows_join(const struct spec *spec, const char *name, const struct resource *network,
			struct problem *problem)
{
	if (!network)
		return problem_fail(
			problem, ERROR_NO_SUCH_NETWORK,
			"you have no network '%s'; make it with 'gangway network create'", name);
	return streq(network->profile, spec->profile) ||
	       problem_fail(problem, ERROR_NETWORKS_NOT_ALLOWED,
			    "the network '%s' joins only sandboxes of profile '%s'; make another "
			    "for '%s'",
			    name, network->profile, spec->profile);
}

/* Or files that one profile let a user write would run under another, as a listed image. */
bool policy_allows_rerun(const struct sandbox_info *last, const struct sandbox_info *next,
			 struct problem *problem)
{
	return (streq(last->spec.profile, next->spec.profile) &&
		streq(text_or_empty(last->spec.options.parent),
		      text_or_empty(next->spec.options.parent)) &&
		last->spec.identity == next->spec.identity && streq(last->image, next->image) &&
		streq(text_or_empty(last->spec.options.base),
		      text_or_empty(next->spec.options.base))) ||
	       problem_fail(
		       problem, ERROR_STOPPED_NOT_ALLOWED,
		       "a container keeps the profile, the image and the kind of user that it was "
		       "made with; make a new one");
}

int64_t policy_expiry(const struct policy *policy, const struct resource *container)
{
	const struct profile *profile = policy_profile(policy, container->profile);
	const int64_t ended = container->container.ending.at;

	return ended && profile && profile->stopped.keep ? ended + (int64_t)profile->stopped.keep
							 : 0;
}
