/*
 * What the launcher and the guest's terminal say to each other. The broker only carries it. Guests
 * outlive upgrades, so words and letters are added, and never changed.
 */
#pragma once

#include "common/util.h"

/*
 * Words for GUEST_PROGRAM, which make a command like any other, on record and under the policy. An
 * older guest refuses them with `guest-outdated`.
 */
#define GUEST_RESET_SHELL "reset-shell"
/* On success, each of these first prints the whole path and a NUL. */
/* PATH FIRST_LINE MOST_LINES MOST_BYTES. Prints "LINES END\n" and then the text. */
#define GUEST_READ_FILE "read-file"
/* PATH SIZE, with the content on stdin. Prints 1 if the file is new, and otherwise 0. */
#define GUEST_WRITE_FILE "write-file"
/* PATH OLD_SIZE NEW_SIZE one|all, with both texts on stdin. Prints how many it replaced. */
#define GUEST_EDIT_FILE "edit-file"

enum read_end { READ_TO_THE_END = 'e', READ_MORE_LINES = 'm', READ_LINE_WAS_CUT = 'c' };

/*
 * With COMMAND_NEWS, a report's subject holds these. Each is a newline, its letter, and a text.
 * The launcher puts them in words, and passes over a letter that it does not know.
 */
enum news {
	NEWS_LOST_DIRECTORY = 'd', /* which one */
	NEWS_NOT_KEPT = 'k',	   /* the names of what was too large */
	NEWS_NOT_RESTORED = 'f',   /* the names of functions that bash could not read back */
	NEWS_NOT_SAVED = 's',	   /* the shell did not get to tell its state */
	NEWS_STATE_RESET = 'r',	   /* it ended before the command began */
	NEWS_NO_LOGIN = 'p',	   /* the login profile did not finish */
	NEWS_BASH_GONE = 'b',
	NEWS_LOADER_VARIABLES = 'l', /* those that may have kept a program from starting */
	NEWS_LEFT_RUNNING = 'j',     /* the names of the programs in the background */
};
