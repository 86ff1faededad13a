#include "launcher/audit/log/record.h"

static const char *const member_keys[R_MEMBERS + 1] = {
	"seq",
	"time",
	"event",
	"decision",
	"uid",
	"user",
	"pid",
	"profile",
	"sandbox",
	"sandbox_id",
	"image",
	"network",
	"mounts",
	"argv",
	"env",
	"reason",
	"message",
	"cause",
	"status",
	"count",
	"prev",
	"host",
	"name",
	"hidden",
	"cut",
	"argv_truncated",
	"request_seq",
	"fingerprint_key",
	"builtin",
	"links",
	"ports",
	"as_user",
	"allocation",
	"devices",
	"secrets",
	"unguarded",
	"search_stopped_short",
	"guard_stopped_short",
	"joins",
	"kept",
	"health_check",
	"parent",
	"with",
	"repo",
	"refs",
};

void record_parse(struct record *record, struct slice line)
{
	record->line = line;
	record->damaged = !scan_object(line, member_keys, record->members) ||
			  !RECORD_NUMBER(record, R_SEQ) || !RECORD_HAS(record, R_PREV);
	if (record->damaged)
		memset(record->members, 0, sizeof record->members);
	/* To the readers, a record with a host is one of traffic. */
	if (RECORD_HAS(record, R_HOST) && RECORD_IS(record, R_EVENT, "approval"))
		record->members[R_HOST] = (struct slice){ 0 };
}

const char *record_text_of(const struct record *record, const char *key)
{
	return slice_text(record->arena, slice_member(record->line, key));
}

uint64_t record_number_of(const struct record *record, const char *key)
{
	return slice_number(slice_member(record->line, key));
}
