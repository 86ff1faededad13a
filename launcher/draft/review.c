#include "launcher/draft/review.h"

#include "launcher/base/program.h"
#include "launcher/draft/folder.h"
#include "launcher/guard/paths.h"
#include "launcher/output/table.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#define LARGEST_SHOWN (16 * MIB)

static const char *const headings[] = {
	[RISK_GIT] = "In git's own directories, and never applied:",
	[RISK_STARTS] =
		"Can run on the host unasked, or leads out; applied only by name or with --all:",
	[RISK_RUNS] = "Can run on the host when you build or test:",
	[RISK_NONE] = "Files:",
};

static const char *mode_text(uint32_t mode)
{
	return S_ISLNK(mode) ? "link" : format("%03o", mode & ACCESSPERMS);
}

static const char *details_of(const struct change *change)
{
	const uint32_t was = change->base.mode, now = change->draft.mode;
	strings details = { 0 };

	if (was && now && was != now)
		strings_add(memory, &details, format("%s -> %s", mode_text(was), mode_text(now)));
	else if (!was && (S_ISLNK(now) || now & 0111))
		strings_add(memory, &details, mode_text(now));
	if (change->is_conflict)
		strings_add(memory, &details, "also changed in the checkout");
	return details.n ? format("  (%s)", strings_join(memory, details, "; ")) : "";
}

static void list_risky_commits(tips commits)
{
	bool is_first = true;

	EACH(tip, commits)
		EACH(path, tip->risky_paths) {
			if (is_first)
				puts("In commits, and can run on the host unasked:");
			is_first = false;
			printf("  %s\n", printable(*path));
		}
}

void review_list(draft_changes changes, tips commits)
{
	list_risky_commits(commits);
	EACH(change, changes) {
		if (change == changes.v || change[-1].risk != change->risk)
			puts(headings[change->risk]);
		printf("  %-8s %s%s\n", change_kind(change), printable(change->path),
		       details_of(change));
	}
	EACH(tip, commits) {
		printf("Commits on %s:\n", *tip->branch ? printable(tip->branch) : "no branch");
		EACH(commit, tip->commits)
			printf("  %s\n", printable(*commit));
		if (tip->other_paths.n)
			puts("Committed there otherwise than the draft's files are:");
		EACH(path, tip->other_paths)
			printf("  %s\n", printable(*path));
	}
}

/* Tabs stay. Any other control character could hide a line from the reader. */
static void print_as_text(struct bytes text)
{
	for (const char *at = text.data, *end = at + text.size; at < end;) {
		const size_t length = strcspn(at, "\t\n");

		fputs(printable(arena_copy(memory, at, length)), stdout);
		at += length;
		if (at < end)
			fputs(*at == '\t' ? "\t" : *at ? "\n" : "\\x00", stdout);
		at++;
	}
}

/* A path by which diff can read it, as long as `fd` is open. */
static const char *offer(int top, const char *path, const struct version *version, int *fd)
{
	if (!version->mode)
		return "/dev/null";
	*fd = folder_open_content(top, path, &(struct version){ 0 });
	if (*fd < 0 || fcntl(*fd, F_SETFD, 0) < 0)
		die(ERROR_DRAFT_FAILED, "cannot read %.300s: %s; make it readable, and try again",
		    printable(path), strerror(errno));
	return path_of_descriptor(memory, *fd);
}

static const char *label(const char *side, const char *path, const struct version *version)
{
	return version->mode ? format("%s/%s", side, printable(path)) : "/dev/null";
}

static void print_patch(const struct sides *sides, const struct change *change)
{
	const struct version *before = &change->checkout, *after = &change->draft;
	OWNED_FD int old = -1;
	OWNED_FD int new = -1;

	printf("\n%s %s%s\n", change_kind(change), printable(change->path), details_of(change));
	if (before->size > LARGEST_SHOWN || after->size > LARGEST_SHOWN) {
		printf("Too large to show: %s -> %s\n", size_text(before->size),
		       size_text(after->size));
		return;
	}

	/* A script with a NUL in it still runs, so it may not pass for a binary file. */
	const struct program_result result =
		program_run(program_words(WORDS("diff", change->risk == RISK_NONE ? "-u" : "-au",
						"--label", label("a", change->path, before),
						"--label", label("b", change->path, after),
						offer(sides->checkout, change->path, before, &old),
						offer(sides->files, change->path, after, &new)),
					  NULL),
			    (struct bytes){ 0 });

	if (result.status > 1)
		die(ERROR_DRAFT_FAILED, "diff failed: %.300s; install diffutils", result.errors);
	if (result.status && !text_after(result.output.data, "--- "))
		printf("Binary: %ju -> %ju bytes\n", (uintmax_t)before->size,
		       (uintmax_t)after->size);
	else
		print_as_text(result.output);
}

void review_patch(const struct sides *sides, const struct change *change)
{
	const struct arena lasting = launcher_set_memory_aside();

	print_patch(sides, change);
	launcher_restore_memory(lasting);
}

void review_committed(struct bytes patch)
{
	if (!patch.size)
		return;
	puts("\nIn the commits:");
	print_as_text(patch);
}

json *review_change_json(const struct change *change)
{
	json *object = json_object_new_object();

	json_add_text(object, "path", change->path);
	json_add_text(object, "change", change_kind(change));
	json_add_text(object, "risk", risk_names[change->risk]);
	if (change->base.mode)
		json_add_text(object, "old_mode", mode_text(change->base.mode));
	if (change->draft.mode)
		json_add_text(object, "mode", mode_text(change->draft.mode));
	json_add_bool(object, "conflict", change->is_conflict);
	json_add_bool(object, "ignored", change->is_ignored);
	return object;
}

json *review_tip_json(const struct tip *tip)
{
	json *object = json_object_new_object();

	json_add_text(object, "branch", tip->branch);
	json_add_text(object, "commit", tip->commit);
	json_add_texts(object, "commits", tip->commits);
	json_add_texts(object, "starts_unasked", tip->risky_paths);
	json_add_texts(object, "unlike_the_files", tip->other_paths);
	return object;
}
