#include "launcher/policy/devices.h"

#include "launcher/base/launcher.h"
#include "launcher/output/table.h"
#include "policy/load/cdi.h"

static void add(device_checks *checks, bool fails, const char *message)
{
	*PUSH(memory, *checks) = (struct device_check){ message, fails };
}

static bool is_exclusive(const struct inventory *inventory, const struct policy *policy,
			 const struct device *device)
{
	EACH(other, inventory->devices)
		EACH(unit, device->units)
			if (strings_have(other->units, *unit) &&
			    device_matches(policy->exclusive_devices, other->name))
				return true;
	return false;
}

static const char *describe(const struct inventory *inventory, const struct policy *policy,
			    const struct device *device)
{
	return format("%s%s%s", device->name,
		      strings_have(device->units, device->name)
			      ? ""
			      : format(", which is %s", table_joined(device->units)),
		      is_exclusive(inventory, policy, device) ? "; exclusive" : "");
}

device_checks devices_check(const struct engine_info *engine, const struct policy *policy)
{
	device_checks checks = { 0 };
	strings patterns = { 0 }, with_groups = { 0 };

	EACH(profile, policy->profiles)
		EACH(pattern, profile->devices)
			strings_add_once(memory, &patterns, *pattern);
	if (patterns.n && !*engine->cdi_folders)
		add(&checks, true, NO_CDI);
	if (!patterns.n || checks.n)
		return checks;

	const struct inventory inventory = cdi_read(memory, engine->cdi_folders);

	EACH(fault, inventory.faults)
		add(&checks, true,
		    format("cannot read %s; it must be valid, and readable by all", *fault));
	EACH(device, inventory.devices) {
		if (!device_matches(patterns, device->name))
			continue;
		add(&checks, false, describe(&inventory, policy, device));
		if (device->adds_groups)
			strings_add_once(memory, &with_groups, device->adds_groups);
	}
	EACH(file, with_groups)
		add(&checks, strverscmp(engine->version, "29.5") >= 0,
		    format("%s " CDI_ADDS_GROUPS, *file));
	EACH(pattern, policy->exclusive_devices)
		strings_add_once(memory, &patterns, *pattern);
	EACH(pattern, patterns) {
		bool found = false;

		EACH(device, inventory.devices)
			found |= device_matches((strings){ pattern, 1 }, device->name);
		if (!found)
			add(&checks, true,
			    format("no CDI file in %s has %s; check the spelling, or have the "
				   "vendor's tool write one, as "
				   "'nvidia-ctk cdi generate' does",
				   engine->cdi_folders, *pattern));
	}
	return checks;
}
