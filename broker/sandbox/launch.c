/*
 * The steps of a launch, on the thread of the request, which owns the sandbox until it is ready.
 * The policy has judged all that the caller sent. What the engine and the image say is checked
 * here.
 */
#include "broker/sandbox/launch.h"

#include "broker/clients/accounts.h"
#include "broker/clients/mounter.h"
#include "broker/clients/networks.h"
#include "broker/engine/create.h"
#include "broker/host/host.h"
#include "broker/sandbox/children.h"
#include "broker/sandbox/guest_link.h"
#include "broker/sandbox/kept.h"
#include "broker/sandbox/lease.h"
#include "broker/sandbox/members.h"
#include "broker/sandbox/mounts.h"
#include "broker/sandbox/owners.h"
#include "broker/sandbox/persist.h"
#include "broker/sandbox/proxy_link.h"
#include "broker/sandbox/root.h"
#include "broker/sandbox/share.h"
#include "broker/sandbox/utility.h"
#include "broker/sandbox/volumes.h"
#include "broker/sandbox/watcher.h"
#include "broker/state/policy_in_force.h"
#include "broker/state/run_files.h"
#include "broker/state/states.h"

#include "common/prompt.h"
#include "ipc/handover.h"

#include <sodium.h>

#define ID_BYTES 32
#define ENDED_AS_IT_STARTED                                                                        \
	"the sandbox ended as it started; try again with more memory, or tell the administrator"

int launch_mounter(struct launch *launch)
{
	if (launch->mounter < 0)
		launch->mounter = mounter_connect();
	return launch->mounter;
}

static bool check_proxy(struct launch *launch)
{
	if (launch->decision->spec.network != NETWORK_PROXY)
		return true;

	OWNED_FD int proxy = socket_connect(PROXY_SOCKET, clock_after(SECOND));

	return proxy >= 0 || problem_fail(launch->problem, ERROR_PROXY_UNAVAILABLE, NO_PROXY);
}

static bool check_api(struct launch *launch)
{
	return !launch->decision->spec.options.docker_socket || *host.api_directory ||
	       problem_fail(launch->problem, ERROR_DOCKER_NOT_ALLOWED,
			    "the broker started without " GUEST_API_PROGRAM
			    "; ask the administrator to see its journal");
}

static bool check_engine(struct launch *launch)
{
	return engine_describe(&launch->engine, launch->problem);
}

/* The ids that its processes will have on the host, if the host can keep them harmless. */
static bool choose_host_ids(struct launch *launch)
{
	struct sandbox_process *process = &launch->sandbox->process;

	switch (launch->decision->spec.identity) {
	case IDENTITY_CALLER:
		process->host_uid = launch->caller->uid;
		process->host_gid = launch->caller->gid;
		return true;
	case IDENTITY_ROOT:
	case IDENTITY_IMAGE:
		process->host_uid = launch->engine.remapped_uid;
		process->host_gid = launch->engine.remapped_gid;
		return root_available(launch_mounter(launch), &launch->engine, launch->problem);
	}
	return false;
}

static void add_names(struct arena *arena, variables *names, variables judged)
{
	EACH(variable, judged) {
		bool known = !variable->value;

		EACH(other, *names)
			known = known || streq(other->name, variable->name);
		if (!known)
			*PUSH(arena, *names) =
				(struct variable){ variable->name, NULL, variable->source,
						   variable->kind };
	}
}

struct sandbox_info launch_describe(const struct launch *launch, const char *id)
{
	const struct decision *decision = launch->decision;
	const struct request *request = launch->request;
	struct sandbox_info info = {
		.id = id,
		.name = *request->name
				? request->name
				: arena_copy(launch->arena, id, strnlen(id, SHORT_ID_LENGTH)),
		.context = request->context,
		.image = decision->image,
		.image_id = launch->image->id,
		.image_user = launch->image->user,
		.home = decision->home,
		.owner = *launch->caller,
		.spec = decision->spec,
		.created = clock_wall(),
		.once = request->operation == OP_RUN,
		.guard = request->protection.guard ? request->protection.guard : "",
		.gateway = launch->gateway,
	};

	if (!*info.spec.workdir)
		info.spec.workdir = launch->image->workdir;
	/* Names only, so that a reload which takes one off the list stops the sandbox. */
	info.spec.env = (variables){ 0 };
	add_names(launch->arena, &info.spec.env, decision->spec.env);
	add_names(launch->arena, &info.spec.env, decision->command.env);
	return info;
}

/* The engine would write /etc/hosts on `bridge`, but it must come to have a network's members. */
static bool find_gateway(struct launch *launch)
{
	return launch->decision->spec.network != NETWORK_BRIDGE ||
	       !launch->decision->profile->own_networks ||
	       engine_network(launch->arena, &launch->gateway, launch->problem);
}

