/* Each takes the words after its name, and returns the exit status. */
#pragma once

#include "launcher/options/args.h"

subcommand run_main, start_main, exec_main, stop_main, ps_main;
subcommand jobs_main, logs_main, wait_main, attach_main, kill_main;
subcommand forward_main, cp_main, stats_main;
subcommand refusals_main, allow_main, revoke_main;
subcommand agent_main, ssh_config_main;
subcommand term_main, metrics_main, status_main, doctor_main;
subcommand explain_main, policy_main, workspace_main, draft_main, allocation_main;
subcommand save_main, build_main, images_main, rmi_main;
subcommand volume_main, network_main, container_main;

/* list.c: for --owner. Ends the process if there is no such user. */
uint32_t owner_uid(const char *user);
