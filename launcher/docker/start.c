/*
 * Starts a container that is created or stopped.
 *
 * Docker's clients attach first and start second, and a stopped container has no sandbox to attach
 * to. So such a client locks a file, the *booking*. A start that finds it locked holds the command
 * back, writes to the file, and waits for the lock.
 */
#include "launcher/docker/docker.h"
#include "launcher/docker/extras.h"
#include "launcher/ports/submit.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#define ATTACHING_TIME (10 * SECOND)

static int open_booking(const char *id, int flags)
{
	return extras_open(format("%s.booking", id), O_RDWR | flags);
}

int container_book_next_run(const char *id)
{
	const int booking = open_booking(id, O_CREAT);

	if (booking < 0 || flock(booking, LOCK_SH) < 0)
		die(ERROR_OUTPUT_FAILED, "cannot write in %.300s: %s; make room there",
		    extras_path(""), strerror(errno));
	lseek(booking, 0, SEEK_END);
	return booking;
}

/*
 * An earlier start may not have seen the booking, so the caller looks at the container once more.
 */
bool container_await_next_run(const char *id, int booking)
{
	OWNED_FD int changes = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
	char events[KIB];
	struct stat st;

	inotify_add_watch(changes, extras_path(format("%s.booking", id)), IN_MODIFY | IN_ATTRIB);
	while (read(booking, events, 1) != 1) {
		if (fstat(booking, &st) < 0 || !st.st_nlink)
			return false;
		(void)!fd_wait(changes, POLLIN, clock_after(SECOND));
		(void)!read(changes, events, sizeof events);
	}
	return true;
}

static bool is_booked(int booking)
{
	return booking >= 0 &&
	       (flock(booking, LOCK_EX | LOCK_NB) < 0 || flock(booking, LOCK_UN) < 0);
}

void container_prepare(const struct container *container)
{
	struct extras extras = extras_read(container->id);

	if (extras.ports_are_closed && container_is_live(container))
		ports_open_late(&container->info);
	if (extras.ports_are_closed) {
		extras.ports_are_closed = false;
		extras_write(container->id, extras);
	}
	created_forget(&container->info.spec.options);
}

void (*container_on_patient_start)(const char *data, size_t size);

static struct outcome begin(const struct container *container)
{
	const struct output_tap tap = { container_on_patient_start, true };
	const struct request request = builtin_request(
		container->id, WORDS(BUILTIN_BEGIN, MAIN_JOB, tap.see ? "patient" : NULL));
	struct outcome outcome;

	if (!submit_request(&request, NULL, &tap, &outcome) ||
	    !builtin_succeeded(&request, &outcome))
		die_of(&outcome.problem);
	return outcome;
}

static struct outcome run_again(const struct container *container)
{
	OWNED_FD int earlier = open_booking(container->id, 0);
	const bool is_held = is_booked(earlier);
	const struct outcome outcome = stopped_start(container, is_held);
	OWNED_FD int booking = open_booking(container->id, O_APPEND);

	fd_write_all(booking, "\n", 1);
	if (!is_held)
		return outcome;
	EACH(note, outcome.notes)
		text_say("%s", *note);
	for (int64_t deadline = clock_after(ATTACHING_TIME);
	     is_booked(booking) && clock_now() < deadline;)
		poll(NULL, 0, 1);
	return begin(container);
}

struct outcome container_start(const struct container *container)
{
	container_prepare(container);
	if (!container_is_live(container))
		return run_again(container);
	return container->info.spec.options.create_token ? begin(container) : (struct outcome){ 0 };
}
