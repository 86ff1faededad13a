/* docker inspect, image inspect and pull. */
#include "launcher/docker/docker.h"

#include "launcher/docker/objects.h"
#include "launcher/requests/images.h"

#include <stdio.h>
#include <time.h>

const char *docker_time(int64_t milliseconds)
{
	char text[32] = "";
	struct tm utc;

	strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S",
		 gmtime_r(&(time_t){ milliseconds / SECOND }, &utc));
	return format("%s.%03dZ", text, (int)(milliseconds % SECOND));
}

bool docker_has_image(const char *name, struct problem *problem)
{
	return image_ask_named(name, false, &(struct image_facts){ 0 }, problem);
}

static json *resource_object(const char *type, enum resource_kind kind, const char *name)
{
	const struct resource *found = !*type || streq(type, resource_kind_names[kind])
					       ? resource_named(own_resources(kind), name)
					       : NULL;

	return !found			 ? NULL
	       : kind == RESOURCE_VOLUME ? volume_object(found)
					 : network_object(found);
}

static json *find_object(const char *type, const char *name)
{
	const struct container *container =
		!*type || streq(type, "container") ? container_named(own_containers(), name) : NULL;
	json *object = container ? container_object(container) : NULL;
	struct problem problem = { 0 };

	/* An image comes last, since a name that is none would be a denial on record. */
	for (enum resource_kind kind = 0; kind < RESOURCE_CONTAINER && !object; kind++)
		object = resource_object(type, kind, name);
	if (!object && (!*type || streq(type, "image")))
		object = image_object(name, &problem);
	if (!object && streq(type, "image"))
		text_say("Error: No such image: %s", problem_text(&problem));
	else if (!object && streq(type, "container"))
		container_missing(name);
	else if (!object)
		text_say("Error: No such object: %.128s [%s]", name,
			 error_word(ERROR_NO_SUCH_SANDBOX));
	return object;
}

static int inspect(struct args *args, const char *type)
{
	OWNED_JSON json *found = json_object_new_array();
	const char *template = NULL;

	args->anywhere = true;
	while (args_at_option(args))
		if (!args_text(args, "format", 'f', &template) &&
		    !args_text(args, "type", 0, &type))
			docker_reject(args);
	args_expect(args, 1, SIZE_MAX, "a name");
	if (*type && !streq(type, "image") && text_index(resource_kind_names, type) < 0)
		docker_refuse(format("--type %s", type),
			      "choose container, image, volume or network");
	EACH(name, args->operands) {
		json *object = find_object(type, *name);

		if (object)
			json_add(found, NULL, object);
		if (object && template)
			template_print(template, object);
	}
	if (!template)
		json_print(json_object_get(found));
	else if (!json_length(found))
		putchar('\n');
	return json_length(found) < args->operands.n;
}

int docker_inspect(struct args *args)
{
	return inspect(args, "");
}

int docker_image_inspect(struct args *args)
{
	return inspect(args, "image");
}

int docker_pull(struct args *args)
{
	struct image_facts image;
	struct problem problem;
	const char *platform = "";
	bool quiet_anyway;

	args->anywhere = true;
	while (args_at_option(args))
		if (!args_flag(args, "quiet", 'q', &quiet_anyway) &&
		    !args_text(args, "platform", 0, &platform))
			docker_reject(args);
	docker_check_platform(platform);
	args_expect(args, 1, 1, "an image");
	if (!image_ask_named(args->operands.v[0], true, &image, &problem))
		die_of(&problem);

	const char *name = image_in_full(args->operands.v[0]);

	return puts(name ? name : image.info.id) < 0;
}
