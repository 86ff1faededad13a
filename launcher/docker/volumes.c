/* docker volume. */
#include "launcher/docker/docker.h"

#include <stdio.h>

static int create(struct args *args)
{
	const char *name = NULL, *driver = "local";
	strings labels = { 0 };

	args->anywhere = true;
	while (args_at_option(args))
		if (!args_list(args, "label", 0, &labels) && !args_text(args, "name", 0, &name) &&
		    !args_text(args, "driver", 'd', &driver))
			docker_reject(args);
	args_expect(args, 0, !name, "");
	if (!streq(driver, "local"))
		docker_refuse(format("--driver %s", driver), "every volume is local; leave it out");
	name = args->operands.n ? args->operands.v[0] : name;
	return puts(resource_create((struct create_request){ RESOURCE_VOLUME, own_profile(),
							     name ? name : random_id(),
							     labels_parse(labels), !name })
			    .name) < 0;
}

/* No path on the host leads to one, so it has no mount point. */
json *volume_object(const struct resource *volume)
{
	json *object = json_object_new_object();

	json_add_text(object, "CreatedAt", docker_time(volume->created));
	json_add_text(object, "Driver", "local");
	json_object_object_add(object, "Labels",
			       volume->labels.n ? labels_object(volume->labels) : NULL);
	json_add_text(object, "Mountpoint", "");
	json_add_text(object, "Name", volume->name);
	json_object_object_add(object, "Options", NULL);
	json_add_text(object, "Scope", "local");
	return object;
}

static int list(struct args *args)
{
	static const char *const headings[] = { "Driver", "DRIVER", "Name",	  "VOLUME NAME",
						"Scope",  "SCOPE",  "Labels",	  "LABELS",
						"Size",	  "SIZE",   "Mountpoint", "MOUNTPOINT",
						"Links",  "LINKS",  NULL };
	const char *template = NULL;
	strings filters = { 0 };
	bool quiet = false;

	while (args_at_option(args))
		if (!args_flag(args, "quiet", 'q', &quiet) &&
		    !args_list(args, "filter", 'f', &filters) &&
		    !args_text(args, "format", 0, &template))
			docker_reject(args);
	args_expect(args, 0, 0, "");

	/* To measure them takes a walk through each. */
	const bool with_sizes = template && strstr(template, ".Size");
	const resources all = resources_filtered(
		resources_without_childrens(resources_list((struct resources_request){
			RESOURCE_VOLUME, getuid(), .with_sizes = with_sizes })),
		filters);
	struct listing listing = listing_begin(template ? template
					       : quiet	? "{{.Name}}"
							: "table",
					       "{{.Driver}}\t{{.Name}}", headings);

	EACH(volume, all) {
		OWNED_JSON json *row = volume_object(volume),
				*labels = labels_object(volume->labels);

		json_object_set_userdata(row, labels, NULL);
		json_add_text(row, "Labels", labels_text(labels));
		json_add_text(row, "Links", format("%zu", volume->users.n));
		json_add_text(row, "Size", with_sizes ? decimal_size(volume->size) : "N/A");
		listing_add(&listing, row);
	}
	listing_end(&listing);
	return 0;
}

static int inspect(struct args *args)
{
	return resources_inspect(args, RESOURCE_VOLUME, own_resources(RESOURCE_VOLUME),
				 volume_object);
}

static int remove_volumes(struct args *args)
{
	return resources_remove(args, RESOURCE_VOLUME);
}

static int prune(struct args *args)
{
	return resources_prune(args, RESOURCE_VOLUME);
}

int docker_volume(struct args *args)
{
	return args_dispatch(args, (const struct command_entry[]){ { "create", create },
								   { "ls", list },
								   { "list", list },
								   { "inspect", inspect },
								   { "rm", remove_volumes },
								   { "remove", remove_volumes },
								   { "prune", prune },
								   { 0 } });
}
