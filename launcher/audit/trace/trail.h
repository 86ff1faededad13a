/* What findings.c shares with the files that each follow the value one way. */
#pragma once

#include "launcher/audit/trace/findings.h"

#define MOST_HOSTS 1000

struct holding {
	const char *name;
	json *finding;
	uint64_t place;
};

/* What is known of the value in one live sandbox. */
struct trail {
	json *exposure; /* NULL until the value has entered */
	uint64_t place, command_count;
	struct spool_list commands;
	strings names, files, reached, stores;
	bool has_reached_stores;
	LIST(struct holding) held;
};

/* trail.c */
bool findings_is_sought(const struct findings *findings, struct slice fingerprint);
json *finding_new(const struct live_sandbox *sandbox, const struct record *record);
uint64_t finding_count(struct findings *findings, enum finding_kind kind,
		       const struct record *record);
void finding_keep(uint64_t place, json *finding);
struct trail *trail_of(struct live_sandbox *sandbox);
struct trail *trail_expose(struct findings *findings, struct live_sandbox *sandbox,
			   const struct record *record);
json *trail_hold(struct findings *findings, struct live_sandbox *sandbox,
		 const struct record *record, const char *name);
void trail_add_command(const struct findings *findings, struct trail *trail,
		       const struct record *record);
void trail_retire(void *context, struct live_sandbox *sandbox, const struct record *stop);

/* typed.c */
struct slice typed_plain_part(const char *value);
void typed_add(struct findings *findings, struct live_sandbox *sandbox,
	       const struct record *record);

/* uses.c */
void uses_add(struct findings *findings, struct live_sandbox *sandbox, const struct record *record);

/* saved.c */
bool saved_may_hold(const struct findings *findings, const struct record *record, struct slice id);
void saved_add(struct findings *findings, const struct live_sandbox *sandbox,
	       const struct record *record);
void saved_add_shipping(struct findings *findings, struct live_sandbox *sandbox,
			const struct record *record);

/* stored.c */
void stored_expose(struct findings *findings, struct live_sandbox *sandbox,
		   const struct store *store, const struct record *record);
void stored_spread(struct findings *findings, struct live_sandbox *sandbox,
		   const struct record *record);
void stored_note_removal(struct findings *findings, const struct record *record);
void stored_finish(struct findings *findings);
