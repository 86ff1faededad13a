/* Both directions: no secret is left, and nothing else changes. */
#include "tests/unit/unit.h"

#include "audit/redact/redact.h"

#include <stdlib.h>

#define GITHUB                                                                                     \
	"ghp_"                                                                                     \
	"Zx81Qm2LpVt0Rk7Ns3Wd5Yc9Hb4Jf6Ga1Ue0"
#define ROUNDS 3000

static struct redactor redactor;

static void forget(void)
{
	static const char *listed[] = { "GITHUB_TOKEN", "DSN" };

	arena_free(&arena);
	redactor = (struct redactor){ .listed_names = { listed, ARRAY_LEN(listed) } };
}

static void know(const char *value)
{
	secrets_add_judged(
		&arena, &redactor.known,
		(variables){ &(struct variable){ "A", value, .kind = VARIABLE_CREDENTIAL }, 1 });
}

static struct redaction of_script(const char *script, size_t room)
{
	return redact(&arena, &redactor, (strings){ (const char *[]){ "sh", "-c", script }, 3 },
		      room, true);
}

static const char *shown(const char *script)
{
	return of_script(script, 8 * KIB).words.v[2];
}

TEST(what_is_hidden)
{
	static const struct pair rows[] = {
		{ "a s3cret-1 b s3cret-1s3cret-1", "a [redacted] b [redacted][redacted]" },
		{ "echo pin7; echo pin77", "echo [redacted]; echo pin77" },
		{ "echo typed-without-newline;", "echo [redacted];" },
		{ "https://u:p@ss@host/a@b", "https://u:[redacted]@host/a@b" },
		{ "psql postgres://app:pa/ss@db/x", "psql postgres://app:[redacted]@db/x" },
		{ "redis://:pa#s?s@db", "redis://:[redacted]@db" },
		{ "psql \"pg://u:it's@db\" pg://u:$ecret99@db",
		  "psql \"pg://u:[redacted]@db\" pg://u:[redacted]@db" },
		{ "mysql -ppin7 spin7", "mysql -p[redacted] spin7" },
		{ "smtp://ana@corp.example:hunter2@mail",
		  "smtp://ana@corp.example:[redacted]@mail" },
		{ "https://0123456789abcdef@host", "https://[redacted]@host" },
		{ "a://u:p@h,b://s3cret-1:q@h", "a://u:[redacted]@h,b://[redacted]:[redacted]@h" },
		{ "export GITHUB_TOKEN=ghp_x1y2z3w4; ls", "export GITHUB_TOKEN=[redacted]; ls" },
		{ "DSN='two words' x -eDSN=abcd", "DSN='[redacted]' x -eDSN=[redacted]" },
		{ "echo \"DSN=abcd\" 'DSN=\"efgh\"'",
		  "echo \"DSN=[redacted]\" 'DSN=\"[redacted]\"'" },
		{ "API_SECRET='Xk29fLm3&Qz7pw' app", "API_SECRET='[redacted]' app" },
		{ "API_SECRET='Xk&29fLm3Qz7pw' app", "API_SECRET='[redacted]' app" },
		{ "x --token \"Xk29fLm3 Qz7pw\" y", "x --token \"[redacted]\" y" },
		{ "\"{\\\"token\\\":\\\"abc12345;x\\\"}\"",
		  "\"{\\\"token\\\":\\\"[redacted]\\\"}\"" },
		{ "curl -u 'ana:hunter22&x' h", "curl -u 'ana:[redacted]' h" },
		{ "API_SECRET=\"Xk29fLm3$(id)\"", "API_SECRET=\"[redacted]$(id)\"" },
		{ "DB_PASSWORD=ab,cdefgh123 app", "DB_PASSWORD=[redacted] app" },
		{ "API_SECRET=Xk29fLm3,Qz7pw app", "API_SECRET=[redacted] app" },
		{ "DSN=abcd;reboot", "DSN=[redacted];reboot" },
		{ "x -o DSN=abcd,uid=1 f(DSN=abcd,y) DSN=abcd, z",
		  "x -o DSN=[redacted],uid=1 f(DSN=[redacted],y) DSN=[redacted], z" },
		{ "PGPASSWORD=hunter psql", "PGPASSWORD=[redacted] psql" },
		{ "x --password hunter22 --token=abc12345",
		  "x --password [redacted] --token=[redacted]" },
		{ "h/?access_token=abc12345&b=1", "h/?access_token=[redacted]&b=1" },
		{ "{\"clientSecret\": \"abc12345\"}", "{\"clientSecret\": \"[redacted]\"}" },
		{ "\"{\\\"token\\\":\\\"abc12345\\\"}\"",
		  "\"{\\\"token\\\":\\\"[redacted]\\\"}\"" },
		{ "-H 'Authorization: Bearer abc.def'", "-H 'Authorization: Bearer [redacted]'" },
		{ "-H \"authorization:basic YTpi\"", "-H \"authorization:basic [redacted]\"" },
		{ "{'Authorization': 'token abcd'}", "{'Authorization': 'token [redacted]'}" },
		{ "-H 'X-Api-Key: abcdefghij0123456789'", "-H 'X-Api-Key: [redacted]'" },
		{ "curl -u ana:hunter22 h", "curl -u ana:[redacted] h" },
		{ "PASSWORD='$3cret' app", "PASSWORD='[redacted]' app" },
		{ "PASSWORD=\"a\\$b\" app", "PASSWORD=\"[redacted]\" app" },
		{ "env 'TOKEN=a&b' app", "env 'TOKEN=[redacted]' app" },
		{ "curl -u admin:letters h", "curl -u admin:[redacted] h" },
		{ "mysql -u root -phunter db", "mysql -u root -p[redacted] db" },
		{ "app --password hunter x", "app --password [redacted] x" },
		{ "DB_PASS=hunter app", "DB_PASS=[redacted] app" },
		{ "{\"password\":\"hunter\"}", "{\"password\":\"[redacted]\"}" },
		{ "-H 'Cookie: a=abcd1234; b=efgh5678'", "-H 'Cookie: [redacted]'" },
		{ "echo '-----BEGIN RSA PRIVATE"
		  " KEY-----\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A\n\nAAAA\n"
		  "-----END RSA PRIVATE KEY-----'",
		  "echo '[redacted]'" },
		{ "echo " GITHUB ".", "echo [redacted]." },
		{ "printf 'a\\n" GITHUB "'", "printf 'a\\n[redacted]'" },
		{ "echo eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl", "echo [redacted]" },
		{ "cat <<E\n-----BEGIN EC PRIVATE"
		  " KEY-----\nAAAA\n-----END EC PRIVATE KEY-----\nE",
		  "cat <<E\n[redacted]\nE" },
	};

	forget();
	know("s3cret-1");
	know("pin7");
	know("typed-without-newline\r\n");
	ROWS(row, rows)
		assert_string_equal(shown(row->name), row->value);
}

