/* Takes a body out of its framing, and puts it into ours. Pure. */
#pragma once

#include "proxy/parse/head.h"

#define MAX_CHUNK_LINE KIB
#define MAX_TRAILERS (8 * KIB)

struct body {
	enum framing framing;
	enum { AT_SIZE, IN_DATA, AT_DATA_END, IN_TRAILERS, AT_END } place;
	uint64_t left;	/* of the body, the chunk, or the room for trailers */
	bool is_answer; /* then a line may end in a bare LF, and a size be padded with blanks */
};

struct body body_begin(enum framing framing, uint64_t length);

/*
 * One step. It uses `*used` bytes, which are the body's own if `*is_content`. READ_MORE with none
 * used means that it needs more. Chunk extensions and trailers are checked and dropped.
 */
enum reading body_read(struct body *body, const char *data, size_t size, size_t *used,
		       bool *is_content);

void body_write(struct wire *out, enum framing framing, const char *content, size_t size);
void body_write_end(struct wire *out, enum framing framing);
