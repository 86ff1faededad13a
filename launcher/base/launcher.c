#include "launcher/base/launcher.h"

#include "model/command.h"
#include <errno.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>

static struct arena whole_run;
struct arena *const memory = &whole_run;
int failure_status = STATUS_REFUSED;
bool json_output, complaints_are_failures;
void (*shape_failure)(json *result, const char *message);
void (*take_failure)(const struct problem *problem);

strings problem_advice;

const char *problem_text(const struct problem *problem)
{
	return format("%s%s [%s]", problem->message,
		      *problem->rule ? format(" (rule: %s)", problem->rule) : "",
		      error_word(problem->code));
}

json *json_add_problem(json *object, const char *key, const struct problem *problem)
{
	json *added = json_add_object(object, key);

	json_add_text(added, "code", error_word(problem->code));
	json_add_text(added, "message", problem->message);
	if (*problem->rule)
		json_add_text(added, "rule", problem->rule);
	if (problem_advice.n)
		json_add_texts(added, "more", problem_advice);
	return added;
}

void die_of(const struct problem *problem)
{
	if (take_failure)
		take_failure(problem);
	text_say("%s", problem_text(problem));
	EACH(line, problem_advice)
		text_say("%s", *line);
	if (json_output) {
		json *result = json_object_new_object();

		if (shape_failure)
			shape_failure(result, problem_text(problem));
		json_add_problem(result, "error", problem);
		json_print(result);
	}
	launcher_finish(failure_status);
}

void complain_of(const struct problem *problem)
{
	if (complaints_are_failures)
		die_of(problem);
	text_say("%s", problem_text(problem));
}

void json_print(json *value)
{
	OWNED_ARENA struct arena scratch = { 0 };

	puts(json_line(&scratch, value));
	json_object_put(value);
}

void launcher_finish(int status)
{
	if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE) {
		text_say("cannot write the output: %s; check where it goes [%s]", strerror(errno),
			 error_word(ERROR_OUTPUT_FAILED));
		status = STATUS_REFUSED;
	}
	arena_free(memory);
	exit(status);
}

const char *launcher_variable(const char *name)
{
	const char *value = getenv(name);

	return value && *value ? value : NULL;
}

bool launcher_is_inside(void)
{
	return streq(text_or_empty(launcher_variable("GANGWAY_SOCKET")), GUEST_BROKER);
}

const char *launcher_home(void)
{
	const char *home = launcher_variable("HOME");
	const struct passwd *account = home ? NULL : getpwuid(getuid());

	return home ? home : account ? arena_string(memory, account->pw_dir) : "/nonexistent";
}

const char *launcher_expand_home(const char *path)
{
	return streq(path, "~") || text_after(path, "~/")
		       ? format("%s%s", launcher_home(), path + 1)
		       : path;
}

const char *launcher_config_directory(void)
{
	const char *base = launcher_variable("XDG_CONFIG_HOME");

	return format("%s/gangway", base ? base : launcher_expand_home("~/.config"));
}

char *launcher_read_opened(int fd, size_t limit, size_t *size)
{
	return fd < 0 || fcntl(fd, F_SETFL, 0) < 0 ? NULL : arena_read(memory, fd, limit, size);
}

char *launcher_read_file(const char *path, size_t limit, size_t *size)
{
	OWNED_FD int fd = open(path, LAUNCHER_READ_FLAGS);

	return launcher_read_opened(fd, limit, size);
}

char *launcher_trim(const char *text)
{
	static const char space[] = " \t\r\n";

	text += strspn(text, space);

	size_t length = strlen(text);

	while (length && strchr(space, text[length - 1]))
		length--;
	return arena_copy(memory, text, length);
}

struct arena launcher_set_memory_aside(void)
{
	const struct arena set_aside = *memory;

	*memory = (struct arena){ 0 };
	return set_aside;
}

void launcher_restore_memory(struct arena set_aside)
{
	arena_free(memory);
	*memory = set_aside;
}
