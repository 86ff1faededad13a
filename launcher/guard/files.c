#include "launcher/guard/files.h"

#include "launcher/base/index.h"
#include "launcher/guard/evidence.h"
#include "launcher/guard/harmless.h"
#include "launcher/guard/paths.h"
#include "launcher/guard/report.h"
#include "launcher/guard/set_aside.h"
#include "launcher/guard/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>

#define LARGEST_KEPT (16 * MIB)
#define MOST_KEPT (256 * MIB)
/* An editor writes a new file, and then renames it into place, within this. */
#define SAVE_TIME INT64_C(1000000000)
/* A file is in force until it is set aside, so a sandbox must not get to try again and again. */
#define MOST_REPEATS 20
#define REPEAT_WINDOW (10 * SECOND)
#define MOST_SET_ASIDE 2000
/* git deletes a file just before it writes it anew. */
#define REWRITE_TIME SECOND
/* By then a checkout that was renamed has been judged in its new place. */
#define REMEMBER_TIME MINUTE

struct version {
	struct stat st;
	int64_t born;	  /* 0 if the file system does not say */
	const char *text; /* a file's content or a symlink's target; NULL if it cannot be had */
	size_t size;
	uint64_t mark; /* of the sandbox's writes, from before the text was read */
};

struct known_file {
	struct arena arena;
	struct version accepted; /* its mode is 0 if there has been none */
	enum file_role role;
	int64_t gone_since; /* 0 while it is there */
	bool is_disabled;   /* it was there at the start, and not executable */
	unsigned repeats;
	int64_t first_repeat;
};

struct pass pass;
static struct index known_files; /* by path */
static struct index covered;	 /* by path: descriptors, which keep the inodes' numbers theirs */
static size_t kept_size, set_aside_count;

void files_note_covered(const char *path)
{
	if (!index_find(&covered, path))
		*(int *)index_entry(&covered, path, sizeof(int)) = path_open(path);
}

void files_forget_covers(void)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const index_entries covers = index_list(&scratch, &covered);

	EACH(fd, covers)
		fd_drop(*fd);
	index_free(&covered);
}

static void forget(struct known_file *known)
{
	kept_size -= known->accepted.size;
	arena_free(&known->arena);
	index_remove(&known_files, known);
}

void files_note_deletions(void)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const index_entries entries = index_list(&scratch, &known_files);

	EACH(entry, entries) {
		struct known_file *known = *entry;

		if (path_exists("", index_key(known)))
			continue;
		known->gone_since = known->gone_since ? known->gone_since : clock_now();
		if (pass.trusts_all || clock_now() > known->gone_since + REMEMBER_TIME)
			forget(known);
	}
}

void files_reset(void)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const index_entries files = index_list(&scratch, &known_files);

	EACH(entry, files) {
		struct known_file *known = *entry;

		known->accepted.mark = known->repeats = 0;
	}
	files_forget_covers();
	set_aside_count = 0;
}

static bool read_version(struct arena *arena, int fd, const char *path, struct version *version)
{
	struct statx more;

	*version = (struct version){ .mark = evidence_mark() };
	if (fstat(fd, &version->st) < 0 || S_ISDIR(version->st.st_mode))
		return false;
	if (statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &more) == 0 && more.stx_mask & STATX_BTIME)
		version->born = more.stx_btime.tv_sec * 1000000000 + more.stx_btime.tv_nsec;
	if (S_ISLNK(version->st.st_mode)) {
		char *target = arena_alloc(arena, PATH_MAX);

		version->text = readlinkat(fd, "", target, PATH_MAX) < 0 ? NULL : target;
		version->size = strlen(target);
	} else if (S_ISREG(version->st.st_mode) && (uint64_t)version->st.st_size <= LARGEST_KEPT) {
		OWNED_FD int opened = path_reopen(fd, !pass.trusts_all && path_guarded_by(path));

		version->text =
			opened < 0 ? NULL : arena_read(arena, opened, LARGEST_KEPT, &version->size);
	}
	version->size = version->text ? version->size : 0;
	return true;
}