TEST(a_value_that_no_shell_reads_ends_with_its_word)
{
	static const struct {
		const char *before, *word, *shown;
		bool suspect;
	} rows[] = {
		{ "env", "DB_PASSWORD=ab,cdefgh123", "DB_PASSWORD=[redacted]", false },
		{ "env", "DB_PASSWORD=$a b;c", "DB_PASSWORD=[redacted]", true },
		{ "A=1", "API_SECRET=Xk29fLm3&Q z", "API_SECRET=[redacted]", true },
		{ "-e", "DSN=ab;c=defg", "DSN=[redacted]", true },
		{ "run", "-eDSN=ab&cd", "-eDSN=[redacted]", true },
		{ "app", "--token=Xk29fLm3&Qz7pw", "--token=[redacted]", true },
		{ "--password", "Xk29fLm3&Qz7pw", "[redacted]", true },
		{ "-u", "ana:hunter22&x", "ana:[redacted]", true },
		{ "-d", "token=abc1234567&page=12", "token=[redacted]&page=12", false },
		{ "-lc", "DSN=abcde12345;reboot", "DSN=[redacted];reboot", false },
		{ "host", "DSN=abcde12345 reboot", "DSN=[redacted] reboot", false },
		{ "env", "DSN=a,b", "DSN=a,b", false },
		{ "env", "API_SECRET=not set in 2 places", "API_SECRET=not set in 2 places",
		  false },
		{ "make", "DSN=$(OTHER)", "DSN=$(OTHER)", false },
	};

	forget();
	ROWS(row, rows) {
		const char *words[] = { "x", row->before, row->word, "app" };
		const struct redaction result =
			redact(&arena, &redactor, (strings){ words, ARRAY_LEN(words) }, KIB, true);

		assert_string_equal(result.words.v[2], row->shown);
		assert_string_equal(result.words.v[3], "app");
		CHECK((result.hidden.n && result.hidden.v->suspect) == row->suspect, row->word);
	}
}

