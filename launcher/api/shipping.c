/* Images out and in: save, load, push, and the check of a login. */
#include "common/base64.h"
#include "launcher/api/handlers.h"
#include "launcher/archive/loading.h"
#include "launcher/archive/push.h"
#include "launcher/archive/registry.h"
#include "launcher/requests/images.h"

#include <signal.h>

#define DESTINATION "the Engine API"

static struct runner runner;
static void (*answer_failure)(const struct problem *problem);

/* What a step has said, such as a refusal of the proxy's, is often the cause. */
static void take_problem(const struct problem *problem)
{
	const strings said = answer_take_said();
	struct problem whole = *problem;

	if (said.n)
		problem_set(&whole, problem->code, "%.500s; %s", strings_join(memory, said, "; "),
			    problem->message);
	answer_failure(&whole);
}

static void prepare(void)
{
	runner_prepare_plain(&runner);
	answer_failure = take_failure;
	take_failure = take_problem;
}

static void add_line(const char *key, const char *text)
{
	OWNED_JSON json *line = json_object_new_object();

	answer_begin_progress();
	json_add_text(line, key, streq(key, "stream") ? format("%s\n", text) : text);
	answer_add_json(line);
}

static void add_with_warnings(const char *key, const char *text)
{
	const strings said = answer_take_said();

	EACH(warning, said)
		add_line(key, format("warning: %s", *warning));
	add_line(key, text);
}

static void tell_stream(const char *line)
{
	add_with_warnings("stream", line);
}

static void tell_status(const char *line)
{
	add_with_warnings("status", line);
}

/* The body is the archive, so a warning can only be a header. */
void api_save(const struct api_call *call)
{
	strings names = { 0 };
	pairs headers = { 0 };
	struct problem problem;

	if (call->name)
		strings_add(memory, &names, api_image_name(call->name));
	EACH(parameter, call->query)
		if (streq(parameter->name, "names"))
			strings_add(memory, &names, api_image_name(parameter->value));
	if (!names.n)
		die(ERROR_BAD_USAGE, "name an image with 'names'");
	prepare();
	runner_open(&runner);

	const packed_list images = packing_pack_all(&runner, names, DESTINATION);
	const strings said = answer_take_said();

	if (said.n)
		*PUSH(memory, headers) =
			(struct pair){ "Warning",
				       format("299 gangway \"%.900s\"",
					      printable(strings_join(memory, said, "; "))) };
	answer_begin((struct answer){ MHD_HTTP_OK, ANSWER_STREAM, "application/x-tar", headers,
				      .signal = SIGTERM });
	if (!packing_write_archive(images, STDOUT_FILENO, &problem))
		die_of(&problem);
}

void api_load(const struct api_call *call)
{
	(void)call;
	prepare();
	loading_load(&runner, STDIN_FILENO, tell_stream);
}

/* Clients write it in either alphabet, with or without padding. */
static struct login login_in(const struct api_call *call)
{
	char *encoded = arena_string(memory, text_or_empty(call->login));
	char *text = arena_alloc(memory, strlen(encoded));
	size_t size = 0;

	for (char *at = encoded; (at = strpbrk(at, "+/"));)
		*at = *at == '+' ? '-' : '_';
	if (sodium_base642bin((uint8_t *)text, strlen(encoded), encoded, strcspn(encoded, "="),
			      NULL, &size, NULL, sodium_base64_VARIANT_URLSAFE_NO_PADDING) < 0)
		die(ERROR_BAD_REQUEST,
		    "X-Registry-Auth is not base64; send a login as Docker does");
	return logins_read(json_parse(text, size), "");
}

void api_push(const struct api_call *call)
{
	const char *tag = call_text(call, "tag");
	const struct login login = login_in(call);
	const strings names =
		packing_names_meant(*tag ? format("%s:%s", call->name, tag) : call->name);

	prepare();
	EACH(each, names) {
		const struct packed image = push_image(&runner, *each, login, tell_status);
		json *line = json_object_new_object(), *result = json_add_object(line, "aux");

		json_add_object(line, "progressDetail");
		json_add_text(result, "Tag", strrchr(image.name, ':') + 1);
		json_add_text(result, "Digest", image.manifest.digest);
		json_add_number(result, "Size", image.manifest.size);
		answer_add_json(line);
	}
}

/* The client keeps the login itself. */
void api_auth(const struct api_call *call)
{
	json *body = call_body(), *object = json_object_new_object();
	struct registry registry = { &runner,
				     logins_registry_of(json_member_text(body, "serveraddress")),
				     .login = logins_read(body, "") };

	(void)call;
	prepare();
	registry_open(&registry);
	registry_close(&registry);
	json_add_text(object, "Status", "Login Succeeded");
	json_add_text(object, "IdentityToken", "");
	answer_json(MHD_HTTP_OK, object);
}
