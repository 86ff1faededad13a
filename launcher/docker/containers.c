#include "common/hash.h"
#include "launcher/docker/description.h"
#include "launcher/docker/docker.h"
#include "launcher/docker/extras.h"

#include <poll.h>
#include <stdlib.h>

#define SETTLING_TIME (5 * SECOND)

const char *const container_state_names[] = { "created", "running", "restarting", "exited", NULL };

bool sandbox_is_visit(const struct sandbox_info *info)
{
	return info->spec.options.kept && info->spec.options.kept_use == KEPT_VISIT;
}

const char *container_id_of(const struct sandbox_info *info)
{
	return info->spec.options.kept ? info->spec.options.kept : info->id;
}

static int newest_first(const void *a, const void *b)
{
	const int64_t first = ((const struct container *)a)->created,
		      second = ((const struct container *)b)->created;

	return (first < second) - (first > second);
}

const struct container *container_with_id(containers all, const char *id)
{
	EACH(container, all)
		if (streq(container->id, id))
			return container;
	return NULL;
}

static containers with_their_names(containers all)
{
	const bool may_differ = extras_have_names();

	EACH(container, all) {
		const char *name = may_differ ? extras_read(container->id).name : NULL;

		container->brokers_name = container->info.name;
		container->info.name = name ? name : container->info.name;
	}
	return all;
}

static containers live_containers(sandbox_infos live)
{
	containers all = { 0 };

	EACH(info, live)
		if (!sandbox_is_visit(info) && !info->spec.options.parent)
			*PUSH(memory, all) = (struct container){
				container_id_of(info),
				created_is_held(&info->spec.options) ? CONTAINER_CREATED
				: info->main_state.is_pausing	     ? CONTAINER_RESTARTING
								     : CONTAINER_RUNNING,
				info->created, *info
			};
	return all;
}

static containers put_together(sandbox_infos live, resources kept)
{
	containers all = live_containers(live);

	EACH(resource, kept) {
		if (resource->parent)
			continue;

		struct container *container =
			(struct container *)container_with_id(all, resource->id);
		const struct sandbox_info *last = &resource->container.sandbox;

		if (!container)
			container = PUSH(memory, all);
		if (!container->id ||
		    (resource->container.ending.at && streq(last->id, container->info.id)))
			*container =
				(struct container){ resource->id, CONTAINER_EXITED, .info = *last };
		container->kept = resource;
		container->created = resource->created;
	}
	if (all.n)
		qsort(all.v, all.n, sizeof *all.v, newest_first);
	return with_their_names(all);
}

/* The kept ones are asked for second, so that one which ends meanwhile is not missed. */
bool containers_ask(containers *all, struct problem *problem)
{
	sandbox_infos live = { 0 };
	resources kept;

	if (!client_list(own_client(), (struct list_request){ 0 }, &live, problem) ||
	    !client_resources(own_client(),
			      (struct resources_request){ RESOURCE_CONTAINER, getuid() }, &kept,
			      problem))
		return false;
	*all = put_together(live, kept);
	return true;
}

containers own_containers(void)
{
	struct problem problem;
	containers all;

	if (!containers_ask(&all, &problem))
		die_of(&problem);
	return all;
}

const struct container *container_named(containers all, const char *name)
{
	const struct container *found = NULL;
	size_t matches = 0;

	EACH(container, all) {
		if (streq(container->info.name, name + (*name == '/')))
			return container;
		if (*name && text_after(container->id, name) && !matches++)
			found = container;
	}
	if (matches > 1)
		die(ERROR_BAD_NAME,
		    "more than one container's id starts with %.64s; give more digits", name);
	return found;
}

const struct container *container_to_end(const char *name)
{
	const bool may_be_of_several =
		text_made_of(name, HEX_DIGITS) && strlen(name) < SHORT_ID_LENGTH;
	const struct container *live =
		may_be_of_several
			? NULL
			: container_named(with_their_names(live_containers(own_sandboxes())), name);

	return live ? live : container_named(own_containers(), name);
}

static bool is_renamed(containers all, const char *name)
{
	EACH(container, all)
		if (streq(container->brokers_name, name) && !streq(container->info.name, name))
			return true;
	return false;
}

const char *container_id(const char *typed)
{
	const char *name = typed + (*typed == '/');
	const bool is_short = text_made_of(name, HEX_DIGITS) && strlen(name) < SHORT_ID_LENGTH;
	const containers all = is_short || (!hash_digits_valid(name) && extras_have_names())
				       ? own_containers()
				       : (containers){ 0 };
	const struct container *found = container_named(all, typed);

	if (!found && is_renamed(all, name))
		die(ERROR_NO_SUCH_SANDBOX, "No such container: %.128s; it has been renamed", name);
	return found ? found->id : name;
}

const char *container_name_for_broker(containers all, const char *name, const char *id)
{
	EACH(other, all)
		if (!streq(other->id, id) && (streq(other->brokers_name, name) ||
					      (other->kept && streq(other->kept->name, name))))
			return format("%.100s-%.12s", name, id);
	return name;
}

struct command container_command(const struct container *container)
{
	return description_command(container->kept ? container->kept->container.description
						   : extras_read(container->id).description);
}

/* Programs match on Docker's words, so ours follow them. */
int container_missing(const char *name)
{
	const struct ending ending = client_ending(own_client(), container_id(name));

	if (ending.kept)
		text_say("Error response from daemon: container %s is not running; start it with "
			 "'docker start %.128s' [%s]",
			 ending.kept, name, error_word(ERROR_NO_SUCH_SANDBOX));
	else
		text_say("Error: No such container: %.128s%s%s [%s]", name, *ending.why ? "; " : "",
			 ending.why, error_word(ERROR_NO_SUCH_SANDBOX));
	return 1;
}

void container_settle(const char *id)
{
	for (int64_t deadline = clock_after(SETTLING_TIME); clock_now() < deadline;
	     poll(NULL, 0, 2)) {
		const struct ending ending = client_ending(own_client(), id);

		if (ending.kept || *ending.why)
			return;
	}
}
