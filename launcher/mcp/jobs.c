#include "launcher/mcp/jobs.h"

#include "common/text.h"
#include "launcher/mcp/tools.h"
#include "launcher/mcp/work.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#define MOST_RUNNING 16
#define MOST_KEPT 48
#define SHOWN_COMMAND 200
#define LONGEST_CHARACTER 4

struct job {
	uint64_t number; /* 0 in a free place */
	char name[32], command[SHOWN_COMMAND + sizeof "..."];
	struct worker worker;
	struct capture unread;
	char split[LONGEST_CHARACTER]; /* the start of a character whose rest has yet to come */
	size_t split_size;
	json *start, *end; /* the worker's two results, as they come */
	int64_t began, ended;
	bool was_stopped;
};

static struct job jobs[MOST_KEPT];

#define EACH_JOB(job) for (struct job *job = jobs; (job) < jobs + MOST_KEPT; (job)++)

static struct job *job_of(uint64_t number)
{
	EACH_JOB(job)
		if (job->number == number)
			return job;
	return NULL;
}

static void forget(struct job *job)
{
	worker_release(&job->worker, SIGKILL);
	capture_free(&job->unread);
	json_object_put(job->start);
	json_object_put(job->end);
	*job = (struct job){ 0 };
}

void jobs_abandon(uint64_t number)
{
	if (job_of(number))
		forget(job_of(number));
}

/* A free one, or that of the job which ended longest ago. NULL if too many are running. */
static struct job *place_for_one_more(void)
{
	struct job *place = NULL;
	size_t running = 0;

	EACH_JOB(job) {
		running += job->worker.pid != 0;
		if (!job->worker.pid && (!place || job->ended < place->ended))
			place = job;
	}
	return running < MOST_RUNNING ? place : NULL;
}

uint64_t jobs_start(json *arguments, size_t most_output, json **refusal)
{
	OWNED_ARENA struct arena scratch = { 0 };
	static uint64_t last;
	struct job *job = place_for_one_more();
	const char *command = json_member_text(arguments, "command");
	int shown = (int)strnlen(command, SHOWN_COMMAND);

	if (!job) {
		*refusal = tool_failure("16 jobs are running already, and this one was not "
					"started; end one with stop_job");
		return 0;
	}
	forget(job);
	if (!worker_start(&job->worker, true, work_job, arguments)) {
		*refusal = tool_failure(arena_format(
			&scratch,
			"the server could not start a process (%s), and nothing ran; try again",
			strerror(errno)));
		return 0;
	}
	while ((command[shown] & 0xc0) == 0x80)
		shown--;
	snprintf(job->name, sizeof job->name, "job%" PRIu64, job->number = ++last);
	snprintf(job->command, sizeof job->command, "%.*s%s", shown, command,
		 command[shown] ? "..." : "");
	job->unread.room = most_output;
	job->began = clock_now();
	return job->number;
}

static json *no_such_job(const char *name)
{
	OWNED_ARENA struct arena scratch = { 0 };

	return tool_failure(arena_format(&scratch,
					 "there is no job '%.100s'; list_jobs has those of this "
					 "server, which forgets the oldest that have ended",
					 name));
}

uint64_t jobs_named(const char *name, json **refusal)
{
	EACH_JOB(job)
		if (job->number && streq(job->name, name))
			return job->number;
	*refusal = no_such_job(name);
	return 0;
}

bool jobs_is_running(uint64_t number)
{
	return job_of(number) && !job_of(number)->end;
}

void jobs_stop(uint64_t number)
{
	struct job *job = job_of(number);

	if (job && job->worker.pid)
		job->was_stopped = kill(job->worker.pid, SIGTERM) == 0;
}

/* How many of the last bytes begin a character that they do not finish. */
static size_t unfinished(const char *text, size_t size)
{
	for (size_t back = 1; back < LONGEST_CHARACTER && back <= size; back++) {
		uint8_t byte = (uint8_t)text[size - back];

		if ((byte & 0xc0) != 0x80)
			return back < (byte >= 0xf0   ? 4U
				       : byte >= 0xe0 ? 3U
				       : byte >= 0xc0 ? 2U
						      : 0U)
				       ? back
				       : 0;
	}
	return 0;
}

/* Returns whether there may be more. */
static bool take_output(struct job *job)
{
	static char buffer[64 * KIB];
	ssize_t n =
		read(job->worker.output, buffer + job->split_size, sizeof buffer - job->split_size);

	if (n == 0)
		fd_drop(&job->worker.output);
	if (n <= 0)
		return false;

	size_t size = job->split_size + (size_t)n;

	memcpy(buffer, job->split, job->split_size);
	job->split_size = unfinished(buffer, size);
	memcpy(job->split, buffer + size - job->split_size, job->split_size);
	capture_add(&job->unread, buffer, size - job->split_size);
	return true;
}

