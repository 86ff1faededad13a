/* What recipe.c shares with the files that plan one kind of instruction. */
#pragma once

#include "launcher/build/recipe.h"

struct recipe {
	const struct recipe_inputs *inputs;
	struct scope global; /* the ARGs before the first FROM */
	LIST(struct stage) stages;
	strings declared;
};

/* What is carried from one instruction of a stage to the next. */
struct planning {
	struct recipe *recipe;
	struct stage *stage;
	struct scope *scope;
	strings directories; /* that WORKDIR has named since the last step */
	bool has_command;
};

/* recipe.c. A step that is added moves the earlier ones. */
struct step *planning_add_step(struct planning *planning, enum step_kind kind, const char *shown);
/* From the stage, the image or the context of that name, or for "" from the build's context. */
struct input *planning_new_input(struct planning *planning, const char *from);
const char *planning_flag(const struct scope *scope, const struct instruction *instruction,
			  const char *name);
/* "true" or "false", as Go spells them. `what` names it in a refusal. */
bool planning_truth(const struct scope *scope, const char *what, const char *text);

/* plan_run.c */
void plan_run(struct planning *planning, const struct instruction *instruction);
/* Docker passes these on with no ARG. */
bool plan_is_proxy_setting(const char *name);

/* plan_mounts.c */
run_mounts plan_mounts(struct planning *planning, const struct instruction *instruction);

/* plan_copy.c */
void plan_copy(struct planning *planning, const struct instruction *instruction);
/* NULL if the text is a local path. */
struct remote *plan_remote(const struct scope *scope, const char *text);
