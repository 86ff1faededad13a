#include "launcher/requests/images.h"

#include "common/hash.h"
#include "launcher/base/launcher.h"

const char *image_in_full(const char *name)
{
	struct image_ref ref;

	return image_parse(memory, name, false, &ref) ? image_name(memory, &ref) : NULL;
}

const char *image_in_short(const char *name)
{
	const char *official = text_after(name, "docker.io/library/"),
		   *on_hub = text_after(name, "docker.io/");

	if (text_after(name, UNTAGGED))
		return "<none>";
	return official && !strchr(official, '/') ? official : on_hub ? on_hub : name;
}

struct own_list own_images_list(bool with_cache)
{
	struct problem problem;
	struct own_list list;

	if (!client_own_images(own_client(),
			       (struct own_images_request){ getuid(), .with_cache = with_cache },
			       &list, &problem))
		die_of(&problem);
	return list;
}

struct image_request own_image_prefer(struct image_request request, const struct view *view)
{
	struct problem problem;

	if (!client_prefer_own_image(own_client(), view, &request, &problem))
		die_of(&problem);
	return request;
}

void own_image_resolve(struct spec_request *spec, const struct view *view)
{
	/* A container keeps the image that it was made from. */
	if (spec->options.kept && spec->options.kept_use != KEPT_FIRST_RUN)
		return;

	const struct image_request image = own_image_prefer(
		(struct image_request){ spec->profile, spec->image, spec->options.base }, view);

	spec->image = image.name;
	spec->options.base = image.base;
}

void own_image_warn(const struct own_image *image)
{
	if (image && image->credentials.n)
		text_say("warning: the image may hold %s, which its files were exposed to; that is "
			 "on record. A credential that is held enters no image",
			 strings_join(memory, image->credentials, ", "));
}

struct image_request image_of_spec(const struct spec *spec)
{
	return (struct image_request){ spec->profile, spec->image, spec->options.base };
}

bool image_ask(struct image_request request, bool may_pull, struct image_facts *facts,
	       struct problem *problem)
{
	*facts = (struct image_facts){ 0 };
	if (!client_image(own_client(), request, may_pull, &facts->info, problem))
		return false;
	facts->description = json_parse(facts->info.description, strlen(facts->info.description));
	return true;
}

bool image_ask_named(const char *name, bool may_pull, struct image_facts *facts,
		     struct problem *problem)
{
	struct view view;

	return client_view(own_client(), "", &view, problem) &&
	       image_ask(own_image_prefer((struct image_request){ own_profile(), name }, &view),
			 may_pull, facts, problem);
}

const char *own_image_save(struct save_request request)
{
	struct image_info image;
	struct problem problem;

	if (!client_save(own_client(), request, &image, &problem))
		die_of(&problem);
	return hash_digits(image.id);
}

const struct own_image *own_image_tag(struct tag_request request)
{
	struct own_image *image = arena_alloc(memory, sizeof *image);
	struct problem problem;

	if (!client_tag(own_client(), request, image, &problem))
		die_of(&problem);
	return image;
}
