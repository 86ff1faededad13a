/*
 * Docker's own program follows a context. Testcontainers tries a path in ~/.docker. The SDKs read
 * only DOCKER_HOST, and only DOCKER_BUILDKIT makes a client build without BuildKit, so a login sets
 * both.
 */
#include "launcher/api/pointers.h"

#include "common/directory.h"
#include "common/hash.h"
#include "launcher/base/api_socket.h"
#include "launcher/base/user_files.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>

#define MARK "# from 'gangway api enable'"

static const char *const profiles[] = { "~/.bash_profile", "~/.bash_login", "~/.profile",
					"~/.zprofile" };

static const char *in_docker_directory(const char *name)
{
	return format("%s/%s", api_docker_directory(), name);
}

static const char *context_file(void)
{
	char hash[HASH_TEXT_SIZE];

	hash_text(API_CONTEXT, strlen(API_CONTEXT), hash);
	return in_docker_directory(format("contexts/meta/%s/meta.json", hash_digits(hash)));
}

/* Never freed. */
static json *read_object(const char *path)
{
	const char *text = launcher_trim(text_or_empty(user_file_read(path)));
	json *object = *text ? json_parse(text, strlen(text)) : json_object_new_object();

	if (!json_object_is_type(object, json_type_object))
		die(ERROR_BAD_CONFIG,
		    "%.300s is no JSON object, so Docker cannot read it either; mend or move that "
		    "file",
		    path);
	return object;
}

static void write_object(const char *path, json *object)
{
	user_file_write(path,
			format("%s\n", json_object_to_json_string_ext(
					       object, JSON_C_TO_STRING_PRETTY |
							       JSON_C_TO_STRING_PRETTY_TAB |
							       JSON_C_TO_STRING_SPACED |
							       JSON_C_TO_STRING_NOSLASHESCAPE)));
}

void pointers_check(void)
{
	read_object(in_docker_directory("config.json"));
	read_object(context_file());
}

static const char *replaced_context(void)
{
	return json_member_text(
		json_member(read_object(context_file()), "Metadata", json_type_object), "Replaces");
}

static void add_context(const char *socket)
{
	json *config = read_object(in_docker_directory("config.json")),
	     *context = json_object_new_object();
	json *about = json_add_object(context, "Metadata"),
	     *endpoint = json_add_object(json_add_object(context, "Endpoints"), "docker");
	const char *current = json_member_text(config, "currentContext");

	json_add_text(context, "Name", API_CONTEXT);
	json_add_text(about, "Description", "Gangway: your own containers, under the policy");
	json_add_text(about, "Replaces",
		      streq(current, API_CONTEXT) ? replaced_context() : current);
	json_add_text(endpoint, "Host", format("unix://%s", socket));
	json_add_bool(endpoint, "SkipTLSVerify", false);
	write_object(context_file(), context);
	json_add_text(config, "currentContext", API_CONTEXT);
	write_object(in_docker_directory("config.json"), config);
	puts("Docker's context is now '" API_CONTEXT "'.");
}

static void remove_context(void)
{
	json *config = read_object(in_docker_directory("config.json"));

	if (streq(json_member_text(config, "currentContext"), API_CONTEXT)) {
		json_object_object_del(config, "currentContext");
		if (*replaced_context())
			json_add_text(config, "currentContext", replaced_context());
		write_object(in_docker_directory("config.json"), config);
	}
	unlink(context_file());
	rmdir(dirname(arena_string(memory, context_file())));
}

/* The one that the user's shell reads. */
static const char *profile_in_use(void)
{
	size_t i = 0;

	if (text_ends_with(text_or_empty(launcher_variable("SHELL")), "zsh"))
		return launcher_expand_home("~/.zprofile");
	while (!streq(profiles[i], "~/.profile") &&
	       access(launcher_expand_home(profiles[i]), F_OK) < 0)
		i++;
	return launcher_expand_home(profiles[i]);
}

static void add_to_login(const char *socket, const char *at_login)
{
	const char *path = profile_in_use(), *script = quote_for_shell(api_login_script());
	const char *text = text_or_empty(user_file_read(path)),
		   *line = format("[ ! -r %s ] || . %s " MARK "\n", script, script);

	user_file_write(api_login_script(),
			format(MARK "\n[ -n \"${DOCKER_HOST-}\" ] || export DOCKER_HOST=%s\nexport "
				    "DOCKER_BUILDKIT=\"${DOCKER_BUILDKIT-0}\"\n%s",
			       quote_for_shell(format("unix://%s", socket)), at_login));
	if (strstr(text, line))
		return;
	if (*text && access(path, W_OK) < 0) {
		printf("%s is read-only; have your logins run: . %s\n", printable(path),
		       printable(script));
		return;
	}
	user_file_write(path, format("%s%s%s", text,
				     !*text || text_ends_with(text, "\n") ? "" : "\n", line));
	printf("%s has a line that sets DOCKER_HOST and DOCKER_BUILDKIT at each login.\n",
	       printable(path));
}

static void remove_from_login(void)
{
	unlink(api_login_script());
	for (size_t i = 0; i < ARRAY_LEN(profiles); i++) {
		const char *path = launcher_expand_home(profiles[i]),
			   *text = text_or_empty(user_file_read(path));
		const char *mark = strstr(text, MARK "\n"), *start = mark;

		if (!mark || access(path, W_OK) < 0)
			continue;
		while (start > text && start[-1] != '\n')
			start--;
		user_file_write(path,
				format("%.*s%s", (int)(start - text), text, mark + sizeof MARK));
	}
}

static const char *testcontainers_link(void)
{
	return launcher_expand_home("~/.docker/run/docker.sock");
}

/* Whatever else is at Testcontainers' path is left alone. */
void pointers_add(const char *socket, const char *at_login)
{
	add_context(socket);
	add_to_login(socket, at_login);
	directory_make(dirname(arena_string(memory, testcontainers_link())), 0700);
	(void)!symlink(api_enabled_link(), testcontainers_link());
}

void pointers_remove(void)
{
	char target[PATH_MAX] = "";

	remove_context();
	remove_from_login();
	if (readlink(testcontainers_link(), target, sizeof target - 1) > 0 &&
	    streq(target, api_enabled_link()))
		unlink(testcontainers_link());
}
