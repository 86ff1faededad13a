/*
 * Scrubs the messages that a host sends over a WebSocket, however it splits them into frames. Pure.
 */
#pragma once

#include "proxy/parse/scrub.h"

#define LARGEST_FRAME_HEAD 10
#define LARGEST_CONTROL_FRAME 125

struct websocket {
	uint8_t head[LARGEST_FRAME_HEAD];
	size_t head_size;
	uint64_t left;	/* of the payload, once the head is whole */
	uint8_t opcode; /* for the next frame that we write of the message under way */
	char control[LARGEST_CONTROL_FRAME];
	size_t control_size;
};

/* Appends frames of our own to `out`. False for a frame that is masked or compressed. */
MUST_USE bool websocket_scrub(struct websocket *socket, struct scrub *scrub, const char *data,
			      size_t size, struct wire *out);
