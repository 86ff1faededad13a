/* The way to gangway-storage. ipc/storage.h says what each question does, and what it answers. */
#pragma once

#include "ipc/storage.h"

/* `answer` may be NULL. `process` is the pidfd of a sandbox's first process. */
MUST_USE bool storage_open_volumes(struct disk_question question, uint64_t *answer,
				   struct problem *problem);
bool storage_ask(enum storage_frame type, struct entry_question question, uint64_t *answer,
		 struct problem *problem);
MUST_USE bool storage_fill_volume(struct fill_question question, int process,
				  struct problem *problem);
MUST_USE bool storage_attach_disk(struct attach_question question, int process,
				  struct problem *problem);
MUST_USE bool storage_unshift_owners(struct owners_question question, int process,
				     uint64_t *is_done, struct problem *problem);
