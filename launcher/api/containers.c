/* Listing and inspecting containers, and what changes their state. */
#include "launcher/api/cleaner.h"
#include "launcher/api/handlers.h"
#include "launcher/docker/description.h"
#include "launcher/docker/keyring.h"
#include "launcher/docker/objects.h"

#include <errno.h>

containers api_all_containers(void)
{
	containers all = cleaners_list();
	const containers real = own_containers();

	EACH(container, real)
		*PUSH(memory, all) = *container;
	return all;
}

static const struct container *needed(const struct container *container, const char *name)
{
	if (container || (container = container_named(cleaners_list(), name)))
		return container;

	const char *why = client_ending(own_client(), name).why;

	die(ERROR_NO_SUCH_SANDBOX, "No such container: %.128s%s%s", name, *why ? "; " : "", why);
}

const struct container *api_container_briefly(const char *name)
{
	return needed(container_to_end(name), name);
}

const struct container *api_container_named(const char *name)
{
	return needed(container_named(own_containers(), name), name);
}

static bool is_running(const struct container *container)
{
	return container_is_live(container) && container->state != CONTAINER_CREATED;
}

void api_need_running(const struct container *container)
{
	if (!is_running(container))
		answer_refuse(MHD_HTTP_CONFLICT, ERROR_NO_SUCH_SANDBOX,
			      "Container %s is not running; start it", container->id);
}

static void add_summary(json *list, const struct container *container, resources networks)
{
	const struct sandbox_info *info = &container->info;
	const routes published = is_running(container) ? info->spec.options.ports : (routes){ 0 };
	const struct command command = container_command(container);
	json *object = json_add_object(list, NULL), *ports = json_add_array(object, "Ports");

	json_add_text(object, "Id", container->id);
	json_add_text(json_add_array(object, "Names"), NULL, format("/%s", info->name));
	json_add_text(object, "Image", info->spec.image);
	json_add_text(object, "ImageID", info->image_id);
	json_add_text(object, "Command",
		      launcher_trim(format("%s %s", text_or_empty(command.entrypoint),
					   strings_join(memory, command.argv, " "))));
	json_add_number(object, "Created", (uint64_t)(container->created / SECOND));
	json_add(object, "Labels", container_labels(info));
	json_add_text(object, "State", container_state_names[container->state]);
	json_add_text(object, "Status", container_status(container));
	json_add_text(json_add_object(object, "HostConfig"), "NetworkMode",
		      container_network_mode(&info->spec));
	container_add_networks(json_add_object(object, "NetworkSettings"), container, networks);
	container_add_mounts(json_add_array(object, "Mounts"), &info->spec);
	EACH(route, published) {
		if (route->path)
			continue;

		json *port = json_add_object(ports, NULL);

		json_add_text(port, "IP", "127.0.0.1");
		json_add_number(port, "PrivatePort", route->port);
		json_add_number(port, "PublicPort", route->local);
		json_add_text(port, "Type", "tcp");
	}
}

void api_containers(const struct api_call *call)
{
	const containers chosen =
		containers_filtered(api_all_containers(), call_filters(call),
				    call_flag(call, "all"), call_count(call, "limit"));
	const resources networks = chosen.n ? own_resources(RESOURCE_NETWORK) : (resources){ 0 };
	json *list = json_object_new_array();

	EACH(container, chosen)
		add_summary(list, container, networks);
	answer_json(MHD_HTTP_OK, list);
}

void api_container(const struct api_call *call)
{
	answer_json(MHD_HTTP_OK, container_object(api_container_named(call->name)));
}

/* Docker's program finds its exit status by the first words. */
static _Noreturn void conclude_start(const struct outcome *outcome)
{
	const struct exit_report *report = &outcome->report;
	const char *first = report->failure != SPAWN_EXEC ? "the container did not start"
			    : report->error == ENOENT	  ? "executable file not found"
							  : "permission denied";

	if (report->failure)
		answer_words(MHD_HTTP_BAD_REQUEST,
			     format("%s: %s", first,
				    printable(strings_join(memory, outcome_remarks(outcome, true),
							   "; "))));
	answer_status(MHD_HTTP_NO_CONTENT);
}

