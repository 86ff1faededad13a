/* docker ps. */
#include "common/hash.h"
#include "launcher/docker/docker.h"
#include "launcher/options/supervision.h"
#include "launcher/output/table.h"
#include "launcher/requests/images.h"

#include <stdlib.h>

static const char *const filter_keys[] = { "label=",	"status=", "name=",   "id=",
					   "health=",	"exited=", "volume=", "network=",
					   "ancestor=", "before=", "since=",  NULL };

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

static bool is_in_network(const struct spec *spec, const char *name)
{
	const struct resource *network =
		spec->options.joins.n ? resource_named(own_resources(RESOURCE_NETWORK), name)
				      : NULL;

	return strings_have(networks_of(spec), network ? network->name : name);
}

static bool is_of_image(const struct sandbox_info *info, const char *name)
{
	const char *digits = text_after(name, HASH_PREFIX) ? hash_digits(name) : name;

	return streq(text_or_empty(image_in_full(name)), info->image) ||
	       (strlen(digits) >= SHORT_ID_LENGTH &&
		text_after(hash_digits(info->image_id), digits));
}

static int64_t creation_of(const char *name)
{
	const struct container *other = container_named(own_containers(), name);

	if (!other)
		die(ERROR_NO_SUCH_SANDBOX, "No such container: %.128s; filter by another", name);
	return other->created;
}

static bool meets(const void *context, size_t kind, const char *value)
{
	const struct container *container = context;
	const struct sandbox_info *info = &container->info;
	const bool is_live = container_is_live(container);
	const char *key = filter_keys[kind];

	if (streq(key, "label="))
		return container_has_label(info, value);
	if (streq(key, "status="))
		return streq(value, container_state_names[container->state]);
	if (streq(key, "name="))
		return name_matches(info->name, value);
	if (streq(key, "id="))
		return text_after(container->id, value);
	if (streq(key, "health="))
		return streq(value, health_names[is_live ? info->main_state.health : 0]);
	if (streq(key, "exited="))
		return !is_live &&
		       streq(value, format("%u", container->kept->container.ending.status));
	if (streq(key, "volume="))
		return has_volume(&info->spec, value);
	if (streq(key, "network="))
		return is_in_network(&info->spec, value);
	if (streq(key, "ancestor="))
		return is_of_image(info, value);
	return streq(key, "before=") ? container->created < creation_of(value)
				     : container->created > creation_of(value);
}

containers containers_filtered(containers all, strings filters, bool with_stopped, size_t most)
{
	containers chosen = { 0 };

	filters_check(filters, filter_keys,
		      "filter by label, status, name, id, health, exited, volume, network, "
		      "ancestor, before or since");
	EACH(filter, filters) {
		const char *status = text_after(*filter, "status=");

		if (status && text_index(WORDS("created", "running", "exited", "paused",
					       "restarting", "removing", "dead"),
					 status) < 0)
			docker_refuse(format("--filter %s", *filter),
				      "a container here is created, running, restarting or exited");
		with_stopped |= status || text_after(*filter, "exited=");
	}
	EACH(container, all)
		if ((with_stopped || most || container->state == CONTAINER_RUNNING ||
		     container->state == CONTAINER_RESTARTING) &&
		    (!most || chosen.n < most) &&
		    filters_pass(filters, filter_keys, meets, container))
			*PUSH(memory, chosen) = *container;
	return chosen;
}

const char *container_status(const struct container *container)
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
	json_add_text(object, "Status", container_status(container));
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
	if (!streq(last, "-1") && !text_made_of(last, DIGITS))
		args_complain(args, "--last needs a count of containers");

	const size_t most = streq(last, "-1") ? latest : strtoul(last, NULL, 10); /* 0 for all */
	const containers chosen =
		containers_filtered(own_containers(), filters, with_stopped, most);
	struct listing listing = listing_begin(template ? template
					       : quiet	? "{{.ID}}"
							: "table",
					       usual_columns(chosen), headings);

	EACH(container, chosen)
		add_row(&listing, container, whole_ids);
	listing_end(&listing);
	return 0;
}
