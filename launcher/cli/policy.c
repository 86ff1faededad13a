/* policy check, show, who-can and diff. */
#include "launcher/base/launcher.h"
#include "launcher/cli/commands.h"
#include "launcher/output/describe.h"
#include "launcher/output/table.h"
#include "launcher/policy/diff.h"
#include "launcher/policy/egress_words.h"
#include "launcher/policy/show.h"
#include "launcher/policy/warnings.h"
#include "launcher/policy/would_stop.h"
#include "launcher/requests/own_client.h"
#include "policy/egress/rule.h"
#include "policy/judge.h"
#include "policy/names.h"

#include <stdio.h>

static const char *parse(struct args *args, size_t least, size_t most, const char *what)
{
	const char *file = NULL;

	args->anywhere = true;
	while (args_at_option(args))
		if (!args_json(args) && !args_text(args, "policy", 0, &file))
			args_reject(args);
	args_expect(args, least, most, what);
	return file;
}

static struct policy load(const char *file)
{
	struct problem problem;
	struct policy policy;

	if (!policy_read(file, &policy, &problem))
		die_of(&problem);
	return policy;
}

static int check_main(struct args *args)
{
	const char *file = parse(args, 0, 1, "a policy file");
	OWNED_JSON json *result = json_object_new_object();
	struct problem problem;
	struct policy policy;

	file = args->operands.n ? args->operands.v[0] : file ? file : "/etc/gangway/policy.yaml";

	bool ok = policy_read(file, &policy, &problem);
	strings warnings = ok ? policy_warnings(&policy) : (strings){ 0 };

	json_add_bool(result, "ok", ok);
	json_add_texts(result, "warnings", warnings);
	if (ok) {
		json_add_text(result, "policy", policy.hash);
	} else {
		json_add_problem(result, "error", &problem);
		text_say("%s", problem_text(&problem));
	}
	EACH(warning, warnings)
		text_say("warning: %s", *warning);
	if (json_output)
		json_print(json_object_get(result));
	else if (ok)
		printf("ok: %zu profile(s), %zu grant(s), %zu warning(s)\n", policy.profiles.n,
		       policy.grants.n, warnings.n);
	return !ok;
}

static json *add_grant(json *array, const struct grant *grant)
{
	json *object = json_add_object(array, NULL);

	json_add_number(object, "grant", grant->number);
	json_add_texts(object, "users", grant->users);
	json_add_texts(object, "groups", grant->groups);
	return object;
}

static json *policy_json(const struct policy *policy)
{
	json *result = json_object_new_object(), *profiles = json_add_object(result, "profiles"),
	     *grants = json_add_array(result, "grants");

	EACH(profile, policy->profiles)
		show_profile_json(json_add_object(profiles, profile->name), profile);
	EACH(grant, policy->grants) {
		json *object = add_grant(grants, grant);

		json_add_texts(object, "profiles", grant->profiles);
		json_add_quota(object, grant);
	}
	json_add_usage(result, "host", &policy->host);
	if (policy->exclusive_devices.n)
		json_add_texts(json_member(result, "host", json_type_object), "exclusive_devices",
			       policy->exclusive_devices);
	json_add_text(result, "auditors", policy->auditors);
	json_add_text(result, "policy", policy->hash);
	return result;
}

static int show_main(struct args *args)
{
	const char *file = parse(args, 0, 1, "a policy file");
	struct policy policy = load(args->operands.n ? args->operands.v[0] : file);
	struct table table = { 0 };

	if (json_output) {
		json_print(policy_json(&policy));
		return 0;
	}
	printf("policy %s\nhost quota: %s\n", policy.hash, usage_text(&policy.host));
	if (policy.exclusive_devices.n)
		printf("exclusive devices: %s\n", table_joined(policy.exclusive_devices));
	printf("auditors: %s\n\n", *policy.auditors ? printable(policy.auditors) : "root only");
	TABLE_ROW(&table, "GRANT", "TO", "PROFILES", "QUOTA");
	EACH(grant, policy.grants)
		TABLE_ROW(&table, format("%u", grant->number), grant_subjects(grant),
			  table_joined(grant->profiles), quota_text(grant));
	table_print(&table);
	EACH(profile, policy.profiles)
		show_profile(profile);
	return 0;
}

/* Where the value can go. `held` may be NULL. */
static const char *add_reach(json *row, const struct profile *profile, const struct held *held)
{
	if (held) {
		egress_add_held_json(row, held);
		return format("proxy, only to %s%s",
			      table_joined(held_scope_hosts(memory,
							    held_scope_read(memory, held->scope))),
			      held->is_minted ? "; minted for each sandbox"
			      : *held->source ? "; nobody has the value"
					      : "");
	}
	if (profile_offers_network(profile, NETWORK_PROXY))
		egress_add_json(row, "egress", profile->egress);
	return table_joined(profile->networks);
}

