/* Why something was refused or failed, in words for whoever asked. */
#pragma once

#include "common/wire.h"
#include "model/errors.h"

struct problem {
	enum error code;
	char rule[192];	    /* the place in the policy that decided, or empty */
	char message[1024]; /* the cause, then what to do next */
};

void problem_set(struct problem *problem, enum error code, const char *format, ...)
	PRINTF_LIKE(3, 4);

/* For `return problem_fail(...)` in a function that answers whether it succeeded. */
#define problem_fail(...) (problem_set(__VA_ARGS__), false)

/* The same in every version of every conversation, so that a mismatch can itself be explained. */
void problem_wire(struct wire *wire, struct problem *problem);
