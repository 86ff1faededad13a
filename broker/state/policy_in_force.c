/* Loads, publishes and swaps the policy, for main and the reload thread. */
#include "broker/state/policy_in_force.h"

#include "broker/clients/config.h"
#include "broker/clients/logger.h"
#include "broker/host/host.h"
#include "broker/state/run_files.h"
#include "common/text.h"
#include "common/threads.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; /* for `current` and every `holders` */
static struct policy_in_force *current;

struct policy_in_force *policy_hold(void)
{
	HOLD(&mutex);
	current->holders++;
	return current;
}

void policy_release(struct policy_in_force **held)
{
	struct policy_in_force *loaded = *held;

	*held = NULL;
	pthread_mutex_lock(&mutex);
	bool last = loaded && --loaded->holders == 0;
	pthread_mutex_unlock(&mutex);

	/* Through a copy, since the arena holds the structure that holds the arena. */
	if (last)
		arena_free(&(struct arena){ loaded->arena.blocks });
}

struct policy_in_force *policy_load(struct problem *problem)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct policy_in_force *loaded = arena_alloc(&arena, sizeof *loaded);
	const char *own_paths[] = { host.run_dir, host.state_dir, host.log_dir,
				    host.engine_socket_resolved };

	if (!config_load_policy(&arena, &loaded->file, &loaded->policy, problem))
		return NULL;
	for (size_t i = 0; i < ARRAY_LEN(own_paths); i++)
		strings_add(&arena, &loaded->policy.reserved, own_paths[i]);
	loaded->secret_files = config_load_secrets(&arena, &loaded->policy);
	loaded->holders = 1;
	loaded->arena = arena;
	arena.blocks = NULL;
	return loaded;
}

void policy_enforce(struct policy_in_force *loaded, void (*changed)(const uint32_t *whose))
{
	const char *hash = loaded->policy.hash;
	/* Handed over first, so that it precedes every record that names it. */
	audit_note_policy(loaded->file);

	pthread_mutex_lock(&mutex);
	OWNED_POLICY struct policy_in_force *old = current;
	loaded->serial = old ? old->serial + 1 : 0;
	current = loaded;
	pthread_mutex_unlock(&mutex);
	changed(NULL);

	if (old && !streq(old->policy.auditors, loaded->policy.auditors))
		text_say("the auditors' group has changed; restart gangwayd to hand it the log "
			 "files");
	run_files_publish_policy(loaded->file);
	audit_flush();
	text_say("policy %s is in force", hash);
}

void policy_reload(void (*changed)(const uint32_t *whose))
{
	static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
	struct problem problem;

	HOLD(&one_at_a_time);
	struct policy_in_force *loaded = policy_load(&problem);

	if (loaded) {
		policy_enforce(loaded, changed);
		return;
	}
	/* Only a reload changes `current`, and we are the only one. */
	audit_notice(&(struct notice){ NOTICE_POLICY_REFUSED, .subject = current->policy.hash,
				       .message = problem.message },
		     true);
	text_say("the old policy stays in force: %s [%s]", problem.message,
		 error_words[problem.code]);
}
