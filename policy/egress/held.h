/* Which requests a held credential may go into. Pure, and refuses by default. */
#pragma once

#include "model/git.h"
#include "model/refusal.h"
#include "policy/egress/rule.h"

/* In a path's pattern, this is held to the sandbox's repositories. */
#define REPO_IN_PATH "{owner}/{repo}"

struct held_request {
	const char *host;
	uint32_t port;
	const char *method, *path;
	struct git_request git;
};

/* By the credential's rules for that host and port. `repos` are the sandbox's, if it has any. */
enum refusal held_scope_judge(struct held_scope scope, strings repos,
			      const struct held_request *request);
/* One command of that push, by the git rules alone. */
enum refusal held_scope_judge_ref(struct held_scope scope, const struct held_request *request,
				  const struct ref_change *change);
/* Whether the rules depend on the request. */
bool held_scope_restricts(struct held_scope scope, const char *host, uint32_t port);
