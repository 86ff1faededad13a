/* doctor: whether Gangway can do its job here, with a remedy for whatever cannot. */
#include "ipc/handover.h"
#include "launcher/base/api_socket.h"
#include "launcher/base/launcher.h"
#include "launcher/base/room.h"
#include "launcher/cli/api_check.h"
#include "launcher/cli/commands.h"
#include "launcher/guard/guard.h"
#include "launcher/options/workspace.h"
#include "launcher/output/table.h"
#include "launcher/policy/devices.h"
#include "launcher/policy/diff.h"
#include "launcher/policy/secret_file.h"
#include "launcher/requests/own_client.h"
#include "launcher/requests/submit.h"
#include "launcher/settings/task.h"
#include "model/limits.h"

#include <grp.h>
#include <stdio.h>
#include <sys/stat.h>

#define LOW_DISK (256 * MIB)

enum verdict { FINE, WARNING, FAILURE };

struct findings {
	json *checks;
	bool failed;
};

static void found(struct findings *findings, const char *name, enum verdict verdict,
		  const char *message)
{
	static const char *const words[] = { "ok", "warning", "failed" };
	json *check = json_add_object(findings->checks, NULL);

	json_add_text(check, "name", name);
	json_add_text(check, "result", words[verdict]);
	json_add_text(check, "message", message);
	findings->failed |= verdict == FAILURE;
	if (json_output)
		return;
	if (isatty(STDOUT_FILENO) && !launcher_variable("NO_COLOR"))
		printf("\033[%dm%-7s\033[0m  ", (int[]){ 32, 33, 31 }[verdict], words[verdict]);
	else
		table_print_cell(words[verdict], 7);
	table_print_cell(name, 14);
	puts(printable(message));
}

static bool found_unless(struct findings *findings, const char *name, const struct problem *problem,
			 const char *otherwise)
{
	found(findings, name, problem->code ? FAILURE : FINE,
	      problem->code ? problem_text(problem) : otherwise);
	return !problem->code;
}

static void check_settings(struct findings *findings, const struct config *config)
{
	struct problem problem = { 0 };
	bool usable = config_backend_usable(config, &problem);

	/* An owner may keep their own terminal local. A gateway serves strangers. */
	found(findings, "backend",
	      usable							 ? FINE
	      : config->gateway || problem.code == ERROR_UNKNOWN_BACKEND ? FAILURE
									 : WARNING,
	      usable ? "docker" : problem_text(&problem));
	EACH(warning, config->warnings)
		found(findings, "config", WARNING, *warning);

	const char *dotenv = format("%s/.env", config->directory);
	struct stat st;

	if (stat(dotenv, &st) == 0 && (st.st_mode & (S_IRGRP | S_IROTH)))
		found(findings, "dotenv", WARNING,
		      format("its mode lets others read %s; run chmod 600 on it", dotenv));
}

/* They matter only as far as the caller's profile uses root. */
static void check_root(struct findings *findings, const struct broker_status *status,
		       const struct profile *profile)
{
	enum verdict lack =
		profile && !streq(profile->identities.v[0], identity_names[IDENTITY_CALLER])
			? FAILURE
			: WARNING;
	const struct {
		const char *name;
		bool met;
		const char *what, *remedy;
	} needs[] = {
		{ "root-remap", status->engine.remapped, "an engine with userns-remap",
		  REMAP_REMEDY },
		{ "root-data", status->data_root_hidden, "the engine's data root hidden",
		  REMAP_REMEDY },
		{ "root-landlock", status->landlock_abi >= 2, "Landlock ABI 2",
		  "boot Linux 5.19 or later with landlock in lsm=" },
	};

	for (size_t i = 0; i < ARRAY_LEN(needs); i++)
		found(findings, needs[i].name, needs[i].met ? FINE : lack,
		      needs[i].met ? format("'root' has %s", needs[i].what)
				   : format("'root' is refused without %s ('caller' works); %s",
					    needs[i].what, needs[i].remedy));
}

