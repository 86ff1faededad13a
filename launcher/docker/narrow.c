/* Fits `docker run`'s options to the profile. */
#include "launcher/docker/run_options.h"
#include "model/limits.h"
#include "policy/names.h"

#include <strings.h>

void docker_narrowed(struct spec_request *spec, const char *text)
{
	if (spec->narrowed.n < MAX_LIST_ITEMS)
		strings_add(memory, &spec->narrowed, text);
}

static uint64_t fit_limit(struct spec_request *spec, const char *option, enum limit unit,
			  const char *text, uint64_t ceiling)
{
	/* To Docker, both 0 and -1 mean no limit. */
	uint64_t asked = streq(text, "-1") ? 0 : args_limit(unit, text, option);

	if (asked && asked <= ceiling)
		return asked;
	docker_narrowed(spec,
			format("%s %s to %s", option, text, limit_format(memory, unit, ceiling)));
	return ceiling;
}

static void fit_limits(const struct docker_run *run, const struct profile *profile,
		       struct spec_request *spec)
{
	static const char *const options[] = { "--cpus", "--memory", "--pids-limit",
					       "--storage-opt size" };

	for (enum limit limit = 0; limit < ARRAY_LEN(options); limit++)
		if (run->limits[limit])
			spec->limits[limit] = fit_limit(spec, options[limit], limit,
							run->limits[limit], profile->limits[limit]);

	uint64_t memory_limit = spec->limits[LIMIT_MEMORY] ? spec->limits[LIMIT_MEMORY]
							   : profile->limits[LIMIT_MEMORY];

	if (run->memory_swap && fit_limit(spec, "--memory-swap", LIMIT_MEMORY, run->memory_swap,
					  memory_limit) < memory_limit)
		docker_refuse("--memory-swap",
			      "it is less than the memory; give --memory the same size");
	if (run->shm_size)
		spec->shm_size =
			fit_limit(spec, "--shm-size", LIMIT_MEMORY, run->shm_size, memory_limit);
}

static void fit_capabilities(const struct docker_run *run, const struct profile *profile,
			     struct spec_request *spec)
{
	uint64_t allowed =
		policy_capabilities(profile, request_identity(&run->request.spec, profile));
	strings left_out = { 0 };
	uint64_t all_but_named = allowed;

	EACH(name, run->dropped)
		all_but_named &= ~capability_bit(*name);
	spec->exact_capabilities = true;
	spec->capabilities = all_but_named;
	EACH(name, run->dropped)
		if (strcasecmp(*name, "ALL") == 0)
			spec->capabilities = 0;
	EACH(name, run->added) {
		spec->capabilities |= strcasecmp(*name, "ALL") == 0
					      ? all_but_named
					      : allowed & capability_bit(*name);
		if (!(allowed & capability_bit(*name)))
			strings_add(memory, &left_out, *name);
	}
	if (left_out.n)
		docker_narrowed(
			spec, format("--cap-add %s left out", strings_join(memory, left_out, ",")));
}

/* As in Docker, programs cannot run from it unless it says "exec". */
static void fit_tmpfs(const char *text, const struct profile *profile, struct spec_request *spec)
{
	static const char *const applied[] = { "", "rw", "nosuid", "nodev", NULL };
	char *options = arena_string(memory, text);
	struct tmpfs wanted = { strsep(&options, ":") };
	const struct tmpfs *ceiling = NULL;

	EACH(tmpfs, profile->tmpfs)
		if (streq(tmpfs->path, wanted.path))
			ceiling = tmpfs;
	if (!ceiling)
		docker_refuse(format("--tmpfs %s", wanted.path),
			      "the profile has no tmpfs there; use a volume, or ask the "
			      "administrator to add the path to 'tmpfs'");
	wanted.size = ceiling->size;
	for (const char *option; (option = strsep(&options, ","));) {
		if (text_after(option, "size="))
			wanted.size =
				fit_limit(spec, format("--tmpfs %s size", wanted.path),
					  LIMIT_MEMORY, option + strlen("size="), ceiling->size);
		else if (streq(option, "exec") || streq(option, "noexec"))
			wanted.exec = streq(option, "exec");
		else if (text_index(applied, option) < 0)
			docker_refuse(format("--tmpfs option %s", option),
				      "use rw, exec, noexec, nosuid, nodev and size only");
	}
	if (wanted.exec && !ceiling->exec)
		docker_narrowed(spec, format("--tmpfs %s to noexec", wanted.path));
	wanted.exec &= ceiling->exec;
	*PUSH(memory, spec->tmpfs) = wanted;
	strings_add_once(memory, &spec->options.wanted_tmpfs, wanted.path);
}

