/*
 * What shows that a change was not the sandbox's. The sandbox has its owner's uid, so a file does
 * not say who wrote it. Where nothing here shows otherwise, a change counts as the sandbox's.
 */
#pragma once

#include "common/util.h"

/* Takes over `writes`, which may be -1. See enum lease_descriptor. */
void evidence_begin(int process, int writes);
/* From now on, what this child of the sandbox does counts too. It takes over both. */
void evidence_add_child(int process, int writes);
/* Lets go of the children that have ended, and says whether any is left. */
bool evidence_has_children(void);
/* Of the sandbox and its children. The kernel allows this for those that run as the caller. */
void evidence_kill_all(void);
void evidence_end(void);
/* Readable when evidence_drain has something to do; or -1. */
int evidence_fd(void);
void evidence_drain(void);

/* The processor time that the sandbox has had, or 0 if that cannot be read. */
uint64_t evidence_usage(void);
/* All was looked at after the sandbox had used this much. */
void evidence_set_checked(uint64_t usage);
bool evidence_has_run(uint64_t usage);
/* Whether the sandbox has had no processor time since then. It may wait for the kernel to count. */
bool evidence_was_asleep(void);

/* Counts the sandbox's writes to any file. */
uint64_t evidence_mark(void);
/* Whether the sandbox is known to have written this file since that mark. 0 is its start. */
bool evidence_has_written(int fd, uint64_t mark);
/*
 * Whether it surely has not, and cannot be doing so now. It holds for a change made after `since`.
 */
bool evidence_has_not_written(int fd, uint64_t mark, int64_t since);
