/*
 * These files outlast boots and releases, so they are synced and have a codec of their own. A new
 * field takes a new version.
 */
#include "broker/state/resource_files.h"

#include "broker/host/host.h"
#include "broker/state/state_file.h"
#include "broker/state/writer.h"
#include "common/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#define RESOURCE_VERSION 2
#define ENDING_VERSION 1
#define MAX_FILE_SIZE (16 * MIB)
#define ENDING_TIMEOUT (3 * SECOND)

static void wire_resource(struct wire *wire, struct resource *resource)
{
	struct state_file last_run = { resource->container.sandbox };

	if (wire_version(wire, RESOURCE_VERSION) > 1)
		wire_if_given(wire, &resource->parent);
	wire_string(wire, &resource->owner_name);
	wire_string(wire, &resource->name);
	wire_string(wire, &resource->profile);
	wire_string(wire, &resource->id);
	wire_pairs(wire, &resource->labels);
	wire_i64(wire, &resource->created);
	wire_bool(wire, &resource->is_doomed);
	wire_bool(wire, &resource->volume.is_anonymous);
	wire_bool(wire, &resource->volume.is_transient);
	wire_u32(wire, &resource->network.subnet);
	wire_bool(wire, &resource->network.is_internal);
	if (resource->kind != RESOURCE_CONTAINER)
		return;
	wire_bytes(wire, &resource->container.description);
	wire_strings(wire, &resource->container.runs);
	state_file_wire(wire, &last_run);
	resource->container.sandbox = last_run.info;
}

static void wire_ending(struct wire *wire, struct run_ending *ending)
{
	wire_version(wire, ENDING_VERSION);
	wire_i64(wire, &ending->at);
	wire_u32(wire, &ending->status);
	wire_u32(wire, &ending->restarts);
	wire_string(wire, &ending->cause);
	wire_strings(wire, &ending->entered);
}

static const char *path_of(struct arena *arena, uint32_t owner, const char *key, const char *suffix)
{
	return arena_format(arena, "%u/%s.%s", owner, key, suffix);
}

static const char *resource_path(struct arena *arena, const struct resource *resource)
{
	return path_of(arena, resource->owner, resource_key(resource),
		       resource_kind_names[resource->kind]);
}

static struct file_change synced(const char *path, const void *data, size_t size)
{
	return (struct file_change){ FILE_WRITE_SYNCED, path, { data, (uint32_t)size }, 0600 };
}

static bool change(file_changes changes, struct problem *problem)
{
	return writer_succeeded(writer_try(PLACE_RESOURCES, changes, WRITE_TIMEOUT), host.state_dir,
				problem);
}

bool resource_file_write(struct resource *resource, struct problem *problem)
{
	OWNED_ARENA struct arena arena = { 0 };
	const struct wire bytes = WIRE_ENCODE(&arena, wire_resource, resource);
	struct file_change changes[] = { synced(resource_path(&arena, resource), bytes.data,
						bytes.at) };

	return change(FILE_CHANGES(changes), problem);
}

bool resource_file_remove(const struct resource *resource, struct problem *problem)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct file_change changes[] = { { FILE_REMOVE, resource_path(&arena, resource) } };

	EACH(run, resource->container.runs)
		run_file_remove(resource->owner, *run);
	return change(FILE_CHANGES(changes), problem);
}

void run_file_write(uint32_t owner, const char *short_id, struct run_ending *ending,
		    const char *output)
{
	OWNED_ARENA struct arena arena = { 0 };
	const struct wire bytes = WIRE_ENCODE(&arena, wire_ending, ending);
	struct file_change first[] = { synced(path_of(&arena, owner, short_id, "output"), output,
					      strlen(output)) };
	struct file_change then[] = { synced(path_of(&arena, owner, short_id, "ending"), bytes.data,
					     bytes.at) };

	/* Apart, since the status may fit on a disk that has no room for the output. */
	if (*output)
		writer_ensure(PLACE_RESOURCES, FILE_CHANGES(first), 0);
	writer_ensure(PLACE_RESOURCES, FILE_CHANGES(then), ENDING_TIMEOUT);
}

