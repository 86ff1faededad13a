/*
 * Reads the head of an HTTP/1 request strictly, or of an answer as clients do, and writes one
 * afresh. Pure.
 */
#pragma once

#include "common/wire.h"
#include "policy/egress/rule.h"
#include "proxy/parse/reading.h"

#define MAX_HEAD_SIZE (32 * KIB)
#define MAX_FIELDS 200

enum framing { FRAMING_NONE, FRAMING_LENGTH, FRAMING_CHUNKS, FRAMING_UNTIL_CLOSE };

struct head {
	const char *method, *target, *path; /* a request's; the path has no query */
	char host[MAX_HOST_LENGTH + 1];
	uint32_t port; /* 0 if Host names none */

	unsigned status; /* an answer's */
	const char *reason;

	bool is_http_1_1, closes, upgrades; /* the last is to a WebSocket */
	enum framing framing; /* as the fields say; an answer's also depends on its request */
	uint64_t length;
	pairs fields; /* without Host, the framing, and those that are for one hop only */
};

/* With READ_DONE, `*used` is the size of the head. `head` is left pointing into `arena`. */
enum reading head_read_request(struct arena *arena, const char *data, size_t size,
			       struct head *head, size_t *used);
enum reading head_read_answer(struct arena *arena, const char *data, size_t size, struct head *head,
			      size_t *used);
void head_write(struct wire *out, const struct head *head);

/* In any case. Some servers take '_' for '-', so we do too. */
bool head_name_is(const char *name, const char *wanted);
bool head_name_among(const char *name, const char *const *names);
/* How many have that name. `*value` becomes the last one's. */
size_t head_count_fields(pairs fields, const char *name, const char **value);
/* `*fields` becomes a new list without those. */
void head_drop_fields(struct arena *arena, pairs *fields, const char *const *names);
