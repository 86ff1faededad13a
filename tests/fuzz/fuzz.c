/* Every parser of ours, for libFuzzer. The program's own name chooses which. */
#include "audit/log/chain.h"
#include "audit/redact/redact.h"
#include "broker/engine/engine.h"
#include "broker/state/state_file.h"
#include "common/json_line.h"
#include "common/path.h"
#include "guest/shell.h"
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
#include "launcher/archive/tar.h"
#include "launcher/audit/credentials.h"
#include "launcher/audit/report/stories.h"
#include "launcher/audit/trace/coverage.h"
#include "launcher/audit/trace/findings.h"
#include "launcher/audit/verify.h"
#include "launcher/base/dotenv.h"
#include "launcher/build/recipe.h"
#include "launcher/build/settings.h"
#include "launcher/docker/run_options.h"
#include "launcher/docker/template.h"
#include "launcher/guard/git_config.h"
#include "launcher/mcp/reader.h"
#include "launcher/mcp/tools.h"
#include "launcher/options/dates.h"
#include "launcher/options/plan.h"
#include "launcher/policy/show.h"
#include "launcher/secrets/formats.h"
#include "launcher/settings/config.h"
#include "launcher/streams/capture.h"
#include "model/image.h"
#include "policy/load/parse.h"
#include "tests/fuzz/api.h"
#include "tests/fuzz/traffic.h"
#include "transfer/tunnel.h"

#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>

static const char policy_text[] = "{version: 1, grants: [{users: [ana], profiles: [p]}], profiles: "
				  "{p: {images: ['*', 'r.example/*'], user: [root, caller],"
				  "network: [none, bridge], env: {credentials: [A], plain: "
				  "['B*']}, sockets: ['/s/*'], credential_files: ['{home}/c'],"
				  "mounts: [{path: '{home}', access: rw, except: [x]}]}}}";
static const struct caller ana = { 7, 7, "ana", "/home/ana" };
static const struct request simplest = { OP_RUN, "", "", .spec = { "", "a", "", "", "" },
					 .command.workdir = "" };
static struct policy policy;
static jmp_buf refused;

/* Compiled in place of the launcher's way out, since refusing is a parser's proper answer. */
_Noreturn void fuzz_exit(int status);
_Noreturn void fuzz_exit(int status)
{
	longjmp(refused, status + 1);
}

static void store(const char *path, const char *data, size_t size)
{
	OWNED_FD int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);

	REQUIRE(fd_write_all(fd, data, size) == 0);
}

/* A socket that holds the input, and takes whatever is written to it. */
static int peer_says(const char *data, size_t size, int *peer)
{
	int pair[2];

	REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0 &&
		fd_write_all(pair[1], data, size) == 0);
	shutdown(*peer = pair[1], SHUT_WR);
	return pair[0];
}

