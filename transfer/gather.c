/*
 * From a COPY's sources to its stream, for the launcher and the guest. A build's context may be
 * anyone's repository, so its symlinks are resolved here as if it were the root, and the kernel
 * then opens each path through none.
 */
#include "common/directory.h"
#include "common/text.h"
#include "transfer/glob.h"
#include "transfer/layer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <search.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

#define MOST_SYMLINKS 40
#define MAX_DEPTH 256

struct linked_file {
	dev_t device;
	ino_t inode;
	const char *path;
};

/* One source that is a directory. */
struct tree {
	struct gathering *gathering;
	struct arena *arena;
	size_t start;	    /* of the part of a path that lies below it */
	void *linked_files; /* those with several names, by the first */
};

/* A directory that was left out is written only once something in it is kept. */
struct ancestor {
	struct ancestor *above;
	struct layer_item item;
	bool is_written;
};

static int open_beneath(int root, const char *path, int flags)
{
	struct open_how how = { .flags = (unsigned)(flags | O_NOFOLLOW | O_CLOEXEC),
				.resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS };

	return (int)syscall(SYS_openat2, root, *path ? path : ".", &how, sizeof how);
}

static const char *joined(struct arena *arena, const char *directory, const char *name)
{
	return *directory ? arena_format(arena, "%s/%s", directory, name) : name;
}

static enum verdict verdict_on(const struct gathering *gathering, const char *path)
{
	return ignore_judge(gathering->ignored, path);
}

static enum verdict harsher(enum verdict one, enum verdict other)
{
	return one > other ? one : other;
}

bool layer_is_mounted(const char *path)
{
	static const char *const mounted[] = { "proc",	       "sys",
					       "dev",	       ".gangway",
					       ".dockerenv",   "etc/hosts",
					       "etc/hostname", "etc/resolv.conf",
					       "etc/mtab",     NULL };

	return text_index(mounted, path) >= 0;
}

/* An image may have no /etc but for those. */
static enum verdict verdict_on_mounts(const char *path)
{
	return layer_is_mounted(path) ? LEFT_OUT
	       : streq(path, "etc")   ? LEFT_OUT_BUT_SEARCHED
				      : KEPT;
}

static enum verdict verdict_in(const struct tree *tree, const char *path)
{
	const struct gathering *gathering = tree->gathering;
	const char *below = path + tree->start;

	return harsher(harsher(verdict_on(gathering, path),
			       gathering->is_of_an_image ? verdict_on_mounts(path) : KEPT),
		       harsher(ignore_judge(gathering->excluded, below),
			       ignore_judge(gathering->unwanted, below)));
}

static bool cannot_read(const struct gathering *gathering, const char *path)
{
	return problem_fail(gathering->writer.problem, ERROR_BAD_VALUE,
			    "cannot read %.300s: %s; mend that, or list it in .dockerignore", path,
			    strerror(errno));
}

static const char *link_text(struct arena *arena, int directory, const char *name)
{
	char text[PATH_MAX];
	ssize_t size = readlinkat(directory, name, text, sizeof text);

	return size < 0 ? NULL : arena_copy(arena, text, (size_t)size);
}

/* The same place by a path with no symlink in it, or NULL with errno. */
static const char *resolve(const struct gathering *gathering, struct arena *arena, const char *path)
{
	const char *done = "";
	char *rest = arena_string(arena, path);

	for (int links = 0; rest;) {
		const char *next = layer_clean_path(arena, joined(arena, done, strsep(&rest, "/")));
		OWNED_FD int fd = open_beneath(gathering->root, next, O_PATH);
		const char *link = fd < 0 ? NULL : link_text(arena, fd, "");

		if (fd < 0)
			return NULL;
		if (!link) {
			done = next;
			continue;
		}
		if ((errno = verdict_on(gathering, next) != KEPT ? ENOENT
			     : ++links > MOST_SYMLINKS		 ? ELOOP
								 : 0))
			return NULL;
		done = *link == '/' ? "" : done;
		rest = arena_format(arena, "%s/%s", link, rest ? rest : "");
	}
	return done;
}

static struct layer_item item_of(const struct gathering *gathering, enum layer_kind kind,
				 const struct stat *st, const char *path)
{
	return (struct layer_item){ kind,
				    st->st_mode,
				    gathering->is_of_an_image ? st->st_uid : 0,
				    gathering->is_of_an_image ? st->st_gid : 0,
				    st->st_mtime,
				    S_ISREG(st->st_mode) ? (uint64_t)st->st_size : 0,
				    path };
}

