/* Checks each signature in a body that S3 takes in signed chunks, and puts the real one there.
 * Pure. */
#pragma once

#include "proxy/parse/aws.h"

/* A chunk's signature comes before it, so each is kept until it is whole. SDKs send up to 128 KiB.
 */
#define MAX_AWS_CHUNK MIB
#define MAX_AWS_LINE 512

/* A key, and the last signature that it made, on which the next depends. */
struct aws_chain {
	struct aws_key key;
	struct aws_digest last;
};

struct aws_chunks {
	struct aws_claim claim;
	struct aws_chain clients, real;
	enum { AWS_AT_SIZE, AWS_IN_CHUNK, AWS_AT_CHUNK_END, AWS_IN_TRAILER, AWS_AT_END } place;
	char *kept; /* the line, the chunk with its line, or the trailer; of AWS_CHUNKS_ROOM */
	size_t size, line_size, chunk_size;
};

#define AWS_CHUNKS_ROOM (MAX_AWS_CHUNK + MAX_AWS_LINE)

/* Passes on what has become whole, with its length unchanged. False if it is malformed or wrongly
 * signed. */
MUST_USE bool aws_chunks_sign(struct aws_chunks *chunks, const char *data, size_t size,
			      struct wire *out, enum framing framing);
