/* What a caller should know about how a command ended. */
#include "ipc/guest.h"
#include "launcher/base/launcher.h"
#include "launcher/requests/own_client.h"
#include "launcher/requests/submit.h"
#include "model/limits.h"

#include <errno.h>

const char *pids_option = "--pids";

#define REMARK(list, code, ...)                                                                    \
	strings_add(memory, list, format("%s [%s]", format(__VA_ARGS__), error_word(code)))

static void remark_on_failure(strings *remarks, const struct exit_report *report)
{
	const char *error = strerror((int)report->error);

	if (report->failure == SPAWN_EXEC && report->error == ENOENT)
		REMARK(remarks, ERROR_NOT_FOUND,
		       "%.300s: not found in the sandbox; check the name and the image",
		       report->subject);
	else if (report->failure == SPAWN_EXEC && report->error == E2BIG)
		REMARK(remarks, ERROR_CANNOT_RUN,
		       "cannot run %.300s: the command is too long for the kernel, which takes 128 "
		       "KiB "
		       "for one word and 2 MiB with the environment; pass the data on stdin",
		       report->subject);
	else if (report->failure == SPAWN_EXEC)
		REMARK(remarks, ERROR_CANNOT_RUN,
		       "cannot run %.300s: %s; check its mode and format, and that its mount "
		       "allows programs",
		       report->subject, error);
	else if (report->failure == SPAWN_WORKDIR)
		REMARK(remarks, ERROR_BAD_WORKDIR,
		       "cannot enter %.300s: %s; choose another directory with -w, or in a "
		       "Dockerfile with WORKDIR",
		       report->subject, error);
	else if (report->failure == SPAWN_USER && report->error == ENOENT)
		REMARK(remarks, ERROR_CANNOT_RUN,
		       "the sandbox has no user or group '%.300s'; give one from its /etc/passwd, "
		       "or a number",
		       report->subject);
	else if (report->failure == SPAWN_USER)
		REMARK(remarks, ERROR_CANNOT_RUN,
		       "cannot become that user: %s; it takes a root sandbox with SETUID and "
		       "SETGID, and ids below 65536",
		       error);
	else if (report->failure && report->error == EEXIST)
		REMARK(remarks, ERROR_NAME_TAKEN,
		       "a job named '%.128s' is running; choose another name, or end that one",
		       report->subject);
	else if (report->failure && report->error == EUSERS)
		REMARK(remarks, ERROR_CANNOT_RUN,
		       "a sandbox runs at most %d jobs at once; wait for one, or end one with "
		       "'gangway kill'",
		       MAX_JOBS);
	else if (report->failure)
		REMARK(remarks, ERROR_CANNOT_RUN,
		       "cannot start the command: %s; end something in the sandbox first", error);
}

/* A sandbox has all that its profile allows, unless it asked for less. */
static const char *way_to_more(const struct outcome *outcome, enum limit limit, const char *option)
{
	const struct sandbox_info *sandbox = &outcome->sandbox;
	struct view view;

	if (!client_view(own_client(), sandbox->id ? "" : outcome->asked_of, &view,
			 &(struct problem){ 0 }))
		return "see 'gangway policy show' for the most that is allowed";
	sandbox = sandbox->id || !view.has_sandbox ? sandbox : &view.sandbox;

	const struct profile *profile =
		view_profile(&view, sandbox->id ? sandbox->spec.profile : "");

	if (!profile)
		return "ask the administrator for more";

	const char *most = limit_format(memory, limit, profile->limits[limit]);

	if (sandbox->spec.limits[limit] < profile->limits[limit])
		return format("start a sandbox with more, up to %s %s", option, most);
	return format("ask the administrator to raise limits.%s of profile '%s' above %s",
		      limit_names[limit], profile->name, most);
}

strings outcome_remarks(const struct outcome *outcome, bool quiet)
{
	const struct exit_report *report = &outcome->report;
	strings remarks = { 0 };

	EACH(note, outcome->notes)
		strings_add(memory, &remarks, *note);
	EACH(refused, outcome->refused)
		strings_add(memory, &remarks, refused_text(memory, refused));
	if (!report->failure && report->error == ERRNO_UNSENT)
		strings_add(memory, &remarks, UNSENT_WORDS " [bytes-lost]");
	if (quiet && !report->status)
		return remarks;
	remark_on_failure(&remarks, report);
	if (report->hit_memory)
		REMARK(&remarks, ERROR_MEMORY_LIMIT,
		       "the sandbox hit its memory limit, and a process was killed; use less "
		       "(files in a tmpfs count), or %s",
		       way_to_more(outcome, LIMIT_MEMORY, "--memory"));
	if (report->hit_pids || report->reclaimed)
		REMARK(&remarks, ERROR_PIDS_LIMIT,
		       "the sandbox hit its process limit%s; start fewer, or %s",
		       report->reclaimed ? ", and the background jobs that held it were ended" : "",
		       way_to_more(outcome, LIMIT_PIDS, pids_option));
	return remarks;
}
