#include "launcher/draft/unapplied.h"

#include "launcher/draft/branches.h"
#include "launcher/draft/changes.h"

struct unapplied unapplied_in(const struct draft *draft)
{
	const struct sides sides = draft_open(draft);
	const draft_changes changes = changes_find(&sides, (strings){ 0 });
	const tips commits = commits_find(&sides);
	struct unapplied unapplied = { 0 };

	EACH(change, changes) {
		if (change->is_shared)
			continue;
		if (change->is_ignored)
			strings_add(memory, &unapplied.ignored, change->path);
		/* Of git's own files, only the log of a repository inside the draft is work. */
		else if (change->risk != RISK_GIT || text_ends_with(change->path, "/logs/HEAD"))
			unapplied.files++;
	}
	EACH(tip, commits)
		unapplied.commits += tip_is_kept(draft, tip) ? 0 : tip->commits.n;
	close(sides.files);
	close(sides.checkout);
	return unapplied;
}
