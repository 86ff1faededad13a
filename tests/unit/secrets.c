#include "tests/unit/unit.h"

#include "launcher/base/dotenv.h"

static const char *value_of(const struct dotenv *dotenv, const char *name)
{
	const struct dotenv_value *found = dotenv_find(dotenv, name);

	return found ? found->value : NULL;
}

TEST(dotenv_as_people_save_it)
{
	static const struct {
		const char *text, *value;
		size_t bad_line;
	} rows[] = {
		{ "A=1", "1" },
		{ "\xef\xbb\xbf"
		  "A=1\r\n",
		  "1" },
		{ "B=2\rA=1\r", "1" },
		{ "  export \tA = 1  \n", "1" },
		{ "A='x \\n \"y\"'", "x \\n \"y\"" },
		{ "A=\"x\\n\\\"y\\\\\" # c", "x\n\"y\\" },
		{ "A=\"x\r\ny\"\r\n", "x\ny" },
		{ "'A'=b", "b" },
		{ "A='b\\'c'", "b'c" },
		{ "A='b\\''", "b'" },
		{ "A='C:\\dir\\'\nB='2'", "C:\\dir\\" },
		{ "A=`x`", "`x`" },
		{ "A=x # c", "x" },
		{ "A=x#y=z", "x#y=z" },
		{ "A=#x", "#x" },
		{ "A= # c", "" },
		{ "A=\"x # y\"", "x # y" },
		{ "A=1\nA=2", "2" },
		{ "B=1\nA=${B}$B", "${B}$B" },
		{ "A=\"C:\\dir\"", "C:\\dir" },
		{ "# A=1\n\n", NULL },
		{ "B=\"x\ny\"\nnonsense\nA=1", "1", 3 },
		{ "B=\"open\nA=1\n", "1", 1 },
		{ "B=\"open\nA=\"1\"\n", "1", 1 },
		{ "A='1' x", NULL, 1 },
		{ "1A=2", NULL, 1 },
		{ "A", NULL, 1 },
	};
	struct dotenv wide = dotenv_parse(&arena,
					  "\xff\xfe"
					  "A\0=\0\xe9\0",
					  8),
		      nul = dotenv_parse(&arena, "A=x\0y", 5);

	ROWS(row, rows) {
		struct dotenv dotenv = dotenv_parse(&arena, row->text, strlen(row->text));
		const char *value = value_of(&dotenv, "A");

		CHECK(row->value ? value && streq(value, row->value) : !value, row->text);
		CHECK(row->bad_line
			      ? dotenv.bad_lines.n == 1 && dotenv.bad_lines.v[0] == row->bad_line
			      : !dotenv.bad_lines.n,
		      row->text);
	}
	assert_string_equal(value_of(&wide, "A"), "\xc3\xa9");
	assert_null(value_of(&nul, "A"));
}

RUN_TESTS(T(dotenv_as_people_save_it))
