/* The logger formats these itself, since a stop must work when the formatter does not. */
#include "audit/format/format.h"
#include "common/hash.h"

#include <time.h>

static const char *const events[NOTICE_KINDS] = {
	[NOTICE_EXIT] = "exit",
	[NOTICE_STOP] = "stop",
	[NOTICE_ADOPT] = "adopt",
	[NOTICE_STATE_LOST] = "state-lost",

	[NOTICE_POLICY_REFUSED] = "policy-refused",
	[NOTICE_BROKER_START] = "broker-start",
	[NOTICE_BROKER_STOP] = "broker-stop",
};

static void add_if_given(json *record, const char *key, const char *text)
{
	if (*text)
		json_add_text(record, key, text);
}

static void add_sandbox(struct arena *arena, json *record, const struct sandbox_info *sandbox)
{
	json_add_number(record, "uid", sandbox->owner.uid);
	json_add_text(record, "user", sandbox->owner.name);
	json_add_text(record, "sandbox", sandbox->name);
	json_add_text(record, "sandbox_id",
		      arena_format(arena, "%.*s", SHORT_ID_LENGTH, sandbox->id));
}

static const char *exit_cause(const struct exit_report *report)
{
	if (report->timed_out)
		return "timeout";
	if (report->interrupted)
		return "interrupted";
	return report->failure ? "not-started" : "exited";
}

static void add_exit(json *record, const struct notice *notice)
{
	const struct exit_report *report = &notice->report;

	json_add_number(record, "pid", report->pid & INT64_MAX);
	if (report->request_seq & INT64_MAX)
		json_add_number(record, "request_seq", report->request_seq & INT64_MAX);
	json_add_number(record, "status", *notice->cause ? STATUS_REFUSED : report->status);
	if (!*notice->cause)
		json_add_text(record, "cause", exit_cause(report));
	if (report->hit_memory || report->hit_pids)
		json_add_text(record, "limit", report->hit_memory ? "memory" : "pids");
	json_add_thousandths(record, "duration", report->duration & INT64_MAX);
}

const char *format_notice(struct arena *arena, const struct notice *notice)
{
	OWNED_JSON json *record = json_object_new_object();

	json_add_text(record, "event",
		      notice->kind == NOTICE_RESOURCE ? resource_kind_names[notice->resource.kind]
						      : events[notice->kind]);
	switch (notice->kind) {
	case NOTICE_EXIT:
		add_sandbox(arena, record, &notice->sandbox);
		add_exit(record, notice);
		break;
	case NOTICE_STOP:
	case NOTICE_ADOPT:
		add_sandbox(arena, record, &notice->sandbox);
		json_add_text(record, "image", notice->sandbox.image);
		break;
	case NOTICE_STATE_LOST:
		json_add_text(record, "sandbox_id", notice->sandbox.id);
		break;
	case NOTICE_RESOURCE:
		if (*notice->sandbox.id) {
			add_sandbox(arena, record, &notice->sandbox);
		} else {
			json_add_number(record, "uid", notice->sandbox.owner.uid);
			json_add_text(record, "user", notice->sandbox.owner.name);
		}
		format_add_resource(record, &notice->resource);
		break;
	case NOTICE_POLICY_REFUSED:
		json_add_text(record, "policy", notice->subject);
		break;
	case NOTICE_BROKER_START:
	case NOTICE_BROKER_STOP:
		json_add_text(record, "version", GANGWAY_VERSION);
		json_add_text(record, "broker", notice->subject);
		break;
	case NOTICE_KINDS:
		break;
	}
	add_if_given(record, "allocation", notice->allocation);
	add_if_given(record, "cause", notice->cause);
	add_if_given(record, "message", notice->message);
	if (notice->report.measured) {
		json_add_thousandths(record, "cpu_time", notice->report.cpu_time & INT64_MAX);
		json_add_number(record, "peak_memory", notice->report.peak_memory & INT64_MAX);
	}
	if (streq(notice->cause, "stopped"))
		json_add_number(record, "by", notice->by);
	if (notice->kind == NOTICE_STOP)
		json_add_bool(record, "removed", notice->removed);
	return json_line(arena, record);
}

const char *format_notice_opening(struct arena *arena, const struct notice *notice)
{
	OWNED_JSON json *record = json_object_new_object();

	json_add_text(record, "event", events[notice->kind]);
	add_sandbox(arena, record, &notice->sandbox);

	const char *line = json_line(arena, record);

	return arena_copy(arena, line + 1, strlen(line) - 2);
}

const char *format_policy(struct arena *arena, const char *text, size_t size)
{
	char hash[HASH_TEXT_SIZE];

	hash_text(text, size, hash);
	return arena_format(arena, "{\"event\":\"policy\",\"policy\":\"%s\"}", hash);
}

const char *format_suppressed(struct arena *arena, uint32_t uid, uint64_t count)
{
	OWNED_JSON json *record = json_object_new_object();

	json_add_text(record, "event", "suppressed");
	if (uid != NO_UID)
		json_add_number(record, "uid", uid);
	json_add_number(record, "count", count);
	return json_line(arena, record);
}

void format_add_allocation(json *record, const struct allocation_change *change)
{
	json_add_text(record, "action", change->action);
	json_add_text(record, "at", change->at);
	allocation_add_json(record, &change->allocation);
}

void format_add_resource(json *record, const struct resource_change *change)
{
	json_add_text(record, "action", change->action);
	json_add_text(record, "name", change->name);
	json_add_number(record, "owner", change->owner);
	if (change->kind == RESOURCE_CONTAINER)
		json_add_text(record, "kept", change->id);
}

const char *format_late_allocation(struct arena *arena, const struct allocation_change *change)
{
	OWNED_JSON json *record = json_object_new_object();

	json_add_text(record, "event", "allocation");
	json_add_bool(record, "late", true);
	format_add_allocation(record, change);
	return json_line(arena, record);
}

void format_add_time(json *record, const char *key, int64_t moment)
{
	OWNED_ARENA struct arena scratch = { 0 };
	char seconds[32];
	struct tm utc;

	if (gmtime_r(&(time_t){ moment / SECOND }, &utc) &&
	    strftime(seconds, sizeof seconds, "%Y-%m-%dT%H:%M:%S", &utc))
		json_add_text(
			record, key,
			arena_format(&scratch, "%s.%03d000Z", seconds, (int)(moment % SECOND)));
}
