/*
 * For every thread. Under "*" a sandbox chooses how many hosts there are, so the table is bounded.
 */
#include "proxy/worker/traffic.h"

#include "common/threads.h"
#include "policy/egress/rule.h"
#include "proxy/channel/link.h"

#include <stdio.h>

#define REPORT_AT 128
/* With no proxy link, no new connection is made, so only those that are open can add to it. */
#define MOST_HOSTS 2048

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct total {
	char host[MAX_HOST_LENGTH + 1];
	uint64_t sent, received;
} totals[MOST_HOSTS];
static size_t count;

static void report(void)
{
	for (; count; count--) {
		const struct total *total = &totals[count - 1];
		struct proxy_event event = { .kind = EVENT_TRAFFIC,
					     .host = total->host,
					     .sent = total->sent,
					     .received = total->received };

		if (!LINK_SEND(PROXY_EVENT, proxy_wire_event, &event))
			return;
	}
}

void traffic_add(const char *host, uint64_t sent, uint64_t received)
{
	struct total *total = totals;

	HOLD(&mutex);
	while (total < totals + count && !streq(total->host, host))
		total++;
	if ((!sent && !received) || total == totals + MOST_HOSTS)
		return;
	if (total == totals + count) {
		*total = (struct total){ 0 };
		snprintf(total->host, sizeof total->host, "%s", host);
		count++;
	}
	total->sent += sent;
	total->received += received;
	if (count >= REPORT_AT)
		report();
}

void traffic_report(void)
{
	HOLD(&mutex);
	report();
}
