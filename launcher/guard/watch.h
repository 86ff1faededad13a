/* Joins the guard's parts: takes the news of the mounts, and has what changed judged. */
#pragma once

#include "launcher/guard/order.h"

/*
 * Plans a sandbox's protection. `order` and the answer lie in `arena`, which lasts until watch_end.
 */
struct guard_plan watch_plan(struct arena *arena, const struct guard_order *order);
/* The sandbox is about to run. All that has happened until now was the owner's. */
void watch_begin(void);
/* Takes the news, and deals with it. False if there was none. */
bool watch_catch_up(bool is_at_rest);
/* Now and then, for what gives no news: a write to a mapped file, or a move of a mount's parent. */
void watch_check_all(void);
/* The sandbox has no process left. */
void watch_finish(void);
void watch_end(void);

/* Why the sandbox must end, or NULL. */
const char *watch_failure(void);
