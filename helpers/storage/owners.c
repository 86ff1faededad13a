/*
 * A remapped engine stores an image's owners shifted into its range, and a `caller` sandbox has the
 * host's ids. So such a sandbox gets a new root, on which the owners are as the image has them:
 * what a plain engine would have given it.
 *
 * An overlay cannot be ID-mapped, but its layers can. Ours is laid in a mount namespace that nobody
 * else sees. Its changes lie beside the engine's, so they have that quota and go with the
 * container.
 */
#include "common/directory.h"
#include "common/mount_api.h"
#include "common/open_path.h"
#include "helpers/id_map.h"
#include "helpers/storage/storage.h"

#include <errno.h>
#include <sched.h>
#include <sys/param.h>

#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

/* -1 if that file system has no ID-mapped mounts. */
static int mapped_clone(const char *path, int map)
{
	struct mount_attr change = { .attr_set = MOUNT_ATTR_IDMAP, .userns_fd = (uint32_t)map };
	int tree = open_tree(AT_FDCWD, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);

	if (tree >= 0 && mount_setattr(tree, "", AT_EMPTY_PATH, &change, sizeof change) == 0)
		return tree;
	need(errno == EINVAL, "map the image's ids");
	return -1;
}

static uint32_t unshifted(uint32_t id, uint32_t first)
{
	return id - first < REMAPPED_IDS ? id - first : id;
}

/*
 * What the runtime has added to the image: mount points, and what a device's hooks wrote. A caller
 * can write there too, through /proc/PID/root, so no symlink is followed.
 */
static int copy_additions(int from_parent, const char *from_name, int to_parent,
			  const char *to_name, const struct owners_question *question)
{
	OWNED_FD int from = openat(from_parent, from_name, DIRECTORY_FLAGS);
	struct stat st;
	strings names;

	need(fstat(from, &st) == 0 && directory_list(memory, from, &names) == 0 &&
		     mkdirat(to_parent, to_name, 0700) == 0,
	     "copy the runtime's files");

	int to = openat(to_parent, to_name, DIRECTORY_FLAGS);

	need(fchown(to, unshifted(st.st_uid, question->first_uid),
		    unshifted(st.st_gid, question->first_gid)) == 0 &&
		     fchmod(to, st.st_mode & 07777) == 0,
	     "copy the runtime's files");
	/* Only a directory cannot be linked. */
	EACH(name, names)
		if (linkat(from, *name, to, *name, 0) < 0)
			close(copy_additions(from, *name, to, *name, question));
	return to;
}

/*
 * Each directory is named by its descriptor, so that the options have room for any number of
 * layers. `volatile` spares the host a sync of its whole disk at each sandbox's end.
 */
static int lay_overlay(const struct owners_question *question, int map)
{
	strings lower = { 0 };

	EACH(path, question->layers) {
		int layer = mapped_clone(*path, map);

		if (layer < 0)
			return -1;
		tree_attach(layer, open(*path, O_PATH | O_CLOEXEC));
		strings_add(memory, &lower, format("%d", layer));
	}
	need(chdir(format("%s/..", question->changes)) == 0 && mkdir("own-work", 0700) == 0,
	     "find the container's files");

	const int upper = copy_additions(AT_FDCWD, question->changes, AT_FDCWD, "own", question),
		  work = open("own-work", O_PATH | O_CLOEXEC);
	const char *options = format("lowerdir=%s,upperdir=%d,workdir=%d,index=off,volatile",
				     strings_join(memory, lower, ":"), upper, work);

	need(chdir("/proc/self/fd") == 0, "mount an overlay");
	if (mount("overlay", question->changes, "overlay", 0, options) == 0)
		return open_tree(AT_FDCWD, question->changes, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
	need(errno == EINVAL, "mount an overlay"); /* as before Linux 5.19 */
	return -1;
}

bool owners_unshift(const struct owners_question *question, int process)
{
	const uint32_t highest = MAX(question->first_uid, question->first_gid);
	/* It goes on beyond the engine's range, so that a caller with a high uid can write. */
	const int map = id_map_for((struct id_map){ question->first_uid, question->first_gid,
						    .count = UINT32_MAX - highest });

	need(map >= 0, "map the image's ids");

	const carried_list all =
		carry_gather(sandbox_enter(process, question->sandbox), (strings){ 0 });
	int root;

	if (question->layers.n) {
		sandbox_visit_engine(process, question->pid);
		root = lay_overlay(question, map);
		need(setns(process, CLONE_NEWNS) == 0, "enter the sandbox");
	} else {
		root = mapped_clone("/", map);
	}
	if (root < 0)
		return false;
	tree_restrict(root, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
	carry_set_down(root);
	EACH(carried, all) {
		carried->point = open_path(root, carried->entry->point + 1, 0,
					   RESOLVE_NO_SYMLINKS | RESOLVE_BENEATH);
		need(carried->point >= 0, format("mount %.300s", carried->entry->point));
	}
	carry_over(all, root, question->is_read_only);
	return true;
}
