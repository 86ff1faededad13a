/* The table of sandboxes: names, quotas and states, also when threads race. */
#include "tests/unit/unit.h"

#include "broker/sandbox/table.h"

#include <poll.h>
#include <stdatomic.h>

#define ANA 7
#define BEN 8

static const struct usage no_bound;

static struct sandbox *make(uint32_t uid, const char *name, enum sandbox_state state)
{
	static atomic_uint made;
	struct arena own = { 0 };
	struct sandbox_info info = { .id = arena_format(&own, "%012x0123", ++made),
				     .name = arena_string(&own, name),
				     .owner.uid = uid,
				     .created = clock_wall() - MINUTE,

				     .spec.limits = { [LIMIT_CPUS] = 1000,
						      [LIMIT_MEMORY] = GIB,
						      [LIMIT_LIFETIME] = HOUR } };

	return sandbox_new(&own, &info, state);
}

static struct sandbox *entered(uint32_t uid, const char *name)
{
	struct sandbox *sandbox = make(uid, name, SANDBOX_STARTING);
	struct problem problem;

	assert_true(table_enter(sandbox, &(struct quotas){ &no_bound, &no_bound }, &problem));
	return sandbox;
}

static enum error try_entering(uint32_t uid, const char *name, struct usage own, struct usage all)
{
	struct sandbox *sandbox = make(uid, name, SANDBOX_STARTING);
	struct problem problem = { 0 };

	if (table_enter(sandbox, &(struct quotas){ &own, &all }, &problem))
		table_leave(sandbox, true);
	sandbox_release(sandbox);
	return problem.code;
}

static void remove_it(struct sandbox *sandbox)
{
	table_leave(sandbox, true);
	sandbox_release(sandbox);
}

static enum sandbox_state state_of(struct sandbox *sandbox)
{
	return sandbox_describe(sandbox, &(struct sandbox_info){ 0 });
}

TEST(names_and_ids_are_per_user)
{
	struct sandbox *box = entered(ANA, "box");
	const char *found[] = { "box", box->short_id, box->info.id };

	ROWS(name, found) {
		assert_ptr_equal(table_find(ANA, *name), box);
		sandbox_release(box);
		assert_null(table_find(BEN, *name));
	}
	assert_null(table_find(ANA, arena_copy(&arena, box->short_id, SHORT_ID_LENGTH - 1)));
	assert_int_equal(try_entering(ANA, "box", no_bound, no_bound), ERROR_NAME_TAKEN);
	assert_int_equal(try_entering(BEN, "box", no_bound, no_bound), ERROR_NONE);
	remove_it(box);
	assert_null(table_find(ANA, "box"));
}

TEST(each_quota_counts_what_it_should)
{
	static const struct {
		uint32_t uid;
		struct usage own, all;
		enum error code;
	} rows[] = {
		{ ANA, { 1 }, { 0 }, ERROR_QUOTA_EXCEEDED },
		{ ANA, { 0, 1999 }, { 0 }, ERROR_QUOTA_EXCEEDED },
		{ ANA, { 0, 0, 2 * GIB - 1 }, { 0 }, ERROR_QUOTA_EXCEEDED },
		{ ANA, { 2, 2000, 2 * GIB }, { 2, 2000, 2 * GIB }, ERROR_NONE },
		{ BEN, { 1 }, { 0 }, ERROR_NONE },
		{ BEN, { 1 }, { 1 }, ERROR_HOST_QUOTA_EXCEEDED },
	};
	struct sandbox *box = entered(ANA, "box");

	/* One that is ending still has its processes. */
	sandbox_end(box, END_IDLE, NULL);
	ROWS(row, rows)
		assert_int_equal(try_entering(row->uid, "new", row->own, row->all), row->code);
	remove_it(box);
	assert_int_equal(table_usage(ANA).sandboxes, 0);
}

TEST(the_first_cause_stands_and_an_ending_sandbox_never_becomes_ready)
{
	struct sandbox *box = entered(ANA, "box");

	assert_false(sandbox_begin_command(box));
	box->stopper = BEN;
	sandbox_end(box, END_STOPPED, NULL);
	sandbox_end(box, END_FAILED, "later");
	sandbox_set_ready(box);
	assert_int_equal(state_of(box), SANDBOX_ENDING);
	assert_true(box->end.cause == END_STOPPED && box->end.by == BEN && !*box->end.detail);
	assert_int_equal(fd_wait(box->wake, POLLIN, 0), 0);
	assert_false(sandbox_begin_command(box));
	assert_int_equal(sandbox_await(box, SANDBOX_GONE, clock_now()), SANDBOX_ENDING);
	table_leave(box, false);
	assert_int_equal(sandbox_await(box, SANDBOX_GONE, NEVER), SANDBOX_STRANDED);
	sandbox_release(box);
}

