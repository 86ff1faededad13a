/* A sandbox's settings as the audit log and `explain` both give them. */
#pragma once

#include "common/json.h"
#include "model/spec.h"

/* CPUs, bytes and seconds. A limit that is not set is left out. */
void json_add_limit(json *limits, enum limit limit, uint64_t value);
void json_add_spec(json *object, const struct spec *spec);
