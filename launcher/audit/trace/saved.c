/* The value in images, and in the archives and pushes that they leave in. */
#include "launcher/audit/trace/trail.h"

#include "model/command.h"
#include "transfer/layer.h"

static const char *image_key_of(const struct record *record, const char *id)
{
	return arena_format(record->arena, "%zu %s", record->machine->number, id);
}

static const char *image_key(const struct record *record, struct slice id)
{
	return image_key_of(record, slice_text(record->arena, id));
}

bool saved_may_hold(const struct findings *findings, const struct record *record, struct slice id)
{
	return json_object_object_get(findings->images, image_key(record, id)) != NULL;
}

/* It may be in whatever an exposed sandbox is saved as, and in all that is made from that. */
void saved_add(struct findings *findings, const struct live_sandbox *sandbox,
	       const struct record *record)
{
	const struct trail *trail = sandbox ? sandbox->extra : NULL;
	const struct slice id = slice_member(record->line, "image_id"),
			   names = slice_member(record->line, "names"),
			   sources = slice_member(record->line, "copied_from");
	bool is_in = (trail && trail->exposure) ||
		     saved_may_hold(findings, record, slice_member(record->line, "from_image_id"));

	EACH_SLICE(source, sources)
		is_in |= saved_may_hold(findings, record, source);
	if (!is_in)
		return;

	json *finding = finding_new(sandbox, record), *list = json_add_array(finding, "names");

	map_count(findings->images, image_key(record, id), 1);
	json_add_text(finding, "image", RECORD_TEXT(record, R_IMAGE));
	json_add_text(finding, "image_id", slice_text(record->arena, id));
	json_add_text(finding, "base", record_text_of(record, "base"));
	EACH_SLICE(name, names)
		json_add_text(list, NULL, slice_text(record->arena, name));
	finding_keep(finding_count(findings, FOUND_SAVED, record), finding);
}

/* The last word of a command that runs this one of the guest's, with two after it; or NULL. */
static const char *last_after(const struct record *record, const char *guests_word)
{
	struct slice words[4];
	size_t count = 0;

	EACH_SLICE(word, record->members[R_ARGV])
		if (count++ < ARRAY_LEN(words))
			words[count - 1] = word;
	return count == ARRAY_LEN(words) && slice_is(words[0], GUEST_PROGRAM) &&
			       slice_is(words[1], guests_word)
		       ? slice_text(record->arena, words[3])
		       : NULL;
}

/* It leaves with an image that may hold it, and comes back if that archive is loaded. */
void saved_add_shipping(struct findings *findings, struct live_sandbox *sandbox,
			const struct record *record)
{
	const char *destination = last_after(record, GUEST_EXPORT_IMAGE),
		   *source = last_after(record, GUEST_APPLY_LAYER);
	const struct trail *trail = sandbox->extra;

	if (source && json_object_object_get(findings->images, image_key_of(record, source)))
		json_add_text(trail_expose(findings, sandbox, record)->exposure, "in_image",
			      source);
	if (!destination || !trail || !trail->exposure)
		return;

	json *finding = finding_new(sandbox, record);

	json_add_text(finding, "destination", destination);
	finding_keep(finding_count(findings, FOUND_DEPARTED, record), finding);
}
