/*
 * Finding what to hide, for redact.c. The text is a caller's own, of up to 4 MiB, with a NUL
 * between its words and one after it. So each finder takes time in proportion to the text, or has a
 * bound.
 */
#pragma once

#include "audit/redact/redact.h"

struct span {
	size_t from, to;
	enum hiding reason;
	const char *name;
	bool unconfirmed; /* it only starts like the value */
	bool is_escaped;  /* it stands in double quotes, where a backslash may be no part of it */
};

struct search {
	struct arena *arena;
	const char *text;
	size_t size;
	size_t head_end, tail_start; /* what lies between will be cut */
	LIST(struct span) found;
	size_t found_between;
};

void span_add(struct search *search, const char *from, const char *to, enum hiding reason,
	      const char *name);

static inline bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

static inline bool is_letter(char c)
{
	return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static inline bool is_lower_case(char c)
{
	return c >= 'a' && c <= 'z';
}

static inline bool is_capital(char c)
{
	return c >= 'A' && c <= 'Z';
}

static inline bool is_word_byte(char c)
{
	return is_letter(c) || is_digit(c) || c == '_';
}

static inline bool is_one_of(char c, const char *set)
{
	return c && strchr(set, c);
}

/* Whether a shell would take this byte as part of a word, and do nothing else with it. */
static inline bool is_inert(char c)
{
	return (uint8_t)c > ' ' && !strchr(";|&$`<>(){}'\"\\", c);
}

static inline bool has_any(const char *from, const char *to, bool (*test)(char c))
{
	while (from < to && !test(*from))
		from++;
	return from < to;
}

/* Words, numbers and paths seldom mix letters and digits. */
static inline bool looks_random(const char *from, const char *to, size_t shortest)
{
	return (size_t)(to - from) >= shortest && has_any(from, to, is_digit) &&
	       has_any(from, to, is_letter);
}

/* known.c: the values that were forwarded. */
void find_known_values(struct search *search, secrets known);
/* named.c: what follows a credential's name, or an Authorization header. */
void find_named_values(struct search *search, strings listed_names);
/* shapes.c: tokens and keys in a well-known form. */
void find_shapes(struct search *search);
/* urls.c */
void find_url_passwords(struct search *search);