static void decide(const struct policy *judge, const struct request *request)
{
	struct decision decision;
	struct problem problem;

	if (policy_decide(memory, judge, &ana, request, &decision, &problem))
		EACH(mount, decision.spec.mounts)
			REQUIRE(path_is_canonical(mount->source) &&
				path_is_canonical(mount->target));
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

static void wire_broker(char *data, size_t size)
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

/* Byte 1 parts the words, and one that starts with byte 2 was also forwarded. */
static void redaction(char *data, size_t size)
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

static void wire_others(char *data, size_t size)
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

static void policy_file(char *data, size_t size)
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

static void config_file(char *data, size_t size)
{
	store("config.yaml", data, size);
	if (size % 4)
		unsetenv("TERMINAL_DOCKER_ENV");
	else
		setenv("TERMINAL_DOCKER_ENV", data, true);
	config_load("config.yaml", size % 2);
}

static void dotenv(char *data, size_t size)
{
	dotenv_parse(memory, data, size);
	store("env", data, size);
	docker_env_resolve(&(struct docker_env){ { &(const char *){ "env" }, 1 } });
}

/* What the guard writes in place of a config must mean what it kept. */
static void git_config(char *data, size_t size)
{
	git_settings read = { 0 }, again = { 0 };

	git_config_read(memory, data, size, &read);

	const char *text = git_config_text(memory, read);

	REQUIRE(git_config_read(memory, text, strlen(text), &again) && again.n == read.n);
	EACH(setting, again)
		REQUIRE(git_settings_have(read, setting));
}

static void secret_files(char *data, size_t size)
{
	static const char *const paths[] = { "/.env",	 "/.npmrc",	 "/.netrc",
					     "/.pypirc", "/.git/config", "/.git-credentials" };
	const finding_list found =
		secret_file_read(memory, paths[size % ARRAY_LEN(paths)], data, (strings){ 0 });

	EACH(finding, found)
		REQUIRE(*finding->name && *finding->value && finding->host && finding->spelling);
}

static void image(char *data, size_t size)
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

static void engine_reply(char *data, size_t size)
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

struct views {
	struct live_table live;
	struct tally tally;
	struct findings findings;
	struct coverage coverage;
};

static void visit(void *context, const struct record *record)
{
	struct views *views = context;
	struct live_sandbox *sandbox = live_find(&views->live, record);

	tally_add(&views->tally, record, sandbox);
	findings_add(&views->findings, record);
	coverage_add(&views->coverage, record);
	if (sandbox) {
		story_add(sandbox, record, true);
		json_object_put(story_row(sandbox, record));
	}
	live_update(&views->live, sandbox, record);
	record_result(record);
	record_given(record);
	record_refused(record);
	record_message(record);
	shortened(record->arena, record_noted_command(record), 20);
}

static void audit_log(char *data, size_t size)
{
	const machines here = { &(struct machine){ "here", { (const char *[]){ "." }, 1 } }, 1 };
	struct filter filter = { .since = date_parse(memory, data, size % 2) };
	struct views views = { .tally = tally_new(&filter, 3),
			       .coverage = coverage_new(here, (strings){ 0 }),
			       .findings = { "value-sought", { (const char *[]){ "f" }, 1 } } };

	store("audit.jsonl", data, size);
	findings_begin(&views.findings);
	log_read(&(struct reading){ here, visit, &views });
	findings_finish(&views.findings);
	live_finish(&views.live);
	json_object_put(views.findings.users);
	json_object_put(coverage_finish(&views.coverage));
	json_object_put(tally_rows(&views.tally));
	log_verify(here, &(struct verify_options){ .partial = size % 2 });

	OWNED_FD int log = open("audit.jsonl", O_RDONLY);

	chain_recover(memory, log, -1);
}

static void docker_options(char *data, size_t size)
{
	strings words = { 0 };

	for (char *rest = data; rest;)
		strings_add(memory, &words, strsep(&rest, "\n"));
	strings_add(memory, &words, NULL);

	struct args args = { (char **)words.v, "fuzz", "" };

	if (size % 4 == 0) {
		plan_parse(&args, OP_RUN);
		return;
	}

	struct docker_run run = docker_run_parse(&args);

	run.request.spec.options.joins.n = 0; /* it would ask a broker about them */
	docker_run_fit(&run, &ana, policy.profiles.v, NULL);
	supervision_resolve(&run.supervision, NULL, &run.request);
	/* With another user, the guest has what it needs to become that one. */
	REQUIRE(run.request.spec.options.user ||
		!(run.request.spec.capabilities & ~policy.profiles.v->capabilities));
	mounts_resolve(&run.mounts, &(struct view){ ana, policy }, policy.profiles.v, &run.request);
	decide(&policy, &run.request);
}

static void template(char *data, size_t size)
{
	static const char text[] = "{\"Id\":\"a\",\"A\":{\"B\":[1,null,{\"k\":\"v\"}],\"Labels\":{"
				   "\"k\":\"v\"}},\"N\":null}";
	OWNED_JSON json *object = json_parse(text, strlen(text));
	struct problem problem;

	if (size % 2)
		json_object_set_userdata(object, json_object_object_get(object, "A"), NULL);
	template_render(data, object, &problem);
}

static void take_mcp_line(json *value, const struct rpc_message *fault)
{
	const struct rpc_message message = fault ? *fault : message_read(value);
	json *arguments = json_member(message.params, "arguments", json_type_object);
	const char *name = json_member_text(message.params, "name");

	REQUIRE(!message.error == !message.why && !(message.error && message.method));
	if (strings_have(tools_names(memory), name) && !tools_check(memory, name, arguments)) {
		REQUIRE(tool_milliseconds(arguments, "timeout") >= 0);
		REQUIRE(!streq(name, "shell") ||
			json_member(arguments, "command", json_type_string));
	}
	if (!message.id)
		return;

	/* What is echoed must stay one line, and the same id. */
	const char *line = json_line(memory, message.id);
	OWNED_JSON json *again = json_parse(line, strlen(line));

	REQUIRE(again && !strchr(line, '\n'));
}

static void mcp(char *data, size_t size)
{
	struct line_reader reader = { 200, take_mcp_line };

	for (size_t at = 0, step = 1 + size % 97; at < size; at += step)
		lines_feed(&reader, data + at, at + step < size ? step : size - at);
	lines_end(&reader);
}

static void capture(char *data, size_t size)
{
	struct capture kept = { CAPTURE_LEAST + size % 7 };
	bool truncated;

	capture_add(&kept, data, size / 3);
	capture_add(&kept, data + size / 3, size - size / 3);

	const char *text = capture_text(memory, &kept, &truncated),
		   *whole = text_valid(memory, data, size);

	REQUIRE(strlen(text) <= kept.room && streq(text, text_valid(memory, text, strlen(text))));
	REQUIRE(truncated ? strlen(whole) > kept.room : streq(text, whole));
	capture_free(&kept);
}

static void shell_state(char *data, size_t size)
{
	struct shell_reader reader = { memory, size % 2 };

	reader_feed(&reader, data, size / 2);
	reader_feed(&reader, data + size / 2, size - size / 2);
	if (!reader_finish(&reader))
		return;

	items merged = items_merge(memory, (items){ 0 }, reader.before, reader.after);

	items_trim(memory, &merged, reader.before, &reader.dropped);
	REQUIRE(merged.n <= reader.after.n);
	EACH(item, merged)
		REQUIRE(items_find(merged, item->kind, item->name));
}

/* Nobody reads what it is sent, so that has to wait. */
static struct tunnel_end dial_the_deaf(void *context, uint32_t target)
{
	int ends[2];

	if (target % 2 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) < 0)
		return (struct tunnel_end){ -1 };
	fd_drop(context);
	*(int *)context = ends[0];
	setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &(int){ 1 }, sizeof(int));
	fd_write_all(ends[0], "reply", target / 2 % 6);
	return (struct tunnel_end){ ends[1] };
}

