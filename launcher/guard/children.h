/*
 * The children of a sandbox with --docker mount parts of its mounts. Each gets the covers that lie
 * in its part, and what it writes counts as the sandbox's. model/protection.h has the conversation.
 */
#pragma once

#include "model/protection.h"
#include "transfer/tunnel.h"

/* The parent's, which must last until guard_children_end. */
void guard_children_begin(const struct protection *protection);
/* Takes over a channel that the broker has passed. */
void guard_children_take(int channel);
/* Adds the channels on which a lease is awaited, and then takes those that have come. */
void guard_children_watch(struct arena *arena, poll_list *watched);
void guard_children_advance(void);
/* Those with only read-only mounts. The evidence knows the others. */
void guard_children_kill_readers(void);
void guard_children_end(void);
