/* A builtin that is under way, for the files that have its steps. */
#pragma once

#include "guest/job.h"

struct builtin {
	struct arena *arena;
	strings words;
	int stdio[3];
	struct exit_report report;

	/* Called until it has answered true, whenever the text so far has gone out. */
	bool (*step)(struct builtin *builtin);
	bool done;
	int64_t wake_at, last_progress;
	const char *text;
	int text_to, blocked_on;

	struct job *job;
	uint64_t at, until;	  /* places in its output */
	struct lossless lossless; /* in the job's list, if it has a place */
	int64_t last_moment;	  /* of the output that is wanted, on the wall clock */
	uint64_t cpu_before;
	bool tells_of_job, with_times, line_has_time[2]; /* for stdout and stderr */

	char pending[16 * KIB]; /* an attachment's input, or pieces of the logs */
	size_t pending_size;
	bool saw_detach_first;
};

/* What follows it among the words after the job's name, or NULL. */
const char *builtin_option(const struct builtin *builtin, const char *prefix);
/* How much went. A reader who has gone ends the builtin. */
size_t builtin_put(struct builtin *builtin, int fd, const char *data, size_t size);
/* Moves on to what the job still has, and returns a line that says what that skips; or NULL. */
const char *builtin_pass_gap(struct builtin *builtin);
/* Of size 0 if there is none yet. */
struct piece builtin_next_piece(const struct builtin *builtin);
void builtin_hold_writes(struct builtin *builtin);
void builtin_drop_pending(struct builtin *builtin, size_t size);

/* The first step of BUILTIN_LOGS. */
bool builtin_logs(struct builtin *builtin);
