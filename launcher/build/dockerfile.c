#include "launcher/build/dockerfile.h"

#include <strings.h>

#define BLANKS " \t\v\f"

const char *dockerfile_name = "Dockerfile";

/* In the order of `enum keyword`. Each flag has a space on either side. */
static const struct {
	const char *name, *flags;
} keywords[] = {
	{ "FROM", " platform " },
	{ "RUN", " mount network " },
	{ "COPY", " from chown chmod link exclude parents " },
	{ "ADD", " chown chmod link exclude checksum keep-git-dir unpack " },
	{ "ENV", "" },
	{ "ARG", "" },
	{ "WORKDIR", "" },
	{ "USER", "" },
	{ "ENTRYPOINT", "" },
	{ "CMD", "" },
	{ "SHELL", "" },
	{ "LABEL", "" },
	{ "EXPOSE", "" },
	{ "VOLUME", "" },
	{ "MAINTAINER", "" },
	{ "HEALTHCHECK", " interval timeout start-period start-interval retries " },
	{ "STOPSIGNAL", "" },
	{ "ONBUILD", "" },
};

struct reader {
	strings lines;
	size_t at; /* the next line, from 0 */
	char escape;
};

static const char *past_blanks(const char *text)
{
	return text + strspn(text, BLANKS);
}

strings dockerfile_lines(const char *what, const char *text, size_t size)
{
	size_t mark = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
	char *rest = arena_copy(memory, text + mark, size - mark);
	strings lines = { 0 };

	if (strlen(rest) != size - mark)
		die(ERROR_BAD_DOCKERFILE, "%.200s is UTF-16, or no text; save it as UTF-8", what);

	/* Some editors end each line with a carriage return alone. */
	const char *end = strchr(rest, '\n') ? "\n" : "\r";

	for (char *line; (line = strsep(&rest, end)) && (rest || *line);) {
		for (size_t length = strlen(line); length && line[length - 1] == '\r'; length--)
			line[length - 1] = 0;
		strings_add(memory, &lines, line);
	}
	return lines;
}

/* Only at the very top, and only until the first line that is none. */
static void read_directives(struct reader *reader)
{
	for (; reader->at < reader->lines.n; reader->at++) {
		const char *line = past_blanks(reader->lines.v[reader->at]);

		if (*line != '#' || !strchr(line, '='))
			return;

		const char *key =
			launcher_trim(arena_copy(memory, line + 1, strcspn(line + 1, "=")));
		const char *value = launcher_trim(strchr(line, '=') + 1);

		if (strcasecmp(key, "escape") == 0) {
			if (!streq(value, "\\") && !streq(value, "`"))
				dockerfile_refuse(reader->at + 1, "the escape must be \\ or `");
			reader->escape = *value;
		} else if (strcasecmp(key, "syntax") == 0) {
			if (!text_after(value, "docker/dockerfile") &&
			    !text_after(value, "docker.io/docker/dockerfile"))
				dockerfile_refuse(reader->at + 1,
						  "the syntax '%.200s' is another program's; only "
						  "docker/dockerfile is read",
						  value);
		} else if (strcasecmp(key, "check") != 0) {
			return;
		}
	}
}

static bool is_passed_over(const char *line)
{
	return !*past_blanks(line) || *past_blanks(line) == '#';
}

/* With those that continue it. Comments and empty lines among them are dropped. */
static const char *read_line(struct reader *reader)
{
	strings parts = { 0 };

	for (bool goes_on = true; goes_on && reader->at < reader->lines.n;) {
		const char *line = reader->lines.v[reader->at++];
		size_t length = strlen(line);

		if (is_passed_over(line))
			continue;
		while (length && strchr(BLANKS, line[length - 1]))
			length--;
		goes_on = length && line[length - 1] == reader->escape &&
			  (length == 1 || line[length - 2] != reader->escape);
		strings_add(memory, &parts, arena_copy(memory, line, length - goes_on));
	}
	return launcher_trim(strings_join(memory, parts, ""));
}

