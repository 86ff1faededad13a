#include "launcher/audit/egress.h"

#include "launcher/output/csv.h"
#include "launcher/output/table.h"
#include "policy/egress/rule.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define MOST_ROWS 100000
#define MOST_UNCOUNTED 100
#define MOST_REFUSED_PORTS 100

static const char *const counts[] = { "connections", "refused", "uses", "sent", "received", NULL };

static const struct pair gaps[] = {
	{ "bridge_sandboxes", "sandbox(es) on 'bridge', whose traffic is not on record" },
	{ "suppressed", "record(s) that were only counted, in a flood or with no broker" },
	{ "proxy_lost", "time(s) that the proxy ended, with up to a minute's bytes uncounted" },
};

struct reach reach_new(const struct filter *filter, size_t most_rows)
{
	struct reach reach = { filter, json_object_new_object(), json_object_new_array(),
			       json_object_new_object(), most_rows };

	for (size_t i = 0; i < ARRAY_LEN(gaps); i++)
		map_count(reach.not_covered, gaps[i].name, 0);
	return reach;
}

/* A sandbox can be refused any number of names, so those make way first. */
static json *entry_for(struct reach *reach, const struct record *record)
{
	const char *host = RECORD_TEXT(record, R_HOST), *user = record_user(record);
	size_t most = reach->most_rows / (RECORD_IS(record, R_DECISION, "deny") ? 2 : 1);
	bool is_new = !json_object_object_get(json_object_object_get(reach->entries, host), user);

	if (is_new && reach->rows >= most)
		return map_entry(map_entry(reach->entries, OTHERS), user);
	reach->rows += is_new;
	return map_entry(map_entry(reach->entries, host), user);
}

static const char *port_key(const struct record *record)
{
	return arena_format(record->arena, "%05" PRIu64, record_number_of(record, "port"));
}

/*
 * Only what an entry under `egress` would allow. A look-up has no port, and stands for the usual
 * two.
 */
static void add_refused_port(json *entry, const struct record *record)
{
	json *ports = map_entry(entry, "refused_ports");

	if ((!RECORD_IS(record, R_REASON, "host-not-allowed") &&
	     !RECORD_IS(record, R_REASON, "port-not-allowed")) ||
	    json_object_object_length(ports) >= MOST_REFUSED_PORTS)
		return;
	if (record_number_of(record, "port")) {
		map_count(ports, port_key(record), 1);
	} else {
		map_count(ports, "00080", 1);
		map_count(ports, "00443", 1);
	}
}

static void add_traffic(json *entry, const struct record *record)
{
	const char *time = RECORD_TEXT(record, R_TIME);

	if (!json_object_object_get(entry, "first"))
		json_add_text(entry, "first", time);
	json_add_text(entry, "last", time);
	map_count(map_entry(entry, "machines"), record->machine->name, 1);
	if (RECORD_IS(record, R_DECISION, "deny")) {
		map_count(entry, "refused", 1);
		map_count(map_entry(entry, "reasons"), RECORD_TEXT(record, R_REASON), 1);
		add_refused_port(entry, record);
	} else if (RECORD_IS(record, R_EVENT, "connect")) {
		map_count(entry, "connections", 1);
		map_count(map_entry(entry, "ports"), port_key(record), 1);
		if (json_object_object_length(map_entry(entry, "uncounted")) < MOST_UNCOUNTED)
			map_count(map_entry(entry, "uncounted"), RECORD_TEXT(record, R_SANDBOX_ID),
				  1);
	} else if (RECORD_IS(record, R_EVENT, "use")) {
		map_count(entry, "uses", 1);
		map_count(map_entry(entry, "credentials"), RECORD_TEXT(record, R_NAME), 1);
	} else {
		if (RECORD_IS(record, R_EVENT, "traffic"))
			json_object_object_del(map_entry(entry, "uncounted"),
					       RECORD_TEXT(record, R_SANDBOX_ID));
		map_count(entry, "sent", (int64_t)record_number_of(record, "sent"));
		map_count(entry, "received", (int64_t)record_number_of(record, "received"));
	}
}

static void add_approval(struct reach *reach, const struct record *record)
{
	static const char *const keys[] = { "time",	  "action",	"host", "sandbox",
					    "sandbox_id", "owner_name", "user", "until" };

	if (json_length(reach->approvals) >= reach->most_rows) {
		map_count(reach->not_covered, "approvals", 1);
		return;
	}

	json *entry = json_add_object(reach->approvals, NULL);

	for (size_t i = 0; i < ARRAY_LEN(keys); i++)
		json_add_text(entry, keys[i], record_text_of(record, keys[i]));
	json_add_text(entry, "machine", record->machine->name);
}

