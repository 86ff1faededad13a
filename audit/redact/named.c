/*
 * Values that are typed after a name: NAME=VALUE, "name": "value", --name VALUE, and headers. After
 * a name that the policy lists, any word is a secret. After one that only sounds secret, the word
 * must look like one too, since programs are full of `key=` and `token:`.
 */
#include "audit/redact/spans.h"
#include "policy/names.h"

#include <strings.h>

#define LONGEST_NAME 255
/* A value is judged by this much, so that no byte is looked at for more than a few names. */
#define JUDGED_LENGTH 64
#define LONGEST_QUOTED (4 * KIB)
#define AWS_KEY_LENGTH 40
#define LOOK_BACK 256
#define SHORTEST_KEY 8

enum certainty { NO_SECRET, IF_LONG_AND_RANDOM, IF_RANDOM, ANY_WORD };

/* What stands around a value, and so says how far it may reach. */
struct setting {
	char opened;	 /* a quote that came just before the name */
	char quote;	 /* one that is known to enclose the value */
	bool has_commas; /* the name begins a shell's word, which a comma does not end */
	enum { IN_TEXT, IN_ARGUMENT, IN_ENVIRONMENT } place;
};

static bool is_name_byte(char c)
{
	return is_word_byte(c) || c == '-';
}

static const char *past_blanks(const char *at)
{
	return at + strspn(at, " \t");
}

/* By its last word: KEY_PATH and token_count hold no secret. */
static enum certainty certainty_of(const char *name, strings listed)
{
	const char *word = name + strlen(name);

	if (strings_have(listed, name))
		return ANY_WORD;
	while (word > name && word[-1] != '_' && word[-1] != '-')
		word--;
	if (name_ends_in_password(name) && !text_after(name, "--no-") &&
	    !text_after(name, "--ask-"))
		return ANY_WORD;
	if (!name_has_secret_word(word))
		return NO_SECRET;
	return strncasecmp(word, "key", strlen("key")) == 0 ? IF_LONG_AND_RANDOM : IF_RANDOM;
}

static const char *end_of_word(const char *from, size_t most)
{
	const char *to = from;

	while ((size_t)(to - from) < most && is_inert(*to) && *to != ',')
		to++;
	return to;
}

/* A value goes on past a comma, unless another NAME=VALUE follows that. */
static const char *end_of_list(const char *from, size_t most)
{
	const char *to = end_of_word(from, most);

	while ((size_t)(to - from) < most && *to == ',' && is_inert(to[1])) {
		const char *sign = to + 1;

		while (is_name_byte(*sign))
			sign++;
		if (sign > to + 1 && *sign == '=' && sign[1] != '=' && sign[1])
			break;
		to = end_of_word(to + 1, most - (size_t)(to + 1 - from));
	}
	return to;
}

/* In double quotes. */
static bool is_escape(const char *at)
{
	return *at == '\\' && at[1] && at[1] != '\n';
}

/* Where a quoted value ends, or NULL if it is left open or the shell would run something in it. */
static const char *end_of_quoted(const char *from, char quote, bool escaped)
{
	const char *to = from;

	while ((size_t)(to - from) < LONGEST_QUOTED && *to && *to != quote && *to != '\n' &&
	       (quote == '\'' || !is_one_of(*to, "$`\\") || (!escaped && is_escape(to))))
		to += quote == '"' && *to == '\\' ? 2 : 1;
	return *to == quote || (escaped && *to == '\\' && to[1] == quote) ? to : NULL;
}

/* Where an argument's value ends, or NULL if it may be a script after all. */
static const char *end_of_argument(const char *from, struct setting setting)
{
	const char *to = from + strcspn(from, setting.place == IN_ENVIRONMENT ? "" : " \t\n");

	return setting.place == IN_ENVIRONMENT || (!*to && is_inert(*from)) ? to : NULL;
}

static bool is_blank(char c)
{
	return (uint8_t)c <= ' ';
}

static bool is_no_base64(char c)
{
	return !is_one_of(c, LETTERS DIGITS "+/=");
}

/* As an AWS key is, which may start with a slash like a path. */
static bool is_long_base64(const char *from, const char *to)
{
	return to - from >= AWS_KEY_LENGTH && !has_any(from, to, is_no_base64) &&
	       has_any(from, to, is_capital) && has_any(from, to, is_lower_case);
}

