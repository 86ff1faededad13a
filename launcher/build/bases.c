#include "launcher/build/bases.h"

#include "common/hash.h"

#include <stdio.h>

struct start_image bases_describe(struct image_request image, const struct image_facts *facts)
{
	return (struct start_image){ image, hash_digits(facts->info.id),
				     json_member(facts->description, "Config", json_type_object),
				     facts->info.volumes };
}

static struct start_image find(struct image_request image, size_t line)
{
	struct image_facts facts;
	struct problem problem;

	if (image_ask(image, true, &facts, &problem))
		return bases_describe(image, &facts);

	const size_t used = strlen(problem.message);

	/* It may be a slip for the name of one. */
	if (line && !strpbrk(text_or_empty(image.name), ":/@"))
		snprintf(problem.message + used, sizeof problem.message - used,
			 "; nor is '%.64s' an earlier stage", text_or_empty(image.name));
	runner_refuse(line, &problem);
}

struct start_image bases_find(const struct runner *runner, const char *name, size_t line)
{
	return find(own_image_prefer((struct image_request){ runner->like.spec.profile, name },
				     &runner->view),
		    line);
}

struct start_image bases_find_listed(const struct runner *runner, const char *name, size_t line)
{
	return find((struct image_request){ runner->like.spec.profile, name }, line);
}

/* In the profile's order, one that is here and has no VOLUME; or else the first that can be had. */
struct start_image bases_find_any(const struct runner *runner, size_t line)
{
	const char *second_best = NULL;
	listed_images here = { 0 };
	struct problem problem;

	if (!client_images(own_client(), &here, &problem))
		die_of(&problem);
	EACH(pattern, runner->profile->images) {
		EACH(image, here) {
			if (!image_is_allowed(image->tag, (strings){ pattern, 1 }))
				continue;

			const struct start_image found =
				bases_find_listed(runner, image->tag, line);

			if (!found.volumes.n)
				return found;
			second_best = second_best ? second_best : image->tag;
		}
	}
	EACH(pattern, runner->profile->images)
		if (!second_best && !strchr(*pattern, '*'))
			second_best = *pattern;
	if (second_best)
		return bases_find_listed(runner, second_best, line);
	problem_set(&problem, ERROR_IMAGE_MISSING,
		    "this takes a sandbox of any image that profile '%s' allows, and none is on "
		    "this machine; pull one first",
		    runner->profile->name);
	runner_refuse(line, &problem);
}

struct start_image bases_saved(const struct start_image *from, const char *id, json *settings)
{
	const struct image_request *image = &from->image;

	return (struct start_image){ { image->profile, format(UNTAGGED "%s", id),
				       image->base ? image->base : image_in_full(image->name) },
				     id,
				     settings,
				     from->volumes,
				     from->saves + 1 };
}
