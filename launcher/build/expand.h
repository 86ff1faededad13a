/* Variables, quotes and escapes in an instruction's words, as Docker's reference defines them. */
#pragma once

#include "common/json.h"

/* What an instruction can see. */
struct scope {
	char escape;
	size_t line;
	json *settings;	  /* the image's so far; or NULL */
	pairs arguments;  /* they come before the image's variables, the last of a name first */
	strings withheld; /* credentials, which only a RUN gets */
};

/* NULL if it is not set. */
const char *scope_value(const struct scope *scope, const char *name);
/* For an ENV of that name, which holds from then on. */
void scope_drop_argument(struct scope *scope, const char *name);
/* These end the process at what cannot be read. */
const char *expand_word(const struct scope *scope, const char *word);
/* For a here-document, in which quotes are text. */
const char *expand_text(const struct scope *scope, const char *text);
