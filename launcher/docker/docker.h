/* Docker's command line. It makes the same requests as any other caller. */
#pragma once

#include "launcher/base/launcher.h"
#include "launcher/base/routes.h"
#include "launcher/docker/template.h"
#include "launcher/options/args.h"
#include "launcher/requests/builtins.h"
#include "launcher/requests/own_client.h"

int docker_main(char **words);

subcommand docker_run, docker_exec, docker_cp, docker_ps, docker_inspect, docker_image_inspect,
	docker_pull;
subcommand docker_stop, docker_kill, docker_rm, docker_start, docker_version, docker_info;
subcommand docker_create, docker_restart, docker_attach, docker_logs, docker_wait, docker_port,
	docker_stats, docker_top, docker_images, docker_events;
subcommand docker_build, docker_commit, docker_tag, docker_rmi;

/* Ends the process, naming the option. */
_Noreturn void docker_refuse(const char *option, const char *why);
/* For an option that the command does not have, with advice if it is one of Docker's. */
_Noreturn void docker_reject(const struct args *args);
/* These end the process unless it may be supported. */
void docker_check_command(const char *word);
void docker_check_platform(const char *platform);
const struct profile *docker_profile(const struct view *view);
const char *docker_time(int64_t milliseconds);
/* False with `problem` set, if it is not on this machine or not allowed. */
bool docker_has_image(const char *name, struct problem *problem);

/* By name, or by any unique start of its id, as in Docker. NULL if there is none. */
const struct sandbox_info *container_named(sandbox_infos all, const char *name);
/* Harnesses run a command again when they see these words, so they mean this and nothing else. */
int container_missing(const char *name);
/* Runs a command in a container. Returns Docker's exit status. */
int container_exec(struct request *request, const char *user);
/* As the broker can find it. It knows names, and ids of 12 digits or more. */
const char *container_id(const char *typed);
/* Says what there is to say of a command's end, and returns its status. */
int container_conclude(const struct outcome *outcome);
int container_attach(const char *name, struct attachment how);
/* Reads the options of stop and restart. */
uint64_t container_grace(struct args *args);

/* created.c */
void created_hold(struct request *request, const struct profile *profile);
bool created_is_held(const struct spec_options *options);
void created_forget(const struct spec_options *options);

/*
 * filters.c. Each key ends with '='. As in Docker, every label must match, and of each other kind
 * any one.
 */
typedef bool filter_test(const void *context, size_t kind, const char *value);

void filters_check(strings filters, const char *const *keys, const char *advice);
bool filters_pass(strings filters, const char *const *keys, filter_test *meets,
		  const void *context);
json *container_labels(const struct sandbox_info *info);
bool container_has_label(const struct sandbox_info *info, const char *wanted);

/* env.c: -e and --env-file, by Docker's rules. */
struct docker_env {
	strings files;
	variables given;
};

bool docker_env_option(struct args *args, struct docker_env *env);
variables docker_env_resolve(const struct docker_env *env);
