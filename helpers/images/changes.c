/*
 * The policy has allowed each change, and the owner is the broker's word. The names and the
 * settings are the caller's own.
 */
#include "helpers/images/changes.h"

#include "common/hash.h"
#include "helpers/images/settings.h"
#include "helpers/serve.h"
#include "policy/image.h"

#include <sodium.h>
#include <stdio.h>

#define MOST_NAMES 64
#define MOST_CREDENTIALS 256
#define LONGEST_KEY 128
/* No build asks for this key. */
#define SUPERSEDED "superseded"

struct change {
	int channel;
	struct arena *arena;
	struct problem *problem;
	const struct change_question *question;
	struct catalogue catalogue;
	struct change_answer answer;
	bool broker_died;
};

static bool malformed(struct change *change)
{
	return problem_fail(change->problem, ERROR_BAD_REQUEST,
			    "the request is malformed; use the gangway that came with this broker");
}

/* Sends the answer. Returns whether the broker has then had it recorded, and done its part. */
static bool await_broker(struct change *change)
{
	struct finish_question finish = { 0 };
	struct frame frame;

	alarm(0); /* the broker has its own deadlines */
	change->broker_died =
		!SERVE_ANSWER(change->channel, IMAGES_CHANGE, change_answer_wire,
			      &change->answer) ||
		frame_receive(change->channel, change->arena, 32 * MIB, false, NEVER, &frame) < 0 ||
		!SERVE_READ(&frame, IMAGES_FINISH, finish_question_wire, &finish);
	alarm(IMAGES_SECONDS);
	if (!change->broker_died)
		change->catalogue.in_use = finish.in_use;
	return (!change->broker_died && finish.is_done) ||
	       problem_fail(change->problem, ERROR_CALLER_GONE, "it was given up");
}

static const char *in_full(struct change *change, const char *name)
{
	struct image_ref ref;

	return image_parse(change->arena, name, false, &ref) && *ref.version == ':'
		       ? image_name(change->arena, &ref)
		       : NULL;
}

static bool read_names(struct change *change, strings asked, const char *id, strings *names)
{
	if (asked.n > MOST_NAMES)
		return malformed(change);
	for (size_t i = 0; i < asked.n; i++) {
		const char *word = asked.v[i], *name = in_full(change, word);

		if (*word && (!name || text_after(name, UNTAGGED)))
			return problem_fail(change->problem, ERROR_BAD_IMAGE,
					    "'%.300s' cannot name an own image; write one such as "
					    "mine:1, in lower case, with no digest",
					    word);
		strings_add_once(change->arena, names,
				 *word ? name : arena_format(change->arena, UNTAGGED "%s", id));
	}
	return true;
}

static bool check_settings(struct change *change, const char *settings)
{
	return strlen(settings) <= MAX_SETTINGS_SIZE ||
	       problem_fail(change->problem, ERROR_TOO_LARGE,
			    "the image's variables, labels and command are over 256 KiB; put large "
			    "data in a file");
}

static bool make_room(struct change *change, const char *spared)
{
	const struct storage_quota *allowed = &change->question->quota;

	if (catalogue_make_room(&change->catalogue, spared, allowed->count, allowed->size,
				change->problem))
		return true;
	snprintf(change->problem->rule, sizeof change->problem->rule, "profiles.%s.own_images",
		 change->question->profile);
	return false;
}

static const char *with_prefix(struct change *change, const char *id)
{
	return arena_format(change->arena, HASH_PREFIX "%s", id);
}

static strings with_prefixes(struct change *change, strings ids)
{
	strings all = { 0 };

	EACH(id, ids)
		strings_add(change->arena, &all, with_prefix(change, *id));
	return all;
}

/* These two are for the record. */
static void describe(struct change *change, const struct own_image *image, strings names)
{
	struct image_change *facts = &change->answer.change;

	facts->image = names.n ? names.v[0] : arena_format(change->arena, UNTAGGED "%s", image->id);
	facts->image_id = with_prefix(change, image->id);
	facts->names = names;
	facts->base = image->base;
	facts->credentials = image->credentials;
}

static void describe_dropped(struct change *change)
{
	EACH(image, change->catalogue.dropped)
		strings_add(change->arena, &change->answer.change.deleted,
			    with_prefix(change, image->id));
}

static void inherit_credentials(struct change *change, struct own_image *image, strings from)
{
	EACH(name, from)
		if (image->credentials.n <= MOST_CREDENTIALS)
			strings_add_once(change->arena, &image->credentials,
					 image->credentials.n < MOST_CREDENTIALS ? *name
										 : "(others)");
}

/*
 * The credentials of its sandbox, and of every image that its files came from. A held one has never
 * been in the files.
 */
