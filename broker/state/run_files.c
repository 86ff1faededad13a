/* The run directory is our working directory, and only we and root can write in it. */
#include "broker/state/run_files.h"

#include "broker/host/host.h"
#include "broker/state/writer.h"
#include "common/directory.h"
#include "common/text.h"
#include "model/command.h"

#include <errno.h>
#include <fcntl.h>

/* For what a stop waits for. */
#define SHORT_TIMEOUT SECOND

static struct bytes bytes_of(const char *text)
{
	return (struct bytes){ text, (uint32_t)strlen(text) };
}

static const char *guest_path(struct arena *arena, const char *short_id, const char *name)
{
	return arena_format(arena, GUESTS_DIR "/%s/%s", short_id, name);
}

bool guest_dir_make(const char *short_id, pairs files, struct problem *problem)
{
	OWNED_ARENA struct arena arena = { 0 };
	file_changes changes = { 0 };

	*PUSH(&arena, changes) =
		(struct file_change){ FILE_MAKE_DIRECTORY, guest_path(&arena, short_id, ""),
				      .mode = 0755 };
	EACH(file, files)
		*PUSH(&arena, changes) =
			(struct file_change){ FILE_WRITE, guest_path(&arena, short_id, file->name),
					      bytes_of(file->value), 0644 };
	return writer_succeeded(writer_try(PLACE_RUN, changes, WRITE_TIMEOUT), host.run_dir,
				problem);
}

bool guest_dir_write(const char *short_id, const char *name, struct bytes content,
		     struct problem *problem)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct file_change changes[] = { { FILE_WRITE, guest_path(&arena, short_id, name), content,
					   0644 } };

	return writer_succeeded(writer_try(PLACE_RUN, FILE_CHANGES(changes), WRITE_TIMEOUT),
				host.run_dir, problem);
}

/* No guest can be greeted until the end of its allocation would find its processes. */
int guest_dir_listen(const char *short_id, const char *container)
{
	OWNED_ARENA struct arena arena = { 0 };
	file_changes changes = { 0 };

	if (container)
		*PUSH(&arena, changes) =
			(struct file_change){ FILE_WRITE,
					      guest_path(&arena, short_id, GUEST_CONTAINER_FILE),
					      bytes_of(container), 0600 };
	*PUSH(&arena, changes) = (struct file_change){ FILE_LISTEN, guest_path(&arena, short_id,
									       GUEST_SOCKET_NAME) };
	return writer_try(PLACE_RUN, changes, WRITE_TIMEOUT);
}

void guest_dir_overwrite(const char *short_id, const char *name, const char *text)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct file_change changes[] = { { FILE_OVERWRITE, guest_path(&arena, short_id, name),
					   bytes_of(text) } };

	writer_ensure(PLACE_RUN, FILE_CHANGES(changes), 0);
}

void guest_dirs_flush(void)
{
	writer_try(PLACE_RUN, (file_changes){ 0 }, WRITE_TIMEOUT);
}

bool guest_dir_make_api(const char *short_id, struct problem *problem)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct file_change changes[] = {
		{ FILE_MAKE_DIRECTORY, guest_path(&arena, short_id, GUEST_API_NAME), .mode = 0755 }
	};

	return writer_succeeded(writer_try(PLACE_RUN, FILE_CHANGES(changes), WRITE_TIMEOUT),
				host.run_dir, problem);
}

int guest_dir_listen_for_children(const char *short_id)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct file_change changes[] = { { FILE_LISTEN,
					   guest_path(&arena, short_id, GUEST_BROKER_NAME) } };

	return writer_try(PLACE_RUN, FILE_CHANGES(changes), WRITE_TIMEOUT);
}

bool guest_dir_remove(const char *short_id)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct file_change changes[] = { { FILE_REMOVE_DIRECTORY,
					   guest_path(&arena, short_id, "") } };

	return writer_ensure(PLACE_RUN, FILE_CHANGES(changes), SHORT_TIMEOUT) == 0;
}

static int open_directory(const char *name)
{
	return open(name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

int guest_dirs_list(struct arena *arena, strings *names)
{
	OWNED_FD int guests = open_directory(GUESTS_DIR);

	return directory_list(arena, guests, names);
}

static const char *note_path(struct arena *arena, const char *name)
{
	return arena_format(arena, ".%s", name);
}

void notes_write(const char *name, const char *text)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct file_change changes[] = { { FILE_WRITE, note_path(&arena, name), bytes_of(text),
					   0600 } };

	writer_ensure(PLACE_RUN, FILE_CHANGES(changes), SHORT_TIMEOUT);
}

void notes_remove(const char *name)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct file_change changes[] = { { FILE_REMOVE, note_path(&arena, name) } };

	writer_ensure(PLACE_RUN, FILE_CHANGES(changes), 0);
}

const char *notes_read(struct arena *arena, const char *name)
{
	OWNED_FD int fd = open(note_path(arena, name), O_RDONLY | O_CLOEXEC);
	const char *text = fd < 0 ? NULL : arena_read(arena, fd, KIB, &(size_t){ 0 });

	return text && *text ? text : NULL;
}

bool allocations_read(struct arena *arena, allocations *all, struct problem *problem)
{
	OWNED_FD int directory = open_directory(ALLOCATIONS_DIR);
	strings names = { 0 };
	int r = directory < 0 ? -errno : directory_list(arena, directory, &names);

	EACH(name, names) {
		struct allocation allocation;

		if (!text_ends_with(*name, ALLOCATION_SUFFIX))
			continue;
		if (allocation_read(
			    arena, directory,
			    arena_copy(arena, *name, strlen(*name) - strlen(ALLOCATION_SUFFIX)),
			    &allocation))
			*PUSH(arena, *all) = allocation;
		else if (errno != ENOENT)
			r = -errno;
	}
	return r == 0 ||
	       problem_fail(problem, ERROR_STATE_UNAVAILABLE,
			    "cannot read the allocations in %s (%s); tell the administrator",
			    host.run_dir, strerror(-r));
}

bool allocations_lack(const char *id)
{
	OWNED_ARENA struct arena arena = { 0 };
	OWNED_FD int directory = open_directory(ALLOCATIONS_DIR);
	struct allocation allocation;

	return (directory < 0 || !allocation_read(&arena, directory, id, &allocation)) &&
	       errno == ENOENT;
}

void run_files_publish_policy(struct bytes file)
{
	struct file_change changes[] = { { FILE_WRITE, "policy.yaml", file, 0644 } };
	int r = writer_ensure(PLACE_RUN, FILE_CHANGES(changes), WRITE_TIMEOUT);

	if (r < 0)
		text_say("cannot publish a copy of the policy in %s: %s; make room and reload",
			 host.run_dir, strerror(-r));
}
