/* The table of jobs. runs.c has their processes. */
#include "guest/job.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

/* Of those that have ended. */
#define MOST_KEPT 64
#define FULL_BUFFERS_KEPT 8

#define READ_SIZE (16 * KIB)
#define LARGEST_PIPE MIB

struct job *jobs;

struct job *job_named(const char *name)
{
	struct job *found = NULL;

	for (struct job *job = jobs; job; job = job->next)
		if (*name ? streq(job->name, name)
			  : *job->name && (!found || !(found->flags & COMMAND_MAIN)))
			found = job;
	return found;
}

struct job *job_main(void)
{
	struct job *job = job_named("");

	return job && job->flags & COMMAND_MAIN ? job : NULL;
}

static void close_streams(struct job *job)
{
	fd_drop(&job->outputs[0]);
	fd_drop(&job->outputs[1]);
	fd_drop(&job->input);
}

static void job_discard(struct job *job)
{
	struct job **link = &jobs;

	while (*link != job)
		link = &(*link)->next;
	*link = job->next;
	close_streams(job);
	output_free(&job->output);
	free(job);
}

/* A builtin may be waiting for it already, so it is forgotten as any other is. */
void job_disown(struct job *job)
{
	*job->name = 0;
	job->flags &= ~(uint32_t)COMMAND_MAIN;
	job->owes_news = false;
}

/* One whose children still write must keep its pipes, or they would get SIGPIPE. */
static bool may_be_forgotten(const struct job *job)
{
	return job->state == JOB_OVER && !job->owes_news && !job->followers &&
	       job->outputs[0] < 0 && job->outputs[1] < 0 && !(job->flags & COMMAND_MAIN);
}

static void forget_the_oldest(void)
{
	size_t count = 0, memory = 0;

	for (const struct job *job = jobs; job; job = job->next) {
		count += job->state == JOB_OVER;
		memory += job->state == JOB_OVER ? job->output.memory : 0;
	}
	for (struct job *job = jobs, *next; job; job = next) {
		next = job->next;
		if (!may_be_forgotten(job) || (*job->name && count < MOST_KEPT &&
					       memory <= FULL_BUFFERS_KEPT * output_room()))
			continue;
		count--;
		memory -= job->output.memory;
		job_discard(job);
	}
}

static void choose_name(struct job *job, const char *asked)
{
	static unsigned last;

	snprintf(job->name, sizeof job->name, "%s", job->flags & COMMAND_MAIN ? MAIN_JOB : asked);
	while (!*job->name || (!*asked && job_named(job->name)))
		snprintf(job->name, sizeof job->name, "job%u", ++last);
}

static void describe_command(struct job *job, strings argv)
{
	size_t used = 0;

	EACH(word, argv)
		if (used < sizeof job->command)
			used += (size_t)snprintf(job->command + used, sizeof job->command - used,
						 "%s%s", used ? " " : "", *word);
	if (used >= sizeof job->command)
		memcpy(job->command + sizeof job->command - sizeof "...", "...", sizeof "...");
	for (char *at = job->command; (at = strpbrk(at, "\t\n"));)
		*at = ' ';
}

struct job *job_new(const struct guest_command *message, struct exit_report *report)
{
	const struct command *command = &message->command;
	const char *asked = text_or_empty(command->job);
	struct job *namesake = *asked ? job_named(asked) : NULL, *job = NULL, **link = &jobs;
	bool taken = namesake && (namesake->state != JOB_OVER || namesake->flags & COMMAND_MAIN);

	if (taken || jobs_owed() == MAX_JOBS || !(job = calloc(1, sizeof *job))) {
		*report = (struct exit_report){ STATUS_CANNOT_RUN, SPAWN_FORK,
						taken			  ? EEXIST
						: jobs_owed() == MAX_JOBS ? EUSERS
									  : EAGAIN,
						.subject = asked };
		return NULL;
	}
	if (namesake)
		*namesake->name = 0;
	forget_the_oldest();
	*job = (struct job){ .flags = command->flags,
			     .began = clock_now(),
			     .owes_news = message->request_seq != 0,
			     .outputs = { -1, -1 },
			     .input = -1 };
	job->report.request_seq = message->request_seq;
	job->report.pid = message->request_pid;
	choose_name(job, asked);
	describe_command(job, command->argv);
	while (*link)
		link = &(*link)->next;
	return *link = job;
}

