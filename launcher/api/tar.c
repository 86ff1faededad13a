#include "launcher/api/tar.h"

#include "launcher/base/launcher.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <sys/stat.h>

#define PIECE_SIZE (256 * KIB)
#define BLOCK (4 * KIB)

static char piece[PIECE_SIZE];

static void drop_archive(struct archive **archive)
{
	archive_free(*archive);
}

#define OWNED_ARCHIVE __attribute__((cleanup(drop_archive)))

static bool damaged(struct archive *archive, struct problem *problem)
{
	return problem_fail(
		problem, ERROR_BAD_VALUE,
		"cannot read the archive (%.200s); send a whole tar archive, plain or compressed",
		text_or_empty(archive_error_string(archive)));
}

static struct archive *open_archive(int fd)
{
	struct archive *archive = archive_read_new();

	archive_read_support_format_tar(archive);
	archive_read_support_format_empty(archive);
	archive_read_support_filter_gzip(archive);
	archive_read_support_filter_bzip2(archive);
	archive_read_support_filter_xz(archive);
	archive_read_support_filter_zstd(archive);
	archive_read_open_fd(archive, fd, PIECE_SIZE);
	return archive;
}

/* NULL at the end, or with `problem` set. A warning is for a name that is kept as bytes. */
static struct archive_entry *next_entry(struct archive *archive, struct problem *problem)
{
	struct archive_entry *entry;
	const int result = archive_read_next_header(archive, &entry);

	*problem = (struct problem){ 0 };
	if (result == ARCHIVE_EOF)
		return NULL;
	if (result < ARCHIVE_WARN || !archive_entry_pathname(entry) ||
	    archive_entry_size(entry) < 0) {
		damaged(archive, problem);
		return NULL;
	}
	if (archive_entry_hardlink(entry) || archive_entry_filetype(entry) == AE_IFREG ||
	    archive_entry_filetype(entry) == AE_IFDIR ||
	    archive_entry_filetype(entry) == AE_IFLNK || archive_entry_filetype(entry) == AE_IFIFO)
		return entry;
	problem_set(problem, ERROR_BAD_VALUE,
		    "%.300s in the archive is a device, which no sandbox can have; leave it out",
		    archive_entry_pathname(entry));
	return NULL;
}

static bool pass_entry(struct archive *archive, struct archive_entry *entry,
		       const struct layer_writer *writer)
{
	OWNED_ARENA struct arena arena = { 0 };
	const char *earlier = archive_entry_hardlink(entry);
	const struct layer_item item = { earlier ? LAYER_HARD_LINK : LAYER_MEMBER,
					 archive_entry_mode(entry),
					 (uint32_t)archive_entry_uid(entry),
					 (uint32_t)archive_entry_gid(entry),
					 archive_entry_mtime(entry),
					 !earlier && archive_entry_filetype(entry) == AE_IFREG
						 ? (uint64_t)archive_entry_size(entry)
						 : 0,
					 layer_clean_path(&arena, archive_entry_pathname(entry)),
					 earlier ? earlier
						 : text_or_empty(archive_entry_symlink(entry)) };

	/* The archive's own top says nothing of the directory that it goes into. */
	if (!*item.path && S_ISDIR(item.mode))
		return true;
	if (!layer_write(writer, item, -1))
		return false;
	for (uint64_t left = item.size; left;) {
		const ssize_t size = archive_read_data(archive, piece,
						       left < sizeof piece ? left : sizeof piece);

		if (size <= 0)
			return damaged(archive, writer->problem);
		if (!layer_write_bytes(writer, piece, (size_t)size))
			return false;
		left -= (uint64_t)size;
	}
	return true;
}

bool tar_to_stream(int fd, int stream, struct problem *problem)
{
	OWNED_ARCHIVE struct archive *archive = open_archive(fd);
	const struct layer_writer writer = { stream, .problem = problem };

	for (struct archive_entry *entry; (entry = next_entry(archive, problem));)
		if (!pass_entry(archive, entry, &writer))
			return false;
	return !problem->code && layer_write(&writer, (struct layer_item){ LAYER_END }, -1);
}

