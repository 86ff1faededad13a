/* The bytes are a host's. RFC 6455 has the layout, and lets a proxy split a message as it likes. */
#include "proxy/parse/websocket.h"

#define IS_FINAL 0x80
#define EXTENSION_BITS 0x70
#define IS_CONTROL 0x08
#define OPCODE 0x0f
#define IS_MASKED 0x80
#define LENGTH_IN_2 126
#define LENGTH_IN_8 127

static size_t size_of_head(uint8_t length_byte)
{
	return length_byte == LENGTH_IN_8 ? 10 : length_byte == LENGTH_IN_2 ? 4 : 2;
}

static void write_frame(struct wire *out, uint8_t first, const char *payload, size_t size)
{
	uint8_t head[LARGEST_FRAME_HEAD] = { first, (uint8_t)(size > UINT16_MAX	    ? LENGTH_IN_8
							      : size >= LENGTH_IN_2 ? LENGTH_IN_2
										    : size) };
	size_t head_size = size_of_head(head[1]);

	for (size_t i = 2; i < head_size; i++)
		head[i] = (uint8_t)((uint64_t)size >> 8 * (head_size - 1 - i));
	wire_append(out, head, head_size);
	wire_append(out, payload, size);
}

static bool head_is_whole(const struct websocket *socket)
{
	return socket->head_size >= 2 && socket->head_size == size_of_head(socket->head[1]);
}

static bool begin_frame(struct websocket *socket)
{
	const uint8_t *head = socket->head;

	socket->left = socket->head_size == 2 ? head[1] : 0;
	for (size_t i = 2; i < socket->head_size; i++)
		socket->left = socket->left << 8 | head[i];
	socket->control_size = 0;
	if (!(head[0] & IS_CONTROL) && head[0] & OPCODE)
		socket->opcode = head[0] & OPCODE;
	return !(head[0] & EXTENSION_BITS) && !(head[1] & IS_MASKED) &&
	       (!(head[0] & IS_CONTROL) || socket->left <= LARGEST_CONTROL_FRAME);
}

/* A control frame cannot be split, and may come between the frames of a message. */
static void take_payload(struct websocket *socket, struct scrub *scrub, const char *data,
			 size_t size, struct wire *out)
{
	uint8_t first = socket->head[0];

	socket->left -= size;
	if (!socket->left)
		socket->head_size = 0;
	if (first & IS_CONTROL) {
		memcpy(socket->control + socket->control_size, data, size);
		socket->control_size += size;
		if (socket->left)
			return;
		scrub_text(scrub, socket->control, socket->control_size);
		write_frame(out, first, socket->control, socket->control_size);
		return;
	}

	bool ends_message = first & IS_FINAL && !socket->left;
	const char *clean =
		scrub_stream(scrub, data, &size, ends_message ? SCRUB_AT_END : SCRUB_FLOWING);

	if (!size && !ends_message)
		return;
	write_frame(out, (ends_message ? IS_FINAL : 0) | socket->opcode, clean, size);
	socket->opcode = 0;
}

bool websocket_scrub(struct websocket *socket, struct scrub *scrub, const char *data, size_t size,
		     struct wire *out)
{
	for (const char *end = data + size; data < end;) {
		if (!head_is_whole(socket)) {
			socket->head[socket->head_size++] = (uint8_t)*data++;
			if (!head_is_whole(socket))
				continue;
			if (!begin_frame(socket))
				return false;
		}

		size_t part = (uint64_t)(end - data) < socket->left ? (size_t)(end - data)
								    : (size_t)socket->left;

		take_payload(socket, scrub, data, part, out);
		data += part;
	}
	return true;
}
