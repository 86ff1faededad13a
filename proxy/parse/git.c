/*
 * A server reads the same bytes after us, so whatever leaves a doubt about the refs is refused.
 * gitprotocol-pack(5) has the grammar. The bytes are a sandbox's.
 */
#include "proxy/parse/git.h"

#include "policy/egress/git.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <zlib.h>

#define LENGTH_DIGITS 4
#define FLUSH "0000"
#define SHA1_DIGITS 40
#define SHA256_DIGITS 64
#define GZIP_ONLY (16 + MAX_WBITS)
#define BAND_REPORT "\1"
#define BAND_MESSAGE "\2"

static bool is_commit(const char *text)
{
	return text && text_made_of(text, HEX_DIGITS) &&
	       (strlen(text) == SHA1_DIGITS || strlen(text) == SHA256_DIGITS);
}

static bool take_capabilities(const char *list, size_t size, struct push_wishes *wishes)
{
	wishes->report |= strstr(list, "report-status") != NULL;
	wishes->side_band |= strstr(list, "side-band-64k") != NULL;
	wishes->has_options |= strstr(list, "push-options") != NULL;
	return strlen(list) == size;
}

/* A signed push has its commands inside a certificate, and is refused here with all else. */
static bool take_line(struct arena *arena, const char *data, size_t size, ref_changes *refs,
		      struct push_wishes *wishes)
{
	size -= size && data[size - 1] == '\n';

	char *line = arena_copy(arena, data, size);
	const size_t length = strlen(line);

	if (length < size && !take_capabilities(line + length + 1, size - length - 1, wishes))
		return false;
	if (text_after(line, "shallow "))
		return is_commit(text_after(line, "shallow "));

	const char *old_commit = strsep(&line, " "), *new_commit = strsep(&line, " ");

	if (!is_commit(old_commit) || !is_commit(new_commit) || !line || !git_ref_valid(line) ||
	    strlen(old_commit) != strlen(new_commit) || refs->n == MAX_PUSHED_REFS)
		return false;
	*PUSH(arena, *refs) = (struct ref_change){ line, old_commit, new_commit };
	return true;
}

static enum reading read_commands(struct arena *arena, struct bytes body, bool is_whole,
				  ref_changes *refs, struct push_wishes *wishes)
{
	for (size_t at = 0, size; body.size - at >= LENGTH_DIGITS; at += size) {
		char digits[LENGTH_DIGITS + 1] = "";

		memcpy(digits, body.data + at, LENGTH_DIGITS);
		if (strspn(digits, HEX_DIGITS) != LENGTH_DIGITS)
			return READ_BAD;
		size = strtoul(digits, NULL, 16);
		if (!size && refs->n)
			return READ_DONE;
		/* Before a large push, git tries its login with one that has no commands. */
		if (!size)
			return at + LENGTH_DIGITS < body.size ? READ_BAD
			       : is_whole		      ? READ_DONE
							      : READ_MORE;
		if (size < LENGTH_DIGITS)
			return READ_BAD;
		if (size > body.size - at)
			break;
		if (!take_line(arena, body.data + at + LENGTH_DIGITS, size - LENGTH_DIGITS, refs,
			       wishes))
			return READ_BAD;
	}
	return is_whole ? READ_BAD : READ_MORE;
}

/* As much as fits, of the first member. `*is_whole` becomes whether nothing more could follow. */
static bool inflate_start(struct arena *arena, struct bytes *body, bool *is_whole)
{
	char *plain = arena_alloc(arena, MAX_GIT_PREAMBLE);
	z_stream stream = { (Bytef *)body->data, body->size, .next_out = (Bytef *)plain,
			    .avail_out = MAX_GIT_PREAMBLE };

	if (inflateInit2(&stream, GZIP_ONLY) != Z_OK)
		return false;

	const int result = inflate(&stream, Z_SYNC_FLUSH);

	*body = (struct bytes){ plain, (uint32_t)stream.total_out };
	*is_whole &= result == Z_STREAM_END && !stream.avail_in;
	inflateEnd(&stream);
	return result == Z_OK || result == Z_STREAM_END || result == Z_BUF_ERROR;
}

enum reading git_read_push(struct arena *arena, const struct head *request, struct bytes body,
			   bool is_whole, ref_changes *refs, struct push_wishes *wishes)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const char *coding = "";
	const size_t codings = head_count_fields(request->fields, "Content-Encoding", &coding);
	const bool is_gzip = streq(coding, "gzip") || streq(coding, "x-gzip");
	bool is_plain_whole = is_whole;

	*refs = (ref_changes){ 0 };
	*wishes = (struct push_wishes){ 0 };
	if (codings > (size_t)is_gzip ||
	    (is_gzip && !inflate_start(&scratch, &body, &is_plain_whole)))
		return READ_BAD;

	const enum reading reading = read_commands(arena, body, is_plain_whole, refs, wishes);

	return reading == READ_MORE && is_whole ? READ_BAD : reading;
}

/*
 * Readers of JSON differ over a key that comes twice or in another case. So the word must be
 * nowhere, and no escape may spell a letter. Go escapes a few signs, all below "@".
 */
bool git_batch_only_downloads(const struct head *request, struct bytes body)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const char *text = arena_copy(&scratch, body.data, body.size), *type = "";

	for (const char *at = text; (at = strchr(at, '\\')); at++)
		if (!text_after(at, "\\u002") && !text_after(at, "\\u003"))
			return false;
	return strlen(text) == body.size && strstr(text, "\"download\"") &&
	       !strcasestr(text, "\"upload\"") &&
	       !head_count_fields(request->fields, "Content-Encoding", &type) &&
	       head_count_fields(request->fields, "Content-Type", &type) == 1 &&
	       text_after(type, "application/vnd.git-lfs+json");
}

static const char *packet(struct arena *arena, const char *text)
{
	return arena_format(arena, "%04zx%s", LENGTH_DIGITS + strlen(text), text);
}

static void put(struct wire *out, bool in_band, const char *band, const char *text)
{
	if (in_band)
		text = packet(out->arena, arena_format(out->arena, "%s%s", band, text));
	wire_append(out, text, strlen(text));
}

void git_write_refusal(struct wire *out, struct push_wishes wishes, const char *message,
		       ref_changes refs, strings reasons)
{
	struct arena *arena = out->arena;

	if (wishes.side_band)
		put(out, true, BAND_MESSAGE, message);
	put(out, wishes.side_band, BAND_REPORT, packet(arena, "unpack ok\n"));
	for (size_t i = 0; i < refs.n; i++)
		put(out, wishes.side_band, BAND_REPORT,
		    packet(arena, arena_format(arena, "ng %s %s\n", refs.v[i].ref, reasons.v[i])));
	put(out, wishes.side_band, BAND_REPORT, FLUSH);
	if (wishes.side_band)
		put(out, false, "", FLUSH);
}
