/* --repo: the repositories that a sandbox's held credentials are for. */
#pragma once

#include "policy/policy.h"

/* OWNER/NAME, from that or from a remote's URL in any of git's forms. */
const char *repo_of(const char *typed);
/* Whether any of its credentials would be narrowed. */
bool repos_are_honoured(const struct profile *profile);
/* Of the checkout that we are in. Those on this machine are left out. */
strings repos_of_remotes(void);
