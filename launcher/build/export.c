#include "launcher/build/export.h"

#include "launcher/base/scratch.h"
#include "launcher/requests/images.h"

#include <limits.h>

const char *export_destination_of(const char *path)
{
	char here[PATH_MAX];

	return streq(path, "-")				    ? "stdout"
	       : *path == '/' || !getcwd(here, sizeof here) ? path
							    : format("%s/%s", here, path);
}

int export_files(struct runner *runner, const struct start_image *image, const char *destination)
{
	const char *words[] = { image->image.name, destination };
	const struct step step = { .shown = format("reading %s", image_in_short(words[0])) };
	struct task task =
		runner_guest_task(GUEST_EXPORT_IMAGE, (strings){ words, ARRAY_LEN(words) });
	const int stream = scratch_file();

	own_image_warn(own_image_named(own_images_list(true).images, image->id));
	EACH(volume, image->volumes)
		text_say("warning: its base has a VOLUME at %s, which goes out empty", *volume);
	task.output = &stream;
	runner_start(runner, &step, image, (struct outfit){ 0 });
	runner_run(runner, &step, task);
	runner_stop(runner);
	lseek(stream, 0, SEEK_SET);
	return stream;
}
