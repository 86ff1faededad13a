/* One sandbox's holders, state, deadlines and credentials, for every thread. */
#include "broker/sandbox/locked.h"
#include "broker/sandbox/table.h"
#include "common/prompt.h"
#include "model/codec.h"

#include <stdio.h>
#include <sys/eventfd.h>

#define JOB_TIMEOUT (15 * SECOND)

#define END_WORD(name, word) [name] = (word),
const char *const end_cause_names[] = { END_CAUSES(END_WORD) NULL };

pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t table_changed = PTHREAD_COND_INITIALIZER;

struct sandbox_info sandbox_copy_info(struct arena *arena, const struct sandbox_info *info)
{
	struct sandbox_info original = *info, copy = { 0 };
	struct wire out = WIRE_ENCODE(arena, sandbox_wire, &original);
	struct wire back = wire_reader(arena, out.data, out.at);

	sandbox_wire(&back, &copy);
	return copy;
}

struct sandbox *sandbox_new(struct arena *arena, const struct sandbox_info *info,
			    enum sandbox_state state)
{
	struct sandbox *sandbox = arena_alloc(arena, sizeof *sandbox);
	/* A stored time is on the wall clock, which may have been set back since. */
	int64_t age = state == SANDBOX_ADOPTING ? clock_wall() - info->created : 0;

	*sandbox = (struct sandbox){ .born = clock_now() - (age > 0 ? age : 0),
				     .wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
				     .persisting = PTHREAD_MUTEX_INITIALIZER,
				     .spare_changed = PTHREAD_COND_INITIALIZER,
				     .guest = { -1, -1 },
				     .guard = { -1, -1 },
				     .listener = -1,
				     .stopper = NO_UID,
				     .proxy_link = { PTHREAD_MUTEX_INITIALIZER, -1 },
				     .arena = *arena,
				     .info = *info,
				     .state = state,
				     .last_active = clock_now(),
				     .holders = 1 };
	snprintf(sandbox->short_id, sizeof sandbox->short_id, "%s", info->id);
	*arena = (struct arena){ 0 };
	return sandbox;
}

void sandbox_hold(struct sandbox *sandbox)
{
	HOLD(&table_lock);
	sandbox->holders++;
}

void sandbox_release(struct sandbox *sandbox)
{
	pthread_mutex_lock(&table_lock);
	bool last = sandbox && --sandbox->holders == 0;
	pthread_mutex_unlock(&table_lock);

	if (!last)
		return;
	/*
	 * Its descriptors are closed only now, so that no thread can use a descriptor number that
	 * was given out again.
	 */
	prompt_close(&sandbox->guest.control);
	fd_drop(&sandbox->guest.process);
	fd_drop(&sandbox->wake);
	prompt_close(&sandbox->listener);
	fd_drop(&sandbox->proxy_link.fd);
	prompt_close(&(int){ sandbox->guard.lease });
	fd_drop(&sandbox->guard.writes);
	arena_free(&(struct arena){ sandbox->arena.blocks });
}

void locked_set_state(struct sandbox *sandbox, enum sandbox_state state)
{
	sandbox->state = state;
	sandbox->ending = state >= SANDBOX_ENDING;
	pthread_cond_broadcast(&table_changed);
	pthread_cond_signal(&sandbox->spare_changed);
}

static int64_t end_of_life(const struct sandbox *sandbox)
{
	return sandbox->born + (int64_t)sandbox->info.spec.limits[LIMIT_LIFETIME];
}

int64_t locked_idle_time(const struct sandbox *sandbox)
{
	return sandbox->info.running || sandbox->jobs > 0 ? 0 : clock_now() - sandbox->last_active;
}

/* A shallow copy is safe: what it points to only grows, or is replaced and stays in the arena. */
enum sandbox_state sandbox_describe(struct sandbox *sandbox, struct sandbox_info *info)
{
	HOLD(&table_lock);
	*info = sandbox->info;
	info->disk_enforced |= sandbox->disk_enforced;
	info->idle = locked_idle_time(sandbox);
	info->running += sandbox->jobs > 0 ? (uint32_t)sandbox->jobs : 0;
	info->left = end_of_life(sandbox) - clock_now();
	return sandbox->state;
}