/* $NAME, ${NAME} and $(command) say where a secret is. */
static bool is_reference(const char *from, const char *to)
{
	return *from == '$' && (is_one_of(from[1], "{(") ||
				from + 1 + strspn(from + 1, UPPER_CASE "_" DIGITS) >= to);
}

static bool is_symbol(char c)
{
	return is_one_of(c, "&$!#%^*;|<>");
}

static bool has_more_settings(const char *from, const char *to)
{
	const char *equals = memchr(from, '=', (size_t)(to - from));

	return equals && to - equals > 2; /* base64 has '=' only at its end */
}

/* In quotes, a word with symbols in it is a secret even if it is short or has no digit. */
static bool has_symbols(const char *from, const char *to)
{
	return to - from > 2 && !is_one_of(*from, "/~.-*[<") && has_any(from, to, is_symbol) &&
	       !has_any(from, to, is_blank) && !has_more_settings(from, to);
}

static bool fits(enum certainty certainty, const char *from, const char *to)
{
	if (certainty == ANY_WORD)
		return to - from >= SHORTEST_SECRET;
	if (is_long_base64(from, to))
		return true;
	/* A path, an option, a call, or more settings. */
	if (is_one_of(*from, "/~.-") || *to == '(' || memmem(from, (size_t)(to - from), "://", 3) ||
	    has_more_settings(from, to))
		return false;
	return looks_random(from, to, certainty == IF_RANDOM ? 8 : 20);
}

/* The quote before a value that starts with an operator may be a closing one, as in 'a b=';ls. */
static bool may_begin_quoted(const struct search *search, const char *from, char quote)
{
	size_t quotes = 0;

	if (is_inert(*from) || is_blank(*from) || *from == quote)
		return is_inert(*from);
	for (const char *at = from - 1; at >= search->text && *at && from - at < LOOK_BACK; at--)
		quotes += *at == quote;
	return quotes % 2 == 1;
}

/* Of the value in 'NAME=VALUE', unless that is a script or a form's data. */
static const char *end_of_quoted_word(const char *from, char quote)
{
	const char *to = *from == quote ? NULL : end_of_quoted(from, quote, false);

	return to && !has_any(from, to, is_blank) && !has_more_settings(from, to) ? to : NULL;
}

/* Returns where it ends, or NULL. */
static const char *take_value(struct search *search, const char *from, struct setting setting,
			      enum certainty certainty, enum hiding reason, const char *name)
{
	const char *(*end_of)(const char *, size_t) =
		setting.has_commas ? end_of_list : end_of_word;
	bool escaped = from[0] == '\\' && from[1] == '"';
	const char *to = NULL;

	from += escaped;
	if (is_one_of(*from, "'\"") && *from != setting.opened)
		setting.quote = *from++;
	if (setting.quote)
		to = may_begin_quoted(search, from, setting.quote)
			     ? end_of_quoted(from, setting.quote, escaped)
			     : NULL;
	else if (setting.place != IN_TEXT)
		to = end_of_argument(from, setting);
	else if (setting.opened && (to = end_of_quoted_word(from, setting.opened)))
		setting.quote = setting.opened;
	if (to && setting.quote && is_reference(from, to))
		return NULL;

	/* Prose is quoted too, so what has blanks is judged by its first word. */
	bool whole_fits =
		to && (certainty == ANY_WORD || !has_any(from, to, is_blank)) &&
		(fits(certainty, from, to) || (certainty >= IF_RANDOM && has_symbols(from, to)));

	if (!whole_fits && !fits(certainty, from, end_of_word(from, JUDGED_LENGTH)) &&
	    !fits(certainty, from, end_of(from, JUDGED_LENGTH)))
		return NULL;
	/* An argument may go on with more settings, as a form's data does. */
	if (!to || (!whole_fits && !setting.quote && setting.place == IN_ARGUMENT))
		to = end_of(from, SIZE_MAX);
	span_add(search, from, to, reason, name ? arena_string(search->arena, name) : NULL);
	if (setting.quote == '"' && search->found.n &&
	    search->text + search->found.v[search->found.n - 1].from == from)
		search->found.v[search->found.n - 1].is_escaped = true;
	return to;
}

/* A command that lacks its quotes has each word of a header as an argument. */
static const char *past_gap(const struct search *search, const char *at)
{
	return past_blanks(at + (!*at && at < search->text + search->size));
}

