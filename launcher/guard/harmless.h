/* The contents that a sandbox may give a guarded file, since git needs to write them. */
#pragma once

#include "launcher/guard/files.h"

/* `before` is the text that was last accepted there, or NULL. */
bool harmless_text(enum file_role role, const char *path, const char *text, size_t size,
		   const char *before);
/* What can stay in force of a git config or a rebase's list. */
const char *harmless_part(struct arena *arena, enum file_role role, const char *path,
			  const char *text, size_t size);

/* The path in a .git file or a commondir file, after `prefix`; or NULL. */
const char *git_pointer_path(struct arena *arena, const char *text, const char *prefix);
