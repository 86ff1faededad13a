#include "launcher/base/api_socket.h"

#include "common/path.h"
#include "launcher/base/background.h"
#include "launcher/base/launcher.h"
#include "launcher/base/state.h"

#include <limits.h>
#include <stdlib.h>

const char *api_usual_socket(bool is_in_session)
{
	const char *session = is_in_session ? launcher_variable("XDG_RUNTIME_DIR") : NULL;

	return format("%s/api.sock", session ? format("%s/gangway", session) : state_directory());
}

const char *api_enabled_link(void)
{
	return format("%s/api.sock", launcher_config_directory());
}

const char *api_enabled_socket(void)
{
	char *path = arena_alloc(memory, PATH_MAX);

	return readlink(api_enabled_link(), path, PATH_MAX - 1) > 0 ? path : NULL;
}

bool api_is_at(const char *path)
{
	const char *const sockets[] = { api_usual_socket(false), api_enabled_socket() };
	char real[PATH_MAX];

	for (size_t i = 0; i < ARRAY_LEN(sockets); i++)
		if (sockets[i] && realpath(sockets[i], real) && path_within(real, path))
			return true;
	return access(format("%s" API_LOCK_SUFFIX, path), F_OK) == 0;
}

const char *api_login_script(void)
{
	return format("%s/api.sh", launcher_config_directory());
}

const char *api_docker_directory(void)
{
	const char *given = launcher_variable("DOCKER_CONFIG");

	return given ? given : launcher_expand_home("~/.docker");
}

/* It is a program of its own, since to load its libraries would slow every command of ours. */
void api_become(const char *first, char **words)
{
	background_become(API_PROGRAM, first, words);
}