/* It outlives the request, so it is built from a copy. */
static bool make_sandbox(struct launch *launch)
{
	struct membership membership = { *launch->caller };
	uint8_t random[ID_BYTES];
	char id[2 * ID_BYTES + 1];
	struct arena own = { 0 };

	/* For the sandbox's /etc/group. */
	if (launch->decision->spec.identity == IDENTITY_CALLER)
		accounts_name_all(launch->arena, &membership.owner);
	*launch->caller = membership.owner;
	/* So that a later roll call can tell what has changed. */
	accounts_membership(launch->arena, &membership);
	randombytes_buf(random, sizeof random);
	launch->info =
		launch_describe(launch, sodium_bin2hex(id, sizeof id, random, sizeof random));
	launch->info.membership = membership.known;
	launch->info = sandbox_copy_info(&own, &launch->info);

	const char *spare_key = launch->spare_key ? arena_string(&own, launch->spare_key) : NULL;

	launch->sandbox = sandbox_new(&own, &launch->info, SANDBOX_STARTING);
	launch->sandbox->spare_key = spare_key;
	return true;
}

static bool remember_credentials(struct launch *launch)
{
	sandbox_remember_credentials(launch->sandbox, launch->decision->spec.env);
	sandbox_remember_credentials(launch->sandbox, launch->decision->command.env);
	sandbox_remember_credentials(launch->sandbox, launch->decision->file_secrets);
	sandbox_describe(launch->sandbox, &launch->info);
	return true;
}

/* The lock is kept only while a volume is still to be filled. */
static bool prepare_resources(struct launch *launch)
{
	if (!spec_has_resources(&launch->info.spec))
		return true;

	bool ok = holdings_open(&launch->holdings, launch->caller->uid, launch->problem) &&
		  members_prepare(launch) && kept_prepare(launch) && volumes_prepare(launch);

	if (!launch->unfilled.n)
		holdings_close(&launch->holdings);
	return ok;
}

static bool create_container(struct launch *launch)
{
	struct sandbox *sandbox = launch->sandbox;
	const struct container_plan plan = { &launch->info,   sandbox->short_id,
					     &launch->engine, &launch->layout,
					     launch->binds,   launch->image->layers };
	bool ok = (!launch->info.spec.options.docker_socket ||
		   guest_dir_make_api(sandbox->short_id, launch->problem)) &&
		  engine_create(launch->arena, &plan, sandbox->process.container,
				&launch->info.disk_enforced, launch->problem);

	launch->info.disk_enforced |= launch->info.spec.options.kept != NULL; /* by its own disk */
	sandbox->disk_enforced = launch->info.disk_enforced;
	return ok;
}

/* The engine and the disk take long enough for a stop, a reload or the caller's end to come. */
static bool check_still_wanted(struct launch *launch)
{
	share_check_allocation(launch->sandbox);
	children_check_parent(launch->sandbox);
	if (launch->sandbox->ending)
		return problem_fail(launch->problem, ERROR_SANDBOX_ENDED,
				    "the sandbox was stopped while it started; start it again");
	if (!watcher_judge(launch->sandbox, &launch->decision->command, launch->problem))
		return false;
	return fd_wait(launch->caller_fd, 0, 0) < 0 ||
	       problem_fail(launch->problem, ERROR_CALLER_GONE, "the caller went away");
}

/* A reload ends the spares that are in the table, and this one may have entered just after. */
static bool check_spare_wanted(struct launch *launch)
{
	OWNED_POLICY struct policy_in_force *now = policy_hold();

	return (!launch->sandbox->ending && streq(now->policy.hash, launch->policy->hash)) ||
	       problem_fail(launch->problem, ERROR_QUOTA_EXCEEDED, "the spare is not wanted now");
}

/* So that a broker which dies after the record still finds the sandbox, and records its end. */
static bool persist_as_half_made(struct launch *launch)
{
	return persist_write(launch->sandbox, false, launch->problem);
}

static bool record_request(struct launch *launch)
{
	launch->sandbox->on_record = launch->record(launch, RECORD_NONE);
	return launch->sandbox->on_record;
}

/* A spare gets no state file. Its marker tells a later broker that the container was no sandbox. */
static bool record_spare(struct launch *launch)
{
	states_mark(launch->sandbox->short_id);
	return launch->record(launch, RECORD_NONE);
}

static bool start_container(struct launch *launch)
{
	struct sandbox_process *process = &launch->sandbox->process;
	const bool gets_new_root = launch->info.spec.options.kept || owners_are_shifted(launch);
	struct container_state state;

	/*
	 * The guest does nothing until it finds the listener, and by then must have its real root.
	 */
	if (!gets_new_root)
		launch->listener = guest_listen(launch->sandbox);
	if (!engine_act(process->container, "/start", launch->problem) ||
	    !engine_state(launch->arena, process->container, &state, launch->problem))
		return false;
	process->init_pid = state.pid;
	guest_pin(launch->sandbox);
	if (!state.pid)
		return problem_fail(launch->problem, ERROR_GUEST_FAILED, ENDED_AS_IT_STARTED);
	if (!owners_unshift(launch, &state) || !kept_attach(launch))
		return false;
	if (gets_new_root)
		launch->listener = guest_listen(launch->sandbox);
	return true;
}

