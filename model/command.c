/* What the launcher's and the guest's conversations have in common. */
#include "model/command.h"

/* A builtin that takes no input only looks. A sandbox can have its links opened again at will. */
bool command_is_activity(const struct command *command)
{
	return !(command->flags & COMMAND_BUILTIN) ||
	       (command->flags & COMMAND_STDIN && !strings_have(command->argv, BUILTIN_LINKS));
}

void command_wire_report(struct wire *wire, struct exit_report *report)
{
	wire_below(wire, &report->status, UINT8_MAX + 1);
	wire_below(wire, &report->failure, SPAWN_FAILURE_COUNT);
	wire_below(wire, &report->error, ERRNO_BOUND);
	wire_bool(wire, &report->timed_out);
	wire_bool(wire, &report->interrupted);
	wire_bool(wire, &report->hit_pids);
	wire_bool(wire, &report->hit_memory);
	wire_bool(wire, &report->reclaimed);
	wire_string(wire, &report->cwd);
	wire_string(wire, &report->subject);
}
