/* Runs one of the host's programs to its end. */
#pragma once

#include "launcher/base/launcher.h"

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

struct program_result {
	int status; /* STATUS_NOT_FOUND if it could not be started */
	struct bytes output;
	const char *errors;
};

strings program_words(const char *const *first, const char *const *then);
/* It is found on PATH, and reads `input`. */
struct program_result program_run(strings argv, struct bytes input);
