/*
 * The builtins, which we answer ourselves. Their reader may be slow or stopped, so nothing here
 * waits: a builtin is looked at again whenever the guest wakes.
 */
#include "guest/jobs/builtins.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#define SAMPLE_TIME 200
#define KILL_PAUSE 2
#define PATIENCE 500
/* A sandbox whose main job has ended waits this long for a reader who takes nothing. */
#define LAST_TIMEOUT (5 * SECOND)
/* Ctrl-P and then Ctrl-Q, as in Docker. */
#define DETACH_FIRST 0x10
#define DETACH_SECOND 0x11

static const char *word_at(const struct builtin *builtin, size_t index)
{
	return index < builtin->words.n ? builtin->words.v[index] : "";
}

const char *builtin_option(const struct builtin *builtin, const char *prefix)
{
	for (size_t i = 2; i < builtin->words.n; i++)
		if (text_after(builtin->words.v[i], prefix))
			return text_after(builtin->words.v[i], prefix);
	return NULL;
}

static bool fail(struct builtin *builtin, int error, const char *words)
{
	builtin->report =
		(struct exit_report){ BUILTIN_FAILED, .error = (uint32_t)error, .subject = words };
	return true;
}

static bool print(struct builtin *builtin, int fd, const char *text)
{
	builtin->text = text;
	builtin->text_to = fd;
	return true;
}

size_t builtin_put(struct builtin *builtin, int fd, const char *data, size_t size)
{
	ssize_t n = write(builtin->stdio[fd], data, size);

	if (n > 0) {
		builtin->last_progress = clock_now();
		return (size_t)n;
	}
	builtin->blocked_on = fd;
	if (errno != EAGAIN) {
		builtin->report.status = STATUS_SIGNALLED + SIGPIPE;
		builtin->done = true;
		builtin->text = "";
	}
	return 0;
}

static bool list_jobs(struct builtin *builtin)
{
	static const char *const states[] = { JOB_CREATED, JOB_RUNNING, "exited" };
	strings lines = { 0 };

	for (const struct job *job = jobs; job; job = job->next) {
		const struct exit_report *report = &job->report;

		if (*job->name)
			strings_add(
				builtin->arena, &lines,
				arena_format(builtin->arena,
					     "%s\t%s\t%u\t%s\t%" PRId64 "\t%d\t%s\n", job->name,
					     report->timed_out	   ? "timed-out"
					     : report->interrupted ? "killed"
								   : states[job->state],
					     report->status, job->flags & COMMAND_TTY ? "t" : "-",
					     (job->state == JOB_OVER ? job->ended : clock_now()) -
						     job->began,
					     job->pid, job->command));
	}
	return print(builtin, STDOUT_FILENO, strings_join(builtin->arena, lines, ""));
}

const char *builtin_pass_gap(struct builtin *builtin)
{
	const struct output *output = &builtin->job->output;
	const uint64_t at = builtin->at;

	/* Something that the job left behind may write for ever. */
	if (builtin->job->state == JOB_OVER && builtin->until > output->end)
		builtin->until = output->end;
	if (at >= output->first)
		return NULL;
	builtin->at = output->first;
	return arena_format(builtin->arena, "gangway: %" PRIu64 " " DROPPED_WORDS "%s\n",
			    output->first - at, builtin->job->flags & COMMAND_TTY ? "\r" : "");
}

struct piece builtin_next_piece(const struct builtin *builtin)
{
	if (builtin->at >= builtin->until || builtin->at >= builtin->job->output.end)
		return (struct piece){ 0 };

	struct piece piece = output_from(&builtin->job->output, builtin->at);

	if (piece.size > builtin->until - builtin->at)
		piece.size = (uint32_t)(builtin->until - builtin->at);
	return piece;
}

