#include "launcher/mcp/worker.h"

#include "launcher/base/launcher.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/uio.h>

#define GOES_ON "goes_on" /* in a result, from a worker that will take another call */
#define LARGEST_ORDER                                                                              \
	(32 * KIB) /* which its socket takes at once; a larger call gets a new worker */

/* A call for a worker that is kept. It is a copy of this process, so the address holds there. */
struct order {
	work *task;
	size_t size; /* of the arguments, which follow */
};

static int to_server = -1;
static struct worker kept;

/* None of the protocol's streams stays open here, so nothing but the server can write to them. */
static void become_worker(pid_t server, int channel, int output)
{
	int nothing = open("/dev/null", O_RDWR | O_CLOEXEC),
	    said = memfd_create("stderr", MFD_CLOEXEC);

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != server ||
	    dup2(nothing, STDIN_FILENO) < 0 ||
	    dup2(output >= 0 ? output : nothing, STDOUT_FILENO) < 0 ||
	    dup2(said, STDERR_FILENO) < 0)
		_exit(STATUS_REFUSED);
	to_server = channel;
}

static _Noreturn void serve(work *task, json *arguments, bool goes_on)
{
	/* What the server had stays, and all that a call adds is wiped after it. */
	static struct arena servers;
	static char text[LARGEST_ORDER];
	struct order order = { task };

	servers = *memory;
	*memory = (struct arena){ 0 };
	for (json_object_get(arguments);; arguments = json_parse(text, order.size)) {
		json *result = order.task(arguments);

		json_add_bool(result, GOES_ON, goes_on);
		worker_tell(result);
		json_object_put(arguments);
		arena_free(memory);
		if (!goes_on ||
		    recv(to_server, &order, sizeof order, MSG_WAITALL) != sizeof order ||
		    recv(to_server, text, order.size, MSG_WAITALL) != (ssize_t)order.size) {
			*memory = servers;
			_exit(0);
		}
	}
}

static bool hand_to_kept(work *task, json *arguments)
{
	struct order order = { task };
	const char *text =
		json_object_to_json_string_length(arguments, JSON_C_TO_STRING_PLAIN, &order.size);
	struct iovec parts[] = { { &order, sizeof order }, { (char *)text, order.size } };

	if (!kept.pid || !text || order.size > LARGEST_ORDER)
		return false;
	if (writev(kept.channel, parts, ARRAY_LEN(parts)) == (ssize_t)(sizeof order + order.size))
		return true;
	/* It has been killed. */
	kept.is_reusable = false;
	worker_release(&kept, 0);
	return false;
}

bool worker_start(struct worker *worker, bool wants_output, work *task, json *arguments)
{
	int channel[2] = { -1, -1 }, output[2] = { -1, -1 };
	pid_t server = getpid(), pid = -1;

	if (!wants_output && hand_to_kept(task, arguments)) {
		*worker = kept;
		worker->received.arena = &worker->arena;
		worker->is_reusable = false;
		kept.pid = 0;
		return true;
	}
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) == 0 &&
	    (!wants_output || pipe2(output, O_CLOEXEC) == 0))
		pid = fork();
	if (pid == 0) {
		become_worker(server, channel[1], output[1]);
		serve(task, arguments, !wants_output);
	}

	int error = errno;

	fd_drop(&channel[1]);
	fd_drop(&output[1]);
	*worker = (struct worker){ pid, channel[0], output[0] };
	if (pid < 0) {
		worker_release(worker, 0);
		errno = error;
		return false;
	}
	fcntl(worker->channel, F_SETFL, O_NONBLOCK);
	fcntl(worker->output, F_SETFL, O_NONBLOCK);
	worker->received = wire_writer(&worker->arena, 4 * KIB);
	return true;
}

void worker_watch(const struct worker *worker, struct arena *arena, watch_list *watched)
{
	if (!worker->pid)
		return;
	*PUSH(arena, *watched) = (struct pollfd){ worker->channel, POLLIN };
	*PUSH(arena, *watched) = (struct pollfd){ worker->output, POLLIN };
}

json *worker_next(struct worker *worker, bool *ended)
{
	static char buffer[64 * KIB];
	struct wire *received = &worker->received;

	*ended = false;
	for (size_t searched = 0;;) {
		const uint8_t *newline =
			memchr(received->data + searched, '\n', received->at - searched);

		if (newline) {
			size_t length = (size_t)(newline - received->data);
			json *value = json_parse((const char *)received->data, length);

			worker->is_reusable = json_member_bool(value, GOES_ON);
			if (value)
				json_object_object_del(value, GOES_ON);
			received->at -= length + 1;
			memmove(received->data, newline + 1, received->at);
			return value;
		}

		ssize_t n = read(worker->channel, buffer, sizeof buffer);

		if (n <= 0) {
			*ended = n == 0 || errno != EAGAIN;
			return NULL;
		}
		searched = received->at;
		wire_append(received, buffer, (size_t)n);
	}
}

void worker_release(struct worker *worker, int signal)
{
	if (!worker->pid)
		return;
	if (!signal && worker->is_reusable && !kept.pid && worker->arena.size < MIB) {
		kept = *worker;
		worker->pid = 0;
		return;
	}
	if (signal && worker->pid > 0)
		kill(worker->pid, signal);
	/* Later workers have a copy of this end, so closing it would not tell it. */
	shutdown(worker->channel, SHUT_RDWR);
	fd_drop(&worker->channel);
	fd_drop(&worker->output);
	arena_free(&worker->arena);
	worker->pid = 0;
}

void worker_tell(json *value)
{
	const char *line = format("%s\n", json_line(memory, value));

	fd_write_all(to_server, line, strlen(line));
	json_object_put(value);
}

strings worker_warnings(void)
{
	strings warnings = { 0 };

	if (lseek(STDERR_FILENO, 0, SEEK_CUR) <= 0 || lseek(STDERR_FILENO, 0, SEEK_SET) < 0)
		return warnings;

	char *said = arena_read(memory, STDERR_FILENO, MIB, &(size_t){ 0 });

	if (ftruncate(STDERR_FILENO, 0) == 0)
		lseek(STDERR_FILENO, 0, SEEK_SET);
	for (const char *line; (line = strsep(&said, "\n"));)
		if (text_after(line, "gangway: warning: "))
			strings_add(memory, &warnings, text_after(line, "gangway: "));
	return warnings;
}
