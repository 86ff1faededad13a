/* Everything that touches a path which the caller controls. Descriptors are checked, not names. */
#include "common/mount_api.h"
#include "common/mountinfo.h"
#include "common/open_path.h"
#include "common/path.h"
#include "helpers/id_map.h"
#include "helpers/mounter/mounter.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/magic.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>

/* Kernel interfaces, wherever they are mounted, and FUSE, whose owner could stall the engine. */
static const uint32_t forbidden_file_systems[] = {
	PROC_SUPER_MAGIC,
	SYSFS_MAGIC,
	DEVPTS_SUPER_MAGIC,
	CGROUP_SUPER_MAGIC,
	CGROUP2_SUPER_MAGIC,
	DEBUGFS_MAGIC,
	TRACEFS_MAGIC,
	SECURITYFS_MAGIC,
	SELINUX_MAGIC,
	BPF_FS_MAGIC,
	NSFS_MAGIC,
	BINFMTFS_MAGIC,
	PSTOREFS_MAGIC,
	EFIVARFS_MAGIC,
	AUTOFS_SUPER_MAGIC,
	0x65735546 /* FUSE */,
	0x19800202 /* mqueue */,
	0x62656570 /* configfs */,
};

/* We hold no capability that overrides file permissions, so these ids alone decide. */
bool ids_assume(uid_t uid, gid_t gid)
{
	setfsgid(gid);
	setfsuid(uid);
	return (gid_t)setfsgid((gid_t)-1) == gid && (uid_t)setfsuid((uid_t)-1) == uid;
}

bool ids_assume_caller(const struct mounter_request *request)
{
	errno = EPERM;
	return request->uid != 0 && request->gid != 0 &&
	       setgroups(request->group_count, request->groups) == 0 &&
	       ids_assume(request->uid, request->gid);
}

bool ids_assume_inside(const struct mounter_request *request)
{
	return ids_assume_caller(request) &&
	       (!request->mapped_uid || ids_assume(request->mapped_uid, request->mapped_gid));
}

void ids_resume_root(void)
{
	if (!ids_assume(0, 0))
		_exit(1);
}

int source_open_exactly(int directory, const char *path, uint32_t type, uint64_t resolve)
{
	return open_path(directory, path, type == TYPE_DIRECTORY ? O_DIRECTORY : 0,
			 RESOLVE_NO_SYMLINKS | resolve);
}

/* That what was opened is what the launcher saw and the policy judged. */
static enum mounter_step check(int fd, const struct mounter_request *request, uint8_t *restrictions)
{
	static const mode_t modes[TYPE_COUNT] = { S_IFDIR, S_IFREG, S_IFSOCK };
	struct statfs fs;
	struct stat st;

	if (fstatfs(fd, &fs) < 0)
		return STEP_OPEN;
	for (size_t i = 0; i < ARRAY_LEN(forbidden_file_systems); i++)
		if ((uint32_t)fs.f_type == forbidden_file_systems[i])
			return STEP_FILE_SYSTEM;
	*restrictions = (uint8_t)(fs.f_flags & (ST_RDONLY | ST_NOEXEC));
	if (fstat(fd, &st) < 0)
		return STEP_OPEN;
	if (st.st_dev != request->device || st.st_ino != request->inode ||
	    (st.st_mode & S_IFMT) != modes[request->type])
		return STEP_SAME_FILE;
	return request->must_own && st.st_uid != request->uid ? STEP_OWNER : STEP_DONE;
}

static enum mounter_step open_and_clone(const struct mounter_request *request, int *tree,
					uint8_t *restrictions)
{
	OWNED_FD int fd = source_open_exactly(AT_FDCWD, request->source, request->type, 0);
	enum mounter_step failed = fd < 0 ? STEP_OPEN : check(fd, request, restrictions);

	if (failed || !tree)
		return failed;
	/* Recursive, so that a mount beneath the source comes along and can be found. */
	*tree = open_tree(fd, "",
			  OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE);
	return *tree < 0 ? STEP_ATTACH : STEP_DONE;
}

/* With no `tree`, it is only opened. */
static enum mounter_step open_as_caller(const struct mounter_request *request, int *tree,
					uint8_t *restrictions)
{
	enum mounter_step failed = path_is_canonical(request->source) && ids_assume_caller(request)
					   ? open_and_clone(request, tree, restrictions)
					   : STEP_REQUEST;

	ids_resume_root();
	return failed;
}

