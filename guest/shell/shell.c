/* One command's shell: what it starts from, and what its end changes. */
#include "guest/shell.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define MOST_NAMED 20
#define LONGEST_NEWS (8 * KIB)
#define MOST_AT_ONCE (256 * KIB) /* then the other commands get their turn */
#define QUIET_TIME 3 /* bash writes line by line, and a wake-up for each would double its time */

struct shell_run {
	struct arena arena;
	struct state_channel channel;
	struct shell_reader reader;
	enum shell_kind kind;
	int prelude, awakening[2];
	const char *cwd, *lost_directory, *entered;
	struct stat place; /* of the working directory */
	uint64_t era, number;
	int64_t quiet_until;
	strings news;
};

static struct state {
	struct arena arena;
	const char *cwd; /* NULL until a login has been tried */
	items items;
	bool is_bash, is_whole;
	uint32_t last_status;
} state;

static uint64_t era;  /* counts resets, which the commands under way must not undo */
static uint64_t runs; /* how many have begun */
static bool login_failed, bash_has_gone; /* until a command has been told */

bool shell_captured(void)
{
	return state.cwd != NULL;
}

void shell_forget(void)
{
	arena_free(&state.arena);
	state = (struct state){ 0 };
	era++;
}

void news_add(struct arena *arena, strings *news, enum news kind, const char *text)
{
	char *line = arena_format(arena, "\n%c%.*s", kind, (int)LONGEST_NEWS, text);

	for (char *at = line; (at = strchr(at + 1, '\n'));)
		*at = ' ';
	strings_add(arena, news, line);
}

static const char *nearest_directory(struct arena *arena, const char *path)
{
	char *nearest = arena_string(arena, path);
	struct stat st;

	while (strlen(nearest) > 1 &&
	       (stat(nearest, &st) < 0 || !S_ISDIR(st.st_mode) || access(nearest, X_OK) < 0)) {
		char *slash = strrchr(nearest, '/');

		slash[slash == nearest] = 0;
	}
	return nearest;
}

const char *shell_directory(struct arena *arena, bool or_above)
{
	const char *cwd = state.cwd ? state.cwd : base.workdir;

	return or_above ? nearest_directory(arena, cwd) : arena_string(arena, cwd);
}

/* What this command alone is given. The state neither overrides nor keeps it. */
static strings unsaved_names(struct arena *arena, const struct command *command)
{
	const struct item *terminal = items_find(state.items, ITEM_VARIABLE, "TERM");
	strings names = { 0 };

	EACH(variable, command->env)
		if (variable->value)
			strings_add(arena, &names, arena_string(arena, variable->name));
	if (command->flags & COMMAND_TTY && !(terminal && terminal->exported))
		strings_add(arena, &names, "TERM");
	strings_sort(names);
	return names;
}

/* Numbered above the targets, so that passing one cannot overwrite another. */
static int pass(struct shell_run *run, int fd, int target, struct spawn *spawn)
{
	int high = fcntl(fd, F_DUPFD_CLOEXEC, script_descriptor(run->reader.is_bash) + 1);

	*PUSH(&run->arena, spawn->extra) = (struct passed_fd){ high, target };
	return high;
}

static struct script_plan plan_of(const struct shell_run *run, const struct command *command)
{
	return (struct script_plan){ &run->reader, command->argv.n ? command->argv.v[0] : "",
				     run->channel.path, state.is_whole, state.last_status };
}

static void pass_prelude(struct shell_run *run, const struct command *command, struct spawn *spawn)
{
	OWNED_ARENA struct arena scratch = { 0 };
	OWNED_FD int fd = memfd_create("gangway-shell", MFD_CLOEXEC);
	const struct script_plan plan = plan_of(run, command);
	struct wire prelude = wire_writer(&scratch, 8 * KIB);
	int target = script_descriptor(run->reader.is_bash), ends[2] = { -1, -1 };

	script_add_state(&prelude, &plan);
	if (run->kind == SHELL_SPARE) {
		script_add_waiting(&prelude, run->reader.is_bash);
		if (pipe2(ends, O_CLOEXEC) == 0)
			run->awakening[1] = ends[1];
		run->awakening[0] = pass(run, ends[0], target - 1, spawn);
		fd_drop(&ends[0]);
	} else {
		script_add_command(&prelude, &plan);
	}
	run->prelude =
		pass(run, fd_write_all(fd, prelude.data, prelude.at) == 0 ? fd : -1, target, spawn);
}

