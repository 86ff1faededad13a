/* Turns what `docker login` wrote into the token that the engine wants for a pull. */
#include "helpers/config/login.h"

#include "common/base64.h"
#include "common/json.h"
#include "common/json_line.h"

#include <sodium/utils.h>

/* The file is what `docker login` writes. Docker Hub has an old name there. */
static json *login_for(json *file, const char *registry)
{
	json *logins = json_member(file, "auths", json_type_object),
	     *login = json_member(logins, registry, json_type_object);

	return !login && streq(registry, "docker.io")
		       ? json_member(logins, "https://index.docker.io/v1/", json_type_object)
		       : login;
}

static const char *encode_login(struct arena *arena, json *login, const char *registry)
{
	const char *encoded = json_member_text(login, "auth");
	char *password = arena_alloc(arena, strlen(encoded));
	OWNED_JSON json *header = json_object_new_object();

	if (sodium_base642bin((uint8_t *)password, strlen(encoded), encoded, strlen(encoded), NULL,
			      NULL, NULL, sodium_base64_VARIANT_ORIGINAL) < 0)
		return NULL;

	const char *user = strsep(&password, ":");

	json_add_text(header, "username", *encoded ? user : json_member_text(login, "username"));
	json_add_text(header, "password",
		      *encoded ? password : json_member_text(login, "password"));
	json_add_text(header, "identitytoken", json_member_text(login, "identitytoken"));
	json_add_text(header, "serveraddress", registry);

	const char *text = json_line(arena, header);

	return base64_encode(arena, text, strlen(text), sodium_base64_VARIANT_URLSAFE);
}

const char *login_token(struct arena *arena, const char *registry, const char *text, size_t size)
{
	size_t mark = text_after(text, "\xef\xbb\xbf") ? 3 : 0;
	OWNED_JSON json *file = json_parse(text + mark, size - mark);

	if (!file)
		return NULL;
	return login_for(file, registry) ? encode_login(arena, login_for(file, registry), registry)
					 : "";
}
