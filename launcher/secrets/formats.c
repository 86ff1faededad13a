/* A sandbox may have written the file, so it is any text. */
#include "launcher/secrets/formats.h"

#include "audit/redact/spans.h"
#include "launcher/base/dotenv.h"
#include "model/placeholder.h"
#include "policy/names.h"

#include <ctype.h>
#include <sodium/utils.h>
#include <stdlib.h>
#include <strings.h>

#define BLANKS " \t"
#define SHORTEST_TOKEN 16

/* Each is also searched for logins in URLs, and for all that the log would hide. */
enum format { FORMAT_NONE, FORMAT_DOTENV, FORMAT_INI, FORMAT_NETRC, FORMAT_TEXT };

static const struct {
	const char *name, *within; /* two patterns: of the file's name, and of its whole path */
	enum format format;
} files[] = {
	{ ".env", "*", FORMAT_DOTENV },
	{ ".env.*", "*", FORMAT_DOTENV },
	{ ".env-*", "*", FORMAT_DOTENV },
	{ ".env_*", "*", FORMAT_DOTENV },
	{ ".env~", "*", FORMAT_DOTENV },
	{ "*.env", "*", FORMAT_DOTENV },
	{ ".envrc*", "*", FORMAT_DOTENV },
	{ ".flaskenv", "*", FORMAT_DOTENV },
	{ ".dev.vars", "*", FORMAT_DOTENV },
	{ ".npmrc", "*", FORMAT_INI },
	{ ".yarnrc.yml", "*", FORMAT_INI },
	{ ".pypirc", "*", FORMAT_INI },
	{ "pip.conf", "*", FORMAT_INI },
	{ "credentials", "*.aws/*", FORMAT_INI },
	{ ".netrc", "*", FORMAT_NETRC },
	{ "_netrc", "*", FORMAT_NETRC },
	{ ".git-credentials", "*", FORMAT_TEXT },
	{ ".gitmodules", "*", FORMAT_TEXT },
	{ ".lfsconfig", "*", FORMAT_TEXT },
	{ "config", "*.git/*", FORMAT_TEXT },
	{ "config.worktree", "*.git/*", FORMAT_TEXT },
	{ ".mcp.json", "*", FORMAT_TEXT },
	{ "mcp.json", "*", FORMAT_TEXT },
	{ "settings*.json", "*.claude/*", FORMAT_TEXT },
};

struct reader {
	struct arena *arena;
	const char *text;
	strings listed;
	finding_list found;
};

static enum format format_of(const char *path)
{
	for (size_t i = 0; i < ARRAY_LEN(files); i++)
		if (pattern_match(files[i].name, basename(path)) &&
		    pattern_match(files[i].within, path))
			return files[i].format;
	return FORMAT_NONE;
}

bool secret_file_has_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(files); i++)
		if (*files[i].name == '*'
			    ? text_ends_with(name, files[i].name + 1)
			    : *name == *files[i].name && pattern_match(files[i].name, name))
			return true;
	return false;
}

bool secret_file_is(const char *path)
{
	return format_of(path) != FORMAT_NONE;
}

/* Such as .env.example, whose values are made up. */
static bool is_example(const char *path)
{
	static const char *const marks[] = { "example", "sample", "template", ".dist", ".tpl" };

	for (size_t i = 0; i < ARRAY_LEN(marks); i++)
		if (strstr(basename(path), marks[i]))
			return true;
	return false;
}

/* $NAME and ${NAME} say where a secret is. */
static bool is_reference(const char *value)
{
	return text_after(value, "${") || text_after(value, "$(") ||
	       (*value == '$' && text_made_of(value + 1, UPPER_CASE "_" DIGITS));
}

static void add(struct reader *reader, struct finding finding)
{
	if (!*finding.value || is_reference(finding.value) ||
	    strstr(finding.value, PLACEHOLDER_MARK))
		return;

	char *name =
		arena_format(reader->arena, "%s%.200s", isdigit((uint8_t)*finding.name) ? "_" : "",
			     *finding.name ? finding.name : "secret");

	for (char *at = name; *at; at++)
		if (!is_word_byte(*at))
			*at = '_';
	finding.name = name;
	finding.host = finding.host ? finding.host : "";
	finding.spelling = finding.spelling ? finding.spelling : finding.value;
	*PUSH(reader->arena, reader->found) = finding;
}

