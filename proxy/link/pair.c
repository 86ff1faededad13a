/*
 * A worker reads whatever a sandbox sends, so it is taken as hostile: each frame is bounded and has
 * a deadline, and only the dialer, which reads no traffic, may say that a connection is allowed.
 */
#include "policy/egress/rule.h"
#include "policy/egress/values.h"
#include "proxy/link/link.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>

#define REPLY_TIMEOUT (5 * SECOND)
/* In one turn, so that a flood cannot keep the broker from being heard. */
#define MOST_FRAMES 256

int pair_sockets[ROLE_COUNT] = { -1, -1 };

/* We keep the values too, so that a new worker gets them again. */
static struct arena sent_arena;
static struct proxy_config sent;
static uint32_t serial_served;
static int64_t ready_due, lapse_due = NEVER;
static bool finishing, draining;

bool pair_is_attached(void)
{
	return pair_sockets[ROLE_DIALER] >= 0 || pair_sockets[ROLE_WORKER] >= 0;
}

bool pair_is_ready(void)
{
	return pair_sockets[ROLE_DIALER] >= 0 && !finishing && serial_served == sent.serial &&
	       !outbox_has_files();
}

int64_t pair_ready_due(void)
{
	return pair_is_attached() && !finishing && serial_served != sent.serial ? ready_due : NEVER;
}

static void tell_both_to_finish(void)
{
	for (enum proxy_role role = 0; role < ROLE_COUNT; role++)
		if (pair_sockets[role] >= 0)
			frame_send(pair_sockets[role], PROXY_VERSION, PROXY_FINISH, NULL, NULL,
				   clock_now());
}

void pair_drain(uint32_t timeout)
{
	draining = pair_sockets[ROLE_WORKER] >= 0 && !finishing &&
		   FRAME_SEND(pair_sockets[ROLE_WORKER], PROXY_VERSION, PROXY_DRAIN, wire_u32,
			      &timeout, clock_now()) == 0;
}

bool pair_is_drained(void)
{
	return !draining || pair_sockets[ROLE_WORKER] < 0;
}

/* The caller's credentials that have no value any more. */
static strings lost_names(struct arena *arena)
{
	strings names = { 0 };

	EACH(held, sent.held) {
		bool has_value = !*held->name || *held->source;

		EACH(value, sent.values)
			has_value |= streq(value->name, held->name);
		if (!has_value)
			strings_add(arena, &names, held->name);
	}
	return names;
}

void pair_finish(void)
{
	if (finishing)
		return;
	finishing = true;
	tell_both_to_finish();
}

void pair_leave(void)
{
	if (!config.on_record)
		pair_finish();
	_exit(0);
}

void pair_give_up(void)
{
	if (!pair_is_attached())
		return;
	/* If the worker is stuck, the dialer's end makes the proxy kill it. */
	tell_both_to_finish();
	for (enum proxy_role role = 0; role < ROLE_COUNT; role++)
		fd_drop(&pair_sockets[role]);
	outbox_forget_waiters();
	mints_forget_waiters();
	/* A worker that was never ready has carried no traffic. */
	if (serial_served) {
		outbox_add_loss();
		refusals_add(REFUSAL_RESTARTED, "", 0);
	}
	serial_served = 0;
	draining = false;
}

static void send_config(void)
{
	struct proxy_config rules_only = { sent.serial, sent.egress };

	if (FRAME_SEND(pair_sockets[ROLE_DIALER], PROXY_VERSION, PROXY_CONFIG, proxy_wire_config,
		       &rules_only, clock_after(REPLY_TIMEOUT)) < 0 ||
	    FRAME_SEND(pair_sockets[ROLE_WORKER], PROXY_VERSION, PROXY_CONFIG, proxy_wire_config,
		       &sent, clock_after(REPLY_TIMEOUT)) < 0)
		pair_give_up();
}

/* Ports 80 and 443, at public addresses only. */
static void add_approved_hosts(struct arena *arena, strings *egress)
{
	lapse_due = NEVER;
	EACH(approval, config.approvals) {
		const int64_t left = approval->until - clock_wall();
		const struct egress_rule rule = { { &approval->host, 1 },
						  { (const char *[]){ "80", "443" }, 2 } };

		if (left <= 0)
			continue;
		strings_add(arena, egress, egress_rule_line(arena, &rule));
		lapse_due = number_min(lapse_due, clock_after(left));
	}
}

int64_t pair_lapse_due(void)
{
	return lapse_due;
}

