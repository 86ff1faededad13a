#include "launcher/build/secrets.h"

#include "launcher/options/fields.h"
#include "policy/judge.h"
#include "policy/names.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>

/* Unless the profile lists the ID itself, in capitals and with '_' for any other character. */
static const char *name_of_file(const struct profile *profile, const char *id)
{
	char *name = arena_string(memory, id);

	if (strings_have(profile->credentials, id) || held_named(profile->held, id))
		return id;
	for (char *at = name; *at; at++)
		*at = (char)(strchr(LETTERS DIGITS, *at) ? toupper((unsigned char)*at) : '_');
	return strchr(DIGITS, *name) ? format("_%s", name) : name;
}

/* The values of held credentials in it give way to placeholders, which the step can then use. */
static const char *examined(struct build_secret *secret, struct secret_search search,
			    const char *path, const char *text)
{
	search.reports_all = true;

	const char *masked = secrets_examine(&search, path, text, strlen(text));

	EACH(found, search.found) {
		const struct held *held = held_named(search.profile->held, found->name);

		if (found->kind != VARIABLE_HELD)
			*PUSH(memory, secret->found.secrets) = *found;
		else if (!*held->source)
			*PUSH(memory, secret->held) =
				(struct variable){ found->name, found->value, SOURCE_FILE };
	}
	return masked ? masked : text;
}

static void read_file(struct build_secret *secret, const struct secret_search *search,
		      const char *given)
{
	const char *path = launcher_expand_home(given),
		   *name = name_of_file(search->profile, secret->id);
	char *real = realpath(path, arena_alloc(memory, PATH_MAX));
	size_t size = 0;
	char *text = launcher_read_file(path, MAX_VALUE_SIZE, &size);

	if (!text && errno != EFBIG)
		die(ERROR_BAD_VALUE,
		    "cannot read the secret '%.64s' from %.300s: %s; check the path", secret->id,
		    path, strerror(errno));
	if (!text || strlen(text) != size)
		die(ERROR_BAD_VALUE,
		    "cannot read the secret '%.64s' from %.300s: %s; give a text file of at most "
		    "127 KiB, and put any other in base64",
		    secret->id, path, text ? "it is no text" : strerror(errno));
	secret->variable = (struct variable){ name, .source = SOURCE_FILE };
	if (!held_named(search->profile->held, name))
		secret->variable.value = examined(secret, *search, real ? real : path, text);
	else if (!(secret->variable.value = held_value_of_file(text, size)))
		die(ERROR_BAD_VALUE, "%s is held, so %.300s must have one line of at most 8 KiB",
		    name, path);
}

static void read_variable(struct build_secret *secret, const struct build *build,
			  const struct profile *profile, const char *name)
{
	const struct held *held = held_named(profile->held, name);
	struct forwarding one = { .dotenv = build->forwarding.dotenv };

	if (!name_fits_variable(name))
		die(ERROR_BAD_ENV_NAME,
		    "--secret needs a variable's name after env=, not its value");
	forward_add(&one, name, NULL, SOURCE_ARGUMENT);
	secret->variable = forward_resolve(&one).v[0];
	if (!secret->variable.value && !(held && *held->source))
		die(ERROR_CREDENTIAL_MISSING,
		    "the secret '%.64s' has no value; set %s, or name a file with src=", secret->id,
		    name);
}

static struct build_secret read_secret(const struct build *build,
				       const struct secret_search *search, const char *text)
{
	const pairs fields = fields_read(text);
	const char *type = pairs_value(fields, "type"), *variable = pairs_value(fields, "env"),
		   *source = pairs_value(fields, *pairs_value(fields, "src") ? "src" : "source");
	struct build_secret secret = { pairs_value(fields, "id") };

	EACH(field, fields)
		if (text_index((const char *[]){ "id", "type", "env", "src", "source", NULL },
			       field->name) < 0)
			secret.id = "";
	if (!*secret.id || text_index((const char *[]){ "", "env", "file", NULL }, type) < 0)
		die(ERROR_BAD_USAGE, "write --secret id=ID,env=NAME or --secret id=ID,src=FILE");
	/* With neither, the ID names a variable, or else a file. */
	if (streq(type, "env") || *variable ||
	    (!*type && !*source && name_fits_variable(secret.id) &&
	     (getenv(secret.id) || access(secret.id, F_OK) < 0)))
		read_variable(&secret, build, search->profile,
			      *variable ? variable
			      : *source ? source
					: secret.id);
	else
		read_file(&secret, search, *source ? source : secret.id);
	return secret;
}

secret_list secrets_read(const struct build *build, const struct secret_search *search)
{
	const struct profile *profile = search->profile;
	secret_list all = { 0 };

	EACH(text, build->secrets) {
		struct build_secret secret = read_secret(build, search, *text);
		struct variable *variable = &secret.variable;
		const enum variable_kind kind = profile_variable_kind(profile, variable->name);

		/* The first would not be traced, and the second would be missing. */
		if (kind == VARIABLE_PLAIN
			    ? profile->unlisted != UNLISTED_RECORD
			    : kind == VARIABLE_DROPPED && profile->unlisted == UNLISTED_DROP)
			die(ERROR_ENV_NOT_ALLOWED,
			    "profile '%s' does not list %s as a credential; use the name of one "
			    "that it does, or ask the administrator to hold it under env.held",
			    profile->name, variable->name);
		if (kind != VARIABLE_HELD)
			variable->kind = VARIABLE_CREDENTIAL;
		EACH(other, all)
			if (streq(other->variable.name, variable->name) &&
			    !streq(text_or_empty(other->variable.value),
				   text_or_empty(variable->value)))
				die(ERROR_BAD_USAGE,
				    "the secrets '%.64s' and '%.64s' would both be %s; give one "
				    "another ID",
				    other->id, secret.id, variable->name);
		*PUSH(memory, all) = secret;
	}
	return all;
}
