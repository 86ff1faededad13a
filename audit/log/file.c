/*
 * Appending, signing and rotating, for the thread that owns the disk. Root may move, cut or delete
 * any of this under us: we then go on with the same chain where readers will look, and record that.
 */
#include "audit/log/file.h"

#include "audit/format/format.h"
#include "audit/log/chain.h"
#include "audit/log/counts.h"
#include "audit/log/signer.h"
#include "common/directory.h"
#include "common/hash.h"
#include "common/text.h"
#include "helpers/key_files.h"
#include "ipc/checkpoint.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <time.h>

#define CHECKPOINT_INTERVAL MINUTE
#define ROTATION_RETRY (10 * SECOND)
#define SEARCHED_END MIB

static struct log_place place;

/* What lies beside the log. It is remembered, so that a new directory can get it too. */
static struct kept_file {
	struct arena arena;
	const char *name, *text;
	size_t size;
	unsigned mode;
	bool owed;
} public_key, policy;

/* The live file. */
static struct {
	int fd;
	off_t size;
	uint64_t first_seq;
	bool needs_newline, unsynced;
	int sync_error; /* not yet told to those who wait: the kernel reports each only once */
	const char *next_event; /* what must be said before anything else */
} file = { .fd = -1 };

static struct chain chain;
static uint64_t signed_seq;
static int64_t checkpoint_due, rotation_due;

void log_file_stamp(char time[LOG_TIME_SIZE])
{
	struct timespec moment;
	struct tm utc;

	clock_gettime(CLOCK_REALTIME, &moment);
	size_t length =
		strftime(time, LOG_TIME_SIZE, "%Y-%m-%dT%H:%M:%S", gmtime_r(&moment.tv_sec, &utc));

	snprintf(time + length, LOG_TIME_SIZE - length, ".%06ldZ", moment.tv_nsec / 1000);
}

/* With its newline. The braces of `members` are dropped, and ours go around it all. */
static const char *next_line(struct arena *arena, const char *time, const char *members,
			     bool starts_file)
{
	bool origin = place.origin && (starts_file || format_wants_origin(members));

	return arena_format(
		arena, LOG_LINE_START "%" PRIu64 ",\"time\":\"%s\",%.*s%s%s,\"prev\":\"%s\"}\n",
		chain.seq + 1, time, (int)strlen(members) - 2, members + 1, origin ? "," : "",
		origin ? place.origin : "", chain.head);
}

static void extend_chain(const char *line)
{
	chain.seq++;
	hash_text(line, strlen(line) - 1, chain.head);
}

static int put(const char *time, const char *members)
{
	OWNED_ARENA struct arena arena = { 0 };
	const char *line = next_line(&arena, time, members, !file.size);
	const char *text = file.needs_newline ? arena_format(&arena, "\n%s", line) : line;
	int r = fd_write_all(file.fd, text, strlen(text));

	/* Part of a line was never promised to anyone. If it stays, a restart accounts for it. */
	if (r < 0 && ftruncate(file.fd, file.size) < 0)
		err(1, "cannot repair the audit log; check the disk of %s and start again",
		    place.path);
	if (r < 0)
		return r;
	file.size += (off_t)strlen(text);
	file.needs_newline = false;
	file.unsynced = true;
	extend_chain(line);
	return 0;
}

static int64_t microseconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static int sync_file(void)
{
	if (!file.unsynced)
		return 0;

	int64_t began = microseconds_now();

	if (fdatasync(file.fd) < 0)
		return file.sync_error = -errno;
	counts_add_sync(microseconds_now() - began);
	file.unsynced = false;
	return 0;
}

int log_file_sync(void)
{
	int r = file.sync_error ? file.sync_error : sync_file();

	file.sync_error = 0;
	return r;
}

static int checkpoint(const char *time)
{
	OWNED_ARENA struct arena arena = { 0 };
	const char *statement = checkpoint_statement(&arena, chain.seq, chain.head, time);
	const char *signature = signer_sign(&arena, statement);
	int r = put(time, format_checkpoint(&arena, signature));

	/* Synced first: the journal must never hold a checkpoint that a crash took from the log. */
	if (r < 0 || (r = sync_file()) < 0)
		return r;
	text_say("%s signature=%s", statement, signature);
	chain_save(place.saved_head, &chain);
	signed_seq = chain.seq;
	checkpoint_due = clock_after(CHECKPOINT_INTERVAL);
	return 0;
}

