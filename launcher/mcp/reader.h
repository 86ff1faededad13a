/* From the client's bytes to JSON-RPC messages, one on each line. They may be anything. */
#pragma once

#include "common/json.h"

#define LARGEST_MESSAGE (8 * MIB)

enum rpc_error {
	RPC_OK = 0,
	RPC_PARSE_ERROR = -32700,
	RPC_INVALID_REQUEST = -32600,
	RPC_METHOD_NOT_FOUND = -32601,
	RPC_INVALID_PARAMS = -32602,
	RPC_UNSUPPORTED_VERSION = -32022,
};

/* Its members are borrowed from the line's JSON. */
struct rpc_message {
	enum rpc_error error;
	const char *why;
	json *id;	    /* NULL in a notification, and where it cannot be read */
	const char *method; /* NULL where there is nothing to do */
	json *params;	    /* an object, or NULL */
};

/* Looks for the id of a message that is too large to keep, so that its sender need not time out. */
struct id_finder {
	size_t depth, length, values;
	bool in_string, escaped;
	char member[128], found[128];
};

struct line_reader {
	size_t limit;
	/* `value` is the line's JSON, for message_read. It is NULL with a `fault`. */
	void (*take)(json *value, const struct rpc_message *fault);
	char *line;
	size_t size, room;
	bool is_too_large;
	struct id_finder finder;
};

void lines_feed(struct line_reader *reader, const char *data, size_t size);
/* Takes a last line that has no newline. */
void lines_end(struct line_reader *reader);

struct rpc_message message_read(json *value);
/* A request's id or a progress token: a string or an integer. Otherwise NULL. */
json *message_token(json *object, const char *key);
