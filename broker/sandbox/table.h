/* The table of sandboxes: names, quotas, and every change of a sandbox's state. */
#pragma once

#include "broker/sandbox/sandbox.h"
#include "model/problem.h"

typedef LIST(struct sandbox *) sandbox_list;

/*
 * Whatever returns a sandbox holds it, until sandbox_release. Holding one does not keep it alive.
 */

/* With all that it points to. */
struct sandbox_info sandbox_copy_info(struct arena *arena, const struct sandbox_info *info);
/* Takes over `arena`, in which all of `info` must lie. It is not in the table yet. */
struct sandbox *sandbox_new(struct arena *arena, const struct sandbox_info *info,
			    enum sandbox_state state);
void sandbox_hold(struct sandbox *sandbox);
void sandbox_release(struct sandbox *sandbox);

struct quotas {
	const struct usage *own, *host;
	uint64_t spares; /* with the same settings */
};

/*
 * Under its name, if that is free and the quotas have room; spares make way for it. One that has a
 * `spare_key` enters as a spare, if more of those are wanted. For one being adopted, `quotas` is
 * NULL.
 */
MUST_USE bool table_enter(struct sandbox *sandbox, const struct quotas *quotas,
			  struct problem *problem);
/* Frees its name and its share of the quotas ahead of its removal. It must have no process left. */
void table_unlist(struct sandbox *sandbox);
/* For the owning thread, at the end of the tear-down. */
void table_leave(struct sandbox *sandbox, bool surely_ended);

/* By name, or by at least the short form of its id or of its kept container's. */
struct sandbox *table_find(uint32_t uid, const char *name);
/* By its whole id, until it has been removed. */
struct sandbox *table_find_even_unlisted(uint32_t uid, const char *id);
/* One user's, or for NULL everyone's. */
sandbox_list table_list(struct arena *arena, const uint32_t *uid, bool spares);
struct usage table_usage(uint32_t uid);
/* The names of a sandbox's files and containers all start with its short id. */
bool table_has(const char *name);
/* Copies of one user's, or of everyone's, with only what sharing devices needs. */
sandbox_infos table_copy(struct arena *arena, const uint32_t *uid);
/* Whole copies of one user's. */
sandbox_infos table_copy_whole(struct arena *arena, uint32_t uid);
/* Waits until those of one user's that are ending have gone. */
void table_await_endings(uint32_t uid, int64_t deadline);
/* Has the watchers of one user's, or of everyone's, judge them again. Spares have none, and end. */
void table_wake(const uint32_t *uid);

/* For its owning thread, once it is made. True if it was taken, which made the taker its owner. */
MUST_USE bool table_offer_spare(struct sandbox *spare, int64_t deadline);
/* One that is ready, and that no other request will get; or NULL. Take it, or end it. */
struct sandbox *table_reserve_spare(uint32_t uid, const char *spare_key);
/* The spare becomes this sandbox, if table_enter would take that. `info` has its id. */
MUST_USE bool table_take_spare(struct sandbox *spare, const struct sandbox_info *info,
			       const struct quotas *quotas);
void table_end_spares(const uint32_t *uid);

/* Returns its state. `info` points into the sandbox, and is good for as long as that is held. */
enum sandbox_state sandbox_describe(struct sandbox *sandbox, struct sandbox_info *info);
/* Waits for any state from this one on, and returns the state that it is in by then. */
enum sandbox_state sandbox_await(struct sandbox *sandbox, enum sandbox_state least,
				 int64_t deadline);

/* For the owning thread. An end that was asked for in the meantime stands. */
void sandbox_set_ready(struct sandbox *sandbox);
/* At an adoption, by the guest's word: it could keep itself busy anyway. */
void sandbox_resume(struct sandbox *sandbox, uint32_t jobs, int64_t idle);

/* For any thread. What is known only ever grows. */
void sandbox_set_membership(struct sandbox *sandbox, const char *membership);
/* For its launch, or under the lock of its owner's holdings. It takes a copy. */
void sandbox_set_joins(struct sandbox *sandbox, join_list joins);
/* Under `persisting`. It takes a copy. */
void sandbox_set_approvals(struct sandbox *sandbox, approval_list approvals);
/* For any thread, at once. */
void sandbox_drop_approval(struct sandbox *sandbox, const char *host);
void sandbox_set_main_state(struct sandbox *sandbox, struct main_state state);
/* Credentials that an earlier run may have left in its files. */
void sandbox_add_entered(struct sandbox *sandbox, strings names);
/* Any thread may ask. The first cause stands. `detail` may be NULL. */
void sandbox_end(struct sandbox *sandbox, enum end_cause cause, const char *detail);

/* A command counts as activity from one to the other. False unless the sandbox is ready. */
MUST_USE bool sandbox_begin_command(struct sandbox *sandbox);
void sandbox_end_command(struct sandbox *sandbox);
/* A job counts as activity too. False if more have ended than began. */
bool sandbox_count_jobs(struct sandbox *sandbox, int64_t more, uint64_t timeout);
/* Ends it if a deadline has passed, and otherwise returns when to look again. */
int64_t sandbox_check_deadlines(struct sandbox *sandbox);
void sandbox_tighten_deadlines(struct sandbox *sandbox, const uint64_t limits[LIMIT_COUNT]);

/* Adds the credentials that it has been given, for redaction. */
void sandbox_secrets(struct sandbox *sandbox, struct arena *arena, secrets *known);
/* Notes the credentials among these. Use persist_remember_credentials, which saves them first. */
void sandbox_remember_credentials(struct sandbox *sandbox, variables judged);
/* Adds the credentials to these copies instead, and answers whether any was new. */
bool sandbox_add_credentials(struct arena *arena, struct sandbox_info *info, secrets *known,
			     variables judged);
