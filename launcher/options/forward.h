/* Finds the values of the variables that were asked for. Nothing else is read from the caller. */
#pragma once

#include "model/spec.h"

struct forwarding {
	variables asked;	    /* with no value where it is to be looked up */
	const char *dotenv;	    /* from --dotenv */
	const char *default_dotenv; /* NULL for the one in the config directory */
};

/* The last of a name wins. */
void forward_add(struct forwarding *forwarding, const char *name, const char *value,
		 enum source source);
/* Takes NAME or NAME=VALUE from our own command line, and overwrites the value there. */
void forward_argument(struct forwarding *forwarding, char *argument);
/* The shell's value comes first, then .env. One with neither has no value. */
variables forward_resolve(const struct forwarding *forwarding);
const char *forward_dotenv_path(const struct forwarding *forwarding);
