/*
 * Whether "not found" can be believed. The C library gives that answer too for a directory service
 * that is down, so each source in nsswitch.conf is asked by itself, past any cache.
 */
#pragma once

#include "model/spec.h"

/* What /etc/passwd or /etc/group says by itself. */
enum listing { UNREADABLE, UNLISTED, LISTED };

enum listing local_account(const struct caller *owner);
enum listing local_membership(const struct caller *owner, uint32_t gid);

/* The sources that nsswitch.conf lists. False if one of them is installed and cannot be loaded. */
bool sources_list(struct arena *arena, strings *loaded, strings *absent);
/* Whether every directory service has just shown that it is up, by naming one of these groups. */
bool directories_answer(struct arena *arena, const struct caller *owner);
/* Whether every one says that it has no such account, and none that it cannot tell. */
bool directories_deny_account(struct arena *arena, const struct caller *owner);
