/*
 * What has been recorded since the broker started, for `gangway metrics`, which could not read a
 * log of years each minute. Only the disk's thread calls these.
 */
#pragma once

#include "common/util.h"

/* Until this, nothing is counted. */
void counts_open(int directory);
/* One record's members, or several on lines of their own. */
void counts_add_records(const char *members);
void counts_add_sync(int64_t microseconds);
/* Writes them to their file, if they have changed. */
void counts_publish(void);
