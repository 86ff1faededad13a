/* The parts of policy_decide. */
#pragma once

#include "policy/policy.h"

struct judge {
	struct arena *arena;
	const struct policy *policy;
	const struct caller *caller;
	const struct profile *profile;
	struct problem *problem;
	bool running; /* the sandbox exists, so nothing about it can be narrowed any more */
};

/* Names `key` of the profile as the rule behind the problem that was just set. */
void judge_cite(const struct judge *judge, const char *key);
#define judge_deny(judge, key, ...)                                                                \
	(problem_set((judge)->problem, __VA_ARGS__), judge_cite(judge, key), false)

MUST_USE bool judge_options(const struct judge *judge, const struct request *request);
MUST_USE bool judge_variables(const struct judge *judge, enum network network, variables asked,
			      variables *allowed);
/* After the tmpfs list of `allowed` is settled. Sorts parents before what is nested in them. */
MUST_USE bool judge_mounts(const struct judge *judge, const struct spec_request *asked,
			   struct spec *allowed);
/* judge_resources.c */
MUST_USE bool judge_volume(const struct judge *judge, struct mount *mount);
MUST_USE bool judge_joins(const struct judge *judge, join_list joins);
MUST_USE bool judge_kept(const struct judge *judge, const struct request *request);
MUST_USE bool judge_create(const struct judge *judge, const struct create_request *request);

/* After the mounts. Fills in `decision->file_secrets`. */
MUST_USE bool judge_protection(const struct judge *judge, const struct protection *asked,
			       struct decision *decision);
/* No held value may enter the sandbox as part of another text. */
MUST_USE bool judge_held_values(const struct judge *judge, const struct request *request,
				const struct decision *decision);

enum variable_kind profile_variable_kind(const struct profile *profile, const char *name);
/*
 * In a refused request, every value is a secret unless the profile, if there is one, lists it as
 * plain.
 */
bool profile_may_be_secret(const struct profile *profile, const char *name);
bool profile_sets(const struct profile *profile, const char *name);
