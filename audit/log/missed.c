/* For main.c. Only root's files count, so nobody else can put a record in the log this way. */
#include "audit/log/missed.h"

#include "audit/format/format.h"
#include "audit/log/file.h"
#include "common/directory.h"
#include "model/allocation.h"

#include <fcntl.h>

static int directory = -1;
static strings names;

void missed_find(struct arena *arena)
{
	directory = open(ALLOCATIONS_DIR, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	directory_list(arena, directory, &names);
}

static bool record(struct arena *arena, const char *name)
{
	const char *text = allocation_file_read(arena, directory, name);
	struct allocation_change change;
	char time[LOG_TIME_SIZE];

	if (!text || !allocation_change_decode(arena, text, &change))
		return false;
	log_file_stamp(time);
	return log_file_append(time, format_late_allocation(arena, &change)) == 0 &&
	       log_file_sync() == 0;
}

void missed_record(struct arena *arena)
{
	EACH(name, names)
		if (text_ends_with(*name, ALLOCATION_NEWS_SUFFIX) && record(arena, *name))
			unlinkat(directory, *name, 0);
	fd_drop(&directory);
}
