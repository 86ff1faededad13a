/*
 * The files of a COPY or an ADD, as a stream from the launcher or one sandbox into another, and the
 * guest's words for a build. Each is a command like any other: judged, and on record.
 */
#pragma once

#include "model/problem.h"

/* PATTERN...: writes the stream of these, from the sandbox's root. */
#define GUEST_GATHER "gather"
/* DESTINATION OWNER MODE: reads a stream. The last two may be empty, to keep each item's own. */
#define GUEST_PLACE "place"
/* (PATH OWNER)...: makes those that are missing. */
#define GUEST_DIRECTORIES "directories"
/* NAME=VALUE..., and then STEP_PROGRAM ARG... or STEP_SCRIPT TEXT. */
#define GUEST_STEP "step"
#define STEP_PROGRAM "--"
#define STEP_SCRIPT "--script"
/* Removes every file, for FROM scratch. */
#define GUEST_CLEAR "clear"

/*
 * For the Engine API's archives, in any sandbox. Those outlive upgrades, so a change to the stream
 * takes new words here.
 */
/* DIRECTORY [KEEP_KINDS]: reads a stream of members into a directory that is there. */
#define GUEST_EXTRACT "extract"
#define KEEP_KINDS "keep-kinds" /* no directory replaces a file */
/* PATH: writes a LAYER_TREE with its attributes, and for a symlink where that finally leads. */
#define GUEST_DESCRIBE "describe"
/* PATH: the same, and then it and all below it as members. */
#define GUEST_EXPORT "export"
/* Their exit statuses, beside 0 and 1. */
enum { PATH_IS_MISSING = 2, PATH_IS_NO_DIRECTORY };

enum layer_kind {
	LAYER_END,
	LAYER_FILE,	 /* a source that is a file; `path` is its name */
	LAYER_TREE,	 /* a source that is a directory or an archive; its members follow */
	LAYER_MEMBER,	 /* `path` is below that; a symlink has its text in `link` */
	LAYER_HARD_LINK, /* to the earlier member `link` */
	LAYER_KINDS
};

/* A regular file's bytes follow it. */
struct layer_item {
	enum layer_kind kind;
	uint32_t mode, uid, gid;
	int64_t modified;
	uint64_t size;
	const char *path, *link;
};

/* Where a stream goes. */
struct layer_writer {
	int fd; /* or -1 */
	/* Or NULL. It is shown all but the times, which are no reason to build again. */
	void (*see)(const void *data, size_t size);
	struct problem *problem;
};

/* The next `item->size` bytes of `content` follow it. With -1, the caller adds them. */
MUST_USE bool layer_write(const struct layer_writer *writer, struct layer_item item, int content);
MUST_USE bool layer_write_bytes(const struct layer_writer *writer, const void *data, size_t size);
MUST_USE bool layer_read(struct arena *arena, int fd, struct layer_item *item);
/* False, with errno, unless all of it came. */
MUST_USE bool layer_read_bytes(int fd, void *data, size_t size);

enum verdict { KEPT, LEFT_OUT, LEFT_OUT_BUT_SEARCHED /* something below it may be kept */ };

/* gather.c: walks sources. No path and no symlink leads out of `root`. */
struct gathering {
	struct layer_writer writer;
	int root;
	bool keeps_owners;
	enum verdict (*judge)(const char *path); /* or NULL; the path is relative to the root */
	/*
	 * Or NULL. For a source that is a file: 1 if it has written its members, 0 if it is no
	 * archive, and -1 on failure.
	 */
	int (*unpack)(const struct layer_writer *writer, int fd, const char *name);
	/* Or NULL. The text to write in place of this open file's, or NULL to write its own. */
	const char *(*replace)(const char *path, int fd);
	size_t sources; /* found so far */
};

MUST_USE bool layer_gather(struct gathering *gathering, const char *pattern);
/* With no empty, "." or ".." part, and no slash at either end. */
char *layer_clean_path(struct arena *arena, const char *path);
/* Changes `mode` as chmod would for this text, in octal or in letters. False if it is neither. */
MUST_USE bool layer_change_mode(const char *text, uint32_t *mode);
