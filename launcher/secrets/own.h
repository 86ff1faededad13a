/* The values by which a held credential is known in a file, under whatever name it has there. */
#pragma once

#include "policy/policy.h"

/* By name: from the request, the shell, and ~/.config/gangway/.env. */
pairs secrets_of_caller(const struct profile *profile, const struct request *request);
