#include "launcher/archive/writer.h"

#include "launcher/base/launcher.h"
#include "launcher/guard/names.h"
#include "launcher/guard/report.h"

#include <archive_entry.h>
#include <errno.h>
#include <sys/stat.h>

static la_ssize_t write_out(struct archive *archive, void *fd, const void *data, size_t size)
{
	const int error = -fd_write_all(*(int *)fd, data, size);

	if (error)
		archive_set_error(archive, error, "%s", strerror(error));
	return error ? -1 : (la_ssize_t)size;
}

struct archive *writer_to_file(int *fd)
{
	struct archive *archive = archive_write_new();

	archive_write_set_format_pax_restricted(archive);
	archive_write_set_bytes_per_block(archive, 0);
	archive_write_open(archive, fd, NULL, write_out, NULL);
	return archive;
}

struct archive *writer_to_disk(void)
{
	struct archive *disk = archive_write_disk_new();

	archive_write_disk_set_options(disk, ARCHIVE_EXTRACT_PERM | ARCHIVE_EXTRACT_TIME |
						     ARCHIVE_EXTRACT_SECURE_SYMLINKS |
						     ARCHIVE_EXTRACT_SECURE_NODOTDOT |
						     ARCHIVE_EXTRACT_SECURE_NOABSOLUTEPATHS);
	return disk;
}

bool writer_add(struct archive *archive, struct layer_item item, int content)
{
	static char piece[256 * KIB];
	struct archive_entry *entry = archive_entry_new();
	const bool is_link = item.kind == LAYER_HARD_LINK;

	item.size = S_ISREG(item.mode) && !is_link ? item.size & INT64_MAX : 0;
	archive_entry_copy_pathname(entry, item.path);
	archive_entry_set_mode(entry, item.mode);
	archive_entry_set_uid(entry, item.uid);
	archive_entry_set_gid(entry, item.gid);
	archive_entry_set_mtime(entry, item.modified, 0);
	archive_entry_set_size(entry, (int64_t)item.size);
	if (is_link || S_ISLNK(item.mode))
		(is_link ? archive_entry_copy_hardlink : archive_entry_copy_symlink)(entry,
										     item.link);

	bool ok = (S_ISREG(item.mode) || S_ISDIR(item.mode) || S_ISLNK(item.mode) ||
		   S_ISFIFO(item.mode)) &&
		  archive_write_header(archive, entry) >= ARCHIVE_WARN;

	archive_entry_free(entry);
	for (uint64_t left = item.size; ok && left;) {
		const ssize_t size =
			read(content, piece, left < sizeof piece ? left : sizeof piece);

		ok = size > 0 && archive_write_data(archive, piece, (size_t)size) == size;
		left -= (uint64_t)size;
	}
	return ok;
}

/* Whoever unpacks it must not be led out of their own directory by a name. */
static const char *under(struct arena *arena, const char *top, const char *path)
{
	const char *below = layer_clean_path(arena, path);

	return *below && *top ? arena_format(arena, "%s/%s", top, below) : *top ? top : below;
}

static bool ends_in_one_of(const char *path, size_t length, const char *const *names)
{
	for (; *names; names++) {
		const size_t size = strlen(*names);

		if (size <= length && memcmp(path + length - size, *names, size) == 0 &&
		    (size == length || path[length - size - 1] == '/'))
			return true;
	}
	return false;
}

/* As a guard would in a mount: by these names, a program on the host finds something to run. */
static const char *harmless(struct arena *arena, const char *path, bool says_so)
{
	for (size_t end = 0; end < strlen(path); end++) {
		end += strcspn(path + end, "/");
		if (!ends_in_one_of(path, end, (const char *[]){ ".git", NULL }) &&
		    !ends_in_one_of(path, end, settings_paths) &&
		    !ends_in_one_of(path, end, hook_manager_files))
			continue;
		if (says_so && !path[end])
			text_say("%s could run on the host, so it is written as %s" SET_ASIDE
				 "; read it, and then rename it [set-aside]",
				 path, path);
		return arena_format(arena, "%.*s" SET_ASIDE "%s", (int)end, path, path + end);
	}
	return path;
}

static void make_harmless(struct arena *arena, struct layer_item *item)
{
	item->mode &= ~(uint32_t)(S_ISUID | S_ISGID);
	item->path = harmless(arena, item->path, true);
	if (item->kind == LAYER_HARD_LINK)
		item->link = harmless(arena, item->link, false);
}

static bool write_all(struct archive *archive, int stream, const char *top, bool is_for_the_host,
		      struct problem *problem)
{
	for (;;) {
		OWNED_ARENA struct arena arena = { 0 };
		struct layer_item item;

		if (!layer_read(&arena, stream, &item))
			break;
		if (item.kind == LAYER_END && archive_write_close(archive) == ARCHIVE_OK)
			return true;
		item.path = under(&arena, top, item.path);
		if (item.kind == LAYER_HARD_LINK)
			item.link = under(&arena, top, item.link);
		if (is_for_the_host)
			make_harmless(&arena, &item);
		if (item.kind == LAYER_END || (*item.path && !writer_add(archive, item, stream)))
			break;
	}
	return archive_errno(archive) > 0 && archive_errno(archive) != EILSEQ
		       ? problem_fail(problem, ERROR_OUTPUT_FAILED,
				      "cannot write the files (%.300s: %s); check where they go",
				      text_or_empty(archive_error_string(archive)),
				      strerror(archive_errno(archive)))
		       : problem_fail(problem, ERROR_OUTPUT_FAILED,
				      "the files did not arrive whole, or one would lead through a "
				      "symlink; check where they go, and try again");
}

bool writer_pack(int stream, const char *top, int fd, struct problem *problem)
{
	OWNED_ARCHIVE struct archive *archive = writer_to_file(&fd);
	const bool ok = write_all(archive, stream, top, false, problem);

	/* Or one that was cut would get the blocks that end a whole archive. */
	fd = -1;
	return ok;
}

bool writer_extract(int stream, struct problem *problem)
{
	OWNED_ARCHIVE struct archive *disk = writer_to_disk();

	return write_all(disk, stream, "", true, problem);
}
