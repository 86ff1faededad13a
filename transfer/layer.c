/*
 * The codec of a build's stream. Whoever reads one places it in a sandbox, and never on the host.
 */
#include "transfer/layer.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#define LARGEST_ITEM (64 * KIB)

static void wire_item(struct wire *wire, struct layer_item *item)
{
	wire_below(wire, &item->kind, LAYER_KINDS);
	wire_u32(wire, &item->mode);
	wire_u32(wire, &item->uid);
	wire_u32(wire, &item->gid);
	wire_i64(wire, &item->modified);
	wire_u64(wire, &item->size);
	wire_string(wire, &item->path);
	wire_string(wire, &item->link);
}

bool layer_read_bytes(int fd, void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t n = read(fd, (char *)data + done, size - done);

		if (n == 0)
			errno = ENODATA;
		if (n <= 0 && errno != EINTR)
			return false;
		done += n > 0 ? (size_t)n : 0;
	}
	return true;
}

static bool put(const struct layer_writer *writer, const void *data, size_t size)
{
	int r = writer->fd < 0 ? 0 : fd_write_all(writer->fd, data, size);

	return r == 0 || problem_fail(writer->problem, ERROR_OUTPUT_FAILED,
				      "cannot hold the files (%s); make room in TMPDIR or /var/tmp",
				      strerror(-r));
}

bool layer_write_bytes(const struct layer_writer *writer, const void *data, size_t size)
{
	if (writer->see)
		writer->see(data, size);
	return put(writer, data, size);
}

bool layer_write(const struct layer_writer *writer, struct layer_item item, int content)
{
	static char buffer[128 * KIB];
	OWNED_ARENA struct arena arena = { 0 };
	struct wire bytes = WIRE_ENCODE(&arena, wire_item, &item);
	uint32_t length = htole32((uint32_t)bytes.at);

	if (!put(writer, &length, sizeof length) || !put(writer, bytes.data, bytes.at))
		return false;
	item.modified = 0;
	if (writer->see) {
		bytes = WIRE_ENCODE(&arena, wire_item, &item);
		writer->see(bytes.data, bytes.at);
	}
	for (uint64_t left = content < 0 ? 0 : item.size, part; left; left -= part) {
		part = left < sizeof buffer ? left : sizeof buffer;
		if (!layer_read_bytes(content, buffer, part))
			return problem_fail(writer->problem, ERROR_BAD_VALUE,
					    "cannot read %.300s: %s; check that file", item.path,
					    errno == ENODATA ? "it ends early" : strerror(errno));
		if (!layer_write_bytes(writer, buffer, part))
			return false;
	}
	return true;
}

bool layer_read(struct arena *arena, int fd, struct layer_item *item)
{
	uint32_t length;

	*item = (struct layer_item){ 0 };
	if (!layer_read_bytes(fd, &length, sizeof length) || le32toh(length) > LARGEST_ITEM)
		return false;

	struct wire bytes =
		wire_reader(arena, arena_alloc(arena, le32toh(length)), le32toh(length));

	if (!layer_read_bytes(fd, bytes.data, bytes.size))
		return false;
	wire_item(&bytes, item);
	return wire_done(&bytes);
}

char *layer_clean_path(struct arena *arena, const char *path)
{
	strings parts = { 0 };

	for (char *rest = arena_string(arena, path), *part; (part = strsep(&rest, "/"));)
		if (streq(part, ".."))
			parts.n -= parts.n > 0;
		else if (*part && !streq(part, "."))
			strings_add(arena, &parts, part);
	return strings_join(arena, parts, "/");
}

static uint32_t bits_of(char letter, uint32_t mode)
{
	static const char classes[] = "ogu";

	if (strchr(classes, letter))
		return (mode >> 3 * (strchr(classes, letter) - classes) & 7) * 0111;
	if (letter == 'X')
		return S_ISDIR(mode) || mode & 0111 ? 0111 : 0;
	return letter == 'r'   ? 0444
	       : letter == 'w' ? 0222
	       : letter == 'x' ? 0111
	       : letter == 's' ? 06000
			       : 01000;
}

bool layer_change_mode(const char *text, uint32_t *mode)
{
	if (text_made_of(text, "01234567")) {
		*mode = (*mode & S_IFMT) | (uint32_t)(strtoull(text, NULL, 8) & 07777);
		return strtoull(text, NULL, 8) <= 07777;
	}
	do {
		uint32_t who = 0;

		for (; *text && strchr("ugoa", *text); text++)
			who |= *text == 'u'   ? 04700U
			       : *text == 'g' ? 02070U
			       : *text == 'o' ? 01007U
					      : 07777U;
		who = who ? who : 07777;
		if (!strspn(text, "+-="))
			return false;
		while (strspn(text, "+-=")) {
			char operation = *text++;
			uint32_t bits = 0;

			for (; *text && strchr("rwxXstugo", *text); text++)
				bits |= bits_of(*text, *mode) & who;
			*mode &= ~(operation == '=' ? who : operation == '-' ? bits : 0);
			*mode |= operation == '-' ? 0 : bits;
		}
	} while (*text++ == ',');
	return !text[-1];
}
