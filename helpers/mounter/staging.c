/*
 * A tmpfs that only root can enter, holding the clones that the engine will bind.
 *
 * An image's symlinks can lead one destination through another, and so make the engine resolve a
 * path in a directory that the user controls. A hidden mount prevents that: the engine binds an
 * empty stand-in, and the clone arrives on top of it by propagation once the container runs.
 */
#include "common/mount_api.h"
#include "common/path.h"
#include "helpers/mounter/mounter.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#define NAME_SIZE 32

static struct staged {
	int tree;
	bool is_stored;
	char target[PATH_MAX];
	char stand_in[NAME_SIZE]; /* empty unless hidden */
} staged[MAX_MOUNTS];
static uint32_t count, clones;
static bool has_stand_ins; /* the engine has bound them already */
static char area[PATH_MAX - NAME_SIZE];

static bool enter_area(const char *root)
{
	return *area ||
	       ((size_t)snprintf(area, sizeof area, "%s/%d", root, getpid()) < sizeof area &&
		mkdirat(AT_FDCWD, area, 0700) == 0 &&
		mount("gangway", area, "tmpfs", MS_NOSUID | MS_NODEV, "mode=0700,size=2m") == 0 &&
		mount(NULL, area, NULL, MS_SHARED, NULL) == 0 && chdir(area) == 0);
}

static bool make_point(const char *name, uint32_t type)
{
	return (type == TYPE_DIRECTORY ? mkdirat(AT_FDCWD, name, 0755)
				       : mknodat(AT_FDCWD, name, S_IFREG | 0644, 0)) == 0;
}

static bool attach(int tree, int directory, const char *name)
{
	return move_mount(tree, "", directory, name,
			  MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) == 0;
}

static int clone_tree(int directory, const char *name)
{
	return open_tree(directory, name,
			 OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE);
}

/* It carries the clone's flags, so that both lines of the sandbox's mountinfo agree. */
static bool make_stand_in(const char *name, uint32_t type, int tree)
{
	OWNED_FD int stand_in = make_point(name, type) ? clone_tree(AT_FDCWD, name) : -1;
	struct statvfs fs;

	if (stand_in < 0 || fstatvfs(tree, &fs) < 0)
		return false;

	struct mount_attr flags = { .attr_set = (fs.f_flag & ST_RDONLY ? MOUNT_ATTR_RDONLY : 0) |
						(fs.f_flag & ST_NOEXEC ? MOUNT_ATTR_NOEXEC : 0),
				    .propagation = MS_PRIVATE };

	return mount_setattr(stand_in, "", AT_EMPTY_PATH, &flags, sizeof flags) == 0 &&
	       attach(stand_in, AT_FDCWD, name);
}

/* The mounts come sorted, so the last one above is the nearest. */
static const struct staged *parent_of(const char *target)
{
	const struct staged *parent = NULL;

	for (uint32_t i = 0; i < count; i++)
		if (path_within(target, staged[i].target))
			parent = &staged[i];
	return parent;
}

static enum mounter_step nest(const struct mounter_request *request, const struct staged *parent,
			      int *tree)
{
	OWNED_FD int point = source_open_mount_point(request, parent->tree, parent->is_stored,
						     path_within(request->target, parent->target));

	if (point < 0)
		return STEP_MOUNT_POINT;

	OWNED_FD int checked = fd_move(tree);

	*tree = clone_tree(checked, "");
	return *tree >= 0 && attach(*tree, point, "") ? STEP_DONE : STEP_MOUNT_POINT;
}

