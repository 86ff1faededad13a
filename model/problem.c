/* Problems, for every role. A message may quote a user's text, so whoever shows it escapes it. */
#include "model/problem.h"

#include <stdarg.h>
#include <stdio.h>

#define ERROR_WORD(name, word) [name] = (word),
const char *const error_words[] = { ERRORS(ERROR_WORD) NULL };

void problem_set(struct problem *problem, enum error code, const char *format, ...)
{
	struct problem fresh = { code }; /* the arguments may point into the old one */
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
	va_end(arguments);
	*problem = fresh;
}

void problem_wire(struct wire *wire, struct problem *problem)
{
	/* A reader may hand in a problem that holds nothing yet. */
	const char *word = wire->writing ? error_words[problem->code] : "";

	wire_string(wire, &word);
	wire_chars(wire, problem->rule, sizeof problem->rule);
	wire_chars(wire, problem->message, sizeof problem->message);
	if (wire->writing)
		return;

	int code = text_index(error_words, word);

	/* A newer peer may know more codes. Its refusal stays a refusal, in its own words. */
	problem->code = code < 0 ? ERROR_BAD_REPLY : (enum error)code;
}
