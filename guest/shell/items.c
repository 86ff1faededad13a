/* Lists of a shell's variables, functions and settings. Their text is only compared and copied. */
#include "guest/shell.h"

#include <stdlib.h>

/* Beyond these the kernel starts no program: 128 KiB for one, and 2 MiB with the arguments. */
#define LARGEST_EXPORT (128 * KIB)
#define LARGEST_ENVIRONMENT (3 * MIB / 2)

static int in_order(const void *a, const void *b)
{
	const struct item *x = a, *y = b;

	return x->kind != y->kind ? (int)x->kind - (int)y->kind : strcmp(x->name, y->name);
}

static int smallest_first(const void *a, const void *b)
{
	const struct item *x = a, *y = b;

	return x->size != y->size ? (x->size < y->size ? -1 : 1) : in_order(a, b);
}

void items_sort(items list)
{
	if (list.n)
		qsort(list.v, list.n, sizeof *list.v, in_order);
}

struct item *items_find(items list, enum item_kind kind, const char *name)
{
	const struct item wanted = { kind, name };

	return list.n ? bsearch(&wanted, list.v, list.n, sizeof *list.v, in_order) : NULL;
}

items items_copy(struct arena *arena, items list)
{
	items copy = { arena_list(arena, list.n, sizeof *list.v), list.n };

	for (size_t i = 0; i < list.n; i++) {
		copy.v[i] = list.v[i];
		copy.v[i].name = arena_string(arena, list.v[i].name);
		copy.v[i].text = arena_string(arena, list.v[i].text);
	}
	return copy;
}

/* A sum of the hashes of its `[key]=value ` parts, which is the same in any order. */
static uint64_t sum_of_parts(const char *text)
{
	uint64_t sum = 0, hash = 0;

	for (; text[0] && text[1]; text++) {
		if (*text == '[') {
			sum += hash;
			hash = 0;
		}
		hash = (hash ^ hash >> 32 ^ (uint8_t)*text) * UINT64_C(0x100000001b3);
	}
	return sum + hash;
}

/* bash may print an associative array in another order than it read it. */
static bool say_the_same(const char *a, const char *b)
{
	return streq(a, b) || (text_after(a, "declare -A") && strlen(a) == strlen(b) &&
			       sum_of_parts(a) == sum_of_parts(b));
}

static bool has_changed(items before, items after, const struct item *item)
{
	const struct item *was = items_find(before, item->kind, item->name),
			  *is = items_find(after, item->kind, item->name);

	return was && is ? was->exported != is->exported || !say_the_same(was->text, is->text)
			 : was != is;
}

items items_merge(struct arena *arena, items present, items before, items after)
{
	items merged = { 0 };

	EACH(item, present)
		if (!has_changed(before, after, item))
			*PUSH(arena, merged) = *item;
	EACH(item, after)
		if (has_changed(before, after, item))
			*PUSH(arena, merged) = *item;
	items_sort(merged);
	return merged;
}

void items_trim(struct arena *arena, items *list, items present, strings *dropped)
{
	size_t all = 0, exported = 0;
	items kept = { 0 };

	if (!list->n)
		return;
	qsort(list->v, list->n, sizeof *list->v, smallest_first);
	/* What was there before has the first claim, so that no flood takes PATH. */
	for (int is_new = 0; is_new < 2; is_new++) {
		EACH(item, *list) {
			if (is_new != !items_find(present, item->kind, item->name))
				continue;
			if (kept.n == MOST_ITEMS || all + item->size > LARGEST_STATE ||
			    (item->exported && (item->size >= LARGEST_EXPORT ||
						exported + item->size > LARGEST_ENVIRONMENT))) {
				strings_add(arena, dropped, item->name);
				continue;
			}
			all += item->size;
			exported += item->exported ? item->size : 0;
			*PUSH(arena, kept) = *item;
		}
	}
	items_sort(*list = kept);
}
