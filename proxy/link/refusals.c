/*
 * Clients hide why a connection failed, so the launcher says it. Nothing shows which of a sandbox's
 * commands made a connection: each is told of all that was refused while it ran.
 */
#include "policy/egress/rule.h"
#include "proxy/link/link.h"

#include "policy/egress/judge.h"

#include <stdio.h>

#define MOST_KEPT 32

static struct kept {
	enum refusal why; /* REFUSAL_NONE in a free place */
	char host[MAX_HOST_LENGTH + 1];
	uint32_t port;
	int64_t when;
	bool told;
} kept[MOST_KEPT], pushed_out;

static bool is_on_request(enum refusal why, const char *host)
{
	return why == REFUSAL_HOST && egress_is_on_request(config.on_request, host);
}

void refusals_add(enum refusal why, const char *host, uint32_t port)
{
	/* Such a host's look-up is answered, so its connection is refused as well. */
	if (is_on_request(why, host))
		port = 0;

	struct kept fresh = { why, "", port, clock_now() }, *place = kept;

	snprintf(fresh.host, sizeof fresh.host, "%s", host);
	for (struct kept *other = kept; other < kept + MOST_KEPT; other++) {
		if (other->why == why && other->port == port && streq(other->host, fresh.host)) {
			*other = fresh;
			return;
		}
		if (other->when < place->when)
			place = other;
	}
	if (place->why)
		pushed_out = (struct kept){ REFUSAL_MORE, "", 0, place->when,
					    place->told && (!pushed_out.why || pushed_out.told) };
	*place = fresh;
}

static struct refused describe(const struct kept *one)
{
	return (struct refused){ one->why, one->host, one->port,
				 is_on_request(one->why, one->host) ? config.advice : NULL,
				 clock_wall() - (clock_now() - one->when) };
}

refused_list refusals_all(struct arena *arena)
{
	refused_list list = { 0 };

	for (size_t i = 0; i < MOST_KEPT; i++)
		if (kept[i].why)
			*PUSH(arena, list) = describe(&kept[i]);
	if (pushed_out.why)
		*PUSH(arena, list) = describe(&pushed_out);
	return list;
}

static void take(struct arena *arena, refused_list *list, struct kept *one, int64_t since)
{
	if (one->why && (one->when > since || !one->told))
		*PUSH(arena, *list) = describe(one);
	one->told = true;
}

refused_list refusals_take(struct arena *arena, int64_t since)
{
	refused_list list = { 0 };

	for (size_t i = 0; i < MOST_KEPT; i++)
		take(arena, &list, &kept[i], since);
	take(arena, &list, &pushed_out, since);
	return list;
}
