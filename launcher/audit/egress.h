/* Who reached and was refused which hosts, for `audit egress` and the report. */
#pragma once

#include "launcher/audit/review.h"

struct reach {
	const struct filter *filter;
	json *entries;		/* by host, then by user */
	json *approvals;	/* in order */
	json *not_covered;	/* counts of what the log cannot show */
	size_t most_rows, rows; /* beyond the most, other hosts share a row */
};

struct reach reach_new(const struct filter *filter, size_t most_rows);
/* Give it every record: it applies the filter itself. */
void reach_add(struct reach *reach, const struct record *record);
/* "hosts", a sorted row for each host and user, "approvals" and "not_covered". Frees the rest. */
json *reach_result(struct reach *reach);
/* What `result` does not cover, in words. */
strings reach_gaps(json *result);
