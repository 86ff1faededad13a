/*
 * gangway-proxy-link, with the broker on stdin: deals with the proxy, so that the process with the
 * engine's socket reads nothing that a worker sends. Each sandbox gets a child, which knows of no
 * other sandbox. It runs as nobody, opens no file, and has only the sockets that the broker hands
 * it.
 */
#include "common/prompt.h"
#include "helpers/serve.h"
#include "proxy/link/link.h"
#include "seccomp/drop.h"
#include "seccomp/filter.h"

#include <err.h>
#include <errno.h>
#include <poll.h>
#include <sodium/core.h>
#include <stdlib.h>

#define REPLY_TIMEOUT SECOND
/* A worker that a sandbox can crash at will gets no more new tries than this allows. */
#define ATTACH_PAUSE SECOND
#define SHORTEST_PAUSE 50
#define DRAIN_AFTER_RUN (9 * SECOND)
#define DRAIN_AT_END (2 * SECOND)
#define OWN_SOCKETS (1 + ROLE_COUNT)

/* A question of the broker's that may have to wait for its answer. */
struct question {
	struct question *next;
	enum link_frame type;
	int channel;
	int64_t since, deadline;
};

struct link_config config;
static struct question *questions;
static int64_t last_attach;
static bool ending, attach_is_asked;
static bool proxy_is_down; /* the broker has just failed to reach it */

static void wipe(held_values *values)
{
	EACH(value, *values)
		explicit_bzero((char *)value->value, strlen(value->value));
	*values = (held_values){ 0 };
}

/* Takes `arena` over, in which the config lies. */
static void take_config(struct arena *arena, struct frame *frame)
{
	static struct arena current;
	struct link_config fresh = { 0 };

	if (!FRAME_READ(frame, HELPER_VERSION, frame->type, link_config_wire, &fresh))
		_exit(1);
	/* A spare has been taken. Its earlier refusals are not shown to its first command. */
	if (fresh.created != config.created)
		refusals_take(arena, NEVER);
	config = fresh;
	pair_configure(values_from_broker(arena));
	wipe(&config.values);
	wipe(&config.policy_values);
	arena_free(&current);
	current = *arena;
	*arena = (struct arena){ 0 };
}

static void add_question(enum link_frame type, int channel)
{
	struct question *question = malloc(sizeof *question);

	if (!question)
		_exit(1);

	/* After the command of a `run`, nothing is left of its sandbox but what it has sent. */
	uint32_t draining = type == LINK_END			   ? DRAIN_AT_END
			    : type == LINK_AFTER && config.is_last ? DRAIN_AFTER_RUN
								   : 0;

	*question = (struct question){
		questions, type, channel, config.since,
		clock_after(type == LINK_BEFORE ? READY_TIMEOUT : REPLY_TIMEOUT + draining)
	};
	questions = question;
	ending |= type == LINK_END;
	if (draining)
		pair_drain(draining);
}

/* False if it is none of those that never wait. */
static bool answer_at_once(struct arena *arena, uint8_t type, int channel)
{
	const int64_t deadline = clock_after(REPLY_TIMEOUT);

	if (type == LINK_REFUSALS) {
		refused_list refused = refusals_all(arena);

		FRAME_SEND(channel, HELPER_VERSION, type, refused_wire, &refused, deadline);
	} else if (type == LINK_VALUE) {
		const char *value = pair_value_of(config.wanted);

		FRAME_SEND(channel, HELPER_VERSION, type, wire_string, &value, deadline);
	} else {
		return false;
	}
	close(channel);
	return true;
}

/* When the broker ends, so do we. */
static void hear_broker(int broker)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct link_done done = { 0 };
	const char *name = NULL;
	struct listener listener = { 0 };
	struct frame frame;

	if (frame_receive(broker, &arena, 4 * MAX_TO_PROXY, true, NEVER, &frame) < 0)
		pair_leave();
	if (FRAME_READ(&frame, HELPER_VERSION, LINK_DONE, link_done_wire, &done)) {
		outbox_done(&done);
		return;
	}
	if (FRAME_READ(&frame, HELPER_VERSION, LINK_MINT, wire_string, &name)) {
		mints_take_socket(name, frame.fds.n ? frame.fds.v[0] : -1);
		return;
	}
	if (FRAME_READ(&frame, HELPER_VERSION, LINK_LISTEN, guest_wire_listener, &listener)) {
		pair_give_listener(&listener, frame.fds.n ? frame.fds.v[0] : -1);
		return;
	}
	if (frame.type == LINK_ATTACH) {
		attach_is_asked = false;
		last_attach = clock_now();
		proxy_is_down = frame.fds.n != ROLE_COUNT;
		if (!proxy_is_down)
			pair_attach(&frame.fds);
		return;
	}
	take_config(&arena, &frame);
	if (frame.fds.n && frame.type == LINK_CONFIG)
		listeners_guest = frame.fds.v[0];
	else if (frame.fds.n && !answer_at_once(&arena, frame.type, frame.fds.v[0]))
		add_question(frame.type, frame.fds.v[0]);
}

