/*
 * The sandboxes that a stopped container gets: a new run, or a visit to its files. Each is a
 * request like any other, fitted to the profile as it is now.
 */
#include "launcher/docker/description.h"
#include "launcher/docker/keyring.h"
#include "launcher/docker/run_options.h"
#include "launcher/ports/submit.h"
#include "launcher/requests/images.h"
#include "launcher/streams/signals.h"
#include "model/limits.h"
#include "policy/names.h"

#include <errno.h>

/* So that a visit whose client was killed holds nothing for long. */
#define VISIT_IDLE MINUTE

static const struct profile *profile_of(const struct container *container, struct view *view)
{
	struct problem problem;

	signals_catch(NULL);
	if (!client_view(own_client(), "", view, &problem))
		die_of(&problem);

	const struct profile *profile = view_profile(view, container->info.spec.profile);

	if (!profile)
		die(ERROR_NO_GRANT,
		    "'%s' is of profile '%s', which you no longer have; ask the administrator, or "
		    "remove it",
		    container->info.name, container->info.spec.profile);
	return profile;
}

static void fit_limits(struct spec_request *spec, const struct profile *profile)
{
	for (enum limit limit = 0; limit < LIMIT_COUNT; limit++) {
		if (spec->limits[limit] <= profile->limits[limit])
			continue;
		spec->limits[limit] = profile->limits[limit];
		docker_narrowed(spec, format("%s to %s", limit_names[limit],
					     limit_format(memory, limit, spec->limits[limit])));
	}
	if (spec->shm_size > profile->limits[LIMIT_MEMORY])
		spec->shm_size = profile->limits[LIMIT_MEMORY];
}

static tmpfs_list fitted_tmpfs(const struct spec *last, const struct profile *profile)
{
	tmpfs_list fitted = { 0 };

	EACH(had, last->tmpfs)
		EACH(most, profile->tmpfs)
			if (streq(had->path, most->path) &&
			    strings_have(last->options.wanted_tmpfs, had->path))
				*PUSH(memory, fitted) = (struct tmpfs){
					had->path, had->size < most->size ? had->size : most->size,
					had->exec && most->exec
				};
	return fitted;
}

/* A visit can do without what has gone from the host, and without credentials. */
static mount_list pinned_mounts(const struct spec *last, enum kept_use use)
{
	mount_list mounts = { 0 };

	EACH(had, last->mounts) {
		struct mount mount = { had->source, had->target, .kind = had->kind,
				       .read_only = had->read_only };

		if (use == KEPT_VISIT && !mount_is_volume(had) &&
		    (mount_is_credential(had) || access(had->source, F_OK) < 0))
			continue;
		if (!mount_is_volume(had))
			mount_pin(&mount, false);
		*PUSH(memory, mounts) = mount;
	}
	return mounts;
}

static struct request request_for(const struct container *container, const struct profile *profile,
				  enum kept_use use)
{
	const struct spec *last = &container->info.spec;
	struct request request = request_new(OP_START);
	struct spec_request *spec = &request.spec;
	const char *allocation = spec->options.allocation;

	*spec = spec_as_request(last);
	memset(spec->limits, 0, sizeof spec->limits);
	spec->env = (variables){ 0 };
	spec->narrowed = (strings){ 0 };
	spec->capabilities &= policy_capabilities(profile, last->identity);
	spec->tmpfs = fitted_tmpfs(last, profile);
	spec->mounts = pinned_mounts(last, use);
	spec->options.allocation = allocation;
	spec->options.create_token = NULL;
	spec->options.kept_use = use;
	return request;
}

static struct outcome submit(struct request *request, const struct container *container,
			     const struct view *view)
{
	const struct profile *profile = view_profile(view, request->spec.profile);
	struct outcome outcome;

	fit_limits(&request->spec, profile);
	if (request->spec.narrowed.n)
		text_say("narrowed to profile '%s': %s", profile->name,
			 strings_join(memory, request->spec.narrowed, "; "));
	ports_are_announced = false;
	if (!ports_submit(request, view, &outcome)) {
		created_forget(&request->spec.options);
		die_of(&outcome.problem);
	}
	if (!streq(outcome.sandbox.image_id, container->info.image_id))
		text_say(
			"warning: the image that '%s' was made from has gone, so its files now lie "
			"over today's %s",
			container->info.name, request->spec.image);
	return outcome;
}

void stopped_keep_values(const char *id, const struct profile *profile, pairs left_out)
{
	if (left_out.n && !keyring_store(id, left_out,
					 profile->stopped.keep ? profile->limits[LIMIT_LIFETIME] +
									 profile->stopped.keep
							       : 0))
		text_say("warning: once it has stopped, it must be made anew, since your keyring "
			 "does not take its credentials (%s); remove some containers, or ask the "
			 "administrator to raise kernel.keys.maxbytes",
			 strerror(errno));
}

struct outcome stopped_start(const struct container *container, bool held)
{
	struct view view;
	const struct profile *profile = profile_of(container, &view);
	struct request request = request_for(container, profile, KEPT_LATER_RUN);
	const pairs left_out = keyring_load(container->id);

	request.name = extras_have_names()
			       ? container_name_for_broker(own_containers(), container->info.name,
							   container->id)
			       : container->info.name;
	description_restore(container->kept, profile, left_out, &request);
	request.command.held_back = held;
	stopped_keep_values(container->id, profile, left_out);
	return submit(&request, container, &view);
}

static const char *visit;
static void (*earlier_taker)(const struct problem *problem);

void stopped_leave(void)
{
	const char *id = visit;

	visit = NULL;
	if (id && !sandbox_stop(id, &(struct problem){ 0 }))
		text_say("warning: the container's files stay in use for a minute");
}

static void leave_on_failure(const struct problem *problem)
{
	stopped_leave();
	if (earlier_taker)
		earlier_taker(problem);
}

const char *stopped_visit(const struct container *container)
{
	if (container_is_live(container))
		return container->info.id;

	struct view view;
	const struct profile *profile = profile_of(container, &view);
	struct request request = request_for(container, profile, KEPT_VISIT);
	struct spec_request *spec = &request.spec;
	const struct spec_options had = spec->options;

	spec->options = (struct spec_options){ had.base,
					       .user = had.user,
					       .allocation = had.allocation,
					       .kept = had.kept,
					       .kept_use = KEPT_VISIT,
					       .wanted_tmpfs = had.wanted_tmpfs,
					       .unguarded = had.unguarded };
	spec->labels = (pairs){ 0 };
	spec->limits[LIMIT_IDLE] =
		(uint64_t)number_min(VISIT_IDLE, (int64_t)profile->limits[LIMIT_IDLE]);
	spec->limits[LIMIT_DISK] = container->info.spec.limits[LIMIT_DISK];
	if (profile_offers_network(profile, NETWORK_NONE))
		spec->network = network_names[NETWORK_NONE];
	visit = submit(&request, container, &view).sandbox.id;
	earlier_taker = take_failure;
	take_failure = leave_on_failure;
	return visit;
}
