/* The broker's side of the log against the logger's real queue, on a disk that we can break. */
#include "tests/unit/unit.h"

#include "audit/log/file.h"
#include "audit/log/queue.h"
#include "audit/log/signer.h"
#include "broker/clients/logger.h"
#include "broker/host/host.h"
#include "common/directory.h"
#include "common/hash.h"
#include "common/json.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define EVENT(name) "{\"event\":\"" name "\"}"
#define UNTIL(condition)                                                                           \
	for (int64_t end_ = clock_after(30 * SECOND); !(condition); poll(NULL, 0, 1))              \
	assert_true(clock_now() < end_)

#define FREE ((struct audit_charge){ 0 })

/* Whether it can be read in the log by now. */
static bool note(const char *members)
{
	return audit_note_and_wait(FREE, members) && audit_flush();
}

/* Shared with the logger's process. */
static struct {
	atomic_bool stalls, fails;
	atomic_uint syncs, stuck;
} * disk;

static char folder[32];
static int directory;
static pid_t logger;

int fdatasync(int fd)
{
	disk->syncs++;
	for (disk->stuck = disk->stalls; disk->stalls;)
		poll(NULL, 0, 1);
	errno = EIO;
	return disk->fails ? -1 : (int)syscall(SYS_fdatasync, fd);
}

static void start(uint64_t max_size)
{
	int pair[2];

	disk = mmap(NULL, sizeof *disk, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	memcpy(folder, "/tmp/gangway-unit-XXXXXX", 25);
	directory = open(mkdtemp(folder), O_RDONLY | O_DIRECTORY);
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	fflush(NULL);
	if ((logger = fork()) == 0) {
		close(pair[0]);
		dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
		signer_start((uint8_t[32]){ 0 });
		log_file_open(&(struct log_place){ folder, max_size, directory,
						   memfd_create("head", 0) });
		queue_serve(pair[1], 0);
	}
	close(pair[1]);
	host.logger = pair[0];
}

static int finish(void **state __attribute__((unused)))
{
	strings names;
	int status;

	disk->stalls = false;
	close(host.logger);
	waitpid(logger, &status, 0);
	directory_list(&arena, directory, &names);
	EACH(name, names)
		unlinkat(directory, *name, streq(*name, POLICIES_DIR) ? AT_REMOVEDIR : 0);
	close(directory);
	return rmdir(folder) < 0 || status;
}

/* The events in all of the log's files, whose chain is checked on the way. */
static strings events(void)
{
	char head[HASH_TEXT_SIZE] =
		HASH_PREFIX "0000000000000000000000000000000000000000000000000000000000000000";
	strings names, found = { 0 };
	size_t size;

	directory_list(&arena, directory, &names);
	EACH(name, names) {
		OWNED_FD int fd =
			text_ends_with(*name, ".jsonl") ? openat(directory, *name, O_RDONLY) : -1;
		char *rest = fd < 0 ? NULL : arena_read(&arena, fd, 64 * MIB, &size);

		for (char *line; (line = strsep(&rest, "\n")) && *line;) {
			OWNED_JSON json *record = json_parse(line, strlen(line));

			assert_string_equal(json_member_text(record, "prev"), head);
			assert_int_equal(json_member_number(record, "seq"), found.n + 1);
			hash_text(line, strlen(line), head);
			strings_add(&arena, &found,
				    arena_string(&arena, json_member_text(record, "event")));
		}
	}
	return found;
}

static size_t count_of(const char *event)
{
	const strings all = events();
	size_t count = 0;

	EACH(found, all)
		count += streq(*found, event);
	return count;
}

static atomic_uint answered;

/* Returns its argument if the commit stands. */
static void *commit(void *members)
{
	bool ok = audit_commit(FREE, members, NULL, &(struct problem){ 0 });

	answered++;
	return ok ? members : NULL;
}

static pthread_t begin_commit(char *members)
{
	pthread_t thread;

	pthread_create(&thread, NULL, commit, members);
	return thread;
}

static bool stood(pthread_t thread)
{
	void *result;

	pthread_join(thread, &result);
	return result != NULL;
}

/* Leaves the disk's thread stuck in the sync of one commit. */
static pthread_t stall(void)
{
	answered = 0;
	disk->stalls = true;

	pthread_t first = begin_commit(EVENT("first"));

	UNTIL(disk->stuck);
	return first;
}

TEST(records_keep_their_order_and_a_commit_is_synced)
{
	start(MIB);
	note(EVENT("a"));
	assert_true(note(EVENT("b")) && count_of("b") == 1);

	unsigned before = disk->syncs;

	assert_non_null(commit(EVENT("c")));
	assert_true(disk->syncs > before);
	audit_close();
	assert_string_equal(strings_join(&arena, events(), " "), "a b c checkpoint");
}

TEST(a_commit_whose_sync_fails_does_not_stand)
{
	struct problem problem = { 0 };

	start(MIB);
	disk->fails = true;
	assert_null(commit(EVENT("a")));
	audit_health(&problem);
	assert_int_equal(problem.code, ERROR_AUDIT_UNAVAILABLE);
	disk->fails = false;
	problem.code = ERROR_NONE;
	assert_true(audit_health(&problem) > 0 && problem.code == ERROR_NONE);
}

TEST(a_crowd_is_turned_away_from_a_stalled_disk_and_the_rest_share_one_sync)
{
	pthread_t threads[60];
	size_t membership = 0;

	start(MIB);

	pthread_t first = stall();

	ROWS(thread, threads)
		*thread = begin_commit(EVENT("waiting"));
	/* 32 wait for long, and the first is one of them. */
	UNTIL(answered == ARRAY_LEN(threads) - 31);

	unsigned before = disk->syncs;

	disk->stalls = false;
	ROWS(thread, threads)
		membership += stood(*thread);
	assert_true(stood(first) && membership == 31);
	assert_int_equal(disk->syncs - before, 1);
	assert_int_equal(count_of("waiting"), 31);
}

TEST(only_commits_wait_for_a_stalled_disk_and_they_can_be_cancelled)
{
	const char *large =
		arena_format(&arena, "{\"event\":\"large\",\"text\":\"%0*d\"}", (int)MIB, 0);
	struct problem problem = { 0 };

	start(64 * MIB);

	pthread_t first = stall();

	assert_false(note(EVENT("kept")));
	assert_false(audit_flush());
	audit_health(&problem);
	assert_non_null(strstr(problem.message, "does not answer"));

	const _Atomic bool cancelled = true;

	assert_false(audit_commit(FREE, EVENT("cancelled"), &cancelled, &problem));
	/* Far more than the socket holds, and two more than the backlog. */
	for (int i = 0; i < 5; i++)
		note(large);
	assert_false(audit_flush());
	assert_int_equal(answered, 0);
	disk->stalls = false;
	assert_true(stood(first));
	UNTIL(audit_flush());
	assert_string_equal(strings_join(&arena, events(), " "),
			    "first kept large large large log-lost");
}

TEST(a_full_disk_fails_commits_and_keeps_notes_for_later)
{
	start(MIB);
	assert_non_null(commit(EVENT("before")));
	/* Room for a part of the next line. */
	assert_int_equal(
		prlimit(logger, RLIMIT_FSIZE, &(struct rlimit){ 200, RLIM_INFINITY }, NULL), 0);
	assert_false(note(EVENT("one")));
	assert_null(commit(EVENT("refused")));
	note(EVENT("two"));
	assert_false(audit_flush());
	prlimit(logger, RLIMIT_FSIZE, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY }, NULL);
	assert_non_null(commit(EVENT("after")));
	assert_string_equal(strings_join(&arena, events(), " "), "before one two after");
}

