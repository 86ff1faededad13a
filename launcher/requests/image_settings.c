#include "launcher/requests/image_settings.h"

#include "launcher/base/launcher.h"
#include "launcher/requests/images.h"
#include "launcher/requests/own_client.h"

json *image_settings_of(const struct spec_request *spec, const struct view *view)
{
	const struct profile *profile = view_profile(view, spec->profile);
	const struct image_request image = own_image_prefer(
		(struct image_request){ spec->profile, spec->image, spec->options.base }, view);
	struct image_facts facts;
	struct problem problem;

	/* A pull that is refused would be one more denial on record, so it is not the first try. */
	if (image_ask(image, false, &facts, &problem))
		return json_member(facts.description, "Config", json_type_object);
	if (problem.code != ERROR_IMAGE_MISSING || !profile || !profile->pull || image.base)
		return NULL;
	if (!image_ask(image, true, &facts, &problem))
		die_of(&problem);
	return json_member(facts.description, "Config", json_type_object);
}

static bool lacks_user(const struct spec_request *spec, const struct profile *profile)
{
	return request_identity(spec, profile) == IDENTITY_IMAGE && !spec->options.user;
}

void image_settings_apply(struct request *request, const struct profile *profile, json *settings)
{
	struct spec_request *spec = &request->spec;
	const char *user = json_member_text(settings, "User");

	if (lacks_user(spec, profile) && !user_is_root(user))
		spec->options.user = user;
}

void image_settings_complete(struct request *request, const struct view *view)
{
	const struct profile *profile = view_profile(view, request->spec.profile);

	/* Asking takes a third of the time of a `run` that finds a spare. */
	if (profile && lacks_user(&request->spec, profile))
		image_settings_apply(request, profile, image_settings_of(&request->spec, view));
}