/* Of the word that starts here. */
static size_t word_length(const char *text, char escape)
{
	const char *at = text;

	for (char quote = 0; *at && (quote || !strchr(BLANKS, *at)); at++) {
		if (*at == escape && quote != '\'' && at[1])
			at++;
		else if (quote ? *at == quote : *at == '"' || *at == '\'')
			quote = (char)(quote ? 0 : *at);
	}
	return (size_t)(at - text);
}

strings dockerfile_words(const char *text, char escape)
{
	strings words = { 0 };

	for (size_t length; *(text = past_blanks(text)); text += length) {
		length = word_length(text, escape);
		strings_add(memory, &words, arena_copy(memory, text, length));
	}
	return words;
}

strings dockerfile_list(const struct instruction *instruction)
{
	strings words = { 0 };

	if (instruction->is_json)
		return instruction->words;
	for (char *rest = arena_string(memory, instruction->text), *word;
	     (word = strsep(&rest, BLANKS));)
		if (*word)
			strings_add(memory, &words, word);
	return words;
}

static void read_flags(struct instruction *instruction, char escape)
{
	static const char *const switches[] = { "link", "parents", "keep-git-dir", "unpack", NULL };
	const char *keyword = keywords[instruction->keyword].name;

	while (text_after(instruction->text, "--")) {
		size_t length = word_length(instruction->text, escape);
		char *value = arena_copy(memory, instruction->text + 2, length - 2);
		const char *name = strsep(&value, "=");

		instruction->text = past_blanks(instruction->text + length);
		if (!*name && !value)
			return;
		if (strchr(name, ' ') ||
		    !strstr(keywords[instruction->keyword].flags, format(" %s ", name)))
			dockerfile_refuse(instruction->line,
					  "%s --%.64s is not supported; do without it", keyword,
					  name);
		if (!value && text_index(switches, name) < 0)
			dockerfile_refuse(instruction->line, "write %s --%s=VALUE", keyword, name);
		*PUSH(memory, instruction->flags) = (struct pair){ name, value ? value : "true" };
	}
}

/* What is not quite JSON is for a shell, as in Docker. */
void dockerfile_read_json(struct instruction *instruction)
{
	OWNED_JSON json *list = *instruction->text == '['
					? json_parse(instruction->text, strlen(instruction->text))
					: NULL;

	instruction->is_json = list != NULL;
	for (size_t i = 0; i < json_length(list); i++) {
		json *word = json_object_array_get_idx(list, i);

		if (!json_object_is_type(word, json_type_string)) {
			json_drop(&list);
			dockerfile_refuse(instruction->line,
					  "put each word of the list in \"quotes\"");
		}
		strings_add(memory, &instruction->words, arena_string(memory, json_as_text(word)));
	}
}

/* What follows "<<", which a descriptor's number may precede. NULL if it is no such word. */
static const char *after_opening(const char *word)
{
	const char *rest = text_after(word + strspn(word, DIGITS), "<<");

	return rest && !strchr(rest, '<') ? rest : NULL;
}

bool dockerfile_is_heredoc(const char *word)
{
	const char *rest = after_opening(word);

	return rest && rest[*rest == '-'];
}

/* Blanks after the last word count only where no line has it exactly, which Docker refuses. */
static size_t end_of_heredoc(const struct reader *reader, const char *name, bool without_tabs)
{
	size_t nearly = reader->lines.n;

	for (size_t at = reader->at; at < reader->lines.n; at++) {
		const char *text = reader->lines.v[at];
		const char *rest = text_after(text + (without_tabs ? strspn(text, "\t") : 0), name);

		if (rest && !*rest)
			return at;
		if (rest && !*past_blanks(rest) && at < nearly)
			nearly = at;
	}
	return nearly;
}

static struct heredoc read_heredoc(struct reader *reader, size_t line, const char *opening)
{
	bool without_tabs = *opening == '-';
	char *name = arena_string(memory, opening + without_tabs), *end = name;
	strings kept = { 0 }, written = { 0 };

	for (const char *at = opening + without_tabs; *at; at++)
		if (!strchr("'\"\\", *at))
			*end++ = *at;
	*end = 0;

