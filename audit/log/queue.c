/*
 * One thread owns the disk: it takes the broker's messages and writes them in rounds. The disk is
 * not trusted to answer, so while a round drags on, a second thread takes the messages, and the
 * broker can always send. `mutex` is never held across a call to file.c.
 */
#include "audit/log/queue.h"

#include "audit/format/format.h"
#include "audit/log/counts.h"
#include "audit/log/file.h"
#include "audit/log/shares.h"
#include "audit/log/unwritten.h"
#include "common/threads.h"
#include "ipc/logger.h"

#include <err.h>
#include <errno.h>

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_TAKEN 256
/* The most bytes of notes that the disk has yet to take. Commits are bounded by their waiters. */
#define MAX_BACKLOG (4 * MIB)

/* A round that lasts longer than this has the second thread step in. */
#define RELIEF_INTERVAL 50
/* Less than the broker waits for a note. A round that is only slow has lost nothing. */
#define LONG_STALL 500

struct entry {
	struct entry *next;
	struct arena arena; /* holds the entry itself */
	enum logger_frame kind;
	int waiter; /* the pipe for the answer, or -1 */
	const char *members, *policy;
	size_t policy_size;
	const char *twin; /* a text by which the log may have this record already, or NULL */
	char time[LOG_TIME_SIZE];
	bool written, is_brokers_last;
	uint64_t seq; /* 0 unless it has records, and they are in the log */
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int broker;

/* Under `mutex`, as is reading from the broker. */
static struct {
	struct entry *head, **tail;
	size_t backlog_size;
	uint64_t notes, lost; /* that wait, and that there was no room for */
	int64_t busy_since;   /* when the round under way began, or 0 */
	bool fresh;	      /* something has come since the last round began */
	bool broker_gone;
} queue = { .tail = &queue.head };

/* What the disk's thread has taken from the queue. */
struct round {
	struct entry *entries;
	uint64_t lost;
	char time[LOG_TIME_SIZE];
	bool on_the_second, last;
	bool must_sync, closing;
};

/* The pipe does not block. */
static void answer(struct entry *entry, int result, uint64_t free_bytes)
{
	struct logger_answer reply = { result, free_bytes, entry->seq };

	if (entry->waiter >= 0)
		fd_write_all(entry->waiter, &reply, sizeof reply);
	fd_drop(&entry->waiter);
}

static void release(struct entry *entry)
{
	arena_free(&(struct arena){ entry->arena.blocks });
}

/* A note tells of what has happened anyway, so it is written however late. */
static bool is_note(const struct entry *entry)
{
	return entry->kind == LOGGER_NOTE || entry->kind == LOGGER_POLICY;
}

/* What follows the message: a policy or a notice, from which the record is made here. */
static void read_rest(struct entry *entry, struct wire *rest)
{
	struct notice notice = { 0 };

	if (entry->kind == LOGGER_POLICY) {
		entry->policy = (char *)rest->data + rest->at;
		entry->policy_size = rest->size - rest->at;
		entry->members = format_policy(&entry->arena, entry->policy, entry->policy_size);
	} else if (entry->kind == LOGGER_NOTICE) {
		notice_wire(rest, &notice);
		entry->kind = LOGGER_NOTE;
		entry->members = format_notice(&entry->arena, &notice);
		entry->is_brokers_last = notice.kind == NOTICE_BROKER_STOP;
		if (notice.may_repeat)
			entry->twin = format_notice_opening(&entry->arena, &notice);
	}
}

/* NULL once the broker has gone. */
static struct entry *receive(struct logger_message *message)
{
	struct arena arena = { 0 };
	struct entry *entry = arena_alloc(&arena, sizeof *entry);
	struct frame frame;