static bool gather_credentials(struct change *change, struct own_image *image)
{
	const struct sandbox_info *sandbox = &change->question->sandbox;
	const strings own = credentials_of(change->arena, sandbox);
	struct image_change *facts = &change->answer.change;

	EACH(name, own)
		if (strings_have(sandbox->credentials, *name) &&
		    !strings_have(sandbox->entered, *name))
			strings_add(change->arena, &facts->held, *name);
		else
			inherit_credentials(change, image, (strings){ name, 1 });
	/* A kept container's files have those of its earlier runs too. */
	if (sandbox->spec.options.kept)
		inherit_credentials(change, image, sandbox->entered);
	EACH(id, change->question->message.save.sources) {
		const struct own_image *source = catalogue_by_id(&change->catalogue, *id);

		if (!source || !catalogue_shows(&change->catalogue, source))
			return catalogue_lacks(*id, change->problem);
		inherit_credentials(change, image, source->credentials);
		strings_add_once(change->arena, &facts->copied_from, with_prefix(change, *id));
	}
	return true;
}

/* From the sandbox's own image, whatever has become of that one's name. */
static bool descend(struct change *change, struct own_image *image,
		    struct own_description *description)
{
	const struct sandbox_info *sandbox = &change->question->sandbox;

	if (!sandbox->spec.options.base) {
		*description = (struct own_description){ .base = change->question->base_description,
							 .settings = "" };
		return true;
	}

	const struct own_image *parent =
		catalogue_by_id(&change->catalogue, hash_digits(sandbox->image_id));

	if (!parent)
		return catalogue_lacks(sandbox->image, change->problem);
	image->parent = parent->id;
	image->base = parent->base;
	inherit_credentials(change, image, parent->credentials);
	return catalogue_read_settings(&change->catalogue, parent, description, change->problem);
}

static void describe_save(struct change *change, const struct own_image *image)
{
	struct image_change *facts = &change->answer.change;

	describe(change, image, image->names);
	facts->from_image_id = change->question->sandbox.image_id;
	facts->size = image->size;
	EACH(name, image->names) {
		const struct own_image *namesake = catalogue_by_name(&change->catalogue, *name);

		if (namesake)
			strings_add_once(change->arena, &facts->replaced,
					 with_prefix(change, namesake->id));
	}
	describe_dropped(change);
}

static const char *random_id(struct arena *arena)
{
	uint8_t bytes[crypto_hash_sha256_BYTES];

	randombytes_buf(bytes, sizeof bytes);
	return sodium_bin2hex(arena_alloc(arena, 2 * sizeof bytes), 2 * sizeof bytes + 1, bytes,
			      sizeof bytes);
}

/* It takes its share of the quota now, and its names only once the engine has it. */
static bool reserve(struct change *change, struct own_image *image,
		    struct own_description *description)
{
	const struct save_request *request = &change->question->message.save;
	const char *id = random_id(change->arena);

	*image = (struct own_image){ id,
				     "",
				     id,
				     change->question->sandbox.image,
				     request->cache_key,
				     change->question->maker,
				     .size = change->question->written,
				     .created = clock_wall() };
	if (!read_names(change, request->names, id, &image->names) ||
	    !check_settings(change, request->settings) || !descend(change, image, description) ||
	    !gather_credentials(change, image))
		return false;
	if (strlen(image->key) > LONGEST_KEY || (!image->names.n && !*image->key))
		return malformed(change);
	description->id = description->layers = id;
	description->created = image->created;
	if (*request->settings)
		description->settings = request->settings;
	if (!settings_describe(change->arena, description, &change->answer.saved, change->problem))
		return false;
	/* The settings count even if they are inherited, since each image has its own copy. */
	image->size += strlen(description->settings);
	*PUSH(change->arena, change->catalogue.images) = *image;
	catalogue_touch(&change->catalogue, id);
	if (!make_room(change, id))
		return false;
	catalogue_by_id(&change->catalogue, id)->pending = true;
	describe_save(change, image);
	return catalogue_write_settings(&change->catalogue, description, change->problem) &&
	       catalogue_write(&change->catalogue, change->problem);
}

/*
 * Only the latest step of a key is ever found again. An earlier one stays for a day, or until it
 * must give way, since a build that is under way may go on from it.
 */
static void complete(struct catalogue *catalogue, struct own_image *saved)
{
	EACH(other, catalogue->images) {
		if (other->pending || !catalogue_shows(catalogue, other) || !*other->key)
			continue;
		if (streq(other->key, saved->key)) {
			other->key = SUPERSEDED;
			other->used = clock_wall();
		} else if (streq(other->key, SUPERSEDED) && other->used < clock_wall() - DAY) {
			other->key = "";
		}
	}
	saved->pending = false;
	catalogue_give_names(catalogue, saved->id, (strings){ saved->names.v, saved->names.n });
}

static bool save(struct change *change)
{
	struct catalogue *catalogue = &change->catalogue;
	struct own_description description = { .settings = "" };
	struct own_image image;

	if (!reserve(change, &image, &description))
		return false;
	/* The engine may take minutes, and the user's other requests go on meanwhile. */
	catalogue_close(catalogue);

	bool saved = await_broker(change);

	if (!catalogue_open(catalogue, true, change->problem))
		return false;

	struct own_image *reserved = catalogue_by_id(catalogue, image.id);

	if (!reserved)
		return catalogue_lacks(image.id, change->problem);
	if (saved)
		complete(catalogue, reserved);
	else
		catalogue_drop(catalogue, reserved)->pending = change->broker_died;
	catalogue_collect(catalogue);
	return catalogue_write(catalogue, change->problem) && saved;
}

