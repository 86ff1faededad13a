#include "launcher/terminal/sandbox.h"

#include "launcher/base/launcher.h"
#include "launcher/ports/submit.h"
#include "launcher/requests/image_settings.h"
#include "launcher/requests/images.h"
#include "launcher/requests/own_client.h"
#include "launcher/settings/task_hash.h"
#include "launcher/terminal/changes.h"
#include "launcher/terminal/lock.h"
#include "launcher/terminal/memo.h"
#include "launcher/terminal/notes.h"

#define ATTEMPTS 5
#define REPLY_TIMEOUT (10 * SECOND)

struct request sandbox_request(const struct terminal *terminal, const struct view *view)
{
	struct plan plan = terminal->plan;

	/* These are added to, and the options' own must stay as they are. */
	plan.mounts.volumes = plan.mounts.credential_files = (strings){ 0 };
	EACH(volume, terminal->plan.mounts.volumes)
		strings_add(memory, &plan.mounts.volumes, *volume);
	EACH(file, terminal->plan.mounts.credential_files)
		strings_add(memory, &plan.mounts.credential_files, *file);
	return task_request(terminal->task, &terminal->config, &plan, view);
}

static void look_again(const char *name, struct view *view)
{
	struct problem problem;

	if (!client_view(own_client(), name, view, &problem))
		die_of(&problem);
}

/* NULL if the live sandbox is what this request would make. */
static const char *what_differs(const struct request *start, const struct view *view)
{
	struct decision decision;
	struct outcome outcome;

	if (streq(text_or_empty(view->sandbox.spec.options.task_hash),
		  text_or_empty(start->spec.options.task_hash)))
		return NULL;

	struct request claimed = *start;

	own_image_resolve(&claimed.spec, view);
	/* New settings that would be refused must not cost the task its sandbox. */
	if (!policy_decide(memory, &view->policy, &view->caller, &claimed, &decision,
			   &outcome.problem)) {
		if (!ports_submit(start, view, &outcome))
			die_of(&outcome.problem);
		return "the policy";
	}
	if (!*text_or_empty(view->sandbox.spec.options.task_hash))
		die(ERROR_NAME_TAKEN,
		    "your sandbox '%s' was not made by 'gangway term'; stop it, or choose another "
		    "task",
		    start->name);
	return changes_between(&view->sandbox, &decision);
}

/* By id, so that a newer sandbox which a racing call has made is spared. */
static void stop(const struct view *view)
{
	struct problem problem;

	if (!sandbox_stop(view->sandbox.id, &problem))
		die_of(&problem);
}

/*
 * Stops a sandbox that does not fit, once no other call is using it, and returns what differed.
 * NULL if there is none, or it fits.
 */
static const char *make_way(const struct request *start, struct view *view)
{
	int64_t deadline = clock_after(REPLY_TIMEOUT);
	const char *changes;

	for (bool alone = false; view->has_sandbox && (changes = what_differs(start, view));
	     look_again(start->name, view)) {
		if (alone && !view->sandbox.running) {
			stop(view);
			view->has_sandbox = false;
			return changes;
		}
		if (clock_now() > deadline)
			die(ERROR_STILL_RUNNING,
			    "the task's sandbox is running a command, and has other settings "
			    "(%.300s); wait for that, add --as-is to use the sandbox as it is, "
			    "choose another --task, or run 'gangway stop %s'",
			    changes, start->name);
		alone = task_lock_take(start->name);
	}
	return NULL;
}

static const char *why_it_is_gone(const char *name)
{
	const char *ended = client_ending(own_client(), name).why, *running = memo_read(name);
	const char *why = format("the last one is gone%s%s", *ended ? ": " : "", ended);

	if (!running || !*running)
		return why;
	return format("%s; its last command had left these running in the background: %s%s", why,
		      running,
		      strstr(ended, "(idle") ? "; those do not count as use, so raise --idle or "
					       "lifetime_seconds, up to the profile's limit"
					     : "");
}

static void note_the_start(const struct terminal *terminal, const char *name, const char *changes,
			   const char *gone)
{
	/* They are on stderr each time, and once where an agent reads. */
	EACH(warning, terminal->config.warnings)
		strings_add(memory, &notes, format("warning: %s", *warning));
	if (memo_renew(name) || changes)
		note(format("started a new sandbox for this task, because %s; shell state and "
			    "files outside its mounts start afresh%s",
			    changes ? format("its settings changed (%s)", changes) : gone,
			    changes ? "; --as-is keeps a task's sandbox whatever the settings"
				    : ""));
}

void sandbox_ensure(const struct terminal *terminal, struct view *view)
{
	if (terminal->as_is && view->has_sandbox &&
	    *text_or_empty(view->sandbox.spec.options.task_hash))
		return;

	const struct request start = sandbox_request(terminal, view);
	const char *gone = view->has_sandbox ? "the last one is gone" : why_it_is_gone(start.name);
	struct request complete = start;
	struct outcome outcome;

	for (int attempt = 1;; attempt++) {
		const char *changes =
			attempt > 1 && terminal->as_is ? NULL : make_way(&start, view);

		if (view->has_sandbox)
			break;
		if (attempt == 1)
			image_settings_complete(&complete, view);
		if (ports_submit(&complete, view, &outcome)) {
			view->has_sandbox = true;
			view->sandbox = outcome.sandbox;
			note_the_start(terminal, start.name, changes, gone);
			EACH(text, outcome.notes)
				note(*text);
			break;
		}
		if (outcome.problem.code != ERROR_NAME_TAKEN || attempt == ATTEMPTS) {
			if (changes || strchr(gone, ':'))
				note(format("the task has no sandbox, because %s",
					    changes ? format("its settings changed (%s)", changes)
						    : gone));
			die_of(&outcome.problem);
		}
		look_again(start.name, view);
	}
	task_lock_share(start.name);
}
