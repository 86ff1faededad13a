/*
 * Something that has happened anyway, as the broker tells it to the logger. Its record is not
 * redacted, so that a stop never waits for the formatter. It has no command and no value: only
 * names and paths that the policy has judged, and a message that may quote the engine or the guest.
 */
#pragma once

#include "ipc/guest.h"
#include "model/codec.h"

enum notice_kind {
	NOTICE_EXIT,
	NOTICE_STOP,
	NOTICE_ADOPT,
	NOTICE_STATE_LOST,
	NOTICE_RESOURCE,

	NOTICE_POLICY_REFUSED,
	NOTICE_BROKER_START,
	NOTICE_BROKER_STOP,
	NOTICE_KINDS
};

/* audit/format/notices.c shows which fields each kind has. */
struct notice {
	enum notice_kind kind;
	struct sandbox_info sandbox;
	const char *subject; /* the broker's id, or the hash of the policy that stays in force */
	const char *cause, *message, *allocation;
	struct exit_report report; /* of an exit; of a stop, the guest's last */
	struct resource_change resource;
	uint32_t by;
	bool removed;
	bool may_repeat; /* an earlier broker may have had it written already */
};

static inline void notice_wire(struct wire *wire, struct notice *notice)
{
	wire_below(wire, &notice->kind, NOTICE_KINDS);
	wire_string(wire, &notice->sandbox.id);
	wire_string(wire, &notice->sandbox.name);
	wire_string(wire, &notice->sandbox.image);
	wire_u32(wire, &notice->sandbox.owner.uid);
	wire_string(wire, &notice->sandbox.owner.name);
	wire_string(wire, &notice->subject);
	wire_string(wire, &notice->cause);
	wire_string(wire, &notice->message);
	wire_string(wire, &notice->allocation);
	resource_change_wire(wire, &notice->resource);
	wire_u32(wire, &notice->by);
	wire_bool(wire, &notice->removed);
	wire_bool(wire, &notice->may_repeat);
	wire_u64(wire, &notice->report.request_seq);
	wire_u64(wire, &notice->report.pid);
	wire_u64(wire, &notice->report.duration);
	guest_wire_report(wire, &notice->report);
}
