/*
 * How many notes wait for the log's disk, kept elsewhere, so that the next logger can say that they
 * were lost. The count is written over itself, which takes no room on a full disk.
 */
#pragma once

#include <stdint.h>

enum unwritten_place {
	UNWRITTEN_RUN,	 /* in memory, which never hangs, and does not outlast a boot */
	UNWRITTEN_STATE, /* only for the thread that may wait for a disk */
	UNWRITTEN_PLACES
};

/* From the run directory. Returns what the last logger left. */
uint64_t unwritten_open(int state_directory);
void unwritten_keep(enum unwritten_place place, uint64_t count);
