/* Each takes the words after its name, and returns the exit status. */
#pragma once

#include "launcher/args.h"

typedef int subcommand(struct args *args);

struct command_entry {
	const char *name;
	subcommand *run;
};

/* Runs the entry that the next word names. The table ends with an empty one. */
int dispatch(struct args *args, const struct command_entry *table);

subcommand run_main, start_main, exec_main, stop_main, ps_main;
subcommand term_main, status_main, doctor_main;
subcommand audit_main, explain_main, policy_main, workspace_main;
