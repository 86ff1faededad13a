/* What OCSF has no place for is not lost: `unmapped` has the whole record. */
#include "launcher/audit/ocsf.h"

#include "common/json_line.h"
#include "launcher/audit/words.h"
#include "policy/egress/address.h"
#include "policy/egress/rule.h"

#include <stdlib.h>
#include <time.h>

#define OCSF_VERSION "1.5.0"
#define OTHER 99

enum ocsf_class {
	BASE_EVENT = 0,
	NETWORK_ACTIVITY = 4001,
	HTTP_ACTIVITY = 4002,
	DNS_ACTIVITY = 4003,
	APPLICATION_LIFECYCLE = 6002,
	API_ACTIVITY = 6003,
};

enum { SEVERITY_INFORMATIONAL = 1, SEVERITY_LOW, SEVERITY_MEDIUM };
enum { STATUS_SUCCESS = 1, STATUS_FAILURE };

struct activity {
	enum ocsf_class class;
	uint64_t id;
	const char *name;
};

static const char *class_name(enum ocsf_class class)
{
	switch (class) {
	case NETWORK_ACTIVITY:
		return "Network Activity";
	case HTTP_ACTIVITY:
		return "HTTP Activity";
	case DNS_ACTIVITY:
		return "DNS Activity";
	case APPLICATION_LIFECYCLE:
		return "Application Lifecycle";
	case API_ACTIVITY:
		return "API Activity";
	case BASE_EVENT:
		break;
	}
	return "Base Event";
}

static struct activity http_activity(const char *method)
{
	static const char *const names[] = { "Connect", "Delete", "Get", "Head",
					     "Options", "Post",	  "Put", "Trace" };

	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		if (strcasecmp(method, names[i]) == 0 && !strpbrk(method, LOWER_CASE))
			return (struct activity){ HTTP_ACTIVITY, i + 1, names[i] };
	return (struct activity){ HTTP_ACTIVITY, OTHER, method };
}

static struct activity activity_of(const struct record *record)
{
	static const struct {
		const char *events;
		struct activity activity;
	} known[] = {
		{ " connect ", { NETWORK_ACTIVITY, 1, "Open" } },
		{ " traffic ", { NETWORK_ACTIVITY, 6, "Traffic" } },
		{ " lookup ", { DNS_ACTIVITY, 1, "Query" } },
		{ " broker-start ", { APPLICATION_LIFECYCLE, 3, "Start" } },
		{ " broker-stop ", { APPLICATION_LIFECYCLE, 4, "Stop" } },
		{ " run start exec spare pull save mint ", { API_ACTIVITY, 1, "Create" } },
		{ " trace ", { API_ACTIVITY, 2, "Read" } },
		{ " tag approval ", { API_ACTIVITY, 3, "Update" } },
		{ " stop rmi prune ", { API_ACTIVITY, 4, "Delete" } },
	};
	const char *event = RECORD_TEXT(record, R_EVENT),
		   *method = record_text_of(record, "method");

	if (*method)
		return http_activity(method);
	if (RECORD_HAS(record, R_HOST) && RECORD_IS(record, R_DECISION, "deny"))
		return (struct activity){ NETWORK_ACTIVITY, 5, "Refuse" };
	for (size_t i = 0; i < ARRAY_LEN(known); i++)
		if (strstr(known[i].events, arena_format(record->arena, " %s ", event)) &&
		    (known[i].activity.class != API_ACTIVITY || RECORD_HAS(record, R_UID)))
			return known[i].activity;
	return (struct activity){ RECORD_HAS(record, R_UID) ? API_ACTIVITY : BASE_EVENT, OTHER,
				  event };
}

static void add_if_given(json *object, const char *key, const char *text)
{
	if (*text)
		json_add_text(object, key, text);
}

static const char *in_digits(const struct record *record, enum member member)
{
	return arena_copy(record->arena, record->members[member].at, record->members[member].size);
}

static uint64_t milliseconds_of(const char *time)
{
	struct tm utc = { 0 };
	const char *rest = strptime(time, "%Y-%m-%dT%H:%M:%S.", &utc);

	return rest ? (uint64_t)timegm(&utc) * SECOND + strtoull(rest, NULL, 10) / 1000 : 0;
}

static void add_product(json *product)
{
	json_add_text(product, "name", "Gangway");
	json_add_text(product, "vendor_name", "Gangway");
}

static void add_metadata(json *event, const struct record *record, bool names_profile)
{
	json *metadata = json_add_object(event, "metadata");

	json_add_text(metadata, "version", OCSF_VERSION);
	add_product(json_add_object(metadata, "product"));
	json_add_text(metadata, "uid",
		      arena_format(record->arena, "%s:%s", record->machine->name,
				   in_digits(record, R_SEQ)));
	json_add_number(metadata, "sequence", RECORD_NUMBER(record, R_SEQ));
	json_add_text(metadata, "event_code", RECORD_TEXT(record, R_EVENT));
	json_add_text(metadata, "original_time", RECORD_TEXT(record, R_TIME));
	add_if_given(metadata, "correlation_uid", RECORD_TEXT(record, R_SANDBOX_ID));
	if (names_profile)
		json_add_text(json_add_array(metadata, "profiles"), NULL, "host");
}

