/*
 * The worker's main thread: takes the proxy link's config and the dialer's answers, answers
 * look-ups, and gives each connection a thread. It is under its filter before it has a listener or
 * a value.
 */
#include "proxy/worker/worker.h"

#include "proxy/worker/config.h"
#include "proxy/worker/dial.h"
#include "proxy/worker/listeners.h"
#include "proxy/worker/tls.h"
#include "proxy/worker/traffic.h"
#include "seccomp/filter.h"

#include <err.h>
#include <malloc.h>

#define TRAFFIC_INTERVAL MINUTE
#define SETTLE_LOOK 2

enum { WATCH_LINK, WATCH_CONTROL, WATCH_DIALER, WATCH_LISTENERS };

static uint32_t serial_to_confirm; /* once its listeners have come */
static bool needs_roots;
static int64_t drain_by = NEVER;

/* Our exit resets every connection that has not ended. */
static _Noreturn void finish(void)
{
	connections_count_traffic();
	traffic_report();
	link_exit();
}

static void send_file(const char *name, const char *text)
{
	LINK_SEND(PROXY_FILE, wire_pair, (&(struct pair){ name, text }));
}

/* For the guest, which answers git's prompts: a host as git spells it, and a credential for that.
 */
static const char *held_file(struct arena *arena)
{
	strings lines = { 0 };

	EACH(credential, config.credentials)
		EACH(rule, credential->scope.rules)
			EACH(host, rule->hosts)
				if (*credential->name)
					strings_add_once(
						arena, &lines,
						arena_format(arena, "%s%s%s %s\n", *host,
							     rule->ports.n ? ":" : "",
							     strings_join(arena, rule->ports, ""),
							     credential->name));
	return strings_join(arena, lines, "");
}

static void take_config(struct arena *arena, const struct proxy_config *given)
{
	config_replace(given);
	connections_judge_again();
	link_has_config(given);
	if (needs_roots) {
		send_file(GUEST_CA_FILE, tls_own_roots(arena));
		send_file(GUEST_BUNDLE_FILE, tls_all_roots(arena));
	}
	needs_roots = false;
	send_file(GUEST_HELD_FILE, held_file(arena));
	listeners_follow(config.egress, given->address);
	serial_to_confirm = given->serial;
}

/*
 * No value is ever stored, so the proxy link and the worker each keep them for the other's
 * successor.
 */
static void take_welcome(struct arena *arena, const char *sandbox,
			 const struct authority_seed *seed)
{
	held_values callers = { 0 };

	if (!tls_make_authority(sandbox, seed))
		errx(1, "OpenSSL cannot make a certificate; check its configuration");
	EACH(value, config.values)
		if (!value->from_policy)
			*PUSH(arena, callers) = *value;
	LINK_SEND(PROXY_VALUES, proxy_wire_values, &callers);
}

/* The sandbox's processes have ended, and their last bytes may still be on the way. */
static void finish_draining(void)
{
	if (clock_now() < drain_by && (listeners_have_callers() || connections_owe()))
		return;
	connections_cut_owing();
	link_send(PROXY_DRAIN, NULL);
	drain_by = NEVER;
}

static void hear_link(const char *sandbox)
{
	struct authority_seed seed;
	uint32_t timeout = 0;
	OWNED_ARENA struct arena arena = { 0 };
	struct proxy_config given = { 0 };
	struct listener listener = { 0 };
	struct frame frame;

	if (!link_receive(&arena, &frame))
		return;
	if (FRAME_READ(&frame, PROXY_VERSION, PROXY_CONFIG, proxy_wire_config, &given))
		take_config(&arena, &given);
	else if (FRAME_READ(&frame, PROXY_VERSION, PROXY_LISTEN, proxy_wire_listener, &listener))
		listeners_take(&listener, frame.fds.n ? frame.fds.v[0] : -1);
	else if (FRAME_READ(&frame, PROXY_VERSION, PROXY_WELCOME, proxy_wire_seed, &seed))
		take_welcome(&arena, sandbox, &seed);
	else if (FRAME_READ(&frame, PROXY_VERSION, PROXY_DRAIN, wire_u32, &timeout))
		drain_by = clock_after(timeout);
	else
		finish();
	if (serial_to_confirm && listeners_have_come()) {
		LINK_SEND(PROXY_READY, wire_u32, &serial_to_confirm);
		serial_to_confirm = 0;
		arena_free(&arena);
		malloc_trim(0); /* what a long list of hosts took */
	}
}

static void renew_link(int control)
{
	if (!link_renew(control))
		finish();
	/* The last proxy link may have gone before it had done what we asked. */
	listeners_forget_requests();
	needs_roots = true;
}

void worker_run(const struct pair_setup *post)
{
	static struct pollfd watched[WATCH_LISTENERS + MAX_LISTENERS];
	int64_t traffic_due = clock_after(TRAFFIC_INTERVAL);

	dial_through(post->partner);
	if (filter_worker() < 0)
		errx(1, "cannot load the system call filter");
	if (!tls_make_authority(post->sandbox, NULL))
		errx(1, "OpenSSL cannot make a certificate; check its configuration");
	while (clock_now() < post->end) {
		watched[WATCH_LINK] = (struct pollfd){ link_fd(), POLLIN };
		watched[WATCH_CONTROL] = (struct pollfd){ post->control, POLLIN };
		watched[WATCH_DIALER] = (struct pollfd){ post->partner, POLLIN };

		int64_t deadline = number_min(number_min(post->end, traffic_due),
					      drain_by == NEVER ? NEVER : clock_after(SETTLE_LOOK));
		size_t listeners = listeners_watch(watched + WATCH_LISTENERS, &deadline);

		poll(watched, WATCH_LISTENERS + listeners, clock_left(deadline));
		/* One at a time, and a new config before any new connection. */
		if (watched[WATCH_LINK].revents)
			hear_link(post->sandbox);
		else if (watched[WATCH_CONTROL].revents)
			renew_link(post->control);
		else if (!watched[WATCH_DIALER].revents)
			listeners_serve(watched + WATCH_LISTENERS);
		else if (!dial_hear())
			finish();
		if (drain_by != NEVER)
			finish_draining();
		if (clock_now() >= traffic_due) {
			connections_count_traffic();
			traffic_report();
			traffic_due = clock_after(TRAFFIC_INTERVAL);
		}
	}
	finish();
}
