#include "launcher/plan.h"

#include "launcher/client.h"
#include "launcher/launcher.h"

static bool limit_option(struct args *args, enum limit limit, uint64_t *value)
{
	const char *text = value_of(args, limit_names[limit], limit == LIMIT_MEMORY ? 'm' : 0);

	if (text)
		*value = limit_from(limit, text, format("--%s", limit_names[limit]));
	return text != NULL;
}

bool sandbox_option(struct args *args, struct plan *plan)
{
	struct spec *spec = &plan->request.spec;
	struct mount_options *mounts = &plan->mounts;

	for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
		if (limit != LIMIT_TIMEOUT && limit_option(args, limit, &spec->limits[limit]))
			return true;
	return text_option(args, "profile", 0, &spec->profile) ||
	       text_option(args, "user", 'u', &spec->identity) ||
	       text_option(args, "network", 0, &spec->network) ||
	       list_option(args, "volume", 'v', &mounts->volumes) ||
	       flag(args, "mount-cwd", 0, &mounts->cwd) ||
	       text_option(args, "workspace", 0, &mounts->workspace) ||
	       list_option(args, "credential-file", 0, &mounts->credential_files) ||
	       list_option(args, "socket", 0, &mounts->sockets);
}

static bool variable_option(struct args *args, struct plan *plan)
{
	char *variable = value_of(args, "env", 'e');

	if (variable)
		forward_argument(&plan->forwarding, variable);
	return variable || text_option(args, "dotenv", 0, &plan->forwarding.dotenv) ||
	       text_option(args, "workdir", 'w', &plan->request.command.workdir);
}

static bool flag_option(struct args *args, const char *name, char letter, uint32_t bit,
			uint32_t *flags)
{
	bool set;

	if (!flag(args, name, letter, &set))
		return false;
	*flags = set ? *flags | bit : *flags & ~bit;
	return true;
}

bool command_option(struct args *args, struct plan *plan)
{
	struct command *command = &plan->request.command;

	return variable_option(args, plan) ||
	       limit_option(args, LIMIT_TIMEOUT, &command->timeout) ||
	       flag_option(args, "interactive", 'i', COMMAND_STDIN, &command->flags) ||
	       flag_option(args, "tty", 't', COMMAND_TTY, &command->flags);
}

static bool option_of(enum operation operation, struct args *args, struct plan *plan)
{
	struct request *request = &plan->request;

	if (operation == OP_EXEC)
		return command_option(args, plan);
	if (sandbox_option(args, plan) || text_option(args, "name", 0, &request->name))
		return true;
	if (operation == OP_START)
		return json_option(args) || variable_option(args, plan);
	return command_option(args, plan) ||
	       text_option(args, "entrypoint", 0, &request->command.entrypoint);
}

struct plan plan_parse(struct args *args, enum operation operation)
{
	struct plan plan = { .request = request_new(operation) };
	struct request *request = &plan.request;

	while (at_option(args))
		if (!option_of(operation, args, &plan))
			bad_option(args);
	if (operation == OP_EXEC)
		expect_operands(args, 2, SIZE_MAX, "a sandbox's name and a command");
	else
		expect_operands(args, 1, operation == OP_RUN ? SIZE_MAX : 1, "an image");
	*(operation == OP_EXEC ? &request->name : &request->spec.image) = args->operands.v[0];
	for (size_t i = 1; i < args->operands.n; i++)
		if (i > 1 || !streq(args->operands.v[i], "--"))
			strings_add(memory, &request->command.argv, args->operands.v[i]);
	/* A new sandbox makes its working directory. */
	if (operation != OP_EXEC && strchr("/~", *request->command.workdir))
		request->spec.workdir = request->command.workdir;
	else if (operation == OP_START)
		usage_error(args, "-w needs an absolute directory here");
	return plan;
}

void plan_resolve(struct plan *plan, const struct view *view)
{
	struct request *request = &plan->request;

	*(request->operation == OP_START ? &request->spec.env : &request->command.env) =
		forward_resolve(&plan->forwarding, plan->mounts.dry_run);
	if (request->operation != OP_EXEC)
		mounts_resolve(&plan->mounts, &view->caller,
			       view_profile(view, request->spec.profile), &request->spec);
}
