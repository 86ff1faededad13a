/* What the Engine API's server reads itself. Its libraries read HTTP and tar. */
#pragma once

#include <stddef.h>

void fuzz_api_request(char *data, size_t size);
void fuzz_api_archive(char *data, size_t size);
