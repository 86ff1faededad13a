/* A sandbox's life once it is made, and its end. */
#pragma once

#include "broker/sandbox/sandbox.h"
#include "model/command.h"
#include "model/problem.h"

/* Judges it, and a command for it, by the policy in force now, which may shorten its deadlines. */
MUST_USE bool watcher_judge(struct sandbox *sandbox, const struct command *command,
			    struct problem *problem);

/* The same, as if its owner had only these groups. */
MUST_USE bool watcher_judge_owner(struct sandbox *sandbox, const struct caller *owner,
				  struct problem *problem);

/* Makes it ready, and hands it to a thread of its own. */
void watcher_start(struct sandbox *sandbox);
/*
 * The same on this thread, which holds it. Once it is torn down, this releases it and returns NULL.
 */
void *watcher_here(void *held);

/*
 * For the owning thread, once it is ending. One whose start never reached the log gets no stop
 * record.
 */
void watcher_tear_down(struct sandbox *sandbox);
