/*
 * A process of the owner's that carries a sandbox's ports and links. It has no more rights than its
 * owner, and ends with the sandbox.
 */
#pragma once

#include "launcher/requests/submit.h"

/* Whether to say which port was chosen, where any would do. */
extern bool ports_are_announced;

/*
 * For a sandbox whose command is held back: chooses the ports that are left open, and leaves the
 * listening to ports_open_late. Ends the process on failure, as the next does.
 */
MUST_USE bool ports_submit_closed(const struct request *request, const struct view *view,
				  struct outcome *outcome);
void ports_open_late(const struct sandbox_info *sandbox);

/* As guard_submit, for a new sandbox. If that has ports or links, it leaves a forwarder running. */
MUST_USE bool ports_submit(const struct request *request, const struct view *view,
			   struct outcome *outcome);
