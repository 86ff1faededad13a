#include "tests/unit/unit.h"

#include "common/json.h"
#include "common/json_line.h"
#include "common/path.h"
#include "common/text.h"
#include "ipc/launcher.h"
#include "model/limits.h"

TEST(strings_on_the_wire)
{
	static const struct {
		const char *name, *bytes;
		size_t size;
		bool ok;
	} rows[] = {
		{ "exact", "\2\0\0\0ab", 7, true },
		{ "short", "\2\0\0\0ab", 6, false },
		{ "trailing", "\1\0\0\0a\0", 7, false },
		{ "unterminated", "\1\0\0\0ab", 6, false },
		{ "inner NUL", "\2\0\0\0a\0", 7, false },
		{ "huge", "\xff\xff\xff\xff", 5, false },
	};

	ROWS(row, rows) {
		struct wire wire =
			wire_reader(&arena, arena_copy(&arena, row->bytes, row->size), row->size);
		const char *text = NULL;

		wire_string(&wire, &text);
		CHECK(wire_done(&wire) == row->ok, row->name);
	}
}

TEST(a_request_survives_the_wire_and_no_part_of_it_does)
{
	struct message sent = { OP_EXEC, .work = { OP_EXEC, "build", .command.timeout = 7 } },
		       got = { 0 };
	struct wire out = wire_writer(&arena, 0);

	*PUSH(&arena, sent.work.command.env) = (struct variable){ "A", "\xff\n", SOURCE_DOTENV };
	message_wire(&out, &sent);
	for (size_t size = 0; size <= out.at; size++) {
		struct wire in = wire_reader(&arena, out.data, size);

		got = (struct message){ 0 };
		message_wire(&in, &got);
		assert_int_equal(wire_done(&in), size == out.at);
	}
	assert_string_equal(got.work.name, "build");
	assert_string_equal(got.work.command.env.v[0].value, "\xff\n");
	assert_int_equal(got.work.command.timeout, 7);
}

TEST(units)
{
	static const struct {
		enum limit limit;
		const char *text;
		int64_t value;
	} rows[] = {
		{ LIMIT_MEMORY, "512m", 512 * MIB },
		{ LIMIT_MEMORY, "5GiB", 5 * GIB },
		{ LIMIT_MEMORY, "1.5 GB", 1536 * MIB },
		{ LIMIT_MEMORY, "-1", -1 },
		{ LIMIT_MEMORY, "1e9", -1 },
		{ LIMIT_MEMORY, "99999999t", -1 },
		{ LIMIT_MEMORY, "1,5g", -1 },
		{ LIMIT_IDLE, "90", 90000 },
		{ LIMIT_IDLE, "5m", 300000 },
		{ LIMIT_IDLE, "7d", 7 * DAY },
		{ LIMIT_IDLE, "5g", -1 },
		{ LIMIT_IDLE, "0.0001", -1 },
		{ LIMIT_CPUS, "0.5", 500 },
		{ LIMIT_CPUS, "nan", -1 },
		{ LIMIT_CPUS, "", -1 },
		{ LIMIT_PIDS, "256", 256 },
		{ LIMIT_PIDS, "2.5", -1 },
		{ LIMIT_PIDS, "0x10", -1 },
	};

	ROWS(row, rows) {
		uint64_t value;

		CHECK((limit_parse(row->limit, row->text, &value) ? (int64_t)value : -1) ==
			      row->value,
		      row->text);
	}
}

TEST(paths)
{
	static const char *const bad[] = { "", "a", "/a/", "//a", "/a/./b", "/a/..", "/a//b" };

	ROWS(path, bad)
		CHECK(!path_is_canonical(*path), *path);
	assert_true(path_is_canonical("/") && path_is_canonical("/a/.../.b"));
	assert_string_equal(path_within("/srv/data/x", "/srv/data"), "x");
	assert_string_equal(path_within("/srv", "/"), "srv");
	assert_null(path_within("/srv/data-private", "/srv/data"));
}

TEST(text_stays_text)
{
	OWNED_JSON json *value = json_text("\x1b\x7f\xc2\x9b\xff\xc3\xa9");

	assert_string_equal(text_printable(&arena, "a\n\x1b[0m\xc2\x9b\xc3\xa9"),
			    "a\\n\\x1b[0m\\u009b\xc3\xa9");
	assert_string_equal(text_printable(&arena, "\xc0\xaf\xed\xa0\x80"),
			    "\\xc0\\xaf\\xed\\xa0\\x80");
	assert_string_equal(json_line(&arena, value), "\"\\u001b\\u007f\\u009b\\\\xff\xc3\xa9\"");
}

RUN_TESTS(T(strings_on_the_wire), T(a_request_survives_the_wire_and_no_part_of_it_does), T(units),
	  T(paths), T(text_stays_text))
