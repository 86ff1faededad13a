#include "launcher/options/plan.h"

#include "ipc/builtin.h"
#include "launcher/base/launcher.h"
#include "launcher/base/routes.h"
#include "launcher/options/devices.h"
#include "launcher/requests/own_client.h"
#include "launcher/requests/repos.h"
#include "launcher/requests/resources.h"
#include "launcher/requests/submit.h"
#include "policy/names.h"

bool plan_limit_option(struct args *args, enum limit limit, uint64_t *value)
{
	const char *text = args_value(args, limit_names[limit], limit == LIMIT_MEMORY ? 'm' : 0);

	if (text)
		*value = args_limit(limit, text, format("--%s", limit_names[limit]));
	return text != NULL;
}

static bool port_option(struct args *args, struct spec_request *spec)
{
	const char *port = args_value(args, "publish", 'p'),
		   *link = port ? NULL : args_value(args, "link", 0);

	if (link)
		options_add_link(&spec->options, link);
	if (port)
		options_add_port(&spec->options, route_parse(port));
	return port || link;
}

bool plan_unguarded_option(struct args *args, struct spec_request *spec)
{
	bool set;

	if (!args_flag(args, "unguarded", 0, &set))
		return false;
	spec->options.unguarded |= set;
	return true;
}

/* Notes what each adds, since a task's hash depends on the order in which they were typed. */
static bool rare_option(struct args *args, struct plan *plan)
{
	struct spec_request *spec = &plan->request.spec;
	const struct spec_options before = spec->options, *now = &spec->options;
	pairs *added = &plan->rare_options;
	const char *join = args_value(args, "join", 0);

	if (join) {
		options_add_join(&spec->options, join);
		*PUSH(memory, *added) = (struct pair){ "join", format("join %s", join) };
		return true;
	}

	const char *repo = args_value(args, "repo", 0);

	if (repo) {
		strings_add_once(memory, &spec->options.repos, repo_of(repo));
		*PUSH(memory, *added) = (struct pair){ "repo", format("repo %s", repo_of(repo)) };
		return true;
	}
	if (args_flag(args, "docker", 0, &spec->options.docker_socket)) {
		*PUSH(memory, *added) =
			(struct pair){ "docker", spec->options.docker_socket ? "docker" : "" };
		return true;
	}
	if (!port_option(args, spec) && !devices_option(args, spec) &&
	    !plan_unguarded_option(args, spec))
		return false;
	if (now->ports.n > before.ports.n)
		*PUSH(memory, *added) =
			(struct pair){ "port", route_text(memory, &now->ports.v[before.ports.n]) };
	if (now->links.n > before.links.n)
		*PUSH(memory, *added) =
			(struct pair){ "link", link_text(memory, &now->links.v[before.links.n]) };
	if (now->hosts.n > before.hosts.n)
		*PUSH(memory, *added) =
			(struct pair){ "host", format("%s:%s", now->hosts.v[before.hosts.n].name,
						      now->hosts.v[before.hosts.n].value) };
	if (now->devices.n > before.devices.n)
		*PUSH(memory, *added) = (struct pair){ "device", now->devices.v[before.devices.n] };
	if (now->gpus != before.gpus)
		*PUSH(memory, *added) = (struct pair){ "gpus", now->gpus };
	if (now->allocation != before.allocation)
		*PUSH(memory, *added) = (struct pair){ "allocation", now->allocation };
	if (now->unguarded != before.unguarded)
		*PUSH(memory, *added) = (struct pair){ "unguarded", "1" };
	return true;
}

bool plan_sandbox_option(struct args *args, struct plan *plan)
{
	struct spec_request *spec = &plan->request.spec;
	struct mount_options *mounts = &plan->mounts;

	for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
		if (limit != LIMIT_TIMEOUT && plan_limit_option(args, limit, &spec->limits[limit]))
			return true;
	return rare_option(args, plan) || args_text(args, "profile", 0, &spec->profile) ||
	       args_text(args, "user", 'u', &plan->request.spec.identity) ||
	       args_text(args, "network", 0, &plan->request.spec.network) ||
	       args_list(args, "volume", 'v', &mounts->volumes) ||
	       args_flag(args, "mount-cwd", 0, &mounts->cwd) ||
	       args_text(args, "draft", 0, &mounts->draft) ||
	       args_text(args, "workspace", 0, &mounts->workspace) ||
	       args_list(args, "credential-file", 0, &mounts->credential_files) ||
	       args_list(args, "socket", 0, &mounts->sockets);
}

