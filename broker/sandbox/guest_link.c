/*
 * Everything that is said to or heard from a guest. Once it has run a command, a guest is hostile
 * input: each frame is bounded and has a deadline, and each descriptor is checked before it goes on
 * to a launcher. Any process in the sandbox can reach the listener. No command's bytes come here.
 */
#include "broker/sandbox/guest_link.h"

#include "broker/clients/accounts.h"
#include "broker/state/run_files.h"

#include "common/prompt.h"
#include "ipc/builtin.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/major.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#define REPLY_TIMEOUT (15 * SECOND)
#define MAX_HELLO (16 * KIB)
#define MAX_REPORT (256 * KIB)
#define MAX_NEWS (OUTPUT_TAIL_ROOM + 4 * KIB)
#define MAX_KEPT_NEWS (KEPT_OUTPUT_ROOM + 4 * KIB)
#define PTMX_MINOR 2
#define THAW_LOOK 10

/*
 * Returns its deadline. A guest cannot answer while a save has it paused, so this waits for that,
 * and for an answer on `fd` unless that is -1. Its time starts anew after each save.
 */
static int64_t await_guest(const struct sandbox *sandbox, int fd)
{
	int64_t from;

	do
		while ((from = clock_now()) < sandbox->frozen_until)
			poll(NULL, 0, THAW_LOOK);
	while (fd >= 0 && fd_wait(fd, POLLIN, from + REPLY_TIMEOUT) < 0 &&
	       from < sandbox->frozen_until);
	return from + REPLY_TIMEOUT;
}

void guest_pin(struct sandbox *sandbox)
{
	sandbox->guest.process = (int)syscall(SYS_pidfd_open, sandbox->process.init_pid, 0);
}

int guest_listen(const struct sandbox *sandbox)
{
	return guest_dir_listen(sandbox->short_id, sandbox->info.spec.options.allocation
							   ? sandbox->process.container
							   : NULL);
}

/* An image can make an engine add groups of its own choosing. */
static bool ids_as_asked(const struct sandbox *sandbox, const struct caller *peer)
{
	const struct caller *owner = &sandbox->info.owner;

	if (peer->uid != sandbox->process.host_uid || peer->gid != sandbox->process.host_gid)
		return false;
	switch (sandbox->info.spec.identity) {
	case IDENTITY_ROOT:
	case IDENTITY_IMAGE:
		return peer->groups.n == 1;
	case IDENTITY_CALLER:
		EACH(group, peer->groups)
			if (!caller_has_gid(owner, group->gid))
				return false;
		EACH(group, owner->groups)
			if (group->gid <= MAX_ENGINE_ID && !caller_has_gid(peer, group->gid))
				return false;
		return true;
	}
	return false;
}

static bool read_hello(int fd, struct arena *arena, int64_t deadline, struct hello *hello)
{
	struct frame frame;

	if (frame_receive(fd, arena, MAX_HELLO, false, deadline, &frame) < 0)
		return false;
	hello->version = frame.version;
	return guest_version_is_known(frame.version) &&
	       FRAME_READ(&frame, frame.version, GUEST_HELLO, guest_wire_hello, hello);
}

bool guest_accept(struct sandbox *sandbox, int listener, struct arena *arena, struct hello *hello,
		  struct problem *problem)
{
	*hello = (struct hello){ 0 };
	for (int64_t deadline = clock_after(REPLY_TIMEOUT);
	     listener >= 0 && clock_now() < deadline && fd_wait(listener, POLLIN, deadline) == 0;) {
		OWNED_ARENA struct arena scratch = { 0 };
		int fd __attribute__((cleanup(prompt_close_urgently))) =
			accept4(listener, NULL, NULL, SOCK_CLOEXEC);
		struct caller peer;
		int pid;

		/* Only the process that the engine reported is the guest. */
		if (fd < 0 || !accounts_identify(&scratch, fd, &peer, &pid) ||
		    (uint32_t)pid != sandbox->process.init_pid)
			continue;
		if (!ids_as_asked(sandbox, &peer))
			return problem_fail(
				problem, ERROR_WRONG_IDENTITY,
				"the engine gave the sandbox other ids or groups than it was asked "
				"for; check the image's /etc/group, or tell the administrator");
		if (!read_hello(fd, arena, deadline, hello))
			break;
		if (*hello->error)
			return problem_fail(problem, ERROR_GUEST_FAILED,
					    "the sandbox could not confine itself (%.200s); tell "
					    "the administrator",
					    hello->error);
		sandbox->guest.control = fd_move(&fd);
		sandbox->guest.version = hello->version;
		sandbox->guest.known_flags = hello->known_flags;
		return true;
	}
	return problem_fail(problem, ERROR_GUEST_FAILED,
			    "the sandbox's first process did not answer; try again with more "
			    "memory, or tell the administrator");
}

