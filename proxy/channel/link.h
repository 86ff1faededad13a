/*
 * A dialer's or a worker's way to its sandbox's proxy link. The link goes when the broker does, and
 * the proxy's first process then passes on a new one. Only the main thread reads; any may send.
 */
#pragma once

#include "ipc/proxy.h"

/* What a sandbox's two processes are started with. */
struct pair_setup {
	const char *sandbox;
	int control; /* from the first process: new links, and its end */
	int partner; /* between the worker and its dialer */
	int64_t end; /* of the sandbox's lifetime */
};

/* For the main thread. -1 while there is none. */
int link_fd(void);
/* False once the first process has gone, or says to end. */
MUST_USE bool link_renew(int control);
/* The next frame that is no answer. False if there was none, or the link has gone. */
MUST_USE bool link_receive(struct arena *arena, struct frame *frame);
/* Once it has taken PROXY_CONFIG in. Until then, a new link allows nothing. */
void link_has_config(const struct proxy_config *config);
/* Says PROXY_FINISH, to show that nothing was left unsaid, and ends the process. */
_Noreturn void link_exit(void);

bool link_send(uint8_t type, const struct wire *body);

#define LINK_SEND(type, codec, value)                                                              \
	({                                                                                         \
		OWNED_ARENA struct arena scratch_ = { 0 };                                         \
		struct wire body_ = WIRE_ENCODE(&scratch_, codec, value);                          \
		link_send(type, &body_);                                                           \
	})

/* Waits a few seconds for a broker that is restarting. A failure is counted as a refusal. */
MUST_USE bool link_await(void);
/* For what is allowed: REFUSAL_NONE once its record is on disk. */
MUST_USE enum refusal link_record(struct proxy_event event);
/* The same for a use, which a rate may put off. */
MUST_USE enum refusal link_record_use(struct proxy_event event, uint64_t *seconds_to_wait);
/* For what is refused. With no link, it is counted for the next. Returns the refusal. */
enum refusal link_report(struct proxy_event event);
