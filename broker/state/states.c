/* The files are not synced, so after a crash of the machine one may be empty or cut short. */
#include "broker/state/states.h"

#include "broker/host/host.h"
#include "broker/state/run_files.h"
#include "broker/state/writer.h"
#include "common/directory.h"
#include "common/hash.h"

#include <errno.h>
#include <fcntl.h>

#define MAX_FILE_SIZE (16 * MIB)

static const char *marker_of(struct arena *arena, const char *short_id)
{
	return arena_format(arena, "%s.ended", short_id);
}

bool states_write(const char *short_id, struct state_file *file, struct problem *problem)
{
	OWNED_ARENA struct arena arena = { 0 };
	const struct wire bytes = WIRE_ENCODE(&arena, state_file_wire, file);
	/* A spare had a marker, and from here on is owed a record like any sandbox. */
	struct file_change changes[] = {
		{ FILE_WRITE, short_id, { (char *)bytes.data, (uint32_t)bytes.at }, 0600 },
		{ FILE_REMOVE, marker_of(&arena, short_id) }
	};

	return writer_succeeded(writer_try(PLACE_STATE, FILE_CHANGES(changes), WRITE_TIMEOUT),
				host.state_dir, problem);
}

void states_mark(const char *short_id)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct file_change mark[] = { { FILE_WRITE, marker_of(&arena, short_id), .mode = 0600 } };
	struct file_change remove[] = { { FILE_REMOVE, short_id } };

	/* Apart, since the file must go even from a disk that has no room for the marker. */
	writer_ensure(PLACE_STATE, FILE_CHANGES(mark), 0);
	writer_ensure(PLACE_STATE, FILE_CHANGES(remove), WRITE_TIMEOUT);
}

void states_forget(const char *short_id)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct file_change changes[] = { { FILE_REMOVE, marker_of(&arena, short_id) },
					 { FILE_REMOVE, short_id } };

	writer_ensure(PLACE_STATE, FILE_CHANGES(changes), WRITE_TIMEOUT);
	notes_remove(arena_format(&arena, END_NOTE "%s", short_id));
}

int states_list(struct arena *arena, strings *names)
{
	return directory_list(arena, host.sandboxes, names);
}

bool states_read(struct arena *arena, const char *short_id, struct state_file *file)
{
	OWNED_FD int fd = openat(host.sandboxes, short_id, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	size_t size = 0;
	char *data = fd < 0 ? NULL : arena_read(arena, fd, MAX_FILE_SIZE, &size);
	struct wire bytes = wire_reader(arena, data, data ? size : 0);

	*file = (struct state_file){ 0 };
	state_file_wire(&bytes, file);
	/* The container's ID goes into the paths of requests to the engine. */
	return wire_done(&bytes) && text_after(file->info.id, short_id) &&
	       hash_digits_valid(file->process.container);
}

/* The file first, since the marker is made before the file goes. */
bool states_lack(const char *short_id)
{
	OWNED_ARENA struct arena arena = { 0 };
	const char *names[] = { short_id, marker_of(&arena, short_id) };

	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		if (faccessat(host.sandboxes, names[i], F_OK, 0) == 0 || errno != ENOENT)
			return false;
	return true;
}
