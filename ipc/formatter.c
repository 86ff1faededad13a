/* Between the broker and the formatter. */
#include "ipc/formatter.h"

void request_event_wire(struct wire *wire, struct request_event *event)
{
	wire_below(wire, &event->kind, RECORD_KINDS);
	wire_string(wire, &event->policy);
	wire_u32(wire, &event->uid);
	wire_u32(wire, &event->pid);
	wire_string(wire, &event->user);
	wire_if_given(wire, &event->parent);
	problem_wire(wire, &event->problem);
	message_wire(wire, &event->message);
	wire_string(wire, &event->profile);
	wire_string(wire, &event->image);
	wire_string(wire, &event->allocation);
	wire_strings(wire, &event->devices);
	wire_bool(wire, &event->without_command);
	sandbox_wire(wire, &event->sandbox);
	image_change_wire(wire, &event->change);
	resource_change_wire(wire, &event->resource);
	approval_wire(wire, &event->approval);
	secrets_wire(wire, &event->secrets);
	wire_strings(wire, &event->listed_names);
	wire_strings(wire, &event->held_names);
}

void traffic_events_wire(struct wire *wire, struct traffic_events *traffic)
{
	wire_string(wire, &traffic->policy);
	sandbox_wire(wire, &traffic->sandbox);
	secrets_wire(wire, &traffic->secrets);
	wire_bytes(wire, &traffic->events);
}

void formatted_wire(struct wire *wire, struct formatted *formatted)
{
	wire_string(wire, &formatted->members);
	wire_string(wire, &formatted->typed_held);
	wire_bool(wire, &formatted->is_too_large);
	wire_pairs(wire, &formatted->traces);
}
