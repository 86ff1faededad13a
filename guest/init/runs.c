/* A command's life, from its channel's arrival until nothing can write to its output any more. */
#include "guest/run.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#define SIGNAL_GRACE (2 * SECOND)
#define LOGIN_DEADLINE (10 * SECOND)
#define TERMINATION_LOOK 20
#define DELIVERY_TIMEOUT (30 * SECOND)

enum { WATCH_CHANNEL, WATCH_SIGNAL_PIPE, WATCH_SHELL, WATCH_OUTPUT };

struct run *runs;
bool runs_are_terminating;
static int64_t last_active;

struct run *run_new(int channel)
{
	struct run *run = calloc(1, sizeof *run);

	if (!run)
		_exit(STATUS_REFUSED);
	*run = (struct run){
		.next = runs, .channel = channel, .times_out = NEVER, .kill_at = NEVER
	};
	streams_init(&run->streams);
	return runs = run;
}

void runs_accept(int channel)
{
	run_new(channel);
}

static void report(struct run *run)
{
	if (run->channel >= 0)
		FRAME_SEND(run->channel, GUEST_VERSION, GUEST_EXIT, guest_wire_report, &run->report,
			   clock_after(SECOND));
	fd_drop(&run->channel);
}

static bool is_left_over(uint64_t tag)
{
	return !tag_is_live(tag) && !spare_had_tag(tag) && !docker_has_tag(tag);
}

static void finish_shell(struct run *run)
{
	strings news = shell_collect(&run->arena, run->shell, &run->report);
	siginfo_t child;

	spare_discard(); /* it has the state from before this command's end */
	if (!(run->request.command.flags & COMMAND_NEWS) || run->report.failure)
		return;
	/* Every other process descends from us, so mostly there is no need to look. */
	if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0)
		news_add(&run->arena, &news, NEWS_LEFT_RUNNING,
			 strings_join(&run->arena,
				      tag_programs(&run->arena, is_left_over, run->tag), ", "));
	if (run->report.subject)
		news_add(&run->arena, &news, NEWS_LOST_DIRECTORY, run->report.subject);
	run->report.subject = strings_join(&run->arena, news, "");
}

void run_finish(struct run *run)
{
	struct limit_hits hits = limits_read();

	if (run->tag) {
		run->report.hit_pids = hits.pids > run->hits.pids;
		run->report.hit_memory = hits.memory > run->hits.memory;
		run->report.reclaimed |= run->report.hit_pids && reclaim_processes();
	}
	if (run->shell)
		finish_shell(run);
	if (run->builtin)
		builtin_free(run->builtin);
	health_note_end(run);
	/* While it has its channel, the broker has not heard that it began. */
	if (run->job && run->channel >= 0 && run->report.failure)
		job_disown(run->job);
	if (run->job)
		job_end(run->job, &run->report);
	run->builtin = NULL;
	run->job = NULL;
	if (command_is_activity(&run->request.command))
		last_active = clock_now();
	report(run);
	if (run->shell) {
		bool is_latest = shell_is_latest(run->shell);

		shell_free(run->shell);
		run->shell = NULL;
		if (is_latest && !runs_are_terminating && !run->report.hit_pids &&
		    !run->report.hit_memory) {
			sched_yield(); /* the broker was woken just now, often on this processor */
			spare_start(&run->request.command);
		}
	}
	streams_close_stdio(&run->streams);
	arena_free(&run->arena);
	run->stage = DRAINING;
	run->kill_at = NEVER;
}

/* A program that is not the shell. */
static void prepare_program(struct run *run, struct spawn *spawn)
{
	const struct command *command = &run->request.command;

	spawn->env = environment_copy(&run->arena, base.env);
	spawn->workdir = base_resolve_directory(
		&run->arena, command->workdir,
		files_is_tool(command->argv)
			? shell_directory(&run->arena, !files_is_relative(command->argv))
			: base.workdir);
	users_choose(&run->arena, command->user, spawn);
}

