#include "launcher/options/devices.h"

#include "launcher/base/launcher.h"
#include "launcher/base/routes.h"
#include "model/allocation.h"

#include <stdlib.h>

const char *devices_name(const char *text)
{
	if (!device_name_valid(text))
		die(ERROR_OPTION_REFUSED,
		    "--device %.200s is refused: a device is asked for by its CDI name, such as "
		    "nvidia.com/gpu=0, and never by a path; see 'gangway policy show'",
		    text);
	return text;
}

void devices_add(struct spec_options *options, const char *name)
{
	options_check_room(options->devices.n, "devices");
	strings_add(memory, &options->devices, devices_name(name));
}

/* Docker's forms that only choose GPUs. It wants "device=0,1" in quotes, since it reads CSV. */
const char *devices_gpus(const char *typed)
{
	size_t length = strlen(typed);
	const char *text = length > 1 && *typed == '"' && typed[length - 1] == '"'
				   ? arena_copy(memory, typed + 1, length - 2)
				   : typed;
	const char *count = text_after(text, "count=") ? text_after(text, "count=") : text,
		   *listed = text_after(text, "device=");

	if (streq(count, "all") || streq(count, "-1"))
		return "all";
	if (text_made_of(count, DIGITS) && strlen(count) <= 4 && strtoul(count, NULL, 10))
		return format("%lu", strtoul(count, NULL, 10));
	if (!listed || !text_made_of(listed, LETTERS DIGITS "_.:,-"))
		die(ERROR_OPTION_REFUSED,
		    "--gpus %.200s is refused: give a number from 1, all, or device=0,1; a whole "
		    "CDI name goes with --device, and a driver's options are the administrator's",
		    typed);
	return text;
}

bool devices_allocation_option(struct args *args, struct spec_request *spec)
{
	const char *id = args_value(args, "allocation", 0);

	if (id && !allocation_id_valid(id))
		die(ERROR_BAD_NAME,
		    "'%.200s' cannot name an allocation; see 'gangway allocation ls'", id);
	if (id)
		spec->options.allocation = id;
	return id != NULL;
}

bool devices_option(struct args *args, struct spec_request *spec)
{
	const char *device = args_value(args, "device", 0),
		   *gpus = device ? NULL : args_value(args, "gpus", 0);

	if (gpus && spec->options.gpus)
		args_complain(args, "give --gpus once");
	if (gpus)
		spec->options.gpus = devices_gpus(gpus);
	if (device)
		devices_add(&spec->options, device);
	return device || gpus || devices_allocation_option(args, spec);
}
