/* A profile's `egress` and `env.held`, for people and as JSON. */
#pragma once

#include "common/json.h"
#include "model/held.h"
#include "policy/egress/rule.h"

/* "git.example (ports 22 443; addresses 10.0.0.0/8)". What is as the default says is left out. */
const char *egress_words(const char *line);
const char *egress_held_words(const struct held *held);
/* The same as single facts, for `policy diff`: one for each port, and one for each host. */
strings egress_facts(strings lines);
strings egress_held_facts(held_list list);

void egress_add_json(json *object, const char *key, strings lines);
void egress_add_held_json(json *object, const struct held *held);

/* Those of a profile's rules that have a wildcard for their host. */
egress_rules egress_wildcards(egress_rules rules);
