/* The proxy's rules as pure functions. No address here is ever given to a socket. */
#include "tests/unit/unit.h"

#include "policy/egress/judge.h"
#include "policy/egress/values.h"
#include "policy/rate.h"

static struct address parsed(const char *text)
{
	struct address address;

	assert_true(address_parse(text, &address));
	return address;
}

/* The same IPv4 address, in each form that reaches it. */
static strings forms_of(const char *text)
{
	const struct address address = parsed(text);
	const uint8_t *b = address.bytes + 12;
	unsigned high = b[0] << 8 | b[1], low = b[2] << 8 | b[3];
	strings forms = { 0 };

	strings_add(&arena, &forms, text);
	strings_add(&arena, &forms, arena_format(&arena, "::ffff:%s", text));
	strings_add(&arena, &forms, arena_format(&arena, "64:ff9b::%s", text));
	strings_add(&arena, &forms, arena_format(&arena, "2002:%x:%x::1", high, low));
	strings_add(&arena, &forms, arena_format(&arena, "2001:0:%x:%x::fefe:fefe", high, low));
	strings_add(&arena, &forms,
		    arena_format(&arena, "2001:0:101:101::%x:%x", high ^ 0xffff, low ^ 0xffff));
	return forms;
}

static bool is_public(const char *text)
{
	struct address own[] = { parsed("11.0.0.7"), parsed("2a00::7") }, address = parsed(text);

	return address_is_public(&address, (addresses){ own, 2 });
}

TEST(each_edge_of_each_range_in_each_form)
{
	static const char *const closed[] = {
		"0.0.0.0",     "0.255.255.255",	  "10.0.0.0",	  "10.255.255.255",
		"100.64.0.0",  "100.127.255.255", "127.0.0.1",	  "127.255.255.255",
		"169.254.0.0", "169.254.255.255", "172.16.0.0",	  "172.31.255.255",
		"192.0.0.255", "192.0.2.1",	  "192.168.0.0",  "192.168.255.255",
		"198.18.0.0",  "198.19.255.255",  "198.51.100.1", "203.0.113.1",
		"224.0.0.0",   "239.255.255.255", "240.0.0.1",	  "255.255.255.255",
		"11.0.0.7"
	};
	static const char *const open[] = { "1.0.0.0",	       "9.255.255.255",	  "11.0.0.0",
					    "100.63.255.255",  "100.128.0.0",	  "126.255.255.255",
					    "128.0.0.0",       "169.253.255.255", "169.255.0.0",
					    "172.15.255.255",  "172.32.0.0",	  "192.0.1.0",
					    "192.167.255.255", "192.169.0.0",	  "198.17.255.255",
					    "198.20.0.0",      "223.255.255.255" };
	static const char *const closed_six[] = { "::",		 "::1",	    "::1.1.1.1",
						  "fe80::1",	 "febf::1", "fec0::1",
						  "fc00::1",	 "fdff::1", "ff02::1",
						  "2001:db8::1", "3fff::1", "64:ff9b:1::1",
						  "100::1",	 "2a00::7" };

	ROWS(row, closed) {
		const strings forms = forms_of(*row);

		EACH(form, forms)
			CHECK(!is_public(*form), *form);
	}
	ROWS(row, open) {
		const strings forms = forms_of(*row);

		EACH(form, forms)
			CHECK(is_public(*form), *form);
	}
	ROWS(row, closed_six)
		CHECK(!is_public(*row), *row);
	assert_true(is_public("2a00::8") && is_public("2001:db9::1"));
}

static bool opens(const char *range, const char *text)
{
	const struct address address = parsed(text);

	return address_is_opened(&address, (strings){ &range, 1 });
}

TEST(no_range_opens_link_local)
{
	const strings forms = forms_of("169.254.9.9");

	EACH(form, forms)
		CHECK(!opens("::/0", *form) && !opens("0.0.0.0/0", *form) && !opens(*form, *form),
		      *form);
	assert_false(opens("::/0", "fe80::1"));
	assert_true(opens("::/0", "fd00::1") && opens("10.0.0.0/8", "::ffff:10.255.0.1") &&
		    opens("10.1.2.3", "10.1.2.3"));
	assert_false(opens("10.0.0.0/9", "10.128.0.0") ||
		     opens("10.0.0.0/8", "64:ff9b::10.0.0.1") || opens("10.0.0.0/33", "10.0.0.0"));
}

