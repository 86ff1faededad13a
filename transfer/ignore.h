/* Which files a COPY does not see: by .dockerignore, or by --exclude. */
#pragma once

#include "common/arena.h"

struct ignore_rule {
	const char *pattern;
	bool is_exception;
};
typedef LIST(struct ignore_rule) ignore_rules;

/* From the mildest on. */
enum verdict { KEPT, LEFT_OUT_BUT_SEARCHED /* something below it may be kept */, LEFT_OUT };

/* `text` is a pattern, which "!" may precede. False if it is malformed. */
MUST_USE bool ignore_add(struct arena *arena, ignore_rules *rules, const char *text);
enum verdict ignore_judge(ignore_rules rules, const char *path);