static const char *const ordinary[] = {
	"echo '{\"token\": \"expires in 30 days\"}' secret='/run/a1&b2c3d4'",
	"echo delete",
	"mkdir -p dir; ssh -p22 host; mysql -p db; app --password-file f --password \"$P\"",
	"chown -R ana:staff d; docker run -u root:root x; BYPASS=true PASS=0 make",
	"s3cret-",
	"echo 'https://a.example?email=ana@b.example'",
	"curl https://a.example/@scope/pkg#a@b",
	"curl http://host:80/a@b http://[::1]:80/a@b http://host:$PORT/@me",
	"git clone ssh://git@host:22/x https://ana@host/x",
	"pip install git+ssh://git@host:org/repo@v1",
	"git push https://x-access-token:$GITHUB_TOKEN@host https://a:${T}@host",
	"skopeo inspect docker://debian:12@sha256:abc",
	"curl https://u:$token@host -d '{\"a\":\"http://h\",\"b\":\"c@d\"}'",
	"export GITHUB_TOKEN=$(cat f) DSN=\"$X\" DSN= DSN=",
	"grep 'GITHUB_TOKEN=' .env | cut -d'=' -f2",
	"echo ${GITHUB_TOKEN:-unset} ${GITHUB_TOKEN:+is-set-1}",
	"[ $GITHUB_TOKEN = abcd1234 ] || echo 'GITHUB_TOKEN: missing'",
	"sorted(x, key=len); f(max_tokens=1000, password=self.password, token=get_token2(x))",
	"sort --key=2 -u a:b; docker run -u 1000:1000 --secret id=npm1,src=f",
	"SSH_KEY_PATH=/home/a1/key TOKENIZERS_PARALLELISM=false cache_key=build-123 "
	"SECRET=/run/secrets/a1",
	"curl -H \"Authorization: Bearer $TOKEN\" -H 'Authorization: Bearer '$T",
	"pip install scikit-learn sk-learn-contrib-and-a-very-long-name-too hf_transfer; "
	"npm_config_cache=1",
	"echo eyJhIjoxLCJiIjoyLCJjIjozLCJkIjo0LCJlIjo1fQ== | base64 -d",
	"git checkout 4f9a1c77e24f9a1c77e24f9a1c77e24f9a1c77e2",
	"echo [redacted] caf\xc3\xa9",
};

TEST(what_is_left_alone)
{
	forget();
	know("e");
	know("s3cret-1");
	ROWS(text, ordinary) {
		assert_string_equal(shown(*text), *text);
		CHECK(!of_script(*text, KIB).hidden.n, *text);
	}
}

