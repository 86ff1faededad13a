/* The limits' names and units, for messages and as people type them. The text is anyone's. */
#include "model/limits.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

const char *const limit_names[] = { "cpus",    "memory", "pids",     "disk",
				    "timeout", "idle",	 "lifetime", NULL };

struct suffix {
	uint64_t factor;
	const char *text;
};

/* The largest first. */
static const struct suffix sizes[] = {
	{ 1024 * GIB, "t" }, { GIB, "g" }, { MIB, "m" }, { KIB, "k" }, { 1, "" }
};
static const struct suffix times[] = {
	{ DAY, "d" }, { HOUR, "h" }, { MINUTE, "m" }, { SECOND, "s" }, { 1, "ms" }
};

const char *limit_format(struct arena *arena, enum limit limit, uint64_t value)
{
	const struct suffix *suffix = limit >= LIMIT_TIMEOUT ? times : sizes;

	if (!value)
		return "none";
	if (limit == LIMIT_CPUS || limit == LIMIT_PIDS)
		return arena_format(arena, "%.16g",
				    (double)value / (limit == LIMIT_CPUS ? 1000 : 1));
	while (value % suffix->factor)
		suffix++;
	return arena_format(arena, "%" PRIu64 "%s", value / suffix->factor, suffix->text);
}

/* Small enough that sums over every sandbox, and deadlines, cannot overflow. */
#define LARGEST (UINT64_C(1) << 50)

struct unit {
	uint64_t factor;
	const char *spellings[6];
};

static const struct unit size_units[] = {
	{ 1024 * GIB, { "t", "tb", "tib", "ti" } },
	{ GIB, { "g", "gb", "gib", "gi" } },
	{ MIB, { "m", "mb", "mib", "mi" } },
	{ KIB, { "k", "kb", "kib", "ki" } },
	{ 1, { "", "b" } },
	{ 0 },
};
static const struct unit time_units[] = {
	{ DAY, { "d", "day", "days" } },
	{ HOUR, { "h", "hr", "hour", "hours" } },
	{ MINUTE, { "m", "min", "mins", "minute", "minutes" } },
	{ SECOND, { "s", "", "sec", "secs", "second", "seconds" } },
	{ 1, { "ms" } },
	{ 0 },
};
static const struct unit cpus[] = { { 1000, { "" } }, { 0 } };
static const struct unit counts[] = { { 1, { "" } }, { 0 } };

static const struct unit *const limit_units[LIMIT_COUNT] = {
	[LIMIT_CPUS] = cpus,	       [LIMIT_MEMORY] = size_units,  [LIMIT_PIDS] = counts,
	[LIMIT_DISK] = size_units,     [LIMIT_TIMEOUT] = time_units, [LIMIT_IDLE] = time_units,
	[LIMIT_LIFETIME] = time_units,
};

static const char *const examples[LIMIT_COUNT] = {
	[LIMIT_CPUS] = "a number of CPUs, such as 2 or 0.5",
	[LIMIT_MEMORY] = "a size, such as 512m or 5g",
	[LIMIT_PIDS] = "a whole number, such as 256",
	[LIMIT_DISK] = "a size, such as 512m or 50g",
	[LIMIT_TIMEOUT] = "a time, such as 90s, 5m or 2h",
	[LIMIT_IDLE] = "a time, such as 90s, 30m or 2h",
	[LIMIT_LIFETIME] = "a time, such as 30m, 24h or 7d",
};

static uint64_t factor_of(const struct unit *units, const char *spelling)
{
	for (const struct unit *unit = units; unit->factor; unit++)
		for (size_t i = 0; i < ARRAY_LEN(unit->spellings) && unit->spellings[i]; i++)
			if (strcasecmp(spelling, unit->spellings[i]) == 0)
				return unit->factor;
	return 0;
}

bool limit_parse(enum limit limit, const char *text, uint64_t *value)
{
	char *end;

	text += strspn(text, " ");
	double number = strtod(text, &end);
	size_t length = (size_t)(end - text);

	/* strtod also reads signs, exponents, hexadecimal and "nan". */
	if (length == 0 || length != strspn(text, DIGITS "."))
		return false;
	uint64_t factor = factor_of(limit_units[limit], end + strspn(end, " "));
	double scaled = number * (double)factor;

	if (!factor || scaled > (double)LARGEST || (scaled > 0 && scaled < 1))
		return false;
	*value = (uint64_t)(scaled + 0.5);
	return limit != LIMIT_PIDS || (double)*value == scaled;
}

const char *limit_example(enum limit limit)
{
	return examples[limit];
}
