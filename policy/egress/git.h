/* The paths of git's smart protocol and of Git LFS, and the names in them. Pure. */
#pragma once

#include "model/git.h"

/* What the method and the target say. */
struct git_request git_request_of(struct arena *arena, const char *method, const char *target);

/*
 * In any letter case, as the forges take them. A * stays within one part of the name, and a last **
 * does not. Alone, a * is any NAME or OWNER/NAME.
 */
bool git_repo_matches(strings patterns, const char *repo);
/* Whether it is under refs/, and git would take it as it is. */
bool git_ref_valid(const char *ref);
