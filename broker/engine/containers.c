/*
 * Starting, inspecting, listing and removing containers, and their network, for the sandboxes'
 * threads. Other containers share the engine, and labels can be copied, so each is checked to be
 * ours.
 */
#include "broker/engine/engine.h"
#include "broker/host/host.h"
#include "common/hash.h"
#include "common/threads.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>

#define ICC_OPTION "com.docker.network.bridge.enable_icc"

#define REMOVAL_ATTEMPTS 40
#define ATTEMPTS_AFTER_AN_ERROR 3
#define REMOVAL_PAUSE 50
#define EXIT_TIMEOUT (10 * SECOND) /* a busy engine takes seconds to notice an exit */
#define JUST_NOW (3 * SECOND)
#define EVENT_LAG SECOND /* the engine may hear of a memory kill only after the exit */

const char *engine_container_name(struct arena *arena, const char *short_id)
{
	return arena_format(arena, "gangway-%s-%s", host.id, short_id);
}

static int call_on(const char *method, const char *container, const char *action, int64_t timeout,
		   json **answer, struct problem *problem)
{
	OWNED_ARENA struct arena arena = { 0 };

	return engine_call(
		(struct http_request){ method,
				       arena_format(&arena, "/containers/%s%s", container, action),
				       .timeout = timeout },
		answer, problem);
}

bool engine_act(const char *container, const char *action, struct problem *problem)
{
	return http_succeeded(call_on("POST", container, action, ENGINE_SLOW, NULL, problem));
}

bool engine_state(struct arena *arena, const char *container, struct container_state *state,
		  struct problem *problem)
{
	OWNED_JSON json *answer = NULL;
	int status = call_on("GET", container, "/json", ENGINE_QUICK, &answer, problem);
	json *said = json_member(answer, "State", json_type_object);
	json *root = json_member(json_member(answer, "GraphDriver", json_type_object), "Data",
				 json_type_object);
	char *layers = arena_string(arena, json_member_text(root, "LowerDir"));

	*state = (struct container_state){ answer != NULL,
					   .changes = arena_string(
						   arena, json_member_text(root, "UpperDir")) };
	while (layers && *layers)
		strings_add(arena, &state->layers, strsep(&layers, ":"));
	if (json_member_bool(said, "Running"))
		state->pid = (uint32_t)json_member_number(said, "Pid");
	return http_succeeded(status) || status == HTTP_NOT_FOUND;
}

int64_t engine_wait(const char *container, int64_t timeout)
{
	OWNED_JSON json *answer = NULL;

	call_on("POST", container, "/wait", timeout, &answer, &(struct problem){ 0 });
	return json_member_number(answer, "StatusCode");
}

/* How often these events say that memory ran out, or 0 if someone had the engine kill it. */
static uint32_t count_memory_kills(char *events)
{
	uint32_t count = 0;

	for (const char *line; (line = strsep(&events, "\n"));) {
		OWNED_JSON json *event = json_parse(line, strlen(line));

		if (streq(json_member_text(event, "Action"), "kill"))
			return 0;
		count += streq(json_member_text(event, "Action"), "oom");
	}
	return count;
}

/* The engine's own OOMKilled stays set after any command's kill, so we ask what just happened. */
bool engine_killed_for_memory(const char *container, int64_t last_survived)
{
	OWNED_ARENA struct arena arena = { 0 };
	char *events;
	int64_t since = clock_wall() - JUST_NOW;

	if (engine_wait(container, EXIT_TIMEOUT) != STATUS_SIGNALLED + SIGKILL)
		return false;

	int64_t until = clock_wall() + EVENT_LAG;
	/* The filter is {"container":["ID"]}. */
	const char *path = arena_format(&arena,
					"/events?since=%" PRId64 ".%03d&until=%" PRId64 ".%03d"
					"&filters=%%7B%%22container%%22:%%5B%%22%s%%22%%5D%%7D",
					since / SECOND, (int)(since % SECOND), until / SECOND,
					(int)(until % SECOND), container);

	return http_succeeded(engine_call_for_lines(&arena, ENGINE_GET(path), &events,
						    &(struct problem){ 0 })) &&
	       count_memory_kills(events) > (last_survived >= since ? 1u : 0u);
}

