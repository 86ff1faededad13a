/*
 * The conversation between the broker and a guest. The guest dials the control socket and says
 * hello. Each command then gets a channel of its own, passed over that socket.
 *
 * A guest outlives upgrades, so the broker speaks to each in the version of its hello:
 *   1  the guest times only detached commands, and knows the flags up to COMMAND_SHELL.
 *   3  it times every command, says which flags it knows, keeps jobs and tells their ends, counts
 *      what was used, takes GUEST_TERMINATE, and says GUEST_ENDED whenever it ends.
 *   4  a command's settings are typed fields, where version 3 has pairs of texts. It no longer
 *      binds the proxy's listeners. It looks after its main job, and tells that job's state.
 */
#pragma once

#include "common/frame.h"
#include "model/command.h"

#define GUEST_VERSION 4
#define GUEST_FIRST_WITH_JOBS 3
#define GUEST_LAST_WITH_LISTENERS 3
#define MAX_JOBS 1024

/* Those from GUEST_BEGIN on, and GUEST_SETUP, go only to a guest that this broker has started. */
enum guest_frame {
	GUEST_STREAMS = 10, /* from the guest, on a channel: descriptors only */
	GUEST_EXIT,    /* from the guest, on a channel; for a job's end, on the control socket */
	GUEST_HELLO,   /* from the guest */
	GUEST_ENDED,   /* from the guest, last: the main job's status and the tail of its output */
	GUEST_SETUP,   /* from the broker, once: the image's variables, as pairs. On `proxy`, with a
			  descriptor of the table of the proxy's connections */
	GUEST_COMMAND, /* from the broker, on a channel: struct guest_command */
	GUEST_KILL,    /* from the broker, on a channel: no body */
	GUEST_LISTEN,  /* guest_network.h has it */
	GUEST_TERMINATE, /* from the broker, on a channel: no body. Asks the processes to end */
	GUEST_BEGIN,	 /* from the broker, once, on a channel: struct guest_begin */
	GUEST_CHECK, /* on a channel, before that: no body. The guest repeats it if its mounts are
			in place */
	GUEST_OPEN,  /* on a channel, before that: a path. The guest repeats it with a descriptor */
	GUEST_WHO,   /* on a channel, before that: NAME|UID[:GROUP]. Back, struct guest_ids if it is
			known */
	GUEST_STATE, /* from the guest, whenever it changes: struct main_state */
};

/* As the sandbox sees them. */
struct guest_ids {
	uint32_t uid, gid;
};

/* It can be believed only from a guest that has not run a command yet. */
struct hello {
	uint8_t version;      /* of the frame; set it before the codec runs */
	uint32_t known_flags; /* of enum command_flag */
	uint32_t jobs;	      /* whose ends it has yet to tell, without the main one */
	uint64_t idle;	      /* since its last command or job */
	const char *error;    /* why it could not confine itself, or empty */
	const char *data_device, *data_path; /* the engine's data root, by its mountinfo */
};

/* What the request that takes the sandbox has asked for. A spare waits for this. */
struct guest_begin {
	pairs env; /* for every command */
	const char *workdir;
	uint64_t lifetime;
	const char *user; /* these are from `struct spec_options` */
	pairs hosts;
	link_list links;
	ulimit_list ulimits;
	bool is_build_step, is_kept;
	bool has_data; /* that outlasts it */
	struct supervision supervision;
};

struct guest_command {
	uint8_t version;	/* of the frame; set it before the codec runs */
	struct command command; /* every variable in it becomes part of an environment */
	/* For a job: the record of its request, which the report of its end repeats. */
	uint64_t request_seq, request_pid;
	bool is_last; /* the sandbox ends with it */
};

static inline bool guest_version_is_known(uint8_t version)
{
	return version == 1 || version == 3 || version == GUEST_VERSION;
}

void guest_wire_hello(struct wire *wire, struct hello *hello);
void guest_wire_ids(struct wire *wire, struct guest_ids *ids);
void guest_wire_begin(struct wire *wire, struct guest_begin *begin);
/* Versions before GUEST_VERSION can only be written. */
void guest_wire_command(struct wire *wire, struct guest_command *message);
void guest_wire_report(struct wire *wire, struct exit_report *report);
