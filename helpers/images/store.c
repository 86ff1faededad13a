/*
 * The catalogue's files, and their codec. They are synced, since images outlast a crash of the
 * machine. A new field goes at the end, under a new version.
 */
#include "common/directory.h"
#include "helpers/images/catalogue.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#define CATALOGUE_VERSION 2
#define SETTINGS_VERSION 1
#define INDEX_FILE "index"
#define MAX_FILE_SIZE (32 * MIB)
#define TRASH_DIR "trash"

/*
 * The engine may still finish a save whose broker has died. Its name is deleted again for this
 * long.
 */
#define UNFINISHED "unfinished"
#define LONGEST_SAVE (2 * HOUR)

int images_directory;
const char *images_path;

static bool is_id(const char *text)
{
	return strlen(text) == 64 && text_made_of(text, HEX_DIGITS);
}

static void wire_image(struct wire *wire, struct own_image *image)
{
	wire_string(wire, &image->id);
	wire_string(wire, &image->parent);
	wire_string(wire, &image->layers);
	wire_string(wire, &image->base);
	wire_string(wire, &image->key);
	wire_strings(wire, &image->names);
	wire_strings(wire, &image->credentials);
	wire_u64(wire, &image->size);
	wire_i64(wire, &image->created);
	wire_i64(wire, &image->used);
	wire_bool(wire, &(bool){ true }); /* nothing reads it; stored catalogues have it */
	wire_bool(wire, &image->pending);
	wire->failed |= !is_id(image->id) || !is_id(image->layers); /* these name files */
}

void catalogue_wire(struct wire *wire, struct catalogue *catalogue)
{
	const uint32_t version = wire_version(wire, CATALOGUE_VERSION);

	WIRE_LIST(wire, catalogue->images, WIRE_MANY, wire_image);
	WIRE_LIST(wire, catalogue->dropped, WIRE_MANY, wire_image);
	if (version > 1)
		EACH(image, catalogue->images)
			wire_if_given(wire, &image->maker);
}

static void wire_settings(struct wire *wire, struct own_description *description)
{
	wire_version(wire, SETTINGS_VERSION);
	wire_string(wire, &description->base);
	wire_string(wire, &description->settings);
}

static bool failed(const struct catalogue *catalogue, const char *name, int error,
		   struct problem *problem)
{
	return problem_fail(problem, ERROR_STATE_UNAVAILABLE,
			    "cannot use %s/%u/%s (%s); ask the administrator to check that "
			    "disk, or to restore the file",
			    images_path, catalogue->uid, name,
			    error == EBADMSG ? "it is damaged, or of a later release"
					     : strerror(error));
}

/* Its `data` is NULL, with errno set, if it cannot be read. */
static struct wire read_file(const struct catalogue *catalogue, const char *name)
{
	OWNED_FD int fd = openat(catalogue->directory, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	size_t size = 0;
	char *data = fd < 0 ? NULL : arena_read(catalogue->arena, fd, MAX_FILE_SIZE, &size);

	return wire_reader(catalogue->arena, data, data ? size : 0);
}

static bool write_file(const struct catalogue *catalogue, const char *name, struct wire bytes,
		       struct problem *problem)
{
	int r = bytes.at > MAX_FILE_SIZE ? -EFBIG
					 : directory_replace_file(catalogue->directory, name,
								  bytes.data, bytes.at, 0600, true);

