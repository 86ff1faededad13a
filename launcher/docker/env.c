#include "launcher/docker/docker.h"
#include "launcher/options/forward.h"
#include "policy/names.h"

#include <errno.h>

bool docker_env_option(struct args *args, struct docker_env *env)
{
	char *argument = args_value(args, "env", 'e');
	struct forwarding forwarding = { env->given };

	if (argument)
		forward_argument(&forwarding, argument);
	env->given = forwarding.asked;
	return argument || args_list(args, "env-file", 0, &env->files);
}

/* A key that was wrapped ends in base64's padding, and so its last line reads as NAME=. */
static bool is_rest_of_a_key(const char *name, const char *value)
{
	return value &&
	       (streq(value, "=") || (!*value && !strchr(name, '_') && strpbrk(name, LOWER_CASE) &&
				      strspn(name, LOWER_CASE) < strlen(name)));
}

/* Quotes, comments and spaces after the "=" are all part of the value. */
static void read_env_file(const char *path, struct forwarding *forwarding)
{
	size_t size, number = 0;
	char *rest = launcher_read_file(path, 4 * MIB, &size);
	bool follows_a_value = false;

	if (!rest || !streq(rest, text_valid(memory, rest, size)))
		die(ERROR_BAD_ENV_FILE, "cannot read %s: %s; give a file of UTF-8 text", path,
		    rest ? "it is not UTF-8" : strerror(errno));
	if (text_after(rest, "\xef\xbb\xbf"))
		rest += 3;
	for (char *line; (line = strsep(&rest, "\n"));) {
		number++;
		if (text_ends_with(line, "\r"))
			line[strlen(line) - 1] = 0;
		line += strspn(line, " \t");
		if (!*line || *line == '#')
			continue;

		const char *name = strsep(&line, "=");

		if (!name_fits_variable(name))
			die(ERROR_BAD_ENV_FILE,
			    "%s: line %zu does not start with a name; write NAME=VALUE, with no "
			    "'export' and no spaces",
			    path, number);
		if (follows_a_value && is_rest_of_a_key(name, line))
			die(ERROR_BAD_ENV_FILE,
			    "%s: line %zu looks like the rest of the value above it; put each "
			    "value on one line",
			    path, number);
		follows_a_value = (line && *line) || (follows_a_value && !line);
		forward_add(forwarding, name, line, SOURCE_FILE);
	}
}

/* -e beats the files. A bare name takes the shell's value, if there is one. */
variables docker_env_resolve(const struct docker_env *env)
{
	struct forwarding all = { .default_dotenv = "/dev/null" };

	if (env->is_whole)
		return env->given;
	EACH(path, env->files)
		read_env_file(*path, &all);
	EACH(variable, env->given)
		forward_add(&all, variable->name, variable->value, variable->source);
	return forward_resolve(&all);
}
