/* status: the settings of both contexts and where they came from, the broker, and the engine. */
#include "launcher/base/launcher.h"
#include "launcher/cli/commands.h"
#include "launcher/output/describe.h"
#include "launcher/output/table.h"
#include "launcher/requests/images.h"
#include "launcher/requests/own_client.h"
#include "launcher/requests/spares.h"
#include "launcher/settings/task.h"
#include "model/limits.h"
#include "policy/spec_json.h"

#include <stdio.h>

/* Both forms are built side by side, so that they cannot differ in what they say. */
struct status {
	json *object;
	struct table table;
	strings warnings;
};

static void add_setting(struct status *status, json *context, const char *name, const char *value,
			const char *origin)
{
	json *setting = json_add_object(context, name);

	json_add_text(setting, "value", value);
	json_add_text(setting, "from", origin);
	TABLE_ROW(&status->table, format("  %s", name),
		  format("%s (%s)", *value ? value : "not set", origin));
}

static const char *origin_of(const struct setting *setting)
{
	return setting->origin ? setting->origin : "default";
}

static void add_forwarded(struct status *status, json *context, const struct config *config)
{
	struct forwarding forwarding = { 0 };
	json *array = json_add_array(context, "forward");

	config_forwarding(config, &forwarding);

	const variables resolved = forward_resolve(&forwarding);

	EACH(variable, resolved) {
		const struct setting *deliberate = &config->settings[SETTING_FORWARD_ENV];
		const char *listed = origin_of(strings_have(deliberate->list, variable->name)
						       ? deliberate
						       : &config->settings[SETTING_PASSTHROUGH]);
		json *entry = json_add_object(array, NULL);

		json_add_text(entry, "name", variable->name);
		json_add_bool(entry, "set", variable->value != NULL);
		json_add_text(entry, "source",
			      variable->value ? variable_source_names[variable->source] : "");
		json_add_text(entry, "from", listed);
		TABLE_ROW(&status->table, "  forward",
			  format("%s: %s (%s)", variable->name,
				 !variable->value ? "not set"
				 : variable->source == SOURCE_SHELL
					 ? "set in the shell"
					 : format("set in %s", forward_dotenv_path(&forwarding)),
				 listed));
	}
}

/* docker_env shows its names only. */
static const char *setting_text(const struct setting *setting)
{
	strings names = { 0 };

	EACH(pair, setting->map)
		strings_add(memory, &names, pair->name);
	return setting->text ? setting->text
			     : strings_join(memory, setting->list.n ? setting->list : names, ", ");
}

static void add_context(struct status *status, const struct config *config,
			const struct profile *profile)
{
	const struct setting *settings = config->settings;
	const char *name = config->gateway ? "gateway" : "terminal",
		   *image = task_image(config, profile);
	json *context = json_add_object(status->object, name);
	struct problem problem;

	TABLE_ROW(&status->table, name, "");
	add_setting(status, context, "backend", settings[SETTING_BACKEND].text,
		    origin_of(&settings[SETTING_BACKEND]));
	add_setting(status, context, "image", image ? image : "",
		    settings[SETTING_IMAGE].origin ? settings[SETTING_IMAGE].origin
						   : "the profile");
	add_setting(status, context, "lifetime",
		    limit_format(memory, LIMIT_IDLE,
				 task_limit(&settings[SETTING_LIFETIME], profile, LIMIT_IDLE)),
		    origin_of(&settings[SETTING_LIFETIME]));
	for (enum setting_name other = SETTING_CWD; other < SETTING_COUNT; other++)
		if (settings[other].origin && other != SETTING_LIFETIME &&
		    other != SETTING_FORWARD_ENV && other != SETTING_PASSTHROUGH)
			add_setting(status, context, settings[other].key,
				    setting_text(&settings[other]), settings[other].origin);
	add_forwarded(status, context, config);
	EACH(warning, config->warnings)
		strings_add_once(memory, &status->warnings, *warning);
	if (!config_backend_usable(config, &problem))
		strings_add(memory, &status->warnings, problem_text(&problem));
}

static json *add_part(struct status *status, const char *name, const struct problem *problem,
		      const char *summary)
{
	json *part = json_add_object(status->object, name);

	json_add_bool(part, "ok", !problem->code);
	if (problem->code)
		json_add_problem(part, "error", problem);
	TABLE_ROW(&status->table, name, problem->code ? problem_text(problem) : summary);
	return part;
}

