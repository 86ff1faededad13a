/* gangway-storage is root-equivalent, so its answers are believed. */
#include "broker/clients/storage.h"

#include "broker/clients/helper.h"
#include "broker/host/host.h"

static const struct helper storage = { "gangway-storage", &host.storage, STORAGE_SECONDS,
				       ERROR_STORAGE_UNAVAILABLE };

static bool ask(struct arena *arena, uint8_t type, struct wire question, int process,
		uint64_t *number, struct problem *problem)
{
	struct frame answer;

	return helper_ask_once(&storage, arena, type, question, process, &answer, problem) &&
	       (!number || HELPER_READ(&storage, &answer, wire_u64, number, problem));
}

bool storage_open_volumes(struct disk_question question, uint64_t *answer, struct problem *problem)
{
	OWNED_ARENA struct arena arena = { 0 };

	return ask(&arena, STORAGE_OPEN_VOLUMES, WIRE_ENCODE(&arena, disk_question_wire, &question),
		   -1, answer, problem);
}

bool storage_ask(enum storage_frame type, struct entry_question question, uint64_t *answer,
		 struct problem *problem)
{
	OWNED_ARENA struct arena arena = { 0 };

	return ask(&arena, (uint8_t)type, WIRE_ENCODE(&arena, entry_question_wire, &question), -1,
		   answer, problem);
}

bool storage_fill_volume(struct fill_question question, int process, struct problem *problem)
{
	OWNED_ARENA struct arena arena = { 0 };

	return ask(&arena, STORAGE_FILL_VOLUME, WIRE_ENCODE(&arena, fill_question_wire, &question),
		   process, NULL, problem);
}

bool storage_attach_disk(struct attach_question question, int process, struct problem *problem)
{
	OWNED_ARENA struct arena arena = { 0 };

	return ask(&arena, STORAGE_ATTACH_DISK,
		   WIRE_ENCODE(&arena, attach_question_wire, &question), process, NULL, problem);
}

bool storage_unshift_owners(struct owners_question question, int process, uint64_t *is_done,
			    struct problem *problem)
{
	OWNED_ARENA struct arena arena = { 0 };

	return ask(&arena, STORAGE_UNSHIFT_OWNERS,
		   WIRE_ENCODE(&arena, owners_question_wire, &question), process, is_done, problem);
}
