/* .dockerignore: which of the context's files a build does not see. */
#pragma once

#include "transfer/layer.h"

struct ignore_rule {
	strings parts;
	bool is_exception;
};
typedef LIST(struct ignore_rule) ignore_rules;

ignore_rules ignore_parse(const char *name, const char *text, size_t size);
enum verdict ignore_judge(ignore_rules rules, const char *path);
