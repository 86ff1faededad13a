/*
 * The settings of a user's own image are that user's text, and no other trusted code parses them.
 * None of them reaches the engine.
 */
#include "helpers/images/settings.h"

#include "common/hash.h"

#include <time.h>

static const char *date_of(struct arena *arena, int64_t milliseconds)
{
	time_t seconds = milliseconds / SECOND;
	char date[32] = "";
	struct tm parts;

	if (gmtime_r(&seconds, &parts))
		strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%SZ", &parts);
	return arena_string(arena, date);
}

bool settings_describe(struct arena *arena, const struct own_description *own,
		       struct image_info *image, struct problem *problem)
{
	OWNED_JSON json *inspected = json_parse(own->base, strlen(own->base));
	OWNED_JSON json *settings = json_parse(own->settings, strlen(own->settings));

	if (!json_object_is_type(inspected, json_type_object) ||
	    (*own->settings && !json_object_is_type(settings, json_type_object)))
		return problem_fail(problem, ERROR_BAD_IMAGE,
				    "the image's settings are no JSON object; use the gangway that "
				    "came with this broker");

	/* The engine's copy has the base's volumes whatever the settings say. */
	const strings engines_volumes = image_from_json(arena, inspected).volumes;

	json_add_text(inspected, "Id", arena_format(arena, HASH_PREFIX "%s", own->id));
	json_add_text(inspected, "Created", date_of(arena, own->created));
	if (settings)
		json_add(inspected, "Config", json_object_get(settings));
	*image = image_from_json(arena, inspected);
	image->layers = own->layers;
	EACH(volume, image->volumes)
		if (!strings_have(engines_volumes, *volume))
			strings_add(arena, &image->own_volumes, *volume);
	image->volumes = engines_volumes;
	return true;
}