static void begin(struct shell_run *run)
{
	run->number = ++runs;
	if (run->kind == SHELL_FOR_LOGIN)
		return;
	if (login_failed)
		news_add(&run->arena, &run->news, NEWS_NO_LOGIN, "");
	if (bash_has_gone)
		news_add(&run->arena, &run->news, NEWS_BASH_GONE, "");
	login_failed = bash_has_gone = false;
}

struct shell_run *shell_prepare(const struct command *command, enum shell_kind kind,
				struct spawn *spawn)
{
	struct shell_run *run = malloc(sizeof *run);

	if (!run)
		_exit(STATUS_REFUSED);
	*run = (struct shell_run){ .kind = kind, .awakening = { -1, -1 } };

	struct arena *arena = &run->arena;
	const char *bash = spawn_find_program(arena, base.env, "bash");
	const char *sh = bash ? bash : spawn_find_program(arena, base.env, "sh");

	if (state.is_bash && !bash) {
		shell_forget();
		bash_has_gone = true;
	}
	if (kind != SHELL_SPARE)
		begin(run);
	run->era = era;
	run->cwd = arena_string(arena, state.cwd ? state.cwd : base.workdir);
	run->reader = (struct shell_reader){ arena, bash != NULL, items_copy(arena, state.items),
					     unsaved_names(arena, command) };

	spawn->workdir = *command->workdir
				 ? base_resolve_directory(arena, command->workdir, run->cwd)
				 : shell_directory(arena, true);
	if (!*command->workdir && !streq(spawn->workdir, run->cwd))
		run->lost_directory = run->cwd;
	run->entered = arena_string(arena, spawn->workdir);
	stat(spawn->workdir, &run->place);
	spawn->env = environment_copy(arena, base.env);
	environment_set(arena, &spawn->env, "PWD", spawn->workdir);
	users_choose(arena, NULL, spawn);
	spawn->argv = (strings){ 0 };
	strings_add(arena, &spawn->argv, sh ? sh : "/bin/sh");
	if (kind == SHELL_FOR_LOGIN)
		strings_add(arena, &spawn->argv, "-l");
	strings_add(arena, &spawn->argv, "-c");
	strings_add(arena, &spawn->argv, script_main(bash != NULL));
	strings_add(arena, &spawn->argv, bash ? "bash" : "sh");
	channel_open(&run->channel);
	pass_prelude(run, command, spawn);
	return run;
}

static struct wire awakening_of(struct arena *arena, const struct shell_run *spare,
				const struct command *command)
{
	const struct script_plan plan = plan_of(spare, command);
	struct wire script = wire_writer(arena, KIB);

	script_add_awakening(&script, spare->reader.is_bash, command->env);
	script_add_command(&script, &plan);
	return script;
}

/* These a shell takes only as it starts. */
static bool must_be_inherited(const char *name)
{
	return reader_passes_over(&(struct shell_reader){ .is_bash = true }, name) ||
	       text_after(name, "BASH") || streq(name, "UID") || streq(name, "EUID") ||
	       streq(name, "POSIXLY_CORRECT");
}

bool shell_suits(const struct shell_run *spare, const struct command *command)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const strings names = unsaved_names(&scratch, command);
	int room = fcntl(spare->awakening[1], F_GETPIPE_SZ);
	struct stat now;

	EACH(name, names)
		if (must_be_inherited(*name))
			return false;
	return !*command->workdir && !spare->lost_directory && stat(spare->cwd, &now) == 0 &&
	       now.st_dev == spare->place.st_dev && now.st_ino == spare->place.st_ino &&
	       !items_find(spare->reader.before, ITEM_FUNCTION, "exec") &&
	       streq(strings_join(&scratch, names, " "),
		     strings_join(&scratch, spare->reader.unsaved, " ")) &&
	       room > 0 && awakening_of(&scratch, spare, command).at <= (size_t)room;
}

