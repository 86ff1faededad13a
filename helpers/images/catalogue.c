/*
 * An image stays while it has a name, is a step in the cache, is being saved, has a sandbox, or has
 * another that builds on it. Each counts once against the size, and each name against the count.
 */
#include "helpers/images/catalogue.h"

#include "model/limits.h"

#include <inttypes.h>

/*
 * The most images of one user, with the cache. Each costs the engine and every later request a
 * little.
 */
#define MOST_IMAGES 2000

struct own_image *catalogue_by_id(const struct catalogue *catalogue, const char *id)
{
	EACH(image, catalogue->images)
		if (streq(image->id, id))
			return image;
	return NULL;
}

bool catalogue_shows(const struct catalogue *catalogue, const struct own_image *image)
{
	return streq(text_or_empty(image->maker), text_or_empty(catalogue->maker));
}

struct own_image *catalogue_by_name(const struct catalogue *catalogue, const char *name)
{
	const char *id = text_after(name, UNTAGGED);

	EACH(image, catalogue->images)
		if (!image->pending && catalogue_shows(catalogue, image) &&
		    (id ? streq(image->id, id) : strings_have(image->names, name)))
			return image;
	return NULL;
}

uint64_t catalogue_size(const struct catalogue *catalogue)
{
	uint64_t size = 0;

	EACH(image, catalogue->images)
		size += image->size;
	return size;
}

/* A parent stands before its children, so even a damaged index has no circle. */
static struct own_image *parent_of(const struct catalogue *catalogue, const struct own_image *image)
{
	struct own_image *parent = catalogue_by_id(catalogue, image->parent);

	return parent && parent < image ? parent : NULL;
}

uint64_t catalogue_whole_size(const struct catalogue *catalogue, const struct own_image *image)
{
	uint64_t size = 0;

	for (; image; image = parent_of(catalogue, image))
		size += image->size;
	return size;
}

bool catalogue_is_in_use(const struct catalogue *catalogue, const struct own_image *image)
{
	EACH(id, catalogue->in_use)
		if (text_ends_with(*id, image->id))
			return true;
	return false;
}

void catalogue_take_name(struct catalogue *catalogue, struct own_image *image, const char *name)
{
	strings others = { 0 };

	EACH(other, image->names)
		if (!streq(*other, name))
			strings_add(catalogue->arena, &others, *other);
	image->names = others;
}

strings catalogue_give_names(struct catalogue *catalogue, const char *id, strings names)
{
	strings losers = { 0 };

	EACH(name, names) {
		EACH(image, catalogue->images) {
			if (streq(image->id, id)) {
				strings_add_once(catalogue->arena, &image->names, *name);
			} else if (!image->pending && catalogue_shows(catalogue, image) &&
				   strings_have(image->names, *name)) {
				catalogue_take_name(catalogue, image, *name);
				strings_add_once(catalogue->arena, &losers, image->id);
			}
		}
	}
	return losers;
}

void catalogue_touch(struct catalogue *catalogue, const char *id)
{
	for (struct own_image *image = catalogue_by_id(catalogue, id); image;
	     image = parent_of(catalogue, image))
		image->used = clock_wall();
}

static size_t children_of(const struct catalogue *catalogue, const struct own_image *image)
{
	size_t count = 0;

	for (const struct own_image *later = image + 1;
	     later < catalogue->images.v + catalogue->images.n; later++)
		count += streq(later->parent, image->id);
	return count;
}

void catalogue_uncache(struct catalogue *catalogue, const char *id)
{
	struct own_image *image = catalogue_by_id(catalogue, id);

	for (size_t leaving = 0;
	     image && !image->names.n && children_of(catalogue, image) == leaving;
	     image = parent_of(catalogue, image), leaving = 1)
		image->key = "";
}

static bool is_needed(const struct catalogue *catalogue, const struct own_image *image)
{
	if (image->pending)
		return catalogue_is_being_saved(catalogue, image);
	return image->names.n || catalogue_is_in_use(catalogue, image) ||
	       children_of(catalogue, image);
}

struct own_image *catalogue_drop(struct catalogue *catalogue, struct own_image *image)
{
	own_images *images = &catalogue->images;

