/* What trusted programs read. */
#include "audit/redact/redact.h"
#include "broker/engine/engine.h"
#include "broker/state/state_file.h"
#include "common/path.h"
#include "helpers/config/login.h"
#include "helpers/images/catalogue.h"
#include "helpers/images/settings.h"
#include "helpers/mounter/request.h"
#include "ipc/accounts.h"
#include "ipc/config.h"
#include "ipc/formatter.h"
#include "ipc/guest.h"
#include "ipc/mounter.h"
#include "ipc/proxy.h"
#include "ipc/proxy_link.h"
#include "launcher/policy/show.h"
#include "model/image.h"
#include "policy/image.h"
#include "policy/load/parse.h"
#include "tests/fuzz/fuzz.h"

#include <sys/socket.h>

static const struct request simplest = { OP_RUN, "", "", .spec = { "", "a", "", "", "" },
					 .command.workdir = "" };

/* A socket that holds the input, and takes whatever is written to it. */
static int peer_says(const char *data, size_t size, int *peer)
{
	int pair[2];

	REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0 &&
		fd_write_all(pair[1], data, size) == 0);
	shutdown(*peer = pair[1], SHUT_WR);
	return pair[0];
}

/* What reads must survive another round. Unused bytes and unknown codes change in the first. */
#define DECODE(type, codec, ...)                                                                   \
	({                                                                                         \
		struct type *value = arena_alloc(memory, sizeof *value), again = { __VA_ARGS__ };  \
		struct wire in = wire_reader(memory, data, size);                                  \
		*value = again;                                                                    \
		codec(&in, value);                                                                 \
		struct wire out = WIRE_ENCODE(memory, codec, value);                               \
		struct wire back = wire_reader(memory, out.data, out.at);                          \
		codec(&back, &again);                                                              \
		REQUIRE(!wire_done(&in) ||                                                         \
			(wire_done(&back) && same(out, WIRE_ENCODE(memory, codec, &again))));      \
		wire_done(&in) ? value : NULL;                                                     \
	})

static bool same(struct wire a, struct wire b)
{
	return a.at == b.at && memcmp(a.data, b.data, a.at) == 0;
}

void trusted_wire_broker(char *data, size_t size)
{
	const struct message *request = DECODE(message, message_wire);

	DECODE(hello, guest_wire_hello, .version = (uint8_t)(1 + size % 2 * 3));
	DECODE(state_file, state_file_wire);
	DECODE(policy, policy_wire);
	DECODE(inventory, inventory_wire);
	DECODE(membership, membership_wire);
	DECODE(change_answer, change_answer_wire);
	DECODE(formatted, formatted_wire);
	DECODE(link_file, link_file_wire);
	DECODE(exit_report, guest_wire_report);
	DECODE(main_state, main_state_wire);
	DECODE(resource, resource_wire);
	DECODE(protection, protection_wire);
	DECODE(caller, caller_wire);
	if (!request)
		return;
	/* A request has one spelling only. */
	REQUIRE(same(WIRE_ENCODE(memory, message_wire, (struct message *)request),
		     (struct wire){ .data = (uint8_t *)data, .at = size }));
	if (operation_is_work(request->operation))
		decide(&policy, &request->work);
}

void trusted_wire_others(char *data, size_t size)
{
	static struct mounter_request mount;
	OWNED_FD int peer = -1, fd = peer_says(data, size, &peer);
	const struct view *view = DECODE(view, view_wire);
	struct frame frame;

	DECODE(guest_command, guest_wire_command, .version = GUEST_VERSION);
	DECODE(guest_begin, guest_wire_begin);
	DECODE(exit_report, command_wire_report);
	DECODE(broker_status, status_wire);
	DECODE(sandbox_info, sandbox_wire);
	DECODE(image_info, image_wire);
	DECODE(problem, problem_wire);
	DECODE(proxy_event, proxy_wire_event);
	DECODE(proxy_config, proxy_wire_config);
	if (view)
		decide(&view->policy, &simplest);
	while (frame_receive(fd, memory, 4 * KIB, true, NEVER, &frame) == 0)
		REQUIRE(frame.size <= size);
	/* The mounter's message is too large for short inputs, so they fill its two ends. */
	memcpy(&mount, data, size < 16 ? size : 16);
	memcpy(&mount.type, data, size < 16 ? size : 16);
	memset(mount.source, size % 7 ? 0 : '/', sizeof mount.source);
	memcpy(mount.source, data, size < PATH_MAX ? size : PATH_MAX);
	if (mounter_request_valid(&mount) && path_is_canonical(mount.source))
		REQUIRE(!strstr(mount.source, "/../") && !text_ends_with(mount.source, "/..") &&
			mount.group_count <= ARRAY_LEN(mount.groups));
}

