/*
 * The broker's questions to gangway-storage. Each has a channel of its own.
 *
 * A *disk* is a file that holds an ext4 file system, which is what bounds its size. In STORAGE_DIR,
 * each user has a directory named by their uid, with one disk for all of their volumes and one for
 * each kept container.
 */
#pragma once

#include "ipc/helpers.h"
#include "model/spec.h"

/* To fill, measure or delete a large volume takes minutes. */
#define STORAGE_SECONDS 600

/* The name of the volumes' disk, and of the directory where it stays mounted. */
#define VOLUMES_DISK "volumes"
/* Before the name of a volume's directory, until that has been filled. */
#define UNFILLED_PREFIX ".new-"
/* On a kept container's disk: all that it has changed, as overlayfs keeps that. */
#define CHANGES_DIR "changes"

/* Each is answered with a number, which is 0 unless the comment says what it is. */
enum storage_frame {
	/* struct disk_question */
	STORAGE_OPEN_VOLUMES =
		HELPER_FIRST_QUESTION, /* makes or resizes it; the bytes that are free */

	/* struct entry_question, with a volume's name */
	STORAGE_BEGIN_VOLUME,	/* 1 if it is still to be filled */
	STORAGE_MEASURE_VOLUME, /* its size */
	STORAGE_REMOVE_VOLUME,

	/* struct entry_question, with a kept container's ID */
	STORAGE_SHOW_DISK, /* mounts it under that name, while its container runs */
	STORAGE_HIDE_DISK,
	STORAGE_REMOVE_DISK,

	/* These come with the pidfd of a sandbox in which nothing has run yet. */
	STORAGE_FILL_VOLUME,	/* struct fill_question */
	STORAGE_ATTACH_DISK,	/* struct attach_question */
	STORAGE_UNSHIFT_OWNERS, /* struct owners_question; 0 if the kernel cannot */
};

struct disk_question {
	uint32_t owner;
	uint64_t size;
};

struct entry_question {
	uint32_t owner;
	const char *name;
};

struct fill_question {
	struct entry_question volume;
	const char *sandbox; /* its short id */
	const char *path;    /* in the image */
	bool is_remapped;
	uint32_t uid, gid; /* of the sandbox's user, as it sees them */
};

struct attach_question {
	struct entry_question container;
	const char *sandbox; /* its short id */
	uint64_t size;
	strings places; /* of the tmpfs whose files are to be kept too */
	bool is_remapped, is_read_only;
	uint32_t uid, gid; /* the guest's, on the host */
};

struct owners_question {
	const char *sandbox;	       /* its short id */
	uint32_t pid;		       /* the guest's */
	uint32_t first_uid, first_gid; /* of the engine's range */
	/* If its root is an overlay: the directories of that, as the engine sees them. */
	strings layers;
	const char *changes;
	bool is_read_only;
};

static inline void disk_question_wire(struct wire *wire, struct disk_question *question)
{
	wire_u32(wire, &question->owner);
	wire_u64(wire, &question->size);
}

/* The name becomes part of a path, so no other is read. */
static inline void entry_question_wire(struct wire *wire, struct entry_question *question)
{
	wire_u32(wire, &question->owner);
	wire_string(wire, &question->name);
	wire->failed |= !name_fits_sandbox(question->name);
}

static inline void fill_question_wire(struct wire *wire, struct fill_question *question)
{
	entry_question_wire(wire, &question->volume);
	wire_string(wire, &question->sandbox);
	wire_string(wire, &question->path);
	wire_bool(wire, &question->is_remapped);
	wire_u32(wire, &question->uid);
	wire_u32(wire, &question->gid);
}

static inline void attach_question_wire(struct wire *wire, struct attach_question *question)
{
	entry_question_wire(wire, &question->container);
	wire_string(wire, &question->sandbox);
	wire_u64(wire, &question->size);
	wire_strings(wire, &question->places);
	wire_bool(wire, &question->is_remapped);
	wire_bool(wire, &question->is_read_only);
	wire_u32(wire, &question->uid);
	wire_u32(wire, &question->gid);
}

static inline void owners_question_wire(struct wire *wire, struct owners_question *question)
{
	wire_string(wire, &question->sandbox);
	wire_u32(wire, &question->pid);
	wire_u32(wire, &question->first_uid);
	wire_u32(wire, &question->first_gid);
	wire_strings(wire, &question->layers);
	wire_string(wire, &question->changes);
	wire_bool(wire, &question->is_read_only);
}
