/* The proxy link is trusted, but it may go at any moment, and then nothing new is allowed. */
#include "proxy/channel/link.h"

#include "common/socket.h"
#include "common/threads.h"
#include "proxy/channel/waiter.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/socket.h>

#define RESTART_TIMEOUT (5 * SECOND)
#define SEND_TIMEOUT (10 * SECOND)
#define RECORD_TIMEOUT (35 * SECOND) /* the broker gives the log's disk 30 */

static pthread_mutex_t mutex =
	PTHREAD_MUTEX_INITIALIZER; /* for changing `link_socket`, and sending */
static pthread_cond_t briefed = PTHREAD_COND_INITIALIZER;
static int link_socket = -1;
static bool has_config; /* from this link: the policy may have changed since the last */
static struct waiters unrecorded = WAITERS_NONE;
static _Atomic uint64_t untold;
static _Atomic bool lacks_details;

int link_fd(void)
{
	return link_socket;
}

static void replace(int fd)
{
	/* First, so that a thread which is stuck in a send lets go of the lock. */
	if (link_socket >= 0)
		shutdown(link_socket, SHUT_RDWR);
	HOLD(&mutex);
	fd_drop(&link_socket);
	link_socket = fd;
	has_config = false;
	waiters_answer_all(&unrecorded, REFUSAL_RESTARTED);
}

bool link_renew(int control)
{
	int fd = socket_accept_channel(control, clock_after(SECOND));

	if (fd < 0)
		return false;
	replace(fd);
	return true;
}

bool link_send(uint8_t type, const struct wire *body)
{
	HOLD(&mutex);
	if (link_socket < 0)
		return false;
	if (frame_send(link_socket, PROXY_VERSION, type, body, NULL, clock_after(SEND_TIMEOUT)) ==
	    0)
		return true;
	shutdown(link_socket, SHUT_RDWR); /* half a frame may have gone */
	return false;
}

static bool send_event(struct proxy_event event)
{
	if (lacks_details)
		event.details = (struct event_details){ 0 };
	return LINK_SEND(PROXY_EVENT, proxy_wire_event, &event);
}

static void tell_the_untold(void)
{
	struct proxy_event event = { .kind = EVENT_UNTOLD, .count = atomic_exchange(&untold, 0) };

	if (event.count && !LINK_SEND(PROXY_EVENT, proxy_wire_event, &event))
		untold += event.count;
}

bool link_receive(struct arena *arena, struct frame *frame)
{
	struct proxy_event answer = { 0 };

	if (frame_receive(link_socket, arena, MAX_TO_PROXY, true, clock_after(SEND_TIMEOUT),
			  frame) < 0 ||
	    frame->version != PROXY_VERSION) {
		replace(-1);
		return false;
	}
	if (FRAME_READ(frame, PROXY_VERSION, PROXY_ANSWER, proxy_wire_event, &answer)) {
		waiters_answer(&unrecorded, &answer, -1);
		return false;
	}
	tell_the_untold();
	return true;
}

void link_has_config(const struct proxy_config *config)
{
	lacks_details = config->lacks_details;
	HOLD(&mutex);
	has_config = true;
	pthread_cond_broadcast(&briefed);
}

void link_exit(void)
{
	link_send(PROXY_FINISH, NULL);
	_exit(0);
}

bool link_await(void)
{
	int64_t deadline = clock_after(RESTART_TIMEOUT);

	HOLD(&mutex);
	while (!has_config && thread_wait(&briefed, &mutex, deadline))
		continue;
	untold += !has_config;
	return has_config;
}

/* If the broker ends before it answers, its successor is asked once more. */
enum refusal link_record_use(struct proxy_event event, uint64_t *seconds_to_wait)
{
	for (int attempt = 0; attempt < 2; attempt++) {
		struct waiter waiter;

		if (!link_await())
			return REFUSAL_UNRECORDED;
		event.id = waiters_enter(&unrecorded, &waiter);

		bool sent = send_event(event);

		if (waiters_await(&unrecorded, &waiter,
				  clock_after(sent ? RECORD_TIMEOUT : SECOND)) &&
		    waiter.refusal != REFUSAL_RESTARTED) {
			*seconds_to_wait = waiter.seconds_to_wait;
			return waiter.refusal;
		}
		if (sent && !waiter.answered)
			break;
	}
	untold++;
	return REFUSAL_UNRECORDED;
}

enum refusal link_record(struct proxy_event event)
{
	return link_record_use(event, &(uint64_t){ 0 });
}

enum refusal link_report(struct proxy_event event)
{
	if (!send_event(event))
		untold++;
	return event.refusal;
}
