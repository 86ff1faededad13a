#include "launcher/options/args.h"

#include "launcher/base/launcher.h"
#include "model/limits.h"
#include "policy/load/schema.h"

#include <stdio.h>

bool args_at_option(struct args *args)
{
	bool ended = false;

	args->tried = (strings){ 0 };
	for (; !args->cluster && *args->next; args->next++) {
		char *word = *args->next;

		if (!ended && (streq(word, "--help") || (streq(word, "-h") && !args->takes_h))) {
			fputs(args->help, stdout);
			launcher_finish(0);
		}
		if (!ended && streq(word, "--")) {
			ended = true;
		} else if (ended || word[0] != '-' || !word[1]) {
			strings_add(memory, &args->operands, word);
			ended |= !args->anywhere;
		} else if (word[1] == '-') {
			return true;
		} else {
			args->cluster = word + 1;
		}
	}
	return args->cluster != NULL;
}

/* What follows the option's name in its word, or NULL if it is another option. */
static char *match(struct args *args, const char *name, char letter)
{
	strings_add(memory, &args->tried, name);
	if (args->cluster)
		return *args->cluster == letter ? args->cluster + 1 : NULL;

	char *rest = (char *)text_after(*args->next + 2, name);

	return rest && (!*rest || *rest == '=') ? rest : NULL;
}

bool args_flag(struct args *args, const char *name, char letter, bool *set)
{
	char *rest = match(args, name, letter);

	if (!rest)
		return false;
	*set = true;
	if (*rest == '=' && !yaml_bool(rest + 1, set))
		args_complain(args, format("--%s takes no value", name));
	if (args->cluster)
		args->cluster = *rest && *rest != '=' ? rest : NULL;
	else
		args->next++;
	return true;
}

char *args_value(struct args *args, const char *name, char letter)
{
	char *rest = match(args, name, letter);

	if (!rest)
		return NULL;
	if (!args->cluster)
		args->next++;
	args->cluster = NULL;
	if (*rest)
		return rest + (*rest == '=');
	if (!*args->next)
		args_complain(args, format("--%s needs a value", name));
	return *args->next++;
}

bool args_text(struct args *args, const char *name, char letter, const char **text)
{
	const char *value = args_value(args, name, letter);

	if (value)
		*text = value;
	return value != NULL;
}

bool args_list(struct args *args, const char *name, char letter, strings *list)
{
	const char *value = args_value(args, name, letter);

	if (value)
		strings_add(memory, list, value);
	return value != NULL;
}

bool args_json(struct args *args)
{
	return args_flag(args, "json", 0, &json_output);
}

void args_reject(const struct args *args)
{
	if (args->cluster)
		args_complain(args, format("unknown option -%c", *args->cluster));

	/* Without its value, which may be a secret. */
	const char *name = arena_copy(memory, *args->next + 2, strcspn(*args->next + 2, "="));

	args_complain(args, format("unknown option --%.64s%s", name,
				   args->tried.n ? format(" (the nearest is --%s)",
							  text_nearest(name, args->tried))
						 : ""));
}

void args_complain(const struct args *args, const char *complaint)
{
	/* A program that asked for JSON gets it, even if we had not read that far. */
	for (char **word = args->next; *word && shape_failure; word++)
		json_output |= streq(*word, "--json");
	die(ERROR_BAD_USAGE, "%s; see '%s --help'", complaint, args->command);
}

void args_expect(const struct args *args, size_t least, size_t most, const char *what)
{
	if (args->operands.n < least)
		args_complain(args, format("give %s", what));
	if (args->operands.n > most)
		args_complain(args, most ? format("give only %s%s", what,
						  args->anywhere ? "" : ", with the options first")
					 : "this takes options only");
}

uint64_t args_limit(enum limit limit, const char *text, const char *where)
{
	uint64_t value;

	if (!limit_parse(limit, text, &value))
		die(ERROR_BAD_USAGE, "%s needs %s, not '%.64s'", where, limit_example(limit), text);
	return value;
}

int args_dispatch(struct args *args, const struct command_entry *table)
{
	const char *word = *args->next;
	strings names = { 0 };

	if (word && (streq(word, "help") || streq(word, "--help") || streq(word, "-h")))
		return fputs(args->help, stdout) < 0;
	for (; table->name; table++) {
		if (word && streq(word, table->name)) {
			args->next++;
			args->command = format("%s %s", args->command, word);
			return table->run(args);
		}
		strings_add(memory, &names, table->name);
	}
	if (!word)
		args_complain(args, format("give one of: %s", strings_join(memory, names, ", ")));
	args_complain(args, format("unknown command '%.64s' (the nearest is '%s')", word,
				   text_nearest(word, names)));
}