/* The process, or -1 with the report filled in. */
static pid_t spawn_run(struct run *run)
{
	const struct command *command = &run->request.command;
	struct spawn spawn = { .argv = command->argv,
			       .tty = command->flags & COMMAND_TTY,
			       .umask = command->umask,
			       .has_umask = command->flags & COMMAND_UMASK };

	run->tag = spawn.tag = tag_next();
	memcpy(spawn.stdio, run->streams.stdio, sizeof spawn.stdio);
	if (command->flags & COMMAND_SHELL)
		run->shell = shell_prepare(
			command, run->login ? SHELL_FOR_LOGIN : SHELL_FOR_COMMAND, &spawn);
	else
		prepare_program(run, &spawn);
	run->report.subject = NULL;
	if (spawn.tty && !environment_get(spawn.env, "TERM"))
		environment_put(&run->arena, &spawn.env, "TERM=xterm");
	EACH(variable, command->env)
		if (variable->value)
			environment_set(&run->arena, &spawn.env, variable->name, variable->value);
	return spawn_command(&run->arena, &spawn, &run->report);
}

/* A job's first report only says that it has begun, and under what name. */
static void announce(struct run *run)
{
	const char *subject = run->report.subject;

	run->report.subject = run->job ? run->job->name : NULL;
	report(run);
	run->report.subject = subject;
}

bool run_launch(struct run *run)
{
	run->report.reclaimed = reclaim_processes();
	run->hits = limits_read();

	pid_t pid = -1;

	if (!run->job || job_open_streams(run->job, &run->request.command, &run->streams))
		pid = spawn_run(run);
	else
		run->report = (struct exit_report){ STATUS_CANNOT_RUN, SPAWN_FORK, (uint32_t)errno,
						    .subject = "" };
	streams_close_stdio(&run->streams);
	run->stage = RUNNING;
	run->pid = run->leader = pid < 0 ? 0 : pid;
	if (run->job && pid > 0) {
		run->job->state = JOB_LIVE;
		run->job->pid = pid;
		run->job->tag = run->tag;
	}
	if (run->request.command.flags & COMMAND_MAIN && pid > 0)
		supervision_note_start(run);
	return pid > 0;
}

void run_start(struct run *run)
{
	if (!run_launch(run))
		run_finish(run);
	else if (run->request.command.flags & COMMAND_DETACH)
		announce(run);
}

/* A tunnel goes on after its command's end, for as long as the launcher keeps the pipes. */
static void start_builtin(struct run *run)
{
	struct spawn spawn = { .tag = tag_next() };

	if (!run->request.command.argv.n ||
	    !ports_prepare(&run->arena, &run->request.command, &spawn)) {
		run->builtin = builtin_new(&run->arena, &run->request.command, run->streams.stdio);
		run->stage = ANSWERING;
		return;
	}
	memcpy(spawn.stdio, run->streams.stdio, sizeof spawn.stdio);

	pid_t pid = spawn_command(&run->arena, &spawn, &run->report);

	run_finish(run);
	run->is_tunnel = true;
	run->tag = spawn.tag;
	run->pid = pid < 0 ? 0 : pid;
}

static void start_in_spare(struct run *run, const struct spare *spare)
{
	run->report.reclaimed = reclaim_processes();
	run->hits = limits_read();
	run->tag = spare->tag;
	run->pid = run->leader = spare->pid;
	run->stage = RUNNING;
	shell_awaken(run->shell = spare->shell, &run->request.command);
}

/* A spare has its streams already, and a job's stay here. */
static bool open_streams(struct run *run, struct spare *spare)
{
	if (run->request.command.flags & COMMAND_DETACH)
		return true;
	if (!spare_take(&run->request.command, spare))
		return streams_open(&run->streams, &run->request.command, &spare->outward);
	run->streams = spare->streams;
	return true;
}

static bool login_is_live(void)
{
	for (const struct run *run = runs; run; run = run->next)
		if (run->login && run->stage != DRAINING)
			return true;
	return false;
}

