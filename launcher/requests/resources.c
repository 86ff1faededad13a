#include "launcher/requests/resources.h"

#include "launcher/base/launcher.h"
#include "launcher/base/routes.h"

#include <sodium.h>
#include <stdlib.h>

static int by_owner_and_name(const void *a, const void *b)
{
	const struct resource *first = a, *second = b;
	const int order = strcmp(first->owner_name, second->owner_name);

	return order ? order : strcmp(first->name, second->name);
}

resources resources_list(struct resources_request request)
{
	struct problem problem;
	resources all;

	if (!client_resources(own_client(), request, &all, &problem))
		die_of(&problem);
	if (all.n)
		qsort(all.v, all.n, sizeof *all.v, by_owner_and_name);
	return all;
}

resources own_resources(enum resource_kind kind)
{
	return resources_without_childrens(
		resources_list((struct resources_request){ kind, getuid() }));
}

resources resources_without_childrens(resources all)
{
	resources own = { 0 };

	EACH(resource, all)
		if (!resource->parent)
			*PUSH(memory, own) = *resource;
	return own;
}

struct resource resource_create(struct create_request request)
{
	struct problem problem;
	struct resource made;

	if (!client_create(own_client(), request, &made, &problem))
		die_of(&problem);
	return made;
}

void network_change(enum operation operation, const char *sandbox, struct join join)
{
	struct problem problem;

	options_check_room(join.aliases.n ? join.aliases.n - 1 : 0, "aliases");
	if (!client_join(own_client(), operation, (struct join_request){ sandbox, join }, &problem))
		die_of(&problem);
}

bool resource_remove(enum resource_kind kind, uint32_t owner, const char *key)
{
	struct problem problem;

	if (client_remove(own_client(), (struct remove_request){ kind, owner, key }, &problem))
		return true;
	complain_of(&problem);
	return false;
}

const char *random_id(void)
{
	uint8_t bytes[(CONTAINER_ID_SIZE - 1) / 2];

	randombytes_buf(bytes, sizeof bytes);
	return sodium_bin2hex(arena_alloc(memory, CONTAINER_ID_SIZE), CONTAINER_ID_SIZE, bytes,
			      sizeof bytes);
}

pairs labels_parse(strings texts)
{
	pairs labels = { 0 };

	EACH(text, texts) {
		char *value = arena_string(memory, *text);
		const char *name = strsep(&value, "=");
		struct pair *slot = NULL;

		if (!*name || text_after(name, "gangway."))
			die(ERROR_OPTION_REFUSED,
			    "--label '%.200s' is not supported: that name is empty or Gangway's "
			    "own; choose another",
			    name);
		EACH(label, labels)
			if (streq(label->name, name))
				slot = label;
		if (!slot && labels.n == MAX_LIST_ITEMS)
			die(ERROR_TOO_LARGE, "more than %d labels; use fewer", MAX_LIST_ITEMS);
		*(slot ? slot : PUSH(memory, labels)) = (struct pair){ name, value ? value : "" };
	}
	return labels;
}

void options_add_join(struct spec_options *options, const char *text)
{
	char *alias = arena_string(memory, text);
	const char *network = strsep(&alias, ":");
	struct join *join = (struct join *)joins_find(options->joins, network);

	if (!join) {
		options_check_room(options->joins.n, "networks");
		*(join = PUSH(memory, options->joins)) = (struct join){ network };
	}
	if (!alias)
		return;
	options_check_room(join->aliases.n, "aliases");
	strings_add_once(memory, &join->aliases, alias);
}
