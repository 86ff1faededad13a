#include "launcher/build/expand.h"

#include "launcher/build/dockerfile.h"
#include "transfer/glob.h"

#define NAME_CHARACTERS LETTERS DIGITS "_"
#define DEEPEST 32
/* A few lines that each double a variable would otherwise use up all memory. */
#define LONGEST_RESULT (256 * KIB)
/* Patterns are tried at every length. */
#define LONGEST_MATCHED KIB

struct expansion {
	const struct scope *scope;
	const char *at;
	bool keeps_quotes;
	bool keeps_escapes; /* in a pattern, where they make a wildcard plain */
	unsigned depth;
};

const char *scope_value(const struct scope *scope, const char *name)
{
	json *env = json_member(scope->settings, "Env", json_type_array);
	const char *value = NULL;

	if (strings_have(scope->withheld, name))
		dockerfile_refuse(scope->line,
				  "%s is a credential, and this would put it in the image or the "
				  "record; use it in a RUN's own command",
				  name);
	for (size_t i = 0; i < json_length(env); i++) {
		const char *rest =
			text_after(json_as_text(json_object_array_get_idx(env, i)), name);

		if (rest && *rest == '=')
			value = rest + 1;
	}
	EACH(argument, scope->arguments)
		if (streq(argument->name, name))
			value = argument->value;
	return value ? arena_string(memory, value) : NULL;
}

void scope_drop_argument(struct scope *scope, const char *name)
{
	pairs others = { 0 };

	EACH(argument, scope->arguments)
		if (!streq(argument->name, name))
			*PUSH(memory, others) = *argument;
	scope->arguments = others;
}

/* How much of the text's start the pattern takes, or -1. */
static ssize_t matched_length(const char *pattern, const char *text, bool longest)
{
	const size_t length = strlen(text);
	bool ends[LONGEST_MATCHED + 1];

	glob_try(pattern, GLOB_VARIABLE, text, length, ends);
	for (size_t tried = 0; tried <= length; tried++)
		if (ends[longest ? length - tried : tried])
			return (ssize_t)(longest ? length - tried : tried);
	return -1;
}

static bool is_within_a_character(const char *at)
{
	return (*at & 0xc0) == 0x80;
}

/* ${NAME#PATTERN} and ${NAME%PATTERN}. Doubled, each takes the longest match. */
static const char *without_end(const char *value, const char *pattern, char end, bool longest)
{
	const size_t length = strlen(value);

	if (end == '#') {
		const ssize_t size = matched_length(pattern, value, longest);

		return size < 0 ? value : value + size;
	}
	for (size_t tried = 0; tried <= length; tried++) {
		const size_t kept = longest ? tried : length - tried;

		if (!is_within_a_character(value + kept) &&
		    glob_matches(pattern, GLOB_VARIABLE, value + kept, length - kept))
			return arena_copy(memory, value, kept);
	}
	return value;
}

static const char *replaced(const char *value, const char *pattern, const char *with, bool all)
{
	strings parts = { 0 };

	for (bool looking = true; *value;) {
		const ssize_t size = looking && !is_within_a_character(value)
					     ? matched_length(pattern, value, true)
					     : 0;

		strings_add(memory, &parts, size > 0 ? with : arena_copy(memory, value, 1));
		looking &= all || size <= 0;
		value += size > 0 ? size : 1;
	}
	return strings_join(memory, parts, "");
}

static const char *read_until(struct expansion *expansion, const char *stops);

static bool take(struct expansion *expansion, char character)
{
	bool is_next = *expansion->at == character;

	expansion->at += is_next;
	return is_next;
}

static const char *by_pattern(struct expansion *expansion, const char *value, char operation)
{
	bool doubled = take(expansion, operation);
	const bool kept_escapes = expansion->keeps_escapes;

	expansion->keeps_escapes = true;

	const char *pattern = read_until(expansion, operation == '/' ? "/}" : "}");

	expansion->keeps_escapes = kept_escapes;

	const char *with =
		operation == '/' && take(expansion, '/') ? read_until(expansion, "}") : "";

	if (strlen(value) > LONGEST_MATCHED || strlen(pattern) > LONGEST_MATCHED ||
	    strlen(with) > LONGEST_MATCHED)
		dockerfile_refuse(expansion->scope->line,
				  "a pattern works on at most 1 KiB; do this in a RUN");
	return operation == '/' ? replaced(value, pattern, with, doubled)
				: without_end(value, pattern, operation, doubled);
}

