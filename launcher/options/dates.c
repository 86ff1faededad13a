#include "launcher/options/dates.h"

#include "launcher/base/launcher.h"
#include "model/limits.h"

#include <strings.h>
#include <time.h>

static const char *spell(struct arena *arena, time_t moment)
{
	char text[64];
	struct tm utc;

	return gmtime_r(&moment, &utc) && strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &utc)
		       ? arena_string(arena, text)
		       : NULL;
}

static const char *try_shapes(const char *text, const char *const *shapes, struct tm *time)
{
	for (; *shapes; shapes++) {
		struct tm tried = *time;
		const char *rest = strptime(text, *shapes, &tried);

		/* So that 01/02/03, which could be anything, is not taken for the year 1. */
		if (rest && tried.tm_year >= 70 && (!*rest || strchr(" T,Z+-.", *rest))) {
			*time = tried;
			return rest;
		}
	}
	return NULL;
}

static const char *read_day(const char *text, struct tm *time)
{
	static const char *const shapes[] = { "%Y-%m-%d", "%Y/%m/%d", "%d %b %Y", "%b %d, %Y",
					      "%b %d %Y", "%d %b",    "%b %d",	  NULL };
	const char *rest = try_shapes(text, shapes, time);
	struct tm checked = *time;

	timegm(&checked);
	if (rest)
		return checked.tm_mday == time->tm_mday ? rest : NULL; /* not February 30 */
	if (strncasecmp(text, "yesterday", 9) == 0) {
		time->tm_mday--;
		return text + 9;
	}
	return strncasecmp(text, "today", 5) == 0 ? text + 5 : text;
}

const char *date_parse(struct arena *arena, const char *text, bool end)
{
	static const char *const with_seconds[] = { "%I:%M:%S %p", "%H:%M:%S", NULL },
				 *const without[] = { "%I:%M %p", "%I %p", "%H:%M", NULL };
	const time_t present = time(NULL);
	const char *span =
		text_ends_with(text, " ago") ? arena_copy(arena, text, strlen(text) - 4) : text;
	uint64_t ago;
	struct tm time;

	if (strcasecmp(text, "now") == 0)
		return spell(arena, present + end);
	/* A bare number could as well be a year. */
	if (!text_made_of(span, DIGITS) && limit_parse(LIMIT_IDLE, span, &ago))
		return spell(arena, present - (time_t)(ago / SECOND));
	localtime_r(&present, &time);
	time.tm_hour = time.tm_min = time.tm_sec = 0;

	const char *rest = *text ? read_day(text, &time) : NULL, *after;

	if (!rest)
		return NULL;
	rest += strspn(rest, " T,");
	if ((after = try_shapes(rest, with_seconds, &time))) {
		rest = *after == '.' ? after + 1 + strspn(after + 1, DIGITS) : after;
		time.tm_sec += end;
	} else if ((after = try_shapes(rest, without, &time))) {
		rest = after;
		time.tm_min += end;
	} else {
		time.tm_mday += end;
	}
	rest += strspn(rest, " ");
	time.tm_isdst = -1;
	if (!*rest)
		return spell(arena, mktime(&time));

	struct tm zone = { 0 };

	after = strcasecmp(rest, "UTC") == 0 ? "" : strptime(rest, "%z", &zone);
	return after && !*after ? spell(arena, timegm(&time) - zone.tm_gmtoff) : NULL;
}

const char *date_option(const char *name, const char *text, bool end)
{
	const char *moment = date_parse(memory, launcher_trim(text), end);

	if (!moment)
		die(ERROR_BAD_USAGE,
		    "--%s cannot tell what '%.64s' means; write 2026-01-05, '5 Jan 2026 09:30', "
		    "yesterday or 2h",
		    name, text);
	return moment;
}

const char *date_of(struct arena *arena, int64_t wall_clock)
{
	const char *moment = spell(arena, wall_clock / SECOND);

	return moment ? moment : "";
}
