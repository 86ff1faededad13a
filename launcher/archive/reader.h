/* Reads a tar archive, plain or compressed, that may be hostile. */
#pragma once

#include "model/problem.h"

#include <archive.h>
#include <archive_entry.h>
#include <sodium.h>
#include <zlib.h>

/* zlib unpacks gzip, since libarchive does not check its sum. `plain` unpacks the other forms. */
struct reader {
	const char *name; /* in messages */
	struct problem *problem;
	uint64_t *room; /* what its members may still take, each a block at the least; or NULL */
	crypto_hash_sha256_state *hash; /* that gets its bytes once they are unpacked; or NULL */

	bool is_damaged_below; /* in its compression, whether that holds an archive or not */
	gzFile gzip;
	struct archive *plain, *tar;
	uint64_t most_bytes;
	char *piece;
};

#define OWNED_READER __attribute__((cleanup(reader_close)))

/* The first four members must be set. A failure shows at the first entry. */
void reader_open(struct reader *reader, int fd);
/* NULL at the end, or with the problem's code set. */
struct archive_entry *reader_next(struct reader *reader);
/* Gives `take` the whole of the entry's file, a piece at a time. */
MUST_USE bool reader_pass_file(struct reader *reader, uint64_t size,
			       bool (*take)(void *context, const void *data, size_t size),
			       void *context);
/* Reads what follows the last entry, since a compressor's check of the whole comes there. */
MUST_USE bool reader_drain(struct reader *reader);
void reader_close(struct reader *reader);