/* The shell keeps the umask of the command that it first served. */
static void capture_login_once(const struct command *first)
{
	if (login_is_live())
		return;

	struct run *run = run_new(-1);

	run->login = true;
	run->request.command = (struct command){ .workdir = "",
						 .flags = COMMAND_SHELL | COMMAND_DETACH |
							  (first->flags & COMMAND_UMASK),
						 .umask = first->umask };
	run->kill_at = clock_after(LOGIN_DEADLINE);
	run_start(run);
}

static bool asks_for_reset(strings argv)
{
	return argv.n == 2 && streq(argv.v[0], GUEST_PROGRAM) &&
	       streq(argv.v[1], GUEST_RESET_SHELL);
}

struct run *run_of(const struct job *job)
{
	struct run *run = runs;

	while (run && run->job != job)
		run = run->next;
	return run;
}

/* For a channel that brought no command. */
static void stop(struct run *run)
{
	fd_drop(&run->channel);
	run->stage = DRAINING;
	arena_free(&run->arena);
}

static void receive_command(struct run *run)
{
	struct spare spare = { 0 };
	struct frame frame;
	bool ok = frame_receive(run->channel, &run->arena, MAX_FROM_BROKER, false,
				clock_after(5 * SECOND), &frame) == 0;

	if (ok && frame_is(&frame, GUEST_VERSION, GUEST_TERMINATE)) {
		stop(run);
		supervision_terminate();
		return;
	}
	if (ok && base_answer(run->channel, &frame)) {
		stop(run);
		last_active = clock_now();
		return;
	}
	run->request.version = GUEST_VERSION;
	ok = ok && base.workdir &&
	     FRAME_READ(&frame, GUEST_VERSION, GUEST_COMMAND, guest_wire_command, &run->request) &&
	     open_streams(run, &spare) &&
	     frame_send(run->channel, GUEST_VERSION, GUEST_STREAMS, NULL, &spare.outward,
			clock_after(SECOND)) == 0;

	if (!ok)
		run->report = (struct exit_report){ .status = STATUS_CANNOT_RUN,
						    .failure = SPAWN_FORK,
						    .error = (uint32_t)errno };
	fds_close(&spare.outward);
	/* The broker keeps the time as well, but may be stopped or gone. */
	if (run->request.command.timeout)
		run->kill_at = run->times_out = clock_after((int64_t)run->request.command.timeout);
	if (!ok) {
		if (spare.shell) {
			kill(spare.pid, SIGKILL);
			shell_free(spare.shell);
		}
		run_finish(run);
	} else if (spare.shell) {
		start_in_spare(run, &spare);
	} else if (run->request.command.flags & COMMAND_BUILTIN) {
		start_builtin(run);
	} else if (run->request.command.flags & COMMAND_DETACH &&
		   !(run->job = job_new(&run->request, &run->report))) {
		run_finish(run);
	} else if (run->request.command.flags & COMMAND_MAIN && run->request.command.held_back) {
		run->stage = HELD;
		announce(run);
	} else if (asks_for_reset(run->request.command.argv)) {
		spare_discard();
		shell_forget();
		run->report.cwd = base.workdir;
		run_finish(run);
	} else if (run->request.command.flags & COMMAND_SHELL && !shell_captured()) {
		run->stage = AWAITING_LOGIN;
	} else {
		run_start(run);
	}
}

void run_pass_signal(struct run *run, int number)
{
	if (run->builtin && builtin_signal(run->builtin, number))
		return;
	if (run->pid)
		kill(-run->pid, number);
	if (!run->ended_by &&
	    (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT)) {
		run->ended_by = number;
		run->report.interrupted = true;
		run->kill_at = number_min(run->kill_at, clock_after(run->pid ? SIGNAL_GRACE : 0));
	}
}

static void read_signals(struct run *run)
{
	uint16_t size[2];
	uint8_t byte;

	if (read(run->streams.signal_pipe, &byte, 1) != 1) {
		fd_drop(&run->streams.signal_pipe);
		run->report.interrupted = true;
		run->kill_at = run->stage == DRAINING ? NEVER : clock_now();
	} else if (byte == SIGNALS_RESIZE) {
		if (read(run->streams.signal_pipe, size, sizeof size) == sizeof size &&
		    run->builtin)
			builtin_resize(run->builtin, size[0], size[1]);
	} else if (byte >= SIGNALS_CLOSE_OUTPUT) {
		fd_drop(&run->streams.output[byte & 1]);
	} else if (run->stage != DRAINING) {
		run_pass_signal(run, byte);
	}
}

