/*
 * gangway-init LIFETIME_MS caller|root: PID 1 of a sandbox. It confines itself, dials the broker,
 * and then starts, ends and reaps commands. Any other process can run it as a helper.
 */
#include "common/mountinfo.h"
#include "common/socket.h"
#include "guest/run.h"
#include "transfer/copy.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>

#define REDIAL_PAUSE 50
#define LAST_DELIVERY 500

enum { WATCH_SIGNALS, WATCH_CONTROL, WATCH_DOCKER };

static struct arena lasting;
static struct hello hello;
static bool is_shutting_down;

/* From DATA/containers/ID/hostname, or DATA/volumes/NAME/_data. Empty for any other path. */
static const char *data_root_of(const char *path)
{
	/* With a symbolic link, an image can have a tmpfs mounted where we look. */
	bool found = text_ends_with(path, "/hostname") || text_ends_with(path, "/_data");
	char *data = arena_string(&lasting, found ? path : "");

	for (int i = 0; i < 3; i++) {
		char *slash = strrchr(data, '/');

		*(slash ? slash + (slash == data) : data) = 0;
	}
	return data;
}

static void find_engine_data(void)
{
	OWNED_ARENA struct arena scratch = { 0 };
	mount_table table;

	if (!mountinfo_read(&scratch, &table))
		return;
	EACH(entry, table) {
		if ((streq(entry->point, GUEST_DATA_MARKER) ||
		     streq(entry->point, "/etc/hostname")) &&
		    !hello.data_path) {
			hello.data_device = arena_string(&lasting, entry->device);
			hello.data_path = data_root_of(entry->root);
		}
	}
}

static int start_clean(void)
{
	sigset_t all;

	/* Whatever the runtime left open; an older seccomp profile refuses close_range. */
	for (int fd = 0; fd < 256; fd++)
		close(fd);
	fd_fill_standard();
	for (int number = 1; number < NSIG; number++)
		signal(number, SIG_DFL);
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	return signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
}

/* Until then, our root may be exchanged under us. */
static void await_listener(void)
{
	for (int64_t deadline = clock_after(LONGEST_WAIT);
	     access(GUEST_RUN_DIR "/" GUEST_SOCKET_NAME, F_OK) < 0 && clock_now() < deadline;)
		poll(NULL, 0, 1);
}

static int dial(void)
{
	OWNED_FD int control =
		socket_connect(GUEST_RUN_DIR "/" GUEST_SOCKET_NAME, clock_after(SECOND));
	pairs setup = { 0 };
	struct frame frame;

	hello.jobs = jobs_owed();
	hello.idle = (uint64_t)runs_idle_time();
	if (control < 0 || FRAME_SEND(control, GUEST_VERSION, GUEST_HELLO, guest_wire_hello, &hello,
				      clock_after(SECOND)) < 0)
		return -1;
	if (base.workdir)
		return fd_move(&control);
	/* A sandbox that was never set up has no future. */
	if (frame_receive(control, &lasting, MAX_FROM_BROKER, true, clock_after(LONGEST_WAIT),
			  &frame) < 0 ||
	    !FRAME_READ(&frame, GUEST_VERSION, GUEST_SETUP, wire_pairs, &setup) || hello.error)
		_exit(STATUS_REFUSED);
	base_set_up(setup);
	if (frame.fds.n)
		delivery_watch_proxy(frame.fds.v[0]);
	return fd_move(&control);
}

/*
 * A sender outside our process namespace shows as 0: the engine, or the host's root. A job with
 * data then gets the engine's grace, since this is how a host shuts down.
 */
static void read_signals(int signals)
{
	struct signalfd_siginfo info;

	while (read(signals, &info, sizeof info) == sizeof info) {
		if (info.ssi_signo != SIGTERM || info.ssi_pid != 0)
			continue;
		if (!base.has_data || !job_main())
			_exit(STATUS_SIGNALLED + SIGTERM);
		is_shutting_down = true;
		supervision_terminate();
	}
}

/* Returns the main job's status. */
static int say_final_report(int control)
{
	const struct job *main_job = job_main();

	runs_abandon();
	/* The broker waits a second for all that we have to say. */
	for (int64_t deadline = clock_after(LAST_DELIVERY);
	     delivery_advance(LAST_DELIVERY) == DELIVERY_UNDER_WAY && clock_now() < deadline;
	     reap())
		poll(NULL, 0, DELIVERY_LOOK);

	const struct usage_counts used = limits_usage();
	struct exit_report report = { .status = main_job ? main_job->report.status : 0,
				      .measured = true,
				      .cpu_time = used.cpu_microseconds / 1000,
				      .peak_memory = used.peak_memory };

	for (int64_t deadline = clock_after(SECOND);
	     control >= 0 && !jobs_tell(control) && clock_now() < deadline;)
		poll(NULL, 0, 1);
	runs_answer();
	/* A kept container's goes to a file, and its command may hold a credential. */
	if (main_job)
		report.subject = output_for_report(
			&lasting, &main_job->output,
			arena_format(&lasting, "%u %jd %d %s", report.status,
				     (intmax_t)main_job->report.duration, main_job->pid,
				     base.is_kept ? "" : main_job->command));
	FRAME_SEND(control, GUEST_VERSION, GUEST_ENDED, guest_wire_report, &report,
		   clock_after(SECOND));
	return (int)report.status;
}