const char *pair_value_of(struct pair placeholder)
{
	EACH(value, sent.values)
		if (!value->from_policy && streq(value->name, placeholder.name) &&
		    streq(value->placeholder, placeholder.value))
			return value->value;
	return "";
}

void pair_configure(held_values fresh)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct proxy_config next = { sent.serial, .address = listeners_address() };

	EACH(line, config.egress)
		strings_add(&arena, &next.egress, arena_string(&arena, *line));
	add_approved_hosts(&arena, &next.egress);
	EACH(pattern, config.on_request)
		strings_add(&arena, &next.on_request, arena_string(&arena, *pattern));
	next.advice = arena_string(&arena, config.advice);
	EACH(repo, config.repos)
		strings_add(&arena, &next.repos, arena_string(&arena, *repo));
	EACH(held, config.held) {
		bool is_given = strings_have(config.credentials, held->name);

		if (is_given || held_scope_read(&arena, held->scope).exclusive)
			*PUSH(&arena, next.held) =
				(struct held){ arena_string(&arena, is_given ? held->name : ""), "",
					       arena_string(&arena, held->source),
					       arena_string(&arena, held->scope) };
		if (is_given && held->is_minted)
			strings_add(&arena, &next.minted, arena_string(&arena, held->name));
	}
	next.values = held_values_merge(&arena, sent.values, fresh, next.held);
	mints_fill(&arena, next.values);

	OWNED_ARENA struct arena scratch = { 0 };
	const struct wire was = WIRE_ENCODE(&scratch, proxy_wire_config, &sent),
			  is = WIRE_ENCODE(&scratch, proxy_wire_config, &next);

	if (sent.serial && was.at == is.at && memcmp(was.data, is.data, is.at) == 0)
		return;
	/* A further config does not extend the deadline for the first. */
	ready_due = number_min(pair_ready_due(), clock_after(READY_TIMEOUT));
	arena_free(&sent_arena);
	sent_arena = arena;
	arena = (struct arena){ 0 };
	sent = next;
	sent.serial++;
	if (pair_is_attached() && !finishing)
		send_config();
}

void pair_refresh(void)
{
	pair_configure(sent.values);
}

void pair_attach(const struct fds *sockets)
{
	for (enum proxy_role role = 0; role < ROLE_COUNT; role++)
		pair_sockets[role] = sockets->v[role];
	ready_due = clock_after(READY_TIMEOUT);
	if (finishing)
		tell_both_to_finish();
	else
		send_config();
}

static void send_answer(enum proxy_role role, struct proxy_event answer)
{
	if (pair_sockets[role] >= 0 && !finishing &&
	    FRAME_SEND(pair_sockets[role], PROXY_VERSION, PROXY_ANSWER, proxy_wire_event, &answer,
		       clock_after(REPLY_TIMEOUT)) < 0)
		pair_give_up();
}

void pair_answer(enum proxy_role role, uint32_t id, enum refusal refusal)
{
	send_answer(role, (struct proxy_event){ id, .refusal = refusal });
}

void pair_put_off(uint32_t id, uint32_t seconds)
{
	send_answer(ROLE_WORKER,
		    (struct proxy_event){ id, .refusal = REFUSAL_RATE, .count = seconds });
}

static bool may_say(enum proxy_role role, const struct proxy_event *event)
{
	switch (event->kind) {
	case EVENT_CONNECT:
		return event->refusal || role == ROLE_DIALER;
	case EVENT_LOOKUP:
		return !event->refusal && role == ROLE_DIALER;
	case EVENT_USE:
		return role == ROLE_WORKER && held_named(sent.held, event->name);
	case EVENT_MINT:
		return role == ROLE_WORKER && !event->refusal && *event->name &&
		       held_named(sent.held, event->name);
	case EVENT_TRAFFIC:
	case EVENT_UNTOLD:
		return !event->refusal;
	case EVENT_LOST:
	case EVENT_KINDS:
		break;
	}
	return false;
}

