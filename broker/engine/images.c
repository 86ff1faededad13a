/*
 * Inspecting and pulling images, by the names that the policy has normalised. An image's settings
 * and a registry's messages come from elsewhere: they are passed on as text only.
 */
#include "broker/clients/config.h"
#include "broker/engine/engine.h"
#include "broker/host/host.h"
#include "common/hash.h"
#include "policy/image.h"

#define PULL_SILENCE (5 * MINUTE)
#define CHANGE_KIND_ADDED 1

bool engine_inspect_image(struct arena *arena, const char *name, struct image_info *image,
			  struct problem *problem)
{
	OWNED_JSON json *answer = NULL;
	int status = engine_call(ENGINE_GET(arena_format(arena, "/images/%s/json", name)), &answer,
				 problem);

	if (status == HTTP_NOT_FOUND)
		return problem_fail(
			problem, ERROR_IMAGE_MISSING,
			"the image %s is not on this machine; ask the administrator to pull "
			"it, or to set 'pull: missing'",
			name);
	if (!http_succeeded(status))
		return false;
	*image = image_from_json(arena, answer);
	return (text_after(image->id, HASH_PREFIX) && hash_digits_valid(hash_digits(image->id))) ||
	       problem_fail(problem, ERROR_ENGINE_ERROR,
			    "the engine gave the image no ID; tell the administrator");
}

const char *engine_layers_name(struct arena *arena, const char *layers)
{
	return arena_format(arena, OWN_IMAGES_REGISTRY "/%s:%s", host.id, layers);
}

strings engine_added_paths(struct arena *arena, const char *container)
{
	OWNED_JSON json *changes = NULL;
	strings paths = { 0 };

	engine_call(ENGINE_GET(arena_format(arena, "/containers/%s/changes", container)), &changes,
		    &(struct problem){ 0 });
	for (size_t i = 0; i < json_length(changes); i++) {
		json *change = json_object_array_get_idx(changes, i);

		if (json_member_number(change, "Kind") == CHANGE_KIND_ADDED)
			strings_add(arena, &paths,
				    arena_string(arena, json_member_text(change, "Path")));
	}
	return paths;
}

/* Unless it is paused, the engine would read as root a tree in which symlinks are being swapped. */
bool engine_commit(const char *container, const char *layers, struct problem *problem)
{
	OWNED_ARENA struct arena arena = { 0 };
	/* The engine adds the container's settings to these, and can only blank a label. */
	const char *body = "{\"Entrypoint\":[\"\"],\"Env\":[\"HOME\",\"APT_CONFIG\"],\"Labels\":{"
			   "\"" LABEL_BROKER "\":\"\",\"" LABEL_SANDBOX "\":\"\","
			   "\"" LABEL_UID "\":\"\",\"" LABEL_NAME "\":\"\"}}";
	const char *path = arena_format(&arena, "/commit?pause=1&container=%s&repo=%s", container,
					engine_layers_name(&arena, layers));

	return http_succeeded(
		engine_call((struct http_request){ "POST", path, body, .timeout = ENGINE_SAVING },
			    NULL, problem));
}

bool engine_remove_layers(const char *layers)
{
	OWNED_ARENA struct arena arena = { 0 };
	const char *path = arena_format(&arena, "/images/%s", engine_layers_name(&arena, layers));

	engine_removals++;

	int status = engine_call((struct http_request){ "DELETE", path, .timeout = ENGINE_SLOW },
				 NULL, &(struct problem){ 0 });

	engine_removals--;
	return http_succeeded(status) || status == HTTP_NOT_FOUND;
}

bool engine_list_images(struct arena *arena, listed_images *list, struct problem *problem)
{
	OWNED_JSON json *all = NULL;
	int status = engine_call(ENGINE_GET("/images/json"), &all, problem);

	for (size_t i = 0; i < json_length(all); i++) {
		json *image = json_object_array_get_idx(all, i);
		const strings tags = json_member_texts(arena, image, "RepoTags");

		EACH(tag, tags)
			*PUSH(arena, *list) = (struct listed_image){
				*tag, arena_string(arena, json_member_text(image, "Id")),
				json_member_number(image, "Created"),
				(uint64_t)json_member_number(image, "Size")
			};
	}
	return http_succeeded(status);
}

bool engine_pull_went_through(char *lines, struct problem *problem)
{
	for (const char *line; (line = strsep(&lines, "\n"));) {
		OWNED_JSON json *event = json_parse(line, strlen(line));
		json *detail = json_member(event, "errorDetail", json_type_object);
		const char *error = detail ? json_member_text(detail, "message")
					   : json_member_text(event, "error");

		if (engine_says_disk_is_full(error, problem))
			return false;
		if (detail || *error)
			return problem_fail(
				problem, ERROR_PULL_FAILED,
				"%.600s; check the image's name, or tell the administrator", error);
	}
	return true;
}

bool engine_pull(const char *name, part_reader *on_part, void *context, struct problem *problem)
{
	OWNED_ARENA struct arena arena = { 0 };
	const char *version = strchr(name, '@') ? strchr(name, '@') : strrchr(name, ':');
	/* Always with a tag or digest: without one, the engine pulls every tag. */
	struct http_request request = {
		"POST",
		arena_format(&arena, "/images/create?fromImage=%.*s&tag=%s", (int)(version - name),
			     name, version + 1),
		.timeout = PULL_SILENCE,
		.on_part = on_part,
		.context = context,
	};
	const char *login =
		config_login(&arena, arena_copy(&arena, name, strcspn(name, "/")), problem);
	char *lines;

	if (login && *login)
		request.header = arena_format(&arena, "X-Registry-Auth: %s\r\n", login);

	int status = login ? engine_call_for_lines(&arena, request, &lines, problem) : 0;

	if (http_succeeded(status) && engine_pull_went_through(lines, problem))
		return true;
	return problem_fail(problem,
			    status && !http_succeeded(status) ? ERROR_PULL_FAILED : problem->code,
			    "cannot pull %s: %s", name, problem->message);
}
