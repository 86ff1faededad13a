/* What a changed file of a draft could do on the host. */
#pragma once

#include "launcher/draft/manifest.h"

/* In the order in which a diff shows them. */
enum risk {
	RISK_GIT,    /* it lies in a git directory, and is never applied */
	RISK_STARTS, /* git, an agent or an editor may run it unasked, or it is a link out */
	RISK_RUNS,   /* it runs when the user builds or tests */
	RISK_NONE,
};
extern const char *const risk_names[];

/* Of a git directory, only what says that a program was planted, or that work would be lost. */
bool path_is_compared(const char *path);
/* By its name and mode alone, as for a file in a commit. */
enum risk risk_of_name(const char *path, uint32_t mode);
/* `draft` and `checkout` are open directories. */
enum risk risk_of_file(int draft, int checkout, const char *path, uint32_t mode);
