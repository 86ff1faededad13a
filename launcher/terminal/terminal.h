/* A task's terminal, as `gangway term` and `gangway mcp` use it. */
#pragma once

#include "launcher/requests/submit.h"
#include "launcher/settings/task.h"
#include "launcher/streams/capture.h"

#define LONGEST_TEXT (3 * MIB)

#define TERMINAL_HELP                                                                              \
	"  --image IMAGE\n"                                                                        \
	"  --as-is                      use the task's sandbox even if its settings differ\n"      \
	"  --max-output SIZE            give the head and tail of more output than "               \
	"this\n" CONFIG_HELP

struct terminal {
	const char *task;
	struct plan plan;
	struct config_options options;
	struct config config;
	bool as_is;
	size_t most_output; /* 0 if it was not given */
};

struct terminal terminal_new(void);
bool terminal_option(struct args *args, struct terminal *terminal);
/* After the options: reads the config, and says what is wrong with it. */
void terminal_load(const struct args *args, struct terminal *terminal);
const char *terminal_name(const struct terminal *terminal);
/* The names that each command is given, without their values. */
struct forwarding terminal_forwarding(const struct terminal *terminal);

/* The options' command for this text, with the forwarded values. */
struct command terminal_shell(const struct terminal *terminal, const char *text);
/* One of ipc/shell.h's. `words` ends with NULL. */
struct command terminal_tool(const char *const *words);

/* A command's timeout of 0 means the settings' own. */
enum default_timeout { TIMEOUT_OF_SETTINGS, TIMEOUT_OF_PROFILE };
/* Runs it in the task's sandbox, starting that if need be, and notes all that there is to tell. */
struct outcome terminal_run(struct terminal *terminal, struct command command,
			    enum default_timeout timeout, const struct output_tap *tap);