static void discard(int *output)
{
	char buffer[16 * KIB];
	ssize_t n = read(*output, buffer, sizeof buffer);

	if (n == 0 || (n < 0 && errno != EAGAIN))
		fd_drop(output);
}

static void handle_events(struct run *run, const struct pollfd *events)
{
	/* After the command, the broker says only GUEST_KILL, or goes away. Both mean the same. */
	if (events[WATCH_CHANNEL].revents && run->stage == AWAITING_COMMAND)
		receive_command(run);
	else if (events[WATCH_CHANNEL].revents)
		run->kill_at = clock_now();
	if (events[WATCH_SIGNAL_PIPE].revents)
		read_signals(run);
	if (events[WATCH_SHELL].revents && run->shell)
		shell_listen(run->shell);
	for (int i = 0; i < 2; i++)
		if (events[WATCH_OUTPUT + i].revents)
			discard(&run->streams.output[i]);
}

bool runs_is_no_tunnel(uint64_t tag)
{
	for (const struct run *run = runs; run; run = run->next)
		if (run->tag == tag && run->is_tunnel)
			return false;
	return !docker_has_tag(tag); /* whose processes carry its children's ports */
}

uint64_t runs_bytes_in_tunnels(void)
{
	uint64_t bytes = 0;

	for (const struct run *run = runs; run; run = run->next) {
		int unread = 0;

		if (!run->is_tunnel || !run->pid)
			continue;
		bytes += !process_is_asleep(run->pid);
		ioctl(run->streams.output[0], FIONREAD, &unread);
		bytes += (uint64_t)unread + !process_is_asleep(run->pid);
	}
	return bytes;
}

/* One that was ended gets only the moment that any sandbox's end gives. */
static bool awaits_delivery(const struct run *run)
{
	return run->stage == RUNNING &&
	       (run->request.command.flags & COMMAND_MAIN || run->request.is_last);
}

static void deliver(struct run *run, bool due)
{
	enum delivery delivery = delivery_advance(due ? 0 : DELIVERY_TIMEOUT);

	run->stage = DELIVERING;
	if (delivery == DELIVERY_FAILED)
		run->report.error = ERRNO_UNSENT;
	if (delivery != DELIVERY_UNDER_WAY)
		run_finish(run);
}

static void advance(struct run *run)
{
	bool due = clock_now() >= run->kill_at;

	if (run->stage == AWAITING_LOGIN && !shell_captured())
		capture_login_once(&run->request.command);
	if (run->stage == AWAITING_LOGIN && !due && shell_captured())
		run_start(run);
	if (supervision_advance(run, due))
		return;
	if (due && (run->stage == ANSWERING || run->stage == HELD)) {
		run->report.status =
			STATUS_SIGNALLED + (uint32_t)(run->ended_by ? run->ended_by : SIGKILL);
		run_finish(run);
	}
	if ((run->stage == RUNNING || run->stage == AWAITING_LOGIN) &&
	    (due || (run->ended_by && !run->pid))) {
		if (run->pid || run->stage == AWAITING_LOGIN) {
			run->report.status = STATUS_SIGNALLED +
					     (uint32_t)(run->ended_by ? run->ended_by : SIGKILL);
			run->report.timed_out = clock_now() >= run->times_out;
		}
		run->pid = 0;
		run->stage = KILLING;
	}
	/* The next step of a build has the same sandbox, and must find nothing running there. */
	if (base.is_build_step && run->stage == RUNNING && !run->pid && !awaits_delivery(run))
		run->stage = KILLING;
	if (run->stage == DELIVERING || (!run->pid && awaits_delivery(run)))
		deliver(run, due);
	else if (run->stage == KILLING ? !tag_kill(run->tag) : run->stage == RUNNING && !run->pid)
		run_finish(run);
}

