/* The proxy's readers, on what a real client cannot be made to send. */
#include "tests/unit/unit.h"

#include "proxy/parse/body.h"
#include "proxy/parse/dns.h"
#include "proxy/parse/hello.h"
#include "proxy/parse/scrub.h"

#define BYTES(text) (text), sizeof(text) - 1
#define NAME(host) "\0\0\0\x08\0\x06\0\0\x03" host

/* In records of at most `most` bytes. */
static struct wire hello_with(const char *extensions, size_t size, size_t most)
{
	struct wire message = wire_writer(&arena, 99), records = wire_writer(&arena, 99);

	wire_append(&message, (uint8_t[]){ 1, 0, 0, (uint8_t)(43 + size), 3, 3 }, 6);
	wire_append(&message, (uint8_t[32]){ 0 }, 32);
	wire_append(&message, (uint8_t[]){ 0, 0, 2, 0x13, 1, 1, 0, 0, (uint8_t)size }, 9);
	wire_append(&message, extensions, size);
	for (size_t at = 0; at < message.at; at += most) {
		size_t length = message.at - at < most ? message.at - at : most;

		wire_append(&records, (uint8_t[]){ 22, 3, 1, 0, (uint8_t)length }, 5);
		wire_append(&records, message.data + at, length);
	}
	return records;
}

TEST(a_hello_in_any_pieces_and_with_one_name_only)
{
	static const struct {
		const char *label, *extensions;
		size_t size;
	} bad[] = { { "none", BYTES("") },
		    { "two", BYTES(NAME("a.b") NAME("c.d")) },
		    { "a NUL", BYTES(NAME("a\0b")) },
		    { "two in one", BYTES("\0\0\0\x0e\0\x0c\0\0\x03"
					  "a.b\0\0\x03"
					  "c.d") },
		    { "cut", BYTES(NAME("a.b") "\0\x10\0\x05") } };
	char host[MAX_HOST_LENGTH + 1];

	for (size_t most = 1; most < 80; most++) {
		const struct wire hello = hello_with(BYTES("\0\x17\0\0" NAME("A.b")), most);

		for (size_t size = 0; size < hello.at; size++)
			assert_int_equal(hello_read(hello.data, size, host), READ_MORE);
		assert_int_equal(hello_read(hello.data, hello.at, host), READ_DONE);
		assert_string_equal(host, "a.b");
	}
	ROWS(row, bad) {
		const struct wire hello = hello_with(row->extensions, row->size, 200);

		CHECK(hello_read(hello.data, hello.at, host) == READ_BAD, row->label);
	}
}

/* NULL if it is refused. */
static const char *unchunked(const char *text)
{
	struct body body = body_begin(FRAMING_CHUNKS, 0);
	struct wire content = wire_writer(&arena, 99);
	enum reading reading = READ_MORE;

	for (size_t used = 1; used && reading == READ_MORE; text += used) {
		bool is_content;

		reading = body_read(&body, text, strlen(text), &used, &is_content);
		wire_append(&content, text, is_content ? used : 0);
	}
	assert_int_not_equal(reading, READ_MORE);
	return reading == READ_DONE ? (char *)content.data : NULL;
}

TEST(chunks)
{
	static const char *const bad[] = { "1\na\r\n",	       "1\r\nab\r\n",
					   "1\r\na\n",	       " 1\r\n",
					   "1 \r\n",	       "+1\r\n",
					   "0x1\r\n",	       "\r\n",
					   "1;a\rb\r\n",       "10000000000000001\r\n",
					   "0\r\nno colon\r\n" };

	assert_string_equal(unchunked("01;a=b\r\nx\r\nA\r\n0123456789\r\n0\r\nT: v\r\n\r\n"),
			    "x0123456789");
	ROWS(row, bad)
		CHECK(!unchunked(*row), *row);
	assert_null(unchunked(arena_format(&arena, "1;%02000d\r\n", 0)));
}

TEST(queries)
{
#define HEADER "\1\2\1\0\0\1\0\0\0\0\0\0"
	static const struct {
		const char *name, *message;
		size_t size;
	} rows[] = { { "a.B", BYTES(HEADER "\1a\1B\0\0\1\0\1") },
		     { "a?b", BYTES(HEADER "\3a.b\0\0\1\0\1") },
		     { NULL, BYTES(HEADER "\xc0\x0c\0\1\0\1") },
		     { NULL, BYTES(HEADER "\1a\0\0\1\0") },
		     { NULL, BYTES(HEADER "\5a") },
		     { NULL, BYTES("\1\2\x81\0\0\1\0\0\0\0\0\0\1a\0\0\1\0\1") } };
	struct dns_query query;

	ROWS(row, rows)
		CHECK(dns_read_query((const uint8_t *)row->message, row->size, &query)
			      ? row->name && streq(query.name, row->name)
			      : !row->name,
		      "a row");
}

static size_t passed_at_once(const char *text)
{
	struct scrub scrub = { 0 };
	size_t size = strlen(text);

	scrub_add(&arena, &scrub, "sk-0123456789", "*************", false);
	scrub_stream(&scrub, text, &size, SCRUB_PAUSED);
	return size;
}

TEST(what_is_kept_back_tells_only_how_a_value_begins)
{
	assert_int_equal(passed_at_once("guess sk-01"), passed_at_once("guess sk-02"));
	assert_int_equal(passed_at_once("guess sk-01"), strlen("guess "));
	assert_int_equal(passed_at_once("guess s"), passed_at_once("guess x"));
	assert_int_equal(passed_at_once("message"), strlen("message"));
	assert_int_equal(passed_at_once("data: sk-01\n\n"), 13);
}

TEST(one_value_cannot_be_used_to_uncover_another)
{
	struct scrub scrub = { 0 };
	char text[] = "<AAAAAAAsk-0123456789>";
	struct wire out = wire_writer(&arena, 99);

	scrub_add(&arena, &scrub, "AAAAAAAs", "********", false);
	scrub_add(&arena, &scrub, "sk-0123456789", "*************", false);
	for (size_t at = 0, size; size = 1, text[at]; at++) {
		const char *passed = scrub_stream(&scrub, text + at, &size,
						  text[at + 1] ? SCRUB_FLOWING : SCRUB_AT_END);

		wire_append(&out, passed, size);
	}
	scrub_text(&scrub, text, strlen(text));
	assert_string_equal(text, "<********************>");
	assert_string_equal((char *)out.data, text);
}

RUN_TESTS(T(one_value_cannot_be_used_to_uncover_another),
	  T(a_hello_in_any_pieces_and_with_one_name_only), T(chunks), T(queries),
	  T(what_is_kept_back_tells_only_how_a_value_begins))
