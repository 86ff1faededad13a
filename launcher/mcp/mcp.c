/* The server's options, which are all that decides what its tools can reach. */
#include "launcher/mcp/mcp.h"

#include "common/hash.h"
#include "launcher/base/launcher.h"
#include "launcher/mcp/server.h"
#include "launcher/terminal/notes.h"

#include <limits.h>

/* Agents in two projects would otherwise keep replacing each other's sandbox. */
static const char *default_task(const struct terminal *terminal)
{
	char cwd[PATH_MAX], hash[HASH_TEXT_SIZE];

	if (terminal->plan.mounts.draft)
		return format("mcp-draft-%s", terminal->plan.mounts.draft);
	if (!(terminal->plan.mounts.cwd || terminal->config.settings[SETTING_MOUNT_CWD].on) ||
	    !getcwd(cwd, sizeof cwd))
		return "default";
	hash_text(cwd, strlen(cwd), hash);

	char *name = format("%.24s", strrchr(cwd, '/') + 1);

	for (char *at = name; *at; at++)
		if (!strchr(LETTERS DIGITS, *at))
			*at = '_';
	return format("mcp-%s-%.8s", *name ? name : "root", hash_digits(hash));
}

/* A copy, since reading the options changes them. */
static strings own_argv(void)
{
	size_t size = 0;
	const char *words = launcher_read_file("/proc/self/cmdline", 4 * MIB, &size);
	strings argv = { 0 };

	for (size_t at = 0; words && at < size; at += strlen(words + at) + 1)
		strings_add(memory, &argv, words + at);
	strings_add(memory, &argv, NULL);
	return argv;
}

int mcp_main(struct args *args)
{
	const strings argv = own_argv();
	struct terminal terminal = terminal_new();
	struct command *command = &terminal.plan.request.command;

	args->help = "Usage: gangway mcp [OPTION]...\n"
		     "An MCP server on stdio, with a shell, file tools and background jobs in a "
		     "task's sandbox.\n"
		     "The options and the config are those of 'gangway term'. No tool can widen "
		     "them.\n\n"
		     "  --task ID                    'default', or with --mount-cwd one for each "
		     "directory\n" TERMINAL_HELP "\n" SANDBOX_HELP "\n"
		     "For every command:\n" VARIABLE_HELP
		     "  --timeout TIME               the longest that a tool may ask for\n\n"
		     "Example:\n"
		     "  claude mcp add gangway -- gangway mcp --mount-cwd -e GITHUB_TOKEN\n";
	while (args_at_option(args))
		if (!terminal_option(args, &terminal))
			args_reject(args);
	args_expect(args, 0, 0, "");
	if (command->flags)
		args_complain(args, "stdin and stdout carry the protocol, so leave out -i and -t");
	terminal_load(args, &terminal);
	if (!terminal.task)
		terminal.task = default_task(&terminal);
	if (!terminal.most_output)
		terminal.most_output = CAPTURE_DEFAULT;
	/* Where the shell starts. Given with each command, it would undo every cd. */
	if (*command->workdir)
		terminal.config.settings[SETTING_CWD].text = command->workdir;
	command->workdir = "";
	notes_reset_words = "set reset to true";
	if (isatty(STDIN_FILENO))
		text_say("waiting for an MCP client's messages on stdin; see 'gangway mcp --help'");
	return server_run(&terminal, argv);
}
