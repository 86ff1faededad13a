/* A profile for people and for programs, key by key. */
#pragma once

#include "common/json.h"
#include "policy/profile_keys.h"

/* "env.credentials". The limits all go under "limits", with their names in their values. */
const char *show_key_name(const struct profile_key *key);
/* Each thing that the key allows, in words. None where it has no effect. */
strings show_values(const struct profile *profile, const struct profile_key *key);

void show_profile(const struct profile *profile);
void show_profile_json(json *object, const struct profile *profile);

/* Its users and groups. */
const char *grant_subjects(const struct grant *grant);
const char *show_approvers(const struct on_request *on_request);
