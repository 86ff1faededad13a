/* gangway-init's parts. */
#pragma once

#include "ipc/guest.h"
#include "transfer/tunnel.h"

#include <sys/resource.h>

/* A frame from the broker: a request of 4 MiB, and what the policy or the image adds to it. */
#define MAX_FROM_BROKER (16 * MIB)

/* main.c: the version of the conversation, which is the newest that both sides know. */

/* confine.c */
const char *confine_self(struct arena *arena, bool landlock); /* NULL, or what failed */
extern uint64_t tag_cookie;

/* processes.c: every process carries the tag of the command that it descends from. */
uint64_t tag_next(void);
int tag_self(uint64_t tag);
/* Whether any process with this tag is left, zombies included. */
bool tag_kill(uint64_t tag);

/* The same for every tag that `is_wanted` accepts. */
bool tag_kill_all(bool (*is_wanted)(uint64_t tag));
void tag_signal(uint64_t tag, int number);
bool process_is_asleep(pid_t pid);
/* The tag with the most processes, and how many it has. */
size_t tag_largest(uint64_t *tag);
/* The names of the programs that run under a tag which `is_wanted` accepts. */
strings tag_programs(struct arena *arena, bool (*is_wanted)(uint64_t tag), uint64_t just_ended);

/* limits.c: what the control group has counted. */
struct limit_hits {
	uint64_t pids, memory;
};

void limits_open(void);
struct limit_hits limits_read(void);
uint64_t limits_max_pids(void);
uint64_t limits_max_memory(void);

struct usage_counts {
	uint64_t cpu_microseconds, memory, peak_memory, pids;
};

struct usage_counts limits_usage(void);
/* While set, new processes are what an out-of-memory kill picks first. */
void limits_expendable(bool expendable);

/* usage.c */
const char *usage_stats(struct arena *arena, uint64_t cpu_before, int64_t milliseconds);
const char *usage_processes(struct arena *arena);

/* users.c */
struct spawn;

struct account {
	uid_t uid;
	gid_t gid;
	LIST(gid_t) groups;
	const char *home;
};

/* Whether the sandbox has SETUID. */
bool users_may_differ(void);
/* NAME|UID[:GROUP] */
MUST_USE bool users_look_up(struct arena *arena, const char *text, struct account *account);
/* Has a command run as this user, or for NULL as the sandbox's own. */
void users_choose(struct arena *arena, const char *text, struct spawn *spawn);
const char *users_name_of(struct arena *arena, uid_t uid);

/* environment.c: lists of "NAME=value". */
const char *environment_get(strings env, const char *name);
void environment_put(struct arena *arena, strings *env, const char *entry);
void environment_set(struct arena *arena, strings *env, const char *name, const char *value);
strings environment_copy(struct arena *arena, strings env);
const char *environment_name(struct arena *arena, const char *entry);

/* spawn.c */
struct passed_fd {
	int from, to;
};

struct spawn {
	strings argv, env;
	const char *workdir;
	int stdio[3];
	bool tty;
	LIST(struct passed_fd) extra;
	uint64_t tag;
	const struct account *account; /* or NULL for our own */
	mode_t umask;
	bool has_umask, is_helper;
	const char *unknown_user; /* that it was to run as; it then fails */
};

/* NULL if no file of that name can be run. */
const char *spawn_find_program(struct arena *arena, strings env, const char *name);
/* The process id, or -1 with `report` filled in. */
pid_t spawn_command(struct arena *arena, struct spawn *spawn, struct exit_report *report);

/* streams.c */
struct streams {
	int stdio[3];  /* the command's ends, until it has started */
	int output[2]; /* copies of the launcher's ends, so that a late writer gets no SIGPIPE */
	int signal_pipe;
};

void streams_init(struct streams *streams);
MUST_USE bool streams_open(struct streams *streams, const struct command *command,
			   struct fds *outward);
void streams_close_stdio(struct streams *streams);
void streams_close(struct streams *streams);

/* setup.c: what every command starts from. */
struct base {
	strings env;
	const char *workdir, *user; /* NULL until the sandbox has begun */
	uid_t uid;		    /* of that user */
	ulimit_list ulimits;
	bool is_kept, has_data, is_build_step;
	struct supervision supervision;
	int64_t end; /* of the sandbox */
};
extern struct base base;

#define LIFETIME_SLACK (2 * SECOND) /* a broker that is there ends us first, and records why */
#define LONGEST_WAIT (10 * MINUTE)  /* for each part of the set-up */

