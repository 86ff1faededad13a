/*
 * For layout.c. The paths of an image's volumes are the image's own, and are checked like a user's.
 */
#include "broker/sandbox/layout.h"

#include "common/path.h"
#include "common/text.h"
#include "ipc/utility.h"
#include "policy/path_pattern.h"

#define VOLUME_SIZE GIB
#define MAX_TMPFS 256

/* The first at a path stands, and a mount there beats any. */
static void add_tmpfs(struct arena *arena, tmpfs_list *all, const struct spec *spec,
		      const char *path, const struct tmpfs *like)
{
	EACH(other, *all)
		if (streq(other->path, path))
			return;
	if (!mounts_have_target(spec->mounts, path))
		*PUSH(arena, *all) = (struct tmpfs){ path, like->size, like->exec };
}

static bool would_hide_files(const struct spec *spec, uint32_t occupied, const char *path)
{
	static const char *const places[] = { SURVEY_PLACES, NULL };
	int place = text_index(places, path);

	return place >= 0 && occupied >> place & 1 &&
	       !strings_have(spec->options.wanted_tmpfs, path);
}

/* The image's files show, but a home that could not be written to is still a tmpfs. */
static tmpfs_list those_that_stay(struct arena *arena, const struct sandbox_info *sandbox,
				  uint32_t occupied)
{
	bool home_needs_one =
		!identity_is_remapped(sandbox->spec.identity) || sandbox->spec.read_only_root;
	tmpfs_list own = { 0 };

	EACH(tmpfs, sandbox->spec.tmpfs) {
		if (!would_hide_files(&sandbox->spec, occupied, tmpfs->path))
			*PUSH(arena, own) = *tmpfs;
		else if (home_needs_one && path_within(sandbox->home, tmpfs->path))
			*PUSH(arena, own) =
				(struct tmpfs){ sandbox->home, tmpfs->size, tmpfs->exec };
	}
	return own;
}

static bool lies_in_a_mount(const struct spec *spec, const char *path)
{
	EACH(mount, spec->mounts)
		if (path_below(path, mount->target))
			return true;
	return false;
}

/* Whether a symlink in the image could lead one destination through another mount. */
static bool needs_hiding(const struct spec *spec, tmpfs_list own)
{
	size_t tops = 0, in_image = 0;

	EACH(mount, spec->mounts) {
		bool on_tmpfs = false;

		if (lies_in_a_mount(spec, mount->target))
			continue;
		EACH(tmpfs, own)
			on_tmpfs |= path_within(mount->target, tmpfs->path) != NULL;
		tops++;
		in_image += !on_tmpfs;
	}
	/*
	 * In a user's own image, any one could lead on top of our guest, before that runs. And the
	 * runtime would look the caller's groups up in a file of theirs, which could name any
	 * others.
	 */
	return spec->options.base || mounts_have_target(spec->mounts, "/etc/group")
		       ? tops > 0
		       : tops > 1 && in_image > 0;
}

/* The engine would make the directories between a tmpfs and a mount in it as root, unwritable. */
static void add_tmpfs_between(struct arena *arena, struct layout *layout, tmpfs_list own,
			      const struct spec *spec, const char *target)
{
	const struct tmpfs *nearest = NULL;

	EACH(tmpfs, own)
		if (path_within(target, tmpfs->path) &&
		    (!nearest || path_below(tmpfs->path, nearest->path)))
			nearest = tmpfs;
	if (!nearest || identity_is_remapped(spec->identity))
		return;
	for (size_t end = strlen(nearest->path); target[end] && layout->tmpfs.n <= MAX_TMPFS;
	     end += 1 + strcspn(target + end + 1, "/"))
		add_tmpfs(arena, &layout->tmpfs, spec, arena_copy(arena, target, end), nearest);
}

/* Left alone, each would become a directory on the engine's disk, outside every limit. */
static bool cover_volume(struct arena *arena, tmpfs_list *all, const struct spec *spec,
			 const char *volume, struct problem *problem)
{
	char *path = arena_string(arena, volume);

	while (strlen(path) > 1 && text_ends_with(path, "/"))
		path[strlen(path) - 1] = 0;
	/* The engine is told in JSON, which has no way to spell other bytes. */
	if (!path_is_mountable(path) || !streq(path, text_printable(arena, path)))
		return problem_fail(
			problem, ERROR_BAD_IMAGE,
			"the image has a VOLUME at '%.300s', which cannot be covered; use an "
			"image without it",
			volume);
	EACH(mount, spec->mounts)
		if (path_below(path, mount->target) && !mounts_have_target(spec->mounts, path))
			return problem_fail(
				problem, ERROR_BAD_MOUNT,
				"%s lies above the image's VOLUME %s; mount something there "
				"too, or choose another destination",
				mount->target, path);
	if (all->n <= MAX_TMPFS)
		add_tmpfs(arena, all, spec, path,
			  &(struct tmpfs){ .size = VOLUME_SIZE, .exec = true });
	return true;
}

bool layout_tmpfs(struct arena *arena, const struct sandbox_info *sandbox,
		  const struct image_info *image, uint32_t occupied, struct layout *layout,
		  struct problem *problem)
{
	const struct spec *spec = &sandbox->spec;
	const tmpfs_list own = those_that_stay(arena, sandbox, occupied);

	layout->mounts_hidden = needs_hiding(spec, own) || layout_maps_to_a_user(spec);
	/* The engine must resolve no path through a mount, which is the user's to change. */
	EACH(tmpfs, own)
		if (!lies_in_a_mount(spec, tmpfs->path))
			add_tmpfs(arena, &layout->tmpfs, spec, tmpfs->path, tmpfs);
	EACH(mount, spec->mounts)
		if (!lies_in_a_mount(spec, mount->target))
			add_tmpfs_between(arena, layout, own, spec, mount->target);
	EACH(volume, image->volumes)
		if (!cover_volume(arena, &layout->tmpfs, spec, *volume, problem))
			return false;
	/* The engine makes nothing of these. They need a tmpfs only to be writable. */
	EACH(volume, image->own_volumes)
		if ((!identity_is_remapped(spec->identity) || spec->read_only_root) &&
		    !lies_in_a_mount(spec, *volume) &&
		    !cover_volume(arena, &layout->tmpfs, spec, *volume, problem))
			return false;
	return layout->tmpfs.n <= MAX_TMPFS ||
	       problem_fail(
		       problem, ERROR_TOO_LARGE,
		       "the mounts and the image's volumes need more than %d tmpfs; use fewer, or "
		       "shallower destinations",
		       MAX_TMPFS);
}
