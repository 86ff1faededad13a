/* explain: the same decision as the broker's, with nothing started or recorded. */
#include "launcher/base/launcher.h"
#include "launcher/base/routes.h"
#include "launcher/cli/commands.h"
#include "launcher/options/plan.h"
#include "launcher/output/describe.h"
#include "launcher/output/table.h"
#include "launcher/policy/egress_words.h"
#include "launcher/requests/images.h"
#include "launcher/requests/own_client.h"
#include "launcher/requests/remedies.h"
#include "launcher/settings/tmpfs.h"
#include "model/limits.h"
#include "policy/load/cdi.h"
#include "policy/names.h"
#include "policy/spec_json.h"

#include <inttypes.h>
#include <stdio.h>

#define WORDS(list, ...) add_words(list, (const char *[]){ __VA_ARGS__, NULL })

static void add_words(strings *list, const char *const *words)
{
	while (*words)
		strings_add(memory, list, *words++);
}

static void add_docker_identity(strings *line, const struct spec *spec, const struct caller *caller)
{
	strings capabilities = capability_names(memory, spec->capabilities);

	if (identity_is_remapped(spec->identity)) {
		if (spec->options.user || spec->identity == IDENTITY_ROOT)
			WORDS(line, "--user", spec->options.user ? spec->options.user : "0:0");
	} else {
		WORDS(line, "--user", format("%u:%u", caller->uid, caller->gid), "--userns",
		      "host");
		EACH(group, caller->groups)
			if (group->gid != caller->gid && group->gid <= MAX_ENGINE_ID)
				WORDS(line, "--group-add", format("%u", group->gid));
	}
	WORDS(line, "--cap-drop", "ALL");
	EACH(name, capabilities)
		WORDS(line, "--cap-add", *name);
	WORDS(line, "--security-opt", "no-new-privileges");
}

static void add_docker_mounts(strings *line, const struct spec *spec, const struct caller *caller)
{
	const char *owner = identity_is_remapped(spec->identity)
				    ? ""
				    : format(",uid=%u,gid=%u", caller->uid, caller->gid);

	EACH(tmpfs, spec->tmpfs) {
		bool displaced = false;

		EACH(mount, spec->mounts)
			displaced |= streq(mount->target, tmpfs->path);
		if (!displaced)
			WORDS(line, "--tmpfs",
			      format("%s:%s,nosuid,size=%" PRIu64 "%s", tmpfs->path,
				     tmpfs->exec ? "exec" : "noexec", tmpfs->size, owner));
	}
	EACH(mount, spec->mounts)
		WORDS(line, "-v",
		      format("%s:%s%s", mount->source, mount->target,
			     mount->read_only ? ":ro" : ""));
}

static const char *docker_line(const struct request *request, const struct decision *decision,
			       variables env, const struct caller *caller)
{
	const struct spec *spec = &decision->spec;
	const char *size = limit_format(memory, LIMIT_MEMORY, spec->limits[LIMIT_MEMORY]);
	strings line = { 0 };

	WORDS(&line, "docker", "run", "--rm");
	if (request->operation == OP_START)
		WORDS(&line, "-d");
	if (request->command.flags & COMMAND_STDIN)
		WORDS(&line, "-i");
	if (request->command.flags & COMMAND_TTY)
		WORDS(&line, "-t");
	add_docker_identity(&line, spec, caller);
	/* Docker has no equal of the proxy, and the container itself has no network. */
	WORDS(&line, "--network",
	      network_names[spec->network == NETWORK_PROXY ? NETWORK_NONE : spec->network],
	      "--cpus", limit_format(memory, LIMIT_CPUS, spec->limits[LIMIT_CPUS]), "--memory",
	      size, "--memory-swap", size, "--pids-limit",
	      limit_format(memory, LIMIT_PIDS, spec->limits[LIMIT_PIDS]), "--ulimit", "core=0",
	      "--log-driver", "none", "--no-healthcheck");
	if (spec->read_only_root)
		WORDS(&line, "--read-only");
	EACH(join, spec->options.joins)
		WORDS(&line, "--network", join->network);
	EACH(device, spec->options.devices)
		WORDS(&line, "--device", *device);
	if (spec->options.gpus)
		WORDS(&line, "--gpus",
		      strchr(spec->options.gpus, ',') ? format("\"%s\"", spec->options.gpus)
						      : spec->options.gpus);
	add_docker_mounts(&line, spec, caller);
	WORDS(&line, "-e", format("HOME=%s", decision->home));
	EACH(variable, env)
		if (variable_enters_sandbox(variable->kind))
			WORDS(&line, "-e", variable->name);
	EACH(pair, decision->profile->set)
		WORDS(&line, "-e", format("%s=%s", pair->name, pair->value));
	if (*spec->workdir)
		WORDS(&line, "-w", spec->workdir);
	if (request->command.entrypoint)
		WORDS(&line, "--entrypoint", request->command.entrypoint);
	WORDS(&line, decision->image);
	if (request->operation == OP_START)
		WORDS(&line, "sleep", format("%" PRIu64, spec->limits[LIMIT_LIFETIME] / SECOND));
	EACH(word, request->command.argv)
		WORDS(&line, *word);
	return shell_words(memory, line);
}

