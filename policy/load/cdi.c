/*
 * For gangway-config and the launcher. The files are root's, in YAML or JSON. Only names are taken.
 */
#include "policy/load/cdi.h"

#include "common/directory.h"
#include "model/allocation.h"
#include "policy/load/yaml_tree.h"
#include "policy/names.h"

#include <errno.h>
#include <fcntl.h>

static const char *text_at(const struct node *map, const char *key)
{
	const struct node *node = yaml_get(map, key);

	return node ? node->text : "";
}

static bool adds_groups(const struct node *map)
{
	const struct node *gids = yaml_get(yaml_get(map, "containerEdits"), "additionalGids");

	return gids && gids->entries.n;
}

static void add_device(struct arena *arena, struct inventory *inventory, const char *path,
		       const struct node *root, const struct node *entry)
{
	const char *kind = text_at(root, "kind");
	const struct node *nodes = yaml_get(yaml_get(entry, "containerEdits"), "deviceNodes");
	struct device device = { arena_format(arena, "%s=%s", kind, text_at(entry, "name")) };
	struct device *earlier = (struct device *)inventory_find(inventory, device.name);

	if (adds_groups(root) || adds_groups(entry))
		device.adds_groups = path;
	if (nodes)
		EACH(node, nodes->entries)
			strings_add(arena, &device.nodes, text_at(node->value, "path"));
	if (device_name_valid(device.name))
		*(earlier ? earlier : PUSH(arena, inventory->devices)) = device;
}

static void read_file(struct arena *arena, struct inventory *inventory, const char *path)
{
	OWNED_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct problem problem;
	size_t size;
	const char *text = fd < 0 ? NULL : arena_read(arena, fd, YAML_MAX_SIZE, &size);

	if (!text)
		problem_set(&problem, ERROR_DEVICE_UNAVAILABLE, "%s: %s", path, strerror(errno));

	const struct node *root =
		text ? yaml_load(&(struct yaml_source){ path, ERROR_DEVICE_UNAVAILABLE, false,
							arena, &problem },
				 text, size)
		     : NULL;
	const struct node *devices = yaml_get(root, "devices");

	if (!root)
		strings_add(arena, &inventory->faults, arena_string(arena, problem.message));
	if (devices)
		EACH(entry, devices->entries)
			add_device(arena, inventory, path, root, entry->value);
}

static const char *own_name(const struct device *device)
{
	return strchr(device->name, '=') + 1;
}

static bool is_numbered(const struct device *device)
{
	return text_made_of(own_name(device), DIGITS ":");
}

static bool are_of_one_kind(const struct device *a, const struct device *b)
{
	return strncmp(a->name, b->name, (size_t)(own_name(a) - a->name)) == 0;
}

/* Whether having `whole` gives all that `part` does. Two plain numbers are never one device. */
static bool covers(const struct device *whole, const struct device *part)
{
	if (whole == part || (are_of_one_kind(whole, part) && streq(own_name(whole), "all")))
		return true;
	if (are_of_one_kind(whole, part) && text_made_of(own_name(whole), DIGITS) &&
	    text_made_of(own_name(part), DIGITS))
		return false;
	EACH(node, part->nodes)
		if (!strings_have(whole->nodes, *node))
			return false;
	return part->nodes.n > 0;
}

/* Of two names for one thing, a number stands for both, and otherwise the first. */
static bool is_unit(const struct inventory *inventory, const struct device *device)
{
	EACH(other, inventory->devices) {
		bool comes_first = is_numbered(other) != is_numbered(device) ? is_numbered(other)
									     : other < device;

		if (other != device && covers(device, other) &&
		    (comes_first || !covers(other, device)))
			return false;
	}
	return true;
}

static void find_units(struct arena *arena, struct inventory *inventory)
{
	EACH(unit, inventory->devices)
		if (is_unit(inventory, unit))
			EACH(device, inventory->devices)
				if (covers(device, unit))
					strings_add(arena, &device->units, unit->name);
	/* Every device has a unit, so that none escapes the quotas. */
	EACH(device, inventory->devices)
		if (!device->units.n)
			strings_add(arena, &device->units, device->name);
}

strings cdi_files(struct arena *arena, const char *folders, strings *faults)
{
	char *rest = arena_string(arena, folders);
	strings paths = { 0 };

	for (const char *folder; (folder = strsep(&rest, ":"));) {
		OWNED_FD int directory = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		strings names = { 0 };
		int r = directory < 0 ? -errno : directory_list(arena, directory, &names);

		if (r < 0 && r != -ENOENT)
			strings_add(arena, faults,
				    arena_format(arena, "%s: %s", folder, strerror(-r)));
		EACH(name, names)
			if (text_ends_with(*name, ".yaml") || text_ends_with(*name, ".json"))
				strings_add(arena, &paths,
					    arena_format(arena, "%s/%s", folder, *name));
	}
	return paths;
}

void cdi_read_files(struct arena *arena, strings paths, struct inventory *inventory)
{
	EACH(path, paths)
		read_file(arena, inventory, *path);
	find_units(arena, inventory);
}

struct inventory cdi_read(struct arena *arena, const char *folders)
{
	struct inventory inventory = { 0 };

	cdi_read_files(arena, cdi_files(arena, folders, &inventory.faults), &inventory);
	return inventory;
}