/* `named` is the path of a symlink that led to it, or the same. Either may show what it holds. */
static bool write_item(const struct gathering *gathering, struct layer_item item, const char *path,
		       const char *named, int fd)
{
	const char *text = fd >= 0 && gathering->replace ? gathering->replace(path, fd) : NULL;

	if (!text && gathering->replace && !streq(named, path))
		text = gathering->replace(named, fd);
	if (gathering->is_of_an_image && item.mode & 0111 &&
	    fgetxattr(fd, "security.capability", NULL, 0) > 0)
		text_say("warning: the copy of /%s has none of its file capabilities", path);
	if (!text)
		return layer_write(&gathering->writer, item, fd);
	item.size = strlen(text);
	return layer_write(&gathering->writer, item, -1) &&
	       layer_write_bytes(&gathering->writer, text, item.size);
}

static bool write_ancestors(const struct tree *tree, struct ancestor *ancestor)
{
	if (!ancestor || ancestor->is_written)
		return true;
	ancestor->is_written = true;
	return write_ancestors(tree, ancestor->above) &&
	       layer_write(&tree->gathering->writer, ancestor->item, -1);
}

static int by_inode(const void *a, const void *b)
{
	const struct linked_file *one = a, *other = b;

	if (one->device != other->device)
		return one->device < other->device ? -1 : 1;
	return (one->inode > other->inode) - (one->inode < other->inode);
}

/* NULL for the first of a file's names. */
static const char *earlier_name(struct tree *tree, const struct stat *st, const char *path)
{
	struct linked_file *file = arena_alloc(tree->arena, sizeof *file);

	*file = (struct linked_file){ st->st_dev, st->st_ino, arena_string(tree->arena, path) };

	struct linked_file **found = tsearch(file, &tree->linked_files, by_inode);

	return found && *found != file ? (*found)->path : NULL;
}

static bool walk(struct tree *tree, const char *path, struct ancestor *here, int depth);

static bool walk_entry(struct tree *tree, int directory, const char *name, const char *path,
		       struct ancestor *above, int depth)
{
	OWNED_ARENA struct arena arena = { 0 };
	const struct gathering *gathering = tree->gathering;
	enum verdict verdict = verdict_in(tree, path);
	struct stat st;