static void add_actor(json *event, const struct record *record)
{
	json *user = json_add_object(json_add_object(event, "actor"), "user");

	json_add_text(user, "uid", in_digits(record, R_UID));
	add_if_given(user, "name", RECORD_TEXT(record, R_USER));
}

static void add_sandbox(json *object, const struct record *record)
{
	add_if_given(object, "name", RECORD_TEXT(record, R_SANDBOX));
	add_if_given(object, "uid", RECORD_TEXT(record, R_SANDBOX_ID));
}

static void add_request(json *event, const struct record *record)
{
	json_add_text(json_add_object(event, "api"), "operation", RECORD_TEXT(record, R_EVENT));
	json_add_text(json_add_object(event, "src_endpoint"), "name", record->machine->name);
	if (!*RECORD_TEXT(record, R_SANDBOX) && !*RECORD_TEXT(record, R_SANDBOX_ID))
		return;

	json *sandbox = json_add_object(json_add_array(event, "resources"), NULL);

	json_add_text(sandbox, "type", "sandbox");
	add_sandbox(sandbox, record);
}

/* A refused host is a sandbox's own text, and OCSF's `hostname` takes only a true one. */
static void add_traffic(json *event, const struct record *record, struct activity activity)
{
	const char *host = RECORD_TEXT(record, R_HOST),
		   *address = record_text_of(record, "address");
	char usual[MAX_HOST_LENGTH + 1];
	const bool is_name = egress_host_normalise(host, strlen(host), usual) && !strchr(host, '_');
	json *to = json_add_object(event, "dst_endpoint");

	add_sandbox(json_add_object(event, "src_endpoint"), record);
	json_add_text(to, is_name ? "hostname" : "name", *host ? host : "(none)");
	if (address_parse(address, &(struct address){ 0 }))
		json_add_text(to, "ip", address);
	if (record_number_of(record, "port"))
		json_add_number(to, "port", record_number_of(record, "port"));
	if (activity.class == DNS_ACTIVITY && is_name)
		json_add_text(json_add_object(event, "query"), "hostname", host);
	if (activity.class == HTTP_ACTIVITY) {
		json *request = json_add_object(event, "http_request");

		if (activity.id != OTHER)
			json_add_text(request, "http_method", record_text_of(record, "method"));
		json_add_text(json_add_object(request, "url"), "path",
			      record_text_of(record, "path"));
	}
	if (RECORD_IS(record, R_EVENT, "traffic")) {
		json *traffic = json_add_object(event, "traffic");

		json_add_number(traffic, "bytes_out", record_number_of(record, "sent"));
		json_add_number(traffic, "bytes_in", record_number_of(record, "received"));
	}
}

static void add_outcome(json *event, const struct record *record)
{
	const bool is_denied = RECORD_IS(record, R_DECISION, "deny");
	const bool is_a_loss = RECORD_IS(record, R_EVENT, "log-torn") ||
			       RECORD_IS(record, R_EVENT, "log-replaced") ||
			       text_ends_with(RECORD_TEXT(record, R_EVENT), "-lost");
	const char *message = record_message(record);

	json_add_number(event, "severity_id",
			is_a_loss || record_is_suspect(record) ? SEVERITY_MEDIUM
			: is_denied			       ? SEVERITY_LOW
							       : SEVERITY_INFORMATIONAL);
	if (RECORD_HAS(record, R_DECISION))
		json_add_number(event, "status_id", is_denied ? STATUS_FAILURE : STATUS_SUCCESS);
	add_if_given(event, "status_code", RECORD_TEXT(record, R_REASON));
	add_if_given(event, "message", *message ? message : record_noted_command(record));
}

const char *ocsf_line(const struct record *record)
{
	const struct activity activity = activity_of(record);
	const bool is_traffic = activity.class / 1000 == NETWORK_ACTIVITY / 1000;
	OWNED_JSON json *event = json_object_new_object();

	json_add_number(event, "category_uid", activity.class / 1000);
	json_add_number(event, "class_uid", activity.class);
	json_add_text(event, "class_name", class_name(activity.class));
	json_add_number(event, "activity_id", activity.id);
	json_add_text(event, "activity_name", activity.name);
	json_add_number(event, "type_uid", (uint64_t)activity.class * 100 + activity.id);
	json_add_number(event, "time", milliseconds_of(RECORD_TEXT(record, R_TIME)));
	add_outcome(event, record);
	/* Traffic has an actor only with the profile "host". */
	add_metadata(event, record, is_traffic);
	if (is_traffic || activity.class == API_ACTIVITY)
		add_actor(event, record);
	if (is_traffic)
		add_traffic(event, record, activity);
	else if (activity.class == API_ACTIVITY)
		add_request(event, record);
	else if (activity.class == APPLICATION_LIFECYCLE)
		add_product(json_add_object(event, "app"));
	json_add(event, "unmapped",
		 json_parse(record->line.at, record->line.size) ?: json_object_new_object());
	return json_line(record->arena, event);
}
