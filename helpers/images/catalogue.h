/*
 * One user's own images. STATE_DIR/images/UID holds the index, and for each image a file with its
 * settings. The engine has only the files, under a name that no request can give.
 */
#pragma once

#include "ipc/images.h"
#include "model/problem.h"

struct catalogue {
	struct arena *arena;
	uint32_t uid;
	int directory; /* -1 if the user has never had an image */
	own_images images;
	own_images dropped; /* and not yet in the trash; a pending one may still be arriving */
	strings in_use;
	const char *maker; /* whose names and cache are meant, as in `struct own_image` */
};

/* What settings.c needs to describe an image. */
struct own_description {
	const char *id, *layers;
	const char *base, *settings; /* JSON: the base's description, and the user's Config or "" */
	int64_t created;
};

extern int images_directory;
extern const char *images_path;

/* store.c: its files. With `to_change`, others wait until catalogue_close. */
MUST_USE bool catalogue_open(struct catalogue *catalogue, bool to_change, struct problem *problem);
void catalogue_close(struct catalogue *catalogue);
/* Synced. What was dropped then goes to the trash, from which the broker has it deleted. */
MUST_USE bool catalogue_write(struct catalogue *catalogue, struct problem *problem);
MUST_USE bool catalogue_read_settings(const struct catalogue *catalogue,
				      const struct own_image *image,
				      struct own_description *description, struct problem *problem);
/* They stay locked while this process lives, which tells a save under way from one that died. */
MUST_USE bool catalogue_write_settings(const struct catalogue *catalogue,
				       struct own_description *description,
				       struct problem *problem);
bool catalogue_is_being_saved(const struct catalogue *catalogue, const struct own_image *image);
void catalogue_wire(struct wire *wire, struct catalogue *catalogue);
/* The layers that the engine is to delete. */
strings trash_list(struct arena *arena);
void trash_empty(const char *layers);

/* catalogue.c: its rules, in memory. An image that is pending is found only by its ID. */
struct own_image *catalogue_by_id(const struct catalogue *catalogue, const char *id);
bool catalogue_shows(const struct catalogue *catalogue, const struct own_image *image);
/* Returns whether any went. */
bool catalogue_end_makers(struct catalogue *catalogue, strings live, int64_t asked);
/* By a normalised name, or UNTAGGED and its ID. */
struct own_image *catalogue_by_name(const struct catalogue *catalogue, const char *name);
/*
 * The same, if it was made from `base`. The policy has judged that base, so it must be the true
 * one.
 */
struct own_image *catalogue_find(const struct catalogue *catalogue, const char *name,
				 const char *base, struct problem *problem);
/* Sets the problem, and returns false. */
bool catalogue_lacks(const char *name, struct problem *problem);
void catalogue_add_to_list(const struct catalogue *catalogue, bool with_cache,
			   struct own_list *list);
uint64_t catalogue_size(const struct catalogue *catalogue);
uint64_t catalogue_whole_size(const struct catalogue *catalogue, const struct own_image *image);
bool catalogue_is_in_use(const struct catalogue *catalogue, const struct own_image *image);
/* Takes each name from any other image that has it. Returns the IDs of those images. */
strings catalogue_give_names(struct catalogue *catalogue, const char *id, strings names);
void catalogue_take_name(struct catalogue *catalogue, struct own_image *image, const char *name);
/* Marks the image as used, so that it and its parents leave the cache last. */
void catalogue_touch(struct catalogue *catalogue, const char *id);
/* Takes it out of the cache, with what only it builds on. */
void catalogue_uncache(struct catalogue *catalogue, const char *id);
/* These three move the images. This one returns its place among those that were dropped. */
struct own_image *catalogue_drop(struct catalogue *catalogue, struct own_image *image);
/* Drops those that nothing needs. */
void catalogue_collect(struct catalogue *catalogue);
/* Drops the oldest of the cache, but not `spared`, until all fits. False if it still does not. */
MUST_USE bool catalogue_make_room(struct catalogue *catalogue, const char *spared, uint64_t count,
				  uint64_t size, struct problem *problem);
