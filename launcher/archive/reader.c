/* No program of ours sets a locale, so libarchive leaves the bytes of each name as they are. */
#include "launcher/archive/reader.h"

#include <errno.h>
#include <stdlib.h>

#define PIECE_SIZE (256 * KIB)
#define BLOCK (4 * KIB)
/* For the padding of an archive whose members just fit. */
#define SLACK (16 * MIB)

static bool too_large(struct reader *reader)
{
	return problem_fail(
		reader->problem, ERROR_TOO_LARGE,
		"%.200s holds more than all of your images may take; make it smaller, or "
		"ask the administrator for a larger own_images",
		reader->name);
}

/* The first cause stands. */
static bool damaged(struct reader *reader, const char *why)
{
	return !reader->problem->code &&
	       problem_fail(reader->problem, ERROR_BAD_VALUE,
			    "cannot read %.200s (%.200s); give a whole tar archive, plain or "
			    "compressed",
			    reader->name, why ? why : "it is damaged");
}

static bool damaged_below(struct reader *reader, const char *why)
{
	reader->is_damaged_below = true;
	return damaged(reader, why);
}

static la_ssize_t read_ungzipped(struct archive *archive, void *context, const void **data)
{
	struct reader *reader = context;
	const int size = gzread(reader->gzip, reader->piece, PIECE_SIZE);
	int error = Z_OK;

	(void)archive;
	*data = reader->piece;
	if (size <= 0)
		gzerror(reader->gzip, &error);
	if (size >= 0 && error == Z_OK)
		return size;
	damaged_below(reader, error == Z_BUF_ERROR ? "it is cut short"
			      : error == Z_ERRNO   ? strerror(errno)
						   : "gzip finds it damaged");
	return -1;
}

static la_ssize_t read_plain(struct archive *archive, void *context, const void **data)
{
	struct reader *reader = context;
	size_t size = 0;
	const int result = reader->plain ? archive_read_data_block(reader->plain, data, &size,
								   &(la_int64_t){ 0 })
					 : ARCHIVE_EOF;

	(void)archive;
	if (result == ARCHIVE_EOF)
		return 0;
	if (result != ARCHIVE_OK ? !damaged_below(reader, archive_error_string(reader->plain))
				 : size > reader->most_bytes && !too_large(reader))
		return -1;
	reader->most_bytes -= size;
	if (reader->hash)
		crypto_hash_sha256_update(reader->hash, *data, size);
	return (la_ssize_t)size;
}

void reader_open(struct reader *reader, int fd)
{
	struct archive_entry *entry;

	*reader->problem = (struct problem){ 0 };
	reader->most_bytes = reader->room ? *reader->room + SLACK : UINT64_MAX;
	reader->piece = malloc(2 * PIECE_SIZE);
	reader->gzip = gzdopen(dup(fd), "rb");
	reader->plain = archive_read_new();
	reader->tar = archive_read_new();
	if (!reader->piece || !reader->plain || !reader->tar)
		abort();
	archive_read_support_filter_bzip2(reader->plain);
	archive_read_support_filter_xz(reader->plain);
	archive_read_support_filter_zstd(reader->plain);
	archive_read_support_format_raw(reader->plain);
	archive_read_support_format_empty(reader->plain);
	archive_read_open(reader->plain, reader, NULL, read_ungzipped, NULL);

	const int result = archive_read_next_header(reader->plain, &entry);

	if (result != ARCHIVE_OK) {
		if (result != ARCHIVE_EOF)
			damaged_below(reader, archive_error_string(reader->plain));
		archive_free(reader->plain);
		reader->plain = NULL;
	}
	archive_read_support_format_tar(reader->tar);
	archive_read_support_format_empty(reader->tar);
	if (archive_read_open(reader->tar, reader, NULL, read_plain, NULL) != ARCHIVE_OK)
		damaged(reader, archive_error_string(reader->tar));
}

/* A warning is for a name that is kept as bytes. */
struct archive_entry *reader_next(struct reader *reader)
{
	struct archive_entry *entry;
	const int result =
		reader->problem->code ? ARCHIVE_EOF : archive_read_next_header(reader->tar, &entry);

	if (result == ARCHIVE_EOF)
		return NULL;
	if ((result != ARCHIVE_OK && result != ARCHIVE_WARN) || !archive_entry_pathname(entry) ||
	    archive_entry_size(entry) < 0) {
		damaged(reader, archive_error_string(reader->tar));
		return NULL;
	}

	const uint64_t cost = (uint64_t)archive_entry_size(entry) + BLOCK;

	if (reader->room && cost > *reader->room && !too_large(reader))
		return NULL;
	if (reader->room)
		*reader->room -= cost;
	return entry;
}

bool reader_pass_file(struct reader *reader, uint64_t size,
		      bool (*take)(void *context, const void *data, size_t size), void *context)
{
	char *piece = reader->piece + PIECE_SIZE;

	for (ssize_t part; size; size -= (uint64_t)part) {
		part = archive_read_data(reader->tar, piece, size < PIECE_SIZE ? size : PIECE_SIZE);
		if (part <= 0)
			return damaged(reader, archive_error_string(reader->tar));
		if (!take(context, piece, (size_t)part))
			return false;
	}
	return true;
}

bool reader_drain(struct reader *reader)
{
	for (const void *data; !reader->problem->code && read_plain(NULL, reader, &data) > 0;)
		continue;
	return !reader->problem->code;
}

void reader_close(struct reader *reader)
{
	archive_free(reader->tar);
	archive_free(reader->plain);
	gzclose(reader->gzip);
	free(reader->piece);
}
