/* The rules and the credentials in force. Only the main thread changes them. */
#pragma once

#include "ipc/proxy.h"
#include "policy/egress/held.h"
#include "policy/egress/judge.h"

#include <pthread.h>

/* A held credential. Its value may be lost, or it may have several. */
struct credential {
	const char *name; /* empty for an exclusive one that the sandbox has not been given */
	struct held_scope scope;
};

/* A value that a host may have had, and so may send back, even after it has been withdrawn. */
struct known_value {
	const char *host, *value;
	/*
	 * What replaces it in answers. In a credential's header, it is turned back into the value.
	 */
	const char *stand_in;
	bool from_policy, is_minted;
};

struct config {
	egress_rules egress;
	strings on_request;
	const char *advice;
	LIST(struct credential) credentials;
	held_values values;
	LIST(struct known_value) known;
	strings known_ports; /* as HOST:PORT, where a value has been meant to go */
	strings repos;
};

/*
 * Other threads read `config` under this lock, and keep no pointer into it. It also covers the list
 * of connections, so that none is judged by an old config and then missed by the new.
 */
extern pthread_mutex_t config_mutex;
extern struct config config;

void config_replace(const struct proxy_config *given);

/* A copy of it, if this refusal is of a host that can be allowed on request; otherwise NULL. */
const char *config_advice(struct arena *arena, enum refusal why, const char *host);

/* The rest are called under the lock. */
/* Whether a value goes, or went, to this port. For 443, any port of the host's counts. */
bool config_holds_value_for(const char *host, uint32_t port);
/* NULL if it has none. */
const char *config_mask(const char *host, const char *value);
bool config_is_exclusive_for(const char *host);
/* Whether this credential still has a value that may go into this request. */
bool config_allows_use(const char *name, const struct held_request *request);
