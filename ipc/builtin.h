/*
 * What the launcher asks of the guest's first process itself, with COMMAND_BUILTIN.
 * Each builtin is a command like any other: judged, and on record.
 * Guests outlive upgrades, so words and fields are added, and never changed.
 */
#pragma once

#include "model/command.h"

/* A JOB that is empty means the main one, or else the latest. */
#define MAIN_JOB "main"
/* The latest check of its health. No caller can give a job this name. */
#define HEALTH_JOB "_health"

/*
 * Prints a line for each: its name, state, status, "t" for a terminal, age in ms, pid and command,
 * by tabs.
 */
#define BUILTIN_JOBS "jobs"
/*
 * JOB [follow] [lossless] [tail=LINES]. Two pipes would lose the order, so it prints LOGS_START and
 * then pieces, each behind a `struct logs_head`. An earlier release's guest prints bare output.
 */
#define BUILTIN_LOGS "logs"
/* The same, with [timed] [since=MS] [until=MS] on the wall clock, which such a guest lacks. */
#define BUILTIN_TIMED_LOGS "timed-logs"
#define LOGS_START "\0pieces"
enum logs_kind { LOGS_STDOUT, LOGS_STDERR, LOGS_NOTICE };
struct logs_head {
	uint32_t kind, size;
};
/* JOB. Prints its status. */
#define BUILTIN_WAIT "wait"
/*
 * JOB [replay] [begin] [signals] [once]. Ends with the job's status. With `begin` or `once`, the
 * end of its input is the end of the job's.
 */
#define BUILTIN_ATTACH "attach"
/* JOB ROWS COLUMNS, for its terminal. */
#define BUILTIN_RESIZE "resize"
/* JOB [SIGNAL]. With no signal, it ends the job and all that it started. */
#define BUILTIN_KILL "kill"
/*
 * JOB [patient]. Starts a main job that was held back. If patient and with nobody attached, it then
 * prints a line, and for a moment keeps the output and the sandbox for a reader who is on the way.
 */
#define BUILTIN_BEGIN "begin"
/* JOB GRACE_MS. Ends every process, and starts the main job again. */
#define BUILTIN_RESTART "restart"
/* Prints lines of "NAME NUMBER", and of "tmpfs USED SIZE PATH". */
#define BUILTIN_STATS "stats"
/* Prints a line for each process: user, pid, parent, CPU time in ms, memory, command, by tabs. */
#define BUILTIN_TOP "top"
/*
 * BUILTIN_FORWARD takes PORT..., and BUILTIN_LINKS nothing. Either ends at once, and leaves its
 * stdin and stdout to a tunnel: to those ports, or from the listeners of the sandbox's links. With
 * no port, BUILTIN_FORWARD only says that a tunnel is in use.
 */

/*
 * With this status, a report's subject says why, and its error is ESRCH for a job that is not
 * there, or ENOSYS for a word that the guest does not know.
 */
#define BUILTIN_FAILED STATUS_REFUSED

/* In GUEST_RUN_DIR, for GUEST_CHECK: a line of "DEVICE INODE DESTINATION" for each mount. */
#define GUEST_MOUNTS_FILE "mounts"

#define GUEST_BUILD_FILE "build" /* in GUEST_RUN_DIR, of a build's sandbox with no mount */

#define JOB_RUNNING "running"
#define JOB_CREATED "created"

/* On any command's signal pipe: plus 0 for stdout, 1 for stderr. */
#define SIGNALS_CLOSE_OUTPUT 128
/* On an attached command's signal pipe, followed by the rows and the columns, in 16 bits each. */
#define SIGNALS_RESIZE (SIGNALS_CLOSE_OUTPUT + 2)

/*
 * What is kept of a main job once its sandbox has gone: a line of "DROPPED SIZE STATUS DURATION PID
 * COMMAND", and SIZE bytes of its last output. Among those, each of these stands for no byte of the
 * job's.
 */
enum {
	OUTPUT_TAIL_STDOUT = 1,
	OUTPUT_TAIL_STDERR,
	OUTPUT_TAIL_ESCAPE /* the next byte, less '0' */
};
/*
 * After OUTPUT_TAIL_ESCAPE: then the milliseconds since the last such mark, or since 1970, and a
 * ';'.
 */
#define OUTPUT_TAIL_TIME 'T'
#define OUTPUT_TAIL_ROOM (56 * KIB)
#define KEPT_OUTPUT_ROOM (2 * MIB) /* for a kept container, whose output goes to a file */

/* As Docker begins a line of `logs -t`. */
#define LINE_TIME_SIZE sizeof "2026-01-01T00:00:00.000000000Z "
void builtin_line_time(int64_t milliseconds, char text[LINE_TIME_SIZE]);

#define DROPPED_WORDS "earlier byte(s) of this job's output were dropped"
