/* For the guest, and for the launcher once the guest has gone. */
#include "ipc/builtin.h"

#include <stdio.h>
#include <time.h>

void builtin_line_time(int64_t milliseconds, char text[LINE_TIME_SIZE])
{
	struct tm utc = { 0 };

	gmtime_r(&(time_t){ milliseconds / SECOND }, &utc);

	size_t used = strftime(text, LINE_TIME_SIZE, "%Y-%m-%dT%H:%M:%S", &utc);

	snprintf(text + used, LINE_TIME_SIZE - used, ".%03u000000Z ",
		 (unsigned)((uint64_t)milliseconds % SECOND));
}