static void read_control(int *control)
{
	int channel = socket_accept_channel(*control, clock_now());

	if (channel >= 0)
		runs_accept(channel);
	else if (channel == -ECANCELED)
		_exit(say_final_report(*control));
	else if (channel == -ECONNRESET && !base.workdir)
		_exit(STATUS_REFUSED); /* no later broker adopts one that has not begun */
	else if (channel == -ECONNRESET)
		fd_drop(control);
}

static int serve(int signals)
{
	int control = -1;

	for (bool all_told = true; clock_now() < base.end;) {
		OWNED_ARENA struct arena scratch = { 0 };
		poll_list watched = { 0 };

		if (control < 0)
			control = dial();
		/* With no broker to hear of it, the main job's status and output would be lost. */
		if (runs_are_over() && control >= 0)
			return say_final_report(control);
		if (runs_are_over() && is_shutting_down)
			return STATUS_SIGNALLED + SIGTERM;
		if (runs_are_over())
			kill(-1, SIGKILL);
		*PUSH(&scratch, watched) = (struct pollfd){ signals, POLLIN, 0 };
		*PUSH(&scratch, watched) = (struct pollfd){ control, POLLIN, 0 };
		*PUSH(&scratch, watched) = (struct pollfd){ docker_socket_to_watch(), POLLIN, 0 };

		int64_t deadline =
			number_min(runs_watch(&scratch, &watched),
				   control < 0 || !all_told ? clock_after(REDIAL_PAUSE) : base.end);

		if (poll(watched.v, watched.n, clock_left(deadline)) < 0 && errno != EINTR)
			return STATUS_REFUSED;
		if (watched.v[WATCH_SIGNALS].revents)
			read_signals(signals);
		if (watched.v[WATCH_CONTROL].revents)
			read_control(&control);
		if (watched.v[WATCH_DOCKER].revents)
			docker_start_server();
		runs_advance(watched.v);
		all_told = jobs_tell(control);
		all_told &= supervision_tell(control);
		runs_answer();
	}
	return 0;
}

int main(int argc, char **argv)
{
	if (argc == 2 && streq(argv[1], "check"))
		return 0; /* for `gangway doctor`, in an image with no other program */
	if (files_is_tool((strings){ (const char **)argv, (size_t)argc }))
		return files_main((strings){ (const char **)argv, (size_t)argc });

	if (ports_is_tunnel((strings){ (const char **)argv, (size_t)argc }))
		return ports_tunnel_main((strings){ (const char **)argv, (size_t)argc });
	if (argc == 2 && network_is_git_prompt(argv[1]))
		return network_askpass_main(argv[1]);
	program_invocation_short_name = (char *)"gangway";

	int status = images_main(argc, argv);

	if (status >= 0 || (status = ssh_main(argc, argv)) >= 0)
		return status;
	if (argc == 3 && (streq(argv[1], COPY_PACK_V1) || streq(argv[1], COPY_PACK_FOLLOWED_V1)))
		return !copy_pack(argv[2], streq(argv[1], COPY_PACK_FOLLOWED_V1), STDOUT_FILENO);
	if (argc == 4 && streq(argv[1], COPY_UNPACK_V1))
		return !copy_unpack(STDIN_FILENO, argv[2], argv[3]);
	if (argc > 1 && getpid() != 1 && !text_made_of(argv[1], DIGITS))
		errx(STATUS_REFUSED,
		     "this sandbox was started by a release that has no '%s'; it runs on, but that "
		     "needs a new one [guest-outdated]",
		     argv[1]);
	if (argc < 3 || getpid() != 1)
		errx(STATUS_REFUSED, "this is a sandbox's first process; use 'gangway run'");

	hello = (struct hello){ GUEST_VERSION, COMMAND_FLAG_END - 1 };
	base.end = clock_after(strtoll(argv[1], NULL, 10) + LIFETIME_SLACK);

	int signals = start_clean();

	await_listener();
	limits_open();
	find_engine_data();
	hello.error = confine_self(&lasting, !streq(argv[2], identity_names[IDENTITY_CALLER]));
	malloc_trim(0);
	return signals < 0 ? STATUS_REFUSED : serve(signals);
}