static void listen_to(struct job *job)
{
	bool ended = false;

	take_output(job);
	for (json *told; !job->end && (told = worker_next(&job->worker, &ended));)
		*(json_member_bool(told, WORK_HAS_BEGUN) ? &job->start : &job->end) = told;
	if (ended)
		job->end = tool_failure(
			"the server's process for this job was killed, and the job with it");
	if (!job->end)
		return;
	while (take_output(job))
		continue;
	capture_add(&job->unread, job->split, job->split_size);
	worker_release(&job->worker, 0);
	job->ended = clock_now();
}

void jobs_listen(void)
{
	EACH_JOB(job)
		if (job->worker.pid)
			listen_to(job);
}

void jobs_watch(struct arena *arena, watch_list *watched)
{
	EACH_JOB(job)
		worker_watch(&job->worker, arena, watched);
}

json *jobs_start_result(uint64_t number)
{
	OWNED_ARENA struct arena scratch = { 0 };
	struct job *job = job_of(number);

	if (!job)
		return no_such_job("");
	if (!job->start) {
		json *failure = json_object_get(job->end);

		if (failure)
			forget(job);
		return failure;
	}

	json *facts = json_object_new_object();

	json_add_text(facts, "job", job->name);
	tool_copy_notes(facts, job->start);
	return tool_result(arena_format(&scratch,
					"Started %s in the background. read_job gives its output, "
					"and can wait for its end.",
					job->name),
			   facts, false);
}

/* Returns the same in words. */
static const char *add_membership(struct arena *arena, json *object, const struct job *job)
{
	json *end = json_member(job->end, "structuredContent", json_type_object);
	int64_t seconds = ((job->end ? job->ended : clock_now()) - job->began) / SECOND;
	int64_t status = end ? json_member_number(end, "returncode") : STATUS_REFUSED;
	const char *state = !job->end					   ? "running"
			    : job->was_stopped				   ? "stopped"
			    : json_member_bool(end, "timed_out")	   ? "timed-out"
			    : !end || json_object_object_get(end, "error") ? "lost"
									   : "exited";

	json_add_text(object, "job", job->name);
	json_add_text(object, "command", job->command);
	json_add_text(object, "state", state);
	json_add_number(object, "seconds", (uint64_t)seconds);
	if (!job->end)
		return arena_format(arena, "%s: running for %" PRId64 "s", job->name, seconds);
	json_add_number(object, "returncode", (uint64_t)status);
	return arena_format(arena, "%s: %s after %" PRId64 "s, with status %" PRId64, job->name,
			    state, seconds, status);
}

json *jobs_read(uint64_t number)
{
	OWNED_ARENA struct arena scratch = { 0 };
	struct job *job = job_of(number);
	bool truncated;

	if (!job)
		return no_such_job("");

	json *facts = json_object_new_object(),
	     *end = json_member(job->end, "structuredContent", json_type_object);
	const char *membership = add_membership(&scratch, facts, job);
	const char *output = capture_text(&scratch, &job->unread, &truncated);

	capture_free(&job->unread);
	json_add_text(facts, "output", output);
	json_add_bool(facts, "truncated", truncated);
	json *error = json_member(end, "error", json_type_object);

	if (job->end && (!end || error))
		json_add_text(json_add_array(facts, "notes"), NULL,
			      error ? arena_format(&scratch, "%s [%s]",
						   json_member_text(error, "message"),
						   json_member_text(error, "code"))
				    : tool_text(job->end));
	else
		tool_copy_notes(facts, end);
	return tool_result(tool_text_after(&scratch, output,
					   arena_format(&scratch, "[%s%s]", membership,
							*output ? "" : "; no new output")),
			   facts, false);
}

json *jobs_list(void)
{
	OWNED_ARENA struct arena scratch = { 0 };
	json *facts = json_object_new_object(), *list = json_add_array(facts, "jobs");
	strings lines = { 0 };

	for (uint64_t last = 0;;) {
		const struct job *next = NULL;

		EACH_JOB(job)
			if (job->start && job->number > last &&
			    (!next || job->number < next->number))
				next = job;
		if (!next)
			break;

		json *entry = json_add_object(list, NULL);
		const char *membership = add_membership(&scratch, entry, next);

		json_add_number(entry, "unread_bytes", next->unread.total);
		strings_add(&scratch, &lines,
			    arena_format(&scratch, "%s; %" PRIu64 " unread byte(s); %s", membership,
					 next->unread.total,
					 text_printable(&scratch, next->command)));
		last = next->number;
	}
	return tool_result(
		lines.n ? strings_join(&scratch, lines, "\n")
			: "No job has been started with shell's background form. What a command "
			  "left running with & is not listed here; ps shows that.",
		facts, false);
}