TEST(deadlines_count_from_before_a_restart_and_a_command_is_not_idle)
{
	struct sandbox *idle = make(ANA, "a", SANDBOX_ADOPTING);
	struct sandbox *old = make(ANA, "b", SANDBOX_ADOPTING);

	sandbox_resume(idle, 0, 10 * SECOND);
	sandbox_set_ready(idle);
	assert_in_range(sandbox_check_deadlines(idle) - clock_now(), 58 * MINUTE, 59 * MINUTE);
	sandbox_tighten_deadlines(
		idle,
		(uint64_t[LIMIT_COUNT]){ [LIMIT_IDLE] = 9 * SECOND, [LIMIT_LIFETIME] = HOUR });
	assert_true(sandbox_begin_command(idle));
	sandbox_check_deadlines(idle);
	assert_int_equal(state_of(idle), SANDBOX_READY);
	idle->info.running--; /* as if it had never begun */
	sandbox_check_deadlines(idle);
	assert_true(state_of(idle) == SANDBOX_ENDING && idle->end.cause == END_IDLE);

	sandbox_tighten_deadlines(old, (uint64_t[LIMIT_COUNT]){ [LIMIT_LIFETIME] = 59 * SECOND });
	sandbox_check_deadlines(old);
	assert_true(state_of(old) == SANDBOX_ENDING && old->end.cause == END_LIFETIME);
	sandbox_release(idle);
	sandbox_release(old);
}

TEST(only_a_new_credential_counts_as_new)
{
	struct variable token = { "A", "first", .kind = VARIABLE_CREDENTIAL },
			plain = { "B", "two" };
	struct sandbox_info info = { 0 };
	secrets known = { 0 };

	assert_false(sandbox_add_credentials(&arena, &info, &known, (variables){ &plain, 1 }));
	assert_true(sandbox_add_credentials(&arena, &info, &known, (variables){ &token, 1 }));
	assert_false(sandbox_add_credentials(&arena, &info, &known, (variables){ &token, 1 }));
	token.value = "another";
	assert_true(sandbox_add_credentials(&arena, &info, &known, (variables){ &token, 1 }));
	token.name = "C";
	assert_true(sandbox_add_credentials(&arena, &info, &known, (variables){ &token, 1 }));
	token = (struct variable){ "D", "another", .kind = VARIABLE_HELD };
	assert_true(sandbox_add_credentials(&arena, &info, &known, (variables){ &token, 1 }));
	assert_true(info.credentials.n == 3 && info.entered.n == 2 && known.n == 2);
	token.kind = VARIABLE_CREDENTIAL;
	assert_true(sandbox_add_credentials(&arena, &info, &known, (variables){ &token, 1 }));
}

TEST(a_spare_goes_once_and_only_to_its_owner)
{
	const struct quotas quotas = { &no_bound, &no_bound, 1 };
	struct sandbox *spare = make(ANA, "", SANDBOX_STARTING);
	struct sandbox_info info = spare->info;

	(void)arena;
	spare->spare_key = "kind";
	assert_true(table_enter(spare, &quotas, &(struct problem){ 0 }));
	assert_null(table_reserve_spare(ANA, "kind"));
	spare->state = SANDBOX_SPARE;
	assert_null(table_reserve_spare(BEN, "kind"));
	assert_null(table_reserve_spare(ANA, "other"));
	assert_null(table_find(ANA, spare->short_id));
	assert_ptr_equal(table_reserve_spare(ANA, "kind"), spare);
	assert_null(table_reserve_spare(ANA, "kind"));
	assert_int_equal(table_usage(ANA).sandboxes, 0);
	info.name = "box";
	assert_true(table_take_spare(spare, &info, &quotas));
	assert_int_equal(table_usage(ANA).sandboxes, 1);
	sandbox_release(spare);
	remove_it(spare);
}

static atomic_uint inside, most_inside, admitted;

static void *contend(void *name)
{
	for (int round = 0; round < 500; round++) {
		struct sandbox *sandbox = make(ANA, name, SANDBOX_STARTING);
		struct problem problem;

		if (table_enter(sandbox, &(struct quotas){ &(struct usage){ 3 }, &no_bound },
				&problem)) {
			unsigned now = ++inside;

			admitted++;
			if (now > most_inside)
				most_inside = now;
			sandbox_set_ready(sandbox);
			sched_yield();
			sandbox_end(sandbox, END_FINISHED, NULL);
			inside--;
			table_leave(sandbox, true);
		}
		sandbox_release(sandbox);
	}
	return NULL;
}

TEST(a_quota_holds_when_threads_race)
{
	static char *names[] = { "a", "a", "b", "c", "d", "e", "f", "g" };
	pthread_t threads[ARRAY_LEN(names)];

	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		pthread_create(&threads[i], NULL, contend, names[i]);
	ROWS(thread, threads)
		pthread_join(*thread, NULL);
	assert_true(admitted > 0 && most_inside <= 3);
	assert_int_equal(table_usage(ANA).sandboxes, 0);
}

RUN_TESTS(T(names_and_ids_are_per_user), T(each_quota_counts_what_it_should),
	  T(the_first_cause_stands_and_an_ending_sandbox_never_becomes_ready),
	  T(deadlines_count_from_before_a_restart_and_a_command_is_not_idle),
	  T(only_a_new_credential_counts_as_new), T(a_spare_goes_once_and_only_to_its_owner),
	  T(a_quota_holds_when_threads_race))
