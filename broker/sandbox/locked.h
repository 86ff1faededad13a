/* The table's one lock, for table.c and sandbox.c alone. Neither does any I/O under it. */
#pragma once

#include "broker/sandbox/sandbox.h"
#include "common/threads.h"

extern pthread_mutex_t table_lock;
extern pthread_cond_t table_changed; /* some sandbox's state has */

void locked_set_state(struct sandbox *sandbox, enum sandbox_state state);
void locked_end(struct sandbox *sandbox, enum end_cause cause, const char *detail);
int64_t locked_idle_time(const struct sandbox *sandbox);
/* No traffic shows here, so a sandbox is as active as any that it shares a network with. */
void locked_share_activity(struct sandbox *sandbox);
