/*
 * Finds the files that git, an agent or an editor would act on in one directory, and has each
 * judged.
 */
#pragma once

#include "common/arena.h"

struct visit {
	struct arena *arena;
	strings *depends_on; /* gains each path whose change could alter the result */
	strings *to_cover;   /* gains those to make read-only; or NULL */
};

void visit_site(const struct visit *visit, const char *directory);
bool path_is_git_directory(const char *path);