static void *commit_many(void *members)
{
	for (int i = 0; i < 50; i++) {
		audit_notice(&(struct notice){ NOTICE_ADOPT }, false);
		if (!commit(members))
			return NULL;
	}
	return members;
}

TEST(the_chain_holds_through_rotation_when_threads_race)
{
	pthread_t threads[8];

	start(4 * KIB);
	ROWS(thread, threads)
		pthread_create(thread, NULL, commit_many, EVENT("work"));
	ROWS(thread, threads)
		assert_true(stood(*thread));
	assert_true(count_of("work") == 400 && count_of("adopt") == 400);
	assert_in_range(count_of("log-rotated"), 20, 50);
	assert_int_equal(count_of("checkpoint"), count_of("log-rotated"));
}

#define WITH_LOGGER(test) cmocka_unit_test_teardown(test, finish)

RUN_TESTS(WITH_LOGGER(records_keep_their_order_and_a_commit_is_synced),
	  WITH_LOGGER(a_commit_whose_sync_fails_does_not_stand),
	  WITH_LOGGER(a_crowd_is_turned_away_from_a_stalled_disk_and_the_rest_share_one_sync),
	  WITH_LOGGER(only_commits_wait_for_a_stalled_disk_and_they_can_be_cancelled),
	  WITH_LOGGER(a_full_disk_fails_commits_and_keeps_notes_for_later),
	  WITH_LOGGER(the_chain_holds_through_rotation_when_threads_race))
