/* docker ps. */
#include "launcher/docker/docker.h"
#include "launcher/options/supervision.h"
#include "launcher/output/table.h"

#include <stdlib.h>

static const char *const filter_keys[] = { "label=",  "status=", "name=",    "id=", "health=",
					   "exited=", "volume=", "network=", NULL };

static bool has_volume(const struct spec *spec, const char *name)
{
	EACH(mount, spec->mounts)
		if (streq(mount->source, name) || streq(mount->target, name))
			return true;
	return false;
}

static strings networks_of(const struct spec *spec)
{
	strings names = { 0 };

	EACH(join, spec->options.joins)
		strings_add(memory, &names, join->network);
	if (!names.n)
		strings_add(memory, &names, network_names[spec->network]);
	return names;
}

static bool meets(const void *context, size_t kind, const char *value)
{
	const struct container *container = context;
	const struct sandbox_info *info = &container->info;
	const bool is_live = container_is_live(container);

	return kind == 0   ? container_has_label(info, value)
	       : kind == 1 ? streq(value, container_state_names[container->state])
	       : kind == 2 ? name_matches(info->name, value)
	       : kind == 3 ? text_after(container->id, value) != NULL
	       : kind == 4 ? streq(value, health_names[is_live ? info->main_state.health : 0])
	       : kind == 5
		       ? !is_live && streq(value,
					   format("%u", container->kept->container.ending.status))
	       : kind == 6 ? has_volume(&info->spec, value)
			   : strings_have(networks_of(&info->spec), value);
}

static const char *status_of(const struct container *container)
{
	static const char *const health[HEALTH_STATES] = { "", " (health: starting)", " (healthy)",
							   " (unhealthy)" };
	const struct main_state *state = &container->info.main_state;

	switch (container->state) {
	case CONTAINER_CREATED:
		return "Created";
	case CONTAINER_RESTARTING:
		return format("Restarting (%u)", state->status);
	case CONTAINER_EXITED:
		return format("Exited (%u) %s ago", container->kept->container.ending.status,
			      duration_text(clock_wall() - container->kept->container.ending.at));
	case CONTAINER_RUNNING:
		break;
	}
	return format("Up %s%s", duration_text(clock_wall() - container->info.created),
		      health[state->health]);
}

/* 0 for never. */
static int64_t removal_of(const struct container *container)
{
	return container_is_live(container) ? 0 : container->kept->expires;
}

static void add_row(struct listing *listing, const struct container *container, bool whole_ids)
{
	const struct sandbox_info *info = &container->info;
	OWNED_JSON json *object = json_object_new_object(), *labels = container_labels(info);
	const routes all = container_is_live(container) ? info->spec.options.ports : (routes){ 0 };
	strings ports = { 0 }, mounts = { 0 };

	EACH(route, all)
		strings_add(memory, &ports,
			    format("%s->%u/tcp", route_address(route), route->port));
	EACH(mount, info->spec.mounts)
		strings_add(memory, &mounts, mount->source);
	json_object_set_userdata(object, labels, NULL); /* for .Label */
	json_add_text(object, "ID", whole_ids ? container->id : format("%.12s", container->id));
	json_add_text(object, "Names", info->name);
	json_add_text(object, "Image", info->spec.image);
	json_add_text(object, "State", container_state_names[container->state]);
	json_add_text(object, "Status", status_of(container));
	json_add_text(object, "Networks", strings_join(memory, networks_of(&info->spec), ","));
	json_add_text(object, "Labels", labels_text(labels));
	json_add_text(object, "Ports", strings_join(memory, ports, ", "));
	json_add_text(object, "Mounts", strings_join(memory, mounts, ","));
	json_add_text(object, "CreatedAt", docker_time(container->created));
	json_add_text(object, "RunningFor",
		      format("%s ago", duration_text(clock_wall() - container->created)));
	json_add_text(object, "RemovedIn",
		      removal_of(container) ? duration_text(removal_of(container) - clock_wall())
					    : "");
	listing_add(listing, object);
}

/* The names stay last, where scripts look for them. */
static const char *usual_columns(containers all)
{
	EACH(container, all)
		if (removal_of(container))
			return "{{.ID}}\t{{.Image}}\t{{.Status}}\t{{.RemovedIn}}\t{{.Names}}";
	return "{{.ID}}\t{{.Image}}\t{{.Status}}\t{{.Names}}";
}

int docker_ps(struct args *args)
{
	static const char *const headings[] = {
		"ID",	    "CONTAINER ID", "Names",	  "NAMES",	"Image",
		"IMAGE",    "State",	    "STATE",	  "Status",	"STATUS",
		"Networks", "NETWORKS",	    "Labels",	  "LABELS",	"Ports",
		"PORTS",    "CreatedAt",    "CREATED AT", "RunningFor", "CREATED",
		"Mounts",   "MOUNTS",	    "RemovedIn",  "REMOVED IN", NULL
	};
	bool with_stopped = false, quiet = false, whole_ids = false, latest = false;
	const char *template = NULL, *last = "-1";
	strings filters = { 0 };

	while (args_at_option(args))
		if (!args_flag(args, "all", 'a', &with_stopped) &&
		    !args_flag(args, "quiet", 'q', &quiet) &&
		    !args_flag(args, "latest", 'l', &latest) &&
		    !args_text(args, "last", 'n', &last) &&
		    !args_flag(args, "no-trunc", 0, &whole_ids) &&
		    !args_list(args, "filter", 'f', &filters) &&
		    !args_text(args, "format", 0, &template))
			docker_reject(args);
	args_expect(args, 0, 0, "");
	filters_check(filters, filter_keys,
		      "filter by label, status, name, id, health, exited, volume or network");
	EACH(filter, filters)
		if (text_after(*filter, "status=") &&
		    text_index(WORDS("created", "running", "exited", "paused", "restarting",
				     "removing", "dead"),
			       *filter + strlen("status=")) < 0)
			docker_refuse(format("--filter %s", *filter),
				      "a container here is created, running, restarting or exited");
	if (!streq(last, "-1") && !text_made_of(last, DIGITS))
		args_complain(args, "--last needs a count of containers");

	long count = streq(last, "-1") ? latest : strtol(last, NULL, 10); /* 0 for all */

	EACH(filter, filters)
		with_stopped |= text_after(*filter, "status=") || text_after(*filter, "exited=");
	with_stopped |= count;

	const containers all = own_containers();
	containers chosen = { 0 };

	EACH(container, all)
		if ((with_stopped || container->state == CONTAINER_RUNNING ||
		     container->state == CONTAINER_RESTARTING) &&
		    (!count || chosen.n < (size_t)count) &&
		    filters_pass(filters, filter_keys, meets, container))
			*PUSH(memory, chosen) = *container;

	struct listing listing = listing_begin(template ? template
					       : quiet	? "{{.ID}}"
							: "table",
					       usual_columns(chosen), headings);

	EACH(container, chosen)
		add_row(&listing, container, whole_ids);
	listing_end(&listing);
	return 0;
}
