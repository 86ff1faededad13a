/*
 * A launcher's conversation with a guard. A guard lasts as long as its sandbox, and so outlives
 * upgrades: GUARD_CATCH_UP and GUARD_NOTES never change. The rest come from the program that
 * started it.
 */
#pragma once

#include "common/frame.h"

#define GUARD_VERSION 1

enum guard_frame {
	GUARD_CATCH_UP = 1, /* no body: deal with all that has happened */
	GUARD_NOTES,	    /* the answer: a list of texts for the user */
	GUARD_ORDER,	    /* launcher/guard/order.h has this and its answer */
	GUARD_PLAN,
	GUARD_LEASE, /* the broker's FRAME_LEASE, passed on */
};

/*
 * Addresses are abstract, so no sandbox can reach one. Any account on the host can, so each side
 * takes only a peer of its own uid. These return a socket, or -1.
 */
int guard_listen(const char *address);
int guard_accept(int listener);
int guard_connect(const char *address);

/* Waits until the guard has dealt with what the sandbox has written, and adds its notes. */
void guard_catch_up(int guard, strings *notes);
