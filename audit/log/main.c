/*
 * gangway-logger LOG_DIR STATE_DIR MAX_SIZE UID GID MACHINE KEY_ID PREVIOUS_KEY_ID SHARED_KEYS,
 * with the broker on stdin: owns the audit log and the key that signs it. It starts as root. Before
 * the broker reads a request it has dropped to the broker's account, without the engine's group,
 * and has given up all paths but the log's and its counts'.
 */
#include "audit/format/format.h"
#include "audit/log/counts.h"
#include "audit/log/file.h"
#include "audit/log/missed.h"
#include "audit/log/queue.h"
#include "audit/log/signer.h"
#include "audit/log/unwritten.h"
#include "common/directory.h"
#include "helpers/key_files.h"
#include "helpers/own_directory.h"
#include "helpers/serve.h"
#include "ipc/counts.h"
#include "ipc/logger.h"
#include "seccomp/drop.h"
#include "seccomp/filter.h"
#include "seccomp/landlock.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <sodium/core.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

/* The logger of a broker that was killed may still be writing its last records. */
#define LOCK_TIMEOUT (10 * SECOND)
#define RECLAIM_TIMEOUT (15 * SECOND)

enum {
	ARG_LOG_DIR = 1,
	ARG_STATE_DIR,
	ARG_MAX_SIZE,
	ARG_UID,
	ARG_GID,
	ARG_MACHINE,
	ARG_KEY_ID,
	ARG_PREVIOUS_KEY_ID,
	ARG_SHARED_KEYS,
	ARG_COUNT
};

static struct arena arena;
static uint32_t auditors;

/* New files inherit the auditors' group, which we are not a member of. */
static int give_to_auditors(int parent, const char *path, uid_t uid)
{
	int directory = own_directory(parent, path, uid, uid, auditors, S_ISGID | 0750);
	strings names;

	directory_list(&arena, directory, &names);
	EACH(name, names)
		if ((text_after(*name, "audit") || text_ends_with(*name, ".yaml")) &&
		    fchownat(directory, *name, uid, auditors, AT_SYMLINK_NOFOLLOW) < 0)
			warn("cannot give %s to the auditors", *name);
	return directory;
}

/* Only the mounter is still root. */
static void reclaim(void)
{
	int64_t deadline = clock_after(RECLAIM_TIMEOUT);
	OWNED_FD int channel = socket_open_channel(SECOND_SOCKET, deadline);

	if (channel >= 0 && fd_write_all(channel, &auditors, sizeof auditors) == 0)
		fd_wait(channel, POLLIN, deadline);
}

/* Returns the directory of the requests for new keys. */
static int open_state(int state, const char *path, struct log_place *place)
{
	uint8_t seed[LARGEST_KEY];

	place->saved_head =
		openat(state, SAVED_HEAD_NAME, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (place->saved_head < 0 || (errno = -key_file_read(state, KEY_SIGNING, seed)) ||
	    sodium_init() < 0)
		err(1, "cannot open the signing key and " SAVED_HEAD_NAME " in %s", path);
	signer_start(seed);
	return openat(state, KEY_REQUESTS_DIR, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* No new key is used before its record is on disk. Until then, each start replaces it again. */
static void record_new_keys(int requests, char **argv)
{
	char time[LOG_TIME_SIZE];

	for (enum key key = 0; key < KEY_COUNT; key++) {
		if (!key_file_requested(requests, key))
			continue;

		const char *name = key_files[key].name;
		struct key_change change = { name, signer_public_key(), "" };

		if (key == KEY_FINGERPRINT) {
			change.previous_id = argv[ARG_PREVIOUS_KEY_ID];
			change.shared = strtoul(argv[ARG_SHARED_KEYS], NULL, 10);
		}

		const char *members = format_key_change(&arena, &change);

		log_file_stamp(time);
		if ((errno = -log_file_append(time, members)) || (errno = -log_file_sync()) ||
		    unlinkat(requests, name, 0) < 0 || fsync(requests) < 0)
			err(1, "cannot record the new %s key", name);
	}
}

/* Before the signing key is read, so that no child of the formatter's ever has it in memory. */
static void start_formatter(const char *state_dir)
{
	pid_t child = fork();

	if (child < 0)
		err(1, "cannot start the formatter");
	if (child == 0) {
		dup2(THIRD_SOCKET, STDIN_FILENO);
		closefrom(SECOND_SOCKET);
		formatter_serve(state_dir);
	}
	close(THIRD_SOCKET);
}

/* The log's parent, since root may put a new directory in the log's place while we run. */
static void confine(const char *log_dir)
{
	const char *own[] = { dirname(arena_string(&arena, log_dir)), COUNTS_DIR };

	landlock_keep_only((strings){ own, ARRAY_LEN(own) }, (strings){ 0 });
	if (filter_logger() < 0)
		errx(1, "cannot load the system call filter");
}

static void wire_opening(struct wire *wire, struct logger_message *message)
{
	logger_wire(wire, message);
	wire_u32(wire, &auditors);
}

int main(int argc, char **argv)
{
	struct logger_message opening = { 0 };
	struct frame frame;

	program_invocation_short_name = "gangwayd"; /* its lines in the journal are the service's */
	if (argc != ARG_COUNT)
		errx(1, "gangwayd starts gangway-logger");
	start_formatter(argv[ARG_STATE_DIR]);
	/* A broker that fails to start has said why. */
	if (frame_receive(STDIN_FILENO, &arena, MIB, true, NEVER, &frame) < 0 ||
	    !FRAME_READ(&frame, HELPER_VERSION, LOGGER_OPEN, wire_opening, &opening) ||
	    frame.fds.n != 1)
		_exit(1);

	uid_t uid = (uid_t)strtoul(argv[ARG_UID], NULL, 10);
	gid_t gid = (gid_t)strtoul(argv[ARG_GID], NULL, 10);
	struct log_place place = { argv[ARG_LOG_DIR], strtoull(argv[ARG_MAX_SIZE], NULL, 10),
				   .uid = uid, .reclaim = reclaim,
				   .origin = format_origin(&arena, argv[ARG_MACHINE],
							   argv[ARG_KEY_ID]) };
	int state = open(argv[ARG_STATE_DIR], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int requests = open_state(state, argv[ARG_STATE_DIR], &place);

	place.directory = give_to_auditors(AT_FDCWD, place.path, uid);
	close(give_to_auditors(place.directory, POLICIES_DIR, uid));
	counts_open(
		give_to_auditors(AT_FDCWD, COUNTS_DIR, uid)); /* we start in the run directory */
	missed_find(&arena);
	own_directory_lock(place.directory, place.path, LOCK_TIMEOUT);

	const uint64_t lost =
		unwritten_open(state); /* under the lock, so the last logger is done */

	close(state);
	json_prepare();
	tzset(); /* gmtime_r would read the zone file later, under the filter */
	drop_privileges(&(struct privileges){ uid, gid, gid, 0 });
	log_file_open(&place);
	record_new_keys(requests, argv);
	close(requests);
	missed_record(&arena);
	confine(place.path);
	fd_write_all(frame.fds.v[0], &(struct logger_answer){ 0 }, sizeof(struct logger_answer));
	fds_close(&frame.fds);
	queue_serve(STDIN_FILENO, lost);
}