bool docker_identity_for(const char *user, const struct caller *caller, enum identity *identity)
{
	char *group = arena_string(memory, user);
	const char *name = strsep(&group, ":");
	bool is_root = (streq(name, "0") || streq(name, "root")) &&
		       (!group || streq(group, "0") || streq(group, "root"));

	*identity = is_root ? IDENTITY_ROOT : IDENTITY_CALLER;
	return is_root || ((streq(name, caller->name) || streq(name, format("%u", caller->uid))) &&
			   (!group || streq(group, format("%u", caller->gid)) ||
			    (caller->groups.n && streq(group, caller->groups.v[0].name))));
}

/* Whether the caller's own number is better had among a remapped sandbox's ids. */
static bool prefers_image(const struct caller *caller, const struct profile *profile)
{
	return streq(profile->identities.v[0], identity_names[IDENTITY_IMAGE]) &&
	       caller->uid < REMAPPED_IDS && caller->gid < REMAPPED_IDS;
}

/* Any other user is one inside a remapped sandbox. */
static void fit_user(struct docker_run *run, const struct caller *caller,
		     const struct profile *profile)
{
	struct spec_request *spec = &run->request.spec;
	enum identity identity;
	const bool is_known = docker_identity_for(run->user, caller, &identity);
	const bool is_caller = is_known && identity == IDENTITY_CALLER;

	if (is_caller && prefers_image(caller, profile))
		user_ask_for(spec, format("%u:%u", caller->uid, caller->gid), profile);
	else if (is_known && (is_caller || profile_offers_identity(profile, identity) ||
			      !profile_offers_identity(profile, IDENTITY_IMAGE)))
		spec->identity = identity_names[identity];
	else if (!user_ask_for(spec, run->user, profile))
		docker_refuse(
			format("--user %s", run->user),
			format("a sandbox runs as you (%u:%u) or as root, and " NO_OTHER_USERS,
			       caller->uid, caller->gid));
}

/* Only `bridge` has a way to the host. */
static void fit_hosts(struct docker_run *run)
{
	EACH(host, run->hosts) {
		if (text_ends_with(*host, ":" HOST_GATEWAY) &&
		    !streq(run->request.spec.network, network_names[NETWORK_BRIDGE]))
			docker_narrowed(
				&run->request.spec,
				format("--add-host %s left out, since only bridge reaches the host",
				       *host));
		else
			options_add_host(&run->request.spec.options,
					 arena_copy(memory, *host, strcspn(*host, ":")),
					 strchr(*host, ':') + 1);
	}
}

/* Gives each network its name, for one that was typed as an ID. True if all are internal. */
static bool resolve_joins(join_list joins)
{
	const resources all = joins.n ? own_resources(RESOURCE_NETWORK) : (resources){ 0 };
	bool are_internal = joins.n;

	EACH(join, joins) {
		const struct resource *network = resource_named(all, join->network);

		join->network = network ? network->name : join->network;
		are_internal &= network && network->network.is_internal;
	}
	return are_internal;
}

static void fit_network(struct request *request, const struct profile *profile)
{
	const char *bridge = network_names[NETWORK_BRIDGE];

	if (resolve_joins(request->spec.options.joins) && !*request->spec.network)
		request->spec.network = network_names[NETWORK_NONE];
	if (!*request->spec.network && profile_way_out(profile))
		request->spec.network = profile_way_out(profile);
	if (streq(request->spec.network, bridge) &&
	    !streq(profile_in_place_of_bridge(profile), bridge)) {
		request->spec.network = profile_in_place_of_bridge(profile);
		docker_narrowed(&request->spec, "--network bridge to proxy");
	}
}

void docker_run_fit(struct docker_run *run, const struct caller *caller,
		    const struct profile *profile, json *settings)
{
	struct spec_request *spec = &run->request.spec;

	if (run->user)
		fit_user(run, caller, profile);
	else if (!user_is_root(json_member_text(settings, "User")) &&
		 profile_offers_identity(profile, IDENTITY_IMAGE))
		user_ask_for(spec, json_member_text(settings, "User"), profile);
	fit_network(&run->request, profile);
	fit_hosts(run);
	fit_limits(run, profile, spec);
	fit_capabilities(run, profile, spec);
	EACH(text, run->tmpfs)
		fit_tmpfs(*text, profile, spec);
	/* The guest needs these to become that user, whose commands then have none. */
	if (spec->options.user)
		spec->capabilities |= capability_bit("SETUID") | capability_bit("SETGID");
}
