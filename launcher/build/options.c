/* The options of a build that both command lines have. */
#include "launcher/base/launcher.h"
#include "launcher/build/build.h"
#include "launcher/options/fields.h"

#include <stdlib.h>

/* The value is wiped from our command line, in case it is a credential. */
static bool argument_option(struct args *args, struct build *build)
{
	char *text = args_value(args, "build-arg", 0), *equals = text ? strchr(text, '=') : NULL;
	const char *value = equals ? equals + 1 : text ? getenv(text) : NULL;

	if (value)
		*PUSH(memory, build->arguments) =
			(struct pair){ arena_copy(memory, text, strcspn(text, "=")),
				       arena_string(memory, value) };
	else if (text)
		*PUSH(memory, build->arguments) = (struct pair){ text, NULL };
	if (equals)
		memset(equals, 0, strlen(equals));
	return text != NULL;
}

static bool context_option(struct args *args, struct build *build)
{
	const char *text = args_value(args, "build-context", 0);
	const char *equals = text ? strchr(text, '=') : NULL;

	if (text && (!equals || equals == text || !equals[1]))
		args_complain(args, "write --build-context NAME=DIRECTORY, NAME=URL or "
				    "NAME=docker-image://IMAGE");
	if (text)
		*PUSH(memory, build->contexts) =
			(struct pair){ arena_copy(memory, text, (size_t)(equals - text)),
				       equals + 1 };
	return text != NULL;
}

static void add_output(struct build *build, struct build_output output)
{
	*PUSH(memory, build->outputs) = output;
}

/* A path alone is a directory, and "-" an archive of its files. */
static bool output_option(struct args *args, struct build *build)
{
	const char *text = args_value(args, "output", 'o');

	if (!text)
		return false;

	const bool is_path = !strstr(text, "type=");
	const pairs fields = is_path ? (pairs){ 0 } : fields_read(text);
	const char *destination = is_path ? text : pairs_value(fields, "dest"),
		   *type = !is_path	      ? pairs_value(fields, "type")
			   : streq(text, "-") ? "tar"
					      : "local";
	const bool is_archive = streq(type, "docker") || streq(type, "oci");

	EACH(field, fields) {
		if (streq(field->name, "name"))
			strings_add(memory, &build->names, field->value);
		else if (!streq(field->name, "type") && !streq(field->name, "dest") &&
			 !streq(field->name, "push"))
			args_complain(args, format("--output has no '%.64s'", field->name));
	}
	if (streq(type, "local") && *destination && !streq(destination, "-"))
		add_output(build, (struct build_output){ OUTPUT_DIRECTORY, destination });
	else if (streq(type, "tar"))
		add_output(build,
			   (struct build_output){ OUTPUT_TAR, *destination ? destination : "-" });
	else if (is_archive && *destination)
		add_output(build, (struct build_output){ OUTPUT_ARCHIVE, destination });
	else if (streq(type, "registry") || streq(pairs_value(fields, "push"), "true"))
		add_output(build, (struct build_output){ OUTPUT_REGISTRY, "" });
	else if (!streq(type, "docker") && !streq(type, "image"))
		args_complain(args, "write -o DIRECTORY, or -o type=local, tar, docker or oci with "
				    "dest=PATH");
	return true;
}

static bool push_option(struct args *args, struct build *build)
{
	bool pushes = false;
	const bool is_given = args_flag(args, "push", 0, &pushes);

	if (pushes)
		add_output(build, (struct build_output){ OUTPUT_REGISTRY, "" });
	return is_given;
}

bool build_option(struct args *args, struct build *build)
{
	return argument_option(args, build) || context_option(args, build) ||
	       output_option(args, build) || push_option(args, build) ||
	       args_list(args, "tag", 't', &build->names) ||
	       args_text(args, "file", 'f', &build->file) ||
	       args_text(args, "target", 0, &build->target) ||
	       args_list(args, "label", 0, &build->labels) ||
	       args_list(args, "secret", 0, &build->secrets) ||
	       args_text(args, "network", 0, &build->like.spec.network) ||
	       args_flag(args, "quiet", 'q', &build->quiet) ||
	       args_flag(args, "no-cache", 0, &build->without_cache);
}

bool build_gives_only_files(const struct build *build)
{
	EACH(output, build->outputs)
		if (output->type != OUTPUT_DIRECTORY && output->type != OUTPUT_TAR)
			return false;
	return build->outputs.n && !build->names.n;
}

bool build_writes_to_stdout(const struct build *build)
{
	EACH(output, build->outputs)
		if (streq(output->destination, "-"))
			return true;
	return false;
}
