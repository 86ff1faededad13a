/* Who is whose child follows from the table alone, so a restart has nothing to restore. */
#include "broker/sandbox/children.h"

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