static void add_service(struct status *status, const struct broker_status *broker,
			const struct view *view)
{
	const struct engine_info *info = &broker->engine;
	const struct grant *grant =
		view->policy.grants.n ? view->policy.grants.v : &(struct grant){ 0 };
	json *engine =
		add_part(status, "engine", &broker->engine_problem,
			 format("Docker %s, API %s, %s", info->version, info->api, info->driver));
	json *user = json_add_object(status->object, "user");

	json_add_text(engine, "version", info->version);
	json_add_text(engine, "api", info->api);
	json_add_bool(engine, "disk_quota", info->disk_quota == QUOTA_WORKS);
	if (!broker->engine_problem.code && info->disk_quota == QUOTA_NONE)
		TABLE_ROW(&status->table, "disk limits", "not enforced: " NO_QUOTA_REMEDY);
	add_part(status, "audit", &broker->audit_problem, broker->log_dir);
	json_add_text(user, "name", view->caller.name);
	json_add_texts(user, "profiles", grant->profiles);
	json_add_usage(user, "in_use", &broker->usage);
	json_add_quota(user, grant);
	TABLE_ROW(&status->table, "profiles",
		  grant->profiles.n
			  ? table_joined(grant->profiles)
			  : format("none: the policy grants %s nothing", view->caller.name));
	TABLE_ROW(&status->table, "in use", usage_text(&broker->usage));
	TABLE_ROW(&status->table, "quota", quota_text(grant));
}

/* Only a broker that has sent such a profile knows the question. */
static void add_spares(struct status *status, const struct view *view)
{
	json *array = json_add_array(status->object, "spares");
	sandbox_infos spares = { 0 };
	struct problem problem;
	bool offered = false;

	EACH(profile, view->policy.profiles)
		offered |= profile->spares > 0;
	if (offered && !client_list(own_client(), (struct list_request){ false, .spares = true },
				    &spares, &problem))
		strings_add(memory, &status->warnings, problem_text(&problem));
	if (offered && !spares.n)
		TABLE_ROW(&status->table, "spares", "none is ready; a 'run' leaves some");
	EACH(spare, spares) {
		const struct spec *spec = &spare->spec;
		json *entry = json_add_object(array, NULL);

		json_add_text(entry, "id", spare->id);
		json_add_text(entry, "profile", spec->profile);
		json_add_text(entry, "image", spare->image);
		json_add_spec(entry, spec);
		TABLE_ROW(&status->table, spare == spares.v ? "spares" : "",
			  format("%s (profile %s, user %s, network %s, cpus %s, memory %s, mounts "
				 "%zu)",
				 image_in_short(spare->image), spec->profile,
				 identity_names[spec->identity], network_names[spec->network],
				 limit_format(memory, LIMIT_CPUS, spec->limits[LIMIT_CPUS]),
				 limit_format(memory, LIMIT_MEMORY, spec->limits[LIMIT_MEMORY]),
				 spec->mounts.n));
	}
}

int status_main(struct args *args)
{
	struct status status = { json_object_new_object() };
	struct config_options options = { 0 };
	struct broker_status broker = { 0 };
	struct problem problem = { 0 };
	struct view view;

	args->help = "Usage: gangway status [--json] [OPTION]...\n"
		     "Shows the broker, the engine, your profiles and quota, and the settings of "
		     "'gangway term'\n"
		     "in both contexts, with where each came from. It never shows a "
		     "value.\n\n" CONFIG_HELP;
	while (args_at_option(args))
		if (!args_json(args) && !config_option(args, &options))
			args_reject(args);
	args_expect(args, 0, 0, "");
	json_add_text(status.object, "context",
		      config_is_gateway(&options) ? "gateway" : "terminal");

	const struct config configs[] = { config_load(options.path, false),
					  config_load(options.path, true) };
	bool reached = client_view(own_client(), "", &view, &problem) &&
		       client_status(own_client(), &broker, &problem);
	json *part = add_part(&status, "broker", &problem,
			      format("%s at %s", reached ? broker.version : "", broker_socket()));

	json_add_text(part, "socket", broker_socket());
	json_add_text(part, "version", broker.version);
	if (reached) {
		add_service(&status, &broker, &view);
		add_spares(&status, &view);
	}
	json_add_text(status.object, "config", configs[0].path);
	TABLE_ROW(&status.table, "config",
		  format("%s%s", configs[0].path, configs[0].found ? "" : " (absent)"));
	for (size_t i = 0; i < ARRAY_LEN(configs); i++)
		add_context(&status, &configs[i], view_profile(&view, own_profile()));
	json_add_texts(status.object, "warnings", status.warnings);
	if (json_output)
		json_print(status.object);
	else
		table_print(&status.table);
	fflush(stdout);
	EACH(warning, status.warnings)
		text_say("warning: %s", *warning);
	return 0;
}
