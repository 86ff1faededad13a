/* Tokens that their makers gave a prefix so that they can be found, and private keys. */
#include "audit/redact/spans.h"

#define ALPHANUMERIC LETTERS DIGITS
#define URL_SAFE ALPHANUMERIC "_-"
#define KEY_END "PRIVATE KEY"
#define LONGEST_KEY_LABEL 32

static const struct shape {
	const char *name, *prefix, *rest;
	size_t shortest;   /* of the rest */
	bool common_start; /* ordinary names start so too, so the rest must look random */
} shapes[] = {
	{ "github", "ghp_", ALPHANUMERIC "_", 20 },
	{ "github", "gho_", ALPHANUMERIC "_", 20 },
	{ "github", "ghu_", ALPHANUMERIC "_", 20 },
	{ "github", "ghs_", ALPHANUMERIC "_", 20 },
	{ "github", "ghr_", ALPHANUMERIC "_", 20 },
	{ "github", "github_pat_", ALPHANUMERIC "_", 30 },
	{ "gitlab", "glpat-", URL_SAFE ".", 20 },
	{ "anthropic", "sk-ant-", URL_SAFE, 20 },
	{ "openai", "sk-proj-", URL_SAFE, 20 },
	{ "openai", "sk-", URL_SAFE, 32, true },
	{ "huggingface", "hf_", ALPHANUMERIC, 30 },
	{ "npm", "npm_", ALPHANUMERIC, 30 },
	{ "pypi", "pypi-Ag", URL_SAFE, 40 },
	{ "docker", "dckr_pat_", URL_SAFE, 20 },
	{ "slack", "xoxb-", URL_SAFE, 20 },
	{ "slack", "xoxp-", URL_SAFE, 20 },
	{ "slack", "xapp-", URL_SAFE, 20, true },
	{ "aws", "AKIA", UPPER_CASE DIGITS, 16 },
	{ "aws", "ASIA", UPPER_CASE DIGITS, 16 },
	{ "google", "AIza", URL_SAFE, 35 },
	{ "stripe", "sk_live_", ALPHANUMERIC, 20 },
	{ "stripe", "rk_live_", ALPHANUMERIC, 20 },
	{ "jwt", "eyJ", URL_SAFE ".", 30 },
};

/* A header, claims and a signature. Other JSON in base64 starts the same. */
static bool is_web_token(const char *from, const char *to)
{
	const char *dot = memchr(from, '.', (size_t)(to - from));

	return dot && memchr(dot + 1, '.', (size_t)(to - dot - 1));
}

/* Returns how far it has looked, if anything starts here. */
static const char *take_token(struct search *search, const char *from)
{
	for (const struct shape *shape = shapes; shape < shapes + ARRAY_LEN(shapes); shape++) {
		const char *rest = *from == *shape->prefix ? text_after(from, shape->prefix) : NULL;

		if (!rest)
			continue;

		const char *end = rest + strspn(rest, shape->rest), *to = end;

		while (to > rest && to[-1] == '.')
			to--;
		if ((size_t)(to - rest) < shape->shortest)
			continue;
		if ((!shape->common_start || looks_random(rest, to, 0)) &&
		    (!streq(shape->name, "jwt") || is_web_token(from, to)))
			span_add(search, from, to, HIDING_TOKEN, shape->name);
		return end;
	}
	return NULL;
}

/* Past "-----BEGIN ... PRIVATE KEY-----" or its END, or NULL. */
static const char *past_key_line(const char *at, const char *start)
{
	const char *label = text_after(at, start);
	const char *end =
		label ? memmem(label, strnlen(label, LONGEST_KEY_LABEL), KEY_END, strlen(KEY_END))
		      : NULL;

	if (!end)
		return NULL;
	end += strlen(KEY_END);
	return text_after(text_after(end, " BLOCK") ? end + strlen(" BLOCK") : end,
			  "-----"); /* PGP's */
}

/* With both of its lines, so that the key's file has the same fingerprint. JSON spells "\n". */
static const char *take_private_key(struct search *search, const char *from)
{
	const char *body = past_key_line(from, "-----BEGIN ");
	const char *end = body;

	/* An encrypted one starts with lines such as "DEK-Info: AES-128-CBC,...". */
	while (end && *(end += strspn(end, ALPHANUMERIC "+/=\r\n\t \\:,.()")) == '-' &&
	       end[1] != '-')
		end++;

	const char *to = end ? past_key_line(end, "-----END ") : NULL;

	if (to)
		span_add(search, from, to, HIDING_TOKEN, "private-key");
	return to;
}

/* After a typed "\n" or "%3A" too, which end in a letter. */
static bool starts_word(const struct search *search, const char *at)
{
	size_t before = (size_t)(at - search->text);

	return !before || !(is_letter(at[-1]) || is_digit(at[-1])) ||
	       (before > 1 && at[-2] == '\\') || (before > 2 && at[-3] == '%');
}

void find_shapes(struct search *search)
{
	for (const char *at = search->text, *next; at < search->text + search->size;
	     at = next ? next : at + 1)
		next = *at == '-'				   ? take_private_key(search, at)
		       : is_letter(*at) && starts_word(search, at) ? take_token(search, at)
								   : NULL;
}
