/*
 * Has the mounter read root's files, and gangway-config parse them. The mounter vouches that only
 * root can have written each file, and that no user can read a secret.
 */
#include "broker/clients/config.h"

#include "broker/clients/helper.h"
#include "broker/clients/mounter.h"
#include "broker/host/host.h"
#include "common/text.h"
#include "model/held.h"

#include <errno.h>
#include <stdio.h>

static struct helper config = { "gangway-config", &host.config, CONFIG_SECONDS,
				ERROR_STATE_UNAVAILABLE, .mutex = PTHREAD_MUTEX_INITIALIZER };

/* Returns 0, or -errno with `problem` set. The text is followed by a NUL. */
static int read_file(struct arena *arena, enum mounter_operation operation, const char *path,
		     struct bytes *file, struct problem *problem)
{
	const enum error code =
		operation == MOUNTER_READ_LOGINS ? ERROR_PULL_FAILED : ERROR_BAD_POLICY;
	struct mounter_request request = { operation };
	OWNED_FD int channel = mounter_connect();
	struct mounter_reply reply;

	snprintf(request.source, sizeof request.source, "%s", path);
	if (mounter_ask(channel, &request, &reply)) {
		*file = (struct bytes){ arena_alloc(arena, reply.size), (uint32_t)reply.size };
		reply.error = -socket_receive(channel, (char *)file->data, file->size, NULL,
					      clock_after(MOUNTER_TIMEOUT));
		if (!reply.error)
			return 0;
	}
	if (reply.error == EPERM)
		problem_set(problem, code,
			    "refusing %s: someone other than root can change %s; make that root's, "
			    "with no write access for group or others",
			    path, reply.path);
	else if (reply.error == EFBIG || reply.error == EISDIR)
		problem_set(problem, code,
			    "cannot read %s: %s; it must be a file of at most %d MiB", path,
			    strerror(reply.error), operation == MOUNTER_READ_LOGINS ? 1 : 4);
	else
		problem_set(problem, code, "cannot open %s: %s; it must exist and be root's", path,
			    strerror(reply.error));
	return reply.error > 0 ? -reply.error : -EIO;
}

bool config_load_policy(struct arena *arena, struct bytes *file, struct policy *policy,
			struct problem *problem)
{
	OWNED_ARENA struct arena scratch = { 0 };
	struct config_text text = { host.policy_path };
	struct frame answer;

	if (read_file(arena, MOUNTER_READ_POLICY, host.policy_path, &text.file, problem) < 0)
		return false;
	*file = text.file;
	if (helper_ask(&config, arena, CONFIG_POLICY,
		       WIRE_ENCODE(&scratch, config_text_wire, &text), &answer, problem) &&
	    HELPER_READ(&config, &answer, policy_wire, policy, problem))
		return true;
	problem->code = ERROR_BAD_POLICY;
	return false;
}

void config_check_policy(struct problem *problem)
{
	OWNED_ARENA struct arena arena = { 0 };

	read_file(&arena, MOUNTER_CHECK_POLICY, host.policy_path, &(struct bytes){ 0 }, problem);
}

static const char *read_secret(struct arena *arena, const char *path, int64_t deadline)
{
	const char *value = NULL;
	struct bytes file = { 0 };

	if (clock_now() < deadline &&
	    read_file(arena, MOUNTER_READ_SECRET, path, &file, &(struct problem){ 0 }) == 0)
		value = held_value_of_file((char *)file.data, file.size);
	if (!value)
		text_say("cannot use %s, so its credential is refused; " SECRET_FILE_RULE, path);
	return text_or_empty(value);
}

/* Under one deadline, so that a file system which hangs cannot keep the policy out. */
pairs config_load_secrets(struct arena *arena, const struct policy *policy)
{
	const int64_t deadline = clock_after(MOUNTER_TIMEOUT / 2);
	strings seen = { 0 };
	pairs files = { 0 };

	EACH(profile, policy->profiles) {
		EACH(held, profile->held) {
			if (!*held->source || held->is_minted || strings_have(seen, held->source))
				continue;
			strings_add(arena, &seen, held->source);
			*PUSH(arena, files) =
				(struct pair){ held->source,
					       read_secret(arena, held->source, deadline) };
		}
	}
	return files;
}

const char *config_login(struct arena *arena, const char *registry, struct problem *problem)
{
	struct config_text text = { registry };
	const char *token = NULL;
	struct frame answer;
	int r = read_file(arena, MOUNTER_READ_LOGINS, host.registry_auth_path, &text.file, problem);

	if (r < 0 && r != -EACCES)
		return r == -ENOENT ? "" : NULL;
	/* It goes into a request to the engine, so it must be base64 and nothing more. */
	if (r == 0 &&
	    helper_ask(&config, arena, CONFIG_LOGIN, WIRE_ENCODE(arena, config_text_wire, &text),
		       &answer, problem) &&
	    FRAME_READ(&answer, HELPER_VERSION, CONFIG_LOGIN, wire_string, &token) &&
	    (!*token || text_made_of(token, LETTERS DIGITS "-_=")))
		return token;
	problem_set(problem, ERROR_PULL_FAILED,
		    "%s must have mode 0600 and hold what 'docker login' writes; tell the "
		    "administrator",
		    host.registry_auth_path);
	return NULL;
}

bool config_devices(struct arena *arena, const char *folders, struct inventory *inventory,
		    struct problem *problem)
{
	struct frame answer;

	return helper_ask(&config, arena, CONFIG_DEVICES, WIRE_ENCODE(arena, wire_string, &folders),
			  &answer, problem) &&
	       HELPER_READ(&config, &answer, inventory_wire, inventory, problem);
}