static int open_live_file(void)
{
	OWNED_FD int fd = openat(place.directory, LOG_NAME,
				 O_RDWR | O_APPEND | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0640);
	char last_byte = '\n';
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0 || fsync(place.directory) < 0 ||
	    (st.st_size && pread(fd, &last_byte, 1, st.st_size - 1) < 0))
		return -errno;
	file.fd = fd_move(&fd);
	file.size = st.st_size;
	file.needs_newline = last_byte != '\n';
	file.first_seq = chain_first_seq(file.fd, chain.seq + 1);
	return 0;
}

/* Whether `name` is the file that `fd` holds open. */
static bool is_named(int fd, int parent, const char *name, struct stat *named)
{
	struct stat held;

	return fstatat(parent, name, named, AT_SYMLINK_NOFOLLOW) == 0 && fstat(fd, &held) == 0 &&
	       named->st_dev == held.st_dev && named->st_ino == held.st_ino;
}

static const char *rotated_name(struct arena *arena)
{
	return arena_format(arena, "audit-%012" PRIu64 ".jsonl", file.first_seq);
}

/* If the live file has its second name but no successor yet, takes that name back. */
static bool undo_half_rotation(void)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct stat st;

	if (!is_named(file.fd, place.directory, LOG_NAME, &st))
		return false;
	if (is_named(file.fd, place.directory, rotated_name(&arena), &st))
		unlinkat(place.directory, rotated_name(&arena), 0);
	return true;
}

/*
 * The full file gets a second name, and then a successor that already holds its first record takes
 * the live name in one step. A reader, or a start after a kill, finds a whole log at every moment.
 */
static int rotate(const char *time)
{
	OWNED_ARENA struct arena arena = { 0 };
	int r = signed_seq == chain.seq ? 0 : checkpoint(time);
	const char *line = next_line(&arena, time, FORMAT_LOG_ROTATED, true),
		   *name = rotated_name(&arena);

	if (r < 0)
		return r;
	/* Without hard links there is a moment with no live file, which `verify` would report. */
	if (linkat(place.directory, LOG_NAME, place.directory, name, 0) < 0 &&
	    ((errno != EPERM && errno != EOPNOTSUPP) ||
	     renameat(place.directory, LOG_NAME, place.directory, name) < 0))
		r = -errno;
	else
		r = directory_replace_file(place.directory, LOG_NAME, line, strlen(line), 0640,
					   true);
	/* A file that grows too large is better than work refused. */
	if (undo_half_rotation()) {
		text_say("cannot rotate the audit log to %s: %s; it grows for now", name,
			 strerror(-r));
		rotation_due = clock_after(ROTATION_RETRY);
		return 0;
	}
	fd_drop(&file.fd);
	if (faccessat(place.directory, LOG_NAME, F_OK, 0) == 0)
		extend_chain(line);
	else
		file.next_event = FORMAT_LOG_ROTATED;
	return open_live_file();
}

static void store(struct kept_file *kept, bool say_why_not)
{
	if (!kept->owed || !kept->name)
		return;
	mkdirat(place.directory, POLICIES_DIR, 0750);

	int r = directory_replace_file(place.directory, kept->name, kept->text, kept->size,
				       kept->mode, true);

	kept->owed = r < 0;
	if (r < 0 && say_why_not)
		text_say("cannot write %s/%s: %s; that will be tried again", place.path, kept->name,
			 strerror(-r));
}

/* A failure here stops nothing: a full disk must not keep a stricter policy out. */
static void store_kept_files(bool say_why_not)
{
	store(&public_key, say_why_not);
	store(&policy, say_why_not);
}

