/*
 * Passwords in URLs. People do not escape them, so one may hold '/', '?' or '@'. But an '@' in a
 * path or a query is common too, and hiding up to that would name the wrong host.
 */
#include "audit/redact/spans.h"

#include <strings.h>

#define SHORTEST_TOKEN 16
#define QUOTE_REACH 256

static const char *first_of(const char *from, const char *to, const char *set)
{
	while (from < to && !strchr(set, *from))
		from++;
	return from;
}

static const char *last_at_sign(const char *from, const char *to)
{
	return memrchr(from, '@', (size_t)(to - from));
}

/* $NAME and ${NAME} say where a secret is, and are none. So do {name} and <name>. */
static bool is_reference(const char *from, const char *to)
{
	const char *name = from + strspn(from, "${<");

	/* $ecret99 is more likely a password than a variable. */
	if (name == from || (name == from + 1 && *from == '$' && has_any(name, to, is_lower_case) &&
			     has_any(name, to, is_digit)))
		return false;
	while (name < to && (is_word_byte(*name) || is_one_of(*name, "}>")))
		name++;
	return name == to;
}

static bool is_port(const char *from, const char *to)
{
	return from + strspn(from, DIGITS) >= to || is_reference(from, to);
}

/* The '@' that ends a password with '/', '?' or '#' in it, or NULL. `end` is the first of those. */
static const char *end_of_odd_password(const char *from, const char *colon, const char *end,
				       const char *to)
{
	const char *at = first_of(end, to, "@");

	/* [::1]:80/a@b, host:80/a@b, and git@host:org/repo@v1 have no password. */
	if (at == to || *from == '[' || is_port(colon + 1, end) || last_at_sign(from, colon))
		return NULL;
	return last_at_sign(at, first_of(at, to, "/?#"));
}

static void take_password(struct search *search, const char *from, const char *to, bool web)
{
	const char *end = first_of(from, to, "/?#"), *colon = first_of(from, end, ":"),
		   *at = last_at_sign(from, end);

	if (at && at < colon) {
		/* On the web, a token often stands in the place of the user's name. */
		if (web && looks_random(from, at, SHORTEST_TOKEN) && !is_reference(from, at))
			span_add(search, from, at, HIDING_PASSWORD, NULL);
		return;
	}
	if (!at && colon < end)
		at = end_of_odd_password(from, colon, end, to);
	/* docker://image:tag@sha256:... */
	if (at && at > colon + 1 && !is_reference(colon + 1, at) && !text_after(at, "@sha256:"))
		span_add(search, colon + 1, at, HIDING_PASSWORD, NULL);
}

static bool is_web(const struct search *search, const char *scheme_end)
{
	scheme_end -= scheme_end > search->text && (scheme_end[-1] | 0x20) == 's';
	return scheme_end - search->text >= 4 && strncasecmp(scheme_end - 4, "http", 4) == 0;
}

/* A quote ends a URL only if it may have been opened before. Otherwise it is part of it. */
static bool closes_quote(const struct search *search, const char *url, char c)
{
	size_t reach = (size_t)number_min(url - search->text, QUOTE_REACH);

	return is_one_of(c, "'\"") && memrchr(url - reach, c, reach);
}

void find_url_passwords(struct search *search)
{
	const char *end = search->text + search->size;

	for (const char *at = search->text, *to; (at = memmem(at, (size_t)(end - at), "://", 3));
	     at = to) {
		for (to = at + 3; (uint8_t)*to > ' ' && !closes_quote(search, at, *to) &&
				  !text_after(to, "://");)
			to++;
		take_password(search, at + 3, to, is_web(search, at));
	}
}
