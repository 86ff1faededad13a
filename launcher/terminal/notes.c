#include "launcher/terminal/notes.h"

#include "ipc/shell.h"
#include "launcher/base/launcher.h"
#include "launcher/terminal/memo.h"

strings notes;
const char *notes_reset_words = "add --reset";

void note(const char *text)
{
	text_say("%s", text);
	strings_add(memory, &notes, text);
}

static const char *lost_directory_words(const char *directory)
{
	return format("%s no longer exists, so the command ran in the nearest directory above it",
		      directory);
}

/* NULL for what is not worth a note, or that a later release tells. */
static const char *news_words(enum news kind, const char *text, const char *name,
			      const struct exit_report *report)
{
	switch (kind) {
	case NEWS_LOST_DIRECTORY:
		return lost_directory_words(text);
	case NEWS_NOT_KEPT:
		return format("too large to keep for the next command: %s; the rest of the shell's "
			      "state was kept. Put large data in a file",
			      text);
	case NEWS_NOT_RESTORED:
		return format("bash could not read these functions back, so they are gone: %s; "
			      "define them in a file, and source that",
			      text);
	case NEWS_NOT_SAVED:
		if (report->timed_out || report->interrupted)
			return format("all that the command started was killed, and the shell's "
				      "state is as before it%s",
				      report->timed_out ? "; if it needs longer, give it a longer "
							  "timeout, up to the profile's limit, or "
							  "run it in the background"
							: "");
		return "what this command changed in the shell (directory, variables, functions) "
		       "was not kept, since the shell was killed, was replaced by exec, or exited "
		       "through an EXIT trap of the command's own; the state is as before it";
	case NEWS_STATE_RESET:
		return format("the shell ended before it could run the command, so its state was "
			      "reset; run the command again, and if that fails too, run 'gangway "
			      "stop %s' on the host for a new sandbox",
			      name);
	case NEWS_NO_LOGIN:
		return format("the login profile did not finish, so the shell has only the image's "
			      "environment; mend it, and %s",
			      notes_reset_words);
	case NEWS_BASH_GONE:
		return "bash is no longer in the sandbox, so this ran in sh, with the shell's "
		       "state reset";
	case NEWS_LOADER_VARIABLES:
		return format("if a program did not start, an earlier command's export may be why; "
			      "run 'unset %s'",
			      text);
	case NEWS_LEFT_RUNNING:
		break;
	}
	return NULL;
}

static void take_news(const char *name, const struct exit_report *report)
{
	const char *subject = report->subject, *running = "";

	/* An older guest tells only this. */
	if (*subject == '/')
		note(lost_directory_words(subject));
	for (char *rest = *subject == '\n' ? arena_string(memory, subject + 1) : NULL, *line;
	     (line = strsep(&rest, "\n")) && *line;) {
		const char *words = news_words((enum news)(uint8_t)*line, line + 1, name, report);

		if (words)
			note(words);
		if (*line == NEWS_LEFT_RUNNING)
			running = line + 1;
	}
	memo_write(name, running);
}

void notes_of_outcome(const char *name, const struct outcome *outcome, bool is_shell)
{
	const struct exit_report *report = &outcome->report;
	const strings remarks = outcome_remarks(outcome, false);

	EACH(remark, remarks)
		note(*remark);
	/* The guest's program gives this status only for a word that it does not know. */
	if (!is_shell && report->status == STATUS_REFUSED)
		die(ERROR_GUEST_OUTDATED,
		    "the task's sandbox was started by an earlier release, and cannot do that; it "
		    "runs on, and after 'gangway stop %s' the next call starts a new one",
		    name);
	if (is_shell && !report->failure)
		take_news(name, report);
	if (report->hit_memory || (report->failure && is_shell && report->failure != SPAWN_WORKDIR))
		note(format("if no command runs any more, run 'gangway stop %s' on the host; the "
			    "next call then starts a new sandbox, and the workspace stays",
			    name));
}