static int who_can_main(struct args *args)
{
	struct policy policy = load(parse(args, 1, 1, "a variable's name"));
	const char *name = args->operands.v[0];
	OWNED_JSON json *rows = json_object_new_array();
	struct table table = { 0 };

	if (!name_fits_variable(name))
		args_complain(args, "give a variable's name, such as GITHUB_TOKEN");
	TABLE_ROW(&table, "GRANT", "TO", "PROFILE", "AS", "NETWORK", "ACCOUNTS THAT IT REACHES");
	EACH(grant, policy.grants) {
		EACH(granted, grant->profiles) {
			const struct profile *profile = policy_profile(&policy, *granted);
			enum variable_kind kind = profile_variable_kind(profile, name);

			if (kind == VARIABLE_DROPPED || profile_sets(profile, name))
				continue;

			json *row = add_grant(rows, grant);
			strings accounts = grant_accounts(&policy, grant);

			json_add_text(row, "profile", profile->name);
			json_add_text(row, "kind", variable_kind_names[kind]);
			json_add_texts(row, "network", profile->networks);

			const char *reach =
				add_reach(row, profile, held_named(profile->held, name));

			json_add_texts(row, "accounts", accounts);
			TABLE_ROW(&table, format("%u", grant->number), grant_subjects(grant),
				  profile->name, variable_kind_names[kind], reach,
				  table_joined(accounts));
		}
	}
	if (json_output)
		json_print(json_object_get(rows));
	else if (json_length(rows))
		table_print(&table);
	else
		printf("nobody can forward %s\n", name);
	return 0;
}

static void print_changes(const char *heading, char mark, strings lines)
{
	if (lines.n)
		puts(heading);
	EACH(line, lines)
		printf("  %c %s\n", mark, printable(*line));
}

static void print_would_stop(const struct would_stop *would_stop)
{
	if (json_length(would_stop->stops))
		printf("live sandboxes that would stop (%s):\n", would_stop->scope);
	else
		printf("none of %zu live sandbox(es) would stop (%s)\n", would_stop->judged,
		       would_stop->scope);
	for (size_t i = 0; i < json_length(would_stop->stops); i++) {
		json *stop = json_object_array_get_idx(would_stop->stops, i);

		puts(printable(format("  ! %s of %s: %s", json_member_text(stop, "sandbox"),
				      json_member_text(stop, "user"),
				      json_member_text(stop, "message"))));
	}
}

static int diff_main(struct args *args)
{
	parse(args, 1, 2, "the old policy file and the new one, or only the new");

	const strings files = args->operands;
	const struct policy before = load(files.n > 1 ? files.v[0] : NULL),
			    after = load(files.v[files.n - 1]);
	const struct policy_changes diff = policy_diff(&before, &after);
	const struct would_stop would_stop = policy_would_stop(&after);
	OWNED_JSON json *result = json_object_new_object(), *stops = would_stop.stops;

	json_add_texts(result, "allows", diff.allows);
	json_add_texts(result, "forbids", diff.forbids);
	json_add_texts(result, "changes", diff.changes);
	if (would_stop.judged) {
		json_add(result, "stops", json_object_get(stops));
		json_add_text(result, "stops_scope", would_stop.scope);
	}
	if (json_output) {
		json_print(json_object_get(result));
		return 0;
	}
	print_changes("newly allowed:", '+', diff.allows);
	print_changes("newly forbidden:", '-', diff.forbids);
	print_changes("changed:", '~', diff.changes);
	if (!diff.allows.n && !diff.forbids.n && !diff.changes.n)
		puts("the two allow the same");
	if (diff.forbids.n || json_length(stops))
		print_would_stop(&would_stop);
	return 0;
}

int policy_main(struct args *args)
{
	args->help = "Usage: gangway policy COMMAND [--json]\n"
		     "  check [FILE]       find errors (exit status 1) and risky grants\n"
		     "  show [FILE]        the policy in force, with its defaults filled in\n"
		     "  who-can VARIABLE   who may forward it; --policy FILE asks another policy\n"
		     "  diff [OLD] NEW     what the new file newly allows or forbids, and which "
		     "live sandboxes\n"
		     "                     it would stop; OLD is the one in force unless given\n";
	return args_dispatch(args, (const struct command_entry[]){ { "check", check_main },
								   { "show", show_main },
								   { "who-can", who_can_main },
								   { "diff", diff_main },
								   { 0 } });
}
