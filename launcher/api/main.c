/*
 * gangway-api: Docker's Engine API, as the user. Each call becomes the requests that gangway-docker
 * would make, so nothing is forwarded to the engine, and the broker trusts none of this.
 */
#include "launcher/api/enabling.h"
#include "launcher/api/listener.h"
#include "launcher/api/ways.h"
#include "launcher/archive/tar.h"
#include "launcher/base/api_socket.h"
#include "launcher/base/background.h"
#include "launcher/build/archiver.h"
#include "launcher/docker/docker.h"
#include "launcher/ports/forwarder.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>

static const char help[] =
	"Usage: gangway api [--socket PATH] [--profile NAME] [--detach]\n"
	"       gangway api enable [--socket PATH] [--profile NAME]\n"
	"       gangway api disable\n"
	"Docker's Engine API for you alone, with every container under the policy and on record.\n"
	"'enable' has it started whenever it is needed, and points Docker's programs at it.\n"
	"Otherwise it serves in the foreground, or with --detach in the background.\n\n"
	"Example:\n"
	"  gangway api enable && docker compose up --wait\n";

static const char *absolute(const char *path)
{
	char here[PATH_MAX];

	return *path == '/' || !getcwd(here, sizeof here) ? path : format("%s/%s", here, path);
}

/* A slip shows now, and not in each answer. A broker that is down may yet come. */
static void check_profile(void)
{
	struct view view;

	if (client_view(own_client(), "", &view, &(struct problem){ 0 }))
		docker_profile(&view);
}

static int serve(int listener)
{
	setenv("GANGWAY_SOCKET", strchr(broker_variable(), '=') + 1, true);
	(void)!chdir("/");
	listener_serve(listener, -1);
	return 0;
}

static int run(struct args *args)
{
	const char *socket = NULL, *profile = NULL;
	bool detaches = false;

	args->anywhere = true;
	while (args_at_option(args))
		if (!args_text(args, "socket", 0, &socket) &&
		    !args_text(args, "profile", 0, &profile) &&
		    !args_flag(args, "detach", 0, &detaches))
			args_reject(args);
	args_expect(args, 0, 1, "enable or disable");

	const char *word = args->operands.n ? args->operands.v[0] : NULL;

	if (word && streq(word, "disable")) {
		enabling_disable();
		return 0;
	}
	if (word && !streq(word, "enable"))
		args_complain(args, "give enable, disable, or neither");
	if (profile)
		setenv("GANGWAY_PROFILE", profile, true);
	socket = socket ? absolute(launcher_expand_home(socket))
		 : word ? NULL
			: api_usual_socket(true);
	if (!detaches)
		check_profile();
	if (word || detaches) {
		(word ? enabling_enable : enabling_start)(socket);
		return 0;
	}

	const int listener = listener_open(socket);

	if (listener < 0)
		die(ERROR_IN_USE,
		    "a server answers at %.300s already; use that, or give another --socket",
		    socket);
	text_say("listening; set DOCKER_HOST=unix://%s", socket);
	return serve(listener);
}

int main(int argc, char **argv)
{
	const char *word = argc > 1 ? argv[1] : "";

	fd_fill_standard();
	program_invocation_short_name = "gangway";
	pids_option = "PidsLimit";
	background_launcher = background_program_beside("gangway");
	signal(SIGPIPE, SIG_IGN);
	archiver_unpack = tar_unpack_for_add;
	if (streq(word, GUEST_API_WORD))
		setenv("GANGWAY_SOCKET", GUEST_BROKER, true);
	/* Inside a sandbox there is no launcher, so this program is the ports' forwarder too. */
	if (launcher_is_inside())
		background_launcher = NULL;
	if (streq(word, FORWARDER_WORD) || streq(word, STANDBY_WORD))
		return forwarder_main(argv + 1);
	if (streq(word, INHERITED_WORD) || streq(word, GUEST_API_WORD))
		return serve(INHERITED_FD);
	if (streq(word, "compose"))
		return ways_compose(&(struct args){ argv + 2 });
	if (streq(word, "dial-stdio"))
		return ways_dial(
			&(struct args){ argv + 2, "gangway-docker system dial-stdio", help });
	launcher_finish(run(&(struct args){ argv + (argc > 0), "gangway api", help }));
}
