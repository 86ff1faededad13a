#include "launcher/api/execs.h"

#include "launcher/api/call.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define MOST_EXECS 4096
/* An ID starts with its place, in so many digits. */
#define PLACE_DIGITS 3
/* Of a sparse file, for each one's body. */
#define BODY_ROOM (2 * LARGEST_JSON)

static struct {
	atomic_uint next;
	struct exec all[MOST_EXECS];
} * table;
static int bodies;

void execs_prepare(void)
{
	table = mmap(NULL, sizeof *table, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	bodies = memfd_create("execs", MFD_CLOEXEC);
	if (table == MAP_FAILED || bodies < 0)
		die(ERROR_CANNOT_RUN, "cannot start the server: %s; try again", strerror(errno));
}

static off_t place_of(const struct exec *exec)
{
	return (exec - table->all) * (off_t)BODY_ROOM;
}

static void wipe_body(const struct exec *exec)
{
	fallocate(bodies, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, place_of(exec), BODY_ROOM);
}

/* Its command has ended with its worker, who could not say so. */
static struct exec *settled(struct exec *exec)
{
	if (exec->state == EXEC_RUNNING && exec->worker && kill(exec->worker, 0) < 0)
		atomic_compare_exchange_strong(&exec->state, &(enum exec_state){ EXEC_RUNNING },
					       EXEC_ENDED);
	return exec;
}

static struct exec *claim(void)
{
	for (size_t tried = 0; tried < MOST_EXECS; tried++) {
		struct exec *exec = settled(&table->all[table->next++ % MOST_EXECS]);
		enum exec_state state = exec->state;

		if (state != EXEC_RUNNING && state != EXEC_FILLING &&
		    atomic_compare_exchange_strong(&exec->state, &state, EXEC_FILLING))
			return exec;
	}
	die(ERROR_BUSY, "%d commands are under way; wait for some to end", MOST_EXECS);
}

struct exec *exec_new(struct bytes body)
{
	struct exec *exec = claim();

	*exec = (struct exec){ EXEC_FILLING, .status = STATUS_REFUSED, .body_size = body.size };
	snprintf(exec->id, sizeof exec->id, "%0*tx%s", PLACE_DIGITS, exec - table->all,
		 random_id() + PLACE_DIGITS);
	wipe_body(exec);
	if (body.size <= BODY_ROOM &&
	    pwrite(bodies, body.data, body.size, place_of(exec)) == (ssize_t)body.size)
		return exec;
	exec->state = EXEC_FREE;
	die(ERROR_TOO_LARGE,
	    "there is no room for the command; pass large data as a file or on stdin");
}

struct exec *exec_named(const char *id)
{
	struct exec *exec =
		&table->all[strtoul(format("%.*s", PLACE_DIGITS, id), NULL, 16) % MOST_EXECS];

	if (exec->state < EXEC_WAITING || !streq(exec->id, id))
		die(ERROR_NO_SUCH_SANDBOX,
		    "No such exec instance: %.64s; the server knows its latest %d, so make another",
		    id, MOST_EXECS);
	return settled(exec);
}

struct bytes exec_take(struct exec *exec)
{
	if (!atomic_compare_exchange_strong(&exec->state, &(enum exec_state){ EXEC_WAITING },
					    EXEC_RUNNING))
		die(ERROR_IN_USE, "exec command %s has already run; make another", exec->id);
	exec->worker = getpid();

	char *data = arena_alloc(memory, exec->body_size);
	const ssize_t size = pread(bodies, data, exec->body_size, place_of(exec));

	wipe_body(exec);
	return (struct bytes){ data, size < 0 ? 0 : (uint32_t)size };
}