/* Every value that leaves for a sandbox passes through here. */
static variables entering(struct arena *arena, variables judged)
{
	variables env = { 0 };

	EACH(variable, judged)
		if (variable_enters_sandbox(variable->kind))
			*PUSH(arena, env) = *variable;
	return env;
}

int guest_set_up(const struct sandbox *sandbox, pairs image_variables, int proxy_table)
{
	OWNED_ARENA struct arena arena = { 0 };
	const struct wire body = WIRE_ENCODE(&arena, wire_pairs, &image_variables);

	return frame_send(sandbox->guest.control, GUEST_VERSION, GUEST_SETUP, &body,
			  &(struct fds){ { proxy_table }, proxy_table >= 0 },
			  await_guest(sandbox, -1));
}

int guest_begin(const struct sandbox *sandbox, const struct spec *spec, variables judged)
{
	OWNED_ARENA struct arena arena = { 0 };
	OWNED_PEER_FD int channel = guest_open_channel(sandbox);
	const struct spec_options *options = &spec->options;
	const variables env = entering(&arena, judged);
	struct guest_begin begin = { .workdir = spec->workdir,
				     spec->limits[LIMIT_LIFETIME],
				     options->user,
				     options->hosts,
				     options->links,
				     options->ulimits,
				     options->is_build_step,
				     options->kept != NULL,
				     options->kept != NULL,
				     options->supervision };

	EACH(mount, spec->mounts)
		begin.has_data |= mount_is_volume(mount);
	EACH(variable, env)
		*PUSH(&arena, begin.env) = (struct pair){ variable->name, variable->value };
	return channel < 0 ? channel
			   : FRAME_SEND(channel, GUEST_VERSION, GUEST_BEGIN, guest_wire_begin,
					&begin, await_guest(sandbox, -1));
}

/* Of two variables with one name, the later wins in the guest. */
int guest_send_command(const struct sandbox *sandbox, int channel, struct guest_command message,
		       pairs set)
{
	OWNED_ARENA struct arena arena = { 0 };

	message.version = sandbox->guest.version;
	message.command.env = entering(&arena, message.command.env);
	EACH(pair, set)
		*PUSH(&arena, message.command.env) = (struct variable){ pair->name, pair->value };
	return FRAME_SEND(channel, message.version, GUEST_COMMAND, guest_wire_command, &message,
			  await_guest(sandbox, -1));
}

bool guest_is_sound(const struct sandbox *spare)
{
	int64_t deadline = clock_after(SECOND);
	OWNED_PEER_FD int channel = socket_open_channel(spare->guest.control, deadline);
	struct frame answer;

	return channel >= 0 &&
	       frame_send(channel, spare->guest.version, GUEST_CHECK, NULL, NULL, deadline) == 0 &&
	       frame_receive_header(channel, 0, false, deadline, &answer) == 0 &&
	       answer.type == GUEST_CHECK;
}

static bool ask_about(const struct sandbox *sandbox, uint8_t type, const char *text,
		      struct arena *arena, struct frame *answer)
{
	OWNED_PEER_FD int channel = guest_open_channel(sandbox);
	int64_t deadline = clock_after(REPLY_TIMEOUT);

	return channel >= 0 &&
	       FRAME_SEND(channel, GUEST_VERSION, type, wire_string, &text, deadline) == 0 &&
	       frame_receive(channel, arena, KIB, type == GUEST_OPEN, deadline, answer) == 0;
}

int guest_open_mount(const struct sandbox *sandbox, const char *target)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct frame answer;

	if (!ask_about(sandbox, GUEST_OPEN, target, &arena, &answer))
		return -1;
	if (answer.fds.n == 1)
		return answer.fds.v[0];
	fds_close(&answer.fds);
	return -1;
}

bool guest_find_user(const struct sandbox *sandbox, const char *user, struct guest_ids *ids,
		     struct problem *problem)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct frame answer;

	return (ask_about(sandbox, GUEST_WHO, user, &arena, &answer) &&
		FRAME_READ(&answer, GUEST_VERSION, GUEST_WHO, guest_wire_ids, ids)) ||
	       problem_fail(
		       problem, ERROR_WRONG_IDENTITY,
		       "the image has no such user or group; give one from its /etc/passwd, or "
		       "a number below %d",
		       REMAPPED_IDS);
}

