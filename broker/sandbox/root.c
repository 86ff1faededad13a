/* For a launch and for `status`. Whatever cannot be found out counts against `root`. */
#include "broker/sandbox/root.h"

#include "broker/clients/mounter.h"
#include "broker/host/host.h"

#include <stdio.h>

#define REMEDY "outside a build use --user caller, or ask the administrator to "

bool root_data_hidden(int mounter, const struct engine_info *engine, const char *device,
		      const char *path, struct problem *problem)
{
	struct mounter_request request = { MOUNTER_CHECK_HIDDEN, engine->remapped_uid,
					   engine->remapped_gid };
	struct mounter_reply reply = { 0 };

	snprintf(request.source, sizeof request.source, "%s", path);
	snprintf(request.source_device, sizeof request.source_device, "%s", device);
	return (*path && mounter_ask(mounter, &request, &reply)) ||
	       problem_fail(problem, ERROR_ROOT_UNAVAILABLE,
			    "root needs the engine's data root hidden, and %s is open to every "
			    "sandbox's uid; " REMEDY REMAP_REMEDY,
			    *reply.path ? reply.path : "a place that cannot be found");
}

bool root_available(int mounter, const struct engine_info *engine, struct problem *problem)
{
	if (!engine->remapped)
		return problem_fail(
			problem, ERROR_ROOT_UNAVAILABLE,
			"root needs an engine that runs with userns-remap; " REMEDY REMAP_REMEDY);
	if (host.landlock_abi < 2)
		return problem_fail(problem, ERROR_ROOT_UNAVAILABLE,
				    "root needs Landlock ABI 2; " REMEDY
				    "boot Linux 5.19 or later with Landlock on");
	return root_data_hidden(mounter, engine, "", engine->data_root, problem);
}