static bool same_inode(const struct version *a, const struct version *b)
{
	return a->st.st_dev == b->st.st_dev && a->st.st_ino == b->st.st_ino && a->born == b->born;
}

static bool same_content(const struct version *a, const struct version *b)
{
	if ((a->st.st_mode & S_IFMT) != (b->st.st_mode & S_IFMT))
		return false;
	if (!a->text || !b->text)
		return same_inode(a, b) && stat_changed(&a->st) == stat_changed(&b->st);
	return a->size == b->size && memcmp(a->text, b->text, a->size) == 0;
}

static void remember(struct known_file *known, const struct version *version)
{
	kept_size -= known->accepted.size;

	bool fits = version->text && kept_size + version->size <= MOST_KEPT;

	arena_free(&known->arena);
	known->accepted = *version;
	known->gone_since = 0;
	known->is_disabled = pass.trusts_all && !(version->st.st_mode & S_IXUSR);
	known->accepted.text =
		fits ? arena_copy(&known->arena, version->text, version->size) : NULL;
	known->accepted.size = fits ? version->size : 0;
	kept_size += known->accepted.size;
}

/* As when a checkout is renamed, or git makes another of the same commit. */
static bool is_known_elsewhere(const char *path, enum file_role role, const struct version *now)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const index_entries entries = index_list(&scratch, &known_files);

	EACH(entry, entries) {
		const struct known_file *other = *entry;
		const struct version *theirs = &other->accepted;

		if (S_ISREG(now->st.st_mode) && other->role == role && same_content(theirs, now) &&
		    (role == ROLE_PROGRAM || role == ROLE_HOOK || same_inode(theirs, now)) &&
		    !((theirs->st.st_mode ^ now->st.st_mode) & S_IXUSR) &&
		    streq(basename(index_key(other)), basename(path)))
			return true;
	}
	return false;
}

static bool is_covered(const char *path)
{
	OWNED_ARENA struct arena scratch = { 0 };

	for (; !streq(path, "/"); path = path_parent(&scratch, path)) {
		const int *fd = index_find(&covered, path);
		struct stat then, now;

		if (fd && fstat(*fd, &then) == 0 && lstat(path, &now) == 0 &&
		    then.st_ino == now.st_ino)
			return true;
	}
	return false;
}

/* The kernel reports the sandbox's writes, but not its renames, links, chmods and truncations. */
static bool was_written_by_the_owner(int fd, const struct version *was, const struct version *now)
{
	if (!S_ISREG(now->st.st_mode))
		return false;
	if (!same_inode(was, now))
		return now->born >= pass.last_calm - SAVE_TIME &&
		       evidence_has_not_written(fd, 0, now->born);

	bool is_only_cut = was->text && now->text && now->size <= was->size &&
			   memcmp(was->text, now->text, now->size) == 0;

	return !is_only_cut && evidence_has_not_written(fd, was->mark, pass.last_calm);
}

static bool is_the_owners(int fd, const char *path, const struct known_file *known,
			  const struct version *now)
{
	const struct version *was = &known->accepted;
	bool is_untouched = !evidence_has_written(fd, same_inode(was, now) ? was->mark : 0);
	bool is_newly_guarded = pass.owner_configured && !was->st.st_mode &&
				stat_changed(&now->st) < pass.last_calm;

	return (is_untouched && (is_newly_guarded || is_covered(path))) ||
	       was_written_by_the_owner(fd, was, now) || evidence_was_asleep();
}

static void count_offence(struct known_file *known)
{
	if (clock_now() > known->first_repeat + REPEAT_WINDOW) {
		known->first_repeat = clock_now();
		known->repeats = 0;
	}
	if (++known->repeats > MOST_REPEATS || ++set_aside_count > MOST_SET_ASIDE)
		pass.failure = "it kept writing files that can start programs on the host; if that "
			       "is meant, use --unguarded";
}

/* Returns the text that is in force afterwards. */
static const char *undo(struct arena *arena, const char *path, enum file_role role,
			struct known_file *known, const struct version *now)
{
	struct version back = known->accepted;
	bool restores =
		back.text && (!known->gone_since || clock_now() < known->gone_since + REWRITE_TIME);

