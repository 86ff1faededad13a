/* The table of a profile's keys, for those who walk it. */
#include "policy/profile_keys.h"

#include "policy/profile_table.h"

#define ROW(member, ...) { offsetof(struct profile, member), __VA_ARGS__ },

static const char *const pull_words[] = { "never", "missing", NULL };
static const char *const unlisted_words[] = { "deny", "drop", "record", NULL };

const struct profile_key profile_keys[] = { PROFILE_KEYS(ROW){ 0 } };
