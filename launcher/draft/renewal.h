/* Brings a draft up to its checkout, so that an agent does not start on yesterday's files. */
#pragma once

#include "launcher/draft/draft.h"

/* One with work that the checkout lacks stays as it is. `repository` is as for draft_ensure. */
void draft_renew(const struct draft *draft, const char *repository);
