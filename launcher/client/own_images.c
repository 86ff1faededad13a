/* Finding the caller's own images by the names that people type. */
#include "launcher/client/client.h"

#include "common/hash.h"
#include "policy/image.h"

static const char *in_full(struct arena *arena, const char *name)
{
	struct image_ref ref;

	return image_parse(arena, name, false, &ref) ? image_name(arena, &ref) : "";
}

const struct own_image *own_image_named(own_images all, const char *name)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const char *full = in_full(&scratch, name), *digits = name;

	if (text_after(name, HASH_PREFIX))
		digits = hash_digits(name);
	else if (text_after(full, UNTAGGED))
		digits = text_after(full, UNTAGGED);
	EACH(image, all)
		if (strings_have(image->names, full))
			return image;
	EACH(image, all)
		if (strlen(digits) >= SHORT_ID_LENGTH && text_after(image->id, digits))
			return image;
	return NULL;
}

bool client_prefer_own_image(const struct client *client, const struct view *view,
			     struct image_request *request, struct problem *problem)
{
	const struct profile *profile = view_profile(view, request->profile);
	struct own_list list;

	/*
	 * Where the profile allows none, it is looked for only so that the refusal is the true one.
	 */
	if (!profile || request->base ||
	    (!profile->own_images.count && image_is_allowed(request->name, profile->images)))
		return true;
	if (!client_own_images(client, (struct own_images_request){ view->caller.uid }, &list,
			       problem))
		return !profile->own_images.count;

	const struct own_image *image = own_image_named(list.images, request->name);

	if (!image)
		return true;
	if (!strings_have(image->names, in_full(client->arena, request->name)))
		request->name = arena_format(client->arena, UNTAGGED "%s", image->id);
	request->base = image->base;
	return true;
}
