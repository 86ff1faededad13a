/*
 * Identity, for the thread of each caller and for guests that dial. Nothing that a peer sends has a
 * say in it. The look-up may hang, so it has a deadline. The ids stay the kernel's. The names and
 * the home are the look-up's, and decide the grant and {home}.
 */
#include "broker/clients/accounts.h"

#include "broker/clients/helper.h"
#include "broker/host/host.h"
#include "common/threads.h"
#include "model/secrets.h"

#include <stdlib.h>
#include <sys/socket.h>

#define CACHE_TIME (5 * SECOND)

static struct helper accounts = { "the system's account look-up",
				  &host.accounts,
				  ACCOUNTS_SECONDS,
				  ERROR_ACCOUNTS_UNAVAILABLE,
				  2,
				  .mutex = PTHREAD_MUTEX_INITIALIZER };

/* Recent answers, by all of their question. A later one may push any out. */
static struct cached {
	struct arena arena;
	struct wire key, answer;
	int64_t expires;
} cache[256];
static pthread_mutex_t cache_mutex = PTHREAD_MUTEX_INITIALIZER;

bool accounts_identify(struct arena *arena, int fd, struct caller *peer, int *pid)
{
	struct ucred credentials;
	gid_t groups[MAX_GROUPS];
	socklen_t size = sizeof credentials, groups_size = sizeof groups;

	*peer = (struct caller){ .uid = UINT32_MAX, .name = "", .home = "" };
	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size) < 0)
		return false;
	*pid = credentials.pid;
	peer->uid = credentials.uid;
	peer->gid = credentials.gid;
	*PUSH(arena, peer->groups) = (struct group_name){ peer->gid, "" };
	if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups, &groups_size) < 0)
		return false;
	for (size_t i = 0; i < groups_size / sizeof *groups; i++)
		if (!caller_has_gid(peer, groups[i]))
			*PUSH(arena, peer->groups) = (struct group_name){ groups[i], "" };
	return true;
}

/* Other groups or another policy must never get an old answer. The hash stands for the grants. */
static void wire_key(struct wire *wire, struct names_question *question)
{
	caller_wire(wire, &question->caller);
	wire_chars(wire, question->policy.hash, sizeof question->policy.hash);
	wire_bool(wire, &question->all_groups);
}

static struct cached *place_of(struct wire key)
{
	return &cache[secret_hash((const char *)key.data, key.at) % ARRAY_LEN(cache)];
}

static bool recall(struct arena *arena, struct wire key, struct caller *named)
{
	const struct cached *entry = place_of(key);

	HOLD(&cache_mutex);
	if (clock_now() >= entry->expires || entry->key.at != key.at ||
	    memcmp(entry->key.data, key.data, key.at) != 0)
		return false;

	struct wire copy = wire_reader(
		arena, arena_copy(arena, entry->answer.data, entry->answer.at), entry->answer.at);

	caller_wire(&copy, named);
	return true;
}

static void remember(struct wire key, struct caller *named)
{
	struct cached *entry = place_of(key);

	HOLD(&cache_mutex);
	arena_free(&entry->arena);
	entry->key = WIRE_OF(arena_copy(&entry->arena, key.data, key.at), key.at);
	entry->answer = WIRE_ENCODE(&entry->arena, caller_wire, named);
	entry->expires = clock_after(CACHE_TIME);
}

static bool look_up(struct arena *arena, struct caller *caller, struct names_question question,
		    struct problem *problem)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const struct wire key = WIRE_ENCODE(&scratch, wire_key, &question);
	struct caller named = { 0 };
	struct frame answer;

	if (!recall(arena, key, &named)) {
		if (!helper_ask(&accounts, arena, ACCOUNTS_NAMES,
				WIRE_ENCODE(&scratch, names_question_wire, &question), &answer,
				problem) ||
		    !HELPER_READ(&accounts, &answer, caller_wire, &named, problem))
			return false;
		if (named.groups.n != caller->groups.n)
			return helper_failed(&accounts, problem);
		remember(key, &named);
	}
	/* Only the names are taken: the ids stay the kernel's. The old list may be shared. */
	for (size_t i = 0; i < named.groups.n; i++)
		named.groups.v[i].gid = caller->groups.v[i].gid;
	named.uid = caller->uid;
	named.gid = caller->gid;
	*caller = named;
	return true;
}

bool accounts_name(struct arena *arena, struct caller *caller, const struct policy *policy,
		   struct problem *problem)
{
	return (*caller->name && caller_groups_named(caller)) ||
	       look_up(arena, caller, (struct names_question){ *caller, *policy }, problem);
}

void accounts_name_all(struct arena *arena, struct caller *caller)
{
	if (!*caller->name || !caller_groups_named(caller))
		look_up(arena, caller, (struct names_question){ *caller, { .auditors = "" }, true },
			&(struct problem){ 0 });
}

bool accounts_membership(struct arena *arena, struct membership *membership)
{
	const struct wire question = WIRE_ENCODE(arena, membership_wire, membership);
	struct frame answer;

	*membership = (struct membership){ 0 };
	/* It goes into the state file, which must stay small enough to be read again. */
	return helper_ask(&accounts, arena, ACCOUNTS_MEMBERSHIP, question, &answer,
			  &(struct problem){ 0 }) &&
	       answer.size <= MIB &&
	       FRAME_READ(&answer, HELPER_VERSION, ACCOUNTS_MEMBERSHIP, membership_wire,
			  membership);
}

uint32_t accounts_gid_of(const char *group)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct frame answer;
	uint32_t gid = 0;

	if (!*group || text_made_of(group, DIGITS))
		return (uint32_t)strtoul(group, NULL, 10);
	return helper_ask(&accounts, &arena, ACCOUNTS_GROUP,
			  WIRE_ENCODE(&arena, wire_string, &group), &answer,
			  &(struct problem){ 0 }) &&
			       FRAME_READ(&answer, HELPER_VERSION, ACCOUNTS_GROUP, wire_u32, &gid)
		       ? gid
		       : 0;
}