/* A client that unpacks it must not be led out of its own directory by a name. */
static bool write_member(struct archive *archive, struct arena *arena, struct layer_item item,
			 const char *top, int stream)
{
	struct archive_entry *entry = archive_entry_new();
	const char *below = layer_clean_path(arena, item.path);

	item.size = S_ISREG(item.mode) ? item.size & INT64_MAX : 0;
	archive_entry_copy_pathname(entry, *below ? arena_format(arena, "%s/%s", top, below) : top);
	archive_entry_set_mode(entry, item.mode);
	archive_entry_set_uid(entry, item.uid);
	archive_entry_set_gid(entry, item.gid);
	archive_entry_set_mtime(entry, item.modified, 0);
	archive_entry_set_size(entry, (int64_t)item.size);
	if (S_ISLNK(item.mode))
		archive_entry_copy_symlink(entry, item.link);

	bool ok = (S_ISREG(item.mode) || S_ISDIR(item.mode) || S_ISLNK(item.mode) ||
		   S_ISFIFO(item.mode)) &&
		  archive_write_header(archive, entry) >= ARCHIVE_WARN;

	archive_entry_free(entry);
	for (uint64_t left = item.size; ok && left;) {
		const ssize_t size = read(stream, piece, left < sizeof piece ? left : sizeof piece);

		ok = size > 0 && archive_write_data(archive, piece, (size_t)size) == size;
		left -= (uint64_t)size;
	}
	return ok;
}

static la_ssize_t write_out(struct archive *archive, void *fd, const void *data, size_t size)
{
	(void)archive;
	return fd_write_all(*(int *)fd, data, size) < 0 ? -1 : (la_ssize_t)size;
}

bool tar_from_stream(int stream, const char *top, int fd, struct problem *problem)
{
	OWNED_ARCHIVE struct archive *archive = archive_write_new();

	archive_write_set_format_pax_restricted(archive);
	archive_write_set_bytes_per_block(archive, 0);
	archive_write_open(archive, &fd, NULL, write_out, NULL);
	for (;;) {
		OWNED_ARENA struct arena arena = { 0 };
		struct layer_item item;

		if (!layer_read(&arena, stream, &item) ||
		    (item.kind != LAYER_END && !write_member(archive, &arena, item, top, stream)))
			break;
		if (item.kind == LAYER_END && archive_write_close(archive) == ARCHIVE_OK)
			return true;
	}
	/* Or it would get the blocks that end a whole archive. */
	fd = -1;
	return problem_fail(problem, ERROR_OUTPUT_FAILED,
			    "the files did not arrive whole; try again");
}

bool tar_unpack_here(int fd, uint64_t room, struct problem *problem)
{
	OWNED_ARCHIVE struct archive *archive = open_archive(fd);
	OWNED_ARCHIVE struct archive *disk = archive_write_disk_new();

	archive_write_disk_set_options(disk, ARCHIVE_EXTRACT_PERM | ARCHIVE_EXTRACT_TIME |
						     ARCHIVE_EXTRACT_SECURE_SYMLINKS |
						     ARCHIVE_EXTRACT_SECURE_NODOTDOT |
						     ARCHIVE_EXTRACT_SECURE_NOABSOLUTEPATHS);
	for (struct archive_entry *entry; (entry = next_entry(archive, problem));) {
		const uint64_t size = (uint64_t)archive_entry_size(entry) + BLOCK;
		const char *path = archive_entry_pathname(entry);

		if (size > room)
			return problem_fail(problem, ERROR_TOO_LARGE,
					    "the context is larger than all of your images may be; "
					    "leave files out with .dockerignore");
		room -= size;
		/* The top is ours, and stays closed to others. */
		if (strspn(path, "./") == strlen(path) && !strstr(path, ".."))
			continue;
		if (archive_read_extract2(archive, entry, disk) < ARCHIVE_OK)
			return problem_fail(
				problem, ERROR_BAD_VALUE,
				"cannot unpack %.300s (%.200s); send a whole archive whose paths "
				"stay inside it, or make room in TMPDIR or /var/tmp",
				path, text_or_empty(archive_error_string(archive)));
	}
	return !problem->code;
}
