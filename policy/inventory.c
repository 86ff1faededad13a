/* Looking devices up, for the policy and the launcher. */
#include "policy/inventory.h"

#include "policy/names.h"

const struct device *inventory_find(const struct inventory *inventory, const char *name)
{
	EACH(device, inventory->devices)
		if (streq(device->name, name))
			return device;
	return NULL;
}

bool device_is_gpu(const struct device *device)
{
	return strstr(device->name, "/gpu=") != NULL;
}

bool device_matches(strings patterns, const char *name)
{
	EACH(pattern, patterns)
		if (pattern_match(*pattern, name))
			return true;
	return false;
}
