/* The readers of a sandbox's traffic. */
#include "launcher/base/launcher.h"
#include "policy/egress/git.h"
#include "policy/egress/judge.h"
#include "proxy/parse/aws_chunks.h"
#include "proxy/parse/body.h"
#include "proxy/parse/dns.h"
#include "proxy/parse/git.h"
#include "proxy/parse/hello.h"
#include "proxy/parse/websocket.h"
#include "tests/fuzz/fuzz.h"

typedef enum reading head_reader(struct arena *, const char *, size_t, struct head *, size_t *);

/* Without a byte to spare, so that a read past the end shows. */
static uint8_t *exact_copy(const char *data, size_t size)
{
	return memcpy(malloc(size ? size : 1), data, size);
}

/* Gives the reader `step` more bytes at a time. False unless the body is whole. */
static bool take_body(const struct head *head, const char *data, size_t size, size_t step,
		      struct wire *content, struct wire *framed)
{
	struct body body = body_begin(head->framing, head->length);

	for (size_t at = 0, end = 0, used;; at += used) {
		bool is_content;
		enum reading reading = body_read(&body, data + at, end - at, &used, &is_content);

		REQUIRE(used <= end - at);
		wire_append(content, data + at, is_content ? used : 0);
		body_write(framed, head->framing, data + at, is_content ? used : 0);
		if (reading != READ_MORE || (!used && end == size)) {
			body_write_end(framed, head->framing);
			return reading == READ_DONE;
		}
		if (!used)
			end = size - end < step ? size : end + step;
	}
}

/* What we write must read back as the same one message, with nothing left over. */
static void round_trip(head_reader *read_head, const char *data, size_t size)
{
	struct wire out = wire_writer(memory, 9), content = wire_writer(memory, 9),
		    again = wire_writer(memory, 9), same = wire_writer(memory, 9);
	struct head head, back;
	size_t used;

	if (read_head(memory, data, size, &head, &used) != READ_DONE)
		return;
	if (head.method)
		egress_rule_judge(&(struct egress_rule){ .paths = { &(const char *){ "/*" }, 1 } },
				  head.method, head.path);
	head_write(&out, &head);
	if (!take_body(&head, data + used, size - used, 1 + size % 7, &content, &out) ||
	    head.fields.n + 4 > MAX_FIELDS)
		return;
	REQUIRE(read_head(memory, (char *)out.data, out.at, &back, &used) == READ_DONE &&
		streq(back.host, head.host));
	head_write(&again, &back);
	REQUIRE(again.at == used && memcmp(again.data, out.data, used) == 0);
	REQUIRE(take_body(&back, (char *)out.data + used, out.at - used, size, &same, &again));
	REQUIRE(same.at == content.at && memcmp(same.data, content.data, same.at) == 0);
}

/* However a stream is cut up, no value gets through, and no byte is lost. */
static void scrub_in_pieces(const char *data, size_t size)
{
	static const char value[] = "Content-";
	struct wire out = wire_writer(memory, 9);
	struct scrub scrub = { 0 };

	scrub_add(memory, &scrub, value, "*a*b*c*d", false);
	for (size_t at = 0, step; at < size; at += step) {
		size_t piece = step =
			(size_t)number_min((int64_t)(size - at), 1 + (uint8_t)data[at] % 9);
		const char *passed = scrub_stream(&scrub, data + at, &piece,
						  at + step == size ? SCRUB_AT_END : SCRUB_FLOWING);

		wire_append(&out, passed, piece);
	}
	REQUIRE(out.at == size && !memmem(out.data, size, value, strlen(value)));
}

void traffic_http(char *data, size_t size)
{
	char *exact = (char *)exact_copy(data, size);

	round_trip(head_read_request, exact, size);
	round_trip(head_read_answer, exact, size);
	scrub_in_pieces(exact, size);
	free(exact);
}

/* Our own frames must be ones that we would take. */
void traffic_websocket(char *data, size_t size)
{
	char *exact = (char *)exact_copy(data, size);
	struct wire out = wire_writer(memory, 9), again = wire_writer(memory, 9);
	struct scrub scrub = { 0 }, none = { 0 };
	struct websocket socket = { 0 };
	bool ok = true;

	scrub_add(memory, &scrub, "a secret", "*a*b*c*d", false);
	for (size_t at = 0, step = 1 + size % 13; ok && at < size; at += step)
		ok = websocket_scrub(&socket, &scrub, exact + at,
				     at + step < size ? step : size - at, &out);
	REQUIRE(websocket_scrub(&(struct websocket){ 0 }, &none, (char *)out.data, out.at, &again));
	free(exact);
}

