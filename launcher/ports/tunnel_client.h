/* A tunnel to one sandbox, which is opened again when it breaks. Each opening is on record. */
#pragma once

#include "ipc/launcher.h"
#include "transfer/tunnel.h"

struct tunnel_client {
	const char *sandbox;
	const char *linked_from; /* for a link, the sandbox at the other end; or NULL */
	strings words;
	tunnel_dialer *dial;
	void *context;

	struct tunnel *tunnel; /* NULL while it is not open */
	struct tunnel *broken; /* an earlier one, while it delivers what it had; or NULL */
	struct tunnel_losses losses;
	int signal_pipe; /* from its last opening, or -1. It breaks when the sandbox ends */
	int64_t next_attempt, next_notice, notice_interval;
	bool was_used;
	pid_t notifier;
	bool is_forbidden;
	bool is_outdated; /* the broker takes only a newer launcher, which is installed */
};

/* True if it is open. After a failure that may be on record, it waits a second to try again. */
bool tunnel_client_open(struct tunnel_client *client, struct problem *problem);
/* It is not opened again and gives no notice of its use, since either could be denied on record. */
void tunnel_client_ask_no_more(struct tunnel_client *client);
bool tunnel_client_owes(const struct tunnel_client *client);
void tunnel_client_watch(struct tunnel_client *client, struct arena *arena, poll_list *watched,
			 int64_t *deadline);
void tunnel_client_advance(struct tunnel_client *client, const struct pollfd *watched);
