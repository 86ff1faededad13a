/* The bytes are a sandbox's or a host's. Only content passes: the next hop gets our own chunks. */
#include "proxy/parse/body.h"

#include <stdio.h>
#include <stdlib.h>

#define LONGEST_SIZE 15 /* in hexadecimal digits, so that none overflows */

struct body body_begin(enum framing framing, uint64_t length)
{
	switch (framing) {
	case FRAMING_CHUNKS:
		return (struct body){ framing, AT_SIZE };
	case FRAMING_LENGTH:
		return (struct body){ framing, length ? IN_DATA : AT_END, length };
	case FRAMING_UNTIL_CLOSE:
		return (struct body){ framing, IN_DATA, UINT64_MAX };
	case FRAMING_NONE:
		break;
	}
	return (struct body){ framing, AT_END };
}

/* Copies a line without its end. */
static enum reading read_line(const struct body *body, const char *data, size_t size,
			      char line[MAX_CHUNK_LINE], size_t *used)
{
	for (size_t i = 0; i < size; i++) {
		if (i == MAX_CHUNK_LINE ||
		    (reading_breaks_line(data, i) && !(body->is_answer && data[i] == '\n')))
			return READ_BAD;
		line[i] = (char)(data[i] == '\r' || data[i] == '\n' ? 0 : data[i]);
		if (data[i] == '\n') {
			*used = i + 1;
			return READ_DONE;
		}
	}
	return READ_MORE;
}

static bool take_line(struct body *body, const char *line, size_t size)
{
	size_t digits = strspn(line, HEX_DIGITS "ABCDEF");
	const char *after = line + digits + (body->is_answer ? strspn(line + digits, " \t") : 0);
	size_t zeros = body->is_answer ? strspn(line, "0") : 0;

	if (body->place == AT_DATA_END) {
		body->place = AT_SIZE;
		return !*line;
	}
	if (body->place == IN_TRAILERS) {
		if (size > body->left)
			return false;
		body->left -= size;
		body->place = *line ? IN_TRAILERS : AT_END;
		return !*line || strchr(line, ':');
	}
	if (!digits || digits - zeros > LONGEST_SIZE || (*after && *after != ';'))
		return false;
	body->left = strtoull(line, NULL, 16);
	body->place = body->left ? IN_DATA : IN_TRAILERS;
	if (!body->left)
		body->left = MAX_TRAILERS;
	return true;
}

enum reading body_read(struct body *body, const char *data, size_t size, size_t *used,
		       bool *is_content)
{
	char line[MAX_CHUNK_LINE];

	*used = 0;
	*is_content = body->place == IN_DATA;
	if (body->place == IN_DATA) {
		*used = size < body->left ? size : (size_t)body->left;
		if (!(body->left -= *used))
			body->place = body->framing == FRAMING_CHUNKS ? AT_DATA_END : AT_END;
	} else if (body->place != AT_END) {
		enum reading reading = read_line(body, data, size, line, used);

		if (reading != READ_DONE)
			return reading;
		if (!take_line(body, line, *used))
			return READ_BAD;
	}
	return body->place == AT_END ? READ_DONE : READ_MORE;
}

void body_write(struct wire *out, enum framing framing, const char *content, size_t size)
{
	char line[24];

	if (!size)
		return; /* an empty chunk would end the body */
	if (framing == FRAMING_CHUNKS)
		wire_append(out, line, (size_t)snprintf(line, sizeof line, "%zx\r\n", size));
	wire_append(out, content, size);
	if (framing == FRAMING_CHUNKS)
		wire_append(out, "\r\n", 2);
}

void body_write_end(struct wire *out, enum framing framing)
{
	if (framing == FRAMING_CHUNKS)
		wire_append(out, "0\r\n\r\n", 5);
}
