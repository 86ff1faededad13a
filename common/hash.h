/* Hashes as the audit log spells them. */
#pragma once

#include "common/util.h"

#include <stddef.h>

#define HASH_PREFIX "sha256:"
#define HASH_TEXT_SIZE (sizeof HASH_PREFIX + 64)

void hash_text(const void *data, size_t size, char out[HASH_TEXT_SIZE]);

const char *hash_digits(const char *hash);

/* 64 hex digits, as a hash has, and the ID of a container or an image. */
static inline bool hash_digits_valid(const char *text)
{
	return text_made_of(text, HEX_DIGITS) && strlen(text) == 64;
}
