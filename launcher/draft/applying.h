/* Brings a draft's files over. Each is replaced whole or not at all, so it can be run again. */
#pragma once

#include "launcher/draft/changes.h"

/* NULL, or why the checkout was left as it is. Deletions must come first. */
const char *change_apply(const struct sides *sides, struct change *change);
/* Notes in the manifest those that both sides now have. The caller writes it. */
void changes_settle(struct sides *sides, draft_changes changes);
