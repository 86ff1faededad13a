#include "launcher/archive/loading.h"

#include "launcher/archive/contents.h"
#include "launcher/archive/tar.h"
#include "launcher/base/scratch.h"
#include "launcher/build/bases.h"
#include "launcher/requests/images.h"

struct change {
	const char *digest; /* of its layer */
	int stream;
};
typedef LIST(struct change) changes;

/* All of them before any sandbox starts, so that a bad one costs none. */
static changes read_layers(const struct archived_image *image, uint64_t room)
{
	changes all = { 0 };

	for (size_t i = 0; i < image->layers.n; i++) {
		struct tar_layer layer = { image->layers.v[i], format("layer %zu", i + 1), &room,
					   scratch_file(), scratch_file() };
		struct problem problem;

		lseek(layer.archive, 0, SEEK_SET);
		if (!tar_layer_to_stream(&layer, &problem))
			die_of(&problem);
		if (!streq(layer.digest, image->digests.v[i]))
			die(ERROR_BAD_IMAGE,
			    "%s is not the one that the image lists; fetch or save the archive "
			    "again",
			    layer.name);
		if (layer.has_removals)
			*PUSH(memory, all) = (struct change){ layer.digest, layer.removals };
		else
			close(layer.removals);
		*PUSH(memory, all) = (struct change){ layer.digest, layer.files };
	}
	return all;
}

/* The ID of the image that packing.c made it from, or NULL. */
static const char *source_of(const struct archived_image *image)
{
	json *history = json_member(image->config, "history", json_type_array);
	const char *id =
		json_length(history)
			? json_member_text(json_object_array_get_idx(history, 0), "comment")
			: "";

	return text_after(id, HASH_PREFIX) && hash_digits_valid(hash_digits(id)) ? id : NULL;
}

/* If the caller still has that, the new image gets its warnings too. */
static strings still_own(const char *source)
{
	const struct own_image *own =
		source ? own_image_named(own_images_list(true).images, source) : NULL;
	strings ids = { 0 };

	if (own)
		strings_add(memory, &ids, own->id);
	return ids;
}

/* Returns the digits of its ID. */
static const char *load_image(struct runner *runner, const struct start_image *base,
			      const struct archived_image *image, strings names)
{
	const struct step step = { .shown = "unpacking the image" };
	const changes all = read_layers(image, runner->profile->own_images.size);
	const char *source = source_of(image);
	json *settings = json_member(image->config, "config", json_type_object);

	runner_start(runner, &step, base, (struct outfit){ 0 });
	runner_run(runner, &step, runner_guest_task(GUEST_CLEAR, (strings){ 0 }));
	EACH(change, all) {
		struct task task =
			runner_guest_task(GUEST_APPLY_LAYER, (strings){ &change->digest, 1 });

		if (source)
			strings_add(memory, &task.command.argv, source);
		task.input = &change->stream;
		runner_run(runner, &step, task);
		close(change->stream);
	}
	runner_run(runner, &step, runner_guest_task(GUEST_KEEP_HIDDEN, (strings){ 0 }));

	const char *id = own_image_save((struct save_request){
		runner->names[0], settings ? json_line(memory, settings) : "{}",
		names.n ? names : (strings){ (const char *[]){ "" }, 1 },
		.sources = still_own(source) });

	runner_stop(runner);
	return id;
}

static bool are_one(const struct archived_image *image, const struct archived_image *other)
{
	return json_object_equal(image->config, other->config);
}

void loading_load(struct runner *runner, int archive, void (*tell)(const char *line))
{
	const archived_images all = contents_read(archive, runner->profile->own_images.size);
	const struct start_image base = bases_find_any(runner, 0);

	EACH(volume, base.volumes)
		text_say("warning: %s has a VOLUME at %s, so what the image has there is not kept",
			 base.image.name, *volume);
	runner_open(runner);
	EACH(image, all) {
		strings names = { 0 };
		bool is_loaded = false;

		EACH(other, all) {
			is_loaded |= other < image && are_one(image, other);
			EACH(name, other->names)
				if (are_one(image, other))
					strings_add_once(memory, &names, image_in_full(*name));
		}
		if (is_loaded)
			continue;

		const char *id = load_image(runner, &base, image, names);

		EACH(name, names)
			tell(format("Loaded image: %s", image_in_short(*name)));
		if (!names.n)
			tell(format("Loaded image ID: " HASH_PREFIX "%s", id));
	}
	runner_await_stop(runner);
}
