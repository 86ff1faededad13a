/* What a draft and its checkout last had in common, so that either side's changes can be told. */
#pragma once

#include "launcher/base/launcher.h"

#include <sys/stat.h>

/* A larger file is copied by the kernel, unread, and so is known only by its stamp. */
#define LARGEST_HASHED MIB

/* Any change to a file changes this, and no user can set it. */
struct stamp {
	uint64_t inode;
	int64_t changed;
};

/* What one side has at a path. */
struct version {
	uint32_t mode; /* of a file or a symlink; 0 for anything else, or nothing */
	uint64_t size;
	struct stamp stamp;
	bool has_hash;
	unsigned char hash[32];
};

struct manifest_entry {
	const char *path;
	struct version base; /* the checkout's */
	struct stamp copy;   /* of the draft's file, while it was the same */
};
typedef LIST(struct manifest_entry) manifest_entries;

struct manifest {
	manifest_entries entries; /* sorted by path */
	strings commits;	  /* the checkout has had these, and all that they follow */
	strings ignored;	  /* what the last apply left out, whatever .gitignore it brought */
};

struct version version_of(const struct stat *st);
bool stamps_equal(struct stamp a, struct stamp b);
void version_hash(struct version *version, const void *data, size_t size);

struct manifest_entry *manifest_find(const struct manifest *manifest, const char *path);
/* These two end the process on failure. Writing sorts it, and drops entries with no base. */
struct manifest manifest_read(const char *directory);
void manifest_write(const char *directory, struct manifest *manifest);
