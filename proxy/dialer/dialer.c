/*
 * The worker asks for a host and a port, and is not trusted: the rules come from the proxy link,
 * and each request is judged again. The order is the rules, one look-up, the address, the record,
 * and then the connection to that very address. No credential and no traffic comes here.
 */
#include "proxy/dialer/dialer.h"

#include "common/threads.h"
#include "policy/egress/judge.h"
#include "proxy/dialer/network.h"
#include "proxy/dialer/upstream.h"
#include "seccomp/filter.h"

#include <err.h>
#include <malloc.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>

#define MOST_UNDER_WAY 2048

struct dial {
	uint32_t id, port;
	char host[MAX_HOST_LENGTH + 1];
	/* Once one is chosen. Empty where the site's own proxy looks the name up. */
	char address_text[ADDRESS_TEXT_SIZE];
	struct address address;
	bool address_is_public;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* for the rules and the names */
static struct arena rules_arena;
static egress_rules rules;
static char recorded_names[32][MAX_HOST_LENGTH + 1]; /* the latest */
static int worker;
static atomic_uint under_way;

static enum refusal judge(const struct dial *dial)
{
	HOLD(&mutex);
	/* Port 0 would ask about the name alone. */
	enum refusal refusal =
		dial->port ? egress_judge_host(rules, dial->host, dial->port) : REFUSAL_PORT;

	if (refusal || !*dial->address_text || dial->address_is_public)
		return refusal;
	return egress_opens_address(rules, dial->host, dial->port, &dial->address)
		       ? REFUSAL_NONE
		       : REFUSAL_ADDRESS;
}

static struct proxy_event event_of(const struct dial *dial, enum refusal refusal)
{
	return (struct proxy_event){
		dial->id,   EVENT_CONNECT,	    refusal, dial->host, dial->address_text,
		dial->port, dial->address_is_public
	};
}

/* A reload can come while the record is synced, and gets here before the answer does. */
static enum refusal record_connection(const struct dial *dial)
{
	enum refusal refusal = link_record(event_of(dial, REFUSAL_NONE));

	return refusal ? refusal : judge(dial);
}

static enum refusal connect_upstream(const struct dial *dial, int *fd)
{
	enum refusal refusal = record_connection(dial);

	return refusal ? refusal
		       : upstream_connect(*dial->address_text ? dial->address_text : dial->host,
					  dial->port, fd);
}

static void choose(struct dial *dial, const struct address *address, addresses own)
{
	dial->address = *address;
	dial->address_is_public = address_is_public(address, own);
	network_spell(address, dial->address_text);
}

/* Whether looking it up tells the world nothing that the policy or the log does not hold. */
static bool is_known(const char *host)
{
	HOLD(&mutex);
	for (size_t i = 0; i < ARRAY_LEN(recorded_names); i++)
		if (streq(recorded_names[i], host))
			return true;
	return egress_names_exactly(rules, host);
}

/* Under a wildcard, a name can itself be a message to whoever answers for it. */
static enum refusal record_name(const struct dial *dial)
{
	static size_t next;
	struct proxy_event event = event_of(dial, REFUSAL_NONE);

	event.kind = EVENT_LOOKUP;

	enum refusal refusal = link_record(event);

	if (refusal || (refusal = judge(dial)))
		return refusal;
	HOLD(&mutex);
	memcpy(recorded_names[next++ % ARRAY_LEN(recorded_names)], dial->host, sizeof dial->host);
	return REFUSAL_NONE;
}

/*
 * The addresses that the rules allow, as many as are tried. If there are none, `dial` has one for
 * the refusal's record.
 */
static size_t choose_allowed(struct dial *dial, addresses found, addresses own,
			     struct dial *allowed)
{
	size_t count = 0;

	for (size_t i = 0; i < found.n && count < MOST_ADDRESSES_TRIED; i++) {
		choose(dial, &found.v[i], own);
		allowed[count] = *dial;
		count += !judge(dial);
	}
	return count;
}

/* Each address is on record before it is tried, and has a head start over the next. */
static enum refusal race_addresses(struct dial *dial, const struct dial *allowed, size_t count,
				   int *fd)
{
	enum refusal refusal = REFUSAL_NONE;
	struct race race = { 0 };

	for (size_t i = 0; i < count && *fd < 0; i++) {
		*dial = allowed[i];
		if ((refusal = record_connection(dial)))
			break;
		network_race_add(&race, &dial->address, dial->port);
		*fd = network_race_wait(&race, i + 1 < count ? HEAD_START : CONNECT_TIMEOUT);
	}
	network_race_end(&race);
	if (*fd < 0)
		return refusal ? refusal : REFUSAL_UNREACHABLE;
	*dial = allowed[race.winner];
	return REFUSAL_NONE;
}

static enum refusal try_addresses(struct dial *dial, addresses found, addresses own, int *fd)
{
	struct dial allowed[MOST_ADDRESSES_TRIED];
	size_t count = choose_allowed(dial, found, own, allowed);
	enum refusal refusal = count ? REFUSAL_UNREACHABLE : REFUSAL_ADDRESS;

