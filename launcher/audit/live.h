/*
 * The sandboxes that are live at the place that a reading has reached. Only a sandbox's first
 * record says what it is, and only an exit says how a command ended, so each view needs these
 * joined.
 */
#pragma once

#include "common/json.h"
#include "launcher/audit/log/record.h"
#include "launcher/audit/stores.h"
#include "launcher/base/index.h"

struct running {
	struct running *next;
	uint64_t seq, pid;
	uint64_t handle; /* the view's own */
	char time[32];
	char command[]; /* shortened, with its notes; empty unless the table keeps commands */
};

struct linked {
	const char *id, *name, *network;
};

struct live_sandbox {
	struct arena arena;
	const struct machine *machine;
	const char *id, *name, *user, *image, *profile;
	const char *network, *from; /* "unknown" and empty, if its start is not in the log */
	const char *allocation;	    /* or empty */
	strings writable_mounts;
	stores stores;
	strings networks; /* its owner's, that it is in now */
	strings within;	  /* the credentials that may be in it, if the table follows those */
	LIST(struct linked)
	linked; /* every sandbox that links and networks have joined it to, by way of others too */
	struct running *running; /* the oldest first */
	size_t running_count;
	uint64_t forgotten; /* commands without an exit that there was no room for */
	void *extra;	    /* the view's own, in `arena` */
	struct live_sandbox *older, *newer;
};

enum inheritance { FROM_IMAGE, BY_LINK, FROM_STORE };

struct live_table {
	/* Optional. `stop` is NULL if the log shows no end. */
	void (*retire)(void *context, struct live_sandbox *sandbox, const struct record *stop);
	void *context;
	bool keeps_commands;
	/* Optional. A credential that it was not given may be in a sandbox from this record on. */
	void (*inherit)(void *context, struct live_sandbox *sandbox, const struct record *record,
			enum inheritance how, const char *name);

	json *images; /* by machine and ID, the credentials that each may hold */
	json *stored; /* the same, by a store's key */
	struct index index;
	struct live_sandbox *oldest, *newest;
	size_t running_count;
	uint64_t dropped; /* sandboxes that were given up, since too many had no end */
};

/* First, for each record: its sandbox, or NULL. */
struct live_sandbox *live_find(struct live_table *table, const struct record *record);
/* For an exit: its command, or NULL. */
struct running *live_command_of(const struct live_sandbox *sandbox, const struct record *exit);
/* Last, for each record. Returns the command that it began, or NULL. */
struct running *live_update(struct live_table *table, struct live_sandbox *sandbox,
			    const struct record *record);
/* For people: each with its network. */
strings live_links(struct arena *arena, const struct live_sandbox *sandbox);
/* Retires those that are left. */
void live_finish(struct live_table *table);
