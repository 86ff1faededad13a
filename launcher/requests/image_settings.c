#include "launcher/requests/image_settings.h"

#include "common/directory.h"
#include "launcher/base/launcher.h"
#include "launcher/requests/images.h"
#include "launcher/requests/resources.h"
#include "policy/path_pattern.h"
#include "transfer/layer.h"

#include <fcntl.h>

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

strings image_settings_in_shell(json *settings, const char *text)
{
	strings words = json_member_texts(memory, settings, "Shell");

	if (!words.n) {
		strings_add(memory, &words, "/bin/sh");
		strings_add(memory, &words, "-c");
	}
	strings_add(memory, &words, text);
	return words;
}

static bool lacks_user(const struct spec_request *spec, const struct profile *profile)
{
	return request_identity(spec, profile) == IDENTITY_IMAGE && !spec->options.user;
}

static strings volume_paths(json *settings)
{
	json *volumes = json_member(settings, "Volumes", json_type_object);
	strings paths = { 0 };

	for (const struct lh_entry *entry = volumes ? json_object_get_object(volumes)->head : NULL;
	     entry; entry = entry->next)
		strings_add_once(memory, &paths, format("/%s", layer_clean_path(memory, entry->k)));
	return paths;
}

/* A tmpfs of the profile's stays one, since that is the administrator's choice. */
static void add_volumes(struct spec_request *spec, const struct profile *profile, json *settings)
{
	const strings paths = volume_paths(settings);

	EACH(path, paths) {
		bool is_taken =
			mounts_have_target(spec->mounts, *path) || !path_is_mountable(*path);

		EACH(tmpfs, profile->tmpfs)
			is_taken |= streq(tmpfs->path, *path);
		if (!is_taken && spec->mounts.n < MAX_MOUNTS)
			*PUSH(memory, spec->mounts) =
				(struct mount){ random_id(), *path,
						.kind = MOUNT_ANONYMOUS_VOLUME };
	}
}

/* Only the sandbox's own user owns the files there, so nothing can be given to another. */
static bool refuses_chown(const struct mount *mount, const struct request *request,
			  const struct profile *profile)
{
	return mount->kind == MOUNT_BIND && mount->type == TYPE_DIRECTORY && !mount->read_only &&
	       identity_is_remapped(request_identity(&request->spec, profile)) &&
	       !request->spec.options.user && !request->command.entrypoint;
}

static void warn_of_chown(const struct mount *mount)
{
	text_say("note: %s is a directory of the host's, whose files cannot be given to another "
		 "user. If the entrypoint does that with chown, use a volume, as in -v NAME:%s, or "
		 "start it as that user with --user",
		 mount->target, mount->target);
}

static bool has_entrypoint(json *settings)
{
	return json_member_texts(memory, settings, "Entrypoint").n;
}

static bool has_warned;

void image_settings_apply(struct request *request, const struct profile *profile, json *settings)
{
	struct spec_request *spec = &request->spec;
	const char *user = json_member_text(settings, "User");

	if (lacks_user(spec, profile) && !user_is_root(user))
		spec->options.user = user;
	EACH(mount, spec->mounts) {
		if (!refuses_chown(mount, request, profile) || !has_entrypoint(settings) ||
		    !strings_have(volume_paths(settings), mount->target))
			continue;
		warn_of_chown(mount);
		has_warned = true;
	}
	if (profile->volumes.count)
		add_volumes(spec, profile, settings);
}

void image_settings_complete(struct request *request, const struct view *view)
{
	const struct profile *profile = view_profile(view, request->spec.profile);

	/* Asking takes a third of the time of a `run` that finds a spare. */
	if (profile && (lacks_user(&request->spec, profile) || profile->volumes.count))
		image_settings_apply(request, profile, image_settings_of(&request->spec, view));
}

static bool is_empty(const char *path)
{
	OWNED_FD int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	strings names = { 0 };

	directory_list(memory, directory, &names);
	return directory >= 0 && !names.n;
}

/* Nobody sees the chown fail, but a place for data that stays empty is a sign of it. */
void image_settings_explain_failure(const struct request *request, const struct view *view)
{
	const struct profile *profile = view_profile(view, request->spec.profile);

	EACH(mount, request->spec.mounts)
		if (profile && !has_warned && refuses_chown(mount, request, profile) &&
		    is_empty(mount->source) &&
		    has_entrypoint(image_settings_of(&request->spec, view)))
			warn_of_chown(mount);
}
