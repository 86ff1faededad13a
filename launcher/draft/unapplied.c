#include "launcher/draft/unapplied.h"

#include "launcher/draft/changes.h"
#include "launcher/draft/commits.h"

struct unapplied unapplied_in(const struct sides *sides)
{
	const tips commits = commits_find(sides);
	const draft_changes changes = changes_find(sides, (strings){ 0 }, commits_paths(commits));
	struct unapplied unapplied = { 0 };

	/* Of git's own files, only the log of a repository inside the draft is work. */
	EACH(change, changes)
		unapplied.files +=
			!change->is_shared && !change->is_ignored &&
			(change->risk != RISK_GIT || text_ends_with(change->path, "/logs/HEAD"));
	EACH(tip, commits)
		unapplied.commits += tip_is_kept(sides->draft, tip->commit) ? 0 : tip->commits.n;
	return unapplied;
}
