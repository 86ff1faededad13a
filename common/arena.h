/*
 * Memory with one owner and one end: all that a request or a policy needs is wiped and freed
 * together, so no path can leak a forwarded value. Running out of memory is fatal, so the
 * broker charges each request to a budget before it allocates.
 */
#pragma once

#include "common/util.h"

struct arena {
	struct arena_block *blocks;
	size_t size; /* of them all, with their headers */
};

#define OWNED_ARENA __attribute__((cleanup(arena_free)))

/* Zeroed, and followed by one more zero byte. */
void *arena_alloc(struct arena *arena, size_t size) __attribute__((returns_nonnull));
char *arena_copy(struct arena *arena, const void *data, size_t size);
char *arena_string(struct arena *arena, const char *text);
char *arena_format(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
void arena_free(struct arena *arena);

/* A list grows only by PUSH, which gives a zeroed last item. Never push onto a copy of one. */
#define LIST(type)                                                                                 \
	struct {                                                                                   \
		type *v;                                                                           \
		size_t n;                                                                          \
	}
#define PUSH(arena, list)                                                                          \
	((list).v = arena_grow(arena, (list).v, (list).n, sizeof *(list).v), &(list).v[(list).n++])
#define EACH(item, list)                                                                           \
	for (__auto_type item = (list).v; (item) && (item) < (list).v + (list).n; (item)++)

void *arena_grow(struct arena *arena, void *items, size_t count, size_t item_size)
	__attribute__((returns_nonnull));

/* Zeroed room for a list of `count` items, which PUSH can then add to. NULL for none. */
void *arena_list(struct arena *arena, size_t count, size_t item_size);

struct pair {
	const char *name, *value;
};
typedef LIST(struct pair) pairs;

typedef LIST(const char *) strings;

/* The value of the last pair with that name, or "". */
const char *pairs_value(pairs list, const char *name);

void strings_add(struct arena *arena, strings *list, const char *text);

bool strings_have(strings list, const char *text);
void strings_sort(strings list);
char *strings_join(struct arena *arena, strings list, const char *separator);

/* Reads to the end. Returns NULL and sets errno, to EFBIG beyond `limit` bytes. */
char *arena_read(struct arena *arena, int fd, size_t limit, size_t *size);

static inline void strings_add_once(struct arena *arena, strings *list, const char *text)
{
	if (!strings_have(*list, text))
		strings_add(arena, list, text);
}
