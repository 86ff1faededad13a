/* A command and its end, in memory. The launcher's and the guest's codecs each carry them. */
#pragma once

#include "common/wire.h"
#include "model/spec.h"

/* Gangway's own paths in a sandbox. */
#define GUEST_DIR "/.gangway"
#define GUEST_PROGRAM GUEST_DIR "/init"
#define GUEST_RUN_DIR GUEST_DIR "/run"
/* Only with --docker: the broker, as this sandbox may use it, and the directory of the API's
 * server. */
#define GUEST_BROKER_NAME "broker.sock"
#define GUEST_BROKER GUEST_RUN_DIR "/" GUEST_BROKER_NAME
#define GUEST_API_NAME "api"
#define GUEST_API_DIR GUEST_RUN_DIR "/" GUEST_API_NAME
#define GUEST_API_PROGRAM "gangway-api-static"
#define GUEST_API_WORD "--inside"	    /* with the listening socket as descriptor 3 */
#define GUEST_DATA_MARKER GUEST_DIR "/data" /* an empty mount from among the engine's data */
#define GUEST_SOCKET_NAME "guest.sock"

/*
 * Set to "proxy" there. Where it stands in the set-up, the guest points clients at the proxy's
 * roots.
 */
#define NETWORK_VARIABLE "GANGWAY_NETWORK"

/* The guest's tool that serves one ssh connection on its stdio. It takes a user and a public key.
 */
#define GUEST_SSH_V1 "ssh-v1"

#define BUILTIN_FORWARD "forward"
#define BUILTIN_LINKS "links"

/* What a command asks of the guest. A guest says which of these it knows. */
enum command_flag {
	COMMAND_STDIN = 1,
	COMMAND_TTY = 2,
	COMMAND_MERGE = 4,   /* stdout and stderr share a pipe */
	COMMAND_DETACH = 8,  /* a job: no streams, and the answer comes once it has started */
	COMMAND_MAIN = 16,   /* detached, and the sandbox ends when it does */
	COMMAND_SHELL = 32,  /* argv is one text for the stateful shell */
	COMMAND_NEWS = 64,   /* the shell may tell more, as shell.h says; an older guest does not */
	COMMAND_UMASK = 128, /* it has `umask`; an older guest keeps its own */
	COMMAND_BUILTIN = 512, /* argv are words for the guest itself, as builtin.h says */
	COMMAND_FLAG_END = 1024,
};

struct command {
	strings argv;
	variables env;
	const char *workdir;
	const char *entrypoint; /* NULL for the image's, when a new sandbox runs it */
	uint64_t timeout;
	uint32_t flags, rows, columns, umask;

	/* Each of these is NULL unless it is given. */
	const char *job;	 /* the name of a detached command; "" for any */
	const char *user;	 /* NAME|UID[:GROUP], in a root sandbox */
	const char *linked_from; /* for a link's tunnel: the ID of the sandbox at its other end */
	bool held_back;		 /* the main job waits for BUILTIN_BEGIN */
	strings check;		 /* of the main job's health */
};

/* Whether it keeps its sandbox from being idle. */
bool command_is_activity(const struct command *command);

/*
 * A command's streams are the signal pipe, then a pty master or the pipes for stdout, stderr and
 * stdin. The launcher writes signal numbers and the bytes in builtin.h to the signal pipe. Once it
 * is closed, the guest ends the command, or, if that has exited, discards what its background jobs
 * write.
 */
enum { STREAM_SIGNALS, STREAM_OUTPUT };

static inline size_t command_stream_count(uint32_t flags)
{
	if (flags & COMMAND_DETACH)
		return 0;
	if (flags & COMMAND_TTY)
		return 2;
	return (flags & COMMAND_MERGE ? 2U : 3U) + (flags & COMMAND_STDIN ? 1U : 0U);
}

enum spawn_failure {
	SPAWN_OK,
	SPAWN_EXEC,
	SPAWN_WORKDIR,
	SPAWN_FORK,
	SPAWN_USER,
	SPAWN_FAILURE_COUNT
};

#define ERRNO_BOUND 4096
#define ERRNO_UNSENT ECONNABORTED
#define UNSENT_WORDS                                                                               \
	"the sandbox ended before all that it had sent was taken, so its connections were reset; " \
	"have the command wait for an answer, or the reader keep up"

struct exit_report {
	uint32_t status;
	enum spawn_failure failure; /* why it never ran */
	uint32_t error; /* and the errno; or with no failure, ERRNO_UNSENT or a builtin's own */
	bool timed_out, interrupted;
	bool hit_pids, hit_memory;
	bool reclaimed;	     /* background jobs were ended to get under the process limit */
	const char *cwd;     /* where the shell ended up */
	const char *subject; /* what could not be run or entered, or the shell's lost directory or
				news */

	/* For the record alone, and only where the guest counts them. */
	bool measured;
	uint64_t cpu_time, peak_memory;
	uint64_t request_seq, pid, duration; /* of its request; the guest gives a job's */
};

/* All of a launcher's report, and the start of a guest's. */
void command_wire_report(struct wire *wire, struct exit_report *report);
