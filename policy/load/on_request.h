/* Reads a profile's `on_request`, for profile.c. */
#pragma once

#include "policy/load/schema.h"
#include "policy/policy.h"

field_reader on_request_read; /* struct on_request */
/* Once its `egress` has been read too. */
void on_request_note_listed(struct arena *arena, struct profile *profile);
