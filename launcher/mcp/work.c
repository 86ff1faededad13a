#include "launcher/mcp/work.h"

#include "ipc/shell.h"
#include "launcher/base/launcher.h"
#include "launcher/mcp/facts.h"
#include "launcher/mcp/tools.h"
#include "launcher/mcp/worker.h"
#include "launcher/streams/signals.h"
#include "launcher/terminal/notes.h"
#include "launcher/terminal/result.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>

#define DEFAULT_LINES 2000

static struct terminal *terminal;
static bool is_shell; /* whose result has a shape even when it fails */

void work_set_up(struct terminal *given)
{
	terminal = given;
}

/*
 * What the user set is a ceiling. The default is only that, and the profile's is the broker's to
 * judge.
 */
static uint64_t longest_timeout(void)
{
	const struct setting *setting = &terminal->config.settings[SETTING_TIMEOUT];

	if (terminal->plan.request.command.timeout)
		return terminal->plan.request.command.timeout;
	return setting->origin ? setting->number : 0;
}

const char *work_check_shell(struct arena *arena, json *arguments)
{
	json *command = json_object_object_get(arguments, "command");
	size_t size = (size_t)json_object_get_string_len(command);

	if (strlen(json_object_get_string(command)) != size)
		return "the command holds a NUL, which no shell can take, and nothing ran; write "
		       "it as \\0 for printf";
	if (size > LONGEST_TEXT)
		return "the command is over 3 MiB, and nothing ran; put the data in a file with "
		       "write_file";
	if (longest_timeout() &&
	    (uint64_t)tool_milliseconds(arguments, "timeout") > longest_timeout())
		return arena_format(
			arena,
			"this server allows a timeout of up to %.10g seconds, and nothing ran; ask "
			"for that or less, or ask the user to start it with a longer --timeout, up "
			"to the profile's limit",
			(double)longest_timeout() / SECOND);
	return NULL;
}

static void add_notes(json *facts)
{
	const strings warnings = worker_warnings();

	EACH(warning, warnings)
		strings_add_once(memory, &notes, *warning);
	if (notes.n)
		json_add_texts(facts, "notes", notes);
	notes = (strings){ 0 };
}

static _Noreturn void finish(json *result)
{
	worker_tell(result);
	_exit(0);
}

/* A file tool's schema describes only a success. */
static _Noreturn void finish_in_words(const char *text)
{
	json *facts = json_object_new_object();

	add_notes(facts);

	json *result = tool_result(text, facts, true);

	json_object_object_del(result, "structuredContent");
	finish(result);
}

static json *shell_facts(const struct exit_report *report)
{
	json *facts = json_object_new_object();
	bool truncated;
	const char *output = result_output(&truncated);

	result_fill(facts, output, truncated, report);
	add_notes(facts);
	return facts;
}

/* The messages are written for whoever has the command line, which a model has not. */
static const char *advice_for(enum error code)
{
	if (code == ERROR_SANDBOX_ENDED || code == ERROR_BROKER_LOST || code == ERROR_OUTPUT_FAILED)
		return "It may have run in part. Check what it did; the next call starts a new "
		       "sandbox if it needs one.";
	if (code == ERROR_BUSY || code == ERROR_AUDIT_BUDGET || code == ERROR_STILL_RUNNING)
		return "Nothing ran. Try again in a minute, and tell the user if this stays.";
	if (code == ERROR_LIMIT_EXCEEDED)
		return "Nothing ran. If that is your timeout, ask for less; any other limit is for "
		       "the user to change.";
	return "Nothing ran. No tool's argument can change this, so tell the user.";
}

static void fail(const struct problem *problem)
{
	const char *text = format("gangway: %s\n%s%s%s", problem_text(problem),
				  strings_join(memory, problem_advice, "\n"),
				  problem_advice.n ? "\n" : "", advice_for(problem->code));

	if (!is_shell)
		finish_in_words(text);
	result_add_line(text);

	json *facts = shell_facts(&(struct exit_report){ .status = STATUS_REFUSED });

	json_add_problem(facts, "error", problem);
	finish(tool_result(json_member_text(facts, "output"), facts, true));
}

static void begin_call(bool for_shell)
{
	is_shell = for_shell;
	take_failure = fail;
	notes = (strings){ 0 };
}

json *work_describe(json *unused)
{
	(void)unused;
	begin_call(false);
	return tool_result(facts_of_sandbox(terminal, longest_timeout()), NULL, false);
}

