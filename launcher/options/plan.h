/* A request as the command line words it, and the options that several commands share. */
#pragma once

#include "ipc/launcher.h"
#include "launcher/options/args.h"
#include "launcher/options/forward.h"
#include "launcher/options/mounts.h"
#include "launcher/options/supervision.h"

#define SANDBOX_HELP                                                                               \
	"Sandbox options (each can only narrow the profile):\n"                                    \
	"  --profile P                  also GANGWAY_PROFILE\n"                                    \
	"  --user caller|root|image|NAME|UID[:GID]           who commands run as\n"                \
	"  --network none|proxy|bridge  proxy reaches only the profile's hosts\n"                  \
	"  --cpus N  --memory SIZE  --pids N  --disk SIZE    sizes: 512m, 5g, 5GiB\n"              \
	"  --idle TIME  --lifetime TIME                      times: 90, 90s, 5m, 2h, 7d\n"         \
	"  -v SRC:DST[:ro]              mount a directory or a file; a bare NAME is a volume\n"    \
	"  --mount-cwd                  mount the current directory at /workspace\n"               \
	"  --draft NAME                 or a private copy of it; see 'gangway draft --help'\n"     \
	"  --unguarded                  let it write git's hooks and agents' settings in mounts\n" \
	"  --workspace ID               keep /workspace and the home directory under this ID\n"    \
	"  --credential-file SRC[:DST]  mount it read-only, and record it as a credential\n"       \
	"  --socket PATH                mount your own Unix socket at the same path\n"             \
	"  -p [LOCAL:]PORT              bring a port to this machine's loopback, for you alone\n"  \
	"  --link SANDBOX:PORT          reach that port of another of your sandboxes, by its "     \
	"name\n"                                                                                   \
	"  --join NETWORK[:ALIAS]       be in a network of yours, by name and on every port\n"     \
	"  --docker                     give it a Docker of its own, in DOCKER_HOST\n"             \
	"  --repo OWNER/NAME            use held credentials for this repository only; "           \
	"repeatable\n"                                                                             \
	"  --device NAME  --gpus N|all  a device by its CDI name, or any GPUs that are free\n"     \
	"  --allocation ID              stay within this one; by default that of SLURM_JOB_ID\n"
#define VARIABLE_HELP                                                                              \
	"  -e NAME, -e NAME=VALUE       forward a variable: from your shell, then from .env\n"     \
	"  --dotenv FILE                instead of ~/.config/gangway/.env\n"                       \
	"  -w DIR                       the working directory\n"
#define COMMAND_HELP                                                                               \
	"Command options:\n" VARIABLE_HELP "  -i                           pass stdin\n"           \
	"  -t                           give it a terminal\n"                                      \
	"  --timeout TIME               end it and all that it started, with status 124\n"

struct plan {
	struct request request;
	pairs rare_options; /* ports, links, devices and the like, in the order typed */
	struct forwarding forwarding;
	struct mount_options mounts;
	struct supervision_options supervision;
	const char *user, *job; /* of exec */
};

bool plan_limit_option(struct args *args, enum limit limit, uint64_t *value);
bool plan_unguarded_option(struct args *args, struct spec_request *spec);
bool plan_sandbox_option(struct args *args, struct plan *plan);
bool plan_variable_option(struct args *args, struct plan *plan);
bool plan_command_option(struct args *args, struct plan *plan);

/* Reads the command line of run, start or exec. */
struct plan plan_parse(struct args *args, enum operation operation);
/* Looks up the values and pins the mounts. */
void plan_resolve(struct plan *plan, const struct view *view);
