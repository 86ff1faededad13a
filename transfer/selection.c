/* A selection as the words of a command, which the guest reads and the record shows. */
#include "transfer/layer.h"

#define PARENTS "--parents"
#define LITERAL "--literal"
#define EXCLUDE "--exclude="
#define END_OF_OPTIONS "--"

strings selection_words(struct arena *arena, const struct selection *selection)
{
	strings words = { 0 };

	if (selection->keeps_parents)
		strings_add(arena, &words, PARENTS);
	if (selection->is_literal)
		strings_add(arena, &words, LITERAL);
	EACH(rule, selection->excludes)
		strings_add(arena, &words, arena_format(arena, EXCLUDE "%s", *rule));
	strings_add(arena, &words, END_OF_OPTIONS);
	EACH(source, selection->sources)
		strings_add(arena, &words, *source);
	return words;
}

struct selection selection_of_words(struct arena *arena, strings words)
{
	struct selection selection = { 0 };
	bool is_source = false;

	EACH(word, words) {
		if (is_source)
			strings_add(arena, &selection.sources, *word);
		else if (text_after(*word, EXCLUDE))
			strings_add(arena, &selection.excludes, text_after(*word, EXCLUDE));
		else if (streq(*word, PARENTS))
			selection.keeps_parents = true;
		else if (streq(*word, LITERAL))
			selection.is_literal = true;
		else
			is_source = true;
	}
	return selection;
}
