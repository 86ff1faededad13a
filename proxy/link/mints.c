/*
 * A value is minted when the worker first needs it, and reaches the worker once it is on record.
 * While it is in use, the next is made ahead of its lapse. None is stored: a new link mints anew.
 */
#include "ipc/minter.h"
#include "proxy/link/link.h"

/* After a failure, requests are refused at once for this long, so that no sandbox can run the
 * command at will. */
#define RETRY_PAUSE (2 * SECOND)
#define ANSWER_TIMEOUT (LONGEST_MINTING + 2 * SECOND)
/* A request that has just left must still be good when the host looks at it. */
#define LONGEST_MARGIN (30 * SECOND)
#define MOST_WAITERS 1024

struct value {
	struct arena arena;
	const char *text; /* NULL if there is none */
	int64_t renew_at, lapse_at;
};

static struct mint {
	char name[MAX_NAME_LENGTH + 1]; /* empty in a free place */
	uint64_t policy_serial;		/* under which it was ordered */
	enum { MINT_IDLE, MINT_ORDERED, MINT_RUNNING, MINT_BEING_RECORDED } step;
	int minter; /* while it is running */
	int64_t ordered_at;
	struct value current, next;
	bool is_used; /* the current value */
	enum refusal failure;
	int64_t retry_at;
	struct arena waiters_arena;
	LIST(uint32_t) waiters;
} mints[MOST_MINTS];

#define EACH_MINT(mint) for (struct mint *mint = mints; mint < mints + MOST_MINTS; mint++)

static struct mint *find(const char *name)
{
	EACH_MINT(mint)
		if (streq(mint->name, name))
			return mint;
	return NULL;
}

static void drop(struct value *value)
{
	arena_free(&value->arena);
	*value = (struct value){ 0 };
}

/* A reload is how an administrator changes a key, so it ends every minted value. */
static bool is_good(const struct mint *mint)
{
	return mint->current.text && mint->policy_serial == config.policy_serial &&
	       clock_now() < mint->current.lapse_at;
}

struct part {
	const char *value, *fingerprint;
};

static struct part describe_part(struct arena *arena, const struct held *held, const char *text)
{
	const char *part = held_part_of(arena, held, text);

	return (struct part){
		part, *part ? fingerprint_of(arena, config.fingerprint_key, part, strlen(part)) : ""
	};
}

void mints_fill(struct arena *arena, held_values values)
{
	EACH(value, values) {
		const struct held *held = held_named(config.held, value->name);

		if (!held || !held->is_minted)
			continue;

		const struct mint *mint = find(held->owner);
		const struct part part = describe_part(
			arena, held,
			mint && is_good(mint) ? arena_string(arena, mint->current.text) : "");

		value->value = part.value;
		value->fingerprint = part.fingerprint;
	}
}

static void forget_waiters(struct mint *mint)
{
	arena_free(&mint->waiters_arena);
	mint->waiters.v = NULL;
	mint->waiters.n = 0;
}

void mints_forget_waiters(void)
{
	EACH_MINT(mint)
		forget_waiters(mint);
}

/* An answer can make us give the worker up, and forget the rest. */
static void answer_waiters(struct mint *mint, enum refusal refusal)
{
	while (mint->waiters.n)
		pair_answer(ROLE_WORKER, mint->waiters.v[--mint->waiters.n], refusal);
	forget_waiters(mint);
}

static void fail(struct mint *mint, enum refusal why)
{
	drop(&mint->next);
	mint->step = MINT_IDLE;
	mint->failure = why;
	mint->is_used = false; /* so an idle sandbox does not try again and again */
	mint->retry_at = clock_after(RETRY_PAUSE);
	answer_waiters(mint, why);
}

static void fail_on_record(struct mint *mint, enum refusal why)
{
	outbox_add_event(ROLE_WORKER,
			 &(struct proxy_event){ .kind = EVENT_MINT, why, "", .name = mint->name });
	fail(mint, why);
}

void mints_want(const char *name, uint32_t id)
{
	const struct held *held = held_named(config.held, name);
	struct mint *mint =
		held && held->is_minted && streq(held->owner, name) ? find(name) ?: find("") : NULL;

	if (!mint || strlen(name) > MAX_NAME_LENGTH || mint->waiters.n == MOST_WAITERS) {
		pair_answer(ROLE_WORKER, id, REFUSAL_CREDENTIAL_MISSING);
		return;
	}
	memcpy(mint->name, name, strlen(name) + 1);
	*PUSH(&mint->waiters_arena, mint->waiters) = id;
	if (is_good(mint))
		answer_waiters(mint, REFUSAL_NONE);
	else if (clock_now() < mint->retry_at)
		answer_waiters(mint, mint->failure);
}

void mints_note_use(const char *name)
{
	struct mint *mint = find(name);

	if (mint)
		mint->is_used = true;
}

