/*
 * The one place where records are formatted; gangway-audit(5) describes them. Each function gives
 * a record's members as a JSON object on one line, to which the log adds its own.
 */
#pragma once

#include "common/json_line.h"
#include "helpers/key_files.h"
#include "ipc/formatter.h"
#include "ipc/notice.h"

/* formatter.c: the logger's child. It alone runs the next two, which read users' text. */
_Noreturn void formatter_serve(const char *state_dir);
/* requests.c. The first of `keys` is the one in use. */
struct formatted format_request(struct arena *arena, const struct request_event *event,
				keyring keys);
/* traffic.c: a line for each event. NULL if they are malformed. */
const char *format_traffic(struct arena *arena, const struct traffic_events *traffic,
			   const uint8_t *key);

/* notices.c: what has happened anyway. The logger runs these itself, since none needs redaction. */
const char *format_notice(struct arena *arena, const struct notice *notice);
/* The start of that, without its brace: a text by which the record can be found again. */
const char *format_notice_opening(struct arena *arena, const struct notice *notice);
const char *format_policy(struct arena *arena, const char *text, size_t size);
const char *format_suppressed(struct arena *arena, uint32_t uid, uint64_t count);
const char *format_late_allocation(struct arena *arena, const struct allocation_change *change);
/* A moment on the wall clock, as a record's own `time` is written. */
void format_add_time(json *record, const char *key, int64_t moment);
/* What a late record of an allocation and a prompt one share. */
void format_add_resource(json *record, const struct resource_change *change);
void format_add_allocation(json *record, const struct allocation_change *change);

/* log_events.c: what the log says of itself. */
#define FORMAT_LOG_ROTATED "{\"event\":\"log-rotated\"}"
#define FORMAT_LOG_REPLACED "{\"event\":\"log-replaced\"}"

struct key_change {
	const char *name, *public_key;
	const char *previous_id; /* of a fingerprint key; empty if it was lost */
	size_t shared;		 /* how many fingerprint keys root has brought */
};

const char *format_checkpoint(struct arena *arena, const char *signature);
const char *format_log_lost(struct arena *arena, uint64_t count);
const char *format_log_torn(struct arena *arena, uint64_t lines, const char *torn,
			    const char *after);
const char *format_key_change(struct arena *arena, const struct key_change *change);
/* No record, but the members that name a machine and its fingerprint key. */
const char *format_origin(struct arena *arena, const char *machine, const char *key_id);
/* Whether the log adds those to this record, as it does to a file's first. */
bool format_wants_origin(const char *members);
/* Whether this record must be signed at once. */
bool format_wants_checkpoint(const char *members);