	if (count && !upstream_serves(dial->host))
		return race_addresses(dial, allowed, count, fd);
	for (size_t i = 0; i < count && refusal == REFUSAL_UNREACHABLE; i++) {
		*dial = allowed[i];
		if (upstream_resolves(dial->host)) {
			*dial->address_text = 0;
			return connect_upstream(dial, fd);
		}
		refusal = connect_upstream(dial, fd);
	}
	return refusal;
}

static enum refusal reach(struct dial *dial, int *fd)
{
	OWNED_ARENA struct arena arena = { 0 };
	addresses own = { 0 };

	/* Our rules may be out of date until a broker has confirmed them. */
	if (!link_await())
		return REFUSAL_UNRECORDED;

	enum refusal refusal = judge(dial);

	if (refusal || (!is_known(dial->host) && (refusal = record_name(dial))))
		return refusal;

	const addresses found = network_look_up(&arena, dial->host);

	if (!found.n)
		return upstream_resolves(dial->host) ? connect_upstream(dial, fd)
						     : REFUSAL_NOT_FOUND;
	return network_own_addresses(&arena, &own) ? try_addresses(dial, found, own, fd)
						   : REFUSAL_UNREACHABLE;
}

static void answer(const struct dial *dial, enum refusal refusal, int fd)
{
	static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
	OWNED_ARENA struct arena arena = { 0 };
	struct proxy_event event = event_of(dial, refusal);
	struct wire body = WIRE_ENCODE(&arena, proxy_wire_event, &event);

	/* The proxy link knows already of what it could not record. */
	if (refusal && refusal != REFUSAL_UNRECORDED && refusal != REFUSAL_BUDGET)
		link_report(event);
	HOLD(&one_at_a_time);
	if (frame_send(worker, PROXY_VERSION, PROXY_ANSWER, &body, &(struct fds){ { fd }, fd >= 0 },
		       clock_after(MINUTE)) < 0)
		link_exit();
}

/* A thread each, since a look-up may hang. */
static void *serve(void *dial)
{
	OWNED_FD int fd = -1;
	enum refusal refusal = reach(dial, &fd);

	answer(dial, refusal, fd);
	free(dial);
	under_way--;
	return NULL;
}

/* False once the worker has gone, or makes no sense. */
static bool hear_worker(void)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct proxy_event asked = { 0 };
	struct dial dial = { 0 };
	struct frame frame;

	if (frame_receive(worker, &arena, KIB, false, clock_after(SECOND), &frame) < 0 ||
	    !FRAME_READ(&frame, PROXY_VERSION, PROXY_DIAL, proxy_wire_event, &asked) ||
	    !egress_host_normalise(asked.host, strlen(asked.host), dial.host))
		return false;
	dial.id = asked.id;
	dial.port = asked.port;

	struct dial *copy = under_way++ < MOST_UNDER_WAY ? malloc(sizeof dial) : NULL;

	if (!copy || !thread_start(serve, memcpy(copy, &dial, sizeof dial))) {
		free(copy);
		under_way--;
		answer(&dial, REFUSAL_CROWDED, -1);
	}
	return true;
}

static void hear_link(void)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct proxy_config config = { 0 };
	struct frame frame;

	if (!link_receive(&arena, &frame))
		return;
	if (!FRAME_READ(&frame, PROXY_VERSION, PROXY_CONFIG, proxy_wire_config, &config))
		link_exit();
	pthread_mutex_lock(&mutex);
	arena_free(&rules_arena);
	rules = egress_rules_read(&rules_arena, config.egress);
	pthread_mutex_unlock(&mutex);
	link_has_config(&config);
	arena_free(&arena);
	malloc_trim(0); /* what a long list of hosts took */
}

void dialer_run(const struct pair_setup *post)
{
	worker = post->partner;
	if (filter_dialer() < 0)
		errx(1, "cannot load the system call filter");
	while (clock_now() < post->end) {
		struct pollfd watched[] = { { link_fd(), POLLIN },
					    { post->control, POLLIN },
					    { worker, POLLIN } };

		poll(watched, ARRAY_LEN(watched), clock_left(post->end));
		if (watched[0].revents)
			hear_link();
		else if ((watched[1].revents && !link_renew(post->control)) ||
			 (watched[2].revents && !hear_worker()))
			link_exit();
	}
	link_exit();
}
