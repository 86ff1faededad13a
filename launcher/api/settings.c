#include "launcher/api/settings.h"

#include "launcher/api/answer.h"
#include "launcher/options/forward.h"
#include "policy/names.h"

variables settings_variables(struct fields_of fields)
{
	const strings entries = field_texts(fields, "Env");
	struct forwarding all = { 0 };

	EACH(entry, entries) {
		char *value = arena_string(memory, *entry);
		const char *name = strsep(&value, "=");

		/* With no '=', it may be a value in the wrong place, and is not repeated. */
		if (!name_fits_variable(name))
			die(ERROR_BAD_ENV_NAME,
			    "'%.64s' cannot name a variable; use letters, digits and '_', with no "
			    "digit first",
			    value ? name : "...");
		forward_add(&all, name, value, SOURCE_ARGUMENT);
	}
	return all.asked;
}

/* An entrypoint's further words come before the command's, which is the same to the kernel. */
static void read_command(struct fields_of config, struct api_settings *settings)
{
	struct command *command = &settings->run.request.command;
	const bool has_entrypoint = field_is_given(config, "Entrypoint");
	const strings entrypoint = field_texts(config, "Entrypoint"),
		      arguments = field_texts(config, "Cmd");

	if (has_entrypoint)
		command->entrypoint = entrypoint.n ? entrypoint.v[0] : "";
	for (size_t i = 1; i < entrypoint.n; i++)
		strings_add(memory, &command->argv, entrypoint.v[i]);
	EACH(word, arguments)
		strings_add(memory, &command->argv, *word);
	settings->keeps_images_command = has_entrypoint && !entrypoint.n && !arguments.n;
}

static const char *unless_empty(const char *text)
{
	return *text ? text : NULL;
}

static void read_check(struct fields_of check, struct supervision_options *options)
{
	static const char *const times[CHECK_TIMES] = { "Interval", "Timeout", "StartPeriod",
							"StartInterval" };
	const strings test = field_texts(check, "Test");

	if (test.n == 1 && streq(test.v[0], "NONE"))
		options->no_check = true;
	else if (test.n > 1 && streq(test.v[0], "CMD"))
		options->check_words = (strings){ test.v + 1, test.n - 1 };
	else if (test.n > 1 && streq(test.v[0], "CMD-SHELL"))
		options->check = strings_join(memory, (strings){ test.v + 1, 1 }, "");
	else if (test.n)
		die(ERROR_BAD_USAGE,
		    "it cannot be read; write NONE, or CMD or CMD-SHELL and a command");
	for (size_t i = 0; i < CHECK_TIMES; i++)
		options->times[i] = format("%jdns", (intmax_t)field_number(check, times[i]));
	options->retries = format("%jd", (intmax_t)field_number(check, "Retries"));
	fields_finish(check);
}

strings settings_read_endpoint(struct fields_of endpoint)
{
	const strings aliases = field_texts(endpoint, "Aliases");

	fields_finish(field_object(endpoint, "IPAMConfig"));
	fields_leave_out(endpoint, WORDS("Links"),
			 "the members of a network find each other by their own names and aliases");
	/* The engine, too, only fills these in. */
	fields_pass_over(endpoint, WORDS("NetworkID", "EndpointID", "DNSNames"));
	fields_finish(endpoint);
	return aliases;
}

static void read_networks(struct fields_of networking, struct docker_run *run)
{
	const struct fields_of endpoints = field_object(networking, "EndpointsConfig");
	const strings names = template_keys(endpoints.object);

	EACH(key, names) {
		const char *name = arena_string(memory, *key);
		const struct fields_of endpoint = field_object(endpoints, name);

		docker_run_take(run, "network", name);

		const strings aliases = settings_read_endpoint(endpoint);

		if (aliases.n && !joins_find(run->request.spec.options.joins, name))
			docker_refuse(format("an alias in '%s'", name),
				      "only a network of your own has names; make one");
		EACH(alias, aliases)
			options_add_join(&run->request.spec.options, format("%s:%s", name, *alias));
	}
	fields_finish(networking);
}

static void read_process(struct fields_of config, struct docker_run *run)
{
	const pairs labels = field_pairs(config, "Labels");

	EACH(label, labels) {
		if (strchr(label->name, '='))
			docker_refuse(format("the label '%s'", label->name),
				      "choose a name with no '='");
		strings_add(memory, &run->labels, format("%s=%s", label->name, label->value));
	}
	run->request.spec.image = field_text(config, "Image");
	run->request.spec.workdir = field_text(config, "WorkingDir");
	run->request.spec.options.hostname = unless_empty(field_text(config, "Hostname"));
	run->user = unless_empty(field_text(config, "User"));
	run->env = (struct docker_env){ .given = settings_variables(config), .is_whole = true };
	run->tty = field_flag(config, "Tty");
	run->interactive = field_flag(config, "OpenStdin");
	run->extras.input_once = field_flag(config, "StdinOnce");
	run->extras.exposed = field_keys(config, "ExposedPorts");
	run->supervision.stop_signal = unless_empty(field_text(config, "StopSignal"));
	if (field_is_given(config, "StopTimeout"))
		run->supervision.stop_timeout =
			format("%jd", (intmax_t)field_number(config, "StopTimeout"));
}

struct api_settings settings_read(json *body)
{
	const struct fields_of config = { body, "" };
	struct api_settings settings = { docker_run_new() };
	struct docker_run *run = &settings.run;

	run->is_from_api = true;
	read_process(config, run);
	read_command(config, &settings);
	read_check(field_object(config, "Healthcheck"), &run->supervision);
	settings_read_host(field_object(config, "HostConfig"), &settings);
	read_networks(field_object(config, "NetworkingConfig"), run);

	const strings volumes = field_keys(config, "Volumes");

	EACH(path, volumes)
		settings_add_anonymous_volume(run, *path);
	if (field_flag(config, "NetworkDisabled")) {
		run->request.spec.options.joins = (join_list){ 0 };
		run->request.spec.network = network_names[NETWORK_NONE];
	}
	/*
	 * An attachment names its own streams, the next is for Windows, and dockerode repeats its
	 * query.
	 */
	fields_pass_over(config, WORDS("AttachStdin", "AttachStdout", "AttachStderr", "ArgsEscaped",
				       "name", "platform"));
	fields_finish(config);
	docker_run_finish(run);
	return settings;
}
