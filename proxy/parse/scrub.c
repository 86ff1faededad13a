/* Some hosts quote a credential in an error, and a sandbox can have others echo its own text. */
#include "proxy/parse/scrub.h"

#include "common/base64.h"
#include "common/text.h"

#include <ctype.h>
#include <stdlib.h>

#define BASE64 UPPER_CASE LOWER_CASE DIGITS "+/"
#define MOST_TELLING 4
#define LONGEST_SPELLING (sizeof "\\u0000" - 1) /* of one byte */

/* The two alphabets of base64 differ in these. */
static char in_first_alphabet(char letter)
{
	return (char)(letter == '-' ? '+' : letter == '_' ? '/' : letter);
}

/* -1 if it is no letter of base64. */
static int base64_bits(char letter)
{
	const char *found = letter ? strchr(BASE64, in_first_alphabet(letter)) : NULL;

	return found ? (int)strcspn(BASE64, (char[]){ *found, 0 }) : -1;
}

static void add_form(struct arena *arena, struct scrub *scrub, struct scrub_form form)
{
	*PUSH(arena, scrub->forms) = form;
	for (int byte = 0; byte <= UINT8_MAX; byte++)
		scrub->starts[byte] |=
			byte == '%' || byte == '\\' || (char)byte == *form.text ||
			(form.is_base64 && in_first_alphabet((char)byte) == *form.text);
	if (LONGEST_SPELLING * form.length > scrub->longest)
		scrub->longest = LONGEST_SPELLING * form.length;
}

static const char *encoded_after(struct arena *arena, size_t zeros, const char *text)
{
	char *padded = arena_alloc(arena, zeros + strlen(text));

	memcpy(padded + zeros, text, strlen(text) + 1);
	return base64_encode(arena, padded, zeros + strlen(text), sodium_base64_VARIANT_ORIGINAL);
}

static void add_base64(struct arena *arena, struct scrub *scrub, const char *value,
		       const char *stand_in, size_t place)
{
	size_t first_bit = 8 * place, end_bit = first_bit + 8 * strlen(value);
	size_t first = (first_bit + 5) / 6, end = end_bit / 6;
	const char *other = encoded_after(arena, place, stand_in);
	struct scrub_form form = { encoded_after(arena, place, value) + first, other + first,
				   end - first, true };

	form.edge_masks[0] = (uint8_t)((1U << (6 * first - first_bit)) - 1);
	form.edge_masks[1] = (uint8_t)(0x3f & ~(0x3fU >> end_bit % 6));
	form.edge_bits[0] = (uint8_t)(first ? base64_bits(other[first - 1]) : 0);
	form.edge_bits[1] = (uint8_t)base64_bits(other[end]);
	add_form(arena, scrub, form);
}

/* JSON can spell a character beyond ASCII by its number, in UTF-16, in either case. */
static void add_numbered(struct arena *arena, struct scrub *scrub, const char *value,
			 bool in_capitals)
{
	struct wire text = wire_writer(arena, strlen(value));

	for (size_t size; *value; value += size) {
		uint32_t point = 0;

		size = text_decode(value, strlen(value), &point);
		if (size < 2) {
			wire_append(&text, value, size = 1);
			continue;
		}

		const uint32_t units[] = { point > 0xffff ? 0xd7c0 + (point >> 10) : point,
					   0xdc00 + (point & 0x3ff) };

		for (size_t i = 0; i < (point > 0xffff ? 2 : 1); i++)
			wire_append(
				&text,
				arena_format(arena, in_capitals ? "\\u%04X" : "\\u%04x", units[i]),
				LONGEST_SPELLING);
	}
	add_form(arena, scrub,
		 (struct scrub_form){ arena_copy(arena, text.data, text.at),
				      memset(arena_alloc(arena, text.at), '*', text.at), text.at });
}

static bool is_ascii(const char *text)
{
	while (*text && !(*text & 0x80))
		text++;
	return !*text;
}

void scrub_add(struct arena *arena, struct scrub *scrub, const char *value, const char *stand_in,
	       bool is_administrators)
{
	size_t first = scrub->forms.n;

	if (strlen(value) < SHORTEST_SCRUBBED)
		return;
	if (!scrub->forms.n) {
		scrub->held = wire_writer(arena, KIB);
		scrub->clean = wire_writer(arena, KIB);
	}
	add_form(arena, scrub,
		 (struct scrub_form){ arena_string(arena, value), arena_string(arena, stand_in),
				      strlen(value) });
	for (size_t place = 0; place < 3; place++)
		add_base64(arena, scrub, value, stand_in, place);
	for (int in_capitals = 0; in_capitals <= 1 && !is_ascii(value); in_capitals++)
		add_numbered(arena, scrub, value, in_capitals);
	for (size_t i = first; i < scrub->forms.n; i++)
		scrub->forms.v[i].is_administrators = is_administrators;
	scrub->any_is_administrators |= is_administrators;
	scrub->any_has_space |= strchr(value, ' ') != NULL;
}

