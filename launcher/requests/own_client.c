#include "launcher/requests/own_client.h"

#include "launcher/base/background.h"
#include "launcher/base/launcher.h"
#include "launcher/requests/guard_link.h"
#include "launcher/requests/slurm.h"
#include "policy/load/parse.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>

const char *broker_socket(void)
{
	const char *path = launcher_variable("GANGWAY_SOCKET");

	return path ? path : "/run/gangway/broker.sock";
}

const char *broker_variable(void)
{
	char here[PATH_MAX];

	if (*broker_socket() == '/' || !getcwd(here, sizeof here))
		return format("GANGWAY_SOCKET=%s", broker_socket());
	return format("GANGWAY_SOCKET=%s/%s", here, broker_socket());
}

const char *broker_run_path(const char *name)
{
	return format("%s/%s", dirname(arena_string(memory, broker_socket())), name);
}

const char *own_profile(void)
{
	return text_or_empty(launcher_variable("GANGWAY_PROFILE"));
}

struct request request_new(enum operation operation)
{
	struct request request = { operation, "", "", .spec = { own_profile(), "", "", "", "" },
				   .command.workdir = "" };

	if (operation == OP_RUN || operation == OP_START)
		slurm_add_allocation(&request.spec.options);
	return request;
}

/* Of a line of the engine's. */
static const char *progress_words(const char *line)
{
	OWNED_JSON json *event = json_parse(line, strcspn(line, "\r\n"));
	json *bytes = json_member(event, "progressDetail", json_type_object);
	double done = (double)json_member_number(bytes, "current"),
	       total = (double)json_member_number(bytes, "total");

	if (!event)
		return "";
	return format("%.64s %.200s%s", json_member_text(event, "id"),
		      json_member_text(event, "status"),
		      total > 0 ? format(" %.0f%%", 100 * done / total) : "");
}

static void show_progress(void *unused, const char *text)
{
	static bool shown, has_waited;

	(void)unused;
	/* A pull's progress is JSON. Anything else says why the engine takes long. */
	if (text && *text != '{') {
		if (!has_waited)
			text_say("waiting, since %s", text);
		has_waited = true;
		return;
	}
	if ((text || shown) && isatty(STDERR_FILENO)) {
		const char *line = format(
			"\r\033[K%s", text ? format("gangway: pulling: %.60s",
						    printable(launcher_trim(progress_words(text))))
					   : "");

		fd_write_all(STDERR_FILENO, line, strlen(line));
	}
	shown = text != NULL;
}

const struct client *own_client(void)
{
	static struct client client = { .on_progress = show_progress };

	client.arena = memory;
	client.socket = broker_socket();
	return &client;
}

sandbox_infos own_sandboxes(void)
{
	sandbox_infos all = { 0 };
	struct problem problem;

	if (!client_list(own_client(), (struct list_request){ 0 }, &all, &problem))
		die_of(&problem);
	return all;
}

bool sandboxes_stop(struct stop_request request, sandbox_infos *stopped, struct problem *problem)
{
	const size_t before = stopped->n;
	strings notes = { 0 };

	if (!client_stop(own_client(), request, stopped, problem))
		return false;
	for (size_t i = before; i < stopped->n; i++) {
		OWNED_FD int guard = *stopped->v[i].guard ? guard_connect(stopped->v[i].guard) : -1;

		guard_catch_up(guard, &notes);
	}
	EACH(note, notes)
		text_say("%s", *note);
	return true;
}

bool sandbox_stop(const char *name, struct problem *problem)
{
	return sandboxes_stop((struct stop_request){ getuid(), name }, &(sandbox_infos){ 0 },
			      problem);
}

bool launcher_is_outdated(void)
{
	const struct arena lasting = launcher_set_memory_aside();
	struct problem problem = { 0 };
	struct view view;
	bool is_outdated = background_newer_program() &&
			   !client_view(own_client(), "", &view, &problem) &&
			   problem.code == ERROR_BAD_VERSION;

	launcher_restore_memory(lasting);
	return is_outdated;
}

bool profile_offers_network(const struct profile *profile, enum network network)
{
	return strings_have(profile->networks, network_names[network]);
}

const char *profile_way_out(const struct profile *profile)
{
	EACH(name, profile->networks)
		if (!streq(*name, network_names[NETWORK_NONE]))
			return *name;
	return NULL;
}

const char *profile_in_place_of_bridge(const struct profile *profile)
{
	return network_names[profile && profile_offers_network(profile, NETWORK_PROXY) &&
					     !profile_offers_network(profile, NETWORK_BRIDGE)
				     ? NETWORK_PROXY
				     : NETWORK_BRIDGE];
}

bool policy_read(const char *path, struct policy *policy, struct problem *problem)
{
	const char *file = path ? path : broker_run_path("policy.yaml");
	size_t size;
	const char *text = launcher_read_file(file, POLICY_MAX_SIZE, &size);

	if (!text && !path)
		return client_found_no_broker(own_client(), errno, problem);
	if (!text)
		return problem_fail(problem, ERROR_BAD_POLICY,
				    "cannot read %s: %s; give a file of at most 4 MiB", file,
				    strerror(errno));
	return policy_parse(memory, file, text, size, policy, problem);
}