/* Byte 1 parts the words, and one that starts with byte 2 was also forwarded. */
void trusted_redaction(char *data, size_t size)
{
	struct redactor redactor = { .listed_names = { (const char *[]){ "A" }, 1 } };
	strings words = { 0 };
	size_t room = 8 + size % 200, accounted = 0;

	for (char *word; (word = strsep(&data, "\1"));) {
		struct variable variable = { "A", word, .kind = VARIABLE_CREDENTIAL };

		if (*word == 2)
			secrets_add_judged(memory, &redactor.known, (variables){ &variable, 1 });
		strings_add(memory, &words, word);
	}

	const struct redaction result = redact(memory, &redactor, words, room, true);

	EACH(hidden, result.hidden) {
		REQUIRE(hidden->part.word < result.words.n &&
			hidden->part.offset < strlen(result.words.v[hidden->part.word]));
		REQUIRE(hidden->within ||
			text_after(result.words.v[hidden->part.word] + hidden->part.offset,
				   REDACTED));
		accounted += hidden->within ? 0 : hidden->part.length;
	}
	REQUIRE(result.size - accounted - result.cut.length <= room + 6);
}

void trusted_policy(char *data, size_t size)
{
	struct problem problem;
	struct policy parsed;

	if (!policy_parse(memory, "f", data, size, &parsed, &problem))
		return;
	decide(&parsed, &simplest);
	EACH(profile, parsed.profiles)
		for (const struct profile_key *key = profile_keys; key->name; key++)
			show_values(profile, key);
}

void trusted_image(char *data, size_t size)
{
	struct image_ref pattern, ref, again;

	(void)size;
	if (!image_parse(memory, data, true, &pattern) || !image_parse(memory, data, false, &ref))
		return;

	const char *name = image_name(memory, &ref);

	/* The name goes into a URL. */
	REQUIRE(text_made_of(name, LETTERS DIGITS "._-/:@[]") && !strstr(name, "/../") &&
		image_match(&pattern, &ref));
	REQUIRE(!image_parse(memory, name, false, &again) ||
		streq(name, image_name(memory, &again)));
}

static bool take_part(void *context, const char *part)
{
	(void)context;
	return strlen(part) < 4 * KIB;
}

void trusted_engine(char *data, size_t size)
{
	OWNED_FD int peer = -1, fd = peer_says(data, size, &peer);
	struct engine_info engine;
	struct http_reply reply;
	struct problem problem;

	if (http_exchange(memory, fd,
			  &(struct http_request){ "GET", "/", .timeout = MINUTE,
						  .on_part = size % 4 ? NULL : take_part },
			  &reply) < 0)
		return;

	char *body = arena_copy(memory, reply.body, reply.size);
	OWNED_JSON json *answer = json_parse(body, reply.size);

	engine_read_info(answer, &engine);
	REQUIRE(image_from_json(memory, answer).id);
	login_token(memory, "docker.io", body, reply.size);
	REQUIRE(engine_pull_went_through(body, &problem) || problem.code != ERROR_NONE);
}

/* An image's settings are any text of its owner's, and no volume of the base's may be lost. */
void trusted_own_settings(char *data, size_t size)
{
	const struct own_description own = { "0", "0", "{\"Config\":{\"Volumes\":{\"/v\":{}}}}",
					     data };
	struct wire index = wire_reader(memory, data, size);
	struct image_info image;

	if (settings_describe(memory, &own, &image, &(struct problem){ 0 }))
		REQUIRE(image.volumes.n == 1 && streq(image.id, "sha256:0") &&
			*image.description == '{');
	catalogue_wire(&index, &(struct catalogue){ 0 });
}
