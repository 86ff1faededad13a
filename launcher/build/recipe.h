/*
 * From a Dockerfile to the steps that change files, with every variable replaced. Whatever can be
 * refused is refused here, before a step runs.
 */
#pragma once

#include "launcher/build/dockerfile.h"
#include "launcher/build/expand.h"
#include "model/request.h"
#include "model/spec.h"
#include "transfer/layer.h"

/* An image that a sandbox can start from. */
struct start_image {
	struct image_request image;
	const char *id; /* 64 hex digits */
	json *settings;
	strings volumes; /* the engine's, in which nothing is kept */
	size_t saves;	 /* since its base, each of which is a layer or two */
};

/* A file or a repository that ADD fetches. */
struct remote {
	const char *url;
	const char *checksum; /* hex digits: of the file, or the first of the commit's; or empty */
	bool is_repository, keeps_git_directory;
	const char *ref, *subdirectory; /* of a repository; or empty */
};

/* Files that a step brings in. It has one of the first three, or only `texts`. */
struct input {
	struct stage *stage;
	const struct context *context;
	const struct remote *remote;
	struct selection selection;
	pairs texts; /* here-documents, by name */
	bool unpacks;
	size_t line;

	const char *digest;	   /* of files that come from no stage, once it is known */
	int stream;		   /* -1 until they are gathered */
	struct protection secrets; /* that the stream holds */
};

/* A --secret. */
struct build_secret {
	const char *id;
	struct variable variable;
	variables held;		 /* whose placeholders it has in place of their values */
	struct protection found; /* the other secrets in its file */
};
typedef LIST(struct build_secret) secret_list;

struct run_mount {
	enum run_mount_type { RUN_BIND, RUN_CACHE, RUN_TMPFS, RUN_SECRET } type;
	const char *target; /* empty for a secret that is only a variable */
	const char *owner, *mode;
	struct input *input; /* of a bind, or what a new cache starts with; or NULL */

	const char *id; /* of a cache */
	bool is_locked;

	const struct build_secret *secret;
	const char *variable; /* that gets the secret; or empty */
};
typedef LIST(struct run_mount) run_mounts;

enum step_kind { STEP_NOTHING, STEP_CLEAR, STEP_RUN, STEP_COPY };

struct step {
	enum step_kind kind;
	size_t line;	     /* 0 if it comes from no Dockerfile */
	const char *shown;   /* NULL if it is only a part of the step before or after it */
	json *settings;	     /* as they stand by then */
	strings directories; /* to make first: a path and an owner for each */
	LIST(struct input *) inputs;
	size_t number; /* among those that are shown */

	/* STEP_RUN */
	strings argv, arguments; /* the second are NAME=VALUE, of ARGs */
	run_mounts mounts;	 /* each before those that lie inside it */
	bool is_script, offline;

	/* STEP_COPY, which has one input */
	const char *destination, *owner, *mode;
};

struct stage {
	const char *name;
	const struct instruction *first, *end; /* NULL for one that the Dockerfile does not have */
	bool is_planned;

	struct stage *parent;	   /* or NULL, and then: */
	struct start_image origin; /* of one with a parent, once that is built */
	struct scope scope;
	LIST(struct step) steps;

	/* How far it is built. */
	size_t done;
	const char *key; /* of the last step that is done; NULL until it has its origin */
	struct start_image result;
};
typedef LIST(struct stage *) stage_list;

static inline bool stage_is_built(const struct stage *stage)
{
	return stage->key && stage->done == stage->steps.n;
}

struct recipe_inputs {
	const char *target; /* or NULL for the last stage */
	pairs arguments;    /* from --build-arg */
	pairs contexts;	    /* from --build-context */
	secret_list secrets;
	strings credentials;
	const struct context *context; /* or NULL */
	bool has_other_users;
	/* These end the process if they object. For NULL, the first finds any image to empty. */
	struct start_image (*look_up)(const char *name, size_t line);
	const struct context *(*open_context)(const char *directory);
	void (*check_input)(struct input *input);
};

/* The target. Only the stages that it needs are planned. */
struct stage *recipe_make(const struct dockerfile *file, const struct recipe_inputs *inputs);
/* The target and all that it needs, each after those that it needs itself. */
stage_list recipe_stages(struct stage *target);
/* Docker's name for this machine's processor. */
const char *recipe_architecture(void);
/* Whether it is this machine's, or empty. */
bool recipe_is_own_platform(const char *platform);
