/* Between the broker and gangway-images. The catalogue's files have a codec of their own. */
#include "ipc/images.h"

void find_question_wire(struct wire *wire, struct find_question *question)
{
	wire_u32(wire, &question->owner);
	wire_string(wire, &question->name);
	wire_string(wire, &question->base);
	wire_if_given(wire, &question->maker);
}

void makers_question_wire(struct wire *wire, struct makers_question *question)
{
	wire_strings(wire, &question->live);
	wire_i64(wire, &question->asked);
}

void list_question_wire(struct wire *wire, struct list_question *question)
{
	wire_u32(wire, &question->request.owner);
	wire_bool(wire, &question->request.all_users);
	wire_bool(wire, &question->request.with_cache);
	wire_if_given(wire, &question->maker);
	wire_strings(wire, &question->in_use);
}

void change_question_wire(struct wire *wire, struct change_question *question)
{
	wire_u32(wire, &question->owner);
	message_wire(wire, &question->message);
	wire_string(wire, &question->profile);
	wire_if_given(wire, &question->maker);
	wire_u64(wire, &question->quota.count);
	wire_u64(wire, &question->quota.size);
	wire_strings(wire, &question->in_use);
	sandbox_wire(wire, &question->sandbox);
	wire_string(wire, &question->base_description);
	wire_u64(wire, &question->written);
}

void image_change_wire(struct wire *wire, struct image_change *change)
{
	wire_string(wire, &change->image);
	wire_string(wire, &change->image_id);
	wire_string(wire, &change->from_image_id);
	wire_string(wire, &change->base);
	wire_strings(wire, &change->names);
	wire_strings(wire, &change->credentials);
	wire_strings(wire, &change->held);
	wire_strings(wire, &change->copied_from);
	wire_strings(wire, &change->replaced);
	wire_strings(wire, &change->deleted);
	wire_u64(wire, &change->size);
}

void change_answer_wire(struct wire *wire, struct change_answer *answer)
{
	image_change_wire(wire, &answer->change);
	image_wire(wire, &answer->saved);
	own_list_wire(wire, &answer->tagged);
}

void finish_question_wire(struct wire *wire, struct finish_question *question)
{
	wire_bool(wire, &question->is_done);
	wire_strings(wire, &question->in_use);
}
