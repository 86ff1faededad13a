/* All of this comes from the proxy link. A value that is withdrawn is kept only to be scrubbed. */
#include "proxy/worker/config.h"

#include "common/threads.h"
#include "policy/egress/values.h"
#include "proxy/parse/scrub.h"

#define MOST_REMEMBERED 1024
#define MOST_REMEMBERED_BYTES (64 * KIB)
#define MARK_LENGTH 4

pthread_mutex_t config_mutex = PTHREAD_MUTEX_INITIALIZER;
struct config config;

/* A host trims a header's value, and would send it back so. */
static const char *trimmed(struct arena *arena, const char *value)
{
	size_t length = strlen(value += strspn(value, " "));

	while (length && value[length - 1] == ' ')
		length--;
	return arena_copy(arena, value, length);
}

static const struct known_value *find_known(const struct config *in, const char *host,
					    const char *value)
{
	EACH(known, in->known)
		if (streq(known->host, host) && streq(known->value, value))
			return known;
	return NULL;
}

/*
 * As many stars as the value has bytes. If the host has another value of that length, the last four
 * bytes are the placeholder's, so that the two can be told apart when a client sends one back.
 */
static const char *make_stand_in(struct arena *arena, const struct config *next, const char *host,
				 size_t length, const char *placeholder)
{
	char *stand_in = memset(arena_alloc(arena, length), '*', length);

	EACH(known, next->known)
		if (streq(known->host, host) && strlen(known->value) == length)
			memcpy(stand_in + length - MARK_LENGTH,
			       placeholder + strlen(placeholder) - MARK_LENGTH, MARK_LENGTH);
	return stand_in;
}

static void add_known(struct arena *arena, struct config *next, const char *host,
		      const struct held_value *given, bool is_minted)
{
	const char *value = trimmed(arena, given->value);

	if (strlen(value) < SHORTEST_SCRUBBED || find_known(next, host, value))
		return;

	const char *stand_in = make_stand_in(arena, next, host, strlen(value), given->placeholder);

	*PUSH(arena, next->known) =
		(struct known_value){ host, value, stand_in, given->from_policy, is_minted };
}

/* The first that is still remembered, of the minted values or else of a caller's. */
static const struct known_value *oldest_kept(bool is_minted)
{
	const struct known_value *oldest = config.known.v + config.known.n;

	for (size_t count = 0, bytes = 0;
	     oldest > config.known.v && count < MOST_REMEMBERED && bytes < MOST_REMEMBERED_BYTES;) {
		if ((--oldest)->is_minted == is_minted) {
			bytes += strlen(oldest->value);
			count++;
		}
	}
	return oldest;
}

/* A caller can give any number of values, and must not push out the administrator's. */
static void keep_known(struct arena *arena, struct config *next, strings minted)
{
	const struct known_value *callers = oldest_kept(false), *mints = oldest_kept(true);

	EACH(old, config.known)
		if (old->is_minted ? old >= mints : old->from_policy || old >= callers)
			*PUSH(arena, next->known) = (struct known_value){
				arena_string(arena, old->host), arena_string(arena, old->value),
				arena_string(arena, old->stand_in), old->from_policy, old->is_minted
			};
	EACH(credential, next->credentials) {
		const strings hosts = held_scope_hosts(arena, credential->scope);

		EACH(value, next->values)
			EACH(host, hosts)
				if (streq(value->name, credential->name))
					add_known(arena, next, *host, value,
						  strings_have(minted, value->name));
	}
}

static const char *place_text(struct arena *arena, const char *host, uint32_t port)
{
	return arena_format(arena, "%s:%u", host, port);
}

static void keep_known_ports(struct arena *arena, struct config *next)
{
	EACH(place, config.known_ports)
		strings_add(arena, &next->known_ports, arena_string(arena, *place));
	EACH(credential, next->credentials)
		EACH(rule, credential->scope.rules)
			if (*credential->name && rule->ports.n)
				strings_add_once(
					arena, &next->known_ports,
					place_text(arena, rule->hosts.v[0], held_rule_port(rule)));
}

void config_replace(const struct proxy_config *given)
{
	static struct arena current;
	struct arena arena = { 0 };
	struct config next = { egress_rules_read(&arena, given->egress),
			       .values = held_values_merge(&arena, config.values, given->values,
							   given->held) };

	EACH(held, given->held)
		*PUSH(&arena, next.credentials) =
			(struct credential){ arena_string(&arena, held->name),
					     held_scope_read(&arena, held->scope) };
	EACH(pattern, given->on_request)
		strings_add(&arena, &next.on_request, arena_string(&arena, *pattern));
	next.advice = arena_string(&arena, text_or_empty(given->advice));
	EACH(repo, given->repos)
		strings_add(&arena, &next.repos, arena_string(&arena, *repo));
	keep_known(&arena, &next, given->minted);
	keep_known_ports(&arena, &next);

	HOLD(&config_mutex);
	config = next;
	arena_free(&current);
	current = arena;
}

const char *config_advice(struct arena *arena, enum refusal why, const char *host)
{
	HOLD(&config_mutex);
	return why == REFUSAL_HOST && egress_is_on_request(config.on_request, host)
		       ? arena_string(arena, config.advice)
		       : NULL;
}

bool config_holds_value_for(const char *host, uint32_t port)
{
	OWNED_ARENA struct arena scratch = { 0 };

	if (port != TLS_PORT)
		return strings_have(config.known_ports, place_text(&scratch, host, port));
	EACH(credential, config.credentials)
		if (*credential->name && held_scope_names_host(credential->scope, host))
			return true;
	EACH(known, config.known)
		if (streq(known->host, host))
			return true;
	return false;
}

const char *config_mask(const char *host, const char *value)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const struct known_value *known = find_known(&config, host, trimmed(&scratch, value));

	return known ? known->stand_in : NULL;
}

bool config_is_exclusive_for(const char *host)
{
	EACH(credential, config.credentials)
		if (credential->scope.exclusive && held_scope_names_host(credential->scope, host))
			return true;
	return false;
}

bool config_allows_use(const char *name, const struct held_request *request)
{
	bool has_value = false;

	EACH(value, config.values)
		has_value |= streq(value->name, name);
	EACH(credential, config.credentials)
		if (streq(credential->name, name))
			return has_value &&
			       !held_scope_judge(credential->scope, config.repos, request);
	return false;
}
