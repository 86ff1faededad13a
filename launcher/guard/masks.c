/*
 * A mask is a mount, and the kernel takes it away when the file is replaced on the host. No new one
 * can be put into a running sandbox, so that sandbox is ended.
 */
#include "launcher/guard/masks.h"

#include "common/hash.h"
#include "common/path.h"
#include "launcher/base/index.h"
#include "launcher/guard/covers.h"
#include "launcher/guard/evidence.h"
#include "launcher/guard/files.h"
#include "launcher/guard/paths.h"
#include "launcher/guard/report.h"
#include "launcher/secrets/formats.h"

#include <limits.h>
#include <stdlib.h>

#define MOST_FILES 1000

struct secret_file {
	bool is_marked;
};

/* The descriptor keeps the inode's number from going to another file. */
struct mask {
	int fd;
	const char *path, *text;
};

static struct index files; /* by path */
static bool any_marked, is_full;

static struct secret_search *search;
static pairs forwarded; /* the values that the caller has outside the mounts */
static LIST(struct mask) masks;
static struct index reported; /* by a hash of the path and the value */

static void mark(const char *path)
{
	is_full |= files.count == MOST_FILES && !index_find(&files, path);
	if (files.count < MOST_FILES || index_find(&files, path))
		((struct secret_file *)index_entry(&files, path, sizeof(struct secret_file)))
			->is_marked = any_marked = true;
}

static bool is_mounted(const char *path)
{
	EACH(mount, guard_mounts.mounts)
		if (mount_is_searched(mount) && streq(mount->source, path))
			return true;
	return false;
}

void masks_notice(const char *directory, const char *name)
{
	if (!secret_file_has_name(name)) {
		EACH(mask, masks)
			if (streq(basename(mask->path), name))
				masks_mark_all();
		return;
	}

	OWNED_ARENA struct arena scratch = { 0 };
	const char *path = path_join(&scratch, directory, name);

	if (secret_file_is(path) && (path_is_near_the_top(directory) || is_mounted(path)))
		mark(path);
}

void masks_mark_all(void)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const index_entries entries = index_list(&scratch, &files);

	EACH(entry, entries)
		mark(index_key(*entry));
}

/* For reading, with its canonical path in `real`; or -1 if the sandbox has no such file. */
static int open_file(const char *path, char real[PATH_MAX], struct stat *st)
{
	bool is_visible = false;

	if (!realpath(path, real))
		return -1;
	EACH(mount, guard_mounts.mounts)
		is_visible |= mount_is_searched(mount) && path_within(real, mount->source);

	OWNED_FD int fd = is_visible ? path_open(real) : -1;

	if (fstat(fd, st) < 0 || !S_ISREG(st->st_mode))
		return -1;

	int opened = path_reopen(fd, false);

	/* The sandbox could make a file of its owner's readable. */
	search->stopped_short |= opened < 0 && st->st_uid == getuid();
	return opened;
}

/* Whether it is new. */
static bool note_reported(const struct variable *secret)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const char *both =
		arena_format(&scratch, "%d %s=%s", secret->kind, secret->path, secret->value);
	char key[HASH_TEXT_SIZE];

	hash_text(both, strlen(both), key);
	return !index_find(&reported, key) && index_entry(&reported, key, 1);
}

/* The nearest to the top first, since only one value of an exclusive credential is held. */
static int by_length(const void *a, const void *b)
{
	const char *x = index_key(*(void *const *)a), *y = index_key(*(void *const *)b);

	return strlen(x) != strlen(y) ? (strlen(x) > strlen(y)) - (strlen(x) < strlen(y))
				      : strcmp(x, y);
}

void masks_plan(struct secret_search *fresh, cover_list *covers)
{
	const index_entries entries = index_list(fresh->arena, &files);

	search = fresh;
	forwarded = search->own;
	search->stopped_short |= is_full;
	any_marked = false;
	if (entries.n)
		qsort(entries.v, entries.n, sizeof *entries.v, by_length);
	EACH(entry, entries) {
		char real[PATH_MAX];
		struct stat st;
		OWNED_FD int fd = open_file(index_key(*entry), real, &st);
		const char *text =
			fd < 0 ? NULL : secrets_examine_file(search, index_key(*entry), fd);

		((struct secret_file *)*entry)->is_marked = false;
		if (!text)
			continue;
		if (!covers_add(search->arena, covers, real, &st, text))
			pass.failure =
				"too many files there hold a held credential; take it out of some";
		*PUSH(search->arena, masks) =
			(struct mask){ fd_move(&fd), arena_string(search->arena, real), text };
	}
	EACH(secret, search->found)
		note_reported(secret);
}

void masks_reset(void)
{
	EACH(mask, masks)
		close(mask->fd);
	memset(&masks, 0, sizeof masks);
	index_free(&reported);
	search = NULL;
}

static const struct mask *mask_on(const struct stat *file)
{
	struct stat st;

	EACH(mask, masks)
		if (fstat(mask->fd, &st) == 0 && st.st_dev == file->st_dev &&
		    st.st_ino == file->st_ino)
			return mask;
	return NULL;
}

static bool is_among(pairs values, const char *value)
{
	EACH(own, values)
		if (streq(own->value, value))
			return true;
	return false;
}

/* A value that the sandbox wrote itself, as from git's history, is none that was kept from it. */
static bool came_from_the_host(int fd, const char *value)
{
	return is_among(forwarded, value) ||
	       (is_among(search->own, value) && !evidence_has_written(fd, 0)) ||
	       evidence_has_not_written(fd, 0, pass.last_calm) || evidence_was_asleep();
}

static void judge_file(const char *path)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct secret_search now = { &arena, search->profile, search->key, .reports_all = true };
	char real[PATH_MAX];
	struct stat st;
	OWNED_FD int fd = open_file(path, real, &st);
	variables exposed = { 0 };

	if (fd < 0)
		return;
	EACH(own, search->own)
		*PUSH(&arena, now.own) = *own;

	const char *text = secrets_examine_file(&now, path, fd);
	const struct mask *mask = mask_on(&st);

	if (mask) {
		if (!text || !streq(text, mask->text))
			report_note("%s has changed, but holds a held credential, so the sandbox "
				    "sees it as it was; start a new one to see the change",
				    path);
		return;
	}
	EACH(secret, now.found) {
		if (secret->kind == VARIABLE_HELD && came_from_the_host(fd, secret->value)) {
			report_note(
				"%s got the value of %s on the host while the sandbox ran, where "
				"it could not be hidden; a new sandbox gets a placeholder",
				path, secret->name);
			pass.failure = "a held credential came into one of its mounts";
		}
		if (note_reported(secret))
			*PUSH(&arena, exposed) = *secret;
	}
	report_secrets(exposed, now.stopped_short && !search->stopped_short);
	search->stopped_short |= now.stopped_short;
}

void masks_judge(void)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const index_entries entries =
		any_marked ? index_list(&scratch, &files) : (index_entries){ 0 };

	any_marked = false;
	if (is_full && !search->stopped_short)
		report_secrets((variables){ 0 }, search->stopped_short = true);
	EACH(entry, entries) {
		struct secret_file *file = *entry;

		if (file->is_marked)
			judge_file(index_key(file));
		file->is_marked = false;
		if (!path_exists("", index_key(file)))
			index_remove(&files, file);
	}
}