enum sandbox_state sandbox_await(struct sandbox *sandbox, enum sandbox_state least,
				 int64_t deadline)
{
	HOLD(&table_lock);
	while (sandbox->state < least && thread_wait(&table_changed, &table_lock, deadline))
		continue;
	return sandbox->state;
}

void sandbox_set_ready(struct sandbox *sandbox)
{
	HOLD(&table_lock);
	/* The time that a start took is no idle time. */
	if (sandbox->state == SANDBOX_STARTING)
		sandbox->last_active = clock_now();
	if (sandbox->state < SANDBOX_READY)
		locked_set_state(sandbox, SANDBOX_READY);
}

void sandbox_resume(struct sandbox *sandbox, uint32_t jobs, int64_t idle)
{
	HOLD(&table_lock);
	sandbox->jobs = jobs;
	sandbox->jobs_due = NEVER; /* their timeouts are the guest's alone by now */
	sandbox->last_active -= number_min(idle, clock_now());
}

void sandbox_set_membership(struct sandbox *sandbox, const char *membership)
{
	HOLD(&table_lock);
	if (strlen(membership) > strlen(sandbox->info.membership))
		sandbox->info.membership = arena_string(&sandbox->arena, membership);
}

/* Another thread may still read the earlier list, so that stays. */
void sandbox_set_joins(struct sandbox *sandbox, join_list joins)
{
	struct arena *arena = &sandbox->arena;
	join_list copy = { 0 };

	HOLD(&table_lock);

	const size_t before = arena->size;

	EACH(join, joins) {
		struct join *own = PUSH(arena, copy);

		*own = (struct join){ arena_string(arena, join->network),
				      .address = join->address };
		EACH(alias, join->aliases)
			strings_add(arena, &own->aliases, arena_string(arena, *alias));
	}
	sandbox->info.spec.options.joins = copy;
	sandbox->joins_size += arena->size - before;
}

/* Another thread may still read the earlier list, so that stays. */
static void set_approvals(struct sandbox *sandbox, approval_list approvals, const char *but)
{
	struct arena *arena = &sandbox->arena;
	const size_t before = arena->size;
	approval_list copy = { 0 };

	EACH(approval, approvals)
		if (!streq(approval->host, but))
			*PUSH(arena, copy) =
				(struct approval){ arena_string(arena, approval->host),
						   approval->since, approval->until,
						   arena_string(arena, approval->approvers) };
	sandbox->info.approvals = copy;
	sandbox->approvals_size += arena->size - before;
}

void sandbox_set_approvals(struct sandbox *sandbox, approval_list approvals)
{
	HOLD(&table_lock);
	set_approvals(sandbox, approvals, "");
}

void sandbox_drop_approval(struct sandbox *sandbox, const char *host)
{
	HOLD(&table_lock);
	set_approvals(sandbox, sandbox->info.approvals, host);
}

void sandbox_set_main_state(struct sandbox *sandbox, struct main_state state)
{
	HOLD(&table_lock);
	sandbox->info.main_state = state;
}

/* A file can have any names, and so can a caller under `unlisted: record`. The log has each. */
#define MOST_NAMES_FROM_FILES 32
#define MOST_NAMES 256

static const char *name_to_keep(strings entered, const char *name, bool is_from_a_file)
{
	if (entered.n < (is_from_a_file ? MOST_NAMES_FROM_FILES : MOST_NAMES) ||
	    strings_have(entered, name))
		return name;
	return is_from_a_file ? "file:(others)" : "(others)";
}

void sandbox_add_entered(struct sandbox *sandbox, strings names)
{
	HOLD(&table_lock);
	EACH(name, names)
		strings_add_once(&sandbox->arena, &sandbox->info.entered,
				 arena_string(&sandbox->arena,
					      name_to_keep(sandbox->info.entered, *name, false)));
}

void locked_end(struct sandbox *sandbox, enum end_cause cause, const char *detail)
{
	if (sandbox->ending)
		return;
	sandbox->end = (struct sandbox_end){ cause, sandbox->stopper };
	snprintf(sandbox->end.detail, sizeof sandbox->end.detail, "%s", detail ? detail : "");
	locked_set_state(sandbox, SANDBOX_ENDING);
	eventfd_write(sandbox->wake, 1);
}

void sandbox_end(struct sandbox *sandbox, enum end_cause cause, const char *detail)
{
	HOLD(&table_lock);
	locked_end(sandbox, cause, detail);
}

