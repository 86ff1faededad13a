/*
 * The audit log, as the broker sees it. One thread of the logger owns the log's disk. Here records
 * are only handed over, and waited for with a deadline or not at all, so a hung disk holds no lock.
 *
 * `members` is a JSON object on one line; the log adds the version, seq, time and prev. Records
 * reach the log in the order in which they were handed over.
 */
#pragma once

#include "ipc/logger.h"
#include "ipc/notice.h"
#include "model/problem.h"

/*
 * Once, first, with the gid that may read the log. False if the logger could not open the log; it
 * has said why.
 */
MUST_USE bool audit_open(uint32_t auditors);
/* Has the head signed, if the disk lets that happen within a few seconds. */
void audit_close(void);

/*
 * For work that must not begin without its record: its seq, once that is synced. Callers that
 * overlap share one sync. After 0, the record may still reach the log. It gives up
 * early once `cancelled` is true, which may be NULL.
 */
MUST_USE uint64_t audit_commit(struct audit_charge charge, const char *members,
			       const _Atomic bool *cancelled, struct problem *problem);

/*
 * For what has happened anyway. It is synced within a second, or kept until the disk recovers.
 * These answer whether it, or all so far, can be read in the log. They wait up to a second, so that
 * a caller finds its record there, and not at all once the disk has stalled.
 */
bool audit_notice(struct notice *notice, bool wait);

bool audit_flush(void);
/*
 * The same, but it answers only whether the share had room. A text that is no record is charged
 * for, and not written. A denial that has no room, or no text, is counted as suppressed.
 */
bool audit_note_and_wait(struct audit_charge charge, const char *members);

/* A policy comes into force, with this file to keep a copy of. */
void audit_note_policy(struct bytes file);

/* The free bytes on the log's file system. Sets `problem` if the log cannot be written. */
uint64_t audit_health(struct problem *problem);