static void add_members(strings *members, strings *remedies, gid_t gid)
{
	const strings own = gid ? group_members(format("%u", gid)) : (strings){ 0 };
	const struct group *group = own.n ? getgrgid(gid) : NULL;

	EACH(member, own)
		strings_add_once(memory, members, *member);
	if (group)
		strings_add_once(memory, remedies, format("'gpasswd -d USER %s'", group->gr_name));
}

/* The machine's Docker is a way to root even where the broker has an engine of its own. */
static void check_bypass(struct findings *findings, const struct broker_status *status)
{
	strings members = { 0 }, remedies = { 0 };
	struct stat docker;

	add_members(&members, &remedies, status->engine_gid);
	if (stat("/var/run/docker.sock", &docker) == 0)
		add_members(&members, &remedies, docker.st_gid);
	found(findings, "docker-group", members.n ? WARNING : FINE,
	      members.n ? format("%s can bypass Gangway through the engine's group; remove them "
				 "with %s",
				 table_joined(members), strings_join(memory, remedies, " or "))
			: "nobody else can reach the engine");
}

static const char *room_words(const char *path, uint64_t bytes)
{
	uint64_t rounded = bytes - bytes % (bytes < 10 * GIB ? MIB : GIB);

	return format("%s has %s free", path,
		      rounded ? limit_format(memory, LIMIT_DISK, rounded) : "nothing");
}

static void check_room(struct findings *findings, const char *name, const char *path,
		       const char *remedy)
{
	int64_t room = room_at(path);

	if (room >= (int64_t)LOW_DISK)
		found(findings, name, FINE, room_words(path, (uint64_t)room));
	else if (room >= 0)
		found(findings, name, room < (int64_t)MIB ? FAILURE : WARNING,
		      format("%s, and no sandbox starts when it is full; %s",
			     room_words(path, (uint64_t)room), remedy));
	else if (*path)
		found(findings, name, FINE, format("not measured: only the engine sees %s", path));
}

static void check_audit(struct findings *findings, const struct broker_status *status)
{
	const char *room = room_words(status->log_dir, status->audit_free);

	if (status->audit_problem.code || status->audit_free >= LOW_DISK)
		found_unless(findings, "audit", &status->audit_problem, room);
	else
		found(findings, "audit", WARNING,
		      format("%s, and all work stops when it is full; see 'gangway audit prune'",
			     room));
}

/* The guest's own program is in every sandbox, whatever the image holds. */
static bool run_probe(const struct view *view, const char *image, const char *network,
		      const struct mount_options *mounts, variables env, struct outcome *outcome)
{
	struct request request = request_new(OP_RUN);

	request.command.env = env;
	request.spec.image = image;
	request.spec.network = network;
	request.spec.identity =
		mounts->workspace
			? profile_remapped_identity(view_profile(view, request.spec.profile))
			: "";
	request.command.entrypoint = GUEST_PROGRAM;
	strings_add(memory, &request.command.argv, "check");
	mounts_resolve(mounts, view, view_profile(view, request.spec.profile), &request);
	return guard_submit(&request, view, outcome);
}

static bool try_sandbox(struct findings *findings, const char *name, const struct view *view,
			const char *image, const char *network, const struct mount_options *mounts)
{
	struct outcome outcome;
	bool ran = run_probe(view, image, network, mounts, (variables){ 0 }, &outcome);

	if (!ran)
		found(findings, name, mounts->workspace ? WARNING : FAILURE,
		      problem_text(&outcome.problem));
	else if (outcome.report.status)
		found(findings, name, FAILURE,
		      format("a command in %s gave status %u; try 'gangway run' by hand", image,
			     outcome.report.status));
	else
		found(findings, name, FINE,
		      mounts->workspace ? "the workspace root can be ID-mapped"
					: format("ran a command in %s", image));
	return ran;
}

