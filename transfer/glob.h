/* Patterns as BuildKit reads them, in which "?" and a class take one character, and not a byte. */
#pragma once

#include "common/util.h"

enum glob_dialect {
	GLOB_NAME,     /* one part of a COPY's source. Only "^" negates a class */
	GLOB_PATH,     /* a rule of .dockerignore: the same, and "**" takes slashes too */
	GLOB_VARIABLE, /* in ${NAME#PATTERN}: no classes, and a slash is like any character */
};

/* Each class is closed and not empty, its ranges ascend, and no backslash comes last. */
bool glob_is_valid(const char *pattern);
static inline bool glob_has_wildcard(const char *pattern)
{
	return strpbrk(pattern, "*?[") != NULL;
}

/*
 * `ends` has room for `size` + 1, and gets for each length whether the pattern matches that much of
 * the text. Returns whether it could match a text that goes on from this one.
 */
bool glob_try(const char *pattern, enum glob_dialect dialect, const char *text, size_t size,
	      bool *ends);
bool glob_matches(const char *pattern, enum glob_dialect dialect, const char *text, size_t size);