	*PUSH(catalogue->arena, catalogue->dropped) = *image;
	images->n--;
	memmove(image, image + 1, (size_t)(images->v + images->n - image) * sizeof *image);
	return &catalogue->dropped.v[catalogue->dropped.n - 1];
}

/* From the end, so that a parent follows its last child. */
void catalogue_collect(struct catalogue *catalogue)
{
	for (size_t i = catalogue->images.n; i--;) {
		struct own_image *image = &catalogue->images.v[i];

		if ((image->pending || !*image->key) && !is_needed(catalogue, image))
			catalogue_drop(catalogue, image);
	}
}

/* One that an image of the owner's builds on stays, without a name, for as long as that does. */
bool catalogue_end_makers(struct catalogue *catalogue, strings live, int64_t asked)
{
	bool any = false;

	for (size_t i = catalogue->images.n; i--;) {
		struct own_image *image = &catalogue->images.v[i];

		if (!image->maker || image->pending || image->created >= asked ||
		    strings_have(live, image->maker))
			continue;
		any = true;
		image->names.n = 0;
		image->key = "";
		if (!children_of(catalogue, image))
			catalogue_drop(catalogue, image);
	}
	return any;
}

static bool evict(struct catalogue *catalogue, const char *spared)
{
	struct own_image *oldest = NULL;

	EACH(image, catalogue->images)
		if ((!oldest || image->used < oldest->used) && !streq(image->id, spared) &&
		    !is_needed(catalogue, image))
			oldest = image;
	if (oldest)
		catalogue_drop(catalogue, oldest);
	return oldest != NULL;
}

bool catalogue_make_room(struct catalogue *catalogue, const char *spared, uint64_t count,
			 uint64_t size, struct problem *problem)
{
	strings names = { 0 };

	/* With those of saves under way, so that saves which race cannot both fit. */
	EACH(image, catalogue->images)
		EACH(name, image->names)
			strings_add_once(catalogue->arena, &names,
					 arena_format(catalogue->arena, "%s %s",
						      text_or_empty(image->maker), *name));
	if (names.n > count)
		return problem_fail(problem, ERROR_IMAGE_QUOTA_EXCEEDED,
				    "you may have %" PRIu64 " own image(s), each name counting as "
				    "one; reuse a name, or remove one with 'gangway rmi'",
				    count);
	while (catalogue->images.n > MOST_IMAGES)
		if (!evict(catalogue, spared))
			return problem_fail(problem, ERROR_IMAGE_QUOTA_EXCEEDED,
					    "your own images have %d steps, which is the most; "
					    "remove one with 'gangway rmi'",
					    MOST_IMAGES);
	while (catalogue_size(catalogue) > size)
		if (!evict(catalogue, spared))
			return problem_fail(
				problem, ERROR_IMAGE_QUOTA_EXCEEDED,
				"your own images may take %s, and with this one would take %" PRIu64
				"m; make it smaller, or remove one with 'gangway rmi'",
				limit_format(catalogue->arena, LIMIT_DISK, size),
				(catalogue_size(catalogue) + MIB - 1) / MIB);
	return true;
}

bool catalogue_lacks(const char *name, struct problem *problem)
{
	return problem_fail(problem, ERROR_IMAGE_MISSING,
			    "there is no own image %.300s; see 'gangway images'", name);
}

struct own_image *catalogue_find(const struct catalogue *catalogue, const char *name,
				 const char *base, struct problem *problem)
{
	struct own_image *image = catalogue_by_name(catalogue, name);

	if (image && streq(image->base, base))
		return image;
	catalogue_lacks(name, problem);
	return NULL;
}

void catalogue_add_to_list(const struct catalogue *catalogue, bool with_cache,
			   struct own_list *list)
{
	list->size += catalogue_size(catalogue);
	EACH(image, catalogue->images) {
		if (image->pending || !catalogue_shows(catalogue, image) ||
		    (!image->names.n && !with_cache))
			continue;
		image->uid = catalogue->uid;
		image->whole_size = image->names.n ? catalogue_whole_size(catalogue, image) : 0;
		image->in_use = catalogue_is_in_use(catalogue, image);
		*PUSH(catalogue->arena, list->images) = *image;
	}
}
