#include "launcher/guard/covers.h"

#include "common/path.h"
#include "launcher/guard/paths.h"

/* Through a mount that lies on top of another, the sandbox does not see the lower one's file. */
static bool is_hidden(const struct mount *lower, const char *target)
{
	EACH(mount, guard_mounts.mounts)
		if (path_below(mount->target, lower->target) && path_within(target, mount->target))
			return true;
	return false;
}

static const char *place_in(struct arena *arena, const struct mount *mount, const char *path)
{
	const char *below = mount_is_searched(mount) ? path_within(path, mount->source) : NULL;
	const char *target =
		below && *below ? path_join(arena, mount->target, below) : mount->target;

	return below && !is_hidden(mount, target) ? target : NULL;
}

const char *covers_place_of(struct arena *arena, const char *path)
{
	EACH(mount, guard_mounts.mounts)
		if (place_in(arena, mount, path))
			return place_in(arena, mount, path);
	return NULL;
}

bool covers_add(struct arena *arena, cover_list *covers, const char *path, const struct stat *st,
		const char *text)
{
	size_t size = 0;

	EACH(cover, *covers)
		size += cover->text ? strlen(cover->text) : 0;
	EACH(mount, guard_mounts.mounts) {
		const char *target = place_in(arena, mount, path);
		bool is_covered = false;

		if (!target || !(text || mount_is_guarded(mount)))
			continue;
		EACH(cover, *covers) {
			is_covered |= streq(cover->target, target);
			if (!is_covered && paths_overlap(cover->target, target))
				return false;
		}
		if (is_covered)
			continue;
		if (covers->n == MAX_COVERS || (size += text ? strlen(text) : 0) > MAX_COVER_TEXT)
			return false;
		*PUSH(arena, *covers) =
			(struct cover){ target, text,
					S_ISDIR(st->st_mode) ? TYPE_DIRECTORY : TYPE_FILE,
					st->st_ino, stat_changed(st) };
	}
	return true;
}
