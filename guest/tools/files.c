/*
 * Reading, writing and editing a file, as ipc/shell.h words them, so that an image needs no
 * tools of its own. These run as commands, with a command's rights. Their errors are for a model.
 */
#include "common/directory.h"
#include "guest/guest.h"
#include "ipc/shell.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#define LARGEST_EDITED (16 * MIB)
#define LINES_NAMED 5

#define FAIL(...) (fprintf(stderr, __VA_ARGS__), exit(1))

struct content {
	const char *at;
	size_t size;
};

static struct arena arena;

static _Noreturn void cannot(const char *what, const char *path)
{
	const char *error = strerror(errno);
	const char *next = errno == ENOENT ? "check the path with ls; the host's files are there "
					     "only where they are mounted"
			   : errno == EACCES || errno == EROFS || errno == EPERM
				   ? "choose a path that the sandbox may use, such as one under "
				     "/workspace or /tmp"
			   : errno == ENOSPC || errno == EDQUOT ? "delete something first"
								: "look at it with the shell tool";

	FAIL("cannot %s %s: %s; %s\n", what, path, error, next);
}

/* In full, so that a message shows where a relative one led. */
static const char *resolve(const char *path)
{
	const char *home = getenv("HOME"), *cwd = get_current_dir_name();

	if (home && text_after(path, "~/"))
		return arena_format(&arena, "%s%s", home, path + 1);
	return *path == '/' || !cwd
		       ? path
		       : arena_format(&arena, "%s/%s", streq(cwd, "/") ? "" : cwd, path);
}

/*
 * Keeps our own calls apart, as when a model sends several edits at once. The lock is a socket's
 * name, which lasts until we exit, since another program may hold one on the file itself for ever.
 */
static void take_turn(const struct stat *st)
{
	struct sockaddr_un address = { AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	snprintf(address.sun_path + 1, sizeof address.sun_path - 1,
		 "gangway-file %" PRIu64 " %" PRIu64, (uint64_t)st->st_dev, (uint64_t)st->st_ino);
	while (fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) < 0 &&
	       errno == EADDRINUSE)
		poll(NULL, 0, 2);
}

static int open_regular(const char *what, const char *path, int flags)
{
	int fd = open(path, flags | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0666);
	struct stat st;

	if ((fd < 0 && errno != EISDIR && errno != ENXIO) || stat(path, &st) < 0)
		cannot(what, path);
	if (fd < 0 || !S_ISREG(st.st_mode))
		FAIL("%s is %s; use the shell tool for it\n", path,
		     S_ISDIR(st.st_mode) ? "a directory" : "not a regular file");
	take_turn(&st);
	return fd;
}

static uint64_t number(const char *text)
{
	return strtoull(text, NULL, 10);
}

static int read_file(const char *path, uint64_t first, uint64_t most_lines, size_t most_bytes)
{
	FILE *file = fdopen(open_regular("read", path, O_RDONLY), "r");
	struct wire text = wire_writer(&arena, 64 * KIB);
	uint64_t line = 1, lines = 0;
	size_t whole = 0; /* up to the end of the last whole line */
	int c = '\n', last = c;

	for (; file && (c = getc_unlocked(file)) != EOF; line += c == '\n', last = c) {
		if (!c)
			FAIL("%s is not text; look at it with the shell tool, as with od -c\n",
			     path);
		if (line < first)
			continue;
		if (lines == most_lines || text.at == most_bytes)
			break;
		wire_append(&text, &(char){ (char)c }, 1);
		lines += c == '\n';
		whole = c == '\n' ? text.at : whole;
	}
	if (!file || ferror(file))
		cannot("read", path);
	if (!text.at && first > 1)
		FAIL("%s has only %" PRIu64 " line(s); start at an earlier one\n", path,
		     line - (last == '\n'));

	enum read_end end = c == EOF ? READ_TO_THE_END
			    : lines  ? READ_MORE_LINES
				     : READ_LINE_WAS_CUT;

	if (end == READ_MORE_LINES)
		text.at = whole;
	/* Not within a character. */
	for (int back = 0;
	     end == READ_LINE_WAS_CUT && back < 3 && text.at > 1 && (c & 0xc0) == 0x80; back++)
		c = text.data[--text.at];
	dprintf(STDOUT_FILENO, "%s%c%" PRIu64 " %c\n", path, 0, lines + (text.at > whole), end);
	return fd_write_all(STDOUT_FILENO, text.data, text.at) < 0;
}

