/* Reads the start of a push and a batch of Git LFS, and writes the answer to a refused push. Pure.
 */
#pragma once

#include "model/git.h"
#include "proxy/parse/head.h"

/* Room for MAX_PUSHED_REFS commands, and for the lines of a shallow clone. */
#define MAX_GIT_PREAMBLE (512 * KIB)

/* What the client has asked to be told, and how. */
struct push_wishes {
	bool report, side_band;
	bool has_options; /* with which GitLab and Gerrit merge into refs that no command names */
};

/*
 * `body` is as much as has come, and `is_whole` says if that is all. READ_DONE means that `refs`
 * has all of its commands. The body goes on as it came, compressed or not.
 */
enum reading git_read_push(struct arena *arena, const struct head *request, struct bytes body,
			   bool is_whole, ref_changes *refs, struct push_wishes *wishes);
/* Whether no server could take this whole body for a wish to upload. */
bool git_batch_only_downloads(const struct head *request, struct bytes body);

/* `reasons` has one for each ref. */
void git_write_refusal(struct wire *out, struct push_wishes wishes, const char *message,
		       ref_changes refs, strings reasons);
