#include "launcher/base/dotenv.h"

#include "policy/names.h"

#include <iconv.h>
#include <stdlib.h>

#define BLANKS " \t"
#define NUL_MARK '\1' /* lets a line with a NUL be seen, and refused */

/* Windows editors and PowerShell save UTF-16 with a byte order mark. */
static const char *from_utf16(struct arena *arena, const char *text, size_t *size)
{
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	size_t room = 2 * *size, left = *size;
	char *converted = arena_alloc(arena, room), *out = converted, *from = (char *)text;

	if ((intptr_t)converter == -1)
		return text;
	iconv(converter, &from, &left, &out, &room);
	iconv_close(converter);
	*size = (size_t)(out - converted);
	return converted;
}

char *dotenv_normalise(struct arena *arena, const char *text, size_t size)
{
	if (size >= 2 && (memcmp(text, "\xff\xfe", 2) == 0 || memcmp(text, "\xfe\xff", 2) == 0))
		text = from_utf16(arena, text, &size);

	char *normal = arena_alloc(arena, size + 1), *out = normal;

	for (size_t i = size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0; i < size; i++)
		if (text[i] != '\r' || i + 1 == size || text[i + 1] != '\n')
			*out++ = (char)(text[i] == '\r' ? '\n' : text[i] ? text[i] : NUL_MARK);
	*out = '\n';
	return normal;
}

/* Each reader returns the end of the value's last line, or NULL. */
static const char *read_bare(struct arena *arena, const char *at, struct dotenv_value *pair)
{
	const char *line_end = strchr(at, '\n'), *end = at;

	while (end < line_end && !(*end == '#' && strchr(BLANKS, end[-1])))
		end++;
	while (end > at && strchr(BLANKS, end[-1]))
		end--;
	pair->value = pair->spelling = arena_copy(arena, at, (size_t)(end - at));
	return line_end;
}

static bool ends_value(const char *quote)
{
	return *quote && strchr("#\n", quote[1 + strspn(quote + 1, BLANKS)]);
}

/*
 * In single quotes, python-dotenv takes \' for a quote, and a shell takes it for the end. It is the
 * end where nothing follows it, as in 'C:\dir\'. Any other backslash there stays.
 */
static bool is_escaped_apostrophe(const char *at)
{
	return at[0] == '\\' && at[1] == '\'' && !ends_value(at + 1);
}

static const char *read_quoted(struct arena *arena, const char *at, struct dotenv_value *pair)
{
	static const char escapes[] = "nrt\"\\$", meanings[] = "\n\r\t\"\\$";
	const char quote = *at++, *end = at;

	while (*end && *end != quote)
		end += (quote == '"' ? *end == '\\' && end[1] : is_escaped_apostrophe(end)) ? 2 : 1;
	if (!ends_value(end))
		return NULL;

	char *out = arena_alloc(arena, (size_t)(end - at));

	pair->spelling = arena_copy(arena, at, (size_t)(end - at));
	for (pair->value = out; at < end; at++) {
		const char *escape = quote == '"' && *at == '\\' ? strchr(escapes, at[1]) : NULL;

		at += quote == '\'' && is_escaped_apostrophe(at);
		*out++ = *(escape ? &meanings[escape - escapes] : at);
		at += escape != NULL;
	}
	return strchr(end, '\n');
}

static const char *read_assignment(struct arena *arena, const char *at, struct dotenv_value *pair)
{
	const char *exported = text_after(at, "export");

	if (exported && strspn(exported, BLANKS) && exported[strspn(exported, BLANKS)] != '=')
		at = exported + strspn(exported, BLANKS);
	pair->name = arena_copy(arena, at, strcspn(at, BLANKS "=\n"));
	at += strlen(pair->name);
	if (*pair->name == '\'' && strlen(pair->name) > 1 && text_ends_with(pair->name, "'"))
		pair->name = arena_copy(arena, pair->name + 1, strlen(pair->name) - 2);
	at += strspn(at, BLANKS);
	if (*at++ != '=' || !name_fits_variable(pair->name))
		return NULL;
	at += strspn(at, BLANKS);
	pair->in_backticks = *at == '`';
	at = *at == '"' || *at == '\'' ? read_quoted(arena, at, pair) : read_bare(arena, at, pair);
	return at && !strchr(pair->value, NUL_MARK) ? at : NULL;
}

static int in_order(const void *a, const void *b)
{
	const struct dotenv_value *x = a, *y = b;
	int order = strcmp(x->name, y->name);

	return order ? order : (x->line > y->line) - (x->line < y->line);
}

struct dotenv dotenv_parse(struct arena *arena, const char *text, size_t size)
{
	struct dotenv dotenv = { 0 };
	size_t line = 1;

	for (const char *at = dotenv_normalise(arena, text, size); *at;) {
		const char *start = at + strspn(at, BLANKS), *end = NULL;
		struct dotenv_value pair = { .line = line };

		if (*start != '#' && *start != '\n') {
			if ((end = read_assignment(arena, start, &pair)))
				*PUSH(arena, dotenv.values) = pair;
			else
				*PUSH(arena, dotenv.bad_lines) = line;
		}
		for (end = end ? end : strchr(at, '\n'); at <= end; at++)
			line += *at == '\n';
	}
	if (dotenv.values.n)
		qsort(dotenv.values.v, dotenv.values.n, sizeof *dotenv.values.v, in_order);
	return dotenv;
}

const struct dotenv_value *dotenv_find(const struct dotenv *dotenv, const char *name)
{
	size_t low = 0, high = dotenv->values.n;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (strcmp(dotenv->values.v[middle].name, name) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low && streq(dotenv->values.v[low - 1].name, name) ? &dotenv->values.v[low - 1]
								  : NULL;
}
