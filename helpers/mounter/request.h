/* The check of a request from the broker, before any of it is used. */
#pragma once

#include "ipc/mounter.h"
#include "model/protection.h"

/* The bounds that the mounter's own memory depends on. */
static inline bool mounter_request_valid(const struct mounter_request *request)
{
	return request->operation < MOUNTER_OPERATION_COUNT &&
	       request->group_count <= MAX_GROUPS + 1 && request->type < TYPE_COUNT &&
	       request->size <= MAX_COVER_TEXT && memchr(request->source, 0, PATH_MAX) &&
	       memchr(request->target, 0, PATH_MAX) &&
	       memchr(request->source_device, 0, sizeof request->source_device);
}
