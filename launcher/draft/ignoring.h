/* The changes that are left out unless they are asked for, such as a build's. */
#pragma once

#include "launcher/draft/changes.h"

/*
 * By the checkout's rules, so that a sandbox cannot hide a file by editing .gitignore. What the
 * checkout tracks or the draft has committed is never ignored.
 */
void ignoring_mark(const struct sides *sides, draft_changes changes, strings committed);