void traffic_hello(char *data, size_t size)
{
	char host[MAX_HOST_LENGTH + 1], again[MAX_HOST_LENGTH + 1];
	uint8_t *exact = exact_copy(data, size);

	if (hello_read(exact, size, host) == READ_DONE)
		REQUIRE(egress_host_normalise(host, strlen(host), again) && streq(host, again) &&
			hello_read(exact, size / 2, again) != READ_BAD);
	free(exact);
}

void traffic_dns(char *data, size_t size)
{
	uint8_t *exact = exact_copy(data, size), message[DNS_MAX_MESSAGE];
	struct dns_query query;

	if (size <= sizeof message && dns_read_query(exact, size, &query))
		REQUIRE(query.size <= size && strlen(query.name) <= MAX_HOST_LENGTH &&
			dns_write_answer(memcpy(message, data, size), &query, DNS_FOUND, 1) ==
				query.size + 16);
	free(exact);
}

static enum reading read_push(const struct head *head, const char *data, size_t size, bool is_whole,
			      ref_changes *refs)
{
	uint8_t *copy = exact_copy(data, size);
	const enum reading reading =
		git_read_push(memory, head, (struct bytes){ (char *)copy, (uint32_t)size },
			      is_whole, refs, &(struct push_wishes){ 0 });

	free(copy);
	return reading;
}

#define GZIP_MARK 0x1f

/* What a part of the body has settled, the rest must not change, unless it spoils the compression.
 */
void traffic_git(char *data, size_t size)
{
	struct wire report = wire_writer(memory, 9);
	ref_changes all, early;
	strings reasons = { 0 };
	struct head head;
	size_t used;

	if (head_read_request(memory, data, size, &head, &used) != READ_DONE)
		return;

	const char *repo = git_request_of(memory, head.method, head.target).repo;
	const enum reading whole = read_push(&head, data + used, size - used, true, &all);

	REQUIRE(!repo || streq(repo, UNKNOWN_REPO) ||
		(text_after(head.path + 1, repo) && !strchr(repo, '%') && !strstr(repo, "/../")));
	REQUIRE(whole != READ_MORE);
	if (read_push(&head, data + used, (size - used) * 3 / 4, false, &early) == READ_DONE)
		REQUIRE(early.n &&
			(early.n == all.n || (whole == READ_BAD && data[used] == GZIP_MARK)));
	EACH(change, all) {
		REQUIRE(git_ref_valid(change->ref));
		strings_add(memory, &reasons, "no");
	}
	git_write_refusal(&report, (struct push_wishes){ true, size % 2 }, "no\n", all, reasons);
	git_batch_only_downloads(&head, (struct bytes){ data + used, (uint32_t)(size - used) });
}

/* The input cannot be signed, so this signs it wherever a signature is due. */
static void sign_what_comes(const struct aws_chunks *chunks, char *rest, size_t size)
{
	char *signature =
		chunks->size || chunks->place != AWS_AT_SIZE ? NULL : memchr(rest, '=', size);
	const size_t length = strtoul(rest, NULL, 16);

	if (!signature || length > size ||
	    signature + 1 + AWS_DIGEST_DIGITS + 2 + length > rest + size)
		return;
	signature++;
	memcpy(signature,
	       aws_signature(chunks->clients.key, &chunks->claim, "-PAYLOAD",
			     format("%s\n%s\n%s", chunks->clients.last.text, aws_hash("", 0).text,
				    aws_hash(signature + AWS_DIGEST_DIGITS + 2, length).text))
		       .text,
	       AWS_DIGEST_DIGITS);
}

/* What we sign must verify, and chunks keep their length. */
void traffic_aws(char *data, size_t size)
{
	static char room[AWS_CHUNKS_ROOM];
	struct wire out = wire_writer(memory, 9);
	struct aws_chunks chunks = { .kept = room };
	struct aws_claim again;
	struct head head;
	size_t used;

	if (head_read_request(memory, data, size, &head, &used) != READ_DONE ||
	    !aws_read_claim(memory, &head, &chunks.claim) || !chunks.claim.payload_hash)
		return;
	chunks.clients.key = chunks.real.key = aws_key_of("secret", &chunks.claim);
	chunks.claim.spelling = (unsigned)(size % 9);
	aws_sign(memory, &head, &chunks.claim, "id", chunks.real.key);
	if (aws_read_claim(memory, &head, &again) &&
	    !strings_have(again.signed_names, "authorization"))
		REQUIRE(aws_verify(&head, &again, chunks.real.key));
	for (size_t at = used, step; at < size; at += step) {
		step = chunks.place == AWS_IN_CHUNK && size - at > 2 && chunks.size % 2 ? 2 : 1;
		sign_what_comes(&chunks, data + at, size - at);
		if (!aws_chunks_sign(&chunks, data + at, step, &out, FRAMING_LENGTH))
			return;
		REQUIRE(out.at + chunks.size == at + step - used);
	}
}
