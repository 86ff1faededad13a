/* The commands of gangway-docker, and those that ask about the system. */
#include "launcher/docker/docker.h"

#include "launcher/base/api_socket.h"
#include "launcher/base/background.h"
#include "launcher/base/program.h"
#include "launcher/build/archiver.h"

#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

static const char help[] =
	"Usage: gangway-docker COMMAND [OPTION]...\n"
	"Docker's command line, under Gangway's policy and on record. It also answers to "
	"'docker'.\n\n"
	"  version  info  run  create  start  exec  attach  stop  kill  restart  rm  wait  logs\n"
	"  cp  rename  ps  inspect  port  stats  top  events  images  image inspect  pull\n"
	"  build  commit  tag  rmi  save  load  push  login  logout\n"
	"  volume  network  container prune  compose\n\n"
	"Each option is honoured, narrowed with a line on stderr, or refused by name.\n"
	"GANGWAY_PROFILE chooses the profile, and GANGWAY_SOCKET names the broker's socket.\n";

static const char *volatile overdue;

void docker_refuse(const char *option, const char *why)
{
	failure_status = STATUS_REFUSED;
	die(ERROR_OPTION_REFUSED, "%.200s is not supported: %s", option, why);
}

static void give_up(int unused)
{
	(void)unused;
	fd_write_all(STDERR_FILENO, overdue, strlen(overdue));
	_exit(1);
}

const struct profile *docker_profile(const struct view *view)
{
	const struct profile *profile = view_profile(view, own_profile());

	if (!profile)
		die(ERROR_NO_GRANT,
		    "the policy grants %s no such profile; ask the administrator for a grant",
		    view->caller.name);
	return profile;
}

/* Harnesses wait 5 seconds for an answer. */
static const struct profile *reach_engine(struct view *view, struct broker_status *status)
{
	struct problem problem;

	overdue = "gangway: the broker does not answer; ask the administrator to check gangwayd "
		  "[broker-unavailable]\n";
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = give_up }, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value = { 4, 500000 } }, NULL);
	if (!client_view(own_client(), "", view, &problem))
		die_of(&problem);
	overdue = "gangway: the Docker engine does not answer; ask the administrator to check it "
		  "[engine-unavailable]\n";
	if (!client_status(own_client(), status, &problem))
		die_of(&problem);
	alarm(0);
	if (status->engine_problem.code)
		die_of(&status->engine_problem);

	return docker_profile(view);
}

static const char *format_option(struct args *args, const char *fallback)
{
	while (args_at_option(args))
		if (!args_text(args, "format", 'f', &fallback))
			docker_reject(args);
	args_expect(args, 0, 0, "");
	return fallback;
}

int docker_version(struct args *args)
{
	const char *template = format_option(
		args, "Client: Gangway\n Version: {{.Client.Version}}\n\nServer: Docker Engine, "
		      "through Gangway\n"
		      " Version: {{.Server.Version}}\n API version: {{.Server.APIVersion}}");
	OWNED_JSON json *object = json_object_new_object();
	json *client = json_add_object(object, "Client"),
	     *server = json_add_object(object, "Server");
	struct broker_status status = { 0 };
	struct view view;

	reach_engine(&view, &status);
	json_add_text(client, "Version", GANGWAY_VERSION);
	json_add_text(server, "Version", status.engine.version);
	json_add_text(server, "APIVersion", status.engine.api);
	json_add_text(server, "Os", "linux");
	template_print(template, object);
	return 0;
}

