/* An image as others read it: all of its files in one layer, its settings, and a manifest. */
#pragma once

#include "launcher/build/runner.h"

#define OCI_MANIFEST "application/vnd.oci.image.manifest.v1+json"

struct blob {
	int fd;
	uint64_t size;
	const char *digest;
};

struct packed {
	const char *id, *name; /* in full; NULL if it was asked for by its ID */
	struct blob layer, config, manifest;
};
typedef LIST(struct packed) packed_list;

/* These end the process on failure. `destination` is for the record. */

struct packed packing_pack(struct runner *runner, const char *name, const char *destination,
			   bool compresses);
/* All that these names mean. */
packed_list packing_pack_all(struct runner *runner, strings names, const char *destination);
/* The caller's names that have this one's repository, in full. */
strings packing_tags_of(const char *name);
/* As Docker's engine reads a name: with no tag, it means each tag of the caller's. */
strings packing_names_meant(const char *name);

/* An archive in both Docker's layout and OCI's. */
MUST_USE bool packing_write_archive(packed_list images, int fd, struct problem *problem);
