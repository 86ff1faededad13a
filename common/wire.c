/* The primitives under every codec. What is read may be any bytes, and all of it passes `take`. */
#include "common/wire.h"

#include <endian.h>
#include <stdio.h>

#define EMPTY_STRING_SIZE 5

struct wire wire_writer(struct arena *arena, size_t room)
{
	return (struct wire){ arena, arena ? arena_alloc(arena, room) : NULL, room,
			      .writing = true };
}

struct wire wire_reader(struct arena *arena, void *data, size_t size)
{
	return (struct wire){ .arena = arena, .data = data, .size = size };
}

bool wire_done(const struct wire *wire)
{
	return !wire->failed && wire->at == wire->size;
}

void wire_append(struct wire *wire, const void *data, size_t size)
{
	if (wire->arena && size > wire->size - wire->at) {
		wire->size = 2 * (wire->at + size);
		wire->data = memcpy(arena_alloc(wire->arena, wire->size), wire->data, wire->at);
	}
	if (wire->arena)
		memcpy(wire->data + wire->at, data, size);
	wire->at += size;
}

/* The one bounds check. */
static const void *take(struct wire *wire, uint64_t size)
{
	if (wire->failed || size > wire->size - wire->at) {
		wire->failed = true;
		return NULL;
	}
	wire->at += size;
	return wire->data + wire->at - size;
}

void wire_as_it_is(struct wire *wire, void *structure, size_t size)
{
	const void *bytes;

	if (wire->writing)
		wire_append(wire, structure, size);
	else if ((bytes = take(wire, size)))
		memcpy(structure, bytes, size);
}

/* Writes `value`, or reads one. Either way it returns what is on the wire. */
static uint64_t integer(struct wire *wire, uint64_t value, size_t size)
{
	uint64_t little = wire->writing ? htole64(value) : 0;
	const void *bytes;

	if (wire->writing)
		wire_append(wire, &little, size);
	else if ((bytes = take(wire, size)))
		memcpy(&little, bytes, size);
	return le64toh(little);
}

void wire_u64(struct wire *wire, uint64_t *value)
{
	uint64_t read = integer(wire, *value, sizeof *value);

	if (!wire->writing)
		*value = read;
}

void wire_i64(struct wire *wire, int64_t *value)
{
	wire_u64(wire, (uint64_t *)value);
}

void wire_u32(struct wire *wire, uint32_t *value)
{
	uint32_t read = (uint32_t)integer(wire, *value, sizeof *value);

	if (!wire->writing)
		*value = read;
}

void wire_below(struct wire *wire, uint32_t *value, uint32_t bound)
{
	wire_u32(wire, value);
	if (!wire->writing && *value >= bound) {
		wire->failed = true;
		*value = 0;
	}
}

uint32_t wire_version(struct wire *wire, uint32_t latest)
{
	uint32_t version = latest;

	wire_u32(wire, &version);
	wire->failed |= !version || version > latest;
	return version;
}

void wire_index(struct wire *wire, uint32_t *value, const char *const *words)
{
	uint32_t count = 0;

	while (words[count])
		count++;
	wire_below(wire, value, count);
}

void wire_word(struct wire *wire, uint32_t *value, const char *const *words)
{
	const char *word = words[*value];

	wire_string(wire, &word);

	int index = text_index(words, word);

	wire->failed |= index < 0;
	if (!wire->writing && !wire->failed)
		*value = (uint32_t)index;
}

void wire_unused(struct wire *wire, size_t size)
{
	integer(wire, 0, size);
}

size_t wire_count(struct wire *wire, size_t count, uint32_t most)
{
	count = integer(wire, count, sizeof most);
	if (wire->writing)
		return count;
	wire->failed |= count > most || count > (wire->size - wire->at) / EMPTY_STRING_SIZE;
	return wire->failed ? 0 : count;
}

void wire_bool(struct wire *wire, bool *value)
{
	uint64_t read = integer(wire, *value, 1);

	wire->failed |= read > 1;
	if (!wire->writing)
		*value = read == 1;
}

void wire_string(struct wire *wire, const char **text)
{
	if (wire->writing) {
		const char *written = *text ? *text : "";

		wire_append(wire, written, integer(wire, strlen(written), 4) + 1);
		return;
	}
	uint64_t length = integer(wire, 0, 4);
	const char *read = take(wire, length + 1);

	/* The only NUL is the last byte, so C sees the whole of what was sent. */
	wire->failed |= !read || memchr(read, 0, length + 1) != read + length;
	*text = wire->failed ? "" : read;
}

void wire_optional(struct wire *wire, const char **text)
{
	bool present = *text != NULL;

	wire_bool(wire, &present);
	if (present)
		wire_string(wire, text);
}

void wire_if_given(struct wire *wire, const char **text)
{
	wire_string(wire, text);
	if (!wire->writing && !**text)
		*text = NULL;
}

void wire_bytes(struct wire *wire, struct bytes *bytes)
{
	wire_u32(wire, &bytes->size);
	if (wire->writing) {
		if (bytes->size)
			wire_append(wire, bytes->data, bytes->size);
		return;
	}
	wire->failed |= bytes->size > wire->size - wire->at;
	*bytes = wire->failed ? (struct bytes){ "" }
			      : (struct bytes){ (char *)wire->data + wire->at, bytes->size };
	wire->at += bytes->size;
}

void wire_chars(struct wire *wire, char *buffer, size_t size)
{
	const char *text = buffer;

	wire_string(wire, &text);
	if (!wire->writing && (size_t)snprintf(buffer, size, "%s", text) >= size)
		wire->failed = true;
}

void wire_strings(struct wire *wire, strings *list)
{
	WIRE_LIST(wire, *list, WIRE_MANY, wire_string);
}

void wire_pair(struct wire *wire, struct pair *pair)
{
	wire_string(wire, &pair->name);
	wire_string(wire, &pair->value);
}

void wire_pairs(struct wire *wire, pairs *list)
{
	WIRE_LIST(wire, *list, WIRE_MANY, wire_pair);
}