bool sandbox_begin_command(struct sandbox *sandbox)
{
	HOLD(&table_lock);
	sandbox->info.running += sandbox->state == SANDBOX_READY;
	return sandbox->state == SANDBOX_READY;
}

void sandbox_end_command(struct sandbox *sandbox)
{
	HOLD(&table_lock);
	sandbox->info.running--;
	sandbox->last_active = clock_now();
	locked_share_activity(sandbox);
}

bool sandbox_count_jobs(struct sandbox *sandbox, int64_t more, uint64_t timeout)
{
	HOLD(&table_lock);
	int64_t due = timeout ? clock_after((int64_t)timeout + JOB_TIMEOUT) : NEVER;

	if (more)
		sandbox->last_active = clock_now();
	if (more > 0 && (sandbox->jobs <= 0 || due > sandbox->jobs_due))
		sandbox->jobs_due = due;
	if (more > 0 && timeout)
		eventfd_write(sandbox->wake, 1);
	/* The main job is not counted, so its end may take this to -1. */
	return (sandbox->jobs += more) >= -1;
}

int64_t sandbox_check_deadlines(struct sandbox *sandbox)
{
	HOLD(&table_lock);
	locked_share_activity(sandbox);

	int64_t idle_limit = (int64_t)sandbox->info.spec.limits[LIMIT_IDLE];
	int64_t end_of_idling =
		idle_limit ? clock_after(idle_limit - locked_idle_time(sandbox)) : NEVER;
	int64_t jobs_due = sandbox->jobs > 0 ? sandbox->jobs_due : NEVER;

	if (jobs_due < sandbox->frozen_until + JOB_TIMEOUT)
		jobs_due = sandbox->frozen_until + JOB_TIMEOUT;

	if (clock_now() >= end_of_life(sandbox))
		locked_end(sandbox, END_LIFETIME, NULL);
	else if (idle_limit && locked_idle_time(sandbox) >= idle_limit)
		locked_end(sandbox, END_IDLE, NULL);
	else if (clock_now() >= jobs_due)
		locked_end(sandbox, END_GUEST_FAULT, "its first process did not end a job in time");
	return number_min(end_of_life(sandbox), number_min(end_of_idling, jobs_due));
}

void sandbox_tighten_deadlines(struct sandbox *sandbox, const uint64_t limits[LIMIT_COUNT])
{
	HOLD(&table_lock);
	sandbox->info.spec.limits[LIMIT_IDLE] = limits[LIMIT_IDLE];
	sandbox->info.spec.limits[LIMIT_LIFETIME] = limits[LIMIT_LIFETIME];
}

void sandbox_secrets(struct sandbox *sandbox, struct arena *arena, secrets *known)
{
	HOLD(&table_lock);
	EACH(secret, sandbox->secrets)
		*PUSH(arena, *known) = *secret;
}

/* A credential file is listed by its path, so the secrets in it need no names. */
static bool is_credential_file(const struct spec *spec, const char *path)
{
	EACH(mount, spec->mounts)
		if ((mount->kind == MOUNT_CREDENTIAL_FILE && streq(mount->source, path)) ||
		    strings_have(mount->holds, path))
			return true;
	return false;
}

bool sandbox_add_credentials(struct arena *arena, struct sandbox_info *info, secrets *known,
			     variables judged)
{
	size_t before = info->credentials.n + info->entered.n;

	EACH(variable, judged) {
		bool is_from_a_file = variable->path && variable->kind == VARIABLE_CREDENTIAL;

		if (is_from_a_file && is_credential_file(&info->spec, variable->path))
			continue;

		const char *name =
			variable->kind == VARIABLE_CREDENTIAL
				? name_to_keep(info->entered, variable->name, is_from_a_file)
				: variable->name;

		if (variable_is_secret(variable->kind) && !strings_have(info->credentials, name))
			strings_add(arena, &info->credentials, arena_string(arena, name));
		if (variable->kind == VARIABLE_CREDENTIAL && !strings_have(info->entered, name))
			strings_add(arena, &info->entered, arena_string(arena, name));
	}
	return secrets_add_judged(arena, known, judged) ||
	       info->credentials.n + info->entered.n > before;
}

void sandbox_remember_credentials(struct sandbox *sandbox, variables judged)
{
	HOLD(&table_lock);
	sandbox_add_credentials(&sandbox->arena, &sandbox->info, &sandbox->secrets, judged);
}
