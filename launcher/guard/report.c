#include "launcher/guard/report.h"

#include "launcher/base/launcher.h"
#include "launcher/base/state.h"
#include "launcher/requests/own_client.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>

#define MOST_NOTES 20
#define NOTES_FILE "guard-notes"
#define RETRY_PAUSE SECOND

static char sandbox[65];

/* What is not on record yet. The first `sent` of each list are in the request under way. */
static struct {
	struct arena arena;
	pairs actions;
	variables secrets;
	bool stopped_short;
	size_t actions_done, secrets_done, actions_sent, secrets_sent;
} backlog;
static int broker = -1;
static int64_t next_try;

static struct arena notes_arena;
static strings notes;
static size_t untold_notes;

void report_begin(const char *sandbox_id)
{
	snprintf(sandbox, sizeof sandbox, "%s", sandbox_id);
}

void report_action(const char *path, const char *new_name)
{
	struct arena *arena = &backlog.arena;

	*PUSH(arena, backlog.actions) =
		(struct pair){ arena_string(arena, path), arena_string(arena, new_name) };
}

void report_secrets(variables found, bool stopped_short)
{
	struct arena *arena = &backlog.arena;

	backlog.stopped_short |= stopped_short;
	EACH(secret, found)
		*PUSH(arena, backlog.secrets) = (struct variable){
			arena_string(arena, secret->name), arena_string(arena, secret->value),
			.kind = VARIABLE_CREDENTIAL, .path = arena_string(arena, secret->path)
		};
}

void report_note(const char *format, ...)
{
	char text[2 * PATH_MAX + KIB];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof text, format, arguments);
	va_end(arguments);

	const char *line = text_printable(&notes_arena, text);

	if (strings_have(notes, line))
		return;
	/* Why a sandbox ended must not be crowded out. */
	if (notes.n < (text_ends_with(line, "[guard-failed]") ? 2 * MOST_NOTES : MOST_NOTES))
		strings_add(&notes_arena, &notes, line);
	else
		untold_notes++;
}

static size_t at_most(size_t count, size_t most)
{
	return count < most ? count : most;
}

static void send_next(void)
{
	struct message message = { OP_GUARD, .guard.sandbox = sandbox };
	struct guard_request *report = &message.guard;

	backlog.actions_sent = at_most(backlog.actions.n - backlog.actions_done, MAX_GUARD_ACTIONS);
	backlog.secrets_sent = at_most(backlog.secrets.n - backlog.secrets_done, MAX_FILE_SECRETS);
	if (backlog.actions_sent)
		report->actions =
			(pairs){ backlog.actions.v + backlog.actions_done, backlog.actions_sent };
	if (backlog.secrets_sent)
		report->secrets = (variables){ backlog.secrets.v + backlog.secrets_done,
					       backlog.secrets_sent };
	report->search = backlog.stopped_short ? SEARCH_STOPPED_SHORT : SEARCH_NONE;
	broker = client_send(own_client(), &message, &(struct problem){ 0 });
}

static bool is_all_on_record(void)
{
	return backlog.actions_done == backlog.actions.n &&
	       backlog.secrets_done == backlog.secrets.n && !backlog.stopped_short;
}

static bool take_answer(void)
{
	struct frame frame;
	struct problem problem = { 0 };
	bool ok = client_next(own_client(), broker, SECOND, &frame, &problem);

	fd_drop(&broker);
	/* To ask again would change nothing for one who has lost their grant. */
	if (!ok && problem.code != ERROR_NO_GRANT)
		return false;
	backlog.actions_done += backlog.actions_sent;
	backlog.secrets_done += backlog.secrets_sent;
	backlog.stopped_short = false;
	if (is_all_on_record()) {
		arena_free(&backlog.arena);
		memset(&backlog, 0, sizeof backlog);
	}
	return true;
}

bool report_flush(int64_t deadline)
{
	while (!is_all_on_record()) {
		if (broker < 0 && clock_now() < next_try)
			return false;
		if (broker < 0)
			send_next();
		if (broker >= 0 && fd_wait(broker, POLLIN, deadline) < 0)
			return false;
		if (broker < 0 || !take_answer())
			next_try = clock_after(RETRY_PAUSE);
	}
	return true;
}

bool report_has_notes(void)
{
	return notes.n > 0;
}

strings report_take_notes(struct arena *arena)
{
	strings taken = { 0 };

	EACH(note, notes)
		strings_add(arena, &taken, arena_string(arena, *note));
	if (untold_notes)
		strings_add(arena, &taken,
			    arena_format(arena,
					 "the guard has %zu more such notes; look for files whose "
					 "names hold '" SET_ASIDE "'",
					 untold_notes));
	arena_free(&notes_arena);
	notes = (strings){ 0 };
	untold_notes = 0;
	return taken;
}

void report_store_notes(void)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const strings taken = report_take_notes(&scratch);
	OWNED_FD int file = taken.n ? state_open(NOTES_FILE, O_WRONLY | O_CREAT | O_APPEND) : -1;

	EACH(note, taken)
		dprintf(file, "%s\n", *note);
}

void report_load_notes(void)
{
	OWNED_ARENA struct arena scratch = { 0 };
	OWNED_FD int file = state_open(NOTES_FILE, O_RDWR);
	char *rest = file < 0 ? NULL : arena_read(&scratch, file, 16 * MIB, &(size_t){ 0 });

	if (!rest || !*rest || ftruncate(file, 0) < 0)
		return;
	for (const char *line; (line = strsep(&rest, "\n")) && *line;)
		report_note("from an earlier sandbox: %s", line);
}
