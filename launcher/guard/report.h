/* What the guard has done or found, on its way to the log and to the sandbox's owner. */
#pragma once

#include "model/spec.h"

/* Ends the name of a file that was set aside. */
#define SET_ASIDE ".set-aside"

/* Of the sandbox that the following reports are about. */
void report_begin(const char *sandbox_id);
/* `new_name` is empty for a file that only lost its setuid bits. */
void report_action(const char *path, const char *new_name);
void report_secrets(variables found, bool stopped_short);
void report_note(const char *format, ...) PRINTF_LIKE(1, 2);

/*
 * Has what is waiting recorded, and waits until the deadline for that. True once all is on record.
 */
bool report_flush(int64_t deadline);

bool report_has_notes(void);
strings report_take_notes(struct arena *arena);
/*
 * For notes that no launcher came for: they wait in a file for the owner's next sandbox with
 * mounts.
 */
void report_store_notes(void);
void report_load_notes(void);