/* The scheme stays, and says what kind of credential it was. */
static const char *take_authorization(struct search *search, const char *from)
{
	static const char *const schemes[] = { "Bearer", "Basic", "token", "Bot", "ApiKey" };
	const struct setting plain = { 0 };

	from += strspn(from, "'\"\\");
	for (size_t i = 0; i < ARRAY_LEN(schemes); i++) {
		size_t length = strlen(schemes[i]);

		if (strncasecmp(from, schemes[i], length) != 0 || !is_blank(from[length]))
			continue;
		from = past_gap(search, from + length);
		return is_inert(*from)
			       ? take_value(search, from, plain, ANY_WORD, HIDING_HEADER, NULL)
			       : NULL;
	}
	return take_value(search, from, plain, IF_RANDOM, HIDING_HEADER, NULL);
}

/* "a=1; b=2". All of it is hidden, and each value is listed, since people trace either. */
static const char *take_cookies(struct search *search, const char *from)
{
	const char *to = from += strspn(from, "'\"\\ ");

	for (const char *name = from;; name = past_blanks(to + 1)) {
		const char *value = name + strspn(name, LETTERS DIGITS "_-.");

		/* First, or each "Cookie:" of a long word would be a search to its end. */
		if (value == name || *value != '=')
			break;

		const char *end = end_of_list(value++, SIZE_MAX);

		if (end == value)
			break;
		span_add(search, value, to = end, HIDING_HEADER, "cookie");
		if (*to != ';')
			break;
	}
	if (to == from)
		return NULL;
	span_add(search, from, to, HIDING_HEADER, "cookie");
	return to;
}

/* Whether a word of the same command, not far before, starts with this program's name. */
static bool follows_program(const struct search *search, const char *option, const char *program)
{
	for (const char *at = option; at-- > search->text && option - at < LOOK_BACK;) {
		if (is_one_of(*at, ";|") || (*at == '\n' && at > search->text && at[-1] != '\\') ||
		    text_after(at, "&&"))
			return false;
		if (text_after(at, program) && (at == search->text || !is_name_byte(at[-1])))
			return true;
	}
	return false;
}

/*
 * -u USER:PASSWORD, and -u KEY: as some APIs have it. To other programs than curl it is USER:GROUP.
 */
static const char *take_login(struct search *search, const char *option, const char *from)
{
	struct setting setting = { .place = from[-1] ? IN_TEXT : IN_ARGUMENT };
	enum certainty certainty = follows_program(search, option, "curl") ? ANY_WORD : IF_RANDOM;

	if (is_one_of(*from, "'\""))
		setting.quote = *from++;

	const char *colon = memchr(from, ':', (size_t)(end_of_word(from, LOOK_BACK) - from));

	if (!colon)
		return NULL;
	if (!is_blank(colon[1]) && colon[1] != setting.quote)
		return is_inert(colon[1]) || setting.quote
			       ? take_value(search, colon + 1, setting, certainty, HIDING_PASSWORD,
					    NULL)
			       : NULL;
	if (colon - from < SHORTEST_KEY || !fits(certainty, from, colon))
		return NULL;
	span_add(search, from, colon, HIDING_PASSWORD, NULL);
	return colon;
}

/* The short options that take a secret, each in its own program only. */
static const char *take_after_option(struct search *search, const char *option)
{
	static const struct {
		const char *program;
		char letter;
		bool may_be_apart;
	} options[] = { { "mysql", 'p' },	{ "mariadb", 'p' },	{ "sshpass", 'p', true },
			{ "login", 'p', true }, { "mongo", 'p', true }, { "redis-cli", 'a', true },
			{ "curl", 'b', true },	{ "curl", 'u' } };
	bool is_apart = option[1] && is_blank(option[2]);
	const char *from = is_apart ? past_gap(search, option + 2) : option + 2;

	for (size_t i = 0; i < ARRAY_LEN(options); i++) {
		if (option[1] != options[i].letter || (is_apart && !options[i].may_be_apart) ||
		    *from == '-' || !follows_program(search, option, options[i].program))
			continue;
		if (streq(options[i].program, "curl"))
			return option[1] == 'b' ? take_cookies(search, from)
						: take_login(search, option, from);

		bool is_argument = is_apart ? !from[-1] : option > search->text && !option[-1];

		return take_value(search, from,
				  (struct setting){ .place = is_argument ? IN_ARGUMENT : IN_TEXT,
						    .has_commas = true },
				  ANY_WORD, HIDING_PASSWORD, NULL);
	}
	return NULL;
}

