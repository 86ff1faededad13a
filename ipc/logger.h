/*
 * The broker's conversation with the logger, in HELPER_VERSION. A message may come with the writing
 * end of a pipe, to which the logger writes one answer. It takes messages in order, and never keeps
 * the broker from sending.
 */
#pragma once

#include "ipc/helpers.h"

/* The logger ends at a larger message, and the broker with it. */
#define LOGGER_MAX_MESSAGE (16 * MIB)

enum logger_frame {
	LOGGER_OPEN = 1, /* first, once; followed by the gid of the auditors */
	LOGGER_COMMIT,	 /* answered once it is synced; dropped if its waiter has left by then */
	LOGGER_NOTE,	 /* answered once it is written; kept until the disk takes it */
	LOGGER_NOTICE,	 /* a note with no text, followed by a `struct notice` */
	LOGGER_POLICY,	 /* a note with no text, followed by the policy's file, to keep a copy of */
	LOGGER_SPEND,	 /* answered at once: only the charge for its text */
	LOGGER_FLUSH,	 /* answered once all notes so far are written */
	LOGGER_HEALTH,	 /* answered after a look at the disk */
	LOGGER_CLOSE,	 /* answered once the head is signed; the logger then ends */
};

enum audit_budget { BUDGET_NONE, BUDGET_WORK, BUDGET_DENIALS, BUDGET_TRAFFIC, BUDGET_COUNT };

/* Whose share of the disk a message's text takes. */
struct audit_charge {
	uint32_t uid;
	enum audit_budget budget;
};

struct logger_message {
	uint32_t timeout; /* if the disk has already stalled for this long, the answer is at once */
	const char *text; /* a JSON object on one line; in a commit, any number of lines */
	struct audit_charge charge;
};

static inline void logger_wire(struct wire *wire, struct logger_message *message)
{
	wire_u32(wire, &message->timeout);
	wire_string(wire, &message->text);
	wire_u32(wire, &message->charge.uid);
	wire_below(wire, &message->charge.budget, BUDGET_COUNT);
}

#define LOGGER_SHARE_USED_UP 1

struct logger_answer {
	int64_t result; /* 0, -errno, or that */
	uint64_t free_bytes;
	uint64_t seq; /* of the last record in the message */
};