/* After "${NAME", and up to the closing brace. */
static const char *modified(struct expansion *expansion, const char *name, const char *value)
{
	bool empty_is_unset = take(expansion, ':');
	bool is_set = value && (*value || !empty_is_unset);
	char operation = *expansion->at;

	if (!operation || !strchr(empty_is_unset ? "-+?" : "-+?#%/", operation))
		dockerfile_refuse(
			expansion->scope->line,
			"cannot read ${%.64s%s%.1s...}; write ${NAME}, or add one of :- :+ "
			":? # %% and /",
			name, empty_is_unset ? ":" : "", expansion->at);
	expansion->at++;
	if (strchr("#%/", operation))
		return by_pattern(expansion, value ? value : "", operation);

	const char *word = read_until(expansion, "}");

	if (operation == '?' && !is_set)
		dockerfile_refuse(expansion->scope->line, "%.64s: %.300s", name,
				  *word ? word
					: "it needs a value; declare it with ARG, and give one "
					  "with --build-arg");
	if (operation == '+')
		return is_set ? word : "";
	return is_set ? value : word;
}

/* After a dollar sign. */
static const char *read_variable(struct expansion *expansion)
{
	bool in_braces = take(expansion, '{');
	const char *at = expansion->at;
	size_t length = *at && strchr("@*#?-$!", *at) ? 1
			: strspn(at, DIGITS)	      ? strspn(at, DIGITS)
						      : strspn(at, NAME_CHARACTERS);
	const char *name = arena_copy(memory, at, length);

	if (!length && !in_braces)
		return "$";
	expansion->at += length;

	const char *value = scope_value(expansion->scope, name);

	if (in_braces && length && *expansion->at && *expansion->at != '}')
		value = modified(expansion, name, value);
	if (in_braces && (!length || !take(expansion, '}')))
		dockerfile_refuse(expansion->scope->line, "write ${NAME} with its closing brace, "
							  "and in \"quotes\" if it has a space");
	return value ? value : "";
}

static const char *read_quoted(struct expansion *expansion, char quote)
{
	const char *text = quote == '"'
				   ? read_until(expansion, "\"")
				   : arena_copy(memory, expansion->at, strcspn(expansion->at, "'"));

	expansion->at += quote == '"' ? 0 : strlen(text);
	if (!take(expansion, quote))
		dockerfile_refuse(expansion->scope->line, "a %c is not closed; add its partner",
				  quote);
	return text;
}

static const char *read_until(struct expansion *expansion, const char *stops)
{
	const char escape = expansion->scope->escape;
	bool in_quotes = *stops == '"';
	struct wire out = wire_writer(memory, 16);

	if (++expansion->depth > DEEPEST)
		dockerfile_refuse(expansion->scope->line,
				  "too many variables lie inside each other");
	while (*expansion->at && !strchr(stops, *expansion->at)) {
		char character = *expansion->at++, next = *expansion->at;
		const char *piece = NULL;

		if (character == '$')
			piece = read_variable(expansion);
		else if (!in_quotes && !expansion->keeps_quotes && strchr("'\"", character))
			piece = read_quoted(expansion, character);
		/* In quotes and in a here-document, it escapes only what would act there. */
		else if (character == escape && next &&
			 (next == '$' || next == escape ||
			  (in_quotes ? next == '"' : !expansion->keeps_quotes)))
			piece = format("%s%c", expansion->keeps_escapes ? "\\" : "",
				       *expansion->at++);
		wire_append(&out, piece ? piece : &character, piece ? strlen(piece) : 1);
		if (piece && out.at > LONGEST_RESULT)
			dockerfile_refuse(expansion->scope->line,
					  "with its variables, this is over 256 KiB; copy a file");
	}
	expansion->depth--;
	return arena_copy(memory, out.data, out.at);
}

const char *expand_word(const struct scope *scope, const char *word)
{
	return read_until(&(struct expansion){ scope, word }, "");
}

const char *expand_text(const struct scope *scope, const char *text)
{
	return read_until(&(struct expansion){ scope, text, .keeps_quotes = true }, "");
}
