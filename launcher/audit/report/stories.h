/*
 * Each sandbox in one row: whose it was, what it was given, what it could reach, and how it ended.
 */
#pragma once

#include "launcher/audit/live.h"
#include "launcher/audit/review.h"

/* For each record of a sandbox. Only one with a record that is `wanted` gets a row. */
void story_add(struct live_sandbox *sandbox, const struct record *record, bool wanted);
/* As it is retired. NULL if it gets no row. */
json *story_row(const struct live_sandbox *sandbox, const struct record *stop);
/* After its first `story_add`. */
void story_inherit(struct live_sandbox *sandbox, enum inheritance how, const char *name,
		   bool wanted);
bool story_has_credentials(const struct live_sandbox *sandbox);

void story_print_csv_heading(void);
void story_print_csv(json *row);