bool engine_remove(const char *container)
{
	struct problem ignored;

	/* The engine objects while the container is exiting, or someone else is removing it. */
	for (int attempt = 0; attempt < REMOVAL_ATTEMPTS; attempt++) {
		int status = call_on("DELETE", container, "?force=1&v=1", MINUTE, NULL, &ignored);

		if (status != HTTP_CONFLICT &&
		    (status != HTTP_SERVER_ERROR || attempt >= ATTEMPTS_AFTER_AN_ERROR))
			return http_succeeded(status) || status == HTTP_NOT_FOUND;
		poll(NULL, 0, REMOVAL_PAUSE);
	}
	return false;
}

static void add_if_ours(struct arena *arena, json *container, listed_containers *ours)
{
	json *labels = json_member(container, "Labels", json_type_object);
	const strings names = json_member_texts(arena, container, "Names");
	const char *short_id = json_member_text(labels, LABEL_SANDBOX),
		   *id = json_member_text(container, "Id");

	/* An image committed from a sandbox passes our labels on, so the name must fit too. */
	if (!hash_digits_valid(id) || !text_made_of(short_id, HEX_DIGITS) || names.n != 1 ||
	    !streq(names.v[0], arena_format(arena, "/%s", engine_container_name(arena, short_id))))
		return;
	*PUSH(arena, *ours) = (struct listed_container){
		arena_string(arena, id),
		!streq(json_member_text(container, "State"), "created"),
		{ arena_string(arena, short_id),
		  arena_string(arena, json_member_text(labels, LABEL_NAME)),
		  .image = arena_string(arena, json_member_text(container, "Image")),
		  .owner = { (uint32_t)strtoul(json_member_text(labels, LABEL_UID), NULL, 10),
			     .name = "" } }
	};
}

bool engine_list(struct arena *arena, listed_containers *containers)
{
	/* The filter is {"label":["LABEL_BROKER=ID"]}. */
	const char *path = arena_format(
		arena,
		"/containers/json?all=1&filters=%%7B%%22label%%22:%%5B%%22" LABEL_BROKER
		"=%s%%22%%5D%%7D",
		host.id);
	OWNED_JSON json *all = NULL;
	int status = engine_call(ENGINE_GET(path), &all, &(struct problem){ 0 });

	for (size_t i = 0; i < json_length(all); i++)
		add_if_ours(arena, json_object_array_get_idx(all, i), containers);
	return http_succeeded(status);
}

/* Whoever made it, a network with our name must keep its containers apart. */
static bool keeps_containers_apart(json *network, const char *name, struct problem *problem)
{
	return (streq(json_member_text(network, "Driver"), "bridge") &&
		streq(json_member_text(json_member(network, "Options", json_type_object),
				       ICC_OPTION),
		      "false")) ||
	       problem_fail(problem, ERROR_ENGINE_ERROR,
			    "the network %s lets containers reach each other; ask the "
			    "administrator to remove it",
			    name);
}

static const char *gateway_of(json *network)
{
	json *ranges = json_member(json_member(network, "IPAM", json_type_object), "Config",
				   json_type_array);

	return json_length(ranges)
		       ? json_member_text(json_object_array_get_idx(ranges, 0), "Gateway")
		       : "";
}

/* The broker's id is hex digits. */
static bool create_network(struct arena *arena, const char *name, struct problem *problem)
{
	const char *body =
		arena_format(arena,
			     "{\"Name\":\"%s\",\"Driver\":\"bridge\",\"CheckDuplicate\":true,"
			     "\"Options\":{\"" ICC_OPTION "\":\"false\"},"
			     "\"Labels\":{\"" LABEL_BROKER "\":\"%s\"}}",
			     name, host.id);

	return http_succeeded(engine_call(
		(struct http_request){ "POST", "/networks/create", body, .timeout = ENGINE_QUICK },
		NULL, problem));
}

const char *engine_network(struct arena *arena, const char **gateway, struct problem *problem)
{
	/* Before Docker 25, two requests that race make two networks of one name. */
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	const char *name = arena_format(arena, "gangway-%s", host.id);
	const struct http_request inspect = ENGINE_GET(arena_format(arena, "/networks/%s", name));
	OWNED_JSON json *network = NULL;
	int status = engine_call(inspect, &network, problem);

	if (status == HTTP_NOT_FOUND) {
		HOLD(&mutex);
		if ((status = engine_call(inspect, &network, problem)) == HTTP_NOT_FOUND &&
		    create_network(arena, name, problem))
			status = engine_call(inspect, &network, problem);
	}
	*gateway = arena_string(arena, gateway_of(network));
	return http_succeeded(status) && keeps_containers_apart(network, name, problem) ? name
											: NULL;
}