/* True once it has caught up. */
static bool copy_output(struct builtin *builtin)
{
	const char *notice = builtin_pass_gap(builtin);

	if (notice)
		return !print(builtin, STDERR_FILENO, notice);
	for (struct piece piece; (piece = builtin_next_piece(builtin)).size;) {
		size_t size =
			builtin_put(builtin, STDOUT_FILENO + piece.stream, piece.data, piece.size);

		if (!size)
			return false;
		builtin->at += size;
	}
	return builtin->at >= builtin->until;
}

void builtin_hold_writes(struct builtin *builtin)
{
	builtin->lossless = (struct lossless){ builtin->job->lossless, &builtin->at };
	builtin->job->lossless = &builtin->lossless;
}

void builtin_drop_pending(struct builtin *builtin, size_t size)
{
	builtin->pending_size -= size;
	memmove(builtin->pending, builtin->pending + size, builtin->pending_size);
}

/* Returns whether the caller has typed the keys that detach. */
static bool read_input(struct builtin *builtin)
{
	char typed[sizeof builtin->pending - 1];
	ssize_t n = read(builtin->stdio[STDIN_FILENO], typed, sizeof typed);
	bool on_terminal = builtin->job->flags & COMMAND_TTY;

	if (n == 0)
		fd_drop(&builtin->stdio[STDIN_FILENO]);
	/*
	 * The job outlives each attachment, and so does its input; but not if it began with this.
	 */
	if (n == 0 && !on_terminal &&
	    (builtin_option(builtin, "begin") || builtin_option(builtin, "once")))
		fd_drop(&builtin->job->input);
	for (ssize_t i = 0; i < n; i++) {
		if (builtin->saw_detach_first && typed[i] == DETACH_SECOND)
			return true;
		if (builtin->saw_detach_first)
			builtin->pending[builtin->pending_size++] = DETACH_FIRST;
		builtin->saw_detach_first = on_terminal && typed[i] == DETACH_FIRST;
		if (!builtin->saw_detach_first)
			builtin->pending[builtin->pending_size++] = typed[i];
	}
	return false;
}

static void write_input(struct builtin *builtin)
{
	ssize_t n = write(builtin->job->input, builtin->pending, builtin->pending_size);

	if (n < 0)
		n = errno == EAGAIN ? 0 : (ssize_t)builtin->pending_size;
	builtin_drop_pending(builtin, (size_t)n);
}

/* Input for a job that is held back waits in its pipe. */
static bool stay_attached(struct builtin *builtin)
{
	bool detaches =
		builtin->job->state != JOB_HELD && !builtin->pending_size && read_input(builtin);

	if (builtin->pending_size)
		write_input(builtin);
	if (detaches)
		return true;
	if (!copy_output(builtin))
		return false;
	builtin->report.status = builtin->job->report.status;
	return true;
}

/* A kept container's output outlasts its sandbox. */
static bool await_reader(struct builtin *builtin)
{
	return clock_now() >= builtin->wake_at || (base.is_kept && builtin->job->state == JOB_OVER);
}

static bool begin(struct builtin *builtin)
{
	if (builtin->job->state != JOB_HELD || !runs_begin(builtin->job, &builtin->report) ||
	    !builtin_option(builtin, "patient") || builtin->job->followers > 1)
		return true;
	builtin_hold_writes(builtin);
	builtin->wake_at = clock_after(PATIENCE);
	builtin->step = await_reader;
	return !print(builtin, STDOUT_FILENO, "\n");
}

static bool attach(struct builtin *builtin)
{
	struct job *job = builtin->job;

	builtin->at = builtin_option(builtin, "replay") ? 0 : job->output.end;
	builtin->until = UINT64_MAX;
	/* A terminal that was lost must not hold its job up. */
	if (!(job->flags & COMMAND_TTY))
		builtin_hold_writes(builtin);
	if (builtin_option(builtin, "begin") && job->state == JOB_HELD)
		runs_begin(job, &builtin->report);
	builtin->step = stay_attached;
	return builtin->report.failure || stay_attached(builtin);
}