	if (verdict == LEFT_OUT)
		return true;
	if (fstatat(directory, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return cannot_read(gathering, path);

	/* Each start changes it, and one image must always give the same archive. */
	if (gathering->is_of_an_image && streq(path, "etc"))
		st.st_mtime = 0;

	struct ancestor here = { above, item_of(gathering, LAYER_MEMBER, &st, path + tree->start) };
	struct layer_item item = here.item;

	if (S_ISDIR(st.st_mode))
		return (verdict != KEPT || write_ancestors(tree, &here)) &&
		       walk(tree, path, &here, depth + 1);
	/* As in Docker, a socket means nothing without its server. */
	if (verdict != KEPT ||
	    !(S_ISREG(st.st_mode) || S_ISLNK(st.st_mode) || S_ISFIFO(st.st_mode)))
		return true;
	if (S_ISLNK(st.st_mode) && !(item.link = link_text(&arena, directory, name)))
		return cannot_read(gathering, path);
	if (S_ISREG(st.st_mode) && st.st_nlink > 1 &&
	    (item.link = earlier_name(tree, &st, item.path))) {
		item.kind = LAYER_HARD_LINK;
		item.size = 0;
	}

	OWNED_FD int fd = item.size ? open_beneath(directory, name, O_RDONLY | O_NONBLOCK) : -1;

	if (item.size && fd < 0)
		return cannot_read(gathering, path);
	return write_ancestors(tree, above) && write_item(gathering, item, path, path, fd);
}

static bool walk(struct tree *tree, const char *path, struct ancestor *here, int depth)
{
	OWNED_ARENA struct arena arena = { 0 };
	OWNED_FD int fd = open_beneath(tree->gathering->root, path, O_RDONLY | O_DIRECTORY);
	strings names = { 0 };

	if (fd < 0 || (errno = depth > MAX_DEPTH ? ELOOP : -directory_list(&arena, fd, &names)))
		return cannot_read(tree->gathering, path);
	EACH(name, names)
		if (!walk_entry(tree, fd, *name, joined(&arena, path, *name), here, depth))
			return false;
	return true;
}

static void leave_as_it_is(void *unused)
{
	(void)unused;
}

static bool gather_tree(struct gathering *gathering, const char *path, const struct stat *st)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct tree tree = { gathering, &arena, *path ? strlen(path) + 1 : 0 };
	struct ancestor top = { NULL, item_of(gathering, LAYER_TREE, st, "") };
	const bool is_wanted = verdict_on(gathering, path) == KEPT && !gathering->unwanted.n;
	bool ok = (!is_wanted || write_ancestors(&tree, &top)) && walk(&tree, path, &top, 0);

	tdestroy(tree.linked_files, leave_as_it_is);
	gathering->sources += top.is_written;
	return ok;
}

/* One that is not there, or is left out, is only not counted. */
static bool gather_source(struct gathering *gathering, const char *named)
{
	OWNED_ARENA struct arena arena = { 0 };
	const char *path = resolve(gathering, &arena, named);
	const char *name = strrchr(named, '/') ? strrchr(named, '/') + 1 : named;

	if (!path)
		return errno == ENOENT || errno == ENOTDIR || cannot_read(gathering, named);

	enum verdict verdict = verdict_on(gathering, path);

	if (verdict == LEFT_OUT)
		return true;

	OWNED_FD int fd = open_beneath(gathering->root, path, O_RDONLY | O_NONBLOCK);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return errno == ENXIO || cannot_read(gathering, path);
	if (S_ISDIR(st.st_mode))
		return gather_tree(gathering, path, &st);
	if (verdict != KEPT || !S_ISREG(st.st_mode))
		return true;
	gathering->sources++;
	if (ignore_judge(gathering->excluded, name) != KEPT)
		return true;

	int unpacked = gathering->unpack ? gathering->unpack(&gathering->writer, fd, path) : 0;

	return unpacked ? unpacked > 0
			: write_item(gathering, item_of(gathering, LAYER_FILE, &st, name), path,
				     named, fd);
}

/* `done` has no pattern left in it. */
static bool gather_matches(struct gathering *gathering, const char *done, const char *pattern)
{
	OWNED_ARENA struct arena arena = { 0 };
	char *rest = arena_string(&arena, pattern);
	const char *part = strsep(&rest, "/"), *directory = NULL;
	strings names = { 0 };

	if (!glob_has_wildcard(pattern))
		return gather_source(gathering,
				     layer_clean_path(&arena, joined(&arena, done, pattern)));
	if (!glob_has_wildcard(part))
		return gather_matches(gathering, joined(&arena, done, part), rest ? rest : "");
	if ((directory = resolve(gathering, &arena, done))) {
		OWNED_FD int fd = open_beneath(gathering->root, directory, O_RDONLY | O_DIRECTORY);

		errno = fd < 0 ? errno : -directory_list(&arena, fd, &names);
	}
	if (errno && errno != ENOENT && errno != ENOTDIR)
		return cannot_read(gathering, done);
	EACH(name, names)
		if (glob_matches(part, GLOB_NAME, *name, strlen(*name)) &&
		    !gather_matches(gathering, joined(&arena, done, *name), rest ? rest : ""))
			return false;
	return true;
}

/* The tree above "/./", or else the root's, without all that the rest does not match. */
static bool gather_with_parents(struct gathering *gathering, struct arena *arena,
				const char *source)
{
	const char *pivot = strstr(source, "/./");
	const char *top = arena_copy(arena, source, pivot ? (size_t)(pivot - source) : 0);
	struct ignore_rule rules[] = { { "**" },
				       { layer_clean_path(arena, pivot ? pivot : source), true } };

	gathering->unwanted = (ignore_rules){ rules, *rules[1].pattern ? ARRAY_LEN(rules) : 0 };

	const bool ok = gather_matches(gathering, "", layer_clean_path(arena, top));

	gathering->unwanted = (ignore_rules){ 0 };
	return ok;
}

static bool malformed(const struct gathering *gathering, const char *pattern)
{
	return problem_fail(gathering->writer.problem, ERROR_BAD_VALUE,
			    "'%.300s' is no pattern; close each [, or write [[] for a plain one",
			    pattern);
}

static bool gather_selected(struct gathering *gathering, const struct selection *selection,
			    const char *source)
{
	OWNED_ARENA struct arena arena = { 0 };
	const char *clean = layer_clean_path(&arena, source);
	const bool is_pattern = !selection->is_literal && glob_has_wildcard(source);
	const size_t before = gathering->sources;

	if (is_pattern && !glob_is_valid(source))
		return malformed(gathering, source);
	if (!(selection->keeps_parents ? gather_with_parents(gathering, &arena, source)
	      : is_pattern	       ? gather_matches(gathering, "", clean)
				       : gather_source(gathering, clean)))
		return false;
	/* A pattern may match nothing, which is how a file is made optional. */
	return gathering->sources > before || is_pattern ||
	       problem_fail(gathering->writer.problem, ERROR_BAD_VALUE, "there is no %.300s in %s",
			    source,
			    gathering->is_of_an_image
				    ? "the image that it is copied from; check the path"
				    : "the context; check the path and .dockerignore, and that no "
				      "symlink leads outside");
}

bool layer_gather(struct gathering *gathering, const struct selection *selection)
{
	OWNED_ARENA struct arena arena = { 0 };
	bool ok = true;

	EACH(rule, selection->excludes)
		ok = ok && (ignore_add(&arena, &gathering->excluded, *rule) ||
			    malformed(gathering, *rule));
	EACH(source, selection->sources)
		ok = ok && gather_selected(gathering, selection, *source);
	gathering->excluded = (ignore_rules){ 0 };
	return ok;
}
