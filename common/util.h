/* Small helpers that every role uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#define GANGWAY_VERSION "0.3.0"

#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_at, first_at)                                                           \
	__attribute__((__format__(__printf__, format_at, first_at)))
#define MUST_USE __attribute__((warn_unused_result))
#define OWNED_FD __attribute__((cleanup(fd_drop)))

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

/* Times and deadlines are milliseconds. */
#define SECOND INT64_C(1000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define NEVER INT64_MAX

/* Exit statuses that are Gangway's own. A command's status passes through unchanged. */
enum {
	STATUS_TIMED_OUT = 124,
	STATUS_REFUSED = 125, /* or Gangway itself failed */
	STATUS_CANNOT_RUN = 126,
	STATUS_NOT_FOUND = 127,
	STATUS_SIGNALLED = 128, /* plus the signal's number */
};

/* Closes it if it is open. Not for what a user or a sandbox can send to: see prompt.h. */
static inline void fd_drop(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

/* Hands it to a new owner, so that the old one's cleanup leaves it open. */
static inline int fd_move(int *fd)
{
	int moved = *fd;

	*fd = -1;
	return moved;
}

static inline bool streq(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

static inline const char *text_or_empty(const char *text)
{
	return text ? text : "";
}

/* What follows `prefix` in `text`, or NULL. */
static inline const char *text_after(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

static inline bool text_ends_with(const char *text, const char *suffix)
{
	return strlen(text) >= strlen(suffix) &&
	       streq(text + strlen(text) - strlen(suffix), suffix);
}

/* Not empty, and with none but these characters. */
static inline bool text_made_of(const char *text, const char *characters)
{
	return *text && !text[strspn(text, characters)];
}

static inline int64_t number_min(int64_t a, int64_t b)
{
	return a < b ? a : b;
}

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define UPPER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define LETTERS LOWER_CASE UPPER_CASE

/* Since boot, with any suspend: deadlines are on this clock, which nobody can set. */
int64_t clock_now(void);
int64_t clock_wall(void);
/* The deadline that lies this far ahead. */
int64_t clock_after(int64_t milliseconds);

/* A timeout for poll() that ends at `deadline`. */
int clock_left(int64_t deadline);

/* These return 0 or -errno. */
int fd_wait(int fd, short events, int64_t deadline);
int fd_write_all(int fd, const void *data, size_t size);

/* The index of `word` in a NULL-terminated table, or -1. */
int text_index(const char *const *words, const char *word);

/* Keeps a later open() from landing on a closed stdin, stdout or stderr. */
void fd_fill_standard(void);