static bool is_asked(enum link_frame type)
{
	for (const struct question *question = questions; question; question = question->next)
		if (question->type == type)
			return true;
	return false;
}

static int64_t attach_due(void)
{
	if (ending || attach_is_asked || pair_is_attached())
		return NEVER;
	return last_attach + (is_asked(LINK_BEFORE) ? SHORTEST_PAUSE : ATTACH_PAUSE);
}

static void answer_with_refusals(const struct question *question, int64_t since)
{
	OWNED_ARENA struct arena arena = { 0 };
	refused_list refused = refusals_take(&arena, since);

	FRAME_SEND(question->channel, HELPER_VERSION, (uint8_t)question->type, refused_wire,
		   &refused, clock_after(REPLY_TIMEOUT));
}

/* False if it has to wait. A caller finds its refusals in the log by the time that it is told. */
static bool answer(const struct question *question)
{
	bool late = clock_now() >= question->deadline, ready = pair_is_ready();

	if (question->type == LINK_BEFORE) {
		if (!ready && !late && !proxy_is_down && !ending)
			return false;
		if (!ready && late)
			pair_give_up(); /* the next command gets a new worker */
		FRAME_SEND(question->channel, HELPER_VERSION, LINK_BEFORE, wire_bool, &ready,
			   clock_after(REPLY_TIMEOUT));
		return true;
	}
	if (question->type == LINK_AFTER && (late || (!outbox_has_notes() && pair_is_drained()))) {
		if (!pair_is_attached())
			refusals_add(REFUSAL_DOWN, "", 0);
		answer_with_refusals(question, question->since);
		return true;
	}
	if (question->type == LINK_END && !pair_is_attached() && !attach_is_asked &&
	    !outbox_has_notes()) {
		answer_with_refusals(question, 0);
		_exit(0);
	}
	return false;
}

/* Returns when to look again. */
static int64_t answer_questions(void)
{
	int64_t next = NEVER;

	for (struct question **link = &questions; *link;) {
		struct question *question = *link;

		if (answer(question)) {
			*link = question->next;
			close(question->channel);
			free(question);
			continue;
		}
		if (question->type != LINK_END || pair_is_attached())
			next = number_min(next, question->deadline);
		link = &question->next;
	}
	return next;
}

static bool end_is_overdue(void)
{
	for (const struct question *question = questions; question; question = question->next)
		if (question->type == LINK_END && clock_now() >= question->deadline)
			return true;
	return false;
}

static void serve(int broker)
{
	listeners_broker = broker;
	hear_broker(broker);
	for (;;) {
		if (clock_now() >= attach_due()) {
			attach_is_asked = true;
			if (frame_send(broker, HELPER_VERSION, LINK_ATTACH, NULL, NULL, NEVER) < 0)
				pair_leave();
		}
		if (clock_now() >= pair_lapse_due())
			pair_refresh();
		pair_hear();
		if (ending && pair_is_drained())
			pair_finish();
		if (end_is_overdue() || clock_now() >= pair_ready_due())
			pair_give_up();

		int64_t deadline = mints_tend(broker);

		outbox_send(broker, ending);
		deadline = number_min(deadline, answer_questions());

		struct pollfd watched[OWN_SOCKETS + MOST_MINTS] = {
			{ broker, POLLIN },
			{ pair_sockets[ROLE_DIALER], POLLIN },
			{ pair_sockets[ROLE_WORKER], POLLIN }
		};

		proxy_is_down = false;
		deadline = number_min(deadline, number_min(pair_ready_due(), pair_lapse_due()));
		poll(watched, OWN_SOCKETS + mints_watch(watched + OWN_SOCKETS),
		     clock_left(number_min(deadline, number_min(attach_due(), outbox_due()))));
		if (watched[0].revents)
			hear_broker(broker);
	}
}

int main(void)
{
	program_invocation_short_name = "gangwayd"; /* its lines in the journal are the service's */
	if (sodium_init() < 0)
		errx(1, "libsodium cannot start; check its installation");
	prompt_enable(); /* a guest or a worker can send a socket that is slow to close */
	drop_to_nobody();
	if (filter_proxy_link() < 0)
		errx(1, "cannot load the system call filter");
	serve_channels(serve);
}