enum mounter_step source_check(const struct mounter_request *request, uint8_t *restrictions)
{
	enum mounter_step failed = open_as_caller(request, NULL, restrictions);

	return !failed && source_has_submounts(request->source, -1) ? STEP_SUBMOUNTS : failed;
}

/* Every directory on the way is root's. */
static enum mounter_step open_stored(const char *storage, const char *path, int *tree)
{
	OWNED_FD int top = open(storage, O_PATH | O_CLOEXEC);
	OWNED_FD int fd = source_open_exactly(top, path, TYPE_DIRECTORY, RESOLVE_BENEATH);

	*tree = open_tree(fd, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);
	return *tree < 0 ? STEP_ATTACH : STEP_DONE;
}

enum mounter_step source_clone(const char *storage, const struct mounter_request *request,
			       int *tree, uint8_t *restrictions)
{
	/* Private, or what is nested in the clone would show up in the user's real directory. */
	struct mount_attr flags = { .attr_set = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV |
						(request->read_only ? MOUNT_ATTR_RDONLY : 0U),
				    .propagation = MS_PRIVATE };
	const struct id_map callers = { request->uid, request->gid, request->mapped_uid,
					request->mapped_gid, 1 },
			    all = { 0, 0, request->mapped_uid, request->mapped_gid, REMAPPED_IDS };
	int userns = request->mapped_uid ? id_map_for(request->is_stored ? all : callers) : -1;
	enum mounter_step failed = request->is_stored ? open_stored(storage, request->source, tree)
						      : open_as_caller(request, tree, restrictions);

	if (failed)
		return failed;
	if (mount_setattr(*tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &flags, sizeof flags) < 0)
		return STEP_ATTACH;
	if (!request->mapped_uid)
		return STEP_DONE;

	struct mount_attr map = { .attr_set = MOUNT_ATTR_IDMAP, .userns_fd = (uint32_t)userns };

	return userns < 0 || mount_setattr(*tree, "", AT_EMPTY_PATH, &map, sizeof map) < 0
		       ? STEP_ID_MAP
		       : STEP_DONE;
}

/* The clone's own children cannot be renamed out of sight; the path finds unbindable mounts. */
bool source_has_submounts(const char *source, int attached_tree)
{
	OWNED_ARENA struct arena arena = { 0 };
	mount_table table;
	struct statx st = { .stx_mask = STATX_MNT_ID, .stx_mnt_id = UINT64_MAX };

	if ((attached_tree >= 0 &&
	     statx(attached_tree, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &st) < 0) ||
	    !(st.stx_mask & STATX_MNT_ID) || !mountinfo_read(&arena, &table))
		return true;
	EACH(entry, table)
		if (entry->parent == st.stx_mnt_id || path_below(entry->point, source))
			return true;
	return false;
}

static int open_or_make(int directory, const char *name, uint32_t type)
{
	int fd = source_open_exactly(directory, name, type, RESOLVE_BENEATH | RESOLVE_NO_XDEV);

	if (fd >= 0 || errno != ENOENT)
		return fd;
	if ((type == TYPE_DIRECTORY ? mkdirat(directory, name, 0755)
				    : mknodat(directory, name, S_IFREG | 0644, 0)) < 0 &&
	    errno != EEXIST)
		return -1;
	return source_open_exactly(directory, name, type, RESOLVE_BENEATH | RESOLVE_NO_XDEV);
}

/* All that is in a volume is its owner's, whichever of a sandbox's users it belongs to. */
static bool ids_assume_owner_of(int directory)
{
	struct stat st;

	return fstat(directory, &st) == 0 && ids_assume(st.st_uid, st.st_gid);
}

/* One component at a time, as the caller, and never out of the parent mount. */
int source_open_mount_point(const struct mounter_request *request, int parent_tree,
			    bool parent_is_stored, const char *below_parent)
{
	OWNED_ARENA struct arena arena = { 0 };
	char *rest = arena_string(&arena, below_parent);
	OWNED_FD int point = -1;
	bool ok = ids_assume_inside(request);

	while (ok && rest) {
		const char *name = strsep(&rest, "/");
		OWNED_FD int above = fd_move(&point);
		const int directory = above < 0 ? parent_tree : above;

		if (!parent_is_stored || ids_assume_owner_of(directory))
			point = open_or_make(directory, name,
					     rest ? TYPE_DIRECTORY : request->type);
		ok = point >= 0;
	}
	ids_resume_root();
	return fd_move(&point);
}