/* With `has_user`, the text is USER:PASSWORD. If it is no base64 of that, it is taken as it is. */
static void add_base64(struct reader *reader, struct finding finding, bool has_user)
{
	size_t size = strlen(finding.value);
	char *decoded = arena_alloc(reader->arena, size);

	if (sodium_base642bin((uint8_t *)decoded, size, finding.value, size, NULL, &size, NULL,
			      sodium_base64_VARIANT_ORIGINAL) == 0 &&
	    strlen(decoded) == size && held_value_fits(decoded) &&
	    (!has_user || strchr(decoded, ':'))) {
		size_t user_length = has_user ? strcspn(decoded, ":") + 1 : 0;

		finding.spelling = finding.value;
		finding.user = arena_copy(reader->arena, decoded, user_length);
		finding.value = decoded + user_length;
	}
	add(reader, finding);
}

/* KEY_PATH and MAX_TOKENS hold no secret, but SECRET_KEY_BASE does. */
static bool is_secret(const struct reader *reader, const char *name, const char *value)
{
	const char *last_word = strrchr(name, '_') ? strrchr(name, '_') + 1 : name;
	size_t length = strlen(value);

	if (strings_have(reader->listed, name))
		return true;
	if (length < SHORTEST_SECRET || streq(value, "true") || streq(value, "false"))
		return false;
	if (name_ends_in_password(name))
		return true;
	if (name_has_secret_word(last_word))
		return length >= SHORTEST_TOKEN || !text_made_of(value, DIGITS);
	return name_has_secret_word(name) && !strpbrk(value, ": ") && *value != '/' &&
	       looks_random(value, value + length, SHORTEST_TOKEN);
}

static void read_dotenv(struct reader *reader)
{
	const struct dotenv dotenv =
		dotenv_parse(reader->arena, reader->text, strlen(reader->text));

	EACH(pair, dotenv.values)
		if (is_secret(reader, pair->name, pair->value))
			add(reader, (struct finding){ pair->name, pair->value,
						      .spelling = pair->spelling });
}

static const char *host_at(struct arena *arena, const char *text)
{
	return arena_copy(arena, text, strspn(text, LETTERS DIGITS ".-"));
}

/* Without white space and quotes at its ends. */
static char *bare(char *text)
{
	size_t length = strlen(text += strspn(text, BLANKS "\"'"));

	while (length && strchr(BLANKS "\"'", text[length - 1]))
		text[--length] = 0;
	return text;
}

/* npm writes //HOST/:_authToken=VALUE. The others have a host's URL on an earlier line. */
static void read_ini(struct reader *reader)
{
	const char *section_host = "";

	for (char *rest = arena_string(reader->arena, reader->text), *line;
	     (line = strsep(&rest, "\n"));) {
		char *sign = strstr(line, ": ");

		if (strchr(line, '=') && (!sign || strchr(line, '=') < sign))
			sign = strchr(line, '=');
		if (*line == '[')
			section_host = "";
		if (!sign)
			continue;
		*sign = 0;

		const char *key = bare(line + strspn(line, "#;")), *value = bare(sign + 1);
		const struct finding finding = {
			strrchr(key, ':') ? strrchr(key, ':') + 1 : key, value,
			text_after(key, "//") ? host_at(reader->arena, key + 2) : section_host
		};

		if (streq(key, "repository") && strstr(value, "://"))
			section_host = host_at(reader->arena, strstr(value, "://") + 3);
		if (streq(finding.name, "_auth") || streq(finding.name, "_password"))
			add_base64(reader, finding, streq(finding.name, "_auth"));
		else if (is_secret(reader, finding.name, value))
			add(reader, finding);
	}
}

static void read_netrc(struct reader *reader)
{
	const char *host = "", *previous = "";
	char *rest = arena_string(reader->arena, reader->text);

	for (char *word; rest && *(rest += strspn(rest, BLANKS "\n"));) {
		bool is_quoted = *rest == '"';

		rest += is_quoted;
		word = strsep(&rest, is_quoted ? "\"" : BLANKS "\n");
		if (streq(previous, "machine") || streq(word, "default"))
			host = streq(previous, "machine") ? word : "";
		if (streq(previous, "password"))
			add(reader, (struct finding){ "password", word, host });
		previous = streq(previous, "password") ? "" : word;
	}
}

