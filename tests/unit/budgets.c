/* What one user can take of the broker, and what that leaves for the others. */
#include "tests/unit/unit.h"

#include "audit/log/shares.h"
#include "broker/budgets/budgets.h"
#include "broker/host/host.h"
#include "ipc/launcher.h"

/* Connects until that is refused, and counts each kind of answer. */
static void flood(uint32_t uid, unsigned counts[3])
{
	memset(counts, 0, 3 * sizeof *counts);
	for (enum admission answer; (answer = budget_connect(uid)) != REFUSED;)
		counts[answer]++;
}

static void leave(uint32_t uid, const unsigned counts[3])
{
	for (unsigned i = 0; i < counts[ADMITTED] + counts[ADMITTED_TO_STOP]; i++)
		budget_disconnect(uid);
}

TEST(the_last_connections_are_for_stopping_and_others_are_not_touched)
{
	unsigned ana[3], ben[3];

	host.open_files = 65536;
	budget_has_account(7);
	budget_has_account(8);
	flood(7, ana);
	flood(8, ben);
	assert_true(ana[ADMITTED] == MAX_CONNECTIONS_PER_USER &&
		    ana[ADMITTED_TO_STOP] == STOP_CONNECTIONS);
	assert_memory_equal(ana, ben, sizeof ana);
	leave(8, ben);

	/* When descriptors are short, what is left goes to those who hold few. */
	host.open_files = 1024;
	flood(8, ben);
	assert_true(ben[ADMITTED] == 4 && ben[ADMITTED_TO_STOP] == STOP_CONNECTIONS);
	leave(7, ana);
	leave(8, ben);
}

TEST(uids_without_an_account_share_one_pool)
{
	uint32_t stranger = 100000;

	host.open_files = 65536;
	while (budget_connect(stranger) != REFUSED)
		stranger++;
	assert_int_equal(stranger, 100256);
	assert_int_equal(budget_connect(7), ADMITTED);
	budget_disconnect(7);
	/* One who turns out to have an account makes room. */
	budget_has_account(100000);
	assert_int_equal(budget_connect(stranger), ADMITTED);
	while (stranger >= 100000)
		budget_disconnect(stranger--);
}

TEST(memory_has_a_bound_for_each_user_and_one_for_all)
{
	size_t charged[20] = { 0 }, small = 0, total = 0;

	for (uint32_t uid = 0; uid < ARRAY_LEN(charged); uid++) {
		while (budget_take_memory(200 + uid, &charged[uid], charged[uid] + MIB))
			continue;
		total += charged[uid];
	}
	assert_true(charged[0] == MEMORY_PER_USER && charged[1] == MEMORY_PER_USER);
	assert_int_equal(charged[2], MEMORY_PER_USER_WHEN_SHORT);
	assert_true(total == MEMORY_FOR_ALL && charged[19] == 0);
	/* A stop still gets through, and a refusal changes nothing. */
	assert_true(budget_take_memory(200, &small, MEMORY_FREE_OF_CHARGE));
	assert_false(budget_take_memory(200, &small, MEMORY_FREE_OF_CHARGE + 1));
	assert_true(budget_take_memory(200, &charged[0], 100 * MIB));
	assert_true(budget_take_memory(219, &charged[19], 28 * MIB));
	for (uint32_t uid = 0; uid < ARRAY_LEN(charged); uid++)
		assert_true(budget_take_memory(200 + uid, &charged[uid], 0));
	assert_true(budget_take_memory(219, &charged[19], MEMORY_PER_USER));
}

/* What accept.c charges before it decodes. */
TEST(decoding_takes_at_most_four_bytes_for_each)
{
	for (size_t words = 1000; words < 800000; words = words * 2 - 970) {
		OWNED_ARENA struct arena sent = { 0 }, decoded = { 0 };
		struct message request = {
			OP_EXEC,
			.work.command.argv = { arena_alloc(&sent, words * sizeof(char *)), words }
		};
		struct wire out = WIRE_ENCODE(&sent, message_wire, &request);
		struct wire in = wire_reader(&decoded, out.data, out.at);

		message_wire(&in, &(struct message){ 0 });
		assert_true(wire_done(&in));
		assert_in_range(decoded.size, words * sizeof(char *), 4 * out.at);
	}
}

TEST(an_audit_budget_runs_out_alone_and_refills)
{
	assert_true(shares_spend(7, BUDGET_DENIALS, MIB + 1000));
	assert_false(shares_spend(7, BUDGET_DENIALS, 1));
	assert_true(shares_spend(7, BUDGET_WORK, 256 * MIB) && shares_spend(8, BUDGET_DENIALS, 1));
	assert_false(shares_spend(7, BUDGET_WORK, 1));
	shares_refill(100 * GIB);
	assert_true(shares_spend(7, BUDGET_WORK, 1));
	assert_false(shares_spend(7, BUDGET_DENIALS, 1));
	for (int second = 0; second < 3; second++)
		shares_refill(100 * GIB);
	assert_true(shares_spend(7, BUDGET_DENIALS, 1));
	(void)arena;
}

TEST(one_user_never_takes_the_disks_reserve)
{
	uint64_t left = 200 * MIB;

	for (int second = 0; second < 30 * 24 * 3600; second++) {
		shares_refill(left);
		while (shares_spend(20, BUDGET_WORK, 600 * KIB))
			left -= 600 * KIB;
	}
	assert_in_range(left, 55 * MIB, 70 * MIB);
	assert_true(shares_spend(21, BUDGET_WORK, 600 * KIB));
	for (uint64_t hardly_any = 0; hardly_any < MIB; hardly_any += 512 * KIB) {
		shares_refill(hardly_any);
		assert_false(shares_spend(20, BUDGET_WORK, 1));
	}
	/* Room that the administrator makes is theirs at once. */
	shares_refill(GIB);
	assert_true(shares_spend(20, BUDGET_WORK, 600 * KIB));
}

RUN_TESTS(T(the_last_connections_are_for_stopping_and_others_are_not_touched),
	  T(uids_without_an_account_share_one_pool),
	  T(memory_has_a_bound_for_each_user_and_one_for_all),
	  T(decoding_takes_at_most_four_bytes_for_each),
	  T(an_audit_budget_runs_out_alone_and_refills), T(one_user_never_takes_the_disks_reserve))
