/* Image references and patterns, normalised as Docker does. */
#pragma once

#include "common/arena.h"

/*
 * The engine has users' own images under this name, which neither a request nor a pattern can give.
 */
#define OWN_IMAGES_REGISTRY "gangway.invalid"

struct image_ref {
	const char *registry, *path;
	/* ":tag" or "@digest". A digest replaces the tag, as it does in Docker. */
	const char *version;
};

MUST_USE bool image_parse(struct arena *arena, const char *text, bool is_pattern,
			  struct image_ref *ref);
bool image_match(const struct image_ref *pattern, const struct image_ref *image);
const char *image_name(struct arena *arena, const struct image_ref *ref);
bool image_is_allowed(const char *name, strings patterns);