	/* The sandbox's own rebase may be using it. */
	if (role == ROLE_REBASE_LIST && !pass.is_at_rest) {
		pass.postponed = true;
		return NULL;
	}
	/*
	 * Without these files, a repository would lose its remotes, and a rebase could not go on.
	 */
	if ((role == ROLE_REBASE_LIST || (!restores && role == ROLE_GIT_CONFIG)) &&
	    S_ISREG(now->st.st_mode) && now->text) {
		back = *now;
		back.text = harmless_part(arena, role, path, now->text, now->size);
		back.size = strlen(back.text);
		restores = true;
	}
	count_offence(known);
	if (!set_aside(path,
		       restores ? &(struct replacement){ back.text, back.size, back.st.st_mode }
				: NULL))
		pass.failure = "a file that can start a program could not be set aside";
	if (!restores) {
		known->gone_since =
			known->gone_since ? known->gone_since : clock_now() - REWRITE_TIME;
		return NULL;
	}

	const char *text = arena_copy(arena, back.text, back.size);
	bool was_disabled = known->is_disabled;

	back.text = text;
	remember(known, &back);
	known->is_disabled = was_disabled;
	return text;
}

const char *files_judge(struct arena *arena, const char *path, enum file_role role)
{
	OWNED_FD int fd = path_open(path);
	struct known_file *known = index_find(&known_files, path);
	bool is_guarded = path_guarded_by(path) != NULL;
	struct version now;

	if (fd < 0 && errno == EACCES && is_guarded) {
		tree_note_locked(path);
		return NULL;
	}
	if (!read_version(arena, fd, path, &now))
		return NULL;
	known = known ? known : index_entry(&known_files, path, sizeof *known);
	known->role = role;

	const struct version *was = &known->accepted;
	bool is_enabled = known->is_disabled && role == ROLE_HOOK && now.st.st_mode & S_IXUSR;
	bool is_same = same_content(was, &now) && !is_enabled;

	if (is_guarded && S_ISREG(now.st.st_mode) && !same_inode(was, &now))
		tree_watch_file(fd);
	/* Most programs empty a file just before they write it. */
	if (!pass.trusts_all && S_ISREG(now.st.st_mode) && now.text && !now.size)
		return now.text;
	if (is_same && !pass.trusts_all) {
		now.text = was->text;
		now.size = was->size;
		known->accepted = now;
		known->gone_since = 0;
		return now.text ? arena_copy(arena, now.text, now.size) : NULL;
	}
	if (!pass.trusts_all && is_guarded &&
	    !(S_ISREG(now.st.st_mode) && now.text &&
	      harmless_text(role, path, now.text, now.size, was->text)) &&
	    !is_known_elsewhere(path, role, &now)) {
		if (!is_the_owners(fd, path, known, &now))
			return role == ROLE_DORMANT ? NULL : undo(arena, path, role, known, &now);
		pass.owner_configured |= role == ROLE_GIT_CONFIG;
	}
	pass.owner_configured |= !is_guarded && role == ROLE_GIT_CONFIG && !is_same;
	remember(known, &now);
	return now.text;
}

void files_judge_mode(const char *path)
{
	OWNED_ARENA struct arena scratch = { 0 };
	OWNED_FD int fd = path_open(path);
	struct stat st;

	if (fd < 0 && errno == EACCES)
		tree_note_locked(path);
	if (fstat(fd, &st) < 0 || !S_ISREG(st.st_mode) || !(st.st_mode & (S_ISUID | S_ISGID)) ||
	    st.st_uid != getuid() || stat_changed(&st) < pass.began || evidence_was_asleep())
		return;
	if (chmod(path_of_descriptor(&scratch, fd), st.st_mode & (ACCESSPERMS | S_ISVTX)) < 0) {
		pass.failure = "a file's setuid bit could not be taken off";
		return;
	}
	report_action(path, "");
	report_note("took the setuid and setgid bits off %s, with which other users could have run "
		    "it as you [set-aside]",
		    path);
}