static bool resize(struct builtin *builtin)
{
	ioctl(builtin->job->input, TIOCSWINSZ,
	      &(struct winsize){ (uint16_t)strtoul(word_at(builtin, 2), NULL, 10),
				 (uint16_t)strtoul(word_at(builtin, 3), NULL, 10) });
	return true;
}

static bool has_ended(struct builtin *builtin)
{
	return builtin->job->state == JOB_OVER;
}

static bool wait_for_job(struct builtin *builtin)
{
	builtin->tells_of_job = true;
	return has_ended(builtin) &&
	       print(builtin, STDOUT_FILENO,
		     arena_format(builtin->arena, "%u\n", builtin->job->report.status));
}

/* A job that has ended by itself may have left processes behind. */
static bool is_gone_with_all(struct builtin *builtin)
{
	if (!has_ended(builtin))
		return false;
	builtin->wake_at = clock_after(KILL_PAUSE);
	return !builtin->job->tag || !tag_kill(builtin->job->tag);
}

static bool kill_job(struct builtin *builtin)
{
	if (*word_at(builtin, 2)) {
		runs_signal(builtin->job, (int)strtol(word_at(builtin, 2), NULL, 10));
		return true;
	}
	runs_end(builtin->job);
	builtin->step = is_gone_with_all;
	return is_gone_with_all(builtin);
}

static bool has_restarted(struct builtin *builtin)
{
	return !runs_is_restarting(builtin->job);
}

static bool restart(struct builtin *builtin)
{
	if (!(builtin->job->flags & COMMAND_MAIN))
		return fail(builtin, ESRCH, "only a main job can be started again");
	if (builtin->job->state == JOB_HELD)
		return begin(builtin);
	runs_restart(builtin->job, strtoll(word_at(builtin, 2), NULL, 10));
	builtin->step = has_restarted;
	return has_restarted(builtin);
}

static bool stats(struct builtin *builtin)
{
	if (builtin->wake_at == NEVER) {
		builtin->cpu_before = limits_usage().cpu_microseconds;
		builtin->wake_at = clock_after(SAMPLE_TIME);
	}
	return clock_now() >= builtin->wake_at &&
	       print(builtin, STDOUT_FILENO,
		     usage_stats(builtin->arena, builtin->cpu_before,
				 clock_now() - builtin->wake_at + SAMPLE_TIME));
}

static bool top(struct builtin *builtin)
{
	return print(builtin, STDOUT_FILENO, usage_processes(builtin->arena));
}

static bool nothing(struct builtin *builtin)
{
	(void)builtin;
	return true;
}

static const struct {
	const char *word;
	bool (*step)(struct builtin *builtin);
	bool names_job;
} menu[] = {
	{ BUILTIN_JOBS, list_jobs },
	{ BUILTIN_LOGS, builtin_logs, true },
	{ BUILTIN_TIMED_LOGS, builtin_logs, true },
	{ BUILTIN_ATTACH, attach, true },
	{ BUILTIN_RESIZE, resize, true },
	{ BUILTIN_WAIT, wait_for_job, true },
	{ BUILTIN_KILL, kill_job, true },
	{ BUILTIN_BEGIN, begin, true },
	{ BUILTIN_RESTART, restart, true },
	{ BUILTIN_STATS, stats },
	{ BUILTIN_TOP, top },
	{ BUILTIN_FORWARD, nothing },
};

struct builtin *builtin_new(struct arena *arena, const struct command *command, int stdio[3])
{
	struct builtin *builtin = arena_alloc(arena, sizeof *builtin);
	size_t row = 0;