	size_t last = end_of_heredoc(reader, name, without_tabs);

	if (last == reader->lines.n)
		dockerfile_refuse(
			line, "the here-document does not end; add a line with only %.64s", name);
	for (; reader->at < last; reader->at++) {
		const char *text = reader->lines.v[reader->at];

		strings_add(memory, &written, text);
		strings_add(memory, &kept,
			    format("%s\n", text + (without_tabs ? strspn(text, "\t") : 0)));
	}
	reader->at++;
	strings_add(memory, &written, name);
	return (struct heredoc){ name, strings_join(memory, kept, ""),
				 strings_join(memory, written, "\n"), !strpbrk(opening, "'\"\\") };
}

static void read_heredocs(struct reader *reader, struct instruction *instruction)
{
	const strings words = dockerfile_words(instruction->text, '\\');

	for (size_t i = 0; i < words.n; i++) {
		const char *word = words.v[i];

		/* A shell takes "<< EOF" too. In $((1 << 2)) it is a shift. */
		if (instruction->keyword == DO_RUN && after_opening(word) &&
		    !dockerfile_is_heredoc(word) && i + 1 < words.n &&
		    !strstr(instruction->text, "(("))
			word = format("%s%s", word, words.v[++i]);
		if (dockerfile_is_heredoc(word))
			*PUSH(memory, instruction->heredocs) =
				read_heredoc(reader, instruction->line, after_opening(word));
	}
}

static enum keyword keyword_of(const struct reader *reader, size_t line, const char *text)
{
	const char *name = arena_copy(memory, text, strcspn(text, BLANKS));

	for (size_t i = 0; i < ARRAY_LEN(keywords); i++)
		if (strcasecmp(name, keywords[i].name) == 0)
			return (enum keyword)i;
	dockerfile_refuse(line,
			  "'%.64s' is no instruction; check its spelling, and that the line before "
			  "ends in %c if this one continues it",
			  name, reader->escape);
}

static struct instruction read_instruction(struct reader *reader, size_t line, const char *whole);

/* As an image keeps it: with its here-documents. */
static const char *read_trigger(struct reader *reader, size_t line, const char *text)
{
	const enum keyword keyword = keyword_of(reader, line, text);

	if (keyword == DO_ONBUILD || keyword == DO_FROM || keyword == DO_MAINTAINER)
		dockerfile_refuse(line, "%s cannot follow ONBUILD; leave it out",
				  keywords[keyword].name);

	const struct instruction trigger = read_instruction(reader, line, text);

	EACH(heredoc, trigger.heredocs)
		text = format("%s\n%s", text, heredoc->as_written);
	return text;
}

static struct instruction read_instruction(struct reader *reader, size_t line, const char *whole)
{
	struct instruction instruction = { keyword_of(reader, line, whole), line, whole };

	instruction.text = past_blanks(whole + strcspn(whole, BLANKS));
	read_flags(&instruction, reader->escape);
	if (!*instruction.text)
		dockerfile_refuse(line, "%s needs something after it",
				  keywords[instruction.keyword].name);
	/* Its mounts could fill the line. */
	if (instruction.keyword == DO_RUN)
		instruction.shown = format("RUN %s", instruction.text);
	if (instruction.keyword == DO_ONBUILD)
		instruction.text = read_trigger(reader, line, instruction.text);
	dockerfile_read_json(&instruction);
	if (!instruction.is_json && instruction.keyword >= DO_RUN && instruction.keyword <= DO_ADD)
		read_heredocs(reader, &instruction);
	return instruction;
}

struct dockerfile dockerfile_parse(const char *text, size_t size)
{
	struct reader reader = { dockerfile_lines(dockerfile_name, text, size), .escape = '\\' };
	struct dockerfile file = { 0 };

	read_directives(&reader);
	file.escape = reader.escape;
	while (reader.at < reader.lines.n) {
		const size_t line = reader.at + 1;

		if (is_passed_over(reader.lines.v[reader.at]))
			reader.at++;
		else
			*PUSH(memory, file.instructions) =
				read_instruction(&reader, line, read_line(&reader));
	}
	return file;
}