json *docker_info_object(void)
{
	json *object = json_object_new_object();
	json *security = json_add_array(object, "SecurityOptions");
	struct broker_status status = { 0 };
	struct view view;
	const struct profile *profile = reach_engine(&view, &status);

	/* The engine's own name would invite a probe for quotas, which are the policy's. */
	json_add_text(object, "Driver", format("gangway/%s", status.engine.driver));
	json_add_text(security, NULL, "name=seccomp");
	json_add_text(security, NULL, "name=no-new-privileges");
	/* Either way, nothing runs as the host's root, and what it writes belongs to the caller. */
	json_add_text(security, NULL,
		      !streq(profile->identities.v[0], identity_names[IDENTITY_CALLER])
			      ? "name=userns"
			      : "name=rootless");
	json_add_text(object, "ServerVersion", status.engine.version);
	json_add_text(object, "OSType", "linux");
	json_add_text(object, "CgroupVersion", status.engine.cgroup_version);
	json_add_number(object, "NCPU", status.engine.cpus);
	json_add_number(object, "Containers", status.usage.sandboxes);
	json_add_number(object, "ContainersRunning", status.usage.sandboxes);
	return object;
}

int docker_info(struct args *args)
{
	const char *template =
		format_option(args, "Server:\n Containers: {{.Containers}}\n Server Version: "
				    "{{.ServerVersion}}\n Storage Driver: {{.Driver}}\n"
				    " Security Options: {{.SecurityOptions}}\n CPUs: {{.NCPU}}");
	OWNED_JSON json *object = docker_info_object();

	template_print(template, object);
	return 0;
}

static int client_version(struct args *args)
{
	(void)args;
	return puts("Docker command line of gangway " GANGWAY_VERSION) < 0;
}

/* Returns only for any other command. */
static void pass_to_archiver(char **words)
{
	if (*words && text_index(WORDS("save", "load", "push", "login", "logout"), *words) >= 0)
		background_become(ARCHIVE_PROGRAM, NULL, words);
}

static int image_main(struct args *args)
{
	pass_to_archiver(args->next);
	docker_check_command(*args->next);
	return args_dispatch(args,
			     (const struct command_entry[]){ { "inspect", docker_image_inspect },
							     { "pull", docker_pull },
							     { "ls", docker_images },
							     { "list", docker_images },
							     { "build", docker_build },
							     { "tag", docker_tag },
							     { "rm", docker_rmi },
							     { 0 } });
}

int docker_main(char **words)
{
	static const struct command_entry table[] = {
		{ "version", docker_version }, { "info", docker_info },
		{ "run", docker_run },	       { "exec", docker_exec },
		{ "stop", docker_stop },       { "kill", docker_kill },
		{ "rm", docker_rm },	       { "start", docker_start },
		{ "ps", docker_ps },	       { "ls", docker_ps },
		{ "inspect", docker_inspect }, { "image", image_main },
		{ "pull", docker_pull },       { "cp", docker_cp },
		{ "create", docker_create },   { "restart", docker_restart },
		{ "rename", docker_rename },   { "attach", docker_attach },
		{ "logs", docker_logs },       { "wait", docker_wait },
		{ "port", docker_port },       { "stats", docker_stats },
		{ "top", docker_top },	       { "images", docker_images },
		{ "events", docker_events },   { "build", docker_build },
		{ "commit", docker_commit },   { "tag", docker_tag },
		{ "rmi", docker_rmi },	       { "volume", docker_volume },
		{ "network", docker_network }, { "--version", client_version },
		{ "-v", client_version },      { 0 },
	};

	/* As in Docker, only run and exec keep 125 apart from a command's own status. */
	failure_status = 1;
	pids_option = "--pids-limit";
	if (*words && streq(*words, "container") && words[1] && streq(words[1], "prune"))
		return resources_prune(
			&(struct args){ words + 2, "gangway-docker container prune", help },
			RESOURCE_CONTAINER);
	words += *words && streq(*words, "container");
	if (*words && streq(*words, "compose"))
		api_become("compose", words + 1);
	if (*words && streq(*words, "system") && words[1] && streq(words[1], "dial-stdio"))
		api_become("dial-stdio", words + 2);
	if (*words && streq(*words, "system"))
		docker_check_command(words[1]);
	pass_to_archiver(words);
	docker_check_command(*words);
	return args_dispatch(&(struct args){ words, "gangway-docker", help }, table);
}
