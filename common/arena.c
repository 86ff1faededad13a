/* Arenas and their lists, for every role. Sizes are the caller's to bound. */
#include "common/arena.h"

#include <err.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* Our header, and the C library's with its rounding. */
#define BLOCK_OVERHEAD 48

struct arena_block {
	struct arena_block *next;
	size_t size;
	char data[] __attribute__((aligned(16)));
};

void *arena_alloc(struct arena *arena, size_t size)
{
	struct arena_block *block =
		size < SIZE_MAX / 2 ? calloc(1, sizeof *block + size + 1) : NULL;

	if (!block)
		errx(STATUS_REFUSED, "out of memory");
	block->next = arena->blocks;
	block->size = size;
	arena->blocks = block;
	arena->size += size + BLOCK_OVERHEAD;
	return block->data;
}

char *arena_copy(struct arena *arena, const void *data, size_t size)
{
	char *copy = arena_alloc(arena, size);

	return size ? memcpy(copy, data, size) : copy;
}

char *arena_string(struct arena *arena, const char *text)
{
	return arena_copy(arena, text, strlen(text));
}

char *arena_format(struct arena *arena, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	size_t size = (size_t)vsnprintf(NULL, 0, format, arguments);
	va_end(arguments);

	char *text = arena_alloc(arena, size);

	va_start(arguments, format);
	vsnprintf(text, size + 1, format, arguments);
	va_end(arguments);
	return text;
}

void arena_free(struct arena *arena)
{
	arena->size = 0;
	while (arena->blocks) {
		struct arena_block *block = arena->blocks;

		arena->blocks = block->next;
		explicit_bzero(block->data, block->size);
		free(block);
	}
}

void *arena_grow(struct arena *arena, void *items, size_t count, size_t item_size)
{
	if (count == 0)
		return arena_alloc(arena, item_size);
	/* The capacity is the next power of two, so it need not be stored. */
	if ((count & (count - 1)) == 0)
		return memcpy(arena_alloc(arena, 2 * count * item_size), items, count * item_size);
	memset((char *)items + count * item_size, 0, item_size);
	return items;
}

void *arena_list(struct arena *arena, size_t count, size_t item_size)
{
	size_t capacity = 1;

	while (capacity < count)
		capacity *= 2;
	return count ? arena_alloc(arena, capacity * item_size) : NULL;
}

const char *pairs_value(pairs list, const char *name)
{
	const char *value = "";

	EACH(pair, list)
		if (streq(pair->name, name))
			value = pair->value;
	return value;
}

void strings_add(struct arena *arena, strings *list, const char *text)
{
	*PUSH(arena, *list) = text;
}

bool strings_have(strings list, const char *text)
{
	EACH(item, list)
		if (streq(*item, text))
			return true;
	return false;
}

static int by_text(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void strings_sort(strings list)
{
	if (list.n > 1)
		qsort(list.v, list.n, sizeof *list.v, by_text);
}

char *strings_join(struct arena *arena, strings list, const char *separator)
{
	size_t size = 0;

	EACH(item, list)
		size += strlen(*item) + strlen(separator);

	char *joined = arena_alloc(arena, size), *end = joined;

	EACH(item, list)
		end = stpcpy(item == list.v ? end : stpcpy(end, separator), *item);
	return joined;
}

char *arena_read(struct arena *arena, int fd, size_t limit, size_t *size)
{
	size_t room = 4096;
	char *data = arena_alloc(arena, room);

	for (*size = 0; *size <= limit;) {
		if (*size == room) {
			room *= 4;
			data = memcpy(arena_alloc(arena, room), data, *size);
		}
		ssize_t n = read(fd, data + *size, room - *size);

		if (n == 0)
			return data;
		if (n > 0)
			*size += (size_t)n;
		else if (errno != EINTR)
			return NULL;
	}
	errno = EFBIG;
	return NULL;
}
