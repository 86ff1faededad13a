/*
 * The records that the page holds. Each kind keeps its own latest, so routine work pushes out no
 * other.
 */
#pragma once

#include "launcher/audit/live.h"
#include "launcher/audit/report/ring.h"
#include "launcher/audit/review.h"

enum row_kind { ROW_DENIAL, ROW_MARKED, ROW_CREDENTIAL, ROW_TRAFFIC, ROW_OTHER, ROW_KINDS };

struct rows {
	struct ring rings[ROW_KINDS];
};

/* Returns a handle, which is never 0. */
uint64_t rows_add(struct rows *rows, const struct record *record,
		  const struct live_sandbox *sandbox, bool gave_credentials);
/* Puts an exit on its command's row. */
void rows_set_exit(struct rows *rows, uint64_t handle, const struct record *exit);
/* How many of each kind came, and how many are held. */
json *rows_counts(const struct rows *rows);
/* Each that is held, as an object whose empty members are left out. */
void rows_each(const struct rows *rows, void (*take)(void *context, json *row), void *context);
