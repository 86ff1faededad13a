/* One command, as runs.c, run_control.c and reaping.c share it. */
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

/* False if it could not. The caller then finishes it. */
bool run_launch(struct run *run);
void run_finish(struct run *run);
void run_pass_signal(struct run *run, int number);
bool runs_is_no_tunnel(uint64_t tag);
/* Those that the launcher has yet to read, and one for each tunnel that is at work. */
uint64_t runs_bytes_in_tunnels(void);
struct run *run_of(const struct job *job);

/* reaping.c */
void reap(void);
/* After the process limit was hit: ends what a finished command left, if it is or was the bulk. */
bool reclaim_processes(void);
/* Whether the command with this tag has not ended yet. */
bool tag_is_live(uint64_t tag);
