/* doctor: whether Gangway can do its job here, with a remedy for whatever cannot. */
#include "launcher/client.h"
#include "launcher/commands/commands.h"
#include "launcher/launcher.h"
#include "launcher/table.h"
#include "launcher/task.h"

enum verdict { FINE, WARNING, FAILURE };

struct findings {
	json *checks;
	struct table table;
	bool failed;
};

static void found(struct findings *findings, const char *name, enum verdict verdict,
		  const char *message)
{
	static const char *const words[] = { "ok", "warning", "failed" };
	json *check = json_add_object(findings->checks, NULL);

	json_add_text(check, "name", name);
	json_add_text(check, "result", words[verdict]);
	json_add_text(check, "message", message);
	TABLE_ROW(&findings->table, words[verdict], name, message);
	findings->failed |= verdict == FAILURE;
}

static bool found_unless(struct findings *findings, const char *name, const struct problem *problem,
			 const char *otherwise)
{
	found(findings, name, *problem->code ? FAILURE : FINE,
	      *problem->code ? problem_text(problem) : otherwise);
	return !*problem->code;
}

static void check_settings(struct findings *findings, const struct config *config)
{
	struct problem problem = { 0 };
	bool usable = config_backend_usable(config, &problem);

	/* An owner may keep their own terminal local. A gateway serves strangers. */
	found(findings, "backend",
	      usable							  ? FINE
	      : config->gateway || streq(problem.code, "unknown-backend") ? FAILURE
									  : WARNING,
	      usable ? "docker" : problem_text(&problem));
	EACH(warning, config->warnings)
		found(findings, "config", WARNING, *warning);
}

static void check_engine(struct findings *findings, const struct broker_status *status)
{
	const struct engine_info *engine = &status->engine;
	bool limits = engine->limits_memory && engine->limits_swap && engine->limits_cpu &&
		      engine->limits_pids;

	if (!found_unless(findings, "engine", &status->engine_problem,
			  format("Docker %s, API %s", engine->version, engine->api)))
		return;
	found(findings, "limits", limits ? FINE : FAILURE,
	      limits ? format("memory, swap, CPU and processes, with cgroup v%s",
			      engine->cgroup_version)
		     : "the engine cannot enforce every limit; turn on the memory, cpu and pids "
		       "controllers (for cgroup v1, boot with 'cgroup_enable=memory "
		       "swapaccount=1')");
	found(findings, "disk", engine->disk_quota == QUOTA_WORKS ? FINE : WARNING,
	      engine->disk_quota == QUOTA_WORKS	 ? "quotas are enforced"
	      : engine->disk_quota == QUOTA_NONE ? "disk limits are not enforced: " NO_QUOTA_REMEDY
						 : "the first sandbox will show whether XFS has "
						   "pquota; run one, then ask again");
}

static void check_service(struct findings *findings, const struct config *config)
{
	struct problem problem = { 0 };
	struct broker_status status = { 0 };
	struct view view;
	bool reached = broker_view("", &view, &problem) && broker_status(&status, &problem);

	found_unless(findings, "broker", &problem, broker_socket());
	if (!reached)
		return;
	check_engine(findings, &status);
	found_unless(findings, "policy", &status.policy_problem,
		     format("only root can change %s", status.policy_path));
	found_unless(findings, "audit", &status.audit_problem,
		     format("%s can be written", status.log_dir));

	const struct profile *profile = view_profile(&view, request_new(OP_VIEW).spec.profile);

	if (profile)
		found(findings, "grant", FINE, format("profile '%s'", profile->name));
	else
		found(findings, "grant",
		      view.caller.uid == 0 && !config->gateway ? WARNING : FAILURE,
		      view.caller.uid == 0 ? "root gets no sandbox; run this as a user too"
					   : "the policy grants you no such profile; ask the "
					     "administrator for a grant");
}

int doctor_main(struct args *args)
{
	OWNED_JSON json *result = json_object_new_object();
	struct findings findings = { json_add_array(result, "checks") };
	struct config_options options = { 0 };

	args->help = "Usage: gangway doctor [--json] [OPTION]...\n"
		     "Checks the settings, the broker and the engine. The exit status is 1 if "
		     "something is wrong.\n"
		     "With --context gateway it fails unless the gateway would be "
		     "sandboxed.\n\n" CONFIG_HELP;
	while (at_option(args))
		if (!json_option(args) && !config_option(args, &options))
			bad_option(args);
	expect_operands(args, 0, 0, "");

	bool gateway = context_is_gateway(&options);

	failure_status = 1;

	const struct config config = config_load(options.path, gateway);

	check_settings(&findings, &config);
	check_service(&findings, &config);
	json_add_bool(result, "ok", !findings.failed);
	if (json_output)
		print_json(json_object_get(result));
	else
		table_print(&findings.table);
	return findings.failed;
}