static const char *transient;
static void (*answer_failure)(const struct problem *problem);

/* docker-py asks for a container's logs and settings only after it has started it. */
static void tell_of_start(const char *data, size_t size)
{
	(void)data, (void)size;
	take_failure = answer_failure;
	answer_ahead(MHD_HTTP_NO_CONTENT);
}

/* One with AutoRemove goes if it cannot start, and Docker's program waits for that. */
static void remove_unstarted(const struct problem *problem)
{
	(void)!sandbox_stop(transient, &(struct problem){ 0 });
	answer_failure(problem);
}

void api_start(const struct api_call *call)
{
	const struct container *container = api_container_named(call->name);

	/* A cleaner runs from its creation. */
	if (is_running(container))
		answer_status(container_is_cleaner(container) ? MHD_HTTP_NO_CONTENT
							      : MHD_HTTP_NOT_MODIFIED);
	container_on_patient_start = tell_of_start;
	transient = container->id;
	answer_failure = take_failure;
	if (!container->kept)
		take_failure = remove_unstarted;

	const struct outcome outcome = container_start(container);

	conclude_start(&outcome);
}

static uint64_t grace_of(const struct api_call *call, const struct container *container)
{
	if (*call_text(call, "signal"))
		docker_refuse("a signal with a stop",
			      "send it with kill, or give StopSignal when the container is made");
	return container_grace(container, *call_text(call, "t") ? call_text(call, "t") : NULL);
}

void api_stop(const struct api_call *call)
{
	const struct container *container = api_container_briefly(call->name);

	if (!is_running(container))
		answer_status(MHD_HTTP_NOT_MODIFIED);
	if (!cleaner_end(container))
		container_end(container, grace_of(call, container));
	answer_status(MHD_HTTP_NO_CONTENT);
}

/*
 * In a new sandbox, as clients expect a new start time; but never one that could not start again.
 */
void api_restart(const struct api_call *call)
{
	const struct container *container = api_container_named(call->name);
	const uint64_t grace = grace_of(call, container);
	struct outcome outcome;

	if (is_running(container) &&
	    !(container->kept && description_is_whole(container->kept->container.description,
						      keyring_load(container->id)))) {
		if (!builtin_run(container->id,
				 WORDS(BUILTIN_RESTART, MAIN_JOB, format("%ju", (uintmax_t)grace)),
				 NULL, &outcome))
			die_of(&outcome.problem);
		conclude_start(&outcome);
	}
	if (is_running(container)) {
		container_end(container, grace);
		container = api_container_named(container->id);
	}
	outcome = container_start(container);
	conclude_start(&outcome);
}

void api_kill(const struct api_call *call)
{
	const struct container *container = api_container_briefly(call->name);
	const char *signal =
		signal_number(*call_text(call, "signal") ? call_text(call, "signal") : "KILL");

	api_need_running(container);
	if (!cleaner_end(container) && !container_signal(container->id, signal))
		api_need_running(&(struct container){ container->id, CONTAINER_EXITED });
	answer_status(MHD_HTTP_NO_CONTENT);
}

void api_rename(const struct api_call *call)
{
	container_rename(api_all_containers(), api_container_named(call->name),
			 call_text(call, "name"));
	answer_status(MHD_HTTP_NO_CONTENT);
}

void api_remove(const struct api_call *call)
{
	const struct container *container = api_container_briefly(call->name);

	if (call_flag(call, "link"))
		docker_refuse("the removal of a link", "disconnect the container from its network");
	if (cleaner_end(container) ||
	    container_remove(container, call_flag(call, "force"), call_flag(call, "v")))
		answer_status(MHD_HTTP_NO_CONTENT);
}

void api_prune_containers(const struct api_call *call)
{
	api_prune(call, RESOURCE_CONTAINER);
}
