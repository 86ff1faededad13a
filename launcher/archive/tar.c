#include "launcher/archive/tar.h"

#include "launcher/archive/reader.h"
#include "launcher/archive/writer.h"
#include "launcher/base/digest.h"
#include "launcher/base/launcher.h"

#include <sys/stat.h>

#define WHITEOUT ".wh."
#define OPAQUE ".wh..wh..opq"
/* Of a file that ADD unpacks. The quota of images, which only a save checks, is smaller. */
#define LARGEST_UNPACKED (1024 * GIB)

static bool is_device(struct archive_entry *entry)
{
	const mode_t type = archive_entry_filetype(entry);

	return !archive_entry_hardlink(entry) && type != AE_IFREG && type != AE_IFDIR &&
	       type != AE_IFLNK && type != AE_IFIFO;
}

static bool refuse_device(struct archive_entry *entry, struct problem *problem)
{
	return problem_fail(
		problem, ERROR_BAD_VALUE,
		"%.300s in the archive is a device, which no sandbox can have; leave it "
		"out",
		archive_entry_pathname(entry));
}

static bool write_bytes(void *writer, const void *data, size_t size)
{
	return layer_write_bytes(writer, data, size);
}

/* One that does not fit stays too large for any image. */
static uint32_t id_of(int64_t id)
{
	return id < 0 || id > INT32_MAX ? INT32_MAX : (uint32_t)id;
}

/* A device is left out. */
static bool pass_entry(struct reader *reader, struct archive_entry *entry,
		       const struct layer_writer *writer)
{
	OWNED_ARENA struct arena arena = { 0 };
	const char *earlier = archive_entry_hardlink(entry);
	const struct layer_item item = { earlier ? LAYER_HARD_LINK : LAYER_MEMBER,
					 archive_entry_mode(entry),
					 id_of(archive_entry_uid(entry)),
					 id_of(archive_entry_gid(entry)),
					 archive_entry_mtime(entry),
					 !earlier && archive_entry_filetype(entry) == AE_IFREG
						 ? (uint64_t)archive_entry_size(entry)
						 : 0,
					 layer_clean_path(&arena, archive_entry_pathname(entry)),
					 earlier ? earlier
						 : text_or_empty(archive_entry_symlink(entry)) };

	if (is_device(entry))
		text_say("warning: %s: leaving out the device %s", reader->name, item.path);
	/* The archive's own top says nothing of the directory that it goes into. */
	return is_device(entry) || (!*item.path && S_ISDIR(item.mode)) ||
	       (layer_write(writer, item, -1) &&
		reader_pass_file(reader, item.size, write_bytes, (void *)writer));
}

bool tar_to_stream(int fd, int stream, struct problem *problem)
{
	OWNED_READER struct reader reader = { "the archive", problem };
	const struct layer_writer writer = { stream, .problem = problem };

	reader_open(&reader, fd);
	for (struct archive_entry *entry; (entry = reader_next(&reader));)
		if (is_device(entry) ? !refuse_device(entry, problem)
				     : !pass_entry(&reader, entry, &writer))
			return false;
	return !problem->code && layer_write(&writer, (struct layer_item){ LAYER_END }, -1);
}

int tar_unpack_for_add(const struct layer_writer *writer, int fd, const char *name)
{
	OWNED_READER struct reader reader = { name, writer->problem,
					      &(uint64_t){ LARGEST_UNPACKED } };

	reader_open(&reader, fd);

	struct archive_entry *entry = reader_next(&reader);

	if (!entry)
		return reader.is_damaged_below ? -1 : (int)lseek(fd, 0, SEEK_SET);

	bool ok = layer_write(writer, (struct layer_item){ LAYER_TREE }, -1);

	for (; ok && entry; entry = reader_next(&reader))
		ok = pass_entry(&reader, entry, writer);
	return ok && reader_drain(&reader) ? 1 : -1;
}

