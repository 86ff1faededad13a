#include "launcher/terminal/changes.h"

#include "launcher/base/launcher.h"
#include "launcher/base/routes.h"
#include "launcher/output/describe.h"

static void compare(strings *changes, const char *what, const char *was, const char *is)
{
	if (!streq(was, is))
		strings_add(memory, changes, format("%s was %s, now %s", what, was, is));
}

static const struct mount *mount_at(const struct spec *spec, const char *target)
{
	EACH(mount, spec->mounts)
		if (streq(mount->target, target) && mount->kind != MOUNT_ANONYMOUS_VOLUME)
			return mount;
	return NULL;
}

static const char *source_words(const struct mount *mount)
{
	return mount ? format("%s%s", mount->source, mount->read_only ? ":ro" : "") : "not mounted";
}

static void compare_mounts(strings *changes, const struct spec *live, const struct spec *wanted)
{
	EACH(was, live->mounts) {
		const struct mount *is = mount_at(wanted, was->target);

		if (was->kind == MOUNT_ANONYMOUS_VOLUME)
			continue;
		compare(changes, was->target, source_words(was), source_words(is));
		if (is && streq(is->source, was->source) &&
		    (is->device != was->device || is->inode != was->inode))
			strings_add(memory, changes,
				    format("%s was replaced on the host", is->source));
		else if (is && streq(is->source, was->source))
			compare(changes, was->target, mount_kind_names[was->kind],
				mount_kind_names[is->kind]);
	}
	EACH(is, wanted->mounts)
		if (!mount_at(live, is->target))
			compare(changes, is->target, source_words(NULL), source_words(is));
}

static const char *names_of(variables env)
{
	strings names = { 0 };

	EACH(variable, env)
		strings_add(memory, &names, variable->name);
	strings_sort(names);
	return names.n ? strings_join(memory, names, " ") : "empty";
}

static const char *words_or_none(strings list)
{
	return list.n ? strings_join(memory, list, " ") : "none";
}

/* As they were asked for, since the live sandbox also has those that --gpus picked. */
static const char *devices_of(const struct spec *spec)
{
	const char *gpus = text_or_empty(spec->options.gpus);

	return *gpus ? format("--gpus %s", gpus) : words_or_none(spec->options.devices);
}

static void compare_devices(strings *changes, const struct spec *live, const struct spec *wanted)
{
	const char *was = text_or_empty(live->options.allocation),
		   *is = text_or_empty(wanted->options.allocation);
	const strings had = live->options.devices, named = wanted->options.devices;

	compare(changes, "allocation", *was ? was : "none", *is ? is : "none");
	compare(changes, "devices", devices_of(live), devices_of(wanted));
	EACH(name, named)
		if (wanted->options.gpus && !strings_have(had, *name))
			compare(changes, *name, "not given", "asked for");
}

static const char *guard_of(const struct spec *spec)
{
	return spec->options.unguarded ? "off" : "on";
}

const char *changes_between(const struct sandbox_info *live, const struct decision *wanted)
{
	const struct spec *was = &live->spec, *is = &wanted->spec;
	strings changes = { 0 };

	compare(&changes, "profile", was->profile, is->profile);
	compare(&changes, "image", live->image, wanted->image);
	compare(&changes, "user", identity_names[was->identity], identity_names[is->identity]);
	if (is->options.user)
		compare(&changes, "user", was->options.user ? was->options.user : "root",
			is->options.user);
	compare(&changes, "network", network_names[was->network], network_names[is->network]);
	compare(&changes, "cwd", was->workdir, is->workdir);
	for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
		compare(&changes, limit_names[limit],
			limit_format(memory, limit, was->limits[limit]),
			limit_format(memory, limit, is->limits[limit]));
	compare(&changes, "/dev/shm", limit_format(memory, LIMIT_MEMORY, was->shm_size),
		limit_format(memory, LIMIT_MEMORY, is->shm_size));
	compare_mounts(&changes, was, is);
	compare_devices(&changes, was, is);
	compare(&changes, "the guard", guard_of(was), guard_of(is));
	compare(&changes, "ports and links", words_or_none(sandbox_reach(was)),
		words_or_none(sandbox_reach(is)));
	compare(&changes, "--repo", words_or_none(was->options.repos),
		words_or_none(is->options.repos));
	compare(&changes, "docker_env", names_of(was->env), names_of(is->env));
	/* The broker keeps no value, so only the label can tell. */
	if (!changes.n && is->env.n)
		return "a value in docker_env, or the way that a setting is given";
	return changes.n ? strings_join(memory, changes, "; ") : NULL;
}
