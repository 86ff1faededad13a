#include "launcher/api/enabling.h"

#include "common/directory.h"
#include "launcher/api/listener.h"
#include "launcher/api/pointers.h"
#include "launcher/base/api_socket.h"
#include "launcher/base/background.h"
#include "launcher/base/user_files.h"
#include "launcher/requests/builtins.h"
#include "launcher/requests/own_client.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

#define SOCKET_UNIT "gangway-api.socket"
#define SERVICE_UNIT "gangway-api.service"
#define STOPPING_TIME (5 * SECOND)

/* All that a server takes from the shell, as NAME=VALUE. No credential is among it. */
static strings settings(void)
{
	strings all = { 0 };

	if (launcher_variable("GANGWAY_SOCKET"))
		strings_add(memory, &all, broker_variable());
	for (const char *const *name =
		     WORDS("GANGWAY_PROFILE", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "ASAN_OPTIONS");
	     *name; name++)
		if (launcher_variable(*name))
			strings_add(memory, &all, format("%s=%s", *name, launcher_variable(*name)));
	return all;
}

void enabling_start(const char *socket)
{
	OWNED_FD int listener = listener_open(socket);
	const char *word = INHERITED_WORD;
	strings environment = settings();

	strings_add(memory, &environment, format("HOME=%s", launcher_home()));
	strings_add(memory, &environment, "PATH=/usr/local/bin:/usr/bin:/bin");
	if (listener >= 0)
		background_start((struct background){ { &word, 1 },
						      environment,
						      (int[]){ -1, -1, -1, listener },
						      INHERITED_FD + 1,
						      background_program_beside(API_PROGRAM) });
}

/* Whether it worked. With `is_quiet`, it does not say why not. */
static bool systemctl(bool is_quiet, const char *const *words)
{
	const struct program_result result = program_run(
		program_words(WORDS("systemctl", "--user", "--quiet"), words), (struct bytes){ 0 });

	if (*result.errors && !is_quiet)
		text_say("%s", result.errors);
	return !result.status;
}

static const char *unit_path(const char *name)
{
	return launcher_expand_home(format("~/.config/systemd/user/%s", name));
}

/* Guards and forwarders start in its control group, and must outlast it. */
static void enable_units(const char *socket)
{
	const strings environment = settings();
	const char *place = quote_for_unit(socket);

	EACH(entry, environment)
		*entry = format("Environment=%s\n", quote_for_unit(*entry));
	user_file_write(
		unit_path(SOCKET_UNIT),
		format("[Unit]\nDescription=Gangway's Engine "
		       "API\nDocumentation=man:gangway-api(1)\n\n"
		       "[Socket]\nListenStream=%.*s\nSocketMode=0600\nDirectoryMode=0700\n\n"
		       "[Install]\nWantedBy=sockets.target\n",
		       (int)strlen(place) - 2, place + 1));
	user_file_write(unit_path(SERVICE_UNIT),
			format("[Unit]\nDescription=Gangway's Engine "
			       "API\nDocumentation=man:gangway-api(1)\n"
			       "Requires=" SOCKET_UNIT "\nStartLimitIntervalSec=0\n\n"
			       "[Service]\nExecStart=:%s " INHERITED_WORD "\nKillMode=process\n%s",
			       quote_for_unit(background_program_beside(API_PROGRAM)),
			       strings_join(memory, environment, "")));
	if (!systemctl(false, WORDS("daemon-reload")) ||
	    !systemctl(false, WORDS("enable", "--now", SOCKET_UNIT)))
		die(ERROR_CANNOT_RUN, "systemd did not start " SOCKET_UNIT
				      "; see 'systemctl --user status " SOCKET_UNIT "'");
}

static void stop_server(void)
{
	const char *socket = api_enabled_socket();

	if (access(unit_path(SOCKET_UNIT), F_OK) == 0) {
		systemctl(true, WORDS("disable", "--now", SOCKET_UNIT));
		systemctl(true, WORDS("stop", SERVICE_UNIT));
	}
	unlink(unit_path("sockets.target.wants/" SOCKET_UNIT));
	unlink(unit_path(SOCKET_UNIT));
	unlink(unit_path(SERVICE_UNIT));
	if (!socket)
		return;

	/* The lock's holder may be another machine's, where the number means another process. */
	OWNED_FD int server = socket_connect(socket, clock_after(SECOND));
	const pid_t process = server < 0 ? 0 : listener_process(socket);

	if (process > 0 && kill(process, SIGTERM) == 0)
		for (const int64_t deadline = clock_after(STOPPING_TIME);
		     listener_process(socket) && clock_now() < deadline;)
			poll(NULL, 0, 2);
	listener_remove(socket);
	unlink(api_enabled_link());
}

static const char *line_that_starts(const char *socket)
{
	const strings environment = settings();

	EACH(entry, environment)
		*entry = quote_for_shell(*entry);
	return format("env %s %s --detach --socket %s\n", strings_join(memory, environment, " "),
		      quote_for_shell(background_program_beside(API_PROGRAM)),
		      quote_for_shell(socket));
}

void enabling_enable(const char *given)
{
	const bool has_systemd = systemctl(true, WORDS("show-environment"));
	const char *socket = given ? given : api_usual_socket(has_systemd);

	pointers_check();
	if (!streq(text_or_empty(api_enabled_socket()), socket) && listener_process(socket))
		die(ERROR_IN_USE,
		    "a server answers at %.300s already; end it, or give another --socket", socket);
	stop_server();
	directory_make(launcher_config_directory(), 0700);
	if (symlink(socket, api_enabled_link()) < 0)
		die(ERROR_OUTPUT_FAILED, "cannot make %.300s: %s; move what is there, or make room",
		    api_enabled_link(), strerror(errno));
	if (has_systemd)
		enable_units(socket);
	else
		enabling_start(socket);
	printf("The Engine API is at %s, and %s.\n", printable(socket),
	       has_systemd ? "your systemd starts it when it is needed"
			   : "with no systemd of yours, a login starts it after a reboot");
	pointers_add(socket, has_systemd ? "" : line_that_starts(socket));
	printf("For builds and the SDKs in this shell, run: . %s\n",
	       printable(quote_for_shell(api_login_script())));
}

void enabling_disable(void)
{
	pointers_check();
	pointers_remove();
	stop_server();
	puts("The Engine API is off, and your containers are as they were. In this shell, run: "
	     "unset DOCKER_HOST DOCKER_BUILDKIT");
}
