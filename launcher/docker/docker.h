/* Docker's command line. It makes the same requests as any other caller. */
#pragma once

#include "launcher/base/launcher.h"
#include "launcher/base/routes.h"
#include "launcher/docker/containers.h"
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
subcommand docker_volume, docker_network, docker_rename;

/* Ends the process, naming the option. */
_Noreturn void docker_refuse(const char *option, const char *why);
/* For an option that the command does not have, with advice if it is one of Docker's. */
_Noreturn void docker_reject(const struct args *args);
/* What to do without this option of Docker's, or NULL. */
const char *docker_advice_for(const char *option);
/* These end the process unless it may be supported. */
void docker_check_command(const char *word);
void docker_check_platform(const char *platform);
const struct profile *docker_profile(const struct view *view);
/* As `docker info` has it. */
json *docker_info_object(void);
const char *docker_time(int64_t milliseconds);
const char *decimal_size(uint64_t bytes);
/* False with `problem` set, if it is not on this machine or not allowed. */
bool docker_has_image(const char *name, struct problem *problem);

static inline uint32_t stream_flags(bool interactive, bool tty)
{
	return (interactive ? COMMAND_STDIN : 0U) | (tty ? COMMAND_TTY : 0U);
}

/* Runs a command in a container. Returns Docker's exit status. */
int container_exec(struct request *request, const char *user);
/* Says what there is to say of a command's end, and returns its status. */
int container_conclude(const struct outcome *outcome);
int container_attach(const char *name, struct attachment how);
/* Reads the options of stop and restart. Returns the seconds as they were typed, or NULL. */
const char *container_grace_option(struct args *args);
uint64_t container_grace(const struct container *container, const char *seconds);

/* As job_logs, with a kept container's earlier runs. */
MUST_USE bool container_logs(const char *name, struct log_options options, struct outcome *outcome);

/* stop.c. The first two are quiet about one that has ended. */
void container_end(const struct container *container, uint64_t grace);
bool container_signal(const char *name, const char *number);
MUST_USE bool container_remove(const struct container *container, bool force, bool with_volumes);

/* start.c. These end the process on failure. */

/* Makes the command of one that is created or stopped ready to begin. */
void container_prepare(const struct container *container);
/* And begins it. The outcome says whether it could be run. */
struct outcome container_start(const struct container *container);
/*
 * If it is set, a first start is patient, and this is called when it begins to wait for a reader.
 */
extern void (*container_on_patient_start)(const char *data, size_t size);
/*
 * To attach to a stopped container's next run: the first returns at once, and the second when that
 * run waits, or false if the container has gone. It begins when the descriptor is closed.
 */
int container_book_next_run(const char *id);
bool container_await_next_run(const char *id, int booking);

/* names.c. These end the process on failure. */
/* With the words that Docker's clients know. */
void container_check_name(containers all, const char *name);
void container_rename(containers all, const struct container *container, const char *name);

/* ps.c */
containers containers_filtered(containers all, strings filters, bool with_stopped, size_t most);
const char *container_status(const struct container *container);

/* usage.c: a row of TOP_TITLES for each process. False if it does not run. */
#define TOP_TITLES "UID", "PID", "PPID", "RSS", "TIME", "CMD"
bool container_processes(const char *name, builtin_rows *processes);

/* events.c: calls `begun`, and then `tell` with each one, until stdout's reader goes. */
void events_follow(strings filters, void (*begun)(void), void (*tell)(json *event));

/* copy.c: runs a command of the guest's that copies at `path`, as the user that Docker would. */
int container_copy(const struct container *container, const char *sandbox, const char *path,
		   struct request *request);

/*
 * images.c: those on this machine that the profile allows, and the caller's own; a row for each
 * name.
 */
listed_images docker_images_list(strings patterns);

/* build.c */
const char *docker_build_network(const char *asked);
void docker_add_tag(const char *image, const char *name);

/* stopped.c. These end the process on failure. */

/* With `held`, its command waits for an attachment. */
struct outcome stopped_start(const struct container *container, bool held);
/* Puts what its description leaves out in the keyring, for as long as it may be started. */
void stopped_keep_values(const char *id, const struct profile *profile, pairs left_out);
/* The ID of a sandbox with the container's files, until stopped_leave. It may run, too. */
const char *stopped_visit(const struct container *container);
void stopped_leave(void);

/* resources.c */
const struct resource *resource_named(resources all, const char *name);
int resource_missing(enum resource_kind kind, const char *name);
resources resources_filtered(resources all, strings filters);
int resources_inspect(struct args *args, enum resource_kind kind, resources all,
		      json *(*describe)(const struct resource *resource));
int resources_remove(struct args *args, enum resource_kind kind);
int resources_prune(struct args *args, enum resource_kind kind);
/* Those that no container has. Returns the keys of those that went. */
strings resources_remove_unused(enum resource_kind kind, strings filters, bool named_too,
				bool *failed);
json *labels_object(pairs labels);
/* As a column has them. */
const char *labels_text(json *labels);
json *volume_object(const struct resource *volume);
json *network_object(const struct resource *network);

/* created.c */
void created_hold(struct request *request, const struct profile *profile);
bool created_is_held(const struct spec_options *options);
void created_forget(const struct spec_options *options);

/*
 * filters.c. Each key ends with '='. As in Docker, every label must match, and of each other kind
 * any one.
 */
typedef bool filter_test(const void *context, size_t kind, const char *value);

#define PRUNE_FILTERS "label=", "label!=", "until="

int64_t filter_moment(const char *text);
void filters_check(strings filters, const char *const *keys, const char *advice);
bool filters_pass(strings filters, const char *const *keys, filter_test *meets,
		  const void *context);
json *container_labels(const struct sandbox_info *info);
bool container_has_label(const struct sandbox_info *info, const char *wanted);
/* NAME or NAME=VALUE. */
bool labels_have(json *labels, const char *wanted);
bool name_matches(const char *name, const char *expression);

/* env.c: -e and --env-file, by Docker's rules. */
struct docker_env {
	strings files;
	variables given;
	bool is_whole; /* nothing is looked up for a name with no value */
};

bool docker_env_option(struct args *args, struct docker_env *env);
variables docker_env_resolve(const struct docker_env *env);
