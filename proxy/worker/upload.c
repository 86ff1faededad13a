/* For a connection's thread. A sandbox chooses how much it sends, and how slowly. */
#include "proxy/worker/upload.h"

#include "proxy/worker/connection.h"

#include <stdatomic.h>
#include <strings.h>

#define SHARE_OF_ALL (128 * MIB)
#define GO_ON "HTTP/1.1 100 Continue\r\n\r\n"

static _Atomic uint64_t reserved_by_all;

struct upload upload_begin(struct arena *arena, struct stream *client, const struct head *request)
{
	const char *expected = "";

	head_count_fields(request->fields, "Expect", &expected);
	return (struct upload){ arena, client, body_begin(request->framing, request->length),
				request->is_http_1_1 && strcasecmp(expected, "100-continue") == 0 };
}

void upload_end(struct upload *upload)
{
	reserved_by_all -= upload->reserved;
}

bool upload_charge(struct upload *upload, size_t size)
{
	if (atomic_fetch_add(&reserved_by_all, size) + size > SHARE_OF_ALL) {
		reserved_by_all -= size;
		return false;
	}
	upload->reserved += size;
	return true;
}

char *upload_reserve(struct upload *upload, size_t size)
{
	return upload_charge(upload, size) ? arena_alloc(upload->arena, size) : NULL;
}

/* Takes up to `most` bytes of the body, or some of its framing, and waits if none have come. */
static enum refusal take(struct upload *upload, size_t most, struct bytes *content)
{
	struct stream *client = upload->client;
	size_t size = client->end - client->start, used;
	bool is_content;

	if (upload->body.place == IN_DATA && size > most)
		size = most;
	if (body_read(&upload->body, client->data + client->start, size, &used, &is_content) ==
	    READ_BAD)
		return REFUSAL_MALFORMED;
	*content = (struct bytes){ client->data + client->start, is_content ? (uint32_t)used : 0 };
	client->start += used;
	if (used)
		return REFUSAL_NONE;
	client->wants = 0;

	const enum flow flow = stream_fill(client);

	if (flow == FLOW_BLOCKED &&
	    fd_wait(client->fd, client->wants, clock_after(STALL_TIMEOUT)) < 0)
		return REFUSAL_STALLED;
	return flow == FLOW_ENDED ? REFUSAL_MALFORMED : REFUSAL_NONE;
}

enum refusal upload_read_ahead(struct upload *upload, size_t wanted, size_t most)
{
	if (!upload->ahead) {
		upload->room = upload->body.framing == FRAMING_CHUNKS || upload->body.left > most
				       ? most
				       : (size_t)upload->body.left;
		if (!(upload->ahead = upload_reserve(upload, upload->room)))
			return REFUSAL_BUSY;
	}
	if (upload->awaits_continue)
		stream_send(upload->client, &WIRE_OF(GO_ON, strlen(GO_ON)),
			    clock_after(HEAD_TIMEOUT));
	upload->awaits_continue = false;
	while (upload->size < wanted && upload->size < upload->room && !upload_is_whole(upload)) {
		struct bytes content;
		const enum refusal refusal = take(upload, upload->room - upload->size, &content);

		if (refusal)
			return refusal;
		memcpy(upload->ahead + upload->size, content.data, content.size);
		upload->size += content.size;
	}
	return REFUSAL_NONE;
}

void upload_discard(struct upload *upload)
{
	while (!upload_is_whole(upload) && !take(upload, SIZE_MAX, &(struct bytes){ 0 }))
		continue;
}
