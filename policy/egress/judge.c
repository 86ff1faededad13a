/* For the worker, the dialer and gangway-config. Names, methods and paths are a sandbox's own. */
#include "policy/egress/judge.h"

#include "policy/names.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

/* Some servers decode a path more than once. One that still changes after this many is refused. */
#define MOST_DECODINGS 3

/* 0 if it does not match. An exact name beats every wildcard, and a longer wildcard a shorter. */
static size_t closeness(const char *pattern, const char *host)
{
	if (*pattern != '*')
		return streq(pattern, host) ? SIZE_MAX : 0;
	return text_ends_with(host, pattern + 1) ? strlen(pattern) : 0;
}

static const char *deciding_pattern(egress_rules rules, const char *host)
{
	const char *best = NULL;

	EACH(rule, rules)
		EACH(pattern, rule->hosts)
			if (closeness(*pattern, host) > (best ? closeness(best, host) : 0))
				best = *pattern;
	return best;
}

bool egress_rule_has_port(const struct egress_rule *rule, uint32_t port)
{
	EACH(text, rule->ports)
		if (strtoul(*text, NULL, 10) == port)
			return true;
	return false;
}

static bool applies(const struct egress_rule *rule, const char *pattern, uint32_t port)
{
	return pattern && strings_have(rule->hosts, pattern) &&
	       (!port || egress_rule_has_port(rule, port));
}

enum refusal egress_judge_host(egress_rules rules, const char *host, uint32_t port)
{
	const char *pattern = deciding_pattern(rules, host);

	EACH(rule, rules)
		if (applies(rule, pattern, port))
			return REFUSAL_NONE;
	return pattern ? REFUSAL_PORT : REFUSAL_HOST;
}

bool egress_is_on_request(strings patterns, const char *host)
{
	char usual[MAX_HOST_LENGTH + 1];

	if (!egress_host_normalise(host, strlen(host), usual) || !strchr(usual, '.') ||
	    text_ends_with(usual, ".internal"))
		return false;
	EACH(pattern, patterns)
		if (closeness(*pattern, usual))
			return true;
	return false;
}

bool egress_names_exactly(egress_rules rules, const char *host)
{
	const char *pattern = deciding_pattern(rules, host);

	return pattern && *pattern != '*';
}

bool egress_rule_restricts(const struct egress_rule *rule)
{
	return rule->methods.n || rule->paths.n || rule->repos.n;
}

bool egress_needs_requests(egress_rules rules, const char *host, uint32_t port)
{
	const char *pattern = deciding_pattern(rules, host);

	EACH(rule, rules)
		if (applies(rule, pattern, port) && !egress_rule_restricts(rule))
			return false;
	return true;
}

bool egress_opens_address(egress_rules rules, const char *host, uint32_t port,
			  const struct address *address)
{
	const char *pattern = deciding_pattern(rules, host);

	EACH(rule, rules)
		if (applies(rule, pattern, port) && address_is_opened(address, rule->addresses))
			return true;
	return false;
}

/* In place. Returns whether anything changed. A NUL, which ends a path for some, becomes a "/". */
static bool decode(char *path)
{
	char *out = path;
	const char *at = path;

	for (; *at; at++, out++) {
		*out = *at;
		if (*at == '%' && isxdigit((uint8_t)at[1]) && isxdigit((uint8_t)at[2])) {
			char byte = (char)strtoul((char[]){ at[1], at[2], 0 }, NULL, 16);

			*out = (char)(byte ? byte : '/');
			at += 2;
		}
	}
	*out = 0;
	return out != at;
}

bool egress_path_decode(char *path)
{
	for (int round = 0; decode(path); round++)
		if (round == MOST_DECODINGS)
			return false;
	return true;
}

/* Whether a server could take it for another path than the one that a pattern sees. */
static bool may_climb(const char *path)
{
	OWNED_ARENA struct arena arena = { 0 };
	char *rest = arena_string(&arena, path);

	if (!egress_path_decode(rest))
		return true;
	/* IIS has an encoding of its own, and old decoders read an overlong dot or slash. */
	if (strcasestr(rest, "%u") || strpbrk(rest, "\xc0\xc1"))
		return true;
	/* Windows also splits at a backslash, and Java servers drop what follows a semicolon. */
	while (rest) {
		const char *segment = strsep(&rest, "/\\;?#");

		if (strchr(segment, '.') && text_made_of(segment, ". \t\r\n"))
			return true;
	}
	return false;
}

/* Some server takes each of these for the end of a segment, or decodes it to one. */
static bool ends_segment(const char *at)
{
	static const char *const ends[] = { "/",   "\\",  ";",	 "%2f", "%5c",
					    "%25", "%00", "%3b", "%3f", "%23" };

	for (size_t i = 0; i < ARRAY_LEN(ends); i++)
		if (strncasecmp(at, ends[i], strlen(ends[i])) == 0)
			return true;
	return false;
}

/* A * is any text, and {name} one or more bytes of a segment. It never backtracks. */
static bool path_matches(const char *pattern, const char *path)
{
	OWNED_ARENA struct arena scratch = { 0 };
	size_t length = strlen(path);

	if (!strchr(pattern, '{'))
		return pattern_match(pattern, path);

	/* Whether the pattern so far matches the path up to each place. */
	bool *reached = arena_alloc(&scratch, length + 1);

	for (*reached = true; *pattern;
	     pattern += *pattern == '{' ? strcspn(pattern, "}") + 1 : 1) {
		bool before = reached[0];

		reached[0] &= *pattern == '*';
		for (size_t i = 1; i <= length; i++) {
			bool was = reached[i];

			if (*pattern == '*')
				reached[i] |= reached[i - 1];
			else if (*pattern == '{')
				reached[i] =
					(before || reached[i - 1]) && !ends_segment(path + i - 1);
			else
				reached[i] = before && path[i - 1] == *pattern;
			before = was;
		}
		if (*pattern == '{' && !strchr(pattern, '}'))
			return false;
	}
	return reached[length];
}

enum refusal egress_rule_judge(const struct egress_rule *rule, const char *method, const char *path)
{
	if (rule->methods.n && !strings_have(rule->methods, method))
		return REFUSAL_METHOD;
	EACH(pattern, rule->paths)
		if (path_matches(*pattern, path))
			return may_climb(path) ? REFUSAL_PATH : REFUSAL_NONE;
	return rule->paths.n ? REFUSAL_PATH : REFUSAL_NONE;
}

/* Of the rules that apply, the one that came nearest explains. */
enum refusal egress_judge_request(egress_rules rules, const char *host, uint32_t port,
				  const char *method, const char *path)
{
	const char *pattern = deciding_pattern(rules, host);
	enum refusal refusal = pattern ? REFUSAL_PORT : REFUSAL_HOST;

	EACH(rule, rules) {
		if (!applies(rule, pattern, port))
			continue;

		enum refusal own = egress_rule_judge(rule, method, path);

		if (!own)
			return REFUSAL_NONE;
		if (refusal != REFUSAL_PATH)
			refusal = own;
	}
	return refusal;
}
