/* Checks a request, sends it, and sees its command through. */
#pragma once

#include "ipc/launcher.h"
#include "launcher/streams/relay.h"
#include "model/refusal.h"

struct outcome {
	struct sandbox_info sandbox; /* of run and start */
	const char *asked_of;	     /* of exec: the sandbox's name */
	struct exit_report report;
	refused_list refused; /* by the proxy, while it ran */
	strings notes;	      /* from the sandbox's guard */
	uint64_t timeout;     /* that was in force, if we know it */
	bool timeout_is_longest;
	struct problem problem;
};

extern bool warn_of_dropped_variables;
/* For `run`: a sandbox is followed by spares like it, if its profile has any. */
extern bool submit_leaves_spares;
/* Called once a new sandbox runs, before any of its output is read; or NULL. */
extern void (*submit_on_sandbox)(const struct sandbox_info *sandbox);

/* The connection to a new sandbox's guard, which gets its lease; or -1. */
extern int submit_guard;

/*
 * `view` may be NULL for a request that has no variables. A value that the policy would not let
 * through never leaves this process: the request goes without, and the broker records the denial.
 */
MUST_USE bool submit_request(const struct request *request, const struct view *view,
			     const struct output_tap *tap, struct outcome *outcome);

/*
 * A copy, in which those are credentials that the profile lets through unlisted, and whose values
 * look secret. `profile` may be NULL.
 */
variables variables_by_their_look(const struct profile *profile, variables env);

/* The caller's values of the profile's held credentials: those in the request, and in the shell. */
pairs held_values_of_caller(const struct profile *profile, const struct request *request);

/* As this command line spells it. */
extern const char *pids_option;
/*
 * What the caller should know about how the command ended. With `quiet`, of a success only what was
 * refused.
 */
strings outcome_remarks(const struct outcome *outcome, bool quiet);
