/* Who is whose child follows from the table alone, so a restart has nothing to restore. */
#include "broker/sandbox/children.h"

#include "broker/state/run_files.h"
#include "common/threads.h"

#include <sys/socket.h>

void *(*children_accept_calls)(void *parent);

struct sandbox *children_find_parent(const struct sandbox *child)
{
	const char *id = child->info.spec.options.parent;

	return id ? table_find_even_unlisted(child->info.owner.uid, id) : NULL;
}

sandbox_list children_list(struct arena *arena, const struct sandbox *parent)
{
	const sandbox_list all = parent->info.spec.options.docker_socket
					 ? table_list(arena, &parent->info.owner.uid, false)
					 : (sandbox_list){ 0 };
	sandbox_list children = { 0 };

	EACH(other, all)
		if (streq(text_or_empty((*other)->info.spec.options.parent), parent->info.id))
			*PUSH(arena, children) = *other;
		else
			sandbox_release(*other);
	return children;
}

void children_add_parents_secrets(const struct sandbox *child, struct arena *arena, secrets *known)
{
	struct sandbox *parent = children_find_parent(child);
	secrets its = { 0 };

	if (parent)
		sandbox_secrets(parent, arena, &its);
	/* Their names lie in the parent, which may go once it is let go. */
	EACH(secret, its) {
		secret->name = arena_string(arena, text_or_empty(secret->name));
		*PUSH(arena, *known) = *secret;
	}
	sandbox_release(parent);
}

bool children_listen(struct sandbox *parent)
{
	if (!parent->info.spec.options.docker_socket)
		return true;
	if ((parent->listener = guest_dir_listen_for_children(parent->short_id)) < 0)
		return false;
	sandbox_hold(parent);
	if (thread_start(children_accept_calls, parent))
		return true;
	sandbox_release(parent);
	return false;
}

/* A child enters the table and then looks; a parent ends and then looks. So neither misses the
 * other. */
void children_check_parent(struct sandbox *child)
{
	struct sandbox *parent = children_find_parent(child);

	if (child->info.spec.options.parent && (!parent || parent->ending))
		sandbox_end(child, END_PARENT, NULL);
	sandbox_release(parent);
}

void children_end(struct sandbox *parent)
{
	OWNED_ARENA struct arena arena = { 0 };
	const sandbox_list children = children_list(&arena, parent);

	if (parent->listener >= 0)
		shutdown(parent->listener, SHUT_RDWR);
	EACH(child, children) {
		sandbox_end(*child, END_PARENT, NULL);
		sandbox_release(*child);
	}
}

void children_await(struct sandbox *parent, int64_t deadline)
{
	OWNED_ARENA struct arena arena = { 0 };
	const sandbox_list children = children_list(&arena, parent);

	EACH(child, children) {
		sandbox_await(*child, SANDBOX_GONE, deadline);
		sandbox_release(*child);
	}
}
