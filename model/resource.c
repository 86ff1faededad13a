/* For the broker and the launcher. */
#include "model/resource.h"

const char *const resource_kind_names[] = { "volume", "network", "container", NULL };

struct resource *resources_find(resources all, enum resource_kind kind, const char *key)
{
	EACH(resource, all)
		if (resource->kind == kind && streq(resource_key(resource), key))
			return resource;
	return NULL;
}

bool resource_is_in(const struct resource *resource, const struct spec *spec)
{
	if (resource->kind == RESOURCE_NETWORK)
		return joins_find(spec->options.joins, resource->name) != NULL;
	if (resource->kind == RESOURCE_CONTAINER)
		return streq(text_or_empty(spec->options.kept), resource->id);
	EACH(mount, spec->mounts)
		if (mount_is_volume(mount) && streq(mount->source, resource->name))
			return true;
	return false;
}

bool spec_has_resources(const struct spec *spec)
{
	EACH(mount, spec->mounts)
		if (mount_is_volume(mount))
			return true;
	return spec->options.joins.n || spec->options.kept;
}
