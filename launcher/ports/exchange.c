/*
 * Both ends of a link are read here, so the sandbox that links can say nothing to the other's
 * tunnel but its connections' own bytes, and only for the port that was named.
 */
#include "launcher/ports/exchange.h"

#include "ipc/builtin.h"
#include "launcher/base/launcher.h"
#include "launcher/requests/builtins.h"

#include <errno.h>
#include <signal.h>
#include <sys/resource.h>

#define STRANGERS_NAMED 10
#define ACCEPTS_IN_A_TURN 64
#define LONGEST_PAUSE (5 * MINUTE)
#define LONGEST_DRAIN (10 * MINUTE)

enum { WATCH_INTERRUPTION, WATCH_SIGNAL_PIPE, WATCH_LISTENERS };

static struct tunnel_end dial_link(void *context, uint32_t target)
{
	struct exchange *exchange = context;
	struct tunnel_client *link = target < exchange->links.n ? &exchange->links.v[target] : NULL;
	const struct tunnel_end end = link && tunnel_client_open(link, &(struct problem){ 0 })
					      ? tunnel_join(link->tunnel, 0)
					      : (struct tunnel_end){ -1 };

	if (link && end.socket < 0)
		link->losses.refused++;
	return end;
}

static struct tunnel_client tunnel_client_to(const char *sandbox, const char *word)
{
	struct tunnel_client client = { sandbox, .signal_pipe = -1 };

	strings_add(memory, &client.words, word);
	return client;
}

/* One that has gone since the broker looked is as one that goes later: each use tries again. */
static bool open_link(struct tunnel_client *link, struct problem *problem)
{
	struct problem met = { 0 };

	if (tunnel_client_open(link, &met) || sandbox_has_gone(&met))
		return true;
	*problem = met;
	return false;
}

bool exchange_open(struct exchange *exchange, const struct sandbox_info *sandbox, routes ports,
		   link_list links, struct problem *problem)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	signal(SIGPIPE, SIG_IGN);
	exchange->inward = tunnel_client_to(sandbox->id, BUILTIN_FORWARD);
	exchange->outward = tunnel_client_to(sandbox->id, BUILTIN_LINKS);
	exchange->outward.dial = dial_link;
	exchange->outward.context = exchange;
	EACH(route, ports)
		strings_add(memory, &exchange->inward.words, format("%u", route->port));
	EACH(link, links) {
		struct tunnel_client *client = PUSH(memory, exchange->links);

		*client = tunnel_client_to(link->sandbox, BUILTIN_FORWARD);
		client->linked_from = sandbox->id;
		strings_add(memory, &client->words, format("%u", link->port));
		if (!open_link(client, problem))
			return false;
	}
	return (!ports.n || tunnel_client_open(&exchange->inward, problem)) &&
	       (!links.n || tunnel_client_open(&exchange->outward, problem));
}

static void admit(struct exchange *exchange, const struct host_listener *listener)
{
	struct tunnel_client *inward = &exchange->inward;

	for (int turn = 0;
	     turn < ACCEPTS_IN_A_TURN && (!inward->tunnel || tunnel_has_room(inward->tunnel));
	     turn++) {
		OWNED_FD int fd = listener_accept(listener);

		if (fd == LISTENER_NOBODY)
			return;
		if (fd == LISTENER_STRANGER) {
			if (exchange->losses.turned_away++ < STRANGERS_NAMED)
				text_say("closed a connection that was not yours, or had been "
					 "closed before the kernel could say whose it was");
		} else if (tunnel_client_open(inward, &(struct problem){ 0 })) {
			tunnel_open(inward->tunnel, (struct tunnel_end){ fd_move(&fd) },
				    listener->target);
			inward->was_used = true;
		} else {
			exchange->losses.cut++;
		}
	}
}

/* Something in the sandbox may keep ending its tunnel, and each opening is on record. */
static void back_off(struct exchange *exchange)
{
	bool has_lasted = clock_now() > exchange->outward.next_attempt + LONGEST_PAUSE;

	exchange->pause = has_lasted ? SECOND : number_min(2 * exchange->pause, LONGEST_PAUSE);
	exchange->outward.next_attempt = clock_after(exchange->pause);
}

static void watch_tunnel_clients(struct exchange *exchange, struct arena *arena, poll_list *watched,
				 int64_t *deadline)
{
	tunnel_client_watch(&exchange->inward, arena, watched, deadline);
	tunnel_client_watch(&exchange->outward, arena, watched, deadline);
	EACH(link, exchange->links)
		tunnel_client_watch(link, arena, watched, deadline);
}

/* A client of a port that nothing listens at gets its reset. One of a link may be gone by then. */
static void advance_tunnel_client(struct exchange *exchange, struct tunnel_client *client,
				  const struct pollfd *watched)
{
	tunnel_client_advance(client, watched);
	exchange->losses.cut += client->losses.cut;
	exchange->losses.refused += client->linked_from ? client->losses.refused : 0;
	client->losses = (struct tunnel_losses){ 0 };
}

