/* The table of sandboxes, and each one's life after it has been made. */
#pragma once

#include "broker/audit/redact.h"
#include "policy/policy.h"

#define SHORT_ID_LENGTH 12

/* Once it has left the table, only its last record is still to be written. */
enum sandbox_state { SANDBOX_STARTING, SANDBOX_READY, SANDBOX_LEFT, SANDBOX_GONE };

struct sandbox {
	/* Only its maker changes these, before it is ready. */
	struct arena arena;
	struct sandbox_info
		info; /* but `credentials`, `running` and the time limits are the table's */
	char short_id[SHORT_ID_LENGTH + 1], container[65];
	uint32_t init_pid, host_uid, host_gid;
	int control, wake;
	bool on_record, complete, inherited;

	/* Under the table's lock. */
	struct sandbox *next;
	unsigned holders;
	enum sandbox_state state;
	secrets secrets;
	int64_t born, last_active;
	bool surely_ended;
	struct {
		const char *cause; /* set once, and then none of these change */
		char detail[256];
		bool asked;
		uint32_t by;
	} end;
};

typedef LIST(struct sandbox *) sandbox_list;

/* table.c. What returns a sandbox holds it, until sandbox_release. */
struct sandbox *sandbox_new(void);
/* Enters it under its name, if that is free and the quotas have room. NULL `grant` skips those. */
MUST_USE bool sandbox_enter(struct sandbox *sandbox, const struct grant *grant,
			    const struct usage *host_quota, struct problem *problem);
void sandbox_set_state(struct sandbox *sandbox, enum sandbox_state state);
void sandbox_leave(struct sandbox *sandbox, bool surely_ended);
void sandbox_hold(struct sandbox *sandbox);
void sandbox_release(struct sandbox *sandbox);

/* By name, or by at least the short form of its id. */
struct sandbox *sandbox_find(uint32_t uid, const char *name);
sandbox_list sandboxes_of(struct arena *arena, const uint32_t *uid);
struct usage sandboxes_usage(uint32_t uid);
bool sandbox_exists(const char *short_id);

/* A copy. False if it is not ready, or is ending. */
bool sandbox_describe(struct sandbox *sandbox, struct arena *arena, struct sandbox_info *info);
bool sandbox_await_ready(struct sandbox *sandbox);
bool sandbox_await_gone(struct sandbox *sandbox, int64_t deadline);
/* Why it is ending, or NULL if it is not by then. */
const char *sandbox_await_cause(struct sandbox *sandbox, int64_t deadline);
/* The first cause stands. */
void sandbox_end(struct sandbox *sandbox, const char *cause, const char *detail,
		 const uint32_t *by);
void sandboxes_recheck(void);

/* A command counts as activity from one to the other. False if the sandbox is ending. */
MUST_USE bool sandbox_begin_command(struct sandbox *sandbox);
void sandbox_end_command(struct sandbox *sandbox);
/* Ends it if a deadline has passed, and otherwise returns when to look again. */
int64_t sandbox_check_deadlines(struct sandbox *sandbox);
int64_t sandbox_last_active(struct sandbox *sandbox);
void sandbox_tighten_deadlines(struct sandbox *sandbox, const uint64_t limits[LIMIT_COUNT]);

/* Adds the credentials that it has been given, for redaction. */
void sandbox_secrets(struct sandbox *sandbox, struct arena *arena, secrets *known);
/* Notes the credentials among these, and answers whether any was new. */
bool sandbox_expose(struct sandbox *sandbox, variables judged);
/* Runs `codec` under the table's lock, unless the sandbox is ending. */
void sandbox_encode(struct sandbox *sandbox, struct wire *wire,
		    void (*codec)(struct wire *, struct sandbox *));

/* store.c: what a later broker needs in order to adopt it. */
MUST_USE bool store_save(struct sandbox *sandbox, struct problem *problem);
struct sandbox *store_load(const char *name);
void store_note_activity(const struct sandbox *sandbox, int64_t last_active);
void store_remove(const char *name);
/* Fills in `to`, which must start zeroed, with a copy that owes nothing to `from`. */
void sandbox_info_copy(struct arena *arena, struct sandbox_info *to, struct sandbox_info *from);

/* guest.c: the directory that the guest dials through. */
MUST_USE bool guest_dir_write(const struct sandbox *sandbox, struct problem *problem);
int guest_listen(const struct sandbox *sandbox);
MUST_USE bool guest_accept(struct sandbox *sandbox, int listener, struct arena *arena,
			   struct hello *hello, struct problem *problem);
bool guest_dir_remove(const char *short_id);

/* watch.c */
/* Judges it, and a command for it, by the policy in force now. */
MUST_USE bool sandbox_still_allowed(struct sandbox *sandbox, const struct sandbox_info *info,
				    const struct command *command, struct problem *problem);
/* Hands it to a thread of its own, which enforces its deadlines and tears it down. */
void sandbox_watch(struct sandbox *sandbox);
void sandbox_tear_down(struct sandbox *sandbox);

/* recover.c */
void sandboxes_adopt(void);
void *sandboxes_sweep_forever(void *unused);
void sandboxes_sweep_soon(void);