	*builtin = (struct builtin){ arena, command->argv, .wake_at = NEVER, .text = "",
				     .last_progress = clock_now() };
	for (int fd = 0; fd < 3; fd++) {
		builtin->stdio[fd] = fd_move(&stdio[fd]);
		fcntl(builtin->stdio[fd], F_SETFL, O_NONBLOCK);
	}
	while (row < ARRAY_LEN(menu) && !streq(menu[row].word, word_at(builtin, 0)))
		row++;
	if (row == ARRAY_LEN(menu))
		builtin->done = fail(builtin, ENOSYS, word_at(builtin, 0));
	else if (menu[row].names_job && !(builtin->job = job_named(word_at(builtin, 1))))
		builtin->done = fail(builtin, ESRCH, "there is no such job");
	else
		builtin->step = menu[row].step;
	if (builtin->job)
		builtin->job->followers++;
	return builtin;
}

/* When the sandbox stops waiting for this reader. */
static int64_t end_of_timeout(const struct builtin *builtin)
{
	const struct job *job = builtin->job;

	if (!job || !(job->flags & COMMAND_MAIN) || job->state != JOB_OVER || builtin->lossless.at)
		return NEVER;
	return (job->ended > builtin->last_progress ? job->ended : builtin->last_progress) +
	       LAST_TIMEOUT;
}

void builtin_watch(const struct builtin *builtin, struct arena *arena, poll_list *watched,
		   int64_t *deadline)
{
	if (builtin->blocked_on)
		*PUSH(arena, *watched) =
			(struct pollfd){ builtin->stdio[builtin->blocked_on], POLLOUT, 0 };
	if (builtin->step == stay_attached && builtin->job->state != JOB_HELD && !builtin->done &&
	    !*builtin->text)
		*PUSH(arena, *watched) =
			builtin->pending_size
				? (struct pollfd){ builtin->job->input, POLLOUT, 0 }
				: (struct pollfd){ builtin->stdio[STDIN_FILENO], POLLIN, 0 };
	*deadline =
		number_min(*deadline, builtin->done || *builtin->text ? NEVER : builtin->wake_at);
	*deadline = number_min(*deadline, end_of_timeout(builtin));
}

/* True once it has all gone out. */
static bool put_text(struct builtin *builtin)
{
	for (size_t size; *builtin->text; builtin->text += size)
		if (!(size = builtin_put(builtin, builtin->text_to, builtin->text,
					 strlen(builtin->text))))
			return !*builtin->text;
	return true;
}

bool builtin_advance(struct builtin *builtin, struct exit_report *report)
{
	builtin->blocked_on = 0;
	while (put_text(builtin) && !builtin->done) {
		builtin->done |= builtin->step(builtin);
		if (!*builtin->text)
			break;
	}
	if (clock_now() >= end_of_timeout(builtin))
		fail(builtin, EPIPE, "the sandbox has ended, and the rest was not read in time");
	else if (!builtin->done || *builtin->text)
		return false;
	*report = builtin->report;
	/* The broker tells the reader what the proxy has refused in that time. */
	report->measured = builtin->job && builtin->tells_of_job;
	if (report->measured)
		report->duration = (uint64_t)(clock_now() - builtin->job->began);
	return true;
}

bool builtin_signal(struct builtin *builtin, int number)
{
	if (builtin->step != stay_attached || !builtin_option(builtin, "signals"))
		return false;
	runs_signal(builtin->job, number);
	return true;
}

void builtin_resize(struct builtin *builtin, uint16_t rows, uint16_t columns)
{
	if (builtin->step == stay_attached)
		ioctl(builtin->job->input, TIOCSWINSZ, &(struct winsize){ rows, columns, 0, 0 });
}

void builtin_free(struct builtin *builtin)
{
	for (int fd = 0; fd < 3; fd++)
		fd_drop(&builtin->stdio[fd]);
	if (!builtin->job)
		return;
	builtin->job->followers--;
	if (!builtin->lossless.at)
		return;

	struct lossless **link = &builtin->job->lossless;

	while (*link != &builtin->lossless)
		link = &(*link)->next;
	*link = builtin->lossless.next;
}