TEST(names)
{
	static const struct pair rows[] = { { "A.Example.", "a.example" },
					    { "_x.a-b.example", "_x.a-b.example" },
					    { "xn--a.example", "xn--a.example" },
					    { "" },
					    { "." },
					    { "a..b" },
					    { ".a" },
					    { "a.." },
					    { "-a.b" },
					    { "a b" },
					    { "a/b" },
					    { "a,b" },
					    { "\xc3\xa9.b" },
					    { "1.2.3.4" },
					    { "a.0X1" },
					    { "*.a" } };
	char host[MAX_HOST_LENGTH + 1];

	ROWS(row, rows)
		CHECK(egress_host_normalise(row->name, strlen(row->name), host)
			      ? row->value && streq(host, row->value)
			      : !row->value,
		      row->name);
	assert_false(egress_host_normalise("a\0b", 3, host));
	assert_false(egress_host_normalise(arena_format(&arena, "a%063d.b", 0), 66, host));
}

TEST(a_rule_with_an_unknown_word_allows_nothing)
{
	const char *lines[] = { "hosts=a ports=443", "hosts=b ports=443 weekdays=1" };
	const egress_rules rules = egress_rules_read(&arena, (strings){ lines, 2 });

	assert_int_equal(egress_judge_host(rules, "a", 443), REFUSAL_NONE);
	assert_int_equal(egress_judge_host(rules, "b", 443), REFUSAL_HOST);
}

TEST(only_the_latest_values_are_kept_and_none_changes_its_kind)
{
	struct held held = { "A", "", "", "" };
	held_values kept = { 0 };

	for (int i = 0; i < 300; i++)
		kept = held_values_merge(
			&arena, kept,
			(held_values){ &(struct held_value){ "A", arena_format(&arena, "p%d", i),
							     "v", "f" },
				       1 },
			(held_list){ &held, 1 });
	assert_int_equal(kept.n, 256);
	assert_string_equal(kept.v[0].placeholder, "p299");
	held.source = "/now/the/administrators";
	assert_int_equal(
		held_values_merge(&arena, kept, (held_values){ 0 }, (held_list){ &held, 1 }).n, 0);
}

TEST(no_span_has_more_requests_than_the_rate_and_the_wait_is_enough)
{
	enum { REQUESTS = 100, TRIES = 20000 };
	static int64_t admitted[TRIES];
	const struct rate rate = { REQUESTS, HOUR };
	struct rate_use use = { 0 };
	size_t count = 0;
	int64_t now = 20000 * DAY;

	for (unsigned i = 0; i < TRIES; i++) {
		const uint32_t wait = rate_admit(rate, &use, now);
		struct rate_use later = use;

		if (!wait) {
			admitted[count++] = now;
			assert_true(count <= REQUESTS ||
				    admitted[count - 1 - REQUESTS] <= now - HOUR);
		} else {
			assert_true(admitted[count - REQUESTS] > now - HOUR - MINUTE &&
				    wait <= 3600);
			assert_int_equal(rate_admit(rate, &later, now + wait * SECOND), 0);
		}
		now += i * 7919 % (i / 500 % 2 ? 70 * SECOND : SECOND);
	}
	assert_in_range(count, TRIES / 4, TRIES * 3 / 4);
	/* After the clock was set back, nobody waits for longer than the span. */
	while (!rate_admit(rate, &use, now))
		continue;
	assert_in_range(rate_admit(rate, &use, now - 100 * DAY), 1, 3600);
	assert_int_equal(rate_admit(rate, &use, now - 100 * DAY + HOUR), 0);
}

RUN_TESTS(T(no_span_has_more_requests_than_the_rate_and_the_wait_is_enough),
	  T(each_edge_of_each_range_in_each_form), T(no_range_opens_link_local), T(names),
	  T(a_rule_with_an_unknown_word_allows_nothing),
	  T(only_the_latest_values_are_kept_and_none_changes_its_kind))
