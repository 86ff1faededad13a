/* A new container, with its command held back. */
#include "common/directory.h"
#include "common/path.h"
#include "launcher/api/cleaner.h"
#include "launcher/api/handlers.h"
#include "launcher/api/settings.h"
#include "launcher/requests/images.h"
#include "launcher/streams/signals.h"
#include "policy/path_pattern.h"

/* The answer that makes a client pull. Any other reason is left to the broker, for its record. */
static struct image_facts find_image(const char *name, const struct view *view)
{
	const struct image_request request =
		own_image_prefer((struct image_request){ own_profile(), name }, view);
	struct image_facts image = { 0 };
	struct problem problem;

	if (strstr(name, "moby/buildkit"))
		docker_refuse("a builder in a container", NO_BUILDKIT);
	if ((request.base || image_is_allowed(name, docker_profile(view)->images)) &&
	    !image_ask(request, false, &image, &problem) && problem.code == ERROR_IMAGE_MISSING)
		die(ERROR_IMAGE_MISSING, "No such image: %.300s; pull or build it", name);
	return image;
}

static void publish_all(struct docker_run *run, const struct image_facts *image)
{
	strings ports = template_keys(
		json_member(json_member(image->description, "Config", json_type_object),
			    "ExposedPorts", json_type_object));

	EACH(port, run->extras.exposed)
		strings_add_once(memory, &ports, *port);
	EACH(port, ports) {
		bool is_published = false;

		EACH(route, run->request.spec.options.ports)
			is_published |= streq(*port, format("%u/tcp", route->port));
		if (strchr(*port, '/') && !text_ends_with(*port, "/tcp"))
			docker_narrowed(
				&run->request.spec,
				format("%.32s left out, since only TCP is published", *port));
		else if (!is_published)
			docker_run_take(run, "publish", *port);
	}
}

/* To Docker, a name with no '=' takes the image's variable away. */
static void name_what_stays_set(struct docker_run *run, const struct image_facts *image)
{
	EACH(variable, run->env.given)
		EACH(entry, image->info.env)
			if (!variable->value && text_after(*entry, format("%s=", variable->name)))
				docker_narrowed(&run->request.spec,
						format("%.128s keeps the image's value; give it an "
						       "empty one",
						       variable->name));
}

/* As Docker does, but as the caller, and only where the profile could mount it. */
static void make_sources(strings paths, const struct view *view)
{
	EACH(path, paths)
		EACH(rule, docker_profile(view)->mounts)
			if (path_is_canonical(*path) &&
			    path_relation(*path, rule->path, &view->caller) == PATH_BELOW &&
			    access(*path, F_OK) < 0)
				directory_make(*path, 0755);
}

static _Noreturn void answer_created(const char *id)
{
	json *object = json_object_new_object();

	json_add_text(object, "Id", id);
	json_add_texts(object, "Warnings", answer_take_said());
	answer_json(MHD_HTTP_CREATED, object);
}

void api_create(const struct api_call *call)
{
	const char *name = call_text(call, "name") + (*call_text(call, "name") == '/');
	json *body = call_body();
	struct problem problem;
	struct view view;

	if (cleaner_is_image(json_member_text(body, "Image")))
		answer_created(cleaner_start(name, body));

	struct api_settings settings = settings_read(body);
	struct docker_run *run = &settings.run;
	const containers all = api_all_containers();

	docker_check_platform(call_text(call, "platform"));
	container_check_name(all, name);
	extras_tidy(all);
	if (!client_view(own_client(), "", &view, &problem))
		die_of(&problem);
	run->request.name = name;
	run->request.spec.image = api_image_name(run->request.spec.image);

	const struct image_facts image = find_image(run->request.spec.image, &view);

	if (settings.keeps_images_command)
		run->request.command.argv = image.info.cmd;
	name_what_stays_set(run, &image);
	if (settings.publishes_all)
		publish_all(run, &image);
	if (!run->removes && !docker_profile(&view)->stopped.count)
		docker_narrowed(&run->request.spec,
				"AutoRemove to true, since the profile has no 'stopped'");
	make_sources(settings.sources_to_make, &view);
	terminal_elsewhere = &settings.console;

	const struct outcome outcome = container_make(run, true);

	EACH(note, outcome.notes)
		text_say("%s", *note);
	answer_created(container_id_of(&outcome.sandbox));
}