/* It is its approver's record, and concerns the sandbox's owner as much. */
static bool approval_passes(const struct filter *filter, const struct record *record)
{
	struct filter anyones = *filter;

	anyones.user = NULL;
	return filter_passes(filter, record) ||
	       (streq(text_or_empty(filter->user), record_text_of(record, "owner_name")) &&
		filter_passes(&anyones, record));
}

void reach_add(struct reach *reach, const struct record *record)
{
	/*
	 * A gap may hide any host and any credential, so only the other filters can rule one out.
	 */
	struct filter wider = *reach->filter;

	wider.host = wider.variable = wider.event = wider.reason = NULL;
	wider.denied = wider.suspect = false;
	if (record->members[R_HOST].size) {
		if (filter_passes(reach->filter, record))
			add_traffic(entry_for(reach, record), record);
	} else if (record_is_approval(record) && approval_passes(reach->filter, record)) {
		add_approval(reach, record);
	} else if (RECORD_IS(record, R_NETWORK, "bridge") && filter_passes(&wider, record)) {
		map_count(reach->not_covered, "bridge_sandboxes", 1);
	} else if (RECORD_IS(record, R_EVENT, "suppressed") && filter_passes(&wider, record)) {
		map_count(reach->not_covered, "suppressed",
			  (int64_t)record_number_of(record, "count"));
	} else if (RECORD_IS(record, R_EVENT, "proxy-lost") && filter_passes(&wider, record)) {
		map_count(reach->not_covered, "proxy_lost", 1);
	}
}

static void add_ports(json *row, json *entry, const char *key)
{
	const strings ports = map_keys(memory, map_entry(entry, key));
	json *numbers = json_add_array(row, key);

	EACH(port, ports)
		json_add_number(numbers, NULL, strtoull(*port, NULL, 10));
}

static void add_row(json *rows, const char *host, const char *user, json *entry)
{
	json *row = json_add_object(rows, NULL);

	json_add_text(row, "host", host);
	json_add_text(row, "user", user);
	add_ports(row, entry, "ports");
	if (json_object_object_length(map_entry(entry, "refused_ports")))
		add_ports(row, entry, "refused_ports");
	if (json_object_object_length(map_entry(entry, "uncounted")))
		json_add_bool(row, "uncounted", true);
	for (const char *const *key = counts; *key; key++)
		json_add_number(row, *key, (uint64_t)json_member_number(entry, *key));
	json_add_texts(row, "reasons", map_keys(memory, map_entry(entry, "reasons")));
	json_add_texts(row, "credentials", map_keys(memory, map_entry(entry, "credentials")));
	json_add_texts(row, "machines", map_keys(memory, map_entry(entry, "machines")));
	json_add_text(row, "first", json_member_text(entry, "first"));
	json_add_text(row, "last", json_member_text(entry, "last"));
}

json *reach_result(struct reach *reach)
{
	json *result = json_object_new_object(), *rows = json_add_array(result, "hosts");
	const strings hosts = map_keys(memory, reach->entries);

	EACH(host, hosts) {
		json *by_user = map_entry(reach->entries, *host);
		const strings users = map_keys(memory, by_user);

		EACH(user, users)
			add_row(rows, *host, *user, map_entry(by_user, *user));
	}
	if (json_length(reach->approvals))
		json_add(result, "approvals", json_object_get(reach->approvals));
	json_object_put(reach->approvals);
	json_add(result, "not_covered", reach->not_covered);
	json_object_put(reach->entries);
	return result;
}

strings reach_gaps(json *result)
{
	json *found = json_object_object_get(result, "not_covered");
	strings lines = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(gaps); i++)
		if (json_member_number(found, gaps[i].name))
			strings_add(memory, &lines,
				    format("NOT COVERED: %" PRId64 " %s",
					   json_member_number(found, gaps[i].name), gaps[i].value));
	if (json_member_number(found, "approvals"))
		strings_add(memory, &lines,
			    format("NOT COVERED: %" PRId64 " later approval(s); narrow the search",
				   json_member_number(found, "approvals")));
	return lines;
}

static const char *approval_line(json *approval)
{
	const char *until = json_member_text(approval, "until");

	return format("ON REQUEST: %s %s %s %s for %s's sandbox %s (%s)%s%s",
		      short_time(memory, json_member_text(approval, "time")),
		      json_member_text(approval, "user"), json_member_text(approval, "action"),
		      json_member_text(approval, "host"), json_member_text(approval, "owner_name"),
		      json_member_text(approval, "sandbox"),
		      json_member_text(approval, "sandbox_id"), *until ? ", until " : "",
		      short_time(memory, until));
}

static const char *list_in(json *row, const char *key)
{
	const char *items = json_joined(memory, row, key);

	return *items ? items : "-";
}

