/*
 * The log on its disk: one chain of JSON lines, signed at intervals and rotated by size. Only one
 * thread calls this, and any call may hang. Failures are -errno.
 */
#pragma once

#include "common/util.h"

#define LOG_TIME_SIZE 40
#define POLICIES_DIR "policies"

struct log_place {
	const char *path;
	uint64_t max_size;
	int directory;
	int saved_head;	       /* a file elsewhere, for the last checkpoint */
	uid_t uid;	       /* our own */
	void (*reclaim)(void); /* has a directory that has appeared at `path` opened to us */
	const char *origin;    /* the members that name the machine and its fingerprint key */
};

/* Finds where the chain ended, and exits if it cannot. */
void log_file_open(const struct log_place *place);

/* Before a round of records: makes sure that the open file is still the one that readers find. */
MUST_USE int log_file_check(void);
MUST_USE int log_file_append(const char *time, const char *members);
MUST_USE int log_file_append_lost(const char *time, uint64_t count);
/* It fails too if a sync that the other calls made since the last has failed. */
MUST_USE int log_file_sync(void);
/* Each second: a checkpoint if one is due or this is the end, and the files beside the log. */
MUST_USE int log_file_tend(const char *time, bool closing);
/* Keeps a copy beside the log, named after its hash. It tries until that is stored. */
void log_file_keep_policy(const char *text, size_t size);
/* Whether one of the live file's latest records holds this text. */
bool log_file_has_lately(const char *text);
uint64_t log_file_free_bytes(void);
uint64_t log_file_last_seq(void);
void log_file_complain(int error);

/* This one touches no disk, and any thread may call it. */
void log_file_stamp(char time[LOG_TIME_SIZE]);
