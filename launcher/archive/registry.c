#include "launcher/archive/registry.h"

#include "common/base64.h"
#include "launcher/base/program.h"
#include "launcher/base/scratch.h"
#include "launcher/build/toolbox.h"
#include "launcher/options/forward.h"
#include "launcher/secrets/own.h"
#include "policy/egress/rule.h"

#include <ctype.h>
#include <stdlib.h>

#define HTTPS "https://"
#define LARGEST_REPLY MIB
/* So that no login is in a command line. */
#define AUTHORIZATION GUEST_MEMORY_DIR "/authorization"
/* What the record calls the user's own password. */
#define LOGIN_NAME "REGISTRY_LOGIN"

enum { UNAUTHORIZED = 401, FORBIDDEN = 403 };

static enum error error_of(const struct registry *registry)
{
	return registry->repository ? ERROR_PUSH_FAILED : ERROR_LOGIN_FAILED;
}

/* HOST[:PORT] */
static const char *authority_of(const char *url)
{
	const char *rest = url + strlen(HTTPS);

	return arena_copy(memory, rest, strcspn(rest, "/?#"));
}

static char *output_of(struct registry *registry, struct task task)
{
	OWNED_FD int output = scratch_file();

	task.output = &output;
	task.command.env = registry->held;
	runner_run(registry->runner, &registry->step, task);
	lseek(output, 0, SEEK_SET);

	char *text = arena_read(memory, output, LARGEST_REPLY, &(size_t){ 0 });

	if (!text)
		die(error_of(registry),
		    "%.200s answers with over 1 MiB; check that it is a registry", registry->name);
	return text;
}

static struct registry_reply read_reply(char *rest)
{
	const char *first = strsep(&rest, "\n"), *status = strchr(first, ' ');
	struct registry_reply reply = { status ? (unsigned)strtoul(status, NULL, 10) : 0 };

	for (char *value; (value = strsep(&rest, "\n")) && *launcher_trim(value);) {
		char *name = strsep(&value, ":");

		for (char *letter = name; *letter; letter++)
			*letter = (char)tolower((unsigned char)*letter);
		*PUSH(memory, reply.headers) =
			(struct pair){ name, launcher_trim(text_or_empty(value)) };
	}
	reply.body = text_or_empty(rest);
	return reply;
}

static struct registry_reply send_request(struct registry *registry,
					  struct registry_request request, bool is_authorised)
{
	strings words = program_words(WORDS("curl", "-sSig", "--http1.1", "--proto", "=https"),
				      streq(request.method, "HEAD") ? WORDS("-I")
								    : WORDS("--max-filesize", "1M",
									    "-X", request.method));
	strings headers = { 0 };

	/* An empty one is left out, so a body goes at once, and in one piece. */
	if (request.body)
		headers = program_words(WORDS("Expect:", "Transfer-Encoding:"),
					WORDS(format("Content-Type: %s", request.type)));
	if (is_authorised)
		strings_add(memory, &headers, "@" AUTHORIZATION);
	if (request.body || streq(request.method, "POST"))
		strings_add(memory, &headers,
			    format("Content-Length: %ju",
				   (uintmax_t)(request.body ? request.body->size : 0)));
	EACH(header, headers) {
		strings_add(memory, &words, "-H");
		strings_add(memory, &words, *header);
	}
	if (request.body)
		strings_add(memory, &words, "-T-");
	strings_add(memory, &words, request.url);

	struct task task = toolbox_task(words);

	task.input = request.body ? &request.body->fd : NULL;
	return read_reply(output_of(registry, task));
}

void registry_fail(const struct registry *registry, const struct registry_reply *reply,
		   const char *what)
{
	json *errors = json_member(json_parse(reply->body, strlen(reply->body)), "errors",
				   json_type_array);
	const char *words =
		json_length(errors)
			? json_member_text(json_object_array_get_idx(errors, 0), "message")
			: launcher_trim(reply->body);

	registry_close(registry);
	die(error_of(registry), "%.100s has refused %s with status %u%s%.400s; %s", registry->name,
	    what, reply->status, *words ? ": " : "", words,
	    reply->status == UNAUTHORIZED || reply->status == FORBIDDEN
		    ? "check your 'docker login', and that the profile's egress allows this"
		    : "try again, or ask whoever runs it");
}

static bool is_held_for(const struct held *held, const char *url)
{
	char *port = arena_string(memory, authority_of(url));
	const char *host = strsep(&port, ":");

	return held_scope_names_port(held_scope_read(memory, held->scope), host,
				     port ? (uint32_t)strtoul(port, NULL, 10) : TLS_PORT);
}

/*
 * The credential that the profile holds for that URL, if there is a value for it. It must be for
 * the registry too, or any could name another's host for the login, and be sent the token that this
 * gives.
 */
static bool find_held(const struct registry *registry, const char *url, struct variable *found)
{
	EACH(held, registry->runner->profile->held) {
		struct forwarding one = { 0 };

		if (held->part != PART_WHOLE || !is_held_for(held, url) ||
		    !is_held_for(held, registry->origin))
			continue;
		if (!*held->source)
			forward_add(&one, held->name,
				    *registry->login.password ? registry->login.password : NULL,
				    SOURCE_FILE);
		*found = *held->source ? (struct variable){ held->name }
				       : forward_resolve(&one).v[0];
		if (*held->source || found->value)
			return true;
	}
	return false;
}

