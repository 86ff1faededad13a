/*
 * A sandbox with this machine's own curl or git in it, since an image may have neither. So whatever
 * a server sends is read in a sandbox, and under the profile's egress.
 */
#pragma once

#include "launcher/build/runner.h"

#define TOOLBOX_WORKDIR GUEST_DIR "/fetched"

enum tool { TOOL_CURL, TOOL_GIT };

/* It is of one of the administrator's images, and is never saved. It ends the process on failure.
 */
void toolbox_start(struct runner *runner, const struct step *step, enum tool tool);
/* For that sandbox. It also has /bin/sh. */
struct task toolbox_task(strings argv);
/* Writes a file there that is in memory only. `secrets` are what it holds, for the record. */
void toolbox_write(struct runner *runner, const struct step *step, const char *path,
		   const char *text, variables secrets);