void mints_take_socket(const char *name, int minter)
{
	struct mint *mint = find(name);

	if (!mint || mint->step != MINT_ORDERED) {
		fd_drop(&minter);
	} else if (minter < 0) {
		fail_on_record(mint, REFUSAL_NO_MINTER);
	} else {
		mint->minter = minter;
		mint->step = MINT_RUNNING;
	}
}

/* False if a key of AWS's lacks its secret. */
static bool add_fingerprints(struct arena *arena, const char *text, struct proxy_event *event)
{
	EACH(held, config.held) {
		if (!streq(held->owner, event->name))
			continue;

		const char *fingerprint = describe_part(arena, held, text).fingerprint;

		if (!*fingerprint && held->part != PART_SESSION)
			return false;
		if (streq(held->name, event->name))
			event->fingerprint = fingerprint;
		else if (*fingerprint)
			*PUSH(arena, event->details.with) =
				(struct pair){ held->name, fingerprint };
	}
	return event->fingerprint != NULL;
}

/* Its life counts from the order, which is the earliest that it can have begun. */
static void hear_minter(struct mint *mint)
{
	OWNED_ARENA struct arena arena = { 0 };
	OWNED_FD int minter = fd_move(&mint->minter);
	struct proxy_event event = { .kind = EVENT_MINT, .host = "", .name = mint->name };
	struct minted minted = { 0 };
	struct frame frame;

	if (frame_receive(minter, &arena, MAX_MINTER_FRAME, false, clock_after(SECOND), &frame) <
		    0 ||
	    !FRAME_READ(&frame, MINTER_VERSION, MINTER_VALUE, minted_wire, &minted) ||
	    !held_value_fits(minted.value) || !add_fingerprints(&arena, minted.value, &event)) {
		fail_on_record(mint, REFUSAL_MINT);
		return;
	}

	const int64_t life = minted.lifetime, end = mint->ordered_at + life;

	mint->next.text = arena_string(&mint->next.arena, minted.value);
	mint->next.renew_at = life ? end - life / 4 : NEVER;
	mint->next.lapse_at = life ? end - number_min(life / 10, LONGEST_MARGIN) : NEVER;
	mint->step = MINT_BEING_RECORDED;
	event.details.expires = life ? clock_wall() + life : 0;
	outbox_add_event(ROLE_WORKER, &event);
}

void mints_take_verdict(const char *name, enum refusal refusal)
{
	struct mint *mint = find(name);

	if (!mint || mint->step != MINT_BEING_RECORDED)
		return;
	if (refusal || clock_now() >= mint->next.lapse_at) {
		fail(mint, refusal ?: REFUSAL_MINT);
		return;
	}
	drop(&mint->current);
	mint->current = mint->next;
	mint->next = (struct value){ 0 };
	mint->step = MINT_IDLE;
	mint->is_used = false;
	pair_refresh();
	answer_waiters(mint, REFUSAL_NONE);
}

static int64_t order_due(const struct mint *mint)
{
	const int64_t wanted = mint->waiters.n			     ? 0
			       : mint->current.text && mint->is_used ? mint->current.renew_at
								     : NEVER;

	return mint->step != MINT_IDLE ? NEVER : wanted > mint->retry_at ? wanted : mint->retry_at;
}

static void order(struct mint *mint, int broker)
{
	const char *name = mint->name;

	mint->step = MINT_ORDERED;
	mint->ordered_at = clock_now();
	mint->policy_serial = config.policy_serial;
	if (FRAME_SEND(broker, HELPER_VERSION, LINK_MINT, wire_string, &name, NEVER) < 0)
		pair_leave();
}

int64_t mints_tend(int broker)
{
	int64_t next = NEVER;

	EACH_MINT(mint) {
		if (mint->step == MINT_RUNNING && fd_wait(mint->minter, POLLIN, 0) == 0) {
			hear_minter(mint);
		} else if (mint->step == MINT_RUNNING &&
			   clock_now() >= mint->ordered_at + ANSWER_TIMEOUT) {
			fd_drop(&mint->minter);
			fail_on_record(mint, REFUSAL_MINT);
		}
		if (mint->current.text && !is_good(mint)) {
			drop(&mint->current);
			pair_refresh();
		}
		/* A value that could not go on record would be made for nothing. */
		if (clock_now() >= order_due(mint) && !outbox_has_allowance())
			fail(mint, REFUSAL_BUDGET);
		else if (clock_now() >= order_due(mint))
			order(mint, broker);
		next = number_min(next, order_due(mint));
		if (mint->current.text)
			next = number_min(next, mint->current.lapse_at);
		if (mint->step == MINT_RUNNING)
			next = number_min(next, mint->ordered_at + ANSWER_TIMEOUT);
	}
	return next;
}

size_t mints_watch(struct pollfd watched[MOST_MINTS])
{
	size_t count = 0;

	EACH_MINT(mint)
		if (mint->step == MINT_RUNNING)
			watched[count++] = (struct pollfd){ mint->minter, POLLIN };
	return count;
}