void run_file_remove(uint32_t owner, const char *short_id)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct file_change changes[] = {
		{ FILE_REMOVE, path_of(&arena, owner, short_id, "output") },
		{ FILE_REMOVE, path_of(&arena, owner, short_id, "ending") }
	};

	writer_ensure(PLACE_RESOURCES, FILE_CHANGES(changes), 0);
}

bool resource_files_flush(struct problem *problem)
{
	return change((file_changes){ 0 }, problem);
}

/* It has no data if it cannot be read, and errno then says why. */
static struct wire read_file(struct arena *arena, const char *path)
{
	OWNED_FD int fd = openat(host.resources, path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	size_t size = 0;
	char *data = fd < 0 ? NULL : arena_read(arena, fd, MAX_FILE_SIZE, &size);

	return wire_reader(arena, data, data ? size : 0);
}

static void read_ending(struct arena *arena, struct resource *resource)
{
	const strings runs = resource->container.runs;
	struct wire bytes =
		read_file(arena, path_of(arena, resource->owner, runs.v[runs.n - 1], "ending"));

	wire_ending(&bytes, &resource->container.ending);
	if (!wire_done(&bytes))
		resource->container.ending = (struct run_ending){ .cause = "" };
}

/*
 * A volume whose file is damaged still has its data, and so is listed with nothing but its name.
 * Any other is passed over.
 */
static int read_resource(struct arena *arena, struct resource found, const char *key,
			 resources *all)
{
	struct wire bytes =
		read_file(arena, path_of(arena, found.owner, key, resource_kind_names[found.kind]));
	struct resource resource = found;

	if (!bytes.data)
		return errno == ENOENT ? 0 : -errno;
	wire_resource(&bytes, &resource);
	if (wire_done(&bytes) && streq(resource_key(&resource), key)) {
		if (resource.container.runs.n)
			read_ending(arena, &resource);
		*PUSH(arena, *all) = resource;
	} else if (found.kind == RESOURCE_VOLUME) {
		*PUSH(arena, *all) = (struct resource){ found.kind, found.owner, "", key, "", "" };
	}
	return 0;
}

/* A kill in the middle of a write leaves one. A write under way ends before this begins. */
static void remove_unfinished(struct arena *arena, uint32_t owner, const char *name)
{
	struct file_change changes[] = { { FILE_REMOVE,
					   arena_format(arena, "%u/%s", owner, name) } };

	writer_ensure(PLACE_RESOURCES, FILE_CHANGES(changes), 0);
}

bool resource_files_read(struct arena *arena, uint32_t owner, resources *all,
			 struct problem *problem)
{
	OWNED_FD int directory = openat(host.resources, arena_format(arena, "%u", owner),
					O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	strings names = { 0 };
	int r = directory >= 0	  ? directory_list(arena, directory, &names)
		: errno == ENOENT ? 0
				  : -errno;

	*all = (resources){ 0 };
	EACH(name, names) {
		const char *dot = strrchr(*name, '.');
		int kind = dot ? text_index(resource_kind_names, dot + 1) : -1;

		if (text_ends_with(*name, ".new"))
			remove_unfinished(arena, owner, *name);
		if (kind >= 0 && r == 0)
			r = read_resource(arena,
					  (struct resource){ (enum resource_kind)kind, owner },
					  arena_copy(arena, *name, (size_t)(dot - *name)), all);
	}
	return r == 0 || problem_fail(problem, ERROR_STATE_UNAVAILABLE,
				      "cannot read in %s (%s); tell the administrator",
				      host.state_dir, strerror(-r));
}

const char *run_file_read_output(struct arena *arena, uint32_t owner, const char *short_id)
{
	return text_or_empty(
		(char *)read_file(arena, path_of(arena, owner, short_id, "output")).data);
}

uids resource_files_owners(struct arena *arena)
{
	uids owners = { 0 };
	strings names;

	directory_list(arena, host.resources, &names);
	EACH(name, names)
		if (text_made_of(*name, DIGITS))
			*PUSH(arena, owners) = (uint32_t)strtoul(*name, NULL, 10);
	return owners;
}
