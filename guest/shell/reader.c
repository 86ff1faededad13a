/*
 * Splits what a shell prints of its state into items. The sections are ended by NULs, which no
 * shell can hold in a value. A statement ends at a newline outside quotes.
 */
#include "guest/shell.h"

#include <stdlib.h>

#define LARGEST_PIECE (2 * MIB)
#define SMALL_ITEM (4 * KIB)
#define MOST_DROPPED 1000

/* What each new shell sets for itself. */
static const char *const any_shells_own[] = {
	"_",	"EPOCHREALTIME", "EPOCHSECONDS", "FUNCNAME", "LINENO", "OPTIND",
	"PPID", "PWD",		 "RANDOM",	 "SHLVL",    NULL
};
static const char *const bashs_own[] = { "BASH",	  "BASHOPTS",
					 "BASHPID",	  "BASH_ALIASES",
					 "BASH_ARGC",	  "BASH_ARGV",
					 "BASH_ARGV0",	  "BASH_CMDS",
					 "BASH_COMMAND",  "BASH_EXECUTION_STRING",
					 "BASH_LINENO",	  "BASH_MONOSECONDS",
					 "BASH_REMATCH",  "BASH_SOURCE",
					 "BASH_SUBSHELL", "BASH_TRAPSIG",
					 "BASH_VERSINFO", "BASH_VERSION",
					 "BASH_XTRACEFD", "COMP_WORDBREAKS",
					 "DIRSTACK",	  "GROUPS",
					 "HISTCMD",	  "PIPESTATUS",
					 "SECONDS",	  "SHELLOPTS",
					 "SRANDOM",	  NULL };
/* The others would end a later command early, or fill its output with our own lines. */
static const char *const lasting_options[] = { "allexport", "noclobber", "noglob",
					       "physical",  "pipefail",	 NULL };
static const char *const fixed_shopts[] = { "expand_aliases", "login_shell", "restricted_shell",
					    NULL };

