/* A guest's answers are a sandbox's own words, and may be anything. */
#include "launcher/requests/builtins.h"

#include "launcher/base/docker_words.h"
#include "launcher/base/launcher.h"
#include "launcher/requests/log_pieces.h"
#include "launcher/requests/output_tail.h"
#include "launcher/requests/own_client.h"
#include "launcher/streams/signals.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>

#define LONGEST_ANSWER (16 * MIB)
#define RESTART_TIMEOUT (2 * MINUTE)
#define RESTART_PAUSE 100

static struct wire heard;

struct request builtin_request(const char *sandbox, const char *const *words)
{
	struct request request = request_new(OP_EXEC);

	request.name = sandbox;
	request.command.flags = COMMAND_BUILTIN;
	for (; *words; words++)
		strings_add(memory, &request.command.argv, *words);
	return request;
}

bool builtin_succeeded(const struct request *request, struct outcome *outcome)
{
	const struct exit_report *report = &outcome->report;
	const strings words = request->command.argv;

	if (report->failure || report->status != BUILTIN_FAILED || !report->error)
		return true;
	if (report->error == ENOSYS)
		return problem_fail(&outcome->problem, ERROR_GUEST_OUTDATED,
				    "this sandbox was started by a release that has no '%.64s'; it "
				    "runs on, but that needs a new one",
				    words.v[0]);
	if (report->error != ESRCH)
		return problem_fail(&outcome->problem, ERROR_OUTPUT_FAILED,
				    "%.200s; 'gangway logs' has its end", report->subject);
	return problem_fail(&outcome->problem, ERROR_NO_SUCH_JOB,
			    "'%.128s' has no job%s; see 'gangway jobs %.128s', or start one with "
			    "'gangway exec -d'",
			    request->name,
			    words.n > 1 && *words.v[1] ? format(" '%.128s'", words.v[1]) : "",
			    request->name);
}

static void hear(const char *data, size_t size)
{
	if (heard.at < LONGEST_ANSWER)
		wire_append(&heard, data, size);
}

bool builtin_run(const char *sandbox, const char *const *words, char **answer,
		 struct outcome *outcome)
{
	const struct request request = builtin_request(sandbox, words);
	const struct output_tap tap = { hear, true };

	heard = wire_writer(memory, KIB);
	if (!submit_request(&request, NULL, answer ? &tap : NULL, outcome) ||
	    !builtin_succeeded(&request, outcome))
		return false;
	/* Half an answer must not pass for a whole one. */
	if (answer && outcome->report.interrupted)
		launcher_finish((int)outcome->report.status);
	if (answer)
		*answer = arena_copy(memory, heard.data, heard.at);
	return true;
}

builtin_rows builtin_split(char *answer, const char *divider, size_t fields)
{
	builtin_rows rows = { 0 };

	for (char *line; (line = strsep(&answer, "\n")) && *line;) {
		strings *row = PUSH(memory, rows);

		while (row->n + 1 < fields)
			strings_add(memory, row, line ? strsep(&line, divider) : "");
		strings_add(memory, row, line ? line : "");
	}
	return rows;
}

uint64_t builtin_number(const char *text)
{
	return strtoull(text, NULL, 10) & INT64_MAX;
}

bool sandbox_has_gone(const struct problem *problem)
{
	return problem->code == ERROR_NO_SUCH_SANDBOX || problem->code == ERROR_SANDBOX_ENDED;
}

bool job_list(const char *sandbox, job_infos *list, struct problem *problem)
{
	struct output_tail tail = output_tail_of(sandbox, "");
	struct outcome outcome;
	char *answer = NULL;

	*list = (job_infos){ 0 };
	if (!tail.found && !builtin_run(sandbox, WORDS(BUILTIN_JOBS), &answer, &outcome)) {
		*problem = outcome.problem;
		if (!sandbox_has_gone(problem) || !(tail = output_tail_of(sandbox, "")).found)
			return false;
	}
	if (tail.found)
		*PUSH(memory, *list) = tail.job;

	const builtin_rows rows = builtin_split(answer, "\t", 7);

	EACH(row, rows)
		*PUSH(memory, *list) = (struct job_info){
			.name = row->v[0],
			.state = row->v[1],
			.status = (uint32_t)builtin_number(row->v[2]),
			.tty = strchr(row->v[3], 't'),
			.duration = (int64_t)builtin_number(row->v[4]),
			.pid = (uint32_t)builtin_number(row->v[5]),
			.command = row->v[6],
			.has_ended =
				!streq(row->v[1], JOB_RUNNING) && !streq(row->v[1], JOB_CREATED),
		};
	return true;
}

static bool has_begun;

static void note_beginning(void)
{
	has_begun = true;
}

/* A job's client hides why a connection failed, and nobody was there to be told. */
static void name_refusals(refused_list all)
{
	EACH(refused, all)
		text_say("%s", refused_text(memory, refused));
}

static struct request logs_request(const char *sandbox, const char *job, struct log_options options)
{
	struct request request =
		builtin_request(sandbox, WORDS(options.with_times || options.since || options.until
						       ? BUILTIN_TIMED_LOGS
						       : BUILTIN_LOGS,
					       job));
	strings *words = &request.command.argv;

