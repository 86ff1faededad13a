/* A draft's changes as people and scripts read them. All that a sandbox wrote is shown as text. */
#pragma once

#include "launcher/draft/changes.h"
#include "launcher/draft/commits.h"

void review_list(draft_changes changes, tips commits);
void review_patch(const struct sides *sides, const struct change *change);
/* What tip_patch gave, if anything. */
void review_committed(struct bytes patch);
json *review_change_json(const struct change *change);
json *review_tip_json(const struct tip *tip);
