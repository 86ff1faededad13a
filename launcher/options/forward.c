#include "launcher/options/forward.h"

#include "launcher/base/dotenv.h"
#include "launcher/base/launcher.h"
#include "policy/names.h"

#include <errno.h>
#include <stdlib.h>

#define MOST_WARNINGS 10

void forward_add(struct forwarding *forwarding, const char *name, const char *value,
		 enum source source)
{
	struct variable *slot = NULL;

	EACH(variable, forwarding->asked)
		if (streq(variable->name, name))
			slot = variable;
	if (!slot && forwarding->asked.n == MAX_VARIABLES)
		die(ERROR_TOO_LARGE, "more than %d variables; forward fewer", MAX_VARIABLES);
	*(slot ? slot : PUSH(memory, forwarding->asked)) =
		(struct variable){ name, value, source, VARIABLE_PLAIN };
}

void forward_argument(struct forwarding *forwarding, char *argument)
{
	char *equals = strchr(argument, '=');
	const char *value = equals ? arena_string(memory, equals + 1) : NULL;

	if (equals)
		memset(equals, 0, strlen(equals));

	const char *name = launcher_trim(argument);

	/* It is not repeated: `-e $TOKEN` is an easy slip. */
	if ((*name || value) && !name_fits_variable(name))
		die(ERROR_BAD_ENV_NAME, "-e needs a name of letters, digits and '_' with no digit "
					"first; write -e NAME or -e NAME=VALUE");
	if (*name)
		forward_add(forwarding, name, value, SOURCE_ARGUMENT);
}

const char *forward_dotenv_path(const struct forwarding *forwarding)
{
	if (forwarding->dotenv)
		return launcher_expand_home(forwarding->dotenv);
	return forwarding->default_dotenv ? forwarding->default_dotenv
					  : format("%s/.env", launcher_config_directory());
}

static struct dotenv load(const struct forwarding *forwarding)
{
	const char *path = forward_dotenv_path(forwarding);
	size_t size;
	const char *text = launcher_read_file(path, 4 * MIB, &size);

	if (!text && forwarding->dotenv)
		text_say("warning: cannot read %s: %s; going on without it", path, strerror(errno));

	struct dotenv dotenv = dotenv_parse(memory, text ? text : "", text ? size : 0);

	for (size_t i = 0; i < dotenv.bad_lines.n && i < MOST_WARNINGS; i++)
		text_say("warning: %s: skipping line %zu; write NAME=VALUE, and close any quote",
			 path, dotenv.bad_lines.v[i]);
	if (dotenv.bad_lines.n > MOST_WARNINGS)
		text_say("warning: %s: skipping %zu more lines", path,
			 dotenv.bad_lines.n - MOST_WARNINGS);
	return dotenv;
}

variables forward_resolve(const struct forwarding *forwarding)
{
	bool needed = forwarding->dotenv != NULL;
	variables resolved = { 0 };

	EACH(variable, forwarding->asked)
		needed |= !variable->value && !launcher_variable(variable->name);

	const struct dotenv dotenv = needed ? load(forwarding) : (struct dotenv){ 0 };

	EACH(asked, forwarding->asked) {
		struct variable variable = *asked;

		if (!variable.value) {
			const struct dotenv_value *found = dotenv_find(&dotenv, variable.name);
			const char *in_shell = getenv(variable.name),
				   *in_file = found ? found->value : NULL;

			if (!in_shell && found && found->in_backticks)
				text_say("warning: %s: line %zu: the backticks are taken as part "
					 "of %s's value, and nothing is run; if they are quotes, "
					 "write ' or \" instead",
					 forward_dotenv_path(forwarding), found->line,
					 variable.name);
			variable.value = in_shell ? in_shell : in_file;
			variable.source = in_shell ? SOURCE_SHELL : SOURCE_DOTENV;
			if (in_shell && !*in_shell && in_file && *in_file)
				text_say("warning: %s is empty in your shell, which hides its "
					 "value in "
					 "%s; unset it to use that",
					 variable.name, forward_dotenv_path(forwarding));
		}
		*PUSH(memory, resolved) = variable;
	}
	return resolved;
}