static void advance_tunnel_clients(struct exchange *exchange, const struct pollfd *watched)
{
	const struct losses *losses = &exchange->losses;

	advance_tunnel_client(exchange, &exchange->inward, watched);
	advance_tunnel_client(exchange, &exchange->outward, watched);
	EACH(link, exchange->links)
		advance_tunnel_client(exchange, link, watched);

	uint64_t sum = losses->turned_away + losses->refused + losses->cut;

	if (sum != exchange->sum_written)
		losses_write(exchange->losses_file, losses);
	exchange->sum_written = sum;
}

static bool is_outdated(const struct exchange *exchange)
{
	EACH(link, exchange->links)
		if (link->is_outdated)
			return true;
	return exchange->inward.is_outdated || exchange->outward.is_outdated;
}

/* False at an interruption, or with `problem` set. */
static bool take_turn(struct exchange *exchange, struct problem *problem)
{
	OWNED_ARENA struct arena scratch = { 0 };
	struct tunnel_client *inward = &exchange->inward, *outward = &exchange->outward;
	bool is_full = inward->tunnel && !tunnel_has_room(inward->tunnel);
	int64_t deadline = NEVER;
	poll_list watched = { 0 };

	*PUSH(&scratch, watched) = (struct pollfd){ exchange->interruption, POLLIN, 0 };
	*PUSH(&scratch, watched) =
		(struct pollfd){ exchange->listeners.n ? inward->signal_pipe : outward->signal_pipe,
				 0, 0 };
	EACH(listener, exchange->listeners)
		*PUSH(&scratch, watched) =
			(struct pollfd){ is_full ? -1 : listener->fd, POLLIN, 0 };
	watch_tunnel_clients(exchange, &scratch, &watched, &deadline);
	/* Nothing on our side would show that a link is wanted, so its tunnel is always open. */
	bool reopens = exchange->links.n && !outward->tunnel;

	if (reopens)
		deadline = number_min(deadline, outward->next_attempt);
	if (poll(watched.v, watched.n, is_outdated(exchange) ? 0 : clock_left(deadline)) < 0 &&
	    errno != EINTR)
		problem_set(problem, ERROR_CANNOT_RUN, "cannot wait for connections: %s",
			    strerror(errno));
	if (watched.v[WATCH_SIGNAL_PIPE].revents)
		problem_set(problem, ERROR_SANDBOX_ENDED,
			    "the sandbox has ended, and its ports with it");
	if (inward->is_forbidden)
		problem_set(problem, ERROR_PORTS_NOT_ALLOWED,
			    "the profile no longer allows ports; ask the administrator");
	if (is_outdated(exchange))
		problem_set(problem, ERROR_BAD_VERSION,
			    "Gangway has been upgraded; run this again");
	if (problem->code || watched.v[WATCH_INTERRUPTION].revents)
		return false;
	for (size_t i = 0; i < exchange->listeners.n; i++)
		if (watched.v[WATCH_LISTENERS + i].revents)
			admit(exchange, &exchange->listeners.v[i]);
	advance_tunnel_clients(exchange, watched.v);
	if (reopens && tunnel_client_open(outward, &(struct problem){ 0 }))
		back_off(exchange);
	return true;
}

bool exchange_serve(struct exchange *exchange, struct problem *problem)
{
	*problem = (struct problem){ 0 };
	while (take_turn(exchange, problem))
		continue;
	return !problem->code;
}

/* The ended sandbox's own tunnels close by themselves, but not those to other sandboxes. */
static bool is_drained(const struct exchange *exchange)
{
	EACH(link, exchange->links)
		if (tunnel_client_owes(link))
			return false;
	return !exchange->inward.tunnel && !exchange->inward.broken && !exchange->outward.tunnel &&
	       !exchange->outward.broken;
}

void exchange_drain(struct exchange *exchange)
{
	const int64_t end = clock_after(LONGEST_DRAIN);

	tunnel_client_ask_no_more(&exchange->inward);
	EACH(link, exchange->links)
		tunnel_client_ask_no_more(link);
	while (!is_drained(exchange) && clock_now() < end) {
		OWNED_ARENA struct arena scratch = { 0 };
		poll_list watched = { 0 };
		int64_t deadline = end;

		*PUSH(&scratch, watched) = (struct pollfd){ exchange->interruption, POLLIN, 0 };
		watch_tunnel_clients(exchange, &scratch, &watched, &deadline);
		if ((poll(watched.v, watched.n, clock_left(deadline)) < 0 && errno != EINTR) ||
		    watched.v[WATCH_INTERRUPTION].revents)
			return;
		advance_tunnel_clients(exchange, watched.v);
	}
}
