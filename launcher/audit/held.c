#include "launcher/audit/held.h"

#include "launcher/audit/words.h"

bool record_is_minting(const struct record *record)
{
	return RECORD_IS(record, R_EVENT, "mint");
}

const char *ref_change_words(struct arena *arena, const char *ref, const char *from, const char *to)
{
	return text_made_of(to, "0") ? arena_format(arena, "%s deleted at %.12s", ref, from)
	       : text_made_of(from, "0")
		       ? arena_format(arena, "%s made at %.12s", ref, to)
		       : arena_format(arena, "%s from %.12s to %.12s", ref, from, to);
}

strings record_ref_words(const struct record *record)
{
	struct arena *arena = record->arena;
	strings words = { 0 };

	EACH_SLICE(change, record->members[R_REFS])
		strings_add(arena, &words,
			    ref_change_words(arena, slice_text(arena, slice_member(change, "ref")),
					     slice_text(arena, slice_member(change, "old")),
					     slice_text(arena, slice_member(change, "new"))));
	if (slice_member(record->line, "refs_incomplete").size)
		strings_add(arena, &words, "refs that COULD NOT BE READ");
	return words;
}

const char *record_minting_words(const struct record *record)
{
	struct arena *arena = record->arena;
	const struct slice listed = slice_member(record->line, "repos");
	const char *expires = record_text_of(record, "expires");
	strings repos = { 0 };

	if (!RECORD_IS(record, R_DECISION, "allow"))
		return "no value was made";
	EACH_SLICE(repo, listed)
		strings_add(arena, &repos, slice_text(arena, repo));
	return arena_format(arena, "minted%s%s, %s%s", repos.n ? " for " : "",
			    strings_join(arena, repos, ", "), *expires ? "until " : "with no end",
			    short_time(arena, expires));
}

const char *record_push_words(const struct record *record)
{
	const strings refs = RECORD_HAS(record, R_REPO) ? record_ref_words(record) : (strings){ 0 };

	return refs.n ? arena_format(record->arena, ": %s%s",
				     RECORD_IS(record, R_DECISION, "deny") ? "it would have had "
									   : "",
				     strings_join(record->arena, refs, ", "))
		      : "";
}
