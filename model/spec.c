/* The words for a sandbox's enums, and what each kind of variable means. For every role. */
#include "model/spec.h"

const char *const identity_names[] = { "caller", "root", "image", NULL };
const char *const network_names[] = { "none", "bridge", "proxy", NULL };
const char *const variable_kind_names[] = { "plain", "credential", "dropped", "held", NULL };
const char *const variable_source_names[] = { "shell",	  "dotenv", "argument", "config",
					      "env-file", "policy", NULL };
/* Records have always called a mount of the host's a "volume". */
const char *const mount_kind_names[] = { "volume", "workspace",	   "credential-file",
					 "socket", "named-volume", "anonymous-volume",
					 NULL };
const char *const ulimit_names[] = { "cpu",    "fsize",	     "data",	 "stack",   "core",
				     "rss",    "nproc",	     "nofile",	 "memlock", "as",
				     "locks",  "sigpending", "msgqueue", "nice",    "rtprio",
				     "rttime", NULL };

bool identity_is_remapped(enum identity identity)
{
	switch (identity) {
	case IDENTITY_ROOT:
	case IDENTITY_IMAGE:
		return true;
	case IDENTITY_CALLER:
		break;
	}
	return false;
}

bool variable_enters_sandbox(enum variable_kind kind)
{
	switch (kind) {
	case VARIABLE_PLAIN:
	case VARIABLE_CREDENTIAL:
		return true;
	case VARIABLE_DROPPED:
	case VARIABLE_HELD:
		break;
	}
	return false;
}

bool variable_is_secret(enum variable_kind kind)
{
	switch (kind) {
	case VARIABLE_PLAIN:
	case VARIABLE_DROPPED:
		return false;
	case VARIABLE_CREDENTIAL:
	case VARIABLE_HELD:
		break;
	}
	return true;
}

/* The values lie in the buffer of the request that brought them, which is ours to overwrite. */
void variables_wipe(variables env)
{
	EACH(variable, env)
		if (variable->value)
			explicit_bzero((char *)variable->value, strlen(variable->value));
}

bool mounts_have_target(mount_list mounts, const char *target)
{
	EACH(mount, mounts)
		if (streq(mount->target, target))
			return true;
	return false;
}

const struct join *joins_find(join_list joins, const char *network)
{
	EACH(join, joins)
		if (streq(join->network, network))
			return join;
	return NULL;
}

const char *route_text(struct arena *arena, const struct route *route)
{
	return route->path ? arena_format(arena, "%s:%u", route->path, route->port)
			   : arena_format(arena, "%u:%u", route->local, route->port);
}

const char *link_text(struct arena *arena, const struct link *link)
{
	return arena_format(arena, "%s:%u", link->sandbox, link->port);
}

static void add_if_given(struct arena *arena, text_places *all, const char **place)
{
	if (*place)
		*PUSH(arena, *all) = place;
}

text_places options_texts(struct arena *arena, struct spec_options *options)
{
	const char **single[] = { &options->base,	  &options->hostname, &options->user,
				  &options->allocation,	  &options->gpus,     &options->task_hash,
				  &options->create_token, &options->kept };
	text_places all = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(single); i++)
		add_if_given(arena, &all, single[i]);
	EACH(device, options->devices)
		add_if_given(arena, &all, device);
	EACH(host, options->hosts) {
		add_if_given(arena, &all, &host->name);
		add_if_given(arena, &all, &host->value);
	}
	EACH(route, options->ports)
		add_if_given(arena, &all, &route->path);
	EACH(link, options->links)
		add_if_given(arena, &all, &link->sandbox);
	EACH(join, options->joins) {
		add_if_given(arena, &all, &join->network);
		EACH(alias, join->aliases)
			add_if_given(arena, &all, alias);
	}
	EACH(path, options->wanted_tmpfs)
		add_if_given(arena, &all, path);
	EACH(repo, options->repos)
		add_if_given(arena, &all, repo);
	return all;
}

struct spec_request spec_as_request(const struct spec *spec)
{
	struct spec_request request = { spec->profile,
					spec->image,
					spec->workdir,
					identity_names[spec->identity],
					network_names[spec->network],
					.shm_size = spec->shm_size,
					.capabilities = spec->capabilities,
					.exact_capabilities = true,
					.read_only_root = spec->read_only_root,
					.tmpfs = spec->tmpfs,
					.mounts = spec->mounts,
					.env = spec->env,
					.labels = spec->labels,
					.narrowed = spec->narrowed,
					.options = spec->options };

	memcpy(request.limits, spec->limits, sizeof request.limits);
	return request;
}

strings credentials_of(struct arena *arena, const struct sandbox_info *sandbox)
{
	strings all = { 0 };

	EACH(name, sandbox->credentials)
		strings_add(arena, &all, *name);
	EACH(mount, sandbox->spec.mounts) {
		if (mount_is_credential(mount))
			strings_add(arena, &all, mount->source);
		EACH(held, mount->holds)
			strings_add_once(arena, &all, *held);
	}
	return all;
}

bool caller_has_gid(const struct caller *caller, uint32_t gid)
{
	EACH(group, caller->groups)
		if (group->gid == gid)
			return true;
	return false;
}

bool caller_groups_named(const struct caller *caller)
{
	EACH(group, caller->groups)
		if (!*group->name)
			return false;
	return true;
}

bool name_fits_sandbox(const char *name)
{
	return text_made_of(name, LETTERS DIGITS "_.-") && !strchr("_.-", name[0]) &&
	       strlen(name) <= MAX_NAME_LENGTH;
}

bool name_fits_repo(const char *name)
{
	if (!text_made_of(name, LETTERS DIGITS "_.-~/") || strlen(name) > MAX_REPO_LENGTH)
		return false;
	for (;; name++) {
		const size_t length = strcspn(name, "/");

		if (strspn(name, ".") == length)
			return false;
		if (!*(name += length))
			return true;
	}
}

const char *name_within_parent(const char *parent, const char *name)
{
	return parent && strlen(name) > SHORT_ID_LENGTH && name[SHORT_ID_LENGTH] == '-' &&
			       strncmp(name, parent, SHORT_ID_LENGTH) == 0
		       ? name + SHORT_ID_LENGTH + 1
		       : name;
}