void shell_awaken(struct shell_run *spare, const struct command *command)
{
	OWNED_ARENA struct arena scratch = { 0 };
	const struct wire script = awakening_of(&scratch, spare, command);

	begin(spare);
	/* It fits, unless something in the sandbox has filled the pipe; that must not hold us. */
	fcntl(spare->awakening[1], F_SETFL, O_NONBLOCK);
	if (write(spare->awakening[1], script.data, script.at) < 0)
		spare->quiet_until = 0; /* the shell then ends, and says that it never began */
	else
		spare->quiet_until = clock_after(QUIET_TIME);
	fd_drop(&spare->awakening[0]);
	fd_drop(&spare->awakening[1]);
}

int shell_channel(const struct shell_run *run, int64_t *deadline)
{
	if (clock_now() >= run->quiet_until)
		return run->channel.ours;
	*deadline = number_min(*deadline, run->quiet_until);
	return -1;
}

void shell_listen(struct shell_run *run)
{
	char buffer[4 * KIB];
	ssize_t n = 1;

	for (size_t done = 0; n > 0 && done < MOST_AT_ONCE; done += (size_t)n)
		if ((n = read(run->channel.ours, buffer, sizeof buffer)) > 0)
			reader_feed(&run->reader, buffer, (size_t)n);
	run->quiet_until = n > 0 ? 0 : clock_after(QUIET_TIME);
	/* Something has hung it up, and it would wake us for ever. */
	if (n == 0 || (n < 0 && errno != EAGAIN))
		fd_drop(&run->channel.ours);
}

static strings split_path(struct arena *arena, const char *path)
{
	strings directories = { 0 };

	for (char *rest = path ? arena_string(arena, path) : NULL; rest;)
		strings_add(arena, &directories, strsep(&rest, ":"));
	return directories;
}

/* What a login profile put in front stays in front. Then comes the image's PATH, then the rest. */
static void keep_image_path(struct shell_reader *reader)
{
	struct arena *arena = reader->arena;
	struct item *item = items_find(reader->after, ITEM_VARIABLE, "PATH");
	strings image = split_path(arena, environment_get(base.env, "PATH"));
	strings login = split_path(arena, reader->texts[SECTION_PATH]), merged = { 0 };

	for (size_t i = 0; i < login.n && !strings_have(image, login.v[i]); i++)
		strings_add_once(arena, &merged, login.v[i]);
	EACH(directory, image)
		strings_add_once(arena, &merged, *directory);
	EACH(directory, login)
		strings_add_once(arena, &merged, *directory);
	const char *path = strings_join(arena, merged, ":");

	/* As the shell will print it, or the next command would seem to have changed it. */
	if (item && reader->is_bash && !strpbrk(path, "\"$`\\"))
		item->text = arena_format(arena, "declare -x PATH=\"%s\"", path);
	else if (item)
		item->text = arena_format(arena, "PATH=%s", script_quote(arena, path));
}

static const char *some_of(struct arena *arena, strings names)
{
	strings_sort(names);
	return names.n <= MOST_NAMED
		       ? strings_join(arena, names, ", ")
		       : arena_format(arena, "%s and more",
				      strings_join(arena, (strings){ names.v, MOST_NAMED }, ", "));
}

/* Being put above a lost directory counts only if no other command has left that since. */
static bool has_moved(const struct shell_run *run, const char *cwd)
{
	if (run->lost_directory && streq(cwd, run->entered))
		return state.cwd && streq(state.cwd, run->cwd);
	return !streq(cwd, run->cwd);
}

/*
 * Only what this command changed is applied, so that commands which overlap keep each other's work.
 */
