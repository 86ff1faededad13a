/* term: one call for each of an agent's commands. */
#include "ipc/shell.h"
#include "launcher/base/launcher.h"
#include "launcher/cli/commands.h"
#include "launcher/streams/signals.h"
#include "launcher/terminal/result.h"

#include <errno.h>
#include <stdio.h>

static void add_result(json *result, const struct exit_report *report)
{
	bool truncated;
	const char *output = result_output(&truncated);

	result_fill(result, output, truncated, report);
}

static size_t room; /* once the options have been read */

static void shape_refusal(json *result, const char *message)
{
	if (!room)
		result_begin(CAPTURE_DEFAULT);
	result_add_line(format("gangway: %s", message));
	add_result(result, &(struct exit_report){ .status = STATUS_REFUSED });
}

static void catch_interrupts(void)
{
	OWNED_JSON json *result = json_object_new_object();

	result_fill(result, INTERRUPTED "\n", false,
		    &(struct exit_report){ .status = STATUS_SIGNALLED + SIGINT });
	signals_catch(format("%s\n", json_output ? json_line(memory, result) : INTERRUPTED));
}

/*
 * A script as Windows saves it. With any bare newline, its returns are meant, as in a
 * here-document.
 */
static void mend_line_ends(char *text)
{
	for (const char *at = text; (at = strchr(at, '\n')); at++)
		if (at == text || at[-1] != '\r')
			return;

	bool has_newlines = strchr(text, '\n') != NULL;
	char *out = text;

	for (const char *at = text; *at; at++)
		if (*at != '\r' || at[1] != '\n')
			*out++ = (char)(*at == '\r' && !has_newlines ? '\n' : *at);
	*out = 0;
}

static const char *text_from_stdin(const struct args *args, const struct command *command)
{
	size_t size = 0;

	if (command->flags & COMMAND_STDIN)
		args_complain(
			args,
			"stdin can hold the text, or with -i the command's input, but not both");

	char *text = arena_read(memory, STDIN_FILENO, LONGEST_TEXT, &size);

	if (!text && errno == EFBIG)
		die(ERROR_TOO_LARGE, "the text is over 3 MiB; pass the data apart, as in gangway "
				     "term -i 'cat >FILE' <FILE");
	if (!text || strlen(text) != size)
		die(ERROR_BAD_USAGE, "cannot take the text from stdin: %s; give UTF-8 text there",
		    text ? "it holds a NUL" : strerror(errno));
	mend_line_ends(text);
	return text_after(text, "\xef\xbb\xbf") ? text + 3 : text;
}

static int conclude(struct outcome *outcome)
{
	bool truncated;

	result_end(outcome);
	if (json_output) {
		json *result = json_object_new_object();

		add_result(result, &outcome->report);
		json_print(result);
	} else if (room) {
		fputs(result_output(&truncated), stdout);
	}
	return (int)outcome->report.status;
}

int term_main(struct args *args)
{
	struct terminal terminal = terminal_new();
	struct outcome outcome = { 0 };
	bool reset = false;

	args->help = "Usage: gangway term [OPTION]... 'TEXT' | -\n"
		     "Runs shell text in the task's sandbox, starting that if need be; - reads the "
		     "text from\n"
		     "stdin. The directory, variables, functions and aliases carry over to the "
		     "next call.\n\n"
		     "  --task ID                    'default' if not given\n"
		     "  --reset                      first forget the shell's state, and keep the "
		     "sandbox\n"
		     "  --json                       one object, with at most 100 KiB of "
		     "output\n" TERMINAL_HELP "\n" SANDBOX_HELP "\n" COMMAND_HELP "\n"
		     "Example:\n"
		     "  gangway term --task fix-login --json 'cd repo && make test'\n";
	shape_failure = shape_refusal;
	while (args_at_option(args))
		if (!args_json(args) && !args_flag(args, "reset", 0, &reset) &&
		    !terminal_option(args, &terminal))
			args_reject(args);
	args_expect(args, !reset, 1, "the command as one quoted text, or - for stdin");
	room = terminal.most_output || !json_output ? terminal.most_output : CAPTURE_DEFAULT;
	catch_interrupts();

	const struct output_tap tap = result_begin(room);
	const char *text = args->operands.n ? args->operands.v[0] : NULL;

	if (text && streq(text, "-"))
		text = text_from_stdin(args, &terminal.plan.request.command);
	terminal_load(args, &terminal);

	const char *shared = terminal.config.settings[SETTING_SHARED_KEY].text;

	/* Strangers at the gateway share no sandbox. */
	if (!terminal.task)
		terminal.task = shared && !terminal.config.gateway ? shared : "default";
	if (reset)
		outcome = terminal_run(&terminal,
				       terminal_tool((const char *[]){ GUEST_RESET_SHELL, NULL }),
				       TIMEOUT_OF_SETTINGS, &tap);
	if (text && !outcome.report.status)
		outcome = terminal_run(&terminal, terminal_shell(&terminal, text),
				       TIMEOUT_OF_SETTINGS, &tap);
	return conclude(&outcome);
}
