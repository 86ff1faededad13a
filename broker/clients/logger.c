/* The broker's side of the logger, for any thread. An answer is not trusted to come. */
#include "broker/clients/logger.h"

#include "broker/host/host.h"
#include "common/text.h"
#include "common/threads.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/socket.h>

#define NO_ANSWER 0
#define NOTE_TIMEOUT SECOND
#define CROWD_TIMEOUT (3 * SECOND)
#define CLOSE_TIMEOUT (5 * SECOND)
#define COMMIT_TIMEOUT (30 * SECOND)
#define SEND_TIMEOUT (30 * SECOND)
#define OPEN_TIMEOUT MINUTE

/* Commits beyond this many give up early, or retries would hold all of a user's connections. */
#define CROWD 32
#define MESSAGE(...) ((struct logger_message){ __VA_ARGS__ })
#define NOTHING ((struct wire){ 0 })
#define CANCEL_INTERVAL 100

static int send_frame(uint8_t type, const struct wire *body, int answer_to)
{
	static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
	const struct fds fds = { { answer_to }, answer_to >= 0 };

	HOLD(&one_at_a_time);
	int r = frame_send(host.logger, HELPER_VERSION, type, body, &fds,
			   clock_after(SEND_TIMEOUT));

	/* With too many descriptors in flight, nothing was sent. A note must go all the same. */
	if (r == -ETOOMANYREFS && type != LOGGER_COMMIT)
		r = frame_send(host.logger, HELPER_VERSION, type, body, NULL,
			       clock_after(SEND_TIMEOUT));
	/* Half a message may have gone. The main loop sees this, and ends the broker. */
	if (r < 0 && r != -ETOOMANYREFS)
		shutdown(host.logger, SHUT_RDWR);
	return r;
}

/* Returns the pipe that the answer will come on, or -errno. */
static int hand_over(uint8_t type, struct logger_message message, struct wire rest)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct wire body = WIRE_ENCODE(&arena, logger_wire, &message);
	int ends[2] = { -1, -1 };
	int r = message.timeout == NO_ANSWER || pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0 ? 0
											 : -errno;
	OWNED_FD int ours = ends[0], theirs = ends[1];

	if (rest.at)
		wire_append(&body, rest.data, rest.at);
	if (r == 0)
		r = send_frame(type, &body, theirs);
	else if (type != LOGGER_COMMIT)
		send_frame(type, &body, -1);
	return r < 0 ? r : fd_move(&ours);
}

static struct logger_answer ask(uint8_t type, struct logger_message message, struct wire rest,
				const _Atomic bool *cancelled)
{
	OWNED_FD int answers = hand_over(type, message, rest);
	int64_t deadline = clock_after(message.timeout);
	struct logger_answer answer = { answers < 0 ? answers : -EIO };

	while (answers >= 0 &&
	       fd_wait(answers, POLLIN, number_min(deadline, clock_after(CANCEL_INTERVAL))) < 0)
		if (clock_now() >= deadline || (cancelled && *cancelled))
			return (struct logger_answer){ -ETIMEDOUT };
	if (answers >= 0 && read(answers, &answer, sizeof answer) != sizeof answer)
		answer.result = -EIO;
	return answer;
}

static bool succeeded(struct logger_answer answer, struct problem *problem)
{
	return answer.result == 0 ||
	       problem_fail(problem, ERROR_AUDIT_UNAVAILABLE,
			    "the audit log cannot be written (%s), and nothing runs without a "
			    "record; ask the administrator to %s %s",
			    answer.result == -ETIMEDOUT ? "its disk does not answer"
							: strerror((int)-answer.result),
			    answer.result == -ENOENT ? "make again the directory"
						     : "check the disk of",
			    host.log_dir);
}

uint64_t audit_commit(struct audit_charge charge, const char *members,
		      const _Atomic bool *cancelled, struct problem *problem)
{
	static atomic_uint waiting;
	struct logger_answer answer =
		ask(LOGGER_COMMIT,
		    MESSAGE(waiting++ < CROWD ? COMMIT_TIMEOUT : CROWD_TIMEOUT, members, charge),
		    NOTHING, cancelled);

	waiting--;
	if (answer.result == LOGGER_SHARE_USED_UP)
		return problem_fail(problem, ERROR_AUDIT_BUDGET,
				    "your requests have filled your share of the audit log for "
				    "now; wait a minute and send fewer, and tell the administrator "
				    "if its disk is nearly full");
	if (answer.result == 0 && !answer.seq)
		answer.result = -EBADMSG;
	return succeeded(answer, problem) ? answer.seq : 0;
}

bool audit_notice(struct notice *notice, bool wait)
{
	OWNED_ARENA struct arena arena = { 0 };

	notice->allocation = notice->sandbox.spec.options.allocation;
	return ask(LOGGER_NOTICE, MESSAGE(wait ? NOTE_TIMEOUT : NO_ANSWER),
		   WIRE_ENCODE(&arena, notice_wire, notice), NULL)
		       .result == 0;
}

void audit_note_policy(struct bytes file)
{
	hand_over(LOGGER_POLICY, MESSAGE(NO_ANSWER), WIRE_OF(file.data, file.size));
}

bool audit_note_and_wait(struct audit_charge charge, const char *members)
{
	return ask(*members == '{' ? LOGGER_NOTE : LOGGER_SPEND,
		   MESSAGE(NOTE_TIMEOUT, members, charge), NOTHING, NULL)
		       .result != LOGGER_SHARE_USED_UP;
}

bool audit_flush(void)
{
	return ask(LOGGER_FLUSH, MESSAGE(NOTE_TIMEOUT), NOTHING, NULL).result == 0;
}

uint64_t audit_health(struct problem *problem)
{
	struct logger_answer answer = ask(LOGGER_HEALTH, MESSAGE(NOTE_TIMEOUT), NOTHING, NULL);

	succeeded(answer, problem);
	return answer.free_bytes;
}

bool audit_open(uint32_t auditors)
{
	OWNED_ARENA struct arena arena = { 0 };

	return ask(LOGGER_OPEN, MESSAGE(OPEN_TIMEOUT), WIRE_ENCODE(&arena, wire_u32, &auditors),
		   NULL)
		       .result == 0;
}

void audit_close(void)
{
	if (ask(LOGGER_CLOSE, MESSAGE(CLOSE_TIMEOUT), NOTHING, NULL).result < 0)
		text_say("the last records could not be written, and the log's end is unsigned");
}
