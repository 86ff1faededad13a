/* docker events. The broker tells each change, and this puts it in Docker's words. */
#include "launcher/docker/docker.h"
#include "launcher/docker/extras.h"
#include "launcher/options/supervision.h"

#include <poll.h>
#include <stdio.h>

struct seen {
	char id[CONTAINER_ID_SIZE]; /* empty in a free place */
	bool has_started;
	struct main_state state;
};

struct watch {
	strings filters;
	void (*tell)(json *event);
	int64_t began;
	struct arena arena;
	LIST(struct seen) seen;
};

static const char *const filter_keys[] = {
	"label=", "event=", "type=", "container=", "image=", NULL
};

struct event {
	const struct sandbox_info *info;
	const char *action;
};

static bool meets(const void *context, size_t kind, const char *value)
{
	const struct event *event = context;
	const struct sandbox_info *info = event->info;

	return kind == 0   ? container_has_label(info, value)
	       : kind == 1 ? streq(value, event->action) ||
				     text_after(event->action, format("%s:", value))
	       : kind == 2 ? streq(value, "container")
	       : kind == 3 ? streq(value, info->name) ||
				     (*value && text_after(container_id_of(info), value))
			   : streq(value, info->spec.image);
}

static void tell(const struct watch *watch, const struct sandbox_change *change, const char *action)
{
	const struct sandbox_info *info = &change->sandbox;

	if (!filters_pass(watch->filters, filter_keys, meets, &(struct event){ info, action }))
		return;

	OWNED_JSON json *event = json_object_new_object();
	int64_t now = clock_wall();

	json_add_text(event, "status", action);
	json_add_text(event, "id", container_id_of(info));
	json_add_text(event, "from", info->spec.image);
	json_add_text(event, "Type", "container");
	json_add_text(event, "Action", action);

	json *actor = json_add_object(event, "Actor");

	json_add_text(actor, "ID", container_id_of(info));

	json *attributes = json_add(actor, "Attributes", container_labels(info));

	if (streq(action, "die"))
		json_add_text(attributes, "exitCode",
			      format("%u", change->has_status ? change->status : STATUS_UNKNOWN));
	json_add_text(attributes, "image", info->spec.image);
	json_add_text(attributes, "name", info->name);
	json_add_text(event, "scope", "local");
	json_add_number(event, "time", (uint64_t)(now / SECOND));
	json_add_number(event, "timeNano", (uint64_t)now * 1000000);
	watch->tell(event);
}

static struct seen *find(const struct watch *watch, const char *id)
{
	EACH(seen, watch->seen)
		if (streq(seen->id, id))
			return seen;
	return NULL;
}

static struct seen *add(struct watch *watch, const char *id)
{
	struct seen *place = find(watch, "");

	if (!place)
		place = PUSH(&watch->arena, watch->seen);
	*place = (struct seen){ 0 };
	snprintf(place->id, sizeof place->id, "%s", id);
	return place;
}

/* The guest may tell of an end and of the next start at once. */
static void take_state(const struct watch *watch, struct seen *seen, struct sandbox_change change)
{
	const struct main_state was = seen->state, is = change.sandbox.main_state;
	const bool has_ended = is.ends != was.ends;
	const bool is_by_hand = has_ended && is.restarts == was.restarts && !was.is_pausing;

	seen->state = is;
	change.has_status = true;
	change.status = is.status;
	if (is_by_hand)
		tell(watch, &change, "stop");
	if (has_ended)
		tell(watch, &change, "die");
	if ((has_ended || was.is_pausing) && !is.is_pausing)
		tell(watch, &change, "start");
	if (is_by_hand)
		tell(watch, &change, "restart");
	if (is.health != was.health && is.health > HEALTH_STARTING)
		tell(watch, &change, format("health_status: %s", health_names[is.health]));
}

