/* For the formatter. gangway-audit(5) describes these members. */
#include "audit/redact/fields.h"

#include "audit/redact/fingerprint.h"

/* About 1.5 MiB of them. A command alone stays well below this. */
#define MOST_HIDDEN 8192

static json *add_entry(struct draft *draft, const char *list, const char *field, size_t index,
		       size_t offset)
{
	json *array = json_member(draft->record, list, json_type_array);
	json *entry = json_add_object(array ? array : json_add_array(draft->record, list), NULL);

	json_add_text(entry, "field", field);
	json_add_number(entry, "index", index);
	json_add_number(entry, "offset", offset);
	return entry;
}

static void add_fingerprint(struct draft *draft, json *entry, const char *text, size_t size)
{
	json_add_text(entry, "fingerprint",
		      fingerprint_of(draft->arena, draft->fingerprint_key, text, size));
}

static struct omission unescaped(struct arena *arena, struct omission part)
{
	char *text = arena_alloc(arena, part.length);
	size_t length = 0;

	for (size_t i = 0; i < part.length; i++) {
		i += part.text[i] == '\\' && i + 1 < part.length &&
		     strchr("$`\"\\", part.text[i + 1]);
		text[length++] = part.text[i];
	}
	return (struct omission){ text, length };
}

static void add_hidden(struct draft *draft, const char *field, size_t index,
		       const struct hidden *hidden)
{
	json *entry =
		add_entry(draft, "hidden", field, index + hidden->part.word, hidden->part.offset);

	json_add_text(entry, "reason", hiding_names[hidden->reason]);
	/* In a refused request, a variable's name may be anything, such as another secret. */
	if (hidden->name &&
	    (hidden->reason != HIDING_CREDENTIAL || !draft->denied ||
	     strings_have(draft->redactor.listed_names, hidden->name)) &&
	    *hidden->name)
		json_add_text(entry, "name", hidden->name);
	json_add_number(entry, "length", hidden->part.length);

	const struct omission value =
		hidden->is_escaped ? unescaped(draft->arena, hidden->part) : hidden->part;

	add_fingerprint(draft, entry, value.text, value.length);
	if (hidden->suspect)
		json_add_bool(entry, "suspect", true);
	if (hidden->within)
		json_add_bool(entry, "within", true);
}

/* Those values never left the launcher, so nothing can be said of them. Nothing ran, either. */
static void add_withheld(struct draft *draft, const char *field, size_t index,
			 const struct redaction *redaction)
{
	for (size_t word = 0; word < redaction->words.n; word++) {
		const char *text = redaction->words.v[word];

		for (const char *mark = text; (mark = strstr(mark, REDACTED)); mark++) {
			size_t offset = (size_t)(mark - text);
			bool ours = false;

			EACH(hidden, redaction->hidden)
				ours |= hidden->part.word == word && hidden->part.offset == offset;
			if (!ours)
				json_add_text(
					add_entry(draft, "hidden", field, index + word, offset),
					"reason", "withheld");
		}
	}
}

struct redaction draft_redact(struct draft *draft, const char *field, size_t index, strings words,
			      size_t room)
{
	const struct redaction redaction =
		redact(draft->arena, &draft->redactor, words, room,
		       streq(field, "argv") || streq(field, "health_check"));

	draft->is_too_large |= json_length(json_member(draft->record, "hidden", json_type_array)) +
				       redaction.hidden.n >
			       MOST_HIDDEN;
	if (draft->is_too_large)
		return redaction;
	EACH(hidden, redaction.hidden)
		add_hidden(draft, field, index, hidden);
	if (draft->withheld)
		add_withheld(draft, field, index, &redaction);
	if (redaction.cut.length) {
		json *entry = add_entry(draft, "cut", field, index + redaction.cut.word,
					redaction.cut.offset);

		json_add_number(entry, "length", redaction.cut.length);
		json_add_number(entry, "whole_length", redaction.size);
		add_fingerprint(draft, entry, redaction.whole, redaction.size);
	}
	return redaction;
}

bool draft_add(struct draft *draft, const char *field, const char *text, size_t room)
{
	const struct redaction redaction =
		draft_redact(draft, field, 0, (strings){ &text, 1 }, room);

	json_add_text(draft->record, field, redaction.words.v[0]);
	return redaction.cut.length;
}