/* By the kernel's word: a namespace's first process ends only after all its others. */
bool guest_has_died(const struct sandbox *sandbox, int64_t deadline)
{
	return sandbox->guest.process >= 0 &&
	       fd_wait(sandbox->guest.process, POLLIN, deadline) == 0;
}

bool guest_supports(const struct sandbox *sandbox, const struct command *command,
		    struct problem *problem)
{
	bool needs_jobs = command->job || command->user || command->held_back;

	return (!(command->flags & ~sandbox->guest.known_flags) &&
		(!needs_jobs || sandbox->guest.version >= GUEST_FIRST_WITH_JOBS)) ||
	       problem_fail(problem, ERROR_GUEST_OUTDATED,
			    "this sandbox was started by an earlier release, which cannot do that; "
			    "it runs on, so leave out the newer options, or start a new one");
}

int guest_open_channel(const struct sandbox *sandbox)
{
	return socket_open_channel(sandbox->guest.control, await_guest(sandbox, -1));
}

/* Only a pipe answers the first call, so no file system of the guest's choosing can stall us. */
static bool is_anonymous_pipe(int fd)
{
	struct statfs fs;

	return fcntl(fd, F_GETPIPE_SZ) > 0 && fstatfs(fd, &fs) == 0 && fs.f_type == PIPEFS_MAGIC;
}

static bool is_pty_master(int fd)
{
	struct stat st;

	return fstat(fd, &st) == 0 && S_ISCHR(st.st_mode) &&
	       st.st_rdev == makedev(TTYAUX_MAJOR, PTMX_MINOR) &&
	       ioctl(fd, TIOCGPTN, &(unsigned){ 0 }) == 0;
}

/* A file, a directory or a socket would give the launcher a way into what the sandbox chose. */
static bool streams_valid(const struct frame *frame, uint32_t flags)
{
	const struct fds *fds = &frame->fds;

	for (size_t i = 0; i < fds->n; i++)
		if (i == STREAM_OUTPUT && (flags & COMMAND_TTY) ? !is_pty_master(fds->v[i])
								: !is_anonymous_pipe(fds->v[i]))
			return false;
	return frame->size == 0 && fds->n == command_stream_count(flags);
}

int guest_receive_streams(const struct sandbox *sandbox, int channel, uint32_t flags,
			  struct arena *arena, struct frame *frame)
{
	int r = frame_receive(channel, arena, MAX_REPORT, true, await_guest(sandbox, channel),
			      frame);

	if (r < 0) {
		frame->type = 0;
		return r;
	}
	if (frame_is(frame, sandbox->guest.version, GUEST_STREAMS)
		    ? streams_valid(frame, flags)
		    : frame->type == GUEST_EXIT && !frame->fds.n)
		return 0;
	fds_close(&frame->fds);
	return -EBADMSG;
}

void guest_kill(const struct sandbox *sandbox, int channel)
{
	frame_send(channel, sandbox->guest.version, GUEST_KILL, NULL, NULL, clock_now());
}

int guest_receive_report(const struct sandbox *sandbox, int channel, struct arena *arena,
			 struct frame *frame, struct exit_report *report)
{
	int r = frame->type == GUEST_EXIT ? 0
					  : frame_receive(channel, arena, MAX_REPORT, false,
							  await_guest(sandbox, channel), frame);

	if (r == 0 &&
	    !FRAME_READ(frame, sandbox->guest.version, GUEST_EXIT, guest_wire_report, report))
		return -EBADMSG;
	return r;
}

void guest_terminate(const struct sandbox *sandbox)
{
	OWNED_PEER_FD int channel = socket_open_channel(sandbox->guest.control, clock_now());

	frame_send(channel, sandbox->guest.version, GUEST_TERMINATE, NULL, NULL, clock_now());
}

int guest_receive_news(const struct sandbox *sandbox, struct arena *arena, int64_t deadline,
		       struct exit_report *report, struct main_state *state)
{
	struct frame frame;
	int r = frame_receive(sandbox->guest.control, arena,
			      sandbox->is_kept_run ? MAX_KEPT_NEWS : MAX_NEWS, false, deadline,
			      &frame);

	if (r == 0 && FRAME_READ(&frame, GUEST_VERSION, GUEST_STATE, main_state_wire, state))
		return GUEST_STATE;
	if (r == 0 &&
	    ((frame.type != GUEST_EXIT && frame.type != GUEST_ENDED) ||
	     !FRAME_READ(&frame, sandbox->guest.version, frame.type, guest_wire_report, report)))
		return -EBADMSG;
	return r < 0 ? r : frame.type;
}
