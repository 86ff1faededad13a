/* Requests that a sandbox's guest answers itself: its jobs, and what it uses. */
#pragma once

#include "ipc/builtin.h"
#include "launcher/base/program.h"
#include "launcher/requests/submit.h"

struct request builtin_request(const char *sandbox, const char *const *words);
/* Makes a problem of a builtin's own failure. */
MUST_USE bool builtin_succeeded(const struct request *request, struct outcome *outcome);
/* With `answer`, that gets what it prints. Otherwise our own streams do. */
MUST_USE bool builtin_run(const char *sandbox, const char *const *words, char **answer,
			  struct outcome *outcome);
/* Of an answer's lines, split at `divider`. The last field takes the rest. */
typedef LIST(strings) builtin_rows;
builtin_rows builtin_split(char *answer, const char *divider, size_t fields);

uint64_t builtin_number(const char *text);

struct log_options {
	bool follow, with_times;
	const char *tail;     /* a count of lines, or NULL for all */
	int64_t since, until; /* on the wall clock, or 0 */
	bool is_lossless;     /* the job waits for this reader */
};

struct job_info {
	const char *name, *state, *command;
	uint32_t status, pid;
	int64_t duration;
	bool tty, has_ended;
};
typedef LIST(struct job_info) job_infos;

/* Before the request, or during it. */
bool sandbox_has_gone(const struct problem *problem);

/*
 * An empty `job` is the main one, or else the latest. These three also know one whose sandbox has
 * gone.
 */
MUST_USE bool job_list(const char *sandbox, job_infos *list, struct problem *problem);
/* This and the next also name what the proxy has refused since the job began. */
MUST_USE bool job_logs(const char *sandbox, const char *job, struct log_options options,
		       struct outcome *outcome);
/* It goes on through a restart of the broker. */
MUST_USE bool job_wait(const char *sandbox, const char *job, uint32_t *status,
		       struct problem *problem);

struct attachment {
	bool input, replay, begin, signals;
	bool input_once;     /* the job's input ends with ours */
	void (*begun)(void); /* or NULL. From then on, no output is missed */
};

MUST_USE bool job_attach(const char *sandbox, const char *job, struct attachment how,
			 struct outcome *outcome);
/* By name, with or without SIG, or by number. Ends the process for any other. */
const char *signal_number(const char *name);

struct tmpfs_use {
	const char *path;
	uint64_t used, size;
};

struct sandbox_stats {
	uint64_t cpus, cpu_time, memory, peak_memory, pids; /* in the units of the limits */
	LIST(struct tmpfs_use)
	tmpfs;
};

MUST_USE bool sandbox_stats(const char *sandbox, struct sandbox_stats *stats,
			    struct problem *problem);
