/*
 * Waits for a container's end. The broker's news only says when to look again: the answer comes
 * from the container's state, so no end is missed, however short the run or if the broker restarts.
 */
#include "launcher/api/cleaner.h"
#include "launcher/api/handlers.h"
#include "launcher/requests/output_tail.h"

#include <poll.h>
#include <signal.h>

#define LOOK_PAUSE (2 * SECOND)
#define BROKER_PAUSE 100
#define BROKER_TIMEOUT (2 * MINUTE)

enum condition { NOT_RUNNING, NEXT_EXIT, REMOVED };

struct waiting {
	enum condition condition;
	const struct container *first; /* as it was when the wait began */
	int watch;
	uint32_t status; /* of its latest end */
};

static int64_t ended_at(const struct container *container)
{
	return container_is_live(container) ? 0 : container->kept->container.ending.at;
}

/* By its rule, or because it was stopped and started between two looks. */
static bool has_restarted(const struct container *first, const struct container *now)
{
	return container_is_live(first) &&
	       (!streq(first->info.id, now->info.id) ||
		first->info.main_state.ends != now->info.main_state.ends);
}

/* Through a restart of the broker. The watch begins first, so that no news is missed. */
static const struct container *look_again(struct waiting *waiting)
{
	const int64_t deadline = clock_after(BROKER_TIMEOUT);
	struct problem problem;
	containers all;

	if (container_is_cleaner(waiting->first))
		return container_with_id(cleaners_list(), waiting->first->id);
	for (;; poll(NULL, 0, BROKER_PAUSE)) {
		if (waiting->watch < 0)
			waiting->watch = client_watch(own_client(), &problem);
		if (waiting->watch >= 0 && containers_ask(&all, &problem))
			return container_with_id(all, waiting->first->id);
		if (clock_now() >= deadline)
			die_of(&problem);
	}
}

static bool is_over(struct waiting *waiting)
{
	const struct container *first = waiting->first, *now = look_again(waiting);

	if (!now) {
		const struct output_tail tail = output_tail_of(first->id, MAIN_JOB);

		waiting->status = tail.found ? tail.job.status : waiting->status;
		return true;
	}
	if (!container_is_live(now))
		waiting->status = now->kept->container.ending.status;
	else if (now->info.main_state.ends)
		waiting->status = now->info.main_state.status;
	if (waiting->condition == REMOVED)
		return false;
	if (container_is_live(now))
		return has_restarted(first, now);
	return waiting->condition == NOT_RUNNING || ended_at(now) != ended_at(first);
}

/* Until there is news of this container, or for a while. */
static void await_news(struct waiting *waiting)
{
	const int64_t deadline = clock_after(LOOK_PAUSE);
	struct sandbox_change change;
	struct problem problem;

	while (fd_wait(waiting->watch, POLLIN, deadline) == 0) {
		if (!client_next_change(own_client(), waiting->watch, &change, &problem))
			break;
		if (!streq(container_id_of(&change.sandbox), waiting->first->id))
			continue;
		waiting->status = change.has_status ? change.status : waiting->status;
		return;
	}
	if (clock_now() >= deadline)
		return;
	fd_drop(&waiting->watch);
	poll(NULL, 0, BROKER_PAUSE);
}

static _Noreturn void answer_end(uint32_t status, const char *error)
{
	json *object = json_object_new_object();

	json_add_number(object, "StatusCode", status);
	if (error)
		json_add_text(json_add_object(object, "Error"), "Message", error);
	answer_add_json(object);
	_exit(0);
}

static void take_problem(const struct problem *problem)
{
	answer_end(STATUS_REFUSED, problem_text(problem));
}

/* A container that went with its run may do so before its client asks. */
static const struct container *find(const char *name)
{
	const struct container *container = container_named(api_all_containers(), name);
	const struct output_tail tail =
		container ? (struct output_tail){ 0 } : output_tail_of(name, MAIN_JOB);

	if (!tail.found)
		return container ? container : api_container_named(name);
	answer_begin((struct answer){ MHD_HTTP_OK, ANSWER_STREAM, JSON_TYPE });
	answer_end(tail.job.status, NULL);
}

void api_wait(const struct api_call *call)
{
	const char *word = call_text(call, "condition");
	const int condition = *word ? text_index(WORDS("not-running", "next-exit", "removed"), word)
				    : NOT_RUNNING;
	struct problem problem;

	if (condition < 0)
		die(ERROR_BAD_USAGE,
		    "invalid condition '%.64s'; choose not-running, next-exit or removed", word);

	struct waiting waiting = { (enum condition)condition, find(call->name),
				   client_watch(own_client(), &problem), STATUS_UNKNOWN };

	answer_begin((struct answer){ MHD_HTTP_OK, ANSWER_STREAM, JSON_TYPE, .signal = SIGTERM });
	take_failure = take_problem;
	if (condition == NOT_RUNNING && waiting.first->state == CONTAINER_CREATED)
		answer_end(0, NULL);
	for (bool is_done = false; !is_done;) {
		const struct arena lasting = launcher_set_memory_aside();

		if (!(is_done = is_over(&waiting)))
			await_news(&waiting);
		launcher_restore_memory(lasting);
	}
	answer_end(container_is_cleaner(waiting.first) ? 0 : waiting.status, NULL);
}
