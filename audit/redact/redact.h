/*
 * Makes a caller's words fit for the log: secrets are hidden, and the middle of a long text is cut.
 * All else stays as it was, and all that does not is accounted for.
 */
#pragma once

#include "model/secrets.h"

#define REDACTED "[redacted]"

/* Where several find the same span, the first of these names it. */
enum hiding {
	HIDING_CREDENTIAL,
	HIDING_NAMED,
	HIDING_HEADER,
	HIDING_TOKEN,
	HIDING_PASSWORD,
	HIDING_OVERLAP, /* several spans, none of which holds the rest */
};

extern const char *const hiding_names[];

/* A part of the original, and the mark that stands for it. */
struct omission {
	const char *text;
	size_t length;
	size_t word, offset; /* of the mark */
};

struct hidden {
	struct omission part;
	enum hiding reason;
	const char *name; /* of the credential or the kind of token, or NULL */
	bool suspect;	  /* it may be something to run, and no secret */
	bool within;	  /* a larger span, or the cut, has the mark */
	bool is_escaped;  /* its fingerprint is of the value that a shell would make of it */
};

struct redaction {
	strings words; /* valid UTF-8 */
	LIST(struct hidden) hidden;
	struct omission cut; /* of length 0 if nothing was */
	const char *whole;   /* the original, with a NUL between its words */
	size_t size;
};

struct redactor {
	secrets known;
	strings listed_names; /* of the policy's credentials */
};

/* Keeps `room` bytes: three quarters from the start, and the rest from the end. */
struct redaction redact(struct arena *arena, const struct redactor *redactor, strings words,
			size_t room, bool is_command);

/*
 * Only these values, and nothing is cut. For the launcher, whose values the broker may never get.
 */
strings redact_values(struct arena *arena, secrets known, strings words);
/* The name of the first of these values that the words hold, or empty. */
const char *redact_first_value(struct arena *arena, secrets known, strings words);
/* Whether all of the text is one token of a well-known form. */
bool redact_is_token(struct arena *arena, const char *text);

static inline bool redact_has_secret(struct arena *arena, const struct redactor *redactor,
				     const char *text)
{
	return redact(arena, redactor, (strings){ &text, 1 }, SIZE_MAX, false).hidden.n > 0;
}
