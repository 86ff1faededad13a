/* The administrator's policy, and the one function that applies it. No sockets, no engine. */
#pragma once

#include "model/held.h"
#include "model/problem.h"
#include "model/request.h"

#define POLICY_MAX_SIZE (4 * MIB)
#define LEAST_MEMORY (6 * MIB) /* the engine starts nothing in less */
#define SPARE_IDLE (3 * MINUTE)

struct mount_rule {
	const char *path;
	bool writable;
	strings except; /* whole patterns, already joined to `path` */
};
typedef LIST(struct mount_rule) mount_rules;

/* For a user's own images, or their volumes. A count of 0 allows none. */
struct storage_quota {
	uint64_t count, size;
};

/* For a user's kept containers. A count of 0 allows none. */
struct retention {
	uint64_t count;
	uint64_t keep; /* how long one may stay stopped; 0 for ever */
};

/* The hosts that can be allowed for one sandbox and a time. With no pattern, none can. */
struct on_request {
	strings hosts;	       /* patterns */
	strings listed;	       /* those of the profile's `egress`, whose own rules stand */
	const char *approvers; /* a group, or empty for the sandbox's owner */
	uint64_t longest;
};

/* What becomes of a variable that a profile does not list. */
enum unlisted { UNLISTED_DENY, UNLISTED_DROP, UNLISTED_RECORD };

/* Each member but the name has a row in profile_table.h. */
struct profile {
	const char *name, *workspace_root;
	strings images, identities, networks;
	bool pull, read_only_root, ports, needs_allocation, docker_socket;
	enum unlisted unlisted;
	uint64_t capabilities;
	uint64_t limits[LIMIT_COUNT];
	tmpfs_list tmpfs;
	strings credentials, plain;
	pairs set;
	mount_rules mounts;
	strings credential_files, sockets, devices;
	strings egress; /* in the form that egress/rule.h reads */
	struct on_request on_request;
	held_list held;
	struct storage_quota own_images, volumes;
	struct retention stopped;
	uint64_t own_networks;
	uint64_t spares;
};

struct grant {
	uint32_t number, line; /* its place in the list, from 1, and in the file */
	strings users, groups, profiles;
	struct usage quota; /* 0 is no bound */
	uint64_t device_quota;
};

struct policy {
	char hash[sizeof "sha256:" + 64]; /* as common/hash.h spells it */
	LIST(struct profile) profiles;
	LIST(struct grant) grants;
	struct usage host;
	const char *auditors;
	strings approvers;	   /* the groups that any profile's `on_request` names */
	strings exclusive_devices; /* patterns */
	strings reserved; /* what no policy can let be mounted; the broker adds its own paths */
};

/* What is allowed. It points into the policy and the request, so both must outlive it. */
struct decision {
	const struct grant *grant;
	const struct profile *profile;
	const char *image, *image_rule; /* normalised, and the pattern that allowed it */
	const char *home;
	struct spec spec;
	struct command command;
	variables file_secrets; /* each is held, or else exposed as a credential */
};

/*
 * Pure, and denies by default. For OP_EXEC, `request->spec` must be the running sandbox's, and the
 * answer is no if that sandbox has anything that the policy would not give it now.
 */
MUST_USE bool policy_decide(struct arena *arena, const struct policy *policy,
			    const struct caller *caller, const struct request *request,
			    struct decision *decision, struct problem *problem);

/* The same for an image alone. It fills in the grant, the profile and the image. */
MUST_USE bool policy_decide_image(struct arena *arena, const struct policy *policy,
				  const struct caller *caller, const struct image_request *request,
				  struct decision *decision, struct problem *problem);
/* Whether this running sandbox may become an image of its owner's. */
MUST_USE bool policy_decide_save(struct arena *arena, const struct policy *policy,
				 const struct caller *caller, const struct spec *running,
				 struct decision *decision, struct problem *problem);

/* Whether the caller may have such a volume or network. It fills in the grant and the profile. */
MUST_USE bool policy_decide_create(struct arena *arena, const struct policy *policy,
				   const struct caller *caller,
				   const struct create_request *request, struct decision *decision,
				   struct problem *problem);

/* For OP_GUARD. No rule applies: what a guard finds in a running sandbox is exposed already. */
MUST_USE bool policy_expose(struct arena *arena, variables found, variables *exposed,
			    struct problem *problem);

/* Takes a credential's name twice. */
#define HELD_VALUE_TYPED                                                                           \
	"the value of %s is in the command or another variable, and is held so that no sandbox "   \
	"gets it; write '$%s' in single quotes, for the sandbox's shell to expand"
/* Whether the request would carry this text into its sandbox, other than as a held value. */
bool policy_request_carries(const struct profile *profile, const struct request *request,
			    const char *text);

bool grant_matches(const struct grant *grant, const struct caller *caller);
/* The first that matches, or NULL. */
const struct grant *policy_grant(const struct policy *policy, const struct caller *caller);
const struct profile *policy_profile(const struct policy *policy, const char *name);
/* The home directory inside the sandbox. */
const char *policy_home(struct arena *arena, const struct caller *caller, enum identity identity,
			mount_list mounts);
/* The capabilities that a profile gives to this identity. */
uint64_t policy_capabilities(const struct profile *profile, enum identity identity);
/* `group` is a name or a number. */
bool caller_in_group(const struct caller *caller, const char *group);

/* The part that concerns one caller: their grant, and its profiles. */
struct policy policy_for_caller(struct arena *arena, const struct policy *policy,
				const struct caller *caller);
