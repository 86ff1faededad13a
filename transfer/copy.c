/*
 * The copy stream's codec, for the launcher and the guest. Either may get a hostile stream from the
 * other, so no name in it can lead outside the destination.
 */
#include "transfer/copy.h"

#include "common/directory.h"
#include "common/text.h"
#include "common/wire.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define MAX_DEPTH 128
#define PAGE_OF_A_FILE 4096
#define LARGEST_UNSIZED (16 * MIB)

/* Then the name, and the contents or the link's text. A directory's entries end with mode 0. */
struct header {
	uint32_t mode, name_size;
	uint64_t size;
	int64_t modified;
};

#define HEADER_SIZE 24

static void wire_header(struct wire *wire, struct header *header)
{
	wire_u32(wire, &header->mode);
	wire_u32(wire, &header->name_size);
	wire_u64(wire, &header->size);
	wire_i64(wire, &header->modified);
}

static bool failed(const char *name)
{
	text_say("cannot copy %s: %s", name, strerror(errno));
	return false;
}

static bool read_all(int fd, void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t n = read(fd, (char *)data + done, size - done);

		if (n == 0)
			errno = ENODATA;
		if (n <= 0)
			return false;
		done += (size_t)n;
	}
	return true;
}

static bool copy(int in, int out, uint64_t size)
{
	static char buffer[128 * KIB];

	for (size_t part; size; size -= part) {
		part = size < sizeof buffer ? size : sizeof buffer;
		if (!read_all(in, buffer, part) || fd_write_all(out, buffer, part) < 0)
			return false;
	}
	return true;
}

static bool put_header(int out, const struct stat *st, const char *name, size_t size)
{
	struct header header = { st->st_mode, (uint32_t)strlen(name), size, st->st_mtime };
	OWNED_ARENA struct arena arena = { 0 };
	struct wire wire = wire_writer(&arena, HEADER_SIZE + header.name_size);

	wire_header(&wire, &header);
	wire_append(&wire, name, header.name_size);
	return fd_write_all(out, wire.data, wire.at) == 0;
}

struct packing {
	int out;
	bool complete; /* nothing had to be passed over */
};

/* Before any of it is in the stream, so that the rest can still follow. */
static bool pass_over(struct packing *packing, const char *shown)
{
	packing->complete = failed(shown);
	return true;
}

/* The kernel's own files say that they have no size, or a page's. */
static bool pack_file(struct packing *packing, int fd, const struct stat *st, const char *name,
		      const char *shown)
{
	OWNED_ARENA struct arena arena = { 0 };
	size_t size = (size_t)st->st_size;
	const char *whole =
		size <= PAGE_OF_A_FILE ? arena_read(&arena, fd, LARGEST_UNSIZED, &size) : NULL;

	if (!whole && st->st_size <= PAGE_OF_A_FILE)
		return pass_over(packing, shown);
	return (put_header(packing->out, st, name, size) &&
		(whole ? fd_write_all(packing->out, whole, size) == 0
		       : copy(fd, packing->out, size))) ||
	       failed(shown);
}

