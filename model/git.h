/* What a request asks of a git server, as the proxy judges it and the log records it. */
#pragma once

#include "common/wire.h"

#define MAX_PUSHED_REFS 1000
#define MAX_REF_LENGTH 255
#define UNKNOWN_REPO "(unknown)"

struct ref_change {
	const char *ref, *old_commit, *new_commit; /* a commit of all zeros is none */
};
typedef LIST(struct ref_change) ref_changes;

enum git_action {
	GIT_NONE, /* it is no request of git's */
	GIT_READ,
	GIT_PUSH,
	GIT_LFS_BATCH, /* which asks either to download or to upload */
	GIT_LFS_WRITE,
	/* We do not take these for git's, but some server might. */
	GIT_DOUBTFUL,
	GIT_DOUBTFUL_PUSH,
};

struct git_request {
	enum git_action action;
	const char *repo; /* as it was spelled, without ".git"; NULL with GIT_NONE, and UNKNOWN_REPO
			     in doubt */

	/* From the body of a push or a batch. */
	bool is_read;
	bool is_understood; /* `refs` is all that the push does, or the batch only downloads */
	ref_changes refs;
};

static inline bool git_request_hides_refs(const struct git_request *request)
{
	return request->action == GIT_DOUBTFUL_PUSH ||
	       (request->action == GIT_PUSH && !request->is_understood);
}

static inline bool ref_change_deletes(const struct ref_change *change)
{
	return text_made_of(change->new_commit, "0");
}

static inline void ref_change_wire(struct wire *wire, struct ref_change *change)
{
	wire_string(wire, &change->ref);
	wire_string(wire, &change->old_commit);
	wire_string(wire, &change->new_commit);
}
