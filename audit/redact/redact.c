/*
 * From the spans that the finders report to the words for the log. The caller controls the text,
 * and may be trying to have a command taken for a secret. That cannot be ruled out, so it is
 * marked.
 */
#include "audit/redact/spans.h"
#include "common/text.h"
#include "model/placeholder.h"

#include <stdlib.h>

/* Of the spans that have no mark of their own: under one mark, and in the cut. */
#define MOST_WITHIN 8
#define MOST_IN_THE_CUT 32

const char *const hiding_names[] = {
	[HIDING_CREDENTIAL] = "credential", [HIDING_NAMED] = "named",
	[HIDING_HEADER] = "header",	    [HIDING_TOKEN] = "token",
	[HIDING_PASSWORD] = "password",	    [HIDING_OVERLAP] = "overlap",
};

struct writer {
	struct search *search;
	struct redaction result;
	bool is_command, as_bytes;
	size_t at;	/* how much of the original has been dealt with */
	strings pieces; /* of the word under way */
	size_t length;	/* of those */
};

/* It is made to look like a token, and is no secret. */
static bool is_placeholder(const char *from, const char *to)
{
	const size_t length = strlen(PLACEHOLDER_MARK) + PLACEHOLDER_DIGITS;
	const char *digits =
		(size_t)(to - from) >= length ? text_after(to - length, PLACEHOLDER_MARK) : NULL;

	return digits && strspn(digits, HEX_DIGITS) >= PLACEHOLDER_DIGITS;
}

void span_add(struct search *search, const char *from, const char *to, enum hiding reason,
	      const char *name)
{
	const struct span span = { (size_t)(from - search->text), (size_t)(to - search->text),
				   reason, name };

	/* The launcher has hidden it already. */
	if (span.to - span.from == strlen(REDACTED) && text_after(from, REDACTED))
		return;
	if (reason != HIDING_CREDENTIAL && is_placeholder(from, to))
		return;
	if (span.from < search->head_end || span.to > search->tail_start ||
	    search->found_between++ < MOST_IN_THE_CUT)
		*PUSH(search->arena, search->found) = span;
}

/* By place, the longest first. */
static int in_order(const void *a, const void *b)
{
	const struct span *x = a, *y = b;

	if (x->from != y->from)
		return x->from < y->from ? -1 : 1;
	return x->to != y->to ? (x->to > y->to ? -1 : 1) : (int)x->reason - (int)y->reason;
}

static void put(struct writer *writer, const char *piece)
{
	strings_add(writer->search->arena, &writer->pieces, piece);
	writer->length += strlen(piece);
}

static void end_word(struct writer *writer)
{
	struct arena *arena = writer->search->arena;

	strings_add(arena, &writer->result.words, strings_join(arena, writer->pieces, ""));
	writer->pieces = (strings){ 0 };
	writer->length = 0;
}

static void copy_up_to(struct writer *writer, size_t to)
{
	struct arena *arena = writer->search->arena;

	while (writer->at < to) {
		const char *text = writer->search->text + writer->at;
		size_t size = strnlen(text, to - writer->at);

		put(writer, writer->as_bytes ? arena_copy(arena, text, size)
					     : text_valid(arena, text, size));
		writer->at += size;
		if (writer->at < to) {
			end_word(writer);
			writer->at++;
		}
	}
}

static struct omission here(const struct writer *writer, size_t from, size_t to)
{
	return (struct omission){ writer->search->text + from, to - from, writer->result.words.n,
				  writer->length };
}

/* Whether the word that follows this one is run. */
static bool leads_to_command(const char *word, size_t length)
{
	static const char *const leaders[] = {
		"!",	  ".",	   "if",   "then",   "else",	"elif",	   "while", "until", "do",
		"time",	  "exec",  "eval", "source", "command", "env",	   "sudo",  "nohup", "nice",
		"setsid", "xargs", "sh",   "bash",   "python",	"python3", "node",  "perl"
	};

	for (size_t i = 0; i < ARRAY_LEN(leaders); i++)
		if (strlen(leaders[i]) == length && memcmp(word, leaders[i], length) == 0)
			return true;
	return length &&
	       (*word == '-' ? word[length - 1] == 'c' : memchr(word, '=', length) != NULL);
}

/* Each span of a long text looks back. Beyond this it is suspect, since we do not know. */
#define LONGEST_LOOK_BACK (4 * KIB)

/* Where a shell looks for a command's name: at the start, or after an operator or such a word. */
static bool starts_command(const char *text, size_t at)
{
	const size_t nearest = at > LONGEST_LOOK_BACK ? at - LONGEST_LOOK_BACK : 0;
	bool apart = false;

	for (; at > nearest && (!text[at - 1] || is_one_of(text[at - 1], " \t'\"")); at--)
		apart |= (uint8_t)text[at - 1] <= ' ';
	if (at == nearest || is_one_of(text[at - 1], ";|&(\n`{"))
		return true;

	size_t from = at;

	while (apart && from > nearest && (uint8_t)text[from - 1] > ' ' &&
	       !is_one_of(text[from - 1], ";|&(`"))
		from--;
	if (from && from == nearest)
		return true;
	return apart && leads_to_command(text + from, at - from);
}

static bool is_active(char c)
{
	return !is_inert(c);
}

static bool is_suspect(const struct writer *writer, const struct span *span)
{
	const char *from = writer->search->text + span->from, *to = writer->search->text + span->to;
	bool could_name_a_program = to - from < 10 ||
				    (to - from < 20 && !has_any(from, to, is_digit)) ||
				    is_one_of(*from, "/.~-");

	return span->unconfirmed ||
	       (writer->is_command &&
		(has_any(from, to, is_active) || starts_command(writer->search->text, span->from) ||
		 (could_name_a_program && span->reason != HIDING_PASSWORD)));
}