/* False if the stream is broken. */
static bool pack(struct packing *packing, int directory, const char *path, const char *shown,
		 int depth)
{
	OWNED_ARENA struct arena arena = { 0 };
	const char *name = depth ? path : "";
	int out = packing->out;
	struct stat st;
	strings names;

	if (fstatat(directory, path, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return pass_over(packing, shown);
	if (S_ISLNK(st.st_mode)) {
		char *target = arena_alloc(&arena, PATH_MAX);
		ssize_t size = readlinkat(directory, path, target, PATH_MAX - 1);

		if (size < 0)
			return pass_over(packing, shown);
		return (put_header(out, &st, name, (size_t)size) &&
			fd_write_all(out, target, (size_t)size) == 0) ||
		       failed(shown);
	}
	if (!S_ISREG(st.st_mode) && !S_ISDIR(st.st_mode)) {
		text_say("leaving out %s, which is no file, directory or symlink", shown);
		return depth > 0;
	}

	OWNED_FD int fd = openat(directory, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0)
		return pass_over(packing, shown);
	if (S_ISREG(st.st_mode))
		return pack_file(packing, fd, &st, name, shown);
	if ((errno = depth > MAX_DEPTH ? ELOOP : -directory_list(&arena, fd, &names)))
		return pass_over(packing, shown);
	if (!put_header(out, &st, name, 0))
		return failed(shown);
	EACH(entry, names)
		if (!pack(packing, fd, *entry, arena_format(&arena, "%s/%s", shown, *entry),
			  depth + 1))
			return false;
	return put_header(out, &(struct stat){ 0 }, "", 0) || failed(shown);
}

bool copy_pack(const char *path, bool follow, int out)
{
	char followed[PATH_MAX];
	struct packing packing = { out, true };

	/* Each is a symlink that would mean something else on the other side. */
	if (text_after(path, "/dev/fd/") || text_after(path, "/proc/self/fd/") ||
	    streq(path, "/dev/stdin")) {
		text_say("cannot copy %s, which is a stream; pipe it to cat with 'exec -i'", path);
		return false;
	}
	if (follow && !realpath(path, followed))
		return failed(path);
	return pack(&packing, AT_FDCWD, follow ? followed : path, path, 0) && packing.complete;
}

static bool not_written(const char *name)
{
	text_say("cannot write %s: %s; the copy stops there", name, strerror(errno));
	return false;
}

/* A name is one plain component, so the stream cannot reach outside its directory. */
static bool read_header(int in, struct header *header, char name[NAME_MAX + 1])
{
	uint8_t bytes[HEADER_SIZE];
	struct wire wire = wire_reader(NULL, bytes, sizeof bytes);

	*header = (struct header){ 0 };
	memset(name, 0, NAME_MAX + 1);
	if (!read_all(in, bytes, sizeof bytes))
		return false;
	wire_header(&wire, header);
	errno = EBADMSG;
	return header->name_size <= NAME_MAX && read_all(in, name, header->name_size) &&
	       !strchr(name, '/') && !streq(name, ".") && !streq(name, "..");
}

/* Never setuid or setgid. */
static void set_attributes(int fd, const struct header *header)
{
	fchmod(fd, header->mode & 0777);
	futimens(fd,
		 (struct timespec[]){ { .tv_nsec = UTIME_OMIT }, { .tv_sec = header->modified } });
}

/* Under another name first, so that a stream which breaks off costs no existing file. */
static bool unpack_leaf(int in, int directory, const char *name, const struct header *header)
{
	char temporary[32], target[PATH_MAX] = "";
	bool ok = false;

	snprintf(temporary, sizeof temporary, ".gangway-cp-%d", getpid());
	errno = EBADMSG;
	if (S_ISLNK(header->mode)) {
		ok = header->size < PATH_MAX && read_all(in, target, header->size) &&
		     symlinkat(target, directory, temporary) == 0;
	} else if (S_ISREG(header->mode)) {
		OWNED_FD int fd =
			openat(directory, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

		if ((ok = fd >= 0 && copy(in, fd, header->size)))
			set_attributes(fd, header);
	}
	if (ok && renameat(directory, temporary, directory, name) == 0)
		return true;
	not_written(name);
	unlinkat(directory, temporary, 0);
	return false;
}

static bool unpack(int in, int directory, const char *name, const struct header *header, int depth)
{
	if (!S_ISDIR(header->mode))
		return unpack_leaf(in, directory, name, header);

	bool made = mkdirat(directory, name, 0700) == 0;

	if ((!made && errno != EEXIST) || depth > MAX_DEPTH)
		return not_written(name);

	OWNED_FD int fd = openat(directory, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct header entry;
	char entry_name[NAME_MAX + 1];

	for (;;) {
		if (fd < 0 || !read_header(in, &entry, entry_name))
			return not_written(name);
		if (!entry.mode)
			break;
		if (!unpack(in, fd, entry_name, &entry, depth + 1))
			return false;
	}
	if (made)
		set_attributes(fd, header);
	return true;
}

bool copy_unpack(int in, const char *destination, const char *name)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct header header;
	char unused[NAME_MAX + 1];

	/* The side that packs has said why it sent nothing. */
	if (!read_header(in, &header, unused))
		return errno != ENODATA && not_written(destination);

	OWNED_FD int directory = open(destination, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (directory < 0 && (S_ISDIR(header.mode) || !text_ends_with(destination, "/"))) {
		name = basename(arena_string(&arena, destination));
		directory = open(dirname(arena_string(&arena, destination)),
				 O_PATH | O_DIRECTORY | O_CLOEXEC);
	}
	return directory < 0 ? not_written(destination) : unpack(in, directory, name, &header, 0);
}