static void add_egress(json *result, struct table *table, strings egress)
{
	egress_add_json(result, "egress", egress);
	EACH(line, egress)
		TABLE_ROW(table, "reaches:", egress_words(*line));
	if (!egress.n)
		TABLE_ROW(table, "reaches:", "nothing");
}

/* What is free, and what an allocation has left, shows only when the sandbox is made. */
static void add_devices(json *result, struct table *table, const struct spec *spec,
			const struct policy *policy)
{
	const char *gpus = text_or_empty(spec->options.gpus),
		   *allocation = text_or_empty(spec->options.allocation);
	const strings devices = spec->options.devices;

	EACH(name, devices)
		TABLE_ROW(table, "device:",
			  format("%s%s", *name,
				 device_matches(policy->exclusive_devices, *name)
					 ? " (exclusive, so only if it is free)"
					 : ""));
	if (*gpus) {
		json_add_text(result, "gpus", gpus);
		TABLE_ROW(table, "gpus:", format("%s, picked at the start", gpus));
	}
	if (*allocation)
		TABLE_ROW(table, "allocation:",
			  format("%s, if it is yours and has room; default limits shrink to fit",
				 allocation));
}

static void report_allowed(const struct request *request, struct decision *decision,
			   const struct view *view)
{
	struct spec *spec = &decision->spec;
	const variables env = request->operation == OP_START ? spec->env : decision->command.env;
	const char *rule = format("grant %u (line %u), profile '%s', image pattern '%s'",
				  decision->grant->number, decision->grant->line, spec->profile,
				  decision->image_rule);
	const char *docker = docker_line(request, decision, env, &view->caller);
	OWNED_JSON json *result = json_object_new_object();
	struct table table = { 0 };

	spec->limits[LIMIT_TIMEOUT] = decision->command.timeout;
	json_add_text(result, "decision", "allow");
	json_add_text(result, "rule", rule);
	json_add_text(result, "profile", spec->profile);
	json_add_text(result, "image", decision->image);
	json_add_spec(result, spec);
	json_add_tmpfs(result, spec->tmpfs);
	json_add_text(result, "docker", docker);
	TABLE_ROW(&table, "decision:", "allow");
	TABLE_ROW(&table, "rule:", rule);
	TABLE_ROW(&table, "image:", decision->image);
	TABLE_ROW(&table, "user:",
		  spec->options.user ? spec->options.user : identity_names[spec->identity]);
	TABLE_ROW(&table, "network:", network_names[spec->network]);
	if (spec->network == NETWORK_PROXY)
		add_egress(result, &table, decision->profile->egress);
	TABLE_ROW(&table, "limits:", limits_text(spec->limits));

	json *names = json_add_array(result, "env");

	EACH(variable, env) {
		json *entry = json_add_object(names, NULL);

		json_add_text(entry, "name", variable->name);
		json_add_text(entry, "kind", variable_kind_names[variable->kind]);
		TABLE_ROW(&table, "variable:",
			  format("%s (%s)", variable->name, variable_kind_names[variable->kind]));
		if (variable->kind == VARIABLE_HELD) {
			const struct held *held =
				held_named(decision->profile->held, variable->name);

			egress_add_held_json(entry, held);
			TABLE_ROW(&table, "held:", egress_held_words(held));
		}
	}
	EACH(mount, spec->mounts)
		TABLE_ROW(&table, "mount:",
			  format("%s at %s (%s, %s)", mount->source, mount->target,
				 mount_kind_names[mount->kind], mount->read_only ? "ro" : "rw"));
	add_devices(result, &table, spec, &view->policy);
	json_add_reach(result, spec);
	if (sandbox_reach(spec).n)
		TABLE_ROW(&table, "ports:", table_joined(sandbox_reach(spec)));
	if (spec->options.repos.n) {
		json_add_texts(result, "repos", spec->options.repos);
		TABLE_ROW(&table, "repos:", table_joined(spec->options.repos));
	}
	TABLE_ROW(&table, "equal to:", docker);
	if (json_output)
		json_print(json_object_get(result));
	else
		table_print(&table);
}

