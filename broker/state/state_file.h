/* What a later broker needs in order to adopt a sandbox. It holds no value. */
#pragma once

#include "common/wire.h"
#include "model/secrets.h"

/* The container, and how to know its first process. */
struct sandbox_process {
	char container[CONTAINER_ID_SIZE]; /* empty until the engine has made it */
	uint32_t init_pid, host_uid, host_gid;
};

struct state_file {
	struct sandbox_info info;
	struct sandbox_process process;
	bool complete; /* otherwise it was half made, and is not adopted */
	secrets secrets;
};

/* Writes the latest version, and reads every one that was released. */
void state_file_wire(struct wire *wire, struct state_file *file);

/* old_labels.c: up to version 3, a sandbox's options were among its labels. This moves them out. */
void state_file_migrate_labels(struct arena *arena, struct spec *spec);
