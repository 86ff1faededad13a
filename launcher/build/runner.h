/* The sandboxes of a build: each for one step, and none left when the build ends. */
#pragma once

#include "ipc/launcher.h"
#include "launcher/build/recipe.h"

struct runner {
	struct view view;
	const struct profile *profile;
	struct request like; /* the profile, the network and the limits that were asked for */
	variables forwarded;
	struct protection copied; /* the secrets that the next command's input holds */
	int log; /* where commands' output is kept until one fails, or -1 to show it */

	const char *names[2]; /* in turns; the first is the one in use */
	int stopping;	      /* the request that is stopping the other, or -1 */
	bool has_room_for_two;
};

void runner_open(struct runner *runner);
/* These end the process on failure. */
void runner_start(struct runner *runner, const struct step *step,
		  const struct start_image *start_image, bool online);
/* It only begins that, since the engine takes as long to remove one as to start the next. */
void runner_stop(struct runner *runner);
void runner_await_stop(struct runner *runner);
/* `input` and `output` are descriptors, or -1. If the command fails, so does the step. */
void runner_run(struct runner *runner, const struct step *step, struct command command, int input,
		int output);
/* Has the broker refuse and record what no step may be given, before any runs. */
void runner_check_values(struct runner *runner, const struct start_image *start_image,
			 pairs arguments);
/* Ends the process with a refusal of the broker's, and the line that led to it. */
_Noreturn void runner_refuse(size_t line, const struct problem *problem);
