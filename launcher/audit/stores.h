/* A store is where files outlast a sandbox on the broker's disks: a volume, or a kept container. */
#pragma once

#include "launcher/audit/log/record.h"

struct store {
	const char *key; /* by machine, owner, kind and name */
	const char *kind, *name;
	bool is_writable;
};
typedef LIST(struct store) stores;

/* Those of the sandbox that this record starts. */
stores stores_of_start(struct arena *arena, const struct record *start);
/* The key of the one that this record removes, or NULL. */
const char *store_removed_by(const struct record *record);
const struct store *stores_find(stores all, const char *key);
