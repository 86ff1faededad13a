/*
 * The codec of the guest's conversation. The broker runs it on bytes from a sandbox, which may be
 * hostile. Guests of every released version are still running somewhere: add, and never change.
 */
#include "ipc/guest.h"

#include "model/codec.h"

#include <inttypes.h>

#define VERSION_1_FLAGS ((COMMAND_SHELL << 1) - 1)
#define VERSION_3_HAS_SETTINGS 256U /* among a command's flags */

void guest_wire_hello(struct wire *wire, struct hello *hello)
{
	wire_string(wire, &hello->error);
	wire_string(wire, &hello->data_device);
	wire_string(wire, &hello->data_path);
	if (hello->version == 1) {
		hello->known_flags = VERSION_1_FLAGS;
		return;
	}
	wire_u32(wire, &hello->known_flags);
	wire_below(wire, &hello->jobs, MAX_JOBS + 1);
	wire_u64(wire, &hello->idle);
}

void guest_wire_ids(struct wire *wire, struct guest_ids *ids)
{
	wire_below(wire, &ids->uid, REMAPPED_IDS);
	wire_below(wire, &ids->gid, REMAPPED_IDS);
}

void guest_wire_begin(struct wire *wire, struct guest_begin *begin)
{
	wire_pairs(wire, &begin->env);
	wire_string(wire, &begin->workdir);
	wire_u64(wire, &begin->lifetime);
	wire_if_given(wire, &begin->user);
	wire_pairs(wire, &begin->hosts);
	WIRE_LIST(wire, begin->links, MAX_LIST_ITEMS, link_wire);
	WIRE_LIST(wire, begin->ulimits, MAX_LIST_ITEMS, ulimit_wire);
	wire_bool(wire, &begin->is_build_step);
	wire_bool(wire, &begin->is_kept);
	wire_bool(wire, &begin->has_data);
	supervision_wire(wire, &begin->supervision);
}

static void wire_variable(struct wire *wire, struct variable *variable)
{
	wire_string(wire, &variable->name);
	wire_optional(wire, &variable->value);
	wire_unused(wire, 8);
}

static pairs version_3_settings(struct arena *arena, const struct guest_command *message)
{
	const struct command *command = &message->command;
	const struct pair all[] = {
		{ "gangway.job", command->job },
		{ "gangway.user", command->user },
		{ "gangway.hold", command->held_back ? "yes" : NULL },
		{ "gangway.ticket",
		  message->request_seq ? arena_format(arena, "%" PRIu64 " %" PRIu64,
						      message->request_seq, message->request_pid)
				       : NULL },
	};
	pairs given = { 0 };

	for (size_t i = 0; message->version == 3 && i < ARRAY_LEN(all); i++)
		if (all[i].value)
			*PUSH(arena, given) = all[i];
	return given;
}

void guest_wire_command(struct wire *wire, struct guest_command *message)
{
	OWNED_ARENA struct arena scratch = { 0 };
	struct command *command = &message->command;
	pairs settings = version_3_settings(&scratch, message);
	uint32_t flags = (command->flags & ~VERSION_3_HAS_SETTINGS) |
			 (settings.n ? VERSION_3_HAS_SETTINGS : 0);

	wire_strings(wire, &command->argv);
	/* The profile's own variables join the caller's. */
	WIRE_LIST(wire, command->env, 2 * MAX_VARIABLES, wire_variable);
	wire_string(wire, &command->workdir);
	wire_unused(wire, 1);
	wire_u64(wire, &command->timeout);
	wire_below(wire, wire->writing ? &flags : &command->flags, COMMAND_FLAG_END);
	wire_below(wire, &command->rows, UINT16_MAX + 1);
	wire_below(wire, &command->columns, UINT16_MAX + 1);
	if (command->flags & COMMAND_UMASK)
		wire_below(wire, &command->umask, 01000);
	if (settings.n)
		wire_pairs(wire, &settings);
	if (message->version < 4)
		return;
	wire_optional(wire, &command->job);
	wire_if_given(wire, &command->user);
	wire_bool(wire, &command->held_back);
	wire_strings(wire, &command->check);
	wire_u64(wire, &message->request_seq);
	wire_u64(wire, &message->request_pid);
	wire_bool(wire, &message->is_last);
	wire_if_given(wire, &command->linked_from);
}

void guest_wire_report(struct wire *wire, struct exit_report *report)
{
	command_wire_report(wire, report);
	if (!wire->writing)
		report->measured = wire->at < wire->size;
	if (!report->measured)
		return;
	wire_u64(wire, &report->cpu_time);
	wire_u64(wire, &report->peak_memory);
	wire_u64(wire, &report->request_seq);
	wire_u64(wire, &report->pid);
	wire_u64(wire, &report->duration);
}
