/* Each subscriber has a queue with a bound, so one that does not read holds up nobody. */
#include "broker/sandbox/changes.h"

#include "broker/sandbox/table.h"
#include "common/threads.h"
#include "policy/children.h"

#include <sys/eventfd.h>

#define LONGEST_QUEUE (256 * KIB)

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct subscriber *subscribers;

void changes_subscribe(struct subscriber *subscriber)
{
	HOLD(&mutex);
	subscriber->next = subscribers;
	subscribers = subscriber;
}

void changes_unsubscribe(struct subscriber *subscriber)
{
	struct subscriber **link = &subscribers;

	HOLD(&mutex);
	while (*link != subscriber)
		link = &(*link)->next;
	*link = subscriber->next;
	arena_free(&subscriber->arena);
}

bool changes_take(struct subscriber *subscriber, struct arena *arena, encoded_changes *changes)
{
	HOLD(&mutex);
	*arena = subscriber->arena;
	*changes = subscriber->waiting;
	subscriber->arena = (struct arena){ 0 };
	subscriber->waiting = (encoded_changes){ 0 };
	return !subscriber->has_fallen_behind;
}

static void publish(struct sandbox_change change)
{
	HOLD(&mutex);
	for (struct subscriber *subscriber = subscribers; subscriber;
	     subscriber = subscriber->next) {
		const struct sandbox_info *parent = subscriber->parent;
		struct sandbox_change told = change;

		if (subscriber->uid != change.sandbox.owner.uid ||
		    (parent &&
		     !streq(text_or_empty(change.sandbox.spec.options.parent), parent->id)))
			continue;

		OWNED_ARENA struct arena scratch = { 0 };

		if (parent)
			told.sandbox = policy_child_as_seen(&scratch, parent, change.sandbox);
		subscriber->has_fallen_behind |= subscriber->arena.size > LONGEST_QUEUE;
		if (!subscriber->has_fallen_behind)
			*PUSH(&subscriber->arena, subscriber->waiting) =
				WIRE_ENCODE(&subscriber->arena, sandbox_change_wire, &told);
		eventfd_write(subscriber->wake, 1);
	}
}

void changes_publish(struct sandbox *sandbox, enum sandbox_change_kind kind)
{
	struct sandbox_change change = { kind };

	sandbox_describe(sandbox, &change.sandbox);
	if (kind == CHANGE_GONE) {
		change.has_status = *text_or_empty(sandbox->final_report.subject);
		change.status = sandbox->final_report.status;
		change.was_stopped = sandbox->end.cause == END_STOPPED;
	}
	publish(change);
}

void changes_publish_removal(const struct sandbox_info *last_run)
{
	publish((struct sandbox_change){ CHANGE_REMOVED, *last_run });
}
