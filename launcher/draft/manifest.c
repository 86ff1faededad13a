#include "launcher/draft/manifest.h"

#include "common/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium.h>
#include <stdlib.h>

#define MANIFEST_FILE "manifest"
#define MANIFEST_VERSION 1

struct version version_of(const struct stat *st)
{
	if (!S_ISREG(st->st_mode) && !S_ISLNK(st->st_mode))
		return (struct version){ 0 };
	return (struct version){ st->st_mode & (S_IFMT | ACCESSPERMS),
				 (uint64_t)st->st_size,
				 { st->st_ino, st->st_ctim.tv_sec * INT64_C(1000000000) +
						       st->st_ctim.tv_nsec } };
}

bool stamps_equal(struct stamp a, struct stamp b)
{
	return a.inode == b.inode && a.changed == b.changed;
}

void version_hash(struct version *version, const void *data, size_t size)
{
	crypto_generichash(version->hash, sizeof version->hash, data, size, NULL, 0);
	version->size = size;
	version->has_hash = true;
}

static int by_path(const void *a, const void *b)
{
	return strcmp(((const struct manifest_entry *)a)->path,
		      ((const struct manifest_entry *)b)->path);
}

struct manifest_entry *manifest_find(const struct manifest *manifest, const char *path)
{
	return manifest->entries.n
		       ? bsearch(&(struct manifest_entry){ path }, manifest->entries.v,
				 manifest->entries.n, sizeof *manifest->entries.v, by_path)
		       : NULL;
}

static void wire_stamp(struct wire *wire, struct stamp *stamp)
{
	wire_u64(wire, &stamp->inode);
	wire_i64(wire, &stamp->changed);
}

static void wire_entry(struct wire *wire, struct manifest_entry *entry)
{
	struct version *base = &entry->base;
	struct bytes hash = { (const char *)base->hash, base->has_hash ? sizeof base->hash : 0 };

	wire_string(wire, &entry->path);
	wire_u32(wire, &base->mode);
	wire_u64(wire, &base->size);
	wire_stamp(wire, &base->stamp);
	wire_bytes(wire, &hash);
	wire_stamp(wire, &entry->copy);
	if (!wire->writing && (base->has_hash = hash.size == sizeof base->hash))
		memcpy(base->hash, hash.data, sizeof base->hash);
}

static void wire_manifest(struct wire *wire, struct manifest *manifest)
{
	wire_version(wire, MANIFEST_VERSION);
	wire_strings(wire, &manifest->commits);
	wire_strings(wire, &manifest->ignored);
	WIRE_LIST(wire, manifest->entries, UINT32_MAX, wire_entry);
}

struct manifest manifest_read(const char *directory)
{
	size_t size = 0;
	char *data = launcher_read_file(format("%s/" MANIFEST_FILE, directory), 4 * GIB - 1, &size);
	struct wire wire = wire_reader(memory, data, size);
	struct manifest manifest = { 0 };

	if (data)
		wire_manifest(&wire, &manifest);
	if (!data || !wire_done(&wire))
		die(ERROR_DRAFT_FAILED,
		    "cannot read %s/" MANIFEST_FILE ": %s; copy what you need from the files "
		    "beside it, and then use 'gangway draft rm --force'",
		    directory, data ? "it is damaged, or a later release's" : strerror(errno));
	return manifest;
}

void manifest_write(const char *directory, struct manifest *manifest)
{
	OWNED_FD int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	size_t kept = 0;

	EACH(entry, manifest->entries)
		if (entry->base.mode)
			manifest->entries.v[kept++] = *entry;
	if ((manifest->entries.n = kept))
		qsort(manifest->entries.v, kept, sizeof *manifest->entries.v, by_path);

	const struct wire wire = WIRE_ENCODE(memory, wire_manifest, manifest);
	const int r = directory_replace_file(fd, MANIFEST_FILE, wire.data, wire.at, 0600, true);

	if (r < 0)
		die(ERROR_DRAFT_FAILED,
		    "cannot write %s/" MANIFEST_FILE ": %s; make room there, and try again",
		    directory, strerror(-r));
}