static bool is_byte_of(const struct scrub_form *form, size_t index, char byte)
{
	return form->text[index] == (form->is_base64 ? in_first_alphabet(byte) : byte);
}

/*
 * How many bytes here spell that byte of the form, as it is or as a URL or JSON escapes it; or 0.
 */
static size_t spelling_at(const struct scrub_form *form, size_t index, const char *at, size_t left)
{
	size_t prefix = left >= 3 && *at == '%'			   ? 1
			: left >= 6 && memcmp(at, "\\u00", 4) == 0 ? 4
								   : 0;

	if (prefix && isxdigit((uint8_t)at[prefix]) && isxdigit((uint8_t)at[prefix + 1]) &&
	    is_byte_of(form, index,
		       (char)strtoul((char[]){ at[prefix], at[prefix + 1], 0 }, NULL, 16)))
		return prefix + 2;
	if (left >= 2 && *at == '\\' && at[1] && strchr("/\"\\", at[1]) &&
	    is_byte_of(form, index, at[1]))
		return 2;
	return left && (is_byte_of(form, index, *at) || (*at == '+' && form->text[index] == ' '));
}

/* The size of a line's end here, as it is or as JSON escapes it; or 0. Base64 is often wrapped. */
static size_t line_end_at(const char *at, size_t left)
{
	static const char *const ends[] = { "\n", "\r\n", "\\n", "\\r\\n" };

	for (size_t i = 0; i < ARRAY_LEN(ends); i++)
		if (left >= strlen(ends[i]) && memcmp(at, ends[i], strlen(ends[i])) == 0)
			return strlen(ends[i]);
	return 0;
}

/*
 * The size of the form's spelling here, or 0. With `copy`, the stand-in is written there, spelled
 * alike.
 */
static size_t match(const struct scrub_form *form, const char *at, size_t left, char *copy)
{
	size_t used = 0;

	/* A value may itself hold what looks like an escape. */
	if (left >= form->length && memcmp(at, form->text, form->length) == 0) {
		if (copy)
			memcpy(copy, form->stand_in, form->length);
		return form->length;
	}
	for (size_t i = 0, size; i < form->length; i++, used += size) {
		used += i && form->is_base64 ? line_end_at(at + used, left - used) : 0;
		if (!(size = spelling_at(form, i, at + used, left - used)))
			return 0;
		if (copy && size <= 2) {
			memset(copy + used, form->stand_in[i], size);
		} else if (copy) {
			copy[used + size - 2] = HEX_DIGITS[form->stand_in[i] >> 4 & 0xf];
			copy[used + size - 1] = HEX_DIGITS[form->stand_in[i] & 0xf];
		}
	}
	return used;
}

static void mend_edge(const struct scrub_form *form, int side, char *letter)
{
	int bits = base64_bits(*letter), mask = form->edge_masks[side];

	if (mask && bits >= 0)
		*letter = BASE64[(bits & ~mask) | (form->edge_bits[side] & mask)];
}

/* Each is looked for in the original, so that overwriting one cannot break another's match. */
static void overwrite_some(const struct scrub *scrub, bool administrators, const char *original,
			   char *copy, size_t size)
{
	for (size_t at = 0; at < size; at++) {
		if (!scrub->starts[(uint8_t)original[at]])
			continue;
		EACH(form, scrub->forms) {
			size_t length = form->is_administrators == administrators
						? match(form, original + at, size - at, NULL)
						: 0;

			if (!length)
				continue;
			match(form, original + at, size - at, copy + at);
			if (at)
				mend_edge(form, 0, copy + at - 1);
			if (at + length < size)
				mend_edge(form, 1, copy + at + length);
		}
	}
}

/*
 * The administrator's values go first. A caller could otherwise give the start of one as their own
 * value, and see from the stars around it whether the guess was right.
 */
static void overwrite(const struct scrub *scrub, bool administrators, char *text, size_t size)
{
	OWNED_ARENA struct arena scratch = { 0 };

	if (!administrators || scrub->any_is_administrators)
		overwrite_some(scrub, administrators, arena_copy(&scratch, text, size), text, size);
}

