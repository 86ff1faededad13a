/* What all of the launcher shares: its memory, and how it reports and fails. */
#pragma once

#include "common/json_line.h"
#include "common/text.h"
#include "launcher/client/errors.h"
#include "model/problem.h"

/* Lasts as long as the process. */
extern struct arena *const memory;
#define format(...) arena_format(memory, __VA_ARGS__)
#define printable(text) text_printable(memory, text)

/* What `die` exits with. */
extern int failure_status;

/* --json was given. A failure then also prints an object, which `shape_failure` may add to. */
extern bool json_output;
extern void (*shape_failure)(json *result, const char *message);
/* Before all that. A process with another way to report does not return from it. */
extern void (*take_failure)(const struct problem *problem);

/* What more there is to say of the problem that `die_of` is about to get, a line each. */
extern strings problem_advice;

const char *problem_text(const struct problem *problem);
json *json_add_problem(json *object, const char *key, const struct problem *problem);
_Noreturn void die_of(const struct problem *problem);
/* Says it and goes on, unless `complaints_are_failures`. */
void complain_of(const struct problem *problem);
extern bool complaints_are_failures;
#define die(...)                                                                                   \
	do {                                                                                       \
		struct problem problem_;                                                           \
		problem_set(&problem_, __VA_ARGS__);                                               \
		die_of(&problem_);                                                                 \
	} while (0)

/* Prints it on one line, and frees it. */
void json_print(json *value);
/* Ends the process, and does not call lost output a success. */
_Noreturn void launcher_finish(int status);

/* NULL if it is unset or empty. */
const char *launcher_variable(const char *name);
/* Whether this is the server of a sandbox with --docker, which runs in that sandbox. */
bool launcher_is_inside(void);
const char *launcher_home(void);
/* With a leading "~" expanded. */
const char *launcher_expand_home(const char *path);
const char *launcher_config_directory(void);
/* NULL with errno set. */
char *launcher_read_file(const char *path, size_t limit, size_t *size);
/* The same for a file that was opened with these flags, by which a FIFO cannot hang its opening. */
#define LAUNCHER_READ_FLAGS (O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)
char *launcher_read_opened(int fd, size_t limit, size_t *size);
/* Without the white space at either end. */
char *launcher_trim(const char *text);

/* For a loop that must not grow: all that is allocated between the two is freed. */
struct arena launcher_set_memory_aside(void);
void launcher_restore_memory(struct arena set_aside);