static struct command begin_shell(json *arguments, const char *text, struct output_tap *tap)
{
	begin_call(true);
	*tap = result_begin(terminal->most_output);
	if (json_member_bool(arguments, "reset"))
		terminal_run(terminal, terminal_tool((const char *[]){ GUEST_RESET_SHELL, NULL }),
			     TIMEOUT_OF_SETTINGS, tap);

	struct command command = terminal_shell(terminal, text);
	int64_t asked = tool_milliseconds(arguments, "timeout");

	command.timeout = asked ? (uint64_t)asked : longest_timeout();
	return command;
}

static json *end_shell(struct outcome *outcome)
{
	uint32_t status = outcome->report.status;

	result_end(outcome);

	json *facts = shell_facts(&outcome->report);
	const char *output = json_member_text(facts, "output");

	const char *end = format("[exit status %u%s; the shell is in %s]", status,
				 *output ? "" : "; no output", outcome->report.cwd);

	return tool_result(status || !*output ? tool_text_after(memory, output, end) : output,
			   facts, status != 0);
}

json *work_shell(json *arguments)
{
	struct output_tap tap;
	const struct command command =
		begin_shell(arguments, json_member_text(arguments, "command"), &tap);
	struct outcome outcome = terminal_run(terminal, command, TIMEOUT_OF_SETTINGS, &tap);

	return end_shell(&outcome);
}

static void tell_of_the_start(void)
{
	json *start = json_object_new_object();

	json_add_bool(start, WORK_HAS_BEGUN, true);
	add_notes(start);
	worker_tell(start);
}

static void pass_over(const char *data, size_t size)
{
	(void)data;
	(void)size;
}

/*
 * A subshell, as with &, so that it changes nothing in the shell. It lasts as long as what it
 * started with &, so that can be stopped too. Its output goes to our stdout.
 */
json *work_job(json *arguments)
{
	struct output_tap tap;
	const struct command command = begin_shell(
		arguments,
		format("( trap wait EXIT; %s\n)", json_member_text(arguments, "command")), &tap);

	signals_catch(NULL);

	struct outcome outcome =
		terminal_run(terminal, command, TIMEOUT_OF_PROFILE,
			     &(struct output_tap){ pass_over, .begun = tell_of_the_start });
	json *facts = shell_facts(&outcome.report);

	return tool_result("", facts, false);
}

struct part {
	const char *data;
	size_t size;
};

static struct part argument(json *arguments, const char *key)
{
	json *value = json_object_object_get(arguments, key);

	return (struct part){ json_object_get_string(value),
			      (size_t)json_object_get_string_len(value) };
}

static int64_t count_of(json *arguments, const char *key, int64_t otherwise)
{
	json *value = json_object_object_get(arguments, key);

	return value ? json_object_get_int64(value) : otherwise;
}

static struct wire reply;

static void take_reply(const char *data, size_t size)
{
	/* The sandbox is not trusted to keep to the size that it was asked for. */
	if (reply.at + size <= terminal->most_output + 64 * KIB)
		wire_append(&reply, data, size);
}

static void give_as_stdin(struct part first, struct part second)
{
	OWNED_FD int fd = memfd_create("content", MFD_CLOEXEC);

	if (fd < 0 || (errno = -fd_write_all(fd, first.data, first.size)) ||
	    (errno = -fd_write_all(fd, second.data, second.size)) || lseek(fd, 0, SEEK_SET) < 0 ||
	    dup2(fd, STDIN_FILENO) < 0)
		die(ERROR_BUSY, "cannot hold the text: %s; send less of it", strerror(errno));
}

/* Returns what the guest's tool printed, and ends the call if it failed. */
static char *run_file_tool(const char *const *words, uint32_t flags)
{
	struct command command = terminal_tool(words);

	command.flags |= flags;
	command.timeout = terminal->plan.request.command.timeout;
	reply = wire_writer(memory, 4 * KIB);

	const struct outcome outcome = terminal_run(terminal, command, TIMEOUT_OF_SETTINGS,
						    &(struct output_tap){ take_reply, true });

	wire_append(&reply, "", 1);
	if (outcome.report.failure == SPAWN_WORKDIR) {
		notes = (strings){ 0 };
		finish_in_words(format("the shell's directory, %s, no longer exists, and nothing "
				       "was done; give an absolute path",
				       outcome.report.subject));
	}
	if (outcome.report.status > STATUS_SIGNALLED || outcome.report.timed_out)
		finish_in_words("the tool was killed or timed out in the sandbox; look at the file "
				"with the shell tool");
	if (outcome.report.status)
		finish_in_words(launcher_trim((char *)reply.data));
	return (char *)reply.data;
}