/* With each of the administrator's credentials, since only the broker knows whether it has them. */
static void check_proxy_in_use(struct findings *findings, const struct view *view,
			       const char *image, const struct profile *profile)
{
	struct outcome outcome;
	variables env = { 0 };

	EACH(held, profile->held)
		if (*held->source && held->part != PART_SESSION)
			*PUSH(memory, env) = (struct variable){ held->name };
	if (run_probe(view, image, network_names[NETWORK_PROXY], &(struct mount_options){ 0 }, env,
		      &outcome))
		outcome.problem.code = ERROR_NONE;
	found_unless(findings, "proxy", &outcome.problem, "it took a sandbox on");
}

/* It runs none of them, since each run makes a credential. */
static void check_minter(struct findings *findings, strings commands)
{
	OWNED_FD int minter = socket_connect(broker_run_path(MINTER_SOCKET), clock_after(SECOND));

	found(findings, "minter", minter < 0 ? FAILURE : FINE,
	      minter < 0 ? "it does not answer; run 'systemctl start gangway-minter'"
			 : broker_run_path(MINTER_SOCKET));
	EACH(command, commands) {
		const char *fault = secret_command_fault(*command);

		found(findings, "command", fault ? FAILURE : FINE, fault ?: *command);
	}
}

/* For root, who can reach the proxy's socket and read the files of secrets. */
static void check_proxy_as_root(struct findings *findings, const struct policy *policy)
{
	struct problem problem = { 0 };
	strings files = { 0 }, commands = { 0 };
	bool offered = false;

	EACH(profile, policy->profiles) {
		offered |= profile_offers_network(profile, NETWORK_PROXY);
		EACH(held, profile->held)
			if (*held->source)
				strings_add_once(memory, held->is_minted ? &commands : &files,
						 held->source);
	}

	OWNED_FD int proxy =
		offered ? socket_connect(broker_run_path(PROXY_SOCKET), clock_after(SECOND)) : -1;

	if (proxy < 0)
		problem_set(&problem, ERROR_PROXY_UNAVAILABLE,
			    "the proxy does not answer; run 'systemctl start gangway-proxy'");
	if (offered)
		found_unless(findings, "proxy", &problem, broker_run_path(PROXY_SOCKET));
	if (commands.n)
		check_minter(findings, commands);
	EACH(file, files) {
		const char *fault = secret_file_fault(*file);
		const char *doubt = fault ? NULL : secret_file_doubt(*file);

		if (fault)
			found(findings, "secret", FAILURE, fault);
		else if (doubt)
			found(findings, "secret", WARNING, doubt);
		else
			found(findings, "secret", FINE,
			      format("%s; a change takes effect at the next reload", *file));
	}
}

/* A volume takes a loop device and mke2fs, which nothing else does but a kept container. */
static void check_volumes(struct findings *findings, const struct profile *profile)
{
	const char *name = format("doctor-%d", getpid());
	struct problem problem = { 0 };
	struct resource made;

	if (client_create(own_client(),
			  (struct create_request){ RESOURCE_VOLUME, profile->name, name }, &made,
			  &problem) &&
	    client_remove(own_client(), (struct remove_request){ RESOURCE_VOLUME, getuid(), name },
			  &problem))
		found(findings, "volumes", FINE, "made one, and removed it");
	else
		found(findings, "volumes",
		      problem.code == ERROR_VOLUME_QUOTA_EXCEEDED ? WARNING : FAILURE,
		      problem_text(&problem));
}

