/*
 * The files in a sandbox's mounts that may hold secrets. One with a held credential gets a mask: a
 * cover that shows its text with placeholders.
 */
#pragma once

#include "launcher/secrets/search.h"

void masks_notice(const char *directory, const char *name);
void masks_mark_all(void);

/* Before a sandbox starts: searches them all. `search` is kept for that sandbox's life. */
void masks_plan(struct secret_search *search, cover_list *covers);
/* While it runs: reports what the marked files now expose, and fails the pass for a held value. */
void masks_judge(void);
/* Before the memory of `search` is freed. */
void masks_reset(void);
