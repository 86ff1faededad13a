/* jobs, logs, wait, attach and kill. */
#include "launcher/base/launcher.h"
#include "launcher/cli/commands.h"
#include "launcher/output/table.h"
#include "launcher/requests/builtins.h"
#include "launcher/streams/signals.h"

#include <stdio.h>

#define WHICH_JOB "Without JOB, it is the command of 'run -d', or else the latest job.\n"

/* After the options. Returns the job, which may be empty. */
static const char *job_operand(const struct args *args)
{
	args_expect(args, 1, 2, "a sandbox's name, and perhaps a job's");
	signals_catch(NULL);
	return args->operands.n > 1 ? args->operands.v[1] : "";
}

static json *job_json(const struct job_info *job)
{
	json *object = json_object_new_object();

	json_add_text(object, "name", job->name);
	json_add_text(object, "state", job->state);
	if (job->has_ended)
		json_add_number(object, "status", job->status);
	else
		json_object_object_add(object, "status", NULL);
	json_add_bool(object, "tty", job->tty);
	json_add_number(object, "pid", job->pid);
	json_add_thousandths(object, "duration", (uint64_t)job->duration);
	json_add_text(object, "command", job->command);
	return object;
}

int jobs_main(struct args *args)
{
	struct table table = { 0 };
	struct problem problem;
	job_infos list;

	args->help = "Usage: gangway jobs [--json] NAME\n"
		     "Lists a sandbox's jobs: those that run, and the latest that have ended.\n";
	args->anywhere = true;
	while (args_at_option(args))
		if (!args_json(args))
			args_reject(args);
	args_expect(args, 1, 1, "a sandbox's name");
	if (!job_list(args->operands.v[0], &list, &problem))
		die_of(&problem);

	json *array = json_object_new_array();

	TABLE_ROW(&table, "JOB", "STATE", "STATUS", "TIME", "COMMAND");
	EACH(job, list) {
		json_add(array, NULL, job_json(job));
		TABLE_ROW(&table, job->name, job->state,
			  job->has_ended ? format("%u", job->status) : "",
			  duration_text(job->duration), job->command);
	}
	if (json_output)
		json_print(array);
	else
		table_print(&table);
	return 0;
}

int logs_main(struct args *args)
{
	struct log_options options = { 0 };
	struct outcome outcome;

	args->help = "Usage: gangway logs [-ft] [--tail LINES] NAME [JOB]\n"
		     "Prints what is kept of a job's output. With -f, it goes on until the job "
		     "ends.\nWith -t, each line begins with its time.\n" WHICH_JOB;
	args->anywhere = true;
	while (args_at_option(args))
		if (!args_flag(args, "follow", 'f', &options.follow) &&
		    !args_flag(args, "timestamps", 't', &options.with_times) &&
		    !args_text(args, "tail", 'n', &options.tail))
			args_reject(args);
	if (options.tail && !text_made_of(options.tail, DIGITS))
		args_complain(args, "--tail needs a count of lines");

	const char *job = job_operand(args);

	if (!job_logs(args->operands.v[0], job, options, &outcome))
		die_of(&outcome.problem);
	return (int)outcome.report.status;
}

int wait_main(struct args *args)
{
	struct problem problem;
	uint32_t status;

	args->help = "Usage: gangway wait [--json] NAME [JOB]\n"
		     "Waits for a job to end, prints its status, and exits with that.\n" WHICH_JOB;
	args->anywhere = true;
	while (args_at_option(args))
		if (!args_json(args))
			args_reject(args);

	const char *job = job_operand(args);

	if (!job_wait(args->operands.v[0], job, &status, &problem))
		die_of(&problem);
	printf(json_output ? "{\"status\":%u}\n" : "%u\n", status);
	return (int)status;
}

int attach_main(struct args *args)
{
	struct outcome outcome;

	args->help =
		"Usage: gangway attach NAME [JOB]\n"
		"Shows a job's output, from what is kept on, and gives it your input if it was\n"
		"started with -i or -t. Leave it running with Ctrl-P Ctrl-Q if it has a terminal,\n"
		"and otherwise with Ctrl-C. If it ends, this exits with its status.\n" WHICH_JOB;
	args->anywhere = true;
	if (args_at_option(args))
		args_reject(args);

	const char *job = job_operand(args);

	if (!job_attach(args->operands.v[0], job,
			(struct attachment){ .input = true, .replay = true }, &outcome))
		die_of(&outcome.problem);
	return (int)outcome.report.status;
}

int kill_main(struct args *args)
{
	const char *signal = NULL;
	struct outcome outcome;

	args->help =
		"Usage: gangway kill [-s SIGNAL] NAME JOB\n"
		"Ends a job and all that it started: with TERM, and after 2 seconds with KILL.\n"
		"With -s, it only sends that signal. To end a sandbox, use 'gangway stop'.\n";
	args->anywhere = true;
	while (args_at_option(args))
		if (!args_text(args, "signal", 's', &signal))
			args_reject(args);
	args_expect(args, 2, 2, "a sandbox's name and a job's");
	if (!*args->operands.v[1])
		args_complain(args, "the job's name is empty");
	if (!builtin_run(
		    args->operands.v[0],
		    WORDS(BUILTIN_KILL, args->operands.v[1], signal ? signal_number(signal) : NULL),
		    NULL, &outcome))
		die_of(&outcome.problem);
	return 0;
}