static void check_sandboxes(struct findings *findings, const struct config *config,
			    const struct view *view, const struct profile *profile)
{
	const char *image = task_image(config, profile);
	const struct mount_options probe = { .workspace = format("doctor-%d", getpid()),
					     .workspace_root =
						     config->settings[SETTING_SANDBOX_DIR].text };
	bool default_in_doubt = false;

	if (profile->volumes.count)
		check_volumes(findings, profile);
	if (!image) {
		found(findings, "sandbox", WARNING,
		      "not tried, as the profile starts with a pattern; name an image in "
		      "TERMINAL_DOCKER_IMAGE");
		return;
	}
	if (profile_remapped_identity(profile)) {
		default_in_doubt =
			!try_sandbox(findings, "workspace", view, image, "", &probe) &&
			!streq(profile->identities.v[0], identity_names[IDENTITY_CALLER]);
		workspace_remove(workspace_directory(
			workspace_root(profile, &view->caller, probe.workspace_root),
			probe.workspace));
	}

	/* A bridge needs all that no network needs, and more. */
	bool bridge = !default_in_doubt && profile_offers_network(profile, NETWORK_BRIDGE);

	try_sandbox(findings, "sandbox", view, image, bridge ? network_names[NETWORK_BRIDGE] : "",
		    &(struct mount_options){ 0 });
	if (profile_offers_network(profile, NETWORK_PROXY))
		check_proxy_in_use(findings, view, image, profile);
}

/* Only a sandbox shows whether XFS has quotas. If this one fails, the check of one says why. */
static void try_quotas(const struct config *config, const struct view *view,
		       const struct profile *profile, struct broker_status *status)
{
	const char *image = task_image(config, profile);
	struct broker_status after = { 0 };
	struct outcome outcome;

	if (image &&
	    run_probe(view, image, "", &(struct mount_options){ 0 }, (variables){ 0 }, &outcome) &&
	    client_status(own_client(), &after, &outcome.problem))
		*status = after;
}

static void check_engine(struct findings *findings, const struct broker_status *status)
{
	const struct engine_info *engine = &status->engine;
	bool limits = engine->limits_memory && engine->limits_swap && engine->limits_cpu &&
		      engine->limits_pids;

	if (!found_unless(findings, "engine", &status->engine_problem,
			  format("Docker %s, API %s", engine->version, engine->api)))
		return;
	found(findings, "limits", limits ? FINE : FAILURE,
	      limits ? format("memory, swap, CPU and processes, with cgroup v%s",
			      engine->cgroup_version)
		     : "the engine cannot enforce every limit; turn on the memory, cpu and pids "
		       "controllers (for cgroup v1, boot with 'cgroup_enable=memory "
		       "swapaccount=1')");
	found(findings, "disk", engine->disk_quota == QUOTA_WORKS ? FINE : WARNING,
	      engine->disk_quota == QUOTA_WORKS	 ? "quotas are enforced"
	      : engine->disk_quota == QUOTA_NONE ? "disk limits are not enforced: " NO_QUOTA_REMEDY
						 : "the first sandbox will show whether XFS has "
						   "pquota; run one, then ask again");
}

/* Root can start no sandbox, so it is from the policy that it learns what would be refused. */
static struct policy read_whole_policy(struct broker_status *status)
{
	struct policy policy;

	if (!policy_read(NULL, &policy, &(struct problem){ 0 }))
		return (struct policy){ 0 };
	EACH(profile, policy.profiles)
		if (!status->policy_problem.code && status->engine.no_firewall &&
		    profile_offers_network(profile, NETWORK_BRIDGE))
			problem_set(&status->policy_problem, ERROR_NETWORK_UNAVAILABLE,
				    "profile '%s' offers the network 'bridge', which Gangway's own "
				    "engine does not have; take it out",
				    profile->name);
	return policy;
}

/* The file is what the next reload or restart will get, and a restart fails on one that is bad. */
static void check_policy(struct findings *findings, const struct broker_status *status,
			 const struct view *view)
{
	const char *path = status->policy_path;
	struct problem problem;
	struct policy on_disk;

	if (status->policy_problem.code)
		found(findings, "policy", FAILURE, problem_text(&status->policy_problem));
	else if (access(path, R_OK) < 0)
		found(findings, "policy", FINE,
		      format("only root can change %s; you cannot read it, so it was not compared "
			     "with the one in force",
			     path));
	else if (!policy_read(path, &on_disk, &problem))
		found(findings, "policy", FAILURE,
		      format("an earlier one is in force, and the broker could not start again "
			     "with this: %s",
			     problem_text(&problem)));
	else if (!streq(on_disk.hash, view->policy.hash))
		found(findings, "policy", WARNING,
		      format("%s differs from the one in force; see 'gangway policy diff %s', and "
			     "then 'systemctl reload gangway'",
			     path, path));
	else
		found(findings, "policy", FINE,
		      format("only root can change %s, and it is in force", path));
}

