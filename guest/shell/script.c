/*
 * The shell starts with the image's environment, and reads its state and the command's text from a
 * prelude. So nothing that a command exports can keep the next shell from starting, and no text is
 * too long for a command line. Saving takes only builtins: no new process, and no program.
 */
#include "guest/shell.h"

/* sh has no higher one. bash's is out of a login profile's way. A spare waits on the one below. */
#define SH_PRELUDE 9
#define BASH_PRELUDE 213
#define SPELL(number) #number
#define TEXT(number) SPELL(number)

/*
 * This is one line, so that errors count the command's own lines, and so that it is read before any
 * alias is. Saving happens once: at the end, or in the trap if the command exits first. The status
 * is taken within a redirection, where `set -x` does not show it. With very few descriptors
 * allowed, only a subshell can still redirect. `builtin` keeps the command's functions out of the
 * way.
 */
/* clang-format off */
#define SAVE "2>/dev/null || ( \\__gangway_save_apart ) <&- 2>/dev/null"
#define MAIN(builtin, prelude) \
	". /dev/fd/" TEXT(prelude) " >/dev/null 2>&1; " \
	"case ${__gangway_ready+set} in '') " builtin "exit 126;; esac; " \
	builtin "trap '{ \\__gangway_save; } " SAVE "' EXIT; " \
	"__gangway_return; " \
	builtin "eval \"$__gangway_text\"; " \
	"{ __gangway_save; } 2>&\"$((2 + 0 * (__gangway_status = $?)))\" " SAVE "; " \
	builtin "exit \"$__gangway_status\""

/* Each prints the sections of shell.h, and a NUL after each. One that is missing shows a failure. */
static const char bash_tells[] =
	"builtin printf '\\0'; builtin pwd; "
	"builtin printf '\\0'; builtin umask; "
	"builtin printf '\\0%s' \"$PATH\" \"$SHELLOPTS\" \"$BASHOPTS\" \"$__gangway_lost\" ''; "
	"builtin dirs -l -p; "
	"builtin printf '\\0'; builtin declare -p \"${__gangway_names[@]}\" && "
	"builtin printf '\\0\\0'; builtin declare -F; "
	"builtin printf '\\0'; builtin declare -f; "
	"builtin printf '\\0'; builtin alias -p && "
	"builtin printf '\\0'";
static const char sh_tells[] =
	"command printf '\\0'; command pwd; "
	"command printf '\\0'; command umask; "
	"command printf '\\0%s' \"$PATH\" '' '' '' '' ''; set; "
	"command printf '\\0'; export -p; "
	"command printf '\\0\\0\\0'; command alias; "
	"command printf '\\0'";
/* clang-format on */

#define ADD(script, ...) add(script, (const char *const[]){ __VA_ARGS__, NULL })

static void add(struct wire *script, const char *const *texts)
{
	for (; *texts; texts++)
		wire_append(script, *texts, strlen(*texts));
}

int script_descriptor(bool is_bash)
{
	return is_bash ? BASH_PRELUDE : SH_PRELUDE;
}

const char *script_main(bool is_bash)
{
	return is_bash ? MAIN("builtin ", BASH_PRELUDE) : MAIN("", SH_PRELUDE);
}

const char *script_quote(struct arena *arena, const char *text)
{
	struct wire quoted = wire_writer(arena, strlen(text) + 16);

	ADD(&quoted, "'");
	for (size_t length; *text; text += length + (text[length] != 0)) {
		length = strcspn(text, "'");
		wire_append(&quoted, text, length);
		if (text[length])
			ADD(&quoted, "'\\''");
	}
	wire_append(&quoted, "'", 2);
	return (const char *)quoted.data;
}

/*
 * For a value that was made read-only, and so cannot be hidden. sh can print only all or nothing.
 */
static void add_listing_of_the_others(struct wire *script, const struct shell_reader *reader)
{
	if (!reader->is_bash) {
		ADD(script, " || return 0");
		return;
	}
	ADD(script, " || for __gangway_name in");
	for (const char *first = LETTERS "_"; *first; first++)
		ADD(script, " \"${!", (char[]){ *first, 0 }, "@}\"");
	ADD(script, "; do case $__gangway_name in __gangway*");
	EACH(name, reader->unsaved)
		ADD(script, "|", *name);
	ADD(script, ") ;; *) __gangway_names+=(\"$__gangway_name\");; esac; done");
}

/*
 * Empty locals hide the forwarded values before a byte is written. The channel is opened for
 * writing only, so it never becomes the shell's terminal.
 */
static void add_saving(struct wire *script, const struct script_plan *plan)
{
	bool is_bash = plan->reader->is_bash;
	const char *builtin = is_bash ? "builtin " : "";

	ADD(script, "__gangway_tell() { ", builtin, "set +euxv; ",
	    is_bash ? "builtin trap - DEBUG ERR RETURN; builtin local" : "command eval local",
	    " __gangway_text=");
	EACH(name, plan->reader->unsaved)
		ADD(script, " ", *name, "=");
	if (plan->reader->unsaved.n)
		add_listing_of_the_others(script, plan->reader);
	ADD(script, "; __gangway_save() { ${__gangway_nothing-}; }; ", builtin,
	    "unset -f __gangway_tell __gangway_save_apart __gangway_return; ",
	    is_bash ? bash_tells : sh_tells, "; }\n");
	ADD(script, "__gangway_save() { __gangway_tell >|", plan->channel_path, "; }\n",
	    "__gangway_save_apart() { ( __gangway_tell ) >|", plan->channel_path, "; }\n");
}