	if (options.with_times)
		strings_add(memory, words, "timed");
	if (options.since)
		strings_add(memory, words, format("since=%jd", (intmax_t)options.since));
	if (options.until)
		strings_add(memory, words, format("until=%jd", (intmax_t)options.until));
	if (options.follow)
		strings_add(memory, words, "follow");
	if (options.is_lossless)
		strings_add(memory, words, "lossless");
	if (options.tail)
		strings_add(memory, words, format("tail=%s", options.tail));
	return request;
}

bool job_logs(const char *sandbox, const char *job, struct log_options options,
	      struct outcome *outcome)
{
	const struct request request = logs_request(sandbox, job, options);
	struct output_tail tail = output_tail_of(sandbox, job);

	if (!tail.found) {
		if (submit_request(&request, NULL,
				   &(struct output_tap){ log_pieces_take, true, note_beginning },
				   outcome)) {
			name_refusals(outcome->refused);
			return builtin_succeeded(&request, outcome);
		}
		if (has_begun || !sandbox_has_gone(&outcome->problem) ||
		    !(tail = output_tail_of(sandbox, job)).found)
			return false;
	}
	*outcome = (struct outcome){ 0 };

	bool printed = output_tail_print(&tail, options, &outcome->problem);

	name_refusals(tail.refused);
	return printed;
}

bool job_wait(const char *sandbox, const char *job, uint32_t *status, struct problem *problem)
{
	struct output_tail tail = output_tail_of(sandbox, job);
	struct outcome outcome;
	char *answer;

	for (int64_t deadline = 0; !tail.found; poll(NULL, 0, RESTART_PAUSE)) {
		if (builtin_run(sandbox, WORDS(BUILTIN_WAIT, job), &answer, &outcome)) {
			name_refusals(outcome.refused);
			*status = (uint8_t)builtin_number(answer);
			return true;
		}
		*problem = outcome.problem;
		if (problem->code == ERROR_BROKER_LOST)
			deadline = clock_after(RESTART_TIMEOUT);
		else if (sandbox_has_gone(problem) && (tail = output_tail_of(sandbox, job)).found)
			break;
		else if (problem->code != ERROR_BROKER_UNAVAILABLE || clock_now() >= deadline)
			return false;
	}
	name_refusals(tail.refused);
	*status = tail.job.status;
	return true;
}

static void lend_terminal(void)
{
	terminal_make_raw();
	signals_pass_sizes();
}

bool job_attach(const char *sandbox, const char *job, struct attachment how,
		struct outcome *outcome)
{
	struct request request = builtin_request(sandbox, WORDS(BUILTIN_ATTACH, job));
	const struct job_info *chosen = NULL;
	job_infos list;

	*outcome = (struct outcome){ .report = { .cwd = "", .subject = "" } };
	if (!job_list(sandbox, &list, &outcome->problem))
		return false;
	EACH(info, list)
		if (*job ? streq(info->name, job) : !chosen || !streq(chosen->name, MAIN_JOB))
			chosen = info;
	if (chosen && chosen->has_ended) {
		if (how.begun)
			how.begun();

		bool shown = !how.replay ||
			     job_logs(sandbox, chosen->name, (struct log_options){ 0 }, outcome);

		outcome->report.status = chosen->status;
		return shown;
	}
	if (chosen)
		request.command.argv.v[1] = chosen->name;
	if (how.replay)
		strings_add(memory, &request.command.argv, "replay");
	if (how.begin)
		strings_add(memory, &request.command.argv, "begin");
	if (how.signals)
		strings_add(memory, &request.command.argv, "signals");
	if (how.input_once)
		strings_add(memory, &request.command.argv, "once");
	request.command.flags |= how.input ? COMMAND_STDIN : 0U;

	const struct output_tap tap = { .begun = how.begun || !chosen || !chosen->tty ? how.begun
						 : how.input ? lend_terminal
							     : signals_pass_sizes };

	return submit_request(&request, NULL, &tap, outcome) &&
	       builtin_succeeded(&request, outcome);
}

const char *signal_number(const char *name)
{
	if (signal_named(name))
		return format("%d", signal_named(name));
	die(ERROR_BAD_USAGE, "'%.64s' is no signal; give one such as TERM, HUP or 9", name);
}

bool sandbox_stats(const char *sandbox, struct sandbox_stats *stats, struct problem *problem)
{
	static const char *const names[] = { "cpus",	    "cpu_time", "memory",
					     "peak_memory", "pids",	NULL };
	uint64_t *const members[] = { &stats->cpus, &stats->cpu_time, &stats->memory,
				      &stats->peak_memory, &stats->pids };
	struct outcome outcome;
	char *answer;

	*stats = (struct sandbox_stats){ 0 };
	if (!builtin_run(sandbox, WORDS(BUILTIN_STATS), &answer, &outcome)) {
		*problem = outcome.problem;
		return false;
	}

	const builtin_rows rows = builtin_split(answer, " ", 4);

	EACH(row, rows) {
		int known = text_index(names, row->v[0]);

		if (known >= 0)
			*members[known] = builtin_number(row->v[1]);
		else if (streq(row->v[0], "tmpfs"))
			*PUSH(memory, stats->tmpfs) =
				(struct tmpfs_use){ row->v[3], builtin_number(row->v[1]),
						    builtin_number(row->v[2]) };
	}
	return true;
}
