/* --secret. Each travels as a variable, so the policy judges it, and the record has it. */
#pragma once

#include "launcher/build/build.h"
#include "launcher/build/runner.h"
#include "launcher/secrets/search.h"

/* `search` is for the secrets that lie in one's file. It ends the process on failure. */
secret_list secrets_read(const struct build *build, const struct secret_search *search);
