/*
 * Starting bash and giving it its state is most of a short command's time. So after each command
 * the next shell is started, and waits. It has run nothing of a caller's, and holds no forwarded
 * value.
 */
#include "guest/shell.h"

#include <signal.h>
#include <sys/wait.h>

#define LIFETIME (2 * MINUTE)

static struct spare spare;
static int64_t deadline = NEVER;
static uint64_t discarded_tag;

/* No stdin and no terminal, so its streams can be made ahead. */
static bool is_plain(const struct command *command)
{
	return (command->flags & ~(uint32_t)(COMMAND_NEWS | COMMAND_UMASK)) ==
		       (COMMAND_SHELL | COMMAND_MERGE) &&
	       !*command->workdir;
}

int64_t spare_deadline(void)
{
	return deadline;
}

bool spare_had_tag(uint64_t tag)
{
	return tag == discarded_tag;
}

void spare_discard(void)
{
	if (!spare.shell)
		return;
	if (spare.pid > 0)
		kill(spare.pid, SIGKILL);
	discarded_tag = spare.tag;
	shell_free(spare.shell);
	streams_close(&spare.streams);
	fds_close(&spare.outward);
	spare = (struct spare){ 0 };
	deadline = NEVER;
}

void spare_reaped(pid_t pid)
{
	if (spare.shell && pid == spare.pid) {
		spare.pid = 0;
		spare_discard();
	}
}

void spare_start(const struct command *last)
{
	OWNED_ARENA struct arena scratch = { 0 };
	struct spawn spawn = { 0 };

	/* That file would run before its command was on record. */
	if (spare.shell || !is_plain(last) || !shell_captured() ||
	    environment_get(base.env, "BASH_ENV"))
		return;
	streams_init(&spare.streams);
	spare.shell = shell_prepare(last, SHELL_SPARE, &spawn);
	spare.tag = spawn.tag = tag_next();
	if (streams_open(&spare.streams, last, &spare.outward)) {
		memcpy(spawn.stdio, spare.streams.stdio, sizeof spawn.stdio);
		spare.pid = spawn_command(&scratch, &spawn, &(struct exit_report){ 0 });
		streams_close_stdio(&spare.streams);
	}
	deadline = clock_after(LIFETIME);
	if (spare.pid <= 0)
		spare_discard();
}

bool spare_take(const struct command *command, struct spare *taken)
{
	if (spare.shell && waitpid(spare.pid, NULL, WNOHANG) != 0)
		spare_reaped(spare.pid);
	if (!spare.shell || !is_plain(command) || !shell_suits(spare.shell, command))
		return false;
	kill(spare.pid, SIGCONT); /* in case a command has stopped every process */
	*taken = spare;
	spare = (struct spare){ 0 };
	deadline = NEVER;
	return true;
}
