/* A job is a command that nobody waits for. We keep its output and its status, and tell its end. */
#pragma once

#include "guest/guest.h"
#include "ipc/builtin.h"

/* job_output.c: the latest of what it wrote. A place is a count of all its bytes before it. */
struct stamp {
	uint64_t offset : 16; /* in its piece */
	int64_t time : 48;    /* on the wall clock, of the lines that begin from there on */
};

struct piece {
	uint64_t at;
	char *data;
	uint32_t size;
	uint8_t stream; /* 0 for stdout, 1 for stderr */
	uint16_t stamp_count;
	struct stamp *stamps; /* the first is at the piece's start */
};

struct output {
	struct piece *pieces;
	size_t count, memory;
	uint64_t first, end;
};

size_t output_room(void);
/* Drops the oldest to make room, but nothing from `keep_from` on. */
void output_add(struct output *output, uint8_t stream, const char *data, size_t size,
		uint64_t keep_from);
/* What follows a place that is kept, as far as one stream goes. */
struct piece output_from(const struct output *output, uint64_t at);
/* When the line that begins at this place was written. */
int64_t output_time(const struct output *output, uint64_t at);
/* Where the first line begins that was written at this time or later. */
uint64_t output_since(const struct output *output, int64_t time);
/* Where its last lines begin. */
uint64_t output_tail(const struct output *output, uint64_t lines);
/* As builtin.h describes them. */
const char *output_for_report(struct arena *arena, const struct output *output, const char *facts);
void output_free(struct output *output);

/* jobs.c */
enum job_state { JOB_HELD, JOB_LIVE, JOB_OVER };

/* A follower for whom the job's writes wait. */
struct lossless {
	struct lossless *next;
	const uint64_t *at; /* its place */
};

struct job {
	struct job *next; /* the oldest first */
	char name[MAX_NAME_LENGTH + 1], command[256];
	enum job_state state;
	uint32_t flags;
	pid_t pid;
	uint64_t tag;
	int64_t began, ended;
	struct exit_report report;
	bool owes_news; /* the broker has yet to hear of its end */

	int outputs[2], input;
	size_t watched_at;
	struct output output;
	unsigned followers;
	struct lossless *lossless;
};

extern struct job *jobs;

/* NULL with `report` filled in. */
struct job *job_new(const struct guest_command *message, struct exit_report *report);
/* For each start: fills in `stdio`. */
MUST_USE bool job_open_streams(struct job *job, const struct command *command,
			       struct streams *streams);
void job_end(struct job *job, const struct exit_report *report);
/* One that never ran, and that the broker knows as such. */
void job_disown(struct job *job);
/* The one that the sandbox exists for, or NULL. */
struct job *job_main(void);
/* For "", the main one, or else the latest. NULL if there is none. */
struct job *job_named(const char *name);

void jobs_watch(struct arena *arena, poll_list *watched);
void jobs_advance(const struct pollfd *watched);
/* Those that the broker counts. */
uint32_t jobs_owed(void);
/* False if some ends are still to be told. */
bool jobs_tell(int control);

/* runs.c: what builtins do to a job's processes. */
void runs_signal(const struct job *job, int number);
/* With a signal, a moment, and then every descendant. */
void runs_end(const struct job *job);
/* Of a job that was held. False with `report` filled in. */
bool runs_begin(const struct job *job, struct exit_report *report);
void runs_restart(const struct job *job, int64_t grace);
bool runs_is_restarting(const struct job *job);

/* builtins.c: a builtin, until its answer has gone out. */
struct builtin;

/* Takes over `stdio`. */
struct builtin *builtin_new(struct arena *arena, const struct command *command, int stdio[3]);
void builtin_watch(const struct builtin *builtin, struct arena *arena, poll_list *watched,
		   int64_t *deadline);
/* Never waits. True once it is done, with `report` filled in. */
bool builtin_advance(struct builtin *builtin, struct exit_report *report);
/* True if it passed the signal to its job, and goes on. */
bool builtin_signal(struct builtin *builtin, int number);
void builtin_resize(struct builtin *builtin, uint16_t rows, uint16_t columns);
void builtin_free(struct builtin *builtin);