static bool take_event(enum proxy_role role, struct frame *frame)
{
	struct proxy_event event = { 0 };

	if (!FRAME_READ(frame, PROXY_VERSION, PROXY_EVENT, proxy_wire_event, &event))
		return false;
	/*
	 * A reload may have taken a credential away just now, so this is no fault of the worker's.
	 */
	if (!may_say(role, &event)) {
		pair_answer(role, event.id, REFUSAL_CREDENTIAL_MISSING);
		return true;
	}
	/* Only we can say that a value was minted. */
	if (event.kind == EVENT_MINT) {
		mints_want(event.name, event.id);
		return true;
	}
	if (event.kind == EVENT_USE && !event.refusal)
		mints_note_use(event.name);
	if (event.refusal)
		refusals_add(event.refusal, egress_host_as_usual(frame->body.arena, event.host),
			     event.port);
	if (!refusal_is_a_note(event.refusal))
		outbox_add_event(role, &event);
	return true;
}

void pair_give_listener(struct listener *wanted, int given)
{
	OWNED_ARENA struct arena arena = { 0 };
	OWNED_FD int fd = given;
	const struct wire body = WIRE_ENCODE(&arena, proxy_wire_listener, wanted);

	if (fd < 0)
		refusals_add(REFUSAL_PORT_TAKEN, "", wanted->port);
	if (pair_is_attached() &&
	    frame_send(pair_sockets[ROLE_WORKER], PROXY_VERSION, PROXY_LISTEN, &body,
		       &(struct fds){ { fd }, fd >= 0 }, clock_after(REPLY_TIMEOUT)) < 0 &&
	    !finishing)
		pair_give_up();
}

static bool take_wish(struct frame *frame)
{
	struct listener wanted = { 0 };

	if (!FRAME_READ(frame, PROXY_VERSION, PROXY_LISTEN, proxy_wire_listener, &wanted))
		return false;
	return finishing || listeners_want(&wanted);
}

static bool take_file(struct frame *frame)
{
	static const char *const names[] = { PROXY_FILE_NAMES, NULL };
	struct pair file = { 0 };

	if (!FRAME_READ(frame, PROXY_VERSION, PROXY_FILE, wire_pair, &file) ||
	    text_index(names, file.name) < 0)
		return false;
	if (finishing)
		return true;
	if (streq(file.name, GUEST_BUNDLE_FILE)) {
		const struct wire java = java_roots(frame->body.arena, file.value);

		if (!outbox_add_file(GUEST_JAVA_FILE, java.data, java.at))
			return false;
	}
	return outbox_add_file(file.name, file.value, strlen(file.value));
}

/* Our values come first, since a caller may have given one again. */
static bool take_values(struct frame *frame)
{
	struct arena *arena = frame->body.arena;
	held_values returned = { 0 }, all = { 0 };

	if (!FRAME_READ(frame, PROXY_VERSION, PROXY_VALUES, proxy_wire_values, &returned))
		return false;
	returned = values_from_worker(arena, returned);
	EACH(value, sent.values)
		*PUSH(arena, all) = *value;
	EACH(value, returned)
		*PUSH(arena, all) = *value;
	if (returned.n)
		pair_configure(all);
	return true;
}

static bool hear(enum proxy_role role)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct frame frame;

	if (frame_receive(pair_sockets[role], &arena, MAX_FROM_PROXY, false, clock_after(SECOND),
			  &frame) < 0)
		return false;
	/*
	 * Its last word, once it has sent all that it had. Unasked, it means that both are ending.
	 * The worker's counts may then still come, and the proxy kills one that is too slow.
	 */
	if (frame_is(&frame, PROXY_VERSION, PROXY_FINISH)) {
		if (!finishing && role == ROLE_WORKER)
			return false;
		fd_drop(&pair_sockets[role]);
		return true;
	}
	if (frame.type == PROXY_EVENT || role == ROLE_DIALER)
		return take_event(role, &frame);
	if (frame.type == PROXY_LISTEN)
		return take_wish(&frame);
	if (frame.type == PROXY_FILE)
		return take_file(&frame);
	if (frame.type == PROXY_VALUES)
		return take_values(&frame);
	if (frame.type == PROXY_DRAIN) {
		draining = false;
		return true;
	}
	if (!FRAME_READ(&frame, PROXY_VERSION, PROXY_READY, wire_u32, &serial_served))
		return false;
	outbox_set_lost_names(lost_names(&arena));
	malloc_trim(0); /* what a long list of hosts took */
	return true;
}

/* The worker first: when the proxy ends, its last words are what it has counted. */
void pair_hear(void)
{
	for (enum proxy_role role = ROLE_COUNT; role-- > 0;)
		for (int heard = 0; heard < MOST_FRAMES && pair_sockets[role] >= 0 &&
				    fd_wait(pair_sockets[role], POLLIN, 0) == 0;
		     heard++)
			if (!hear(role))
				pair_give_up();
}