/* As in a file that has nothing but a token. */
static void read_lone_word(struct reader *reader)
{
	const char *word =
		bare(arena_copy(reader->arena, reader->text, strcspn(reader->text, "\n")));
	const char *rest = reader->text + strcspn(reader->text, "\n");

	if (!strpbrk(word, BLANKS) && !rest[strspn(rest, BLANKS "\n")])
		add(reader, (struct finding){ "content", word });
}

static const char *without_percents(struct arena *arena, const char *text)
{
	char *decoded = arena_string(arena, text), *out = decoded;

	for (; *text; text++, out++) {
		*out = *text;
		if (*text == '%' && isxdigit((uint8_t)text[1]) && isxdigit((uint8_t)text[2])) {
			*out = (char)strtoul((char[]){ text[1], text[2], 0 }, NULL, 16);
			text += 2;
		}
	}
	*out = 0;
	return decoded;
}

/* On the web, a token may stand in the place of the user's name. */
static void read_urls(struct reader *reader)
{
	for (const char *url = reader->text; (url = strstr(url, "://"));) {
		bool is_web = url - reader->text >= 5 && memmem(url - 5, 5, "http", 4);

		url += strlen("://");

		const char *at_sign = memrchr(url, '@', strcspn(url, BLANKS "\n\"'/"));

		if (!at_sign)
			continue;

		char *password = arena_copy(reader->arena, url, (size_t)(at_sign - url));
		const char *user = strsep(&password, ":");
		bool has_password = password && *password && !streq(password, "x-oauth-basic");
		const char *spelling = has_password ? password : user;

		if (has_password || (is_web && (password || strlen(user) >= SHORTEST_TOKEN)))
			add(reader,
			    (struct finding){ "url_password",
					      without_percents(reader->arena, spelling),
					      host_at(reader->arena, at_sign + 1), spelling });
	}
}

/* git's extraheader stands below [http "https://HOST/"]. */
static const char *host_before(const struct reader *reader, size_t offset)
{
	for (const char *at = reader->text + offset; at > reader->text && *at != '['; at--)
		if (text_after(at, "://"))
			return host_at(reader->arena, at + 3);
	return "";
}

/* Comments, lines that no reader above took, and JSON. */
static void read_the_rest(struct reader *reader)
{
	const struct redaction redaction =
		redact(reader->arena, &(struct redactor){ .listed_names = reader->listed },
		       (strings){ &reader->text, 1 }, SIZE_MAX, false);

	EACH(hidden, redaction.hidden) {
		const struct finding finding = {
			hidden->name ? hidden->name : hiding_names[hidden->reason],
			arena_copy(reader->arena, hidden->part.text, hidden->part.length),
			hidden->reason == HIDING_HEADER
				? host_before(reader, (size_t)(hidden->part.text - redaction.whole))
				: ""
		};
		bool is_known = hidden->within || hidden->reason == HIDING_PASSWORD;

		EACH(other, reader->found)
			is_known = is_known || strstr(other->spelling, finding.value);
		if (!is_known && hidden->reason == HIDING_HEADER)
			add_base64(reader, finding, true);
		else if (!is_known)
			add(reader, finding);
	}
}

/* Of an example, only what has the form of a real token. */
static finding_list tokens_only(struct reader *reader)
{
	const struct redaction redaction = redact(reader->arena, &(struct redactor){ 0 },
						  (strings){ &reader->text, 1 }, SIZE_MAX, false);

	EACH(hidden, redaction.hidden) {
		const char *value =
			arena_copy(reader->arena, hidden->part.text, hidden->part.length);

		if (!hidden->within && redact_is_token(reader->arena, value) &&
		    strpbrk(value, "123456789"))
			add(reader,
			    (struct finding){ hidden->name ? hidden->name : "token", value });
	}
	return reader->found;
}

finding_list secret_file_read(struct arena *arena, const char *path, const char *text,
			      strings listed)
{
	struct reader reader = { arena, text, listed };
	enum format format = format_of(path);

	if (is_example(path))
		return tokens_only(&reader);
	if (format == FORMAT_DOTENV)
		read_dotenv(&reader);
	if (format == FORMAT_INI || format == FORMAT_NONE)
		read_ini(&reader);
	if (format == FORMAT_NONE && !reader.found.n)
		read_lone_word(&reader);
	if (format == FORMAT_NETRC)
		read_netrc(&reader);
	read_urls(&reader);
	read_the_rest(&reader);
	return reader.found;
}
