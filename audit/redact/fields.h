/*
 * Puts a caller's text into a record, with the `hidden` and `cut` that account for what it lacks.
 */
#pragma once

#include "audit/redact/redact.h"
#include "common/json.h"

struct draft {
	struct arena *arena;
	json *record;
	struct redactor redactor;
	const uint8_t *fingerprint_key;
	bool denied;
	bool withheld;	   /* the launcher may have put marks in, for values that it kept back */
	bool is_too_large; /* more is hidden than a record can account for, so it must not be used
			    */
};

/* Returns the words. `field` names the place, and `index` is the first word's within it. */
struct redaction draft_redact(struct draft *draft, const char *field, size_t index, strings words,
			      size_t room);
/* One text, as a member of the record. Returns whether it was cut. */
bool draft_add(struct draft *draft, const char *field, const char *text, size_t room);
