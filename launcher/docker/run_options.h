/* `docker run`'s options: each is honoured, narrowed or refused. */
#pragma once

#include "launcher/docker/docker.h"
#include "launcher/docker/extras.h"
#include "launcher/options/mounts.h"
#include "launcher/options/supervision.h"

struct docker_run {
	struct request request;
	struct view view;
	struct docker_env env;
	struct mount_options mounts;
	struct supervision_options supervision;
	const char *user, *memory_swap;
	const char *limits[LIMIT_COUNT], *shm_size;
	strings added, dropped, tmpfs, hosts, labels, aliases;
	const char *cidfile;
	unsigned attached; /* a bit for each descriptor that -a names */
	bool detach, interactive, tty, passes_signals, never_pulls, removes;
	bool is_from_api;
	struct extras extras;
};

struct run_option {
	const char *name;
	char letter;
	void (*take)(struct docker_run *run, char *text);
};

/* run_settings.c. It ends with an empty one. */
extern const struct run_option run_settings[];
void docker_narrowed(struct spec_request *spec, const char *text);

struct docker_run docker_run_parse(struct args *args);
/* The same in steps, for another reader: each option is one with a `struct run_option`. */
struct docker_run docker_run_new(void);
void docker_run_take(struct docker_run *run, const char *option, const char *text);
/* With no name, it is anonymous. */
void docker_run_add_volume(struct docker_run *run, const char *name, const char *target,
			   bool read_only);
void docker_run_finish(struct docker_run *run);

/*
 * making.c. If the command is then `held_back`, it waits for a start or an attachment. Ends the
 * process on failure.
 */
struct outcome container_make(struct docker_run *run, bool is_only_created);

/*
 * Fills in the request, cutting it down to the profile. Notes each cut in `spec.narrowed`.
 * `settings` are the image's, or NULL.
 */
void docker_run_fit(struct docker_run *run, const struct caller *caller,
		    const struct profile *profile, json *settings);
/* False if --user names neither the caller nor root. */
bool docker_identity_for(const char *user, const struct caller *caller, enum identity *identity);
