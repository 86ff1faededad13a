/* Every endpoint that we know: each has a handler, or says what to do without it. */
#include "launcher/api/handlers.h"

#include <stdlib.h>

static const struct {
	const char *method, *pattern; /* its star stands for any text, slashes too */
	api_handler *handler;
	const char *advice;
} endpoints[] = {
	{ "HEAD", "/_ping", api_ping },
	{ "GET", "/_ping", api_ping },
	{ "GET", "/version", api_version },
	{ "GET", "/info", api_info },
	{ "GET", "/events", api_events },

	{ "GET", "/containers/json", api_containers },
	{ "POST", "/containers/create", api_create },
	{ "POST", "/containers/prune", api_prune_containers },
	{ "GET", "/containers/*/json", api_container },
	{ "POST", "/containers/*/start", api_start },
	{ "POST", "/containers/*/stop", api_stop },
	{ "POST", "/containers/*/restart", api_restart },
	{ "POST", "/containers/*/kill", api_kill },
	{ "POST", "/containers/*/rename", api_rename },
	{ "POST", "/containers/*/wait", api_wait },
	{ "POST", "/containers/*/attach", api_attach },
	{ "POST", "/containers/*/resize", api_resize },
	{ "GET", "/containers/*/logs", api_logs },
	{ "GET", "/containers/*/stats", api_stats },
	{ "GET", "/containers/*/top", api_top },
	{ "HEAD", "/containers/*/archive", api_describe_path },
	{ "GET", "/containers/*/archive", api_get_archive },
	{ "PUT", "/containers/*/archive", api_put_archive },
	{ "DELETE", "/containers/*", api_remove },

	{ "POST", "/containers/*/exec", api_exec_create },
	{ "POST", "/exec/*/start", api_exec_start },
	{ "POST", "/exec/*/resize", api_exec_resize },
	{ "GET", "/exec/*/json", api_exec_inspect },

	{ "GET", "/images/json", api_images },
	{ "POST", "/images/create", api_pull },
	{ "POST", "/images/prune", api_prune_images },
	{ "GET", "/images/*/json", api_image },
	{ "POST", "/images/*/tag", api_tag },
	{ "DELETE", "/images/*", api_remove_image },
	{ "GET", "/images/get", api_save },
	{ "GET", "/images/*/get", api_save },
	{ "POST", "/images/load", api_load },
	{ "POST", "/images/*/push", api_push },
	{ "POST", "/auth", api_auth },
	{ "POST", "/commit", api_commit },
	{ "POST", "/build", api_build },
	{ "POST", "/build/prune", api_prune_builds },

	{ "GET", "/volumes", api_volumes },
	{ "POST", "/volumes/create", api_create_volume },
	{ "POST", "/volumes/prune", api_prune_volumes },
	{ "GET", "/volumes/*", api_volume },
	{ "DELETE", "/volumes/*", api_remove_volume },

	{ "GET", "/networks", api_networks },
	{ "GET", "/networks/", api_networks },
	{ "POST", "/networks/create", api_create_network },
	{ "POST", "/networks/prune", api_prune_networks },
	{ "POST", "/networks/*/connect", api_connect },
	{ "POST", "/networks/*/disconnect", api_disconnect },
	{ "GET", "/networks/*", api_network },
	{ "DELETE", "/networks/*", api_remove_network },

	{ "POST", "/containers/*pause",
	  .advice = "with exec, run sh -c 'kill -STOP -1', and later the same with -CONT" },
	{ "POST", "/containers/*/update",
	  .advice = "a container's settings are fixed; make another" },
	{ "GET", "/containers/*/changes", .advice = "run find with exec" },
	{ "GET", "/containers/*/export", .advice = "get the archive of /" },
	{ "GET", "/containers/*/attach/ws", .advice = "attach without a WebSocket" },
	{ "GET", "/images/*", .advice = "list or inspect the images that are here" },
	{ "GET", "/distribution/*", .advice = "pull the image, and inspect that" },
	{ "GET", "/system/df",
	  .advice = "'gangway images' and 'gangway volume ls' show what yours take" },
	{ "POST", "/grpc", .advice = NO_BUILDKIT },
	{ "POST", "/session", .advice = NO_BUILDKIT },
};

static bool matches(const char *pattern, struct api_call *call)
{
	const size_t before = strcspn(pattern, "*");
	const char *after = pattern + before + 1;

	if (!pattern[before])
		return streq(pattern, call->path);
	if (strncmp(pattern, call->path, before) != 0 ||
	    !text_ends_with(call->path + before, after))
		return false;
	call->name = arena_copy(memory, call->path + before,
				strlen(call->path + before) - strlen(after));
	return true;
}

/* Clients know the engine's words for this. */
static bool take_version(struct api_call *call, struct problem *problem)
{
	const size_t length = text_after(call->path, "/v") ? strspn(call->path + 2, DIGITS ".") : 0;
	const char *version = arena_copy(memory, call->path + (length ? 2 : 0), length),
		   *minor = text_after(version, "1.");

	call->version = NEWEST_API;
	if (!length)
		return true;
	call->path += 2 + length;
	if (minor && text_made_of(minor, DIGITS) && strlen(minor) < 4)
		call->version = (unsigned)strtoul(minor, NULL, 10);
	else
		call->version = *version == '0' ? 0 : NEWEST_API + 1;
	if (call->version > NEWEST_API)
		return problem_fail(
			problem, ERROR_BAD_VERSION,
			"client version %.16s is too new. Maximum supported API version is 1.%d; "
			"unset DOCKER_API_VERSION, or let the client ask",
			version, NEWEST_API);
	return call->version >= OLDEST_API ||
	       problem_fail(problem, ERROR_BAD_VERSION,
			    "client version %.16s is too old. Minimum supported API version is "
			    "1.%d; let the client ask, or upgrade it",
			    version, OLDEST_API);
}

api_handler *api_route(struct api_call *call, unsigned *status, struct problem *problem)
{
	*status = MHD_HTTP_BAD_REQUEST;
	if (!take_version(call, problem))
		return NULL;
	*status = MHD_HTTP_NOT_IMPLEMENTED;
	for (size_t i = 0; i < ARRAY_LEN(endpoints); i++) {
		if (!streq(endpoints[i].method, call->method) ||
		    !matches(endpoints[i].pattern, call))
			continue;
		if (endpoints[i].advice)
			problem_set(problem, ERROR_OPTION_REFUSED, "%s %.200s is not supported: %s",
				    call->method, call->path, endpoints[i].advice);
		return endpoints[i].handler;
	}
	*status = MHD_HTTP_NOT_FOUND;
	problem_set(problem, ERROR_OPTION_REFUSED,
		    "page not found: %.16s %.200s is not supported; gangway-api(1) lists what is",
		    call->method, call->path);
	return NULL;
}