static void authorise(struct registry *registry, const char *scheme, const char *value,
		      variables secrets)
{
	if (!text_made_of(value, LETTERS DIGITS "-._~+/=:"))
		die(error_of(registry), "%.200s has given no token; check that it is a registry",
		    registry->name);
	toolbox_write(registry->runner, &registry->step, AUTHORIZATION,
		      format("Authorization: %s %s\n", scheme, value), secrets);
	registry->is_authorised = true;
}

/* A held credential comes before the user's own password, and only its placeholder goes in. */
static void authorise_by_login(struct registry *registry, const char *url)
{
	const struct runner *runner = registry->runner;
	const struct login *login = &registry->login;
	const pairs own_values = secrets_of_caller(runner->profile, &(struct request){ 0 });
	struct variable held, own = { LOGIN_NAME, login->password, .kind = VARIABLE_CREDENTIAL,
				      .path = login->path };
	const bool is_held = find_held(registry, url, &held);
	const char *password = login->password;

	registry->is_authorised = false;
	registry->held = (variables){ 0 };
	if (is_held) {
		*PUSH(memory, registry->held) = held;
		password = output_of(
			registry,
			toolbox_task(program_words(
				WORDS("/bin/sh", "-c", format("printf %%s \"$%s\"", held.name)),
				NULL)));
	}
	EACH(value, own_values)
		if (streq(value->value, password))
			die(ERROR_HELD_VALUE_TYPED,
			    "that login's password is %s, which is held, and not for %.200s; "
			    "log in with another, or ask the administrator to add that host to its "
			    "rules",
			    value->name, authority_of(url));
	if (!*password)
		return;

	const char *both =
		format("%s:%s", *login->user ? login->user : runner->view.caller.name, password);

	authorise(registry, "Basic",
		  base64_encode(memory, both, strlen(both), sodium_base64_VARIANT_ORIGINAL),
		  (variables){ &own, !is_held });
}

/* Of NAME="VALUE" in a challenge; or empty. */
static const char *parameter(const char *challenge, const char *name)
{
	const char *found = strcasestr(challenge, format("%s=\"", name));

	found = found ? found + strlen(name) + 2 : "";
	return arena_copy(memory, found, strcspn(found, "\""));
}

static const char *encoded(const char *text)
{
	strings pieces = { 0 };

	for (; *text; text++)
		strings_add(memory, &pieces,
			    strchr(LETTERS DIGITS "-._~", *text)
				    ? format("%c", *text)
				    : format("%%%02X", (uint8_t)*text));
	return strings_join(memory, pieces, "");
}

static void answer_challenge(struct registry *registry, const char *challenge)
{
	const char *realm = parameter(challenge, "realm");

	if (strncasecmp(challenge, "Bearer ", strlen("Bearer ")) != 0) {
		authorise_by_login(registry, registry->origin);
		return;
	}
	if (!text_after(realm, HTTPS))
		die(error_of(registry),
		    "%.100s wants the login at '%.200s', which is not https; ask whoever runs it",
		    registry->name, realm);
	authorise_by_login(registry, realm);

	const char *scope = registry->repository
				    ? format("&scope=repository:%s:pull,push", registry->repository)
				    : "";
	const struct registry_reply reply = send_request(
		registry,
		(struct registry_request){
			"GET", format("%s%cservice=%s%s", realm, strchr(realm, '?') ? '&' : '?',
				      encoded(parameter(challenge, "service")), scope) },
		registry->is_authorised);
	json *grant = json_parse(reply.body, strlen(reply.body));
	const char *token = json_member_text(grant, "token");

	if (reply.status / 100 != 2)
		registry_fail(registry, &reply, "the login");
	authorise(registry, "Bearer", *token ? token : json_member_text(grant, "access_token"),
		  (variables){ 0 });
}

/* A token can lapse meanwhile, so any request may be challenged. No other host gets ours. */
struct registry_reply registry_ask(struct registry *registry, struct registry_request request)
{
	if (*request.url == '/')
		request.url = format("%s%s", registry->origin, request.url);
	if (!text_after(request.url, HTTPS))
		die(error_of(registry),
		    "%.100s leads to '%.200s', which is not https; ask whoever runs it",
		    registry->name, request.url);

	const bool is_ours = streq(authority_of(request.url), authority_of(registry->origin));
	const struct registry_reply reply =
		send_request(registry, request, is_ours && registry->is_authorised);

	if (reply.status != UNAUTHORIZED || !is_ours)
		return reply;
	answer_challenge(registry, pairs_value(reply.headers, "www-authenticate"));
	return registry->is_authorised ? send_request(registry, request, true) : reply;
}

void registry_open(struct registry *registry)
{
	if (!text_made_of(registry->name, LETTERS DIGITS ".-:"))
		die(ERROR_BAD_USAGE, "'%.200s' is no registry; give its host's name",
		    registry->name);
	registry->origin =
		format(HTTPS "%s",
		       streq(registry->name, DOCKER_HUB) ? "registry-1.docker.io" : registry->name);
	registry->step = (struct step){ .shown = format("the request to %s", registry->name) };
	registry->runner->failure = error_of(registry);
	runner_open(registry->runner);
	toolbox_start(registry->runner, &registry->step, TOOL_CURL);

	const struct registry_reply reply =
		registry_ask(registry, (struct registry_request){ "GET", "/v2/" });

	if (reply.status / 100 != 2)
		registry_fail(registry, &reply, "the login");
}

void registry_close(const struct registry *registry)
{
	runner_stop(registry->runner);
	runner_await_stop(registry->runner);
}