/* Other settings make another image with the same files. The same ones give the same ID again. */
static const char *with_settings(struct change *change, struct own_image source,
				 struct own_description *description)
{
	const char *settings = change->question->message.tag.settings;
	char hash[HASH_TEXT_SIZE];

	if (!*settings || streq(settings, description->settings))
		return source.id;

	const char *both = arena_format(change->arena, "%s %s", source.id, settings);

	hash_text(both, strlen(both), hash);
	description->id = arena_string(change->arena, hash_digits(hash));
	description->settings = settings;
	if (!catalogue_by_id(&change->catalogue, description->id))
		*PUSH(change->arena, change->catalogue.images) =
			(struct own_image){ description->id,
					    source.id,
					    source.layers,
					    source.base,
					    "",
					    source.maker,
					    .credentials = source.credentials,
					    .size = strlen(settings),
					    .created = clock_wall() };
	return description->id;
}

static void list_tagged(struct change *change, const char *id)
{
	struct own_list all = { 0 };

	catalogue_add_to_list(&change->catalogue, false, &all);
	EACH(image, all.images)
		if (streq(image->id, id))
			*PUSH(change->arena, change->answer.tagged.images) = *image;
}

static bool tag(struct change *change)
{
	struct catalogue *catalogue = &change->catalogue;
	const struct tag_request *request = &change->question->message.tag;
	const char *name = in_full(change, request->image.name);
	const struct own_image *found =
		catalogue_find(catalogue, name ? name : request->image.name,
			       text_or_empty(request->image.base), change->problem);
	struct own_description description;
	strings names = { 0 };

	if (!found)
		return false;
	if (!request->names.n)
		return malformed(change);
	if (!check_settings(change, request->settings) ||
	    !catalogue_read_settings(catalogue, found, &description, change->problem))
		return false;

	const char *source = found->id;
	size_t before = catalogue->images.n;
	const char *id = with_settings(change, *found, &description);
	bool is_new = catalogue->images.n > before;

	if (!read_names(change, request->names, id, &names))
		return false;
	change->answer.change.replaced =
		with_prefixes(change, catalogue_give_names(catalogue, id, names));
	/* An image that has a real name needs no UNTAGGED one. */
	if (catalogue_by_id(catalogue, id)->names.n > 1)
		catalogue_take_name(catalogue, catalogue_by_id(catalogue, id),
				    arena_format(change->arena, UNTAGGED "%s", id));
	catalogue_touch(catalogue, id);
	catalogue_collect(catalogue);
	if (!make_room(change, id))
		return false;
	describe(change, catalogue_by_id(catalogue, id), names);
	change->answer.change.from_image_id = with_prefix(change, source);
	describe_dropped(change);
	list_tagged(change, id);
	return await_broker(change) &&
	       (!is_new || catalogue_write_settings(catalogue, &description, change->problem)) &&
	       catalogue_write(catalogue, change->problem);
}

static bool remove_images(struct change *change)
{
	struct catalogue *catalogue = &change->catalogue;
	const struct rmi_request *request = &change->question->message.rmi;

	EACH(word, request->names) {
		struct own_image *image = catalogue_by_name(catalogue, *word);

		if (!image || !strings_have(image->names, *word))
			return catalogue_lacks(*word, change->problem);
		catalogue_take_name(catalogue, image, *word);
		catalogue_uncache(catalogue, image->id);
		catalogue_collect(catalogue);
	}
	EACH(image, catalogue->images)
		if (request->cache && !image->pending && catalogue_shows(catalogue, image))
			image->key = "";
	catalogue_collect(catalogue);
	change->answer.change.names = request->names;
	describe_dropped(change);
	return await_broker(change) &&
	       (catalogue->directory < 0 || catalogue_write(catalogue, change->problem));
}

/* Anyone may ask to remove images, so that makes no directory. */
static bool open_to_change(struct change *change)
{
	struct catalogue *catalogue = &change->catalogue;

	if (!catalogue_open(catalogue, false, change->problem))
		return false;
	if (catalogue->directory < 0 && change->question->message.operation != OP_SAVE)
		return true;
	catalogue_close(catalogue);
	if (!catalogue_open(catalogue, true, change->problem))
		return false;
	catalogue_collect(catalogue);
	return true;
}

bool changes_make(int channel, struct arena *arena, const struct change_question *question,
		  struct problem *problem)
{
	struct change change = { channel,
				 arena,
				 problem,
				 question,
				 { arena, question->owner, -1, .in_use = question->in_use,
				   question->maker } };

	if (!open_to_change(&change))
		return false;
	if (question->message.operation == OP_SAVE)
		return save(&change);
	return question->message.operation == OP_TAG ? tag(&change) : remove_images(&change);
}
