/* --repo: the repositories that a sandbox's held credentials are for. */
#pragma once

#include "policy/policy.h"

/* OWNER/NAME, from that or from a remote's URL in any of git's forms. */
const char *repo_of(const char *typed);
/* Whether any of its credentials would be narrowed. */
bool repos_are_honoured(const struct profile *profile);
/* Says which of these the profile's git rules, if it has any, would refuse anyway. */
void repos_warn_of_misfits(const struct profile *profile, strings repos);
/*
 * For `agent`: those that were typed, or else those of the checkout's remotes. A sandbox can change
 * remotes, so the first ones are kept in `note`, a file, and one is added only when it is typed.
 */
strings repos_of_checkout(strings typed, const char *note);