void scrub_text(const struct scrub *scrub, char *text, size_t size)
{
	if (!scrub->forms.n)
		return;
	overwrite(scrub, true, text, size);
	overwrite(scrub, false, text, size);
}

/* One line's end after a letter of base64 may be a wrap. An empty line is none. */
static bool may_be_a_wrap(const char *text, size_t at)
{
	at -= at && text[at] == '\n' && text[at - 1] == '\r';
	return at && (text[at] == '\n' || text[at] == '\r') && base64_bits(text[at - 1]) >= 0;
}

/* No value holds a control character, so only what follows the last, but for wraps, can begin one.
 */
static size_t open_end(const struct scrub *scrub, const char *text, size_t whole)
{
	const uint8_t *end = (const uint8_t *)text + whole;
	size_t size = 0;

	while (size < whole && size + 1 < scrub->longest &&
	       (*(end - size - 1) >= (scrub->any_has_space ? ' ' : '!') ||
		may_be_a_wrap(text, whole - size - 1)))
		size++;
	return size;
}

enum likeness { UNLIKE, TOO_SHORT_TO_TELL, BEGINS_ALIKE };

/*
 * A sandbox could have its guesses echoed, and watch what is kept back. So only a value's first few
 * bytes count, which are mostly the prefix of its kind, and nothing can be learned of the others.
 */
static enum likeness likeness_at(const struct scrub_form *form, const char *at, size_t left)
{
	size_t telling = (size_t)number_min(MOST_TELLING, (int64_t)form->length / 4), used = 0;
	size_t whole = match(form, at, left, NULL);

	/* It has been overwritten. In base64, the next letter still holds some of its bits. */
	if (whole && (whole < left || !form->is_base64))
		return UNLIKE;
	for (size_t i = 0, size; i < telling; i++, used += size) {
		used += i && form->is_base64 ? line_end_at(at + used, left - used) : 0;
		if (!(size = spelling_at(form, i, at + used, left - used)))
			return used == left || (left - used < LONGEST_SPELLING &&
						strchr("%\\\r", at[used]))
				       ? TOO_SHORT_TO_TELL
				       : UNLIKE;
	}
	return BEGINS_ALIKE;
}

/* How far the text can be passed on, for one kind of value. Sets `awaits_pause`. */
static size_t safe_end(struct scrub *scrub, bool administrators, const char *text, size_t size,
		       enum scrub_moment moment)
{
	for (size_t at = size - open_end(scrub, text, size); at < size && moment != SCRUB_AT_END;
	     at++) {
		enum likeness most = UNLIKE;

		EACH(form, scrub->forms) {
			enum likeness own = form->is_administrators == administrators &&
							    scrub->starts[(uint8_t)text[at]]
						    ? likeness_at(form, text + at, size - at)
						    : UNLIKE;

			most = own > most ? own : most;
		}
		if (most == UNLIKE || (most == TOO_SHORT_TO_TELL && moment == SCRUB_PAUSED))
			continue;
		scrub->awaits_pause |= most == TOO_SHORT_TO_TELL;
		/* The letter before it too, for base64. */
		return at > scrub->passed ? at - (base64_bits(text[at - 1]) >= 0) : scrub->passed;
	}
	return size;
}

bool scrub_awaits_pause(const struct scrub *scrub)
{
	return scrub->awaits_pause;
}

const char *scrub_stream(struct scrub *scrub, const char *data, size_t *size,
			 enum scrub_moment moment)
{
	struct wire *held = &scrub->held;

	if (!scrub->forms.n)
		return data;
	/* Of what has gone, enough stays to find a value that began there. */
	size_t forgotten = scrub->passed > scrub->longest ? scrub->passed - scrub->longest : 0;
	size_t from = scrub->passed -= forgotten;

	held->at -= forgotten;
	memmove(held->data, held->data + forgotten, held->at);
	wire_append(held, data, *size);
	scrub->clean.at = 0;
	wire_append(&scrub->clean, held->data, held->at);
	scrub->awaits_pause = false;

	/*
	 * What is kept back can be watched too, so the caller's values never meet the
	 * administrator's.
	 */
	char *clean = (char *)scrub->clean.data;
	size_t known = safe_end(scrub, true, clean, held->at, moment);

	overwrite(scrub, true, clean, held->at);
	scrub->passed = safe_end(scrub, false, clean, known, moment);
	overwrite(scrub, false, clean, known);
	*size = scrub->passed - from;
	return (const char *)scrub->clean.data + from;
}
