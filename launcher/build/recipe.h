/*
 * From a Dockerfile to the steps that change files, with every variable replaced. Whatever can be
 * refused is refused here, before a step runs.
 */
#pragma once

#include "launcher/build/dockerfile.h"
#include "launcher/build/expand.h"
#include "model/request.h"
#include "model/spec.h"

/* An image that a sandbox can start from. */
struct start_image {
	struct image_request image;
	const char *id; /* 64 hex digits */
	json *settings;
	strings volumes; /* the engine's, in which nothing is kept */
	bool tidy;	 /* the caller's own, and with nothing of ours in it */
};

enum step_kind { STEP_NOTHING, STEP_CLEAR, STEP_RUN, STEP_COPY };

struct step {
	enum step_kind kind;
	size_t line;
	const char *shown;
	json *settings;	     /* as they stand by then */
	strings directories; /* to make first: a path and an owner for each */

	/* STEP_RUN */
	strings argv, arguments; /* the second are NAME=VALUE, of ARGs */
	bool is_script, offline;

	/* STEP_COPY */
	struct stage *from; /* or NULL for the context */
	strings sources;
	pairs texts; /* here-documents, by name */
	const char *destination, *owner, *mode;
	bool unpacks;
};

struct stage {
	const char *name;
	const struct instruction *first, *end; /* NULL for an image that is only copied from */
	bool is_planned, is_built;

	struct stage *parent;		/* or NULL, and then: */
	struct start_image start_image; /* once it is built, its result */
	struct scope scope;
	LIST(struct step) steps;
};

struct recipe_inputs {
	const char *target; /* or NULL for the last stage */
	pairs arguments;    /* from --build-arg */
	strings credentials;
	const char *any_image; /* to start from nothing with; or NULL */
	bool has_other_users, has_context;
	/* These two end the process if they object. */
	struct start_image (*look_up)(const char *name, size_t line);
	void (*check_sources)(const struct step *step);
};

/* The target. Only the stages that it needs are planned. */
struct stage *recipe_make(const struct dockerfile *file, const struct recipe_inputs *inputs);
/* Docker's name for this machine's processor. */
const char *recipe_architecture(void);
/* Whether it is this machine's, or empty. */
bool recipe_is_own_platform(const char *platform);
