#include "launcher/cli/api_check.h"

#include "common/socket.h"
#include "launcher/base/api_socket.h"

#include <fcntl.h>
#include <pwd.h>
#include <sys/socket.h>
#include <sys/time.h>

#define ANSWER_SECONDS 10

bool api_check_server(const char *socket, struct problem *problem)
{
	static const char question[] = "GET /info HTTP/1.0\r\n\r\n";
	OWNED_FD int server = socket_connect(socket, clock_after(SECOND));

	fcntl(server, F_SETFL, 0);
	setsockopt(server, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ ANSWER_SECONDS },
		   sizeof(struct timeval));

	const char *answer = send(server, question, strlen(question), MSG_NOSIGNAL) < 0
				     ? NULL
				     : arena_read(memory, server, MIB, &(size_t){ 0 });
	const char *body = strstr(text_or_empty(answer), "\r\n\r\n");
	OWNED_JSON json *info =
		body ? json_parse(launcher_trim(body), strlen(launcher_trim(body))) : NULL;

	if (*json_member_text(info, "message"))
		return problem_fail(problem, ERROR_CANNOT_RUN, "it answers: %s",
				    json_member_text(info, "message"));
	return text_after(json_member_text(info, "OperatingSystem"), "Gangway") ||
	       problem_fail(problem, ERROR_CANNOT_RUN,
			    "no server of ours answers at %.300s; run 'gangway api enable' again",
			    socket);
}

static const char *current_context(void)
{
	size_t size = 0;
	const char *text = launcher_read_file(format("%s/config.json", api_docker_directory()),
					      16 * MIB, &size);
	OWNED_JSON json *config =
		text ? json_parse(launcher_trim(text), strlen(launcher_trim(text))) : NULL;

	return arena_string(memory, launcher_variable("DOCKER_CONTEXT")
					    ? launcher_variable("DOCKER_CONTEXT")
					    : json_member_text(config, "currentContext"));
}

strings api_check_warnings(const char *socket)
{
	const char *host = launcher_variable("DOCKER_HOST");
	const struct passwd *account = getpwuid(getuid());
	strings warnings = { 0 };

	if (host && !streq(host, format("unix://%s", socket)))
		strings_add(
			memory, &warnings,
			"DOCKER_HOST leads Docker's clients elsewhere; unset it, and log in again");
	else if (!host && !streq(current_context(), API_CONTEXT))
		strings_add(
			memory, &warnings,
			"Docker's program has another context; run 'docker context use " API_CONTEXT
			"'");
	else if (!host || !streq(text_or_empty(launcher_variable("DOCKER_BUILDKIT")), "0"))
		strings_add(memory, &warnings,
			    format("builds and the SDKs need DOCKER_BUILDKIT=0 and DOCKER_HOST; "
				   "log in again, or run: . %s",
				   api_login_script()));
	if (text_after(socket, "/run/user/") && account &&
	    access(format("/var/lib/systemd/linger/%s", account->pw_name), F_OK) < 0)
		strings_add(memory, &warnings,
			    "your last logout ends the containers that have mounts, and the ports "
			    "of the rest; run 'loginctl enable-linger'");
	return warnings;
}
