/* The disk may take its time, so no lock of the table's is held. */
#include "broker/sandbox/persist.h"

#include "broker/sandbox/table.h"
#include "broker/state/run_files.h"
#include "broker/state/states.h"
#include "common/threads.h"
#include "policy/approvals.h"

#include <stdlib.h>

#define MAX_SECRETS 8192

/* Under `persisting`. Its lists are copies, and can be added to. False if the sandbox is ending. */
static bool snapshot(struct sandbox *sandbox, struct arena *arena, struct state_file *file)
{
	enum sandbox_state state = sandbox_describe(sandbox, &file->info);

	file->info = sandbox_copy_info(arena, &file->info);
	file->process = sandbox->process;
	sandbox_secrets(sandbox, arena, &file->secrets);
	return state < SANDBOX_ENDING;
}

bool persist_write(struct sandbox *sandbox, bool complete, struct problem *problem)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct state_file file = { .complete = complete };

	HOLD(&sandbox->persisting);
	return !snapshot(sandbox, &arena, &file) || states_write(sandbox->short_id, &file, problem);
}

/* A later broker must know every credential, or it would write one into the log in clear. */
bool persist_remember_credentials(struct sandbox *sandbox, variables judged,
				  struct problem *problem)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct state_file file = { .complete = true };
	bool any = false;

	EACH(variable, judged)
		any |= variable_is_secret(variable->kind);
	if (!any)
		return true;

	HOLD(&sandbox->persisting);
	bool live = snapshot(sandbox, &arena, &file);

	if (!sandbox_add_credentials(&arena, &file.info, &file.secrets, judged))
		return true;
	/* To forget an old one instead would let it into the log. */
	if (file.secrets.n > MAX_SECRETS)
		return problem_fail(problem, ERROR_TOO_LARGE,
				    "this sandbox has had %d different credential values, which is "
				    "as many as can be kept out of the log; start a new one",
				    MAX_SECRETS);
	if (live && !states_write(sandbox->short_id, &file, problem))
		return false;
	sandbox_remember_credentials(sandbox, judged);
	return true;
}

bool persist_approval(struct sandbox *sandbox, const struct policy *policy,
		      struct approval approval, struct problem *problem)
{
	OWNED_ARENA struct arena arena = { 0 };
	struct state_file file = { .complete = true };

	HOLD(&sandbox->persisting);

	const bool live = snapshot(sandbox, &arena, &file);
	const approval_list before =
		policy_approvals_in_force(&arena, policy, &file.info, clock_wall());
	approval_list *after = &file.info.approvals;

	*after = (approval_list){ 0 };
	if (approval.until)
		*PUSH(&arena, *after) = approval;
	EACH(other, before)
		if (!streq(other->host, approval.host) && after->n < MAX_APPROVALS)
			*PUSH(&arena, *after) = *other;
	if (live && !states_write(sandbox->short_id, &file, problem))
		return false;
	sandbox_set_approvals(sandbox, *after);
	return true;
}

void persist_forget(const char *short_id, bool container_removed)
{
	if (container_removed)
		states_forget(short_id);
	else
		states_mark(short_id);
}

void persist_keep_end(const struct sandbox *sandbox)
{
	OWNED_ARENA struct arena arena = { 0 };
	const struct sandbox_end *end = &sandbox->end;

	notes_write(arena_format(&arena, END_NOTE "%s", sandbox->short_id),
		    arena_format(&arena, "%s %u %s", end_cause_names[end->cause], end->by,
				 end->detail));
}

void persist_recall_end(struct sandbox *sandbox)
{
	OWNED_ARENA struct arena arena = { 0 };
	const char *note =
		notes_read(&arena, arena_format(&arena, END_NOTE "%s", sandbox->short_id));

	if (!note)
		return;

	char *detail = arena_string(&arena, note);
	int cause = text_index(end_cause_names, strsep(&detail, " "));
	const char *by = strsep(&detail, " ");

	if (cause < 0 || !detail)
		return;
	sandbox->stopper = (uint32_t)strtoul(by, NULL, 10);
	sandbox_end(sandbox, (enum end_cause)cause, detail);
}