TEST(what_could_be_a_command_is_suspect)
{
	static const struct {
		const char *value, *script;
		bool suspect;
	} rows[] = {
		{ "touch /tmp/x", "touch /tmp/x", true },
		{ "some-program-1234567890", "ls; some-program-1234567890", true },
		{ "some-program-1234567890", "some-program-1234567890", true },
		{ "shutdown", "sudo shutdown", true },
		{ "bin/tool.py3", "exec bin/tool.py3", true },
		{ "bin/tool.py3", "X=1 'bin/tool.py3'", true },
		{ "bin/tool.py3", "if :;then bin/tool.py3; fi", true },
		{ "some-token-1234567890", "X=some-token-1234567890 echo some-token-1234567890",
		  false },
		{ "/opt/some-program-1234567890", "env /opt/some-program-1234567890", true },
		{ "", "echo http://x:;touch${IFS}f;echo${IFS}@a.example", true },
		{ "", "DSN='rm -rf x'; $DSN", true },
		{ "", "echo 'a token='abcde12345;reboot;echo ''", true },
		{ "some-token-1234567890", "curl -H 'A: some-token-1234567890'", false },
		{ "", "psql postgres://app:pw@db; GITHUB_TOKEN=" GITHUB " gh", false },
	};

	ROWS(row, rows) {
		forget();
		know(row->value);

		const struct redaction result = of_script(row->script, KIB);

		CHECK(result.hidden.n, row->script);
		EACH(hidden, result.hidden)
			CHECK(hidden->suspect == row->suspect, row->script);
	}
}

static const char *random_text(size_t length, const char *alphabet)
{
	char *text = arena_alloc(&arena, length);

	for (size_t i = 0; i < length; i++)
		text[i] = alphabet[(size_t)random() % strlen(alphabet)];
	return text;
}

TEST(whole_values_are_compared)
{
	forget();

	const char *start = random_text(64, LOWER_CASE),
		   *first = arena_format(&arena, "%s-one", start),
		   *second = arena_format(&arena, "%s-two", start);
	const char *script = arena_format(&arena, "echo %s; rm x", start);

	know(first);
	know(second);
	assert_string_equal(shown(script), script);
	assert_string_equal(shown(arena_format(&arena, "echo %s %s", first, second)),
			    "echo [redacted] [redacted]");
	/* A state file of version 1 has only the start. That hides too much, and says so. */
	redactor.known.v->whole = 0;
	assert_true(of_script(script, KIB).hidden.v->suspect);
}

TEST(values_that_start_alike_cannot_keep_us_for_ever)
{
	forget();

	const char *text = random_text(MIB, "a");

	for (int i = 0; i < 200; i++)
		know(arena_format(&arena, "%.*sb", 100000 + i, text));

	const struct redaction result = of_script(text, 8 * KIB);

	assert_true(result.hidden.n && result.hidden.v->suspect);
}

TEST(a_span_looks_back_only_so_far)
{
	static const size_t distances[] = { 10, 5 * KIB };

	forget();
	ROWS(blanks, distances) {
		const char *script = arena_format(&arena, "curl%*sghp_%s", (int)*blanks, "",
						  "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8");

		assert_int_equal(of_script(script, 8 * KIB).hidden.v->suspect, *blanks > KIB);
	}
}

/* From the words and what the record says of them, back to the original. */
static const char *restored(const struct redaction *result)
{
	strings parts = { 0 };

	for (size_t word = 0; word < result->words.n; word++) {
		const char *text = result->words.v[word];
		bool goes_on = false;

		for (size_t at = 0; text[at];) {
			const struct omission *part = result->cut.length &&
								      result->cut.word == word &&
								      result->cut.offset == at
							      ? &result->cut
							      : NULL;

			EACH(hidden, result->hidden)
				if (!hidden->within && hidden->part.word == word &&
				    hidden->part.offset == at)
					part = &hidden->part;

			char *piece = arena_copy(&arena, part ? part->text : text + at,
						 part ? part->length : 1);

			for (char *end; part && (end = memchr(piece, 0, part->length));
			     goes_on = true)
				*end = '\1';
			strings_add(&arena, &parts, piece);
			at += part ? strcspn(text + at, "]") + 1 : 1;
		}
		strings_add(&arena, &parts, goes_on || word + 1 == result->words.n ? "" : "\1");
	}
	return strings_join(&arena, parts, "");
}

