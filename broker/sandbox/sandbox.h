/* A sandbox, as the broker holds it. docs/architecture.md draws its states. */
#pragma once

#include "broker/state/state_file.h"
#include "ipc/notice.h"

#include <pthread.h>

/*
 * One thread at a time owns a sandbox, and only the owning thread tears it down. Any other thread
 * can only ask for its end, which moves it to SANDBOX_ENDING and wakes the owning thread.
 */
enum sandbox_state {
	SANDBOX_STARTING, /* owned by the thread of the request that makes it */
	SANDBOX_ADOPTING, /* read from its state file; owned by the thread that will watch it */
	SANDBOX_SPARE,	  /* waiting to be taken; owned by the thread that made it */
	SANDBOX_READY,	  /* owned by its watcher; the only state in which commands begin */
	SANDBOX_ENDING,	  /* `end` says why; it still holds its name and its share of the quotas */
	SANDBOX_GONE,	  /* out of the table, and none of its processes is left */
	SANDBOX_STRANDED, /* out of the table, unconfirmed by the engine; the sweep goes on */
};

/* The `cause` of a stop record. */
#define END_CAUSES(X)                                                                              \
	X(END_FINISHED, "finished")                                                                \
	X(END_EXITED, "exited")                                                                    \
	X(END_STOPPED, "stopped")                                                                  \
	X(END_IDLE, "idle")                                                                        \
	X(END_LIFETIME, "lifetime")                                                                \
	X(END_POLICY, "policy")                                                                    \
	X(END_OUT_OF_MEMORY, "out-of-memory")                                                      \
	X(END_VANISHED, "vanished")                                                                \
	X(END_GUEST_FAULT, "guest-fault")                                                          \
	X(END_BROKER_RESTART, "broker-restart")                                                    \
	X(END_FAILED, "failed")                                                                    \
	X(END_STATE_LOST, "state-lost")                                                            \
	X(END_OWNER_LEFT, "owner-left")                                                            \
	X(END_ALLOCATION, "allocation-ended")                                                      \
	X(END_GUARD, "guard")                                                                      \
	X(END_PARENT, "parent-ended")

#define END_ENUMERATOR(name, word) name,
enum end_cause { END_CAUSES(END_ENUMERATOR) };

extern const char *const end_cause_names[];

struct sandbox_end {
	enum end_cause cause;
	uint32_t by; /* for END_STOPPED, the uid that asked */
	char detail[256];
};

struct guest_link {
	int control; /* -1 until the guest has said hello */
	int process; /* a pidfd, so that no other process can be taken for it; or -1 */
	uint8_t version;
	uint32_t known_flags;
};

struct proxy_link {
	pthread_mutex_t mutex; /* for all but `started`, and for sending */
	int fd;
	unsigned policy_serial; /* of the last policy that it was told */
	bool started, ended;
	char lost[512]; /* the names of LINK_LOST, with spaces between */
};

struct guard_link {
	_Atomic int lease; /* our end of its socket; -1 until a guard has taken one */
	int writes;	   /* LEASE_WRITES, until it goes to the guard; or -1 */
};

struct sandbox {
	/* These never change. */
	char short_id[SHORT_ID_LENGTH + 1];
	int wake;		      /* an eventfd, by which others wake the owning thread */
	pthread_mutex_t persisting;   /* held while this sandbox's file is changed */
	pthread_cond_t spare_changed; /* so that not every change of state wakes every spare */

	/* Set by the owning thread. Others read them only after they have seen it ready. */
	struct sandbox_process process;
	struct guest_link guest;
	struct proxy_link proxy_link;
	struct guard_link guard;
	int listener; /* of a parent: the broker's socket inside it; otherwise -1 */
	uint8_t restrictions[MAX_MOUNTS]; /* of each mount's source, when it was staged */
	int64_t born;
	bool is_kept_run; /* its container's file names it, and is still owed its ending */

	/* Its state is SANDBOX_ENDING or later. */
	_Atomic bool ending;
	/*
	 * Its start is in the log. Until then no value goes to the guest or the proxy, and its end
	 * needs no record.
	 */
	_Atomic bool on_record;
	bool recovered; /* from an earlier broker */
	/*
	 * The engine has taken its disk limit, which is known only after it has entered the table.
	 */
	_Atomic bool disk_enforced;
	/* The memory that its changes of network have taken. */
	_Atomic size_t joins_size;
	_Atomic size_t approvals_size; /* the same, of its approvals */
	_Atomic unsigned calls;	       /* that have come to its listener, and are under way */
	/* When a command last said that it hit the memory limit, on the wall clock. */
	_Atomic int64_t last_memory_hit;
	/*
	 * Who has asked it to stop, or NO_UID. The end of its processes is then that user's stop.
	 */
	_Atomic uint32_t stopper;
	/*
	 * While a save has it paused, and so cannot answer: by when that ends. Afterwards, when it
	 * did.
	 */
	_Atomic int64_t frozen_until;

	/* The owning thread's alone: the guest's final report, if it has sent one. */
	struct arena final_report_arena;
	struct exit_report final_report;

	/*
	 * Under the table's lock: use the functions in table.h. Once the state is ENDING, `end`
	 * never changes.
	 */
	struct arena arena;
	struct sandbox_info info;
	secrets secrets;
	enum sandbox_state state;
	struct sandbox_end end;
	const char *
		spare_key; /* of a spare that has not been taken, as spares.c makes it; else NULL */
	bool unlisted;	   /* no name leads to it, and it counts for nothing but as a spare */
	int64_t last_active;
	int64_t jobs,
		jobs_due; /* whose ends the guest has yet to tell, and by when at the latest */
	unsigned holders;
	struct sandbox *next;
};
