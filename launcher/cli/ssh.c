/*
 * ssh-config. ssh reaches a sandbox through an exec, so the broker says who is at each end, no port
 * is opened, and each connection is on record.
 */
#include "launcher/base/background.h"
#include "launcher/base/program.h"
#include "launcher/base/user_files.h"
#include "launcher/cli/commands.h"
#include "launcher/cli/run.h"
#include "launcher/output/table.h"
#include "launcher/requests/own_client.h"

#include <stdio.h>

#define DOMAIN ".gangway"

static const char *own_path(const char *name)
{
	return format("%s/ssh/%s", launcher_config_directory(), name);
}

/* ssh reads a % as the start of one of its tokens. */
static const char *without_tokens(const char *text)
{
	const char *mark = strchr(text, '%');

	return mark ? format("%.*s%%%%%s", (int)(mark - text), text, without_tokens(mark + 1))
		    : text;
}

/* The sandbox runs the server, so it is given no agent and no display, and asks for no password. */
static const char *settings(void)
{
	const char *gangway = without_tokens(shell_words(
		memory, program_words(WORDS("env", broker_variable(),
					    background_program_beside("gangway"), "ssh-config"),
				      NULL)));

	return format("# 'gangway ssh-config' writes this file anew.\n"
		      "Match originalhost *" DOMAIN " exec \"%s --is-root '%%n'\"\n"
		      "  User root\n"
		      "Host *" DOMAIN "\n"
		      "  ProxyCommand %s --connect '%%n' -- '%%r'\n"
		      "  IdentityFile \"%s\"\n"
		      "  IdentitiesOnly yes\n"
		      "  IdentityAgent none\n"
		      "  PreferredAuthentications publickey\n"
		      "  ForwardAgent no\n"
		      "  ForwardX11 no\n"
		      "  # Gangway's broker has already said who answers.\n"
		      "  StrictHostKeyChecking no\n"
		      "  UserKnownHostsFile /dev/null\n"
		      "  LogLevel ERROR\n",
		      gangway, gangway, without_tokens(own_path("key")));
}

static void make_key(void)
{
	const char *path = own_path("key");

	if (access(path, F_OK) == 0)
		return;

	const struct program_result result =
		program_run(program_words(WORDS("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C",
						"gangway", "-f", path),
					  NULL),
			    (struct bytes){ 0 });

	if (result.status)
		die(ERROR_OUTPUT_FAILED, "cannot make a key: %.300s; install OpenSSH's client",
		    result.errors);
}

/* Ours comes first, since ssh takes the first value that it finds. */
static void set_included(bool is_wanted)
{
	const char *path = launcher_expand_home("~/.ssh/config");
	const char *line = format("Include \"%s\"\n", own_path("config"));
	const char *text = text_or_empty(user_file_read(path));
	const char *later = strstr(text, format("\n%s", line));
	const char *found = text_after(text, line) ? text : later ? later + 1 : NULL;
	const char *rest =
		found ? format("%.*s%s", (int)(found - text), text, found + strlen(line)) : text;

	if (is_wanted ? found != text : found != NULL)
		user_file_write(path, format("%s%s", is_wanted ? line : "", rest));
}

static const char *sandbox_of(const char *host)
{
	return text_ends_with(host, DOMAIN)
		       ? arena_copy(memory, host, strlen(host) - strlen(DOMAIN))
		       : host;
}

static bool runs_as_root(const char *host)
{
	struct view view;

	return client_view(own_client(), sandbox_of(host), &view, &(struct problem){ 0 }) &&
	       view.has_sandbox && view.sandbox.spec.identity != IDENTITY_CALLER;
}

static int connect_to(const char *host, const char *user)
{
	const char *key = user_file_read(own_path("key.pub"));
	struct plan plan = { request_new(OP_EXEC) };

	if (!key)
		die(ERROR_BAD_CONFIG,
		    "%s is missing; delete the key beside it, and run 'gangway "
		    "ssh-config'",
		    own_path("key.pub"));
	plan.request.name = sandbox_of(host);
	plan.request.command.flags = COMMAND_STDIN;
	plan.request.command.argv =
		program_words(WORDS(GUEST_PROGRAM, GUEST_SSH_V1, user, launcher_trim(key)), NULL);
	return (int)plan_carry_out(&plan).report.status;
}

int ssh_config_main(struct args *args)
{
	const char *connects = NULL, *asks = NULL;
	bool removes = false, prints = false;

	args->help = "Usage: gangway ssh-config [--print | --remove]\n"
		     "Lets 'ssh NAME.gangway' reach your sandbox NAME, if its image has OpenSSH's "
		     "sshd.\n"
		     "It makes a key, and puts one Include line at the top of ~/.ssh/config.\n"
		     "--print shows the settings instead, and --remove takes the line out.\n\n"
		     "Example:\n"
		     "  gangway ssh-config && rsync -a data/ build.gangway:data/\n";
	while (args_at_option(args))
		if (!args_flag(args, "remove", 0, &removes) &&
		    !args_flag(args, "print", 0, &prints) &&
		    !args_text(args, "connect", 0, &connects) &&
		    !args_text(args, "is-root", 0, &asks))
			args_reject(args);
	args_expect(args, !!connects, !!connects, "a user");
	if (connects || asks)
		return connects ? connect_to(connects, args->operands.v[0]) : !runs_as_root(asks);
	if (!removes) {
		user_file_write(own_path("config"), settings());
		make_key();
	}
	if (prints)
		return fputs(settings(), stdout) < 0;
	set_included(!removes);
	return puts(removes ? "ssh no longer knows your sandboxes"
			    : "'ssh NAME" DOMAIN "' now reaches your sandbox NAME") < 0;
}
