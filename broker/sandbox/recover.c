/*
 * After a restart, for main. A state file says what ran, not what runs: the process is checked
 * with the engine, and the guest must dial again with the same pid and ids.
 */
#include "broker/sandbox/recover.h"

#include "broker/clients/logger.h"
#include "broker/engine/engine.h"
#include "broker/host/host.h"
#include "broker/sandbox/children.h"
#include "broker/sandbox/guest_link.h"
#include "broker/sandbox/kept.h"
#include "broker/sandbox/members.h"
#include "broker/sandbox/persist.h"
#include "broker/sandbox/proxy_link.h"
#include "broker/sandbox/share.h"
#include "broker/sandbox/table.h"
#include "broker/sandbox/watcher.h"
#include "broker/state/states.h"
#include "common/prompt.h"
#include "common/text.h"
#include "common/threads.h"

#include <err.h>

static bool reconnect(struct sandbox *sandbox)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct container_state state;
	struct problem problem;
	struct hello hello;

	/* An engine that is down has no say: the guest may well be alive. */
	bool answers = engine_state(&arena, sandbox->process.container, &state, &problem);

	if (answers && state.pid != sandbox->process.init_pid)
		return false;

	/* The last broker may have died in the middle of a save. */
	if (answers)
		engine_act(sandbox->process.container, "/unpause", &problem);

	guest_pin(sandbox); /* the hello that follows shows that it was still the guest */

	/* Other processes of the sandbox may be waiting in its backlog when we close it. */
	OWNED_PEER_FD int listener = guest_listen(sandbox);

	if (!guest_accept(sandbox, listener, &arena, &hello, &problem))
		return false;
	sandbox_resume(sandbox, hello.jobs, (int64_t)(hello.idle & INT64_MAX));
	if (!members_wire(sandbox, &problem))
		text_say("sandbox %s is not in all of its networks: %s", sandbox->short_id,
			 problem.message);
	return true;
}

static void *adopt(void *argument)
{
	struct sandbox *sandbox = argument;
	struct sandbox_info info;

	sandbox_describe(sandbox, &info);
	share_check_allocation(sandbox);
	if (info.left <= 0)
		sandbox_end(sandbox, END_LIFETIME, NULL);
	if (!sandbox->ending && reconnect(sandbox) && children_listen(sandbox))
		audit_notice(&(struct notice){ NOTICE_ADOPT, info }, true);
	else
		sandbox_end(sandbox, END_VANISHED, NULL);
	proxy_link_start(sandbox);
	return watcher_here(sandbox);
}

static void give_up(void)
{
	errx(1, "cannot take over the live sandboxes; raise the limits on open files and threads");
}

/* NULL if its state is lost. */
static struct sandbox *recover(const char *short_id)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct state_file file = { 0 };
	struct problem problem;

	if (!states_read(&arena, short_id, &file)) {
		text_say("cannot read the state of sandbox %s; removing it", short_id);
		audit_notice(&(struct notice){ NOTICE_STATE_LOST, { short_id } }, true);
		/*
		 * If its container is still there, the sweep removes that, and records whose it
		 * was.
		 */
		states_forget(short_id);
		return NULL;
	}

	struct sandbox *sandbox = sandbox_new(&arena, &file.info, SANDBOX_ADOPTING);

	sandbox->process = file.process;
	sandbox->secrets = file.secrets;
	sandbox->on_record = sandbox->recovered = true;
	persist_recall_end(sandbox);
	kept_recall(sandbox);
	/* Its launcher lost the earlier broker, and with it any `run` or unfinished `start`. */
	if (!file.complete || file.info.once)
		sandbox_end(sandbox, END_BROKER_RESTART, NULL);
	if (!table_enter(sandbox, NULL, &problem))
		give_up();
	return sandbox;
}

void recover_sandboxes(void)
{
	OWNED_ARENA struct arena arena = { 0 };
	sandbox_list found = { 0 };
	strings names;

	/* Going on without the list would sweep away every live sandbox. */
	if (states_list(&arena, &names) < 0)
		errx(1, "cannot list the sandboxes in %s; check that disk", host.state_dir);
	/* Markers and unfinished files are left to the sweep. */
	EACH(name, names)
		if (text_made_of(*name, HEX_DIGITS) && strlen(*name) == SHORT_ID_LENGTH)
			*PUSH(&arena, found) = recover(*name);
	/* Only now, so that every child finds its parent. */
	EACH(sandbox, found)
		if (*sandbox && !thread_start(adopt, *sandbox))
			give_up();
}
