/* Every parser of ours, for libFuzzer. The program's own name chooses which. */
#include "tests/fuzz/fuzz.h"

#include "common/path.h"
#include "policy/load/parse.h"

#include <fcntl.h>
#include <setjmp.h>

static const char policy_text[] = "{version: 1, grants: [{users: [ana], profiles: [p]}], profiles: "
				  "{p: {images: ['*', 'r.example/*'], user: [root, caller],"
				  "network: [none, bridge], env: {credentials: [A], plain: "
				  "['B*']}, sockets: ['/s/*'], credential_files: ['{home}/c'],"
				  "mounts: [{path: '{home}', access: rw, except: [x]}]}}}";
const struct caller ana = { 7, 7, "ana", "/home/ana" };
struct policy policy;
static jmp_buf refused;

/* Compiled in place of the launcher's way out, since refusing is a parser's proper answer. */
_Noreturn void fuzz_exit(int status);
_Noreturn void fuzz_exit(int status)
{
	longjmp(refused, status + 1);
}

void store(const char *path, const char *data, size_t size)
{
	OWNED_FD int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);

	REQUIRE(fd_write_all(fd, data, size) == 0);
}

void decide(const struct policy *judge, const struct request *request)
{
	struct decision decision;
	struct problem problem;

	if (policy_decide(memory, judge, &ana, request, &decision, &problem))
		EACH(mount, decision.spec.mounts)
			REQUIRE(path_is_canonical(mount->source) &&
				path_is_canonical(mount->target));
}

static const struct target {
	const char *name;
	fuzz_target *run;
} targets[] = {
	{ "wire-broker", trusted_wire_broker }, { "wire-others", trusted_wire_others }, { "policy", trusted_policy }, { "config", files_config },
	{ "dotenv", files_dotenv }, { "image", trusted_image }, { "engine", trusted_engine }, { "audit", files_audit },
	{ "docker-options", words_docker_options }, { "template", words_template }, { "http", traffic_http }, { "hello", traffic_hello },
	{ "dns", traffic_dns }, { "redaction", trusted_redaction }, { "mcp", streams_mcp }, { "capture", streams_capture },
	{ "websocket", traffic_websocket }, { "git-config", files_git_config }, { "secret-files", files_secrets },
	{ "shell-state", streams_shell_state }, { "tunnel", streams_tunnel }, { "dockerfile", files_dockerfile }, { "archive", files_archive }, { "own-settings", trusted_own_settings },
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
