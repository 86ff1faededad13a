/* Root's side of the allocations: their files, and telling the broker of each change. */
#pragma once

#include "model/allocation.h"

/* Each of these ends the process on a failure. */

/* The directory of the files, or -1 if there is none and it is not to be made. */
int allocation_files_open(bool make);
void allocation_files_remove(int directory, const struct allocation *allocation);

/* The record of a change. Its file stays until the broker has written that, now or as it starts. */
struct news {
	const char *file, *text, *words;
	int error; /* in writing the file */
};

/* False if just this one stands already. Its news is written first, so no kill loses the record. */
bool allocation_files_add(int directory, const struct allocation *allocation, struct news *news);
/* `action` is "begin" or "end". */
struct news allocation_files_note(int directory, const char *action,
				  const struct allocation *allocation);
/* The broker records it, and looks at the owner's sandboxes again. If it cannot, this warns. */
void allocation_files_tell(int directory, const struct news *news, bool broker_is_up);