	return r == 0 || failed(catalogue, name, -r, problem);
}

bool catalogue_open(struct catalogue *catalogue, bool to_change, struct problem *problem)
{
	const char *name = arena_format(catalogue->arena, "%u", catalogue->uid);

	catalogue->images = catalogue->dropped = (own_images){ 0 };
	if (to_change && mkdirat(images_directory, name, 0700) == 0)
		fsync(images_directory);
	catalogue->directory =
		openat(images_directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (catalogue->directory < 0 || (to_change && flock(catalogue->directory, LOCK_EX) < 0))
		return (errno == ENOENT && !to_change) || failed(catalogue, "", errno, problem);

	struct wire index = read_file(catalogue, INDEX_FILE);

	if (!index.data)
		return errno == ENOENT || failed(catalogue, INDEX_FILE, errno, problem);
	catalogue_wire(&index, catalogue);
	return wire_done(&index) || failed(catalogue, INDEX_FILE, EBADMSG, problem);
}

void catalogue_close(struct catalogue *catalogue)
{
	fd_drop(&catalogue->directory);
}

static int open_trash(void)
{
	mkdirat(images_directory, TRASH_DIR, 0700);
	return openat(images_directory, TRASH_DIR, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* Returns 0 or -errno. To do it twice does no harm. */
static int throw_away(const struct catalogue *catalogue, int trash, const struct own_image *image)
{
	const char *mark = image->pending ? UNFINISHED : "";

	/* The same settings may have made it anew since. */
	if (catalogue_by_id(catalogue, image->id))
		return 0;
	unlinkat(catalogue->directory, image->id, 0);
	return streq(image->layers, image->id)
		       ? directory_replace_file(trash, image->id, mark, strlen(mark), 0600, false)
		       : 0;
}

static bool write_index(struct catalogue *catalogue, struct problem *problem)
{
	return write_file(catalogue, INDEX_FILE,
			  WIRE_ENCODE(catalogue->arena, catalogue_wire, catalogue), problem);
}

/*
 * What was dropped stays in the index until it is in the trash, so a crash loses track of nothing.
 */
bool catalogue_write(struct catalogue *catalogue, struct problem *problem)
{
	if (!write_index(catalogue, problem))
		return false;
	if (!catalogue->dropped.n)
		return true;

	OWNED_FD int trash = open_trash();
	int r = 0;

	EACH(image, catalogue->dropped)
		r = r < 0 ? r : throw_away(catalogue, trash, image);
	if (r < 0 || fsync(trash) < 0)
		return failed(catalogue, "../" TRASH_DIR, r < 0 ? -r : errno, problem);
	catalogue->dropped.n = 0;
	return write_index(catalogue, problem);
}

bool catalogue_read_settings(const struct catalogue *catalogue, const struct own_image *image,
			     struct own_description *description, struct problem *problem)
{
	struct wire file = read_file(catalogue, image->id);

	if (!file.data)
		return failed(catalogue, image->id, errno, problem);
	*description =
		(struct own_description){ image->id, image->layers, .created = image->created };
	wire_settings(&file, description);
	return wire_done(&file) || failed(catalogue, image->id, EBADMSG, problem);
}

bool catalogue_write_settings(const struct catalogue *catalogue,
			      struct own_description *description, struct problem *problem)
{
	if (!write_file(catalogue, description->id,
			WIRE_ENCODE(catalogue->arena, wire_settings, description), problem))
		return false;

	int kept_open = openat(catalogue->directory, description->id, O_RDONLY | O_CLOEXEC);

	return flock(kept_open, LOCK_EX) == 0 || failed(catalogue, description->id, errno, problem);
}

bool catalogue_is_being_saved(const struct catalogue *catalogue, const struct own_image *image)
{
	OWNED_FD int fd = openat(catalogue->directory, image->id, O_RDONLY | O_CLOEXEC);

	return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) < 0;
}

strings trash_list(struct arena *arena)
{
	OWNED_FD int trash = openat(images_directory, TRASH_DIR, O_RDONLY | O_CLOEXEC);
	strings names, ids = { 0 };

	directory_list(arena, trash, &names);
	EACH(name, names)
		if (is_id(*name))
			strings_add(arena, &ids, *name);
	return ids;
}

void trash_empty(const char *layers)
{
	OWNED_FD int trash = open_trash();
	struct stat st;

	if (is_id(layers) && fstatat(trash, layers, &st, 0) == 0 &&
	    (!st.st_size || clock_wall() - st.st_mtime * SECOND > LONGEST_SAVE))
		unlinkat(trash, layers, 0);
}
