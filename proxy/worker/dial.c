/* All threads ask over one socket, since a worker can make no other. */
#include "proxy/worker/dial.h"

#include "common/threads.h"
#include "proxy/channel/waiter.h"

/* The dialer has deadlines for all but the look-up. */
#define REPLY_TIMEOUT (2 * MINUTE)

static int dialer;
static struct waiters dialing = WAITERS_NONE;

void dial_through(int fd)
{
	dialer = fd;
}

bool dial_hear(void)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct proxy_event answer = { 0 };
	struct frame frame;

	if (frame_receive(dialer, &arena, KIB, true, clock_after(SECOND), &frame) < 0 ||
	    !FRAME_READ(&frame, PROXY_VERSION, PROXY_ANSWER, proxy_wire_event, &answer))
		return false;
	waiters_answer(&dialing, &answer, frame.fds.n ? frame.fds.v[0] : -1);
	return true;
}

static bool ask(struct proxy_event *request)
{
	static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;

	HOLD(&one_at_a_time);
	return FRAME_SEND(dialer, PROXY_VERSION, PROXY_DIAL, proxy_wire_event, request, NEVER) == 0;
}

enum refusal dial(struct connection *connection)
{
	struct waiter waiter;
	bool asked =
		ask(&(struct proxy_event){ waiters_enter(&dialing, &waiter),
					   .host = connection->host, .port = connection->port });

	if (!waiters_await(&dialing, &waiter, clock_after(asked ? REPLY_TIMEOUT : 0)))
		return connection_refuse(connection, REFUSAL_UNREACHABLE, NULL, NULL);
	if (waiter.refusal)
		return waiter.refusal;

	enum refusal refusal =
		connection_join(connection, waiter.fd, waiter.address, waiter.address_is_public);

	return refusal ? connection_refuse(connection, refusal, NULL, NULL) : REFUSAL_NONE;
}