int64_t runs_watch(struct arena *arena, poll_list *watched)
{
	int64_t deadline = runs_are_terminating && !job_main() ? clock_after(TERMINATION_LOOK)
							       : spare_deadline();

	deadline = number_min(deadline, health_deadline());
	jobs_watch(arena, watched);
	for (struct run *run = runs; run; run = run->next) {
		bool ours = run->stage == DRAINING && run->streams.signal_pipe < 0;
		const int fds[] = { run->stage == KILLING ? -1 : run->channel,
				    run->streams.signal_pipe,
				    run->shell ? shell_channel(run->shell, &deadline) : -1,
				    ours ? run->streams.output[0] : -1,
				    ours ? run->streams.output[1] : -1 };

		run->watched_at = watched->n;
		for (size_t i = 0; i < ARRAY_LEN(fds); i++)
			*PUSH(arena, *watched) = (struct pollfd){ fds[i], POLLIN, 0 };
		if (run->builtin)
			builtin_watch(run->builtin, arena, watched, &deadline);
		/*
		 * Another command's turn may have reaped this one's process, captured the login, or
		 * ended one from before a reset. A new login is then live, or captured as failed.
		 */
		if ((run->stage == AWAITING_LOGIN && (shell_captured() || !login_is_live())) ||
		    (run->stage == RUNNING && !run->pid))
			deadline = 0;
		deadline = number_min(deadline, run->stage == KILLING || run->stage == DELIVERING
							? clock_after(DELIVERY_LOOK)
							: run->kill_at);
	}
	return deadline;
}

void runs_advance(const struct pollfd *watched)
{
	jobs_advance(watched);
	reap();
	if (clock_now() >= spare_deadline())
		spare_discard();
	for (struct run *run = runs; run; run = run->next) {
		if (run->watched_at)
			handle_events(run, watched + run->watched_at);
		advance(run);
	}
	health_advance();
	for (struct run **link = &runs; *link;) {
		struct run *run = *link;
		const struct streams *streams = &run->streams;

		if (run->stage == DRAINING && streams->output[0] < 0 && streams->output[1] < 0) {
			*link = run->next;
			streams_close(&run->streams);
			free(run);
		} else {
			link = &run->next;
		}
	}
}

void runs_answer(void)
{
	for (struct run *run = runs; run; run = run->next)
		if (run->builtin && builtin_advance(run->builtin, &run->report))
			run_finish(run);
}

bool runs_are_over(void)
{
	OWNED_ARENA struct arena scratch = { 0 };

	if (job_main())
		return job_main()->state == JOB_OVER && !job_main()->followers;
	if (!runs_are_terminating)
		return false;
	for (const struct run *run = runs; run; run = run->next)
		if (run->stage == RUNNING || run->stage == KILLING)
			return false;
	return !tag_programs(&scratch, runs_is_no_tunnel, 0).n &&
	       delivery_advance(DELIVERY_TIMEOUT) != DELIVERY_UNDER_WAY;
}

/* For its usage. The broker waits a second for all that we have to say. */
static void await_leader(const struct run *run)
{
	static int64_t deadline;

	if (!deadline)
		deadline = clock_after(SECOND / 4);
	for (reap(); run->leader && clock_now() < deadline; reap())
		poll(NULL, 0, 1);
}

void runs_abandon(void)
{
	for (struct run *run = runs; run; run = run->next) {
		if (!run->job)
			continue;
		if (run->pid && kill(run->pid, SIGKILL) == 0)
			await_leader(run);
		if (run->stage == DELIVERING) {
			run->report.error = ERRNO_UNSENT;
		} else {
			run->report.status = STATUS_SIGNALLED + SIGKILL;
			run->report.interrupted = true;
		}
		run_finish(run);
	}
}

int64_t runs_idle_time(void)
{
	if (!last_active)
		last_active = clock_now();
	return jobs_owed() ? 0 : clock_now() - last_active;
}
