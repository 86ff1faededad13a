#include "launcher/archive/loading.h"

#include "launcher/archive/contents.h"
#include "launcher/archive/tar.h"
#include "launcher/base/scratch.h"
#include "launcher/build/bases.h"
#include "launcher/requests/images.h"

static void apply(struct runner *runner, const struct step *step, const char *digest, int stream)
{
	struct task task = runner_guest_task(GUEST_APPLY_LAYER, (strings){ &digest, 1 });

	task.input = &stream;
	runner_run(runner, step, task);
}

static void apply_layer(struct runner *runner, const struct step *step, struct tar_layer layer,
			const char *digest)
{
	OWNED_FD int removals = layer.removals = scratch_file();
	OWNED_FD int files = layer.files = scratch_file();
	struct problem problem;

	lseek(layer.archive, 0, SEEK_SET);
	if (!tar_layer_to_stream(&layer, &problem))
		die_of(&problem);
	if (!streq(layer.digest, digest))
		die(ERROR_BAD_IMAGE,
		    "%s is not the one that the image lists; fetch or save the archive again",
		    layer.name);
	if (layer.has_removals)
		apply(runner, step, digest, removals);
	apply(runner, step, digest, files);
}

/* Returns the digits of its ID. */
static const char *load_image(struct runner *runner, const struct start_image *base,
			      const struct archived_image *image, strings names)
{
	const struct step step = { .shown = "unpacking the image" };
	json *settings = json_member(image->config, "config", json_type_object);
	uint64_t room = runner->profile->own_images.size;

	runner_start(runner, &step, base, (struct outfit){ 0 });
	runner_run(runner, &step, runner_guest_task(GUEST_CLEAR, (strings){ 0 }));
	for (size_t i = 0; i < image->layers.n; i++)
		apply_layer(
			runner, &step,
			(struct tar_layer){ image->layers.v[i], format("layer %zu", i + 1), &room },
			image->digests.v[i]);
	runner_run(runner, &step, runner_guest_task(GUEST_KEEP_HIDDEN, (strings){ 0 }));

	const char *id = own_image_save((struct save_request){
		runner->names[0], settings ? json_line(memory, settings) : "{}",
		names.n ? names : (strings){ (const char *[]){ "" }, 1 } });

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