static void report_denied(const struct remedies *remedies)
{
	const struct problem *problem = remedies->refusals.v;
	OWNED_JSON json *result = json_object_new_object();
	struct table table = { 0 };

	json_add_text(result, "decision", "deny");
	json_add_text(result, "reason", error_word(problem->code));
	json_add_text(result, "rule", problem->rule);
	json_add_text(result, "message", problem->message);
	TABLE_ROW(&table, "decision:", format("deny [%s]", error_word(problem->code)));
	TABLE_ROW(&table, "rule:", *problem->rule ? problem->rule : "built in");
	TABLE_ROW(&table, "why:", problem->message);

	json *all = json_add_array(result, "refusals");

	EACH(refusal, remedies->refusals) {
		json_add_problem(all, NULL, refusal);
		if (refusal != problem)
			TABLE_ROW(&table, "also:", problem_text(refusal));
	}
	json_add_texts(result, "policy", remedies->lines);
	EACH(line, remedies->lines)
		TABLE_ROW(&table,
			  line == remedies->lines.v ? format("add to %s:", remedies->profile) : "",
			  *line);
	if (json_output)
		json_print(json_object_get(result));
	else
		table_print(&table);
}

static struct view view_for(const char *user, const char *file)
{
	struct problem problem;
	struct policy whole;
	struct view view;

	if (!client_view(own_client(), "", &view, &problem) && !file)
		die_of(&problem);
	if (!user && !file)
		return view;
	if (!policy_read(file, &whole, &problem))
		die_of(&problem);
	if ((user || !view.caller.name) &&
	    !account_look_up(user ? user : format("%u", getuid()), &view.caller))
		die(ERROR_NO_ACCOUNT, "there is no user '%.64s'; give a name or a uid",
		    user ? user : "with your uid");
	EACH(path, view.policy.reserved)
		strings_add(memory, &whole.reserved, *path);
	view.policy = policy_for_caller(memory, &whole, &view.caller);
	return view;
}

int explain_main(struct args *args)
{
	const char *user = NULL, *file = NULL;
	struct decision decision;
	struct problem problem;

	args->help = "Usage: gangway explain [--as USER] [--policy FILE] [--json] run|start ...\n"
		     "Shows the policy's decision, its rule, and the equal 'docker run' line. "
		     "Nothing is\n"
		     "started or recorded. The exit status is 0 if it would be allowed, and 125 if "
		     "not.\n\n"
		     "Example:\n"
		     "  gangway explain --as ana run -e GITHUB_TOKEN debian:12 true\n";
	while (args_at_option(args))
		if (!args_json(args) && !args_text(args, "as", 0, &user) &&
		    !args_text(args, "policy", 0, &file))
			args_reject(args);

	int which = args->operands.n ? text_index((const char *const[]){ "run", "start", NULL },
						  args->operands.v[0])
				     : -1;

	if (which < 0)
		args_complain(args, "give 'run' or 'start', with its own options");

	struct args rest = { args->next - args->operands.n + 1, args->command, args->help };
	struct plan plan = plan_parse(&rest, which ? OP_START : OP_RUN);
	struct view view = view_for(user, file);

	plan.mounts.dry_run = true;
	plan_resolve(&plan, &view);
	tmpfs_fit_spares(&plan.request.spec, &view);
	/* Only their owner can ask the broker about own images. */
	if (!user && !file)
		own_image_resolve(&plan.request.spec, &view);
	if (!policy_decide(memory, &view.policy, &view.caller, &plan.request, &decision,
			   &problem)) {
		const struct remedies remedies = remedies_for(&view, &plan.request);

		report_denied(&remedies);
		return STATUS_REFUSED;
	}
	report_allowed(&plan.request, &decision, &view);
	return 0;
}
