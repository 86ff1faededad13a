/* The rules for names: of variables and capabilities. */
#pragma once

#include "model/spec.h"

bool name_fits_variable(const char *name);

/* TOKEN, SECRET, PASSWORD, CREDENTIAL, KEY and their like, as a word. */
bool name_has_secret_word(const char *name);
/* The same, but for a count such as MAX_TOKENS. */
bool name_is_of_a_secret(const char *name);
/* Whether its client signs with it, so that a placeholder could not do. */
bool name_signs_requests(const char *name);
/* People choose such values, so they need not look random. */
bool name_ends_in_password(const char *name);
/* A setting of a model provider or a messaging service. */
bool name_is_provider_setting(const char *name);

/* `star` stands for any run of characters. */
bool pattern_match_sized(const char *pattern, size_t pattern_size, const char *text,
			 size_t text_size, char star);
bool pattern_match(const char *pattern, const char *text);

strings capability_names(struct arena *arena, uint64_t mask);

/* The bit of a capability on the safe list, with or without "CAP_", or 0. */
uint64_t capability_bit(const char *name);
