/* One process's sandboxes for work on images: one at a time, and none left when it ends. */
#pragma once

#include "ipc/launcher.h"
#include "launcher/build/recipe.h"

struct runner {
	struct view view;
	const struct profile *profile;
	struct request like; /* the profile, the network and the limits that were asked for */
	variables forwarded;
	bool ignores_cache;
	enum error failure; /* the code for a command that fails */
	int log;	    /* where commands' output is kept until one fails, or -1 to show it */
	const volatile size_t *company; /* how many processes share our stderr; or NULL */

	pid_t opener;
	const char *names[2]; /* in turns; the first is the one in use */
	int stopping;	      /* the request that is stopping the other, or -1 */
	bool has_room_for_two;
};

/* What a sandbox has beside its image. */
struct outfit {
	enum { OUTFIT_ANY_NETWORK, OUTFIT_ONLINE, OUTFIT_OFFLINE } network;
	mount_list volumes;
};

struct task {
	struct command command;
	const int *input, *output; /* files, or NULL */
	struct protection secrets; /* that the input holds */
};

/* All of these end the process on failure. */

/* Finds the profile, which must allow own images. */
void runner_prepare(struct runner *runner, struct request like);
/* The same for a command that has no options for its sandboxes. */
void runner_prepare_plain(struct runner *runner);
/* Before a process starts its first sandbox. Another call does nothing. */
void runner_open(struct runner *runner);
void runner_start(struct runner *runner, const struct step *step,
		  const struct start_image *start_image, struct outfit outfit);
/* It only begins that, since the engine takes as long to remove one as to start the next. */
void runner_stop(struct runner *runner);
void runner_await_stop(struct runner *runner);
/* If the command fails, so does the step. */
void runner_run(struct runner *runner, const struct step *step, struct task task);
/* Returns a stream of those files of the sandbox's. */
int runner_gather(struct runner *runner, const struct step *step, struct selection selection);
/* One of the guest's words, with these after it. */
struct task runner_guest_task(const char *word, strings more);
/* Has the broker refuse and record what no step may be given, before any runs. */
void runner_check_values(struct runner *runner, const struct start_image *start_image,
			 variables env, pairs arguments);
/* Ends the process with a refusal of the broker's, and the line that led to it. */
_Noreturn void runner_refuse(size_t line, const struct problem *problem);
