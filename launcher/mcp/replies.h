/*
 * All that goes to stdout. It is queued, so a client that is busy writing cannot deadlock with us.
 */
#pragma once

#include "launcher/mcp/reader.h"

struct batch;

/* The way back for one request. Each ends in exactly one of the three calls below. */
struct reply {
	json *id;
	struct batch *batch;
	bool is_modern; /* its revision has no handshake */
	bool nulls_id;	/* an older revision wants "id":null where the id cannot be read */
};

/* Keeps a reference to `id`, and joins the batch, which may be NULL. */
struct reply reply_new(json *id, struct batch *batch);
/* These take their JSON over. `data` may be NULL. */
void reply_result(struct reply *reply, json *result);
void reply_error(struct reply *reply, enum rpc_error code, const char *why, json *data);
void reply_never(struct reply *reply);
void reply_progress(json *token, int64_t seconds);

void json_add_server(json *object, const char *key);

/* Its replies go as one array, once it is closed and all have been given. */
struct batch *batch_new(void);
void batch_close(struct batch *batch);

size_t replies_waiting(void);
/* Writes what stdout takes without waiting. False once the client has gone. */
bool replies_write(void);
