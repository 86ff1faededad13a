/* A user's own image, as the catalogue keeps it and as lists show it. */
#pragma once

#include "common/wire.h"

struct own_image {
	const char *id;	    /* 64 hex digits */
	const char *parent; /* the one that it adds to, or empty */
	const char *layers; /* the ID of the one whose files it has: itself or its parent's */
	const char *base;   /* the administrator's image that all of it started from */
	const char *key;    /* by which a build finds it in the cache, or empty */
	const char
		*maker; /* the ID of the parent sandbox that alone has it; NULL for the owner's */
	strings names, credentials;
	uint64_t size; /* of what it adds */
	int64_t created, used;
	bool pending; /* its save is under way */

	/* Only in a list. */
	uint32_t uid;
	uint64_t whole_size; /* with its parents' */
	bool in_use;
};
typedef LIST(struct own_image) own_images;

struct own_list {
	own_images images;
	uint64_t size; /* the bytes that count against the quota */
};
