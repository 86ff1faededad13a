/* It follows every way to match at once, so no pattern takes long. */
#include "transfer/glob.h"

#include "common/text.h"

/* A byte that begins no UTF-8 sequence is a character of its own. */
static size_t character_at(const char *text, size_t size, uint32_t *character)
{
	const size_t length = text_decode(text, size, character);

	if (!length)
		*character = 0x110000U + (uint8_t)*text;
	return length ? length : 1;
}

/* Reads one character, which a backslash may precede. NULL at the pattern's end. */
static const char *read_literal(const char *at, uint32_t *character)
{
	at += *at == '\\';
	return *at ? at + character_at(at, strnlen(at, 4), character) : NULL;
}

/* From its "[" on. Returns what follows it, or NULL if it is malformed. */
static const char *read_class(const char *at, uint32_t character, bool *has_it)
{
	const bool is_negated = *++at == '^';

	at += is_negated;
	*has_it = is_negated;
	if (*at == ']')
		return NULL;
	while (at && *at != ']') {
		uint32_t low = 0, high;

		at = read_literal(at, &low);
		high = low;
		if (at && *at == '-' && at[1] != ']')
			at = read_literal(at + 1, &high);
		if (high < low)
			return NULL;
		if (low <= character && character <= high)
			*has_it = !is_negated;
	}
	return at ? at + 1 : NULL;
}

/* Reads a piece that takes one character. Returns what follows it, or NULL if it is malformed. */
static const char *read_piece(const char *at, enum glob_dialect dialect, uint32_t character,
			      bool *takes_it)
{
	uint32_t literal = 0;

	if (*at == '[' && dialect != GLOB_VARIABLE)
		return read_class(at, character, takes_it);
	if (*at == '?') {
		*takes_it = character != '/' || dialect == GLOB_VARIABLE;
		return at + 1;
	}
	at = read_literal(at, &literal);
	*takes_it = literal == character;
	return at;
}

bool glob_is_valid(const char *pattern)
{
	while (pattern && *pattern)
		pattern = read_piece(pattern, GLOB_NAME, 0, &(bool){ false });
	return pattern != NULL;
}

enum stretch { WITHIN_A_NAME, WHOLE_NAMES, ANYTHING };

/* As in Docker, "**" takes whole names, except last, or first before plain text as in "**.log". */
static const char *read_stars(const char *pattern, const char *at, enum glob_dialect dialect,
			      enum stretch *stretch)
{
	*stretch = dialect == GLOB_VARIABLE ? ANYTHING : WITHIN_A_NAME;
	if (dialect != GLOB_PATH || at[1] != '*')
		return at + 1;

	const char *rest = at + 2 + (at[2] == '/');

	*stretch = !*rest || (at == pattern && at[2] != '/' && !strpbrk(rest, "*?[]\\"))
			   ? ANYTHING
			   : WHOLE_NAMES;
	return rest;
}

static void stretch_ends(enum stretch stretch, const char *text, size_t size, bool *ends)
{
	bool is_open = false;

	for (size_t at = 0; at < size;) {
		const bool is_slash = text[at] == '/';

		is_open = (is_open || ends[at]) && !(is_slash && stretch == WITHIN_A_NAME);
		at += character_at(text + at, size - at, &(uint32_t){ 0 });
		ends[at] |= is_open && (is_slash || stretch != WHOLE_NAMES);
	}
}

/* From the end, so that no end moves twice. Returns whether any is left. */
static bool move_ends(const char *piece, enum glob_dialect dialect, const char *text, size_t size,
		      bool *ends)
{
	bool any = false;

	ends[size] = false;
	for (size_t at = size; at--;) {
		uint32_t character;
		bool takes_it = false;

		if (!ends[at])
			continue;

		const size_t length = character_at(text + at, size - at, &character);

		ends[at] = false;
		if (read_piece(piece, dialect, character, &takes_it) && takes_it)
			any = ends[at + length] = true;
	}
	return any;
}

bool glob_try(const char *pattern, enum glob_dialect dialect, const char *text, size_t size,
	      bool *ends)
{
	bool could_go_on = false;

	memset(ends, 0, size + 1);
	*ends = true;
	for (const char *at = pattern; at && *at;) {
		enum stretch stretch;

		could_go_on |= ends[size];
		if (*at == '*') {
			at = read_stars(pattern, at, dialect, &stretch);
			stretch_ends(stretch, text, size, ends);
			could_go_on |= ends[size];
		} else if (move_ends(at, dialect, text, size, ends)) {
			at = read_piece(at, dialect, 0, &(bool){ false });
		} else {
			break;
		}
	}
	return could_go_on;
}

bool glob_matches(const char *pattern, enum glob_dialect dialect, const char *text, size_t size)
{
	OWNED_ARENA struct arena arena = { 0 };
	bool *ends = arena_alloc(&arena, size + 1);

	glob_try(pattern, dialect, text, size, ends);
	return ends[size];
}
