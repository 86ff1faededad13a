/*
 * The files of a COPY or an ADD, as a stream from the launcher or one sandbox into another, and the
 * guest's words for a build. Each is a command like any other: judged, and on record.
 */
#pragma once

#include "model/problem.h"
#include "transfer/ignore.h"

/* The words of a `struct selection`: writes the stream of that, from the sandbox's root. */
#define GUEST_GATHER "gather"
/* IMAGE DESTINATION: the same for the whole root. Its words are for the record alone. */
#define GUEST_EXPORT_IMAGE "export-image"
/* DESTINATION OWNER MODE: reads a stream. The last two may be empty, to keep each item's own. */
#define GUEST_PLACE "place"
/*
 * DIGEST [ID]: reads the stream of an image's layer, and changes the root by it. The ID, for the
 * record, is of the image that the archive says it was saved from.
 */
#define GUEST_APPLY_LAYER "apply-layer"
/* (PATH OWNER)...: makes those that are missing. */
#define GUEST_DIRECTORIES "directories"
/* Removes every file, for FROM scratch. */
#define GUEST_CLEAR "clear"
/* Before a save: keeps a copy of what a later sandbox's tmpfs would hide. */
#define GUEST_KEEP_HIDDEN "keep-hidden"

/* SETTING..., and then STEP_PROGRAM ARG... or STEP_SCRIPT TEXT. A setting is NAME=VALUE, or: */
#define GUEST_STEP "step"
#define STEP_COPY_OF "--copy=" /* NAME=OTHER: the value of that variable */
#define STEP_UNSET "--unset="  /* NAME */
#define STEP_LOCK "--lock="    /* DIRECTORY: waits until no other step holds it */
#define STEP_PROGRAM "--"
#define STEP_SCRIPT "--script"

/*
 * No sandbox can mount, so RUN --mount is a *loan*: what is at the target is moved aside, and put
 * back after the step. TARGET OWNER MODE, and then one of the next three. With an empty OWNER,
 * the target keeps its own attributes.
 */
#define GUEST_LEND "lend"
#define LEND_DIRECTORY "directory" /* an empty one */
#define LEND_FILES "files"	   /* reads a stream of one source */
#define LEND_SECRET "secret"	   /* NAME: a file with that variable's value, in memory */
/* TARGET OWNER MODE [LEND_FILES]: for the volume of a cache, which is a real mount. */
#define GUEST_BEGIN_CACHE "begin-cache"
/* Ends every loan. */
#define GUEST_TAKE_BACK "take-back"

/* What is written here is in memory, and in no image. */
#define GUEST_MEMORY_DIR "/dev/gangway"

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
	/* These two are only for GUEST_APPLY_LAYER. */
	LAYER_REMOVAL,	/* of `path` */
	LAYER_EMPTYING, /* of the directory `path` */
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

/* Which files a COPY or a mount takes. */
struct selection {
	strings sources;
	strings excludes;   /* rules as in .dockerignore, from each source down */
	bool keeps_parents; /* each file keeps its path, from the root or from a "/./" on */
	bool is_literal;    /* the sources are no patterns */
};

strings selection_words(struct arena *arena, const struct selection *selection);
struct selection selection_of_words(struct arena *arena, strings words);

/* gather.c: walks sources. No path and no symlink leads out of `root`. */
struct gathering {
	struct layer_writer writer;
	int root;
	bool is_of_an_image;  /* so its owners are kept, and its mounts left out */
	ignore_rules ignored; /* from the root down */
	/*
	 * Or NULL. For a source that is a file: 1 if it has written its members, 0 if it is no
	 * archive, and -1 on failure.
	 */
	int (*unpack)(const struct layer_writer *writer, int fd, const char *name);
	/* Or NULL. The text to write in place of this open file's, or NULL to write its own. */
	const char *(*replace)(const char *path, int fd);

	/* gather.c's own. */
	size_t sources; /* found so far */
	ignore_rules excluded, unwanted;
};

MUST_USE bool layer_gather(struct gathering *gathering, const struct selection *selection);
/* Whether every sandbox has this path from its root, whether its image does or not. */
bool layer_is_mounted(const char *path);
/* With no empty, "." or ".." part, and no slash at either end. */
char *layer_clean_path(struct arena *arena, const char *path);
/* Changes `mode` as chmod would for this text, in octal or in letters. False if it is neither. */
MUST_USE bool layer_change_mode(const char *text, uint32_t *mode);
