/* refusals, allow and revoke. */
#include "launcher/base/launcher.h"
#include "launcher/cli/commands.h"
#include "launcher/options/dates.h"
#include "launcher/output/table.h"
#include "launcher/requests/own_client.h"
#include "policy/egress/rule.h"

#include <stdio.h>
#include <stdlib.h>

#define SCOPE "since the broker started, and for an hour after a sandbox's end"

/* People paste a URL, or the HOST:PORT of a refusal. */
static const char *host_in(const char *typed)
{
	const char *start = strstr(typed, "://") ? strstr(typed, "://") + strlen("://") : typed;
	const char *port = start + strcspn(start, ":/");
	char *host = arena_alloc(memory, MAX_HOST_LENGTH + 1);

	if (!egress_host_normalise(start, (size_t)(port - start), host))
		die(ERROR_BAD_NAME, "that is no host's name; give one such as example.org, with no "
				    "* and no address");

	const unsigned long number = *port == ':' ? strtoul(port + 1, NULL, 10) : TLS_PORT;

	if (number != HTTP_PORT && number != TLS_PORT)
		die(ERROR_HOST_NOT_ALLOWED, "a host on request has ports 80 and 443 only; ask the "
					    "administrator to add it under egress");
	return host;
}

static int change_approval(struct args *args, bool revokes)
{
	struct approval_request request = { NO_UID, .revokes = revokes };
	const char *owner = NULL, *duration = NULL;
	struct approval_change change;
	struct problem problem;

	args->anywhere = true;
	while (args_at_option(args))
		if (!args_json(args) && !args_text(args, "owner", 0, &owner) &&
		    (revokes || !args_text(args, "for", 0, &duration)))
			args_reject(args);
	args_expect(args, 2, 2, "a sandbox's name and a host's");
	request.sandbox = args->operands.v[0];
	request.host = host_in(args->operands.v[1]);
	if (owner)
		request.owner = owner_uid(owner);
	if (duration && !(request.duration = args_limit(LIMIT_LIFETIME, duration, "--for")))
		args_complain(args, "--for needs a time above 0, such as 30m");
	if (!client_approve(own_client(), request, &change, &problem))
		die_of(&problem);
	if (!json_output) {
		puts(printable(
			revokes ? format("%s's sandbox %s can no longer reach %s", change.owner,
					 change.sandbox, request.host)
				: format("%s's sandbox %s can reach %s for %s", change.owner,
					 change.sandbox, request.host,
					 duration_text(change.until - clock_wall() + SECOND - 1))));
		return 0;
	}

	json *object = json_object_new_object();

	json_add_text(object, "sandbox", change.sandbox);
	json_add_text(object, "user", change.owner);
	json_add_text(object, "host", request.host);
	if (change.until)
		json_add_text(object, "until", format("%sZ", date_of(memory, change.until)));
	json_print(object);
	return 0;
}

int allow_main(struct args *args)
{
	args->help = "Usage: gangway allow [--for TIME] [--owner USER] [--json] SANDBOX HOST\n"
		     "Lets one sandbox reach a host on ports 80 and 443, where its profile has "
		     "'on_request'.\n"
		     "That holds at once, and lapses after TIME, or the longest that the profile "
		     "allows.\n"
		     "The host can then be given anything that the sandbox can read.\n\n"
		     "Example:\n"
		     "  gangway allow claude-app docs.example.org --for 30m\n";
	return change_approval(args, false);
}

int revoke_main(struct args *args)
{
	args->help = "Usage: gangway revoke [--owner USER] [--json] SANDBOX HOST\n"
		     "Takes back what 'gangway allow' gave, and cuts the open connections to that "
		     "host.\n";
	return change_approval(args, true);
}

static const struct approval *approval_of(const struct sandbox_refusals *sandbox, const char *host)
{
	EACH(approval, sandbox->approvals)
		if (streq(approval->host, host))
			return approval;
	return NULL;
}

static const char *next_step(const struct sandbox_refusals *sandbox, const struct refused *refused)
{
	const struct approval *approval = approval_of(sandbox, refused->host);

	if (approval && refused->why == REFUSAL_HOST)
		return format("allowed for another %s",
			      duration_text(approval->until - clock_wall()));
	if (!sandbox->is_live)
		return "the sandbox has ended";
	return refused->advice
		       ? format("%s %s", strstr(refused->advice, "gangway allow"), refused->host)
		       : refusal_explanation(refused->why);
}

static void add_refusal(struct table *table, json *rows, const struct sandbox_refusals *sandbox,
			const struct refused *refused)
{
	const struct approval *approval = approval_of(sandbox, refused->host);
	json *row = json_add_object(rows, NULL);

	json_add_text(row, "sandbox", sandbox->name);
	json_add_text(row, "sandbox_id", format("%.*s", SHORT_ID_LENGTH, sandbox->id));
	json_add_text(row, "host", refused->host);
	json_add_number(row, "port", refused->port);
	json_add_text(row, "reason", refusal_words[refused->why]);
	json_add_text(row, "last", format("%sZ", date_of(memory, refused->when)));
	json_add_bool(row, "on_request", refused->advice && sandbox->is_live);
	if (approval)
		json_add_text(row, "allowed_until",
			      format("%sZ", date_of(memory, approval->until)));
	TABLE_ROW(table, sandbox->name,
		  refused->port ? format("%s:%u", refused->host, refused->port) : refused->host,
		  refusal_words[refused->why],
		  format("%s ago", duration_text(clock_wall() - refused->when)),
		  next_step(sandbox, refused));
}

int refusals_main(struct args *args)
{
	json *rows = json_object_new_array();
	struct table table = { 0 };
	struct problem problem;
	bool is_known = false;
	refusals_list all;

	args->help = "Usage: gangway refusals [--json] [SANDBOX]\n"
		     "Lists what the proxy has refused your sandboxes, and what can be done about "
		     "each.\n"
		     "It has the latest 32 of each sandbox, " SCOPE ".\n";
	args->anywhere = true;
	while (args_at_option(args))
		if (!args_json(args))
			args_reject(args);
	args_expect(args, 0, 1, "a sandbox's name");

	const char *name = args->operands.n ? args->operands.v[0] : NULL;

	if (!client_refusals(own_client(), &all, &problem))
		die_of(&problem);
	TABLE_ROW(&table, "SANDBOX", "HOST", "REASON", "LAST", "NEXT");
	EACH(sandbox, all) {
		if (name && !streq(sandbox->name, name) &&
		    strncmp(sandbox->id, name, SHORT_ID_LENGTH) != 0)
			continue;
		is_known = true;
		EACH(refused, sandbox->refused)
			if (!refusal_is_a_note(refused->why))
				add_refusal(&table, rows, sandbox, refused);
	}
	if (name && !is_known && !*client_ending(own_client(), name).why)
		die(ERROR_NO_SUCH_SANDBOX, "you have no sandbox '%.128s'; see 'gangway ps'", name);
	if (json_output)
		json_print(rows);
	else if (json_length(rows))
		table_print(&table);
	else
		puts("nothing was refused " SCOPE);
	return 0;
}
