/*
 * Finds the end of the chain, for file.c at a start. The log may have been torn by a crash, or cut
 * or replaced since, so it is compared with the last checkpoint, which is kept elsewhere.
 */
#include "audit/log/chain.h"

#include "audit/format/format.h"
#include "common/hash.h"
#include "common/json.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define LONGEST_TAIL (16 * MIB)
/* The saved head is the seq in this many digits, a space, the hash and a newline. */
#define SEQ_DIGITS 20

void chain_save(int saved, const struct chain *chain)
{
	char line[128];
	int size = snprintf(line, sizeof line, "%0*" PRIu64 " %s\n", SEQ_DIGITS, chain->seq,
			    chain->head);

	/* Always the same size, so that it needs no new space on a full disk. */
	if (pwrite(saved, line, (size_t)size, 0) != size)
		warn("cannot save the audit log's head in the state directory");
}

static struct chain read_saved(int saved)
{
	struct chain chain = { 0 };
	char line[128] = "", *hash = line;

	if (pread(saved, line, sizeof line - 1, 0) == SEQ_DIGITS + 1 + HASH_TEXT_SIZE)
		chain.seq = strtoull(line, &hash, 10);
	if (chain.seq)
		memcpy(chain.head, hash + 1, HASH_TEXT_SIZE - 1);
	else
		snprintf(chain.head, sizeof chain.head, HASH_PREFIX "%064d", 0);
	return chain;
}

/* 0 unless the line is a whole record. */
static uint64_t seq_of(const char *line, size_t size)
{
	OWNED_JSON json *record = json_parse(line, size);

	return *json_member_text(record, "prev") ? (uint64_t)json_member_number(record, "seq") : 0;
}

/* Whatever follows the last whole record was torn by a crash. It is kept, and vouched for. */
static void read_tail(struct arena *arena, const char *tail, size_t size, struct recovery *found)
{
	const char *end = tail + size - (tail[size - 1] == '\n'), *line_end = end;
	char last_line[HASH_TEXT_SIZE] = "", torn[HASH_TEXT_SIZE];
	uint64_t lines = 0;

	for (;; lines++) {
		const char *newline = memrchr(tail, '\n', (size_t)(line_end - tail));
		const char *line = newline ? newline + 1 : tail;
		uint64_t seq = seq_of(line, (size_t)(line_end - line));

		if (!lines)
			hash_text(line, (size_t)(line_end - line), last_line);
		if (seq) {
			found->chain.seq = seq;
			hash_text(line, (size_t)(line_end - line), found->chain.head);
			break;
		}
		line_end = line - 1;
		if (!newline) {
			lines++;
			break;
		}
	}
	if (!lines)
		return;
	hash_text(line_end + 1, (size_t)(end - line_end - 1), torn);
	found->event = format_log_torn(arena, lines, torn, found->chain.head);
	memcpy(found->chain.head, last_line, sizeof last_line);
}

struct recovery chain_recover(struct arena *arena, int log, int saved)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const struct chain checkpoint = read_saved(saved);
	struct recovery found = { .chain = checkpoint };
	struct stat st;

	if (fstat(log, &st) < 0)
		err(1, "cannot read " LOG_NAME);

	size_t size = (size_t)number_min(st.st_size, LONGEST_TAIL);
	/* With a byte to spare in front: read_tail steps to just before the first line. */
	char *tail = (char *)arena_alloc(&scratch, size + 1) + 1;

	if (pread(log, tail, size, st.st_size - (off_t)size) != (ssize_t)size)
		err(1, "cannot read " LOG_NAME);
	if (size)
		read_tail(arena, tail, size, &found);
	/* Going on from the checkpoint leaves a gap that verification will report. */
	if (found.chain.seq < checkpoint.seq || (!size && checkpoint.seq)) {
		found.chain = checkpoint;
		found.event = FORMAT_LOG_REPLACED;
	}
	return found;
}

uint64_t chain_first_seq(int log, uint64_t otherwise)
{
	char start[64] = "";
	const char *seq = pread(log, start, sizeof start - 1, 0) > 0
				  ? text_after(start, LOG_LINE_START)
				  : NULL;

	return seq ? strtoull(seq, NULL, 10) : otherwise;
}
