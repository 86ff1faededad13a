/*
 * On 80 and 443 the traffic names its host, so all names share one address. A host with another
 * port gets an address of its own, which then is all that says where a connection is going. No
 * look-up is ever passed on: a name that is refused here has not left the sandbox's worker.
 */
#include "proxy/worker/listeners.h"

#include "proxy/channel/link.h"
#include "proxy/parse/dns.h"
#include "proxy/worker/config.h"
#include "proxy/worker/connection.h"
#include "proxy/worker/serve.h"

#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>

#define DNS_PORT 53
#define QUEUE_TIMEOUT (5 * SECOND)
#define QUEUE_PAUSE 5

struct slot {
	struct listener where;
	char host[MAX_HOST_LENGTH + 1]; /* empty at the shared address */
	int fd;
	bool asked_for;
};

struct plan {
	struct slot slots[MAX_LISTENERS];
	size_t count;
};

static struct plan current;
static uint32_t shared_address;

static struct slot *find(struct plan *plan, const struct listener *where)
{
	for (struct slot *slot = plan->slots; slot < plan->slots + plan->count; slot++)
		if (slot->where.address == where->address && slot->where.port == where->port &&
		    slot->where.datagrams == where->datagrams)
			return slot;
	return NULL;
}

/* 0 if it has none of its own. */
static uint32_t address_of(const struct plan *plan, const char *host)
{
	for (size_t i = 0; i < plan->count; i++)
		if (*host && streq(plan->slots[i].host, host))
			return plan->slots[i].where.address;
	return 0;
}

static bool is_taken(const struct plan *plan, uint32_t address)
{
	for (size_t i = 0; i < plan->count; i++)
		if (plan->slots[i].where.address == address)
			return true;
	return false;
}

/* From the name, since clients remember an address through a reload and a new worker. */
static uint32_t choose_address(const struct plan *next, const char *host)
{
	uint32_t number = 0, address = address_of(next, host) ? address_of(next, host)
							      : address_of(&current, host);

	if (address)
		return address;
	for (const char *at = host; *at; at++)
		number = number * 131 + (uint8_t)*at;
	do {
		address = (shared_address & 0xffff0000) | (1 + number / 254 % 254) << 8 |
			  (1 + number % 254);
		number++;
	} while (is_taken(next, address) || is_taken(&current, address));
	return address;
}

static void want(struct plan *next, struct listener where, const char *host)
{
	if (find(next, &where) || next->count == MAX_LISTENERS)
		return;

	struct slot *slot = &next->slots[next->count++], *old = find(&current, &where);

	*slot = (struct slot){ where, "", old ? fd_move(&old->fd) : -1, old && old->asked_for };
	snprintf(slot->host, sizeof slot->host, "%s", host);
}

static void want_for(struct plan *next, const struct egress_rule *rule)
{
	EACH(text, rule->ports) {
		uint32_t port = (uint32_t)strtoul(*text, NULL, 10);

		if (port == HTTP_PORT || port == TLS_PORT || rule->hosts.n != 1)
			continue;

		const char *host = rule->hosts.v[0];
		uint32_t address = choose_address(next, host);

		want(next, (struct listener){ address, port }, host);
		want(next, (struct listener){ address, HTTP_PORT }, host);
		want(next, (struct listener){ address, TLS_PORT }, host);
	}
}

void listeners_follow(egress_rules rules, uint32_t address)
{
	static struct plan next;

	shared_address = address;
	next.count = 0;
	want(&next, (struct listener){ address, DNS_PORT, true }, "");
	want(&next, (struct listener){ address, HTTP_PORT }, "");
	want(&next, (struct listener){ address, TLS_PORT }, "");
	EACH(rule, rules)
		want_for(&next, rule);
	for (size_t i = 0; i < current.count; i++)
		fd_drop(&current.slots[i].fd);
	current.count = next.count;
	memcpy(current.slots, next.slots, next.count * sizeof *next.slots);
	for (struct slot *slot = current.slots; slot < current.slots + current.count; slot++)
		if (slot->fd < 0 && !slot->asked_for)
			slot->asked_for =
				LINK_SEND(PROXY_LISTEN, proxy_wire_listener, &slot->where);
}

