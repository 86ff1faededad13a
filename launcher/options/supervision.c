#include "launcher/options/supervision.h"

#include "launcher/base/docker_words.h"
#include "launcher/requests/builtins.h"
#include "launcher/requests/image_settings.h"

#include <stdlib.h>

#define NANOSECONDS_PER_MS 1000000
#define USUAL_RETRIES 3

const char *const restart_rule_names[] = { "no", "on-failure", "always", "unless-stopped", NULL };
const char *const health_names[] = { "none", "starting", "healthy", "unhealthy", NULL };

static const struct {
	const char *option, *setting;
	uint64_t usual;
} times[CHECK_TIMES] = { { "health-interval", "Interval", 30 * SECOND },
			 { "health-timeout", "Timeout", 30 * SECOND },
			 { "health-start-period", "StartPeriod", 0 },
			 { "health-start-interval", "StartInterval", 5 * SECOND } };

bool supervision_option(struct args *args, struct supervision_options *options)
{
	bool found = args_text(args, "restart", 0, &options->restart) ||
		     args_text(args, "stop-signal", 0, &options->stop_signal) ||
		     args_text(args, "health-cmd", 0, &options->check) ||
		     args_text(args, "health-retries", 0, &options->retries) ||
		     args_flag(args, "no-healthcheck", 0, &options->no_check);

	for (size_t i = 0; i < CHECK_TIMES && !found; i++)
		found = args_text(args, times[i].option, 0, &options->times[i]);
	options->is_given |= found;
	return found;
}

uint64_t supervision_grace(const char *seconds, const char *option)
{
	/* To Docker, that is for ever. */
	return streq(seconds, "-1")
		       ? DAY
		       : (uint64_t)number_min((int64_t)args_limit(LIMIT_TIMEOUT, seconds, option),
					      DAY);
}

static uint32_t count_of(const char *text, const char *option)
{
	if (!text_made_of(text, DIGITS) || strlen(text) > 9)
		die(ERROR_BAD_USAGE, "%s needs a count, and not '%.64s'", option, text);
	return (uint32_t)strtoul(text, NULL, 10);
}

static void resolve_restart(const char *typed, struct supervision *rules)
{
	char *most = arena_string(memory, typed);
	const int rule = text_index(restart_rule_names, strsep(&most, ":"));

	if (rule < 0 || (most && rule != RESTART_ON_FAILURE))
		die(ERROR_BAD_USAGE,
		    "cannot read --restart %.64s; write no, on-failure[:N], always or "
		    "unless-stopped",
		    typed);
	rules->restart = (enum restart_rule)rule;
	rules->most_restarts = most ? count_of(most, "--restart on-failure") : 0;
}

static strings check_command(const struct supervision_options *options, json *settings)
{
	const strings test = json_member_texts(
		memory, json_member(settings, "Healthcheck", json_type_object), "Test");

	if (options->check_words.n)
		return options->check_words;
	if (options->check && *options->check)
		return image_settings_in_shell(settings, options->check);
	if (test.n > 1 && streq(test.v[0], "CMD-SHELL"))
		return image_settings_in_shell(settings, test.v[1]);
	if (test.n > 1 && streq(test.v[0], "CMD"))
		return (strings){ test.v + 1, test.n - 1 };
	return (strings){ 0 };
}

/* As in Docker, 0 means the image's, and then the usual. */
static void resolve_times(const struct supervision_options *options, json *check,
			  struct supervision *rules)
{
	uint64_t *const members[CHECK_TIMES] = { &rules->interval, &rules->timeout,
						 &rules->start_period, &rules->start_interval };

	for (size_t i = 0; i < CHECK_TIMES; i++) {
		uint64_t time = 0;

		if (options->times[i] && !docker_duration(options->times[i], &time))
			die(ERROR_BAD_USAGE,
			    "cannot read --%s %.64s; write a time such as 500ms, 5s or 1m30s",
			    times[i].option, options->times[i]);
		if (!time)
			time = (uint64_t)json_member_number(check, times[i].setting);
		*members[i] = time ? (time - 1) / NANOSECONDS_PER_MS + 1 : times[i].usual;
	}
	rules->retries = options->retries ? count_of(options->retries, "--health-retries") : 0;
	if (!rules->retries)
		rules->retries = (uint32_t)json_member_number(check, "Retries");
	if (!rules->retries)
		rules->retries = USUAL_RETRIES;
}

void supervision_resolve(const struct supervision_options *options, json *settings,
			 struct request *request)
{
	struct supervision *rules = &request->spec.options.supervision, timed;
	const char *signal = options->stop_signal ? options->stop_signal
						  : json_member_text(settings, "StopSignal");

	if (options->no_check && options->check)
		die(ERROR_BAD_USAGE, "--no-healthcheck and --health-cmd conflict; give one");
	if (*signal)
		rules->stop_signal = (uint32_t)builtin_number(signal_number(signal));
	if (options->stop_timeout)
		rules->stop_grace = supervision_grace(options->stop_timeout, "--stop-timeout") + 1;
	if (options->restart)
		resolve_restart(options->restart, rules);
	timed = *rules;
	resolve_times(options, json_member(settings, "Healthcheck", json_type_object), &timed);
	if (!options->no_check)
		request->command.check = check_command(options, settings);
	/* Without a check they stay 0, so that it may still be like a spare. */
	if (request->command.check.n)
		*rules = timed;
}
