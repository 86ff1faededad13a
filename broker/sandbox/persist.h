/* Keeps a sandbox's state file up to date, so that a later broker can adopt it. */
#pragma once

#include "broker/sandbox/sandbox.h"
#include "model/problem.h"
#include "policy/policy.h"

/* For the sandbox's owning thread. */
MUST_USE bool persist_write(struct sandbox *sandbox, bool complete, struct problem *problem);
/* Before these reach a ready sandbox: saves any new credential, and only then notes it. */
MUST_USE bool persist_remember_credentials(struct sandbox *sandbox, variables judged,
					   struct problem *problem);
/* Saves its approvals with this one in place of any for that host, and only then notes them. */
MUST_USE bool persist_approval(struct sandbox *sandbox, const struct policy *policy,
			       struct approval approval, struct problem *problem);
/* Its stop is on record. A marker stays in place of the file while the engine has the container. */
void persist_forget(const char *short_id, bool container_removed);

/* Why it ended, for a later broker, while that is not in the log. */
void persist_keep_end(const struct sandbox *sandbox);
/* Ends it, if an earlier broker had. */
void persist_recall_end(struct sandbox *sandbox);
