/* One command, as the files that start, steer and reap commands share it. */
#pragma once

#include "guest/job.h"
#include "guest/shell.h"

enum stage {
	AWAITING_COMMAND,
	AWAITING_LOGIN,
	HELD,
	RUNNING,
	ANSWERING,
	KILLING,
	PAUSING, /* before a restart */
	DELIVERING,
	DRAINING
};

struct run {
	struct run *next;
	struct arena arena;
	enum stage stage;
	int channel;
	size_t watched_at; /* 0 until it has been in a poll list */
	struct guest_command request;
	struct streams streams;
	struct shell_run *shell;
	struct job *job;
	struct builtin *builtin;
	bool login, is_tunnel, restarting;
	pid_t pid;    /* 0 once reaped */
	pid_t leader; /* the same, but it stays while it is being killed */
	uint64_t tag;
	int64_t times_out, kill_at; /* the second is never the later */
	int ended_by;		    /* the signal that the launcher passed on to end it */
	struct limit_hits hits;
	struct exit_report report;
};

/* runs.c */
extern struct run *runs;
extern bool runs_are_terminating;

struct run *run_new(int channel);
void run_start(struct run *run);
/* False if it could not. The caller then finishes it. */
bool run_launch(struct run *run);
void run_finish(struct run *run);
void run_pass_signal(struct run *run, int number);
bool runs_is_no_tunnel(uint64_t tag);
/* Those that the launcher has yet to read, and one for each tunnel that is at work. */
uint64_t runs_bytes_in_tunnels(void);
struct run *run_of(const struct job *job);

/* supervision.c */
extern struct main_state main_state;

int supervision_stop_signal(void);
/* Asks the sandbox's processes to end. */
void supervision_terminate(void);
/* This command is not to start again. */
void supervision_give_up(struct run *run);
void supervision_note_start(const struct run *run);
/* False unless this command is between an end and its next start. */
bool supervision_advance(struct run *run, bool due);
/* False if the state is still to be told. */
bool supervision_tell(int control);

/* health.c */
void health_begin(const struct run *main_run);
int64_t health_deadline(void);
void health_advance(void);
/* For the end of any command. */
void health_note_end(const struct run *run);

/* reaping.c */
void reap(void);
/* After the process limit was hit: ends what a finished command left, if it is or was the bulk. */
bool reclaim_processes(void);
/* Whether the command with this tag has not ended yet. */
bool tag_is_live(uint64_t tag);