static enum certainty at_most(enum certainty certainty, enum certainty most)
{
	return certainty < most ? certainty : most;
}

/* Of the NAME=VALUE at `start`. A command's first word, and the one after -c, may be scripts. */
static struct setting setting_at(const struct search *search, const char *start, char before)
{
	/* In `grep 'NAME=' file`, the quote after the sign is a closing one. */
	struct setting setting = { .opened = (char)(is_one_of(before, "'\"") ? before : 0),
				   .has_commas = is_blank(before) || is_one_of(before, "'\";&|") };

	if (before)
		return setting;

	const char *previous = start - 1;

	while (previous > search->text && previous[-1])
		previous--;

	size_t name_length = strspn(previous, LETTERS DIGITS "_");

	if (streq(previous, "env") || text_ends_with(previous, "/env") ||
	    (name_length && previous[name_length] == '=' && *start != '-'))
		setting.place = IN_ENVIRONMENT;
	else if (*previous != '-' || previous[1] == '-' || !text_ends_with(previous, "c"))
		setting.place = IN_ARGUMENT;
	return setting;
}

/* As in connect(password=self.password). */
static bool is_code(const char *name, const char *value)
{
	const char *end = value + strspn(value, LETTERS DIGITS "_");

	return *name != '-' && strpbrk(name, LOWER_CASE) && end > value && is_one_of(*end, ".,()[");
}

/* The name, with any option that is joined to it, lies from `start` to `end`. */
static const char *take_after_name(struct search *search, const char *name, const char *start,
				   const char *end, strings listed)
{
	char before = (char)(start > search->text ? start[-1] : ' ');
	bool quoted = is_one_of(before, "'\"");
	bool closed = quoted && (end[0] == before || (end[0] == '\\' && end[1] == before));
	const char *sign = past_blanks(closed ? strchr(end, before) + 1 : end);
	bool assigns = *sign == '=' && sign[1] != '=';
	/* Not ${NAME:-default}. */
	bool labels = *sign == ':' && (closed || sign[1] == ' ' || before != '{');
	bool is_option =
		*name == '-' && (*end == ' ' || (!*end && end < search->text + search->size));

	if (before == '$' || (!assigns && !labels && !is_option))
		return NULL;

	const char *value = is_option && !assigns ? end + 1 : sign + 1;
	enum certainty certainty = certainty_of(name, listed);

	if (labels && (strcasecmp(name, "Authorization") == 0 ||
		       strcasecmp(name, "Proxy-Authorization") == 0))
		return take_authorization(search, past_gap(search, value));
	if ((labels && strcasecmp(name, "Cookie") == 0) || streq(name, "--cookie"))
		return take_cookies(search, past_gap(search, value));
	if (streq(name, "-u") || streq(name, "--user") || streq(name, "--proxy-user"))
		return take_login(search, start, value);
	if (certainty == NO_SECRET)
		return NULL;
	if (assigns && sign == end)
		return take_value(search, value, setting_at(search, start, before),
				  is_code(name, value) ? at_most(certainty, IF_RANDOM) : certainty,
				  HIDING_NAMED, name);

	/*
	 * These forms are common in prose and in a comparison, but not as an option or in quotes.
	 */
	bool is_sure = name_ends_in_password(name) &&
		       (is_option ? *value != '-' : is_one_of(*past_blanks(value), "'\"\\"));

	return take_value(search, past_blanks(value),
			  (struct setting){ .place = *end ? IN_TEXT : IN_ARGUMENT },
			  is_sure ? certainty : at_most(certainty, IF_RANDOM), HIDING_NAMED, name);
}

void find_named_values(struct search *search, strings listed_names)
{
	char name[LONGEST_NAME + 1];

	for (const char *at = search->text, *end; at < search->text + search->size; at = end) {
		const char *taken = NULL;

		for (end = at; is_name_byte(*end);)
			end++;
		if (end > at && end - at <= LONGEST_NAME) {
			*(char *)mempcpy(name, at, (size_t)(end - at)) = 0;
			/* docker's -eNAME=VALUE */
			bool after_option =
				text_after(name, "-e") && strings_have(listed_names, name + 2);

			taken = *at == '-' && at[1] != '-' ? take_after_option(search, at) : NULL;
			if (!taken)
				taken = take_after_name(search, after_option ? name + 2 : name, at,
							end, listed_names);
		}
		end = taken ? taken : end + (end == at);
	}
}