/* Each variable of the image's that is no longer exported. */
static void add_unsetting(struct wire *script, const struct script_plan *plan)
{
	EACH(entry, base.env) {
		const char *name = environment_name(script->arena, *entry);
		const struct item *item = items_find(plan->reader->before, ITEM_VARIABLE, name);

		if ((!item || !item->exported) && !reader_passes_over(plan->reader, name))
			ADD(script, "unset -v ", name, "\n");
	}
}

/* In that mode a function that cannot be read would end the shell, so it comes last. */
static bool sets_posix_mode(const struct shell_reader *reader, const struct item *item)
{
	return reader->is_bash && streq(item->name, "POSIXLY_CORRECT");
}

/* A value that is older than its -i, -l or -u need not fit that, so those come after it. */
static void add_declaration(struct wire *script, const struct item *item)
{
	const char *flags = text_after(item->text, "declare -");
	size_t length = flags ? strcspn(flags, " ") : 0;

	if (!flags || strcspn(flags, "ilu") >= length) {
		ADD(script, item->text, "\n");
		return;
	}
	ADD(script, "declare -",
	    memchr(flags, 'A', length)	 ? "A"
	    : memchr(flags, 'a', length) ? "a"
					 : "-",
	    flags + length, "\ndeclare -", arena_copy(script->arena, flags, length), " ",
	    item->name, "\n");
}

static void add_variables(struct wire *script, const struct shell_reader *reader)
{
	EACH(item, reader->before) {
		if (item->kind != ITEM_VARIABLE || reader_passes_over(reader, item->name) ||
		    sets_posix_mode(reader, item))
			continue;
		add_declaration(script, item);
		if (item->exported && !text_after(item->text, "declare "))
			ADD(script, "export ", item->name, "\n");
	}
}

/* bash cannot always read back what it printed, and one such function must not take the rest. */
static void add_functions(struct wire *script, items state)
{
	ADD(script, "shopt -s extglob\n");
	EACH(item, state)
		if (item->kind == ITEM_FUNCTION)
			ADD(script, "builtin eval ", script_quote(script->arena, item->text),
			    " || __gangway_lost+=' '", script_quote(script->arena, item->name),
			    "\n");
	ADD(script, "builtin shopt -u extglob\n");
}

static void add_directory_stack(struct wire *script, const char *lines)
{
	char *all = arena_format(script->arena, "\n%s", lines);

	for (char *last; (last = strrchr(all, '\n')); *last = 0)
		if (last[1])
			ADD(script, "builtin pushd -n -- ", script_quote(script->arena, last + 1),
			    "\n");
}

static void add_settings(struct wire *script, const struct shell_reader *reader)
{
	if (reader->is_bash) {
		ADD(script, "builtin shopt -s");
		EACH(item, reader->before)
			if (item->kind == ITEM_SHOPT)
				ADD(script, " ", item->name);
		ADD(script, " expand_aliases\n");
	}
	EACH(item, reader->before) {
		const char *builtin = reader->is_bash ? "builtin " : "command ";

		if (item->kind == ITEM_UMASK)
			ADD(script, builtin, "umask ", item->text);
		else if (item->kind == ITEM_DIRECTORY_STACK)
			add_directory_stack(script, item->text);
		else if (item->kind == ITEM_SET_OPTION)
			ADD(script, "builtin set -o ", item->name, "\n");
		else if (item->kind == ITEM_VARIABLE && sets_posix_mode(reader, item) &&
			 !reader_passes_over(reader, item->name))
			ADD(script, "builtin ", item->text, "\n");
	}
}

void script_add_state(struct wire *script, const struct script_plan *plan)
{
	const struct shell_reader *reader = plan->reader;

	ADD(script,
	    arena_format(script->arena, "exec %d<&-\n", script_descriptor(reader->is_bash)));
	add_saving(script, plan);
	if (plan->state_is_whole && reader->is_bash)
		ADD(script, "shopt -u ${BASHOPTS//:/ }\n");
	if (plan->state_is_whole)
		add_unsetting(script, plan);
	add_variables(script, reader);
	if (reader->is_bash)
		add_functions(script, reader->before);
	/*
	 * BusyBox's commands inherit how its first output was buffered, so that is not to the pty.
	 */
	if (!reader->is_bash)
		ADD(script, "command printf .\n");
}

void script_add_waiting(struct wire *script, bool is_bash)
{
	ADD(script, arena_format(script->arena, "%s. /dev/fd/%d\n", is_bash ? "builtin " : "",
				 script_descriptor(is_bash) - 1));
}

void script_add_awakening(struct wire *script, bool is_bash, variables forwarded)
{
	ADD(script, arena_format(script->arena, "exec %d<&-\n", script_descriptor(is_bash) - 1),
	    is_bash ? "SECONDS=0\n" : "");
	EACH(variable, forwarded)
		if (variable->value)
			ADD(script, is_bash ? "builtin " : "", "export ", variable->name, "=",
			    script_quote(script->arena, variable->value), "\n");
}

void script_add_command(struct wire *script, const struct script_plan *plan)
{
	const struct shell_reader *reader = plan->reader;
	const char *builtin = reader->is_bash ? "builtin " : "command ";

	ADD(script, "__gangway_text=", script_quote(script->arena, plan->text), "\n",
	    arena_format(script->arena, "__gangway_return() { %sreturn %u; }\n",
			 reader->is_bash ? builtin : "", plan->last_status));
	add_settings(script, reader);
	/* The rest is one line, since an alias applies from the next. */
	EACH(item, reader->before)
		if (item->kind == ITEM_ALIAS)
			ADD(script, builtin, "alias ", item->text, "; ");
	ADD(script, builtin, "printf " RESTORED_MARK " >|", plan->channel_path,
	    "; __gangway_ready=; ", reader->is_bash ? "builtin export -n __gangway_ready\n" : "\n");
}
