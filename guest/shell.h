/*
 * The state that `gangway term` carries from one command to the next. Every command is a fresh
 * shell, which is given the state first and tells it again as it exits.
 */
#pragma once

#include "guest/guest.h"
#include "ipc/shell.h"

/* shell_items.c: the state, in pieces that overlapping commands can change apart. */
enum item_kind {
	ITEM_VARIABLE,
	ITEM_FUNCTION,
	ITEM_ALIAS,
	ITEM_SHOPT,
	ITEM_SET_OPTION,
	ITEM_UMASK,
	ITEM_DIRECTORY_STACK,
};

struct item {
	enum item_kind kind;
	const char *name;
	const char *text; /* as the shell printed it, quoted for a shell to read */
	size_t size;	  /* without its escapes */
	bool exported;
};
typedef LIST(struct item) items; /* sorted */

#define LARGEST_STATE (4 * MIB)
#define MOST_ITEMS 20000

void items_sort(items list);
struct item *items_find(items list, enum item_kind kind, const char *name);
items items_copy(struct arena *arena, items list);
/* `present`, with what changed from `before` to `after`. */
items items_merge(struct arena *arena, items present, items before, items after);
/* Drops what would keep programs from starting, or the state from being bounded. */
void items_trim(struct arena *arena, items *list, items present, strings *dropped);

/* shell_reader.c: what a shell tells, as it comes. It may be of any size, and anything. */
enum section {
	SECTION_PROGRESS, /* RESTORED_MARK, once the command is about to begin */
	SECTION_DIRECTORY,
	SECTION_UMASK,
	SECTION_PATH,
	SECTION_SET_OPTIONS,
	SECTION_SHOPTS,
	SECTION_NOT_RESTORED,
	SECTION_DIRECTORY_STACK,
	SECTION_VARIABLES,
	SECTION_EXPORTS, /* only sh lists these apart */
	SECTION_FUNCTION_NAMES,
	SECTION_FUNCTIONS,
	SECTION_ALIASES,
	SECTION_END,
};
#define RESTORED_MARK "+"

struct shell_reader {
	struct arena *arena;
	bool is_bash;
	items before;
	strings unsaved; /* sorted names of variables */

	enum section section;
	const char *texts[SECTION_END]; /* of those that are no list of statements */
	items after;
	strings dropped;

	struct wire pending;
	size_t seen, escapes, kept;
	char quote, last;
	bool escaped;
};

void reader_feed(struct shell_reader *reader, const char *data, size_t size);
/* Whether the shell told all. `after` is then complete. */
bool reader_finish(struct shell_reader *reader);
bool reader_passes_over(const struct shell_reader *reader, const char *variable);

/* shell_script.c: what the shell is given to run. */
struct script_plan {
	const struct shell_reader *reader; /* with the state, and what stays out of it */
	const char *text, *channel_path;
	bool state_is_whole; /* so a variable that it lacks has been unset */
	uint32_t last_status;
};

int script_descriptor(bool is_bash);
const char *script_main(bool is_bash);
/* A prelude is the state and then the command. A spare waits between them, and is awakened. */
void script_add_state(struct wire *script, const struct script_plan *plan);
void script_add_waiting(struct wire *script, bool is_bash);
void script_add_awakening(struct wire *script, bool is_bash, variables forwarded);
void script_add_command(struct wire *script, const struct script_plan *plan);
const char *script_quote(struct arena *arena, const char *text);

/* shell_channel.c: the way back from the shell. */
struct state_channel {
	int ours, theirs;
	char path[64];
	bool is_fifo;
};

void channel_open(struct state_channel *channel);
void channel_close(struct state_channel *channel);

/* shell.c */
struct shell_run;

bool shell_captured(void);
void shell_forget(void);
/* With `or_above`, the nearest that still exists. */
const char *shell_directory(struct arena *arena, bool or_above);

enum shell_kind { SHELL_FOR_COMMAND, SHELL_FOR_LOGIN, SHELL_SPARE };

/* Fills in `spawn`. Of a spare's `command`, only the names of the variables count. */
struct shell_run *shell_prepare(const struct command *command, enum shell_kind kind,
				struct spawn *spawn);
/* Whether a spare would run it just as a new shell would. */
bool shell_suits(const struct shell_run *spare, const struct command *command);
void shell_awaken(struct shell_run *spare, const struct command *command);
/* What to poll while it runs, which may be -1 until `*deadline`. */
int shell_channel(const struct shell_run *run, int64_t *deadline);
void shell_listen(struct shell_run *run);
/* Once it has ended, and before it is freed. Returns the news. */
strings shell_collect(struct arena *arena, struct shell_run *run, struct exit_report *report);
bool shell_is_latest(const struct shell_run *run);
void shell_free(struct shell_run *run);
void news_add(struct arena *arena, strings *news, enum news kind, const char *text);

/* shell_spare.c: the next command's shell, started ahead of it. */
struct spare {
	struct shell_run *shell;
	struct streams streams;
	struct fds outward;
	pid_t pid;
	uint64_t tag;
};

/* For a command like this one. */
void spare_start(const struct command *last);
/* False if there is none that suits it. */
bool spare_take(const struct command *command, struct spare *taken);
void spare_discard(void);
/* The one that was discarded last may still be dying. */
bool spare_had_tag(uint64_t tag);
void spare_reaped(pid_t pid);
int64_t spare_deadline(void);