static void tunnel_frames(char *data, size_t size)
{
	OWNED_FD int server = -1;
	int in[2], out[2];

	signal(SIGPIPE, SIG_IGN);
	REQUIRE(pipe2(in, O_NONBLOCK) == 0 && pipe(out) == 0);

	struct tunnel *tunnel = tunnel_new(in[0], out[1], dial_the_deaf, &server);

	fd_write_all(in[1], data, size);
	for (bool works = true; works;) {
		poll_list watched = { 0 };

		if (fd_wait(in[0], POLLIN, 0) < 0)
			fd_drop(&in[1]);
		tunnel_watch(tunnel, memory, &watched);
		REQUIRE(poll(watched.v, watched.n, 0) > 0);
		works = tunnel_advance(tunnel, watched.v);
		REQUIRE(tunnel_connections(tunnel) <= TUNNEL_MOST_CONNECTIONS);
	}
	tunnel_free(tunnel);
	fd_drop(&in[1]);
	close(out[0]);
}

static struct start_image any_base(const char *name, size_t line)
{
	(void)line;
	return (struct start_image){ { "", name }, "0" };
}

static void check_input(struct input *input)
{
	REQUIRE(input->line && !input->stage);
}

/* The same bytes as a Dockerfile, and as rules that are tried on their own first line. */
static void dockerfile(char *data, size_t size)
{
	const struct recipe_inputs inputs = { .context = (const void *)"any",
					      .has_other_users = true,
					      .look_up = any_base,
					      .check_input = check_input };
	const strings lines = dockerfile_lines("", data, size);
	ignore_rules rules = { 0 };

	settings_free_all();
	EACH(line, lines)
		if (!ignore_add(memory, &rules, *line))
			break;
	ignore_judge(rules,
		     layer_clean_path(memory, arena_copy(memory, data, strcspn(data, "\n"))));

	const struct dockerfile file = dockerfile_parse(data, size);
	const struct stage *target = recipe_make(&file, &inputs);

	EACH(step, target->steps) {
		REQUIRE(step->line && (step->kind != STEP_RUN || step->argv.n));
		REQUIRE(step->kind != STEP_COPY ||
			(*step->destination == '/' && !strstr(step->destination, "/../")));
	}
}

