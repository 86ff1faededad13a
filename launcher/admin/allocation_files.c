#include "launcher/admin/allocation_files.h"

#include "common/directory.h"
#include "launcher/base/launcher.h"
#include "launcher/options/dates.h"
#include "launcher/requests/own_client.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>

/* Whoever wrote news that is this old has given up on it. */
#define ABANDONED_AFTER MINUTE

static void check(int result, const char *name)
{
	if (result < 0)
		die(ERROR_STATE_UNAVAILABLE, "cannot write %s: %s; check that file system",
		    broker_run_path(name), strerror(-result));
}

int allocation_files_open(bool make)
{
	umask(022);
	/* A job may start before the broker ever has. The broker takes both directories over. */
	if (make) {
		check(directory_make(broker_run_path(""), 0755), "");
		mkdir(broker_run_path(ALLOCATIONS_DIR), 0700);
	}

	int directory = open(broker_run_path(ALLOCATIONS_DIR),
			     O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	check(directory < 0 && (make || errno != ENOENT) ? -errno : 0, ALLOCATIONS_DIR);
	return directory;
}

static const char *file_of(const struct allocation *allocation)
{
	return format("%s" ALLOCATION_SUFFIX, allocation->id);
}

static const char *scope_of(struct allocation allocation)
{
	allocation.began = 0;
	return allocation_encode(memory, &allocation);
}

bool allocation_files_add(int directory, const struct allocation *allocation, struct news *news)
{
	const char *text = allocation_encode(memory, allocation);
	struct allocation earlier;

	if (strlen(text) >= LONGEST_ALLOCATION_FILE / 2)
		die(ERROR_TOO_LARGE, "that allocation is too large; give fewer devices");
	flock(directory, LOCK_EX);

	bool stands = allocation_read(memory, directory, allocation->id, &earlier);

	if (stands && !streq(scope_of(earlier), scope_of(*allocation)))
		die(ERROR_NAME_TAKEN,
		    "there is another allocation '%s', of %s; end it first, or choose another ID",
		    earlier.id, earlier.owner_name);
	if (!stands) {
		*news = allocation_files_note(directory, "begin", allocation);
		check(mknod(broker_run_path(ALLOCATIONS_MARKER), S_IFREG | 0644, 0) < 0 &&
				      errno != EEXIST
			      ? -errno
			      : 0,
		      ALLOCATIONS_MARKER);
		check(directory_replace_file(directory, file_of(allocation), text, strlen(text),
					     0644, false),
		      ALLOCATIONS_DIR);
	}
	flock(directory, LOCK_UN);
	return !stands;
}

void allocation_files_remove(int directory, const struct allocation *allocation)
{
	check(unlinkat(directory, file_of(allocation), 0) < 0 && errno != ENOENT ? -errno : 0,
	      ALLOCATIONS_DIR);
}

static bool send_news(const char *text, struct problem *problem)
{
	struct allocation_change change;

	/* A file that is damaged has nothing to tell. */
	return !allocation_change_decode(memory, text, &change) ||
	       client_allocate(own_client(), change, problem);
}

/* These sort by their time. */
static const char *new_file_name(void)
{
	static unsigned made;

	return format("%015jd-%d-%u" ALLOCATION_NEWS_SUFFIX, (intmax_t)clock_wall(), getpid(),
		      made++);
}

/* What a broker that was up could not record. Whoever renames the file is the one to send it. */
static void send_abandoned(int directory)
{
	strings names = { 0 };

	directory_list(memory, directory, &names);
	EACH(name, names) {
		const char *ours = new_file_name();

		if (!text_ends_with(*name, ALLOCATION_NEWS_SUFFIX) ||
		    strtoll(*name, NULL, 10) > clock_wall() - ABANDONED_AFTER ||
		    renameat(directory, *name, directory, ours) < 0)
			continue;

		const char *text = allocation_file_read(memory, directory, ours);

		if (text && !send_news(text, &(struct problem){ 0 }))
			return;
		unlinkat(directory, ours, 0);
	}
}

struct news allocation_files_note(int directory, const char *action,
				  const struct allocation *allocation)
{
	const struct allocation_change change = { action, date_of(memory, clock_wall()),
						  *allocation };
	struct news news = { new_file_name(), allocation_change_encode(memory, &change),
			     format("the %s of allocation '%s'", action, allocation->id) };

	news.error = -directory_replace_file(directory, news.file, news.text, strlen(news.text),
					     0644, false);
	return news;
}

void allocation_files_tell(int directory, const struct news *news, bool broker_is_up)
{
	struct problem problem = { ERROR_BROKER_UNAVAILABLE, "", "the broker does not answer" };

	if (broker_is_up)
		send_abandoned(directory);
	if (broker_is_up && send_news(news->text, &problem))
		unlinkat(directory, news->file, 0);
	else if (news->error)
		text_say("warning: %s holds, but will not be on record: %s", news->words,
			 strerror(news->error));
	else
		text_say("warning: %s holds, and will be recorded later: %s", news->words,
			 problem_text(&problem));
}
