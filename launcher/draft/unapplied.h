/* What would be lost with a draft. */
#pragma once

#include "launcher/draft/draft.h"

struct unapplied {
	size_t files, commits;
	strings ignored; /* new files that the checkout's git ignores, which `files` leaves out */
};

/* The caller holds the draft's lock. */
struct unapplied unapplied_in(const struct draft *draft);