void listeners_take(const struct listener *listener, int fd)
{
	OWNED_FD int given = fd;
	struct slot *slot = find(&current, listener);

	if (slot && slot->fd < 0)
		slot->fd = fd_move(&given);
	if (slot)
		slot->asked_for = false;
}

bool listeners_have_come(void)
{
	for (size_t i = 0; i < current.count; i++)
		if (current.slots[i].asked_for)
			return false;
	return true;
}

void listeners_forget_requests(void)
{
	for (size_t i = 0; i < current.count; i++)
		current.slots[i].asked_for = false;
}

bool listeners_have_callers(void)
{
	for (size_t i = 0; i < current.count; i++)
		if (current.slots[i].fd >= 0 && !current.slots[i].where.datagrams &&
		    fd_wait(current.slots[i].fd, POLLIN, 0) == 0)
			return true;
	return false;
}

/*
 * A burst beyond the limit waits in the backlog, and idle connections give way to it. Only when no
 * place comes free is it turned away.
 */
size_t listeners_watch(struct pollfd *watched, int64_t *deadline)
{
	static int64_t queue_until = NEVER;
	bool full = connections_are_full();

	queue_until = full ? number_min(queue_until, clock_after(QUEUE_TIMEOUT)) : NEVER;

	bool paused = full && clock_now() < queue_until;

	for (size_t i = 0; i < current.count; i++)
		watched[i] = (struct pollfd){ paused && !current.slots[i].where.datagrams
						      ? -1
						      : current.slots[i].fd,
					      POLLIN };
	if (paused && listeners_have_callers())
		connections_evict();
	else if (paused)
		queue_until = NEVER;
	if (paused)
		*deadline = number_min(*deadline, clock_after(QUEUE_PAUSE));
	return current.count;
}

/*
 * A client asks for both kinds of address at once, and other kinds of record are only its probes.
 */
static void report(const struct dns_query *query)
{
	static char last[sizeof query->name];

	if (query->type == DNS_TYPE_A ||
	    (query->type == DNS_TYPE_AAAA && !streq(last, query->name)))
		link_report((struct proxy_event){ .refusal = REFUSAL_HOST, .host = query->name });
	memcpy(last, query->name, sizeof last);
}

/* apt and gRPC ask for these before every connection, and do without. */
static bool is_only_a_probe(const char *name)
{
	return text_after(name, "_http._tcp.") || text_after(name, "_https._tcp.") ||
	       text_after(name, "_grpclb._tcp.");
}

static void resolve(int fd)
{
	uint8_t message[DNS_MAX_MESSAGE];
	char host[MAX_HOST_LENGTH + 1];
	struct dns_query query = { 0 };
	struct sockaddr_in client;
	ssize_t size = recvfrom(fd, message, sizeof message, MSG_DONTWAIT,
				(struct sockaddr *)&client, &(socklen_t){ sizeof client });

	if (size < 0 || !dns_read_query(message, (size_t)size, &query))
		return;

	bool valid = egress_host_normalise(query.name, strlen(query.name), host);
	bool allowed = valid && !egress_judge_host(config.egress, host, 0);
	/* A host on request gets an address too, at which its client is told what to ask for. */
	bool is_found = allowed || egress_is_on_request(config.on_request, query.name);
	uint32_t address = !is_found || query.type != DNS_TYPE_A ? 0
			   : address_of(&current, host)		 ? address_of(&current, host)
								 : shared_address;

	if (!allowed)
		report(&query);
	if (query.type == DNS_TYPE_SRV && !is_only_a_probe(query.name))
		link_report((struct proxy_event){ .refusal = NOTE_SRV, .host = query.name });
	sendto(fd, message,
	       dns_write_answer(message, &query, is_found ? DNS_FOUND : DNS_NO_SUCH_NAME, address),
	       MSG_DONTWAIT, (struct sockaddr *)&client, sizeof client);
}

void listeners_serve(const struct pollfd *watched)
{
	for (size_t i = 0; i < current.count; i++) {
		const struct slot *slot = &current.slots[i];

		if (watched[i].revents && slot->where.datagrams)
			resolve(slot->fd);
		else if (watched[i].revents)
			serve_client(accept4(slot->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC),
				     slot->host, slot->where.port);
	}
}
