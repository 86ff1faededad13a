/* The images that sandboxes for work on images start from. These end the process on failure. */
#pragma once

#include "launcher/build/runner.h"
#include "launcher/requests/images.h"

/* The caller's own of that name, or else the administrator's, which is pulled if need be. */
struct start_image bases_find(const struct runner *runner, const char *name, size_t line);
/* The administrator's, whatever the caller has. */
struct start_image bases_find_listed(const struct runner *runner, const char *name, size_t line);
/* One of the administrator's, for a sandbox that needs none of its files. */
struct start_image bases_find_any(const struct runner *runner, size_t line);
struct start_image bases_describe(struct image_request image, const struct image_facts *facts);
/* What a sandbox of `from` was saved as. */
struct start_image bases_saved(const struct start_image *from, const char *id, json *settings);