	if (frame_receive(broker, &arena, LOGGER_MAX_MESSAGE, true, NEVER, &frame) < 0) {
		arena_free(&arena);
		return NULL;
	}
	logger_wire(&frame.body, message);
	*entry = (struct entry){ .arena = arena,
				 .kind = frame.type,
				 .waiter = frame.fds.n ? frame.fds.v[0] : -1,
				 .members = message->text };
	read_rest(entry, &frame.body);
	return entry;
}

/* Returns whether the queue took it. A policy always gets in: later records refer to it. */
static bool enqueue(struct entry *entry, uint32_t timeout)
{
	bool stalled = queue.busy_since && clock_now() - queue.busy_since > timeout;
	bool lost = entry->kind == LOGGER_NOTE &&
		    queue.backlog_size + strlen(entry->members) > MAX_BACKLOG;

	if (stalled || lost)
		answer(entry, stalled ? -ETIMEDOUT : -ENOBUFS, 0);
	queue.lost += lost;
	if (lost || (stalled && !is_note(entry)))
		return false;
	if (is_note(entry))
		queue.backlog_size += strlen(entry->members);
	queue.notes += is_note(entry);
	log_file_stamp(entry->time);
	*queue.tail = entry;
	queue.tail = &entry->next;
	queue.fresh = true;
	return true;
}

/* Under `mutex`. */
static void note_suppressed(bool final)
{
	uint32_t uid;

	for (uint64_t count; (count = shares_take_suppressed(final, &uid));) {
		struct arena arena = { 0 };
		struct entry *entry = arena_alloc(&arena, sizeof *entry);
		const char *members = format_suppressed(&arena, uid, count);

		*entry = (struct entry){
			.arena = arena, .kind = LOGGER_NOTE, .waiter = -1, .members = members
		};
		if (!enqueue(entry, 0))
			release(entry);
	}
}

/* Returns whether the queue took it. */
static bool take_message(struct entry *entry, const struct logger_message *message)
{
	const struct audit_charge charge = message->charge;

	if (charge.budget && !shares_spend(charge.uid, charge.budget, strlen(message->text))) {
		answer(entry, LOGGER_SHARE_USED_UP, 0);
		return false;
	}
	if (entry->kind == LOGGER_SPEND) {
		answer(entry, 0, 0);
		return false;
	}
	if (entry->is_brokers_last)
		note_suppressed(true);
	return enqueue(entry, message->timeout);
}

/* Under `mutex`. A bounded number, so that a flood cannot put the next round off. */
static void take_messages(void)
{
	for (int taken = 0;
	     taken < MAX_TAKEN && !queue.broker_gone && fd_wait(broker, POLLIN, 0) == 0; taken++) {
		struct logger_message message = { 0 };
		struct entry *entry = receive(&message);

		queue.broker_gone = !entry;
		if (!entry)
			note_suppressed(true);
		if (entry && !take_message(entry, &message))
			release(entry);
	}
}

/* The second thread. Handing each message from one thread to the other would slow every command. */
static void *relieve(void *unused)
{
	for (bool stalled = false;;
	     poll(&(struct pollfd){ stalled ? broker : -1, POLLIN }, 1, RELIEF_INTERVAL)) {
		HOLD(&mutex);
		stalled = queue.busy_since && clock_now() - queue.busy_since >= RELIEF_INTERVAL &&
			  !queue.broker_gone;
		if (!stalled)
			continue;
		take_messages();
		if (clock_now() - queue.busy_since >= LONG_STALL)
			unwritten_keep(UNWRITTEN_RUN, queue.notes + queue.lost);
	}
	return unused;
}

/* From here on, the disk's thread. */

static struct round begin_round(bool more_waits, int64_t next_second)
{
	if (!more_waits)
		fd_wait(broker, POLLIN, next_second);

	HOLD(&mutex);
	take_messages();

	struct round round = { queue.head, queue.lost, .on_the_second = clock_now() >= next_second,
			       .last = queue.broker_gone };

