#include "launcher/audit/log/cursor.h"

#include "launcher/base/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#define FIRST_ROOM (64 * KIB)
#define LONGEST_LINE (8 * MIB) /* several times the largest record */

static void list_files(struct cursor *cursor)
{
	const struct machine *machine = cursor->record.machine;
	struct stat st;

	cursor->live =
		open(format("%s/" LIVE_NAME, machine->directories.v[0]), O_RDONLY | O_CLOEXEC);
	cursor->has_live_file = cursor->live >= 0;
	if (cursor->live < 0 && (errno != ENOENT || cursor->follow))
		log_unreadable(machine->directories.v[0], LIVE_NAME);
	cursor->files = log_older_files(machine, cursor->live, cursor->after);
	cursor->next_file = 0;
	if (cursor->live >= 0 && fstat(cursor->live, &st) == 0)
		cursor->size += (uint64_t)st.st_size;
	EACH(file, cursor->files)
		cursor->size += file->size;
}

void cursor_open(struct cursor *cursor, const struct machine *machine, bool follow,
		 uint64_t after_seq)
{
	*cursor = (struct cursor){ .record.machine = machine, .follow = follow, .in.fd = -1 };
	list_files(cursor);

	uint64_t live_seq = cursor->live < 0 ? UINT64_MAX : log_first_seq(cursor->live);

	for (const log_files files = cursor->files; after_seq && cursor->next_file < files.n;
	     cursor->next_file++) {
		size_t next = cursor->next_file + 1;

		if ((next < files.n ? files.v[next].first_seq : live_seq) > after_seq + 1)
			break;
		cursor->after = files.v[cursor->next_file].first_seq;
	}
}

/* False at the end of the log. */
static bool open_next_file(struct cursor *cursor)
{
	if (cursor->in_live && cursor->follow)
		list_files(cursor);
	cursor->in_live = cursor->next_file == cursor->files.n;
	cursor->record.line_number = 0;
	cursor->record.file = LIVE_NAME;
	cursor->record.is_archived = false;
	if (cursor->in_live) {
		cursor->in = (struct log_stream){ fd_move(&cursor->live) };
		return cursor->in.fd >= 0;
	}

	const struct log_file *file = &cursor->files.v[cursor->next_file++];

	cursor->in = log_open(file);
	cursor->record.file = file->name;
	cursor->record.is_archived =
		!streq(file->directory, cursor->record.machine->directories.v[0]);
	cursor->after = file->first_seq;
	cursor->done += cursor->in.decompressor ? file->size : 0;
	return true;
}

static void take_line(struct cursor *cursor, size_t end, bool unterminated)
{
	record_parse(&cursor->record, (struct slice){ cursor->buffer + cursor->start,
						      cursor->overlong ? 0 : end - cursor->start });
	if (!cursor->record.damaged)
		cursor->last_seq = RECORD_NUMBER(&cursor->record, R_SEQ);
	cursor->record.line_number++;
	cursor->record.unterminated = unterminated;
	cursor->overlong = false;
	cursor->start = cursor->searched = end + (end < cursor->end);
}

static void make_room(struct cursor *cursor)
{
	cursor->end -= cursor->start;
	if (cursor->end)
		memmove(cursor->buffer, cursor->buffer + cursor->start, cursor->end);
	if (cursor->end == LONGEST_LINE) {
		cursor->overlong = true;
		cursor->end = 0;
	}
	cursor->start = 0;
	cursor->searched = cursor->end;

	/* It shrinks again after a long line, since there is one for each machine. */
	size_t room = cursor->end < FIRST_ROOM / 2  ? FIRST_ROOM
		      : cursor->end == cursor->room ? 2 * cursor->room
						    : cursor->room;

	if (room != cursor->room && !(cursor->buffer = realloc(cursor->buffer, room)))
		die(ERROR_LOG_UNREADABLE, "out of memory; read fewer machines at once");
	cursor->room = room;
}

/*
 * Returns whether that left a last line. A compressed file that was damaged counts as having one.
 */
static bool end_file(struct cursor *cursor)
{
	if (cursor->in_live && log_first_seq(cursor->in.fd) != UINT64_MAX)
		cursor->after = log_first_seq(cursor->in.fd);

	bool sound = log_close(&cursor->in);

	if (sound && !cursor->end && !cursor->overlong)
		return false;
	take_line(cursor, cursor->end, sound);
	return true;
}

enum cursor_step cursor_advance(struct cursor *cursor)
{
	for (;;) {
		if (cursor->in.fd < 0 && !open_next_file(cursor))
			return CURSOR_ENDED;

		const char *newline = cursor->searched < cursor->end
					      ? memchr(cursor->buffer + cursor->searched, '\n',
						       cursor->end - cursor->searched)
					      : NULL;

		if (newline) {
			take_line(cursor, (size_t)(newline - cursor->buffer), false);
			return CURSOR_RECORD;
		}
		make_room(cursor);

		/* Asked before the read, so that nothing written before a rotation is missed. */
		bool more_may_come = cursor->follow && cursor->in_live &&
				     log_is_still_live(cursor->record.machine, cursor->in.fd);
		ssize_t n = read(cursor->in.fd, cursor->buffer + cursor->end,
				 cursor->room - cursor->end);

		if (n < 0)
			log_unreadable(cursor->record.machine->directories.v[0],
				       cursor->record.file);
		cursor->end += (size_t)n;
		cursor->done += cursor->in.decompressor ? 0 : (size_t)n;
		if (n == 0 && more_may_come)
			return CURSOR_WAITS;
		if (n == 0 && end_file(cursor))
			return CURSOR_RECORD;
	}
}

void cursor_close(struct cursor *cursor)
{
	log_close(&cursor->in);
	fd_drop(&cursor->live);
	free(cursor->buffer);
}