void base_set_up(pairs image_variables);
/* False if the frame is not about the set-up. */
bool base_answer(int channel, struct frame *frame);
const char *base_resolve_directory(struct arena *arena, const char *directory, const char *from);

/* home.c: gives the sandbox's own user the places that it needs, and returns its HOME. */
const char *home_prepare(struct arena *arena, const struct account *account, const char *home);
/* Makes it if it is missing, and then as that user's. `account` may be NULL. */
void home_make_directory(const char *path, mode_t mode, const struct account *account);

/* network.c: the network `proxy`. */
void network_add_variables(struct arena *arena, strings *env);
bool network_is_git_prompt(const char *text);
int network_askpass_main(const char *prompt);

/* files.c: the file tools of `gangway mcp`. Each runs as a command of its own. */
bool files_is_tool(strings argv);
bool files_is_relative(strings argv); /* such a path must not lead into another directory */
int files_main(strings argv);

/* images.c: the exit status, or -1 if these are not its words. */
int images_main(int argc, char **argv);
/* tools/ssh.c. As for those, -1 if the words name neither of its tools. */
int ssh_main(int argc, char **argv);

/* changes.c: for GUEST_APPLY. */
int changes_apply(const char *from, uint64_t measured);

/* placing.c */
int placing_main(const char *destination, const char *owner, const char *mode);
int placing_directories_main(strings words);
int placing_extract_main(const char *directory, bool keeps_kinds);
int placing_layer_main(void);
/* For a mount: the one source becomes `target`. */
int placing_loan_main(const char *target);
/* NAME|UID[:GROUP], or empty for root. It ends the process if the image has none. */
struct account placing_owner_named(const char *text);

/* trees.c. These two leave every mount where it is, and end the process on failure. */
void trees_remove(const char *path);
void trees_empty(const char *directory);
/* Moves what a directory holds into another, which gets its owner, mode and times. */
void trees_move(const char *from, const char *to);
bool trees_is_mount(const char *path);

/* loans.c: for GUEST_LEND, GUEST_BEGIN_CACHE and GUEST_TAKE_BACK. */
int loans_begin_cache_main(strings words);
int loans_lend_main(strings words);
int loans_take_back_main(void);

/* step.c: for GUEST_STEP. */
_Noreturn void step_main(char **words);

/* hidden.c: what a build has put where sandboxes have a tmpfs. */
int hidden_keep_main(void);
void hidden_restore(void);

/* export.c: for GUEST_DESCRIBE and GUEST_EXPORT. */
int export_main(const char *path, bool with_contents);

/* ports.c */
void ports_listen_for_links(link_list links, pairs hosts);
/* Fills in `spawn`, if these are the words of a builtin that opens a tunnel. */
bool ports_prepare(struct arena *arena, const struct command *command, struct spawn *spawn);
bool ports_is_tunnel(strings argv);
int ports_tunnel_main(strings argv);

/* docker.c. Without --docker, these do nothing. `account` may be NULL. */
void docker_begin(struct arena *arena, strings *env, const struct account *account);
/* Readable when docker_start_server is due; or -1. */
int docker_socket_to_watch(void);
void docker_start_server(void);
void docker_reaped(pid_t pid);
/* Whether this is the tag of the server and all that it starts. */
bool docker_has_tag(uint64_t tag);

/* delivery.c: once the sandbox's work is over. It ends every process but the tunnels. */
enum delivery { DELIVERY_UNDER_WAY, DELIVERY_DONE, DELIVERY_FAILED };

#define DELIVERY_LOOK 2
/* Takes over the table of the proxy's ends of our connections, which are in another namespace. */
void delivery_watch_proxy(int table);
/* Never waits. It fails once no byte has moved for that long. */
enum delivery delivery_advance(int64_t timeout);

/* runs.c */
void runs_accept(int channel);
/* Adds what the commands wait for, and returns the time at which they next need a look. */
int64_t runs_watch(struct arena *arena, poll_list *watched);
void runs_advance(const struct pollfd *watched);
/* Answers the builtins, as far as that can be done now. */
void runs_answer(void);
/* Whether what the sandbox exists for has ended. */
bool runs_are_over(void);
/* The sandbox is about to end, and every job with it. */
void runs_abandon(void);
/* Since the last command or job that counts as activity. */
int64_t runs_idle_time(void);