/* Each sandbox has its own there. */
static bool is_at_a_mount(const char *path)
{
	OWNED_ARENA struct arena arena = { 0 };

	return layer_is_mounted(path) ||
	       layer_is_mounted(arena_copy(&arena, path, strcspn(path, "/")));
}

static bool tells_of_capabilities(struct archive_entry *entry)
{
	const char *name;
	const void *value;

	for (archive_entry_xattr_reset(entry);
	     archive_entry_xattr_next(entry, &name, &value, &(size_t){ 0 }) == ARCHIVE_OK;)
		if (streq(name, "security.capability"))
			return true;
	return false;
}

/* A whiteout is for the layers below, so it goes to a stream of its own, which comes first. */
static bool pass_layer_entry(struct reader *reader, struct archive_entry *entry,
			     const struct layer_writer *removals, const struct layer_writer *files)
{
	OWNED_ARENA struct arena arena = { 0 };
	const char *path = layer_clean_path(&arena, archive_entry_pathname(entry));
	const char *name = basename(path),
		   *directory = arena_copy(&arena, path, (size_t)(name - path)),
		   *removed = text_after(name, WHITEOUT);

	if (is_at_a_mount(path))
		return true;
	if (tells_of_capabilities(entry))
		text_say("warning: %s: /%s has none of its file capabilities here", reader->name,
			 path);
	if (!removed)
		return pass_entry(reader, entry, files);
	if (streq(name, OPAQUE))
		return layer_write(removals,
				   (struct layer_item){ LAYER_EMPTYING, .path = directory }, -1);
	return text_made_of(removed, ".") || !*removed ||
	       layer_write(removals,
			   (struct layer_item){
				   LAYER_REMOVAL,
				   .path = arena_format(&arena, "%s%s", directory, removed) },
			   -1);
}

bool tar_layer_to_stream(struct tar_layer *layer, struct problem *problem)
{
	crypto_hash_sha256_state state;
	OWNED_READER struct reader reader = { layer->name, problem, layer->room, &state };
	const struct layer_writer removals = { layer->removals, .problem = problem },
				  files = { layer->files, .problem = problem };

	crypto_hash_sha256_init(&state);
	reader_open(&reader, layer->archive);
	for (struct archive_entry *entry; (entry = reader_next(&reader));)
		if (!pass_layer_entry(&reader, entry, &removals, &files))
			return false;
	if (!reader_drain(&reader))
		return false;
	layer->digest = digest_finish(memory, &state);
	layer->has_removals = lseek(layer->removals, 0, SEEK_CUR) > 0;
	return layer_write(&removals, (struct layer_item){ LAYER_END }, -1) &&
	       layer_write(&files, (struct layer_item){ LAYER_END }, -1);
}

bool tar_unpack_here(int fd, uint64_t room, struct problem *problem)
{
	OWNED_READER struct reader reader = { "the context", problem, &room };
	OWNED_ARCHIVE struct archive *disk = writer_to_disk();

	reader_open(&reader, fd);
	for (struct archive_entry *entry; (entry = reader_next(&reader));) {
		const char *path = archive_entry_pathname(entry);

		if (is_device(entry))
			return refuse_device(entry, problem);
		/* The top is ours, and stays closed to others. */
		if (strspn(path, "./") == strlen(path) && !strstr(path, ".."))
			continue;
		if (archive_read_extract2(reader.tar, entry, disk) < ARCHIVE_OK)
			return problem_fail(
				problem, ERROR_BAD_VALUE,
				"cannot unpack %.300s (%.200s); send a whole archive whose paths "
				"stay inside it, or make room in TMPDIR or /var/tmp",
				path, text_or_empty(archive_error_string(reader.tar)));
	}
	if (problem->code == ERROR_TOO_LARGE)
		problem_set(problem, ERROR_TOO_LARGE,
			    "the context is larger than all of your images may be; leave files out "
			    "with .dockerignore");
	return !problem->code;
}
