/*
 * Cleans up after crashes, and after an engine or a disk that failed. A sandbox enters the table
 * before anything of it is made, so what was listed first and is then not in the table is a stray.
 */
#include "broker/sandbox/sweep.h"

#include "broker/clients/accounts.h"
#include "broker/clients/images.h"
#include "broker/clients/logger.h"
#include "broker/clients/networks.h"
#include "broker/engine/engine.h"
#include "broker/sandbox/endings.h"
#include "broker/sandbox/persist.h"
#include "broker/sandbox/table.h"
#include "broker/sandbox/utility.h"
#include "broker/state/run_files.h"
#include "broker/state/states.h"
#include "common/text.h"
#include "common/threads.h"

#define SLOWEST_SWEEP MINUTE
#define SLOWEST_RETRY (4 * SECOND)

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t wanted = PTHREAD_COND_INITIALIZER;
static int64_t interval = SECOND;

/*
 * A container that has run had a state file, which goes only once the stop is on record and the
 * container is removed. So one that is still there without its file has lost it.
 */
static bool remove_stray(struct arena *arena, struct listed_container *stray)
{
	struct container_state state;
	struct problem problem;

	if (!stray->has_run || !states_lack(stray->sandbox.id))
		return engine_remove(stray->id);
	if (!engine_state(arena, stray->id, &state, &problem))
		return false;
	if (!state.exists)
		return true; /* an ordinary end, since we listed it */

	accounts_name_all(arena, &stray->sandbox.owner);

	bool removed = engine_remove(stray->id);

	audit_notice(&(struct notice){ NOTICE_STOP, stray->sandbox,
				       .cause = end_cause_names[END_STATE_LOST],
				       .message = "its state file was missing or damaged",
				       .removed = removed },
		     false);
	persist_forget(stray->sandbox.id, removed);
	return removed;
}

static bool sweep_containers(struct arena *arena)
{
	listed_containers containers = { 0 };
	bool clean = engine_list(arena, &containers);

	EACH(container, containers)
		if (!table_has(container->sandbox.id))
			clean &= remove_stray(arena, container);
	return clean;
}

void sweep_images(void)
{
	OWNED_ARENA struct arena arena = { 0 };
	const strings trash = images_trash(&arena);

	EACH(layers, trash) {
		if (engine_remove_layers(*layers)) {
			utility_forget_surveys(*layers);
			images_empty_trash(*layers);
		}
	}
}

static void add_strays(struct arena *arena, strings names, strings *strays)
{
	EACH(name, names)
		if (!table_has(*name))
			strings_add_once(arena, strays, *name);
}

/* A proxy's hub is named after its sandbox. A network's has a dash in its name. */
static bool sweep_hubs(struct arena *arena)
{
	strings hubs;
	bool clean = networks_list_hubs(arena, &hubs) == 0;

	EACH(hub, hubs)
		if (text_made_of(*hub, HEX_DIGITS) && !table_has(*hub))
			clean &= networks_remove_hub(*hub, &(struct problem){ 0 });
	return clean;
}

static bool sweep(void)
{
	OWNED_ARENA struct arena arena = { 0 };
	strings states, directories = { 0 }, left_over = { 0 };
	bool clean =
		states_list(&arena, &states) == 0 && guest_dirs_list(&arena, &directories) == 0;

	add_strays(&arena, states, &left_over);
	add_strays(&arena, directories, &left_over);
	EACH(name, left_over)
		clean &= guest_dir_remove(*name);
	clean &= sweep_hubs(&arena);
	/* Each stop record was handed over before its sandbox left the table. */
	if (!sweep_containers(&arena) || (left_over.n && !audit_flush()))
		return false;
	EACH(name, left_over)
		states_forget(*name);
	sweep_images();
	return clean;
}

void sweep_soon(void)
{
	HOLD(&mutex);
	interval = SECOND;
	pthread_cond_signal(&wanted);
}

void *sweep_forever(void *unused)
{
	struct engine_info engine;
	struct problem problem;

	/* So that the journal names an engine that cannot work before any user has to. */
	if (!engine_describe(&engine, &problem))
		text_say("%s [%s]", problem.message, error_words[problem.code]);
	else if (engine.disk_quota == QUOTA_NONE)
		text_say("disk limits are not enforced: " NO_QUOTA_REMEDY);
	for (;;) {
		bool clean = sweep();
		int64_t swept = clock_now();

		endings_expire();

		HOLD(&mutex);
		while (thread_wait(&wanted, &mutex, swept + interval))
			continue;
		interval = number_min(2 * interval, clean ? SLOWEST_SWEEP : SLOWEST_RETRY);
	}
	return unused;
}