/* The guest has run nothing yet, so what it says of the engine's data can be believed. */
static bool greet_guest(struct launch *launch)
{
	struct hello hello;

	if (!guest_accept(launch->sandbox, launch->listener, launch->arena, &hello,
			  launch->problem))
		return false;
	if (hello.version != GUEST_VERSION)
		return problem_fail(launch->problem, ERROR_GUEST_OUTDATED,
				    "gangway-init is of another release than the broker; ask the "
				    "administrator to finish the upgrade, and to restart gangwayd");
	return launch->info.spec.identity == IDENTITY_CALLER ||
	       root_data_hidden(launch_mounter(launch), &launch->engine, hello.data_device,
				hello.data_path, launch->problem);
}

/* What does not depend on the request: the image's variables, and the proxy's listeners. */
static bool set_up_guest(struct launch *launch)
{
	pairs fixed = launch->layout.variables;
	OWNED_FD int proxy_table = -1;

	if (launch->info.spec.network == NETWORK_PROXY) {
		*PUSH(launch->arena, fixed) =
			(struct pair){ NETWORK_VARIABLE, network_names[NETWORK_PROXY] };
		proxy_table = networks_add_proxy(launch->sandbox->short_id,
						 launch->sandbox->guest.process, launch->problem);
		if (proxy_table < 0)
			return false;
	}
	if (guest_set_up(launch->sandbox, fixed, proxy_table) < 0)
		return problem_fail(launch->problem, ERROR_GUEST_FAILED, ENDED_AS_IT_STARTED);
	proxy_link_start(launch->sandbox);
	return true;
}

static bool listen_for_children(struct launch *launch)
{
	return children_listen(launch->sandbox) ||
	       problem_fail(launch->problem, ERROR_BUSY,
			    "cannot open the sandbox's own socket; try again");
}

static bool hand_over_values(struct launch *launch)
{
	const variables env = launch->decision->spec.env, found = launch->decision->file_secrets;
	bool ok = proxy_link_before(launch->sandbox, launch->arena, env, launch->problem) &&
		  (!found.n ||
		   proxy_link_before(launch->sandbox, launch->arena, found, launch->problem)) &&
		  (guest_begin(launch->sandbox, &launch->info.spec, env) == 0 ||
		   problem_fail(launch->problem, ERROR_GUEST_FAILED, ENDED_AS_IT_STARTED));

	variables_wipe(launch->request->spec.env);
	variables_wipe(launch->request->protection.secrets);
	return ok;
}

/* No later broker adopts a `run`. */
static bool persist_as_complete(struct launch *launch)
{
	return launch->info.once || persist_write(launch->sandbox, true, launch->problem);
}

typedef bool step(struct launch *launch);

/* clang-format off */
static step *const afresh[] = {
	check_engine, check_proxy, check_api, find_gateway, make_sandbox, choose_host_ids,
	remember_credentials,
	share_and_enter_table, prepare_resources, utility_survey_and_lay_out, mounts_stage, create_container,
	check_still_wanted, persist_as_half_made,
	record_request,
	start_container, greet_guest, set_up_guest, mounts_reveal, volumes_fill, mounts_observe, lease_offer,
	members_join_at_launch, lease_confirm, check_still_wanted, kept_note_run, hand_over_values,
	listen_for_children, persist_as_complete, NULL,
};

/* The table comes first, since often there are spares enough. */
static step *const as_a_spare[] = {
	find_gateway, make_sandbox, share_and_enter_table, check_engine, check_proxy, choose_host_ids,
	check_spare_wanted, utility_survey_and_lay_out, mounts_stage, create_container, check_spare_wanted,
	record_spare,
	start_container, greet_guest, set_up_guest, mounts_reveal, mounts_observe, NULL,
};

static step *const from_a_spare[] = {
	check_proxy, lease_offer, remember_credentials, prepare_resources, check_still_wanted,
	persist_as_half_made,
	record_request,
	members_join_at_launch, lease_confirm, check_still_wanted, hand_over_values, persist_as_complete, NULL,
};
/* clang-format on */

bool launch_run(struct launch *launch, enum launch_plan plan)
{
	step *const *steps = (step *const *[]){ afresh, as_a_spare, from_a_spare }[plan];

	launch->listener = launch->mounter = -1;
	while (*steps && (*steps)(launch))
		steps++;
	/* The staging area and the listener are needed only until the container runs. */
	prompt_close(&launch->listener);
	holdings_close(&launch->holdings);
	mounter_close(&launch->mounter);
	if (*steps && launch->is_in_table) {
		sandbox_end(launch->sandbox, END_FAILED, launch->problem->message);
		watcher_tear_down(launch->sandbox);
	} else if (!*steps && !launch->spare_key) {
		watcher_start(launch->sandbox);
	}
	return !*steps;
}
