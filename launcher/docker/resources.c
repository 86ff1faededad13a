/* What docker volume, docker network and docker container prune have in common. */
#include "launcher/docker/docker.h"
#include "launcher/docker/extras.h"

#include <stdio.h>

const struct resource *resource_named(resources all, const char *name)
{
	const struct resource *found = NULL;
	size_t matches = 0;

	EACH(resource, all) {
		if (streq(resource->name, name))
			return resource;
		if (resource->kind == RESOURCE_NETWORK && *name && text_after(resource->id, name) &&
		    !matches++)
			found = resource;
	}
	return matches == 1 ? found : NULL;
}

/* Programs match on Docker's words, so ours follow them. */
int resource_missing(enum resource_kind kind, const char *name)
{
	if (kind == RESOURCE_VOLUME)
		text_say("Error response from daemon: get %.128s: no such volume [%s]", name,
			 error_word(ERROR_NO_SUCH_VOLUME));
	else
		text_say("Error response from daemon: network %.128s not found [%s]", name,
			 error_word(ERROR_NO_SUCH_NETWORK));
	return 1;
}

json *labels_object(pairs labels)
{
	json *object = json_object_new_object();
	strings names = { 0 };

	/* In the order in which Docker prints them. */
	EACH(label, labels)
		strings_add(memory, &names, label->name);
	strings_sort(names);
	EACH(name, names)
		json_add_text(object, *name, pairs_value(labels, *name));
	return object;
}

const char *labels_text(json *labels)
{
	const strings keys = template_keys(labels);

	EACH(key, keys)
		*key = format("%s=%s", *key, json_member_text(labels, *key));
	return strings_join(memory, keys, ",");
}

static const char *const filter_keys[] = { "label=", "label!=", "name=",  "dangling=", "driver=",
					   "id=",    "until=",	"scope=", "type=",     NULL };

static bool meets(const void *context, size_t kind, const char *value)
{
	const struct resource *resource = context;
	const bool is_container = resource->kind == RESOURCE_CONTAINER;
	OWNED_JSON json *labels = labels_object(
		is_container ? resource->container.sandbox.spec.labels : resource->labels);
	const char *key = filter_keys[kind];

	if (text_after(key, "label"))
		return labels_have(labels, value) == streq(key, "label=");
	if (streq(key, "name="))
		return name_matches(resource->name, value);
	if (streq(key, "dangling="))
		return (streq(value, "true") || streq(value, "1")) == !resource->users.n;
	if (streq(key, "driver="))
		return streq(value, resource->kind == RESOURCE_VOLUME ? "local" : "bridge");
	if (streq(key, "id="))
		return text_after(resource->id, value);
	if (streq(key, "until="))
		return resource->created < filter_moment(value);
	return streq(value, streq(key, "scope=") ? "local"
			    : resource->profile	 ? "custom"
						 : "builtin");
}

resources resources_filtered(resources all, strings filters)
{
	resources chosen = { 0 };

	filters_check(filters, filter_keys, "filter by label, name, id, driver, dangling or until");
	EACH(resource, all)
		if (filters_pass(filters, filter_keys, meets, resource))
			*PUSH(memory, chosen) = *resource;
	return chosen;
}

int resources_inspect(struct args *args, enum resource_kind kind, resources all,
		      json *(*describe)(const struct resource *resource))
{
	OWNED_JSON json *found = json_object_new_array();
	const char *template = NULL;

	args->anywhere = true;
	while (args_at_option(args))
		if (!args_text(args, "format", 'f', &template))
			docker_reject(args);
	args_expect(args, 1, SIZE_MAX, "a name");
	EACH(name, args->operands) {
		const struct resource *resource = resource_named(all, *name);
		json *object = resource ? json_add(found, NULL, describe(resource)) : NULL;

		if (!object)
			resource_missing(kind, *name);
		else if (template)
			template_print(template, object);
	}
	if (!template)
		json_print(json_object_get(found));
	return json_length(found) < args->operands.n;
}

int resources_remove(struct args *args, enum resource_kind kind)
{
	bool force = false, failed = false;

	args->anywhere = true;
	while (args_at_option(args))
		if (!args_flag(args, "force", 'f', &force))
			docker_reject(args);
	args_expect(args, 1, SIZE_MAX, "a name");

	const resources all = own_resources(kind);

	EACH(name, args->operands) {
		const struct resource *resource = resource_named(all, *name);

		if (resource ? !resource_remove(kind, getuid(), resource->name)
			     : !force && resource_missing(kind, *name))
			failed = true;
		else if (resource || kind == RESOURCE_VOLUME)
			puts(printable(*name));
	}
	return failed;
}

static bool is_confirmed(const char *what)
{
	char answer[16] = "";

	printf("WARNING! This will remove %s.\nAre you sure you want to continue? [y/N] ", what);
	fflush(stdout);
	return fgets(answer, sizeof answer, stdin) && strcasecmp(launcher_trim(answer), "y") == 0;
}

strings resources_remove_unused(enum resource_kind kind, strings filters, bool named_too,
				bool *failed)
{
	const resources chosen = resources_filtered(own_resources(kind), filters);
	strings removed = { 0 };

	EACH(resource, chosen) {
		if (resource->users.n || !(named_too || resource->volume.is_anonymous))
			continue;
		if (!resource_remove(kind, getuid(), resource_key(resource))) {
			*failed = true;
			continue;
		}
		strings_add(memory, &removed, resource_key(resource));
		if (kind == RESOURCE_CONTAINER)
			extras_remove(resource->id);
	}
	return removed;
}

int resources_prune(struct args *args, enum resource_kind kind)
{
	static const char *const plurals[RESOURCE_KINDS] = { "Volumes", "Networks", "Containers" };
	bool force = false, named_too = kind != RESOURCE_VOLUME, failed = false;
	strings filters = { 0 };

	while (args_at_option(args))
		if (!args_flag(args, "force", 'f', &force) &&
		    !args_list(args, "filter", 0, &filters) &&
		    !(kind == RESOURCE_VOLUME && args_flag(args, "all", 'a', &named_too)))
			docker_reject(args);
	args_expect(args, 0, 0, "");
	filters_check(filters, WORDS(PRUNE_FILTERS), "filter by label or until");
	if (!force &&
	    !is_confirmed(kind == RESOURCE_CONTAINER ? "all of your stopped containers"
						     : format("your %s%ss that no container has",
							      named_too ? "" : "anonymous ",
							      resource_kind_names[kind])))
		return 0;

	const strings removed = resources_remove_unused(kind, filters, named_too, &failed);

	if (removed.n)
		printf("Deleted %s:\n%s\n\n", plurals[kind], strings_join(memory, removed, "\n"));
	return failed;
}
