#include "launcher/docker/state.h"

#include "launcher/options/supervision.h"

#define NO_TIME "0001-01-01T00:00:00Z"

/* To ask for a check's output is a command on record, so a client that polls must not cause one. */
static void add_health(json *health, const struct sandbox_info *info)
{
	const struct main_state *state = &info->main_state;
	json *log = json_add_array(health, "Log");

	json_add_text(health, "Status",
		      health_names[state->health ? state->health : HEALTH_STARTING]);
	json_add_number(health, "FailingStreak", state->failures);
	if (state->health < HEALTH_HEALTHY && !state->failures)
		return;

	json *last = json_add_object(log, NULL);

	json_add_text(last, "Start", NO_TIME);
	json_add_text(last, "End", NO_TIME);
	json_add_number(last, "ExitCode", state->check_status);
	json_add_text(last, "Output",
		      state->failures ? format("see 'gangway logs %s " HEALTH_JOB "'", info->name)
				      : "");
}

json *container_add_state(json *object, const struct container *container)
{
	const struct sandbox_info *info = &container->info;
	const bool is_live = container_is_live(container);
	const struct run_ending ending =
		is_live ? (struct run_ending){ .cause = "" } : container->kept->container.ending;
	const bool is_held = container->state == CONTAINER_CREATED;
	const bool is_pausing = container->state == CONTAINER_RESTARTING;
	json *state = json_add_object(object, "State");

	json_add_number(object, "RestartCount",
			is_live ? info->main_state.restarts : ending.restarts);
	json_add_text(state, "Status", container_state_names[container->state]);
	json_add_bool(state, "Running", is_live && !is_held);
	json_add_bool(state, "Restarting", is_pausing);
	json_add_bool(state, "OOMKilled", streq(ending.cause, "out-of-memory"));
	json_add_number(state, "ExitCode", is_pausing ? info->main_state.status : ending.status);
	json_add_text(state, "StartedAt", is_held ? NO_TIME : docker_time(info->created));
	json_add_text(state, "FinishedAt", ending.at ? docker_time(ending.at) : NO_TIME);
	if (!is_live && container->kept->expires)
		json_add_text(state, "KeptUntil", docker_time(container->kept->expires));
	/* As in Docker, one that has stopped is not healthy. */
	if (info->spec.options.supervision.retries && !is_live)
		add_health(json_add_object(state, "Health"),
			   &(struct sandbox_info){ .main_state.health = HEALTH_UNHEALTHY });
	else if (info->spec.options.supervision.retries && !is_held)
		add_health(json_add_object(state, "Health"), info);
	return state;
}
