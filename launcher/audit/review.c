#include "launcher/audit/review.h"

#include <inttypes.h>
#include <stdio.h>

bool review_option(struct args *args, struct review *review)
{
	return args_json(args) || args_flag(args, "csv", 0, &review->csv) ||
	       args_list(args, "log-dir", 0, &review->directories) ||
	       args_text(args, "machine", 0, &review->machine);
}

machines review_machines(const struct args *args, const struct review *review)
{
	strings names = { 0 };

	args_expect(args, 0, 0, "");
	if (review->csv && json_output)
		args_complain(args, "choose --json or --csv");

	const machines all = machines_in(review->directories);

	EACH(machine, all) {
		strings_add(memory, &names, machine->name);
		if (review->machine && streq(machine->name, review->machine)) {
			machine->number = 0;
			return (machines){ machine, 1 };
		}
	}
	if (review->machine)
		die(ERROR_BAD_USAGE, "no log here is of the machine '%.128s'; choose from: %s",
		    review->machine, strings_join(memory, names, ", "));
	return all;
}

void review_remark(const struct review *review, const char *text)
{
	if (review->csv)
		text_say("%s", text);
	else
		puts(printable(text));
}

json *map_entry(json *map, const char *key)
{
	json *entry = json_object_object_get(map, key);

	return entry ? entry : json_add_object(map, key);
}

void map_count(json *map, const char *key, int64_t more)
{
	json *count = json_object_object_get(map, key);

	json_object_int_inc(count ? count : json_add(map, key, json_object_new_int64(0)), more);
}

strings map_keys(struct arena *arena, json *map)
{
	strings keys = { 0 };

	for (const struct lh_entry *entry = map ? json_object_get_object(map)->head : NULL; entry;
	     entry = entry->next)
		strings_add(arena, &keys, entry->k);
	strings_sort(keys);
	return keys;
}

const char *json_joined(struct arena *arena, json *parent, const char *key)
{
	json *array = json_member(parent, key, json_type_array);
	strings items = map_keys(arena, json_member(parent, key, json_type_object));

	for (size_t i = 0; i < json_length(array); i++)
		strings_add(arena, &items,
			    json_object_get_string(json_object_array_get_idx(array, i)));
	return strings_join(arena, items, ", ");
}

const char *json_count(struct arena *arena, json *parent, const char *key)
{
	return json_object_object_get(parent, key)
		       ? arena_format(arena, "%" PRId64, json_member_number(parent, key))
		       : "";
}

int audit_main(struct args *args)
{
	args->help =
		"Usage: gangway audit COMMAND [--log-dir DIR]... [--json | --csv] [OPTION]...\n"
		"For root and auditors. Several logs, or a collector's folder of them, are merged "
		"by time;\n"
		"--machine NAME picks one.\n\n"
		"  list [FILTER] [--follow] [--after-seq N] [--ocsf]\n"
		"                                     the records\n"
		"  credentials [FILTER]               who forwarded what, how often, and into "
		"which images\n"
		"  egress [FILTER] [--as-policy]      who reached and was refused which hosts\n"
		"  trace [--all]                      where the value on stdin has been\n"
		"  report [FILTER] -o FILE            one HTML page; takes verify's options too\n"
		"  verify [--key FILE] [--checkpoint TEXT] [--partial]\n"
		"                                     whether the log is whole (exit status 1 if "
		"not)\n"
		"  prune --before WHEN [--archive DIR] [--dry-run] [--force]\n"
		"                                     for root: remove the oldest files, on "
		"record\n\n"
		"FILTER: --user USER  --env NAME  --sandbox NAME  --image IMAGE  --event EVENT  "
		"--denied\n"
		"        --profile P  --host HOST  --reason CODE  --suspect\n"
		"        --allocation ID  --device NAME\n"
		"        --since WHEN  --until WHEN   2026-01-05, '5 Jan 2026 09:30', yesterday, "
		"2h\n\n"
		"Examples:\n"
		"  gangway audit list --user ana --env GITHUB_TOKEN --since 2h\n"
		"  gangway audit trace < leaked-token.txt\n";
	return args_dispatch(
		args, (const struct command_entry[]){ { "list", audit_list_main },
						      { "credentials", audit_credentials_main },
						      { "egress", audit_egress_main },
						      { "trace", audit_trace_main },
						      { "verify", audit_verify_main },
						      { "report", audit_report_main },
						      { "prune", audit_prune_main },
						      { 0 } });
}
