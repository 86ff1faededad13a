/* A request's body, of which the start may have to be read before the request can be judged. */
#pragma once

#include "model/refusal.h"
#include "proxy/parse/body.h"
#include "proxy/worker/stream.h"

struct upload {
	struct arena *arena; /* the request's */
	struct stream *client;
	struct body body;
	/* For "100 Continue". The host may send that again after us, which HTTP allows. */
	bool awaits_continue;
	char *ahead; /* what has been read, without its framing */
	size_t size, room;
	uint64_t reserved;
};

#define OWNED_UPLOAD __attribute__((cleanup(upload_end)))

struct upload upload_begin(struct arena *arena, struct stream *client, const struct head *request);
void upload_end(struct upload *upload);

static inline bool upload_is_whole(const struct upload *upload)
{
	return upload->body.place == AT_END;
}

/* Counts against the share that all of the sandbox's uploads have. False if that is used up. */
MUST_USE bool upload_charge(struct upload *upload, size_t size);
/* Memory from that share, or NULL. */
char *upload_reserve(struct upload *upload, size_t size);
/* Waits until `ahead` has `wanted` bytes, or the whole body. The first call's `most` bounds them
 * all. */
enum refusal upload_read_ahead(struct upload *upload, size_t wanted, size_t most);
/* Reads the rest and drops it, for a client that reads no answer before it has sent all. */
void upload_discard(struct upload *upload);
