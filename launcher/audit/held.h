/* What the records of a held credential say: its minting, and its uses on repositories. */
#pragma once

#include "launcher/audit/log/record.h"

bool record_is_minting(const struct record *record);
/* "REF from OLD to NEW", or the like, with short commits. */
const char *ref_change_words(struct arena *arena, const char *ref, const char *from,
			     const char *to);
/* Those of each of its refs. */
strings record_ref_words(const struct record *record);
/* For record_message. The second is empty unless the request was a push. */
const char *record_minting_words(const struct record *record);
const char *record_push_words(const struct record *record);