static void check_devices(struct findings *findings, const struct engine_info *engine,
			  const struct policy *policy)
{
	const device_checks checks = devices_check(engine, policy);

	EACH(check, checks)
		found(findings, "device", check->fails ? FAILURE : FINE, check->message);
}

static void check_service(struct findings *findings, const struct config *config)
{
	struct problem problem = { 0 };
	struct broker_status status = { 0 };
	struct view view;
	bool reached = client_view(own_client(), "", &view, &problem) &&
		       client_status(own_client(), &status, &problem);

	found_unless(findings, "broker", &problem, broker_socket());
	if (!reached)
		return;

	const struct profile *profile = view_profile(&view, own_profile());
	/* A sandbox would only wait for the log, and then fail for the same reason. */
	bool can_run = profile && !status.engine_problem.code && !status.audit_problem.code;

	if (can_run && status.engine.disk_quota == QUOTA_UNTRIED)
		try_quotas(config, &view, profile, &status);
	check_engine(findings, &status);

	const struct policy whole =
		view.caller.uid == 0 ? read_whole_policy(&status) : (struct policy){ 0 };

	check_policy(findings, &status, &view);
	check_audit(findings, &status);
	check_room(findings, "state-disk", status.state_dir, "make room there");
	check_room(findings, "engine-disk", room_engine_path(status.engine.data_root),
		   "make room there, or have users remove images with 'gangway rmi'");
	check_bypass(findings, &status);
	check_proxy_as_root(findings, &whole);
	if (!status.engine_problem.code) {
		check_root(findings, &status, profile);
		check_devices(findings, &status.engine,
			      view.caller.uid == 0 ? &whole : &view.policy);
	}
	if (profile) {
		found(findings, "grant", FINE, format("profile '%s'", profile->name));
		if (profile->needs_allocation && !request_new(OP_RUN).spec.options.allocation)
			found(findings, "sandbox", WARNING,
			      "not tried, as the profile is only for jobs; run this through srun");
		else if (can_run)
			check_sandboxes(findings, config, &view, profile);
		return;
	}
	found(findings, "grant", view.caller.uid == 0 && !config->gateway ? WARNING : FAILURE,
	      view.caller.uid == 0 ? "root gets no sandbox; run this as a user too"
				   : "the policy grants you no such profile; ask the "
				     "administrator for a grant");
}

static void check_api(struct findings *findings, const char *socket)
{
	struct problem problem = { 0 };
	const strings warnings =
		api_check_server(socket, &problem) ? api_check_warnings(socket) : (strings){ 0 };

	found_unless(findings, "api", &problem, socket);
	EACH(warning, warnings)
		found(findings, "api-clients", WARNING, *warning);
}

int doctor_main(struct args *args)
{
	OWNED_JSON json *result = json_object_new_object();
	struct findings findings = { json_add_array(result, "checks") };
	struct config_options options = { 0 };

	args->help =
		"Usage: gangway doctor [--json] [OPTION]...\n"
		"Checks the settings, the broker and the engine, and runs a command in a sandbox.\n"
		"The exit status is 1 if something is wrong.\n"
		"With --context gateway it fails unless the gateway would be "
		"sandboxed.\n\n" CONFIG_HELP;
	while (args_at_option(args))
		if (!args_json(args) && !config_option(args, &options))
			args_reject(args);
	args_expect(args, 0, 0, "");

	bool gateway = config_is_gateway(&options);

	failure_status = 1;

	const struct config config = config_load(options.path, gateway);

	check_settings(&findings, &config);
	check_service(&findings, &config);
	if (api_enabled_socket())
		check_api(&findings, api_enabled_socket());
	json_add_bool(result, "ok", !findings.failed);
	if (json_output)
		json_print(json_object_get(result));
	return findings.failed;
}
