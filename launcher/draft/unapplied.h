/* What would be lost with a draft, apart from the files that the checkout's git ignores. */
#pragma once

#include "launcher/draft/draft.h"

struct unapplied {
	size_t files, commits;
};

/* The caller holds the draft's lock. */
struct unapplied unapplied_in(const struct sides *sides);
