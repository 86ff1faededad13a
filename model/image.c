/*
 * For the broker, which reads the administrator's images, and gangway-images, which reads users'.
 */
#include "model/image.h"

#include "common/json_line.h"

static const char *text_of(struct arena *arena, json *object, const char *key)
{
	return arena_string(arena, json_member_text(object, key));
}

static void copy_members(json *from, json *to, const char *const *keys)
{
	for (json *value; *keys; keys++)
		if ((value = json_object_object_get(from, *keys)))
			json_add(to, *keys, json_object_get(value));
}

static const char *description_of(struct arena *arena, json *inspected)
{
	static const char *const facts[] = { "Id", "Created", "Architecture", "Os", NULL };
	static const char *const settings[] = {
		"User",	   "WorkingDir",   "Entrypoint", "Cmd",	  "Env",
		"Labels",  "ExposedPorts", "Volumes",	 "Shell", "StopSignal",
		"OnBuild", "Healthcheck",  NULL
	};
	OWNED_JSON json *description = json_object_new_object();

	copy_members(inspected, description, facts);
	copy_members(json_member(inspected, "Config", json_type_object),
		     json_add_object(description, "Config"), settings);
	return json_line(arena, description);
}

struct image_info image_from_json(struct arena *arena, json *inspected)
{
	json *config = json_member(inspected, "Config", json_type_object),
	     *volumes = json_member(config, "Volumes", json_type_object);
	struct image_info image = {
		.id = text_of(arena, inspected, "Id"),
		.created = text_of(arena, inspected, "Created"),
		.architecture = text_of(arena, inspected, "Architecture"),
		.os = text_of(arena, inspected, "Os"),
		.workdir = text_of(arena, config, "WorkingDir"),
		.user = text_of(arena, config, "User"),
		.entrypoint = json_member_texts(arena, config, "Entrypoint"),
		.cmd = json_member_texts(arena, config, "Cmd"),
		.env = json_member_texts(arena, config, "Env"),
		.description = description_of(arena, inspected),
	};

	for (const struct lh_entry *entry = volumes ? json_object_get_object(volumes)->head : NULL;
	     entry; entry = entry->next)
		strings_add(arena, &image.volumes, arena_string(arena, entry->k));
	return image;
}

void image_wire(struct wire *wire, struct image_info *image)
{
	wire_string(wire, &image->id);
	wire_string(wire, &image->workdir);
	wire_string(wire, &image->user);
	wire_string(wire, &image->created);
	wire_string(wire, &image->architecture);
	wire_string(wire, &image->os);
	wire_strings(wire, &image->entrypoint);
	wire_strings(wire, &image->cmd);
	wire_strings(wire, &image->env);
	wire_strings(wire, &image->volumes);
	wire_string(wire, &image->description);
	wire_if_given(wire, &image->layers);
	wire_strings(wire, &image->own_volumes);
}
