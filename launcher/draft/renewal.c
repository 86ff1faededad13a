#include "launcher/draft/renewal.h"

#include "launcher/draft/applying.h"
#include "launcher/draft/folder.h"
#include "launcher/draft/history.h"
#include "launcher/draft/unapplied.h"

#include <fcntl.h>

static void turn(struct sides *sides)
{
	*sides = (struct sides){ sides->draft,	  sides->checkout, sides->files,
				 sides->manifest, sides->wiring,   !sides->is_turned };
	EACH(entry, sides->manifest.entries) {
		const struct stamp copy = entry->copy;

		entry->copy = entry->base.stamp;
		entry->base.stamp = copy;
	}
}

/* It is an apply the other way round, so it too loses nothing if it is killed. */
static void take_files(struct sides *sides)
{
	turn(sides);

	const draft_changes changes = changes_find(sides, (strings){ 0 }, (strings){ 0 });
	const char *failure;

	for (int deletes = 1; deletes >= 0; deletes--)
		EACH(change, changes)
			if (!change->is_shared && (change->draft.mode == 0) == deletes &&
			    !text_after(change->path, ".git/") && !streq(change->path, ".git") &&
			    (failure = change_apply(sides, change)))
				text_say("warning: the draft keeps its own %.300s: %s",
					 change->path, failure);
	changes_settle(sides, changes);
	turn(sides);
}

void draft_renew(const struct draft *draft, const char *repository)
{
	OWNED_FD int lock = draft_lock(draft);
	struct sides sides = draft_open(draft);
	const struct unapplied unapplied = unapplied_in(&sides);
	OWNED_FD int history = folder_open(sides.checkout, ".git", O_PATH | O_DIRECTORY);

	if (unapplied.files || unapplied.commits) {
		text_say("going on in the draft '%s', which has %zu file(s) and %zu commit(s) that "
			 "the "
			 "checkout lacks; for a fresh one, give --draft NAME",
			 draft->name, unapplied.files, unapplied.commits);
	} else {
		sides.manifest.commits = history_tips(draft->origin);
		take_files(&sides);
		if (history >= 0 || repository)
			history_copy(draft->directory, sides.files, draft->origin, repository,
				     &sides.manifest);
		manifest_write(draft->directory, &sides.manifest);
	}
	close(sides.files);
	close(sides.checkout);
}
