/*
 * Every text here is our own: hex digits, a key's name, or a machine's that gangway-setup checked.
 */
#include "audit/format/format.h"

#include <inttypes.h>

const char *format_checkpoint(struct arena *arena, const char *signature)
{
	return arena_format(arena, "{\"event\":\"checkpoint\",\"signature\":\"%s\"}", signature);
}

const char *format_log_lost(struct arena *arena, uint64_t count)
{
	return arena_format(arena, "{\"event\":\"log-lost\",\"count\":%" PRIu64 "}", count);
}

const char *format_log_torn(struct arena *arena, uint64_t lines, const char *torn,
			    const char *after)
{
	return arena_format(arena,
			    "{\"event\":\"log-torn\",\"lines\":%" PRIu64
			    ",\"torn\":\"%s\",\"after\":\"%s\"}",
			    lines, torn, after);
}

const char *format_key_change(struct arena *arena, const struct key_change *change)
{
	OWNED_JSON json *record = json_object_new_object();

	json_add_text(record, "event", change->shared ? "key-shared" : "key-replaced");
	if (*change->previous_id)
		json_add_text(record, "previous_key", change->previous_id);
	if (change->shared)
		json_add_number(record, "count", change->shared);
	json_add_text(record, "key", change->name);
	json_add_text(record, "public_key", change->public_key);
	return json_line(arena, record);
}

const char *format_origin(struct arena *arena, const char *machine, const char *key_id)
{
	return arena_format(arena, "\"machine\":\"%s\",\"fingerprint_key\":\"%s\"", machine,
			    key_id);
}

/* A file may be read far from its machine, and a restart may have changed the origin. */
bool format_wants_origin(const char *members)
{
	return text_after(members, "{\"event\":\"broker-start\"") ||
	       text_after(members, "{\"event\":\"key-");
}

/* Root is waiting to remove files, and only a signed record excuses their absence. */
bool format_wants_checkpoint(const char *members)
{
	return text_after(members, "{\"event\":\"prune\",\"decision\":\"allow\"") != NULL;
}
