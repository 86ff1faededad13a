/* What must be so before an agent starts: its profile allows it, and it has a key and an image. */
#pragma once

#include "launcher/agents/description.h"
#include "launcher/options/plan.h"

struct agent_wishes {
	const char *image; /* in place of the description's; or NULL */
	bool logs_in, rebuilds;
};

/* The first of the caller's that holds the agent's key; or else `agents`, or the default. */
const char *agent_profile(const struct agent *agent, const struct view *view);
/* Completes the plan. Ends the process, with all that the policy lacks, if it cannot start. */
void agent_prepare(const struct agent *agent, struct agent_wishes wishes, const struct view *view,
		   struct plan *plan);