/* A caller that goes away half-way must not leave half a file. */
static const char *read_input(size_t expected)
{
	size_t size = 0;
	const char *input = arena_read(&arena, STDIN_FILENO, expected, &size);

	if (!input || size != expected)
		FAIL("the text did not arrive whole, and nothing was changed; try again\n");
	return input;
}

static bool write_at(int fd, size_t at, const char *data, size_t size)
{
	return lseek(fd, (off_t)at, SEEK_SET) >= 0 && !(errno = -fd_write_all(fd, data, size));
}

/*
 * In place, so that links, modes and mounts stay. What needs new room comes first, and can be
 * undone.
 */
static bool overwrite(int fd, const char *path, struct content content)
{
	off_t end = lseek(fd, 0, SEEK_END);
	size_t overlap = (size_t)number_min(end, (int64_t)content.size);

	if (end < 0)
		return false;
	if (!write_at(fd, overlap, content.at + overlap, content.size - overlap)) {
		int error = errno;

		if (ftruncate(fd, end) == 0) {
			errno = error;
			return false;
		}
	} else if (write_at(fd, 0, content.at, overlap) &&
		   ftruncate(fd, (off_t)content.size) == 0 && close(fd) == 0) {
		return true;
	}
	FAIL("writing %s failed half-way (%s), and it may be DAMAGED; mend the cause, and write "
	     "all of it again\n",
	     path, strerror(errno));
}

static int write_file(const char *path, size_t size)
{
	const struct content content = { read_input(size), size };
	struct stat st;
	bool is_new = lstat(path, &st) < 0;

	if (text_ends_with(path, "/"))
		FAIL("%s names a directory; give a file's name, or use mkdir in the shell tool\n",
		     path);
	if (is_new && (errno = -directory_make(dirname(arena_string(&arena, path)), 0777)))
		cannot("make the directory of", path);
	if (overwrite(open_regular("write", path, O_WRONLY | O_CREAT), path, content))
		return printf("%s%c%d\n", path, 0, is_new) < 0;

	int error = errno;

	if (is_new)
		unlink(path);
	errno = error;
	cannot("write", path);
}

static size_t count_of(struct content text, const char *part)
{
	size_t count = 0;

	for (const char *at = text.at;
	     (at = memmem(at, (size_t)(text.at + text.size - at), part, strlen(part))); at++)
		count++;
	return count;
}

static bool is_return_at(const char *at, const char *end)
{
	return end - at >= 2 && at[0] == '\r' && at[1] == '\n';
}

/* A model writes bare newlines, whatever the file has, so the two are compared in this form. */
static struct content without_returns(struct content text)
{
	char *bare = arena_alloc(&arena, text.size), *out = bare;

	for (const char *at = text.at, *end = at + text.size; at < end; at++)
		if (!is_return_at(at, end))
			*out++ = *at;
	return (struct content){ bare, (size_t)(out - bare) };
}

/* The place in the file that is `count` bytes of that form after `at`. */
static const char *advance(const char *at, const char *end, size_t count)
{
	while (count--)
		at += 1 + is_return_at(at, end);
	return at;
}

/*
 * Each bare newline takes the line end that is at its place in the match, and further ones the last
 * of those. A match within a line gives that line's end, or in the last line the one before it.
 */
static void append_in_place_of(struct wire *edited, struct content new, struct content match,
			       struct content file)
{
	const char *end = file.at + file.size, *model = NULL, *rest = match.at;

	for (size_t i = 0; i < new.size; i++) {
		if (new.at[i] == '\n') {
			const char *own =
				memchr(rest, '\n', (size_t)(match.at + match.size - rest));

			rest = own ? own + 1 : match.at + match.size;
			model = own	? own
				: model ? model
					: memchr(rest, '\n', (size_t)(end - rest));
			model = model ? model : memrchr(file.at, '\n', file.size);
			if (model && model > file.at && model[-1] == '\r' &&
			    (!i || new.at[i - 1] != '\r'))
				wire_append(edited, "\r", 1);
		}
		wire_append(edited, new.at + i, 1);
	}
}