/* Bytes go on record a while after their connection. */
static const char *bytes_in(json *row, const char *key)
{
	if (!json_member_bool(row, "uncounted"))
		return json_count(memory, row, key);
	return json_member_number(row, key) ? format("%s or more", json_count(memory, row, key))
					    : "not yet counted";
}

static void print_table(json *rows, bool several)
{
	struct table table = { 0 };

	TABLE_ROW(&table, "HOST", "USER", "PORTS", "CONNECTIONS", "BYTES SENT", "RECEIVED",
		  "CREDENTIALS", "LAST (UTC)", "REFUSED", several ? "MACHINES" : NULL);
	for (size_t i = 0; i < json_length(rows); i++) {
		json *row = json_object_array_get_idx(rows, i);
		const char *host = json_member_text(row, "host");

		TABLE_ROW(&table, *host ? host : "(none named)", json_member_text(row, "user"),
			  list_in(row, "ports"), json_count(memory, row, "connections"),
			  bytes_in(row, "sent"), bytes_in(row, "received"),
			  list_in(row, "credentials"),
			  short_time(memory, json_member_text(row, "last")),
			  json_member_number(row, "refused")
				  ? format("%s: %s", json_count(memory, row, "refused"),
					   list_in(row, "reasons"))
				  : "-",
			  several ? list_in(row, "machines") : NULL);
	}
	if (json_length(rows))
		table_print(&table);
	else
		puts("this log shows no traffic on the network 'proxy' that fits");
}

/*
 * A log can be anyone's file, and this goes into a policy: only what is a host's name is written.
 */
static void print_entries(json *rows, const char *key)
{
	OWNED_JSON json *reached = json_object_new_object();
	char host[MAX_HOST_LENGTH + 1];

	for (size_t i = 0; i < json_length(rows); i++) {
		json *row = json_object_array_get_idx(rows, i),
		     *ports = json_member(row, key, json_type_array);
		const char *named = json_member_text(row, "host");

		for (size_t j = 0;
		     j < json_length(ports) && egress_host_normalise(named, strlen(named), host);
		     j++)
			map_count(map_entry(reached, host),
				  json_object_get_string(json_object_array_get_idx(ports, j)), 1);
	}

	const strings hosts = map_keys(memory, reached);

	puts(hosts.n ? "egress:" : "egress: []");
	EACH(name, hosts)
		printf("  - {host: \"%s\", ports: [%s]}\n", *name,
		       table_joined(map_keys(memory, map_entry(reached, *name))));
}

static void visit(void *context, const struct record *record)
{
	reach_add(context, record);
}

static void print_csv(json *rows)
{
	puts("host,user,ports,connections,sent,received,uses,credentials,refused,reasons,first,"
	     "last,machines");
	for (size_t i = 0; i < json_length(rows); i++) {
		OWNED_ARENA struct arena arena = { 0 };
		json *row = json_object_array_get_idx(rows, i);

		CSV_ROW(json_member_text(row, "host"), json_member_text(row, "user"),
			json_joined(&arena, row, "ports"), json_count(&arena, row, "connections"),
			json_count(&arena, row, "sent"), json_count(&arena, row, "received"),
			json_count(&arena, row, "uses"), json_joined(&arena, row, "credentials"),
			json_count(&arena, row, "refused"), json_joined(&arena, row, "reasons"),
			json_member_text(row, "first"), json_member_text(row, "last"),
			json_joined(&arena, row, "machines"));
	}
}

int audit_egress_main(struct args *args)
{
	struct review review = { 0 };
	struct filter filter = { 0 };
	bool as_policy = false;

	while (args_at_option(args))
		if (!review_option(args, &review) && !args_flag(args, "as-policy", 0, &as_policy) &&
		    !filter_option(args, &filter))
			args_reject(args);
	if (as_policy && (json_output || review.csv))
		args_complain(args, "choose --json, --csv or --as-policy");

	const machines all = review_machines(args, &review);
	struct reach reach = reach_new(&filter, MOST_ROWS);

	log_read(&(struct reading){ all, visit, &reach });

	OWNED_JSON json *result = reach_result(&reach);
	json *rows = json_object_object_get(result, "hosts");
	json *approvals = json_member(result, "approvals", json_type_array);
	strings lines = reach_gaps(result);

	for (size_t i = 0; i < json_length(approvals); i++)
		strings_add(memory, &lines,
			    printable(approval_line(json_object_array_get_idx(approvals, i))));

	if (json_output) {
		json_print(json_object_get(result));
		return 0;
	}
	if (as_policy)
		print_entries(rows, filter.denied || filter.reason ? "refused_ports" : "ports");
	else if (review.csv)
		print_csv(rows);
	else
		print_table(rows, all.v->is_one_of_several);
	EACH(line, lines)
		review_remark(&review, format("%s%s", as_policy ? "# " : "", *line));
	return 0;
}