static const char *begin_file_tool(json *arguments)
{
	const struct part path = argument(arguments, "path");

	begin_call(false);
	if (strlen(path.data) != path.size || path.size >= PATH_MAX)
		finish(tool_failure(
			"no file can have that path, which is too long or holds a NUL"));

	const char *place = facts_place_of(terminal, path.data);

	if (place)
		finish_in_words(format(
			"that is the host's path, and nothing was done; in the sandbox it is %s",
			place));
	return path.data;
}

/* The guest's reply starts with the whole path, and a NUL. */
static json *facts_of_file(char **told)
{
	json *facts = json_object_new_object();

	json_add_text(facts, "path", *told);
	*told += strlen(*told) + (strlen(*told) + 1 < reply.at);
	return facts;
}

json *work_read_file(json *arguments)
{
	const char *path = begin_file_tool(arguments);
	int64_t first = count_of(arguments, "offset", 1),
		most = count_of(arguments, "limit", DEFAULT_LINES);
	char *told =
		run_file_tool((const char *[]){ GUEST_READ_FILE, path, format("%" PRId64, first),
						format("%" PRId64, most),
						format("%zu", terminal->most_output), NULL },
			      0);
	json *facts = facts_of_file(&told);
	uint64_t lines = strtoull(told, &told, 10), next = (uint64_t)first + lines;
	const char *text = strchr(told, '\n') ? strchr(told, '\n') + 1 : "";
	const char *valid = text_valid(memory, text, strlen(text));
	int end = *told ? told[1] : READ_TO_THE_END;

	if (!streq(valid, text))
		strings_add(memory, &notes,
			    "the file is not UTF-8, and bytes that are no character are spelled "
			    "\\xNN; edit those with the shell tool");
	if (end == READ_LINE_WAS_CUT)
		strings_add(memory, &notes,
			    format("line %" PRId64 " is too long, and was cut; see the rest with "
				   "the shell tool, as with cut -c",
				   first));
	if (end != READ_TO_THE_END) {
		strings_add(memory, &notes,
			    format("these are lines %" PRId64 " to %" PRIu64
				   "; for more, set offset to %" PRIu64,
				   first, next - 1, next));
		json_add_number(facts, "next_offset", next);
	}
	json_add_text(facts, "content", valid);
	json_add_number(facts, "offset", (uint64_t)first);
	json_add_number(facts, "lines", lines);
	add_notes(facts);
	return tool_result(*valid ? valid : "[the file is empty]", facts, false);
}

json *work_write_file(json *arguments)
{
	const char *path = begin_file_tool(arguments);
	const struct part content = argument(arguments, "content");

	give_as_stdin(content, (struct part){ "" });

	char *told = run_file_tool(
		(const char *[]){ GUEST_WRITE_FILE, path, format("%zu", content.size), NULL },
		COMMAND_STDIN);
	json *facts = facts_of_file(&told);
	bool is_new = *told == '1';

	json_add_number(facts, "bytes", content.size);
	json_add_bool(facts, "created", is_new);
	add_notes(facts);
	return tool_result(format("%s %s with %zu byte(s).", is_new ? "Created" : "Overwrote",
				  json_member_text(facts, "path"), content.size),
			   facts, false);
}

json *work_edit_file(json *arguments)
{
	const char *path = begin_file_tool(arguments);
	const struct part old = argument(arguments, "old_text"),
			  new = argument(arguments, "new_text");

	if (old.size == new.size && memcmp(old.data, new.data, old.size) == 0)
		return tool_failure("old_text and new_text are the same, so nothing was changed");
	give_as_stdin(old, new);

	char *told = run_file_tool(
		(const char *[]){
			GUEST_EDIT_FILE, path, format("%zu", old.size), format("%zu", new.size),
			json_member_bool(arguments, "replace_all") ? "all" : "one", NULL },
		COMMAND_STDIN);
	json *facts = facts_of_file(&told);
	uint64_t count = strtoull(told, NULL, 10);

	json_add_number(facts, "replacements", count);
	add_notes(facts);
	return tool_result(format("Made %" PRIu64 " replacement(s) in %s.", count,
				  json_member_text(facts, "path")),
			   facts, false);
}