enum mounter_step staging_add(const char *root, const char *storage,
			      const struct mounter_request *request, struct mounter_reply *reply)
{
	const struct staged *parent = parent_of(request->target);
	OWNED_FD int tree = -1;
	char name[NAME_SIZE];
	enum mounter_step failed;

	errno = EINVAL;
	if (count == MAX_MOUNTS || !path_is_canonical(request->target))
		return STEP_REQUEST;
	if ((failed = source_clone(storage, request, &tree, &reply->restrictions)))
		return failed;
	snprintf(name, sizeof name, "%u", clones++);
	if (!enter_area(root) || !make_point(name, request->type) || !attach(tree, AT_FDCWD, name))
		return STEP_ATTACH;
	if (source_has_submounts(request->source, tree))
		return STEP_SUBMOUNTS;
	if (parent && (failed = nest(request, parent, &tree)))
		return failed;
	if (!parent && request->hidden) {
		snprintf(name, sizeof name, "stand-in-%u", count);
		if (!has_stand_ins && !make_stand_in(name, request->type, tree))
			return STEP_ATTACH;
		memcpy(staged[count].stand_in, name, sizeof name);
	}
	if (!parent)
		snprintf(reply->path, PATH_MAX, "%s/%s", area, name);
	memcpy(staged[count].target, request->target, PATH_MAX);
	staged[count].is_stored = request->is_stored;
	staged[count++].tree = fd_move(&tree);
	return STEP_DONE;
}

/* An ID map cannot be changed, and only a running guest can say which user it is to be for. */
enum mounter_step staging_begin_anew(void)
{
	while (count)
		fd_drop(&staged[--count].tree);
	has_stand_ins = true;
	return STEP_DONE;
}

/* As the caller, and never out of the mount that it lies in. */
static int open_covered(const struct mounter_request *request, const struct staged *parent)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const char *below = path_within(request->target, parent->target);
	int point = -1;

	if (!*below)
		return openat(AT_FDCWD, arena_format(&scratch, "/proc/self/fd/%d", parent->tree),
			      O_PATH | O_CLOEXEC);
	if (ids_assume_inside(request))
		point = source_open_exactly(parent->tree, below, request->type,
					    RESOLVE_BENEATH | RESOLVE_NO_XDEV);
	ids_resume_root();
	return point;
}

/*
 * The caller chose the text, so the file must not be root's. It has no name but the cover's once
 * the area has gone, and is freed with the sandbox.
 */
static int clone_text(const struct mounter_request *request, const char *text)
{
	static uint32_t texts;
	char name[NAME_SIZE];

	snprintf(name, sizeof name, "text-%u", texts++);

	/* Open to the caller only through this descriptor, since the area is closed. */
	OWNED_FD int directory = make_point(name, TYPE_DIRECTORY)
					 ? openat(AT_FDCWD, name, O_RDONLY | O_CLOEXEC)
					 : -1;
	OWNED_FD int file = fchmod(directory, 0777) == 0 && ids_assume_inside(request)
				    ? openat(directory, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0)
				    : -1;
	bool written = fchmod(file, 0444) == 0 && fd_write_all(file, text, request->size) == 0;

	ids_resume_root();
	return written ? clone_tree(directory, name) : -1;
}

enum mounter_step staging_cover(const struct mounter_request *request, const char *text)
{
	const struct staged *parent = parent_of(request->target);
	struct mount_attr flags = { .attr_set = MOUNT_ATTR_RDONLY, .propagation = MS_PRIVATE };
	struct stat st;

	if (!parent || !path_is_canonical(request->target))
		return STEP_REQUEST;

	OWNED_FD int point = open_covered(request, parent);

	if (point < 0 || fstat(point, &st) < 0 || st.st_ino != request->inode)
		return STEP_SAME_FILE;

	OWNED_FD int cover = request->has_text ? clone_text(request, text) : clone_tree(point, "");

	if (cover < 0 || mount_setattr(cover, "", AT_EMPTY_PATH, &flags, sizeof flags) < 0)
		return STEP_ATTACH;
	return attach(cover, point, "") ? STEP_DONE : STEP_ATTACH;
}

enum mounter_step staging_reveal(void)
{
	for (uint32_t i = 0; i < count; i++) {
		if (!*staged[i].stand_in)
			continue;

		OWNED_FD int tree = clone_tree(staged[i].tree, "");

		if (tree < 0 || !attach(tree, AT_FDCWD, staged[i].stand_in))
			return STEP_ATTACH;
	}
	/* From here on, unmounting the area must not reach the container. */
	return mount(NULL, area, NULL, MS_REC | MS_PRIVATE, NULL) < 0 ? STEP_ATTACH : STEP_DONE;
}

/* Removing the directory also detaches the copies in other mount namespaces. */
void staging_remove(const char *root, const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof path, "%s/%s", root, name);
	umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW);
	unlinkat(AT_FDCWD, path, AT_REMOVEDIR);
}
