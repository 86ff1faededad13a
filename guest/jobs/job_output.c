/* Both streams in one buffer, so that their order is kept. It counts as the sandbox's memory. */
#include "guest/job.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define LARGEST_PIECE (16 * KIB)
#define PIECE_OVERHEAD 64
#define LONGEST_TIME_MARK 24
#define LEAST_ROOM (64 * KIB)

size_t output_room(void)
{
	static size_t room;

	if (!room) {
		uint64_t share = limits_max_memory() / 64;

		room = share > MIB || !share ? MIB : share < LEAST_ROOM ? LEAST_ROOM : share;
	}
	return room;
}

static void *resized(void *memory, size_t size)
{
	if (!(memory = realloc(memory, size)))
		_exit(STATUS_REFUSED);
	return memory;
}

static void trim(struct output *output, uint64_t keep_from)
{
	size_t gone = 0;

	for (; output->memory > output_room() && gone + 1 < output->count &&
	       output->pieces[gone + 1].at <= keep_from;
	     gone++) {
		const struct piece *piece = &output->pieces[gone];

		output->memory -=
			piece->size + piece->stamp_count * sizeof *piece->stamps + PIECE_OVERHEAD;
		free(piece->data);
		free(piece->stamps);
	}
	if (!gone)
		return;
	output->count -= gone;
	memmove(output->pieces, output->pieces + gone, output->count * sizeof *output->pieces);
	output->first = output->pieces[0].at;
}

/* Only where a line begins, so that a progress bar takes no room for its times. */
static void add_stamp(struct output *output, struct piece *piece, const char *data, size_t size)
{
	const struct stamp stamp = { piece->size & UINT16_MAX, clock_wall() & (INT64_MAX >> 16) };

	if (piece->size &&
	    (piece->stamps[piece->stamp_count - 1].time == stamp.time ||
	     (piece->data[piece->size - 1] != '\n' && !memchr(data, '\n', size - 1))))
		return;
	piece->stamps = resized(piece->stamps, (piece->stamp_count + 1U) * sizeof stamp);
	piece->stamps[piece->stamp_count++] = stamp;
	output->memory += sizeof stamp;
}

void output_add(struct output *output, uint8_t stream, const char *data, size_t size,
		uint64_t keep_from)
{
	struct piece *last = output->count ? &output->pieces[output->count - 1] : NULL;

	if (!last || last->stream != stream || last->size + size > LARGEST_PIECE) {
		output->pieces = resized(output->pieces, (output->count + 1) * sizeof *last);
		last = &output->pieces[output->count++];
		*last = (struct piece){ output->end, .stream = stream };
		output->memory += PIECE_OVERHEAD;
	}
	add_stamp(output, last, data, size);
	last->data = resized(last->data, last->size + size);
	memcpy(last->data + last->size, data, size);
	last->size += (uint32_t)size;
	output->memory += size;
	output->end += size;
	trim(output, keep_from);
}

static const struct piece *piece_at(const struct output *output, uint64_t at)
{
	size_t low = 0, high = output->count;

	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		*(output->pieces[middle].at <= at ? &low : &high) = middle;
	}
	return &output->pieces[low];
}

struct piece output_from(const struct output *output, uint64_t at)
{
	const struct piece *piece = piece_at(output, at);
	uint32_t skipped = (uint32_t)(at - piece->at);

	return (struct piece){ at, piece->data + skipped, piece->size - skipped, piece->stream };
}

int64_t output_time(const struct output *output, uint64_t at)
{
	const struct piece *piece = piece_at(output, at);
	const struct stamp *stamp = piece->stamps + piece->stamp_count - 1;

	while (stamp->offset > at - piece->at)
		stamp--;
	return stamp->time;
}

uint64_t output_since(const struct output *output, int64_t time)
{
	for (const struct piece *piece = output->pieces; piece < output->pieces + output->count;
	     piece++)
		for (size_t i = 0; i < piece->stamp_count; i++)
			if (piece->stamps[i].time >= time)
				return piece->at + piece->stamps[i].offset;
	return output->end;
}

uint64_t output_tail(const struct output *output, uint64_t lines)
{
	if (!lines)
		return output->end;
	for (size_t index = output->count; index--;) {
		const struct piece *piece = &output->pieces[index];

		for (size_t at = piece->size; at--;)
			if (piece->data[at] == '\n' && piece->at + at + 1 < output->end && !--lines)
				return piece->at + at + 1;
	}
	return 0;
}

static size_t put_time(char *out, int64_t time, int64_t before)
{
	return (size_t)snprintf(out, LONGEST_TIME_MARK, "%c%c%" PRId64 ";", OUTPUT_TAIL_ESCAPE,
				OUTPUT_TAIL_TIME, time - before);
}

static size_t tail_room(void)
{
	return base.is_kept ? KEPT_OUTPUT_ROOM : OUTPUT_TAIL_ROOM;
}

/* The earliest place from which all fits, with each escape and each mark. */
static uint64_t output_tail_start(const struct output *output)
{
	char mark[LONGEST_TIME_MARK];
	size_t size = 2 * sizeof mark; /* for the first time, and for the step that goes over */
	int64_t later = 0;

	for (size_t index = output->count; index--; size++) {
		const struct piece *piece = &output->pieces[index];

		for (size_t at = piece->size, stamps = piece->stamp_count; at--;) {
			const struct stamp stamp = piece->stamps[stamps - 1];

			size += later && later != stamp.time ? put_time(mark, later, stamp.time)
							     : 0;
			later = stamp.time;
			stamps -= stamp.offset == at;
			if ((size += (uint8_t)piece->data[at] <= OUTPUT_TAIL_ESCAPE ? 2 : 1) >=
			    tail_room())
				return piece->at + at + 1;
		}
	}
	return output->first;
}

const char *output_for_report(struct arena *arena, const struct output *output, const char *facts)
{
	uint64_t start = output_tail_start(output);
	char *text = arena_alloc(arena, tail_room() + 1), *out = text;
	int64_t time = 0;

	for (uint64_t at = start; at < output->end;) {
		const struct piece *piece = piece_at(output, at);

		*out++ = (char)(OUTPUT_TAIL_STDOUT + piece->stream);
		for (size_t i = at - piece->at, next = 0; i < piece->size; i++, at++) {
			bool escaped = (uint8_t)piece->data[i] <= OUTPUT_TAIL_ESCAPE;

			while (next < piece->stamp_count && piece->stamps[next].offset <= i)
				next++;
			if (piece->stamps[next - 1].time != time)
				out += put_time(out, piece->stamps[next - 1].time, time);
			time = piece->stamps[next - 1].time;
			if (escaped)
				*out++ = OUTPUT_TAIL_ESCAPE;
			*out++ = (char)(piece->data[i] + (escaped ? '0' : 0));
		}
	}
	return arena_format(arena, "%" PRIu64 " %zu %s\n%s", start, strlen(text), facts, text);
}

void output_free(struct output *output)
{
	for (size_t i = 0; i < output->count; i++) {
		free(output->pieces[i].data);
		free(output->pieces[i].stamps);
	}
	free(output->pieces);
	*output = (struct output){ 0 };
}
