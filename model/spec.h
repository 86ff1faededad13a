/*
 * What a sandbox is, in memory: as it is asked for, and as it is granted. There is no field for
 * privileged mode, host namespaces, device paths or raw engine options. Nothing here is a format:
 * each format's own codec picks the fields that it carries, so a new field changes none of them.
 */
#pragma once

#include "model/approval.h"
#include "model/limits.h"
#include "model/supervision.h"

#define MAX_VARIABLES 4096
#define MAX_VALUE_SIZE (127 * KIB) /* the kernel takes 128 KiB for NAME=VALUE */
#define MAX_MOUNTS 64
#define MAX_LIST_ITEMS 64 /* and of each list in a sandbox's options */
#define MAX_GROUPS 1024
#define MAX_ENGINE_ID INT32_MAX /* the runtime takes no larger uid or gid */
#define REMAPPED_IDS 65536	/* that a remapped sandbox has, from 0 */
#define MAX_NAME_LENGTH 128
#define MAX_REPO_LENGTH 255
#define SHORT_ID_LENGTH 12
#define CONTAINER_ID_SIZE 65
#define NO_UID UINT32_MAX

/*
 * Whatever acts on one of these three does so in a switch with no default, so a new case does not
 * compile until each has decided what to do with it.
 */
enum identity { IDENTITY_CALLER, IDENTITY_ROOT, IDENTITY_IMAGE };
enum network { NETWORK_NONE, NETWORK_BRIDGE, NETWORK_PROXY };
enum variable_kind { VARIABLE_PLAIN, VARIABLE_CREDENTIAL, VARIABLE_DROPPED, VARIABLE_HELD };

/* Formats carry these, and a variable's kind, by number: a new one goes at the end. */
enum source {
	SOURCE_SHELL,
	SOURCE_DOTENV,
	SOURCE_ARGUMENT,
	SOURCE_CONFIG,
	SOURCE_FILE,
	SOURCE_POLICY
};
enum file_type { TYPE_DIRECTORY, TYPE_FILE, TYPE_SOCKET, TYPE_COUNT };
enum mount_kind {
	MOUNT_BIND,
	MOUNT_WORKSPACE,
	MOUNT_CREDENTIAL_FILE,
	MOUNT_SOCKET,
	MOUNT_VOLUME,		/* its source is a volume's name, and no path */
	MOUNT_ANONYMOUS_VOLUME, /* the same, with a name that nobody chose */
};

/* Each is indexed by its enum, and ended by NULL. */
extern const char *const identity_names[];
extern const char *const network_names[];
extern const char *const variable_kind_names[];
extern const char *const variable_source_names[];
extern const char *const mount_kind_names[];
/* By the kernel's number for each resource, and ended by NULL. */
extern const char *const ulimit_names[];

/* Whether it has the ids of a remapped engine, with its guest as their root. */
bool identity_is_remapped(enum identity identity);

struct variable {
	const char *name;
	const char *value;	 /* NULL where it is withheld */
	enum source source;	 /* the launcher's claim */
	enum variable_kind kind; /* the policy's answer */
	const char *path;	 /* of the file that it was found in; NULL if it is forwarded */
};
typedef LIST(struct variable) variables;

/* Whether the value itself may go into a command's environment. */
bool variable_enters_sandbox(enum variable_kind kind);
/* Whether the value is kept out of records, and its name shown by `ps`. */
bool variable_is_secret(enum variable_kind kind);
void variables_wipe(variables env);

struct mount {
	const char *source, *target;
	uint64_t device, inode; /* as the launcher saw them, like `type`; the mounter checks */
	enum file_type type;
	enum mount_kind kind;
	bool read_only;
	strings holds; /* the policy's credential files and sockets that lie inside it */
};
typedef LIST(struct mount) mount_list;

static inline bool mount_is_credential(const struct mount *mount)
{
	return mount->kind == MOUNT_CREDENTIAL_FILE || mount->kind == MOUNT_SOCKET;
}

static inline bool mount_is_volume(const struct mount *mount)
{
	return mount->kind == MOUNT_VOLUME || mount->kind == MOUNT_ANONYMOUS_VOLUME;
}

bool mounts_have_target(mount_list mounts, const char *target);

struct tmpfs {
	const char *path;
	uint64_t size;
	bool exec;
};
typedef LIST(struct tmpfs) tmpfs_list;

/* From a place on the host to a port of the sandbox's. */
struct route {
	const char *path; /* of a Unix socket on the host, or NULL */
	uint32_t local;	  /* otherwise a port of its loopback; 0 for any that is free */
	uint32_t port;	  /* the sandbox's */
};
typedef LIST(struct route) routes;

/* To a port of another of the owner's sandboxes. */
struct link {
	const char *sandbox;
	uint32_t port;
};
typedef LIST(struct link) link_list;

/* To one of the owner's networks. */
struct join {
	const char *network;
	strings aliases;
	uint32_t address; /* only once granted. Its host part is 0 while it is not wired */
};
typedef LIST(struct join) join_list;

const struct join *joins_find(join_list joins, const char *network);

/* What a sandbox is to a container whose files are kept when it ends. */
enum kept_use {
	KEPT_FIRST_RUN, /* which makes it */
	KEPT_LATER_RUN,
	KEPT_VISIT, /* for its files alone. The container stays stopped */
	KEPT_USES
};

/* As people write them and records have them: LOCAL:PORT, and SANDBOX:PORT. */
const char *route_text(struct arena *arena, const struct route *route);
const char *link_text(struct arena *arena, const struct link *link);

