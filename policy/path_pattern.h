/* The policy's path patterns: {home}, {user}, {uid}, and a star within one component. */
#pragma once

#include "model/command.h"

/* Stands for the pattern's own stars, so that a star in a user's name or home is literal. */
#define PATTERN_STAR '\1'

enum relation { UNRELATED, PATH_ABOVE, PATH_EQUAL, PATH_BELOW };

/* Where the canonical `path` lies in relation to what `pattern` names for this caller. */
enum relation path_relation(const char *path, const char *pattern, const struct caller *caller);

/* NULL if a placeholder is unknown or the result is not canonical. Stars stay as they are. */
const char *path_expand(struct arena *arena, const char *pattern, const struct caller *caller);

/* Whether something may be mounted at this place in a sandbox. */
bool path_is_mountable(const char *target);
