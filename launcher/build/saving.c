#include "launcher/build/saving.h"

#include "common/hash.h"
#include "launcher/build/cache_mounts.h"
#include "launcher/build/settings.h"
#include "launcher/requests/builtins.h"
#include "launcher/requests/images.h"
#include "launcher/requests/own_client.h"

static const char *changed_settings(const struct sandbox_info *sandbox, strings changes)
{
	const char *text = strings_join(memory, changes, "\n");
	struct image_request image = image_of_spec(&sandbox->spec);
	struct image_facts facts;
	struct problem problem;
	bool has_command = false;

	if (image.base)
		image.name = format(UNTAGGED "%s", hash_digits(sandbox->image_id));
	if (!image_ask(image, false, &facts, &problem))
		die_of(&problem);
	if (!streq(facts.info.id, sandbox->image_id))
		die(ERROR_IMAGE_MISSING,
		    "%.300s is another image by now; save with no change, and build on that",
		    image.name);
	dockerfile_name = "--change";

	const struct dockerfile file = dockerfile_parse(text, strlen(text));
	struct scope scope = { file.escape,
			       .settings = settings_copy(json_member(facts.description, "Config",
								     json_type_object)) };

	EACH(instruction, file.instructions) {
		scope.line = instruction->line;
		if (!settings_apply(&scope, instruction, &has_command))
			dockerfile_refuse(scope.line,
					  "that is no setting; build with a Dockerfile");
	}
	return json_line(memory, scope.settings);
}

/* Only the sandbox knows which tmpfs it has: there is none where the image has files. */
static strings what_is_left_out(const struct sandbox_info *sandbox)
{
	struct sandbox_stats stats;
	struct problem problem;
	strings places = { 0 };

	EACH(mount, sandbox->spec.mounts)
		strings_add(memory, &places, mount->target);
	if (sandbox_stats(sandbox->id, &stats, &problem)) {
		EACH(tmpfs, stats.tmpfs)
			strings_add_once(memory, &places, tmpfs->path);
	} else {
		EACH(tmpfs, sandbox->spec.tmpfs)
			strings_add_once(memory, &places, tmpfs->path);
	}
	strings_sort(places);
	return places;
}

const struct own_image *saving_save(const char *sandbox, const char *name, strings changes,
				    strings *left_out)
{
	struct save_request request = { sandbox, .names = { &name, 1 } };
	struct problem problem;
	struct view view;

	if (!client_view(own_client(), sandbox, &view, &problem))
		die_of(&problem);
	if (changes.n && view.has_sandbox)
		request.settings = changed_settings(&view.sandbox, changes);

	const char *id = own_image_save(request);
	const struct own_image *image = own_image_named(own_images_list(false).images, id);

	if (!image)
		die(ERROR_IMAGE_MISSING,
		    "the image was replaced or removed as soon as it was saved");
	*left_out = view.has_sandbox ? what_is_left_out(&view.sandbox) : (strings){ 0 };
	if (left_out->n)
		text_say("left out, since each is a mount or a tmpfs: %s",
			 strings_join(memory, *left_out, ", "));
	own_image_warn(image);
	return image;
}

static bool choose(struct removal how, own_images all, const char *word, strings *chosen,
		   struct problem *problem)
{
	const struct own_image *image = own_image_named(all, word);
	const char *in_full = image_in_full(word);

	if (!image)
		return problem_fail(problem, ERROR_IMAGE_MISSING,
				    "No such image: %.300s; only own images can be removed, and "
				    "'gangway images' lists them",
				    word);

	const strings names = in_full && strings_have(image->names, in_full)
				      ? (strings){ &in_full, 1 }
				      : image->names;

	if (image->in_use && names.n == image->names.n && !how.by_force)
		return problem_fail(problem, ERROR_STILL_RUNNING,
				    "a sandbox runs %.300s; stop that first, or add --force to "
				    "remove only the name for now",
				    word);
	EACH(name, names)
		strings_add_once(memory, chosen, *name);
	return true;
}

strings saving_remove(struct removal how, strings names, bool *failed)
{
	strings chosen = { 0 }, words = { 0 };
	struct problem problem;
	struct own_list list;

	if (!client_own_images(own_client(), (struct own_images_request){ how.owner }, &list,
			       &problem))
		die_of(&problem);
	EACH(image, list.images)
		if (how.all)
			strings_add(memory, &words, image->id);
	EACH(name, names)
		strings_add(memory, &words, *name);
	EACH(word, words) {
		if (choose(how, list.images, *word, &chosen, &problem))
			continue;
		complain_of(&problem);
		*failed = true;
	}

	const struct rmi_request request = { how.owner, chosen, how.cache || how.all };

	if ((chosen.n || request.cache) && !client_rmi(own_client(), request, &problem))
		die_of(&problem);
	if (request.cache)
		cache_mounts_remove(how.owner);
	return chosen;
}
