/*
 * The network `proxy`. Each such sandbox has a child of gangway-proxy-link, which deals with the
 * proxy for it. For a sandbox on another network these succeed, and only give placeholders.
 */
#pragma once

#include "broker/sandbox/sandbox.h"
#include "ipc/proxy_link.h"

/* For the owning thread, once the guest is set up. */
void proxy_link_start(struct sandbox *sandbox);
/* Passes on the policy in force, if that is new. */
void proxy_link_update(struct sandbox *sandbox);
/*
 * For the owning thread, once it is ending: waits a moment for the last of its traffic to be on
 * record. Returns all that was refused.
 */
refused_list proxy_link_end(struct sandbox *sandbox, struct arena *arena);

/*
 * After the record: gives the proxy the held values among these, and waits until it is ready. In
 * `judged`, each is replaced by its placeholder, which lies in `arena`.
 */
MUST_USE bool proxy_link_before(struct sandbox *sandbox, struct arena *arena, variables judged,
				struct problem *problem);
/* What was refused since then, for the launcher. */
refused_list proxy_link_after(struct sandbox *sandbox, int64_t since, bool is_last,
			      struct arena *arena);
/* All that it remembers. Unlike the above, this does not count as telling anyone. */
refused_list proxy_link_refusals(struct sandbox *sandbox, struct arena *arena);
/* Waits until the proxy has the sandbox's approvals as they are now, for its children too. */
void proxy_links_follow_approvals(struct sandbox *sandbox);
/* The value that a caller has given it, and that this is the placeholder of; or NULL. */
const char *proxy_link_value(struct sandbox *sandbox, struct arena *arena, struct pair placeholder);
/* The held credentials whose values are gone. */
strings proxy_link_lost_names(struct sandbox *sandbox, struct arena *arena);

/*
 * Before the broker ends: waits until a proxy that has just restarted has every held value again.
 */
void proxy_links_hand_over(void);

/* proxy_link_requests.c: serves one request of the link's. False once the link has gone. */
MUST_USE bool proxy_link_serve(struct sandbox *sandbox);
