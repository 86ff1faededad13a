/* The broker's questions to gangway-accounts. */
#pragma once

#include "ipc/helpers.h"
#include "policy/codec.h"

#define ACCOUNTS_SECONDS 4

enum accounts_frame {
	ACCOUNTS_NAMES = HELPER_FIRST_QUESTION, /* struct names_question; back, struct caller */
	ACCOUNTS_MEMBERSHIP,			/* struct membership, both ways */
	ACCOUNTS_GROUP,				/* a group's name; back, its gid, or 0 for none */
};

struct names_question {
	struct caller caller; /* with the names that are known already */
	struct policy policy; /* as policy_wire_grants has it */
	bool all_groups;      /* and not only those that the policy asks about */
};

/* Whether a sandbox's owner has left since it started. */
struct membership {
	struct caller owner; /* in the answer, without the groups that they have surely left */
	const char *known;   /* what gangway-accounts said last time, or empty */
	bool gone;	     /* the account surely is */
	const char *words;   /* for the record; empty if they have left nothing */
};

static inline void names_question_wire(struct wire *wire, struct names_question *question)
{
	caller_wire(wire, &question->caller);
	policy_wire_grants(wire, &question->policy);
	wire_bool(wire, &question->all_groups);
}

static inline void membership_wire(struct wire *wire, struct membership *membership)
{
	caller_wire(wire, &membership->owner);
	wire_string(wire, &membership->known);
	wire_bool(wire, &membership->gone);
	wire_string(wire, &membership->words);
}