bool plan_variable_option(struct args *args, struct plan *plan)
{
	char *variable = args_value(args, "env", 'e');

	if (variable)
		forward_argument(&plan->forwarding, variable);
	return variable || args_text(args, "dotenv", 0, &plan->forwarding.dotenv) ||
	       args_text(args, "workdir", 'w', &plan->request.command.workdir);
}

static bool flag_option(struct args *args, const char *name, char letter, uint32_t bit,
			uint32_t *flags)
{
	bool set;

	if (!args_flag(args, name, letter, &set))
		return false;
	*flags = set ? *flags | bit : *flags & ~bit;
	return true;
}

bool plan_command_option(struct args *args, struct plan *plan)
{
	struct command *command = &plan->request.command;

	return plan_variable_option(args, plan) ||
	       plan_limit_option(args, LIMIT_TIMEOUT, &command->timeout) ||
	       flag_option(args, "interactive", 'i', COMMAND_STDIN, &command->flags) ||
	       flag_option(args, "tty", 't', COMMAND_TTY, &command->flags);
}

static bool option_of(enum operation operation, struct args *args, struct plan *plan)
{
	struct request *request = &plan->request;

	if (operation != OP_START &&
	    flag_option(args, "detach", 'd', COMMAND_DETACH, &request->command.flags))
		return true;
	if (operation == OP_EXEC)
		return plan_command_option(args, plan) || args_text(args, "job", 0, &plan->job) ||
		       args_text(args, "user", 'u', &plan->user);
	if (plan_sandbox_option(args, plan) || args_text(args, "name", 0, &request->name))
		return true;
	if (operation == OP_START)
		return args_json(args) || plan_variable_option(args, plan);
	return plan_command_option(args, plan) || supervision_option(args, &plan->supervision) ||
	       args_text(args, "entrypoint", 0, &request->command.entrypoint);
}

static void make_job(const struct args *args, struct plan *plan)
{
	struct command *command = &plan->request.command;

	if (plan->job && !(command->flags & COMMAND_DETACH))
		args_complain(args, "--job names a job, so it needs -d");
	if (plan->job && (!name_fits_sandbox(plan->job) || streq(plan->job, MAIN_JOB)))
		die(ERROR_BAD_NAME,
		    "'%.200s' cannot name a job; use letters, digits, '_', '.' and '-', with a "
		    "letter or digit first, and not '" MAIN_JOB "'",
		    plan->job);
	if (plan->supervision.is_given && !(command->flags & COMMAND_DETACH))
		args_complain(args, "--restart, --stop-signal and health checks need -d");
	if (!(command->flags & COMMAND_DETACH))
		return;
	if (plan->request.operation == OP_EXEC) {
		/* Even with no name, so that a guest which keeps no jobs refuses it. */
		command->job = plan->job ? plan->job : "";
		return;
	}
	if (command->timeout)
		args_complain(args,
			      "with -d, the command lasts as long as its sandbox; use --lifetime");
	plan->request.operation = OP_START;
	command->flags |= COMMAND_MAIN;
}

struct plan plan_parse(struct args *args, enum operation operation)
{
	struct plan plan = { .request = request_new(operation) };
	struct request *request = &plan.request;

	while (args_at_option(args))
		if (!option_of(operation, args, &plan))
			args_reject(args);
	if (operation == OP_EXEC)
		args_expect(args, 2, SIZE_MAX, "a sandbox's name and a command");
	else
		args_expect(args, 1, operation == OP_RUN ? SIZE_MAX : 1, "an image");
	*(operation == OP_EXEC ? &request->name : &request->spec.image) = args->operands.v[0];
	for (size_t i = 1; i < args->operands.n; i++)
		if (i > 1 || !streq(args->operands.v[i], "--"))
			strings_add(memory, &request->command.argv, args->operands.v[i]);
	/* A new sandbox makes its working directory. */
	if (operation != OP_EXEC && strchr("/~", *request->command.workdir))
		request->spec.workdir = request->command.workdir;
	else if (operation == OP_START)
		args_complain(args, "-w needs an absolute directory here");
	make_job(args, &plan);
	return plan;
}

void plan_resolve(struct plan *plan, const struct view *view)
{
	struct request *request = &plan->request;

	*(request->operation == OP_START ? &request->spec.env : &request->command.env) =
		forward_resolve(&plan->forwarding);
	if (request->operation == OP_EXEC)
		return;

	const struct profile *profile = view_profile(view, request->spec.profile);

	user_resolve(&request->spec, profile);
	mounts_resolve(&plan->mounts, view, profile, request);
}
