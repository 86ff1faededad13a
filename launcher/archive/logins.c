#include "launcher/archive/logins.h"

#include "common/base64.h"
#include "launcher/base/api_socket.h"
#include "launcher/base/program.h"
#include "launcher/base/user_files.h"

#define KEY_OF_THE_HUB "https://index.docker.io/v1/"

const char *logins_registry_of(const char *server)
{
	const char *start = strstr(server, "://") ? strstr(server, "://") + 3 : server,
		   *host = arena_copy(memory, start, strcspn(start, "/"));

	return text_index(WORDS("", "index.docker.io", "registry-1.docker.io"), host) >= 0
		       ? DOCKER_HUB
		       : host;
}

struct login logins_read(json *entry, const char *path)
{
	const char *encoded = json_member_text(entry, "auth");
	char *password = arena_alloc(memory, strlen(encoded));

	if (*json_member_text(entry, "identitytoken"))
		die(ERROR_LOGIN_FAILED, "that login is an identity token, which is not supported; "
					"log in with a name and a password or an access token");
	if (sodium_base642bin((uint8_t *)password, strlen(encoded), encoded, strlen(encoded),
			      "\r\n", NULL, NULL, sodium_base64_VARIANT_ORIGINAL) < 0 ||
	    !strchr(password, ':'))
		return (struct login){ json_member_text(entry, "username"),
				       json_member_text(entry, "password"), path };

	const char *user = strsep(&password, ":");

	return (struct login){ user, password, path };
}

static const char *config_path(void)
{
	return format("%s/config.json", api_docker_directory());
}

static json *read_config(void)
{
	const char *text = launcher_trim(text_or_empty(user_file_read(config_path())));

	text += text_after(text, "\xef\xbb\xbf") ? 3 : 0;

	json *config = *text ? json_parse(text, strlen(text)) : json_object_new_object();

	if (!json_object_is_type(config, json_type_object))
		die(ERROR_BAD_CONFIG, "%.300s is no JSON object; mend or move that file",
		    config_path());
	return config;
}

/* The one under which it is there, or else the one that Docker would give it. */
static const char *key_in(json *map, const char *registry)
{
	for (const struct lh_entry *entry = map ? json_object_get_object(map)->head : NULL; entry;
	     entry = entry->next)
		if (streq(logins_registry_of(entry->k), registry))
			return arena_string(memory, entry->k);
	return streq(registry, DOCKER_HUB) ? KEY_OF_THE_HUB : registry;
}

/* The program that keeps this registry's, or NULL. */
static const char *helper_of(json *config, const char *registry)
{
	json *helpers = json_member(config, "credHelpers", json_type_object);
	const char *name = json_member_text(helpers, key_in(helpers, registry));

	name = *name ? name : json_member_text(config, "credsStore");
	return *name ? format("docker-credential-%s", name) : NULL;
}

/* NULL if the helper has no such login. */
static const char *ask_helper(const char *helper, const char *word, const char *input)
{
	const struct program_result result =
		program_run(program_words(WORDS(helper, word), NULL),
			    (struct bytes){ input, (uint32_t)strlen(input) });

	if (result.status && !strstr(result.output.data, "credentials not found"))
		die(ERROR_LOGIN_FAILED,
		    "%.100s has failed: %.200s %.200s; mend it, or take it out of %.200s", helper,
		    launcher_trim(result.output.data), result.errors, config_path());
	return result.status ? NULL : result.output.data;
}

struct login logins_find(const char *registry)
{
	json *config = read_config(), *logins = json_member(config, "auths", json_type_object);
	const char *key = key_in(logins, registry), *helper = helper_of(config, registry);

	if (!helper)
		return logins_read(json_member(logins, key, json_type_object), config_path());

	const char *text = text_or_empty(ask_helper(helper, "get", key));
	json *found = json_parse(text, strlen(text));

	return (struct login){ json_member_text(found, "Username"),
			       json_member_text(found, "Secret"), helper };
}

void logins_keep(const char *registry, const struct login *login)
{
	json *config = read_config(), *logins = json_member(config, "auths", json_type_object);
	const char *key = key_in(logins, registry), *helper = helper_of(config, registry);

	if (!logins)
		logins = json_add_object(config, "auths");
	json_object_object_del(logins, key);
	if (!login && helper)
		ask_helper(helper, "erase", key);
	if (login && helper) {
		json *stored = json_object_new_object();

		json_add_text(stored, "ServerURL", key);
		json_add_text(stored, "Username", login->user);
		json_add_text(stored, "Secret", login->password);
		ask_helper(helper, "store", json_line(memory, stored));
		json_add_object(logins, key);
	} else if (login) {
		const char *both = format("%s:%s", login->user, login->password);

		json_add_text(
			json_add_object(logins, key), "auth",
			base64_encode(memory, both, strlen(both), sodium_base64_VARIANT_ORIGINAL));
		text_say("warning: the password is in %s, unencrypted, as Docker keeps it; name a "
			 "credsStore there to keep it elsewhere",
			 config_path());
	}
	user_file_write(config_path(),
			format("%s\n", json_object_to_json_string_ext(
					       config, JSON_C_TO_STRING_PRETTY |
							       JSON_C_TO_STRING_NOSLASHESCAPE)));
}