static void archive(char *data, size_t size)
{
	OWNED_FD int fd = memfd_create("archive", 0);
	uint64_t sum = 0;

	/* So that the first header passes for one. */
	for (size_t i = 0; size >= 512 && i < 512; i++)
		sum += i >= 148 && i < 156 ? ' ' : (uint8_t)data[i];
	if (size >= 512)
		snprintf(data + 148, 8, "%06o", (unsigned)sum);
	REQUIRE(fd_write_all(fd, data, size) == 0 && lseek(fd, 0, SEEK_SET) == 0);

	struct problem problem;
	struct tar_layer layer = { fd, "", &(uint64_t){ MIB }, -1, -1 };

	REQUIRE(tar_layer_to_stream(&layer, &problem) || problem.code);
}

/* An image's settings are any text of its owner's, and no volume of the base's may be lost. */
static void own_image(char *data, size_t size)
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

static const struct target {
	const char *name;
	void (*run)(char *data, size_t size);
} targets[] = {
	{ "wire-broker", wire_broker }, { "wire-others", wire_others }, { "policy", policy_file }, { "config", config_file },
	{ "dotenv", dotenv }, { "image", image }, { "engine", engine_reply }, { "audit", audit_log },
	{ "docker-options", docker_options }, { "template", template }, { "http", traffic_http }, { "hello", traffic_hello },
	{ "dns", traffic_dns }, { "redaction", redaction }, { "mcp", mcp }, { "capture", capture },
	{ "websocket", traffic_websocket }, { "git-config", git_config }, { "secret-files", secret_files },
	{ "shell-state", shell_state }, { "tunnel", tunnel_frames }, { "dockerfile", dockerfile }, { "archive", archive }, { "own-settings", own_image },
	{ "api-request", fuzz_api_request }, { "api-tar", fuzz_api_archive }, { "git", traffic_git }, { "aws", traffic_aws },
}, *chosen;

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	static struct arena lasting;
	struct problem problem;

	(void)argc;
	for (size_t i = 0; i < ARRAY_LEN(targets); i++)
		if (text_ends_with(**argv, targets[i].name))
			chosen = &targets[i];
	REQUIRE(chosen &&
		policy_parse(&lasting, "", policy_text, strlen(policy_text), &policy, &problem));
	store("audit.pub", format("%064d", 0), 64);
	return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!setjmp(refused))
		chosen->run(arena_copy(memory, data, size), size);
	arena_free(memory);
	return 0;
}