TEST(no_part_of_a_secret_is_left_and_all_that_is_missing_is_accounted_for)
{
	static const char *const forms[] = { "%s", "GITHUB_TOKEN=%s", "https://u:%s@h",
					     "Authorization: Bearer %s", "ghp_%s" };

	srandom(1);
	for (int round = 0; round < ROUNDS; round++) {
		strings words = { 0 }, planted = { 0 };

		forget();
		for (long count = 1 + random() % 12; count--;) {
			/* Capitals, which the text around them has few of. */
			const char *secret = random_text(20 + (size_t)random() % 200, "QWXZJKV"),
				   *form = forms[(size_t)random() % ARRAY_LEN(forms)];
			const char *mark = strstr(form, "%s");

			if (mark == form || random() % 2)
				know(secret);
			if (random() % 4 == 0)
				know(secret + 5);
			strings_add(&arena, &planted, secret);
			strings_add(&arena, &words,
				    arena_format(&arena, "%s %.*s%s%s %s",
						 ordinary[(size_t)random() % ARRAY_LEN(ordinary)],
						 (int)(mark - form), form, secret, mark + 2,
						 random_text((size_t)random() % 300, "ab ;:/@=")));
		}

		const struct redaction result =
			redact(&arena, &redactor, words, 50 + (size_t)random() % 3000, true);
		const char *all = strings_join(&arena, result.words, " ");

		EACH(secret, planted)
			for (const char *part = *secret; strlen(part) >= 3; part++)
				CHECK(!memmem(all, strlen(all), part, 3), all);
		assert_string_equal(restored(&result), strings_join(&arena, words, "\1"));
	}
}

TEST(text_without_a_secret_never_changes)
{
	static const char *const joints[] = { " ", "; ", " && ", "\n", " | " };

	srandom(2);
	for (int round = 0; round < ROUNDS; round++) {
		const char *script = "";

		forget();
		for (long count = 1 + random() % 8; count--;) {
			const char *value = random_text(1 + (size_t)random() % 150, LETTERS DIGITS);
			size_t near = strlen(value) - 1;

			know(value);
			/* All of a value but its last byte. */
			script = arena_format(&arena, "%s%s%secho %.*s%s", script,
					      ordinary[(size_t)random() % ARRAY_LEN(ordinary)],
					      joints[(size_t)random() % ARRAY_LEN(joints)],
					      (int)near, value,
					      joints[(size_t)random() % ARRAY_LEN(joints)]);
		}
		assert_string_equal(shown(script), script);
	}
}

/* Whatever is hidden and not suspect is one word that a shell does nothing with. */
TEST(no_operator_is_hidden_unmarked)
{
	static const char *const pieces[] = {
		"http://",    "x:",	"@",  "/",    ";",
		"|",	      "$(",	")",  "`",    " ",
		"\n",	      "'",	"\"", "DSN=", "touch",
		"a1b2c3d4e5", "${IFS}", ">",  "&",    "Authorization: Bearer "
	};
	size_t marked = 0, unmarked = 0;

	srandom(3);
	for (int round = 0; round < 20 * ROUNDS; round++) {
		const char *script = "";

		forget();
		for (long count = 2 + random() % 12; count--;)
			script = arena_format(&arena, "%s%s", script,
					      pieces[(size_t)random() % ARRAY_LEN(pieces)]);
		if (random() % 4 == 0)
			know(script + (size_t)random() % strlen(script));

		const struct redaction result = of_script(script, KIB);

		EACH(hidden, result.hidden) {
			bool active =
				strcspn(hidden->part.text, " \n;|&$`<>()'\"") < hidden->part.length;

			CHECK(hidden->within || hidden->suspect || !active, script);
			*(hidden->suspect ? &marked : &unmarked) += 1;
		}
	}
	assert_true(marked > 1000 && unmarked > 100);
}

RUN_TESTS(T(what_is_hidden), T(a_value_that_no_shell_reads_ends_with_its_word),
	  T(what_is_left_alone), T(what_could_be_a_command_is_suspect),
	  T(whole_values_are_compared), T(values_that_start_alike_cannot_keep_us_for_ever),
	  T(a_span_looks_back_only_so_far),
	  T(no_part_of_a_secret_is_left_and_all_that_is_missing_is_accounted_for),
	  T(text_without_a_secret_never_changes), T(no_operator_is_hidden_unmarked))