/* If another directory now lies at the log's path, moves over to it. */
static int follow_directory(void)
{
	struct stat named = { 0 };

	/* With nothing there, we stay: the path may only be out of our sight. */
	if (is_named(place.directory, AT_FDCWD, place.path, &named) || !S_ISDIR(named.st_mode))
		return 0;

	place.reclaim();

	OWNED_FD int fd = open(place.path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (fd < 0 || fstat(fd, &named) < 0)
		return -errno;
	/*
	 * The mounter leaves alone one that others control, and so must we, even if we could write.
	 */
	if ((named.st_uid != 0 && named.st_uid != place.uid) ||
	    (named.st_mode & (S_ISGID | S_ISVTX | S_IRWXO)) != S_ISGID)
		return -EPERM;
	if (faccessat(fd, ".", W_OK, 0) < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0)
		return -errno;
	fd_drop(&place.directory);
	place.directory = fd_move(&fd);
	public_key.owed = policy.owed = true;
	store_kept_files(true);
	return 0;
}

int log_file_check(void)
{
	struct stat st;
	int r = follow_directory();

	if (r < 0)
		return r;
	if (file.fd >= 0 &&
	    (!is_named(file.fd, place.directory, LOG_NAME, &st) || st.st_size != file.size)) {
		if (!file.next_event) {
			text_say("%s/" LOG_NAME " was deleted, moved or changed; the chain goes on "
				 "in a file of that name",
				 place.path);
			file.next_event = FORMAT_LOG_REPLACED;
		}
		/* For a file that was only moved. No waiter is owed this sync. */
		if (log_file_sync() < 0)
			file.unsynced = false;
		fd_drop(&file.fd);
	}
	return file.fd < 0 ? open_live_file() : 0;
}

static int put_next_event(const char *time)
{
	int r = file.next_event ? put(time, file.next_event) : 0;

	if (r == 0)
		file.next_event = NULL;
	return r;
}

int log_file_append(const char *time, const char *members)
{
	bool full = (uint64_t)file.size >= place.max_size && clock_now() >= rotation_due;
	int r = full && !file.next_event ? rotate(time) : 0;

	if (r == 0)
		r = put_next_event(time);
	if (r == 0)
		r = put(time, members);
	if (r == 0 && format_wants_checkpoint(members))
		r = checkpoint(time);
	return r;
}

int log_file_append_lost(const char *time, uint64_t count)
{
	OWNED_ARENA struct arena arena = { 0 };

	return log_file_append(time, format_log_lost(&arena, count));
}

int log_file_tend(const char *time, bool closing)
{
	int r = put_next_event(time);

	store_kept_files(false);
	if (r == 0 && signed_seq != chain.seq && (closing || clock_now() >= checkpoint_due))
		r = checkpoint(time);
	return r;
}

bool log_file_has_lately(const char *text)
{
	OWNED_ARENA struct arena arena = { 0 };
	size_t size = (size_t)number_min(file.size, SEARCHED_END);
	char *end = arena_alloc(&arena, size);
	ssize_t n = pread(file.fd, end, size, file.size - (off_t)size);

	return n > 0 && memmem(end, (size_t)n, text, strlen(text));
}

uint64_t log_file_free_bytes(void)
{
	struct statfs fs = { 0 };

	fstatfs(place.directory, &fs);
	return fs.f_bavail * (uint64_t)fs.f_bsize;
}

uint64_t log_file_last_seq(void)
{
	return chain.seq;
}

void log_file_complain(int error)
{
	text_say("cannot write the audit log in %s: %s; new work is refused until it can be",
		 place.path, strerror(-error));
}

void log_file_keep_policy(const char *text, size_t size)
{
	char hash[HASH_TEXT_SIZE];

	store(&policy, false);
	if (policy.owed && policy.name)
		text_say("no copy of %s could be kept in %s", policy.name, place.path);
	arena_free(&policy.arena);
	hash_text(text, size, hash);
	policy = (struct kept_file){ .size = size, .mode = 0640, .owed = true };
	policy.name = arena_format(&policy.arena, POLICIES_DIR "/%s.yaml", hash_digits(hash));
	policy.text = arena_copy(&policy.arena, text, size);
	store(&policy, true);
}

void log_file_open(const struct log_place *given)
{
	static struct arena arena;
	const char *key = arena_format(&arena, "%s\n", signer_public_key());

	place = *given;
	public_key = (struct kept_file){ .name = PUBLIC_KEY_NAME, key, strlen(key), 0644, true };
	if ((errno = -open_live_file()))
		err(1, "cannot open the audit log in %s", place.path);

	struct recovery found = chain_recover(&arena, file.fd, place.saved_head);

	chain = found.chain;
	file.first_seq = chain_first_seq(file.fd, chain.seq + 1);
	file.next_event = found.event;
	checkpoint_due = clock_after(CHECKPOINT_INTERVAL);
	undo_half_rotation();
	store_kept_files(true);
}
