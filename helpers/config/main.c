/*
 * gangway-config, with the broker on stdin: parses root's files, so that the process with the
 * engine's socket links no YAML. The broker sends it the policy and the registries' logins as text.
 * It runs as nobody, and opens only the CDI files. The broker believes the policy that comes back,
 * so this program counts as root-equivalent.
 */
#include "helpers/config/login.h"
#include "helpers/serve.h"
#include "ipc/config.h"
#include "policy/load/cdi.h"
#include "policy/load/parse.h"
#include "seccomp/drop.h"
#include "seccomp/filter.h"
#include "seccomp/landlock.h"

#include <err.h>
#include <errno.h>

static bool answer_policy(int channel, struct arena *arena, const struct config_text *text)
{
	const char *file = arena_copy(arena, text->file.data, text->file.size);
	struct policy policy;
	struct problem problem;

	if (!policy_parse(arena, text->subject, file, text->file.size, &policy, &problem))
		return SERVE_REFUSE(channel, &problem);
	return SERVE_ANSWER(channel, CONFIG_POLICY, policy_wire, &policy);
}

static bool answer_login(int channel, struct arena *arena, const struct config_text *text)
{
	const char *file = arena_copy(arena, text->file.data, text->file.size);
	const char *token = login_token(arena, text->subject, file, text->file.size);

	if (!token)
		return SERVE_REFUSE(channel, &(struct problem){ ERROR_PULL_FAILED });
	return SERVE_ANSWER(channel, CONFIG_LOGIN, wire_string, &token);
}

static bool answer_devices(int channel, struct arena *arena, const char *folders)
{
	struct inventory inventory = { 0 };
	const strings files = cdi_files(arena, folders, &inventory.faults);

	landlock_keep_only((strings){ 0 }, files);
	cdi_read_files(arena, files, &inventory);
	return SERVE_ANSWER(channel, CONFIG_DEVICES, inventory_wire, &inventory);
}

/* A child takes one question only: it gives up paths before it parses, and cannot get them back. */
static bool answer(int channel, struct arena *arena, struct frame *frame)
{
	struct config_text text = { 0 };
	const char *folders = NULL;

	if (SERVE_READ(frame, CONFIG_DEVICES, wire_string, &folders)) {
		answer_devices(channel, arena, folders);
		return false;
	}
	landlock_keep_only((strings){ 0 }, (strings){ 0 });
	if (SERVE_READ(frame, CONFIG_POLICY, config_text_wire, &text))
		answer_policy(channel, arena, &text);
	else if (SERVE_READ(frame, CONFIG_LOGIN, config_text_wire, &text))
		answer_login(channel, arena, &text);
	return false;
}

int main(void)
{
	program_invocation_short_name = "gangwayd"; /* its lines in the journal are the service's */
	json_prepare();
	drop_to_nobody();
	if (filter_config() < 0)
		errx(1, "cannot load the system call filter");
	serve_questions(answer, CONFIG_SECONDS);
}
