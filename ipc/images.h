/*
 * The broker's questions to gangway-images, which keeps the catalogue of users' own images.
 *
 * A change has two steps on one channel. IMAGES_CHANGE reserves it, and says what its record needs.
 * IMAGES_FINISH follows once that is on record and the engine has done its part. If the channel
 * closes first, the change is taken back.
 */
#pragma once

#include "ipc/helpers.h"
#include "ipc/launcher.h"

#define IMAGES_SECONDS 30

enum images_frame {
	IMAGES_FIND = HELPER_FIRST_QUESTION, /* struct find_question; back, struct image_info */
	IMAGES_LIST,			     /* struct list_question; back, struct own_list */
	IMAGES_CHANGE,	    /* struct change_question; back, struct change_answer */
	IMAGES_FINISH,	    /* struct finish_question; back, nothing */
	IMAGES_LIST_TRASH,  /* back, the layers that the engine is to delete */
	IMAGES_EMPTY_TRASH, /* the ID of layers that the engine no longer has; back, the rest */
	IMAGES_END_MAKERS,  /* struct makers_question; back, nothing */
};

struct find_question {
	uint32_t owner;
	const char *name; /* in full */
	const char *base; /* that the policy has judged, and so must be the true one */
	const char
		*maker; /* in each question, as in `struct own_image`: only its images are seen */
};

/* The images of every other maker go. */
struct makers_question {
	strings live;
	int64_t asked; /* on the wall clock. A later image may be of a maker that is not listed yet
			*/
};

struct list_question {
	struct own_images_request request;
	strings in_use; /* the IDs of the images of the owner's sandboxes */
	const char *maker;
};

struct change_question {
	uint32_t owner;
	struct message message; /* OP_SAVE, OP_TAG or OP_RMI */
	const char *profile;	/* that has allowed a save or a tag */
	const char *maker;
	struct storage_quota quota;
	strings in_use;

	/* For a save. */
	struct sandbox_info sandbox;
	const char *base_description; /* of its image, if that is the administrator's */
	uint64_t written;	      /* the bytes that it has added */
};

/* What the record says of a change. The IDs begin with HASH_PREFIX. */
struct image_change {
	const char *image, *image_id, *from_image_id, *base;
	strings names;
	strings credentials; /* that its files were exposed to */
	strings held;	     /* that its sandbox had, and its files never saw */
	strings copied_from, replaced, deleted;
	uint64_t size;
};

struct change_answer {
	struct image_change change;
	struct image_info saved; /* for a save */
	struct own_list tagged;	 /* for a tag: a list of that one image */
};

struct finish_question {
	bool is_done;
	strings in_use;
};

void find_question_wire(struct wire *wire, struct find_question *question);
void makers_question_wire(struct wire *wire, struct makers_question *question);
void list_question_wire(struct wire *wire, struct list_question *question);
void change_question_wire(struct wire *wire, struct change_question *question);
void image_change_wire(struct wire *wire, struct image_change *change);
void change_answer_wire(struct wire *wire, struct change_answer *answer);
void finish_question_wire(struct wire *wire, struct finish_question *question);