static void take_end(const struct watch *watch, struct seen *seen,
		     const struct sandbox_change *change)
{
	if (seen->has_started && change->was_stopped)
		tell(watch, change, "stop");
	if (seen->has_started && !seen->state.is_pausing)
		tell(watch, change, "die");
	if (!change->sandbox.spec.options.kept)
		tell(watch, change, "destroy");
	*seen->id = 0;
}

static void take(struct watch *watch, const struct sandbox_change *change)
{
	const struct sandbox_info *info = &change->sandbox;
	struct seen *seen = find(watch, info->id);
	const bool is_news = change->kind != CHANGE_EXISTS || info->created >= watch->began;

	if (info->spec.options.parent)
		return;
	if (change->kind == CHANGE_REMOVED)
		tell(watch, change, "destroy");
	if (change->kind == CHANGE_GONE && seen)
		take_end(watch, seen, change);
	if (change->kind == CHANGE_REMOVED || change->kind == CHANGE_GONE || sandbox_is_visit(info))
		return;
	if (!seen && is_news && info->spec.options.kept_use == KEPT_FIRST_RUN)
		tell(watch, change, "create");
	if (!seen) {
		seen = add(watch, info->id);
		seen->state = info->main_state;
	}
	if (change->kind == CHANGE_STATE)
		take_state(watch, seen, *change);
	if (seen->has_started || created_is_held(&info->spec.options))
		return;
	seen->has_started = true;
	if (is_news)
		tell(watch, change, "start");
}

void events_follow(strings filters, void (*begun)(void), void (*teller)(json *event))
{
	struct watch watch = { filters, teller, clock_wall() };
	struct problem problem;

	filters_check(filters, filter_keys, "filter by event, type, container, image or label");

	OWNED_FD int connection = client_watch(own_client(), &problem);
	/* A reader that has gone shows as an error on stdout. */
	struct pollfd watched[] = { { STDOUT_FILENO }, { connection, POLLIN } };

	if (connection < 0)
		die_of(&problem);
	if (begun)
		begun();
	while (poll(watched, ARRAY_LEN(watched), -1) < 0 || !watched[0].revents) {
		const struct arena lasting = launcher_set_memory_aside();
		struct sandbox_change change;

		if (!client_next_change(own_client(), connection, &change, &problem))
			die_of(&problem);
		if (extras_have_names() && extras_read(container_id_of(&change.sandbox)).name)
			change.sandbox.name = extras_read(container_id_of(&change.sandbox)).name;
		take(&watch, &change);
		fflush(stdout);
		launcher_restore_memory(lasting);
	}
	arena_free(&watch.arena);
}

static const char *template;

static void print_as_line(json *event)
{
	json *attributes = json_member(json_member(event, "Actor", json_type_object), "Attributes",
				       json_type_object);
	const strings keys = template_keys(attributes);

	EACH(key, keys)
		*key = format("%s=%s", *key, json_member_text(attributes, *key));
	puts(printable(format("%s container %s %s (%s)",
			      docker_time(json_member_number(event, "timeNano") / 1000000),
			      json_member_text(event, "Action"), json_member_text(event, "id"),
			      strings_join(memory, keys, ", "))));
}

/* A template names the fields as Go does, and JSON as the API does. */
static void print_by_template(json *event)
{
	static const struct pair spellings[] = {
		{ "Status", "status" }, { "From", "from" }, { "ID", "id" },
		{ "Scope", "scope" },	{ "Time", "time" }, { "TimeNano", "timeNano" }
	};

	for (size_t i = 0; i < ARRAY_LEN(spellings) && !strstr(template, "json"); i++)
		json_add(event, spellings[i].name,
			 json_object_get(json_object_object_get(event, spellings[i].value)));
	template_print(template, event);
}

int docker_events(struct args *args)
{
	strings filters = { 0 };

	while (args_at_option(args))
		if (!args_list(args, "filter", 'f', &filters) &&
		    !args_text(args, "format", 0, &template))
			docker_reject(args);
	args_expect(args, 0, 0, "");
	events_follow(filters, NULL, template ? print_by_template : print_as_line);
	return 0;
}