static int by_text(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool reader_passes_over(const struct shell_reader *reader, const char *variable)
{
	return !text_made_of(variable, LETTERS DIGITS "_") || strchr(DIGITS, *variable) ||
	       text_after(variable, "__gangway") || text_index(any_shells_own, variable) >= 0 ||
	       (reader->is_bash && text_index(bashs_own, variable) >= 0) ||
	       (reader->unsaved.n &&
		bsearch(&variable, reader->unsaved.v, reader->unsaved.n, sizeof variable, by_text));
}

static void drop(struct shell_reader *reader, const char *name)
{
	if (reader->dropped.n < MOST_DROPPED)
		strings_add(reader->arena, &reader->dropped,
			    arena_copy(reader->arena, name, strnlen(name, 64)));
}

/* When there is too much, what the state had already comes first, so that PATH outlasts a flood. */
static void keep(struct shell_reader *reader, struct item item)
{
	const struct item *was = items_find(reader->before, item.kind, item.name);
	bool is_same = was && streq(was->text, item.text);
	size_t size = strlen(item.text);
	bool has_room = reader->after.n < MOST_ITEMS && reader->kept + size <= 2 * LARGEST_STATE;

	if (!has_room && (reader->after.n >= 2 * (size_t)MOST_ITEMS ||
			  !(is_same || (was && size <= SMALL_ITEM)))) {
		drop(reader, item.name);
		return;
	}
	item.name = was ? was->name : arena_string(reader->arena, item.name);
	item.text = is_same ? was->text : arena_string(reader->arena, item.text);
	reader->kept += is_same ? 0 : size;
	*PUSH(reader->arena, reader->after) = item;
}

/* bash has `declare -FLAGS NAME=...` and `alias [--] NAME=...`, and sh `[export ]NAME=...`. */
static void take_statement(struct shell_reader *reader, const char *text, bool is_whole)
{
	OWNED_ARENA struct arena scratch = { 0 };
	struct item item = { .text = text, .size = reader->seen - reader->escapes };
	const char *name = text, *flags = text_after(text, "declare -");

	if (reader->section == SECTION_ALIASES) {
		item.kind = ITEM_ALIAS;
		name = item.text = reader->is_bash ? text_after(text, "alias ") : text;
	} else if (reader->section == SECTION_EXPORTS) {
		name = text_after(text, "export ");
	} else if (reader->is_bash) {
		name = flags ? flags + strcspn(flags, " ") : NULL;
		item.exported = name && memchr(flags, 'x', (size_t)(name - flags));
		name = name && *name ? name + 1 : NULL;
	}
	if (!name)
		return;
	/* What counts against the kernel's bound is NAME=VALUE. */
	item.size -= (size_t)number_min((int64_t)item.size, name - text + 2);
	item.name = arena_copy(&scratch, name, strcspn(name, "="));
	if (item.kind == ITEM_VARIABLE && reader_passes_over(reader, item.name))
		return;
	if (reader->section == SECTION_EXPORTS) {
		struct item *variable = items_find(reader->after, ITEM_VARIABLE, item.name);

		if (variable)
			variable->exported = true;
		return;
	}
	/* bash sets these two, and all that a user can do is to export them. */
	if (reader->is_bash && item.kind == ITEM_VARIABLE &&
	    (streq(item.name, "UID") || streq(item.name, "EUID"))) {
		if (!item.exported)
			return;
		item.text = arena_format(&scratch, "declare -x %s", item.name);
	}
	if (is_whole)
		keep(reader, item);
	else
		drop(reader, item.name);
}

static bool holds_statements(enum section section)
{
	return section == SECTION_VARIABLES || section == SECTION_EXPORTS ||
	       section == SECTION_ALIASES;
}

/* Follows '...', "..." and $'...'. Returns whether this byte ends a statement. */
static bool ends_statement(struct shell_reader *reader, char c)
{
	char last = reader->last;

	reader->last = (char)(reader->escaped ? 0 : c);
	if (reader->escaped) {
		reader->escaped = false;
	} else if (c == '\\' && reader->quote != '\'') {
		reader->escaped = true;
		reader->escapes++;
	} else if (reader->quote) {
		reader->quote =
			(char)(c == (reader->quote == '$' ? '\'' : reader->quote) ? 0
										  : reader->quote);
	} else if (c == '\'' || c == '"') {
		reader->quote = (char)(c == '\'' && last == '$' ? '$' : c);
	} else {
		return c == '\n';
	}
	return false;
}

static void end_piece(struct shell_reader *reader)
{
	bool is_whole = reader->seen <= LARGEST_PIECE;

	wire_append(&reader->pending, "", 1);

	const char *text = (const char *)reader->pending.data;

	if (holds_statements(reader->section))
		take_statement(reader, text, is_whole);
	else
		reader->texts[reader->section] =
			is_whole ? arena_string(reader->arena, text) : NULL;
	reader->pending.at = reader->seen = reader->escapes = 0;
	reader->quote = reader->last = 0;
	reader->escaped = false;
}

void reader_feed(struct shell_reader *reader, const char *data, size_t size)
{
	if (!reader->pending.arena)
		reader->pending = wire_writer(reader->arena, KIB);
	for (const char *at = data; at < data + size && reader->section < SECTION_END; at++) {
		if (!*at) {
			end_piece(reader);
			if (reader->section++ == SECTION_VARIABLES)
				items_sort(reader->after);
		} else if (holds_statements(reader->section) && ends_statement(reader, *at)) {
			end_piece(reader);
		} else if (reader->seen++ < LARGEST_PIECE) {
			wire_append(&reader->pending, at, 1);
		}
	}
}

static void keep_text(struct shell_reader *reader, enum item_kind kind, const char *name,
		      const char *text)
{
	keep(reader, (struct item){ kind, name, text, strlen(text) });
}

/* Where a function's first line starts. bash prints them in the order of its list of names. */
static char *find_function(struct arena *arena, char *from, const char *name)
{
	char *found = strstr(from, arena_format(arena, "\n%s () \n{ \n", name));

	return found ? found : strstr(from, arena_format(arena, "\nfunction %s () \n{ \n", name));
}

static void split_functions(struct shell_reader *reader)
{
	OWNED_ARENA struct arena scratch = { 0 };
	char *names = arena_string(&scratch, reader->texts[SECTION_FUNCTION_NAMES]);
	char *rest = arena_format(&scratch, "\n%s", reader->texts[SECTION_FUNCTIONS]);
	const char *name = NULL;
	bool exported = false;

	for (const char *line; rest;) {
		const char *next = (line = strsep(&names, "\n")) ? strrchr(line, ' ') : NULL;
		char *end = next ? find_function(&scratch, rest, ++next) : NULL;

		if (end)
			*end++ = 0;
		else if (*rest && text_ends_with(rest, "\n"))
			rest[strlen(rest) - 1] = 0;
		if (name && !text_after(name, "__gangway"))
			keep(reader,
			     (struct item){ ITEM_FUNCTION, name, rest, strlen(rest), exported });
		/* The line is `declare -FLAGS NAME`. */
		exported = next && memchr(line, 'x', (size_t)(next - line));
		name = next;
		rest = end;
	}
}

/* With more of them than can be read, those that were there stay as they were. */
static void take_functions(struct shell_reader *reader)
{
	if (reader->texts[SECTION_FUNCTION_NAMES] && reader->texts[SECTION_FUNCTIONS]) {
		split_functions(reader);
		return;
	}
	drop(reader, "the changes to functions");
	EACH(item, reader->before)
		if (item->kind == ITEM_FUNCTION)
			keep(reader, *item);
}

static void take_options(struct shell_reader *reader, enum section section, enum item_kind kind)
{
	char *rest = arena_string(reader->arena, reader->texts[section]);

	for (const char *name; (name = strsep(&rest, ":"));)
		if (text_made_of(name, LOWER_CASE DIGITS "_") &&
		    (kind == ITEM_SHOPT ? text_index(fixed_shopts, name) < 0
					: text_index(lasting_options, name) >= 0))
			keep_text(reader, kind, name, "");
}

bool reader_finish(struct shell_reader *reader)
{
	for (enum section section = SECTION_DIRECTORY; section < SECTION_VARIABLES; section++)
		if (!reader->texts[section])
			return false;
	if (reader->section != SECTION_END)
		return false;

	const char *stack = strchr(reader->texts[SECTION_DIRECTORY_STACK], '\n');

	take_functions(reader);
	take_options(reader, SECTION_SET_OPTIONS, ITEM_SET_OPTION);
	take_options(reader, SECTION_SHOPTS, ITEM_SHOPT);
	if (text_made_of(reader->texts[SECTION_UMASK], DIGITS "\n"))
		keep_text(reader, ITEM_UMASK, "umask", reader->texts[SECTION_UMASK]);
	/* Its first line is the working directory. */
	if (stack && stack[1])
		keep_text(reader, ITEM_DIRECTORY_STACK, "the directory stack", stack + 1);
	/* The shell never had these, so they are as they were. */
	EACH(item, reader->before)
		if (item->kind == ITEM_VARIABLE && reader_passes_over(reader, item->name))
			keep(reader, *item);
	items_sort(reader->after);
	return true;
}
