/* The bytes are a sandbox's. A chunk is "SIZE;chunk-signature=HEX", its bytes, and a line's end
 * after each. */
#include "proxy/parse/aws_chunks.h"

#include "proxy/parse/body.h"

#include <stdlib.h>

#define CHUNK_LABEL ";chunk-signature="
#define TRAILER_LABEL "x-amz-trailer-signature:"
#define LINE_END "\r\n"
#define LONGEST_SIZE 8

static void extend(struct aws_chain *chain, const struct aws_claim *claim, const char *kind,
		   const char *hashes)
{
	OWNED_ARENA struct arena scratch = { 0 };

	chain->last = aws_signature(chain->key, claim, kind,
				    arena_format(&scratch, "%s\n%s", chain->last.text, hashes));
}

static bool replace_signature(struct aws_chunks *chunks, char *signature, const char *kind,
			      const char *hashes)
{
	extend(&chunks->clients, &chunks->claim, kind, hashes);
	if (memcmp(signature, chunks->clients.last.text, AWS_DIGEST_DIGITS) != 0)
		return false;
	extend(&chunks->real, &chunks->claim, kind, hashes);
	memcpy(signature, chunks->real.last.text, AWS_DIGEST_DIGITS);
	return true;
}

static bool sign_chunk(struct aws_chunks *chunks)
{
	OWNED_ARENA struct arena scratch = { 0 };
	char *data = chunks->kept + chunks->line_size;

	chunks->place = chunks->chunk_size					  ? AWS_AT_CHUNK_END
			: chunks->claim.payload == AWS_PAYLOAD_CHUNKS_AND_TRAILER ? AWS_IN_TRAILER
										  : AWS_AT_END;
	return replace_signature(chunks, data - strlen(LINE_END) - AWS_DIGEST_DIGITS, "-PAYLOAD",
				 arena_format(&scratch, "%s\n%s", aws_hash("", 0).text,
					      aws_hash(data, chunks->chunk_size).text));
}

static bool take_size(struct aws_chunks *chunks)
{
	const size_t digits = strspn(chunks->kept, HEX_DIGITS "ABCDEF");
	const char *signature = text_after(chunks->kept + digits, CHUNK_LABEL);

	chunks->place = AWS_IN_CHUNK;
	chunks->line_size = chunks->size;
	chunks->chunk_size = strtoul(chunks->kept, NULL, 16);
	return digits && digits <= LONGEST_SIZE && chunks->chunk_size <= MAX_AWS_CHUNK &&
	       signature && strspn(signature, HEX_DIGITS) == AWS_DIGEST_DIGITS &&
	       streq(signature + AWS_DIGEST_DIGITS, LINE_END);
}

/* What is signed is the lines before the signature, each with a bare line feed. */
static bool sign_trailer(struct aws_chunks *chunks, char *label)
{
	OWNED_ARENA struct arena scratch = { 0 };
	char *rest = arena_copy(&scratch, chunks->kept, (size_t)(label - chunks->kept));
	char *signature = label + strlen(TRAILER_LABEL);
	const char *lines = "";

	for (const char *line; (line = strsep(&rest, LINE_END));)
		if (*line)
			lines = arena_format(&scratch, "%s%s\n", lines, line);
	chunks->place = AWS_AT_END;
	return strspn(signature, HEX_DIGITS) == AWS_DIGEST_DIGITS &&
	       replace_signature(chunks, signature, "-TRAILER",
				 aws_hash(lines, strlen(lines)).text);
}

/* Of the line that has just ended. READ_DONE lets all that is kept go on. */
static enum reading take_line(struct aws_chunks *chunks)
{
	char *label;

	switch (chunks->place) {
	case AWS_AT_SIZE:
		return take_size(chunks) ? READ_MORE : READ_BAD;
	case AWS_AT_CHUNK_END:
		chunks->place = AWS_AT_SIZE;
		return streq(chunks->kept, LINE_END) ? READ_DONE : READ_BAD;
	case AWS_IN_TRAILER:
		if (!(label = strstr(chunks->kept, TRAILER_LABEL)))
			return READ_MORE;
		return sign_trailer(chunks, label) ? READ_DONE : READ_BAD;
	case AWS_AT_END:
		return text_made_of(chunks->kept, LINE_END) ? READ_DONE : READ_BAD;
	case AWS_IN_CHUNK:
		break;
	}
	return READ_BAD;
}

/* Keeps the rest of the chunk or of the line, as far as it has come. */
static enum reading take(struct aws_chunks *chunks, const char *data, size_t size, size_t *used)
{
	const bool is_line = chunks->place != AWS_IN_CHUNK;
	const char *end = is_line ? memchr(data, '\n', size) : NULL;
	const size_t wanted = !is_line ? chunks->line_size + chunks->chunk_size - chunks->size
			      : end    ? (size_t)(end + 1 - data)
				       : size;

	*used = wanted < size ? wanted : size;
	if (is_line && (chunks->size + *used >= MAX_AWS_LINE || memchr(data, 0, *used)))
		return READ_BAD;
	memcpy(chunks->kept + chunks->size, data, *used);
	chunks->kept[chunks->size += *used] = 0;

	const enum reading reading = end ? take_line(chunks) : READ_MORE;

	if (reading == READ_MORE && chunks->place == AWS_IN_CHUNK &&
	    chunks->size == chunks->line_size + chunks->chunk_size)
		return sign_chunk(chunks) ? READ_DONE : READ_BAD;
	return reading;
}

bool aws_chunks_sign(struct aws_chunks *chunks, const char *data, size_t size, struct wire *out,
		     enum framing framing)
{
	for (size_t used; size; data += used, size -= used) {
		const enum reading reading = take(chunks, data, size, &used);

		if (reading == READ_BAD)
			return false;
		if (reading == READ_DONE) {
			body_write(out, framing, chunks->kept, chunks->size);
			chunks->size = 0;
		}
	}
	return true;
}
