#include "launcher/client/errors.h"

#define LOCAL_WORD(name, word) word,

const char *error_word(enum error code)
{
	static const char *const words[] = { LOCAL_ERRORS(LOCAL_WORD) };

	return code < ERROR_FIRST_LOCAL ? error_words[code] : words[code - ERROR_FIRST_LOCAL];
}