/* The earliest place that a lossless follower has yet to read, or UINT64_MAX if there is none. */
static uint64_t keep_from(const struct job *job)
{
	uint64_t earliest = UINT64_MAX;

	for (const struct lossless *follower = job->lossless; follower; follower = follower->next)
		if (*follower->at < earliest)
			earliest = *follower->at;
	return earliest;
}

/* Returns whether there may be more. */
static bool take_output(struct job *job, uint8_t stream)
{
	char buffer[READ_SIZE];
	ssize_t n = read(job->outputs[stream], buffer, sizeof buffer);

	if (n > 0)
		output_add(&job->output, stream, buffer, (size_t)n, keep_from(job));
	else if (n == 0 || errno != EAGAIN)
		fd_drop(&job->outputs[stream]);
	return n > 0;
}

/* What is in the pipes by now. Something that it left behind may write for ever. */
static void take_the_rest(struct job *job)
{
	for (uint8_t stream = 0; stream < 2; stream++)
		for (size_t reads = LARGEST_PIPE / READ_SIZE; reads-- && take_output(job, stream);)
			continue;
}

/* They are the streams of any command, but their other ends stay here. */
bool job_open_streams(struct job *job, const struct command *command, struct streams *streams)
{
	struct command watched = *command;
	struct fds ends = { 0 };

	take_the_rest(job);
	close_streams(job);
	watched.flags &= COMMAND_STDIN | COMMAND_TTY;

	bool opened = streams_open(streams, &watched, &ends);

	if (opened && watched.flags)
		job->input = ends.v[--ends.n];
	fds_close(&ends);
	fd_drop(&streams->signal_pipe);
	fcntl(job->input, F_SETFL, O_NONBLOCK);
	for (int i = 0; i < 2; i++)
		job->outputs[i] = fd_move(&streams->output[i]);
	return opened;
}

void job_end(struct job *job, const struct exit_report *report)
{
	const struct exit_report ticket = job->report;
	static const char unsent[] = "gangway: " UNSENT_WORDS " [bytes-lost]\n";

	take_the_rest(job);
	if (!report->failure && report->error == ERRNO_UNSENT)
		output_add(&job->output, 1, unsent, strlen(unsent), keep_from(job));
	fd_drop(&job->input);
	job->state = JOB_OVER;
	job->ended = clock_now();
	job->report = *report;
	job->report.status = report->timed_out ? STATUS_TIMED_OUT : report->status;
	job->report.cwd = job->report.subject = NULL;
	job->report.measured = true;
	job->report.request_seq = ticket.request_seq;
	job->report.pid = ticket.pid;
	job->report.duration = (uint64_t)(job->ended - job->began);
}

void jobs_watch(struct arena *arena, poll_list *watched)
{
	for (struct job *job = jobs; job; job = job->next) {
		bool waits = job->lossless && job->output.end - keep_from(job) >= output_room() / 2;

		job->watched_at = watched->n;
		for (int i = 0; i < 2; i++)
			*PUSH(arena, *watched) =
				(struct pollfd){ waits ? -1 : job->outputs[i], POLLIN, 0 };
	}
}

void jobs_advance(const struct pollfd *watched)
{
	for (struct job *job = jobs; job; job = job->next)
		for (uint8_t stream = 0; stream < 2; stream++)
			if (job->watched_at && watched[job->watched_at + stream].revents)
				take_output(job, stream);
}

uint32_t jobs_owed(void)
{
	uint32_t count = 0;

	for (const struct job *job = jobs; job; job = job->next)
		count += job->owes_news && !(job->flags & COMMAND_MAIN);
	return count;
}

bool jobs_tell(int control)
{
	for (struct job *job = jobs; job; job = job->next) {
		if (job->state != JOB_OVER || !job->owes_news)
			continue;
		/* So small a frame goes whole or not at all. */
		if (control < 0 || FRAME_SEND(control, GUEST_VERSION, GUEST_EXIT, guest_wire_report,
					      &job->report, clock_now()) < 0)
			return false;
		job->owes_news = false;
	}
	return true;
}
