/*
 * What a launcher adds to a request to protect the files in its mounts. All of it is the caller's
 * own word: it can take access away from a sandbox or add to the record, and nothing else.
 */
#pragma once

#include "common/wire.h"
#include "model/spec.h"

#define MAX_COVERS 128
#define MAX_COVER_TEXT (512 * KIB) /* of all covers together */
#define MAX_FILE_SECRETS 256
#define MAX_GUARD_ACTIONS 64 /* in one record */
#define MAX_GUARD_ADDRESS 64

/* A read-only mount on one file or directory that lies inside a mount. No two overlap. */
struct cover {
	const char *target; /* in the sandbox */
	const char *text;   /* to show in place of the file's own; NULL to show that */
	enum file_type type;
	uint64_t inode;
	int64_t changed; /* its ctime, to match a spare's cover: inode numbers are reused */
};
typedef LIST(struct cover) cover_list;

enum search_extent { SEARCH_NONE, SEARCH_WHOLE, SEARCH_STOPPED_SHORT, SEARCH_EXTENTS };

struct protection {
	const char *guard; /* the address of the guard process; empty or NULL if there is none */
	cover_list covers;
	variables secrets;	   /* found in the files, each with its `path` */
	enum search_extent search; /* for those */
	bool watches_all;	   /* the guard watches every directory */
};

static inline bool protection_has_guard(const struct protection *protection)
{
	return protection->guard && *protection->guard;
}

/*
 * The descriptors of FRAME_LEASE, whose body is the sandbox's id. The last is absent if the kernel
 * cannot give it.
 */
enum lease_descriptor {
	LEASE_SOCKET,  /* the guard sends a byte once it is ready. Its closing ends the sandbox */
	LEASE_PROCESS, /* a pidfd of the sandbox's first process */
	LEASE_WRITES,  /* a fanotify group: which files are written through the sandbox's mounts */
};

/*
 * A child's mounts lie in its parent's, so the parent's guard looks after them too. For each child,
 * the broker passes a channel over the lease, with FRAME_CHILD. The guard answers with that, and
 * then takes the child's FRAME_LEASE on the channel. A guard outlives upgrades, so these never
 * change.
 */
struct child_protection {
	mount_list mounts;   /* from the broker; a volume has no source */
	cover_list covers;   /* from the guard */
	const char *refusal; /* from the guard: why it cannot hide a held value there; or NULL */
	bool watches_all;
	variables secrets; /* from the guard: those of the parent's that lie in these mounts */
	enum search_extent search;
};

void protection_wire_child(struct wire *wire, struct child_protection *child);
void protection_wire_cover(struct wire *wire, struct cover *cover);
void protection_wire_secrets(struct wire *wire, variables *secrets);
void protection_wire(struct wire *wire, struct protection *protection);
