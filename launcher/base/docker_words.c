#include "launcher/base/docker_words.h"

#include "launcher/base/launcher.h"

#include <signal.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

/* An image gives these as the C library in it counts them, and glibc and musl agree with Docker. */
#define FIRST_REAL_TIME_SIGNAL 34
#define LAST_SIGNAL 64

bool docker_duration(const char *text, uint64_t *nanoseconds)
{
	static const char *const units[] = { "ns", "us", "µs", "ms", "s", "m", "h", NULL };
	static const double sizes[] = { 1, 1e3, 1e3, 1e6, 1e9, 60e9, 3600e9 };
	double sum = 0;

	for (const char *at = streq(text, "0") ? "" : text; *at;) {
		const char *number = arena_copy(memory, at, strspn(at, DIGITS "."));
		const char *unit = at + strlen(number);
		const size_t length = strcspn(unit, DIGITS ".");
		const int known = text_index(units, arena_copy(memory, unit, length));
		char *end;
		const double count = strtod(number, &end);

		if (known < 0 || end == number || *end)
			return false;
		sum += count * sizes[known];
		at = unit + length;
	}
	if (!*text || sum >= (double)INT64_MAX)
		return false;
	*nanoseconds = (uint64_t)(sum + 0.5);
	return true;
}

static bool is_named(int number, const char *name)
{
	const char *const names[] = {
		number < FIRST_REAL_TIME_SIGNAL ? sigabbrev_np(number) : NULL,
		number == FIRST_REAL_TIME_SIGNAL
			? "RTMIN"
			: format("RTMIN+%d", number - FIRST_REAL_TIME_SIGNAL),
		number == LAST_SIGNAL ? "RTMAX" : format("RTMAX-%d", LAST_SIGNAL - number),
	};

	for (size_t i = 0; i < (number < FIRST_REAL_TIME_SIGNAL ? 1 : ARRAY_LEN(names)); i++)
		if (names[i] && strcasecmp(name, names[i]) == 0)
			return true;
	return false;
}

int signal_named(const char *name)
{
	const char *bare = strncasecmp(name, "SIG", 3) == 0 ? name + 3 : name;

	for (int number = 1; number <= LAST_SIGNAL; number++)
		if (streq(name, format("%d", number)) || is_named(number, bare))
			return number;
	return 0;
}

bool docker_moment(const char *text, int64_t *milliseconds)
{
	struct tm parts = { 0 }, zone = { 0 };
	const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);
	uint64_t ago;

	if (text_made_of(text, DIGITS ".") && strcspn(text, ".") <= 12)
		*milliseconds = (int64_t)(strtod(text, NULL) * SECOND);
	else if (docker_duration(text, &ago))
		*milliseconds = clock_wall() - (int64_t)(ago / 1000000);
	else if (rest && (rest = strptime(rest + strspn(rest, DIGITS "."), "%z", &zone)) && !*rest)
		*milliseconds = (timegm(&parts) - zone.tm_gmtoff) * SECOND;
	else
		return false;
	return true;
}