/* Matches that overlap count, since either could be the one that was meant. */
static void require_a_match(const char *path, struct content file, struct content old, bool all)
{
	strings lines = { 0 };

	for (const char *at = file.at;
	     old.size && lines.n <= LINES_NAMED &&
	     (at = memmem(at, (size_t)(file.at + file.size - at), old.at, old.size));
	     at++)
		strings_add(&arena, &lines,
			    arena_format(&arena, "%zu",
					 1 + count_of((struct content){ file.at,
									(size_t)(at - file.at) },
						      "\n")));
	if (!lines.n)
		FAIL("old_text is not in %s, and nothing was changed; read the file, and copy the "
		     "text exactly, with its white space\n",
		     path);
	if (lines.n > 1 && !all)
		FAIL("old_text is in %s more than once (lines %s%s), and nothing was changed; give "
		     "more of the text around it, or set replace_all\n",
		     path, strings_join(&arena, lines, ", "), lines.n > LINES_NAMED ? ", ..." : "");
}

static int edit_file(const char *path, size_t old_size, size_t new_size, bool all)
{
	const char *input = read_input(old_size + new_size);
	struct content file = { 0 }, old = { input, old_size },
		       new = { input + old_size, new_size };
	int fd = open_regular("edit", path, O_RDWR);
	size_t count = 0;

	if (!(file.at = arena_read(&arena, fd, LARGEST_EDITED, &file.size)))
		cannot("edit", path);

	const struct content bare = without_returns(file), wanted = without_returns(old);
	struct wire edited = wire_writer(&arena, file.size + new.size);
	const char *rest = file.at, *end = file.at + file.size;

	require_a_match(path, bare, wanted, all);
	for (const char *from = bare.at, *found;
	     (found = memmem(from, (size_t)(bare.at + bare.size - from), wanted.at, wanted.size));
	     from = found + wanted.size) {
		const char *at = advance(rest, end, (size_t)(found - from));

		wire_append(&edited, rest, (size_t)(at - rest));
		rest = advance(at, end, wanted.size);
		append_in_place_of(&edited, new, (struct content){ at, (size_t)(rest - at) }, file);
		count++;
		if (edited.at > 2 * LARGEST_EDITED)
			FAIL("%s would become too large, and nothing was changed; use the shell "
			     "tool\n",
			     path);
	}
	wire_append(&edited, rest, (size_t)(end - rest));
	if (edited.at == file.size && memcmp(edited.data, file.at, file.size) == 0)
		FAIL("this edit changes no byte of %s, since line ends follow the file's; to "
		     "change "
		     "those, use write_file\n",
		     path);
	if (!overwrite(fd, path, (struct content){ (const char *)edited.data, edited.at }))
		cannot("write", path);
	return printf("%s%c%zu\n", path, 0, count) < 0;
}

bool files_is_tool(strings argv)
{
	return argv.n > 2 && streq(argv.v[0], GUEST_PROGRAM) &&
	       ((argv.n == 6 &&
		 (streq(argv.v[1], GUEST_READ_FILE) || streq(argv.v[1], GUEST_EDIT_FILE))) ||
		(argv.n == 4 && streq(argv.v[1], GUEST_WRITE_FILE)));
}

bool files_is_relative(strings argv)
{
	return *argv.v[2] != '/' && !text_after(argv.v[2], "~/");
}

int files_main(strings argv)
{
	const char *path = resolve(argv.v[2]);

	if (streq(argv.v[1], GUEST_READ_FILE))
		return read_file(path, number(argv.v[3]), number(argv.v[4]), number(argv.v[5]));
	if (streq(argv.v[1], GUEST_WRITE_FILE))
		return write_file(path, number(argv.v[3]));
	return edit_file(path, number(argv.v[3]), number(argv.v[4]), streq(argv.v[5], "all"));
}