static void account_for(struct writer *writer, const struct span *span, bool within)
{
	*PUSH(writer->search->arena, writer->result.hidden) = (struct hidden){
		here(writer, span->from, span->to),  span->reason, span->name,
		!within && is_suspect(writer, span), within,	   span->is_escaped
	};
}

/* Lists the spans that lie under a mark, each place once. */
static void account_within(struct writer *writer, const struct span *first, const struct span *end,
			   struct span last, size_t most)
{
	for (const struct span *span = first; span < end && most; span++) {
		if (span->from == last.from && span->to == last.to)
			continue;
		account_for(writer, span, true);
		last = *span;
		most--;
	}
}

/* The spans from `first` on that overlap are one. Returns the first that is not part of it. */
static const struct span *merge(const struct span *first, const struct span *end,
				struct span *merged)
{
	const struct span *span = first;

	for (*merged = *first; span < end && span->from < merged->to; span++) {
		if (span->to > merged->to)
			*merged = (struct span){ merged->from, span->to, HIDING_OVERLAP, NULL,
						 merged->unconfirmed };
		merged->unconfirmed |= span->unconfirmed;
	}
	return span;
}

/* Writes all up to `to`, which lies in no span. Returns the first span beyond. */
static const struct span *write_up_to(struct writer *writer, const struct span *span,
				      const struct span *end, size_t to)
{
	while (span < end && span->from < to) {
		struct span merged;
		const struct span *next = merge(span, end, &merged);

		copy_up_to(writer, merged.from);
		account_for(writer, &merged, false);
		account_within(writer, span, next, merged, MOST_WITHIN);
		put(writer, REDACTED);
		writer->at = merged.to;
		span = next;
	}
	copy_up_to(writer, to);
	return span;
}

/* A cut through a secret would leave a part of it, so the head and the tail grow to hold it. */
static void move_cut_off_spans(struct search *search, const struct span *end)
{
	for (const struct span *span = search->found.v; span < end;) {
		struct span merged;

		span = merge(span, end, &merged);
		if (merged.from < search->head_end && merged.to > search->head_end)
			search->head_end = merged.to;
		if (merged.from < search->tail_start && merged.to > search->tail_start)
			search->tail_start = merged.from;
	}
}

static const struct span *write_cut(struct writer *writer, const struct span *first,
				    const struct span *end)
{
	const struct search *search = writer->search;
	const struct span *span = first;
	struct omission *cut = &writer->result.cut;

	while (span < end && span->from < search->tail_start)
		span++;
	*cut = here(writer, search->head_end, search->tail_start);
	account_within(writer, first, span, (struct span){ 0 }, MOST_IN_THE_CUT);
	put(writer, arena_format(search->arena, "[cut: %zu bytes]", cut->length));
	if (memchr(cut->text, 0, cut->length))
		end_word(writer);
	writer->at = search->tail_start;
	return span;
}

static struct redaction write_all(struct writer *writer)
{
	struct search *search = writer->search;

	if (search->found.n)
		qsort(search->found.v, search->found.n, sizeof *search->found.v, in_order);
	else
		search->found.v = arena_alloc(search->arena, sizeof *search->found.v);

	const struct span *span = search->found.v, *end = span + search->found.n;

	move_cut_off_spans(search, end);
	if (search->head_end < search->tail_start)
		span = write_cut(writer, write_up_to(writer, span, end, search->head_end), end);
	write_up_to(writer, span, end, search->size);
	end_word(writer);
	writer->result.whole = search->text;
	writer->result.size = search->size;
	return writer->result;
}

static size_t start_of_character(const char *text, size_t at)
{
	for (int steps = 0; steps < 3 && at && (text[at] & 0xc0) == 0x80; steps++)
		at--;
	return at;
}

static struct search search_in(struct arena *arena, strings words, size_t room)
{
	size_t size = words.n - 1;

	EACH(word, words)
		size += strlen(*word);

	char *text = arena_alloc(arena, size), *out = text;
	struct search search = { arena, text, size, size, size };

	EACH(word, words)
		out = stpcpy(out, *word) + 1;
	if (size > room) {
		search.head_end = start_of_character(text, room - room / 4);
		search.tail_start = start_of_character(text, size - room / 4);
	}
	return search;
}

struct redaction redact(struct arena *arena, const struct redactor *redactor, strings words,
			size_t room, bool is_command)
{
	if (!words.n)
		return (struct redaction){ .whole = "" };

	struct search search = search_in(arena, words, room);

	find_known_values(&search, redactor->known);
	find_named_values(&search, redactor->listed_names);
	find_shapes(&search);
	find_url_passwords(&search);
	return write_all(&(struct writer){ &search, .is_command = is_command });
}

strings redact_values(struct arena *arena, secrets known, strings words)
{
	if (!words.n)
		return words;

	struct search search = search_in(arena, words, SIZE_MAX);

	find_known_values(&search, known);
	return write_all(&(struct writer){ &search, .as_bytes = true }).words;
}

const char *redact_first_value(struct arena *arena, secrets known, strings words)
{
	if (!words.n)
		return "";

	struct search search = search_in(arena, words, SIZE_MAX);

	find_known_values(&search, known);
	return search.found.n ? search.found.v->name : "";
}

bool redact_is_token(struct arena *arena, const char *text)
{
	struct search search = search_in(arena, (strings){ &text, 1 }, SIZE_MAX);

	find_shapes(&search);
	return search.found.n && search.found.v->to - search.found.v->from == search.size;
}
