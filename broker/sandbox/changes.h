/* Tells those who wait in OP_WATCH what happens to their own sandboxes. */
#pragma once

#include "broker/sandbox/sandbox.h"
#include "ipc/launcher.h"

typedef LIST(struct wire) encoded_changes; /* each is a `struct sandbox_change` */

struct subscriber {
	uint32_t uid;
	int wake; /* an eventfd, which is written to when there is something to take */

	const struct sandbox_info *parent; /* if it hears only of that one's children; or NULL */
	/* For changes.c alone. */
	struct arena arena;
	encoded_changes waiting;
	bool has_fallen_behind;
	struct subscriber *next;
};

void changes_subscribe(struct subscriber *subscriber);
void changes_unsubscribe(struct subscriber *subscriber);
/* Moves what waits into `arena`, which must be empty. False if some changes had to be dropped. */
MUST_USE bool changes_take(struct subscriber *subscriber, struct arena *arena,
			   encoded_changes *changes);

/*
 * For any thread, but CHANGE_GONE for the sandbox's owning thread alone. It never waits for a
 * subscriber.
 */
void changes_publish(struct sandbox *sandbox, enum sandbox_change_kind kind);
/* Of a kept container. */
void changes_publish_removal(const struct sandbox_info *last_run);