static void take_changes(struct shell_run *run)
{
	struct shell_reader *reader = &run->reader;
	const char *told = reader->texts[SECTION_DIRECTORY];
	const char *cwd = arena_copy(&run->arena, told, strlen(told) - text_ends_with(told, "\n"));
	struct state next = { .is_bash = reader->is_bash,
			      .is_whole = true,
			      .last_status = state.last_status };

	if (run->kind == SHELL_FOR_LOGIN)
		keep_image_path(reader);

	items merged = items_merge(&run->arena, state.items, reader->before, reader->after);

	items_trim(&run->arena, &merged, state.items, &reader->dropped);
	next.items = items_copy(&next.arena, merged);
	if (run->kind == SHELL_FOR_LOGIN || *cwd != '/' || strlen(cwd) > LONGEST_NEWS ||
	    !has_moved(run, cwd))
		cwd = state.cwd ? state.cwd : base.workdir;
	next.cwd = arena_string(&next.arena, cwd);
	arena_free(&state.arena);
	state = next;
	if (reader->dropped.n)
		news_add(&run->arena, &run->news, NEWS_NOT_KEPT,
			 some_of(&run->arena, reader->dropped));
	if (*reader->texts[SECTION_NOT_RESTORED])
		news_add(&run->arena, &run->news, NEWS_NOT_RESTORED,
			 reader->texts[SECTION_NOT_RESTORED] + 1);
}

/* Whether it ended by itself before the command began, as it would again from the same state. */
static bool failed_to_restore(const struct shell_run *run, const struct exit_report *report)
{
	const struct shell_reader *reader = &run->reader;

	return run->channel.ours >= 0 && reader->section == SECTION_PROGRESS && !reader->seen &&
	       (report->status < STATUS_SIGNALLED || report->status == STATUS_SIGNALLED + SIGSEGV);
}

static void point_at_loader_variables(struct shell_run *run)
{
	static const char *const names[] = { "LD_LIBRARY_PATH", "LD_PRELOAD", "LD_AUDIT" };
	strings set = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		const struct item *item = items_find(state.items, ITEM_VARIABLE, names[i]);
		const char *images = environment_get(base.env, names[i]);

		if (item && item->exported &&
		    (!images || item->size > strlen(names[i]) + 1 + strlen(images) ||
		     !strstr(item->text, images)))
			strings_add(&run->arena, &set, names[i]);
	}
	if (set.n)
		news_add(&run->arena, &run->news, NEWS_LOADER_VARIABLES,
			 strings_join(&run->arena, set, " "));
}

static void conclude(struct shell_run *run, const struct exit_report *report)
{
	if (reader_finish(&run->reader)) {
		take_changes(run);
	} else if (run->kind == SHELL_FOR_LOGIN) {
		state.cwd = arena_string(&state.arena, base.workdir);
		login_failed = report->failure != SPAWN_EXEC; /* the command says that itself */
	} else if (!report->failure && failed_to_restore(run, report)) {
		shell_forget();
		news_add(&run->arena, &run->news, NEWS_STATE_RESET, "");
		return;
	} else {
		news_add(&run->arena, &run->news, NEWS_NOT_SAVED, "");
	}
	if (shell_is_latest(run))
		state.last_status = report->timed_out ? STATUS_TIMED_OUT : report->status;
	if (report->status == STATUS_NOT_FOUND)
		point_at_loader_variables(run);
}

strings shell_collect(struct arena *arena, struct shell_run *run, struct exit_report *report)
{
	if (run->channel.ours >= 0)
		shell_listen(run);
	if (run->era == era)
		conclude(run, report);
	report->cwd = state.cwd ? state.cwd : base.workdir;
	if (run->lost_directory && !report->failure)
		report->subject = arena_string(arena, run->lost_directory);
	else if (report->subject)
		report->subject = arena_string(arena, report->subject);
	return environment_copy(arena, run->news);
}

bool shell_is_latest(const struct shell_run *run)
{
	return run->number == runs && run->kind != SHELL_FOR_LOGIN;
}

void shell_free(struct shell_run *run)
{
	channel_close(&run->channel);
	fd_drop(&run->prelude);
	fd_drop(&run->awakening[0]);
	fd_drop(&run->awakening[1]);
	arena_free(&run->arena);
	free(run);
}
