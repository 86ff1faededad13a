/* Counts each credential's forwards, for `audit credentials` and the report. */
#pragma once

#include "launcher/audit/live.h"
#include "launcher/audit/review.h"

struct tally {
	const struct filter *filter;
	size_t most_rows, rows, values; /* beyond the most, the rest share a row */
	json *entries;			/* by credential, then by user, then by kind */
};

struct tally tally_new(const struct filter *filter, size_t most_rows);
/* Give it every record: it applies the filter itself. Returns how many forwards it counted. */
size_t tally_add(struct tally *tally, const struct record *record,
		 const struct live_sandbox *sandbox);
/* For a live table's `inherit`. */
void tally_inherit(struct tally *tally, const struct live_sandbox *sandbox,
		   const struct record *record, enum inheritance how, const char *name);
/* One row for each credential, user and kind, sorted. Frees the tally. */
json *tally_rows(struct tally *tally);