	log_file_stamp(round.time);
	queue.head = NULL;
	queue.tail = &queue.head;
	queue.fresh = false;
	queue.busy_since = clock_now();
	return round;
}

/* A message may hold several records, which then share its sync. */
static int append_lines(const struct entry *entry)
{
	OWNED_ARENA struct arena scratch = { 0 };
	int r = 0;

	if (!strchr(entry->members, '\n'))
		return log_file_append(entry->time, entry->members);
	for (char *rest = arena_string(&scratch, entry->members); r == 0 && rest;)
		r = log_file_append(entry->time, strsep(&rest, "\n"));
	return r;
}

/* In order, up to the first failure. Those who wait for a note need not wait for the sync. */
static int write_entries(struct round *round)
{
	int r = log_file_check();

	for (struct entry *entry = round->entries; entry; entry = entry->next) {
		/* Its work will not run, so a record that allows it would mislead. */
		bool abandoned = entry->kind == LOGGER_COMMIT && fd_wait(entry->waiter, 0, 0) == 0;

		if (entry->policy)
			log_file_keep_policy(entry->policy, entry->policy_size);
		entry->policy = NULL;
		if (r == 0 && *entry->members && !abandoned &&
		    !(entry->twin && log_file_has_lately(entry->twin)) &&
		    (r = append_lines(entry)) == 0)
			entry->seq = log_file_last_seq();
		entry->written = r == 0;
		round->must_sync |= entry->kind == LOGGER_COMMIT;
		round->closing |= entry->kind == LOGGER_CLOSE;
		if (is_note(entry))
			answer(entry, r, 0);
	}
	if (r == 0 && round->lost)
		r = log_file_append_lost(round->time, round->lost);
	/* Only now: whoever reads the log after a flush must also see what was lost. */
	for (struct entry *entry = round->entries; entry; entry = entry->next)
		if (entry->kind == LOGGER_FLUSH)
			answer(entry, r, 0);
	if (r < 0)
		round->lost = 0; /* still to be told */
	return r;
}

/* A commit that was written and synced stands, whatever failed after it. */
static void answer_the_rest(const struct round *round, int write_result, int sync_result)
{
	for (struct entry *entry = round->entries; entry; entry = entry->next) {
		bool stands = entry->kind == LOGGER_COMMIT && entry->written;

		if (entry->kind == LOGGER_HEALTH)
			counts_publish();
		answer(entry, write_result && !stands ? write_result : sync_result,
		       entry->kind == LOGGER_HEALTH ? log_file_free_bytes() : 0);
		if (entry->seq)
			counts_add_records(entry->members);
	}
}

/* Notes that were not written go back to the front, for the next round. True if that is due. */
static bool end_round(const struct round *round, bool failed, uint64_t *unwritten)
{
	struct entry **front = &queue.head;

	HOLD(&mutex);
	for (struct entry *entry = round->entries, *next; entry; entry = next) {
		next = entry->next;
		if (is_note(entry) && !entry->written) {
			if (!(entry->next = *front))
				queue.tail = &entry->next;
			*front = entry;
			front = &entry->next;
			continue;
		}
		if (is_note(entry))
			queue.backlog_size -= strlen(entry->members);
		queue.notes -= is_note(entry);
		release(entry);
	}
	queue.lost -= round->lost;
	*unwritten = (failed ? queue.notes : 0) + queue.lost;
	unwritten_keep(UNWRITTEN_RUN, *unwritten);
	queue.busy_since = 0;
	return queue.fresh || queue.broker_gone;
}

/* Within a round, so that the second thread steps in if the disk stalls. */
static void keep_house(void)
{
	uint64_t free_bytes = log_file_free_bytes();

	counts_publish();
	HOLD(&mutex);
	shares_refill(free_bytes);
	note_suppressed(false);
}

void queue_serve(int socket, uint64_t lost)
{
	int64_t next_second = 0;
	bool more_waits = false;

	broker = socket;
	queue.lost = lost;
	if (!thread_start(relieve, NULL))
		errx(1, "cannot start a thread");
	shares_refill(log_file_free_bytes());
	for (int last_error = 0;;) {
		struct round round = begin_round(more_waits, next_second);
		/* After a crash of the broker, only what it had handed over is still written. */
		int written =
			round.last && !round.entries && !round.lost ? 0 : write_entries(&round);

		if (written == 0 && !round.last && (round.on_the_second || round.closing))
			written = log_file_tend(round.time, round.closing);

		/* After a failure, only a sync can show that the disk is well again. */
		bool syncs = round.must_sync || round.on_the_second || round.last || written ||
			     last_error;
		int synced = syncs ? log_file_sync() : 0, error = written ? written : synced;

		if (error && error != last_error)
			log_file_complain(error);
		last_error = error;
		answer_the_rest(&round, written, synced);
		if (round.on_the_second)
			keep_house();

		uint64_t unwritten;

		more_waits = end_round(&round, error, &unwritten);
		unwritten_keep(UNWRITTEN_STATE, unwritten);
		if (round.last || round.closing)
			exit(0);
		if (round.on_the_second)
			next_second = clock_after(SECOND);
	}
}