struct ulimit {
	uint32_t resource; /* an index of ulimit_names */
	uint64_t soft, hard;
};
typedef LIST(struct ulimit) ulimit_list;

/* As the address of a host, this stands for the gateway of the network `bridge`. */
#define HOST_GATEWAY "host-gateway"

/* What most sandboxes do without. A text that is not given is NULL, and never empty. */
struct spec_options {
	const char *base; /* the image is the caller's own, and was made from this one */
	const char *hostname;
	const char *user;	  /* NAME|UID[:GROUP], for every command that names none */
	const char *allocation;	  /* its ID */
	const char *gpus;	  /* N, "all", or "device=ID,ID" */
	const char *task_hash;	  /* of a task's settings; only the launcher reads it */
	const char *create_token; /* of a `docker create`; only the launcher reads it */
	strings devices;	  /* CDI names. Once granted, with those that `gpus` has picked */
	pairs hosts;		  /* from a name to an address */
	routes ports;
	link_list links;
	join_list joins;
	const char *kept; /* the ID of that container */
	enum kept_use kept_use;
	struct supervision supervision;
	ulimit_list ulimits;
	strings wanted_tmpfs; /* paths that get a tmpfs even where it hides the image's files */
	bool is_build_step;   /* it gets no tmpfs, so that all of its files are saved */
	bool unguarded;	      /* its guard leaves checkouts alone */
	bool docker_socket;   /* it may start sandboxes of its own, its children */
	strings repos;	    /* the only ones that its held credentials are for; or none, for no such
			       bound */
	const char *parent; /* of a child: that sandbox's ID. Only the broker sets it */
};

/* Whether it takes a share of the machine: a device, or part of an allocation. */
static inline bool options_need_share(const struct spec_options *options)
{
	return options->devices.n || options->gpus || options->allocation;
}

typedef LIST(const char **) text_places;

/* Where each of their texts is, for whatever must bound, search or redact them all. */
text_places options_texts(struct arena *arena, struct spec_options *options);

/* A sandbox as a caller asks for it. What is empty or 0 is left to the profile. */
struct spec_request {
	const char *profile, *image, *workdir;
	const char *identity, *network; /* as they were typed */
	uint64_t limits[LIMIT_COUNT];
	uint64_t shm_size;
	uint64_t capabilities; /* a mask, which counts only if `exact_capabilities` */
	bool exact_capabilities, read_only_root;
	tmpfs_list tmpfs;
	mount_list mounts;
	variables env;	  /* for every command */
	pairs labels;	  /* the owner's text, which means nothing to us or to the engine */
	strings narrowed; /* what the launcher says it cut down to fit the profile */
	struct spec_options options;
};

/* A sandbox as the policy has granted it. Only policy_decide makes one from a request. */
struct spec {
	const char *profile, *image, *workdir;
	enum identity identity;
	enum network network;
	uint64_t limits[LIMIT_COUNT];
	uint64_t shm_size, capabilities;
	bool read_only_root;
	tmpfs_list tmpfs;
	mount_list mounts;
	variables env;
	pairs labels;
	strings narrowed;
	struct spec_options options;
	const char *cpuset; /* its allocation's processors, or NULL */
};

/* The request for exactly this sandbox. The policy judges a running one in that form. */
struct spec_request spec_as_request(const struct spec *spec);

bool name_fits_sandbox(const char *name);
/* OWNER/NAME or a deeper path, in characters that no server decodes or takes for a way up. */
bool name_fits_repo(const char *name);
/*
 * The names of a parent's children, volumes and networks begin with its short ID and a dash, which
 * keeps them apart from the owner's others. This is the name without that. `parent` may be NULL.
 */
const char *name_within_parent(const char *parent, const char *name);

struct group_name {
	uint32_t gid;
	const char *name; /* empty if it is not known */
};

/* The ids are the kernel's. The names and the home come from the account look-up. */
struct caller {
	uint32_t uid, gid;
	const char *name, *home;
	LIST(struct group_name) groups; /* the primary one first */
};

bool caller_has_gid(const struct caller *caller, uint32_t gid);
bool caller_groups_named(const struct caller *caller);

/* A live sandbox, as `ps` shows it. */
struct sandbox_info {
	const char *id, *name, *context;
	const char *image, *image_id, *home;
	struct caller owner;
	const char *membership; /* the owner's groups, in words that only gangway-accounts reads */
	struct spec spec;	/* its variables have no values */
	strings credentials;	/* the names of the secret variables that it was given */
	strings entered;	/* of those, the ones that were not held */
	int64_t created;	/* on the wall clock */
	int64_t idle, left;
	uint32_t running;
	bool once; /* made by `run`, for one command */
	bool disk_enforced;
	const char *guard;   /* the address of its guard process, or empty */
	const char *gateway; /* on `bridge`, if we write its /etc/hosts; otherwise NULL */
	struct main_state main_state;
	approval_list approvals;   /* some may have lapsed */
	bool has_own_placeholders; /* release 0.1.0 started it; see placeholder_make */

	const char
		*image_user; /* its image's USER; only in the answer to the request that made it */

	/* Only in the answer to OP_LIST. */
	const char *container; /* the engine's ID for it */
	strings lost;	       /* its held credentials whose values are gone */
};
typedef LIST(struct sandbox_info) sandbox_infos;

/* The names of its variables, and the paths of its files and sockets, that are credentials. */
strings credentials_of(struct arena *arena, const struct sandbox_info *sandbox);

/* What a user or the host has in use, or may have. */
struct usage {
	uint64_t sandboxes, cpus, memory;
};
