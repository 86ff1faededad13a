/* The values that a sandbox was given. Their owner chose them, and the text too. */
#include "audit/redact/spans.h"

#include <stdlib.h>

/* A shorter one is hidden only where it stands as a word. */
#define SHORTEST_INSIDE_A_WORD 8
/* Many long values with one start could make us hash for hours. Beyond this, a start is enough. */
#define MOST_HASHED (32 * MIB)

struct finder {
	struct search *search;
	secrets sorted; /* by `start` */
	bool start_lengths[SECRET_START_LENGTH + 1];
	uint64_t hashed;
	size_t reached; /* the end of the last span */
};

static int by_start(const void *a, const void *b)
{
	const struct secret *x = a, *y = b;

	if (x->start != y->start)
		return x->start < y->start ? -1 : 1;
	return (x->whole > y->whole) - (x->whole < y->whole);
}

/* A refused request can bring one value thousands of times. */
static secrets sorted_once_each(struct arena *arena, secrets known)
{
	secrets sorted = { (void *)arena_copy(arena, known.v, known.n * sizeof *known.v), 1 };

	qsort(sorted.v, known.n, sizeof *known.v, by_start);
	for (size_t i = 1; i < known.n; i++)
		if (!sorted.v[i].whole || by_start(&sorted.v[i], &sorted.v[sorted.n - 1]))
			sorted.v[sorted.n++] = sorted.v[i];
	return sorted;
}

static const struct secret *first_with_start(secrets sorted, uint64_t start)
{
	size_t low = 0, high = sorted.n;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (sorted.v[middle].start < start)
			low = middle + 1;
		else
			high = middle;
	}
	return sorted.v + low;
}

static bool stands_alone(const struct search *search, size_t at, size_t length)
{
	const char *text = search->text;
	/* As in mysql's -pPASSWORD. */
	bool after_option = at > 2 && text[at - 2] == '-' && (uint8_t)text[at - 3] <= ' ';

	return (!at || !is_word_byte(text[at - 1]) || after_option) &&
	       !is_word_byte(text[at + length]);
}

/* Widens `best` to the longest value whose first `start_length` bytes are here. */
static void match_at(struct finder *finder, size_t start_length, struct span *best)
{
	const char *text = finder->search->text + best->from;
	size_t left = finder->search->size - best->from;
	uint64_t start = secret_hash(text, start_length);

	for (const struct secret *secret = first_with_start(finder->sorted, start);
	     secret < finder->sorted.v + finder->sorted.n && secret->start == start; secret++) {
		size_t end = best->from + secret->length;
		bool is_long = secret->length > SECRET_START_LENGTH;
		bool unconfirmed = is_long && !secret->whole;

		if (++finder->hashed > MOST_HASHED && is_long) {
			end = best->from + strnlen(text, left);
			if (end > best->to)
				*best = (struct span){ best->from, end, HIDING_CREDENTIAL,
						       secret->name, true };
			return;
		}
		if (secret->length > left || end <= best->to ||
		    (secret->length < SHORTEST_INSIDE_A_WORD &&
		     !stands_alone(finder->search, best->from, secret->length)))
			continue;
		finder->hashed += is_long ? secret->length : 0;
		if (unconfirmed)
			end = best->from + strnlen(text, secret->length);
		if (!is_long || unconfirmed || secret_hash(text, secret->length) == secret->whole)
			*best = (struct span){ best->from, end, HIDING_CREDENTIAL, secret->name,
					       unconfirmed };
	}
}

static void search_range(struct finder *finder, size_t from, size_t to)
{
	struct search *search = finder->search;

	for (size_t at = from; at < to; at++) {
		struct span best = { at, finder->reached };

		/* All the rest of this word is hidden already. */
		if (finder->hashed > MOST_HASHED && at < finder->reached &&
		    !search->text[finder->reached])
			continue;
		/* From deep in the cut, only a long value reaches the tail. */
		bool is_deep =
			at >= search->head_end && at + SECRET_START_LENGTH < search->tail_start;

		for (size_t length = is_deep ? SECRET_START_LENGTH : SHORTEST_SECRET;
		     length <= SECRET_START_LENGTH && length <= search->size - at; length++)
			if (finder->start_lengths[length])
				match_at(finder, length, &best);
		if (best.to > finder->reached) {
			*PUSH(search->arena, search->found) = best;
			finder->reached = best.to;
		}
	}
}

/* Only where a value could show: the record names each in `env` anyway. */
void find_known_values(struct search *search, secrets known)
{
	struct finder finder = { search };
	size_t longest = 0;

	if (!known.n)
		return;
	finder.sorted = sorted_once_each(search->arena, known);
	EACH(secret, known) {
		finder.start_lengths[secret->length < SECRET_START_LENGTH ? secret->length
									  : SECRET_START_LENGTH] =
			true;
		longest = secret->length > longest ? secret->length : longest;
	}
	search_range(&finder, 0, search->head_end);
	/* One that starts in the cut can end in the tail. */
	search_range(&finder,
		     search->tail_start - search->head_end > longest ? search->tail_start - longest
								     : search->head_end,
		     search->size);
}
